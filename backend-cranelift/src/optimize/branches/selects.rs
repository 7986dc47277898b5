//! Turns a branch into `select`s when its arms are cheap and its outcome may be hard to predict.
//!
//! Only instructions that cannot fault or trap leave their arm. Needs a function without aliases, and leaves
//! blocks to be merged and some values unused.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I128;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Value};
use smallvec::SmallVec;

use super::{blend, expected};
use crate::clif::analysis::inspect::{Values, binary, constant, is_flag, is_speculable, is_word, terminator};
use crate::clif::analysis::{Edge, Graph};
use crate::clif::edit::{Folder, bind_parameters, block_arguments, move_before};

/// The most work that both arms and the `select`s may hold together. A missed branch costs about 15 cycles,
/// in each of which several instructions run.
const COST: usize = 14;

/// The way from one edge of a branch to a join.
struct Arm {
    blocks: SmallVec<[Block; 2]>,
    instructions: SmallVec<[Inst; 8]>,
    last: Edge,
    cost: usize,
}

/// Tells whether it changed the function.
pub fn run(func: &mut Function, graph: &Graph) -> bool {
    let mut entries = SecondaryMap::<Block, usize>::with_capacity(func.dfg.num_blocks());
    graph.order().iter().for_each(|&block| entries[block] = graph.incoming(block).len());
    let mut changed = false;
    // Inner branches come first, and may leave an arm that is cheap enough.
    for &from in graph.order().iter().rev() {
        let branch = terminator(func, from);
        let InstructionData::Brif { arg: condition, .. } = func.dfg.insts[branch] else { continue };
        let arm = |index| follow(func, &entries, Edge { from, branch, index });
        let Some((yes, no)) = arm(0).and_then(|yes| Some((yes, arm(1)?))) else { continue };
        let join = yes.last.target(func);
        if join != no.last.target(func) || !pays(func, condition, &yes, &no) {
            continue;
        }
        for arm in [&yes, &no] {
            arm.instructions.iter().for_each(|&inst| move_before(func, inst, branch));
        }
        let pairs = yes.last.arguments(func).into_iter().zip(no.last.arguments(func));
        let mut folder = Folder::before(func, branch);
        let arguments: Values = pairs.map(|(yes, no)| choose(&mut folder, condition, yes, no)).collect();
        func.replace(branch).jump(join, &block_arguments(&arguments));
        yes.blocks.iter().chain(&no.blocks).for_each(|&block| func.layout.remove_block_and_insts(block));
        entries[join] -= 1;
        changed = true;
        if entries[join] == 1 {
            // The arm of an outer branch can now run on through the join.
            bind_parameters(func, Edge { from, branch, index: 0 });
        }
    }
    changed
}

/// Follows an edge through the blocks that nothing else enters.
fn follow(func: &Function, entries: &SecondaryMap<Block, usize>, edge: Edge) -> Option<Arm> {
    let mut arm = Arm { blocks: SmallVec::new(), instructions: SmallVec::new(), last: edge, cost: 0 };
    loop {
        let block = arm.last.target(func);
        if entries[block] != 1 {
            return Some(arm);
        }
        arm.last = Edge::jump_from(func, block)?;
        if func.layout.is_cold(block) || func.dfg.num_block_params(block) > 0 || arm.blocks.len() == COST {
            return None;
        }
        arm.blocks.push(block);
        for inst in func.layout.block_insts(block).take_while(|&inst| inst != arm.last.branch) {
            arm.cost += cost(func, inst).filter(|cost| arm.cost + cost <= COST)?;
            arm.instructions.push(inst);
        }
    }
}

fn cost(func: &Function, inst: Inst) -> Option<usize> {
    match func.dfg.insts[inst].opcode() {
        opcode if !is_speculable(opcode) => None,
        Opcode::Fdiv | Opcode::Sqrt => None,
        Opcode::Imul if func.dfg.ctrl_typevar(inst) == I128 => Some(6),
        Opcode::Imul | Opcode::Fmul | Opcode::Fadd | Opcode::Fsub | Opcode::Select => Some(2),
        _ if func.dfg.ctrl_typevar(inst) == I128 => Some(2),
        _ => Some(1),
    }
}

fn pays(func: &Function, condition: Value, yes: &Arm, no: &Arm) -> bool {
    let mut total = yes.cost + no.cost;
    for (yes, no) in yes.last.arguments(func).into_iter().zip(no.last.arguments(func)) {
        let ty = func.dfg.value_type(yes);
        total += match ty {
            _ if func.dfg.resolve_aliases(yes) == func.dfg.resolve_aliases(no) => 0,
            I128 => 3,
            _ if is_word(ty) => 2,
            _ if ty.is_float() && blend::suits(func, condition, yes, no) => 4,
            _ => return false,
        };
    }
    total <= COST && expected(func, condition).is_none()
}

/// `select(c, x + a, x + b)` becomes `x + select(c, a, b)`, which keeps the choice out of a sum's chain.
fn choose(folder: &mut Folder, condition: Value, yes: Value, no: Value) -> Value {
    let [yes, no] = [yes, no].map(|value| folder.func.dfg.resolve_aliases(value));
    let ty = folder.type_of(yes);
    if yes != no && ty.is_float() {
        return blend::choose(folder, condition, yes, no);
    }
    if yes == no || !is_word(ty) {
        return folder.select(condition, yes, no);
    }
    let terms = |value| {
        binary(folder.func, value, Opcode::Iadd)
            .into_iter()
            .flat_map(|[a, b]| [(a, Some(b)), (b, Some(a))])
            .chain([(value, None)])
    };
    let common = terms(yes).find_map(|(base, first)| {
        let (_, second) =
            terms(no).find(|&(other, _)| other == base && constant(folder.func, base).is_none())?;
        Some((base, [first, second]))
    });
    let Some((base, terms)) = common else { return folder.select(condition, yes, no) };
    // Choosing between a step and none is no shorter, unless the condition is itself the step.
    let is_increment = terms.iter().flatten().all(|&term| constant(folder.func, term) == Some(1));
    if terms.contains(&None) && !(is_increment && is_flag(folder.func, condition)) {
        return folder.select(condition, yes, no);
    }
    let [first, second] = terms.map(|term| term.unwrap_or_else(|| folder.constant(ty, 0)));
    let term = folder.select(condition, first, second);
    folder.binary(Opcode::Iadd, base, term)
}
