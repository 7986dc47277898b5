//! In the JIT, takes the addresses and authorities that each instance has for itself from the context's table.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Inst, InstBuilder, MemFlagsData};
use runtime::Context;

use crate::clif::Body;
use crate::clif::analysis::inspect::{instructions, symbol};
use crate::unit::Unit;

pub fn load_from_table(unit: &Unit, body: &mut Body) {
    let slot = |inst| Some((inst, *unit.storage_slots.get(symbol(body, inst)?)?));
    let found: Vec<(Inst, usize)> =
        instructions(&body.func).take_while(|_| !unit.storage_slots.is_empty()).filter_map(slot).collect();
    let Some(entry) = body.func.layout.entry_block().filter(|_| !found.is_empty()) else { return };
    // Neither the table nor a program's slots change while its code runs.
    let (mut emit, constant) = (body.emitter(), MemFlagsData::trusted().with_readonly().with_can_move());
    emit.goto_first_insertion_point(entry);
    let context = emit.context();
    let table = emit.ins().load(I64, constant, context, Context::STORAGE as i32);
    for (inst, slot) in found {
        emit.func.replace(inst).load(I64, constant, table, (slot * size_of::<usize>()) as i32);
    }
}
