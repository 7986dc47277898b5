//! Natural loops, each with one way in and one way back.

use std::cmp::Reverse;
use std::ops::{Index, Range};

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::{PrimaryMap, SecondaryMap};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Function, Inst, Opcode, Value};
pub use cranelift_codegen::loop_analysis::Loop as LoopId;
use cranelift_codegen::loop_analysis::LoopAnalysis;

use super::inspect::home;
use super::{Edge, Graph};
use crate::clif::edit::split_edges;

/// A cycle that is entered only through its header.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The block that starts each turn.
    pub header: Block,
    /// The only edge into the loop: a `jump` that ends the preheader.
    pub entry: Edge,
    /// The only edge back to the header, from the latch.
    pub back: Edge,
    /// The loop around it.
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Whether no loop lies inside.
    pub is_innermost: bool,
    span: Range<u32>,
}

impl Loop {
    /// The block that ends each turn but the last.
    pub fn latch(&self) -> Block {
        self.back.from
    }
}

/// The loops of a function. A block that is made later counts as outside all of them.
pub struct Loops {
    /// The function's graph, preheaders and latches included.
    pub graph: Graph,
    /// Its dominators.
    pub tree: DominatorTree,
    loops: PrimaryMap<LoopId, Loop>,
    /// The blocks in an order in which each loop is one stretch.
    order: Vec<Block>,
    places: SecondaryMap<Block, Option<(u32, LoopId)>>,
}

impl Loops {
    /// Finds the loops, and adds the preheaders and latches that they lack. `None` if there is no cycle.
    pub fn prepare(func: &mut Function) -> Option<Self> {
        let mut graph = Graph::new(func);
        if !graph.has_cycle() {
            return None;
        }
        let mut cfg = ControlFlowGraph::with_function(func);
        let mut tree = DominatorTree::with_function(func, &cfg);
        if add_preheaders_and_latches(func, &graph, &tree) {
            graph = Graph::new(func);
            cfg.compute(func);
            tree.compute(func, &cfg);
        }
        let mut nest = LoopAnalysis::new();
        nest.compute(func, &cfg, &tree);
        let mut loops =
            Loops { graph, tree, loops: PrimaryMap::new(), order: Vec::new(), places: SecondaryMap::new() };
        loops.describe(&nest);
        loops.arrange(&nest);
        Some(loops)
    }

    /// Cranelift numbers a loop before those inside it. Each span starts at 0 until it is arranged.
    fn describe(&mut self, nest: &LoopAnalysis) {
        for id in nest.loops() {
            let (header, parent) = (nest.loop_header(id), nest.loop_parent(id));
            let &[first, second] = self.graph.incoming(header) else {
                unreachable!("each loop has a preheader and a latch")
            };
            let is_back = self.tree.block_dominates(header, first.from);
            let (entry, back) = if is_back { (second, first) } else { (first, second) };
            let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
            self.loops.push(Loop { header, entry, back, parent, depth, is_innermost: true, span: 0..0 });
        }
        for id in self.graph.order().iter().filter_map(|&block| nest.innermost_loop(block)) {
            self.loops[id].span.end += 1;
        }
        for id in nest.loops().rev() {
            if let Some(parent) = self.loops[id].parent {
                self.loops[parent].span.end += self.loops[id].span.end;
                self.loops[parent].is_innermost = false;
            }
        }
    }

    fn arrange(&mut self, nest: &LoopAnalysis) {
        let mut next = SecondaryMap::<LoopId, u32>::new();
        let mut next_outermost = 0;
        self.order = self.graph.order().to_vec();
        for &block in self.graph.order() {
            let Some(id) = nest.innermost_loop(block) else { continue };
            let this = &mut self.loops[id];
            if this.header == block {
                let free = this.parent.map_or(&mut next_outermost, |parent| &mut next[parent]);
                this.span = *free..*free + this.span.end;
                *free = this.span.end;
                next[id] = this.span.start;
            }
            self.order[next[id] as usize] = block;
            self.places[block] = Some((next[id], id));
            next[id] += 1;
        }
    }

    /// All loops, each before those inside it.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + use<> {
        self.loops.keys()
    }

    /// The loops that hold no other.
    pub fn innermost(&self) -> impl Iterator<Item = LoopId> {
        self.ids().filter(|&id| self[id].is_innermost)
    }

    /// Those loops, and the deepest first if they are more than a budget can take.
    pub fn by_priority(&self, ids: impl Iterator<Item = LoopId>, budget: usize) -> Vec<LoopId> {
        let mut ids: Vec<LoopId> = ids.collect();
        if ids.len() > budget {
            ids.sort_by_key(|&id| Reverse(self[id].depth));
        }
        ids
    }

    /// A loop's blocks, with those of inner loops: the header first, and each after those that dominate it.
    pub fn blocks(&self, id: LoopId) -> &[Block] {
        let span = &self[id].span;
        &self.order[span.start as usize..span.end as usize]
    }

    /// Whether the block lies in the loop, or in one inside it.
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.places[block].is_some_and(|(place, _)| self[id].span.contains(&place))
    }

    /// Whether the value is defined in the loop.
    pub fn defines(&self, func: &Function, id: LoopId, value: Value) -> bool {
        home(func, value).is_some_and(|block| self.contains(id, block))
    }

    /// The instructions of a loop, in the order of its blocks.
    pub fn instructions(&self, func: &Function, id: LoopId) -> impl Iterator<Item = Inst> {
        self.blocks(id).iter().flat_map(|&block| func.layout.block_insts(block))
    }

    /// The innermost loop around a block.
    pub fn around(&self, block: Block) -> Option<LoopId> {
        self.places[block].map(|(_, id)| id)
    }

    /// How many loops lie around a block.
    pub fn depth(&self, block: Block) -> u32 {
        self.around(block).map_or(0, |id| self[id].depth)
    }

    /// The edges that leave a loop.
    pub fn exits(&self, func: &Function, id: LoopId) -> Vec<Edge> {
        let edges = self.blocks(id).iter().flat_map(|&block| Edge::leaving(func, block));
        edges.filter(|edge| !self.contains(id, edge.target(func))).collect()
    }

    /// Whether a block of the loop runs in every turn that reaches the latch.
    pub fn always_runs(&self, id: LoopId, block: Block) -> bool {
        self.tree.block_dominates(block, self[id].latch())
    }

    /// The blocks that do.
    pub fn unconditional_blocks(&self, id: LoopId) -> impl DoubleEndedIterator<Item = Block> {
        self.blocks(id).iter().copied().filter(move |&block| self.always_runs(id, block))
    }
}

impl Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}

/// Gives each header one `jump` from outside and one edge from inside. Tells whether it added a block.
fn add_preheaders_and_latches(func: &mut Function, graph: &Graph, tree: &DominatorTree) -> bool {
    let blocks = func.dfg.num_blocks();
    for &header in graph.order().iter().filter(|&&block| graph.closes_cycle(block)) {
        let (back, entering): (Vec<Edge>, Vec<Edge>) =
            graph.incoming(header).iter().partition(|edge| tree.block_dominates(header, edge.from));
        if back.len() > 1 {
            split_edges(func, &back, header);
        }
        let has_preheader =
            matches!(entering[..], [edge] if func.dfg.insts[edge.branch].opcode() == Opcode::Jump);
        if !back.is_empty() && !has_preheader {
            split_edges(func, &entering, header);
        }
    }
    func.dfg.num_blocks() > blocks
}
