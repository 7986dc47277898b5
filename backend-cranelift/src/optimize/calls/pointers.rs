//! Turns a call through a pointer into direct calls, when the pointer can only be one of a few functions.
//!
//! Beside the block parameters and `select`s that carry its authority go others that carry the function's
//! number, which the call then branches on. Needs a function without aliases, and leaves it to be simplified.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Opcode, Value, ValueDef};
use ir::{FunctionId, Id, Module};
use rustc_hash::FxHashMap;

use crate::clif::{Body, Callee, Intrinsic, Symbol};
use crate::optimize::analysis::inspect::{Values, instructions};
use crate::optimize::analysis::{Graph, Inputs};
use crate::optimize::edit::{Constants, block_arguments, new_block, split_at};

/// The most targets of one call, and the most values and edges that are followed to find them.
const TARGETS: usize = 6;
const STEPS: usize = 200;

/// Tells whether it changed the body.
pub fn resolve(module: &Module, body: &mut Body) -> bool {
    let is_indirect = |&inst: &Inst| body.func.dfg.insts[inst].opcode() == Opcode::CallIndirect;
    let calls: Vec<Inst> = instructions(&body.func).filter(is_indirect).collect();
    if calls.is_empty() {
        return false;
    }
    let graph = Graph::new(&body.func);
    let mut numbers = Numbers {
        inputs: Inputs::new(&body.func, &graph),
        graph,
        known: FxHashMap::default(),
        constants: Constants::default(),
    };
    let mut resolved = Vec::new();
    for call in calls {
        if let Some(check) = body.func.dfg.value_def(body.func.dfg.inst_args(call)[0]).inst()
            && let Some(Callee::Intrinsic(Intrinsic::Resolve(signature))) = body.callee_of(check)
            && body.func.layout.inst_block(check) == body.func.layout.inst_block(call)
            && let authority = body.func.dfg.inst_args(check)[1]
            && let Some((targets, web)) = numbers.trace(body, authority)
            && targets.iter().all(|&target| module.declarations[target].signature == **signature)
        {
            numbers.add(body, &web);
            body.func.layout.remove_inst(check);
            resolved.push((call, numbers.known[&authority], targets));
        }
    }
    for (call, number, targets) in resolved.iter().rev() {
        dispatch(body, *call, *number, targets);
    }
    !resolved.is_empty()
}

struct Numbers {
    graph: Graph,
    inputs: Inputs,
    /// The number that goes with an authority.
    known: FxHashMap<Value, Value>,
    constants: Constants,
}

impl Numbers {
    /// The functions that an authority can stem from, and all values on the way.
    fn trace(&self, body: &Body, authority: Value) -> Option<(Vec<FunctionId>, Vec<Value>)> {
        let (mut targets, mut web, mut work) = (Vec::new(), Vec::new(), vec![authority]);
        for _ in 0..STEPS {
            let Some(value) = work.pop() else {
                targets.sort_unstable();
                targets.dedup();
                return (1..=TARGETS).contains(&targets.len()).then_some((targets, web));
            };
            if web.contains(&value) {
                continue;
            }
            web.push(value);
            match (body.func.dfg.value_def(value), body.symbol_of(value)) {
                (_, Some(Symbol::FunctionAuthority(target))) => targets.push(*target),
                (ValueDef::Param(block, position), _)
                    if (1..STEPS).contains(&self.graph.incoming(block).len())
                        && body.func.dfg.num_block_params(block) < usize::from(u16::MAX) =>
                {
                    work.extend_from_slice(self.inputs.of(block, position));
                }
                (ValueDef::Result(inst, _), _) if body.func.dfg.insts[inst].opcode() == Opcode::Select => {
                    work.extend_from_slice(&body.func.dfg.inst_args(inst)[1..]);
                }
                _ => return None,
            }
        }
        None
    }

    /// Gives each value of the web its number.
    fn add(&mut self, body: &mut Body, web: &[Value]) {
        let fresh: Vec<Value> = web.iter().copied().filter(|value| !self.known.contains_key(value)).collect();
        for &value in &fresh {
            let number = match (body.func.dfg.value_def(value), body.symbol_of(value)) {
                (_, Some(&Symbol::FunctionAuthority(id))) => {
                    self.constants.get(&mut body.func, I32, id.raw().into())
                }
                (ValueDef::Param(block, _), _) => body.func.dfg.append_block_param(block, I32),
                (definition, _) => {
                    let (select, unknown) =
                        (definition.unwrap_inst(), self.constants.get(&mut body.func, I32, 0));
                    let mut emit = body.emitter();
                    emit.goto_inst(select);
                    let condition = emit.func.dfg.inst_args(select)[0];
                    emit.ins().select(condition, unknown, unknown)
                }
            };
            self.known.insert(value, number);
        }
        let func = &mut body.func;
        for value in fresh {
            match func.dfg.value_def(value) {
                ValueDef::Param(block, position) => {
                    for (edge, input) in
                        self.graph.incoming(block).iter().zip(self.inputs.of(block, position))
                    {
                        edge.push_argument(func, self.known[input]);
                    }
                }
                definition => {
                    if let InstructionData::Ternary { args: [_, yes, no], .. } =
                        func.dfg.insts[definition.unwrap_inst()]
                    {
                        let select = func.dfg.value_def(self.known[&value]).unwrap_inst();
                        func.dfg.inst_args_mut(select)[1..]
                            .copy_from_slice(&[self.known[&yes], self.known[&no]]);
                    }
                }
            }
        }
    }
}

fn dispatch(body: &mut Body, call: Inst, number: Value, targets: &[FunctionId]) {
    let func = &mut body.func;
    let InstructionData::CallIndirect { sig_ref, .. } = func.dfg.insts[call] else { return };
    let (signature, location) = (func.dfg.signatures[sig_ref].clone(), func.srcloc(call));
    let arguments = Values::from(&func.dfg.inst_args(call)[1..]);
    let (mut block, after) = split_at(func, call);
    let mut emit = body.emitter();
    emit.set_srcloc(location);
    for (position, &target) in targets.iter().enumerate() {
        emit.goto_bottom(block);
        if position + 1 < targets.len() {
            let [this, others] = [(); 2].map(|()| new_block(emit.func, after));
            let is_this = emit.ins().icmp_imm_u(IntCC::Equal, number, i64::from(target.raw()));
            emit.ins().brif(is_this, this, &[], others, &[]);
            emit.goto_bottom(this);
            block = others;
        }
        let results = emit.call(Callee::Symbol(Symbol::Function(target)), || signature.clone(), &arguments);
        emit.ins().jump(after, &block_arguments(&results));
    }
}
