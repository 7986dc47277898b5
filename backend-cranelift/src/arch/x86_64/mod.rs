//! x86-64, with the System V psABI and ELF.

mod disassemble;
pub mod elf;
mod isa;
pub mod machine;
pub mod placement;
pub mod psabi;
pub mod stack_check;
pub mod stubs;
pub mod unwind;

use cranelift_codegen::isa::CallConv;

pub use self::disassemble::disassemble;
pub use self::isa::{Cpu, Setting, isa};

/// How C is called. Our own convention is the same on flattened words, with the context in the pinned register.
pub const CALL_CONV: CallConv = CallConv::SystemV;
/// Stands in for that in functions of the `whale` convention, which may make tail calls.
pub const TAIL_CONV: CallConv = CallConv::Tail;
/// The most words of arguments that it takes, as `ret` pops less than 64 KiB.
pub const MOST_TAIL_WORDS: usize = 8000;
/// The return address and the saved frame pointer lie between a frame pointer and the arguments in memory.
pub const FRAME_RECORD: i64 = 16;
/// Whether the processor keeps every order of accesses by itself, except that of a store and a later load.
pub const HAS_TOTAL_STORE_ORDER: bool = true;
