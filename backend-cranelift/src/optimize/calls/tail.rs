//! Turns a recursive call into a jump: a tail call, or one of which the function returns `scale * result + sum`.
//!
//! For the latter, the loop carries the scale and sum that are pending, and counts its turns, so that endless recursion
//! still overflows the stack. Needs a simplified function, and leaves it to be simplified.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Type, Value};
use ir::FunctionId;
use runtime::trap::Cause;
use rustc_hash::FxHashMap;

use super::calls_of;
use crate::clif::analysis::Edge;
use crate::clif::analysis::inspect::{Values, instructions, is_speculable, is_word, terminator};
use crate::clif::edit::{Folder, at_end, block_arguments, parameters_like};
use crate::clif::{Body, Callee, Mark, StaticFault, Symbol, TRAP};

/// More frames than 2 GiB of stack can hold.
const DEPTH: i64 = 1 << 27;

/// `scale * result + sum`
#[derive(Clone, Copy)]
struct Linear {
    scale: Value,
    sum: Value,
}

/// A call after which the function only computes its own result.
struct Tail {
    call: Inst,
    /// The instructions that depend on the call, and the terminator.
    rest: Vec<Inst>,
    /// `None` if the results are passed on as they are.
    form: Option<Linear>,
}

pub fn jump_to_self(id: FunctionId, body: &mut Body) {
    let (func, own) = (&body.func, Callee::Symbol(Symbol::Function(id)));
    let exits = func.layout.blocks().map(|block| terminator(func, block));
    let calls: Vec<Inst> = exits.filter(|&exit| body.tail_callee_of(exit) == Some(&own)).collect();
    if !calls.is_empty() {
        let (header, _) = open_loop(&mut body.func, &[]);
        for call in calls {
            let arguments = block_arguments(body.func.dfg.inst_args(call));
            body.func.replace(call).jump(header, &arguments);
        }
    }
}

/// Tells whether it changed the body.
pub fn to_loop(id: FunctionId, body: &mut Body) -> bool {
    // Such a recursion may end because its frames descend.
    if instructions(&body.func).any(|inst| body.func.dfg.insts[inst].opcode() == Opcode::GetFramePointer) {
        return false;
    }
    // A turn would write the homes that its arguments lie in.
    if instructions(&body.func).any(|inst| body.callee_of(inst).is_some_and(Callee::starts_local)) {
        return false;
    }
    let calls = calls_of(body, id);
    let tails: Vec<Tail> = calls.iter().filter_map(|&call| tail(&mut body.func, call)).collect();
    // Around the calls that remain, the loop's values would be saved and restored, which costs more than it gains.
    if 2 * tails.len() <= calls.len() {
        return false;
    }
    let pending_type = tails.iter().find_map(|tail| tail.form).map(|form| body.func.dfg.value_type(form.sum));
    let carried: Vec<_> = [(I32, DEPTH)]
        .into_iter()
        .chain(pending_type.into_iter().flat_map(|ty| [(ty, 1), (ty, 0)]))
        .collect();
    let (header, carried) = open_loop(&mut body.func, &carried);
    let (depth, pending) = (carried[0], pending_type.map(|_| Linear { scale: carried[1], sum: carried[2] }));
    for tail in tails {
        close_loop(body, &tail, header, depth, pending);
    }
    let func = &mut body.func;
    for exit in func.layout.blocks().map(|block| terminator(func, block)).collect::<Vec<_>>() {
        if let Some(pending) = pending.filter(|_| func.dfg.insts[exit].opcode() == Opcode::Return) {
            let result = func.dfg.inst_args(exit)[0];
            func.dfg.inst_args_mut(exit)[0] = apply(&mut Folder::before(func, exit), pending, result);
        }
    }
    true
}

fn apply(folder: &mut Folder, form: Linear, value: Value) -> Value {
    let scaled = folder.binary(Opcode::Imul, form.scale, value);
    folder.binary(Opcode::Iadd, form.sum, scaled)
}

/// What the function returns, if the block ends it or leads to one that does nothing else.
fn returned(func: &Function, block: Block) -> Option<Values> {
    let operands = |exit| (func.dfg.insts[exit].opcode() == Opcode::Return).then(|| func.dfg.inst_args(exit));
    match Edge::jump_from(func, block) {
        Some(edge) => Some(edge.substitute(func, operands(func.layout.first_inst(edge.target(func))?)?)),
        None => operands(terminator(func, block)).map(Values::from),
    }
}

fn tail(func: &mut Function, call: Inst) -> Option<Tail> {
    let block = func.layout.inst_block(call)?;
    let (returned, end) = (returned(func, block)?, terminator(func, block));
    let following: Vec<Inst> =
        std::iter::successors(func.layout.next_inst(call), |&inst| func.layout.next_inst(inst)).collect();
    if following.iter().any(|&inst| inst != end && !is_speculable(func.dfg.insts[inst].opcode())) {
        return None;
    }
    if returned[..] == *func.dfg.inst_results(call) {
        return Some(Tail { call, rest: following, form: None });
    }
    let &[result] = func.dfg.inst_results(call) else { return None };
    let ty = Some(func.dfg.value_type(result)).filter(|&ty| is_word(ty))?;
    let mut folder = Folder::before(func, end);
    let (zero, one) = (folder.constant(ty, 0), folder.constant(ty, 1));
    let mut forms = FxHashMap::from_iter([(result, Linear { scale: one, sum: zero })]);
    let mut rest = vec![end];
    for inst in following.into_iter().filter(|&inst| inst != end) {
        if !folder.func.dfg.inst_args(inst).iter().any(|operand| forms.contains_key(operand)) {
            continue;
        }
        let InstructionData::Binary { opcode, args } = folder.func.dfg.insts[inst] else { return None };
        let form = match (opcode, args.map(|operand| forms.get(&operand).copied())) {
            (Opcode::Iadd | Opcode::Isub, _) => {
                let [left, right] =
                    args.map(|sum| forms.get(&sum).copied().unwrap_or(Linear { scale: zero, sum }));
                Linear {
                    scale: folder.binary(opcode, left.scale, right.scale),
                    sum: folder.binary(opcode, left.sum, right.sum),
                }
            }
            (Opcode::Imul | Opcode::Ishl, [Some(form), None]) => scaled(&mut folder, opcode, form, args[1]),
            (Opcode::Imul, [None, Some(form)]) => scaled(&mut folder, opcode, form, args[0]),
            _ => return None,
        };
        forms.insert(folder.func.dfg.first_result(inst), form);
        rest.push(inst);
    }
    Some(Tail { call, rest, form: Some(*forms.get(&returned[0])?) })
}

fn scaled(folder: &mut Folder, opcode: Opcode, form: Linear, by: Value) -> Linear {
    Linear { scale: folder.binary(opcode, form.scale, by), sum: folder.binary(opcode, form.sum, by) }
}

/// Makes the entry block a header. Gives it, and its further parameters, which have these types and first values.
fn open_loop(func: &mut Function, carried: &[(Type, i64)]) -> (Block, Values) {
    let header = func.layout.entry_block().expect("a body has an entry block");
    let entry = func.dfg.make_block();
    func.layout.insert_block(entry, header);
    let mut arguments = parameters_like(func, entry, &Values::from(func.dfg.block_params(header)));
    let carry = |&(ty, initial): &(Type, i64)| {
        arguments.push(at_end(func, entry).ins().iconst(ty, initial));
        func.dfg.append_block_param(header, ty)
    };
    let carried = carried.iter().map(carry).collect();
    at_end(func, entry).ins().jump(header, &block_arguments(&arguments));
    (header, carried)
}

fn close_loop(body: &mut Body, tail: &Tail, header: Block, depth: Value, pending: Option<Linear>) {
    let block = body.func.layout.inst_block(tail.call).expect("the call is in a block");
    let mut arguments = Values::from(body.func.dfg.inst_args(tail.call));
    let end = terminator(&body.func, block);
    let mut folder = Folder::before(&mut body.func, end);
    let left = folder.binary_with(Opcode::Isub, depth, 1);
    arguments.push(left);
    if let Some(pending) = pending {
        arguments.extend(tail.form.map_or([pending.scale, pending.sum], |form| {
            [folder.binary(Opcode::Imul, pending.scale, form.scale), apply(&mut folder, pending, form.sum)]
        }));
    }
    let mark = body.mark_of(tail.call).map(|mark| body.tables.marks[mark]);
    for &inst in tail.rest.iter().chain([&tail.call]) {
        body.func.layout.remove_inst(inst);
    }
    let mut emit = body.emitter();
    emit.goto_bottom(block);
    if let Some(mark) = mark {
        emit.mark(Mark { fault: StaticFault::Cause(Cause::StackOverflow), ..mark });
    }
    let has_room = emit.ins().icmp_imm_u(IntCC::NotEqual, left, 0);
    emit.ins().trapz(has_room, TRAP);
    emit.ins().jump(header, &block_arguments(&arguments));
}
