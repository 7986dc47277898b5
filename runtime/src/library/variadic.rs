//! Reading a `va_list`. In one that our code made, the arguments lie in a tracked allocation of their own.

use super::Call;
use super::memory::{self, Access};
use crate::arch::{Class, VaList};
use crate::memory::Pointer;
use crate::trap::Outcome;

impl Call<'_> {
    pub(super) fn list(&self, at: Pointer) -> Outcome<VaList<Pointer>> {
        VaList::load(|offset| self.load_word(at.plus(offset)), |offset| self.load_pointer(at.plus(offset)))
    }
}

impl VaList<Pointer> {
    /// Where the next argument lies, whose bounds are checked. An `int` leaves half of its word unset.
    pub(super) fn next(&mut self, class: Class) -> Outcome<Pointer> {
        let (slot, size) = self.advance(class);
        memory::check_bounds(slot, size, Access::Read).map(|()| slot)
    }

    /// The next number, or 0 if there is none.
    pub(super) fn optional_word(&mut self) -> usize {
        // SAFETY: `next` has checked the word.
        self.next(Class::Integer).map_or(0, |slot| unsafe { (slot.address as *const usize).read_unaligned() })
    }
}
