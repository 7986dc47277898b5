//! Ways to change a function that several passes share.

mod clone;
mod fold;
mod folder;
mod repair;
pub mod ssa;

pub use clone::{Copied, import, repeat};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Block, BlockArg, Function, Inst, InstBuilder, InstructionData, Opcode, Value};
pub use fold::{Constants, Folded, fold, holds};
pub use folder::Folder;
pub use repair::Repair;
use smallvec::SmallVec;

use super::analysis::Edge;
use super::analysis::inspect::{Values, definition};
use super::{Body, Emitter};

/// Values as the arguments of a branch.
pub fn block_arguments(values: &[Value]) -> SmallVec<[BlockArg; 8]> {
    values.iter().copied().map(BlockArg::Value).collect()
}

/// A cursor at the end of a block.
pub fn at_end(func: &mut Function, block: Block) -> FuncCursor<'_> {
    FuncCursor::new(func).at_bottom(block)
}

/// An emitter in front of an instruction.
pub fn before(body: &mut Body, inst: Inst) -> Emitter<'_> {
    let mut emit = body.emitter();
    emit.goto_inst(inst);
    emit
}

/// Makes a block cold if `like` is.
pub fn inherit_coldness(func: &mut Function, block: Block, like: Block) {
    if func.layout.is_cold(like) {
        func.layout.set_cold(block);
    }
}

/// An empty block that is as cold as `like`.
pub fn new_block(func: &mut Function, like: Block) -> Block {
    let block = func.dfg.make_block();
    func.layout.append_block(block);
    inherit_coldness(func, block, like);
    block
}

/// Gives a block parameters of the same types as these values.
pub fn parameters_like(func: &mut Function, block: Block, values: &[Value]) -> Values {
    let dfg = &mut func.dfg;
    values.iter().map(|&value| dfg.append_block_param(block, dfg.value_type(value))).collect()
}

/// Leads edges into `target` through one new block, which only jumps there.
pub fn split_edges(func: &mut Function, edges: &[Edge], target: Block) -> Block {
    let block = new_block(func, target);
    let arguments = if let [edge] = edges {
        let arguments = edge.arguments(func);
        edge.redirect(func, block, &[]);
        arguments
    } else {
        edges.iter().for_each(|edge| edge.retarget(func, block));
        parameters_like(func, block, &Values::from(func.dfg.block_params(target)))
    };
    at_end(func, block).ins().jump(target, &block_arguments(&arguments));
    block
}

/// Turns the edge's branch into a jump along it.
pub fn always_take(func: &mut Function, edge: Edge) {
    func.dfg.insts[edge.branch] =
        InstructionData::Jump { opcode: Opcode::Jump, destination: edge.call(func) };
}

/// A flag that holds where the condition is zero.
pub fn negate(cursor: &mut FuncCursor, condition: Value) -> Value {
    match definition(cursor.func, condition) {
        Some(InstructionData::IntCompare { cond, args: [a, b], .. }) => {
            cursor.ins().icmp(cond.complement(), a, b)
        }
        Some(InstructionData::FloatCompare { cond, args: [a, b], .. }) => {
            cursor.ins().fcmp(cond.complement(), a, b)
        }
        _ => cursor.ins().icmp_imm_u(IntCC::Equal, condition, 0),
    }
}

/// Makes the parameters of a block that only this edge enters aliases of its arguments.
pub fn bind_parameters(func: &mut Function, edge: Edge) {
    let target = edge.target(func);
    let parameters = Values::from(func.dfg.block_params(target));
    if !parameters.is_empty() {
        func.dfg.detach_block_params(target);
        for (parameter, argument) in parameters.into_iter().zip(edge.arguments(func)) {
            func.dfg.change_to_alias(parameter, argument);
        }
        edge.redirect(func, target, &[]);
    }
}

/// Moves an instruction.
pub fn move_before(func: &mut Function, inst: Inst, before: Inst) {
    func.layout.remove_inst(inst);
    func.layout.insert_inst(inst, before);
}

/// Removes an instruction, and gives the values that it defined.
fn remove(func: &mut Function, inst: Inst) -> Values {
    let results = Values::from(func.dfg.inst_results(inst));
    func.dfg.clear_results(inst);
    func.layout.remove_inst(inst);
    results
}

/// Removes an instruction, and makes its results aliases of these values.
pub fn replace_by(func: &mut Function, inst: Inst, values: &[Value]) {
    for (result, &value) in remove(func, inst).into_iter().zip(values) {
        func.dfg.change_to_alias(result, value);
    }
}

/// Moves an instruction and those after it into the fresh block `rest`. Gives the first half, which lacks a
/// terminator.
pub fn split_before(func: &mut Function, inst: Inst, rest: Block) -> Block {
    let block = func.layout.inst_block(inst).expect("the instruction is in a block");
    func.layout.split_block(rest, inst);
    inherit_coldness(func, rest, block);
    block
}

/// Splits a block at an instruction, and removes that. Gives both halves; its results become the parameters
/// of the second.
pub fn split_at(func: &mut Function, inst: Inst) -> (Block, Block) {
    let rest = func.dfg.make_block();
    let block = split_before(func, inst, rest);
    remove(func, inst).into_iter().for_each(|result| func.dfg.attach_block_param(rest, result));
    (block, rest)
}

/// Replaces the aliases among an instruction's operands.
pub fn resolve_operands(func: &mut Function, inst: Inst) {
    let operands: Values = func.dfg.inst_values(inst).map(|value| func.dfg.resolve_aliases(value)).collect();
    func.dfg.overwrite_inst_values(inst, operands.into_iter());
}
