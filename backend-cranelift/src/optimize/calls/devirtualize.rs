//! Guesses the target of a call through a pointer that could be any, when the module takes pointers to only a
//! few functions of that signature. Each small one is inlined behind a test of the pointer, and the
//! call stays for all other cases.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, InstBuilder};
use ir::{FunctionId, FunctionSignature, Inlining, Module};
use rustc_hash::FxHashMap;

use super::Program;
use super::inline::inline_call;
use super::pointers::{IndirectCall, indirect_calls};
use crate::clif::analysis::inspect::Values;
use crate::clif::edit::{block_arguments, split_at};
use crate::clif::{Body, Symbol};
use crate::optimize::simplify::simplify;
use crate::unit::address_of_ours;

/// The most functions of one signature, the largest that is inlined, and the most that a caller grows by.
const TARGETS: usize = 4;
const SIZE: usize = 24;
const GROWTH: usize = 400;

/// The functions that are worth a guess, by signature.
pub struct Guesses<'a>(FxHashMap<&'a FunctionSignature, Vec<FunctionId>>);

impl<'a> Guesses<'a> {
    /// `pointed` are the functions that bodies take pointers to, in a fixed order.
    pub fn new(program: &Program<'a>, pointed: impl Iterator<Item = FunctionId>) -> Self {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        pointed.for_each(|id| all.entry(&program.module.declarations[id].signature).or_default().push(id));
        let is_small = |id: &FunctionId| {
            program
                .summary(*id)
                .is_some_and(|of| of.can_move && of.inlining != Inlining::Never && of.size <= SIZE)
        };
        all.retain(|_, targets| targets.len() <= TARGETS && targets.iter().all(is_small));
        Guesses(all)
    }

    /// The body with guesses, simplified, if it has a call for any.
    pub fn apply(&self, program: &Program, body: &Body) -> Option<Body> {
        let (mut changed, mut budget) = (None, GROWTH);
        for site in indirect_calls(body).iter().rev() {
            let Some(targets) = self.0.get(&*site.signature) else { continue };
            let growth: usize = targets.iter().map(|target| program.finished[target].1.size + 2).sum();
            // The check must move with the call, past nothing.
            if body.func.layout.next_inst(site.check) == Some(site.call) && growth <= budget {
                budget -= growth;
                let body = changed.get_or_insert_with(|| body.clone());
                for (call, target) in branch(program.module, body, site, targets).into_iter().zip(targets) {
                    inline_call(body, call, &program.finished[target].0);
                }
            }
        }
        changed.iter_mut().for_each(simplify);
        changed
    }
}

/// Gives a direct call of each target.
fn branch(module: &Module, body: &mut Body, site: &IndirectCall, targets: &[FunctionId]) -> Vec<Inst> {
    let func = &mut body.func;
    let (indirect, location) = (func.dfg.clone_inst(site.call), func.srcloc(site.call));
    func.set_srcloc(indirect, location);
    func.layout.remove_inst(site.check);
    let (block, after) = split_at(func, site.call);
    let mut emit = body.emitter();
    emit.goto_bottom(block);
    let mut calls = Vec::new();
    for &target in targets {
        let expected =
            [address_of_ours(module, target), Symbol::FunctionAuthority(target)].map(|it| emit.symbol(it));
        let [address, authority] =
            [0, 1].map(|at| emit.ins().icmp(IntCC::Equal, site.callee.words()[at], expected[at]));
        let is_target = emit.ins().band(address, authority);
        calls.push(site.call_if(&mut emit, Some(is_target), target, after));
    }
    let rest = emit.current_block().expect("the emitter is in a block");
    for inst in [site.check, indirect] {
        emit.func.layout.append_inst(inst, rest);
    }
    let results = Values::from(emit.func.dfg.inst_results(indirect));
    emit.ins().jump(after, &block_arguments(&results));
    calls
}
