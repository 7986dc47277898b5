//! Starting and joining threads, whose arguments and results keep their authority.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::memory::{self, number};
use super::token::SavedPointer;
use super::{Call, call_with_words, int, roles};
use crate::libc::{self, ThreadAttributes};
use crate::memory::Pointer;
use crate::trap::Outcome;
use crate::{Context, Stack};

/// What a new thread needs, on the C heap.
struct Start {
    /// Generated code that C may enter, which calls the function with the argument.
    entry: extern "C" fn(Pointer, Pointer) -> usize,
    function: Pointer,
    argument: Pointer,
}

/// The result of a thread that has ended. C keeps its address too, which is all that is left if the place is busy,
/// or is taken by another before the thread is joined.
struct ThreadResult {
    /// The thread, 0 for none, or [`Self::BUSY`].
    owner: AtomicUsize,
    result: SavedPointer,
}

static RESULTS: [ThreadResult; 256] =
    [const { ThreadResult { owner: AtomicUsize::new(0), result: SavedPointer::null() } }; _];

impl ThreadResult {
    const BUSY: usize = 1;

    fn of(thread: usize) -> &'static ThreadResult {
        // Threads lie whole stacks apart, so the high bits of a product tell them apart best.
        &RESULTS[thread.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56]
    }

    fn put(&self, thread: usize, result: Pointer) {
        if self.owner.swap(Self::BUSY, Acquire) != Self::BUSY {
            self.result.set(result);
            self.owner.store(thread, Release);
        }
    }

    fn take(&self, thread: usize) -> Option<Pointer> {
        self.owner.compare_exchange(thread, Self::BUSY, Acquire, Relaxed).ok()?;
        let result = self.result.get();
        self.owner.store(0, Release);
        Some(result)
    }
}

extern "C" fn run(start: *mut Start) -> usize {
    // SAFETY: `pthread_create` wrote it for this thread alone.
    let Start { entry, function, argument } = unsafe { start.read() };
    // SAFETY: it came from `malloc`.
    unsafe { libc::free(start.cast()) };
    crate::thread::begin();
    entry(function, argument)
}

/// A copy of the attributes, or the usual ones for null, with a stack that suits our frames. `None` if they bring
/// a stack of their own.
///
/// # Safety
/// They are valid, and outlive the copy, which shares what they own.
unsafe fn with_larger_stack(attributes: usize) -> Option<ThreadAttributes> {
    let (mut copy, mut low, mut size) = (ThreadAttributes::default(), 0, 0);
    // SAFETY: as promised by the caller.
    unsafe {
        match (attributes as *const ThreadAttributes).as_ref() {
            Some(given) => copy = *given,
            None => _ = libc::pthread_attr_init(&mut copy),
        }
        libc::pthread_attr_getstack(&copy, &mut low, &mut size);
        let has_stack = low != 0 && low.wrapping_add(size) != 0;
        libc::pthread_attr_getstacksize(&copy, &mut size);
        (!has_stack && libc::pthread_attr_setstacksize(&mut copy, Stack::enlarged(size)) == 0).then_some(copy)
    }
}

pub fn pthread_create(call: &Call) -> Outcome<Pointer> {
    let [thread, attributes, ..] = roles::prepare(call)?;
    crate::thread::expect_several();
    let start = libc::malloc(size_of::<Start>()).cast::<Start>();
    if start.is_null() {
        return Ok(int(libc::EAGAIN));
    }
    // SAFETY: the adapter gave such an entry, the block is large enough, and the pointers are checked.
    unsafe {
        let entry = core::mem::transmute::<usize, extern "C" fn(Pointer, Pointer) -> usize>(call.callback);
        start.write(Start { entry, function: call.pointer(2), argument: call.pointer(3) });
        let create = |attributes| {
            call_with_words(call.target, [thread, attributes, run as *const () as usize, start as usize])
        };
        let roomy = with_larger_stack(attributes).map(|roomy| create(&raw const roomy as usize));
        let error = roomy.filter(|&error| error as i32 == 0).unwrap_or_else(|| create(attributes));
        if error as i32 != 0 {
            libc::free(start.cast());
        }
        Ok(number(error))
    }
}

/// See [`crate::Routine::EndThread`].
pub fn end_thread(context: &Context, result: Pointer) -> Outcome {
    let thread = libc::pthread_self();
    ThreadResult::of(thread).put(thread, result);
    context.reveal(result);
    Ok(())
}

pub fn pthread_exit(call: &Call) -> Outcome<Pointer> {
    end_thread(call.context, call.pointer(0))?;
    // SAFETY: the frames that this leaves have nothing to drop.
    Ok(number(unsafe { call_with_words(call.target, [call.word(0), 0, 0, 0]) }))
}

pub fn pthread_join(call: &Call) -> Outcome<Pointer> {
    let (thread, cell, mut address) = (call.word(0), call.pointer(1), 0);
    // SAFETY: the cell is ours, and the program vouches for the thread.
    let error = unsafe { call_with_words(call.target, [thread, &raw mut address as usize, 0, 0]) } as i32;
    let kept = (error == 0).then(|| ThreadResult::of(thread).take(thread));
    if let Some(kept) = kept.filter(|_| cell.address != 0) {
        let kept = kept.filter(|result| result.address == address);
        let result = kept.unwrap_or_else(|| memory::from_c(call.context, address));
        memory::store_pointer(call.context, cell, result)?;
    }
    Ok(int(error))
}
