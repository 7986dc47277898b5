//! Whole checks as functions that preserve every register. Code that is not optimised, or is cold, calls these.

use cranelift_codegen::ir::{InstBuilder, Signature, Value};
use cranelift_codegen::isa::CallConv;
use runtime::Context;

use super::access::{Expansion, require_small_index};
use super::flow::results_in_context;
use super::operands;
use super::target::{Bounds, Target};
use crate::clif::{Access, AccessKind, Body, Emitter, Helper, OffsetTerm, Pointer, Step};

pub fn helper(helper: Helper) -> Body {
    let mut body = Body::new(Signature::new(CallConv::PreserveAll));
    let emit = &mut body.emitter();
    emit.enter();
    match helper {
        Helper::Access(access) => check_access(emit, access),
        Helper::Step(step) => check_step(emit, step),
        Helper::Use | Helper::UseLoaded => {
            let states = if helper == Helper::Use {
                operands::take(emit, 1)[0]
            } else {
                results_in_context(emit, 3)[2]
            };
            emit.require_set(states);
            emit.ins().return_(&[]);
        }
    }
    body
}

fn check_step(emit: &mut Emitter, step: Step) {
    let (operands, slow) = (operands::take(emit, 3), emit.cold_block());
    let (base, index) = (Pointer::from_words(&operands), operands[2]);
    require_small_index(emit, step, index, slow.into());
    let bytes = emit.ins().imul_imm_u(index, i64::from(step.stride));
    let (address, bias) = (emit.ins().iadd(base.address, bytes), Some(step.bias.into()));
    let header = emit.header(base.authority);
    Bounds::Header { low: bias, high: bias }.test(emit, header, Pointer { address, ..base }, slow.into());
    emit.ins().return_(&[]);

    emit.goto(slow);
    let bias =
        OffsetTerm { low: emit.word(i64::from(step.bias) as u64), high: None, signed: true, stride: 1 };
    let index = OffsetTerm { low: index, high: None, signed: step.signed, stride: step.stride.into() };
    OffsetTerm::check(emit, base, &[index, bias], step.is_c);
    emit.ins().return_(&[]);
}

fn check_access(emit: &mut Emitter, access: Access) {
    let stores = access.kind == AccessKind::WritePointer;
    let (operands, slow) = (operands::take(emit, if stores { 4 } else { 2 }), emit.cold_block());
    let leave = |emit: &mut Emitter, results: &[Value]| {
        let context = emit.context();
        for (position, &result) in results.iter().enumerate() {
            emit.store(result, context, Context::RESULTS + 8 * position);
        }
        emit.ins().return_(&[]);
    };
    let (at, stored) = (Pointer::from_words(&operands), stores.then(|| Pointer::from_words(&operands[2..])));
    let target = Target::without_facts(emit, at, access.size, access.align, access.kind.intent());
    let expansion = Expansion { access, at: (at, 0), stored };
    expansion.attempt_with_null(emit, &target, slow, leave);
    emit.goto(slow);
    if expansion.may_be_unsealed() {
        let slower = emit.cold_block();
        let results = expansion.attempt_unsealed(emit, &target, slower.into());
        leave(emit, &results);
        emit.goto(slower);
    }
    // A routine leaves its results where they are wanted.
    expansion.call_runtime(emit);
    emit.ins().return_(&[]);
}
