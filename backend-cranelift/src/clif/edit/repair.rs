//! Copies blocks within a body, and then gives each use the copy of its value that reaches it.
//!
//! A repair visits the whole function, so a pass makes all its copies and repairs once.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Function, Value};
use smallvec::SmallVec;

use super::Copied;
use super::clone::duplicate;
use super::ssa::{Ssa, Variable};
use crate::clif::Body;
use crate::clif::analysis::inspect::{Values, most_parameters};

/// The values that have several definitions for now.
#[derive(Default)]
pub struct Repair {
    ssa: Ssa,
    /// The variable that a value shares with its copies, and the block that defines the value.
    families: SecondaryMap<Value, Option<(Variable, Block)>>,
    /// How many more parameters any block can take; `None` until something is copied.
    room: Option<usize>,
}

impl Repair {
    /// Copies blocks other than the entry. Edges among them lead to the copies, and other edges where they
    /// led; nothing leads into the copy yet. `None` once a block could get too many parameters.
    ///
    /// Until [`Repair::finish`], a value and its copies mean the same outside the blocks that define them, and
    /// their instructions must stay in those blocks.
    pub fn copy(&mut self, body: &mut Body, blocks: &[Block]) -> Option<Copied> {
        let values: SmallVec<[(Value, Block); 16]> = blocks
            .iter()
            .flat_map(|&block| defined_in(&body.func, block).map(move |value| (value, block)))
            .collect();
        let room = self
            .room
            .unwrap_or_else(|| usize::from(u16::MAX / 2).saturating_sub(most_parameters(&body.func)));
        self.room = Some(room.checked_sub(values.len())?);
        let copied = duplicate(body, blocks);
        for (value, block) in values {
            let ty = body.func.dfg.value_type(value);
            let (variable, _) = *self.families[value].get_or_insert_with(|| (self.ssa.variable(ty), block));
            self.families[copied.value(value)] = Some((variable, copied.block(block)));
        }
        Some(copied)
    }

    /// Restores SSA form, and tells whether anything was copied. Blocks that became unreachable remain.
    pub fn finish(self, body: &mut Body) -> bool {
        let Repair { mut ssa, families, room: Some(_) } = self else { return false };
        let func = &mut body.func;
        func.dfg.resolve_all_aliases();
        let mut operands = Values::new();
        for block in func.layout.blocks().collect::<Vec<_>>() {
            let elsewhere = |value: Value| families[value].filter(|family| family.1 != block);
            let mut next = func.layout.first_inst(block);
            while let Some(inst) = next {
                next = func.layout.next_inst(inst);
                if !func.dfg.inst_values(inst).any(|value| elsewhere(value).is_some()) {
                    continue;
                }
                operands.clear();
                operands.extend(func.dfg.inst_values(inst));
                for operand in &mut operands {
                    if let Some((variable, _)) = elsewhere(*operand) {
                        *operand = ssa.read(func, block, variable);
                    }
                }
                func.dfg.overwrite_inst_values(inst, operands.iter().copied());
            }
            for value in defined_in(func, block) {
                if let Some((variable, _)) = families[value] {
                    ssa.write(block, variable, value);
                }
            }
        }
        ssa.finish(body).expect("there was room for a parameter for each copied value");
        body.func.dfg.resolve_all_aliases();
        true
    }
}

fn defined_in(func: &Function, block: Block) -> impl Iterator<Item = Value> {
    let results = func.layout.block_insts(block).flat_map(|inst| func.dfg.inst_results(inst));
    func.dfg.block_params(block).iter().chain(results).copied()
}
