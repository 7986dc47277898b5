//! Allocations that end when their function returns, and slices that the host lends for a call.
//!
//! A local's bytes and planes lie in a *body* outside the machine stack. Bodies are reused by size, and come from
//! the kernel, so a signal handler may make locals wherever it interrupts. It may also jump out from there: a record
//! is changed only while it is in no list, so the worst is that one is lost.

use core::cell::Cell;
use core::iter::successors;
use core::mem::offset_of;
use core::ptr;
use core::sync::atomic::{Ordering, compiler_fence};

use super::header::{Kind, SmallSink, flag};
use super::planes::HUGE;
use super::{Authority, Header, Index, Pointer};

/// Bodies up to this size come in steps of [`ALIGN`], and larger ones in four steps for each doubling.
pub(super) const SMALL: usize = 512;
/// Every local lies on a multiple of this.
pub const ALIGN: usize = 16;
/// The class of records without a body of their own: loans, and locals that are too large to keep one.
pub(super) const BODILESS: usize = 0;
pub(super) const SMALL_CLASSES: usize = class_of(SMALL).0 + 1;
pub(super) const CLASSES: usize = class_of(HUGE).0 + 1;

/// The class and capacity of the bodies that hold so many bytes, at least one.
#[inline(always)]
pub(super) const fn class_of(len: usize) -> (usize, usize) {
    if len <= SMALL {
        return (len.div_ceil(ALIGN), len.next_multiple_of(ALIGN));
    }
    let shift = (len - 1).ilog2() - 2;
    let steps = len.div_ceil(1 << shift);
    (SMALL / ALIGN + 4 * (shift + 2 - SMALL.ilog2()) as usize + steps - 4, steps << shift)
}

type Link = Cell<Option<&'static Local>>;

/// The record of a local or a loan. The live ones form a list, and the spare ones of each class another.
///
/// A spare record of a small local keeps its base and planes. To start one, generated code takes it from
/// [`Locals::spare_list`], gives it the next serial, clears its bytes and states, writes its header's end, site and
/// [`Self::LIVE`], and makes it the newest. To end the newest, it unlinks it, steps the end and the authority down by
/// a generation, clears the kind, and makes it spare.
#[repr(C, align(16))]
pub struct Local {
    pub(super) header: Header,
    /// The next older live one, or the next spare one.
    pub(super) older: Link,
    /// Out of date in the newest one.
    pub(super) newer: Link,
    /// How many the context had made before it.
    pub(super) serial: Cell<usize>,
    /// That of its live allocation, or of the next one.
    pub(super) authority: Cell<usize>,
    /// Where it goes when it ends, if it is small; else null.
    pub(super) spare_list: *const Link,
    /// Where its body starts, with its bytes, and how many it has room for. Its planes follow them.
    pub(super) body: Cell<[usize; 2]>,
    pub(super) class: usize,
    pub(super) owner: *const Locals,
}

impl Local {
    /// Where generated code finds the next older one, or the next spare one.
    pub const OLDER: usize = offset_of!(Self, older);
    /// Where it finds the next newer one.
    pub const NEWER: usize = offset_of!(Self, newer);
    /// Where it finds the serial.
    pub const SERIAL: usize = offset_of!(Self, serial);
    /// Where it finds the authority.
    pub const AUTHORITY: usize = offset_of!(Self, authority);
    /// Where it finds the address of the spare list, or 0.
    pub const SPARE_LIST: usize = offset_of!(Self, spare_list);
    /// The mask, kind and flags of one that has just started.
    pub const LIVE: u32 = u32::from_le_bytes([0xff, 0xff, Kind::Local as u8, flag::ESCAPED]);

    pub(super) fn new(at: usize, class: usize, owner: *const Locals, spare_list: *const Link) -> Self {
        let ((older, newer, serial, body), header) = (Default::default(), Header::blank(at));
        Local {
            header,
            older,
            newer,
            serial,
            authority: Cell::new(at + Authority::FIRST_GENERATION),
            spare_list,
            body,
            class,
            owner,
        }
    }

    #[inline(always)]
    fn link_first(&'static self, list: &Link) {
        self.older.set(list.get());
        compiler_fence(Ordering::SeqCst);
        list.set(Some(self));
    }

    #[inline(always)]
    pub(super) fn unlink(&'static self, from: &Link) -> &'static Self {
        from.set(self.older.get());
        compiler_fence(Ordering::SeqCst);
        self
    }

    /// Ends it, and tells whether it may be used again.
    #[inline(always)]
    pub(super) fn close(&self) -> bool {
        self.header.close();
        self.authority.replace(self.authority.get() - Authority::GENERATION) >= Authority::LAST_BUT_ONE
    }

    #[inline(always)]
    pub(super) fn open(&self, kind: Kind, flags: u8, base: usize, size: usize, site: u32) -> Pointer {
        self.header.open(Authority(self.authority.get()).generation(), kind, flags, [base, size], site)
    }
}

const _: () =
    assert!(Header::KIND == Header::MASK + 2 && Header::FLAGS == Header::MASK + 3, "see `Local::LIVE`");

/// A context's locals and loans.
#[repr(C)]
pub struct Locals {
    /// One more than how many were made so far. A frame's mark is what this was when it began.
    pub(super) made: Cell<usize>,
    pub(super) newest: Link,
    pub(super) spare: [Link; CLASSES],
    pub(super) newest_loan: Link,
    /// What holds the aggregates of the latest tail call. It is in no list.
    pub(super) handover: Link,
    /// Bytes that those which are not small may still take.
    pub(super) budget: Cell<usize>,
    /// Bytes that the records of each small class take. None is added while one is spare.
    pub(super) carved: [Cell<usize>; SMALL_CLASSES],
    /// What is left of the newest region.
    pub(super) unused: Cell<[usize; 2]>,
    /// Stands below all live ones, and is older than every mark.
    bottom: Local,
    pub(super) sink: SmallSink,
}

impl Locals {
    /// The most that the locals of all active calls may take, in bytes.
    pub(super) const LIMIT: usize = 4 << 30;
    /// Generated code may start and end a local that has fewer bytes.
    pub const SMALL: usize = SMALL;
    /// Where generated code finds the next serial, which is also the mark of a frame that starts.
    pub const MADE: usize = offset_of!(Self, made);
    /// Where it finds the newest live [`Local`]. There always is one.
    pub const NEWEST: usize = offset_of!(Self, newest);

    /// Where it finds the first spare [`Local`] for so many bytes, fewer than [`Self::SMALL`].
    pub fn spare_list(size: usize) -> usize {
        offset_of!(Self, spare) + class_of(size + 1).0 * size_of::<Link>()
    }

    /// How far past the bytes of a local of this size their states lie, and its authorities past those, unless it
    /// needs more than the usual alignment.
    pub fn capacity(size: usize) -> usize {
        class_of(size + 1).1
    }

    /// [`Self::begin`] must follow, once they are in place.
    pub(crate) fn new() -> Self {
        Locals {
            made: Cell::new(1),
            newest: Cell::new(None),
            spare: [const { Cell::new(None) }; _],
            newest_loan: Cell::new(None),
            handover: Cell::new(None),
            budget: Cell::new(Self::LIMIT),
            carved: [const { Cell::new(0) }; _],
            unused: Cell::new([0; 2]),
            bottom: Local { authority: Cell::new(0), ..Local::new(0, BODILESS, ptr::null(), ptr::null()) },
            sink: SmallSink::new(),
        }
    }

    pub(crate) fn begin(&'static self) {
        self.newest.set(Some(&self.bottom));
    }

    /// The authority of the loan at an address. Loans may overlap, so no index has them.
    pub(super) fn loan_at(&self, address: usize) -> Option<Authority> {
        successors(self.newest_loan.get(), |loan| loan.older.get())
            .find_map(|loan| loan.header.authority_at(address))
    }

    /// The headers of the locals, newest first.
    pub(super) fn live(&self) -> impl Iterator<Item = &'static Header> + use<> {
        successors(self.newest.get(), |local| local.older.get())
            .map(|it| &it.header)
            .filter(|it| it.kind() == Kind::Local)
    }

    /// Roughly the bytes that they take, with their planes.
    pub(crate) fn footprint(&self) -> usize {
        Self::LIMIT - self.budget.get() + self.carved.iter().map(Cell::get).sum::<usize>()
    }

    /// Enters the live ones in an index, and gives up the spare bodies. `None` if memory ran out.
    pub(crate) fn enter_live(&self, index: &Index) -> Option<()> {
        self.spare[BODILESS + 1..].iter().for_each(|first| first.set(None));
        self.carved.iter().for_each(|carved| carved.set(0));
        let all = successors(self.newest.get(), |local| local.older.get()).chain(self.handover.get());
        all.filter(|local| local.header.kind() == Kind::Local).try_for_each(|local| {
            let [start, capacity] = local.body.get();
            index.insert(&local.header, start, capacity).map(drop)
        })
    }

    #[inline(always)]
    pub(super) fn push(&self, newest: &Link, local: &'static Local) {
        local.serial.set(self.made.replace(self.made.get() + 1));
        if let Some(older) = newest.get() {
            older.newer.set(Some(local));
        }
        local.link_first(newest);
    }

    #[inline(always)]
    pub(super) fn keep(&self, local: &'static Local) {
        local.link_first(&self.spare[local.class % CLASSES]);
    }
}
