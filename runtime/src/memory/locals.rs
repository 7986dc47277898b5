//! Allocations that end when their function returns, and slices that the host lends for a call.
//!
//! A local's bytes and planes lie in a *body* outside the machine stack. Bodies are reused by size, and come from
//! the kernel, so a signal handler may make locals wherever it interrupts.

use core::cell::Cell;
use core::iter::successors;

use super::header::{Kind, SmallSink, flag};
use super::planes::{HUGE, Planes};
use super::state::{self, UNSET};
use super::{Authority, Header, Index, Pointer};
use crate::Context;
use crate::pages::{self, PAGE};
use crate::trap::{Cause, Fault, Outcome};

/// Bodies up to this size come in steps of [`ALIGN`], and larger ones in four steps for each doubling.
const SMALL: usize = 256;
/// Every local lies on a multiple of this.
const ALIGN: usize = 16;
/// The class of records without a body of their own: loans, and locals that are too large to keep one.
const BODILESS: usize = 0;
const CLASSES: usize = class_of(HUGE).0 + 1;
/// How much is mapped at once for small bodies.
const REGION: usize = 256 << 10;

/// The class and capacity of the bodies that hold so many bytes, at least one.
#[inline(always)]
const fn class_of(len: usize) -> (usize, usize) {
    if len <= SMALL {
        return (len.div_ceil(ALIGN), len.next_multiple_of(ALIGN));
    }
    let shift = (len - 1).ilog2() - 2;
    let steps = len.div_ceil(1 << shift);
    (SMALL / ALIGN + 4 * (shift + 2 - SMALL.ilog2()) as usize + steps - 4, steps << shift)
}

type Link = Cell<Option<&'static Local>>;

/// The record of a local or a loan.
#[repr(C, align(16))]
struct Local {
    header: Header,
    /// Its neighbours among the live ones; or the next spare one.
    older: Link,
    newer: Link,
    /// How many the context had made before it.
    serial: Cell<usize>,
    /// Where its body starts, with its bytes, and how many it has room for. Its planes follow them.
    body: Cell<[usize; 2]>,
    class: usize,
    owner: *const Locals,
}

/// A context's locals and loans.
#[repr(C)]
pub struct Locals {
    /// How many were made so far. A frame's mark is what this was when it began.
    made: Cell<usize>,
    newest: Link,
    newest_loan: Link,
    /// Bytes that they may still take.
    budget: Cell<usize>,
    spare: [Link; CLASSES],
    /// What is left of the newest region.
    unused: Cell<[usize; 2]>,
    sink: SmallSink,
}

impl Locals {
    pub const fn new() -> Self {
        Locals {
            made: Cell::new(0),
            newest: Cell::new(None),
            newest_loan: Cell::new(None),
            budget: Cell::new(Context::LOCAL_LIMIT),
            spare: [const { Cell::new(None) }; _],
            unused: Cell::new([0; 2]),
            sink: SmallSink::new(),
        }
    }

    /// The authority of the loan at an address. Loans may overlap, so no index has them.
    pub(super) fn loan_at(&self, address: usize) -> Option<Authority> {
        successors(self.newest_loan.get(), |loan| loan.older.get())
            .find_map(|loan| loan.header.authority_at(address))
    }

    /// Gives up the spare bodies, which another index knows of.
    pub(crate) fn forget_spares(&self) {
        self.spare.iter().for_each(|first| first.set(None));
    }

    #[inline(always)]
    fn push(&self, newest: &Link, local: &'static Local) {
        local.serial.set(self.made.replace(self.made.get() + 1));
        local.newer.set(None);
        local.older.set(newest.replace(Some(local)));
        if let Some(older) = local.older.get() {
            older.newer.set(Some(local));
        }
    }

    #[inline(always)]
    fn keep(&self, local: &'static Local) {
        local.older.set(self.spare[local.class % CLASSES].replace(Some(local)));
    }
}

#[inline(always)]
fn cost(size: usize) -> usize {
    size.saturating_add(2 * size_of::<Local>())
}

impl Context {
    #[inline(always)]
    pub(crate) fn alloca(&self, size: usize, align: usize) -> Outcome<Pointer> {
        let Some(budget) = self.locals.budget.get().checked_sub(cost(size)) else {
            let is_hopeless = cost(size) > Self::LOCAL_LIMIT;
            return Err(Fault::new(if is_hopeless { Cause::OutOfMemory } else { Cause::StackOverflow }));
        };
        // A spare byte keeps one local's end from being the start of anything.
        let (class, capacity) = class_of(size + 1 + align.saturating_sub(ALIGN));
        let spare = self
            .locals
            .spare
            .get(class)
            .and_then(|first| first.get().inspect(|local| first.set(local.older.get())));
        let (local, is_new) = match spare {
            Some(local) => (local, false),
            None => (self.new_local(class, capacity).ok_or(Fault::OUT_OF_MEMORY)?, true),
        };
        let start = local.body.get()[0];
        let (base, len) = ((start + align - 1) & !(align - 1), size.next_multiple_of(ALIGN));
        let planes = Planes { start: base + capacity, capacity };
        if !is_new {
            // SAFETY: the body has room for the bytes and their states, and is not in use.
            unsafe {
                state::fill(base, 0, len);
                state::fill(planes.start, UNSET, len);
            }
        }
        planes.attach(&local.header, base);
        self.locals.budget.set(budget);
        self.locals.push(&self.locals.newest, local);
        Ok(local.header.open(Kind::Local, flag::ESCAPED, base, size, self.caller.get() as u32))
    }

    /// A record whose body holds unset zeros.
    #[cold]
    fn new_local(&self, class: usize, capacity: usize) -> Option<&'static Local> {
        let (local, start) = if class < CLASSES {
            let start = self.carve(size_of::<Local>() + (3 * capacity).max(Index::SPACING))?;
            (self.write_record(start, class), start + size_of::<Local>())
        } else {
            (self.bodiless()?, pages::map(3 * capacity)?)
        };
        // SAFETY: the body is new. A mapping of its own has a capacity of whole pages.
        unsafe {
            if class < CLASSES || !pages::fill_lazily(start + capacity, capacity, UNSET) {
                state::fill(start + capacity, UNSET, capacity);
            }
        }
        self.give_body(local, [start, capacity])
    }

    fn give_body(&self, local: &'static Local, [start, capacity]: [usize; 2]) -> Option<&'static Local> {
        local.body.set([start, capacity]);
        self.index()
            .map_or(Some(local), |index| index.insert(&local.header, start, capacity).and(Some(local)))
    }

    /// Zeroed bytes that last as long as the context.
    fn carve(&self, len: usize) -> Option<usize> {
        let [mut start, mut end] = self.locals.unused.get();
        if len > REGION / 4 {
            return self.pool.mappings.add(len);
        } else if end - start < len {
            start = self.pool.mappings.add(REGION - PAGE)?;
            end = start + REGION - PAGE;
        }
        self.locals.unused.set([start + len, end]);
        Some(start)
    }

    fn write_record(&self, at: usize, class: usize) -> &'static Local {
        let (older, newer, serial, body) = Default::default();
        let local =
            Local { header: Header::blank(at), older, newer, serial, body, class, owner: &self.locals };
        // SAFETY: callers have carved room for it, which is aligned.
        unsafe {
            (at as *mut Local).write(local);
            &*(at as *const Local)
        }
    }

    fn new_record(&self, class: usize) -> Option<&'static Local> {
        self.carve(size_of::<Local>()).map(|at| self.write_record(at, class))
    }

    #[inline]
    fn bodiless(&self) -> Option<&'static Local> {
        let first = &self.locals.spare[BODILESS];
        first.get().inspect(|local| first.set(local.older.get())).or_else(|| self.new_record(BODILESS))
    }

    /// Lends initialised bytes until [`Self::leave_call`]. `None` if memory ran out.
    ///
    /// # Safety
    /// Until then the bytes stay readable, and writable if so stated, and nothing else writes to them.
    #[inline]
    pub unsafe fn lend(&self, address: usize, len: usize, writable: bool) -> Option<Pointer> {
        let loan = self.bodiless()?;
        loan.header.use_sink(&self.locals.sink);
        self.locals.push(&self.locals.newest_loan, loan);
        let flags = flag::PLAIN | flag::ESCAPED | if writable { 0 } else { flag::READ_ONLY };
        Some(loan.header.open(Kind::Lent, flags, address, len, 0))
    }

    /// Ends a local that is no longer among the live ones.
    #[inline(always)]
    fn release(&self, local: &'static Local) {
        self.locals.budget.set(self.locals.budget.get() + cost(local.header.size()));
        let has_future = local.header.close();
        if has_future && local.class != BODILESS {
            self.locals.keep(local)
        } else {
            self.release_slowly(local, has_future)
        }
    }

    #[cold]
    fn release_slowly(&self, local: &'static Local, has_future: bool) {
        let [start, capacity] = local.body.get();
        if local.class == BODILESS {
            // SAFETY: `new_local` mapped the body, and its allocation has ended.
            unsafe { pages::unmap(start, 3 * capacity) };
            has_future.then(|| self.locals.keep(local));
        } else if let Some(heir) =
            self.new_record(local.class).and_then(|heir| self.give_body(heir, [start, capacity]))
        {
            self.locals.keep(heir);
        }
    }

    /// The mark that a frame which starts now must be left with.
    #[inline]
    pub fn frame_mark(&self) -> usize {
        self.locals.made.get()
    }

    /// Ends the locals made since the mark.
    #[inline(always)]
    pub(crate) fn leave_frame(&self, mark: usize) {
        while let Some(local) = self.locals.newest.get().filter(|local| local.serial.get() >= mark) {
            self.locals.newest.set(local.older.get());
            self.release(local);
        }
    }

    /// Ends the locals and the loans made since the mark.
    #[inline]
    pub fn leave_call(&self, mark: usize) {
        if self.frame_mark() == mark {
            return;
        }
        self.leave_frame(mark);
        while let Some(loan) = self.locals.newest_loan.get().filter(|loan| loan.serial.get() >= mark) {
            self.locals.newest_loan.set(loan.older.get());
            loan.header.close().then(|| self.locals.keep(loan));
        }
    }

    #[inline(always)]
    pub(crate) fn end_local(&self, pointer: Pointer, mark: usize) -> Outcome {
        let header = pointer.authority.header();
        let is_start =
            header.kind() == Kind::Local && header.base.get() == pointer.address && header.holds(pointer, 0);
        // SAFETY: the header of a local starts its record.
        let local = is_start.then(|| unsafe { &*(header.address() as *const Local) });
        let Some(local) = local.filter(|it| core::ptr::eq(it.owner, &self.locals) && it.serial.get() >= mark)
        else {
            return pointer.live().and(Err(Fault::at(Cause::BadLifetimeEnd, pointer)));
        };
        // The newest one's link to a newer one may be out of date.
        let is_newest = self.locals.newest.get().is_some_and(|newest| core::ptr::eq(newest, local));
        let (older, newer) = (local.older.get(), local.newer.get().filter(|_| !is_newest));
        newer.map_or(&self.locals.newest, |newer| &newer.older).set(older);
        older.inspect(|older| older.newer.set(newer));
        self.release(local);
        Ok(())
    }
}
