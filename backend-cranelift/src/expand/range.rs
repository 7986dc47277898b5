//! The questions that a loop asks before it runs without checks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use runtime::memory::{Authority, Header, Intent, flag};
use runtime::{Context, Routine};

use super::access::Expansion;
use super::flow::{define, leave, leave_through, require, require_clear, results_in_context, split};
use super::target::{Bounds, Target};
use crate::clif::{Access, Emitter, HeaderAddress, Pointer, RangeUse};

/// A shorter loop does not have the runtime look at states for it. Now and then one asks whether its whole
/// allocation is plain.
const FEWEST_TURNS: i64 = 16;

fn is_plain(emit: &mut Emitter, header: HeaderAddress) -> Value {
    let flags = emit.flags(header);
    emit.bits_of(flags, flag::PLAIN.into())
}

pub fn test(emit: &mut Emitter, usage: RangeUse, size: u8, start: Pointer, [len, stride, turns]: [Value; 3]) {
    let (rest, no) = split(emit);
    let header = emit.header(start.authority);
    Bounds::Header { low: Some(0), high: Some(0) }.test(emit, header, start, no.into());
    let (position, end) = (emit.position(start), emit.header_word(header, Header::END));
    let (room, needed) =
        (emit.ins().isub(end, position), emit.offset(len, -i64::from(usage == RangeUse::Offsets)));
    let fits = emit.ins().icmp(IntCC::UnsignedLessThanOrEqual, needed, room);
    require(emit, fits, no);
    if usage >= RangeUse::Write {
        require_clear(emit, start.authority, Authority::READ_ONLY as u64, no);
    }
    let mut answer = emit.constant(I8, 1);
    if usage != RangeUse::Offsets {
        let (is_plain, unknown) = (is_plain(emit, header), emit.new_block());
        emit.ins().brif(is_plain, rest, &[answer.into()], unknown, &[]);
        emit.goto(unknown);
        answer = emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, turns, FEWEST_TURNS);
    }
    if matches!(usage, RangeUse::Read | RangeUse::Write) {
        let (short, ask) = (emit.new_block(), emit.cold_block());
        let each = emit.word(2 * u64::from(size) + u64::from(usage == RangeUse::Write));
        emit.ins().brif(answer, ask, &[each.into()], short, &[]);
        emit.goto(short);
        let (context, before) = (emit.context(), emit.context_word(Context::SHORT_LOOPS));
        let (left, no_size) = (emit.offset(before, -1), emit.word(0));
        emit.store(left, context, Context::SHORT_LOOPS);
        emit.ins().brif(left, no, &[], ask, &[no_size.into()]);
        emit.goto(ask);
        let each = emit.func.dfg.append_block_param(ask, I64);
        emit.routine(Routine::AllowsStrided, &[start.address, start.authority, len, stride, each]);
        let word = results_in_context(emit, 1)[0];
        answer = emit.resize(word, I8, false);
    }
    leave(emit, rest, &[answer]);
    emit.goto(no);
    let answer = emit.constant(I8, 0);
    leave(emit, rest, &[answer]);
}

pub fn fill(emit: &mut Emitter, start: Pointer, len: Value) {
    let (rest, fresh) = split(emit);
    let header = emit.header(start.authority);
    let is_plain = is_plain(emit, header);
    emit.ins().brif(is_plain, rest, &[], fresh, &[]);
    emit.goto(fresh);
    leave_through(emit, rest, Routine::FillAhead, &[start.address, start.authority, len]);
}

pub fn test_load(emit: &mut Emitter, access: Access, at: Pointer) {
    let (rest, no) = split(emit);
    let target = Target::without_facts(emit, at, access.size, access.align, Intent::Read);
    let answer = |emit: &mut Emitter, results: &[Value]| {
        let word = results.get(1).copied().unwrap_or_else(|| emit.constant(I64, 1));
        leave(emit, rest, &[word]);
    };
    Expansion { access, at: (at, 0), stored: None }.attempt_with_null(emit, &target, no, answer);
    emit.goto(no);
    let answer = emit.word(0);
    leave(emit, rest, &[answer]);
}

pub fn test_apart(emit: &mut Emitter, size: u8, at: Pointer) {
    let header = emit.header(at.authority);
    let (ends_within, starts_within) =
        (emit.is_past_base(header, at.address, i64::from(size) - 1), emit.is_before_end(header, at, 1));
    let meets = emit.ins().band(ends_within, starts_within);
    let is_apart = emit.ins().icmp_imm_u(IntCC::Equal, meets, 0);
    define(emit, &[is_apart]);
}
