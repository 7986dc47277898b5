//! The place of an instruction that is being replaced by blocks.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{Block, BlockArg, Inst, InstBuilder, Value};
use runtime::Routine;
use smallvec::SmallVec;

use crate::clif::{Emitter, TRAP};

/// An instruction that is being replaced. The emitter stands where it was.
pub struct Hole {
    pub inst: Inst,
}

impl Hole {
    /// Ends the block here, and gives the block that holds the rest of it. The instruction's results become
    /// that block's parameters.
    pub fn split(&self, emit: &mut Emitter) -> Block {
        let (head, rest) = (emit.current_block().expect("a hole is in a block"), emit.func.dfg.make_block());
        emit.func.layout.split_block(rest, self.inst);
        if emit.func.layout.is_cold(head) {
            emit.func.layout.set_cold(rest);
        }
        let results: SmallVec<[Value; 2]> = emit.func.dfg.inst_results(self.inst).into();
        emit.func.dfg.clear_results(self.inst);
        results.into_iter().for_each(|result| emit.func.dfg.attach_block_param(rest, result));
        emit.goto(head);
        rest
    }

    pub fn define(&self, emit: &mut Emitter, values: &[Value]) {
        let results: SmallVec<[Value; 2]> = emit.func.dfg.inst_results(self.inst).into();
        emit.func.dfg.clear_results(self.inst);
        results
            .into_iter()
            .zip(values)
            .for_each(|(result, &value)| emit.func.dfg.change_to_alias(result, value));
    }

    /// Calls a routine in a cold block if the condition is as given.
    pub fn when(
        &self,
        emit: &mut Emitter,
        (condition, wanted): (Value, bool),
        routine: Routine,
        operands: &[Value],
    ) {
        let (rest, cold) = (self.split(emit), emit.cold_block());
        let (yes, no) = if wanted { (cold, rest) } else { (rest, cold) };
        emit.ins().brif(condition, yes, &[], no, &[]);
        emit.goto(cold);
        emit.routine(routine, operands);
        if routine.always_traps() {
            emit.ins().trap(TRAP)
        } else {
            emit.ins().jump(rest, &[])
        };
    }
}

pub fn leave(emit: &mut Emitter, rest: Block, results: &[Value]) {
    emit.ins().jump(rest, &results.iter().copied().map(BlockArg::Value).collect::<SmallVec<[_; 4]>>());
}
