//! Reading a [`Header`] from generated code.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use runtime::memory::{Authority, Header, state};

use super::{Cursorlike, Emitter, Pointer, Symbol};

/// The address of a [`Header`].
#[derive(Clone, Copy, Debug)]
pub struct HeaderAddress(Value);

impl<C: Cursorlike> Emitter<'_, C> {
    /// The null pointer, whose authority names the header of no allocation.
    pub fn null(&mut self) -> Pointer {
        Pointer { address: self.word(0), authority: self.symbol(Symbol::NoAuthority) }
    }

    /// The header that an authority names. Every authority allows it to be read.
    pub fn header(&mut self, authority: Value) -> HeaderAddress {
        HeaderAddress(self.ins().band_imm_u(authority, Authority::HEADER_MASK as i64))
    }

    /// One of the words that [`Header`] gives the offsets of.
    pub fn header_word(&mut self, header: HeaderAddress, offset: usize) -> Value {
        self.ins().load(I64, MemFlagsData::trusted(), header.0, offset as i32)
    }

    /// Whether it is the authority of a function of ours whose signature has this hash.
    pub fn has_signature(&mut self, header: HeaderAddress, authority: Value, hash: Value) -> Value {
        let key = self.ins().iadd(authority, hash);
        let found = self.header_word(header, Header::AUTHORITIES);
        self.ins().icmp(IntCC::Equal, key, found)
    }

    /// A header's flags, as an `i64`.
    pub fn flags(&mut self, header: HeaderAddress) -> Value {
        self.ins().uload8(I64, MemFlagsData::trusted(), header.0, Header::FLAGS as i32)
    }

    /// Those of a header's flags that are among some, as an `i8`.
    pub fn flags_among(&mut self, header: HeaderAddress, flags: u8) -> Value {
        let all = self.ins().load(I8, MemFlagsData::trusted(), header.0, Header::FLAGS as i32);
        self.bits_of(all, flags.into())
    }

    /// Whether it is a live allocation of one of [`Header::DISJOINT_KINDS`].
    pub fn overlaps_nothing(&mut self, header: HeaderAddress) -> Value {
        let (first, last) = Header::DISJOINT_KINDS.into_inner();
        let kind = self.ins().uload8(I64, MemFlagsData::trusted(), header.0, Header::KIND as i32);
        let moved = self.offset(kind, -i64::from(first));
        self.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, moved, i64::from(last - first))
    }

    /// A header's mask, as an `i64`.
    pub fn mask(&mut self, header: HeaderAddress) -> Value {
        self.ins().sload16(I64, MemFlagsData::trusted(), header.0, Header::MASK as i32)
    }

    /// An address as it counts in the planes of its allocation.
    pub fn masked(&mut self, header: HeaderAddress, address: Value) -> Value {
        let mask = self.mask(header);
        self.ins().band(mask, address)
    }

    /// Whether an address, moved by a constant, lies no lower than its allocation.
    pub fn is_past_base(&mut self, header: HeaderAddress, address: Value, by: i64) -> Value {
        let (address, base) = (self.offset(address, by), self.header_word(header, Header::BASE));
        self.ins().icmp(IntCC::SignedGreaterThanOrEqual, address, base)
    }

    /// What is compared with a header's end: the sum of a pointer's two words.
    pub fn position(&mut self, pointer: Pointer) -> Value {
        self.ins().iadd(pointer.authority, pointer.address)
    }

    /// Whether the allocation is live, and the pointer, moved by a constant, lies no higher than its end. It can be
    /// trusted only for a pointer that is not negative.
    pub fn is_before_end(&mut self, header: HeaderAddress, pointer: Pointer, by: i64) -> Value {
        let position = self.position(pointer);
        // A sum of three parts costs some processors a second operation.
        let (holds, by) =
            if by == 1 { (IntCC::UnsignedLessThan, 0) } else { (IntCC::UnsignedLessThanOrEqual, by) };
        let (position, end) = (self.offset(position, by), self.header_word(header, Header::END));
        self.ins().icmp(holds, position, end)
    }

    /// The bits of an integer that are among those of a constant, whose high ones may not fit.
    pub fn bits_of(&mut self, value: Value, bits: u64) -> Value {
        let bits = self.constant(self.type_of(value), bits.into());
        self.ins().band(value, bits)
    }

    /// See [`state::seal`].
    pub fn seal(&mut self, pointer: Pointer) -> Value {
        let position = self.position(pointer);
        let product = self.ins().imul_imm_s(position, state::SEAL_FACTOR as i64);
        let kept = self.bits_of(product, state::SEAL_BITS);
        self.ins().bor_imm_s(kept, state::SEAL_TAG as i64)
    }
}
