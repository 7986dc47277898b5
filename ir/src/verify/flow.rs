//! Points, predecessors and dominators, over block positions.
//!
//! Dominators come from Lengauer and Tarjan's algorithm with path compression, in O(E log V).

use crate::{BlockId, Function, Op, Table, ValueId};

const NONE: u32 = u32::MAX;

/// A point in a function, by block position. Step 0 is the block's start; instruction `i` is step `i + 1`.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) block: u32,
    pub(super) step: u32,
}

impl Point {
    /// The instruction at this point.
    pub(super) fn op(self, function: &Function) -> Option<&Op> {
        let instructions = &function.blocks.entries()[self.block as usize].instructions;
        Some(&instructions.get((self.step as usize).checked_sub(1)?)?.op)
    }
}

pub(super) type Definitions = Table<ValueId, Option<Point>>;

/// For each node, a list of nodes.
pub(super) struct Adjacency {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Adjacency {
    /// Groups the edges by their first node, keeping their order.
    fn new(nodes: usize, edges: impl DoubleEndedIterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0u32; nodes + 1];
        edges.clone().for_each(|(from, _)| starts[from as usize] += 1);
        for node in 0..nodes {
            starts[node + 1] += starts[node];
        }
        let mut targets = vec![0; starts[nodes] as usize];
        for (from, to) in edges.rev() {
            starts[from as usize] -= 1;
            targets[starts[from as usize] as usize] = to;
        }
        Adjacency { starts, targets }
    }

    pub(super) fn of(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}

/// What the verifier knows of a function's control flow.
pub(super) struct Flow {
    pub(super) predecessors: Adjacency,
    /// For each block, the numbers that its subtree takes in a preorder of the dominator tree. Empty if the
    /// block is unreachable.
    subtrees: Vec<std::ops::Range<u32>>,
}

impl Flow {
    /// The entry and every target of a branch must be blocks of the function.
    pub(super) fn of(function: &Function) -> Self {
        let (blocks, position) = (function.blocks.len(), |block| function.blocks.position(block) as u32);
        let (mut edges, mut last_predecessor) = (Vec::with_capacity(blocks), vec![NONE; blocks]);
        for (from, block) in (0..).zip(function.blocks.entries()) {
            for to in block.terminator.iter().flat_map(|it| it.successors()).map(position) {
                if std::mem::replace(&mut last_predecessor[to as usize], from) != from {
                    edges.push((from, to));
                }
            }
        }
        let successors = Adjacency::new(blocks, edges.iter().copied());
        let predecessors = Adjacency::new(blocks, edges.iter().map(|&(from, to)| (to, from)));
        let search = Search::new(blocks, position(function.entry), &successors);
        let dominators = search.immediate_dominators(&predecessors);

        // A dominator is found before the blocks that it dominates, so two sweeps number the tree.
        let reachable = dominators.len();
        let mut sizes = vec![1; reachable];
        for node in (1..reachable).rev() {
            sizes[dominators[node] as usize] += sizes[node];
        }
        let mut next_free = vec![0; reachable];
        let mut subtrees = vec![0..0; blocks];
        for node in 0..reachable {
            let start = next_free[dominators[node] as usize];
            next_free[dominators[node] as usize] += sizes[node];
            next_free[node] = start + 1;
            subtrees[search.blocks[node] as usize] = start..start + sizes[node];
        }
        Flow { predecessors, subtrees }
    }

    pub(super) fn is_reachable(&self, block: u32) -> bool {
        !self.subtrees[block as usize].is_empty()
    }

    /// Whether every path from the entry to the reachable `block` meets `dominator`.
    pub(super) fn dominates(&self, dominator: u32, block: u32) -> bool {
        self.subtrees[dominator as usize].contains(&self.subtrees[block as usize].start)
    }
}

/// The dominator tree of a function in a verified module.
#[doc(hidden)]
pub struct Dominators<'a>(&'a Function, Flow);

impl<'a> Dominators<'a> {
    pub fn of(function: &'a Function) -> Self {
        Dominators(function, Flow::of(function))
    }

    pub fn dominates(&self, dominator: BlockId, reachable: BlockId) -> bool {
        let position = |block| self.0.blocks.position(block) as u32;
        self.1.dominates(position(dominator), position(reachable))
    }
}

/// A depth-first search. Its *nodes* are the reachable blocks, numbered as they are found.
struct Search {
    blocks: Vec<u32>,
    parents: Vec<u32>,
    node_of_block: Vec<u32>,
}

impl Search {
    fn new(blocks: usize, entry: u32, successors: &Adjacency) -> Self {
        let mut search =
            Search { blocks: Vec::new(), parents: Vec::new(), node_of_block: vec![NONE; blocks] };
        let mut pending = vec![(entry, 0)];
        while let Some((block, parent)) = pending.pop() {
            if search.node_of_block[block as usize] == NONE {
                let node = search.blocks.len() as u32;
                search.node_of_block[block as usize] = node;
                search.blocks.push(block);
                search.parents.push(parent);
                pending.extend(successors.of(block).iter().map(|&next| (next, node)));
            }
        }
        search
    }

    /// For each node, the node that is its immediate dominator; the entry is its own.
    fn immediate_dominators(&self, predecessors: &Adjacency) -> Vec<u32> {
        let count = self.blocks.len();
        let own: Vec<u32> = (0..count as u32).collect();
        let mut forest =
            Forest { semi: own.clone(), ancestor: vec![NONE; count], least: own, path: Vec::new() };
        let mut dominators = vec![0; count];
        // Linked lists of the nodes that share a semidominator.
        let (mut bucket, mut next_in_bucket) = (vec![NONE; count], vec![NONE; count]);
        for node in (1..count).rev() {
            for &block in predecessors.of(self.blocks[node]) {
                let predecessor = self.node_of_block[block as usize];
                if predecessor != NONE {
                    let least = forest.least_on_path(predecessor);
                    forest.semi[node] = forest.semi[node].min(forest.semi[least as usize]);
                }
            }
            next_in_bucket[node] = std::mem::replace(&mut bucket[forest.semi[node] as usize], node as u32);
            let parent = self.parents[node];
            forest.ancestor[node] = parent;
            let mut waiting = std::mem::replace(&mut bucket[parent as usize], NONE);
            while waiting != NONE {
                let least = forest.least_on_path(waiting);
                let deferred = forest.semi[least as usize] < forest.semi[waiting as usize];
                dominators[waiting as usize] = if deferred { least } else { parent };
                waiting = next_in_bucket[waiting as usize];
            }
        }
        for node in 1..count {
            if dominators[node] != forest.semi[node] {
                dominators[node] = dominators[dominators[node] as usize];
            }
        }
        dominators
    }
}

/// The part of the search tree that has been processed.
struct Forest {
    semi: Vec<u32>,
    ancestor: Vec<u32>,
    least: Vec<u32>,
    path: Vec<usize>,
}

impl Forest {
    /// The node of least semidominator between `node` and its root, which counts only if it is `node`.
    fn least_on_path(&mut self, node: u32) -> u32 {
        let mut top = node as usize;
        while self.ancestor[top] != NONE && self.ancestor[self.ancestor[top] as usize] != NONE {
            self.path.push(top);
            top = self.ancestor[top] as usize;
        }
        while let Some(below) = self.path.pop() {
            if self.semi[self.least[top] as usize] < self.semi[self.least[below] as usize] {
                self.least[below] = self.least[top];
            }
            self.ancestor[below] = self.ancestor[top];
            top = below;
        }
        self.least[node as usize]
    }
}
