//! Replaces calls of finished functions by their bodies, where that is likely to pay.
//!
//! Needs a function without aliases, and leaves it to be simplified. A caller grows by at most a fixed amount
//! plus twice its size, up to a ceiling, apart from callees without loops that are hardly larger than their call,
//! and from those that [`super::forced`] allows.

use cranelift_codegen::ir::{Inst, InstBuilder, Opcode, Value};
use ir::{FunctionId, Inlining};

use super::summary::Summary;
use super::{Program, called};
use crate::clif::analysis::Loops;
use crate::clif::analysis::inspect::{
    Values, constant, instructions, producer, terminator, weight, whole_size,
};
use crate::clif::edit::{Copied, at_end, block_arguments, import, inherit_coldness, split_at};
use crate::clif::{Body, Callee, Symbol};
use crate::optimize::simplify::tidy;

/// The largest callee anywhere, and with each reason to take a larger one.
const SMALL: usize = 30;
const CONSTANT_ARGUMENT: usize = 45;
const PREFERRED: usize = 110;
const IN_LOOP: usize = 120;
const REVEALING_ARGUMENT: usize = 200;
const ONLY_CALLER: usize = 800;
/// What any caller may grow by, and the largest.
const GROWTH: usize = 1500;
const MOST_GROWTH: usize = 10_000;
/// What later passes add to a callee that loops.
const LOOP_GROWTH: usize = 20;
/// Bounds how often one instruction is copied along a chain of calls.
const DEPTH: u32 = 12;

pub struct Inliner<'a> {
    program: &'a Program<'a>,
    caller: FunctionId,
    budget: Option<usize>,
    /// What is left for the callees that must be inlined.
    allowance: usize,
    /// How deep calls were inlined.
    pub depth: u32,
}

impl<'a> Inliner<'a> {
    pub fn new(program: &'a Program, caller: FunctionId, allowance: usize) -> Self {
        Inliner { program, caller, budget: None, allowance, depth: 0 }
    }

    /// Tells whether it changed the body.
    pub fn run(&mut self, body: &mut Body) -> bool {
        let program = self.program;
        let mut is_recursive = false;
        let mut sites: Vec<(Inst, FunctionId, &Body, &Summary)> = Vec::new();
        for (call, id) in instructions(&body.func).filter_map(|inst| Some((inst, called(body, inst)?))) {
            is_recursive |= id == self.caller;
            if let Some((callee, summary)) = program.finished.get(&id)
                && summary.can_move
                && !summary.is_recursive
                && summary.inlining != Inlining::Never
                && (summary.is_forced() || summary.depth < DEPTH && summary.size <= ONLY_CALLER)
            {
                sites.push((call, id, callee, summary));
            }
        }
        if sites.is_empty() {
            return false;
        }
        let blocks = body.func.dfg.num_blocks();
        let loops = Loops::prepare(&mut body.func);
        let budget = self.budget.get_or_insert_with(|| MOST_GROWTH.min(GROWTH + 2 * whole_size(body)));
        let nesting = |call| {
            let block = body.func.layout.inst_block(call);
            loops.as_ref().zip(block).map_or(0, |(loops, block)| loops.depth(block)) + u32::from(is_recursive)
        };
        // The budget goes to the deepest loops first.
        let mut order: Vec<usize> = (0..sites.len()).collect();
        order.sort_by_cached_key(|&at| std::cmp::Reverse(nesting(sites[at].0)));
        order.retain(|&at| {
            let (call, id, _, summary) = sites[at];
            let is_free = !summary.has_loop && summary.size <= 2 * weight(body, call);
            if summary.is_forced() && !is_free && summary.size <= self.allowance {
                self.allowance -= summary.size;
                return true;
            }
            let repeats = nesting(call) > 0;
            let is_only_copy = program.uses.get(&id) == Some(&1) && (repeats || !program.on_demand);
            let limit = if is_only_copy { ONLY_CALLER } else { limit(body, call, summary, repeats) };
            let growth = summary.size + if summary.has_loop { LOOP_GROWTH } else { 0 };
            let pays = !is_free && summary.size <= limit && growth <= *budget;
            *budget -= if pays { growth } else { 0 };
            is_free || pays
        });
        // From the back, so that splitting a block moves each instruction once.
        order.sort_unstable_by(|a, b| b.cmp(a));
        for &at in &order {
            let (call, _, callee, summary) = sites[at];
            self.depth = self.depth.max(summary.depth + 1);
            inline_call(body, call, callee);
        }
        if order.is_empty() && body.func.dfg.num_blocks() > blocks {
            tidy(body);
        }
        !order.is_empty()
    }
}

fn limit(body: &Body, call: Inst, callee: &Summary, repeats: bool) -> usize {
    let (func, arguments) = (&body.func, body.func.dfg.inst_args(call));
    if func.layout.inst_block(call).is_some_and(|block| func.is_effectively_cold(block)) {
        0
    } else if arguments.iter().any(|&argument| is_revealing(body, argument)) {
        REVEALING_ARGUMENT
    } else if repeats {
        IN_LOOP
    } else if callee.inlining != Inlining::Unstated || callee.is_leaf && !callee.has_loop {
        PREFERRED
    } else if arguments.iter().any(|&argument| constant(func, argument).is_some()) {
        CONSTANT_ARGUMENT
    } else {
        SMALL
    }
}

/// Whether it points to a known function, or to a local that may then live in registers.
fn is_revealing(body: &Body, argument: Value) -> bool {
    matches!(body.symbol_of(argument), Some(Symbol::FunctionAuthority(_)))
        || producer(body, argument).is_some_and(Callee::starts_local)
}

/// Puts a copy of the callee in the call's place.
pub fn inline_call(body: &mut Body, call: Inst, callee: &Body) -> Copied {
    let arguments = Values::from(body.func.dfg.inst_args(call));
    // A mark of its own tells this call's frame from that of any copy of the call.
    let mark = body.mark_of(call).map(|mark| body.tables.marks.push(body.tables.marks[mark]));
    let copied = import(body, callee, mark);
    let func = &mut body.func;
    let (before, after) = split_at(func, call);
    let entry = callee.func.layout.entry_block().expect("a body has an entry block");
    at_end(func, before).ins().jump(copied.block(entry), &block_arguments(&arguments));

    for from in callee.func.layout.blocks().map(|block| copied.block(block)) {
        inherit_coldness(func, from, before);
        let branch = terminator(func, from);
        if func.dfg.insts[branch].opcode() == Opcode::Return {
            let results = block_arguments(func.dfg.inst_args(branch));
            func.replace(branch).jump(after, &results);
        }
    }
    copied
}
