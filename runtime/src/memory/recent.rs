//! The large blocks in which addresses were found lately. Generated code looks here before it asks the runtime.

use core::cell::Cell;
use core::mem::offset_of;

use super::Authority;
use super::header::Kind;
use crate::Context;
use crate::pages::PAGE;

/// Where an address may lie. It does if it passes the test of bounds with `probe`, and is not the end.
#[repr(C)]
pub struct Recent {
    /// Zero, the authority of an allocation, or what stands for a region of foreign memory.
    probe: Cell<usize>,
    authority: Cell<usize>,
}

impl Recent {
    /// How many a context has. An address uses the one that its bits from [`Self::SHIFT`] up give.
    pub const COUNT: usize = 512;
    /// See [`Self::COUNT`].
    pub const SHIFT: u32 = 16;
    /// Where generated code finds the probe.
    pub const PROBE: usize = offset_of!(Self, probe);
    /// Where it finds the authority that the address then has.
    pub const AUTHORITY: usize = offset_of!(Self, authority);

    fn set(&self, probe: usize, authority: Authority) {
        self.probe.set(probe);
        self.authority.set(authority.bits());
    }
}

impl Context {
    fn recent_for(&self, address: usize) -> &Recent {
        &self.recent[(address >> Recent::SHIFT) % Recent::COUNT]
    }

    /// Notes an allocation that the index has at an address. Its header lasts as long as this context.
    #[inline]
    pub(super) fn remember(&self, address: usize, found: Authority) {
        let header = found.header();
        if header.size() >= PAGE && matches!(header.kind(), Kind::Heap | Kind::Storage) {
            self.recent_for(address).set(found.bits(), found);
        }
    }

    /// Notes the region around a foreign address, if there is one.
    #[inline]
    pub(super) fn remember_foreign(&self, address: usize) -> Authority {
        if let Some(probe) = self.index().and_then(|index| index.regions.probe_at(address)) {
            self.recent_for(address).set(probe, Authority::foreign());
        }
        Authority::foreign()
    }
}
