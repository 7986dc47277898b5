//! The tests that make up a check, for inline and out-of-line code alike.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Type, Value};
use runtime::memory::{Authority, Descriptor};

use crate::clif::{Access, AccessKind, Emitter, Pointer};

/// Goes on in a new block if the condition holds, and else at `miss`.
pub fn require(emit: &mut Emitter, condition: Value, miss: Block) {
    let (here, next) = (emit.current_block().expect("a test is inside a block"), emit.func.dfg.make_block());
    emit.func.layout.insert_block_after(next, here);
    if emit.func.layout.is_cold(here) {
        emit.func.layout.set_cold(next);
    }
    emit.ins().brif(condition, next, &[], miss, &[]);
    emit.goto(next);
}

impl Access {
    /// Whether the access lies in whole words of the shadow, or within one.
    pub(super) fn suits_shadow(self) -> bool {
        self.align >= u32::from(self.size).min(8)
    }

    pub(super) fn is_write(self) -> bool {
        matches!(self.kind, AccessKind::Write | AccessKind::WritePointer)
    }

    /// The limit within which the access needs no shadow.
    pub(super) fn prefix_limit(self) -> usize {
        if self.is_write() { Descriptor::WRITE_END } else { Descriptor::READ_END }
    }

    /// The limit within which the access may use the shadow.
    pub(super) fn shadow_limit(self) -> usize {
        match self.kind {
            AccessKind::Read | AccessKind::ReadPointer => Descriptor::SHADOW_READ_END,
            AccessKind::Write => Descriptor::SHADOW_WRITE_END,
            AccessKind::WritePointer => Descriptor::POINTER_END,
        }
    }

    /// The type and offset of each piece in which its shadow is read or written.
    fn pieces(self) -> impl Iterator<Item = (Type, usize)> {
        let ty = Type::int_with_byte_size(self.size.into()).filter(|ty| ty.bytes() < 8).unwrap_or(I64);
        (0..usize::from(self.size)).step_by(8).map(move |offset| (ty, offset))
    }
}

/// Where the shadow of an address is, given a descriptor's bias and mask.
pub fn shadow_address(emit: &mut Emitter, address: Value, [bias, mask]: [Value; 2]) -> Value {
    let masked = emit.ins().band(address, mask);
    emit.ins().iadd(bias, masked)
}

pub fn shadow_words(emit: &mut Emitter, authority: Value) -> [Value; 2] {
    [Descriptor::SHADOW, Descriptor::MASK].map(|offset| emit.descriptor_word(authority, offset))
}

/// Whether the word, or its low byte, is not tagged as an authority: 0 if it is.
fn untagged(emit: &mut Emitter, shadow: Value) -> Value {
    let without_tag = emit.ins().iadd_imm_s(shadow, -(Authority::TAG as i64));
    emit.ins().band_imm_u(without_tag, 3)
}

pub fn require_initialized(emit: &mut Emitter, access: Access, shadow: Value, miss: Block) {
    for (ty, offset) in access.pieces() {
        let state = emit.load(ty, shadow, offset);
        let is_data = emit.ins().icmp_imm_s(IntCC::Equal, state, -1);
        require(emit, is_data, miss);
    }
}

pub fn mark_initialized(emit: &mut Emitter, access: Access, shadow: Value) {
    for (ty, offset) in access.pieces() {
        let data = emit.constant(ty, u128::MAX);
        emit.store(data, shadow, offset);
    }
}

/// Finishes the check of an access that lies within its shadow limit, and records a store. `arguments` are
/// those of the check. Gives the authority of a loaded pointer.
pub fn through_shadow(
    emit: &mut Emitter,
    access: Access,
    arguments: &[Value],
    shadow: Value,
    miss: Block,
) -> Option<Value> {
    match access.kind {
        AccessKind::Read => require_initialized(emit, access, shadow, miss),
        AccessKind::Write => {
            if access.size < 8 {
                // Only the runtime can cut a pointer.
                let word = emit.ins().band_imm_s(shadow, -8);
                let first = emit.load(I8, word, 0);
                let is_no_pointer = untagged(emit, first);
                require(emit, is_no_pointer, miss);
            }
            mark_initialized(emit, access, shadow);
        }
        AccessKind::ReadPointer => {
            let authority = emit.load(I64, shadow, 0);
            let excess = untagged(emit, authority);
            let is_pointer = emit.ins().icmp_imm_u(IntCC::Equal, excess, 0);
            require(emit, is_pointer, miss);
            return Some(authority);
        }
        AccessKind::WritePointer => {
            emit.store(arguments[3], shadow, 0);
            close_prefix(emit, arguments[1]);
        }
    }
    None
}

/// Gives up an allocation's prefix, which may hold no pointer.
pub fn close_prefix(emit: &mut Emitter, authority: Value) {
    let (descriptor, closed) = (emit.descriptor(authority), emit.word(0));
    emit.store(closed, descriptor, Descriptor::READ_END);
    emit.store(closed, descriptor, Descriptor::WRITE_END);
}

/// How many indices `i` leave `i * stride + reach` bytes from the base within the limit; none if the base is
/// not aligned.
pub fn count_within(
    emit: &mut Emitter,
    base: Pointer,
    limit: Value,
    stride: u32,
    reach: i64,
    align: u32,
) -> Value {
    let mut room = emit.room(base, limit);
    let spare = i64::from(stride) - reach;
    if spare < 0 {
        let least = emit.word(spare.unsigned_abs());
        room = emit.ins().umax(room, least);
    }
    let room = emit.offset(room, spare);
    let count = if stride.is_power_of_two() {
        emit.ins().ushr_imm_u(room, i64::from(stride.ilog2()))
    } else {
        // Exact for any room below 2^33; beyond that it may lose the last index, which the cold path accepts.
        let (next, reciprocal) = (emit.offset(room, 1), emit.word(u64::MAX / u64::from(stride)));
        emit.ins().umulhi(next, reciprocal)
    };
    if align == 1 {
        return count;
    }
    let (is_aligned, none) = (emit.is_aligned(base.address, align), emit.word(0));
    emit.ins().select(is_aligned, count, none)
}
