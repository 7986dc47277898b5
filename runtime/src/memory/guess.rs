//! Guessing what C has done to a heap block that it was given. It may free one unseen, and get the address again.

use core::cell::Cell;

use super::Header;
use super::header::{Kind, flag};
use super::planes::Planes;
use super::pool::Class;
use super::state::{self, Bytes};
use crate::sparse::Sparse;
use crate::trap::{Fault, Outcome};
use crate::word::Word;
use crate::{libc, pages};

/// What `malloc_usable_size` said when a heap block was exposed.
static USABLE: Sparse<Word> = Sparse::new();

/// The C library may unmap a block of this size when it is freed.
const UNMAPPABLE: usize = 64 << 10;

/// Fills the [`slack`] of an exposed block.
const CANARY: u8 = 0xa5;

/// How many blocks a [`Quarantine`] holds.
const BLOCKS: usize = 256;

fn usable_key(block: &Header) -> usize {
    block.address() / size_of::<Header>()
}

fn usable_size(block: &Header) -> usize {
    // SAFETY: the block is live as far as we know; if C has freed it, its pointers are outside the promise.
    unsafe { libc::malloc_usable_size(block.base.get() as *mut u8) }
}

/// The bytes after a heap block that the C library and the planes have room for.
fn slack(block: &'static Header, usable: usize) -> Bytes {
    let len = usable.min(Planes::of(block).capacity).saturating_sub(block.size());
    Bytes { header: block, start: block.base.get() + block.size(), len }
}

/// Notes what [`fate`] needs of a heap block that C is about to see.
pub(super) fn watch(block: &'static Header) -> Outcome {
    let usable = usable_size(block);
    USABLE.make(usable_key(block)).ok_or(Fault::OUT_OF_MEMORY)?.set(usable);
    let slack = slack(block, usable);
    // SAFETY: the block has that usable size, and no pointer reaches those bytes.
    unsafe { state::fill(slack.start, CANARY, slack.len) };
    Ok(())
}

/// What has become of an allocation.
pub(super) enum Fate {
    Unchanged,
    /// Its usable size has changed, so C has freed it.
    Freed,
    /// C has written past its end, so a larger block has taken its place, with these bytes more.
    Grown(Bytes),
}

/// The fate of the allocation at an address that came from C.
pub(super) fn fate(block: &'static Header, address: usize) -> Fate {
    let may_be_new = block.kind() == Kind::Heap && block.has(flag::EXPOSED) && block.base.get() == address;
    let known = may_be_new.then(|| USABLE.get(usable_key(block))).flatten();
    let Some(usable) = known.map(Word::get) else { return Fate::Unchanged };
    if usable >= UNMAPPABLE && !pages::is_mapped(address) || usable != usable_size(block) {
        return Fate::Freed;
    }
    let slack = slack(block, usable);
    // SAFETY: the block has that usable size.
    let bytes = unsafe { core::slice::from_raw_parts(slack.start as *const u8, slack.len) };
    if bytes.iter().all(|&byte| byte == CANARY) { Fate::Unchanged } else { Fate::Grown(slack) }
}

/// The exposed blocks that a context freed last, or zeros. If C stored a new block of such an address over the
/// ended pointer, no byte would change, and the pointer would stay ended.
pub struct Quarantine {
    blocks: [Cell<usize>; BLOCKS],
    count: Cell<usize>,
}

impl Quarantine {
    pub const fn new() -> Self {
        Quarantine { blocks: [const { Cell::new(0) }; _], count: Cell::new(0) }
    }

    /// Frees a block of this size, but for its first bytes.
    ///
    /// # Safety
    /// The block is the C library's, and is not used again.
    pub(super) unsafe fn admit(&self, block: usize, size: usize) {
        // SAFETY: as promised by the caller, now and before.
        unsafe {
            let stub = if size > Class::LARGEST { libc::realloc(block as *mut u8, 1) as usize } else { 0 };
            let place = &self.blocks[self.count.replace(self.count.get() + 1) % BLOCKS];
            libc::free(place.replace(if stub == 0 { block } else { stub }) as *mut u8);
        }
    }
}

impl Drop for Quarantine {
    fn drop(&mut self) {
        // SAFETY: `admit` was given them.
        self.blocks.iter().for_each(|block| unsafe { libc::free(block.get() as *mut u8) });
    }
}
