//! Turns variables into SSA values in a finished function, which a `FunctionBuilder` cannot edit: for locals that
//! become registers, and after blocks were cloned.
//!
//! Writes and reads are noted first, and [`Ssa::finish`] places block parameters at the iterated dominance
//! frontiers (Cytron et al.), keeping only those that a read needs. Time and memory follow the number of
//! writes, reads and parameters, not variables times blocks.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::{PrimaryMap, SecondaryMap, entity_impl};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Function, Type, Value};
use smallvec::SmallVec;

use crate::clif::Body;

/// Something that is written and read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "var");

#[derive(Clone, Copy, PartialEq, Eq)]
struct PhiId(u32);
entity_impl!(PhiId);

#[derive(Clone, Copy, PartialEq, Eq)]
struct ReadId(u32);
entity_impl!(ReadId);

/// What a variable holds at some point.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Held {
    /// No value; reads as zero.
    Unset,
    Value(Value),
    Phi(PhiId),
}

/// A block would need more parameters than Cranelift allows.
#[derive(Clone, Copy, Debug)]
pub struct TooManyLiveVariables;

struct Slot {
    ty: Type,
    /// The block that was last visited, and what a read there gives.
    local: Option<(Block, Value)>,
    /// The position of that block's write in its list.
    last_write: Option<(Block, usize)>,
    written_in: SmallVec<[Block; 4]>,
    crosses_blocks: bool,
}

struct Phi {
    block: Block,
    variable: Variable,
    /// One for each reachable predecessor.
    inputs: SmallVec<[Held; 2]>,
    value: Option<Value>,
}

#[derive(Clone, Default)]
struct Events {
    /// The reads of what a variable holds on entry.
    reads: SmallVec<[(Variable, ReadId); 4]>,
    /// What each variable that is written holds on exit.
    writes: SmallVec<[(Variable, Value); 2]>,
    phis: SmallVec<[PhiId; 4]>,
    /// The predecessors, in the order of the phis' inputs.
    sources: SmallVec<[Block; 4]>,
}

/// Collects writes and reads. For each variable, those of one block must come together and in order.
#[derive(Default)]
pub struct Ssa {
    slots: PrimaryMap<Variable, Slot>,
    events: SecondaryMap<Block, Events>,
    reads: PrimaryMap<ReadId, (Value, Held)>,
    phis: PrimaryMap<PhiId, Phi>,
    /// A block outside the layout, whose parameters serve as placeholders.
    nursery: Option<Block>,
}

impl Ssa {
    /// A variable that has no value yet.
    pub fn variable(&mut self, ty: Type) -> Variable {
        let written_in = SmallVec::new();
        self.slots.push(Slot { ty, local: None, last_write: None, written_in, crosses_blocks: false })
    }

    /// Notes that the variable gets a value.
    pub fn write(&mut self, block: Block, variable: Variable, value: Value) {
        let (slot, writes) = (&mut self.slots[variable], &mut self.events[block].writes);
        match slot.last_write {
            Some((last, position)) if last == block => writes[position].1 = value,
            _ => {
                slot.last_write = Some((block, writes.len()));
                slot.written_in.push(block);
                writes.push((variable, value));
            }
        }
        slot.local = Some((block, value));
    }

    /// What the variable holds at this point of the block, or a value that will become an alias of that.
    pub fn read(&mut self, func: &mut Function, block: Block, variable: Variable) -> Value {
        let slot = &mut self.slots[variable];
        if let Some((_, read)) = slot.local.filter(|(last, _)| *last == block) {
            return read;
        }
        let nursery = *self.nursery.get_or_insert_with(|| func.dfg.make_block());
        let value = func.dfg.append_block_param(nursery, slot.ty);
        func.dfg.remove_block_param(value);
        let id = self.reads.push((value, Held::Unset));
        slot.crosses_blocks = true;
        slot.local = Some((block, value));
        self.events[block].reads.push((variable, id));
        value
    }

    /// Adds the block parameters and their arguments, and makes each read an alias of its value. Every block
    /// has its terminator, and one that the entry cannot reach is left for the caller to remove.
    pub fn finish(mut self, body: &mut Body) -> Result<(), TooManyLiveVariables> {
        let mut cfg = None;
        if self.slots.values().any(|slot| slot.crosses_blocks) {
            let cfg = cfg.insert(ControlFlowGraph::with_function(&body.func));
            let tree = DominatorTree::with_function(&body.func, cfg);
            self.place_phis(cfg, &tree);
            self.rename(&body.func, cfg, &tree);
        }
        let needed = self.needed_phis();
        let mut zeros = Zeros::default();
        self.add_parameters(body, cfg.as_ref(), &needed, &mut zeros)?;
        for &(placeholder, held) in self.reads.values() {
            let ty = body.func.dfg.value_type(placeholder);
            let value = self.value_of(held).unwrap_or_else(|| zeros.get(body, ty));
            // A value that stems only from itself lies in a loop that nothing enters.
            let is_circular = body.func.dfg.resolve_aliases(value) == placeholder;
            let value = if is_circular { zeros.get(body, ty) } else { value };
            body.func.dfg.change_to_alias(placeholder, value);
        }
        Ok(())
    }

    fn place_phis(&mut self, cfg: &ControlFlowGraph, tree: &DominatorTree) {
        let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 4]>>::new();
        for &join in tree.cfg_postorder() {
            for edge in cfg.pred_iter(join).filter(|edge| tree.is_reachable(edge.block)) {
                let mut runner = Some(edge.block);
                while let Some(block) = runner
                    .filter(|&block| runner != tree.idom(join) && frontiers[block].last() != Some(&join))
                {
                    frontiers[block].push(join);
                    runner = tree.idom(block);
                }
            }
        }
        let mut placed = SecondaryMap::<Block, Option<Variable>>::new();
        let mut work = Vec::new();
        let scopes = self.scopes(tree);
        for (variable, slot) in self.slots.iter().filter(|(_, slot)| slot.crosses_blocks) {
            work.extend_from_slice(&slot.written_in);
            while let Some(written) = work.pop() {
                for &block in &frontiers[written] {
                    let is_in_scope = scopes[variable].is_none_or(|scope| is_below(tree, scope, block));
                    if is_in_scope && placed[block].replace(variable) != Some(variable) {
                        let phi = Phi { block, variable, inputs: SmallVec::new(), value: None };
                        self.events[block].phis.push(self.phis.push(phi));
                        work.push(block);
                    }
                }
            }
        }
    }

    /// The first block that writes each variable, if all reads lie below it. No phi elsewhere can be needed,
    /// and the locals of a thousand cases would otherwise each get one with a thousand inputs.
    fn scopes(&self, tree: &DominatorTree) -> SecondaryMap<Variable, Option<Block>> {
        let mut scopes = SecondaryMap::new();
        for (variable, slot) in self.slots.iter() {
            scopes[variable] = slot.written_in.first().copied();
        }
        for (block, events) in self.events.iter().filter(|&(block, _)| tree.is_reachable(block)) {
            for &(variable, _) in &events.reads {
                scopes[variable].take_if(|scope| !is_below(tree, *scope, block));
            }
        }
        scopes
    }

    /// Walks the dominator tree with what each variable holds.
    fn rename(&mut self, func: &Function, cfg: &ControlFlowGraph, tree: &DominatorTree) {
        let mut current = SecondaryMap::<Variable, Held>::with_default(Held::Unset);
        let mut undo: Vec<(Variable, Held)> = Vec::new();
        let mut work: Vec<(Block, usize)> =
            func.layout.entry_block().map(|entry| (entry, 0)).into_iter().collect();
        while let Some((block, depth)) = work.pop() {
            for (variable, held) in undo.drain(depth..).rev() {
                current[variable] = held;
            }
            let events = &self.events[block];
            for &phi in &events.phis {
                let variable = self.phis[phi].variable;
                undo.push((variable, std::mem::replace(&mut current[variable], Held::Phi(phi))));
            }
            for &(variable, read) in &events.reads {
                self.reads[read].1 = current[variable];
            }
            for &(variable, value) in &events.writes {
                undo.push((variable, std::mem::replace(&mut current[variable], Held::Value(value))));
            }
            for successor in cfg.succ_iter(block) {
                let events = &mut self.events[successor];
                events.sources.push(block);
                for &phi in &events.phis {
                    let phi = &mut self.phis[phi];
                    phi.inputs.push(current[phi.variable]);
                }
            }
            work.extend(tree.children(block).map(|child| (child, undo.len())));
        }
    }

    /// The phis that a read depends on, in order.
    fn needed_phis(&self) -> Vec<PhiId> {
        let mut is_needed = vec![false; self.phis.len()];
        let mut work: Vec<Held> = self.reads.values().map(|read| read.1).collect();
        while let Some(held) = work.pop() {
            if let Held::Phi(phi) = held
                && !std::mem::replace(&mut is_needed[phi.0 as usize], true)
            {
                work.extend_from_slice(&self.phis[phi].inputs);
            }
        }
        self.phis.keys().filter(|phi| is_needed[phi.0 as usize]).collect()
    }

    fn value_of(&self, held: Held) -> Option<Value> {
        match held {
            Held::Unset => None,
            Held::Value(value) => Some(value),
            Held::Phi(phi) => self.phis[phi].value,
        }
    }

    fn add_parameters(
        &mut self,
        body: &mut Body,
        cfg: Option<&ControlFlowGraph>,
        needed: &[PhiId],
        zeros: &mut Zeros,
    ) -> Result<(), TooManyLiveVariables> {
        let mut joins = Vec::new();
        let mut is_join = SecondaryMap::<Block, bool>::new();
        for &phi in needed {
            let (phi, dfg) = (&mut self.phis[phi], &mut body.func.dfg);
            if dfg.num_block_params(phi.block) + 2 > usize::from(u16::MAX) {
                return Err(TooManyLiveVariables);
            }
            phi.value = Some(dfg.append_block_param(phi.block, self.slots[phi.variable].ty));
            if !std::mem::replace(&mut is_join[phi.block], true) {
                joins.push(phi.block);
            }
        }
        let Some(cfg) = cfg else { return Ok(()) };
        // Arguments are gathered for each branch, so that a wide `br_table` is visited once.
        let mut outgoing = SecondaryMap::<Block, SmallVec<[(Block, usize); 2]>>::new();
        let (mut branching, mut arguments) = (Vec::new(), Vec::new());
        let mut position = SecondaryMap::<Block, Option<(Block, usize)>>::new();
        for &join in &joins {
            for (index, &source) in self.events[join].sources.iter().enumerate() {
                position[source] = Some((join, index));
            }
            for edge in cfg.pred_iter(join) {
                if outgoing[edge.block].is_empty() {
                    branching.push((edge.block, edge.inst));
                }
                outgoing[edge.block].push((join, arguments.len()));
                let index = position[edge.block].filter(|(at, _)| *at == join).map(|(_, index)| index);
                // Separates one edge's arguments from the next.
                arguments.push(None);
                for phi in self.events[join]
                    .phis
                    .iter()
                    .map(|&phi| &self.phis[phi])
                    .filter(|phi| phi.value.is_some())
                {
                    let held = index.map_or(Held::Unset, |index| phi.inputs[index]);
                    let ty = self.slots[phi.variable].ty;
                    arguments.push(Some(self.value_of(held).unwrap_or_else(|| zeros.get(body, ty))));
                }
            }
        }
        let dfg = &mut body.func.stencil.dfg;
        for (source, branch) in branching {
            let lists = &mut outgoing[source];
            lists.sort_unstable();
            for call in
                dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            {
                if let Ok(found) = lists.binary_search_by_key(&call.block(&dfg.value_lists), |list| list.0) {
                    for argument in arguments[lists[found].1 + 1..].iter().map_while(|argument| *argument) {
                        call.append_argument(argument, &mut dfg.value_lists);
                    }
                }
            }
        }
        Ok(())
    }
}

fn is_below(tree: &DominatorTree, above: Block, block: Block) -> bool {
    above != block && tree.is_reachable(above) && tree.block_dominates(above, block)
}

/// Zeros at the top of the entry block.
#[derive(Default)]
struct Zeros(Vec<(Type, Value)>);

impl Zeros {
    fn get(&mut self, body: &mut Body, ty: Type) -> Value {
        if let Some(known) = self.0.iter().find(|known| known.0 == ty) {
            return known.1;
        }
        let entry = body.func.layout.entry_block().expect("a body has an entry block");
        let mut emit = body.emitter();
        emit.goto_first_insertion_point(entry);
        let value = emit.constant(ty, 0);
        self.0.push((ty, value));
        value
    }
}
