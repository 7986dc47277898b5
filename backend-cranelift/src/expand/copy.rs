//! Small copies and fills: within memory, and between memory and registers.
//!
//! Inline code moves states as they are, and authorities only with whole, aligned words.

use std::mem::offset_of;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Type, Value};
use runtime::memory::state::{FROM_C, PIECE, POINTER, SEAL_TAG, SPECIAL, each};
use runtime::memory::{RegisterCopy, SmallCopy, flag};
use runtime::{Context, Routine};

use super::flow::{following_block, leave, leave_through, refuse, require, require_clear, split};
use super::target::{Target, pieces};
use crate::clif::analysis::inspect::constant;
use crate::clif::{Emitter, Pointer, Symbol, Word};

fn any_of(emit: &mut Emitter, states: &[Value]) -> Value {
    states[1..].iter().fold(states[0], |any, &state| emit.ins().bor(any, state))
}

/// Branches on whether any of the states has one of the bits, lets `special` write that case, and goes on after
/// both. Its values are zeros in the other case.
fn if_any(
    emit: &mut Emitter,
    any: Value,
    bits: u8,
    special: impl FnOnce(&mut Emitter) -> Vec<Value>,
) -> Vec<Value> {
    let (join, case) = (following_block(emit), following_block(emit));
    let (here, found) =
        (emit.current_block().expect("a copy is inside a block"), emit.bits_of(any, each(bits)));
    emit.goto(case);
    let values = special(emit);
    leave(emit, join, &values);
    emit.goto(here);
    let zeros = vec![emit.word(0).into(); values.len()];
    emit.ins().brif(found, case, &[], join, &zeros);
    emit.goto(join);
    values.iter().map(|_| emit.func.dfg.append_block_param(join, I64)).collect()
}

/// Goes to `miss` if these states of so many bytes have only a part of some pointer.
fn require_whole_pointers(emit: &mut Emitter, states: &[Value], len: u8, miss: Block) {
    let (whole, tail) = states.split_at((len / 8).into());
    for (states, bits) in
        [(whole, PIECE), (tail, POINTER | PIECE)].into_iter().filter(|(states, _)| !states.is_empty())
    {
        let any = any_of(emit, states);
        require_clear(emit, any, each(bits), miss);
    }
}

/// Those of the whole words among so many bytes.
fn read_authorities(emit: &mut Emitter, from: &Target, len: u8) -> Vec<Value> {
    let plane = from.authorities(emit);
    (0..usize::from(len / 8)).map(|word| emit.load(I64, plane, 8 * word)).collect()
}

/// Each with the number of its word.
fn write_authorities(emit: &mut Emitter, to: &Target, authorities: impl Iterator<Item = (usize, Value)>) {
    let plane = to.authorities(emit);
    authorities.for_each(|(word, authority)| _ = emit.store(authority, plane, 8 * word));
}

/// The states as a copy has them, which remember if C may have written the source.
fn with_taint(emit: &mut Emitter, from: &Target, states: Vec<Value>) -> Vec<Value> {
    let flags = emit.flags(from.header);
    let is_from_c = emit.bits_of(flags, flag::FROM_C.into());
    let taint = emit.ins().imul_imm_u(is_from_c, (each(FROM_C) / u64::from(flag::FROM_C)) as i64);
    states.into_iter().map(|state| emit.ins().bor(state, taint)).collect()
}

/// The states and the authorities of each word of some bytes.
fn read_states(emit: &mut Emitter, from: &Target, len: u8, miss: Block) -> [Vec<Value>; 2] {
    let states = from.state_words(emit, len);
    let any = any_of(emit, &states);
    let mut authorities = if_any(emit, any, POINTER | PIECE, |emit| {
        require_whole_pointers(emit, &states, len, miss);
        from.test_word_alignment(emit, miss.into());
        read_authorities(emit, from, len)
    });
    authorities.resize_with(states.len(), || emit.word(0));
    [with_taint(emit, from, states), authorities]
}

fn write_states(
    emit: &mut Emitter,
    to: &Target,
    len: u8,
    [states, authorities]: &[Vec<Value>; 2],
    miss: Block,
) {
    let is_zero = |emit: &Emitter, value| constant(emit.func, value) == Some(0);
    if !states.iter().all(|&state| is_zero(emit, state)) {
        let any = any_of(emit, states);
        if_any(emit, any, SPECIAL, |emit| {
            let is_guarded = emit.flags_among(to.header, flag::GUARDED);
            refuse(emit, is_guarded, miss);
            let held: Vec<_> =
                authorities.iter().copied().enumerate().filter(|&(_, it)| !is_zero(emit, it)).collect();
            if held.is_empty() {
                return Vec::new();
            }
            if_any(emit, any, POINTER, |emit| {
                to.test_word_alignment(emit, miss.into());
                write_authorities(emit, to, held.into_iter());
                Vec::new()
            })
        });
    }
    store_states(emit, to, len, states);
}

fn store_states(emit: &mut Emitter, to: &Target, len: u8, states: &[Value]) {
    let plane = to.states(emit);
    for (ty, offset) in pieces(len) {
        let state = part_of(emit, states[usize::from(offset / 8)], offset % 8, ty);
        emit.store(state, plane, offset.into());
    }
}

/// Some bytes of a word.
fn part_of(emit: &mut Emitter, word: Value, offset: u8, ty: Type) -> Value {
    if let Some(bits) = constant(emit.func, word) {
        return emit.constant(ty, (bits >> (8 * offset)).into());
    }
    let low = if offset == 0 { word } else { emit.ins().ushr_imm_u(word, i64::from(8 * offset)) };
    emit.resize(low, ty, false)
}

/// The type and offset of the fewest moves that cover so many bytes. The last may overlap another.
fn moves(len: u8) -> impl Iterator<Item = (Type, usize)> {
    let width = 1 << len.min(16).ilog2();
    let ty = Type::int_with_byte_size(width.into()).filter(|_| width < 16).unwrap_or(I8X16);
    (0..len).step_by(width.into()).map(move |offset| (ty, offset.min(len - width).into()))
}

/// With `is_apart`, the two are known not to overlap.
pub fn copy(emit: &mut Emitter, copy: SmallCopy, [to, from]: &[Target; 2], is_apart: bool) {
    let (rest, miss) = split(emit);
    from.test(emit, miss.into());
    to.test(emit, miss.into());
    if !copy.may_overlap && !is_apart {
        let last = emit.offset(to.root.address, to.offset - from.offset + i64::from(copy.len) - 1);
        let moved = emit.ins().isub(last, from.root.address);
        let is_apart =
            emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, moved, 2 * (i64::from(copy.len) - 1));
        require(emit, is_apart, miss);
    }
    let special = emit.cold_block();
    let load = |emit: &mut Emitter| {
        moves(copy.len).map(|(ty, offset)| (emit.load(ty, from.address, offset), offset)).collect()
    };
    let finish = |emit: &mut Emitter, loaded: Vec<(Value, usize)>| {
        loaded.into_iter().for_each(|(bytes, offset)| _ = emit.store(bytes, to.address, offset));
        leave(emit, rest, &[]);
    };
    // Within one allocation, the flag speaks for the copy too.
    if from.root.authority != to.root.authority {
        let is_from_c = emit.flags_among(from.header, flag::FROM_C);
        refuse(emit, is_from_c, special);
    }
    let states = from.state_words(emit, copy.len);
    let any = any_of(emit, &states);
    let any = from.watched(emit, any, u64::MAX);
    refuse(emit, any, special);
    let loaded = load(emit);
    to.set_numbers(emit, copy.len);
    finish(emit, loaded);

    emit.goto(special);
    let [exact_to, exact_from] = [to, from].map(|side| side.exact(emit));
    let states = exact_from.state_words(emit, copy.len);
    let any = any_of(emit, &states);
    if_any(emit, any, SPECIAL, |emit| {
        require_whole_pointers(emit, &states, copy.len, miss);
        let is_guarded = emit.flags_among(to.header, flag::GUARDED);
        refuse(emit, is_guarded, miss);
        if copy.len < 8 {
            return Vec::new();
        }
        if_any(emit, any, POINTER, |emit| {
            [exact_from, exact_to].iter().for_each(|side| side.test_word_alignment(emit, miss.into()));
            let authorities = read_authorities(emit, &exact_from, copy.len);
            write_authorities(emit, &exact_to, authorities.into_iter().enumerate());
            Vec::new()
        })
    });
    let states = with_taint(emit, &exact_from, states);
    store_states(emit, &exact_to, copy.len, &states);
    let loaded = load(emit);
    finish(emit, loaded);

    emit.goto(miss);
    let copy = emit.word(copy.encode().into());
    let [target, source] = [to, from].map(|side| side.address_anew(emit));
    let operands = [target, to.root.authority, source, from.root.authority, copy];
    leave_through(emit, rest, Routine::CopySmall, &operands);
}

/// The part of a small `memset` that follows its check.
pub fn fill(emit: &mut Emitter, address: Value, byte: Value, len: u8) {
    let word = match constant(emit.func, byte) {
        Some(byte) => emit.word(each(byte as u8)),
        None => {
            let byte = emit.bits_of(byte, 0xff);
            emit.ins().imul_imm_u(byte, each(1) as i64)
        }
    };
    for (ty, offset) in pieces(len) {
        let bytes = part_of(emit, word, 0, ty);
        emit.store(bytes, address, offset.into());
    }
}

pub fn pack(emit: &mut Emitter, from: &Target, len: u8, align: u32) {
    let (rest, miss) = split(emit);
    from.test(emit, miss.into());
    let planes = read_states(emit, from, len, miss);
    leave(emit, rest, &planes.concat());

    emit.goto(miss);
    let operands =
        [emit.word(len.into()), emit.word(align.into()), emit.context_address(Context::REGISTER_COPY)];
    emit.routine(Routine::Pack, &[&[from.address, from.root.authority], &operands[..]].concat());
    let places = [offset_of!(RegisterCopy, states), offset_of!(RegisterCopy, authorities)]
        .into_iter()
        .flat_map(|start| (0..planes[0].len()).map(move |word| Context::REGISTER_COPY + start + 8 * word));
    let results: Vec<Value> = places.map(|place| emit.context_word(place)).collect();
    leave(emit, rest, &results);
}

/// The states of the words are seals, where they are those of pointers.
pub fn unpack(emit: &mut Emitter, to: &Target, words: &[Word], len: u8, align: u32) {
    let (rest, miss) = split(emit);
    to.test(emit, miss.into());
    let planes =
        [words.iter().map(|word| word.states).collect(), words.iter().map(|word| word.authority).collect()];
    write_states(emit, to, len, &planes, miss);
    leave(emit, rest, &[]);

    emit.goto(miss);
    let (len, align, register_copy) =
        (emit.word(len.into()), emit.word(align.into()), emit.context_address(Context::REGISTER_COPY));
    for (position, word) in words.iter().enumerate() {
        let place = |plane| plane + 8 * position;
        emit.store(word.states, register_copy, place(offset_of!(RegisterCopy, states)));
        emit.store(word.authority, register_copy, place(offset_of!(RegisterCopy, authorities)));
        emit.store(word.bits, register_copy, place(offset_of!(RegisterCopy, words)));
    }
    leave_through(emit, rest, Routine::Unpack, &[to.address, to.root.authority, len, align, register_copy]);
}

pub fn recover(emit: &mut Emitter, Word { bits, states, authority }: Word) {
    let ((rest, number), unchecked, search) = (split(emit), following_block(emit), emit.cold_block());
    let is_pointer = emit.ins().icmp_imm_s(IntCC::Equal, states, SEAL_TAG as i64);
    emit.ins().brif(is_pointer, rest, &[authority.into()], unchecked, &[]);
    emit.goto(unchecked);
    let seal = emit.seal(Pointer { address: bits, authority });
    let is_sealed = emit.ins().icmp(IntCC::Equal, states, seal);
    emit.ins().brif(is_sealed, rest, &[authority.into()], number, &[]);
    emit.goto(number);
    let none = emit.symbol(Symbol::NoAuthority);
    emit.ins().brif(bits, search, &[], rest, &[none.into()]);
    emit.goto(search);
    leave_through(emit, rest, Routine::Recover, &[bits, states]);
}
