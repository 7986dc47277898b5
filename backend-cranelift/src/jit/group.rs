//! Programs that may hold each other's pointers. They share one lock and one heap.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::ReentrantMutex;
use runtime::{Context, Domain, OwnedContext};

use super::load::Loaded;
use super::slots::Filled;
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
    /// Present until the group is merged.
    context: RefCell<Option<OwnedContext>>,
    /// Those of merged groups, whose headers live on.
    absorbed: RefCell<Vec<OwnedContext>>,
    /// That of the contexts, until the group meets C.
    domain: Box<Domain>,
    /// What its programs have in the domain's table of storage.
    slots: RefCell<Vec<Weak<Filled>>>,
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
    pub fn new(heap_limit: usize, meets_c: bool) -> Result<Arc<Group>, Error> {
        let context = if meets_c { OwnedContext::in_process() } else { OwnedContext::isolated() };
        let (context, domain) = (context.ok_or(Error::OutOfMemory)?, Box::new(Domain::new()));
        context.set_heap_budget(heap_limit);
        let state = State {
            context: RefCell::new(Some(context)),
            absorbed: RefCell::default(),
            domain,
            slots: RefCell::default(),
            depth: Cell::new(0),
            programs: Cell::new(0),
            departed: RefCell::default(),
            suspects: Cell::new(0),
        };
        Ok(Arc::new(Group { merged_into: OnceLock::new(), state: ReentrantMutex::new(state) }))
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
            let _ = theirs.merged_into.set(ours.clone());
            state.absorbed.borrow_mut().extend(gone.context.take().into_iter().chain(gone.absorbed.take()));
            state.programs.set(state.programs.get() + gone.programs.get());
            state.slots.borrow_mut().extend(gone.slots.take());
            return ours.with(|state, context| {
                state.absorbed.borrow().iter().for_each(|other| context.adopt_thread_locals(other));
                let meets_c =
                    context.is_in_process() || state.absorbed.borrow().iter().any(|it| it.is_in_process());
                state.move_to(context, if meets_c { Domain::process() } else { &state.domain })
            });
        }
    }
}

impl State {
    /// Gives a new program's slots to the group's domain.
    pub fn publish(&self, context: &Context, filled: &Arc<Filled>) -> Result<(), Error> {
        let (domain, mut slots) =
            (if context.is_in_process() { Domain::process() } else { &self.domain }, self.slots.borrow_mut());
        if slots.len() == slots.capacity() {
            slots.retain(|filled| filled.strong_count() != 0);
        }
        slots.push(Arc::downgrade(filled));
        filled.publish(domain)?;
        self.join(context, domain)
    }

    /// Lets the group exchange pointers with C, and so with all else that does.
    #[inline]
    pub fn join_process(&self, context: &Context) -> Result<(), Error> {
        if context.is_in_process() { Ok(()) } else { self.move_to(context, Domain::process()) }
    }

    fn move_to(&self, context: &Context, domain: &Domain) -> Result<(), Error> {
        self.slots.borrow().iter().filter_map(Weak::upgrade).try_for_each(|filled| filled.publish(domain))?;
        self.absorbed
            .borrow()
            .iter()
            .map(|other| &**other)
            .chain([context])
            .try_for_each(|it| self.join(it, domain))
    }

    fn join(&self, context: &Context, domain: &Domain) -> Result<(), Error> {
        // A thread that runs on may yet be given a function of a later program, and must find its storage then.
        let has_table = !std::ptr::eq(domain, Domain::process()) || domain.storage_table().is_some();
        // SAFETY: the domain is the process's, or this state's, which frees its contexts with it.
        (has_table && unsafe { context.join(domain) }).then_some(()).ok_or(Error::OutOfMemory)
    }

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
                self.departed.take().iter_mut().for_each(|loaded| loaded.end(context, false));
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
    pub fn depart(&self, context: &Context, mut loaded: Loaded, may_own_heap: bool) -> Option<Loaded> {
        self.programs.set(self.programs.get() - 1);
        loaded.end(context, true);
        // Its code counts on its storage.
        if self.is_running() {
            self.departed.borrow_mut().push(loaded);
            return None;
        }
        loaded.end(context, false);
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
