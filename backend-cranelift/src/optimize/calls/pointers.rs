//! Turns a call through a pointer into direct calls, when the pointer can only be one of a few functions.
//!
//! Beside the block parameters and `select`s that carry its authority go others that carry the function's
//! number, which the call then branches on. Needs a function without aliases, and leaves it to be simplified.

use std::sync::Arc;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, Opcode, Value, ValueDef};
use ir::{FunctionId, FunctionSignature, Id, Module};
use rustc_hash::FxHashMap;

use crate::clif::analysis::inspect::{Values, definition, instructions};
use crate::clif::analysis::{Graph, Inputs};
use crate::clif::edit::{Constants, before, block_arguments, new_block, split_at};
use crate::clif::{Body, Callee, Emitter, Intrinsic, Pointer, Symbol};

/// The most targets of one call, and the most values and edges that are followed to find them.
const TARGETS: usize = 6;
const STEPS: usize = 200;

/// A `call_indirect` with the check that gives it its code.
pub struct IndirectCall {
    pub check: Inst,
    pub call: Inst,
    pub callee: Pointer,
    pub signature: Arc<FunctionSignature>,
}

impl IndirectCall {
    /// Calls the target directly if the condition holds, or always, and then goes to `after`. The emitter
    /// stands at the end of a block, and is left where the condition fails.
    pub fn call_if(
        &self,
        emit: &mut Emitter,
        condition: Option<Value>,
        target: FunctionId,
        after: Block,
    ) -> Inst {
        let others = condition.map(|condition| {
            let [this, others] = [(); 2].map(|()| new_block(emit.func, after));
            emit.ins().brif(condition, this, &[], others, &[]);
            emit.goto_bottom(this);
            others
        });
        let (dfg, location) = (&emit.func.dfg, emit.func.srcloc(self.call));
        let signature =
            dfg.signatures[dfg.call_signature(self.call).expect("a call has a signature")].clone();
        let arguments = Values::from(&dfg.inst_args(self.call)[1..]);
        emit.set_srcloc(location);
        let results = emit.call(Callee::Symbol(Symbol::Function(target)), || signature, &arguments);
        let jump = emit.ins().jump(after, &block_arguments(&results));
        others.into_iter().for_each(|block| emit.goto_bottom(block));
        emit.func.layout.prev_inst(jump).expect("the call comes before its jump")
    }
}

/// The function's calls through pointers, in order.
pub fn indirect_calls(body: &Body) -> Vec<IndirectCall> {
    let (dfg, layout) = (&body.func.dfg, &body.func.layout);
    let describe = |call| {
        let check = dfg.value_def(dfg.inst_args(call)[0]).inst()?;
        let Callee::Intrinsic(Intrinsic::Resolve(signature)) = body.callee_of(check)? else { return None };
        let site = IndirectCall {
            check,
            call,
            callee: Pointer::from_words(dfg.inst_args(check)),
            signature: signature.clone(),
        };
        (layout.inst_block(check) == layout.inst_block(call)).then_some(site)
    };
    let is_indirect = |&inst: &Inst| dfg.insts[inst].opcode() == Opcode::CallIndirect;
    instructions(&body.func).filter(is_indirect).filter_map(describe).collect()
}

/// Tells whether it changed the body.
pub fn resolve(module: &Module, body: &mut Body) -> bool {
    let calls = indirect_calls(body);
    if calls.is_empty() {
        return false;
    }
    let graph = Graph::new(&body.func);
    let inputs = Inputs::new(&body.func, &graph);
    let mut numbers = Numbers { graph, inputs, known: FxHashMap::default(), constants: Constants::default() };
    let mut resolved = Vec::new();
    for site in calls {
        if let Some((targets, web)) = numbers.trace(body, site.callee)
            && targets.iter().all(|&target| module.declarations[target].signature == *site.signature)
        {
            numbers.add(body, &web);
            resolved.push((site, targets));
        }
    }
    for (site, targets) in resolved.iter().rev() {
        dispatch(body, site, numbers.known[&site.callee.authority], targets);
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
    /// The functions that a pointer can stem from, and all authorities on the way. Its address must go the same way, as C
    /// may have moved it.
    fn trace(&self, body: &Body, callee: Pointer) -> Option<(Vec<FunctionId>, Vec<Value>)> {
        let (dfg, mut targets, mut web, mut work) =
            (&body.func.dfg, Vec::new(), Vec::new(), vec![callee.words()]);
        let pairs = |addresses: &[Value], authorities: &[Value]| -> Vec<_> {
            addresses.iter().zip(authorities).map(|(&address, &authority)| [address, authority]).collect()
        };
        for _ in 0..STEPS {
            let Some(words @ [address, authority]) = work.pop() else {
                let mut web: Vec<Value> =
                    web.into_iter().map(|[_, authority]: [Value; 2]| authority).collect();
                web.sort_unstable();
                web.dedup();
                targets.sort_unstable();
                targets.dedup();
                return (1..=TARGETS).contains(&targets.len()).then_some((targets, web));
            };
            if web.contains(&words) {
                continue;
            }
            web.push(words);
            match (words.map(|word| dfg.value_def(word)), body.symbol_of(authority)) {
                (_, Some(Symbol::FunctionAuthority(target))) => match body.symbol_of(address)? {
                    Symbol::Function(id) | Symbol::CEntry(id) | Symbol::CFunction(id) if id == target => {
                        targets.push(*id)
                    }
                    _ => return None,
                },
                ([ValueDef::Param(block, first), ValueDef::Param(same, second)], _)
                    if block == same
                        && (1..STEPS).contains(&self.graph.incoming(block).len())
                        && dfg.num_block_params(block) < usize::from(u16::MAX) =>
                {
                    work.extend(pairs(self.inputs.of(block, first), self.inputs.of(block, second)));
                }
                ([ValueDef::Result(first, _), ValueDef::Result(second, _)], _)
                    if [first, second].iter().all(|&it| dfg.insts[it].opcode() == Opcode::Select)
                        && dfg.inst_args(first)[0] == dfg.inst_args(second)[0] =>
                {
                    work.extend(pairs(&dfg.inst_args(first)[1..], &dfg.inst_args(second)[1..]));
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
                    let mut emit = before(body, select);
                    let condition = emit.func.dfg.inst_args(select)[0];
                    emit.ins().select(condition, unknown, unknown)
                }
            };
            self.known.insert(value, number);
        }
        let func = &mut body.func;
        for value in fresh {
            if let ValueDef::Param(block, position) = func.dfg.value_def(value) {
                for (edge, input) in self.graph.incoming(block).iter().zip(self.inputs.of(block, position)) {
                    edge.push_argument(func, self.known[input]);
                }
            } else if let Some(InstructionData::Ternary { args: [_, yes, no], .. }) = definition(func, value)
            {
                let select = func.dfg.value_def(self.known[&value]).unwrap_inst();
                func.dfg.inst_args_mut(select)[1..].copy_from_slice(&[self.known[&yes], self.known[&no]]);
            }
        }
    }
}

fn dispatch(body: &mut Body, site: &IndirectCall, number: Value, targets: &[FunctionId]) {
    body.func.layout.remove_inst(site.check);
    let (block, after) = split_at(&mut body.func, site.call);
    let mut emit = body.emitter();
    emit.goto_bottom(block);
    for (position, &target) in targets.iter().enumerate() {
        let is_last = position + 1 == targets.len();
        let is_target =
            (!is_last).then(|| emit.ins().icmp_imm_u(IntCC::Equal, number, i64::from(target.raw())));
        site.call_if(&mut emit, is_target, target, after);
    }
}
