//! Programs that may hold each other's pointers. They share one lock and one heap.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::lock_api::ReentrantMutex;
use parking_lot::{Mutex, RawMutex};
use runtime::{Context, Domain, OwnedContext};

use super::slots::Filled;
use super::statics::Statics;
use super::thread::Numbered;
use crate::Error;

/// Up to this many live blocks, every trap is followed by a collection.
const SMALL_HEAP: isize = 1024;
/// In a larger heap, this many bytes that a trap leaves, or that a collection reads, count as one more block.
const BLOCK_WEIGHT: isize = 1024;

/// How many contexts are kept for later groups, which would otherwise wait for the kernel's pages.
const MOST_IDLE: usize = 64;
static IDLE: Mutex<Vec<OwnedContext>> = Mutex::new(Vec::new());

pub struct Group {
    /// The group that this one became a part of. Set under the lock.
    merged_into: OnceLock<Arc<Group>>,
    /// Whether it has had memory that a later call could regain from a number.
    has_heap: AtomicBool,
    state: ReentrantMutex<RawMutex, Numbered, State>,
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
    /// Whether that table is in use. A single instance's slots are a table by themselves.
    has_table: Cell<bool>,
    /// The number of calls that are running, all on one thread.
    depth: Cell<u32>,
    pub programs: Cell<u32>,
    /// Programs that were dropped while their code might be on the stack.
    departed: RefCell<Vec<Statics>>,
    /// Blocks that calls which trapped have left since the last collection.
    suspects: Cell<isize>,
    /// The bytes that the last one has read.
    read: Cell<isize>,
}

// SAFETY: the state, and all the memory that its context can reach, is used only under the group's lock.
unsafe impl Send for State {}

impl Group {
    pub fn new(heap_limit: usize, meets_c: bool) -> Result<Arc<Group>, Error> {
        let context = if meets_c {
            OwnedContext::in_process()
        } else {
            IDLE.lock().pop().or_else(OwnedContext::isolated)
        };
        let (context, domain) = (context.ok_or(Error::OutOfMemory)?, Box::new(Domain::new()));
        context.set_heap_budget(heap_limit);
        if !meets_c {
            // SAFETY: the domain is new, and the state frees the context with it.
            unsafe { context.join_alone(&domain) };
        }
        let state = State {
            context: RefCell::new(Some(context)),
            absorbed: RefCell::default(),
            domain,
            slots: RefCell::default(),
            has_table: Cell::new(false),
            depth: Cell::new(0),
            programs: Cell::new(0),
            departed: RefCell::default(),
            suspects: Cell::new(0),
            read: Cell::new(0),
        };
        Ok(Arc::new(Group {
            merged_into: OnceLock::new(),
            has_heap: AtomicBool::new(false),
            state: ReentrantMutex::new(state),
        }))
    }

    /// The group that this one is now a part of.
    #[inline]
    pub fn head(self: &Arc<Self>) -> &Arc<Group> {
        let mut group = self;
        while let Some(next) = group.merged_into.get() {
            std::hint::cold_path();
            group = next;
        }
        group
    }

    /// Runs `work` under the lock of the group's head.
    #[inline(always)]
    pub fn with<R>(self: &Arc<Self>, work: impl FnOnce(&State, &Context) -> R) -> R {
        loop {
            let head = self.head();
            let state = head.state.lock();
            if let Some(context) = &*state.context.borrow() {
                let result = work(&state, context);
                if context.heap_blocks() != 0 || context.is_in_process() {
                    head.has_heap.store(true, Ordering::Relaxed);
                }
                return result;
            }
        }
    }

    /// Like [`Self::with`], if this thread has the lock already.
    pub fn if_held<R>(self: &Arc<Self>, work: impl FnOnce(&Context) -> R) -> Option<R> {
        self.head().state.is_owned_by_current_thread().then(|| self.with(|_, context| work(context)))
    }

    #[inline]
    pub fn has_heap(self: &Arc<Self>) -> bool {
        self.head().has_heap.load(Ordering::Relaxed)
    }

    /// Takes over the blocks that a call without the lock has left in its context.
    pub fn adopt(self: &Arc<Self>, other: OwnedContext) -> Result<(), Error> {
        self.with(|state, context| {
            self.head().has_heap.store(true, Ordering::Relaxed);
            state.absorbed.borrow_mut().push(other);
            state.move_to(context, context.is_in_process())
        })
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
            let (our_slots, their_slots) = (state.filled(), gone.filled());
            if their_slots.iter().any(|one| our_slots.iter().any(|other| one.clashes_with(other))) {
                return Err(Error::SharedCode);
            }
            let is_in_process =
                |state: &State| state.context.borrow().as_ref().is_some_and(|it| it.is_in_process());
            let meets_c = is_in_process(&state) || is_in_process(&gone);
            if meets_c {
                our_slots.iter().chain(&their_slots).try_for_each(Filled::claim_in_process)?;
            }
            let _ = theirs.merged_into.set(ours.clone());
            ours.has_heap.fetch_or(theirs.has_heap.load(Ordering::Relaxed), Ordering::Relaxed);
            state.absorbed.borrow_mut().extend(gone.context.take().into_iter().chain(gone.absorbed.take()));
            state.programs.set(state.programs.get() + gone.programs.get());
            state.slots.borrow_mut().extend(gone.slots.take());
            return ours.with(|state, context| {
                state.absorbed.borrow().iter().for_each(|other| context.adopt_thread_locals(other));
                state.move_to(context, meets_c)
            });
        }
    }
}

impl State {
    fn filled(&self) -> Vec<Arc<Filled>> {
        self.slots.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    fn domain(&self, is_in_process: bool) -> &Domain {
        if is_in_process { Domain::process() } else { &self.domain }
    }

    /// Gives a new instance's slots to the group. Gives the address of a table that has them, and all earlier ones.
    pub fn publish(&self, context: &Context, filled: &Arc<Filled>) -> Result<usize, Error> {
        let (is_in_process, is_first) = (context.is_in_process(), self.slots.borrow().capacity() == 0);
        let mut slots = self.slots.borrow_mut();
        if slots.len() == slots.capacity() {
            slots.retain(|filled| filled.strong_count() != 0);
        }
        slots.push(Arc::downgrade(filled));
        drop(slots);
        if is_first && !is_in_process {
            // SAFETY: until the group has another instance, only this one's code runs in it.
            unsafe { context.serve(filled.as_table(), None) };
            return Ok(filled.as_table());
        } else if !self.has_table.get() {
            self.move_to(context, is_in_process)?;
        } else {
            is_in_process.then(|| filled.claim_in_process()).transpose()?;
            filled.publish(self.domain(is_in_process))?;
        }
        self.domain(is_in_process).storage_table().map(|table| table as usize).ok_or(Error::OutOfMemory)
    }

    /// Lets the group exchange pointers with C, and so with all else that does.
    #[inline]
    pub fn join_process(&self, context: &Context) -> Result<(), Error> {
        if context.is_in_process() { Ok(()) } else { self.move_to(context, true) }
    }

    /// Has all contexts use the table and the index of a domain.
    fn move_to(&self, context: &Context, is_in_process: bool) -> Result<(), Error> {
        let (domain, filled) = (self.domain(is_in_process), self.filled());
        filled.iter().filter(|_| is_in_process).try_for_each(Filled::claim_in_process)?;
        domain.storage_table().ok_or(Error::OutOfMemory)?;
        filled.iter().try_for_each(|filled| filled.publish(domain))?;
        self.has_table.set(true);
        // SAFETY: the domain is the process's, or this state's, which frees its contexts with it.
        let has_joined =
            self.each_context(context, |contexts| contexts.iter().all(|it| unsafe { it.join(domain) }));
        has_joined.then_some(()).ok_or(Error::OutOfMemory)
    }

    pub fn each_context<R>(&self, own: &Context, work: impl FnOnce(&[&Context]) -> R) -> R {
        let absorbed = self.absorbed.borrow();
        work(&absorbed.iter().map(|other| &**other).chain([own]).collect::<Vec<_>>())
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.depth.get() != 0
    }

    /// Runs a call, and cleans up after the outermost one.
    #[inline(always)]
    pub fn running<R, E>(&self, context: &Context, call: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        let (blocks, budget) = (context.heap_blocks(), context.heap_budget());
        self.depth.set(self.depth.get() + 1);
        let result = call();
        self.depth.set(self.depth.get() - 1);
        if !self.is_running() {
            if result.is_err() {
                let weight = (budget - context.heap_budget()).max(0) / BLOCK_WEIGHT;
                self.collect_after_trap(context, context.heap_blocks() - blocks + weight);
            }
            if !self.departed.borrow().is_empty() {
                self.end_departed(context);
            }
        }
        result
    }

    #[cold]
    fn end_departed(&self, context: &Context) {
        self.departed.take().iter_mut().for_each(|statics| statics.end(context, false));
    }

    /// In a large heap, collections are spaced out so that each trap pays a constant share.
    #[cold]
    fn collect_after_trap(&self, context: &Context, left: isize) {
        if context.heap_blocks() == 0 && self.absorbed.borrow().is_empty() {
            return;
        }
        // A call that made no block may still have held the last pointer to an old one.
        self.suspects.set(self.suspects.get() + left.max(1));
        let cost = context.heap_blocks() + self.read.get() / BLOCK_WEIGHT;
        if self.suspects.get() * 8 > (cost - SMALL_HEAP).max(0) {
            self.collect(context, false);
        }
    }

    /// Frees the heap blocks that nothing leads to, or all. No call is running.
    pub fn collect(&self, context: &Context, all: bool) {
        self.suspects.set(0);
        let absorbed = self.absorbed.borrow();
        self.read.set(context.collect(absorbed.iter().map(|other| &**other).chain([context]), all) as isize);
    }

    /// Gives back a program's code and storage if they can be freed now.
    pub fn depart(&self, context: &Context, mut statics: Statics, may_own_heap: bool) -> Option<Statics> {
        self.programs.set(self.programs.get() - 1);
        statics.end(context, true);
        // Its code counts on its storage.
        if self.is_running() {
            self.departed.borrow_mut().push(statics);
            return None;
        }
        statics.end(context, false);
        if may_own_heap && self.programs.get() != 0 {
            self.collect(context, false);
        }
        Some(statics)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        let Some(context) = self.context.take() else { return };
        if context.heap_blocks() != 0 || !self.absorbed.borrow().is_empty() {
            self.collect(&context, true);
        }
        let mut idle = IDLE.lock();
        if context.is_reusable() && self.absorbed.borrow().is_empty() && idle.len() < MOST_IDLE {
            idle.push(context);
        }
    }
}
