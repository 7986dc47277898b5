//! Small copies between memory and registers.
//!
//! Inline code handles bytes that all lie in the prefix, and whole words of a shadow.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use runtime::memory::{Descriptor, Parcel};
use runtime::{Context, Routine};

use super::Hole;
use super::guard::leave;
use super::probe::{self, require};
use crate::clif::{Emitter, Pointer, Symbol};

fn leave_with(emit: &mut Emitter, rest: Block, results: impl IntoIterator<Item = Value>) {
    emit.ins().jump(rest, &results.into_iter().map(BlockArg::Value).collect::<Vec<_>>());
}

fn require_aligned(emit: &mut Emitter, pointer: Pointer, align: u32, miss: Block) {
    if align > 1 {
        let is_aligned = emit.is_aligned(pointer.address, align);
        require(emit, is_aligned, miss);
    }
}

fn require_zero(emit: &mut Emitter, value: Value, miss: Block) {
    let is_zero = emit.ins().icmp_imm_u(IntCC::Equal, value, 0);
    require(emit, is_zero, miss);
}

fn require_within(emit: &mut Emitter, pointer: Pointer, len: u8, limit: usize, miss: Block) {
    let limit = emit.descriptor_word(pointer.authority, limit);
    let fits = emit.reaches(pointer, len.into(), limit);
    require(emit, fits, miss);
}

/// The shadow of a copy that consists of aligned words.
fn whole_words(emit: &mut Emitter, pointer: Pointer, len: u8, limit: usize, miss: Block) -> Value {
    require_within(emit, pointer, len, limit, miss);
    require_aligned(emit, pointer, 8, miss);
    let words = probe::shadow_words(emit, pointer.authority);
    probe::shadow_address(emit, pointer.address, words)
}

pub fn pack(emit: &mut Emitter, hole: &Hole, len: u8, align: u32) {
    let (from, words) = (Pointer::from_words(&hole.arguments), usize::from(len.div_ceil(8)));
    let (rest, slow) = (hole.split(emit), emit.cold_block());
    require_aligned(emit, from, align, slow);
    let flags = emit.flags(from.authority);
    let [taint, scattered] =
        [Descriptor::FROM_C, Descriptor::SCATTERED].map(|flag| emit.ins().band_imm_u(flags, i64::from(flag)));
    require_zero(emit, scattered, slow);
    if len.is_multiple_of(8) {
        let in_prefix = emit.cold_block();
        let shadow = whole_words(emit, from, len, Descriptor::SHADOW_READ_END, in_prefix);
        let states: Vec<Value> = (0..words).map(|word| emit.load(I64, shadow, 8 * word)).collect();
        leave_with(emit, rest, [taint].into_iter().chain(states));
        emit.goto(in_prefix);
    }
    require_within(emit, from, len, Descriptor::READ_END, slow);
    let data = emit.word(u64::MAX);
    leave_with(emit, rest, [taint].into_iter().chain(vec![data; words]));

    emit.goto(slow);
    let (len, align, parcel) =
        (emit.word(len.into()), emit.word(align.into()), emit.context_address(Context::PARCEL));
    emit.routine(Routine::Pack, &[from.address, from.authority, len, align, parcel]);
    let results: Vec<Value> = (0..=words).map(|word| emit.load(I64, parcel, 8 * word)).collect();
    leave_with(emit, rest, results);
}

pub fn unpack(emit: &mut Emitter, hole: &Hole, len: u8, align: u32) {
    let (to, taint) = (Pointer::from_words(&hole.arguments), hole.arguments[2]);
    let (states, others) = hole.arguments[3..].split_at(len.div_ceil(8).into());
    let (words, source) = others.split_at(states.len());
    let (rest, slow) = (hole.split(emit), emit.cold_block());
    require_aligned(emit, to, align, slow);
    let flags = emit.flags(to.authority);
    let untold = emit.ins().band_not(taint, flags);
    require_zero(emit, untold, slow);
    let mixed = if len.is_multiple_of(8) { emit.new_block() } else { slow };
    let all = states[1..].iter().fold(states[0], |all, &state| emit.ins().band(all, state));
    let is_data = emit.ins().icmp_imm_s(IntCC::Equal, all, -1);
    let in_shadow = if mixed == slow { slow } else { emit.cold_block() };
    require(emit, is_data, mixed);
    require_within(emit, to, len, Descriptor::WRITE_END, in_shadow);
    leave(emit, rest, None);
    if mixed != slow {
        // Numbers leave the prefix as it is; anything else closes it.
        for (block, limit) in [(in_shadow, Descriptor::SHADOW_WRITE_END), (mixed, Descriptor::POINTER_END)] {
            emit.goto(block);
            let shadow = whole_words(emit, to, len, limit, slow);
            states.iter().enumerate().for_each(|(word, &state)| _ = emit.store(state, shadow, 8 * word));
            if block == mixed {
                probe::close_prefix(emit, to.authority);
            }
            leave(emit, rest, None);
        }
    }

    emit.goto(slow);
    let (len, align, parcel) =
        (emit.word(len.into()), emit.word(align.into()), emit.context_address(Context::PARCEL));
    for (start, values) in [
        (offset_of!(Parcel, taint), &[taint][..]),
        (offset_of!(Parcel, states), states),
        (offset_of!(Parcel, words), words),
        (offset_of!(Parcel, source), source),
    ] {
        values.iter().enumerate().for_each(|(word, &value)| _ = emit.store(value, parcel, start + 8 * word));
    }
    emit.routine(Routine::Unpack, &[to.address, to.authority, len, align, parcel]);
    leave(emit, rest, None);
}

pub fn recover(emit: &mut Emitter, hole: &Hole) {
    let (rest, doubtful, search) = (hole.split(emit), emit.cold_block(), emit.cold_block());
    let none = BlockArg::Value(emit.symbol(Symbol::NoAuthority));
    emit.ins().brif(hole.arguments[0], rest, &[none], doubtful, &[]);
    emit.goto(doubtful);
    emit.ins().brif(hole.arguments[1], search, &[], rest, &[none]);
    emit.goto(search);
    emit.routine(Routine::Recover, &hole.arguments[1..]);
    let authority = emit.context_word(Context::RESULT);
    leave(emit, rest, Some(authority));
}
