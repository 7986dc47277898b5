//! The side stack: allocations that end when their function returns.
//!
//! A small one lies behind its descriptor and a large one on the C heap, so none strains the machine stack.

use super::arena::MOST_ROOM;
use super::descriptor::Kind;
use super::heap::shadow_room;
use super::{Descriptor, Pointer};
use crate::trap::{Cause, Fault, Outcome};
use crate::{Context, libc};

#[inline]
fn cost(size: usize) -> usize {
    size.saturating_add(2 * size_of::<Descriptor>())
}

impl Context {
    #[inline]
    pub(crate) fn alloca(&self, size: usize, align: usize) -> Outcome<Pointer> {
        let Some(budget) = self.local_budget.get().checked_sub(cost(size)) else {
            return Err(Fault::new(if cost(size) > Self::LOCAL_LIMIT {
                Cause::OutOfMemory
            } else {
                Cause::StackOverflow
            }));
        };
        let shadow = shadow_room(size);
        // The spare bytes keep one local's end from being the start of anything, and let an adapter move
        // whole words.
        let padded = (size + 1).next_multiple_of(16);
        let is_inline = align <= 16 && shadow + padded <= MOST_ROOM;
        let descriptor = self.descriptor(if is_inline { shadow + padded } else { shadow })?;
        let base = if is_inline {
            descriptor.room_start() + shadow
        } else {
            libc::aligned_alloc(align.max(16), padded) as usize
        };
        if base == 0 {
            self.arena.recycle(descriptor);
            return Err(Fault::OUT_OF_MEMORY);
        }
        self.local_budget.set(budget);
        descriptor.link.set(self.locals.len());
        let local = self.start(descriptor, Kind::Local, base, size);
        self.locals.push(Some(descriptor)).inspect_err(|_| self.release(descriptor))?;
        Ok(local)
    }

    /// Ends a local, or a slice that the host lent.
    #[inline]
    fn release(&self, local: &'static Descriptor) {
        let (base, is_owned) = (local.base.get(), local.kind.get() == Kind::Local);
        if !is_owned && local.prefix_end() != local.end() {
            local.clear_unset();
        }
        self.end(local);
        if is_owned {
            self.local_budget.set(self.local_budget.get() + cost(local.size.get()));
            if base.wrapping_sub(local.room_start()) >= local.room() {
                // SAFETY: `alloca` took the block from the C library, and its pointers have ended.
                unsafe { libc::free(base as *mut u8) };
            }
        }
    }

    /// The mark that a frame which starts now must be left with.
    #[inline]
    pub fn frame_mark(&self) -> usize {
        self.locals.len()
    }

    /// Ends the stack allocations and loans made since the mark.
    #[inline]
    pub fn leave_frame(&self, mark: usize) {
        while self.locals.len() > mark {
            if let Some(Some(local)) = self.locals.pop() {
                self.release(local);
            }
        }
    }

    pub(crate) fn end_local(&self, pointer: Pointer, mark: usize) -> Outcome {
        let local = pointer.live()?;
        let position = local.link.get();
        let is_ours = matches!(self.locals.get(position), Some(Some(held)) if core::ptr::eq(held, local));
        if local.kind.get() != Kind::Local
            || pointer.address != local.base.get()
            || position < mark
            || !is_ours
        {
            return Err(Fault::at(Cause::BadLifetimeEnd, pointer));
        }
        self.locals.set(position, None);
        self.release(local);
        while self.locals.len() > mark && matches!(self.locals.last(), Some(None)) {
            self.locals.pop();
        }
        if self.locals.is_full() {
            self.compact(mark)?;
        }
        Ok(())
    }

    /// Closes the gaps in the running frame, so that a loop which ends its locals out of order stays small.
    #[cold]
    fn compact(&self, mark: usize) -> Outcome {
        let mut kept = mark;
        for local in (mark..self.locals.len()).filter_map(|position| self.locals.get(position).flatten()) {
            local.link.set(kept);
            self.locals.set(kept, Some(local));
            kept += 1;
        }
        while self.locals.len() > kept {
            self.locals.pop();
        }
        self.locals.reserve(kept - mark)
    }
}
