//! A native compiler for Whale IR: fast x86-64 code in which every fault is a precise trap.
//!
//! [`load`] a module from AST JSON, text IR or C, or build one with [`ir::ModuleBuilder`]. Then give it to
//! [`Jit`] or [`Interpreter`] to get a [`Program`] that Rust can call, or to [`Aot`] to get an object file.
//!
//! ```
//! let module = whale::from_c("int divide(int a, int b) { return a / b; }")?;
//! let program = whale::Jit::new().compile(&module)?;
//! let divide = program.function::<(i32, i32), i32>("divide")?;
//! assert_eq!(divide.call((84, 2))?, 42);
//! assert_eq!(divide.call((1, 0)).unwrap_err().reason, "division by zero");
//! # Ok::<(), whale::Error>(())
//! ```
//!
//! No module can harm a host that uses only the safe part of this API.

mod code_options;
mod diagnostic;
mod error;
mod input;
mod output;
mod run;
mod values;

pub use backend::{Cpu, Pass, Stage};
pub use diagnostic::{Diagnostic, Excerpt, SourcePlace};
pub use error::Error;
#[cfg(feature = "c")]
pub use frontend_c as c;
#[cfg(feature = "c")]
pub use input::from_c;
pub use input::{
    Format, IntoModule, Loader, Module, Selector, Source, Unverified, entry, from_json, from_wir, load,
};
pub use output::{Aot, c_main, control_flow_graph};
pub use run::{
    Allocation, Argument, Callback, CancelHandle, Frame, Function, HostFunction, HostParam, HostResult,
    Interpreter, IntoHostFunction, Jit, Param, Params, Program, Return, Session, Site, Trap, TrapFacts,
    UntypedFunction,
};
pub use runtime::trap::Cause;
#[doc(hidden)]
pub use values::Run;
pub use values::{Data, F16, F80, I1, Plain, Pointer, Scalar, Single, U1, Value};
pub use {bytemuck, ir};

/// The Rust snippets of the manual run as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/tutorial.md")]
#[doc = include_str!("../docs/embedding.md")]
struct Manual;
