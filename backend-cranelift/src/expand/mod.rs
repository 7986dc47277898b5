//! Turns the opaque operations that remain into compares and branches to cold blocks.

mod access;
mod check;
mod copy;
mod helper;
mod isolate;
mod locals;
mod nan;
mod operands;
mod plan;
mod poll;
mod range;
mod reach;
mod scoped;
mod storage;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode, Value};
use runtime::memory::Locals;
use runtime::{Context, Routine};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub use self::helper::helper;
use self::plan::{Gep, Plan, Plans};
use self::range::Sweep;
use crate::clif::{Body, Callee, Emitter, Intrinsic, Operation, TRAP};
use crate::optimize::analysis::inspect::instructions;
use crate::unit::Unit;

/// Does what must come before Cranelift's optimiser, which leaves the other opaque operations alone.
pub fn prepare(unit: &Unit, body: &mut Body) {
    nan::canonicalize(body);
    if unit.options.interruptible {
        poll::insert(body);
    }
    if unit.options.optimize {
        let is_check = |&inst: &Inst| {
            matches!(body.callee_of(inst), Some(Callee::Intrinsic(Intrinsic::Access(_) | Intrinsic::Step(_))))
        };
        let checks: FxHashSet<Inst> = instructions(&body.func).filter(is_check).collect();
        if !checks.is_empty() {
            isolate::run(&mut body.func, |inst| checks.contains(&inst));
        }
        rewrite(body, &Plans::default(), |emit, inst| {
            !emit.func.dfg.insts[inst].opcode().is_call() && is_opaque(emit, inst)
        });
    }
}

pub fn expand(unit: &Unit, body: &mut Body) {
    let plans = if unit.options.optimize { plan::plan(unit, body) } else { Plans::default() };
    // `prepare` has replaced Cranelift's own instructions.
    let is_left =
        |emit: &Emitter, inst| !unit.options.optimize || emit.func.dfg.insts[inst].opcode().is_call();
    rewrite(body, &plans, |emit, inst| {
        is_left(emit, inst) && is_opaque(emit, inst) || plans.contains_key(&inst)
    });
    storage::load_from_table(unit, body);
    operands::pass_in_context(body);
}

pub fn expand_adapter(body: &mut Body) {
    rewrite(body, &Plans::default(), is_opaque);
    operands::pass_in_context(body);
}

fn rewrite(body: &mut Body, plans: &Plans, is_due: impl Fn(&Emitter, Inst) -> bool) {
    let blocks: Vec<Block> = body.func.layout.blocks().collect();
    let (mut emit, mut found) = (body.emitter(), Vec::new());
    for block in blocks {
        found.extend(emit.func.layout.block_insts(block).filter(|&inst| is_due(&emit, inst)));
        // Backwards, so that splitting the block moves each instruction once.
        while let Some(inst) = found.pop() {
            replace(&mut emit, inst, plans.get(&inst));
        }
    }
}

fn is_opaque(emit: &Emitter, inst: Inst) -> bool {
    match emit.func.dfg.insts[inst] {
        InstructionData::Call { func_ref, .. } => {
            matches!(emit.tables.callee(func_ref), Callee::Intrinsic(_))
        }
        InstructionData::Trap { .. } | InstructionData::CondTrap { .. } => true,
        InstructionData::Ternary { opcode: Opcode::Select, args } => emit.type_of(args[1]) == I128,
        _ => false,
    }
}

/// An instruction that is being replaced. The emitter stands where it was.
struct Hole {
    inst: Inst,
}

impl Hole {
    /// Ends the block here, and gives the block that holds the rest of it. The instruction's results become
    /// that block's parameters.
    fn split(&self, emit: &mut Emitter) -> Block {
        let (head, rest) = (emit.current_block().expect("a hole is in a block"), emit.func.dfg.make_block());
        emit.func.layout.split_block(rest, self.inst);
        if emit.func.layout.is_cold(head) {
            emit.func.layout.set_cold(rest);
        }
        let results: SmallVec<[Value; 2]> = emit.func.dfg.inst_results(self.inst).into();
        emit.func.dfg.clear_results(self.inst);
        results.into_iter().for_each(|result| emit.func.dfg.attach_block_param(rest, result));
        emit.goto(head);
        rest
    }

    fn define(&self, emit: &mut Emitter, values: &[Value]) {
        let results: SmallVec<[Value; 2]> = emit.func.dfg.inst_results(self.inst).into();
        emit.func.dfg.clear_results(self.inst);
        results
            .into_iter()
            .zip(values)
            .for_each(|(result, &value)| emit.func.dfg.change_to_alias(result, value));
    }

    /// Calls a routine in a cold block if the condition is as given.
    fn when(
        &self,
        emit: &mut Emitter,
        (condition, wanted): (Value, bool),
        routine: Routine,
        operands: &[Value],
    ) {
        let (rest, cold) = (self.split(emit), emit.cold_block());
        let (yes, no) = if wanted { (cold, rest) } else { (rest, cold) };
        emit.ins().brif(condition, yes, &[], no, &[]);
        emit.goto(cold);
        emit.routine(routine, operands);
        if routine.always_traps() {
            emit.ins().trap(TRAP)
        } else {
            emit.ins().jump(rest, &[])
        };
    }
}

fn replace(emit: &mut Emitter, inst: Inst, plan: Option<&Plan>) {
    let (hole, location) = (Hole { inst }, emit.func.srcloc(inst));
    emit.goto_inst(inst);
    emit.set_srcloc(location);
    match (emit.func.dfg.insts[inst], emit.operation(inst)) {
        (_, Some(operation)) => replace_operation(emit, &hole, operation, plan),
        (InstructionData::CondTrap { opcode, arg, .. }, _) => {
            hole.when(emit, (arg, opcode == Opcode::Trapnz), Routine::Raise, &[])
        }
        (InstructionData::Ternary { args: [condition, yes, no], .. }, _) => {
            // Cranelift would rewrite some of these to a 128-bit min or max, which it cannot compile.
            let ((a_low, a_high), (b_low, b_high)) = (emit.ins().isplit(yes), emit.ins().isplit(no));
            let [low, high] =
                [(a_low, b_low), (a_high, b_high)].map(|(a, b)| emit.ins().select(condition, a, b));
            let chosen = emit.ins().iconcat(low, high);
            hole.define(emit, &[chosen]);
        }
        _ => {
            emit.routine(Routine::Raise, &[]);
            return;
        }
    }
    emit.func.layout.remove_inst(inst);
}

fn replace_operation(emit: &mut Emitter, hole: &Hole, operation: Operation, plan: Option<&Plan>) {
    match (operation, plan) {
        (Operation::Access { access, at, stored }, _) => check::access(emit, hole, access, at, stored, plan),
        (Operation::Step { step, base, index, .. }, _) => {
            let site = emit.func.srcloc(hole.inst);
            check::step(emit, hole, Gep { step, base, index, may_wrap: true, site }, plan)
        }
        (Operation::Compare { ordered, is_c, left, right }, _) => {
            check::comparison(emit, hole, [left, right], ordered, is_c)
        }
        (Operation::Covers { cover, size, start, len, stride, turns }, _) => {
            range::covers(emit, hole, cover, size, Sweep { start, len, stride, turns })
        }
        (Operation::Flags { authority }, _) => {
            let header = emit.header(authority);
            let flags = emit.flags(header);
            hole.define(emit, &[flags]);
        }
        (Operation::Peek { access, at }, _) => range::peek(emit, hole, access, at),
        (Operation::Fill { start, len }, _) => range::fill(emit, hole, start, len),
        (Operation::Pack { len, align, .. }, Some(Plan::Parcel(from, _))) => {
            copy::pack(emit, hole, from, len, align)
        }
        (Operation::Unpack { len, align, .. }, Some(Plan::Parcel(to, words))) => {
            copy::unpack(emit, hole, to, words, len, align)
        }
        (Operation::Copy { .. }, Some(Plan::Copy(copy, sides))) => copy::copy(emit, hole, *copy, sides),
        (Operation::Alloca { size, align }, Some(&Plan::Local(known))) => {
            locals::start(emit, hole, known, [size, align])
        }
        (Operation::LifetimeEnd { local, mark }, _) => locals::end(emit, hole, local, mark),
        (Operation::LeaveFrame { mark }, _) => locals::leave_frame(emit, hole, mark),
        (Operation::Expose { strict, pointer }, _) => check::exposure(emit, hole, pointer, strict),
        (Operation::Recover { word }, _) => copy::recover(emit, hole, word),
        (Operation::Resolve { signature, callee }, _) => check::callee(emit, hole, callee, &signature),
        (Operation::UseUnset { condition, states }, _) => {
            hole.when(emit, (condition, true), Routine::UseUnset, &[states])
        }
        (Operation::StoreUnset { condition, at, size, states }, _) => {
            hole.when(emit, (condition, true), Routine::StoreUnset, &[at.address, at.authority, size, states])
        }
        (Operation::When { routine, condition, operands }, _) => {
            hole.when(emit, (condition, true), routine, &operands)
        }
        (Operation::FrameMark, _) => {
            let mark = emit.context_word(Context::LOCALS + Locals::MADE);
            hole.define(emit, &[mark]);
        }
        (Operation::Fence { .. }, _) => {
            // A plain `mov`, which Cranelift neither removes nor moves any access across.
            let context = emit.context();
            emit.ins().atomic_load(I64, MemFlagsData::trusted(), context);
        }
        (
            Operation::Pack { .. }
            | Operation::Unpack { .. }
            | Operation::Copy { .. }
            | Operation::Alloca { .. }
            | Operation::Uninit { .. }
            | Operation::Memset { .. },
            _,
        ) => unreachable!("parcels are always planned, and routines are replaced only if they are"),
    }
}
