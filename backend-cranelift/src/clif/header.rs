//! Reading a [`Header`] from generated code.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use runtime::memory::{Authority, Header, state};

use super::{Emitter, Pointer};

impl Emitter<'_> {
    /// The address of the header that an authority names.
    fn header(&mut self, authority: Value) -> Value {
        self.ins().band_imm_u(authority, Authority::HEADER_MASK as i64)
    }

    /// One of the words that [`Header`] gives the offsets of. Every authority allows this.
    pub fn header_word(&mut self, authority: Value, offset: usize) -> Value {
        let header = self.header(authority);
        self.load(I64, header, offset)
    }

    /// A header's flags, as an `i8`.
    pub fn flags(&mut self, authority: Value) -> Value {
        let header = self.header(authority);
        self.load(I8, header, Header::FLAGS)
    }

    /// The address as it counts in the planes of its allocation.
    pub fn masked(&mut self, pointer: Pointer) -> Value {
        let header = self.header(pointer.authority);
        let mask = self.load(I16, header, Header::MASK);
        let mask = self.resize(mask, I64, true);
        self.ins().band(mask, pointer.address)
    }

    /// Whether the pointer, moved by a constant, lies no lower than its allocation.
    pub fn is_past_base(&mut self, pointer: Pointer, by: i64) -> Value {
        let (address, base) =
            (self.offset(pointer.address, by), self.header_word(pointer.authority, Header::BASE));
        self.ins().icmp(IntCC::SignedGreaterThanOrEqual, address, base)
    }

    /// What is compared with a header's end: the sum of a pointer's two words.
    pub fn position(&mut self, pointer: Pointer) -> Value {
        self.ins().iadd(pointer.authority, pointer.address)
    }

    /// Whether the allocation is live, and the pointer, moved by a constant, lies no higher than its end. It can be
    /// trusted only for a pointer that is not negative.
    pub fn is_before_end(&mut self, pointer: Pointer, by: i64) -> Value {
        let position = self.position(pointer);
        let (position, end) = (self.offset(position, by), self.header_word(pointer.authority, Header::END));
        self.ins().icmp(IntCC::UnsignedLessThanOrEqual, position, end)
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
