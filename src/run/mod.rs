//! The two engines that run a module in this process, behind one [`Program`].

mod function;
mod hooks;
mod interpreted;
mod interpreter;
mod interrupt;
mod jit;
mod program;
mod settings;
mod symbols;
mod trap;

pub use self::interpreter::Interpreter;
pub use function::{Function, UntypedFunction};
pub use interrupt::CancelHandle;
pub use jit::Jit;
pub use program::Program;
pub use trap::{Allocation, Frame, Site, Trap, TrapFacts};
