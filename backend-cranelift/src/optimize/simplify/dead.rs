//! Removes the instructions and block parameters that no effect depends on. Keeps the graph.

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Block, Function, Inst, Value, ValueDef};

use crate::clif::Body;
use crate::clif::analysis::inspect::{Values, is_removable};
use crate::clif::analysis::{Graph, Inputs};

pub fn remove(body: &mut Body, graph: &Graph) {
    let (needed, live) = mark(body, graph);
    let func = &mut body.func;
    for &block in graph.order() {
        let mut next = func.layout.first_inst(block);
        while let Some(inst) = next {
            next = func.layout.next_inst(inst);
            if !needed.contains(inst) {
                func.layout.remove_inst(inst);
            }
        }
        let is_entry = graph.incoming(block).is_empty();
        if !is_entry && func.dfg.block_params(block).iter().any(|&parameter| !live.contains(parameter)) {
            keep_parameters(func, graph, block, &live);
        }
    }
}

/// The instructions that are needed, and the block parameters.
fn mark(body: &Body, graph: &Graph) -> (EntitySet<Inst>, EntitySet<Value>) {
    let (func, dfg) = (&body.func, &body.func.dfg);
    let inputs = Inputs::new(func, graph);
    let mut needed = EntitySet::with_capacity(dfg.num_insts());
    let mut live = EntitySet::with_capacity(dfg.num_values());
    let mut work = Vec::with_capacity(64);
    for &block in graph.order() {
        for inst in func.layout.block_insts(block).filter(|&inst| !is_removable(body, inst)) {
            needed.insert(inst);
            work.extend_from_slice(dfg.inst_args(inst));
        }
    }
    while let Some(value) = work.pop() {
        match dfg.value_def(value) {
            ValueDef::Result(inst, _) if needed.insert(inst) => work.extend_from_slice(dfg.inst_args(inst)),
            ValueDef::Param(block, position) if live.insert(value) => {
                work.extend_from_slice(inputs.of(block, position));
            }
            _ => {}
        }
    }
    (needed, live)
}

fn keep_parameters(func: &mut Function, graph: &Graph, block: Block, live: &EntitySet<Value>) {
    let parameters = Values::from(func.dfg.block_params(block));
    func.dfg.detach_block_params(block);
    for &parameter in parameters.iter().filter(|&&parameter| live.contains(parameter)) {
        func.dfg.attach_block_param(block, parameter);
    }
    for edge in graph.incoming(block) {
        let mut parameters = parameters.iter();
        let mut arguments = edge.arguments(func);
        arguments.retain(|_| parameters.next().is_some_and(|&parameter| live.contains(parameter)));
        edge.redirect(func, block, &arguments);
    }
}
