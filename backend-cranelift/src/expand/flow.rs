//! The tests and cold code that take the place of the instruction at which an emitter stands.
//!
//! Cold code that only makes calls is a [`detour`]. Any other has blocks. Cranelift numbers those in reverse postorder, and a
//! value's life has a hole at each block that does not lead to a use. So the way out of a test is its first edge, with a
//! block of its own: that comes last, and the hot path stays one range for the register allocator.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    AtomicRmwOp, Block, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode, StackSlotData,
    StackSlotKind, Value,
};
use runtime::{Context, Routine};
use smallvec::SmallVec;

use crate::clif::analysis::inspect::{Values, comparison, constant, is_word, mask, unary, with_constant};
use crate::clif::edit::{block_arguments, inherit_coldness, negate, new_block, replace_by, split_at};
use crate::clif::{Emitter, NOWHERE, Role};

/// Where a test goes if it fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Miss {
    /// The cold way of the [`detour`] that is being written.
    Detour,
    Block(Block),
}

impl From<Block> for Miss {
    fn from(block: Block) -> Self {
        Miss::Block(block)
    }
}

/// Writes the usual way, and the calls that take over if a test leaves it. Gives what the usual way gives, or else what
/// those calls have left in the context. Neither way may branch. See [`Role`].
pub fn detour(
    emit: &mut Emitter,
    usual: impl FnOnce(&mut Emitter) -> Values,
    cold: impl FnOnce(&mut Emitter),
) -> Values {
    let (results, written) = collect(emit, usual);
    let Some(exit) = written.iter().position(|&inst| emit.func.dfg.insts[inst].opcode() == Opcode::Trapnz)
    else {
        return results;
    };
    let usual = emit.func.dfg.mem_flags.insert(Role::Usual.flags()).expect("flags without a region are few");
    written[exit..].iter().for_each(|&inst| {
        emit.func.dfg.insts[inst].memflags_mut().into_iter().for_each(|flags| *flags = usual)
    });

    let empty = StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 0);
    let slot = *emit.tables.nowhere.get_or_insert_with(|| emit.cursor.func.create_sized_stack_slot(empty));
    let (frame, flags) = (emit.ins().stack_addr(I64, slot, 0), MemFlagsData::trusted());
    let position = emit.cursor.position();
    for inst in collect(emit, cold).1 {
        if let InstructionData::Call { func_ref, .. } = emit.func.dfg.insts[inst] {
            emit.goto_inst(inst);
            for operand in Values::from(emit.func.dfg.inst_args(inst)) {
                emit.ins().store(flags, operand, frame, NOWHERE);
            }
            let number = emit.ins().iconst(I32, i64::from(func_ref.as_u32()));
            emit.func.replace(inst).store(flags, number, frame, NOWHERE);
        }
    }
    emit.set_position(position);
    let exchange = |result| {
        let nowhere = emit.ins().stack_addr(I64, slot, NOWHERE);
        emit.ins().atomic_rmw(I64, flags, AtomicRmwOp::Xchg, nowhere, result)
    };
    results.into_iter().map(exchange).collect()
}

/// Also gives the instructions that were written.
fn collect<T>(emit: &mut Emitter, write: impl FnOnce(&mut Emitter) -> T) -> (T, SmallVec<[Inst; 32]>) {
    let (first, result) = (emit.func.dfg.num_insts() as u32, write(emit));
    (result, (first..emit.func.dfg.num_insts() as u32).map(Inst::from_u32).collect())
}

/// Replaces the instruction by a [`detour`] through a routine.
pub fn or_routine<const N: usize>(
    emit: &mut Emitter,
    routine: Routine,
    usual: impl FnOnce(&mut Emitter) -> Values,
    operands: impl FnOnce(&mut Emitter) -> [Value; N],
) {
    let results = detour(emit, usual, |emit| {
        let operands = operands(emit);
        emit.routine(routine, &operands);
    });
    define(emit, &results);
}

/// Removes the instruction, whose results are these values.
pub fn define(emit: &mut Emitter, values: &[Value]) {
    let inst = emit.current_inst().expect("the emitter stands at an instruction");
    replace_by(emit.func, inst, values);
}

/// Removes the instruction, and ends the block there. Gives the rest of that block, whose parameters are the
/// instruction's results, and a cold block for the slow path.
pub fn split(emit: &mut Emitter) -> (Block, Block) {
    let inst = emit.current_inst().expect("the emitter stands at an instruction");
    let (head, rest) = split_at(emit.func, inst);
    emit.goto(head);
    (rest, emit.cold_block())
}

pub fn leave(emit: &mut Emitter, rest: Block, results: &[Value]) {
    emit.ins().jump(rest, &block_arguments(results));
}

/// What a routine or helper that preserves registers has left in the context.
pub fn results_in_context(emit: &mut Emitter, count: usize) -> Values {
    (0..count).map(|position| emit.context_word(Context::RESULTS + 8 * position)).collect()
}

/// Calls a routine, and goes to `rest` with its results.
pub fn leave_through(emit: &mut Emitter, rest: Block, routine: Routine, operands: &[Value]) {
    emit.routine(routine, operands);
    let results = results_in_context(emit, emit.func.dfg.num_block_params(rest));
    leave(emit, rest, &results);
}

/// Replaces the instruction by a call of a routine that is made only if the condition holds.
pub fn when(emit: &mut Emitter, condition: Value, routine: Routine, operands: &[Value]) {
    let usual = |emit: &mut Emitter| {
        let tested = match comparison(emit.func, condition) {
            Some((IntCC::NotEqual, value, zero)) if constant(emit.func, zero) == Some(0) => value,
            _ => condition,
        };
        let tested = masked_anew(emit, tested, true);
        if constant(emit.func, tested) != Some(0) {
            refuse(emit, tested, Miss::Detour);
        }
        Values::new()
    };
    detour(emit, usual, |emit| {
        let operands: Values = operands.iter().map(|&operand| masked_anew(emit, operand, false)).collect();
        emit.routine(routine, &operands);
    });
    define(emit, &[]);
}

/// If the value is some bits of another, as states are, it takes those here. The usual way then only tests the other.
fn masked_anew(emit: &mut Emitter, value: Value, may_narrow: bool) -> Value {
    let (func, value) = (&*emit.func, emit.func.dfg.resolve_aliases(value));
    let Some((mut source, mut bits)) = with_constant(func, value, Opcode::Band) else { return value };
    let converted = |source| {
        let inner = [Opcode::Uextend, Opcode::Ireduce].into_iter().find_map(|it| unary(func, source, it))?;
        Some(func.dfg.value_type(inner)).filter(|&ty| is_word(ty)).map(|ty| (inner, mask(ty)))
    };
    while let Some((inner, kept)) = with_constant(func, source, Opcode::Band).or_else(|| converted(source)) {
        (source, bits) = (inner, bits & kept);
    }
    // A mask of 32 bits fits into a test only of that width.
    let is_narrow = may_narrow && bits <= u32::MAX.into() && emit.type_of(value) == I64;
    let ty = if is_narrow { I32 } else { emit.type_of(value) };
    if constant(emit.func, source) == Some(0) {
        return emit.constant(ty, 0);
    }
    let source = emit.resize(emit.func.dfg.resolve_aliases(source), ty, false);
    emit.bits_of(source, bits)
}

/// A block that follows the current one, and is as cold.
pub fn following_block(emit: &mut Emitter) -> Block {
    let (here, block) =
        (emit.current_block().expect("the emitter is in a block"), emit.func.dfg.make_block());
    emit.func.layout.insert_block_after(block, here);
    inherit_coldness(emit.func, block, here);
    block
}

/// Goes on if the condition holds, and else at `miss`.
pub fn require(emit: &mut Emitter, condition: Value, miss: impl Into<Miss>) {
    let fails = negate(emit, condition);
    refuse(emit, fails, miss);
}

/// Goes on if the value has none of the bits, and else at `miss`.
pub fn require_clear(emit: &mut Emitter, value: Value, bits: u64, miss: impl Into<Miss>) {
    let found = emit.bits_of(value, bits);
    refuse(emit, found, miss);
}

/// Goes on if the value is zero, and else at `miss`.
pub fn refuse(emit: &mut Emitter, value: Value, miss: impl Into<Miss>) {
    let Miss::Block(miss) = miss.into() else {
        emit.ins().trapnz(value, Role::Exit.code());
        return;
    };
    let (next, way_out) = (following_block(emit), new_block(emit.func, miss));
    emit.ins().brif(value, way_out, &[], next, &[]);
    emit.goto(way_out);
    emit.ins().jump(miss, &[]);
    emit.goto(next);
}
