//! The ways in which a host bounds a call.

/// The value of an interrupt flag that makes a call trap with [`crate::Reason::TimedOut`].
pub const TIMED_OUT: u8 = 1;
/// The value of an interrupt flag that makes a call trap with [`crate::Reason::Cancelled`].
pub const CANCELLED: u8 = 2;

/// Bounds on what a program may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The instructions, phis and terminators that one call may execute. A budget.
    pub max_steps: Option<u64>,
    /// The bytes that all live allocations may take together. A budget.
    pub max_memory: Option<u64>,
    /// How many calls may be active. One more is the trap `stack overflow`.
    pub max_depth: u32,
    /// The bytes that live heap blocks may take together. Beyond it `malloc` gives null.
    pub max_heap: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { max_steps: None, max_memory: None, max_depth: 100_000, max_heap: None }
    }
}
