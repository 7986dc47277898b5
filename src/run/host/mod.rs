//! Rust closures that programs can call.

mod call;
mod closure;
mod param;
mod result;
mod untyped;

use std::fmt;
use std::sync::{Arc, OnceLock};

use backend::jit;
use ir::{CallingConvention, FunctionSignature};

use self::call::{Answer, Code, OnBoth};
pub use self::closure::IntoHostFunction;
pub use self::param::HostParam;
pub use self::result::HostResult;

/// A closure with its signature. Closures convert by themselves; make one by hand only if the signature is
/// not known until the host runs.
#[derive(Clone)]
pub struct HostFunction(Arc<dyn Code>);

impl HostFunction {
    fn of(function: impl Answer) -> Self {
        HostFunction(Arc::new(OnBoth(function)))
    }

    fn signature(&self) -> FunctionSignature {
        self.0.signature(CallingConvention::SysV64)
    }

    pub(super) fn native(&self) -> Arc<dyn jit::Host> {
        self.0.clone()
    }

    /// The same function under a signature that it fits, as the interpreter takes it.
    pub(super) fn interpreted(&self, signature: FunctionSignature) -> interpreter::HostFunction {
        let code = self.0.clone();
        interpreter::HostFunction { signature, closure: Arc::new(move |call| code.interpret(call)) }
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "HostFunction({})", self.signature())
    }
}

/// A closure that a program receives as a function pointer.
///
/// The program may keep the pointer. Once the `Callback` is dropped, a call through it traps with
/// "function pointer target has expired"; a call under another signature traps too. A string that it gives is a
/// pointer, and a `Vec` a pointer and a count.
pub struct Callback {
    function: HostFunction,
    pub(super) native: jit::Callback,
    interpreted: OnceLock<interpreter::HostFunction>,
}

impl Callback {
    /// Makes a closure callable.
    pub fn new<Signature>(closure: impl IntoHostFunction<Signature>) -> Self {
        let function = closure.into_host_function();
        Callback { native: jit::Callback::new(function.native()), function, interpreted: OnceLock::new() }
    }

    pub(super) fn interpreted(&self) -> interpreter::Callback {
        self.interpreted.get_or_init(|| self.function.interpreted(self.function.signature())).callback()
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Callback({})", self.function.signature())
    }
}
