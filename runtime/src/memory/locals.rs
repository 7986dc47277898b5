//! Allocations that end when their function returns, and slices that the host lends for a call.
//!
//! A local's bytes and planes lie in a *body* outside the machine stack. Bodies are reused by size, and come from
//! the kernel, so a signal handler may make locals wherever it interrupts. It may also jump out from there: a record
//! is changed only while it is in no list, so the worst is that one is lost.

use core::cell::Cell;
use core::iter::successors;
use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::{Ordering, compiler_fence};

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
const SMALL_CLASSES: usize = class_of(SMALL).0 + 1;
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

/// The record of a local or a loan. The live ones form a list, and the spare ones of each class another.
///
/// A spare record of a small local keeps its base and planes. To start one, generated code takes it from
/// [`Locals::spare_list`], gives it the next serial, clears its bytes and states, writes its header's end, site and
/// [`Self::LIVE`], and makes it the newest. To end the newest, it unlinks it, steps the end and the authority down by
/// a generation, clears the kind, and makes it spare.
#[repr(C, align(16))]
pub struct Local {
    header: Header,
    /// The next older live one, or the next spare one.
    older: Link,
    /// Out of date in the newest one.
    newer: Link,
    /// How many the context had made before it.
    serial: Cell<usize>,
    /// That of its live allocation, or of the next one.
    authority: Cell<usize>,
    /// Where it goes when it ends, if it is small; else null.
    spare_list: *const Link,
    /// Where its body starts, with its bytes, and how many it has room for. Its planes follow them.
    body: Cell<[usize; 2]>,
    class: usize,
    owner: *const Locals,
}

impl Local {
    /// Where generated code finds the next older one, or the next spare one.
    pub const OLDER: usize = offset_of!(Self, older);
    /// Where it finds the next newer one.
    pub const NEWER: usize = offset_of!(Self, newer);
    /// Where it finds the serial.
    pub const SERIAL: usize = offset_of!(Self, serial);
    /// Where it finds the authority.
    pub const AUTHORITY: usize = offset_of!(Self, authority);
    /// Where it finds the address of the spare list, or 0.
    pub const SPARE_LIST: usize = offset_of!(Self, spare_list);
    /// The mask, kind and flags of one that has just started.
    pub const LIVE: u32 = u32::from_le_bytes([0xff, 0xff, Kind::Local as u8, flag::ESCAPED]);

    fn new(at: usize, class: usize, owner: *const Locals, spare_list: *const Link) -> Self {
        let ((older, newer, serial, body), header) = (Default::default(), Header::blank(at));
        Local {
            header,
            older,
            newer,
            serial,
            authority: Cell::new(at + Authority::FIRST_GENERATION),
            spare_list,
            body,
            class,
            owner,
        }
    }

    #[inline(always)]
    fn link_first(&'static self, list: &Link) {
        self.older.set(list.get());
        compiler_fence(Ordering::SeqCst);
        list.set(Some(self));
    }

    #[inline(always)]
    fn unlink(&'static self, from: &Link) -> &'static Self {
        from.set(self.older.get());
        compiler_fence(Ordering::SeqCst);
        self
    }

    /// Ends it, and tells whether it may be used again.
    #[inline(always)]
    fn close(&self) -> bool {
        self.header.close();
        self.authority.replace(self.authority.get() - Authority::GENERATION) >= Authority::LAST_BUT_ONE
    }

    #[inline(always)]
    fn open(&self, kind: Kind, flags: u8, base: usize, size: usize, site: u32) -> Pointer {
        self.header.open_as(Authority(self.authority.get()).generation(), kind, flags, [base, size], site)
    }
}

const _: () =
    assert!(Header::KIND == Header::MASK + 2 && Header::FLAGS == Header::MASK + 3, "see `Local::LIVE`");

/// A context's locals and loans.
#[repr(C)]
pub struct Locals {
    /// One more than how many were made so far. A frame's mark is what this was when it began.
    made: Cell<usize>,
    newest: Link,
    spare: [Link; CLASSES],
    newest_loan: Link,
    /// Bytes that those which are not small may still take.
    budget: Cell<usize>,
    /// Bytes that the records of each small class take. None is added while one is spare.
    carved: [Cell<usize>; SMALL_CLASSES],
    /// What is left of the newest region.
    unused: Cell<[usize; 2]>,
    /// Stands below all live ones, and is older than every mark.
    bottom: Local,
    sink: SmallSink,
}

impl Locals {
    /// Where generated code finds the next serial, which is also the mark of a frame that starts.
    pub const MADE: usize = offset_of!(Self, made);
    /// Where it finds the newest live [`Local`]. There always is one.
    pub const NEWEST: usize = offset_of!(Self, newest);

    /// Where it finds the first spare [`Local`] for so many bytes, fewer than 256, and how far past those their
    /// states lie.
    pub fn spare_list(size: usize) -> (usize, usize) {
        let (class, capacity) = class_of(size + 1);
        (offset_of!(Self, spare) + class * size_of::<Link>(), capacity)
    }

    /// [`Self::begin`] must follow, once they are in place.
    pub(crate) fn new() -> Self {
        Locals {
            made: Cell::new(1),
            newest: Cell::new(None),
            spare: [const { Cell::new(None) }; _],
            newest_loan: Cell::new(None),
            budget: Cell::new(Context::LOCAL_LIMIT),
            carved: Default::default(),
            unused: Cell::new([0; 2]),
            bottom: Local { authority: Cell::new(0), ..Local::new(0, BODILESS, ptr::null(), ptr::null()) },
            sink: SmallSink::new(),
        }
    }

    pub(crate) fn begin(&'static self) {
        self.newest.set(Some(&self.bottom));
    }

    /// The authority of the loan at an address. Loans may overlap, so no index has them.
    pub(super) fn loan_at(&self, address: usize) -> Option<Authority> {
        successors(self.newest_loan.get(), |loan| loan.older.get())
            .find_map(|loan| loan.header.authority_at(address))
    }

    /// Gives up the spare bodies, which another index knows of.
    pub(crate) fn forget_spares(&self) {
        self.spare.iter().for_each(|first| first.set(None));
        self.carved.iter().for_each(|carved| carved.set(0));
    }

    #[inline(always)]
    fn push(&self, newest: &Link, local: &'static Local) {
        local.serial.set(self.made.replace(self.made.get() + 1));
        if let Some(older) = newest.get() {
            older.newer.set(Some(local));
        }
        local.link_first(newest);
    }

    #[inline(always)]
    fn keep(&self, local: &'static Local) {
        local.link_first(&self.spare[local.class % CLASSES]);
    }
}

fn cost(size: usize) -> usize {
    size.saturating_add(SMALL)
}

impl Context {
    #[inline(always)]
    pub(crate) fn alloca(&self, size: usize, align: usize) -> Outcome<Pointer> {
        // A spare byte keeps one local's end from being the start of anything.
        let room =
            if align <= ALIGN { size.saturating_add(1) } else { size.saturating_add(align).max(SMALL + 1) };
        if room > SMALL {
            let cause = if size >= Self::LOCAL_LIMIT { Cause::OutOfMemory } else { Cause::StackOverflow };
            self.locals.budget.get().checked_sub(cost(size)).ok_or(Fault::new(cause))?;
        }
        let (class, capacity) = class_of(room);
        let spare =
            self.locals.spare.get(class).and_then(|first| first.get().map(|local| local.unlink(first)));
        let (local, is_new) = match spare {
            Some(local) => (local, false),
            None => (self.new_local(class, capacity)?, true),
        };
        if room > SMALL {
            self.locals.budget.set(self.locals.budget.get() - cost(size));
        }
        let (base, len) = ((local.body.get()[0] + align - 1) & !(align - 1), size.next_multiple_of(ALIGN));
        let planes = Planes { start: base + capacity, capacity };
        if !is_new {
            // SAFETY: the body has room for the bytes and their states, and is not in use.
            unsafe {
                state::fill(base, 0, len);
                state::fill(planes.start, UNSET, len);
            }
        }
        planes.attach(&local.header, base);
        let pointer = local.open(Kind::Local, flag::ESCAPED, base, size, self.caller.get() as u32);
        self.locals.push(&self.locals.newest, local);
        Ok(pointer)
    }

    /// A record whose body holds unset zeros.
    #[cold]
    fn new_local(&self, class: usize, capacity: usize) -> Outcome<&'static Local> {
        if let Some(carved) = self.locals.carved.get(class) {
            let total = Some(carved.get() + size_of::<Local>() + 3 * capacity)
                .filter(|&total| total <= Self::LOCAL_LIMIT);
            carved.set(total.ok_or(Fault::new(Cause::StackOverflow))?);
        }
        self.with_new_body(class, capacity).ok_or(Fault::OUT_OF_MEMORY)
    }

    fn with_new_body(&self, class: usize, capacity: usize) -> Option<&'static Local> {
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
        Planes { start: start + capacity, capacity }.attach(&local.header, start);
        local.header.base.set(start);
        local.header.end.set(start + local.authority.get());
        self.index()
            .map_or(Some(local), |index| index.insert(&local.header, start, capacity).and(Some(local)))
    }

    /// Zeroed bytes that last as long as the context.
    fn carve(&self, len: usize) -> Option<usize> {
        let [mut start, mut end] = self.locals.unused.get();
        if len > REGION / 4 {
            return self.pool.mappings.add(len);
        } else if !(len..=REGION).contains(&end.wrapping_sub(start)) {
            start = self.pool.mappings.add(REGION - PAGE)?;
            end = start + REGION - PAGE;
        }
        self.locals.unused.set([start + len, end]);
        Some(start)
    }

    fn write_record(&self, at: usize, class: usize) -> &'static Local {
        let spare_list =
            if (1..SMALL_CLASSES).contains(&class) { &self.locals.spare[class] } else { ptr::null() };
        let local = Local::new(at, class, &self.locals, spare_list);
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
        first.get().map(|local| local.unlink(first)).or_else(|| self.new_record(BODILESS))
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
        Some(loan.open(Kind::Lent, flags, address, len, 0))
    }

    /// Ends a local that is no longer among the live ones.
    #[inline(always)]
    fn release(&self, local: &'static Local) {
        if local.spare_list.is_null() {
            self.locals.budget.set(self.locals.budget.get() + cost(local.header.size()));
        }
        let has_future = local.close();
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
        while let Some(local) = self.locals.newest.get().filter(|local| local.serial.get() >= mark.max(1)) {
            self.release(local.unlink(&self.locals.newest));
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
            loan.unlink(&self.locals.newest_loan).close().then(|| self.locals.keep(loan));
        }
    }

    #[inline(always)]
    pub(crate) fn end_local(&self, pointer: Pointer, mark: usize) -> Outcome {
        let header = pointer.authority.header();
        let is_start =
            header.kind() == Kind::Local && header.base.get() == pointer.address && header.holds(pointer, 0);
        // SAFETY: the header of a local starts its record.
        let local = is_start.then(|| unsafe { &*(header.address() as *const Local) });
        let Some(local) = local.filter(|it| ptr::eq(it.owner, &self.locals) && it.serial.get() >= mark)
        else {
            return pointer.live().and(Err(Fault::at(Cause::BadLifetimeEnd, pointer)));
        };
        // The newest one's link to a newer one may be out of date.
        let is_newest = self.locals.newest.get().is_some_and(|newest| ptr::eq(newest, local));
        let (older, newer) = (local.older.get(), local.newer.get().filter(|_| !is_newest));
        older.inspect(|older| older.newer.set(newer));
        self.release(local.unlink(newer.map_or(&self.locals.newest, |newer| &newer.older)));
        Ok(())
    }
}
