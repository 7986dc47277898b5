//! `switch`, as a search tree whose dense stretches are jump tables.
//!
//! Switches with the same cases, as an interpreter's computed `goto`s are, share one table. Otherwise the edges,
//! and the moves on them, would grow with the square of the number of labels.

use std::collections::BTreeMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64, I128};
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData, Value};
use ir::{BlockId, Function, Terminator, ValueId};
use rustc_hash::FxHashMap;

use super::state::{Cases, Translator};

/// Up to this many keys are compared one by one.
const FEW: usize = 3;
/// A table may have this many entries for each key.
const SPARSENESS: u128 = 8;
/// The fewest cases that are worth sharing.
const SHARED: usize = 8;

/// The cases of more than one switch, where their keys ascend without a gap.
pub fn repeated(function: &Function) -> impl Iterator<Item = &Cases> {
    let mut counts = FxHashMap::<&Cases, usize>::default();
    for block in function.blocks.entries() {
        if let Some(Terminator::Switch { cases, .. }) = &block.terminator
            && cases.len() >= SHARED
            && cases.windows(2).all(|pair| pair[0].0.checked_add(1) == Some(pair[1].0))
        {
            *counts.entry(cases).or_default() += 1;
        }
    }
    counts.into_iter().filter(|&(_, count)| count > 1).map(|(cases, _)| cases)
}

impl Translator<'_, '_> {
    pub(super) fn switch(&mut self, value: ValueId, default: BlockId, cases: &Cases) {
        if self.dispatches.contains_key(cases)
            && matches!(self.emit.type_of(self.scalar(value)), I32 | I64)
            && cases.iter().all(|&(_, target)| self.edge(target).1.is_empty())
        {
            return self.dispatch(self.scalar(value), default, cases);
        }
        let mut landings = BTreeMap::new();
        let default = self.landing(&mut landings, default);
        let mut cases: Vec<_> =
            cases.iter().map(|&(key, target)| (key, self.landing(&mut landings, target))).collect();
        cases.sort_unstable();
        self.search(self.scalar(value), &cases, default);
        for (target, landing) in landings {
            let (target, arguments) = self.edge(target);
            self.emit.goto(landing);
            self.emit.ins().jump(target, &arguments);
        }
    }

    /// A block without parameters that leads to the target.
    fn landing(&mut self, landings: &mut BTreeMap<BlockId, Block>, target: BlockId) -> Block {
        if !self.phi_inputs.contains_key(&(target, self.site.block)) {
            return self.block_of(target);
        }
        *landings.entry(target).or_insert_with(|| self.emit.new_block())
    }

    /// Tests the range here, and leaves the choice among the cases to the block that they share.
    fn dispatch(&mut self, value: Value, default: BlockId, cases: &Cases) {
        let (ty, known) = (self.emit.type_of(value), self.dispatches[cases]);
        let shared = known.unwrap_or_else(|| self.emit.new_block());
        let (first, len) = (self.emit.constant(ty, cases[0].0), self.emit.constant(I64, cases.len() as u128));
        let index = self.emit.ins().isub(value, first);
        let (wide, narrow) = (self.emit.resize(index, I64, false), self.emit.resize(index, I32, false));
        let is_case = self.emit.ins().icmp(IntCC::UnsignedLessThan, wide, len);
        let (default, arguments) = self.edge(default);
        self.emit.ins().brif(is_case, shared, &[narrow.into()], default, &arguments);
        if known.is_none() {
            self.dispatches.get_mut(cases).into_iter().for_each(|block| *block = Some(shared));
            let index = self.emit.func.dfg.append_block_param(shared, I32);
            let targets: Vec<(u128, Block)> =
                (0..).zip(cases.iter().map(|case| self.block_of(case.1))).collect();
            // It is sealed last, as other switches will lead here.
            self.emit.switch_to_block(shared);
            self.table(index, &targets, targets[0].1);
        }
    }

    /// Recurses as deep as the logarithm of the number of keys.
    fn search(&mut self, value: Value, cases: &[(u128, Block)], default: Block) {
        let ty = self.emit.type_of(value);
        if cases.len() <= FEW {
            for &(key, target) in cases {
                let (key, next) = (self.emit.constant(ty, key), self.emit.new_block());
                let is_equal = self.emit.ins().icmp(IntCC::Equal, value, key);
                self.emit.ins().brif(is_equal, target, &[], next, &[]);
                self.emit.goto(next);
            }
            self.emit.ins().jump(default, &[]);
        } else if (cases[cases.len() - 1].0 - cases[0].0) / SPARSENESS < cases.len() as u128 && ty != I128 {
            self.table(value, cases, default);
        } else {
            let (low, high) = cases.split_at(split_point(cases, ty != I128));
            let (key, below, above) =
                (self.emit.constant(ty, high[0].0), self.emit.new_block(), self.emit.new_block());
            let is_below = self.emit.ins().icmp(IntCC::UnsignedLessThan, value, key);
            self.emit.ins().brif(is_below, below, &[], above, &[]);
            for (block, half) in [(below, low), (above, high)] {
                self.emit.goto(block);
                self.search(value, half, default);
            }
        }
    }

    fn table(&mut self, value: Value, cases: &[(u128, Block)], default: Block) {
        let (ty, first) = (self.emit.type_of(value), cases[0].0);
        let mut targets = vec![default; (cases[cases.len() - 1].0 - first) as usize + 1];
        cases.iter().for_each(|&(key, target)| targets[(key - first) as usize] = target);
        let first = self.emit.constant(ty, first);
        let mut index = self.emit.ins().isub(value, first);
        if ty.bits() > 32 {
            let len = self.emit.constant(ty, targets.len() as u128);
            index = self.emit.ins().umin(index, len);
        }
        let index = self.emit.resize(index, I32, false);
        let mut call = |block| self.emit.func.dfg.block_call(block, &[]);
        let (default, targets) = (call(default), targets.into_iter().map(&mut call).collect::<Vec<_>>());
        let table = self.emit.func.create_jump_table(JumpTableData::new(default, &targets));
        self.emit.ins().br_table(index, table);
    }
}

/// Splits off a few outlying keys if the rest is dense, as negative ones are; else splits in the middle.
fn split_point(cases: &[(u128, Block)], has_tables: bool) -> usize {
    let widest = (1..cases.len()).max_by_key(|&at| cases[at].0 - cases[at - 1].0).unwrap_or(1);
    let larger = if widest > cases.len() / 2 { &cases[..widest] } else { &cases[widest..] };
    let is_dense = (larger[larger.len() - 1].0 - larger[0].0) / SPARSENESS < larger.len() as u128;
    if is_dense && has_tables && larger.len() > FEW { widest } else { cases.len() / 2 }
}
