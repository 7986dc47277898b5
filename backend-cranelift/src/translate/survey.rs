//! What translation must know of a function before it starts.

use ir::{Access, BlockId, Constant, Function, Op, Table, ValueId};

use crate::abi::internal::part_types;

pub struct Survey<'a> {
    /// The reachable blocks, each after those that dominate it.
    pub order: Vec<BlockId>,
    definitions: Table<ValueId, Option<&'a Op>>,
    /// For an `alloca`: its pointer is used other than to access the whole scalar. For a checked operation:
    /// its tuple is used other than by `extract`.
    in_memory: Table<ValueId, bool>,
    /// The most values that the phis of one block hold.
    pub widest_join: usize,
}

impl<'a> Survey<'a> {
    /// With `in_memory`, nothing is kept in registers that could lie in memory.
    pub fn of(function: &'a Function, in_memory: bool) -> Self {
        let mut survey = Survey {
            order: reverse_postorder(function),
            definitions: function.values.map(|_| None),
            in_memory: function.values.map(|_| in_memory),
            widest_join: 0,
        };
        for position in 0..survey.order.len() {
            let block = &function.blocks[survey.order[position]];
            let mut joined = 0;
            for instruction in &block.instructions {
                if let Some(result) = instruction.result {
                    survey.definitions[result] = Some(&instruction.op);
                    if let Op::Phi(_) = instruction.op {
                        joined += part_types(function.type_of(result)).len();
                    }
                }
                survey.note_uses(function, &instruction.op);
            }
            survey.widest_join = survey.widest_join.max(joined);
            if let Some(operand) = block.terminator.as_ref().and_then(|terminator| terminator.operand()) {
                survey.in_memory[operand] = true;
            }
        }
        survey
    }

    fn note_uses(&mut self, function: &Function, op: &Op) {
        let access = match *op {
            Op::Load { from: access, volatile: false } | Op::Uninit(access) | Op::Settle(access) => access,
            Op::Store { value, to, volatile: false } => {
                self.in_memory[value] = true;
                to
            }
            Op::Extract(..) => return,
            _ => return op.for_each_operand(|operand| self.in_memory[operand] = true),
        };
        let Access { pointer, align } = access;
        let fits = match (self.definitions[pointer], function.type_of(pointer).pointee()) {
            (Some(Op::Alloca { align: asked }), Some(ty)) => {
                align <= ty.placement_align().unwrap_or(1).max(*asked)
            }
            _ => false,
        };
        self.in_memory[pointer] |= !fits;
    }

    pub fn definition(&self, value: ValueId) -> Option<&'a Op> {
        self.definitions[value]
    }

    pub fn constant(&self, value: ValueId) -> Option<&'a Constant> {
        self.definition(value)?.constant()
    }

    /// Whether the `alloca` that gives this pointer can be a variable in registers.
    pub fn is_variable(&self, function: &Function, pointer: ValueId) -> bool {
        !self.in_memory[pointer] && function.type_of(pointer).pointee().is_some_and(|ty| !ty.is_aggregate())
    }

    /// Whether the value is the tuple of a checked operation, and can stay in two registers.
    pub fn is_pair(&self, value: ValueId) -> bool {
        !self.in_memory[value] && matches!(self.definition(value), Some(Op::Checked(..)))
    }
}

fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let successors =
        |block: BlockId| function.blocks[block].terminator.iter().flat_map(|it| it.successors()).rev();
    let mut seen = function.blocks.map(|_| false);
    seen[function.entry] = true;
    let (mut order, mut path) = (Vec::new(), vec![(function.entry, successors(function.entry))]);
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&next| !std::mem::replace(&mut seen[next], true)) {
            Some(next) => path.push((next, successors(next))),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
