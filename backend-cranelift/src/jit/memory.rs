//! A host's checked way into a program's memory.

use std::marker::PhantomData;
use std::sync::Arc;

use runtime::Context;
use runtime::memory::{Authority, Intent, Pointer};
use runtime::trap::Fault;

use super::{Misuse, Program};

/// The memory of a running call, or of a program whose lock is held.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    pub(super) context: &'a Context,
}

/// A pointer that is valid for as long as the [`Memory`] that it came from.
#[derive(Clone, Copy)]
pub struct Place<'a>(pub(super) Pointer, pub(super) PhantomData<fn(&'a ()) -> &'a ()>);

/// A pointer that the host may keep.
#[derive(Clone, Debug)]
pub struct Handle {
    /// Keeps the pointer's header alive.
    pub(super) program: Program,
    pub(super) pointer: Pointer,
}

/// Memory or code that a program may use without checks.
#[derive(Clone, Copy, Debug)]
pub struct ForeignAddress(pub(super) usize);

impl ForeignAddress {
    /// The null pointer.
    pub const NULL: Self = ForeignAddress(0);

    /// Vouches for an address.
    ///
    /// # Safety
    /// Whatever the program does with it, and with the pointers that it finds there, is sound.
    pub unsafe fn new(address: usize) -> Self {
        ForeignAddress(address)
    }

    /// The address, for display.
    pub fn address(self) -> usize {
        self.0
    }

    /// Another address in the same memory.
    pub fn moved(self, bytes: usize) -> Self {
        ForeignAddress(self.0.wrapping_add(bytes))
    }

    pub(super) fn pointer(self) -> Pointer {
        if self.0 == 0 {
            Pointer::null()
        } else {
            Pointer { address: self.0, authority: Authority::foreign() }
        }
    }
}

impl Handle {
    pub(super) fn new(program: &Program, pointer: Pointer) -> Self {
        pointer.authority.pin();
        Handle { program: program.clone(), pointer }
    }

    /// The address, for display.
    pub fn address(&self) -> usize {
        self.pointer.address
    }

    /// The same pointer, moved by an offset that wraps.
    pub fn moved(&self, bytes: usize) -> Self {
        Handle { pointer: self.pointer.plus(bytes), program: self.program.clone() }
    }

    pub(super) fn belongs_to(&self, program: &Program) -> bool {
        Arc::ptr_eq(self.program.0.group.head(), program.0.group.head())
    }
}

impl Place<'_> {
    /// The same pointer, moved by an offset that wraps.
    #[inline]
    pub fn moved(self, bytes: usize) -> Self {
        Place(self.0.plus(bytes), PhantomData)
    }
}

impl Program {
    /// Runs `work` under the program's lock.
    pub fn with_memory<R>(&self, work: impl for<'a> FnOnce(Memory<'a>) -> R) -> R {
        self.0.group.with(|_, context| work(Memory { context }))
    }
}

impl<'a> Memory<'a> {
    /// Checks that bytes may be read or written. With `is_set`, they must also have a value.
    #[inline]
    pub fn check(self, at: Place<'a>, len: usize, intent: Intent, is_set: bool) -> Result<(), Fault> {
        match len {
            0 => Ok(()),
            _ if is_set && intent == Intent::Read => at.0.check_read(len),
            _ => at.0.check_bounds(len, intent),
        }
    }

    /// The bytes themselves, if they have a value that nothing can change or take away.
    #[inline(always)]
    pub fn constant(self, at: Place<'a>, len: usize) -> Option<&'a [u8]> {
        // SAFETY: the bytes were checked, and are read-only storage or a shared loan. Neither ends while a call runs,
        // which is when the memory of a program that is dropped has to wait.
        (at.0.is_constant() && self.context.is_in_host_call() && at.0.check_read(len).is_ok())
            .then(|| unsafe { std::slice::from_raw_parts(at.0.address as *const u8, len) })
    }

    /// Copies bytes out. Those without a value are zero.
    #[inline]
    pub fn read(self, from: Place<'a>, to: &mut [u8]) -> Result<(), Fault> {
        self.check(from, to.len(), Intent::Read, false)?;
        // SAFETY: the bytes were checked, and no other thread may use them now.
        unsafe { std::ptr::copy(from.0.address as *const u8, to.as_mut_ptr(), to.len()) };
        Ok(())
    }

    /// Copies numbers in.
    pub fn write(self, to: Place<'a>, bytes: &[u8]) -> Result<(), Fault> {
        if !bytes.is_empty() {
            to.0.check_write(bytes.len())?;
            // SAFETY: as in `read`.
            unsafe { std::ptr::copy(bytes.as_ptr(), to.0.address as *mut u8, bytes.len()) };
        }
        Ok(())
    }

    /// The length of a string that ends with NUL.
    #[inline]
    pub fn text_len(self, at: Place<'a>) -> Result<usize, Fault> {
        self.context.host_text_len(at.0)
    }

    /// Loads a pointer.
    pub fn read_pointer(self, from: Place<'a>) -> Result<Place<'a>, Fault> {
        self.context.host_load_pointer(from.0).map(|pointer| Place(pointer, PhantomData))
    }

    /// Stores a pointer.
    pub fn write_pointer(self, to: Place<'a>, value: Place<'a>) -> Result<(), Fault> {
        self.context.host_store_pointer(to.0, value.0)
    }

    /// A heap block without a value.
    pub fn allocate(self, size: usize) -> Result<Place<'a>, Fault> {
        self.context.host_allocate(size).map(|block| Place(block, PhantomData))
    }

    /// Frees a heap block.
    pub fn free(self, block: Place<'a>) -> Result<(), Fault> {
        self.context.host_free(block.0)
    }

    /// A pointer for the host to keep. This must be the memory of `owner`.
    pub fn keep(self, place: Place<'a>, owner: &Program) -> Result<Handle, Misuse> {
        self.require_of(owner).map(|()| Handle::new(owner, place.0))
    }

    /// A pointer that the host has kept, if it belongs here.
    pub fn admit(self, handle: &Handle) -> Result<Place<'a>, Misuse> {
        self.require_of(&handle.program).map(|()| Place(handle.pointer, PhantomData))
    }

    /// A pointer to memory that nothing tracks.
    pub fn foreign(self, address: ForeignAddress) -> Place<'a> {
        Place(address.pointer(), PhantomData)
    }

    /// If it is, this thread has the program's lock already.
    fn require_of(self, program: &Program) -> Result<(), Misuse> {
        let is_ours = program.0.group.if_held(|context| std::ptr::eq(context, self.context.root()));
        (is_ours == Some(true)).then_some(()).ok_or(Misuse::OtherProgram)
    }
}
