//! Without optimisation, starts the locals of a function that has many when a call first uses each.
//!
//! An interpreter that passes structs has hundreds, of which one call needs a few.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, StackSlot};
use ir::{BlockId, Dominators, Function, Op, Site, ValueId};
use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use super::state::Translator;
use crate::clif::edit::block_arguments;
use crate::clif::{LARGEST_MOVABLE_LOCAL, size_of};

const MANY: usize = 32;

/// A local whose `alloca` has run.
pub struct Late {
    pointer: ValueId,
    align: u32,
    site: Site,
    /// It holds the pointer, which is null until the local has started.
    slot: StackSlot,
}

/// For the locals of the entry block that can start later: the block of the first use, which dominates the others.
pub fn first_uses(function: &Function, analysis: &Analysis) -> FxHashMap<ValueId, BlockId> {
    let is_small =
        |pointer| function.type_of(pointer).pointee().is_some_and(|ty| size_of(ty) <= LARGEST_MOVABLE_LOCAL);
    let entry = function.blocks[function.entry].instructions.iter();
    let locals = entry.filter(|it| matches!(it.op, Op::Alloca { .. })).filter_map(|it| it.result);
    let locals = locals.filter(|&pointer| !analysis.is_variable(function, pointer) && is_small(pointer));
    let mut firsts: FxHashMap<ValueId, Option<BlockId>> = locals.map(|pointer| (pointer, None)).collect();
    if firsts.len() < MANY {
        return FxHashMap::default();
    }
    let dominators = Dominators::of(function);
    for &id in &analysis.order {
        let mut note = |operand, is_phi: bool| {
            let Some(first) = firsts.get_mut(&operand) else { return };
            if is_phi || id == function.entry || !dominators.dominates(*first.get_or_insert(id), id) {
                firsts.remove(&operand);
            }
        };
        let block = &function.blocks[id];
        for instruction in &block.instructions {
            instruction.op.for_each_operand(|operand| note(operand, matches!(instruction.op, Op::Phi(_))));
        }
        block.terminator.iter().flat_map(|it| it.operands()).for_each(|operand| note(operand, false));
    }
    firsts.into_iter().filter_map(|(pointer, first)| Some((pointer, first?))).collect()
}

impl Translator<'_, '_> {
    /// In the place of the `alloca`.
    pub(super) fn put_off(&mut self, pointer: ValueId, align: u32, until: BlockId) {
        let (slot, null) = (self.two_words(), self.zero());
        self.emit.ins().stack_store(I64, null, slot, 0);
        self.mirror(pointer, null);
        self.late.entry(until).or_default().push(Late { pointer, align, site: self.site, slot });
    }

    /// At the top of a block.
    pub(super) fn start_late_locals(&mut self, block: BlockId) {
        for Late { pointer, align, site, slot } in self.late.remove(&block).unwrap_or_default() {
            let (start, rest) = (self.emit.cold_block(), self.emit.new_block());
            let words = [0, 8].map(|offset| self.emit.ins().stack_load(I64, I64, slot, offset));
            self.emit.ins().brif(words[0], rest, &block_arguments(&words), start, &[]);
            self.emit.goto(start);
            self.site = site;
            let local = self.start_local(pointer, None, align);
            local
                .iter()
                .zip([0, 8])
                .for_each(|(&word, offset)| _ = self.emit.ins().stack_store(I64, word, slot, offset));
            self.emit.ins().jump(rest, &block_arguments(&local));
            self.emit.goto(rest);
            self.values[pointer] = (0..2).map(|_| self.emit.func.dfg.append_block_param(rest, I64)).collect();
        }
    }
}
