//! Moves the loads with which each turn begins before their loop, if the loop cannot change what they give.
//!
//! The first turn would make them before anything else, so their checks trap alike. Needs a simplified function.

use cranelift_codegen::ir::{Inst, InstructionData};
use runtime::memory::Intent;

use super::alias::{Bytes, Stores};
use crate::clif::analysis::inspect::{Values, is_plain_load, is_speculable};
use crate::clif::analysis::{Induction, LoopId, Loops};
use crate::clif::edit::move_before;
use crate::clif::{Body, Operation};

pub fn run(body: &mut Body, loops: &Loops) {
    loops.ids().rev().for_each(|id| _ = hoist(body, loops, id));
}

fn hoist(body: &mut Body, loops: &Loops, id: LoopId) -> Option<()> {
    let (header, entry) = (loops[id].header, loops[id].entry.branch);
    let acts = |&inst: &Inst| !is_speculable(body.func.dfg.insts[inst].opcode());
    let (mut stores, mut checked) = (None, None);
    for inst in body.func.layout.block_insts(header).filter(acts).collect::<Vec<_>>() {
        let func = &body.func;
        let bytes = match (func.dfg.insts[inst], body.operation(inst)) {
            (_, Some(Operation::Access { access, at, .. })) if access.kind.intent() == Intent::Read => {
                checked = Some(at);
                Some(Bytes::at(func, at.address, access.size.into(), Some(at.authority)))
            }
            (InstructionData::Load { arg, offset, .. }, _)
                if is_plain_load(func, inst) && offset == 0.into() =>
            {
                let owner = checked.filter(|it| it.address == arg).map(|it| it.authority);
                Some(Bytes::at(func, arg, func.dfg.ctrl_typevar(inst).bytes(), owner))
            }
            (_, Some(Operation::UseUnset { .. })) => None,
            _ => return None,
        };
        let mut induction = Induction::new(func, loops, id);
        let operands = Values::from(func.dfg.inst_args(inst));
        operands.into_iter().all(|operand| induction.hoist(&mut body.func, operand)).then_some(())?;
        if let Some(bytes) = bytes {
            let stores = stores.get_or_insert_with(|| Stores::in_cycle(body, &loops.graph, header));
            stores.as_ref()?.spare(body, bytes).then_some(())?;
        }
        move_before(&mut body.func, inst, entry);
    }
    Some(())
}
