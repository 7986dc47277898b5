//! How a small copy travels between registers and a routine.

/// The words of a copy, with the state and the authority of each.
#[repr(C)]
#[derive(Debug)]
pub struct RegisterCopy {
    /// Bytes past the end have the state of numbers.
    pub states: [u64; Self::WORDS],
    /// Each means something only if a state of its word says so.
    pub authorities: [usize; Self::WORDS],
    /// The bytes, on their way out of registers.
    pub words: [usize; Self::WORDS],
}

impl RegisterCopy {
    /// The most words of one copy.
    pub const WORDS: usize = 8;
}
