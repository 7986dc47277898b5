//! Copying and filling bytes, with their initialised state and their authority.

use core::ptr;

use super::access::Intent;
use super::descriptor::flag;
use super::state::{Bytes, UNSET, is_authority, word_of};
use super::{Descriptor, Pointer};
use crate::Context;
use crate::trap::{Cause, Fault, Outcome};

impl Context {
    pub(crate) fn fill(&self, to: Pointer, byte: u8, len: usize, align: usize) -> Outcome {
        if len == 0 {
            return Ok(());
        }
        if let Some(allocation) = to.check(len, align, Intent::Write)? {
            allocation.set_data(to.span(len), true)?;
        }
        // SAFETY: the range was checked, or is C's.
        unsafe { ptr::write_bytes(to.address as *mut u8, byte, len) };
        Ok(())
    }

    /// `aligns` are those of the destination and the source.
    #[inline]
    pub(crate) fn copy(
        &self,
        to: Pointer,
        from: Pointer,
        len: usize,
        aligns: [usize; 2],
        may_overlap: bool,
    ) -> Outcome {
        if len == 0 {
            return Ok(());
        }
        let source = from.check(len, aligns[1], Intent::Read)?;
        let target = to.check(len, aligns[0], Intent::Write)?;
        if !may_overlap && to.address.abs_diff(from.address) < len && (source.is_some() || target.is_some()) {
            return Err(Fault::at(Cause::OverlappingCopy, to));
        }
        self.copy_checked(target, to.address, source, from.span(len))
    }

    /// Copies at least one byte between checked ranges. `None` stands for C's memory.
    #[inline]
    pub(super) fn copy_checked(
        &self,
        target: Option<&Descriptor>,
        to: usize,
        source: Option<&Descriptor>,
        from: Bytes,
    ) -> Outcome {
        // The state goes first: it reads the addresses of pointers from both ranges as they were.
        match (target, source) {
            (Some(target), Some(source)) => self.copy_state(target, to, source, from.clone())?,
            (Some(target), None) => {
                target.set(flag::FROM_C);
                target.set_data(to..to + from.len(), true)?;
            }
            (None, Some(source)) if !source.holds_only_data(from.clone()) => {
                from.clone()
                    .filter_map(|at| source.fragment_at(at))
                    .try_for_each(|part| self.expose(part.of, false))?;
            }
            (None, _) => {}
        }
        // SAFETY: both ranges were checked, or are C's.
        unsafe { ptr::copy(from.start as *const u8, to as *mut u8, from.len()) };
        Ok(())
    }

    #[inline]
    pub(super) fn copy_state(
        &self,
        target: &Descriptor,
        to: usize,
        source: &Descriptor,
        from: Bytes,
    ) -> Outcome {
        if source.has(flag::FROM_C) {
            target.set(flag::FROM_C);
        }
        if source.holds_only_data(from.clone()) {
            return target.set_data(to..to + from.len(), true);
        }
        let len = from.len();
        self.copy_mixed(target, to, source, from).inspect_err(|_| target.abandon_copy(to..to + len))
    }

    fn copy_mixed(&self, target: &Descriptor, to: usize, source: &Descriptor, from: Bytes) -> Outcome {
        let len = from.len();
        if !source.has_shadow() && !source.has_records() && source.bitmap().is_none() {
            let set = source.data_end(from.clone()) - from.start;
            if set != 0 {
                target.set_data(to..to + set, true)?;
            }
            return self.forget(target, to + set..to + len);
        }
        let whole_words = (to | from.start | len).is_multiple_of(8) && source.has_shadow();
        if whole_words
            && !source.has(flag::RECORDED)
            && !target.has(flag::RECORDED)
            && !source.has_fragments()
        {
            return copy_shadow(target, to, source, from);
        }
        // Steps go against the direction of the move, so that an overlap is read before it is written.
        let backwards = to > from.start;
        let mut done = 0;
        while done < len {
            let word = if backwards { (len - done).wrapping_sub(8) } else { done };
            let is_word = len - done >= 8 && (from.start + word).is_multiple_of(8);
            if is_word && self.copy_word(target, to + word, source, from.start + word)? {
                done += 8;
            } else {
                let byte = if backwards { len - done - 1 } else { done };
                self.copy_byte(target, to + byte, source, from.start + byte)?;
                done += 1;
            }
        }
        Ok(())
    }

    /// Copies the state of an aligned word if it is all of one kind.
    fn copy_word(&self, target: &Descriptor, to: usize, source: &Descriptor, from: usize) -> Outcome<bool> {
        if let Some(pointer) = source.pointer_in(from) {
            self.put_pointer(target, to, pointer)?;
        } else if source.data_end(from..from + 8) == from + 8 {
            target.set_data(to..to + 8, true)?;
        } else if source.has_shadow() && source.shadow_word(from).get() == UNSET.into() {
            self.forget(target, to..to + 8)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn copy_byte(&self, target: &Descriptor, to: usize, source: &Descriptor, from: usize) -> Outcome {
        let fragment = source.fragment_at(from).filter(|part| part.of.address != 0);
        if source.first_unset(from..from + 1).is_some() {
            return self.forget(target, to..to + 1);
        }
        target.set_data(to..to + 1, true)?;
        fragment.map_or(Ok(()), |part| {
            if target.has(flag::EXPOSED) {
                self.postpone(part.of.authority)?;
            }
            target.put_fragment(to, part)
        })
    }
}

/// Copies whole words of a shadow that holds no fragment.
fn copy_shadow(target: &Descriptor, to: usize, source: &Descriptor, from: Bytes) -> Outcome {
    target.need_shadow()?;
    target.forget_pattern();
    let holds_pointer = from.clone().step_by(8).any(|word| is_authority(source.shadow_word(word).get()));
    let (copied, original) = (target.shadow_of(to..to + from.len()), source.shadow_of(from));
    // SAFETY: both are cells of that length.
    unsafe { ptr::copy(original.as_ptr(), copied.as_ptr().cast_mut(), original.len()) };
    if holds_pointer {
        target.close_prefix()
    } else {
        target.shorten_prefix(to)
    }
    Ok(())
}

impl Descriptor {
    #[inline]
    fn holds_only_data(&self, bytes: Bytes) -> bool {
        !self.has_records() && self.data_end(bytes.clone()) == bytes.end
    }

    /// Memory ran out after some authority was copied, but before any byte was. What the words hold must not
    /// pass for the addresses that go with that authority.
    #[cold]
    pub(super) fn abandon_copy(&self, bytes: Bytes) {
        for word in (bytes.start.next_multiple_of(8)..word_of(bytes.end)).step_by(8) {
            if self.has_shadow() && is_authority(self.shadow_word(word).get()) {
                self.fill_shadow(word..word + 8, UNSET);
            }
        }
    }

    /// Whether the shadow may hold a fragment.
    pub(super) fn has_fragments(&self) -> bool {
        self.extra.get().is_some_and(|extra| !extra.fragments.get().is_null())
    }
}
