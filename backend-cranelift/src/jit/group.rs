//! Programs that may hold each other's pointers. They share one lock and one heap.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, OnceLock};

use parking_lot::ReentrantMutex;
use runtime::{Context, Domain};

use super::load::Loaded;
use crate::Error;

/// Up to this many live blocks, every trap is followed by a collection.
const SMALL_HEAP: isize = 1024;
/// In a larger heap, this many bytes that a trap leaves count as one more block.
const BLOCK_WEIGHT: isize = 1024;

pub struct Group {
    /// The group that this one became a part of. Set under the lock.
    merged_into: OnceLock<Arc<Group>>,
    state: ReentrantMutex<State>,
}

pub struct State {
    /// Boxed, as generated code and descriptors point into it. Present until the group is merged.
    context: RefCell<Option<Box<Context>>>,
    /// Those of merged groups, whose descriptors live on.
    #[expect(clippy::vec_box, reason = "descriptors point into the contexts")]
    absorbed: RefCell<Vec<Box<Context>>>,
    domain: Box<Domain>,
    /// The number of calls that are running, all on one thread.
    depth: Cell<u32>,
    pub programs: Cell<u32>,
    /// Programs that were dropped while their code might be on the stack.
    departed: RefCell<Vec<Loaded>>,
    /// Blocks that calls which trapped have left since the last collection.
    suspects: Cell<isize>,
}

// SAFETY: the state, and all the memory that its context can reach, is used only under the group's lock.
unsafe impl Send for State {}

impl Group {
    pub fn new(heap_limit: usize) -> Arc<Group> {
        let (context, domain) = (Box::new(Context::isolated()), Box::<Domain>::default());
        context.set_heap_budget(heap_limit);
        // SAFETY: the state keeps both, and a context that moves to another state is never used again.
        unsafe { context.join(&domain) };
        let state = State {
            context: RefCell::new(Some(context)),
            absorbed: RefCell::default(),
            domain,
            depth: Cell::new(0),
            programs: Cell::new(0),
            departed: RefCell::default(),
            suspects: Cell::new(0),
        };
        Arc::new(Group { merged_into: OnceLock::new(), state: ReentrantMutex::new(state) })
    }

    /// The group that this one is now a part of.
    #[inline]
    pub fn head(self: &Arc<Self>) -> &Arc<Group> {
        let mut group = self;
        while let Some(next) = group.merged_into.get() {
            group = next;
        }
        group
    }

    /// Runs `work` under the lock of the group's head.
    #[inline]
    pub fn with<R>(self: &Arc<Self>, work: impl FnOnce(&State, &Context) -> R) -> R {
        loop {
            let state = self.head().state.lock();
            if let Some(context) = &*state.context.borrow() {
                return work(&state, context);
            }
        }
    }

    /// Makes `other` a part of this group.
    pub fn absorb(self: &Arc<Self>, other: &Arc<Group>) -> Result<(), Error> {
        loop {
            let (ours, theirs) = (self.head(), other.head());
            if Arc::ptr_eq(ours, theirs) {
                return Ok(());
            }
            // Waiting for the second lock while holding the first could deadlock.
            drop(theirs.state.lock());
            let (state, Some(gone)) = (ours.state.lock(), theirs.state.try_lock()) else { continue };
            if ours.merged_into.get().is_some() || theirs.merged_into.get().is_some() {
                continue;
            }
            if gone.context.try_borrow_mut().is_err() {
                return Err(Error::LinkedWhileRunning);
            }
            let is_whole = state.domain.absorb(&gone.domain);
            let _ = theirs.merged_into.set(ours.clone());
            state.absorbed.borrow_mut().extend(gone.context.take().into_iter().chain(gone.absorbed.take()));
            state.programs.set(state.programs.get() + gone.programs.get());
            return if is_whole { Ok(()) } else { Err(Error::OutOfMemory) };
        }
    }
}

impl State {
    pub fn is_running(&self) -> bool {
        self.depth.get() != 0
    }

    /// Runs a call, which tells whether it returned, and cleans up after the outermost one.
    #[inline]
    pub fn running<R>(&self, context: &Context, call: impl FnOnce() -> (R, bool)) -> R {
        let (blocks, budget) = (context.heap_blocks(), context.heap_budget());
        self.depth.set(self.depth.get() + 1);
        let (result, returned) = call();
        self.depth.set(self.depth.get() - 1);
        if !self.is_running() {
            if !returned {
                let weight = (budget - context.heap_budget()).max(0) / BLOCK_WEIGHT;
                self.collect_after_trap(context, context.heap_blocks() - blocks + weight);
            }
            if !self.departed.borrow().is_empty() {
                drop(self.departed.take());
            }
        }
        result
    }

    /// In a large heap, collections are spaced out so that each trap pays a constant share.
    #[cold]
    fn collect_after_trap(&self, context: &Context, left: isize) {
        if context.heap_blocks() == 0 && self.absorbed.borrow().is_empty() {
            return;
        }
        // A call that made no block may still have held the last pointer to an old one.
        self.suspects.set(self.suspects.get() + left.max(1));
        if self.suspects.get() * 8 > (context.heap_blocks() - SMALL_HEAP).max(0) {
            self.collect(context, false);
        }
    }

    /// Frees the heap blocks that nothing leads to, or all. No call is running.
    pub fn collect(&self, context: &Context, all: bool) {
        self.suspects.set(0);
        let absorbed = self.absorbed.borrow();
        context.collect(absorbed.iter().map(|other| &**other).chain([context]), all);
    }

    /// Gives back a program's code and storage if they can be freed now.
    pub fn depart(&self, context: &Context, loaded: Loaded, may_own_heap: bool) -> Option<Loaded> {
        self.programs.set(self.programs.get() - 1);
        if self.is_running() {
            self.departed.borrow_mut().push(loaded);
            return None;
        }
        if may_own_heap && self.programs.get() != 0 {
            self.collect(context, false);
        }
        Some(loaded)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some(context) = &*self.context.borrow() {
            self.collect(context, true);
        }
    }
}
