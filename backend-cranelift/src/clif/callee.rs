//! The targets of `call` instructions, checks among them.

use std::sync::Arc;

use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{AbiParam, Signature};
use cranelift_codegen::isa::CallConv;
use ir::FunctionSignature;
use runtime::{Linkage, Routine};

use super::Symbol;

/// What a `call` instruction enters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// Code that may do anything. [`Symbol::Function`] of a function with a body can be inlined.
    Symbol(Symbol),
    /// A C function on numbers, which touches no tracked memory and cannot trap.
    Math(Symbol),
    /// The adapter of a function in the checked C library. It may trap, allocate and set `errno`.
    Described(Symbol, ir::library::Effects),
    /// A function of the runtime.
    Routine(Routine),
    /// An operation that expansion replaces.
    Intrinsic(Intrinsic),
}

/// An opaque operation. Operands and results are `i64` unless stated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// `(address, authority)`: checks the access that follows it, and records a store. The load of a
    /// pointer gives that pointer's authority; the store of one also takes its address and authority.
    Access(Access),
    /// `(address, authority, index, result)`: checks a `gep`, whose resulting address is computed apart.
    Step(Step),
    /// `(address, authority, address, authority)`: checks that two pointers may be compared.
    Compare {
        /// Whether they must lie in one allocation.
        ordered: bool,
        /// Whether the module has the C extension.
        is_c: bool,
    },
    /// `(address, authority, len, stride, turns) -> i8`: whether accesses of this size, one at each stride
    /// within at least one byte from any address, are allowed. It never traps, and may say no where checks
    /// would pass.
    Covers(Cover, u8),
    /// `(authority) -> flags`: the allocation's.
    Flags,
    /// `(address, authority) -> word`: 0 unless a load at any address would pass its check; then not 0, and for
    /// a pointer its authority. It never traps, and may say no where a check would pass.
    Peek(Access),
    /// `(address, authority, len)`: records that bytes which [`Cover::Fill`] allowed hold numbers.
    Fill,
    /// `(address, authority) -> (taint, states...)`: checks the source of a copy into
    /// registers, and gives the words of a [`runtime::memory::Parcel`].
    Pack {
        /// The number of bytes.
        len: u8,
        /// What the address must be a multiple of.
        align: u32,
    },
    /// `(address, authority, taint, states..., words..., source)`: checks and records a copy from registers.
    /// The source is the two words of the pointer that was just packed, or zeros.
    Unpack {
        /// The number of bytes.
        len: u8,
        /// What the address must be a multiple of.
        align: u32,
    },
    /// `(address, authority)`: hands a pointer to C.
    Expose {
        /// Whether one whose allocation has ended traps.
        strict: bool,
    },
    /// `(is_known: i8, address, taint) -> authority`: that of a pointer which was written as numbers. Unless
    /// it is needed, the result means nothing.
    Recover,
    /// `(address, authority) -> code`: checks a function pointer, for the `call_indirect` that follows it.
    /// With [`Symbol::FunctionAuthority`] of a function of this very signature it cannot fail, and the code
    /// is that function's [`Symbol::Function`].
    Resolve(Arc<FunctionSignature>),
    /// `(condition: i8, operands...)`: calls a routine that preserves registers if the condition holds.
    When(Routine),
    /// `() -> mark`: where the locals of this call begin, for [`Routine::LeaveFrame`].
    FrameMark,
    /// `()`: no load or store moves across it. It surrounds a volatile access.
    Fence,
}

/// A load or store of a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// What is done.
    pub kind: AccessKind,
    /// In bytes.
    pub size: u8,
    /// What the address must be a multiple of.
    pub align: u32,
    /// Whether the module has the C extension.
    pub is_c: bool,
}

impl Access {
    /// Whether it loads or stores a pointer.
    pub fn is_pointer(self) -> bool {
        matches!(self.kind, AccessKind::ReadPointer | AccessKind::WritePointer)
    }
}

/// What an [`Access`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// Loads a number.
    Read,
    /// Stores a number.
    Write,
    /// Loads a pointer.
    ReadPointer,
    /// Stores a pointer.
    WritePointer,
}

/// A `gep` that moves by `index * stride + bias` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// Below 2^31; 0 for a constant step, whose index is 0.
    pub stride: u32,
    /// The constant part.
    pub bias: i32,
    /// Whether the index is read as signed.
    pub signed: bool,
    /// Whether the module has the C extension.
    pub is_c: bool,
}

/// What a loop wants to do with a range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cover {
    /// Point at each; the last may lie just past the end.
    Offsets,
    /// Load numbers.
    Read,
    /// Store numbers, and so also load them.
    Write,
    /// Store numbers into all of them, whatever they hold now.
    Fill,
}

/// What a call may do besides giving its results, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Nothing; its results depend on its operands alone.
    Pure,
    /// It may trap or read state, and changes none that a program can see.
    Reads,
    /// It may also initialise bytes, allocate or set `errno`. It writes no tracked byte, and a check that
    /// passed before it would pass after it, with the same result unless that is a loaded authority.
    Grows,
    /// It may also write any byte, end allocations, or make checks fail.
    Anything,
}

impl Callee {
    /// What the call may do.
    pub fn effect(&self) -> Effect {
        match self {
            Callee::Symbol(_) => Effect::Anything,
            Callee::Described(_, effects) if effects.writes => Effect::Anything,
            Callee::Math(_) | Callee::Described(..) => Effect::Grows,
            Callee::Routine(routine) | Callee::Intrinsic(Intrinsic::When(routine)) => effect_of(*routine),
            Callee::Intrinsic(Intrinsic::Access(access)) => match access.kind {
                AccessKind::Read | AccessKind::ReadPointer => Effect::Reads,
                AccessKind::Write => Effect::Grows,
                AccessKind::WritePointer => Effect::Anything,
            },
            Callee::Intrinsic(Intrinsic::Fence | Intrinsic::Unpack { .. } | Intrinsic::Expose { .. }) => {
                Effect::Anything
            }
            Callee::Intrinsic(Intrinsic::Fill) => Effect::Grows,
            Callee::Intrinsic(_) => Effect::Reads,
        }
    }
}

fn effect_of(routine: Routine) -> Effect {
    use Routine::*;
    match routine {
        UdivWide | UremWide | SdivWide | SremWide | UmulOverflows | SmulOverflows => Effect::Pure,
        WideToF32 | WideToF64 | F64ToWide | F16ToF64 | F64ToF16 => Effect::Pure,
        InvalidBool | Offset | Interrupted => Effect::Reads,
        Alloca | Malloc | Calloc | AlignedAlloc | Reveal | Inspect | Survey | DomainError => Effect::Grows,
        _ => Effect::Anything,
    }
}

/// A signature on 64-bit words.
pub(super) fn words(convention: CallConv, takes: usize, gives: usize) -> Signature {
    Signature {
        params: vec![AbiParam::new(I64); takes],
        returns: vec![AbiParam::new(I64); gives],
        call_conv: convention,
    }
}

pub(super) fn routine_signature(routine: Routine) -> Signature {
    let (linkage, takes, gives) = routine.shape();
    words(
        if linkage == Linkage::Preserving { CallConv::PreserveAll } else { CallConv::SystemV },
        takes,
        gives,
    )
}

impl Intrinsic {
    pub(super) fn signature(&self) -> Signature {
        let (takes, gives) = match self {
            Intrinsic::Access(Access { kind: AccessKind::ReadPointer, .. }) | Intrinsic::Resolve(_) => (2, 1),
            Intrinsic::Access(Access { kind: AccessKind::WritePointer, .. }) | Intrinsic::Compare { .. } => {
                (4, 0)
            }
            Intrinsic::Access(_) | Intrinsic::Expose { .. } => (2, 0),
            Intrinsic::Step(_) => (4, 0),
            Intrinsic::When(routine) => (routine.shape().1, 0),
            Intrinsic::Covers(..) => (5, 1),
            Intrinsic::Flags => (1, 1),
            Intrinsic::Recover => (3, 1),
            Intrinsic::Peek(_) => (2, 1),
            Intrinsic::Fill => (3, 0),
            Intrinsic::Pack { len, .. } => (2, 1 + usize::from(len.div_ceil(8))),
            Intrinsic::Unpack { len, .. } => (5 + 2 * usize::from(len.div_ceil(8)), 0),
            Intrinsic::FrameMark => (0, 1),
            Intrinsic::Fence => (0, 0),
        };
        let mut signature = words(CallConv::SystemV, takes, gives);
        match self {
            Intrinsic::When(_) => signature.params.insert(0, AbiParam::new(I8)),
            Intrinsic::Recover => signature.params[0] = AbiParam::new(I8),
            Intrinsic::Covers(..) => signature.returns[0] = AbiParam::new(I8),
            _ => {}
        }
        signature
    }
}
