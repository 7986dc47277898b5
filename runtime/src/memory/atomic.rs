//! Pointers that threads load, store and exchange atomically, without a lock.
//!
//! Only the address changes in one step. The authority and seal are written before it, since another thread may
//! free the cell right after. So they may be those of an older value, or of an exchange that failed, and they are
//! only a [`Hint`]. Their seal is *loose*: it fails the test in generated code, so that every load comes here.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;

use super::border::stray_at;
use super::header::{Kind, flag};
use super::pool::Class;
use super::state::{Bytes, FROM_C, POINTER, each, seal};
use super::{Access, Authority, Intent, Pointer};
use crate::Context;
use crate::arch::ADDRESS_BITS;
use crate::trap::Outcome;
use crate::word::Word;

/// How far from the pointer to a node, either way, its link to the next is looked for.
const LINK_REACH: usize = 128;

/// What a loose seal lacks.
const TIGHT: u64 = FROM_C as u64;

/// Whether a state is the pointer's seal, loose or not.
#[inline]
pub(super) fn is_seal_of(state: u64, pointer: Pointer) -> bool {
    state | TIGHT == seal(pointer)
}

/// What the planes say of the pointer in a cell.
#[derive(Clone, Copy)]
pub(super) struct Hint {
    /// The seal and authority, if a whole pointer was stored.
    stored: Option<(u64, Authority)>,
    may_be_from_c: bool,
}

/// # Safety
/// An aligned word lies there, and outlives the reference's use.
unsafe fn word_at<'a>(address: usize) -> &'a Word {
    // SAFETY: as promised by the caller.
    unsafe { &*(address as *const Word) }
}

impl Hint {
    #[inline(always)]
    pub fn of(cell: Bytes) -> Self {
        let stored = cell.plane_words().and_then(|[state, authority]| {
            // An authority is written before its seal, so it is read after.
            let state = state.get() as u64;
            (state & each(POINTER) == each(POINTER)).then(|| (state, Authority(authority.get())))
        });
        Hint {
            stored,
            may_be_from_c: cell.header.has(flag::FROM_C) || stored.is_none() && cell.may_be_from_c(),
        }
    }

    #[inline]
    pub fn is_loose(self) -> bool {
        self.stored.is_some_and(|(state, _)| state & TIGHT == 0)
    }
}

impl Bytes {
    /// The states and the authority of these eight bytes, if they are aligned and have any.
    #[inline(always)]
    fn plane_words(self) -> Option<[&'static Word; 2]> {
        // SAFETY: planes are aligned as their allocation is, and as long.
        (self.header.has_planes() && self.start.is_multiple_of(8))
            .then(|| [self.states(), self.authority_slot()].map(|at| unsafe { word_at(at) }))
    }

    #[inline]
    fn content(self) -> &'static AtomicUsize {
        // SAFETY: the eight bytes were checked. Only C's may be misaligned, which the processor allows.
        unsafe { &*(self.start as *const AtomicUsize) }
    }
}

impl Context {
    #[inline]
    pub(crate) fn load_atomically(&self, from: Pointer, access: Access) -> Outcome<Pointer> {
        let cell = from.check_access(access)?;
        let address = cell.content().load(SeqCst);
        Ok(Pointer { address, authority: self.held(cell, address) })
    }

    pub(crate) fn store_atomically(&self, to: Pointer, value: Pointer, align: usize) -> Outcome {
        let cell = to.check(8, align, Intent::Write)?;
        self.announce(cell, value).map(|()| cell.content().store(value.address, SeqCst))
    }

    pub(crate) fn exchange(&self, at: Pointer, value: Pointer) -> Outcome<Pointer> {
        self.replace(at, value, |_| true)
    }

    pub(crate) fn compare_exchange(
        &self,
        at: Pointer,
        expected: Pointer,
        value: Pointer,
    ) -> Outcome<Pointer> {
        if self.is_in_process() {
            loosen_links(value, expected);
        }
        self.replace(at, value, |address| address == expected.address)
    }

    /// Stores the value if the cell's address is one to be replaced, and gives what the cell held.
    #[inline(always)]
    fn replace(&self, at: Pointer, value: Pointer, is_due: impl Fn(usize) -> bool) -> Outcome<Pointer> {
        let cell = at.check(8, 1, Intent::Write)?;
        let mut address = cell.content().load(SeqCst);
        let authority = loop {
            let authority = self.held(cell, address);
            if !is_due(address) {
                // As a store of what it holds would.
                cell.settle();
                break authority;
            }
            self.announce(cell, value)?;
            match cell.content().compare_exchange(address, value.address, SeqCst, SeqCst) {
                Ok(_) if address == value.address => break authority,
                // What lay there may have been freed and made anew since it was loaded.
                Ok(_) => break self.renewed(Pointer { address, authority }),
                Err(newer) => address = newer,
            }
        };
        Ok(Pointer { address, authority })
    }

    /// The authority of the address that was just loaded from a cell.
    #[inline(always)]
    fn held(&self, cell: Bytes, address: usize) -> Authority {
        // Only where there is C can there be another thread.
        match self.is_in_process() {
            true => self.follow(Hint::of(cell), address),
            false => self.stored_authority(cell, address, true),
        }
    }

    /// Readies all that leads other threads to the authority of a value, before its address is stored.
    #[inline]
    fn announce(&self, cell: Bytes, value: Pointer) -> Outcome {
        if !self.is_in_process() {
            return self.put_pointer(cell, value);
        }
        self.reveal(value);
        if cell.header.has(flag::EXPOSED) {
            self.expose_reachable(value)?
        } else {
            self.note_if_stray(value)?
        }
        if let Some([state, authority]) = cell.plane_words() {
            // Others may yet load the address that a plain store left, and find no hint for it.
            if let Some((sealed, authority)) = Hint::of(cell).stored.filter(|(state, _)| state & TIGHT != 0) {
                let former = Pointer { address: cell.content().load(SeqCst), authority };
                if sealed == seal(former) {
                    self.note_if_stray(former)?;
                }
            }
            cell.admit_states();
            authority.set(value.authority.bits());
            state.set((seal(value) & !TIGHT) as usize);
        }
        Ok(())
    }

    /// The authority of an address, for which the hint may or may not have been written.
    #[inline(always)]
    pub(super) fn follow(&self, hint: Hint, address: usize) -> Authority {
        let holds = |authority: Authority| {
            authority.header().holds(Pointer { address, authority }, 0)
                && !authority.header().has(flag::FOREIGN)
        };
        match hint.stored {
            _ if address == 0 && hint.stored.is_none_or(|it| it.1 == Authority::none()) => Authority::none(),
            Some((_, authority)) if holds(authority) => authority,
            _ => self.follow_slowly(hint, address),
        }
    }

    /// The same, where the hint names no live allocation in which the address lies.
    #[inline(never)]
    fn follow_slowly(&self, hint: Hint, address: usize) -> Authority {
        let hinted = hint.stored.and_then(|(state, authority)| {
            let pointer = Pointer { address, authority };
            let is_sealed = is_seal_of(state, pointer);
            let fits = match authority.current() {
                _ if state == seal(pointer) => return Some(self.renewed(pointer)),
                // A seal knows only the sum of the two words, so those of two values can pass for a third.
                Some(header) if header.kind().is_allocation() => {
                    is_sealed && (address >> ADDRESS_BITS != 0 || stray_at(address).is_some())
                }
                Some(header) if header.kind() == Kind::Function => header.base.get() == address,
                _ => return is_sealed.then(|| self.renewed(pointer)),
            };
            fits.then_some(authority)
        });
        hinted.unwrap_or_else(|| match stray_at(address) {
            // Nothing tells whether the stray pointer is meant, or what lies there.
            Some(_) => Authority::foreign(),
            None => self.recover(address, hint.may_be_from_c, true),
        })
    }

    /// An exchange compares addresses, so it takes a new allocation for an ended one that lay there. If such a one
    /// has been handed to other threads, it is what a pointer without a live authority means.
    #[inline]
    fn renewed(&self, pointer: Pointer) -> Authority {
        let is_live = pointer.authority != Authority::none() && pointer.authority.current().is_some();
        let successor = || self.find(pointer.address).filter(|found| found.header().has(flag::ESCAPED));
        let may_be_renewed = !is_live && pointer.address != 0 && self.is_in_process();
        may_be_renewed.then(successor).flatten().unwrap_or(pointer.authority)
    }
}

/// Loosens the seals of the pointers to `next` in a node that is about to be pushed before it. The push succeeds
/// even if `next` has been freed and made anew meanwhile, and the link must then lead to the new one.
#[inline]
fn loosen_links(node: Pointer, next: Pointer) {
    let Some(header) = node.authority.allocation().filter(|_| next.address != 0 && !next.is_stray()) else {
        return;
    };
    // If this is a pop, another thread may be freeing the node. The planes of a small one outlast that.
    let (whole, has_planes) = (Bytes::whole(header), header.has_planes());
    let states = whole.states();
    if !has_planes || whole.len > Class::LARGEST || node.authority.current().is_none() {
        return;
    }
    let (tight, middle) = (seal(next) as usize, node.address.wrapping_sub(whole.start).min(whole.len) & !7);
    for offset in (middle.saturating_sub(LINK_REACH)..(whole.len & !7).min(middle + LINK_REACH)).step_by(8) {
        // SAFETY: the word lies in the plane, which is aligned.
        let state = unsafe { word_at(states + offset) };
        if state.get() == tight {
            let _ = state.exchange(tight, tight & !(TIGHT as usize));
        }
    }
}
