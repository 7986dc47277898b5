//! The two engines that run a module in this process, behind one [`Program`].

mod access;
mod argument;
mod entered;
mod function;
mod hooks;
mod host;
mod instance;
mod interpreted;
mod interpreter;
mod interrupt;
mod jit;
mod memory;
mod program;
mod session;
mod settings;
mod symbols;
mod trap;
mod typed;

pub use self::interpreter::Interpreter;
pub use argument::Argument;
pub use function::{Function, UntypedFunction};
pub use host::{Callback, HostFunction, HostParam, HostResult, IntoHostFunction};
pub use interrupt::CancelHandle;
pub use jit::Jit;
pub use program::Program;
pub use session::Session;
pub use trap::{Allocation, Frame, Site, Trap, TrapFacts};
pub use typed::{Param, Params, Return};
