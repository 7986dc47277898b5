//! Keeps computations where they should be.
//!
//! Cranelift forgets where a pure instruction stood, and computes it before its first use on each path. An
//! *anchor* is such a use that costs nothing: an instruction with two results keeps its place, and gives no
//! code if they are unused.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, Opcode, Value};

use crate::clif::analysis::inspect::{Values, binary, home, is_speculable, operand_tree, terminator};
use crate::clif::analysis::{Graph, Loops};

/// How many values are looked at behind one that goes round a loop.
const STEPS: usize = 24;

/// Where Cranelift would compute a value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Nowhere,
    In(Block),
    Several,
}

/// Anchors what would otherwise be computed again in several arms of a branch.
pub fn before_branches(func: &mut Function, graph: &Graph, tree: &DominatorTree) {
    let mut places = SecondaryMap::<Value, Place>::with_capacity(func.dfg.num_values());
    let mut anchored = Values::new();
    for &block in graph.order().iter().rev() {
        for inst in func.layout.block_insts(block).rev() {
            let opcode = func.dfg.insts[inst].opcode();
            let place = match func.dfg.inst_results(inst) {
                &[result] if is_speculable(opcode) => match places[result] {
                    Place::Several if is_worth_keeping(func, inst) => {
                        anchored.push(result);
                        Place::In(block)
                    }
                    place => place,
                },
                _ => Place::In(block),
            };
            for value in func.dfg.inst_values(inst) {
                places[value] = match (places[value], place) {
                    (Place::Nowhere, only) | (only, Place::Nowhere) => only,
                    (Place::Several, Place::In(new)) if home(func, value) == Some(new) => place,
                    (Place::In(old), Place::In(new)) if tree.block_dominates(new, old) => place,
                    (Place::In(old), Place::In(new)) if tree.block_dominates(old, new) => Place::In(old),
                    _ => Place::Several,
                };
            }
        }
        let end = terminator(func, block);
        anchored.drain(..).rev().for_each(|value| anchor(func, value, end));
    }
}

/// Comparisons merge with their users, and these conversions are free.
fn is_worth_keeping(func: &Function, inst: Inst) -> bool {
    !func.dfg.inst_args(inst).is_empty()
        && !matches!(
            func.dfg.insts[inst].opcode(),
            Opcode::Icmp | Opcode::Fcmp | Opcode::Ireduce | Opcode::Iconcat
        )
}

/// Anchors what reads a counter before the counter steps, so that the old and the new one share a register.
pub fn before_counters(func: &mut Function, loops: &Loops) {
    for id in loops.innermost() {
        let (this, next) = (&loops[id], loops[id].back.arguments(func));
        let parameters = func.dfg.block_params(this.header);
        let steps = |&(&parameter, &next): &(&Value, &Value)| {
            [Opcode::Iadd, Opcode::Fadd]
                .into_iter()
                .any(|opcode| binary(func, next, opcode).is_some_and(|args| args[0] == parameter))
        };
        let counters: Values =
            parameters.iter().zip(&next).filter(steps).map(|(&parameter, _)| parameter).take(STEPS).collect();
        let reads_counter = |&(&own, &next): &(&Value, &Value)| {
            let tree = operand_tree(func, next, |value| home(func, value) == Some(this.latch())).take(STEPS);
            let mut operands = tree.filter_map(|(_, inst)| inst).flat_map(|inst| func.dfg.inst_args(inst));
            operands.any(|operand| *operand != own && counters.contains(operand))
        };
        let early: Values =
            parameters.iter().zip(&next).filter(reads_counter).map(|(_, &next)| next).collect();
        early.into_iter().for_each(|value| anchor(func, value, this.back.branch));
    }
}

fn anchor(func: &mut Function, value: Value, before: Inst) {
    let ty = func.dfg.value_type(value);
    let mut cursor = FuncCursor::new(func).at_inst(before);
    if !ty.is_vector() {
        // A comparison does not count as seeing the bits of a NaN.
        let integer = if ty.is_float() { cursor.ins().fcmp(FloatCC::Ordered, value, value) } else { value };
        cursor.ins().uadd_overflow(integer, integer);
    }
}
