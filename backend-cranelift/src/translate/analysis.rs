//! What translation must know of a function before it starts.

use ir::{Access, BlockId, Constant, Dominators, Function, Op, Table, Type, ValueId};

use crate::abi::internal::part_types;

/// What the accesses of a local show so far.
#[derive(Clone, Copy, PartialEq)]
enum Stores {
    None,
    /// The first, in this block, dominates every load.
    Dominate(BlockId),
    MayMiss,
}

pub struct Analysis<'a> {
    /// The reachable blocks, each after those that dominate it.
    pub order: Vec<BlockId>,
    /// How many edges lead from those into each.
    pub predecessors: Table<BlockId, u32>,
    definitions: Table<ValueId, Option<&'a Op>>,
    /// For an `alloca`: its pointer is used other than to access the whole scalar. For a tuple:
    /// it is used other than by `extract`.
    in_memory: Table<ValueId, bool>,
    is_partial: Vec<bool>,
    /// For an `alloca`: a partial scalar is loaded from it or stored in it.
    moves_unset: Table<ValueId, bool>,
    stores: Table<ValueId, Stores>,
    /// Roughly how many blocks translation makes. A wide table counts as many, as each parameter of a target
    /// costs a search of it.
    pub blocks: usize,
    /// The most values that the phis of one block hold.
    pub widest_join: usize,
}

impl<'a> Analysis<'a> {
    /// With `returns_twice`, a call may come back to earlier registers, so what is written after any call lies in memory.
    pub fn of(function: &'a Function, returns_twice: bool) -> Self {
        let mut analysis = Analysis {
            order: reverse_postorder(function),
            predecessors: function.blocks.map(|_| 0),
            blocks: 1,
            stores: function.values.map(|_| Stores::None),
            definitions: function.values.map(|_| None),
            in_memory: function.values.map(|_| false),
            // No byte reads as unset there.
            is_partial: if function.zero_unset { Vec::new() } else { function.partial_values() },
            moves_unset: function.values.map(|_| false),
            widest_join: 0,
        };
        let (dominators, mut is_early) = (Dominators::of(function), true);
        for position in 0..analysis.order.len() {
            let block = &function.blocks[analysis.order[position]];
            let mut joined = 0;
            for instruction in &block.instructions {
                if let Some(result) = instruction.result {
                    analysis.definitions[result] = Some(&instruction.op);
                    if let Op::Phi(_) = instruction.op {
                        joined += part_types(function.type_of(result)).len()
                            + 2 * usize::from(analysis.is_partial(result));
                    }
                }
                analysis.blocks += 2 * usize::from(matches!(instruction.op, Op::Gep(..) | Op::TryCall(..)));
                is_early &= position == 0
                    && !matches!(instruction.op, Op::Call(..) | Op::CallAddress(_) | Op::TryCall(..));
                if returns_twice
                    && !is_early
                    && let Op::Store { to, .. } | Op::Uninit(to) | Op::Settle(to) = instruction.op
                {
                    analysis.in_memory[to.pointer] = true;
                }
                analysis.note_uses(function, &instruction.op);
                analysis.note_order(&dominators, analysis.order[position], &instruction.op);
            }
            analysis.widest_join = analysis.widest_join.max(joined);
            for operand in block.terminator.iter().flat_map(|terminator| terminator.operands()) {
                analysis.in_memory[operand] = true;
            }
            let successors = block.terminator.iter().flat_map(|terminator| terminator.successors());
            let edges = successors.inspect(|&next| analysis.predecessors[next] += 1).count();
            analysis.blocks += edges + edges * edges / 64;
        }
        analysis
    }

    fn note_order(&mut self, dominators: &Dominators, block: BlockId, op: &Op) {
        if let Op::Store { to, .. } = op {
            if self.stores[to.pointer] == Stores::None {
                self.stores[to.pointer] = Stores::Dominate(block);
            }
        } else if let Op::Load { from: at, .. } | Op::Uninit(at) = op {
            let is_set = matches!(self.stores[at.pointer], Stores::Dominate(store) if dominators.dominates(store, block));
            if !is_set || matches!(op, Op::Uninit(_)) {
                self.stores[at.pointer] = Stores::MayMiss;
            }
        }
    }

    fn note_uses(&mut self, function: &Function, op: &Op) {
        let mut escape = || op.for_each_operand(|operand| self.in_memory[operand] = true);
        let access = match *op {
            Op::Load { from: access, .. } | Op::Uninit(access) | Op::Settle(access) => access,
            Op::LoadPartial(from) => {
                self.moves_unset[from.pointer] |= !function.zero_unset;
                from
            }
            Op::Store { value, to, .. } => {
                self.moves_unset[to.pointer] |= self.is_partial(value);
                self.in_memory[value] = true;
                to
            }
            Op::Extract(..) => return,
            Op::Const(_) | Op::ConstDecl(_) | Op::Undef | Op::Unary(..) => return escape(),
            Op::Binary(..) | Op::Checked(..) | Op::Compare(..) | Op::Select(..) => return escape(),
            Op::Cast(..) | Op::Phi(_) | Op::Alloca { .. } | Op::AllocaBytes { .. } => return escape(),
            Op::AtomicLoad(..) | Op::AtomicStore { .. } => return escape(),
            Op::AtomicRmw { .. } | Op::AtomicCas { .. } | Op::CallAddress(_) => return escape(),
            Op::Fence(_) | Op::Gep(..) | Op::Offset(..) => return escape(),
            Op::Memcpy { .. } | Op::Memset { .. } | Op::LifetimeEnd(_) => return escape(),
            Op::PtrDiff(..) | Op::SameAddress(..) | Op::GlobalAddr(_) => return escape(),
            Op::FunctionAddr(_) | Op::NullFunction | Op::Call(..) | Op::VaStart(_) => return escape(),
            Op::TrapIf(..) | Op::Fma(..) | Op::Null | Op::TryCall(..) | Op::Prefetch(_) => return escape(),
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

    /// Whether a load may find the variable without a value.
    pub fn may_be_unset(&self, variable: ValueId) -> bool {
        self.stores[variable] == Stores::MayMiss
    }

    /// Whether the value is a partial scalar.
    pub fn is_partial(&self, value: ValueId) -> bool {
        self.is_partial.get(self.definitions.position(value)) == Some(&true)
    }

    /// Whether some bytes of the variable may be unset while others are not.
    pub fn moves_unset(&self, variable: ValueId) -> bool {
        self.moves_unset[variable]
    }

    /// Whether the value is a tuple of scalars that an instruction computes, and can stay in registers.
    pub fn is_loose_tuple(&self, function: &Function, value: ValueId) -> bool {
        !self.in_memory[value]
            && matches!(self.definition(value), Some(Op::Checked(..) | Op::TryCall(..)))
            && function
                .type_of(value)
                .fields()
                .is_some_and(|fields| !fields.types().iter().any(Type::is_aggregate))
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
