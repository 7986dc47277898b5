//! The questions that a loop asks before it runs without checks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use runtime::memory::Descriptor;
use runtime::{Context, Routine};

use super::Hole;
use super::guard::leave;
use super::probe::{self, require};
use crate::clif::{Access, Cover, Emitter, Helper, Pointer};

/// A shorter loop does not ask the runtime about what lies past the prefix.
const SURVEYED_TURNS: i64 = 24;
/// The width of an address.
const ADDRESS_BITS: i64 = 47;

/// Goes on only if the address is no wild number and does not precede the allocation, as limits assume.
fn require_after_start(emit: &mut Emitter, pointer: Pointer, miss: Block) {
    let start = emit.descriptor_word(pointer.authority, Descriptor::BASE);
    let offset = emit.ins().isub(pointer.address, start);
    let both = emit.ins().bor(offset, pointer.address);
    let excess = emit.ins().ushr_imm_u(both, ADDRESS_BITS);
    let is_after = emit.ins().icmp_imm_u(IntCC::Equal, excess, 0);
    require(emit, is_after, miss);
}

/// Whether `len` bytes from the pointer end within a limit of its descriptor.
fn fits(emit: &mut Emitter, pointer: Pointer, len: Value, limit: usize) -> Value {
    let limit = emit.descriptor_word(pointer.authority, limit);
    let room = emit.room(pointer, limit);
    emit.ins().icmp(IntCC::UnsignedLessThanOrEqual, len, room)
}

pub fn covers(emit: &mut Emitter, hole: &Hole, cover: Cover, size: u8) {
    let (pointer, len) = (Pointer::from_words(&hole.arguments), hole.arguments[2]);
    let (rest, no) = (hole.split(emit), emit.cold_block());
    require_after_start(emit, pointer, no);
    let answer = match cover {
        Cover::Offsets => fits(emit, pointer, len, Descriptor::OFFSET_END),
        Cover::Fill => {
            // An allocation without a limit for stores is read-only, has ended, or holds pointers.
            let is_open = emit.descriptor_word(pointer.authority, Descriptor::WRITE_END);
            require(emit, is_open, no);
            let past_end = emit.offset(len, 1);
            fits(emit, pointer, past_end, Descriptor::OFFSET_END)
        }
        Cover::Read | Cover::Write => {
            let (limit, again) = (
                if cover == Cover::Read { Descriptor::READ_END } else { Descriptor::WRITE_END },
                emit.cold_block(),
            );
            let at_once = fits(emit, pointer, len, limit);
            require(emit, at_once, again);
            leave(emit, rest, Some(at_once));
            emit.goto(again);
            let pays =
                emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, hole.arguments[4], SURVEYED_TURNS);
            require(emit, pays, no);
            let each = emit.word(2 * u64::from(size) + u64::from(cover == Cover::Write));
            emit.routine(Routine::Survey, &[&hole.arguments[..4], &[each]].concat());
            let answer = emit.context_word(Context::RESULT);
            emit.resize(answer, I8, false)
        }
    };
    leave(emit, rest, Some(answer));
    emit.goto(no);
    let answer = emit.constant(I8, 0);
    leave(emit, rest, Some(answer));
}

pub fn fill(emit: &mut Emitter, hole: &Hole) {
    let (pointer, len) = (Pointer::from_words(&hole.arguments), hole.arguments[2]);
    let (rest, fresh) = (hole.split(emit), emit.cold_block());
    let is_known = fits(emit, pointer, len, Descriptor::WRITE_END);
    emit.ins().brif(is_known, rest, &[], fresh, &[]);
    emit.goto(fresh);
    let one = emit.word(1);
    emit.routine(Routine::Write, &[pointer.address, pointer.authority, len, one, one]);
    leave(emit, rest, None);
}

pub fn peek(emit: &mut Emitter, hole: &Hole, access: Access) {
    let pointer = Pointer::from_words(&hole.arguments);
    let (rest, no, other_forms) = (hole.split(emit), emit.cold_block(), emit.cold_block());
    require_after_start(emit, pointer, no);
    let limit = emit.descriptor_word(pointer.authority, access.shadow_limit());
    let conditions =
        [emit.reaches(pointer, access.size.into(), limit), emit.is_aligned(pointer.address, access.align)];
    conditions.into_iter().for_each(|condition| require(emit, condition, other_forms));
    let words = probe::shadow_words(emit, pointer.authority);
    let shadow = probe::shadow_address(emit, pointer.address, words);
    let answer = probe::through_shadow(emit, access, &hole.arguments, shadow, other_forms)
        .unwrap_or_else(|| emit.word(1));
    leave(emit, rest, Some(answer));

    emit.goto(other_forms);
    emit.helper(Helper::Peek(access), &hole.arguments);
    let answer = emit.context_word(Context::RESULT);
    leave(emit, rest, Some(answer));
    emit.goto(no);
    let answer = emit.word(0);
    leave(emit, rest, Some(answer));
}
