//! The questions that a loop asks before it runs without checks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use runtime::Routine;
use runtime::memory::{Authority, Header, Intent, flag};

use super::Hole;
use super::access::{Expansion, results_in_context};
use super::check::leave;
use super::reach::{Bounds, Reach, require, require_clear};
use crate::clif::{Access, Cover, Emitter, HeaderAddress, Pointer};

/// A shorter loop does not have the runtime look at states for it.
const FEWEST_TURNS: i64 = 16;

/// The bytes that a loop sweeps over.
pub struct Sweep {
    pub start: Pointer,
    pub len: Value,
    pub stride: Value,
    pub turns: Value,
}

fn is_plain(emit: &mut Emitter, header: HeaderAddress) -> Value {
    let flags = emit.flags(header);
    emit.bits_of(flags, flag::PLAIN.into())
}

pub fn covers(
    emit: &mut Emitter,
    hole: &Hole,
    cover: Cover,
    size: u8,
    Sweep { start, len, stride, turns }: Sweep,
) {
    let (rest, no) = (hole.split(emit), emit.cold_block());
    let header = emit.header(start.authority);
    Bounds::Header { low: Some(0), high: Some(0) }.test(emit, header, start, no);
    let (position, end) = (emit.position(start), emit.header_word(header, Header::END));
    let (room, needed) =
        (emit.ins().isub(end, position), emit.offset(len, -i64::from(cover == Cover::Offsets)));
    let fits = emit.ins().icmp(IntCC::UnsignedLessThanOrEqual, needed, room);
    require(emit, fits, no);
    if cover >= Cover::Write {
        require_clear(emit, start.authority, Authority::READ_ONLY as u64, no);
    }
    let mut answer = emit.constant(I8, 1);
    if cover != Cover::Offsets {
        let (is_plain, unknown) = (is_plain(emit, header), emit.new_block());
        emit.ins().brif(is_plain, rest, &[answer.into()], unknown, &[]);
        emit.goto(unknown);
        answer = emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, turns, FEWEST_TURNS);
    }
    if matches!(cover, Cover::Read | Cover::Write) {
        let ask = emit.cold_block();
        emit.ins().brif(answer, ask, &[], rest, &[answer.into()]);
        emit.goto(ask);
        let each = emit.word(2 * u64::from(size) + u64::from(cover == Cover::Write));
        emit.routine(Routine::MaySweep, &[start.address, start.authority, len, stride, each]);
        let word = results_in_context(emit, 1)[0];
        answer = emit.resize(word, I8, false);
    }
    leave(emit, rest, &[answer]);
    emit.goto(no);
    let answer = emit.constant(I8, 0);
    leave(emit, rest, &[answer]);
}

pub fn fill(emit: &mut Emitter, hole: &Hole, start: Pointer, len: Value) {
    let (rest, fresh) = (hole.split(emit), emit.cold_block());
    let header = emit.header(start.authority);
    let is_plain = is_plain(emit, header);
    emit.ins().brif(is_plain, rest, &[], fresh, &[]);
    emit.goto(fresh);
    emit.routine(Routine::FillAhead, &[start.address, start.authority, len]);
    leave(emit, rest, &[]);
}

pub fn peek(emit: &mut Emitter, hole: &Hole, access: Access, at: Pointer) {
    let (rest, no) = (hole.split(emit), emit.cold_block());
    let reach = Reach::unaided(emit, at, access.size, access.align, Intent::Read);
    let answer = &mut |emit: &mut Emitter, results: &[Value]| {
        let word = results.get(1).copied().unwrap_or_else(|| emit.constant(I64, 1));
        leave(emit, rest, &[word]);
    };
    Expansion { access, at: (at, 0), stored: None, leave: answer }.attempt(emit, &reach, false, no);
    emit.goto(no);
    let answer = emit.word(0);
    leave(emit, rest, &[answer]);
}
