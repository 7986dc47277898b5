//! Whether a local may be used after its end.

use cranelift_codegen::ir::{Block, Function, Inst, Value};
use runtime::Routine;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Graph;
use super::inspect::{instructions, may_call, producer};
use crate::clif::{Body, Callee, MarkId, Operation};

/// Bounds the walks of one function, in blocks.
const MOST_STEPS: usize = 1 << 20;

/// The inlined calls around a check or call, innermost first, and then `None` for the function itself.
pub fn frames(body: &Body, inst: Inst) -> impl Iterator<Item = Option<MarkId>> {
    let outer = |mark: MarkId| body.tables.marks[mark].inlined_at;
    std::iter::successors(Some(body.mark_of(inst).and_then(outer)), move |frame| frame.map(outer))
}

/// Whether some path leads from one of the `ends` to one of the `uses` without passing `create`. It walks back from
/// the uses, so its work follows the size of the local's scope.
pub fn is_outlived(func: &Function, graph: &Graph, create: Inst, ends: &[Inst], uses: &[Inst]) -> bool {
    let block_of = |inst| func.layout.inst_block(inst).expect("uses are in the layout");
    let is_before = |a: Inst, b: Inst| func.layout.pp_cmp(a, b).is_lt();
    let mut first_ends: FxHashMap<Block, Inst> = FxHashMap::default();
    for &end in ends {
        let first = first_ends.entry(block_of(end)).or_insert(end);
        *first = if is_before(end, *first) { end } else { *first };
    }
    if uses.iter().any(|&used| first_ends.get(&block_of(used)).is_some_and(|&end| is_before(end, used))) {
        return true;
    }
    let (home, mut entered) = (block_of(create), FxHashSet::default());
    let mut work: Vec<Block> = uses.iter().copied().map(block_of).collect();
    while let Some(block) = work.pop() {
        if block != home && entered.insert(block) {
            if graph.incoming(block).iter().any(|edge| first_ends.contains_key(&edge.from)) {
                return true;
            }
            work.extend(graph.incoming(block).iter().map(|edge| edge.from));
        }
    }
    false
}

struct Local {
    create: Inst,
    ends: Vec<Inst>,
    uses: Vec<Inst>,
}

/// The authorities of the locals that live wherever an operation names them. Needs a function without aliases.
pub fn lasting_locals(body: &Body) -> FxHashSet<Value> {
    let (func, alloca) = (&body.func, Callee::Routine(Routine::Alloca));
    if body.tables.calls_setjmp || !may_call(body, |callee| *callee == alloca) {
        return FxHashSet::default();
    }
    let creations = instructions(func).filter(|&inst| body.callee_of(inst) == Some(&alloca));
    let local =
        |create| (func.dfg.inst_results(create)[1], Local { create, ends: Vec::new(), uses: Vec::new() });
    let mut locals: FxHashMap<Value, Local> =
        creations.take(MOST_STEPS / func.dfg.num_blocks()).map(local).collect();
    let mut exits = FxHashMap::<Option<MarkId>, Vec<Inst>>::default();
    for inst in instructions(func) {
        match body.operation(inst) {
            Some(Operation::LeaveFrame { .. }) => {
                exits.entry(frames(body, inst).next().flatten()).or_default().push(inst)
            }
            Some(Operation::LifetimeEnd { local, .. }) => match locals.get_mut(&local.authority) {
                Some(local) => local.ends.push(inst),
                None if producer(body, local.authority) == Some(&alloca) => {}
                // It may end any of them.
                None => return FxHashSet::default(),
            },
            Some(_) => {
                for operand in func.dfg.inst_args(inst) {
                    locals.get_mut(operand).into_iter().for_each(|local| local.uses.push(inst));
                }
            }
            None => {}
        }
    }
    let graph = Graph::new(func);
    locals.retain(|_, Local { create, ends, uses }| {
        ends.extend(frames(body, *create).filter_map(|frame| exits.get(&frame)).flatten());
        !is_outlived(func, &graph, *create, ends, uses)
    });
    locals.into_keys().collect()
}
