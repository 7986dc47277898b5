//! Functions, instructions and terminators.

use std::fmt::{self, Display, from_fn};

use super::Printer;
use super::tokens::{Known, Quoted, Tree, literal};
use crate::{
    Access, BlockId, Callee, Commas, Constant, Function, Inlining, Instruction, Op, Terminator, Type, ValueId,
};

impl Printer<'_> {
    pub(super) fn function(self, out: &mut fmt::Formatter, function: &Function) -> fmt::Result {
        let body = Body { printer: self, function };
        body.head(out)?;
        for block in function.blocks.entries() {
            if self.is_implicit() {
                writeln!(out, "  {}:", block.name)?;
            } else {
                writeln!(out, "  %b{} {}:", block.number, Quoted(&block.name))?;
            }
            for instruction in &block.instructions {
                out.write_str("    ")?;
                body.instruction(out, instruction)?;
                out.write_str("\n")?;
            }
            if let Some(terminator) = &block.terminator {
                out.write_str("    ")?;
                body.terminator(out, terminator)?;
                out.write_str("\n")?;
            }
        }
        out.write_str("  }\n\n")
    }
}

#[derive(Clone, Copy)]
struct Body<'m> {
    printer: Printer<'m>,
    function: &'m Function,
}

impl<'m> Body<'m> {
    fn value(self, id: ValueId) -> Known<u32> {
        Known("%v", self.function.values.get(id).map(|value| value.number))
    }

    fn ty(self, id: ValueId) -> Option<&'m Type> {
        self.function.values.get(id).map(|value| &value.ty)
    }

    /// `T %v`
    fn typed(self, id: ValueId) -> impl Display {
        from_fn(move |out| write!(out, "{} {}", Known("", self.ty(id)), self.value(id)))
    }

    fn values(self, ids: impl IntoIterator<Item = &'m ValueId, IntoIter: Clone>) -> impl Display {
        Commas(ids.into_iter().map(move |&id| self.value(id)))
    }

    /// `ptr<T> %p, align A`
    fn access(self, access: Access) -> impl Display {
        from_fn(move |out| write!(out, "{}, align {}", self.typed(access.pointer), access.align))
    }

    fn block(self, id: BlockId) -> Known<u32> {
        let prefix = if self.printer.is_implicit() { "" } else { "%b" };
        Known(prefix, self.function.blocks.get(id).map(|block| block.number))
    }

    /// `CONV R @f(%a, %b)`. Without a `result`, R is the callee's.
    fn call(self, callee: Callee, result: Option<&'m Type>, arguments: &'m [ValueId]) -> impl Display {
        from_fn(move |out| {
            let (signature, mode, target) = match callee {
                Callee::Direct(id) => {
                    let declared = self.printer.module.declarations.get(id);
                    (declared.map(|declared| &declared.signature), "", self.printer.function_id(id))
                }
                Callee::Indirect(id) => (self.ty(id).and_then(Type::signature), "indirect ", self.value(id)),
            };
            let convention = Known("", signature.map(|signature| signature.convention));
            let ty = Known("", result.or(signature.map(|signature| &signature.ret)));
            write!(out, "{convention} {ty} {mode}{target}({})", self.values(arguments))
        })
    }

    fn head(self, out: &mut fmt::Formatter) -> fmt::Result {
        let implicit = self.printer.is_implicit();
        let declared = self.printer.module.declarations.get(self.function.id);
        let name = declared.map_or("?", |declared| &declared.name);
        let ret = Known("", declared.map(|declared| &declared.signature.ret));
        let id = self.printer.function_id(self.function.id);
        let params = Commas(self.function.params.iter().map(|param| {
            from_fn(move |out| {
                let ty = Known("", self.ty(param.value));
                if implicit {
                    write!(out, "{}: {ty}", param.name)
                } else {
                    write!(out, "{} {}: {ty}", self.value(param.value), Quoted(&param.name))
                }
            })
        }));
        if implicit {
            writeln!(out, "  fn @{name}({params}) -> {ret}, id {id} {{")
        } else {
            let entry = self.block(self.function.entry);
            write!(out, "  fn {id} {}({params}) -> {ret}, entry {entry}", Quoted(name))?;
            if let Some((_, word)) = Inlining::WORDS.iter().find(|it| it.0 == self.function.inlining) {
                write!(out, ", {word}")?;
            }
            if self.function.fenv_access {
                out.write_str(", fenv_access")?;
            }
            writeln!(out, "{} {{", if self.function.zero_unset { ", zero_unset" } else { "" })
        }
    }

    fn instruction(self, out: &mut fmt::Formatter, instruction: &'m Instruction) -> fmt::Result {
        let result = instruction.result.map_or(Some(&Type::Void), |result| self.ty(result));
        let ty = Known("", result);
        if let Some(result) = instruction.result {
            write!(out, "{}: {ty} = ", self.value(result))?;
        }
        out.write_str(instruction.op.word())?;
        let (value, typed) = (|id| self.value(id), |id| self.typed(id));
        let pointee = |ty: Option<&'m Type>| Known("", ty.and_then(Type::pointee));
        match instruction.op {
            Op::Const(ref constant) => write!(out, " {}", literal(constant)),
            Op::ConstDecl(ref declared) => {
                let tree =
                    Tree { tree: &declared.tree, module: self.printer.module, function: Some(self.function) };
                write!(out, " {} {tree} => const {}", Quoted(&declared.name), literal(&declared.value))
            }
            Op::Undef => write!(out, " {ty}"),
            Op::Unary(_, a) => write!(out, " {ty} {}", value(a)),
            Op::Binary(_, a, b) => write!(out, " {ty} {}, {}", value(a), value(b)),
            Op::Fma(a, b, c) => write!(out, " {ty} {}, {}, {}", value(a), value(b), value(c)),
            Op::Checked(_, a, b) | Op::SameAddress(a, b) => write!(out, " {}, {}", typed(a), value(b)),
            Op::Extract(tuple, index) => write!(out, " {}, {index}", value(tuple)),
            Op::Compare(predicate, a, b) => write!(out, " {} {}, {}", predicate.word(), typed(a), value(b)),
            Op::Select(condition, a, b) => write!(out, " {}, {}, {}", typed(condition), typed(a), typed(b)),
            Op::Cast(_, a) => write!(out, " {} to {ty}", typed(a)),
            Op::Phi(ref inputs) => {
                let inputs = inputs.iter().map(|&(input, from)| {
                    from_fn(move |out| write!(out, "[ {}, {} ]", value(input), self.block(from)))
                });
                write!(out, " {ty} {}", Commas(inputs))
            }
            Op::Alloca { align } => write!(out, " {}, align {align}", pointee(result)),
            Op::AllocaBytes { len, align } => write!(out, " {}, align {align}", typed(len)),
            Op::Load { from, .. } | Op::LoadPartial(from) => write!(out, " {ty}, {}", self.access(from)),
            Op::Store { value, to, .. } => write!(out, " {}, {}", typed(value), self.access(to)),
            Op::AtomicLoad(from, ordering) => {
                write!(out, " {ty}, {}, {}", self.access(from), ordering.word())
            }
            Op::AtomicStore { value, to, ordering } => {
                write!(out, " {}, {}, {}", typed(value), self.access(to), ordering.word())
            }
            Op::AtomicRmw { op, value, at, ordering } => {
                write!(out, " {} {}, {}, {}", op.word(), typed(value), self.access(at), ordering.word())
            }
            Op::AtomicCas { expected, value: new, at, ordering } => {
                write!(out, " {}, {}, {}, {}", typed(expected), value(new), self.access(at), ordering.word())
            }
            Op::CallAddress(_) => Ok(()),
            Op::Fence(ordering) => write!(out, " {}", ordering.word()),
            Op::Uninit(to) | Op::Settle(to) => {
                write!(out, " {}, {}", pointee(self.ty(to.pointer)), self.access(to))
            }
            Op::Gep(ref base, ref indices) => {
                write!(out, " {}", self.values([base].into_iter().chain(indices)))
            }
            Op::Memcpy { to, from: second, len } | Op::Memset { to, byte: second, len } => {
                write!(out, " {}, {}, {}, align {}", typed(to.pointer), typed(second), typed(len), to.align)
            }
            Op::LifetimeEnd(pointer) | Op::Prefetch(pointer) | Op::VaStart(pointer) => {
                write!(out, " {}", value(pointer))
            }
            Op::PtrDiff(a, b) | Op::Offset(a, b) => write!(out, " {}, {}", value(a), value(b)),
            Op::GlobalAddr(id) => write!(out, " {}", self.printer.storage_id(id)),
            Op::FunctionAddr(id) => write!(out, " {}", self.printer.function_id(id)),
            Op::Null | Op::NullFunction => Ok(()),
            Op::Call(callee, ref arguments) => write!(out, " {}", self.call(callee, result, arguments)),
            Op::TryCall(callee, ref arguments) => write!(out, " {}", self.call(callee, None, arguments)),
            Op::TrapIf(condition, ref reason) => {
                write!(out, " {}, reason={}", typed(condition), Quoted(reason))
            }
        }
    }

    fn terminator(self, out: &mut fmt::Formatter, terminator: &Terminator) -> fmt::Result {
        match *terminator {
            Terminator::Br(target) => write!(out, "br label {}", self.block(target)),
            Terminator::Cbr(condition, yes, no) => {
                let (yes, no) = (self.block(yes), self.block(no));
                write!(out, "cbr {}, label {yes}, label {no}", self.typed(condition))
            }
            Terminator::Switch { value, default, ref cases } => {
                write!(out, "switch {}, label {} [", self.typed(value), self.block(default))?;
                for (position, &(key, target)) in cases.iter().enumerate() {
                    let key = self.ty(value).and_then(|ty| Constant::from_exact_bits(ty, key));
                    let key = Known(if position == 0 { " " } else { ", " }, key);
                    write!(out, "{key}: {}", self.block(target))?;
                }
                out.write_str(" ]")
            }
            Terminator::Ret(Some(value)) => write!(out, "ret {}", self.typed(value)),
            Terminator::TailCall(callee, ref arguments) => {
                write!(out, "tail_call {}", self.call(callee, None, arguments))
            }
            Terminator::Ret(None) => out.write_str("ret void"),
            Terminator::Trap(ref reason) => write!(out, "trap reason={}", Quoted(reason)),
        }
    }
}
