//! The memory that holds code and storage.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use cranelift_jit::{ArenaMemoryProvider, BranchProtection, JITMemoryKind, JITMemoryProvider};
use cranelift_module::ModuleResult;

use crate::Error;
use crate::code::{Code, Image};

/// Bytes that are handed out in ascending order.
struct Room(Range<usize>);

impl Room {
    fn new(start: *mut u8, size: u64) -> Self {
        Room(start as usize..start as usize + size as usize)
    }

    fn take(&mut self, size: u64, align: u64) -> Option<usize> {
        let start = self.0.start.next_multiple_of(align as usize);
        self.0.start = Some(start + size as usize).filter(|&end| end <= self.0.end)?;
        Some(start)
    }
}

/// Zeroed memory, whose pages cost nothing until they are touched.
pub struct Block(NonNull<u8>, Room);

// SAFETY: it owns its bytes.
unsafe impl Send for Block {}
// SAFETY: it only tells where they are.
unsafe impl Sync for Block {}

impl Block {
    /// Has room for parts of these sizes and alignments.
    fn new(parts: impl Iterator<Item = (u64, u64)>) -> Result<Self, Error> {
        let size = parts.fold(1, |total: u64, (size, align)| total.saturating_add(size + align));
        // SAFETY: any size may be asked for.
        let start =
            NonNull::new(unsafe { libc::calloc(size as usize, 1) }.cast()).ok_or(Error::OutOfMemory)?;
        Ok(Block(start, Room::new(start.as_ptr(), size)))
    }

    /// One that is a single part of this size and alignment.
    pub fn aligned(layout: (u64, u64)) -> Result<Self, Error> {
        let mut block = Block::new([layout].into_iter())?;
        block.take(0, layout.1).map(|_| block).ok_or(Error::OutOfMemory)
    }

    /// Where that part starts.
    pub fn start(&self) -> usize {
        self.1.0.start
    }

    /// The address of the next part.
    fn take(&mut self, size: u64, align: u64) -> Option<usize> {
        self.1.take(size, align)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block came from `calloc`.
        unsafe { libc::free(self.0.as_ptr().cast()) };
    }
}

/// Gives a `JITModule` one mapping for all of an image's code, and keeps its data on the heap. With a mapping for
/// each kind, a process could hold only a third as many programs.
pub struct Provider {
    arena: ArenaMemoryProvider,
    code: Room,
    data: Block,
}

impl Provider {
    pub fn new(image: &Image) -> Result<Self, Error> {
        let data = Block::new(image.data.iter().map(|(_, data)| (data.size + 1, data.align)))?;
        let size = image
            .functions
            .iter()
            .fold(1, |total, (_, code)| total + code.end() + code.align.max(Code::ALIGN));
        let mut arena = ArenaMemoryProvider::new_with_size(size as usize).map_err(|_| Error::OutOfMemory)?;
        let start =
            arena.allocate(size as usize, 1, JITMemoryKind::Executable).map_err(|_| Error::OutOfMemory)?;
        Ok(Provider { arena, code: Room::new(start, size.into()), data })
    }

    /// Where the code will lie.
    pub fn code(&self) -> Range<usize> {
        self.code.0.clone()
    }
}

impl JITMemoryProvider for Provider {
    fn allocate(&mut self, size: usize, align: u64, kind: JITMemoryKind) -> io::Result<*mut u8> {
        let start = match kind {
            JITMemoryKind::Executable => self.code.take(size as u64, align),
            JITMemoryKind::Writable | JITMemoryKind::ReadOnly => self.data.take(size as u64, align),
        };
        Ok(start.ok_or(io::ErrorKind::OutOfMemory)? as *mut u8)
    }

    unsafe fn free_memory(&mut self) {
        // SAFETY: the caller promises that none of the code is in use.
        unsafe { JITMemoryProvider::free_memory(&mut self.arena) }
    }

    fn finalize(&mut self, protection: BranchProtection) -> ModuleResult<()> {
        JITMemoryProvider::finalize(&mut self.arena, protection)
    }
}
