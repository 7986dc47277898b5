//! Which fields hold numbers in all the elements of an array of structs.
//!
//! Padding ends such an array's prefix in its first element. A loop that wants to run without checks asks
//! about one field at a time, so the answer for all fields is kept until a byte loses its value.

use super::access::Intent;
use super::state::{Bytes, DATA};
use super::{Descriptor, Pointer};

/// The widest element whose fields are remembered.
const WIDEST: usize = 256;

/// What all the elements within some bytes have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    /// 0 if nothing is known.
    stride: usize,
    start: usize,
    end: usize,
    /// A bit for each byte of an element, counted from the allocation's start, that is not a number in some.
    gaps: [u64; WIDEST / 64],
}

impl Pointer {
    /// Whether `size` bytes at every `stride` from here, `len` bytes in all, are numbers that may be accessed.
    /// The address is not before the allocation's start.
    pub(crate) fn holds_numbers(self, len: usize, stride: usize, size: usize, is_write: bool) -> bool {
        let intent = if is_write { Intent::Write } else { Intent::Read };
        let Some(allocation) = self.authority.allocation().filter(|found| self.address <= found.end()) else {
            return false;
        };
        if self.check(len, 1, intent).is_err() {
            return false;
        }
        allocation.advance_prefix();
        let is_data = |bytes: Bytes| allocation.data_end(bytes.clone()) == bytes.end;
        if stride <= size || is_data(self.span(len)) {
            return is_data(self.span(len));
        }
        // Generated code may store a pointer without telling, once the prefix is closed.
        let is_watched = allocation.has_shadow() && allocation.write_end.get() != 0;
        match allocation.extra().ok().filter(|_| is_watched && stride <= WIDEST && is_data(self.span(size))) {
            Some(extra) => {
                let known = extra.pattern.get();
                let allows = |pattern: &Pattern| pattern.allows(self.address - allocation.base.get(), size);
                if known.stride == stride
                    && known.start <= self.address
                    && self.address + len <= known.end
                    && allows(&known)
                {
                    return true;
                }
                extra.pattern.set(allocation.survey(self.span(len), stride));
                allows(&extra.pattern.get())
            }
            None => self
                .span(len)
                .step_by(stride)
                .all(|start| is_data(start..(start + size).min(allocation.end()))),
        }
    }
}

impl Pattern {
    fn allows(&self, offset: usize, size: usize) -> bool {
        (offset..offset + size)
            .map(|at| at % self.stride)
            .all(|phase| self.gaps[phase / 64] >> (phase % 64) & 1 == 0)
    }
}

impl Descriptor {
    /// Looks at the whole elements around some bytes.
    fn survey(&self, bytes: Bytes, stride: usize) -> Pattern {
        let base = self.base.get();
        let start = bytes.start - (bytes.start - base) % stride;
        let end = (base + (bytes.end - base).next_multiple_of(stride)).min(self.end());
        let mut common = [DATA; WIDEST];
        for element in self.shadow_of(start..end).chunks(stride) {
            common.iter_mut().zip(element).for_each(|(all, state)| *all &= state.get());
        }
        let mut gaps = [0; _];
        (0..stride)
            .filter(|&phase| common[phase] != DATA)
            .for_each(|phase| gaps[phase / 64] |= 1 << (phase % 64));
        Pattern { stride, start, end, gaps }
    }

    /// Bytes may be about to lose their value.
    #[inline]
    pub(super) fn forget_pattern(&self) {
        if let Some(extra) = self.extra.get() {
            extra.pattern.set(Pattern { stride: 0, start: 0, end: 0, gaps: [0; _] });
        }
    }
}
