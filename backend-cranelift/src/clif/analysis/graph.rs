//! The control-flow graph, with each destination of a branch as an edge of its own.

use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, BlockArg, BlockCall, Function, Inst, Opcode, Value, ValueDef};

use super::inspect::{Values, destinations, terminator};

/// One destination of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The block that the branch ends.
    pub from: Block,
    /// The branch.
    pub branch: Inst,
    /// The position among its destinations.
    pub index: usize,
}

impl Edge {
    /// The edges out of a block.
    pub fn leaving(func: &Function, from: Block) -> impl Iterator<Item = Edge> + use<> {
        let branch = terminator(func, from);
        (0..destinations(func, branch).len()).map(move |index| Edge { from, branch, index })
    }

    /// The only edge out of a block that ends with a `jump`.
    pub fn jump_from(func: &Function, from: Block) -> Option<Edge> {
        let branch = terminator(func, from);
        (func.dfg.insts[branch].opcode() == Opcode::Jump).then_some(Edge { from, branch, index: 0 })
    }

    /// Its target and arguments.
    pub fn call(self, func: &Function) -> BlockCall {
        destinations(func, self.branch)[self.index]
    }

    /// Where it leads.
    pub fn target(self, func: &Function) -> Block {
        self.call(func).block(&func.dfg.value_lists)
    }

    /// What it passes.
    pub fn arguments(self, func: &Function) -> Values {
        self.call(func).args(&func.dfg.value_lists).filter_map(|argument| argument.as_value()).collect()
    }

    /// Some values, with each parameter of its target replaced by what it passes.
    pub fn substitute(self, func: &Function, values: &[Value]) -> Values {
        let (target, given) = (self.target(func), self.arguments(func));
        let substitute = |&value| match func.dfg.value_def(value) {
            ValueDef::Param(owner, position) if owner == target => given[position],
            _ => value,
        };
        values.iter().map(substitute).collect()
    }

    /// Makes it lead elsewhere, with other arguments.
    pub fn redirect(self, func: &mut Function, target: Block, arguments: &[Value]) {
        let dfg = &mut func.stencil.dfg;
        let call =
            BlockCall::new(target, arguments.iter().copied().map(BlockArg::Value), &mut dfg.value_lists);
        dfg.insts[self.branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            [self.index] = call;
    }

    /// Makes it lead to another block with the same parameters.
    pub fn retarget(self, func: &mut Function, target: Block) {
        self.call(func).set_block(target, &mut func.dfg.value_lists);
    }

    /// Makes it pass one more value.
    pub fn push_argument(self, func: &mut Function, value: Value) {
        let dfg = &mut func.stencil.dfg;
        dfg.insts[self.branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            [self.index]
            .append_argument(value, &mut dfg.value_lists);
    }
}

/// The blocks that the entry reaches and the edges between them. Stale once a branch changes.
pub struct Graph {
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
    edges: Vec<Edge>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// The position in the order, counting from 1; 0 if it is unreachable.
    rank: u32,
    first_edge: u32,
    edges: u32,
}

impl Graph {
    /// Walks the function from its entry.
    pub fn new(func: &Function) -> Self {
        let mut nodes = SecondaryMap::<Block, Node>::new();
        nodes.resize(func.dfg.num_blocks());
        let mut order = Vec::with_capacity(func.dfg.num_blocks());
        let mut found = Vec::with_capacity(2 * func.dfg.num_blocks());
        let visit = |block| {
            let branch = terminator(func, block);
            (block, branch, destinations(func, branch).iter().enumerate())
        };
        let mut path = Vec::with_capacity(32);
        path.extend(func.layout.entry_block().map(visit));
        while let Some((from, branch, calls)) = path.last_mut() {
            let Some((index, call)) = calls.next_back() else {
                order.push(*from);
                path.pop();
                continue;
            };
            let target = call.block(&func.dfg.value_lists);
            found.push((target, Edge { from: *from, branch: *branch, index }));
            nodes[target].edges += 1;
            if nodes[target].edges == 1 {
                path.push(visit(target));
            }
        }
        order.reverse();
        let mut end = 0;
        for (rank, &block) in (1..).zip(&order) {
            end += nodes[block].edges;
            nodes[block] = Node { rank, first_edge: end, ..nodes[block] };
        }
        let mut edges: Vec<Edge> = found.iter().map(|found| found.1).collect();
        for (target, edge) in found {
            nodes[target].first_edge -= 1;
            edges[nodes[target].first_edge as usize] = edge;
        }
        Graph { order, nodes, edges }
    }

    /// The blocks in reverse postorder: each comes after those that dominate it.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Whether the entry reaches the block.
    pub fn reaches(&self, block: Block) -> bool {
        self.nodes[block].rank != 0
    }

    /// Grows along the order.
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
    }

    /// The edges into a block.
    pub fn incoming(&self, block: Block) -> &[Edge] {
        let node = self.nodes[block];
        &self.edges[node.first_edge as usize..][..node.edges as usize]
    }

    /// Whether a cycle closes at the block, as it does at the header of a loop.
    pub fn closes_cycle(&self, block: Block) -> bool {
        self.incoming(block).iter().any(|edge| self.rank(edge.from) >= self.rank(block))
    }

    /// Whether any block can run twice.
    pub fn has_cycle(&self) -> bool {
        self.order.iter().any(|&block| self.closes_cycle(block))
    }
}

/// The dominator tree of a function.
pub fn dominators(func: &Function) -> DominatorTree {
    DominatorTree::with_function(func, &ControlFlowGraph::with_function(func))
}

/// What each block parameter receives.
pub struct Inputs {
    /// For each block, where its parameters' inputs start and how many each has.
    blocks: SecondaryMap<Block, (u32, u32)>,
    values: Vec<Value>,
}

impl Inputs {
    /// Gathers the arguments of all edges.
    pub fn new(func: &Function, graph: &Graph) -> Self {
        let mut blocks = SecondaryMap::with_capacity(func.dfg.num_blocks());
        let mut values = Vec::with_capacity(4 * graph.edges.len());
        for &block in graph.order() {
            let (edges, start) = (graph.incoming(block), values.len());
            let Some(&filler) = func.dfg.block_params(block).first() else { continue };
            blocks[block] = (start as u32, edges.len() as u32);
            values.resize(start + edges.len() * func.dfg.num_block_params(block), filler);
            for (column, edge) in edges.iter().enumerate() {
                for (row, argument) in edge.call(func).args(&func.dfg.value_lists).enumerate() {
                    values[start + row * edges.len() + column] = argument.as_value().unwrap_or(filler);
                }
            }
        }
        Inputs { blocks, values }
    }

    /// The inputs of the parameter at that position, in the order of [`Graph::incoming`].
    pub fn of(&self, block: Block, position: usize) -> &[Value] {
        let (start, count) = self.blocks[block];
        &self.values[start as usize + position * count as usize..][..count as usize]
    }
}
