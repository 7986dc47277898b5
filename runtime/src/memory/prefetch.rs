//! Hints to the cache. They take any pointer, and change nothing.

use super::state::{self, Bytes, POINTER, each};
use super::{Authority, Header, Pointer};
use crate::arch::prefetch;

impl Pointer {
    /// Asks the cache for the byte at it, with its state and its stored authority.
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        let header = self.authority.header();
        let state = header.states_at(self.address);
        [state, state.wrapping_add(header.authorities.get()), self.address].into_iter().for_each(prefetch);
    }

    /// Asks the cache for all that an access through the pointer stored here needs, if there is one.
    #[inline(always)]
    pub(crate) fn prefetch_target(self) {
        let header = self.authority.header();
        if header.holds(self, 8) && header.has_planes() {
            let word = Bytes { header, start: self.address, len: 8 };
            // SAFETY: the word was just checked, and both planes cover it.
            let [address, states, authority] =
                [word.start, word.states(), word.authority_slot()].map(|at| unsafe { state::load(at) });
            if states & each(POINTER) != 0 {
                // The states of a small block follow its header.
                let header = authority as usize & Authority::HEADER_MASK;
                [address as usize, header, header + size_of::<Header>() + 15].into_iter().for_each(prefetch);
            }
        }
    }
}
