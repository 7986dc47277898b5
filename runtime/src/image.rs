//! The tables from which an image's storage items and functions get their headers.

use core::slice;

use crate::memory::{Authority, Pointer};
use crate::thread::{self, Owner};
use crate::trap::{SiteTable, any_registered};
use crate::{Context, Domain, StaticItem, libc};

/// A pointer in the initial value of a storage item.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct PointerCell {
    /// Where it lies.
    pub cell: Pointer,
    /// The start of what it points to.
    target: Pointer,
    /// How far it points from there. cranelift-jit would panic if that were an addend which leads below zero.
    offset: usize,
}

impl PointerCell {
    /// The one with these words, in the order of its layout.
    ///
    /// # Safety
    /// They are those that the compiler wrote.
    pub unsafe fn from_words(words: [usize; 5]) -> Self {
        // SAFETY: as promised by the caller.
        unsafe { core::mem::transmute(words) }
    }

    /// What it holds.
    pub fn value(&self) -> Pointer {
        Pointer { address: self.target.address.wrapping_add(self.offset), ..self.target }
    }
}

/// What the compiler tells the runtime of an image. Only the compiler makes one.
#[repr(C)]
#[derive(Debug)]
pub struct ImageHeader {
    /// Its sites.
    pub sites: SiteTable,
    items: *const StaticItem,
    item_count: usize,
    cells: *const PointerCell,
    cell_count: usize,
}

impl ImageHeader {
    /// Its storage items, and the functions whose address is taken.
    fn items(&self) -> &[StaticItem] {
        // SAFETY: the compiler wrote that many.
        unsafe { slice::from_raw_parts(self.items, self.item_count) }
    }

    /// The pointers in their initial values.
    fn cells(&self) -> &[PointerCell] {
        // SAFETY: likewise.
        unsafe { slice::from_raw_parts(self.cells, self.cell_count) }
    }
}

impl Context {
    /// Describes an image's items, and gives their pointers authority. False if memory ran out.
    ///
    /// # Safety
    /// The tables are as the compiler wrote them, with the addresses at which the items lie.
    pub unsafe fn install(
        &self,
        sites: &SiteTable,
        mut items: impl Iterator<Item = StaticItem>,
        mut cells: impl Iterator<Item = PointerCell>,
    ) -> bool {
        items.try_for_each(|item| self.describe(&item, sites.site_of(item.detail as u32))).is_ok()
            && cells.try_for_each(|cell| self.initialize_pointer(cell.cell, cell.value())).is_ok()
    }
}

/// What an object holds in the place of an authority is the address of that.
///
/// # Safety
/// It is such an address.
unsafe fn held(word: Authority) -> Authority {
    // SAFETY: as promised by the caller.
    unsafe { *(word.bits() as *const Authority) }
}

/// Only an object's constructor calls this, with the header that the compiler wrote for it.
pub extern "C" fn load(header: &'static ImageHeader) {
    let context = thread::claim(Owner::Thread).unwrap_or_else(|| libc::abort());
    // SAFETY: the header is an object's.
    unsafe {
        header.sites.register();
        let bound = |item: &StaticItem| StaticItem {
            authority: context.bind(item).unwrap_or_else(|| libc::abort()),
            ..*item
        };
        let filled = |pointer: Pointer| Pointer { authority: held(pointer.authority), ..pointer };
        let cells = header.cells().iter().map(|it| PointerCell {
            cell: filled(it.cell),
            target: filled(it.target),
            ..*it
        });
        if !context.install(&header.sites, header.items().iter().map(bound), cells) {
            libc::abort();
        }
    }
    thread::release(context, Owner::Thread);
}

/// Only an object's destructor calls this, after its constructor called `load`.
pub extern "C" fn unload(header: &'static ImageHeader) {
    // SAFETY: the header is an object's, and loaded.
    unsafe {
        header.sites.unregister();
        for item in
            header.items().iter().filter(|item| item.flags & StaticItem::IMPORTED == 0 && item.address != 0)
        {
            Context::retire(&Domain::process().index, held(item.authority));
            if let Some(context) = crate::arch::running().as_ref() {
                context.retire_thread_local(&Domain::process().index, held(item.authority));
            }
        }
    }
    if !any_registered() {
        thread::release_key();
    }
}
