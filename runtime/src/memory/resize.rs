//! Carrying a block's state over to the block that `realloc` made of it.
//!
//! Tables move with `realloc` too, so that growing a block in small steps costs no more than it does in C.

use core::cell::Cell;
use core::ptr;

use super::Descriptor;
use super::cells::{Fragment, Record};
use super::descriptor::flag;
use super::state::{DATA, SMALL, UNSET, is_authority};
use crate::libc;
use crate::trap::{Fault, Outcome};

/// Moves a table, if there is one, and zeroes what it gains.
fn move_table<T>(to: &Cell<*mut T>, from: &Cell<*mut T>, old_len: usize, new_len: usize) -> Outcome {
    if from.get().is_null() {
        return Ok(());
    }
    // SAFETY: the table came from the C library with `old_len` entries, and now has `new_len`.
    unsafe {
        let table = libc::realloc(from.get().cast(), new_len.max(1) * size_of::<T>()).cast::<T>();
        if table.is_null() {
            return Err(Fault::OUT_OF_MEMORY);
        }
        table.add(old_len.min(new_len)).write_bytes(0, new_len.saturating_sub(old_len));
        from.set(ptr::null_mut());
        to.set(table);
    }
    Ok(())
}

impl Descriptor {
    /// Takes over the state of `old`, whose bytes have moved here and must not be read there.
    pub(super) fn inherit(&self, old: &Descriptor) -> Outcome {
        let (base, kept) = (self.base.get(), self.size.get().min(old.size.get()));
        let prefix = (old.prefix_end() - old.base.get()).min(kept);
        let words = |block: &Descriptor| block.size.get().div_ceil(8);
        self.set(old.flags.get() & (flag::RECORDED | flag::FROM_C | flag::SCATTERED));
        if self.has_shadow() {
            self.use_shadow(self.room_start());
        }
        if prefix != 0 {
            self.set_data(base..base + prefix, false)?;
        }
        if let Some(from) = old.extra.get() {
            let to = self.extra()?;
            move_table::<Fragment>(&to.fragments, &from.fragments, old.size.get(), self.size.get())?;
            move_table::<Record>(&to.record_table, &from.record_table, words(old), words(self))?;
            if !to.record_table.get().is_null() {
                to.records.set((to.record_table.get() as usize).wrapping_sub(2 * base));
                self.erase_records(base + kept..base + kept.next_multiple_of(8));
            }
        }
        if old.has_shadow() {
            self.inherit_shadow(old, kept)
        } else if old.bitmap().is_some() {
            let set = |offset: &usize| {
                old.first_unset(old.base.get() + offset..old.base.get() + offset + 1).is_none()
            };
            (prefix..kept)
                .filter(set)
                .try_for_each(|offset| self.set_data(base + offset..base + offset + 1, false))
        } else {
            Ok(())
        }
    }

    fn inherit_shadow(&self, old: &Descriptor, kept: usize) -> Outcome {
        let (base, whole) = (self.base.get(), kept.next_multiple_of(8));
        match old.extra.get().filter(|from| self.size.get() > SMALL && !from.shadow.get().is_null()) {
            Some(from) => {
                let to = self.extra()?;
                let len = |block: &Descriptor| block.size.get().next_multiple_of(8);
                move_table(&to.shadow, &from.shadow, len(old), len(self))?;
                self.use_shadow(to.shadow.get() as usize);
            }
            None => {
                self.need_shadow()?;
                let original = old.shadow_of(old.base.get()..old.base.get() + whole);
                self.shadow_of(base..base + whole)
                    .iter()
                    .zip(original)
                    .for_each(|(copy, byte)| copy.set(byte.get()));
            }
        }
        if old.read_end.get() == 0 {
            self.close_prefix();
        }
        if kept != whole {
            // A pointer that the new end cuts has lost bytes for good.
            if is_authority(self.shadow_word(base + kept).get()) {
                self.fill_shadow(base + whole - 8..base + kept, DATA);
            }
            self.fill_shadow(base + kept..base + whole, UNSET);
        }
        Ok(())
    }
}
