//! Work on many functions at once, with results in a fixed order.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Error;

/// Below this many instructions, starting threads costs more than it saves.
const SMALL: usize = 2000;

thread_local! {
    /// Whether this thread is in [`leaving_no_threads`], and the threads that were started there.
    static IS_TIDY: Cell<bool> = const { Cell::new(false) };
    static STARTED: RefCell<Option<Box<Threads>>> = const { RefCell::new(None) };
}

/// Applies `work` to each item. `instructions` is roughly how many all the items hold together.
pub fn map<T: Send, U: Send>(
    items: Vec<T>,
    instructions: usize,
    work: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    if instructions < SMALL || items.len() < 2 {
        return items.into_iter().map(work).collect();
    } else if !IS_TIDY.get() {
        return items.into_par_iter().map(work).collect();
    }
    STARTED.with_borrow_mut(|started| {
        *started = started.take().or_else(|| Threads::start().ok().map(Box::new));
        match started {
            Some(threads) => threads.run(|| items.into_par_iter().map(work).collect()),
            None => items.into_iter().map(work).collect(),
        }
    })
}

/// Ends the threads that the work has needed. Those that stay would take a program's signals, and keep its process
/// alive after its last thread.
pub fn leaving_no_threads<T>(work: impl FnOnce() -> T) -> T {
    IS_TIDY.set(true);
    let result = work();
    IS_TIDY.set(false);
    STARTED.take();
    result
}

/// Threads that take no signals, and have ended once this is dropped.
pub struct Threads {
    pool: ThreadPool,
    /// It is dropped after the pool, which tells them to end.
    _joined: Joined,
}

#[derive(Default)]
struct Joined(Vec<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Threads {
    pub fn start() -> Result<Self, Error> {
        let mut joined = Joined::default();
        let builder = ThreadPoolBuilder::new().spawn_handler(|worker| {
            thread::Builder::new().spawn(|| worker.run()).map(|it| joined.0.push(it))
        });
        let pool = with_signals_blocked(|| builder.build()).map_err(|_| Error::OutOfMemory)?;
        Ok(Threads { pool, _joined: joined })
    }

    /// Has them do the work, with each [`map`] in it. The caller does nothing meanwhile, even if it belongs to a pool.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let (sender, receiver) = mpsc::channel();
        let result = self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| _ = sender.send(work()));
            receiver.recv()
        });
        result.expect("the scope passes a panic on")
    }
}

/// A new thread inherits the mask.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}
