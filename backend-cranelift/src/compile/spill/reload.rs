//! Loads values from the frame, and stores those that are loaded.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    Block, Function, GlobalValue, Inst, InstBuilder, InstructionData, StackSlot, Value,
};
use cranelift_codegen::isa::CallConv;
use ir::ScopedMap;

use super::{new_slot, store_at_definition};
use crate::clif::analysis::inspect::{Values, definition};
use crate::clif::analysis::{Graph, dominators};

/// How many instructions may lie between two uses of one load.
const NEAR: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// No use has loaded it yet.
    Undecided,
    Slot(StackSlot),
    /// It is this address, which is formed anew.
    Symbol(GlobalValue),
}

type Homes = SecondaryMap<Value, Option<Home>>;

/// By value: a copy in a register, and the time of its latest use.
type Copies = ScopedMap<Value, (Value, usize)>;

/// Each block loads for itself, so none of the values is live from one block to the next.
pub fn in_each_block(func: &mut Function, graph: &Graph, values: &[Value]) {
    let homes = undecided(func, values);
    finish(func, graph.order(), values, homes);
}

/// A definition or a load serves the uses that follow closely, up to a call or the head of a loop. A value that only cold
/// code would load is left alone.
pub fn where_far(func: &mut Function, graph: &Graph, values: &[Value]) {
    let (tree, starts) = (dominators(func), start_times(func, graph));
    let (mut homes, mut copies) = (undecided(func, values), Copies::default());
    let (mut work, mut cold) = (vec![(graph.order()[0], copies.level())], Vec::new());
    while let Some((block, level)) = work.pop() {
        copies.return_to(level);
        if func.layout.is_cold(block) {
            cold.push(block);
        } else {
            reload_in(func, block, Some(starts[block]), &mut homes, &mut copies);
        }
        work.extend(tree.children(block).map(|child| (child, copies.level())));
    }
    values.iter().for_each(|&value| _ = homes[value].take_if(|home| *home == Home::Undecided));
    finish(func, &cold, values, homes);
}

fn undecided(func: &Function, values: &[Value]) -> Homes {
    let mut homes = Homes::with_capacity(func.dfg.num_values());
    values.iter().for_each(|&value| homes[value] = Some(Home::Undecided));
    homes
}

fn finish(func: &mut Function, blocks: &[Block], values: &[Value], mut homes: Homes) {
    let mut copies = Copies::default();
    for &block in blocks {
        copies.return_to(0);
        reload_in(func, block, None, &mut homes, &mut copies);
    }
    for &value in values {
        if let Some(Home::Slot(slot)) = homes[value] {
            store_at_definition(func, value, slot);
        }
    }
}

/// When each block starts, by the longest way that is not cold.
fn start_times(func: &Function, graph: &Graph) -> SecondaryMap<Block, usize> {
    let (mut starts, mut ends) = (SecondaryMap::new(), SecondaryMap::<Block, usize>::new());
    for &block in graph.order() {
        let latest = graph.incoming(block).iter().map(|edge| ends[edge.from]).max().unwrap_or(0);
        starts[block] = latest + if graph.closes_cycle(block) { NEAR } else { 0 };
        let instructions = func.layout.block_insts(block).take_while(|_| !func.layout.is_cold(block));
        ends[block] = starts[block] + instructions.map(|inst| duration(func, inst)).sum::<usize>();
    }
    starts
}

fn duration(func: &Function, inst: Inst) -> usize {
    let convention = func.dfg.call_signature(inst).map(|signature| func.dfg.signatures[signature].call_conv);
    if convention.is_some_and(|it| it != CallConv::PreserveAll) { NEAR } else { 1 }
}

/// Without a time for its start, one load serves all of the block.
fn reload_in(
    func: &mut Function,
    block: Block,
    start: Option<usize>,
    homes: &mut Homes,
    copies: &mut Copies,
) {
    let (mut cursor, mut now) = (FuncCursor::new(func).at_top(block), start.unwrap_or(0));
    let define = |copies: &mut Copies, homes: &Homes, values: &[Value], now| {
        values.iter().filter(|&&it| homes[it].is_some()).for_each(|&it| copies.insert(it, (it, now)));
    };
    define(copies, homes, cursor.func.dfg.block_params(block), now);
    while let Some(inst) = cursor.next_inst() {
        if cursor.func.dfg.inst_values(inst).any(|value| homes[value].is_some()) {
            let mut operands: Values = cursor.func.dfg.inst_values(inst).collect();
            for operand in &mut operands {
                if homes[*operand].is_some() {
                    let copy = match copies.get(operand) {
                        Some(&(copy, used_at)) if now - used_at < NEAR => copy,
                        _ => load(&mut cursor, *operand, homes),
                    };
                    copies.insert(std::mem::replace(operand, copy), (copy, now));
                }
            }
            cursor.func.dfg.overwrite_inst_values(inst, operands.into_iter());
        }
        now += start.map_or(0, |_| duration(cursor.func, inst));
        define(copies, homes, cursor.func.dfg.inst_results(inst), now);
    }
}

fn load(cursor: &mut FuncCursor, value: Value, homes: &mut Homes) -> Value {
    let ty = cursor.func.dfg.value_type(value);
    match (homes[value], definition(cursor.func, value)) {
        (Some(Home::Slot(slot)), _) => return cursor.ins().stack_load(I64, ty, slot, 0),
        (Some(Home::Symbol(symbol)), _) => return cursor.ins().symbol_value(ty, symbol),
        (_, Some(InstructionData::UnaryGlobalValue { global_value, .. })) => {
            homes[value] = Some(Home::Symbol(global_value))
        }
        _ => homes[value] = Some(Home::Slot(new_slot(cursor.func, value))),
    }
    load(cursor, value, homes)
}
