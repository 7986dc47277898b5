//! The program that this thread has called last, and that has not returned.

use std::cell::Cell;
use std::ptr::NonNull;

use crate::Program;
use crate::values::Fault;

thread_local! {
    static ENTERED: Cell<Option<NonNull<Program>>> = const { Cell::new(None) };
}

/// Puts the outer one back, even in a panic.
struct Outer(Option<NonNull<Program>>);

impl Drop for Outer {
    #[inline(always)]
    fn drop(&mut self) {
        ENTERED.set(self.0);
    }
}

#[inline(always)]
pub fn during<R>(program: &Program, call: impl FnOnce() -> R) -> R {
    let _outer = Outer(ENTERED.replace(Some(program.into())));
    call()
}

/// There is none on a thread that C has started, nor in a handler that runs when the process ends.
pub fn program() -> Result<Program, Fault> {
    let program =
        ENTERED.get().ok_or_else(|| Fault::said("the host has not called the program on this thread"))?;
    // SAFETY: `during` borrows it for as long as it is set.
    Ok(unsafe { program.as_ref() }.clone())
}
