//! The command's allocator. A compiler makes millions of small blocks, and the system's takes long over each.
//!
//! Each thread cuts them from chunks and keeps those that it frees, in a list for each size. They never go back to the
//! system, which suits a process that does one job.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Sizes are rounded up to a multiple of this, which is also the alignment of every small block.
const STEP: usize = 16;
const CLASSES: usize = 64;
const CHUNK: Layout = Layout::new::<[u128; 4096]>();
const _: () = assert!(CHUNK.align() == STEP);

struct Heap {
    /// The first word of a free block leads to the next.
    free: [Cell<*mut u8>; CLASSES],
    /// The unused start of the latest chunk, and its length.
    rest: Cell<(*mut u8, usize)>,
}

thread_local! {
    static HEAP: Heap = const {
        Heap { free: [const { Cell::new(ptr::null_mut()) }; CLASSES], rest: Cell::new((ptr::null_mut(), 0)) }
    };
}

impl Heap {
    /// Null if memory ran out.
    fn take(&self, class: usize) -> *mut u8 {
        let block = self.free[class].get();
        if !block.is_null() {
            // SAFETY: `dealloc` wrote the link.
            self.free[class].set(unsafe { block.cast::<*mut u8>().read() });
            return block;
        }
        let (size, (mut chunk, mut len)) = ((class + 1) * STEP, self.rest.get());
        if len < size {
            // SAFETY: a chunk is not empty.
            (chunk, len) = (unsafe { System.alloc(CHUNK) }, CHUNK.size());
            if chunk.is_null() {
                return chunk;
            }
        }
        self.rest.set((chunk, len - size));
        chunk.wrapping_add(len - size)
    }
}

/// `None` for what the system gives out.
fn class_of(size: usize, align: usize) -> Option<usize> {
    Some((size - 1) / STEP).filter(|&class| class < CLASSES && align <= STEP)
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: a block's layout tells where it came from, and a small one is in one list at most, whose blocks are as large.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class_of(layout.size(), layout.align()) {
            Some(class) => HEAP.with(|heap| heap.take(class)),
            // SAFETY: as promised by the caller.
            None => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives the block up, and a small one has room for a link.
        unsafe {
            match class_of(layout.size(), layout.align()) {
                Some(class) => {
                    block.cast::<*mut u8>().write(HEAP.with(|heap| heap.free[class].replace(block)))
                }
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as promised by the caller.
        unsafe {
            if class_of(layout.size(), layout.align()).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as promised by the caller.
        unsafe {
            match [layout.size(), size].map(|size| class_of(size, layout.align())) {
                [None, None] => System.realloc(block, layout, size),
                [old, new] if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
