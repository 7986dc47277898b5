//! The ways in which a call can end without a result.

use ir::{FunctionId, Site, StorageId};

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The program trapped.
    Trap(Box<Trap>),
    /// The program was about to exceed a budget at this site.
    Budget(Budget, Site),
    /// The host asked for something impossible.
    Error(Error),
}

/// A budget of [`crate::Limits`], with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    /// [`crate::Limits::max_steps`]
    Steps(u64),
    /// [`crate::Limits::max_memory`]
    Memory(u64),
}

/// A fault of the host, not of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The function to call is unknown or an import.
    #[error("the function to call has no body")]
    NoBody,
    /// The arguments differ from the parameters in number or type.
    #[error("the arguments do not match the function's parameters")]
    Arguments,
    /// A host function, or the value that it returned, differs from the import's signature.
    #[error("a host function does not match its signature")]
    HostSignature,
    /// The program called an import that nothing provides.
    #[error("an imported function is not provided")]
    MissingFunction(FunctionId),
    /// The storage item is unknown or imported.
    #[error("a storage item is not defined in this module")]
    MissingStorage(StorageId),
    /// The storage item is read-only, or has another size than the bytes to write.
    #[error("a storage item cannot be written with these bytes")]
    StorageWrite(StorageId),
    /// The storage item exceeds [`crate::Limits::max_memory`], or what the machine has.
    #[error("a storage item exceeds the memory limit")]
    StorageTooLarge(StorageId),
    /// The items of a section are too large together, or leave a pointer misaligned.
    #[error("the items of a section cannot lie side by side")]
    Sections,
}

/// A fault of the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trap {
    /// What went wrong.
    pub reason: Reason,
    /// Where.
    pub site: Site,
    /// The innermost [`Trap::MAX_CALLERS`] calls that were active, outermost first.
    pub callers: Vec<Site>,
    /// The allocation concerned, if there is one and it has not ended long ago.
    pub allocation: Option<AllocationDetail>,
    /// The instructions and terminators executed, this one included.
    pub steps: u64,
}

impl Trap {
    /// How many callers a trap records.
    pub const MAX_CALLERS: usize = 64;
}

/// The allocation that a memory trap concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocationDetail {
    /// Its size in bytes.
    pub size: u64,
    /// The offset that was tried.
    pub offset: i128,
    /// The instruction that made it; `None` for storage and lent memory.
    pub allocated_at: Option<Site>,
    /// The call that freed it, if it is a heap block that has ended.
    pub freed_at: Option<Site>,
}

/// The cause of a trap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// `trap` or `trap_if`, with its text.
    Explicit(Box<str>),
    /// A host function failed, in these words.
    Host(Box<str>),
    /// `sdiv` or `udiv` by zero.
    DivisionByZero,
    /// `srem` or `urem` by zero.
    RemainderByZero,
    /// The destination of `ftoi_*` or `checked_int` cannot hold the number.
    ConversionOutOfRange,
    /// A data pointer is null.
    NullPointer,
    /// A data pointer has no authority.
    RawPointer,
    /// The allocation has ended.
    Ended,
    /// The range lies outside the allocation.
    OutOfBounds,
    /// A step of `gep` left the address range.
    AddressOverflow,
    /// The allocation is read-only.
    ReadOnly,
    /// The address is no multiple of the alignment.
    Misaligned {
        /// The address.
        address: u64,
        /// The alignment that the instruction demands.
        align: u32,
    },
    /// The byte at this offset of the allocation has no value.
    Uninitialized(u64),
    /// This byte was loaded as a `bool`.
    InvalidBool(u8),
    /// The ranges of a `memcpy` overlap.
    Overlap,
    /// Pointers into two allocations were ordered or subtracted.
    DifferentAllocations,
    /// `lifetime_end` of anything but the start of one of the running call's allocations.
    BadLifetimeEnd,
    /// `free` or `realloc` of anything but the start of a heap block.
    NotHeapBlock,
    /// The called pointer is null.
    NullFunction,
    /// The called pointer has no function's authority.
    NotCallable,
    /// The called function no longer exists.
    ExpiredFunction,
    /// The called function has another signature.
    SignatureMismatch,
    /// Calls are nested too deeply.
    StackOverflow,
    /// An `alloca` cannot be had.
    OutOfMemory,
    /// The interrupt flag holds [`crate::TIMED_OUT`].
    TimedOut,
    /// The interrupt flag holds [`crate::CANCELLED`].
    Cancelled,
}

/// A [`Stop`] that does not know its site yet.
#[derive(Debug)]
pub enum Halt {
    Trap(Reason, Option<AllocationDetail>),
    Budget(Budget),
    Error(Error),
}

impl From<Reason> for Halt {
    fn from(reason: Reason) -> Self {
        Halt::Trap(reason, None)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Halt::Error(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Stop::Error(error)
    }
}
