//! Passes the operands of register-preserving calls through the context.
//!
//! Such calls lie on cold paths. If they asked for particular registers, the allocator would spill their
//! operands on the hot path as well.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Inst, InstructionData, Value, ValueList};
use cranelift_codegen::isa::CallConv;
use runtime::Context;

use crate::clif::analysis::inspect::{Values, instructions};
use crate::clif::{Body, Emitter};

pub fn pass_in_context(body: &mut Body) {
    let dfg = &mut body.func.dfg;
    let mut has_operands = false;
    for signature in
        dfg.signatures.values_mut().filter(|signature| signature.call_conv == CallConv::PreserveAll)
    {
        has_operands |= !std::mem::take(&mut signature.params).is_empty();
    }
    if !has_operands {
        return;
    }
    let func = &body.func;
    let is_preserving = |&inst: &Inst| {
        func.dfg
            .call_signature(inst)
            .is_some_and(|signature| func.dfg.signatures[signature].call_conv == CallConv::PreserveAll)
    };
    let calls: Vec<Inst> = instructions(func).filter(is_preserving).collect();
    let mut emit = body.emitter();
    for call in calls {
        let operands = Values::from(emit.func.dfg.inst_args(call));
        if let (InstructionData::Call { args, .. }, false) =
            (&mut emit.func.dfg.insts[call], operands.is_empty())
        {
            *args = ValueList::new();
            emit.goto_inst(call);
            let context = emit.context();
            for (position, operand) in operands.into_iter().enumerate() {
                emit.store(operand, context, Context::OPERANDS + 8 * position);
            }
        }
    }
}

/// The operands with which the running function was called.
pub fn take(emit: &mut Emitter, count: usize) -> Vec<Value> {
    let context = emit.context();
    (0..count).map(|position| emit.load(I64, context, Context::OPERANDS + 8 * position)).collect()
}
