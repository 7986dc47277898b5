//! TACKY as text.

use std::fmt::{self, Display, Formatter};

use ir::Id;

use super::*;

impl Display for Program {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (id, symbol) in self.symbols.iter() {
            let (name, scope) = (self.name(id), if symbol.link_name.is_some() { "global" } else { "local" });
            match &symbol.kind {
                SymbolKind::Function(Function { body: Some(body), .. }) => {
                    let printer = Printer { program: self, body };
                    let parameters =
                        list(body.parameters.iter().map(|&parameter| printer.variable(parameter)));
                    writeln!(out, "Function({name:?}, {scope}, {parameters})")?;
                    for (instruction, _) in &body.instructions {
                        writeln!(out, "  {}", printer.instruction(instruction))?;
                    }
                }
                SymbolKind::Data(Data { layout, is_readonly, initializers: Some(initializers), .. }) => {
                    let parts = list(initializers.iter().map(|(offset, part)| match part {
                        StaticInit::Bytes(bytes) => format!("Bytes({offset}, \"{}\")", bytes.escape_ascii()),
                        StaticInit::Address(to, moved) => {
                            format!("Pointer({offset}, {:?}, {moved})", self.name(*to))
                        }
                    }));
                    let kind = if *is_readonly { "StaticConstant" } else { "StaticVariable" };
                    writeln!(out, "{kind}({name:?}, {scope}, {layout}, {parts})")?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Program {
    /// A name that no other symbol of the program has.
    fn name(&self, id: SymbolId) -> String {
        match &self.symbols[id] {
            Symbol { link_name: Some(name), .. }
            | Symbol { name: Some(name), kind: SymbolKind::Function(_), .. } => name.to_string(),
            Symbol { name, .. } => format!("{}.static.{}", name.as_deref().unwrap_or("literal"), id.raw()),
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

struct Printer<'a> {
    program: &'a Program,
    body: &'a Body,
}

impl Printer<'_> {
    fn variable(&self, id: VariableId) -> String {
        match &self.body.variables[id] {
            Variable { home: Home::Static(symbol), .. } => format!("Var({:?})", self.program.name(*symbol)),
            Variable { name, .. } => format!("Var(\"{}.{}\")", name.as_deref().unwrap_or("tmp"), id.raw()),
        }
    }

    fn value(&self, value: &Value) -> String {
        match *value {
            Value::Constant(constant) => format!("Constant({constant})"),
            Value::Var(variable, _) | Value::Partial(variable, _) => self.variable(variable),
        }
    }

    fn label(&self, label: &Label) -> String {
        format!("\"{}.{}\"", self.body.labels[*label].as_deref().unwrap_or("label"), label.raw())
    }

    fn instruction(&self, instruction: &Instruction) -> String {
        use Instruction::*;
        let (value, label, variable) =
            (|it| self.value(it), |it| self.label(it), |it: &_| self.variable(*it));
        let access =
            |access: &Access, [plain, volatile, atomic]: [&'static str; 3], mut operands: Vec<String>| {
                let name = match access.kind {
                    AccessKind::Plain | AccessKind::Partial => plain,
                    AccessKind::Volatile => volatile,
                    AccessKind::Atomic(ordering) => {
                        operands.insert(0, format!("{ordering:?}"));
                        atomic
                    }
                };
                (name, operands)
            };
        let (name, operands) = match instruction {
            Return(result) => ("Return", result.iter().map(value).collect()),
            Unary(operator, source, to) => {
                ("Unary", vec![format!("{operator:?}"), value(source), variable(to)])
            }
            Binary(operator, left, right, to) => {
                ("Binary", vec![format!("{operator:?}"), value(left), value(right), variable(to)])
            }
            Copy(source, to) => ("Copy", vec![value(source), variable(to)]),
            Convert(source, to) => {
                return format!("{}({}, {})", self.conversion(*source, *to), value(source), variable(to));
            }
            Reinterpret(source, to) => ("Reinterpret", vec![value(source), variable(to)]),
            GetAddress(source, to) => ("GetAddress", vec![variable(source), variable(to)]),
            GetFunction(symbol, to) => {
                ("GetFunction", vec![format!("{:?}", self.program.name(*symbol)), variable(to)])
            }
            Load(from, to) => {
                access(from, ["Load", "VolatileLoad", "AtomicLoad"], vec![value(&from.pointer), variable(to)])
            }
            Store(source, to) => {
                access(to, ["Store", "VolatileStore", "AtomicStore"], vec![value(source), value(&to.pointer)])
            }
            AddPtr(Displacement { pointer, index, offset }, to) => {
                let steps = match (index, offset) {
                    (None, _) => format!("Constant({offset}l), 1"),
                    (Some((index, scale)), 0) => format!("{}, {scale}", value(index)),
                    (Some((index, scale)), _) => format!("{}, {scale}, Offset({offset})", value(index)),
                };
                ("AddPtr", vec![value(pointer), steps, variable(to)])
            }
            SubtractPtr(left, right, to) => ("SubtractPtr", vec![value(left), value(right), variable(to)]),
            CopyMemory { from, to, len, .. } => ("CopyMemory", vec![value(from), value(to), len.to_string()]),
            ZeroMemory(to, len) => ("ZeroMemory", vec![value(to), len.to_string()]),
            Settle(to, unit) => ("Settle", vec![value(to), unit.size().to_string()]),
            Uninitialize(target) => ("Uninitialize", vec![variable(target)]),
            Begin(local) => ("Begin", vec![variable(local)]),
            End(local) => ("End", vec![variable(local)]),
            AtomicRmw(op, operand, at, to) => access(
                at,
                ["AtomicRmw"; 3],
                vec![format!("{op:?}"), value(operand), value(&at.pointer), variable(to)],
            ),
            AtomicCas(values, at, to) => access(
                at,
                ["AtomicCas"; 3],
                vec![value(&values[0]), value(&values[1]), value(&at.pointer), variable(to)],
            ),
            CallAddress(which, to) => ("CallAddress", vec![format!("{which:?}"), variable(to)]),
            Fence(ordering) => ("Fence", vec![format!("{ordering:?}")]),
            Allocate(len, align, to) => ("Allocate", vec![value(len), align.to_string(), variable(to)]),
            Release(pointer) => ("Release", vec![value(pointer)]),
            Prefetch(pointer) => ("Prefetch", vec![value(pointer)]),
            VaStart(pointer) => ("VaStart", vec![value(pointer)]),
            FunCall(call) => {
                let callee = match &call.callee {
                    Callee::Direct(symbol) => format!("{:?}", self.program.name(*symbol)),
                    Callee::Indirect(pointer) => value(pointer),
                };
                let operands = [callee, list(call.arguments.iter().map(value))];
                ("FunCall", operands.into_iter().chain(call.result.iter().map(variable)).collect())
            }
            Jump(target) => ("Jump", vec![label(target)]),
            JumpIfZero(tested, target) => ("JumpIfZero", vec![value(tested), label(target)]),
            JumpIfNotZero(tested, target) => ("JumpIfNotZero", vec![value(tested), label(target)]),
            Switch(tested, cases, default) => {
                let cases = list(cases.iter().map(|(key, target)| format!("{key}: {}", label(target))));
                ("Switch", vec![value(tested), cases, label(default)])
            }
            Label(target) => ("Label", vec![label(target)]),
            Trap(reason) => ("Trap", vec![format!("{reason:?}")]),
        };
        format!("{name}({})", operands.join(", "))
    }

    fn conversion(&self, source: Value, destination: VariableId) -> String {
        let (Type::Scalar(from), &Type::Scalar(to)) =
            (self.body.type_of(source), &self.body.variables[destination].ty)
        else {
            return "Copy".into();
        };
        let family = |ty: Scalar| match ty {
            Scalar::F32 => "Float",
            Scalar::F64 => "Double",
            Scalar::F80 => "LongDouble",
            _ if ty.is_signed() => "Int",
            _ => "UInt",
        };
        match from.size().cmp(&to.size()) {
            _ if from.is_float() || to.is_float() => return format!("{}To{}", family(from), family(to)),
            std::cmp::Ordering::Less if from.is_signed() => "SignExtend",
            std::cmp::Ordering::Less => "ZeroExtend",
            std::cmp::Ordering::Equal => "Copy",
            std::cmp::Ordering::Greater => "Truncate",
        }
        .into()
    }
}
