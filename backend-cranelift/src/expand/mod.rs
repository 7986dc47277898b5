//! Turns the opaque operations that remain into compares and branches to cold blocks.

mod access;
pub mod addresses;
mod check;
mod copy;
mod flow;
mod helper;
mod locals;
pub mod nan;
pub mod operands;
mod plan;
pub mod poll;
mod range;
mod recent;
pub mod split_live_ranges;
pub mod storage;
mod target;
mod thread_local;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::I128;
use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, Opcode, SourceLoc};
use runtime::memory::Locals;
use runtime::{Context, Routine};

use self::flow::{define, when};
pub use self::helper::helper;
use self::plan::{Gep, Plan, Plans};
use crate::clif::{Body, Callee, Emitter, Operation};
use crate::unit::Unit;

/// Replaces the traps and selects that are Cranelift's own instructions. Its optimiser leaves calls alone.
pub fn instructions(body: &mut Body) {
    rewrite(body, &Plans::default(), |emit, inst| {
        !emit.func.dfg.insts[inst].opcode().is_call() && is_opaque(emit, inst)
    });
}

/// Replaces the calls that are opaque operations, and the calls of routines that have an inline form.
pub fn checks(unit: &Unit, body: &mut Body) {
    let plans = if unit.options.optimize { plan::plan(unit, body) } else { Plans::default() };
    let is_left =
        |emit: &Emitter, inst| !unit.options.optimize || emit.func.dfg.insts[inst].opcode().is_call();
    rewrite(body, &plans, |emit, inst| {
        is_left(emit, inst) && is_opaque(emit, inst) || plans.contains_key(&inst)
    });
}

/// Replaces everything in an adapter, whose checks have no inline form.
pub fn adapter(body: &mut Body) {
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

fn replace(emit: &mut Emitter, inst: Inst, plan: Option<&Plan>) {
    let location = emit.func.srcloc(inst);
    emit.goto_inst(inst);
    emit.set_srcloc(location);
    match (emit.func.dfg.insts[inst], emit.operation(inst)) {
        (_, Some(operation)) => replace_operation(emit, operation, location, plan),
        (InstructionData::CondTrap { opcode, arg, .. }, _) => {
            when(emit, arg, opcode == Opcode::Trapnz, Routine::Raise, &[])
        }
        (InstructionData::Ternary { args: [condition, yes, no], .. }, _) => {
            // Cranelift would rewrite some of these to a 128-bit min or max, which it cannot compile.
            let ((a_low, a_high), (b_low, b_high)) = (emit.ins().isplit(yes), emit.ins().isplit(no));
            let [low, high] =
                [(a_low, b_low), (a_high, b_high)].map(|(a, b)| emit.ins().select(condition, a, b));
            let chosen = emit.ins().iconcat(low, high);
            define(emit, &[chosen]);
        }
        // A `trap` stays, to end its block.
        _ => _ = emit.routine(Routine::Raise, &[]),
    }
}

fn replace_operation(emit: &mut Emitter, operation: Operation, site: SourceLoc, plan: Option<&Plan>) {
    match (operation, plan) {
        (Operation::Access { access, at, stored }, _) => check::access(emit, access, at, stored, plan),
        (Operation::Step { step, base, index, .. }, _) => {
            check::step(emit, Gep { step, base, index, may_wrap: true, site }, plan)
        }
        (Operation::Compare { ordered, is_c, left, right }, _) => {
            check::comparison(emit, [left, right], ordered, is_c)
        }
        (Operation::TestRange { usage, size, start, len, stride, turns }, _) => {
            range::test(emit, usage, size, start, [len, stride, turns])
        }
        (Operation::Flags { authority }, _) => {
            let header = emit.header(authority);
            let flags = emit.flags(header);
            define(emit, &[flags]);
        }
        (Operation::TestLoad { access, at }, _) => range::test_load(emit, access, at),
        (Operation::Fill { start, len }, _) => range::fill(emit, start, len),
        (Operation::Pack { len, align, .. }, Some(Plan::RegisterCopy(from, _))) => {
            copy::pack(emit, from, len, align)
        }
        (Operation::Unpack { len, align, .. }, Some(Plan::RegisterCopy(to, words))) => {
            copy::unpack(emit, to, words, len, align)
        }
        (Operation::Copy { .. }, Some(Plan::Copy(copy, sides))) => copy::copy(emit, *copy, sides),
        (Operation::Alloca { size, align }, Some(&Plan::Local(known))) => {
            locals::start(emit, known, [size, align])
        }
        (Operation::LifetimeEnd { local, mark }, _) => locals::end(emit, local, mark),
        (Operation::LeaveFrame { mark }, _) => locals::leave_frame(emit, mark),
        (Operation::Expose { strict, pointer }, _) => check::exposure(emit, pointer, strict),
        (Operation::Recover { word }, _) => copy::recover(emit, word),
        (Operation::Resolve { signature, callee }, _) => check::callee(emit, callee, &signature),
        (Operation::UseUnset { condition, states }, _) => {
            when(emit, condition, true, Routine::UseUnset, &[states])
        }
        (Operation::StoreUnset { condition, at, size, states }, _) => {
            when(emit, condition, true, Routine::StoreUnset, &[at.address, at.authority, size, states])
        }
        (Operation::When { routine, condition, operands }, _) => {
            when(emit, condition, true, routine, &operands)
        }
        (Operation::Regain { address }, _) => recent::regain(emit, address),
        (Operation::Reveal { condition, pointer }, _) => recent::reveal(emit, condition, pointer),
        (Operation::Prefetch { at }, _) => target::prefetch(emit, at),
        (Operation::Pin { value, .. }, _) => define(emit, &[value]),
        (Operation::ThreadLocal { item }, _) => thread_local::find(emit, item),
        (Operation::FrameMark {}, _) => {
            let mark = emit.context_word(Context::LOCALS + Locals::MADE);
            define(emit, &[mark]);
        }
        // Cranelift's optimiser is past, and its code generator keeps loads and stores in their order.
        (Operation::Fence { .. }, _) => define(emit, &[]),
        (
            Operation::Pack { .. }
            | Operation::Unpack { .. }
            | Operation::Copy { .. }
            | Operation::Alloca { .. }
            | Operation::Uninit { .. }
            | Operation::Memset { .. },
            _,
        ) => unreachable!(
            "copies through registers are always planned, and routines are replaced only if they are"
        ),
    }
}
