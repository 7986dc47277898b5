//! Reading a `va_list`. In one that our code made, the arguments lie in a tracked allocation of their own.

use super::memory::{self, Access};
use super::{Call, moved};
use crate::memory::Pointer;
use crate::trap::Outcome;

/// Where the saved integer registers end, and where the vector ones do.
const INTEGERS_END: u32 = 48;
const FLOATS_END: u32 = 176;

/// How an argument is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    LongDouble,
}

/// A `va_list` as C reads it (psABI section 3.5.7).
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawList {
    integers: u32,
    floats: u32,
    stack: usize,
    registers: usize,
}

impl RawList {
    /// A list of the words at an address.
    pub fn of_words(stack: usize) -> Self {
        RawList { integers: INTEGERS_END, floats: FLOATS_END, stack, registers: 0 }
    }
}

/// A `va_list` with the authority of its two areas.
pub struct List {
    integers: u32,
    floats: u32,
    stack: Pointer,
    registers: Pointer,
}

impl Call<'_> {
    pub(super) fn list(&self, at: Pointer) -> Outcome<List> {
        let offsets = self.load_word(at)?;
        let (stack, registers) = (self.load_pointer(moved(at, 8))?, self.load_pointer(moved(at, 16))?);
        Ok(List { integers: offsets as u32, floats: (offsets >> 32) as u32, stack, registers })
    }
}

impl List {
    pub fn raw(&self) -> RawList {
        let List { integers, floats, stack, registers } = *self;
        RawList { integers, floats, stack: stack.address, registers: registers.address }
    }

    /// Where the next argument lies, whose bounds are checked. An `int` leaves half of its word unset.
    pub fn next(&mut self, call: &Call, class: Class) -> Outcome<Pointer> {
        let size = if class == Class::LongDouble { 16 } else { 8 };
        let take = |offset: &mut u32, step| core::mem::replace(offset, *offset + step) as usize;
        let slot = match class {
            Class::Integer if self.integers < INTEGERS_END => {
                moved(self.registers, take(&mut self.integers, 8))
            }
            Class::Float if self.floats < FLOATS_END => moved(self.registers, take(&mut self.floats, 16)),
            _ => {
                let slot = moved(self.stack, self.stack.address.wrapping_neg() & (size - 1));
                self.stack = moved(slot, size);
                slot
            }
        };
        memory::check_bounds(call.context, slot, size, Access::Read).map(|()| slot)
    }

    /// The next number, or 0 if there is none.
    pub fn optional_word(&mut self, call: &Call) -> usize {
        // SAFETY: `next` has checked the word.
        self.next(call, Class::Integer)
            .map_or(0, |slot| unsafe { (slot.address as *const usize).read_unaligned() })
    }
}
