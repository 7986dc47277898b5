//! Each thread's stack, and the context with which C's threads enter generated code.

use core::arch::{asm, global_asm};
use core::cell::Cell;
use core::ffi::{c_uint, c_void};

use crate::libc;
use crate::list::List;
use crate::lock::Lock;
use crate::{Context, Domain};

// One word for each thread: the context that an entry from C uses. Stable Rust has no `no_std` way to say so.
global_asm!(
    ".pushsection .tbss.whale_context,\"awT\",@nobits",
    ".weak whale_context",
    ".hidden whale_context",
    ".type whale_context,@object",
    ".p2align 3",
    "whale_context: .zero 8",
    ".size whale_context,8",
    ".popsection",
);

/// A machine stack, and how far generated code may use it.
#[derive(Clone, Copy, Debug)]
pub struct Stack {
    low: usize,
    high: usize,
    pub(crate) limit: usize,
}

impl Stack {
    pub(crate) const UNKNOWN: Stack = Stack { low: 0, high: 0, limit: 0 };
    /// Kept free for C functions, host functions and the runtime, which do not check.
    const RESERVE: usize = 256 << 10;
    /// An unlimited stack would take all memory before it ended.
    const LARGEST: usize = 1 << 30;
    /// What is assumed to be left of a stack that the C library does not know.
    const ASSUMED: usize = 128 << 10;

    /// The stack that the C library gave this thread.
    pub fn of_thread() -> Stack {
        let (mut attributes, mut low, mut size) = (libc::ThreadAttributes::default(), 0, 0);
        // SAFETY: the attributes are read and destroyed only once they are filled.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
                return Self::assumed();
            }
            libc::pthread_attr_getstack(&attributes, &mut low, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
        Self::between((low + size).saturating_sub(Self::LARGEST).max(low), low + size)
    }

    #[inline(always)]
    fn between(low: usize, high: usize) -> Stack {
        Stack { low, high, limit: low + Self::RESERVE.min((high - low) / 2) }
    }

    #[inline(always)]
    fn assumed() -> Stack {
        Self::between(Self::pointer() - Self::ASSUMED, Self::pointer() + Self::ASSUMED)
    }

    /// The part of this stack that a call made now may use, if it is to take at most `bytes`.
    #[inline(always)]
    pub fn for_call(self, bytes: usize) -> Stack {
        let here = Self::pointer();
        let stack = if self.holds(here) { self } else { Self::assumed() };
        Stack { limit: stack.limit.max(here.saturating_sub(bytes)), ..stack }
    }

    #[inline]
    pub(crate) fn holds(self, address: usize) -> bool {
        (self.low..self.high).contains(&address)
    }

    #[inline]
    pub(crate) fn pointer() -> usize {
        let pointer;
        // SAFETY: only reads a register.
        unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
        pointer
    }
}

/// All of C's threads share their pointers.
static PROCESS: Domain = Domain::new();

struct Threads {
    key: Cell<Option<c_uint>>,
    /// The contexts of threads that ended. Their descriptors may still be in use, so they are never freed.
    idle: List<&'static Context>,
}

static THREADS: Lock<Threads> = Lock::new(Threads { key: Cell::new(None), idle: List::new() });

fn set_current(context: *const Context) {
    // SAFETY: writes this thread's own word.
    unsafe {
        asm!(
            "mov {offset}, [rip + whale_context@GOTTPOFF]",
            "mov fs:[{offset}], {context}",
            offset = out(reg) _,
            context = in(reg) context,
            options(nostack, preserves_flags),
        );
    }
}

/// A context in the domain of C's threads.
fn new_context() -> &'static Context {
    let room = libc::malloc(size_of::<Context>()).cast::<Context>();
    if room.is_null() {
        libc::abort();
    }
    // SAFETY: the block is large and aligned enough, and is never freed; nor is the domain.
    unsafe {
        room.write(Context::isolated());
        (*room).join(&PROCESS);
        &*room
    }
}

/// Runs `work`, which enters no generated code, in a context that no thread is using.
pub fn with_idle_context(work: impl FnOnce(&Context)) {
    let context = THREADS.with(|threads| threads.idle.pop()).unwrap_or_else(new_context);
    work(context);
    let _ = THREADS.with(|threads| threads.idle.push(context));
}

/// Gives this thread a context, on its first entry from C.
pub extern "C" fn attach() {
    let context = THREADS.with(|threads| {
        let context = threads.idle.pop().unwrap_or_else(new_context);
        let mut key = 0;
        // SAFETY: plain calls with a valid key; without one, the context is merely not reused.
        unsafe {
            if threads.key.get().is_none() && libc::pthread_key_create(&mut key, detach) == 0 {
                threads.key.set(Some(key));
            }
            threads.key.get().map(|key| libc::pthread_setspecific(key, (&raw const *context).cast()));
        }
        context
    });
    context.replace_stack(Stack::of_thread());
    set_current(context);
}

extern "C" fn detach(context: *const c_void) {
    // SAFETY: `attach` stored a context, and those are never freed.
    let context = unsafe { &*context.cast::<Context>() };
    // `pthread_exit` may have skipped frames of ours.
    context.leave_frame(0);
    set_current(core::ptr::null());
    let _ = THREADS.with(|threads| threads.idle.push(context));
}

/// Stops threads from calling into this runtime when they end, as its library may be unloaded by then.
pub fn release_key() {
    if let Some(key) = THREADS.with(|threads| threads.key.take()) {
        // SAFETY: the key is valid, and was taken so that nothing uses it again.
        unsafe { libc::pthread_key_delete(key) };
    }
}
