//! The calls that passes understand, with named operands. Only this file knows in which order a call has them.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Value};
use ir::FunctionSignature;
use runtime::Routine;
use smallvec::{SmallVec, smallvec};

use super::{Access, AccessKind, Body, Callee, Cursorlike, Emitter, Intrinsic, Pointer, RangeUse, Step};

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

/// An [`Intrinsic`] or a [`Routine`] of the same name, with its operands. See those for what each does.
#[derive(Clone, Debug)]
pub enum Operation {
    Access {
        access: Access,
        at: Pointer,
        stored: Option<Pointer>,
    },
    Step {
        step: Step,
        base: Pointer,
        index: Value,
        result: Value,
    },
    Compare {
        ordered: bool,
        is_c: bool,
        left: Pointer,
        right: Pointer,
    },
    TestRange {
        usage: RangeUse,
        size: u8,
        start: Pointer,
        len: Value,
        stride: Value,
        turns: Value,
    },
    Flags {
        authority: Value,
    },
    TestLoad {
        access: Access,
        at: Pointer,
    },
    Fill {
        start: Pointer,
        len: Value,
    },
    Pack {
        len: u8,
        align: u32,
        from: Pointer,
    },
    Unpack {
        len: u8,
        align: u32,
        to: Pointer,
        words: SmallVec<[Word; 2]>,
    },
    Expose {
        strict: bool,
        pointer: Pointer,
    },
    Recover {
        word: Word,
    },
    Resolve {
        signature: Arc<FunctionSignature>,
        callee: Pointer,
    },
    /// `When(Routine::UseUnset)`
    UseUnset {
        condition: Value,
        states: Value,
    },
    /// `When(Routine::StoreUnset)`
    StoreUnset {
        condition: Value,
        at: Pointer,
        size: Value,
        states: Value,
    },
    /// Any other.
    When {
        routine: Routine,
        condition: Value,
        operands: SmallVec<[Value; 4]>,
    },
    FrameMark,
    Fence {
        synchronizes: bool,
    },
    Alloca {
        size: Value,
        align: Value,
    },
    LifetimeEnd {
        local: Pointer,
        mark: Value,
    },
    LeaveFrame {
        mark: Value,
    },
    Uninit {
        at: Pointer,
        size: Value,
        align: Value,
    },
    Memset {
        to: Pointer,
        byte: Value,
        len: Value,
        align: Value,
    },
    /// `Memcpy`, whose last operand holds the alignments, or `Memmove`, which has none.
    Copy {
        to: Pointer,
        from: Pointer,
        len: Value,
        aligns: Option<Value>,
    },
}

impl Operation {
    fn decode(callee: &Callee, operands: &[Value]) -> Option<Operation> {
        use Operation as O;
        let pointer = |position: usize| Pointer::from_words(&operands[position..]);
        let word = |words: &[Value]| Word { bits: words[0], states: words[1], authority: words[2] };
        let o = operands;
        Some(match *callee {
            Callee::Intrinsic(ref intrinsic) => match *intrinsic {
                Intrinsic::Access(access) => {
                    O::Access { access, at: pointer(0), stored: (o.len() > 2).then(|| pointer(2)) }
                }
                Intrinsic::Step(step) => O::Step { step, base: pointer(0), index: o[2], result: o[3] },
                Intrinsic::Compare { ordered, is_c } => {
                    O::Compare { ordered, is_c, left: pointer(0), right: pointer(2) }
                }
                Intrinsic::TestRange(usage, size) => {
                    O::TestRange { usage, size, start: pointer(0), len: o[2], stride: o[3], turns: o[4] }
                }
                Intrinsic::Flags => O::Flags { authority: o[0] },
                Intrinsic::TestLoad(access) => O::TestLoad { access, at: pointer(0) },
                Intrinsic::Fill => O::Fill { start: pointer(0), len: o[2] },
                Intrinsic::Pack { len, align } => O::Pack { len, align, from: pointer(0) },
                Intrinsic::Unpack { len, align } => {
                    O::Unpack { len, align, to: pointer(0), words: o[2..].chunks(3).map(word).collect() }
                }
                Intrinsic::Expose { strict } => O::Expose { strict, pointer: pointer(0) },
                Intrinsic::Recover => O::Recover { word: word(o) },
                Intrinsic::Resolve(ref signature) => {
                    O::Resolve { signature: signature.clone(), callee: pointer(0) }
                }
                Intrinsic::When(Routine::UseUnset) => O::UseUnset { condition: o[0], states: o[1] },
                Intrinsic::When(Routine::StoreUnset) => {
                    O::StoreUnset { condition: o[0], at: pointer(1), size: o[3], states: o[4] }
                }
                Intrinsic::When(routine) => O::When { routine, condition: o[0], operands: o[1..].into() },
                Intrinsic::FrameMark => O::FrameMark,
                Intrinsic::Fence { synchronizes } => O::Fence { synchronizes },
            },
            Callee::Routine(Routine::Alloca) => O::Alloca { size: o[0], align: o[1] },
            Callee::Routine(Routine::LifetimeEnd) => O::LifetimeEnd { local: pointer(0), mark: o[2] },
            Callee::Routine(Routine::LeaveFrame) => O::LeaveFrame { mark: o[0] },
            Callee::Routine(Routine::Uninit) => O::Uninit { at: pointer(0), size: o[2], align: o[3] },
            Callee::Routine(Routine::Memset) => {
                O::Memset { to: pointer(0), byte: o[2], len: o[3], align: o[4] }
            }
            Callee::Routine(Routine::Memcpy | Routine::Memmove) => {
                O::Copy { to: pointer(0), from: pointer(2), len: o[4], aligns: o.get(5).copied() }
            }
            Callee::Routine(_) | Callee::Symbol(_) | Callee::Math(_) | Callee::Described(..) => return None,
        })
    }

    fn encode(self) -> (Callee, SmallVec<[Value; 8]>) {
        use {Intrinsic as I, Operation as O};
        let with = |pointer: Pointer, rest: &[Value]| pointer.words().iter().chain(rest).copied().collect();
        let parts = |word: &Word| [word.bits, word.states, word.authority];
        let (intrinsic, operands) = match self {
            O::Access { access, at, stored } => {
                (I::Access(access), with(at, stored.map(Pointer::words).as_slice().as_flattened()))
            }
            O::Step { step, base, index, result } => (I::Step(step), with(base, &[index, result])),
            O::Compare { ordered, is_c, left, right } => {
                (I::Compare { ordered, is_c }, with(left, &right.words()))
            }
            O::TestRange { usage, size, start, len, stride, turns } => {
                (I::TestRange(usage, size), with(start, &[len, stride, turns]))
            }
            O::Flags { authority } => (I::Flags, smallvec![authority]),
            O::TestLoad { access, at } => (I::TestLoad(access), with(at, &[])),
            O::Fill { start, len } => (I::Fill, with(start, &[len])),
            O::Pack { len, align, from } => (I::Pack { len, align }, with(from, &[])),
            O::Unpack { len, align, to, words } => (
                I::Unpack { len, align },
                to.words().into_iter().chain(words.iter().flat_map(parts)).collect(),
            ),
            O::Expose { strict, pointer } => (I::Expose { strict }, with(pointer, &[])),
            O::Recover { word } => (I::Recover, parts(&word)[..].into()),
            O::Resolve { signature, callee } => (I::Resolve(signature), with(callee, &[])),
            O::UseUnset { condition, states } => (I::When(Routine::UseUnset), smallvec![condition, states]),
            O::StoreUnset { condition, at, size, states } => {
                (I::When(Routine::StoreUnset), smallvec![condition, at.address, at.authority, size, states])
            }
            O::When { routine, condition, operands } => {
                (I::When(routine), [condition].into_iter().chain(operands).collect())
            }
            O::FrameMark => (I::FrameMark, smallvec![]),
            O::Fence { synchronizes } => (I::Fence { synchronizes }, smallvec![]),
            O::Alloca { size, align } => return (Callee::Routine(Routine::Alloca), smallvec![size, align]),
            O::LifetimeEnd { local, mark } => {
                return (Callee::Routine(Routine::LifetimeEnd), with(local, &[mark]));
            }
            O::LeaveFrame { mark } => return (Callee::Routine(Routine::LeaveFrame), smallvec![mark]),
            O::Uninit { at, size, align } => {
                return (Callee::Routine(Routine::Uninit), with(at, &[size, align]));
            }
            O::Memset { to, byte, len, align } => {
                return (Callee::Routine(Routine::Memset), with(to, &[byte, len, align]));
            }
            O::Copy { to, from, len, aligns } => {
                let mut operands: SmallVec<_> = with(to, &[from.address, from.authority, len]);
                operands.extend(aligns);
                return (
                    Callee::Routine(if aligns.is_some() { Routine::Memcpy } else { Routine::Memmove }),
                    operands,
                );
            }
        };
        (Callee::Intrinsic(intrinsic), operands)
    }
}

impl Body {
    /// The operation that an instruction is.
    pub fn operation(&self, inst: Inst) -> Option<Operation> {
        Operation::decode(self.callee_of(inst)?, self.func.dfg.inst_args(inst))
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
        match operation.encode() {
            (Callee::Intrinsic(intrinsic), operands) => self.intrinsic(intrinsic, &operands),
            (Callee::Routine(routine), operands) => self.routine(routine, &operands),
            (Callee::Symbol(_) | Callee::Math(_) | Callee::Described(..), _) => SmallVec::new(),
        }
    }
}
