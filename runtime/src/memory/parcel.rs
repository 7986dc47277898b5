//! Small copies between memory and registers, in modules with the C extension.
//!
//! A pointer that is not a whole word of the copy travels as numbers, and is revealed so that it can be
//! regained. If the copy goes straight back to memory, its state is taken from the source instead.

use super::access::Intent;
use super::descriptor::flag;
use super::state::{DATA, UNSET, is_authority};
use super::{Authority, Descriptor, Pointer};
use crate::Context;
use crate::trap::Outcome;

/// The bytes of a copy and their state.
#[repr(C)]
#[derive(Debug)]
pub struct Parcel {
    /// Has [`Descriptor::FROM_C`] if C may have written them, and another bit if they hold part of a pointer.
    pub taint: usize,
    /// The state of each eight bytes, as a shadow has it. Bytes past the end count as initialised.
    pub states: [usize; Self::WORDS],
    /// The bytes, on their way out of registers.
    pub words: [usize; Self::WORDS],
    /// The words of a checked pointer to where they still are in memory, or zeros.
    pub source: [usize; 2],
}

impl Parcel {
    /// The most words of one copy.
    pub const WORDS: usize = 8;
    /// No descriptor has this among its flags, so generated code leaves such a copy to the runtime.
    const CUT: usize = 1 << 16;

    fn cut_source(&self) -> Option<Pointer> {
        let [address, bits] = self.source;
        (self.taint & Self::CUT != 0 && address != 0).then(|| {
            // SAFETY: generated code gives the words of the pointer that it packed.
            let authority = unsafe { Authority::from_bits(bits) };
            Pointer { address, authority }
        })
    }
}

impl Context {
    pub(crate) fn pack(&self, from: Pointer, len: usize, align: usize, parcel: &mut Parcel) -> Outcome {
        (parcel.taint, parcel.states) = (Descriptor::FROM_C.into(), [!0; _]);
        let Some(source) = from.check(len, align, Intent::Read)? else { return Ok(()) };
        source.advance_prefix();
        parcel.taint = (source.flags.get() & flag::FROM_C).into();
        for (state, start) in parcel.states.iter_mut().zip(from.span(len).step_by(8)) {
            let bytes = start..(start + 8).min(from.address + len);
            if let Some(authority) = (bytes.len() == 8).then(|| source.authority_at(start)).flatten() {
                *state = authority.bits();
                continue;
            }
            if !source.has(flag::SCATTERED) && source.data_end(bytes.clone()) == bytes.end {
                continue;
            }
            for at in bytes {
                if let Some(part) = source.fragment_at(at) {
                    self.reveal(part.of.authority)?;
                    parcel.taint |= Parcel::CUT;
                    parcel.taint |=
                        usize::from(part.of.authority.descriptor().is_foreign()) * usize::from(flag::FROM_C);
                } else if source.first_unset(at..at + 1).is_some() {
                    *state &= !(usize::from(DATA) << (8 * (at - start)));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn unpack(&self, to: Pointer, len: usize, align: usize, parcel: &Parcel) -> Outcome {
        let target = to.check(len, align, Intent::Write)?;
        if let Some(from) = parcel.cut_source() {
            let source = from.check(len, 1, Intent::Read)?;
            return self.copy_checked(target, to.address, source, from.span(len));
        }
        self.unpack_state(target, to, len, parcel)
            .inspect_err(|_| _ = target.inspect(|target| target.abandon_copy(to.span(len))))
    }

    #[inline]
    fn unpack_state(&self, target: Option<&Descriptor>, to: Pointer, len: usize, parcel: &Parcel) -> Outcome {
        target.inspect(|target| target.set(parcel.taint as u16));
        for ((&state, &word), start) in parcel.states.iter().zip(&parcel.words).zip(to.span(len).step_by(8)) {
            let bytes = start..(start + 8).min(to.address + len);
            // SAFETY: a tagged state is an authority that `pack` or a store gave.
            let authority = is_authority(state).then(|| unsafe { Authority::from_bits(state) });
            let pointer = authority.map(|authority| Pointer { address: word, authority });
            match (target, pointer) {
                (None, Some(pointer)) => self.expose(pointer, false)?,
                (None, None) => {}
                (Some(target), Some(pointer)) => self.put_pointer(target, start, pointer)?,
                (Some(target), None) if state == !0 => target.set_data(bytes, false)?,
                (Some(target), None) => {
                    let mut at = start;
                    for run in state.to_le_bytes()[..bytes.len()].chunk_by(|a, b| a == b) {
                        let run_bytes = at..at + run.len();
                        at = run_bytes.end;
                        if run[0] == UNSET {
                            self.forget(target, run_bytes)?
                        } else {
                            target.set_data(run_bytes, false)?
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
