//! Expressions, by precedence climbing.

use super::Parser;
use super::ast::*;
use crate::Pos;
use crate::dialect::Standard;
use crate::error::{Result, fail};
use crate::lex::{Encoding, Keyword, Punct, TokenKind, decode};
use crate::scalar::{BinaryOperator, UnaryOperator};

enum Infix {
    Binary(BinaryOperator),
    And,
    Or,
}

/// An operator between two operands, and how tightly it binds.
fn infix(token: TokenKind) -> Option<(Infix, u8)> {
    use BinaryOperator::*;
    let TokenKind::Punct(punct) = token else { return None };
    let (operator, precedence) = match punct {
        Punct::OrOr => return Some((Infix::Or, 1)),
        Punct::AndAnd => return Some((Infix::And, 2)),
        Punct::Or => (BitwiseOr, 3),
        Punct::Caret => (BitwiseXor, 4),
        Punct::And => (BitwiseAnd, 5),
        Punct::Equal => (Equal, 6),
        Punct::NotEqual => (NotEqual, 6),
        Punct::Less => (LessThan, 7),
        Punct::LessEqual => (LessOrEqual, 7),
        Punct::Greater => (GreaterThan, 7),
        Punct::GreaterEqual => (GreaterOrEqual, 7),
        Punct::ShiftLeft => (ShiftLeft, 8),
        Punct::ShiftRight => (ShiftRight, 8),
        Punct::Plus => (Add, 9),
        Punct::Minus => (Subtract, 9),
        Punct::Star => (Multiply, 10),
        Punct::Slash => (Divide, 10),
        Punct::Percent => (Mod, 10),
        _ => return None,
    };
    Some((Infix::Binary(operator), precedence))
}

/// An assignment operator, and the operator that it is compounded with.
fn assignment(token: TokenKind) -> Option<Option<BinaryOperator>> {
    use BinaryOperator::*;
    let TokenKind::Punct(punct) = token else { return None };
    Some(Some(match punct {
        Punct::Assign => return Some(None),
        Punct::PlusAssign => Add,
        Punct::MinusAssign => Subtract,
        Punct::StarAssign => Multiply,
        Punct::SlashAssign => Divide,
        Punct::PercentAssign => Mod,
        Punct::AndAssign => BitwiseAnd,
        Punct::OrAssign => BitwiseOr,
        Punct::CaretAssign => BitwiseXor,
        Punct::ShiftLeftAssign => ShiftLeft,
        Punct::ShiftRightAssign => ShiftRight,
        _ => return None,
    }))
}

fn step(punct: Punct, target: ExprId, is_postfix: bool) -> ExprKind {
    let operator = if punct == Punct::Increment { BinaryOperator::Add } else { BinaryOperator::Subtract };
    ExprKind::Step { operator, target, is_postfix }
}

impl Parser<'_> {
    fn add_expr(&mut self, kind: ExprKind, pos: Pos) -> ExprId {
        self.ast.exprs.push(Expr { kind, pos })
    }

    pub(super) fn expression(&mut self) -> Result<ExprId> {
        let mut left = self.assignment()?;
        while self.sees(Punct::Comma) {
            let (pos, right) = (self.advance(), self.assignment()?);
            left = self.add_expr(ExprKind::Comma(left, right), pos);
        }
        Ok(left)
    }

    pub(super) fn assignment(&mut self) -> Result<ExprId> {
        let target = self.conditional()?;
        let Some(operator) = assignment(self.peek()) else { return Ok(target) };
        let (pos, value) = (self.advance(), self.nested(Self::assignment)?);
        Ok(self.add_expr(ExprKind::Assign(operator, target, value), pos))
    }

    pub(super) fn conditional(&mut self) -> Result<ExprId> {
        let mut arms = Vec::new();
        let mut last = self.binary(0)?;
        while self.sees(Punct::Question) {
            let pos = self.advance();
            self.extension_if(self.sees(Punct::Colon), "ISO C needs an operand between `?` and `:`")?;
            let then = (!self.sees(Punct::Colon)).then(|| self.nested(Self::expression)).transpose()?;
            self.expect(Punct::Colon)?;
            arms.push((pos, last, then));
            last = self.binary(0)?;
        }
        for (pos, condition, then) in arms.into_iter().rev() {
            last = self.add_expr(ExprKind::Conditional(condition, then, last), pos);
        }
        Ok(last)
    }

    /// Operands joined by operators that bind more tightly than `floor`.
    fn binary(&mut self, floor: u8) -> Result<ExprId> {
        let mut left = self.cast()?;
        while let Some((operator, precedence)) =
            infix(self.peek()).filter(|&(_, precedence)| precedence > floor)
        {
            let (pos, right) = (self.advance(), self.binary(precedence)?);
            let kind = match operator {
                Infix::Binary(operator) => ExprKind::Binary(operator, left, right),
                Infix::And => ExprKind::And(left, right),
                Infix::Or => ExprKind::Or(left, right),
            };
            left = self.add_expr(kind, pos);
        }
        Ok(left)
    }

    fn parenthesized_type(&mut self) -> Result<Option<Box<TypeName>>> {
        let is_there = self.sees(Punct::OpenParen) && self.sees_specifiers(1);
        is_there.then(|| self.parenthesized(Self::type_name)).transpose()
    }

    fn cast(&mut self) -> Result<ExprId> {
        let pos = self.pos();
        match self.parenthesized_type()? {
            None => self.unary(),
            Some(ty) if self.sees(Punct::OpenBrace) => self.compound_literal(ty, pos),
            Some(ty) if ty.declarator.is_function() => fail!(pos, "cannot cast to a function type"),
            Some(ty) => {
                let operand = self.nested(Self::cast)?;
                Ok(self.add_expr(ExprKind::Cast(ty, operand), pos))
            }
        }
    }

    fn compound_literal(&mut self, ty: Box<TypeName>, pos: Pos) -> Result<ExprId> {
        let initializer = self.initializer()?;
        let literal = self.add_expr(ExprKind::CompoundLiteral(ty, initializer), pos);
        self.postfix(literal)
    }

    fn prefixed(&mut self) -> Result<ExprId> {
        self.advance();
        self.nested(Self::cast)
    }

    fn unary(&mut self) -> Result<ExprId> {
        let pos = self.pos();
        let kind = match self.peek() {
            TokenKind::Punct(Punct::Minus) => ExprKind::Unary(UnaryOperator::Negate, self.prefixed()?),
            TokenKind::Punct(Punct::Tilde) => ExprKind::Unary(UnaryOperator::Complement, self.prefixed()?),
            TokenKind::Punct(Punct::Bang) => ExprKind::Unary(UnaryOperator::Not, self.prefixed()?),
            TokenKind::Punct(Punct::Plus) => ExprKind::Plus(self.prefixed()?),
            TokenKind::Punct(Punct::And) => ExprKind::AddressOf(self.prefixed()?),
            TokenKind::Punct(Punct::Star) => ExprKind::Dereference(self.prefixed()?),
            TokenKind::Punct(punct @ (Punct::Increment | Punct::Decrement)) => {
                step(punct, self.prefixed()?, false)
            }
            TokenKind::Punct(Punct::AndAnd) if matches!(self.peek_at(1), TokenKind::Identifier(_)) => {
                self.extension("ISO C has no addresses of labels")?;
                self.advance();
                ExprKind::LabelAddress(self.identifier()?)
            }
            TokenKind::Keyword(Keyword::Extension) => {
                return self.maybe_exempt(|parser| parser.nested(Self::cast));
            }
            TokenKind::Keyword(Keyword::ComplexPart) => self.prefixed().map(|_| ExprKind::ComplexPart)?,
            TokenKind::Keyword(Keyword::Sizeof) => ExprKind::Sizeof(self.nested(Self::sizeof_operand)?),
            TokenKind::Keyword(Keyword::Alignof) => ExprKind::Alignof(self.nested(Self::sizeof_operand)?),
            _ => {
                let primary = self.primary()?;
                return self.postfix(primary);
            }
        };
        Ok(self.add_expr(kind, pos))
    }

    /// `sizeof` or `_Alignof`, and its operand.
    fn sizeof_operand(&mut self) -> Result<Operand> {
        self.advance();
        let pos = self.pos();
        Ok(match self.parenthesized_type()? {
            None => Operand::Expr(self.unary()?),
            Some(ty) if self.sees(Punct::OpenBrace) => Operand::Expr(self.compound_literal(ty, pos)?),
            Some(ty) => Operand::Type(ty),
        })
    }

    fn postfix(&mut self, mut operand: ExprId) -> Result<ExprId> {
        use Punct::*;
        while let TokenKind::Punct(punct @ (OpenBracket | OpenParen | Dot | Arrow | Increment | Decrement)) =
            self.peek()
        {
            let mut pos = self.advance();
            let kind = match punct {
                OpenBracket => {
                    let index = self.nested(Self::expression)?;
                    self.expect(CloseBracket)?;
                    ExprKind::Index(operand, index)
                }
                OpenParen if matches!(self.ast.exprs[operand].kind, ExprKind::Number(_)) => {
                    fail!(pos, "a number cannot be called")
                }
                OpenParen => {
                    let arguments = match self.sees(CloseParen) {
                        true => Vec::new(),
                        false => self.nested(|parser| parser.separated(Self::assignment))?,
                    };
                    self.expect(CloseParen)?;
                    pos = self.ast.exprs[operand].pos;
                    ExprKind::Call(operand, arguments)
                }
                Dot => ExprKind::Member(operand, self.identifier()?),
                Arrow => {
                    ExprKind::Member(self.add_expr(ExprKind::Dereference(operand), pos), self.identifier()?)
                }
                _ => step(punct, operand, true),
            };
            operand = self.add_expr(kind, pos);
        }
        Ok(operand)
    }

    fn primary(&mut self) -> Result<ExprId> {
        use Keyword::*;
        let pos = self.pos();
        let kind = match self.peek() {
            TokenKind::Identifier(_) if !self.sees_specifiers(0) => ExprKind::Name(self.identifier()?.name),
            TokenKind::Number(index) => {
                if let [b'0', b'b' | b'B', ..] = self.spelling() {
                    self.ast.dialect.only_in(Standard::C23, pos, || "binary constants need C23")?;
                }
                self.advance();
                ExprKind::Number(self.numbers[index as usize])
            }
            TokenKind::Keyword(keyword @ (True | False | Nullptr)) => {
                self.advance();
                if keyword == Nullptr { ExprKind::Nullptr } else { ExprKind::Bool(keyword == True) }
            }
            TokenKind::Character(encoding) => self.character(encoding)?,
            TokenKind::String(_) => {
                let (encoding, units) = self.string()?;
                ExprKind::String(encoding, units)
            }
            TokenKind::Punct(Punct::OpenParen) if self.peek_at(1) == Punct::OpenBrace.into() => {
                self.extension("ISO C has no statement expressions")?;
                let block = |parser: &mut Self| parser.scoped(Self::block);
                ExprKind::Statements(self.nested(|parser| parser.parenthesized(block))?)
            }
            TokenKind::Punct(Punct::OpenParen) => {
                return self.nested(|parser| parser.parenthesized(Self::expression));
            }
            TokenKind::Keyword(keyword @ (Generic | VaArg | Offsetof | TypesCompatible | ChooseExpr)) => {
                self.advance();
                self.nested(|parser| parser.parenthesized(|parser| parser.keyword_builtin(keyword)))?
            }
            _ => return Err(self.expected("an expression")),
        };
        Ok(self.add_expr(kind, pos))
    }

    fn before_comma<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        let parsed = parse(self)?;
        self.expect(Punct::Comma)?;
        Ok(parsed)
    }

    /// The operands of what looks like a call, but takes types or leaves operands unevaluated.
    fn keyword_builtin(&mut self, keyword: Keyword) -> Result<ExprKind> {
        Ok(match keyword {
            Keyword::Generic => ExprKind::Generic(
                self.before_comma(Self::assignment)?,
                self.separated(|parser| {
                    let ty = if parser.eat(Keyword::Default) { None } else { Some(*parser.type_name()?) };
                    parser.expect(Punct::Colon)?;
                    Ok((ty, parser.assignment()?))
                })?,
            ),
            Keyword::VaArg => ExprKind::VaArg(self.before_comma(Self::assignment)?, self.type_name()?),
            Keyword::Offsetof => {
                let (ty, member) = (self.before_comma(Self::type_name)?, self.identifier()?);
                ExprKind::Offsetof(ty, self.designators(vec![Designator::Member(member)])?)
            }
            Keyword::TypesCompatible => ExprKind::TypesCompatible(Box::new([
                *self.before_comma(Self::type_name)?,
                *self.type_name()?,
            ])),
            _ => ExprKind::Choose(
                self.before_comma(Self::assignment)?,
                self.before_comma(Self::assignment)?,
                self.assignment()?,
            ),
        })
    }

    fn character(&mut self, encoding: Encoding) -> Result<ExprKind> {
        let mut units = Vec::new();
        decode(self.spelling(), encoding, self.pos(), |unit| units.push(unit))?;
        self.advance();
        let value = match (encoding, &units[..]) {
            (Encoding::Narrow, &[only]) if self.ast.dialect.types.unsigned_char => only & 0xff,
            (Encoding::Narrow, &[only]) => only as i8 as u32,
            (Encoding::Narrow, _) => units.iter().fold(0, |before, unit| before << 8 | unit & 0xff),
            _ => units.last().copied().unwrap_or(0),
        };
        Ok(ExprKind::Character(encoding, value))
    }

    /// Adjacent string literals, joined.
    fn string(&mut self) -> Result<(Encoding, Vec<u32>)> {
        let (mut encoding, mut count) = (Encoding::Narrow, 0);
        while let TokenKind::String(prefix) = self.peek_at(count) {
            if encoding == Encoding::Narrow {
                encoding = prefix;
            } else if prefix != Encoding::Narrow && prefix != encoding {
                fail!(self.pos(), "these string literals have different prefixes");
            }
            count += 1;
        }
        if count == 0 {
            return Err(self.expected("a string literal"));
        }
        let mut units = Vec::with_capacity(self.spelling().len());
        for _ in 0..count {
            decode(self.spelling(), encoding, self.pos(), |unit| units.push(unit))?;
            self.advance();
        }
        Ok((encoding, units))
    }

    /// A string that is meant for the compiler.
    pub(super) fn text_literal(&mut self) -> Result<String> {
        let bytes: Vec<u8> = self.string()?.1.into_iter().map(|unit| unit as u8).collect();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
