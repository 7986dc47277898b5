//! Reading a [`Descriptor`] from generated code.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I16, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use runtime::memory::{Authority, Descriptor};

use super::{Emitter, Pointer};

impl Emitter<'_> {
    /// The address of the descriptor that an authority names.
    pub fn descriptor(&mut self, authority: Value) -> Value {
        self.ins().band_imm_u(authority, Authority::DESCRIPTOR_MASK as i64)
    }

    /// One of the words that [`Descriptor`] gives the offsets of. Every authority allows this.
    pub fn descriptor_word(&mut self, authority: Value, offset: usize) -> Value {
        let descriptor = self.descriptor(authority);
        self.load(I64, descriptor, offset)
    }

    /// A descriptor's flags, as an `i64`.
    pub fn flags(&mut self, authority: Value) -> Value {
        let descriptor = self.descriptor(authority);
        let flags = self.load(I16, descriptor, Descriptor::FLAGS);
        self.resize(flags, I64, false)
    }

    /// What is compared with a limit: the sum of a pointer's two words.
    pub fn position(&mut self, pointer: Pointer) -> Value {
        self.ins().iadd(pointer.authority, pointer.address)
    }

    /// Whether `reach` bytes from the pointer, at least one, end within the limit.
    pub fn reaches(&mut self, pointer: Pointer, reach: i64, limit: Value) -> Value {
        let position = self.position(pointer);
        let last = self.offset(position, reach - 1);
        self.ins().icmp(IntCC::UnsignedLessThan, last, limit)
    }

    /// How many bytes from the pointer lie within the limit.
    pub fn room(&mut self, pointer: Pointer, limit: Value) -> Value {
        let position = self.position(pointer);
        let end = self.ins().umax(limit, position);
        self.ins().isub(end, position)
    }

    /// Whether the pointer's allocation is live.
    pub fn is_live(&mut self, pointer: Pointer) -> Value {
        let limit = self.descriptor_word(pointer.authority, Descriptor::OFFSET_END);
        self.reaches(pointer, 1, limit)
    }

    /// Whether the value is a multiple of a power of two.
    pub fn is_aligned(&mut self, value: Value, align: u32) -> Value {
        let excess = self.ins().band_imm_u(value, i64::from(align) - 1);
        self.ins().icmp_imm_u(IntCC::Equal, excess, 0)
    }
}
