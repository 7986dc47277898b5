//! A complete small language: lexer, parser, IR builder, JIT and REPL. Try `cargo run --example language`.
//!
//! ```text
//! > fn fib(n) = if n < 2 then n else fib(n - 1) + fib(n - 2)
//! > fib(30)
//! 832040
//! > let i = 0; while i < 3 do (print(i); i = i + 1); 10 / (i - 3)
//! 0
//! 1
//! 2
//! division by zero at line 3:53
//! ```
//!
//! Values are 64-bit integers, and overflow traps. Each line becomes a module of its own in a session, so that a
//! function can be defined again.

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use whale::ir::{
    BinaryOp, Callee, CallingConvention, CheckedOp, FunctionBuilder, FunctionSignature, IntPredicate,
    Linkage, ModuleBuilder, Type, ValueId,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A word, number or sign, and its column.
type Token<'a> = (&'a str, u32);

fn lex(line: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => 2,
            _ => first.len_utf8(),
        };
        tokens.push((&rest[..length], line[..line.len() - rest.len()].chars().count() as u32 + 1));
        rest = rest[length..].trim_start();
    }
    tokens
}

enum Expr<'a> {
    Number(i64),
    Variable(&'a str),
    Let(&'a str, Box<Expr<'a>>),
    Assign(&'a str, Box<Expr<'a>>),
    Binary(Token<'a>, Box<[Expr<'a>; 2]>),
    Call(Token<'a>, Vec<Expr<'a>>),
    If(Box<[Expr<'a>; 3]>),
    While(Box<[Expr<'a>; 2]>),
    /// Gives its last value, and ends the scope of its variables.
    Sequence(Vec<Expr<'a>>),
}

/// A line is a definition, or else the body of a function without a name.
struct Definition<'a> {
    name: Option<&'a str>,
    params: Vec<&'a str>,
    body: Expr<'a>,
}

/// The binary operators, loosest first.
const PRECEDENCE: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

struct Parser<'a>(&'a [Token<'a>]);

impl<'a> Parser<'a> {
    fn definition(mut self) -> Result<Definition<'a>> {
        let (mut name, mut params) = (None, Vec::new());
        if self.eat("fn") {
            name = Some(self.name()?);
            params = self.list(Self::name)?;
            self.expect("=")?;
        }
        let body = self.sequence()?;
        if self.0.is_empty() {
            Ok(Definition { name, params, body })
        } else {
            Err(self.expected("an operator"))
        }
    }

    fn sequence(&mut self) -> Result<Expr<'a>> {
        let mut steps = vec![self.expression()?];
        while self.eat(";") {
            steps.push(self.expression()?);
        }
        Ok(Expr::Sequence(steps))
    }

    fn expression(&mut self) -> Result<Expr<'a>> {
        let declares = self.eat("let");
        if !declares && !matches!(self.0, [_, ("=", _), ..]) {
            return self.binary(0);
        }
        let (name, value) = (self.name()?, Box::new(self.after("=")?));
        Ok(if declares { Expr::Let(name, value) } else { Expr::Assign(name, value) })
    }

    fn binary(&mut self, level: usize) -> Result<Expr<'a>> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.primary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.take(|text| operators.contains(&text)) {
            left = Expr::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn primary(&mut self) -> Result<Expr<'a>> {
        if self.eat("if") {
            Ok(Expr::If(Box::new([self.expression()?, self.after("then")?, self.after("else")?])))
        } else if self.eat("while") {
            Ok(Expr::While(Box::new([self.expression()?, self.after("do")?])))
        } else if self.eat("(") {
            self.sequence().and_then(|inner| self.expect(")").map(|()| inner))
        } else if let Some(minus) = self.take(|text| text == "-") {
            Ok(Expr::Binary(minus, Box::new([Expr::Number(0), self.primary()?])))
        } else if let Some((digits, _)) = self.take(|text| text.starts_with(|c: char| c.is_ascii_digit())) {
            Ok(Expr::Number(digits.parse()?))
        } else if let [(_, column), ("(", _), ..] = *self.0 {
            Ok(Expr::Call((self.name()?, column), self.list(Self::expression)?))
        } else {
            self.name().map(Expr::Variable)
        }
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn after(&mut self, text: &str) -> Result<Expr<'a>> {
        self.expect(text).and_then(|()| self.expression())
    }

    fn name(&mut self) -> Result<&'a str> {
        Ok(self.take(|text| text.starts_with(char::is_alphabetic)).ok_or_else(|| self.expected("a name"))?.0)
    }

    fn take(&mut self, wanted: impl Fn(&str) -> bool) -> Option<Token<'a>> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| wanted(first.0))?;
        self.0 = rest;
        Some(first)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.take(|found| found == text).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expected(&self, what: &str) -> Box<dyn Error> {
        let place = self.0.first().map_or("the end".into(), |(_, column)| format!("column {column}"));
        format!("expected {what} at {place}").into()
    }
}

/// Turns one definition into IR. Each variable is a stack slot; Whale keeps those in registers.
struct Lowering<'a, 'm> {
    f: FunctionBuilder<'m>,
    line: u32,
    scope: Vec<(&'a str, ValueId)>,
}

impl<'a> Lowering<'a, '_> {
    fn value(&mut self, expr: &Expr<'a>) -> Result<ValueId> {
        Ok(match expr {
            Expr::Number(number) => self.f.const_i64(*number),
            Expr::Variable(name) => self.f.load(Type::I64, self.slot(name)?, 8),
            Expr::Let(name, value) => self.value(value).inspect(|&value| self.declare(name, value))?,
            Expr::Assign(name, value) => {
                let value = self.value(value)?;
                self.f.store(value, self.slot(name)?, 8);
                value
            }
            Expr::Binary((operator, column), operands) => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.f.at("line", self.line, *column);
                self.operate(operator, left, right)
            }
            Expr::Call((name, column), arguments) => {
                let arguments = arguments.iter().map(|it| self.value(it)).collect::<Result<Vec<_>>>()?;
                let callee = declare(self.f.module(), name, arguments.len())?;
                self.f.at("line", self.line, *column);
                self.f.call(Callee::Direct(callee), arguments)?.ok_or("every function has a result")?
            }
            Expr::If(parts) => {
                let [yes, no, join] = ["then", "else", "join"].map(|name| self.f.create_block(name));
                let condition = self.condition(&parts[0])?;
                self.f.cbr(condition, yes, no);
                let mut inputs = Vec::new();
                for (block, arm) in [yes, no].into_iter().zip(&parts[1..]) {
                    self.f.switch_to_block(block);
                    inputs.push((self.value(arm)?, self.f.current_block()));
                    self.f.br(join);
                }
                self.f.switch_to_block(join);
                self.f.phi(Type::I64, inputs)
            }
            Expr::While(parts) => {
                let [head, body, done] = ["head", "body", "done"].map(|name| self.f.create_block(name));
                self.f.br(head);
                self.f.switch_to_block(head);
                let condition = self.condition(&parts[0])?;
                self.f.cbr(condition, body, done);
                self.f.switch_to_block(body);
                self.value(&parts[1])?;
                self.f.br(head);
                self.f.switch_to_block(done);
                self.f.const_i64(0)
            }
            Expr::Sequence(steps) => {
                let outer = self.scope.len();
                let last = steps.iter().try_fold(None, |_, step| self.value(step).map(Some))?;
                self.scope.truncate(outer);
                last.ok_or("a sequence is never empty")?
            }
        })
    }

    fn condition(&mut self, expr: &Expr<'a>) -> Result<ValueId> {
        let (value, zero) = (self.value(expr)?, self.f.const_i64(0));
        Ok(self.f.cmp(IntPredicate::Ne, value, zero))
    }

    fn operate(&mut self, operator: &str, left: ValueId, right: ValueId) -> ValueId {
        let f = &mut self.f;
        let checked = |f: &mut FunctionBuilder, op| {
            let pair = f.checked(op, Type::I64, left, right);
            let overflowed = f.extract(pair, 1);
            f.trap_if(overflowed, "integer overflow");
            f.extract(pair, 0)
        };
        let predicate = match operator {
            "+" => return checked(f, CheckedOp::Sadd),
            "-" => return checked(f, CheckedOp::Ssub),
            "*" => return checked(f, CheckedOp::Smul),
            "/" => return f.binary(BinaryOp::Sdiv, Type::I64, left, right),
            "%" => return f.binary(BinaryOp::Srem, Type::I64, left, right),
            "==" => IntPredicate::Eq,
            "!=" => IntPredicate::Ne,
            "<" => IntPredicate::Slt,
            "<=" => IntPredicate::Sle,
            ">" => IntPredicate::Sgt,
            _ => IntPredicate::Sge,
        };
        let holds = f.cmp(predicate, left, right);
        f.zext(Type::I64, holds)
    }

    fn declare(&mut self, name: &'a str, value: ValueId) {
        let slot = self.f.alloca(Type::I64, 8);
        self.f.store(value, slot, 8);
        self.scope.push((name, slot));
    }

    fn slot(&self, name: &str) -> Result<ValueId> {
        Ok(self
            .scope
            .iter()
            .rfind(|(known, _)| *known == name)
            .ok_or(format!("unknown variable `{name}`"))?
            .1)
    }
}

/// Every function is external: exported by the line that defines it, and imported by those that call it.
fn declare(module: &mut ModuleBuilder, name: &str, arity: usize) -> Result<whale::ir::FunctionId> {
    let (params, convention) = (vec![Type::I64; arity], CallingConvention::Whale);
    let signature = FunctionSignature { params, ret: Type::I64, convention, variadic: false };
    Ok(module.declare_function(name, signature, Linkage::External, Some(name.into()))?)
}

struct Repl {
    line: u32,
    session: whale::Session,
}

impl Repl {
    fn new() -> Result<Self> {
        let print = |value: i64| writeln!(io::stdout(), "{value}").map(|()| value);
        let session = whale::Jit::new().import("print", print).timeout(Duration::from_secs(10)).session()?;
        Ok(Repl { line: 0, session })
    }

    /// Gives the value of an expression, and nothing for a definition.
    fn evaluate(&mut self, text: &str) -> Result<Option<i64>> {
        self.line += 1;
        let tokens = lex(text);
        let Definition { name, params, body } = Parser(&tokens).definition()?;

        let mut module = ModuleBuilder::default();
        let id = declare(&mut module, name.unwrap_or("(input)"), params.len())?;
        let f = module.begin_declared_function(id, params.iter().map(|name| name.to_string()).collect())?;
        let mut lowering = Lowering { f, line: self.line, scope: Vec::new() };
        for (index, param) in params.iter().enumerate() {
            let value = lowering.f.param(index);
            lowering.declare(param, value);
        }
        let result = lowering.value(&body)?;
        lowering.f.ret(Some(result));
        lowering.f.finish();

        let program = self.session.define(module)?;
        if name.is_some() {
            return Ok(None);
        }
        program.function::<(), i64>(id)?.call(()).map(Some).map_err(|trap| match &trap.source {
            Some(place) => format!("{} at line {}:{}", trap.reason, place.line, place.column).into(),
            None => trap.reason.clone().into(),
        })
    }
}

fn main() -> Result<()> {
    let (mut repl, mut line) = (Repl::new()?, String::new());
    loop {
        if io::stdin().is_terminal() {
            print!("> ");
            io::stdout().flush()?;
        }
        line.clear();
        if io::stdin().read_line(&mut line)? == 0 {
            return Ok(());
        }
        match Some(&line).filter(|line| !line.trim().is_empty()).map(|line| repl.evaluate(line)) {
            Some(Ok(Some(value))) => println!("{value}"),
            Some(Err(error)) => println!("{error}"),
            Some(Ok(None)) | None => {}
        }
    }
}

#[test]
fn a_dialogue() {
    let mut repl = Repl::new().unwrap();
    let mut ask = |line| repl.evaluate(line).map_err(|error| error.to_string());
    assert_eq!(ask("fn fib(n) = if n < 2 then n else fib(n - 1) + fib(n - 2)"), Ok(None));
    assert_eq!(ask("fn sum(n) = let s = 0; while n > 0 do (s = s + fib(n); n = n - 1); s"), Ok(None));
    assert_eq!(ask("-sum(10) * 2"), Ok(Some(-286)));
    assert_eq!(ask("let i = 3; 10 / (i - 3)"), Err("division by zero at line 4:15".into()));
    assert_eq!(ask("9223372036854775807 + 1"), Err("integer overflow at line 5:21".into()));
    assert_eq!(ask("1 +"), Err("expected a name at the end".into()));
    assert!(ask("fob(1)").unwrap_err().contains("\"fob\" is not defined"));
    assert_eq!([ask("fn fib(n) = 1"), ask("sum(10)")], [Ok(None), Ok(Some(10))]);
}
