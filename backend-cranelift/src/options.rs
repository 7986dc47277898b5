//! How a module is compiled.

/// The choices that shape the code. None of them turns a check off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Whether to optimise.
    pub optimize: bool,
    /// Whether to describe lines and variables to debuggers.
    pub debug: bool,
    /// Whether loops and calls poll for a timeout or a cancellation.
    pub interruptible: bool,
    /// The instructions that the code may use.
    pub cpu: Cpu,
}

impl Default for Options {
    fn default() -> Self {
        Options { optimize: true, debug: false, interruptible: false, cpu: Cpu::Baseline }
    }
}

/// A level of the x86-64 instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    /// Every x86-64 processor.
    Baseline,
    /// x86-64-v2: SSE4.2 and POPCNT.
    V2,
    /// x86-64-v3: AVX2 and BMI.
    V3,
    /// x86-64-v4: AVX-512.
    V4,
    /// Whatever this processor has.
    Native,
}
