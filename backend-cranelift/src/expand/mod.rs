//! Turns the opaque operations that remain into compares and branches to cold code.

mod access;
pub mod addresses;
mod check;
mod copy;
mod flow;
mod helper;
mod homes;
mod invariants;
mod locals;
pub mod nan;
pub mod operands;
mod plan;
pub mod poll;
mod range;
mod recent;
pub mod storage;
mod target;
mod thread_local;
mod window;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I128};
use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Opcode, SourceLoc};
use runtime::memory::{Header, Locals};
use runtime::{Context, Routine};

use self::flow::{define, when};
pub use self::helper::helper;
use self::plan::{Gep, Plan, Plans};
use crate::clif::analysis::inspect;
use crate::clif::edit::{before, negate};
use crate::clif::{Body, Callee, Emitter, Intrinsic, Operation};
use crate::unit::Unit;

/// Replaces the traps and selects that are Cranelift's own instructions. Its optimiser leaves calls alone.
pub fn instructions(body: &mut Body) {
    for inst in inspect::instructions(&body.func).collect::<Vec<_>>() {
        let (data, location) = (body.func.dfg.insts[inst], body.func.srcloc(inst));
        let emit = &mut before(body, inst);
        emit.set_srcloc(location);
        match data {
            InstructionData::CondTrap { opcode, arg, .. } => {
                let fails = if opcode == Opcode::Trapnz { arg } else { negate(emit, arg) };
                let fails = if emit.type_of(fails) == I8 {
                    fails
                } else {
                    emit.ins().icmp_imm_u(IntCC::NotEqual, fails, 0)
                };
                emit.intrinsic(Intrinsic::When(Routine::Raise), &[fails]);
                define(emit, &[]);
            }
            // It stays, to end its block.
            InstructionData::Trap { .. } => _ = emit.routine(Routine::Raise, &[]),
            InstructionData::Ternary { opcode: Opcode::Select, args: [condition, yes, no] }
                if emit.type_of(yes) == I128 =>
            {
                // Cranelift would rewrite some of these to a 128-bit min or max, which it cannot compile.
                let ((a_low, a_high), (b_low, b_high)) = (emit.ins().isplit(yes), emit.ins().isplit(no));
                let [low, high] =
                    [(a_low, b_low), (a_high, b_high)].map(|(a, b)| emit.ins().select(condition, a, b));
                let chosen = emit.ins().iconcat(low, high);
                define(emit, &[chosen]);
            }
            _ => {}
        }
    }
}

/// Replaces the calls that are opaque operations, and the calls of routines that have an inline form.
pub fn checks(unit: &Unit, body: &mut Body) {
    let mut plans = if unit.options.optimize { plan::plan(unit, body) } else { Plans::default() };
    homes::plan(body, &mut plans);
    rewrite(body, &plans);
}

/// Replaces them in an adapter. Only one that fills locals of its own gains by their inline forms.
pub fn adapter(unit: &Unit, body: &mut Body, has_locals: bool) {
    if has_locals {
        checks(unit, body)
    } else {
        rewrite(body, &Plans::default())
    }
    operands::pass_in_context(body);
}

fn rewrite(body: &mut Body, plans: &Plans) {
    let is_due = |&inst: &Inst| {
        body.callee_of(inst)
            .is_some_and(|callee| matches!(callee, Callee::Intrinsic(_)) || plans.contains_key(&inst))
    };
    let due = inspect::instructions(&body.func).filter(is_due);
    let (accesses, others): (Vec<_>, Vec<_>) = due.partition(|&inst| inspect::access(body, inst).is_some());
    let emit = &mut body.emitter();
    // The others look at what the accesses give. They go backwards, so that splitting a block moves each instruction once.
    for inst in accesses.into_iter().chain(others.into_iter().rev()) {
        let (location, operation) = (emit.func.srcloc(inst), emit.operation(inst));
        emit.goto_inst(inst);
        emit.set_srcloc(location);
        replace(
            emit,
            operation.expect("each intrinsic and planned routine is one"),
            location,
            plans.get(&inst),
        );
    }
}

fn replace(emit: &mut Emitter, operation: Operation, site: SourceLoc, plan: Option<&Plan>) {
    let header = |emit: &mut Emitter, authority| match plan {
        Some(&Plan::Header(header)) => header,
        _ => emit.header(authority),
    };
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
            let header = header(emit, authority);
            let flags = emit.flags(header);
            define(emit, &[flags]);
        }
        (Operation::TestLoad { access, at }, _) => range::test_load(emit, access, at),
        (Operation::TestApart { size, at }, _) => range::test_apart(emit, size, at),
        (Operation::Fill { start, len }, _) => range::fill(emit, start, len),
        (Operation::Pack { len, align, .. }, Some(Plan::RegisterCopy(from, _))) => {
            copy::pack(emit, from, len, align)
        }
        (Operation::Unpack { len, align, .. }, Some(Plan::RegisterCopy(to, words))) => {
            copy::unpack(emit, to, words, len, align)
        }
        (Operation::Copy { .. }, Some(Plan::Copy { copy, sides, is_apart })) => {
            copy::copy(emit, *copy, sides, *is_apart)
        }
        (Operation::Alloca { size, align }, Some(&Plan::Local(known))) => {
            locals::start(emit, known, [size, align])
        }
        (Operation::Home { size }, Some(&Plan::Home(slot))) => homes::start(emit, slot, size),
        (Operation::LifetimeEnd { local, mark }, _) => locals::end(emit, local, mark),
        (Operation::LeaveFrame { mark }, _) => locals::leave_frame(emit, mark),
        (Operation::Expose { strict, pointer }, _) => check::exposure(emit, pointer, strict),
        (Operation::Recover { word }, _) => copy::recover(emit, word),
        (Operation::Resolve { signature, callee }, _) => check::callee(emit, callee, &signature),
        (Operation::UseUnset { condition, states }, _) => when(emit, condition, Routine::UseUnset, &[states]),
        (Operation::StoreUnset { condition, at, size, states }, _) => {
            when(emit, condition, Routine::StoreUnset, &[at.address, at.authority, size, states])
        }
        (Operation::When { routine, condition, operands }, _) => when(emit, condition, routine, &operands),
        (Operation::Regain { address }, Some(&Plan::Regain { origin })) => {
            recent::regain(emit, address, origin)
        }
        (Operation::Reveal { condition, pointer }, _) => recent::reveal(emit, condition, pointer),
        (Operation::Prefetch { at }, _) => {
            let bias = if let Some(&Plan::Bias(slot)) = plan {
                emit.slot_word(slot)
            } else {
                let header = header(emit, at.authority);
                emit.header_word(header, Header::STATE)
            };
            target::prefetch(emit, at, bias)
        }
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
            | Operation::Home { .. }
            | Operation::Regain { .. }
            | Operation::Uninit { .. }
            | Operation::Memset { .. },
            _,
        ) => unreachable!(
            "homes and copies through registers are always planned, and routines are replaced only if they are"
        ),
    }
}
