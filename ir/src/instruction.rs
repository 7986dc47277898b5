//! Instructions and terminators.
//!
//! Operand and result types are those of the values, which [`crate::Function::values`] holds.

use crate::{BlockId, ConstTree, Constant, FunctionId, Location, StorageId, ValueId};

/// Defines an enum whose variants text IR spells as single words, or, after `impl`, spells an existing one.
macro_rules! spelled {
    (impl $name:ident { $($variant:ident $word:literal,)* }) => {
        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling in text IR.
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }

            /// The variant that is spelled `word`.
            pub fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
    ($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`")] $variant,)*
        }

        $crate::spelled! { impl $name { $($variant $word,)* } }
    };
}
pub(crate) use spelled;

/// One step of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The value that it defines.
    pub result: Option<ValueId>,
    /// What it does.
    pub op: Op,
    /// Where it came from.
    pub location: Location,
}

/// What an instruction does. Those marked "C" need [`crate::Module::c_extension`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    /// `const`
    Const(Box<Constant>),
    /// `const_decl`
    ConstDecl(Box<ConstDecl>),
    /// `undef`, which is read and printed but never verifies.
    Undef,
    /// An operation on one operand of the result's type.
    Unary(UnaryOp, ValueId),
    /// Arithmetic on two operands of the result's type.
    Binary(BinaryOp, ValueId, ValueId),
    /// `fma`: the product of the first two plus the third, rounded once.
    Fma(ValueId, ValueId, ValueId),
    /// Arithmetic that gives a tuple of the wrapped result and whether it overflowed.
    Checked(CheckedOp, ValueId, ValueId),
    /// `extract`: a tuple and the index of a field.
    Extract(ValueId, u32),
    /// `cmp`, `icmp` or `fcmp`
    Compare(Predicate, ValueId, ValueId),
    /// `select`: the condition, the value if true, the value if false.
    Select(ValueId, ValueId, ValueId),
    /// A conversion to the result's type.
    Cast(CastOp, ValueId),
    /// `phi`: one input for each predecessor.
    Phi(Box<[(ValueId, BlockId)]>),
    /// `alloca` of the result's pointee.
    Alloca {
        /// The least alignment.
        align: u32,
    },
    /// C: `alloca_bytes`, an `alloca` whose size is computed. Gives a `ptr<u8>`.
    AllocaBytes {
        /// A `u64`.
        len: ValueId,
        /// The least alignment.
        align: u32,
    },
    /// `load` or `volatile_load`
    Load {
        /// Where to read.
        from: Access,
        /// Whether the access must happen exactly as written.
        volatile: bool,
    },
    /// C: `load_partial` reads a value whatever its bytes hold, and their initialised state travels with it.
    /// So does their authority, unless it is a number. See [`crate::Function::partial_values`].
    LoadPartial(Access),
    /// C: `atomic_load` of an integer or a pointer.
    AtomicLoad(Access, Ordering),
    /// C: `atomic_store` of an integer or a pointer.
    AtomicStore {
        /// What to write.
        value: ValueId,
        /// Where to write.
        to: Access,
        /// What other threads see before it.
        ordering: Ordering,
    },
    /// C: `atomic_rmw` changes an integer or a pointer in one step, and gives what it held.
    AtomicRmw {
        /// What it does with the operand.
        op: AtomicOp,
        /// The operand.
        value: ValueId,
        /// What is changed.
        at: Access,
        /// How it orders other accesses.
        ordering: Ordering,
    },
    /// C: `atomic_cas` replaces an integer or a pointer if it has the expected bits, and gives what it held.
    AtomicCas {
        /// What it must hold.
        expected: ValueId,
        /// What it then gets.
        value: ValueId,
        /// What is changed.
        at: Access,
        /// How it orders other accesses.
        ordering: Ordering,
    },
    /// C: `frame_address` or `return_address` of the running call, as a `u64`.
    CallAddress(CallAddress),
    /// C: `fence`
    Fence(Ordering),
    /// C: `prefetch`, a hint that bytes are about to be used. It takes any data pointer, and changes nothing.
    Prefetch(ValueId),
    /// `store` or `volatile_store`
    Store {
        /// What to write.
        value: ValueId,
        /// Where to write.
        to: Access,
        /// Whether the access must happen exactly as written.
        volatile: bool,
    },
    /// `uninit`: the pointee loses its value.
    Uninit(Access),
    /// C: `settle`, a write access that sets the pointee's uninitialised bytes to zero and keeps the
    /// others. The pointee is an integer. It precedes the update of a bit-field.
    Settle(Access),
    /// `gep`: a base and indices.
    Gep(ValueId, Box<[ValueId]>),
    /// C: `offset` moves a data pointer by an `i64` count of bytes. It wraps, keeps the authority, and
    /// cannot trap.
    Offset(ValueId, ValueId),
    /// `memcpy`
    Memcpy {
        /// The destination, and the alignment of both sides.
        to: Access,
        /// The source.
        from: ValueId,
        /// The number of bytes.
        len: ValueId,
    },
    /// `memset`
    Memset {
        /// The destination.
        to: Access,
        /// The byte to repeat.
        byte: ValueId,
        /// The number of bytes.
        len: ValueId,
    },
    /// `lifetime_end`
    LifetimeEnd(ValueId),
    /// `ptrdiff`: left minus right, in bytes.
    PtrDiff(ValueId, ValueId),
    /// C: `same_address` compares two data or function pointers of one type, and cannot trap.
    SameAddress(ValueId, ValueId),
    /// `global_addr`
    GlobalAddr(StorageId),
    /// `function_addr`
    FunctionAddr(FunctionId),
    /// `null`, a data pointer.
    Null,
    /// `null_function`
    NullFunction,
    /// `call`. A variadic callee takes further arguments of any type after the fixed ones.
    Call(Callee, Box<[ValueId]>),
    /// `try_call` catches a trap of the call. It gives a tuple of the call's result, unless that is `void`, and then
    /// either a `bool`, whether it trapped, or a `ptr<u8>`: null, or a new local that holds the reason.
    TryCall(Callee, Box<[ValueId]>),
    /// C: `va_start` writes the psABI's 24-byte `va_list` for the running call through a data pointer,
    /// with alignment 8.
    VaStart(ValueId),
    /// `trap_if`: a condition and the reason.
    TrapIf(ValueId, Box<str>),
}

/// A pointer, and the alignment that an access through it demands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The pointer.
    pub pointer: ValueId,
    /// A power of two.
    pub align: u32,
}

/// A named constant inside a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConstDecl {
    /// Its name in the source.
    pub name: String,
    /// How it is computed.
    pub tree: ConstTree,
    /// The tree's value.
    pub value: Constant,
}

/// What a call enters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A declared function.
    Direct(FunctionId),
    /// The target of a `fnptr` value.
    Indirect(ValueId),
}

/// The last step of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminator {
    /// `br`
    Br(BlockId),
    /// `cbr`: the condition, the target if true, the target if false.
    Cbr(ValueId, BlockId, BlockId),
    /// `switch`
    Switch {
        /// An integer or `bool`.
        value: ValueId,
        /// The target when no key is equal.
        default: BlockId,
        /// Keys, as zero-extended bit patterns, and their targets.
        cases: Box<[(u128, BlockId)]>,
    },
    /// `ret`
    Ret(Option<ValueId>),
    /// `tail_call` ends the running call, and makes another in its place.
    TailCall(Callee, Box<[ValueId]>),
    /// `trap`, with its reason.
    Trap(Box<str>),
}

/// A comparison, as it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    /// `cmp` on integers, `bool` or pointers.
    Cmp(IntPredicate),
    /// `icmp`, which means the same.
    Icmp(IntPredicate),
    /// `cmp` on floats.
    CmpFloat(SimpleFloatPredicate),
    /// `fcmp`
    Fcmp(FloatPredicate),
}

spelled! {
    /// An operation on one operand of the result's type.
    UnaryOp { Mov "mov", Not "not", Neg "neg",
        Abs "abs",
        Popcount "popcount",
        Clz "clz",
        Ctz "ctz",
        Bswap "bswap",
        Sqrt "sqrt",
        Floor "floor",
        Ceil "ceil",
        Chop "chop",
        Nearest "nearest",
    }
}

spelled! {
    /// An operation on two operands of the result's type.
    BinaryOp {
        Add "add", Sub "sub", Mul "mul", Udiv "udiv", Sdiv "sdiv", Urem "urem", Srem "srem",
        And "and", Or "or", Xor "xor", Shl "shl", Lshr "lshr", Ashr "ashr",
        Fadd "fadd", Fsub "fsub", Fmul "fmul", Fdiv "fdiv", Frem "frem",
        Rotl "rotl",
        Rotr "rotr",
        Min "min",
        Max "max",
        Copysign "copysign",
    }
}

spelled! {
    /// Arithmetic that reports overflow.
    CheckedOp {
        Sadd "sadd_chk", Ssub "ssub_chk", Smul "smul_chk", Uadd "uadd_chk", Usub "usub_chk", Umul "umul_chk",
    }
}

spelled! {
    /// A conversion.
    ///
    /// Three need the C extension. `ptrcast` changes a data or function pointer into any other, and keeps its
    /// authority. `regain` turns a `u64` into a data or function pointer with the authority of the live
    /// allocation or function at that address, and none if there is no such thing. `address` gives a
    /// pointer's address as a `u64` to compare or subtract; unlike `ptrtoint`, it prepares no `regain`.
    CastOp {
        Zext "zext", Sext "sext", Trunc "trunc", Fext "fext", Ftrunc "ftrunc",
        ItofS "itof_s", ItofU "itof_u", FtoiS "ftoi_s", FtoiU "ftoi_u",
        Bitcast "bitcast", PtrToInt "ptrtoint", IntToPtr "inttoptr", CheckedInt "checked_int",
        PtrCast "ptrcast", Regain "regain", Address "address",
    }
}

spelled! {
    /// How an atomic access or a fence orders other accesses, as in C11.
    #[derive(serde::Serialize, serde::Deserialize)]
    #[serde(rename = "an ordering")]
    Ordering { Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel", SeqCst "seq_cst", }
}

spelled! {
    /// What `atomic_rmw` writes: its operand, or that combined with what it read. Only `xchg` takes pointers.
    AtomicOp { Xchg "xchg", Add "add", Sub "sub", And "and", Or "or", Xor "xor", Nand "nand", }
}

spelled! {
    /// An address that belongs to the running call.
    CallAddress { Frame "frame_address", Return "return_address", }
}

spelled! {
    /// A comparison of integers, `bool`s or pointers.
    IntPredicate {
        Eq "eq", Ne "ne", Slt "slt", Sle "sle", Sgt "sgt", Sge "sge", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge",
    }
}

spelled! {
    /// A comparison of floats under `cmp`.
    SimpleFloatPredicate { Feq "feq", Fne "fne", Flt "flt", Fle "fle", Fgt "fgt", Fge "fge", }
}

spelled! {
    /// A comparison of floats under `fcmp`. With a NaN, `o*` are false and `u*` are true.
    FloatPredicate {
        Oeq "oeq", One "one", Olt "olt", Ole "ole", Ogt "ogt", Oge "oge", Ord "ord",
        Uno "uno", Ueq "ueq", Une "une", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge",
    }
}

impl From<SimpleFloatPredicate> for FloatPredicate {
    fn from(predicate: SimpleFloatPredicate) -> Self {
        match predicate {
            SimpleFloatPredicate::Feq => Self::Oeq,
            SimpleFloatPredicate::Fne => Self::Une,
            SimpleFloatPredicate::Flt => Self::Olt,
            SimpleFloatPredicate::Fle => Self::Ole,
            SimpleFloatPredicate::Fgt => Self::Ogt,
            SimpleFloatPredicate::Fge => Self::Oge,
        }
    }
}

impl Op {
    /// Visits every value that the instruction reads, phi inputs and leaves of a tree included.
    pub fn for_each_operand(&self, mut visit: impl FnMut(ValueId)) {
        match self {
            Op::Const(_) | Op::Undef | Op::Alloca { .. } | Op::Fence(_) => {}
            Op::GlobalAddr(_) | Op::FunctionAddr(_) | Op::Null | Op::NullFunction => {}
            Op::ConstDecl(declared) => {
                for node in &declared.tree.nodes {
                    if let crate::ConstNode::Value(value) = node {
                        visit(*value);
                    }
                }
            }
            Op::Unary(_, a) | Op::Extract(a, _) | Op::Cast(_, a) | Op::AllocaBytes { len: a, .. } => {
                visit(*a)
            }
            Op::LifetimeEnd(a) | Op::Prefetch(a) | Op::VaStart(a) | Op::TrapIf(a, _) => visit(*a),
            Op::Load { from: access, .. }
            | Op::LoadPartial(access)
            | Op::AtomicLoad(access, _)
            | Op::Uninit(access)
            | Op::Settle(access) => visit(access.pointer),
            Op::Binary(_, a, b) | Op::Checked(_, a, b) | Op::Compare(_, a, b) => {
                [*a, *b].into_iter().for_each(visit)
            }
            Op::PtrDiff(a, b) | Op::SameAddress(a, b) | Op::Offset(a, b) => {
                [*a, *b].into_iter().for_each(visit)
            }
            Op::Select(a, b, c) | Op::Fma(a, b, c) => [*a, *b, *c].into_iter().for_each(visit),
            Op::Store { value, to, .. } | Op::AtomicStore { value, to, .. } => {
                [*value, to.pointer].into_iter().for_each(visit)
            }
            Op::AtomicRmw { value, at, .. } => [*value, at.pointer].into_iter().for_each(visit),
            Op::AtomicCas { expected, value, at, .. } => {
                [*expected, *value, at.pointer].into_iter().for_each(visit)
            }
            Op::CallAddress(_) => {}
            Op::Memcpy { to, from: second, len } | Op::Memset { to, byte: second, len } => {
                [to.pointer, *second, *len].into_iter().for_each(visit)
            }
            Op::Phi(inputs) => inputs.iter().for_each(|(value, _)| visit(*value)),
            Op::Gep(base, indices) => [*base].into_iter().chain(indices.iter().copied()).for_each(visit),
            Op::Call(callee, arguments) | Op::TryCall(callee, arguments) => {
                callee.pointer().into_iter().chain(arguments.iter().copied()).for_each(visit)
            }
        }
    }

    /// Like [`Self::for_each_operand`], up to the first failure.
    pub(crate) fn try_for_each_operand<E>(&self, visit: impl Fn(ValueId) -> Result<(), E>) -> Result<(), E> {
        let mut outcome = Ok(());
        self.for_each_operand(|value| {
            if outcome.is_ok() {
                outcome = visit(value);
            }
        });
        outcome
    }

    /// The value of a `const` or `const_decl`.
    pub fn constant(&self) -> Option<&Constant> {
        match self {
            Op::Const(value) => Some(value),
            Op::ConstDecl(declared) => Some(&declared.value),
            Op::Undef | Op::Unary(..) | Op::Binary(..) | Op::Fma(..) => None,
            Op::Null | Op::Call(..) | Op::TryCall(..) => None,
            Op::Checked(..) | Op::Extract(..) | Op::Compare(..) | Op::Select(..) | Op::Cast(..) => None,
            Op::Phi(_) | Op::Alloca { .. } | Op::AllocaBytes { .. } | Op::Load { .. } => None,
            Op::LoadPartial(_) | Op::AtomicLoad(..) | Op::Offset(..) | Op::Gep(..) | Op::PtrDiff(..) => None,
            Op::AtomicRmw { .. } | Op::AtomicCas { .. } | Op::CallAddress(_) => None,
            Op::SameAddress(..) | Op::GlobalAddr(_) | Op::FunctionAddr(_) | Op::NullFunction => None,
            Op::Store { .. } | Op::AtomicStore { .. } | Op::Fence(_) | Op::Uninit(_) | Op::Settle(_) => None,
            Op::Prefetch(_) => None,
            Op::Memcpy { .. } | Op::Memset { .. } | Op::LifetimeEnd(_) | Op::VaStart(_) | Op::TrapIf(..) => {
                None
            }
        }
    }
}

impl Callee {
    /// The function pointer of an indirect call.
    pub fn pointer(self) -> Option<ValueId> {
        match self {
            Callee::Direct(_) => None,
            Callee::Indirect(pointer) => Some(pointer),
        }
    }
}

impl Terminator {
    /// The values that it reads.
    pub fn operands(&self) -> impl Iterator<Item = ValueId> {
        let (first, rest) = match self {
            Terminator::Cbr(value, ..) | Terminator::Switch { value, .. } => (Some(*value), &[][..]),
            Terminator::Ret(value) => (*value, &[][..]),
            Terminator::TailCall(callee, arguments) => (callee.pointer(), &arguments[..]),
            Terminator::Br(_) | Terminator::Trap(_) => (None, &[][..]),
        };
        first.into_iter().chain(rest.iter().copied())
    }

    /// Its targets, once for each edge.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        let (first, second, cases) = match self {
            Terminator::Br(target) => (Some(*target), None, &[][..]),
            Terminator::Cbr(_, yes, no) => (Some(*yes), Some(*no), &[][..]),
            Terminator::Switch { default, cases, .. } => (Some(*default), None, &cases[..]),
            Terminator::Ret(_) | Terminator::TailCall(..) | Terminator::Trap(_) => (None, None, &[][..]),
        };
        first.into_iter().chain(second).chain(cases.iter().map(|(_, target)| *target))
    }
}

/// What an instruction defines.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Yields {
    Nothing,
    Value,
    /// A value made of the bytes of all its operands, at which it does not look.
    MovedBytes,
    /// A value, unless the callee returns `void`.
    CallResult,
}

/// The first format of text IR that has an instruction, and whether it needs the C extension.
#[derive(Clone, Copy)]
pub(crate) enum Since {
    Core(u32),
    C(u32),
}

impl Op {
    /// The word that names the instruction in text IR.
    pub fn word(&self) -> &'static str {
        self.facts().0
    }

    /// Whether the instruction exists only in the C extension.
    pub fn needs_c_extension(&self) -> bool {
        matches!(self.facts().2, Since::C(_))
    }

    /// Whether the instruction passes on the bytes of all its operands without looking at them.
    pub(crate) fn only_moves(&self) -> bool {
        self.facts().1 == Yields::MovedBytes
    }

    /// The table of instructions, which the verifier, the reader and the printer share.
    #[inline]
    pub(crate) fn facts(&self) -> (&'static str, Yields, Since) {
        use {BinaryOp::*, CastOp::*, CheckedOp::*, Since::*, UnaryOp::*, Yields::*};
        match *self {
            Op::Const(_) => ("const", Value, Core(2)),
            Op::ConstDecl(_) => ("const_decl", Value, Core(2)),
            Op::Undef => ("undef", Value, Core(2)),
            Op::Unary(op @ Mov, _) => (op.word(), MovedBytes, Core(2)),
            Op::Unary(op @ Not, _) => (op.word(), Value, Core(2)),
            Op::Unary(op @ Neg, _) => (op.word(), Value, Core(8)),
            Op::Binary(op @ (Add | Sub | Mul | Udiv | Sdiv | Urem | Srem), ..) => (op.word(), Value, Core(2)),
            Op::Binary(op @ (And | Or | Xor | Shl | Lshr | Ashr), ..) => (op.word(), Value, Core(2)),
            Op::Binary(op @ (Fadd | Fsub | Fmul | Fdiv | Frem), ..) => (op.word(), Value, Core(2)),
            Op::Unary(op @ (Abs | Popcount | Clz | Ctz | Bswap), _) => (op.word(), Value, Core(9)),
            Op::Unary(op @ (Sqrt | Floor | Ceil | Chop | Nearest), _) => (op.word(), Value, Core(9)),
            Op::Binary(op @ (Rotl | Rotr | Min | Max | Copysign), ..) => (op.word(), Value, Core(9)),
            Op::Fma(..) => ("fma", Value, Core(9)),
            Op::Checked(op @ (Sadd | Ssub | Smul | Uadd | Usub | Umul), ..) => (op.word(), Value, Core(2)),
            Op::Extract(..) => ("extract", Value, Core(2)),
            Op::Compare(Predicate::Cmp(_) | Predicate::CmpFloat(_), ..) => ("cmp", Value, Core(2)),
            Op::Compare(Predicate::Icmp(_), ..) => ("icmp", Value, Core(2)),
            Op::Compare(Predicate::Fcmp(_), ..) => ("fcmp", Value, Core(2)),
            Op::Select(..) => ("select", Value, Core(2)),
            Op::Cast(op @ (Zext | Sext | Trunc | Bitcast), _) => (op.word(), MovedBytes, Core(2)),
            Op::Cast(op @ (Fext | Ftrunc | ItofS | ItofU | FtoiS | FtoiU), _) => (op.word(), Value, Core(2)),
            Op::Cast(op @ (PtrToInt | IntToPtr), _) => (op.word(), Value, Core(2)),
            Op::Cast(op @ CheckedInt, _) => (op.word(), Value, Core(8)),
            Op::Cast(op @ PtrCast, _) => (op.word(), MovedBytes, C(8)),
            Op::Cast(op @ Regain, _) => (op.word(), Value, C(8)),
            Op::Cast(op @ Address, _) => (op.word(), Value, C(9)),
            Op::Phi(_) => ("phi", MovedBytes, Core(2)),
            Op::Alloca { .. } => ("alloca", Value, Core(2)),
            Op::AllocaBytes { .. } => ("alloca_bytes", Value, C(8)),
            Op::Load { volatile: false, .. } => ("load", Value, Core(2)),
            Op::Load { volatile: true, .. } => ("volatile_load", Value, Core(8)),
            Op::LoadPartial(_) => ("load_partial", Value, C(8)),
            Op::Store { volatile: false, .. } => ("store", Nothing, Core(2)),
            Op::Store { volatile: true, .. } => ("volatile_store", Nothing, Core(8)),
            Op::AtomicLoad(..) => ("atomic_load", Value, C(9)),
            Op::AtomicStore { .. } => ("atomic_store", Nothing, C(9)),
            Op::AtomicRmw { .. } => ("atomic_rmw", Value, C(9)),
            Op::AtomicCas { .. } => ("atomic_cas", Value, C(9)),
            Op::CallAddress(which) => (which.word(), Value, C(9)),
            Op::Fence(_) => ("fence", Nothing, C(9)),
            Op::Prefetch(_) => ("prefetch", Nothing, C(9)),
            Op::Offset(..) => ("offset", Value, C(9)),
            Op::Uninit(_) => ("uninit", Nothing, Core(4)),
            Op::Settle(_) => ("settle", Nothing, C(8)),
            Op::Gep(..) => ("gep", Value, Core(2)),
            Op::Memcpy { .. } => ("memcpy", Nothing, Core(2)),
            Op::Memset { .. } => ("memset", Nothing, Core(2)),
            Op::LifetimeEnd(_) => ("lifetime_end", Nothing, Core(6)),
            Op::PtrDiff(..) => ("ptrdiff", Value, Core(6)),
            Op::SameAddress(..) => ("same_address", Value, C(8)),
            Op::GlobalAddr(_) => ("global_addr", Value, Core(6)),
            Op::FunctionAddr(_) => ("function_addr", Value, Core(2)),
            Op::Null => ("null", Value, Core(9)),
            Op::NullFunction => ("null_function", Value, Core(2)),
            Op::Call(..) => ("call", CallResult, Core(2)),
            Op::TryCall(..) => ("try_call", Value, Core(9)),
            Op::VaStart(_) => ("va_start", Nothing, C(8)),
            Op::TrapIf(..) => ("trap_if", Nothing, Core(2)),
        }
    }
}

impl Predicate {
    /// The word after `cmp`, `icmp` or `fcmp`.
    pub fn word(self) -> &'static str {
        match self {
            Predicate::Cmp(predicate) | Predicate::Icmp(predicate) => predicate.word(),
            Predicate::CmpFloat(predicate) => predicate.word(),
            Predicate::Fcmp(predicate) => predicate.word(),
        }
    }
}
