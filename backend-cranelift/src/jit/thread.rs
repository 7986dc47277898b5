//! What each thread keeps between its calls.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::lock_api::GetThreadId;
use runtime::{Domain, OwnedContext, Stack};

/// A context for calls that take no lock, and its domain.
pub struct Spare {
    pub context: OwnedContext,
    /// The number of the program that it is set up for.
    pub serves: usize,
    _domain: Box<Domain>,
}

/// Frees the thread's [`Spare`]. Without a destructor of its own, that is reached in one step.
struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        // SAFETY: it came from a `Box`.
        drop(SPARE.take().map(|spare| unsafe { Box::from_raw(spare.as_ptr()) }));
    }
}

thread_local! {
    static NUMBER: Cell<usize> = const { Cell::new(0) };
    static STACK: Cell<Option<Stack>> = const { Cell::new(None) };
    /// A nested call finds none, and makes its own.
    static SPARE: Cell<Option<NonNull<Spare>>> = const { Cell::new(None) };
    static SWEEPER: Sweeper = const { Sweeper };
}

/// One that nothing else has had.
pub fn fresh_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// This thread's, which is not 0.
#[inline(always)]
pub fn number() -> usize {
    #[cold]
    fn first() -> usize {
        NUMBER.set(fresh_number());
        NUMBER.get()
    }
    match NUMBER.get() {
        0 => first(),
        number => number,
    }
}

/// Lets a lock tell threads apart without a call.
pub struct Numbered;

// SAFETY: no two threads have one number.
unsafe impl GetThreadId for Numbered {
    const INIT: Self = Numbered;

    #[inline(always)]
    fn nonzero_thread_id(&self) -> NonZeroUsize {
        NonZeroUsize::new(number()).unwrap_or(NonZeroUsize::MAX)
    }
}

pub fn stack() -> Stack {
    let stack = STACK.get().unwrap_or_else(Stack::of_thread);
    STACK.set(Some(stack));
    stack
}

impl Spare {
    /// `None` if memory ran out.
    #[inline(always)]
    pub fn take() -> Option<Box<Self>> {
        // SAFETY: it came from a `Box`.
        SPARE.take().map(|spare| unsafe { Box::from_raw(spare.as_ptr()) }).or_else(Self::new)
    }

    #[cold]
    fn new() -> Option<Box<Self>> {
        // On a thread that is ending, it may be too late for that, and the context is lost.
        let _ = SWEEPER.try_with(|_| ());
        let (context, domain) = (OwnedContext::isolated()?, Box::new(Domain::new()));
        // SAFETY: the domain is new, and is dropped only after the context has been, or has joined another.
        unsafe { context.join_alone(&domain) };
        Some(Box::new(Spare { context, serves: 0, _domain: domain }))
    }

    /// Keeps it for the next call, unless a nested one has left another.
    #[inline(always)]
    pub fn keep(self: Box<Self>) {
        match SPARE.get() {
            None => SPARE.set(NonNull::new(Box::into_raw(self))),
            Some(_) => self.discard(),
        }
    }

    #[cold]
    #[inline(never)]
    #[expect(clippy::boxed_local, reason = "the box is freed out of line too")]
    fn discard(self: Box<Self>) {}
}
