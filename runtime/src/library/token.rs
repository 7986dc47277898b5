//! The functions that cut a string into tokens.

use super::Call;
use super::find::ByteSet;
use super::memory::{self, number};
use crate::memory::{Authority, Pointer};
use crate::trap::Outcome;
use crate::word::Word;

/// A pointer that outlasts a call. Its two words change apart, so threads must take turns on it.
pub struct SavedPointer([Word; 2]);

impl SavedPointer {
    pub const fn null() -> Self {
        SavedPointer([const { Word::new(0) }; 2])
    }

    pub fn set(&self, pointer: Pointer) {
        self.0[0].set(pointer.address);
        self.0[1].set(pointer.authority.bits());
    }

    pub fn get(&self) -> Pointer {
        match self.0.each_ref().map(Word::get) {
            [0, _] => number(0),
            // SAFETY: `set` took them from a pointer.
            [address, bits] => Pointer { address, authority: unsafe { Authority::from_bits(bits) } },
        }
    }
}

/// Ends the token that starts here. Gives where the search stopped, and whether that was at a separator.
fn cut(call: &Call, separators: &ByteSet, start: Pointer) -> Outcome<(Pointer, bool)> {
    let (len, is_separator) = separators.span_until(call, start)?;
    if is_separator {
        call.store(start.plus(len), &[0])?;
    }
    Ok((start.plus(len), is_separator))
}

/// The next token or null, and where the one after it is looked for.
fn next_token(call: &Call, rest: Pointer) -> Outcome<(Pointer, Pointer)> {
    let separators = ByteSet::of(call, call.pointer(1))?;
    let start = rest.plus(separators.span(call, rest)?);
    let (end, is_separator) = cut(call, &separators, start)?;
    Ok((if end.address == start.address { number(0) } else { start }, end.plus(is_separator.into())))
}

pub fn strtok(call: &Call) -> Outcome<Pointer> {
    static REST: SavedPointer = SavedPointer::null();
    let (token, rest) = next_token(call, if call.word(0) == 0 { REST.get() } else { call.pointer(0) })?;
    REST.set(rest);
    Ok(token)
}

pub fn strtok_r(call: &Call) -> Outcome<Pointer> {
    let cell = call.pointer(2);
    let rest = if call.word(0) == 0 { call.load_pointer(cell)? } else { call.pointer(0) };
    let (token, rest) = next_token(call, rest)?;
    memory::store_pointer(call.context, cell, rest).map(|()| token)
}

pub fn strsep(call: &Call) -> Outcome<Pointer> {
    let cell = call.pointer(0);
    let start = call.load_pointer(cell)?;
    if start.address != 0 {
        let (end, is_separator) = cut(call, &ByteSet::of(call, call.pointer(1))?, start)?;
        memory::store_pointer(call.context, cell, if is_separator { end.plus(1) } else { number(0) })?;
    }
    Ok(start)
}
