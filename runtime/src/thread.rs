//! The contexts with which C's threads enter generated code. Nothing here takes a lock.

use core::ffi::c_void;
use core::iter::successors;
use core::ptr;

use crate::arch::{replace_running, running};
use crate::word::Word;
use crate::{Context, Domain, Stack, libc};

/// Who uses an outermost context of the process. The blocks of a thread may outlive it; those of a host do not.
#[derive(Clone, Copy)]
pub enum Owner {
    Thread = 1,
    Host,
}

static NEWEST: Word = Word::new(0);
/// One more than the key whose destructor tells that a thread ends, or 0.
static KEY: Word = Word::new(0);

/// The thread, and the context, of the latest call from a host to the program that the process exists for.
static HOST: [Word; 2] = [const { Word::new(0) }; _];

/// The C library calls the destructors of keys in up to four rounds. Those of the program may use thread-local
/// storage, so it lasts for three: the first may pass before the thread has any.
const REPRIEVES: usize = 2;

/// The one thread that has run code of the process so far, or 0, or [`SEVERAL`].
static RUNNER: Word = Word::new(0);
const SEVERAL: usize = 1;

/// Whether another thread uses tracked memory, or has used it.
#[inline(always)]
pub(crate) fn are_several() -> bool {
    RUNNER.get() == SEVERAL
}

/// Whether none does at this moment.
pub(crate) fn is_alone() -> bool {
    !are_several() || roots().filter(|root| root.listing.free_for.get() == 0).nth(1).is_none()
}

pub(crate) fn expect_several() {
    RUNNER.set(SEVERAL);
}

pub(crate) fn note_current() {
    let current = libc::pthread_self();
    if ![current, SEVERAL].contains(&RUNNER.get()) && RUNNER.exchange(0, current).is_err() {
        expect_several();
    }
}

fn listed(link: &Word) -> Option<&'static Context> {
    // SAFETY: a link is 0 or a context that is never freed.
    unsafe { (link.get() as *const Context).as_ref() }
}

/// All outermost contexts of the process.
pub fn roots() -> impl Iterator<Item = &'static Context> + Clone {
    successors(listed(&NEWEST), |context| listed(&context.listing.older))
}

fn new_listed() -> Option<&'static Context> {
    let context = Context::new(None)?;
    while let Err(newest) = NEWEST.exchange(context.listing.older.get(), ptr::from_ref(context) as usize) {
        context.listing.older.set(newest);
    }
    Some(context)
}

/// A context of the process that nothing else uses; `None` if memory ran out.
pub fn claim(owner: Owner) -> Option<&'static Context> {
    let is_taken = |context: &&Context| {
        context.listing.free_for.get() == owner as usize
            && context.listing.free_for.exchange(owner as usize, 0).is_ok()
    };
    let context = roots().find(is_taken).or_else(new_listed)?;
    // SAFETY: the domain and its contexts are never freed.
    unsafe { context.join(Domain::process()) }.then_some(context)
}

pub fn release(context: &'static Context, owner: Owner) {
    context.listing.free_for.set(owner as usize);
}

/// Gives this thread a root, in which no code runs.
fn new_root() -> Option<&'static Context> {
    let (root, mut key) = (claim(Owner::Thread)?, 0);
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
    if HOST[0].get() == libc::pthread_self() {
        listed(&HOST[1]).inspect(|host| root.adopt_thread_locals(host));
    }
    root.boundary.set(usize::MAX);
    Some(root)
}

/// Lets the handlers that run when this thread exits the process have the thread-local storage that `main` had.
#[cold]
pub(crate) fn bequeath(host: &Context) {
    if crate::trap::are_all_fatal() {
        HOST[1].set(ptr::from_ref(host) as usize);
        HOST[0].set(libc::pthread_self());
    }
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
    root.chain().skip(1).for_each(Context::abandon);
    // The first thread's storage lasts as long as the process, whose exit handlers may yet run on it.
    if Stack::initial().is_some() {
        replace_running(root);
        return;
    }
    let (reprieves, key) = (root.thread_locals.reprieves.take(), KEY.get().checked_sub(1));
    if let Some(key) = key.filter(|_| reprieves < REPRIEVES) {
        root.thread_locals.reprieves.set(reprieves + 1);
        replace_running(root);
        // SAFETY: the key is valid. With a value, it has its destructor called again.
        unsafe { libc::pthread_setspecific(key as u32, ptr::from_ref(root).cast()) };
        return;
    }
    replace_running(ptr::null());
    root.end_thread_locals(|_| true);
    release(root, Owner::Thread);
}

/// Stops threads from calling into this runtime when they end, as its library may be unloaded by then.
pub fn release_key() {
    if let Some(key) = KEY.take().checked_sub(1) {
        // SAFETY: the key is valid, and was taken so that nothing uses it again.
        unsafe { libc::pthread_key_delete(key as u32) };
    }
}

impl Context {
    /// Ends what it was doing, after a jump out of its entry.
    fn abandon(&self) {
        if self.boundary.get() != 0 {
            self.leave_frame(0);
            self.boundary.set(0);
        }
    }

    /// Whether C has jumped out of the entry that this context serves, seen from code that runs below `above`. An
    /// entry on another stack is a coroutine's that waits, unless it is a signal handler's.
    fn was_left(&self, above: usize) -> bool {
        let (boundary, is_here) = (self.boundary.get(), |address| self.known_stack().holds(address));
        if boundary != 0 && self.has_lost_stack() {
            return true;
        }
        // A signal handler, which lies below what it interrupts, must not have to ask where the stack is.
        let encloses = || boundary >= above && (!self.root().stack.get().is_known() || is_here(boundary));
        if boundary & Self::ENTERED_FROM_C == 0 || encloses() || !is_here(above) {
            return false;
        }
        libc::idle_signal_stack().is_some_and(|handlers| is_here(boundary) || handlers.contains(&boundary))
    }

    /// Whether it is a coroutine's whose stack has been freed. Each entry resets the limit.
    fn has_lost_stack(&self) -> bool {
        self.own_stack
            .get()
            .is_some_and(|(block, limit)| limit == self.stack_limit.get() && block.has_ended())
    }

    /// Puts the contexts in order after a jump to a frame of this one, which lies at `above`. Its later locals began at the mark.
    pub(crate) fn resume(&self, mark: usize, above: usize) {
        // SAFETY: the word holds null, or a context of the process.
        let mut running =
            unsafe { running().as_ref() }.filter(|it| ptr::eq(it.root(), self.root())).unwrap_or(self);
        while let Some(outer) = running.outer.filter(|_| !ptr::eq(running, self)) {
            self.known_stack();
            if running.boundary.get() != 0 && !running.was_left(above) {
                break;
            }
            running.abandon();
            running = outer;
        }
        replace_running(running);
        self.leave_frame(mark);
    }
}

/// Readies the context that [`crate::Routine::Attach`] is to take for an entry whose frame lies just below `above`.
pub extern "C" fn prepare(_: usize, above: usize) -> bool {
    libc::keeping_errno(|| {
        // SAFETY: the word holds null, or a context of the process.
        let running = unsafe { running().as_ref() }.or_else(new_root);
        let mut running = running.unwrap_or_else(|| libc::abort());
        while let Some(outer) = running.outer.filter(|_| running.was_left(above)) {
            running = outer;
        }
        while let Some(inner) = running.inner.get().filter(|inner| inner.boundary.get() != 0) {
            if inner.was_left(above) { inner.abandon() } else { running = inner }
        }
        replace_running(running);
        if running.inner.get().is_none() {
            running.inner.set(Some(Context::new(Some(running)).unwrap_or_else(|| libc::abort())));
        }
    });
    false
}
