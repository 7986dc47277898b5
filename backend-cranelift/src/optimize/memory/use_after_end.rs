//! Whether a local may be used after its `lifetime_end`.

use cranelift_codegen::ir::{Block, Function, Inst};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::clif::analysis::Graph;

/// Whether some path leads from one of the `ends` to one of the `uses`, which include those, without passing
/// `create`. It walks back from the uses, so its work follows the size of the local's scope.
pub fn is_outlived(func: &Function, graph: &Graph, create: Inst, ends: &[Inst], uses: &[Inst]) -> bool {
    let block_of = |inst| func.layout.inst_block(inst).expect("uses are in the layout");
    let mut ends_in: FxHashMap<Block, Inst> = FxHashMap::default();
    if ends.iter().any(|&end| ends_in.insert(block_of(end), end).is_some()) {
        return true;
    }
    let (home, mut work) = (block_of(create), Vec::new());
    for &used in uses {
        if ends_in.get(&block_of(used)).is_some_and(|&end| func.layout.pp_cmp(end, used).is_lt()) {
            return true;
        }
        work.push(block_of(used));
    }
    // The local's creation dominates every end, and so precedes one in its own block.
    let mut entered = FxHashSet::default();
    while let Some(block) = work.pop() {
        if block != home && entered.insert(block) {
            if graph.incoming(block).iter().any(|edge| ends_in.contains_key(&edge.from)) {
                return true;
            }
            work.extend(graph.incoming(block).iter().map(|edge| edge.from));
        }
    }
    false
}
