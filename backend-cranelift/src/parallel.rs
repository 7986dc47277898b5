//! Work on many functions at once, with results in a fixed order.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Error;

/// Below this many instructions, starting threads costs more than it saves.
const SMALL: usize = 2000;

/// Applies `work` to each item. `instructions` is roughly how many all the items hold together.
pub fn map<T: Send, U: Send>(
    items: Vec<T>,
    instructions: usize,
    work: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    if instructions < SMALL || items.len() < 2 {
        items.into_iter().map(work).collect()
    } else {
        items.into_par_iter().map(work).collect()
    }
}

/// Threads that have ended once this is dropped, which the usual ones never do.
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
        Ok(Threads { pool: builder.build().map_err(|_| Error::OutOfMemory)?, _joined: joined })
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
