//! Which functions name which.

use std::collections::hash_map::Entry;

use cranelift_codegen::ir::Inst;
use ir::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::clif::analysis::inspect::{instructions, symbol};
use crate::clif::{Body, Callee, Symbol};

/// For each body, the functions that it calls or takes a pointer to, once for each place.
pub struct References(FxHashMap<FunctionId, SmallVec<[FunctionId; 4]>>);

impl References {
    pub fn new<'a>(bodies: impl Iterator<Item = (FunctionId, &'a Body)>) -> Self {
        References(bodies.map(|(id, body)| (id, named_by(body).collect())).collect())
    }

    /// How many places name each function; a root counts as many.
    pub fn uses(&self, roots: &[FunctionId]) -> FxHashMap<FunctionId, usize> {
        let mut uses: FxHashMap<_, _> = roots.iter().map(|&root| (root, 2)).collect();
        for &id in self.0.values().flatten() {
            *uses.entry(id).or_default() += 1;
        }
        uses
    }

    /// The functions in groups, each of which names only earlier groups, but for one edge of each cycle.
    pub fn levels(&self, ids: &[FunctionId]) -> Vec<Vec<FunctionId>> {
        let mut levels: Vec<Vec<FunctionId>> = Vec::new();
        // `None` while the function is on the path.
        let mut level_of = FxHashMap::<FunctionId, Option<usize>>::default();
        let mut work: Vec<(FunctionId, bool)> = ids.iter().map(|&id| (id, false)).collect();
        while let Some((id, is_leaving)) = work.pop() {
            let Some(named) = self.0.get(&id) else { continue };
            if is_leaving {
                let above = |id| Some((*level_of.get(id)?)? + 1);
                let level = named.iter().filter_map(above).max().unwrap_or(0);
                level_of.insert(id, Some(level));
                levels.resize(levels.len().max(level + 1), Vec::new());
                levels[level].push(id);
            } else if let Entry::Vacant(entry) = level_of.entry(id) {
                entry.insert(None);
                work.push((id, true));
                work.extend(named.iter().map(|&id| (id, false)));
            }
        }
        levels
    }

    pub fn reached_from(&self, roots: &[FunctionId]) -> FxHashSet<FunctionId> {
        let (mut reached, mut work) = (FxHashSet::default(), roots.to_vec());
        while let Some(id) = work.pop() {
            if reached.insert(id) {
                work.extend(self.0.get(&id).into_iter().flatten());
            }
        }
        reached
    }
}

/// The functions that a body takes a pointer to.
pub fn pointed_by(body: &Body) -> impl Iterator<Item = FunctionId> {
    let instructions = (!body.func.global_values.is_empty()).then(|| instructions(&body.func));
    instructions.into_iter().flatten().filter_map(|inst| match symbol(body, inst)? {
        Symbol::FunctionAuthority(id) => Some(*id),
        _ => None,
    })
}

fn named_by(body: &Body) -> impl Iterator<Item = FunctionId> {
    let names_any = !body.func.dfg.ext_funcs.is_empty() || !body.func.global_values.is_empty();
    let instructions = names_any.then(|| instructions(&body.func)).into_iter().flatten();
    instructions.filter_map(|inst| match symbol(body, inst) {
        Some(Symbol::Function(id) | Symbol::CEntry(id) | Symbol::FunctionAuthority(id)) => Some(*id),
        _ => called(body, inst).or_else(|| function(body.tail_callee_of(inst)?)),
    })
}

/// The function of the module that an instruction calls directly.
pub fn called(body: &Body, inst: Inst) -> Option<FunctionId> {
    function(body.callee_of(inst)?)
}

fn function(callee: &Callee) -> Option<FunctionId> {
    match callee {
        Callee::Symbol(Symbol::Function(id)) => Some(*id),
        _ => None,
    }
}

/// The direct calls of one function.
pub fn calls_of(body: &Body, id: FunctionId) -> Vec<Inst> {
    instructions(&body.func).filter(|&inst| called(body, inst) == Some(id)).collect()
}
