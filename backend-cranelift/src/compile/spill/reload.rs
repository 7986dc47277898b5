//! Loads values from the frame, and stores those that are loaded.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, GlobalValue, InstBuilder, InstructionData, StackSlot, Value};

use super::{new_slot, store_at_definition};
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{Values, definition, home};

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// No use has loaded it yet.
    Undecided,
    Slot(StackSlot),
    /// It is this address, which is formed anew.
    Symbol(GlobalValue),
}

type Homes = SecondaryMap<Value, Option<Home>>;

/// Each block loads for itself, so none of the values is live from one block to the next.
pub fn in_each_block(func: &mut Function, graph: &Graph, values: &[Value]) {
    let mut homes = Homes::with_capacity(func.dfg.num_values());
    values.iter().for_each(|&value| homes[value] = Some(Home::Undecided));
    // By value, its latest copy.
    let mut copies = SecondaryMap::<Value, Option<(Block, Value)>>::new();
    for &block in graph.order() {
        let mut cursor = FuncCursor::new(func).at_top(block);
        while let Some(inst) = cursor.next_inst() {
            if cursor.func.dfg.inst_values(inst).all(|value| homes[value].is_none()) {
                continue;
            }
            let mut operands: Values = cursor.func.dfg.inst_values(inst).collect();
            for operand in &mut operands {
                if homes[*operand].is_some() && home(cursor.func, *operand) != Some(block) {
                    let own = copies[*operand].filter(|&(place, _)| place == block);
                    let copy = own.map_or_else(|| load(&mut cursor, *operand, &mut homes), |(_, copy)| copy);
                    copies[std::mem::replace(operand, copy)] = Some((block, copy));
                }
            }
            cursor.func.dfg.overwrite_inst_values(inst, operands.into_iter());
        }
    }
    for &value in values {
        if let Some(Home::Slot(slot)) = homes[value] {
            store_at_definition(func, value, slot);
        }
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
