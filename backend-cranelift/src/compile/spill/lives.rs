//! In which blocks each value is live.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Function, Value};

use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::home;

/// The values that are used outside their own block.
pub struct Lives {
    /// Each with the end of its stretch of `blocks`.
    values: Vec<(Value, usize)>,
    blocks: Vec<Block>,
}

impl Lives {
    /// `None` if they are live on more than so many edges in all.
    pub fn within(func: &Function, graph: &Graph, mut edges: usize) -> Option<Self> {
        let (mut walk, mut values) = (Walk::new(func, graph), Vec::new());
        for uses in uses(func, graph).chunk_by(|a, b| a.0 == b.0) {
            edges -= walk.add(uses, edges)?;
            values.push((uses[0].0, walk.blocks.len()));
        }
        Some(Lives { values, blocks: walk.blocks })
    }

    /// Only the values that are live on more than so many edges. It takes no more steps for each.
    pub fn longer_than(func: &Function, graph: &Graph, edges: usize) -> Vec<Value> {
        let mut walk = Walk::new(func, graph);
        let is_longer = |uses: &&[(Value, Block)]| {
            walk.blocks.clear();
            walk.add(uses, edges).is_none()
        };
        uses(func, graph).chunk_by(|a, b| a.0 == b.0).filter(is_longer).map(|uses| uses[0].0).collect()
    }

    /// Each value, and the blocks at whose start it is live.
    pub fn iter(&self) -> impl Iterator<Item = (Value, &[Block])> {
        self.values
            .iter()
            .scan(0, |start, &(value, end)| Some((value, &self.blocks[std::mem::replace(start, end)..end])))
    }
}

/// By value, the other blocks that use it.
fn uses(func: &Function, graph: &Graph) -> Vec<(Value, Block)> {
    // The latest block that has defined or used each.
    let (mut uses, mut latest) = (Vec::new(), SecondaryMap::with_capacity(func.dfg.num_values()));
    for &block in graph.order() {
        func.dfg.block_params(block).iter().for_each(|&parameter| latest[parameter] = Some(block));
        for inst in func.layout.block_insts(block) {
            let values =
                func.dfg.inst_values(inst).filter(|&value| latest[value].replace(block) != Some(block));
            uses.extend(values.map(|value| (value, block)));
            func.dfg.inst_results(inst).iter().for_each(|&result| latest[result] = Some(block));
        }
    }
    uses.sort_unstable_by_key(|&(value, _)| value);
    uses
}

struct Walk<'a> {
    func: &'a Function,
    graph: &'a Graph,
    /// The latest value that was found live in each block.
    visited: SecondaryMap<Block, Option<Value>>,
    blocks: Vec<Block>,
    work: Vec<Block>,
}

impl<'a> Walk<'a> {
    fn new(func: &'a Function, graph: &'a Graph) -> Self {
        let visited = SecondaryMap::with_capacity(func.dfg.num_blocks());
        Walk { func, graph, visited, blocks: Vec::new(), work: Vec::new() }
    }

    /// Adds the blocks of the value with these uses. Gives on how many edges it is live, unless on more than `most`.
    fn add(&mut self, uses: &[(Value, Block)], most: usize) -> Option<usize> {
        let (value, mut edges) = (uses[0].0, 0);
        let home = home(self.func, value);
        self.work.clear();
        self.work.extend(uses.iter().map(|&(_, block)| block));
        while let Some(block) = self.work.pop() {
            if Some(block) != home && self.visited[block].replace(value) != Some(value) {
                let incoming = self.graph.incoming(block);
                edges = Some(edges + incoming.len()).filter(|&edges| edges <= most)?;
                self.blocks.push(block);
                self.work.extend(incoming.iter().map(|edge| edge.from));
            }
        }
        Some(edges)
    }
}
