//! Ways to change a function that several passes share.

mod clone;
mod fold;
mod folder;
mod repair;
pub mod ssa;

pub use clone::{Copied, import};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Block, BlockArg, Function, Inst, InstBuilder, InstructionData, Opcode, Value};
pub use fold::{Constants, Folded, fold, holds};
pub use folder::Folder;
pub use repair::Repair;
use smallvec::SmallVec;

use super::analysis::Edge;
use super::analysis::inspect::Values;

/// Values as the arguments of a branch.
pub fn block_arguments(values: &[Value]) -> SmallVec<[BlockArg; 8]> {
    values.iter().copied().map(BlockArg::Value).collect()
}

/// A cursor at the end of a block.
pub fn at_end(func: &mut Function, block: Block) -> FuncCursor<'_> {
    FuncCursor::new(func).at_bottom(block)
}

/// An empty block that is as cold as `like`.
pub fn new_block(func: &mut Function, like: Block) -> Block {
    let block = func.dfg.make_block();
    func.layout.append_block(block);
    if func.layout.is_cold(like) {
        func.layout.set_cold(block);
    }
    block
}

/// Gives a block parameters of the same types as these values.
pub fn parameters_like(func: &mut Function, block: Block, values: &[Value]) -> Values {
    let dfg = &mut func.dfg;
    values.iter().map(|&value| dfg.append_block_param(block, dfg.value_type(value))).collect()
}

/// Leads edges into `target` through one new block, which only jumps there.
pub fn funnel(func: &mut Function, edges: &[Edge], target: Block) -> Block {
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

/// Removes an instruction, and makes its results aliases of these values.
pub fn replace_by(func: &mut Function, inst: Inst, values: &[Value]) {
    let results = Values::from(func.dfg.inst_results(inst));
    func.dfg.clear_results(inst);
    func.layout.remove_inst(inst);
    for (result, &value) in results.into_iter().zip(values) {
        func.dfg.change_to_alias(result, value);
    }
}

/// Removes an instruction and moves those after it into a new block, whose parameters are its results. Gives
/// the first half, which lacks a terminator, and the new block.
pub fn split_at(func: &mut Function, inst: Inst) -> (Block, Block) {
    let block = func.layout.inst_block(inst).expect("the instruction is in a block");
    let rest = func.dfg.make_block();
    func.layout.split_block(rest, inst);
    if func.layout.is_cold(block) {
        func.layout.set_cold(rest);
    }
    let results = Values::from(func.dfg.inst_results(inst));
    func.dfg.clear_results(inst);
    func.layout.remove_inst(inst);
    results.into_iter().for_each(|result| func.dfg.attach_block_param(rest, result));
    (block, rest)
}
