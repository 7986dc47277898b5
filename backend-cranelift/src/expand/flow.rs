//! The blocks and branches that take the place of the instruction at which an emitter stands.
//!
//! Cranelift numbers blocks in reverse postorder, and a value's life has a hole at each block that does not lead to a
//! use. So the way out of a test is its first edge, with a block of its own: that comes last, and the hot path stays
//! one range for the register allocator.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use runtime::{Context, Routine};

use crate::clif::analysis::inspect::Values;
use crate::clif::edit::{block_arguments, inherit_coldness, negate, new_block, replace_by, split_at};
use crate::clif::{Emitter, TRAP};

/// Removes the instruction, whose results are these values.
pub fn define(emit: &mut Emitter, values: &[Value]) {
    let inst = emit.current_inst().expect("the emitter stands at an instruction");
    replace_by(emit.func, inst, values);
}

/// Removes the instruction, and ends the block there. Gives the rest of that block, whose parameters are the
/// instruction's results, and a cold block for the slow path.
pub fn split(emit: &mut Emitter) -> (Block, Block) {
    let inst = emit.current_inst().expect("the emitter stands at an instruction");
    let (head, rest) = split_at(emit.func, inst);
    emit.goto(head);
    (rest, emit.cold_block())
}

pub fn leave(emit: &mut Emitter, rest: Block, results: &[Value]) {
    emit.ins().jump(rest, &block_arguments(results));
}

/// What a routine or helper that preserves registers has left in the context.
pub fn results_in_context(emit: &mut Emitter, count: usize) -> Values {
    (0..count).map(|position| emit.context_word(Context::RESULTS + 8 * position)).collect()
}

/// Calls a routine, and goes to `rest` with its results.
pub fn leave_through(emit: &mut Emitter, rest: Block, routine: Routine, operands: &[Value]) {
    emit.routine(routine, operands);
    let results = results_in_context(emit, emit.func.dfg.num_block_params(rest));
    leave(emit, rest, &results);
}

/// Calls a routine in a cold block if the condition is as given.
pub fn when(emit: &mut Emitter, condition: Value, wanted: bool, routine: Routine, operands: &[Value]) {
    let (rest, cold) = split(emit);
    let is_due = if wanted { condition } else { negate(emit, condition) };
    emit.ins().brif(is_due, cold, &[], rest, &[]);
    emit.goto(cold);
    emit.routine(routine, operands);
    if routine.always_traps() {
        emit.ins().trap(TRAP)
    } else {
        emit.ins().jump(rest, &[])
    };
}

/// A block that follows the current one, and is as cold.
pub fn following_block(emit: &mut Emitter) -> Block {
    let (here, block) =
        (emit.current_block().expect("the emitter is in a block"), emit.func.dfg.make_block());
    emit.func.layout.insert_block_after(block, here);
    inherit_coldness(emit.func, block, here);
    block
}

/// Goes on in a new block if the condition holds, and else at `miss`.
pub fn require(emit: &mut Emitter, condition: Value, miss: Block) {
    let fails = negate(emit, condition);
    refuse(emit, fails, miss);
}

/// Goes on in a new block if the value has none of the bits, and else at `miss`.
pub fn require_clear(emit: &mut Emitter, value: Value, bits: u64, miss: Block) {
    let found = emit.bits_of(value, bits);
    refuse(emit, found, miss);
}

/// Goes on in a new block if the value is zero, and else at `miss`.
pub fn refuse(emit: &mut Emitter, value: Value, miss: Block) {
    let (next, way_out) = (following_block(emit), new_block(emit.func, miss));
    emit.ins().brif(value, way_out, &[], next, &[]);
    emit.goto(way_out);
    emit.ins().jump(miss, &[]);
    emit.goto(next);
}
