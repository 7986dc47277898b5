//! Shows that a value is zero in every turn of a loop, as the states of the bytes that it moves mostly are.

use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value, ValueDef};
use rustc_hash::FxHashSet;

use crate::clif::analysis::inspect::{constant, destinations, home};
use crate::clif::analysis::{LoopId, Loops};

/// How many values are looked at.
const MOST_VALUES: usize = 64;

pub struct Zeros<'a> {
    loops: &'a Loops,
    id: LoopId,
    /// The jump into the loop.
    entry: Inst,
    seen: FxHashSet<Value>,
    /// The values from before the loop that must be zero.
    pub sources: Vec<Value>,
}

impl<'a> Zeros<'a> {
    pub fn new(loops: &'a Loops, id: LoopId, entry: Inst) -> Self {
        Zeros { loops, id, entry, seen: FxHashSet::default(), sources: Vec::new() }
    }

    /// Whether the value is zero if all the sources are.
    pub fn follow(&mut self, func: &Function, value: Value) -> bool {
        use Opcode::*;
        let value = func.dfg.resolve_aliases(value);
        if let Some(bits) = constant(func, value) {
            return bits == 0;
        } else if !self.seen.insert(value) || self.seen.len() > MOST_VALUES {
            return self.seen.len() <= MOST_VALUES;
        } else if !home(func, value).is_some_and(|block| self.loops.contains(self.id, block)) {
            self.sources.push(value);
            return true;
        }
        match func.dfg.value_def(value) {
            ValueDef::Param(block, position) => {
                let branches = self
                    .loops
                    .blocks(self.id)
                    .iter()
                    .filter_map(|&from| func.layout.last_inst(from))
                    .chain([self.entry]);
                let mut edges = branches
                    .flat_map(|branch| destinations(func, branch))
                    .filter(|to| to.block(&func.dfg.value_lists) == block);
                edges.all(|edge| {
                    let input =
                        edge.args(&func.dfg.value_lists).nth(position).and_then(|input| input.as_value());
                    input.is_some_and(|input| self.follow(func, input))
                })
            }
            definition => match definition.inst().map(|inst| func.dfg.insts[inst]) {
                Some(InstructionData::Unary { opcode: Uextend | Sextend | Ireduce, arg })
                | Some(InstructionData::Binary { opcode: Band | Ishl | Ushr | Sshr, args: [arg, _] }) => {
                    self.follow(func, arg)
                }
                Some(InstructionData::Binary { opcode: Bor, args: [a, b] })
                | Some(InstructionData::Ternary { opcode: Select, args: [_, a, b] }) => {
                    self.follow(func, a) && self.follow(func, b)
                }
                _ => false,
            },
        }
    }
}
