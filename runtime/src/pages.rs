//! Memory straight from the kernel. Unlike `malloc`, it takes no lock that a signal handler could meet.

use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, Ordering};

pub use crate::arch::PAGE;
use crate::libc;

const RLIMIT_FSIZE: i32 = 1;

/// Zeroed pages, which cost nothing until they are touched.
pub fn map(len: usize) -> Option<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping, at an address of the kernel's choice.
    let start = unsafe { libc::mmap(0, len, libc::READ_AND_WRITE, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start)
}

/// # Safety
/// The pages came from [`map`], and nothing uses them again.
pub unsafe fn unmap(start: usize, len: usize) {
    // SAFETY: as promised by the caller.
    unsafe { libc::munmap(start, len) };
}

/// Whether the process has a page at this address.
pub fn is_mapped(address: usize) -> bool {
    is_resident(address).is_some()
}

/// Whether the page at this address is in memory; `None` if there is none.
pub fn is_resident(address: usize) -> Option<bool> {
    let mut state = 0;
    // SAFETY: the kernel writes one byte for the one page.
    libc::keeping_errno(|| unsafe { libc::mincore(address / PAGE * PAGE, 1, &mut state) == 0 })
        .then_some(state & 1 != 0)
}

/// Has the kernel supply at once the pages of bytes that are about to be written, which costs less than a fault for each.
pub fn populate(start: usize, len: usize) {
    let first = start / PAGE * PAGE;
    // SAFETY: it changes no byte. A kernel that lacks it refuses, and the writes then fault as usual.
    libc::keeping_errno(|| unsafe { libc::madvise(first, start + len - first, libc::MADV_POPULATE_WRITE) });
}

/// Fills whole pages with a byte by mapping one short file over them again and again, so that they cost nothing
/// until they are written. False if the kernel refuses.
///
/// # Safety
/// The pages came from [`map`], and are not in use.
pub unsafe fn fill_lazily(start: usize, len: usize, byte: u8) -> bool {
    // Balances the file's size against the number of mappings.
    let step = (len.isqrt() * 64).next_multiple_of(PAGE);
    let mut limits = [0; 2];
    // SAFETY: it writes those two words. A write past this limit would end the process.
    if unsafe { libc::getrlimit(RLIMIT_FSIZE, &mut limits) } != 0 || limits[0] < step {
        return false;
    }
    // SAFETY: the file is new, and is mapped only over the caller's pages.
    libc::keeping_errno(|| unsafe {
        let file = libc::memfd_create(c"whale".as_ptr(), libc::MFD_CLOEXEC);
        let page = [byte; PAGE];
        let flags = libc::MAP_PRIVATE | libc::MAP_FIXED;
        let is_filled = (0..step / PAGE).all(|_| libc::write(file, page.as_ptr(), PAGE) == PAGE as isize)
            && (0..len).step_by(step).all(|at| {
                libc::mmap(start + at, step.min(len - at), libc::READ_AND_WRITE, flags, file, 0) == start + at
            });
        libc::close(file);
        is_filled
    })
}

/// Zeroes a new block, without writing to the pages that are zero already and may take no memory yet.
///
/// # Safety
/// The bytes are writable.
pub unsafe fn zero_lazily(start: *mut u8, len: usize) {
    // SAFETY: as promised by the caller.
    let pages = unsafe { core::slice::from_raw_parts_mut(start, len) }.chunks_mut(PAGE);
    pages.filter(|page| page.iter().fold(0, |any, byte| any | byte) != 0).for_each(|page| page.fill(0));
}

/// Mappings that are all given back at once. Any thread may add one.
pub struct Mappings {
    newest: AtomicPtr<Mapping>,
}

/// Lies right before the bytes that it accounts for.
#[repr(align(64))]
struct Mapping {
    older: *mut Mapping,
    len: usize,
}

impl Mappings {
    pub const fn new() -> Self {
        Mappings { newest: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Zeroed bytes on a multiple of 64, which last as long as `self`.
    pub fn add(&self, len: usize) -> Option<usize> {
        let len = len + size_of::<Mapping>();
        let mapping = map(len)? as *mut Mapping;
        // SAFETY: the mapping starts with room for its record, which only `drop` reads.
        unsafe { mapping.write(Mapping { older: self.newest.swap(mapping, Ordering::Relaxed), len }) };
        Some(mapping.wrapping_add(1) as usize)
    }
}

impl Drop for Mappings {
    fn drop(&mut self) {
        let mut next = *self.newest.get_mut();
        while let Some(mapping) = NonNull::new(next) {
            // SAFETY: `add` wrote the record, and its bytes were promised only as long as `self`.
            unsafe {
                let Mapping { older, len } = mapping.read();
                unmap(mapping.as_ptr() as usize, len);
                next = older;
            }
        }
    }
}
