//! `switch`, as a search tree whose dense stretches are jump tables.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I128};
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData, Value};
use ir::{BlockId, ValueId};
use rustc_hash::FxHashMap;

use super::Translator;

/// Up to this many keys are compared one by one.
const FEW: usize = 3;
/// A table may have this many entries for each key.
const SPARSENESS: u128 = 8;

impl Translator<'_, '_> {
    pub(super) fn switch(&mut self, value: ValueId, default: BlockId, cases: &[(u128, BlockId)]) {
        let start = self.current_block();
        let mut landings = FxHashMap::default();
        let mut landing = |target| *landings.entry(target).or_insert_with(|| self.landing(target));
        let default = landing(default);
        let mut cases: Vec<(u128, Block)> =
            cases.iter().map(|&(key, target)| (key, landing(target))).collect();
        cases.sort_unstable();
        self.emit.goto(start);
        self.search(self.scalar(value), &cases, default);
    }

    /// A block without parameters that leads to the target.
    fn landing(&mut self, target: BlockId) -> Block {
        let (target, arguments) = self.edge(target);
        if arguments.is_empty() {
            return target;
        }
        let block = self.emit.new_block();
        self.emit.goto(block);
        self.emit.ins().jump(target, &arguments);
        block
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
