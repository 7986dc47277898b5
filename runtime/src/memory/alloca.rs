//! Starting and ending locals and loans, where generated code does not do so by itself.

use core::ptr;

use super::header::{Kind, flag};
use super::locals::{ALIGN, BODILESS, CLASSES, Local, Locals, SMALL, SMALL_CLASSES, class_of};
use super::planes::Planes;
use super::state::{self, UNSET};
use super::{Index, Pointer};
use crate::Context;
use crate::pages::{self, PAGE};
use crate::trap::{Cause, Fault, Outcome};

/// How much is mapped at once for small bodies.
const REGION: usize = 256 << 10;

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
            let cause = if size >= Locals::LIMIT { Cause::OutOfMemory } else { Cause::StackOverflow };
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

    /// See [`crate::Routine::HandOver`].
    pub(crate) fn hand_over(&self, size: usize) -> Outcome<Pointer> {
        self.end_handover();
        let pointer = self.alloca(size, ALIGN)?;
        self.locals.handover.set(self.locals.newest.get().map(|local| local.unlink(&self.locals.newest)));
        Ok(pointer)
    }

    #[inline]
    fn end_handover(&self) {
        if let Some(local) = self.locals.handover.take() {
            self.release(local);
        }
    }

    /// A record whose body holds unset zeros.
    #[cold]
    fn new_local(&self, class: usize, capacity: usize) -> Outcome<&'static Local> {
        if let Some(carved) = self.locals.carved.get(class) {
            let total = Some(carved.get() + size_of::<Local>() + 3 * capacity)
                .filter(|&total| total <= Locals::LIMIT);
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
        self.index_in_use()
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
        let is_reusable = local.close();
        if is_reusable && local.class != BODILESS {
            self.locals.keep(local)
        } else {
            self.release_slowly(local, is_reusable)
        }
    }

    #[cold]
    fn release_slowly(&self, local: &'static Local, is_reusable: bool) {
        let [start, capacity] = local.body.get();
        if local.class == BODILESS {
            local.header.await_holds();
            // SAFETY: `new_local` mapped the body, and its allocation has ended.
            unsafe { pages::unmap(start, 3 * capacity) };
            is_reusable.then(|| self.locals.keep(local));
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
    #[inline(always)]
    pub fn leave_call(&self, mark: usize) {
        if self.frame_mark() != mark {
            self.end_since(mark);
        }
    }

    #[inline(never)]
    fn end_since(&self, mark: usize) {
        self.leave_frame(mark);
        self.end_handover();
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
