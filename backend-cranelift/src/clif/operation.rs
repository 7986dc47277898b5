//! The calls that passes understand, with named operands. Only this file knows in which order a call has them.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Type, Value};
use ir::FunctionSignature;
use runtime::memory::LOCAL_ALIGN;
use runtime::{Routine, Routine as R};
use smallvec::SmallVec;

use super::analysis::inspect::constant;
use super::{Access, AccessKind, Body, Callee, Cursorlike, Emitter, Intrinsic as I, Pointer, RangeUse, Step};

/// A word of a small copy, in registers.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    /// Its bytes.
    pub bits: Value,
    /// Their states. Those of a pointer are its seal, or only [`runtime::memory::state::SEAL_TAG`].
    pub states: Value,
    /// Means something only if the states say so; the constant 0 where they never do.
    pub authority: Value,
}

type Values = SmallVec<[Value; 8]>;

/// What takes some of a call's arguments.
trait Operand {
    fn take(arguments: &mut &[Value]) -> Self;
    fn put(self, arguments: &mut Values);
}

impl Operand for Value {
    fn take(arguments: &mut &[Value]) -> Self {
        *arguments.split_off_first().expect("a call has all its operands")
    }

    fn put(self, arguments: &mut Values) {
        arguments.push(self);
    }
}

impl Operand for Pointer {
    fn take(arguments: &mut &[Value]) -> Self {
        Pointer { address: Value::take(arguments), authority: Value::take(arguments) }
    }

    fn put(self, arguments: &mut Values) {
        arguments.extend(self.words());
    }
}

impl Operand for Word {
    fn take(arguments: &mut &[Value]) -> Self {
        let [bits, states, authority] = [(); 3].map(|()| Value::take(arguments));
        Word { bits, states, authority }
    }

    fn put(self, arguments: &mut Values) {
        arguments.extend([self.bits, self.states, self.authority]);
    }
}

impl<T: Operand> Operand for Option<T> {
    fn take(arguments: &mut &[Value]) -> Self {
        (!arguments.is_empty()).then(|| T::take(arguments))
    }

    fn put(self, arguments: &mut Values) {
        self.into_iter().for_each(|operand| operand.put(arguments));
    }
}

impl<A: smallvec::Array<Item: Operand>> Operand for SmallVec<A> {
    fn take(arguments: &mut &[Value]) -> Self {
        std::iter::from_fn(|| Operand::take(arguments)).collect()
    }

    fn put(self, arguments: &mut Values) {
        self.into_iter().for_each(|operand| operand.put(arguments));
    }
}

/// A row has what the callee holds in braces, the operands in their order, and the callee, which is read both as a
/// pattern and as an expression.
macro_rules! operations {
    ($($name:ident {$($held:ident: $kind:ty),*} ($($operand:ident: $ty:ty),*) = $callee:ident $inner:tt;)*) => {
        /// An [`super::Intrinsic`] or a [`Routine`], with its operands. See those for what each does.
        #[derive(Clone, Debug)]
        pub enum Operation {
            $($name { $($held: $kind,)* $($operand: $ty,)* },)*
        }

        impl Operation {
            fn decode(callee: &Callee, mut arguments: &[Value]) -> Option<Operation> {
                match if *callee == Callee::Routine(R::Memmove) { &Callee::Routine(R::Memcpy) } else { callee } {
                    $(Callee::$callee $inner => Some(Operation::$name {
                        $($held: $held.clone(),)*
                        $($operand: Operand::take(&mut arguments),)*
                    }),)*
                    Callee::Routine(_) | Callee::Symbol(_) | Callee::Math(_) | Callee::Location(_) | Callee::Described(..) => None,
                }
            }

            fn encode(self, arguments: &mut Values) -> Callee {
                match self {
                    $(Operation::$name { $($held,)* $($operand,)* } => {
                        $($operand.put(arguments);)*
                        Callee::$callee $inner
                    })*
                }
            }
        }
    };
}

operations! {
    Access {access: Access} (at: Pointer, stored: Option<Pointer>) = Intrinsic(I::Access(access));
    Step {step: Step} (base: Pointer, index: Value, result: Value) = Intrinsic(I::Step(step));
    Compare {ordered: bool, is_c: bool} (left: Pointer, right: Pointer) = Intrinsic(I::Compare { ordered, is_c });
    TestRange {usage: RangeUse, size: u8} (start: Pointer, len: Value, stride: Value, turns: Value) =
        Intrinsic(I::TestRange(usage, size));
    Flags {} (authority: Value) = Intrinsic(I::Flags);
    TestLoad {access: Access} (at: Pointer) = Intrinsic(I::TestLoad(access));
    TestApart {size: u8} (at: Pointer) = Intrinsic(I::TestApart(size));
    Fill {} (start: Pointer, len: Value) = Intrinsic(I::Fill);
    Pack {len: u8, align: u32} (from: Pointer) = Intrinsic(I::Pack { len, align });
    Unpack {len: u8, align: u32} (to: Pointer, words: SmallVec<[Word; 2]>) = Intrinsic(I::Unpack { len, align });
    Expose {strict: bool} (pointer: Pointer) = Intrinsic(I::Expose { strict });
    Recover {} (word: Word) = Intrinsic(I::Recover);
    Resolve {signature: Arc<FunctionSignature>} (callee: Pointer) = Intrinsic(I::Resolve(signature));
    UseUnset {} (condition: Value, states: Value) = Intrinsic(I::When(R::UseUnset));
    StoreUnset {} (condition: Value, at: Pointer, size: Value, states: Value) = Intrinsic(I::When(R::StoreUnset));
    Reveal {} (condition: Value, pointer: Pointer) = Intrinsic(I::When(R::Reveal));
    When {routine: Routine} (condition: Value, operands: SmallVec<[Value; 4]>) = Intrinsic(I::When(routine));
    Pin {ty: Type} (value: Value) = Intrinsic(I::Pin(ty));
    ThreadLocal {item: super::ThreadItem} () = Intrinsic(I::ThreadLocal(item));
    Prefetch {} (at: Pointer) = Intrinsic(I::Prefetch);
    FrameMark {} () = Intrinsic(I::FrameMark);
    Home {size: u8} () = Intrinsic(I::Home(size));
    Fence {synchronizes: bool} () = Intrinsic(I::Fence { synchronizes });
    Regain {} (address: Value) = Routine(R::Regain);
    Alloca {} (size: Value, align: Value) = Routine(R::Alloca);
    LifetimeEnd {} (local: Pointer, mark: Value) = Routine(R::LifetimeEnd);
    LeaveFrame {} (mark: Value) = Routine(R::LeaveFrame);
    Uninit {} (at: Pointer, size: Value, align: Value) = Routine(R::Uninit);
    Memset {} (to: Pointer, byte: Value, len: Value, align: Value) = Routine(R::Memset);
    // Without alignments, it is `Memmove`.
    Copy {} (to: Pointer, from: Pointer, len: Value, aligns: Option<Value>) = Routine(R::Memcpy);
}

impl Body {
    /// The operation that an instruction is.
    pub fn operation(&self, inst: Inst) -> Option<Operation> {
        Operation::decode(self.callee_of(inst)?, self.func.dfg.inst_args(inst))
    }

    /// The size and alignment of the local that an instruction starts, if they are constants.
    pub fn started_local(&self, inst: Inst) -> Option<[u64; 2]> {
        self.callee_of(inst).filter(|callee| callee.starts_local())?;
        match self.operation(inst)? {
            Operation::Alloca { size, align } => {
                Some([constant(&self.func, size)?, constant(&self.func, align)?])
            }
            Operation::Home { size } => Some([size.into(), LOCAL_ALIGN as u64]),
            _ => None,
        }
    }

    /// The pointer and size, if the instruction is a [`Routine::Settle`].
    pub fn settled(&self, inst: Inst) -> Option<(Pointer, Value)> {
        let operands = self.func.dfg.inst_args(inst);
        (*self.callee_of(inst)? == Callee::Routine(Routine::Settle))
            .then(|| (Pointer::from_words(operands), operands[2]))
    }
}

impl Emitter<'_> {
    /// The operation that an instruction is.
    pub fn operation(&self, inst: Inst) -> Option<Operation> {
        let InstructionData::Call { func_ref, .. } = self.func.dfg.insts[inst] else { return None };
        Operation::decode(self.tables.callee(func_ref), self.func.dfg.inst_args(inst))
    }
}

impl<C: Cursorlike> Emitter<'_, C> {
    /// A new local in memory.
    pub fn alloca(&mut self, size: u64, align: u32) -> Pointer {
        let (size, align) = (self.word(size), self.word(align.into()));
        Pointer::from_words(&self.perform(Operation::Alloca { size, align }))
    }

    /// Checks and performs the store of a number, or of a pointer's two words.
    pub fn checked_store(&mut self, parts: &[Value], to: Pointer, align: u32, is_c: bool) {
        let stored = (parts.len() == 2).then(|| Pointer::from_words(parts));
        let kind = if stored.is_some() { AccessKind::WritePointer } else { AccessKind::Write };
        let access = Access { kind, size: self.type_of(parts[0]).bytes() as u8, align, is_c };
        self.perform(Operation::Access { access, at: to, stored });
        if stored.is_none() {
            self.store(parts[0], to.address, 0);
        }
    }

    /// Traps, for the current mark, if one of these states is [`runtime::memory::state::UNSET`]. They have no other bit.
    pub fn require_set(&mut self, states: Value) {
        let condition = self.ins().icmp_imm_u(IntCC::NotEqual, states, 0);
        self.perform(Operation::UseUnset { condition, states });
    }

    /// Emits an operation, and gives its results.
    pub fn perform(&mut self, operation: Operation) -> SmallVec<[Value; 2]> {
        let (mut operands, may_overlap) =
            (Values::new(), matches!(operation, Operation::Copy { aligns: None, .. }));
        match operation.encode(&mut operands) {
            Callee::Intrinsic(intrinsic) => self.intrinsic(intrinsic, &operands),
            Callee::Routine(routine) => {
                self.routine(if may_overlap { R::Memmove } else { routine }, &operands)
            }
            Callee::Symbol(_) | Callee::Math(_) | Callee::Location(_) | Callee::Described(..) => {
                SmallVec::new()
            }
        }
    }
}
