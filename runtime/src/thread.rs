//! The contexts with which C's threads enter generated code. Nothing here takes a lock.

use core::arch::{asm, global_asm, naked_asm};
use core::ffi::c_void;
use core::iter::successors;
use core::mem::offset_of;
use core::ptr;

use crate::word::Word;
use crate::{Context, Domain, Stack, libc};

// One word for each thread: the context that is running, or else the thread's root. Stable Rust has no `no_std` way to say so.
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

#[inline]
fn running() -> *const Context {
    let context;
    // SAFETY: reads this thread's own word.
    unsafe {
        asm!(
            "mov {0}, [rip + whale_context@GOTTPOFF]",
            "mov {0}, fs:[{0}]",
            out(reg) context,
            options(nostack, readonly, preserves_flags),
        );
    }
    context
}

/// Sets this thread's word, and gives what it held.
#[inline]
pub fn replace_running(context: *const Context) -> *const Context {
    let former = running();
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
    former
}

/// Who uses an outermost context of the process. The blocks of a thread may outlive it; those of a host do not.
#[derive(Clone, Copy)]
pub enum Tenant {
    Thread = 1,
    Host,
}

/// The place of such a context in the list of all. Its headers may be in use for ever, so it is never freed.
#[derive(Default)]
pub struct Lease {
    older: Word,
    is_listed: Word,
    /// The [`Tenant`] that may take it, or 0.
    free_for: Word,
}

static NEWEST: Word = Word::new(0);
/// One more than the key whose destructor tells that a thread ends, or 0.
static KEY: Word = Word::new(0);

fn listed(link: &Word) -> Option<&'static Context> {
    // SAFETY: a link is 0 or a context that is never freed.
    unsafe { (link.get() as *const Context).as_ref() }
}

/// A context of the process that nothing else uses; `None` if memory ran out.
pub fn claim(tenant: Tenant) -> Option<&'static Context> {
    let is_taken = |context: &&Context| {
        context.lease.free_for.get() == tenant as usize
            && context.lease.free_for.exchange(tenant as usize, 0).is_ok()
    };
    let context = successors(listed(&NEWEST), |context| listed(&context.lease.older)).find(is_taken);
    let context = context.or_else(|| Context::new(None))?;
    // SAFETY: the domain and its contexts are never freed.
    unsafe { context.join(Domain::process()) }.then_some(context)
}

pub fn release(context: &'static Context, tenant: Tenant) {
    let Lease { older, is_listed, free_for } = &context.lease;
    if is_listed.get() == 0 {
        is_listed.set(1);
        while let Err(newest) = NEWEST.exchange(older.get(), ptr::from_ref(context) as usize) {
            older.set(newest);
        }
    }
    free_for.set(tenant as usize);
}

/// Gives this thread a root, in which no code runs.
fn new_root() -> Option<&'static Context> {
    let (root, mut key) = (claim(Tenant::Thread)?, 0);
    // SAFETY: plain calls with a valid key; without one, the context is merely not reused.
    unsafe {
        if KEY.get() == 0
            && libc::pthread_key_create(&mut key, end_thread) == 0
            && KEY.exchange(0, key as usize + 1).is_err()
        {
            libc::pthread_key_delete(key);
        }
        KEY.get().checked_sub(1).map(|key| libc::pthread_setspecific(key as u32, ptr::from_ref(root).cast()));
    }
    root.replace_stack(Stack::initial().unwrap_or_else(Stack::shallow));
    root.boundary.set(usize::MAX);
    Some(root)
}

/// Readies a thread that has just started, while no signal handler can have interrupted the C library.
pub(crate) fn begin() {
    if running().is_null()
        && let Some(root) = new_root()
    {
        root.known_stack();
        replace_running(root);
    }
}

extern "C" fn end_thread(root: *const c_void) {
    // SAFETY: `new_root` stored a context, and those are never freed.
    let root = unsafe { &*root.cast::<Context>() };
    // `pthread_exit` may have skipped frames of ours.
    root.abandon_inner();
    replace_running(ptr::null());
    release(root, Tenant::Thread);
}

/// Stops threads from calling into this runtime when they end, as its library may be unloaded by then.
pub fn release_key() {
    if let Some(key) = KEY.take().checked_sub(1) {
        // SAFETY: the key is valid, and was taken so that nothing uses it again.
        unsafe { libc::pthread_key_delete(key as u32) };
    }
}

impl Context {
    /// Ends what the contexts within this one were doing, after a jump out of them.
    pub(crate) fn abandon_inner(&self) {
        for inner in self.chain().skip(1).take_while(|inner| inner.boundary.get() != 0) {
            inner.leave_frame(0);
            inner.boundary.set(0);
        }
    }

    /// Whether C has jumped out of the entry that this context serves, since its frame is no longer on the stack.
    fn was_left(&self, above: usize) -> bool {
        let boundary = self.boundary.get();
        boundary & Self::ENTERED_FROM_C != 0
            && boundary < above
            && [boundary, above].iter().all(|&address| self.known_stack().holds(address))
            && !libc::is_on_signal_stack()
    }
}

/// Readies the context that [`attach`] is to take for an entry whose frame lies just below `above`.
pub extern "C" fn prepare(_: usize, above: usize) -> bool {
    libc::keeping_errno(|| {
        // SAFETY: the word holds null, or a context of the process.
        let running = unsafe { running().as_ref() }.or_else(new_root);
        let mut running = running.unwrap_or_else(|| libc::abort());
        while let Some(outer) = running.outer.filter(|_| running.was_left(above)) {
            running = outer;
        }
        replace_running(running);
        if running.inner.get().is_some_and(|inner| inner.was_left(above)) {
            running.abandon_inner();
        }
        if running.inner.get().is_none() {
            running.inner.set(Some(Context::new(Some(running)).unwrap_or_else(|| libc::abort())));
        }
    });
    false
}

/// See [`crate::Routine::Attach`].
#[unsafe(naked)]
pub unsafe extern "C" fn attach() {
    naked_asm!(
        ".cfi_startproc",
        "push rax", ".cfi_def_cfa_offset 16",
        "mov r15, [rip + whale_context@GOTTPOFF]",
        "mov r15, fs:[r15]",
        "test r15, r15", "jz 3f",
        "lea rax, [rbp + 2]", "cmp [r15 + {boundary}], rax", "jb 3f",
        "mov rax, [r15 + {inner}]", "test rax, rax", "jz 3f",
        "cmp qword ptr [rax + {boundary}], 0", "jne 3f",
        "2:",
        "push qword ptr [r15 + {stack_limit}]", ".cfi_adjust_cfa_offset 8",
        "pop qword ptr [rax + {stack_limit}]", ".cfi_adjust_cfa_offset -8",
        "mov r15, [r15 + {interrupt}]", "mov [rax + {interrupt}], r15",
        "mov r15, rax",
        "mov rax, [rip + whale_context@GOTTPOFF]", "mov fs:[rax], r15",
        ".cfi_remember_state", "pop rax", ".cfi_def_cfa_offset 8",
        "ret",
        "3:", ".cfi_restore_state",
        "push rsi", "push rsi", ".cfi_adjust_cfa_offset 16",
        "lea rsi, [rbp + 2]", "xor r15d, r15d",
        "call {slowly}",
        "pop rsi", "pop rsi", ".cfi_adjust_cfa_offset -16",
        "mov r15, [rip + whale_context@GOTTPOFF]",
        "mov r15, fs:[r15]",
        "mov rax, [r15 + {inner}]",
        "jmp 2b",
        ".cfi_endproc",
        boundary = const Context::BOUNDARY,
        inner = const offset_of!(Context, inner),
        stack_limit = const Context::STACK_LIMIT,
        interrupt = const Context::INTERRUPT,
        slowly = sym crate::routine::prepare_entry,
    )
}

/// See [`crate::Routine::Detach`].
#[unsafe(naked)]
pub unsafe extern "C" fn detach() {
    naked_asm!(
        ".cfi_startproc",
        "push rax", ".cfi_def_cfa_offset 16",
        "mov rax, [rip + whale_context@GOTTPOFF]",
        "push qword ptr [r15 + {outer}]", ".cfi_def_cfa_offset 24",
        "pop qword ptr fs:[rax]", ".cfi_def_cfa_offset 16",
        "pop rax", ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        outer = const offset_of!(Context, outer),
    )
}
