//! How a module is compiled.

use crate::arch::Cpu;

/// The choices that shape the code. None of them turns a check off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Whether to optimise.
    pub optimize: bool,
    /// Whether to describe lines and variables to debuggers.
    pub debug: bool,
    /// Whether loops and calls poll for a timeout or a cancellation.
    pub interruptible: bool,
    /// Whether the JIT may compile each function at its first call.
    pub on_demand: bool,
    /// Whether an object has its process list leaks at exit.
    pub reports_leaks: bool,
    /// Whether an object also exports each function under a name that gives a status in place of a trap.
    pub catches: bool,
    /// The instructions that the code may use.
    pub cpu: Cpu,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            optimize: true,
            debug: false,
            interruptible: false,
            on_demand: false,
            reports_leaks: false,
            catches: false,
            cpu: Cpu::Baseline,
        }
    }
}

/// Whether Cranelift's verifier and ours run. A host's debug build would pay for them several times over.
pub const VERIFIES: bool = cfg!(all(debug_assertions, any(test, feature = "verify")));
