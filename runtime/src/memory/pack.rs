//! Small copies between memory and registers, in modules with the C extension.
//!
//! In registers a pointer is a whole word of the copy. Bytes of any other travel as numbers.

use super::header::flag;
use super::state::{self, Bytes, FROM_C, POINTER, UNSET, each, seal};
use super::{Authority, Intent, Pointer, RegisterCopy};
use crate::Context;
use crate::trap::Outcome;

/// The states of bytes that lose their authority. What C wrote, it may write again, so it keeps that mark.
fn as_numbers(states: u64) -> u64 {
    let pointers = (states | states << 1) & each(POINTER);
    states & each(UNSET | FROM_C) & !(pointers / u64::from(POINTER))
}

fn words(bytes: Bytes) -> impl Iterator<Item = Bytes> {
    (0..bytes.len).step_by(8).map(move |offset| bytes.part(offset, (bytes.len - offset).min(8)))
}

impl Context {
    pub(crate) fn pack(
        &self,
        from: Pointer,
        len: usize,
        align: usize,
        register_copy: &mut RegisterCopy,
    ) -> Outcome {
        let source = from.check(len, align, Intent::Read)?;
        let taint = if source.header.has(flag::FROM_C) { each(FROM_C) } else { 0 };
        for (word, (state, authority)) in
            words(source).zip(register_copy.states.iter_mut().zip(&mut register_copy.authorities))
        {
            // SAFETY: the bytes were checked.
            let address = (word.len == 8).then(|| unsafe { state::load(word.start) } as usize);
            let held =
                address.and_then(|address| Some(Pointer { address, authority: word.authority_of(address)? }));
            *state = held.map_or(as_numbers(word.state_word()) | taint, seal);
            *authority = held.unwrap_or_else(Pointer::null).authority.bits();
        }
        Ok(())
    }

    /// Checks a copy from registers and records its states.
    pub(crate) fn unpack(
        &self,
        to: Pointer,
        len: usize,
        align: usize,
        register_copy: &RegisterCopy,
    ) -> Outcome {
        let target = to.check(len, align, Intent::Write)?;
        for (index, word) in words(target).enumerate().take(RegisterCopy::WORDS) {
            let pointer = Pointer {
                address: register_copy.words[index],
                authority: Authority(register_copy.authorities[index]),
            };
            if word.len == 8 && register_copy.states[index] == seal(pointer) {
                self.put_pointer(word, pointer)?;
                continue;
            }
            for (at, state) in
                as_numbers(register_copy.states[index]).to_le_bytes().into_iter().enumerate().take(word.len)
            {
                if state & UNSET != 0 {
                    word.part(at, 1).set_unset()
                } else {
                    word.part(at, 1).set_state(state)
                }
            }
        }
        Ok(())
    }

    /// The authority of a word in registers that is loaded as a pointer, and whose state is not its seal.
    pub(crate) fn recover_word(&self, address: usize, states: u64) -> Authority {
        // A whole pointer with another seal was overwritten by C.
        let is_from_c = states & each(POINTER) == each(POINTER) || states.to_le_bytes().contains(&FROM_C);
        self.recover(address, is_from_c, true)
    }
}
