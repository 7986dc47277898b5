//! The C library's memory functions.

use ir::{Site, TrackedImport};

use super::{Bytes, Kind, Memory, Operand, Pointer, Request};
use crate::Reason;
use crate::stop::Halt;

impl Memory {
    /// Runs the import, which is called at `site`.
    pub fn call(
        &mut self,
        import: TrackedImport,
        arguments: &[Operand],
        site: Site,
    ) -> Result<Option<Operand>, Halt> {
        let number = |position: usize| arguments[position].number() as u64;
        let pointer = |position: usize| arguments[position].pointer();
        let block = |size| Request { kind: Kind::Heap, size, align: 16, zeroed: false, site: Some(site) };
        let result = match import {
            TrackedImport::Malloc => self.allocate(block(number(0)))?,
            TrackedImport::Calloc => {
                self.allocate(Request { zeroed: true, ..block(number(0).saturating_mul(number(1))) })?
            }
            TrackedImport::AlignedAlloc if !number(0).is_power_of_two() => None,
            TrackedImport::AlignedAlloc => self.allocate(Request { align: number(0), ..block(number(1)) })?,
            TrackedImport::Realloc => self.reallocate(pointer(0), block(number(1)))?,
            TrackedImport::Free => return self.free_block(pointer(0), Some(site)).map(|()| None),
            TrackedImport::Memcpy | TrackedImport::Memmove => {
                self.copy(pointer(0), pointer(1), number(2), 1, import == TrackedImport::Memmove)?;
                Some(pointer(0))
            }
            TrackedImport::Memset => {
                self.fill(pointer(0), number(1) as u8, number(2), 1)?;
                Some(pointer(0))
            }
        };
        Ok(Some(Operand::Pointer(result.unwrap_or(Pointer::NULL))))
    }

    /// `free`
    pub fn free_block(&mut self, block: Pointer, site: Option<Site>) -> Result<(), Halt> {
        if !block.is_null() {
            self.free(self.heap_block(block)?, site);
        }
        Ok(())
    }

    /// Ends a block, and remembers where.
    fn free(&mut self, base: u64, site: Option<Site>) -> Option<Bytes> {
        let contents = self.end(base)?;
        self.recently_ended.front_mut()?.2 = site;
        Some(contents)
    }

    /// Ends every heap block.
    pub fn clear_heap(&mut self) {
        let blocks = self.live.iter().filter(|(_, allocation)| allocation.request.kind == Kind::Heap);
        for base in blocks.map(|(&base, _)| base).collect::<Vec<_>>() {
            self.end(base);
        }
    }

    /// Checks that the pointer is the start of a live heap block.
    fn heap_block(&self, pointer: Pointer) -> Result<u64, Halt> {
        let place = self.locate(pointer)?;
        if place.offset != 0 || self.live[&place.base].request.kind != Kind::Heap {
            return Err(self.fault_at(Reason::NotHeapBlock, place));
        }
        Ok(place.base)
    }

    fn reallocate(&mut self, old: Pointer, request: Request) -> Result<Option<Pointer>, Halt> {
        if old.is_null() {
            return self.allocate(request);
        }
        let old = self.heap_block(old)?;
        if request.size == 0 {
            self.free(old, request.site);
            return Ok(None);
        }
        // The new block replaces the old one, so the limits do not count both.
        let old_request = self.live[&old].request;
        self.account(old_request, u64::wrapping_sub);
        let new = self.allocate(request);
        self.account(old_request, u64::wrapping_add);
        if let Ok(Some(new)) = new
            && let Some(contents) = self.free(old, request.site)
        {
            self.bytes_mut(new.address).copy(0, &contents, 0..old_request.size.min(request.size) as usize);
        }
        new
    }
}
