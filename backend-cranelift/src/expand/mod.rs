//! Turns the opaque operations that remain into compares and branches to cold blocks.

mod forms;
mod guard;
mod helper;
mod isolate;
mod nan;
mod operands;
mod parcel;
mod plan;
mod poll;
mod probe;
mod range;
mod refresh;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode, Value};
use runtime::{Context, Routine};
use smallvec::SmallVec;

pub use self::helper::helper;
use self::plan::{Plan, Plans};
use crate::clif::ssa::TooManyLiveVariables;
use crate::clif::{Body, Callee, Emitter, Intrinsic, TRAP};
use crate::unit::Unit;

pub fn expand(unit: &Unit, body: &mut Body) -> Result<(), TooManyLiveVariables> {
    nan::canonicalize(body);
    if unit.options.interruptible {
        poll::insert(body);
    }
    let plans = if unit.options.optimize { plan::plan(unit, body) } else { Plans::default() };
    if !plans.is_empty() {
        isolate::run(&mut body.func, |inst| plans.contains_key(&inst));
    }
    let refreshed = rewrite(body, &plans);
    refresh::apply(body, &refreshed)?;

    operands::pass_in_context(body);
    Ok(())
}

pub fn expand_adapter(body: &mut Body) {
    rewrite(body, &Plans::default());
    operands::pass_in_context(body);
}

/// Gives the values that cold paths read anew, each after the one that it replaces.
fn rewrite(body: &mut Body, plans: &Plans) -> Vec<(Value, Value)> {
    let blocks: Vec<Block> = body.func.layout.blocks().collect();
    let mut emit = body.emitter();
    let (mut found, mut refreshed) = (Vec::new(), Vec::new());
    for block in blocks {
        found.extend(emit.func.layout.block_insts(block).filter(|&inst| is_opaque(&emit, inst)));
        // Backwards, so that splitting the block moves each instruction once.
        while let Some(inst) = found.pop() {
            replace(&mut emit, inst, plans.get(&inst), &mut refreshed);
        }
    }
    refreshed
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
    arguments: SmallVec<[Value; 4]>,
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

    fn define(&self, emit: &mut Emitter, value: Value) {
        let result = emit.func.dfg.first_result(self.inst);
        emit.func.dfg.clear_results(self.inst);
        emit.func.dfg.change_to_alias(result, value);
    }
}

fn replace(emit: &mut Emitter, inst: Inst, plan: Option<&Plan>, refreshed: &mut Vec<(Value, Value)>) {
    let hole = Hole { inst, arguments: emit.func.dfg.inst_args(inst).into() };
    let location = emit.func.srcloc(inst);
    emit.goto_inst(inst);
    emit.set_srcloc(location);
    match emit.func.dfg.insts[inst] {
        InstructionData::Trap { .. } => {
            emit.routine(Routine::Raise, &[]);
            return;
        }
        InstructionData::CondTrap { opcode, arg, .. } => {
            let (rest, raise) = (hole.split(emit), emit.cold_block());
            let (yes, no) = if opcode == Opcode::Trapnz { (raise, rest) } else { (rest, raise) };
            emit.ins().brif(arg, yes, &[], no, &[]);
            emit.goto(raise);
            emit.routine(Routine::Raise, &[]);
            emit.ins().trap(TRAP);
        }
        InstructionData::Call { func_ref, .. } => match emit.tables.callee(func_ref).clone() {
            Callee::Intrinsic(check @ (Intrinsic::Access(_) | Intrinsic::Step(_))) => {
                guard::memory(emit, &hole, &check, plan, refreshed)
            }
            Callee::Intrinsic(intrinsic) => replace_intrinsic(emit, &hole, intrinsic),
            _ => {}
        },
        _ => {
            // Cranelift would rewrite some of these to a 128-bit min or max, which it cannot compile.
            let ((a_low, a_high), (b_low, b_high)) =
                (emit.ins().isplit(hole.arguments[1]), emit.ins().isplit(hole.arguments[2]));
            let [low, high] =
                [(a_low, b_low), (a_high, b_high)].map(|(a, b)| emit.ins().select(hole.arguments[0], a, b));
            let chosen = emit.ins().iconcat(low, high);
            hole.define(emit, chosen);
        }
    }
    emit.func.layout.remove_inst(inst);
}

fn replace_intrinsic(emit: &mut Emitter, hole: &Hole, intrinsic: Intrinsic) {
    match intrinsic {
        Intrinsic::Access(_) | Intrinsic::Step(_) => {}

        Intrinsic::Compare { ordered, is_c } => guard::comparison(emit, hole, ordered, is_c),
        Intrinsic::Covers(cover, size) => range::covers(emit, hole, cover, size),
        Intrinsic::Flags => {
            let flags = emit.flags(hole.arguments[0]);
            hole.define(emit, flags);
        }
        Intrinsic::Peek(access) => range::peek(emit, hole, access),
        Intrinsic::Fill => range::fill(emit, hole),
        Intrinsic::Pack { len, align } => parcel::pack(emit, hole, len, align),
        Intrinsic::Unpack { len, align } => parcel::unpack(emit, hole, len, align),
        Intrinsic::Expose { strict } => guard::exposure(emit, hole, strict),
        Intrinsic::Recover => parcel::recover(emit, hole),
        Intrinsic::Resolve(signature) => guard::callee(emit, hole, &signature),
        Intrinsic::When(routine) => {
            let (rest, cold) = (hole.split(emit), emit.cold_block());
            emit.ins().brif(hole.arguments[0], cold, &[], rest, &[]);
            emit.goto(cold);
            emit.routine(routine, &hole.arguments[1..]);
            emit.ins().jump(rest, &[]);
        }
        Intrinsic::FrameMark => {
            let mark = emit.context_word(Context::LOCAL_COUNT);
            hole.define(emit, mark);
        }
        Intrinsic::Fence => {
            // A plain `mov`, which Cranelift neither removes nor moves any access across.
            let context = emit.context();
            emit.ins().atomic_load(I64, MemFlagsData::trusted(), context);
        }
    }
}
