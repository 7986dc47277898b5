//! What a host in Rust does with a program's tracked memory.

use super::header::{Kind, flag};
use super::state::Bytes;
use super::{Access, AccessKind, Authority, Intent, OnUnset, Pointer};
use crate::Context;
use crate::trap::Fault;

impl Pointer {
    /// Checks that the host may read or write `len` bytes, whether they have a value or not.
    #[inline]
    pub fn check_bounds(self, len: usize, intent: Intent) -> Result<(), Fault> {
        self.check(len, 1, intent).map(drop)
    }

    /// Whether a live allocation's bytes stay as they are, whatever a program does.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.authority.is_read_only()
    }
}

impl Authority {
    /// Keeps an allocation from being collected, since the host holds a pointer to it.
    pub fn pin(self) {
        self.allocation().inspect(|header| _ = header.set(flag::ESCAPED));
    }

    /// Whether its live allocation or function lies at an address, or ends there.
    pub fn covers(self, address: usize) -> bool {
        self.header().authority_at(address) == Some(self)
    }
}

impl Context {
    /// Loads a pointer as C's `load` does.
    pub fn host_load_pointer(&self, from: Pointer) -> Result<Pointer, Fault> {
        let access = Access { kind: AccessKind::ReadPointer(OnUnset::Trap), size: 8, align: 1, is_c: true };
        self.load_pointer(from, access).map(|(pointer, _)| pointer)
    }

    /// Stores a pointer.
    pub fn host_store_pointer(&self, to: Pointer, value: Pointer) -> Result<(), Fault> {
        self.store_pointer(to, value, 1)
    }

    /// The length of a string that ends with NUL.
    #[inline]
    pub fn host_text_len(&self, text: Pointer) -> Result<usize, Fault> {
        crate::library::direct::strlen(self, text).map(|len| len.address)
    }

    /// A heap block without a value, which no site made.
    pub fn host_allocate(&self, size: usize) -> Result<Pointer, Fault> {
        self.caller.set(0);
        Some(self.malloc(size)).filter(|block| block.address != 0).ok_or(Fault::OUT_OF_MEMORY)
    }

    /// Frees a heap block, or nothing for null.
    pub fn host_free(&self, block: Pointer) -> Result<(), Fault> {
        self.caller.set(0);
        self.free(block)
    }

    /// Visits what storage and heap blocks hold: with the authority of the holder, each possible address and the
    /// authority of each pointer. Gives the bytes that it has read. No code runs in this context.
    pub fn scan(&self, mut visit: impl FnMut(Authority, usize)) -> usize {
        // C may have freed a block that it has seen.
        let is_readable = |it: &&super::Header| {
            it.kind() == Kind::Storage || it.kind() == Kind::Heap && !it.has(flag::EXPOSED)
        };
        let scan = |whole: Bytes| {
            let holder = whole.header.authority();

            whole.header.possible_addresses().for_each(|address| visit(holder, address));
            let _ = whole.each_pointer(|_, held| {
                visit(holder, held.bits());
                Ok(())
            });
            whole.len
        };
        self.chain()
            .flat_map(|context| context.pool.headers())
            .filter(is_readable)
            .map(Bytes::whole)
            .map(scan)
            .sum()
    }

    /// The bytes that the heap of an outermost context may still take.
    #[inline]
    pub fn heap_budget(&self) -> isize {
        self.heap_usage.budget.get()
    }

    /// The heap blocks made in such a context, less those freed in it.
    #[inline]
    pub fn heap_blocks(&self) -> isize {
        self.heap_usage.blocks.get()
    }
}
