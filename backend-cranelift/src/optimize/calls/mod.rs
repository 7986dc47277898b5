//! The passes that look across functions. Callees are finished before their callers, and those that do not
//! depend on each other in parallel.

mod devirtualize;
pub mod effects;
mod forced;
mod inline;
mod order;
mod pointers;
mod recursion;
mod summary;
mod tail;

use std::collections::BTreeSet;

use ir::{FunctionId, Inlining, Module};
use rustc_hash::FxHashMap;

use self::order::{References, called, calls_of, pointed_by};
use self::summary::Summary;
use super::memory::{Copies, locals, sink};
use super::simplify::simplify;
use crate::clif::Body;
use crate::parallel;

/// How often inlining may reveal the target of a function pointer, which is then inlined in turn.
const ROUNDS: usize = 3;

/// What a function's passes may know of the others.
struct Program<'a> {
    module: &'a Module,
    finished: FxHashMap<FunctionId, (Body, Summary)>,
    /// How many places name each function; a root counts as many.
    uses: FxHashMap<FunctionId, usize>,
    advice: FxHashMap<FunctionId, Inlining>,
    /// Whether a function that is never called is never compiled either.
    on_demand: bool,
}

impl Program<'_> {
    fn summary(&self, id: FunctionId) -> Option<&Summary> {
        self.finished.get(&id).map(|(_, summary)| summary)
    }

    fn summarize(&self, id: FunctionId, body: &Body, depth: u32) -> Summary {
        Summary::of(id, body, depth, self.advice.get(&id).copied().unwrap_or_default(), |id| self.summary(id))
    }

    fn optimize(&self, id: FunctionId, body: &mut Body, allowance: usize) -> Summary {
        tail::jump_to_self(id, body);
        simplify(body);
        sink::run(body);
        let mut inliner = inline::Inliner::new(self, id, allowance);
        for _ in 0..ROUNDS {
            let resolved = pointers::resolve(self.module, body);
            if !(inliner.run(body) | resolved) {
                break;
            }
            simplify(body);
        }
        let copies = if self.module.c_extension { Copies::AmongLocals } else { Copies::WholeWords };
        for _ in 0..ROUNDS {
            if !locals::run(body, copies) {
                break;
            }
            simplify(body);
        }

        let mut summary = self.summarize(id, body, inliner.depth);
        if summary.is_recursive && !body.tables.calls_setjmp {
            recursion::optimize(id, body, &summary);
            summary = self.summarize(id, body, inliner.depth);
        }
        summary
    }

    /// For each of the finished functions, a better body if there is one.
    fn devirtualize(&self, ids: &[FunctionId]) -> Vec<Option<Body>> {
        let bodies = ids.iter().map(|id| &self.finished[id].0);
        let pointed: BTreeSet<FunctionId> = bodies.clone().flat_map(pointed_by).collect();
        if pointed.is_empty() {
            return vec![None; ids.len()];
        }
        let guesses = devirtualize::Guesses::new(self, pointed.into_iter());
        let instructions = bodies.clone().map(|body| body.func.dfg.num_insts()).sum();
        parallel::map(bodies.collect(), instructions, |body| guesses.apply(self, body))
    }
}

/// Gives back the bodies that are still needed, in their order, and simplified.
pub fn optimize(
    module: &Module,
    bodies: Vec<(FunctionId, Body)>,
    roots: &[FunctionId],
    on_demand: bool,
) -> Vec<(FunctionId, Body)> {
    let ids: Vec<FunctionId> = bodies.iter().map(|(id, _)| *id).collect();
    let references = References::new(bodies.iter().map(|(id, body)| (*id, body)));
    let advice = module.functions.iter().map(|function| (function.id, function.inlining)).collect();
    let mut program =
        Program { module, finished: FxHashMap::default(), uses: references.uses(roots), advice, on_demand };
    let mut pool = forced::Pool::new(bodies.iter().map(|(_, body)| body));
    let mut waiting: FxHashMap<FunctionId, Body> = bodies.into_iter().collect();
    for level in references.levels(&ids) {
        let level = level.iter().filter_map(|id| waiting.remove_entry(id));
        let level: Vec<_> = level.map(|(id, body)| (id, pool.draw(&program, &body), body)).collect();
        let instructions =
            level.iter().map(|(_, allowance, body)| allowance + body.func.dfg.num_insts()).sum();
        let done = parallel::map(level, instructions, |(id, allowance, mut body)| {
            let summary = program.optimize(id, &mut body, allowance);
            (id, (body, summary))
        });
        program.finished.extend(done);
    }
    let needed =
        References::new(program.finished.iter().map(|(id, (body, _))| (*id, body))).reached_from(roots);
    let needed: Vec<FunctionId> = ids.into_iter().filter(|id| needed.contains(id)).collect();
    let guessed = program.devirtualize(&needed);
    let take = |(id, guessed): (FunctionId, Option<Body>)| {
        Some((id, guessed.or_else(|| Some(program.finished.remove(&id)?.0))?))
    };
    needed.into_iter().zip(guessed).filter_map(take).collect()
}
