//! Gives the [homes](runtime::memory::homes) of aggregate values their slots of the frame.

use std::ops::RangeInclusive;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Inst, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};
use runtime::Context;
use runtime::memory::{LOCAL_ALIGN, homes};
use rustc_hash::FxHashMap;

use super::flow::define;
use super::locals;
use super::plan::{Plan, Plans};
use crate::clif::analysis::inspect::{instructions, is_speculable, may_call, returns_twice};
use crate::clif::{Body, Callee, Emitter, Intrinsic};

struct Home {
    start: Inst,
    capacity: usize,
    /// The positions from its start to its last use, if no branch and no `setjmp` lies between.
    life: Option<RangeInclusive<usize>>,
}

/// Most serve one call. Those share slots, so that the frame of a large interpreter stays small.
pub fn plan(body: &mut Body, plans: &mut Plans) {
    if !may_call(body, |callee| matches!(callee, Callee::Intrinsic(Intrinsic::Home(_)))) {
        return;
    }
    body.func.dfg.resolve_all_aliases();
    // By capacity: each slot, and the position after which it is free.
    let mut shared = FxHashMap::<usize, Vec<(StackSlot, usize)>>::default();
    for Home { start, capacity, life } in find(body) {
        let data =
            StackSlotData::new(StackSlotKind::ExplicitSlot, 3 * capacity as u32, LOCAL_ALIGN.ilog2() as u8);
        let slots = shared.entry(capacity).or_default();
        let slot = match life {
            None => body.func.create_sized_stack_slot(data),
            Some(life) => {
                let free = slots.iter().position(|(_, last)| last < life.start());
                let slot = free
                    .map_or_else(|| body.func.create_sized_stack_slot(data), |at| slots.swap_remove(at).0);
                slots.push((slot, *life.end()));
                slot
            }
        };
        plans.insert(start, Plan::Home(slot));
    }
}

/// In the order of the layout.
fn find(body: &Body) -> Vec<Home> {
    let (func, mut all, mut owners) = (&body.func, Vec::<Home>::new(), FxHashMap::<Value, usize>::default());
    // A use may stand before its home in the layout, but then in another block.
    for is_first_round in [true, false] {
        // Where the straight run of instructions has begun.
        let mut run = 0;
        for (position, inst) in instructions(func).enumerate() {
            let (opcode, mut owner) = (func.dfg.insts[inst].opcode(), None);
            let operands = func.dfg.inst_values(inst).enumerate();
            for (operand, &used) in
                operands.filter_map(|(operand, value)| Some((operand, owners.get(&value)?)))
            {
                // Only a result is followed, and it stands for one home at most.
                let is_lost = opcode.is_branch()
                    || opcode.can_store() && operand == 0
                    || is_speculable(opcode) && *owner.get_or_insert(used) != used;
                let life =
                    all[used].life.take().filter(|it| (run..position).contains(it.start()) && !is_lost);
                all[used].life = life.map(|life| *life.start()..=position.max(*life.end()));
            }
            if is_first_round && let Some(&Callee::Intrinsic(Intrinsic::Home(size))) = body.callee_of(inst) {
                owner = Some(all.len());
                all.push(Home {
                    start: inst,
                    capacity: homes::capacity(size.into()),
                    life: Some(position..=position),
                });
            }
            owners.extend(func.dfg.inst_results(inst).iter().filter_map(|&result| Some((result, owner?))));
            run = if opcode.is_terminator() || returns_twice(body, inst) { position + 1 } else { run };
        }
    }
    all
}

pub fn start(emit: &mut Emitter, slot: StackSlot, size: u8) {
    let (address, first) = (emit.ins().stack_addr(I64, slot, 0), emit.context_word(Context::HOMES));
    locals::clear(emit, address, size.into(), homes::capacity(size.into()));
    let authority = emit.offset(first, homes::authority(size.into()) as i64);
    define(emit, &[address, authority]);
}
