//! The ways from Rust into generated code and back.

use crate::Context;
use crate::arch::{self, Registers};

/// Calls generated code, and tells whether it returned; otherwise [`Context::record`] holds its trap.
///
/// # Safety
/// `code` is a generated function whose arguments are `registers` and `stack`, the context has a stack,
/// and nothing else uses the context or the memory that the call can reach.
#[inline(always)]
pub unsafe fn enter(context: &Context, code: usize, registers: &mut Registers, stack: &[u64]) -> bool {
    // What C calls back runs within this context.
    let former = context.is_in_process().then(|| arch::replace_running(context));
    // SAFETY: as promised by the caller.
    unsafe { arch::call(context, code, registers, stack, 0) };
    if former.map(arch::replace_running).is_some() && !context.thread_locals.is_empty() {
        crate::thread::bequeath(context);
    }
    // A store for each call would cost more than the branch.
    !(context.trapped.get() && context.trapped.replace(false))
}

/// A call from generated code to a host function, as it lies on the stack.
#[repr(C)]
#[derive(Debug)]
pub struct HostCall {
    /// The arguments; the host function leaves its results here.
    pub registers: Registers,
    /// The authority of the function pointer that was called, if one was, plus 1 under its second signature.
    pub callee: u64,
    /// The bytes of arguments that the host function takes off the stack; 0 at first.
    pub popped: u64,
    frame: [u64; 2],
}

impl HostCall {
    /// How many words lie between its start and the arguments that the registers could not hold.
    pub const STACK: usize = size_of::<Self>() / 8;
}

/// The start of the record that stands for a host function.
#[repr(C)]
#[derive(Debug)]
pub struct HostTarget {
    /// Runs the function. It must not unwind; [`Context::raise`] makes the call trap.
    pub run: unsafe extern "C" fn(*const HostTarget, &Context, *mut HostCall),
}
