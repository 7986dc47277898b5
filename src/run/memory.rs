//! The memory of each engine, in the terms of [`Memory`].

use backend::jit::{self, ForeignAddress};
use interpreter::{HostMemory, PointerValue};
use runtime::memory::Intent;
use runtime::trap::Cause;

use super::entered;
use super::program::Engine;
use crate::values::{Fault, Memory, Target};
use crate::{Error, Pointer};

/// Gives what an expression does with a program's memory, under its lock.
macro_rules! with_memory {
    ($program:expr, |$memory:ident| $work:expr) => {
        match $program.engine() {
            $crate::run::program::Engine::Native(owner) => owner.with_memory(|memory| {
                let $memory = $crate::run::memory::Native { memory, owner: Some(owner) };
                $work
            }),
            $crate::run::program::Engine::Interpreted(instance) => {
                $crate::run::memory::with_lock(instance, |$memory| $work)
            }
        }
    };
}
pub(super) use with_memory;

pub fn with_lock<R>(
    instance: &parking_lot::ReentrantMutex<interpreter::Instance>,
    work: impl FnOnce(HostMemory) -> R,
) -> R {
    work(instance.lock().host_memory())
}

/// The memory of compiled code.
#[derive(Clone, Copy)]
pub struct Native<'a, 'owner> {
    pub memory: jit::Memory<'a>,
    /// `None` for the program that this thread has called.
    pub owner: Option<&'owner jit::Program>,
}

impl<'a> Memory<'a> for Native<'a, '_> {
    type Place = jit::Place<'a>;

    #[inline]
    fn moved(at: Self::Place, bytes: usize) -> Self::Place {
        at.moved(bytes)
    }

    #[inline]
    fn check_bounds(self, at: Self::Place, len: usize, writes: bool) -> Result<(), Fault> {
        Ok(self.memory.check(at, len, if writes { Intent::Write } else { Intent::Read }, false)?)
    }

    #[inline]
    fn check_set(self, at: Self::Place, len: usize) -> Result<(), Fault> {
        Ok(self.memory.check(at, len, Intent::Read, true)?)
    }

    #[inline(always)]
    fn constant(self, at: Self::Place, len: usize) -> Option<&'a [u8]> {
        self.memory.constant(at, len)
    }

    #[inline]
    fn read(self, from: Self::Place, to: &mut [u8]) -> Result<(), Fault> {
        Ok(self.memory.read(from, to)?)
    }

    fn write(self, to: Self::Place, bytes: &[u8]) -> Result<(), Fault> {
        Ok(self.memory.write(to, bytes)?)
    }

    #[inline]
    fn text_len(self, text: Self::Place) -> Result<usize, Fault> {
        Ok(self.memory.text_len(text)?)
    }

    fn read_pointer(self, from: Self::Place) -> Result<Self::Place, Fault> {
        Ok(self.memory.read_pointer(from)?)
    }

    fn write_pointer(self, to: Self::Place, value: Self::Place) -> Result<(), Fault> {
        Ok(self.memory.write_pointer(to, value)?)
    }

    fn allocate(self, size: usize) -> Result<Self::Place, Fault> {
        Ok(self.memory.allocate(size)?)
    }

    fn free(self, block: Self::Place) -> Result<(), Fault> {
        Ok(self.memory.free(block)?)
    }

    fn keep(self, place: Self::Place) -> Result<Pointer, Fault> {
        let keep = |owner| Ok(Pointer::native(self.memory.keep(place, owner)?));
        match self.owner {
            Some(owner) => keep(owner),
            None => match entered::program()?.engine() {
                Engine::Native(owner) => Ok(Pointer::native(self.memory.keep(place, owner)?)),
                Engine::Interpreted(_) => Err(Fault::said(Fault::STRANGE_POINTER)),
            },
        }
    }

    fn admit(self, pointer: &Pointer) -> Result<Self::Place, Fault> {
        match &pointer.0 {
            Target::Null => Ok(self.memory.foreign(ForeignAddress::NULL)),
            Target::Foreign(address) => Ok(self.memory.foreign(*address)),
            Target::Native(handle) => Ok(self.memory.admit(handle)?),
            Target::Interpreted(_) => Err(Fault::said(Fault::STRANGE_POINTER)),
        }
    }
}

impl<'a> Memory<'a> for HostMemory<'a> {
    type Place = PointerValue;

    fn moved(at: PointerValue, bytes: usize) -> PointerValue {
        at.moved(bytes as u64)
    }

    fn check_bounds(self, at: PointerValue, len: usize, writes: bool) -> Result<(), Fault> {
        Ok(HostMemory::check_bounds(self, at, len, writes)?)
    }

    fn check_set(self, at: PointerValue, len: usize) -> Result<(), Fault> {
        Ok(HostMemory::check_set(self, at, len)?)
    }

    fn constant(self, _: PointerValue, _: usize) -> Option<&'a [u8]> {
        None
    }

    fn read(self, from: PointerValue, to: &mut [u8]) -> Result<(), Fault> {
        Ok(HostMemory::read(self, from, to)?)
    }

    fn write(self, to: PointerValue, bytes: &[u8]) -> Result<(), Fault> {
        Ok(HostMemory::write(self, to, bytes)?)
    }

    fn text_len(self, text: PointerValue) -> Result<usize, Fault> {
        Ok(HostMemory::text_len(self, text)?)
    }

    fn read_pointer(self, from: PointerValue) -> Result<PointerValue, Fault> {
        Ok(HostMemory::read_pointer(self, from)?)
    }

    fn write_pointer(self, to: PointerValue, value: PointerValue) -> Result<(), Fault> {
        Ok(HostMemory::write_pointer(self, to, value)?)
    }

    fn allocate(self, size: usize) -> Result<PointerValue, Fault> {
        Ok(HostMemory::allocate(self, size)?)
    }

    fn free(self, block: PointerValue) -> Result<(), Fault> {
        Ok(HostMemory::free(self, block)?)
    }

    fn keep(self, place: PointerValue) -> Result<Pointer, Fault> {
        Ok(Pointer::interpreted(place))
    }

    fn admit(self, pointer: &Pointer) -> Result<PointerValue, Fault> {
        pointer.for_interpreter().ok_or_else(|| Fault::said(Fault::STRANGE_POINTER))
    }
}

impl Fault {
    /// Its kind and its words.
    pub(super) fn describe(self) -> (Cause, String) {
        let describe = |reason: runtime::trap::Reason| (reason.cause, reason.words().to_string());
        match self {
            Fault::Native(fault) => describe(fault.reason()),
            Fault::Interpreted(fault) => describe(super::interpreted::reason(fault.reason())),
            Fault::Said(words) => (Cause::Host, words),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (cause, reason) = fault.describe();
        Error::Access { cause, reason }
    }
}
