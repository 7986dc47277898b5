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
use ir::ScopedMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::clif::Body;
use crate::clif::analysis::Edge;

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

    written_in: SmallVec<[Block; 4]>,
    crosses_blocks: bool,
}

struct Phi {
    block: Block,
    variable: Variable,
    /// One for each predecessor.
    inputs: SmallVec<[Held; 2]>,
    value: Option<Value>,
}

#[derive(Clone, Default)]
struct Events {
    /// The reads of what a variable holds on entry.
    reads: SmallVec<[(Variable, ReadId); 4]>,
    /// The writes, in order.
    writes: SmallVec<[(Variable, Value); 2]>,
    phis: SmallVec<[PhiId; 4]>,
    /// The edges to its phis. Those of one predecessor stand together, in the order of the phis' inputs.
    incoming: Vec<Edge>,
}

/// Collects writes and reads. For each variable, those of one block must come together and in order.
#[derive(Default)]
pub struct Ssa {
    slots: PrimaryMap<Variable, Slot>,
    events: SecondaryMap<Block, Events>,
    reads: PrimaryMap<ReadId, (Value, Held)>,
    phis: PrimaryMap<PhiId, Phi>,
    /// A block outside the layout, whose parameters serve as placeholders.
    placeholders: Option<Block>,
}

impl Ssa {
    /// A variable that has no value yet.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.slots.push(Slot { ty, local: None, written_in: SmallVec::new(), crosses_blocks: false })
    }

    /// Notes that the variable gets a value.
    pub fn write(&mut self, block: Block, variable: Variable, value: Value) {
        let slot = &mut self.slots[variable];
        if slot.written_in.last() != Some(&block) {
            slot.written_in.push(block);
        }
        self.events[block].writes.push((variable, value));
        slot.local = Some((block, value));
    }

    /// What the variable holds at this point of the block, or a value that will become an alias of that.
    pub fn read(&mut self, func: &mut Function, block: Block, variable: Variable) -> Value {
        let slot = &mut self.slots[variable];
        if let Some((_, read)) = slot.local.filter(|(last, _)| *last == block) {
            return read;
        }
        let placeholders = *self.placeholders.get_or_insert_with(|| func.dfg.make_block());
        let value = func.dfg.append_block_param(placeholders, slot.ty);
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
        if self.slots.values().any(|slot| slot.crosses_blocks) {
            let cfg = ControlFlowGraph::with_function(&body.func);
            let tree = DominatorTree::with_function(&body.func, &cfg);
            self.place_phis(&cfg, &tree);
            self.rename(&body.func, &tree);
        }
        let needed = self.needed_phis();
        for &phi in &needed {
            let (phi, dfg) = (&mut self.phis[phi], &mut body.func.dfg);
            if dfg.num_block_params(phi.block) + 2 > usize::from(u16::MAX) {
                return Err(TooManyLiveVariables);
            }
            phi.value = Some(dfg.append_block_param(phi.block, self.slots[phi.variable].ty));
        }
        let mut zeros = FxHashMap::default();
        let mut zero = |body: &mut Body, ty| *zeros.entry(ty).or_insert_with(|| zero_on_entry(body, ty));
        for phi in needed.into_iter().map(|phi| &self.phis[phi]) {
            let predecessors = self.events[phi.block].incoming.chunk_by(|a, b| a.from == b.from);
            for (edges, &held) in predecessors.zip(&phi.inputs) {
                let value = self.value_of(held).unwrap_or_else(|| zero(body, self.slots[phi.variable].ty));
                edges.iter().for_each(|edge| edge.push_argument(&mut body.func, value));
            }
        }
        for &(placeholder, held) in self.reads.values() {
            let dfg = &body.func.dfg;
            // A value that stems only from itself lies in a loop that nothing enters.
            let value = self.value_of(held).filter(|&value| dfg.resolve_aliases(value) != placeholder);
            let value = value.unwrap_or_else(|| zero(body, body.func.dfg.value_type(placeholder)));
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

    /// Walks the dominator tree with what each variable holds. An unreachable block is a root of its own.
    fn rename(&mut self, func: &Function, tree: &DominatorTree) {
        let mut current = ScopedMap::<Variable, Held>::default();
        let roots = func.layout.blocks().filter(|&block| tree.idom(block).is_none());
        let mut work: Vec<(Block, usize)> = roots.map(|root| (root, 0)).collect();
        while let Some((block, level)) = work.pop() {
            current.return_to(level);
            let events = &self.events[block];
            for &phi in &events.phis {
                current.insert(self.phis[phi].variable, Held::Phi(phi));
            }
            for &(variable, read) in &events.reads {
                self.reads[read].1 = *current.get(&variable).unwrap_or(&Held::Unset);
            }
            for &(variable, value) in &events.writes {
                current.insert(variable, Held::Value(value));
            }
            for edge in Edge::leaving(func, block) {
                let Events { phis, incoming, .. } = &mut self.events[edge.target(func)];
                if incoming.last().is_none_or(|last| last.from != block) {
                    for &phi in phis.iter() {
                        let phi = &mut self.phis[phi];
                        phi.inputs.push(*current.get(&phi.variable).unwrap_or(&Held::Unset));
                    }
                }
                incoming.extend((!phis.is_empty()).then_some(edge));
            }
            work.extend(tree.children(block).map(|child| (child, current.level())));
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
}

fn is_below(tree: &DominatorTree, above: Block, block: Block) -> bool {
    above != block && tree.is_reachable(above) && tree.block_dominates(above, block)
}

fn zero_on_entry(body: &mut Body, ty: Type) -> Value {
    let entry = body.func.layout.entry_block().expect("a body has an entry block");
    let mut emit = body.emitter();
    emit.goto_first_insertion_point(entry);
    emit.constant(ty, 0)
}
