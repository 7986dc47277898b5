//! Whole checks as functions that preserve every register.
//!
//! Inline code tries the one form of a check that is likeliest at its site. These try all that generated code
//! can decide, and leave the rest, and every trap, to the runtime.

use cranelift_codegen::ir::condcodes::IntCC;

use cranelift_codegen::ir::{Block, InstBuilder, Signature, Value};
use cranelift_codegen::isa::CallConv;
use runtime::memory::Descriptor;
use runtime::{Context, Routine};

use super::forms::Form;
use super::operands;
use super::probe::require;
use crate::clif::{Access, AccessKind, Body, Emitter, Helper, OffsetTerm, Pointer, Step};

pub fn helper(helper: Helper) -> Body {
    let takes = match helper {
        Helper::Access(Access { kind: AccessKind::WritePointer, .. }) => 4,
        Helper::Access(_) | Helper::Peek(_) => 2,
        Helper::Step(_) => 3,
    };
    let mut body = Body::new(Signature::new(CallConv::PreserveAll));
    let mut emit = body.emitter();
    emit.enter();
    let arguments = operands::take(&mut emit, takes);
    let (pointer, slow) = (Pointer::from_words(&arguments), emit.cold_block());
    match helper {
        Helper::Access(access) | Helper::Peek(access) => {
            check_access(&mut emit, access, &arguments, helper == Helper::Peek(access), slow)
        }
        Helper::Step(step) => check_step(&mut emit, step, pointer, arguments[2], slow),
    }
    body
}

fn check_step(emit: &mut Emitter, step: Step, base: Pointer, index: Value, slow: Block) {
    // With an index this small, no sum below leaves its generation.
    let bound = (1 << 45) / i64::from(step.stride.max(1));
    let moved = emit.offset(index, if step.signed { bound } else { 0 });
    let is_small = emit.ins().icmp_imm_u(IntCC::UnsignedLessThan, moved, 2 * bound);
    require(emit, is_small, slow);
    let is_live = emit.is_live(base);
    require(emit, is_live, slow);
    let bytes = emit.ins().imul_imm_u(index, i64::from(step.stride));
    let address = emit.ins().iadd(base.address, bytes);
    let result = emit.moved(Pointer { address, ..base }, step.bias.into());
    let start = emit.descriptor_word(base.authority, Descriptor::BASE);
    let is_after_start = emit.ins().icmp(IntCC::SignedGreaterThanOrEqual, result.address, start);
    require(emit, is_after_start, slow);
    let is_before_end = emit.is_live(result);
    require(emit, is_before_end, slow);
    emit.ins().return_(&[]);

    emit.goto(slow);
    let bias =
        OffsetTerm { low: emit.word(i64::from(step.bias) as u64), high: None, signed: true, stride: 1 };
    OffsetTerm::check(
        emit,
        base,
        &[OffsetTerm { low: index, high: None, signed: step.signed, stride: step.stride.into() }, bias],
        step.is_c,
    );
    emit.ins().return_(&[]);
}

fn check_access(emit: &mut Emitter, access: Access, arguments: &[Value], only_asks: bool, slow: Block) {
    let leave = |emit: &mut Emitter, result: Option<Value>| {
        if let Some(result) = result {
            let context = emit.context();
            emit.store(result, context, Context::RESULT);
        }
        emit.ins().return_(&[]);
    };
    if access.align > 1 {
        let is_aligned = emit.is_aligned(arguments[0], access.align);
        require(emit, is_aligned, slow);
    }
    for form in Form::all(access) {
        let next = emit.new_block();
        let result = form.attempt(emit, access, arguments, next).or_else(|| only_asks.then(|| emit.word(1)));
        leave(emit, result);
        emit.goto(next);
    }
    emit.ins().jump(slow, &[]);
    emit.goto(slow);
    let refusal = only_asks.then(|| emit.word(0));
    if !only_asks {
        ask_runtime(emit, access, arguments);
    }
    leave(emit, refusal);
}

fn ask_runtime(emit: &mut Emitter, Access { kind, size, align, is_c }: Access, arguments: &[Value]) {
    let (routine, details): (_, &[u64]) = match kind {
        AccessKind::Read => (Routine::Read, &[size.into(), align.into()]),
        AccessKind::Write => (Routine::Write, &[size.into(), align.into(), is_c.into()]),
        AccessKind::ReadPointer => (Routine::ReadPointer, &[align.into(), is_c.into()]),
        AccessKind::WritePointer => (Routine::WritePointer, &[align.into()]),
    };
    let mut operands = arguments.to_vec();
    operands.extend(details.iter().map(|&detail| emit.word(detail)));
    emit.routine(routine, &operands);
}
