//! The inline part of each check, and the cold block that takes over where it cannot decide.

use std::sync::Arc;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use ir::{CallingConvention, FunctionSignature};
use runtime::memory::Descriptor;
use runtime::{Context, Routine};

use super::Hole;
use super::plan::{Plan, Reach, Test};
use super::probe::{self, require};
use crate::clif::{AccessKind, Emitter, Helper, Intrinsic, Pointer, Symbol, signature_hash};

/// Calls the whole check, and gives the authority of a loaded pointer.
fn call_helper(emit: &mut Emitter, check: &Intrinsic, arguments: &[Value]) -> Option<Value> {
    match *check {
        Intrinsic::Step(step) => emit.helper(Helper::Step(step), &arguments[..3]),
        Intrinsic::Access(access) => {
            emit.helper(Helper::Access(access), arguments);
            return (access.kind == AccessKind::ReadPointer).then(|| emit.context_word(Context::RESULT));
        }
        _ => {}
    }
    None
}

pub fn leave(emit: &mut Emitter, rest: Block, result: Option<Value>) {
    emit.ins().jump(rest, result.map(BlockArg::Value).as_slice());
}

/// Expands the check of an access or a `gep`. Without a plan it is only a call.
pub fn memory(emit: &mut Emitter, hole: &Hole, check: &Intrinsic, plan: Option<&Plan>) {
    let Some(Plan { test, postponed }) = plan else {
        return call_helper(emit, check, &hole.arguments)
            .into_iter()
            .for_each(|authority| hole.define(emit, authority));
    };
    let (rest, miss) = (hole.split(emit), emit.cold_block());
    let result = run_test(emit, check, &hole.arguments, test, miss);
    leave(emit, rest, result);
    emit.goto(miss);
    let own_site = emit.func.srcloc(hole.inst);
    for earlier in postponed {
        emit.set_srcloc(earlier.site);
        call_helper(emit, &Intrinsic::Step(earlier.step), &earlier.arguments);
    }
    emit.set_srcloc(own_site);
    let result = call_helper(emit, check, &hole.arguments);
    leave(emit, rest, result);
}

fn run_test(
    emit: &mut Emitter,
    check: &Intrinsic,
    arguments: &[Value],
    test: &Test,
    miss: Block,
) -> Option<Value> {
    let Test { base, reach, limit, align, shadow } = *test;
    let size = if let Intrinsic::Access(access) = check { access.size.into() } else { 1 };
    let is_aligned = (align > 1).then(|| emit.is_aligned(base.address, align));
    let (shadowed, offset) = match reach {
        Reach::Constant(bias) => {
            let fits = emit.reaches(base, bias + size, limit);
            [fits].into_iter().chain(is_aligned).for_each(|condition| require(emit, condition, miss));
            // Neighbouring fields share the shadow address of their base.
            let is_near = bias + size <= Descriptor::SHADOW_REACH as i64;
            if is_near { (base.address, bias) } else { (arguments[0], 0) }
        }
        Reach::Backwards { start } => {
            let is_live = emit.reaches(base, 1, limit);
            let is_inside = emit.ins().icmp(IntCC::SignedGreaterThanOrEqual, arguments[3], start);
            [is_live, is_inside].into_iter().for_each(|condition| require(emit, condition, miss));
            return None;
        }
        Reach::Indexed { index, stride, bias } => {
            // All but the last comparison is as invariant as the base, and Cranelift hoists it.
            let mut count = count_within(emit, base, limit, stride, bias + size);
            if let Some(is_aligned) = is_aligned {
                let none = emit.word(0);
                count = emit.ins().select(is_aligned, count, none);
            }
            let fits = emit.ins().icmp(IntCC::UnsignedLessThan, index, count);
            require(emit, fits, miss);
            (arguments[0], 0)
        }
    };
    let (Intrinsic::Access(access), Some(words)) = (check, shadow) else { return None };
    let shadow = probe::shadow_address(emit, shadowed, words);
    let shadow = emit.offset(shadow, offset);
    probe::through_shadow(emit, *access, arguments, shadow, miss)
}

/// How many indices `i` leave `i * stride + reach` bytes from the base within the limit.
fn count_within(emit: &mut Emitter, base: Pointer, limit: Value, stride: u32, reach: i64) -> Value {
    let mut room = emit.room(base, limit);
    let spare = i64::from(stride) - reach;
    if spare < 0 {
        let least = emit.word(spare.unsigned_abs());
        room = emit.ins().umax(room, least);
    }
    let room = emit.offset(room, spare);
    match stride {
        1 => room,
        _ if stride.is_power_of_two() => emit.ins().ushr_imm_u(room, i64::from(stride.ilog2())),
        _ => {
            // Exact for any room below 2^33; beyond that it may lose the last index, which the slow path accepts.
            let (next, reciprocal) = (emit.offset(room, 1), emit.word(u64::MAX / u64::from(stride)));
            emit.ins().umulhi(next, reciprocal)
        }
    }
}

pub fn comparison(emit: &mut Emitter, hole: &Hole, ordered: bool, is_c: bool) {
    let (left, right) = (Pointer::from_words(&hole.arguments), Pointer::from_words(&hole.arguments[2..]));
    let (rest, miss) = (hole.split(emit), emit.cold_block());
    if ordered {
        let is_same = emit.ins().icmp(IntCC::Equal, left.authority, right.authority);
        require(emit, is_same, miss);
    }
    for side in [left, right].into_iter().take(if ordered { 1 } else { 2 }) {
        let mut is_fine = emit.is_live(side);
        if !ordered {
            let is_null = emit.ins().icmp_imm_u(IntCC::Equal, side.address, 0);
            is_fine = emit.ins().bor(is_fine, is_null);
        }
        require(emit, is_fine, miss);
    }
    leave(emit, rest, None);
    emit.goto(miss);
    let how = emit.word(u64::from(is_c) << 1 | u64::from(ordered));
    emit.routine(Routine::Compare, &[&hole.arguments[..], &[how]].concat());
    leave(emit, rest, None);
}

pub fn callee(emit: &mut Emitter, hole: &Hole, signature: &Arc<FunctionSignature>) {
    let (callee, rest, miss) = (Pointer::from_words(&hole.arguments), hole.split(emit), emit.cold_block());
    let (hash, key) =
        (emit.word(signature_hash(signature)), emit.descriptor_word(callee.authority, Descriptor::MASK));
    let wanted = emit.ins().iadd(callee.authority, hash);
    let matches = emit.ins().icmp(IntCC::Equal, key, wanted);
    require(emit, matches, miss);
    let code = emit.descriptor_word(callee.authority, Descriptor::SHADOW);
    leave(emit, rest, Some(code));
    emit.goto(miss);
    let may_be_foreign = signature.convention == CallingConvention::SysV64;
    let adapter =
        if may_be_foreign { emit.symbol(Symbol::ForeignCall(signature.clone())) } else { emit.word(0) };
    emit.routine(Routine::Resolve, &[callee.address, callee.authority, hash, adapter]);
    let code = emit.context_word(Context::RESULT);
    leave(emit, rest, Some(code));
}
