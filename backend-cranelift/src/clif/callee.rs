//! The targets of `call` instructions, checks among them.

use std::sync::Arc;

use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{AbiParam, Signature, Type};
use cranelift_codegen::isa::CallConv;
use ir::FunctionSignature;
use runtime::{Linkage, Routine};

use super::{Access, AccessKind, OnUnset, Step, Symbol};
use crate::arch::CALL_CONV;

/// What a `call` instruction enters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// Code that may do anything. [`Symbol::Function`] of a function with a body can be inlined.
    Symbol(Symbol),
    /// A C function on numbers, which touches no tracked memory and cannot trap.
    Math(Symbol),
    /// A C function that gives the address of one of this thread's variables.
    Location(Symbol),
    /// The adapter of a function in the checked C library. It may trap, allocate and set `errno`.
    Described(Symbol, ir::library::Effects),
    /// A function of the runtime.
    Routine(Routine),
    /// An operation that expansion replaces.
    Intrinsic(Intrinsic),
}

impl Callee {
    /// Whether it gives a pointer to a new local, which may be the home of a value.
    pub fn starts_local(&self) -> bool {
        matches!(self, Callee::Routine(Routine::Alloca) | Callee::Intrinsic(Intrinsic::Home(_)))
    }
}

/// An opaque operation. [`super::Operation`] names its operands. They and its results are `i64` unless stated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// Checks the load or store of a number that follows it, and records a store. For a pointer, it also makes the
    /// load or store. See [`access_results`].
    Access(Access),
    /// Checks a `gep`, whose resulting address is computed apart.
    Step(Step),
    /// Checks that two pointers may be compared. With `ordered`, they must lie in one allocation.
    Compare { ordered: bool, is_c: bool },
    /// Gives an `i8`: whether accesses of this size, one at each stride within at least one byte from any address,
    /// are allowed. It may say no where checks would pass.
    TestRange(RangeUse, u8),
    /// Gives an allocation's flags.
    Flags,
    /// Gives 0 unless a load at any address would pass its check; then not 0, and for a pointer its authority. It
    /// may say no where a check would pass.
    TestLoad(Access),
    /// Gives an `i8`: whether so many bytes, which could be loaded, lie wholly outside the allocation of an authority.
    TestApart(u8),
    /// Records that bytes which [`RangeUse::Fill`] allowed hold numbers.
    Fill,
    /// Checks the source of a copy into registers. Gives the states of each word, and then the authority of each.
    Pack { len: u8, align: u32 },
    /// Checks a copy from registers, and records its states. The stores of its bytes follow.
    Unpack { len: u8, align: u32 },
    /// Hands a pointer to C. With `strict`, one whose allocation has ended traps.
    Expose { strict: bool },
    /// With the C extension, gives the authority of a word in registers that is loaded as a pointer.
    Recover,
    /// Checks a function pointer, and gives the code for the `call_indirect` that follows it. With the address
    /// and authority of a function of this very signature it cannot fail, and the code is that
    /// function's [`Symbol::Function`].
    Resolve(Arc<FunctionSignature>),
    /// Calls a routine that preserves registers if a condition, an `i8`, holds.
    When(Routine),
    /// Asks the cache for a byte at any address, and for its state.
    Prefetch,
    /// Gives where the locals of this call begin, for [`Routine::LeaveFrame`].
    FrameMark,
    /// Gives a pointer to so many unset bytes for an aggregate value, which last until it runs again or its call ends.
    /// See [`runtime::memory::homes`].
    Home(u8),
    /// Gives the pointer to this thread's copy of a thread-local item.
    ThreadLocal(ThreadItem),
    /// No load or store moves across it. It surrounds a volatile or atomic access.
    /// With `synchronizes`, the work of other threads may become visible here.
    Fence { synchronizes: bool },
    /// Gives its operand, of this type, in a way that no pass sees through. Between two of these a float operation
    /// is neither folded, merged, moved nor dropped.
    Pin(Type),
}

/// A thread-local storage item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadItem {
    /// The item, which is the template of the copies.
    pub id: ir::StorageId,
    /// Whether the copies lie in the system's thread-local storage, where C can name them.
    pub is_shared: bool,
    /// Whether C may be what defines it.
    pub is_imported: bool,
}

/// How many results the check of an access has: the two words of a loaded pointer, and then, if the load keeps
/// them, the [`runtime::memory::state::UNSET`] bits of each word.
pub fn access_results(access: Access) -> usize {
    let pointer = if matches!(access.kind, AccessKind::ReadPointer(_)) { 2 } else { 0 };
    pointer + if access.kind.on_unset() == Some(OnUnset::Keep) { access.size.div_ceil(8).into() } else { 0 }
}

/// What a loop wants to do with a range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RangeUse {
    /// Point at each; the last may lie just past the end.
    Offsets,
    /// Load numbers.
    Read,
    /// Store numbers, and so also load them.
    Write,
    /// Store numbers into all of them, whatever they hold now.
    Fill,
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
    words(if linkage == Linkage::Preserving { CallConv::PreserveAll } else { CALL_CONV }, takes, gives)
}

impl Intrinsic {
    pub(super) fn results(&self) -> Vec<AbiParam> {
        use Intrinsic::*;
        let words = match self {
            TestRange(..) | TestApart(_) => return vec![AbiParam::new(I8)],
            Pin(ty) => return vec![AbiParam::new(*ty)],
            Access(access) => access_results(*access),
            Pack { len, .. } => 2 * usize::from(len.div_ceil(8)),
            ThreadLocal(_) | Home(_) => 2,
            Resolve(_) | Flags | Recover | TestLoad(_) | FrameMark => 1,
            Compare { .. }
            | Expose { .. }
            | Step(_)
            | When(_)
            | Fill
            | Prefetch
            | Unpack { .. }
            | Fence { .. } => 0,
        };
        vec![AbiParam::new(I64); words]
    }
}
