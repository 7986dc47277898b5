//! The inline part of each check, and the cold block that takes over where it cannot decide.

use std::sync::Arc;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use ir::{CallingConvention, FunctionSignature};
use runtime::memory::Descriptor;
use runtime::{Context, Routine};

use super::Hole;
use super::plan::{Inline, Plan, Reach, Test};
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
pub fn memory(
    emit: &mut Emitter,
    hole: &Hole,
    check: &Intrinsic,
    plan: Option<&Plan>,
    refreshed: &mut Vec<(Value, Value)>,
) {
    let Some(Plan { test, inline, postponed }) = plan else {
        return call_helper(emit, check, &hole.arguments)
            .into_iter()
            .for_each(|authority| hole.define(emit, authority));
    };
    let (rest, size) =
        (hole.split(emit), if let Intrinsic::Access(access) = check { access.size.into() } else { 1 });
    let mut miss = emit.cold_block();
    if let Some(test) = test {
        let result = run_test(emit, check, &hole.arguments, test, size, miss);
        leave(emit, rest, result);
        emit.goto(miss);
        if inline.is_some() {
            miss = emit.cold_block();
        }
    }
    if let (Some(Inline { forms, index, align }), Intrinsic::Access(access)) = (*inline, check) {
        require_plain(emit, hole.arguments[0], index, align, miss);
        for (tried, form) in (1..).zip(forms) {
            let next = if tried == forms.len() { miss } else { emit.cold_block() };
            let result = form.attempt(emit, *access, &hole.arguments, next);
            leave(emit, rest, result);
            emit.goto(next);
        }
    }
    let own_site = emit.func.srcloc(hole.inst);
    for earlier in postponed {
        emit.set_srcloc(earlier.site);
        call_helper(emit, &Intrinsic::Step(earlier.step), &earlier.arguments);
    }
    emit.set_srcloc(own_site);
    let result = call_helper(emit, check, &hole.arguments);
    if let Some(test) = test.filter(|test| test.is_kept) {
        refresh(emit, &test, size, refreshed);
    }
    leave(emit, rest, result);
}

/// An index that passes this leads forwards, and by less than a generation.
fn require_plain(emit: &mut Emitter, address: Value, index: Option<Value>, align: u32, miss: Block) {
    let is_small =
        index.map(|index| emit.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, index, i64::from(i32::MAX)));
    let is_aligned = (align > 1).then(|| emit.is_aligned(address, align));
    is_small.into_iter().chain(is_aligned).for_each(|condition| require(emit, condition, miss));
}

fn run_test(
    emit: &mut Emitter,
    check: &Intrinsic,
    arguments: &[Value],
    test: &Test,
    size: i64,
    miss: Block,
) -> Option<Value> {
    let Test { base, reach, limit, align, shadow, .. } = *test;
    let address = arguments[if matches!(check, Intrinsic::Step(_)) { 3 } else { 0 }];
    let (mut shadowed, mut offset) = (address, 0);
    let fits = match reach {
        Reach::Constant(bias) => {
            require_plain(emit, base.address, None, align, miss);
            // Neighbouring fields share the shadow address of their base.
            if bias + size <= Descriptor::SHADOW_REACH as i64 {
                (shadowed, offset) = (base.address, bias);
            }
            emit.reaches(base, bias + size, limit)
        }
        Reach::Backwards { start } => {
            let is_live = emit.reaches(base, 1, limit);
            require(emit, is_live, miss);
            emit.ins().icmp(IntCC::SignedGreaterThanOrEqual, address, start)
        }
        Reach::Indexed { index, count: Some(count), .. } => {
            emit.ins().icmp(IntCC::UnsignedLessThan, index, count)
        }
        Reach::Indexed { index, .. } => {
            require_plain(emit, address, Some(index), align, miss);
            emit.reaches(Pointer { address, ..base }, size, limit)
        }
    };
    require(emit, fits, miss);
    let (Intrinsic::Access(access), Some(words)) = (check, shadow) else { return None };
    let shadow = probe::shadow_address(emit, shadowed, words);
    let shadow = emit.offset(shadow, offset);
    probe::through_shadow(emit, *access, arguments, shadow, miss)
}

/// Reads again what a loop keeps of the descriptor.
fn refresh(emit: &mut Emitter, test: &Test, size: i64, refreshed: &mut Vec<(Value, Value)>) {
    let limit = emit.descriptor_word(test.base.authority, test.limit_offset);
    refreshed.push(match test.reach {
        Reach::Indexed { count: Some(count), stride, bias, .. } => {
            (count, probe::count_within(emit, test.base, limit, stride, bias + size, test.align))
        }
        _ => (test.limit, limit),
    });
    if let Some(kept) = test.shadow {
        refreshed.extend(kept.into_iter().zip(probe::shadow_words(emit, test.base.authority)));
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

/// Nothing is to be done for what is exposed already, unless it may lead to something that is pending.
pub fn exposure(emit: &mut Emitter, hole: &Hole, strict: bool) {
    let (pointer, rest, miss) = (Pointer::from_words(&hole.arguments), hole.split(emit), emit.cold_block());
    let present = emit.new_block();
    emit.ins().brif(pointer.address, present, &[], rest, &[]);
    emit.goto(present);
    let (is_live, flags, pending) =
        (emit.is_live(pointer), emit.flags(pointer.authority), emit.context_word(Context::PENDING_COUNT));
    require(emit, is_live, miss);
    let [alone, both] = [Descriptor::EXPOSED, Descriptor::EXPOSED | Descriptor::SCATTERED]
        .map(|flags| emit.word(flags.into()));
    let telling = emit.ins().select(pending, both, alone);
    let state = emit.ins().band(flags, telling);
    let is_done = emit.ins().icmp(IntCC::Equal, state, alone);
    emit.ins().brif(is_done, rest, &[], miss, &[]);
    emit.goto(miss);
    let strict = emit.word(strict.into());
    emit.routine(Routine::Expose, &[pointer.address, pointer.authority, strict]);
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
