//! What the runtime knows of one allocation or function.

use core::cell::Cell;
use core::mem::offset_of;
use core::ptr;

use super::cells::{Fragment, Record};
use super::pattern::Pattern;
use super::{Authority, Pointer};
use crate::trap::{Fault, Outcome};
use crate::{StaticItem, libc};

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Also the kind of a descriptor that is all zeros.
    Ended,
    None,
    Foreign,
    Function,
    Callback,
    Local,
    Heap,
    Storage,
    Lent,
}

impl Kind {
    pub fn is_allocation(self) -> bool {
        matches!(self, Kind::Local | Kind::Heap | Kind::Storage | Kind::Lent)
    }
}

/// The bits of [`Descriptor::flags`].
pub(super) mod flag {
    pub const READ_ONLY: u16 = 1;
    /// C may use it: its bytes count as initialised, and what it points to is exposed or pending.
    pub const EXPOSED: u16 = super::Descriptor::EXPOSED;
    /// C may overwrite its pointers, so each is kept with its address, in a record.
    pub const RECORDED: u16 = 4;
    /// It may hold bytes that C wrote, so a pointer without authority in it is foreign and not raw.
    pub const FROM_C: u16 = super::Descriptor::FROM_C;
    /// The domain's index has it, or it is of a kind that has no address.
    pub const INDEXED: u16 = super::Descriptor::INDEXED;
    /// A context's pending list has it.
    pub const PENDING: u16 = 32;
    /// The host holds a pointer to it.
    pub const PINNED: u16 = 64;
    /// The running collection reached it.
    pub const MARKED: u16 = 128;
    /// It is a heap block of the size that goes with its descriptor's room.
    pub const STOCK: u16 = 512;
    /// It was put on a context's list of those that a cast may regain.
    pub const UNTOLD: u16 = 1024;
    /// It has records or fragments.
    pub const SCATTERED: u16 = super::Descriptor::SCATTERED;
}

/// The state of an allocation, or the target of a function pointer.
///
/// Each limit is an end address plus the authority, or 0 for none: an access is allowed without further
/// checks if the sum of its own end and its pointer's authority does not exceed the limit.
///
/// An allocation starts with a *prefix*, bytes that are initialised and hold no pointer; the rest is
/// uninitialised. Once that is not enough it gets a *shadow*, one byte for each of its bytes: see
/// `state.rs`.
#[repr(C, align(16))]
#[derive(Debug)]
pub struct Descriptor {
    pub(crate) base: Cell<usize>,
    pub(crate) size: Cell<usize>,
    /// The return address of the call that made it.
    pub(crate) site: Cell<usize>,
    /// For a local, its position among the context's; for a spare descriptor, the next one.
    pub(super) link: Cell<usize>,
    pub(super) extra: Cell<Option<&'static Extra>>,
    pub(super) generation: Cell<u32>,
    pub(super) kind: Cell<Kind>,
    pub(super) flags: Cell<u16>,
    /// How much room follows the descriptor, in the arena's units.
    pub(super) class: Cell<u8>,
    // The rest is what generated code reads, next to the shadow that may follow the descriptor.
    /// The end of the prefix; 0 once the allocation has held a pointer in its shadow.
    pub(super) read_end: Cell<usize>,
    /// The same, but 0 if the allocation is read-only.
    pub(super) write_end: Cell<usize>,
    /// How far the shadow may be updated for a store. Without one, the limit above.
    pub(super) shadow_write_end: Cell<usize>,
    /// How far a pointer's authority may be written into the shadow.
    pub(super) pointer_end: Cell<usize>,
    /// One more than the end of the allocation.
    pub(super) offset_end: Cell<usize>,
    /// How far the shadow may be consulted for a load. Without one, the end of the prefix.
    pub(super) shadow_read_end: Cell<usize>,
    /// The shadow of `address` is at `shadow + (address & mask)`. Without a shadow the mask is 0, and this
    /// points to bytes that all say "initialised". For a function: the code to enter.
    pub(super) shadow: Cell<usize>,
    /// For a function: the sum of its authority and the hash of its signature.
    pub(super) mask: Cell<usize>,
}

/// What few allocations need. Each table comes from `calloc`, or is null.
#[repr(C)]
#[derive(Debug)]
pub(super) struct Extra {
    /// One record for each aligned word; the one of `address` is at `records + 2 * address`. 0 for none.
    pub records: Cell<usize>,
    pub record_table: Cell<*mut Record>,
    /// A shadow that did not fit behind the descriptor.
    pub shadow: Cell<*mut u8>,
    /// Instead of a shadow: one bit for each byte past the prefix.
    pub bitmap: Cell<*mut u8>,
    /// One fragment for each byte.
    pub fragments: Cell<*mut Fragment>,
    /// What `malloc_usable_size` said when a heap block was exposed.
    pub usable: Cell<usize>,
    pub pattern: Cell<Pattern>,
}

impl Extra {
    #[cold]
    fn free(&self) {
        // SAFETY: each of these is null or came from `calloc`, and the descriptor has let go of them.
        unsafe {
            libc::free(self.record_table.get().cast());
            libc::free(self.shadow.get());
            libc::free(self.bitmap.get());
            libc::free(self.fragments.get().cast());
            libc::free(ptr::from_ref(self).cast_mut().cast());
        }
    }
}

pub(super) struct Shared<T>(pub T);

// SAFETY: `NONE` and `FOREIGN` are never written, and `ONES` only with the bytes that it holds.
unsafe impl<T> Sync for Shared<T> {}

#[cfg_attr(standalone, unsafe(export_name = "whale_none"))]
pub(super) static NONE: Shared<Descriptor> = Shared(Descriptor::blank(Kind::None, 0, 0));
#[cfg_attr(standalone, unsafe(export_name = "whale_foreign"))]
pub(super) static FOREIGN: Shared<Descriptor> = Shared(Descriptor::blank(Kind::Foreign, 1 << 62, 0));

/// Stands in for the shadow of a prefix.
#[repr(align(16))]
pub(super) struct Ones(Cell<[u8; Descriptor::SHADOW_REACH + 16]>);

impl Ones {
    pub const fn new() -> Self {
        Ones(Cell::new([0xff; _]))
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }
}

pub(super) static ONES: Shared<Ones> = Shared(Ones::new());

impl Descriptor {
    /// The symbols of [`Authority::none`]'s and [`Authority::foreign`]'s descriptors in [`crate::OBJECT`].
    pub const SYMBOLS: [&str; 2] = ["whale_none", "whale_foreign"];
    /// Where generated code finds the limit of loads from the prefix.
    pub const READ_END: usize = offset_of!(Self, read_end);
    /// Where it finds the limit of stores into the prefix.
    pub const WRITE_END: usize = offset_of!(Self, write_end);
    /// Where it finds the limit of loads that consult the shadow.
    pub const SHADOW_READ_END: usize = offset_of!(Self, shadow_read_end);
    /// Where it finds the limit of stores that update the shadow.
    pub const SHADOW_WRITE_END: usize = offset_of!(Self, shadow_write_end);
    /// Where it finds the limit of pointer stores.
    pub const POINTER_END: usize = offset_of!(Self, pointer_end);
    /// Where it finds the limit of offsets: one more than the end.
    pub const OFFSET_END: usize = offset_of!(Self, offset_end);
    /// Where it finds the shadow's bias, or a function's code.
    pub const SHADOW: usize = offset_of!(Self, shadow);
    /// Where it finds the shadow's mask, or a function's key.
    pub const MASK: usize = offset_of!(Self, mask);
    /// Where it finds the start of the allocation.
    pub const BASE: usize = offset_of!(Self, base);
    /// Where it finds null, or the address of the word that holds the bias of the pointer records.
    pub const EXTRA: usize = offset_of!(Self, extra);
    /// Where it finds the 16 bits of flags.
    pub const FLAGS: usize = offset_of!(Self, flags);
    /// The flag of an allocation that C may use.
    pub const EXPOSED: u16 = 2;
    /// The flag of an allocation that may hold bytes which C wrote.
    pub const FROM_C: u16 = 8;
    /// The flag of what need not be revealed again.
    pub const INDEXED: u16 = 16;
    /// The flag of an allocation that keeps some authority outside its shadow.
    pub const SCATTERED: u16 = 256;
    /// The flag of C's own memory, which other authorities may reach too.
    pub const FOREIGN: u16 = 2048;
    /// How far past a masked address generated code may look into a shadow.
    pub const SHADOW_REACH: usize = 256;

    pub(super) const fn blank(kind: Kind, limit: usize, generation: u32) -> Self {
        Descriptor {
            read_end: Cell::new(limit),
            write_end: Cell::new(limit),
            shadow_read_end: Cell::new(0),
            shadow_write_end: Cell::new(0),
            pointer_end: Cell::new(0),
            offset_end: Cell::new(limit),
            shadow: Cell::new(0),
            mask: Cell::new(0),
            base: Cell::new(1),
            size: Cell::new(0),
            site: Cell::new(0),
            link: Cell::new(0),
            extra: Cell::new(None),
            generation: Cell::new(generation),
            kind: Cell::new(kind),
            flags: Cell::new(match kind {
                Kind::Foreign => flag::FROM_C | flag::EXPOSED | flag::INDEXED | Self::FOREIGN,
                Kind::None => flag::INDEXED,
                _ => 0,
            }),
            class: Cell::new(0),
        }
    }

    #[inline]
    pub(super) fn authority(&self) -> Authority {
        Authority::new(self, self.generation.get())
    }

    #[inline]
    pub(super) fn pointer(&self) -> Pointer {
        Pointer { address: self.base.get(), authority: self.authority() }
    }

    #[inline]
    pub(super) fn end(&self) -> usize {
        self.base.get() + self.size.get()
    }

    #[inline]
    pub(super) fn limit(&self, address: usize) -> usize {
        self.authority().bits() + address
    }

    #[inline]
    pub(super) fn has(&self, flags: u16) -> bool {
        self.flags.get() & flags != 0
    }

    pub(super) fn set(&self, flags: u16) {
        self.flags.set(self.flags.get() | flags);
    }

    pub(super) fn unset(&self, flags: u16) {
        self.flags.set(self.flags.get() & !flags);
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.kind.get() == Kind::Foreign
    }

    /// Starts an allocation whose first `initialized` bytes have a value.
    #[inline]
    pub(super) fn open(
        &self,
        kind: Kind,
        flags: u16,
        base: usize,
        size: usize,
        initialized: usize,
        ones: usize,
    ) {
        self.kind.set(kind);
        self.flags.set(flags);
        self.base.set(base);
        self.size.set(size);
        self.offset_end.set(self.limit(base + size) + 1);
        self.use_prefix(base + initialized, ones);
    }

    /// Makes every check fail, and frees the tables.
    #[inline]
    pub(super) fn close(&self) {
        self.kind.set(Kind::Ended);
        for limit in [&self.read_end, &self.write_end, &self.shadow_read_end, &self.shadow_write_end] {
            limit.set(0);
        }
        for limit in [&self.pointer_end, &self.offset_end, &self.mask] {
            limit.set(0);
        }
        self.extra.take().inspect(|extra| extra.free());
    }

    pub(super) fn extra(&self) -> Outcome<&'static Extra> {
        if self.extra.get().is_none() {
            // SAFETY: zeros are a valid `Extra`, and only `close` frees it.
            self.extra.set(unsafe { zeroed::<Extra>(1)?.as_ref() });
        }
        self.extra.get().ok_or(Fault::OUT_OF_MEMORY)
    }

    /// Fills the descriptor of a storage item or function.
    pub(crate) fn describe_static(item: &StaticItem, site: usize) {
        let descriptor = item.authority.descriptor();
        let has = |flag| item.flags & flag != 0;
        if has(StaticItem::IMPORTED) && descriptor.kind.get() != Kind::Ended {
            return;
        }
        descriptor.close();
        descriptor.flags.set(0);
        if item.authority.is_function() {
            descriptor.describe_function(item);
        } else if has(StaticItem::IMPORTED) {
            descriptor.kind.set(Kind::Foreign);
            descriptor.set(flag::FROM_C | flag::EXPOSED | Self::FOREIGN);
            descriptor.base.set(1);
            for limit in [&descriptor.read_end, &descriptor.write_end, &descriptor.offset_end] {
                limit.set(descriptor.limit(1 << Authority::GENERATION_SHIFT));
            }
        } else {
            let flags = match (has(StaticItem::READ_ONLY), has(StaticItem::SHARED)) {
                (true, _) => flag::READ_ONLY,
                (false, true) => flag::RECORDED | flag::FROM_C,
                (false, false) => 0,
            };
            let size = item.size as usize;
            let initialized = if has(StaticItem::UNINITIALIZED) { 0 } else { size };
            descriptor.open(Kind::Storage, flags, item.address, size, initialized, ONES.0.address());
            descriptor.site.set(site);
        }
    }
}

/// `count` zeroed items on the C heap.
pub(super) fn zeroed<T>(count: usize) -> Outcome<*mut T> {
    let block = libc::calloc(count.max(1), size_of::<T>());
    if block.is_null() { Err(Fault::OUT_OF_MEMORY) } else { Ok(block.cast()) }
}
