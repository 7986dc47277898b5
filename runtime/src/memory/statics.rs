//! The headers of storage items and functions.

use super::header::{Kind, SmallSink, flag};
use super::planes::{Planes, skew};
use super::pool::{Class, Slot};
use super::state::{Bytes, UNSET};
use super::{Authority, Header, Index, Pointer};
use crate::Context;
use crate::trap::{Fault, Outcome};
use crate::word::Word;

/// For read-only numbers, which need no planes.
static CONSTANTS: SmallSink = SmallSink::new();

/// A storage item, or a function whose address is taken.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct StaticItem {
    /// Its authority, whose header is still blank. In an object: the address of the word that is to hold it.
    pub authority: Authority,
    /// The address that pointers to it hold.
    pub address: usize,
    /// A storage item's size, or the hash of a function's signature.
    pub size: u64,
    /// The code that a call from generated code enters; for a storage item, the index of its site record.
    pub detail: usize,
    /// The constants of this type. For a function: 0, or the only address at which its code is `detail`.
    pub flags: u64,
}

impl StaticItem {
    /// Storage items start at least this far apart.
    pub const SPACING: u64 = Index::SPACING as u64;
    /// Its initial value has pointers.
    pub const HOLDS_POINTERS: u64 = 1;
    /// It starts without a value.
    pub const UNINITIALIZED: u64 = 2;
    /// C can name it, and so may write to it.
    pub const SHARED: u64 = 4;
    /// C defines it, unless another image does.
    pub const IMPORTED: u64 = 8;
    /// The linker may put other variables right beside it.
    pub const CROWDED: u64 = 16;
    /// Other images may describe it too, and the largest size holds.
    pub const COMMON: u64 = 32;

    /// The one with these words, in the order of its layout.
    ///
    /// # Safety
    /// They are those that the compiler wrote.
    pub unsafe fn from_words([authority, address, size, detail, flags]: [usize; 5]) -> Self {
        StaticItem {
            authority: Authority(authority),
            address,
            size: size as u64,
            detail,
            flags: flags as u64,
        }
    }
}

impl Header {
    fn free_storage_planes(&self) {
        if self.kind() == Kind::Storage && self.has_planes() {
            // SAFETY: `describe` made them, and callers end the item or give it new ones.
            unsafe { Planes::of(self).free() };
        }
    }
}

impl Context {
    /// Fills the header of a storage item or function, anew if it was filled before.
    pub(crate) fn describe(&self, item: &StaticItem, site: u32) -> Outcome {
        let (header, is_function) = (item.authority.header(), item.authority.is_function());
        let has = |flag| !is_function && item.flags & flag != 0;
        // The header of a weak import that is null stays blank, so that no call passes.
        if is_function && item.address == 0
            || has(StaticItem::COMMON) && header.kind() == Kind::Storage && header.size() as u64 >= item.size
        {
            return Ok(());
        } else if has(StaticItem::CROWDED) {
            return self.open_crowded(item, site);
        }
        Self::open_static(item, site)?;
        self.index_in_use()
            .map_or(Some(()), |index| index.add(item.authority.header()))
            .ok_or(Fault::OUT_OF_MEMORY)
    }

    /// It may lie too close to others for the index, so a cast regains it as foreign.
    fn open_crowded(&self, item: &StaticItem, site: u32) -> Outcome {
        let addresses = (item.address..=item.address + item.size as usize).step_by(Index::SPACING / 2);
        self.index().into_iter().for_each(|index| addresses.clone().for_each(|at| index.note_foreign(at)));
        Self::open_static(item, site)
    }

    fn open_static(item: &StaticItem, site: u32) -> Outcome {
        let (header, has) = (item.authority.header(), |flag| item.flags & flag != 0);
        let (generation, size) = (item.authority.generation(), item.size as usize);
        if item.authority.is_function() {
            let code = if [0, item.address as u64].contains(&item.flags) { item.detail } else { 0 };
            header.open_function(generation, Kind::Function, item.address, code, item.size);
        } else if has(StaticItem::IMPORTED) {
            // An object of ours that defines it has described it, or will.
            (header.kind() == Kind::Ended).then(|| header.open_foreign());
        } else {
            let (is_set, is_read_only) = (!has(StaticItem::UNINITIALIZED), item.authority.is_read_only());
            let covered = skew(item.address) + size;
            let planes = (!is_read_only || !is_set || has(StaticItem::HOLDS_POINTERS))
                .then(|| {
                    Planes::new(covered, [item.address, covered], if is_set { 0 } else { UNSET })
                        .ok_or(Fault::OUT_OF_MEMORY)
                })
                .transpose()?;
            header.free_storage_planes();
            planes.map_or_else(|| header.use_sink(&CONSTANTS), |planes| planes.attach(header, item.address));
            let flags = [
                (is_set, flag::PLAIN),
                (is_read_only, flag::READ_ONLY),
                (has(StaticItem::SHARED) && !is_read_only, flag::FROM_C),
            ];
            let flags = flags.iter().filter(|flag| flag.0).fold(flag::ESCAPED, |all, flag| all | flag.1);
            header.open(generation, Kind::Storage, flags, [item.address, size], site);
        }
        Ok(())
    }

    /// Gives authority to a pointer in the initial value of a storage item, which may be read-only.
    pub(crate) fn initialize_pointer(&self, cell: Pointer, value: Pointer) -> Outcome {
        self.put_pointer(Bytes { header: cell.live()?, start: cell.address, len: 8 }, value)
    }

    /// The authority of a storage item or function that [`Self::install`] is yet to describe, with these of
    /// [`Authority`]'s bits. `None` if memory ran out.
    pub fn reserve_static(&self, bits: usize) -> Option<Authority> {
        let header = self.pool.take(Class::BARE)?.header;
        let bits = bits & (Authority::READ_ONLY | Authority::FUNCTION);
        Some(Authority(header.generation() + header.address() + bits))
    }

    /// The authority of an object's item, which lies in a word where `authority` points. Whichever object names it
    /// first fills that word, which until then holds only the authority's bits. `None` if memory ran out.
    ///
    /// # Safety
    /// The item is as the compiler wrote it for an object.
    pub(crate) unsafe fn bind(&self, item: &StaticItem) -> Option<Authority> {
        // SAFETY: as promised by the caller.
        let word = unsafe { &*(item.authority.bits() as *const Word) };
        if word.get() & Authority::HEADER_MASK == 0 {
            let found = self.index().and_then(|index| index.find(item.address));
            let is_it = |found: &Authority| {
                found.header().kind() == Kind::Storage && found.header().base.get() == item.address
            };
            // The end of a section may be the start of something else.
            let is_import = item.flags & (StaticItem::IMPORTED | StaticItem::CROWDED) == StaticItem::IMPORTED;
            // Another library may define it. A header that is never ended needs no generation.
            word.set(match found.filter(|found| is_import && is_it(found)) {
                Some(found) => found.bits(),
                None => self.pool.take(Class::BARE)?.header.address() + word.get(),
            });
        }
        Some(Authority(word.get()))
    }

    /// Readies an item of a library that may be about to go. Its pointers stay valid, since the process may only be
    /// ending, with threads that still use them.
    pub(crate) fn retire(index: &Index, authority: Authority) {
        let header = authority.header();
        index.remove(header);
        if authority.is_function() {
            // The function may be another library's, whose adapter goes with this one.
            header.set(flag::FOREIGN);
            header.authorities.set(0);
        } else {
            // Nothing then looks for pointers in it.
            header.set(flag::EXPOSED);
        }
    }

    /// Ends a storage item or function for all its pointers.
    ///
    /// # Safety
    /// The authority came from [`Self::reserve_static`] in this domain, and was not ended before.
    pub unsafe fn end_static(&self, authority: Authority) {
        authority.header().free_storage_planes();
        self.pool.end(Slot::bare(authority.header()), false);
    }

    /// Tracks bytes of C's that last as long as the process, such as the arguments of `main`.
    pub(crate) fn track(&self, address: usize, size: usize) -> Outcome<Pointer> {
        let authority = self.reserve_static(0).ok_or(Fault::OUT_OF_MEMORY)?;
        let item = StaticItem { authority, address, size: size as u64, detail: 0, flags: StaticItem::SHARED };
        self.open_crowded(&item, 0).map(|()| Pointer { address, authority })
    }
}
