//! A program's constructors and destructors.

use ir::FunctionId;

use super::program::Engine;
use crate::{Error, Pointer, Program, Value};

impl Program {
    /// Runs the constructors. They get `main`'s arguments, and zeros for those that are not given.
    pub fn run_constructors(&self, arguments: &[Value]) -> Result<(), Error> {
        self.module().constructors().into_iter().try_for_each(|(id, _)| self.run_hook(id, arguments))
    }

    /// Runs the destructors. Dropping a program does not.
    pub fn run_destructors(&self) -> Result<(), Error> {
        self.module().destructors().into_iter().rev().try_for_each(|(id, _)| self.run_hook(id, &[]))
    }

    /// Has the C library run the destructors when the process exits, after the handlers that are registered later.
    /// A program that has any then lasts as long as the process.
    ///
    /// # Safety
    /// The program was compiled with [`crate::Jit::process_symbols`], and is not reset afterwards.
    pub unsafe fn run_destructors_at_exit(&self) -> Result<(), Error> {
        let Engine::Native(compiled) = self.engine() else {
            return Err(Error::Mismatch("C cannot call an interpreted program".into()));
        };
        for address in compiled.destructor_addresses() {
            std::mem::forget(self.clone());
            // SAFETY: this is an entry for C that is never freed, and it checks whatever it is passed.
            if unsafe { libc::atexit(std::mem::transmute::<usize, extern "C" fn()>(address)) } != 0 {
                return Err(Error::Mismatch("the C library has no room for a destructor".into()));
            }
        }
        Ok(())
    }

    fn run_hook(&self, hook: FunctionId, given: &[Value]) -> Result<(), Error> {
        let zeros = [Value::I32(0), Pointer::NULL.into(), Pointer::NULL.into()];
        let count = self.module().declarations[hook].signature.params.len();
        let arguments: Vec<_> =
            given.iter().chain(zeros.iter().skip(given.len())).take(count).cloned().collect();
        self.call(hook, &arguments).map(drop)
    }
}
