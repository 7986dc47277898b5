//! Whether a loop's memory accesses and carried values suit vectors.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Type, Value};

use crate::clif::analysis::inspect::{
    comparison, definition, is_plain_load, is_speculable, is_word, signed_constant,
};
use crate::clif::analysis::{Counted, Loop};
use crate::clif::edit::Folder;

/// The most instructions and memory accesses in a loop.
const SIZE: usize = 80;
const ACCESSES: usize = 10;

/// A load or store that moves by its own size in each turn, or a load that stays in place.
pub struct Stream {
    pub inst: Inst,
    pub ty: Type,
    /// The address in the first turn.
    pub base: Value,
    pub moves: bool,
    stores: bool,
}

/// An operation on integers whose operands may be taken in any order.
#[derive(Clone, Copy)]
pub struct Reduction(pub Opcode);

/// What a parameter of the header does.
pub enum Carried {
    /// It grows by this step.
    Counter(Value),
    /// It takes in this value, and nothing else in the loop reads it.
    Reduction(Reduction, Value),
}

pub struct Plan {
    /// How many turns one vector turn does.
    pub width: u32,
    pub streams: Vec<Stream>,
    /// Whether addresses fall, so that the first lane holds the latest turn.
    pub descends: bool,
    pub carried: Vec<Carried>,
}

/// The type and address of a plain load or store.
fn access(func: &Function, inst: Inst) -> Option<(Type, Value)> {
    match func.dfg.insts[inst] {
        InstructionData::Load { opcode: Opcode::Load, arg, .. } if is_plain_load(func, inst) => {
            Some((func.dfg.ctrl_typevar(inst), arg))
        }
        InstructionData::Store { opcode: Opcode::Store, args: [value, address], .. } => {
            Some((func.dfg.value_type(value), address))
        }
        _ => None,
    }
}

/// How many turns to do at once, unless a glance rules the block out.
pub fn width(func: &Function, block: Block) -> Option<u32> {
    let (mut narrowest, mut widest) = (u32::MAX, 0);
    for (position, inst) in func.layout.block_insts(block).enumerate() {
        match (access(func, inst), func.dfg.insts[inst].opcode()) {
            _ if position == SIZE => return None,
            (Some((ty, _)), _) if ty.bytes() <= 8 => {
                (narrowest, widest) = (narrowest.min(ty.bytes()), widest.max(ty.bytes()))
            }
            (None, opcode) if is_speculable(opcode) || opcode == Opcode::Brif => {}
            _ => return None,
        }
    }
    if widest == 0 {
        // Without memory, only a reduction over 32-bit numbers gains.
        return func.dfg.block_param_types(block).any(|ty| ty == I32).then_some(8);
    }
    Some((16 / narrowest).max(32 / widest).min(16))
}

impl Plan {
    pub fn new(func: &mut Function, counted: &mut Counted, this: &Loop, width: u32) -> Option<Self> {
        let (mut streams, mut direction) = (Vec::new(), None);
        for inst in func.layout.block_insts(this.header).collect::<Vec<_>>() {
            let Some((ty, address)) = access(func, inst) else { continue };
            let address = counted.induction.affine(func, address)?;
            let (step, data) = (signed_constant(func, address.step)?, func.dfg.insts[inst]);
            let (moves, stores) = (step != 0, data.opcode().can_store());
            let is_regular = if moves {
                step.unsigned_abs() == u64::from(ty.bytes())
                    && *direction.get_or_insert(step < 0) == (step < 0)
            } else {
                !stores
            };
            if !is_regular || streams.len() == ACCESSES {
                return None;
            }
            let offset = i64::from(data.load_store_offset()?) as u64;
            let base = counted.induction.folder(func).binary_with(Opcode::Iadd, address.base, offset);
            streams.push(Stream { inst, ty, base, moves, stores });
        }
        let mut carried = Vec::new();
        let parameters = func.dfg.block_params(this.header).to_vec();
        for (parameter, next) in parameters.into_iter().zip(this.back.arguments(func)) {
            carried.push(match counted.induction.affine(func, parameter) {
                Some(counter) => Carried::Counter(counter.step),
                None => reduction(func, this, parameter, next)?,
            });
        }
        let does_work = streams.iter().any(|stream| stream.stores)
            || carried.iter().any(|it| matches!(it, Carried::Reduction(..)));
        does_work.then_some(Plan { width, streams, descends: direction == Some(true), carried })
    }

    /// An `i8` that is 1 if doing that many turns by vectors keeps the order of accesses to each byte.
    pub fn are_apart(&self, folder: &mut Folder, turns: Value) -> Value {
        let mut all = folder.constant(I8, 1);
        for (position, later) in self.streams.iter().enumerate() {
            for earlier in self.streams[..position].iter().filter(|earlier| earlier.stores || later.stores) {
                let is_apart = if earlier.moves && later.moves && earlier.ty.bytes() == later.ty.bytes() {
                    self.keeps_behind(folder, earlier, later)
                } else {
                    let [(low, high), (other_low, other_high)] =
                        [earlier, later].map(|it| self.extent(folder, it, turns));
                    let below = folder.compare(IntCC::UnsignedLessThanOrEqual, high, other_low);
                    let above = folder.compare(IntCC::UnsignedLessThanOrEqual, other_high, low);
                    folder.binary(Opcode::Bor, below, above)
                };
                all = folder.binary(Opcode::Band, all, is_apart);
            }
        }
        all
    }

    /// The later access must not touch what the earlier one touches in one of the next few turns.
    fn keeps_behind(&self, folder: &mut Folder, earlier: &Stream, later: &Stream) -> Value {
        let (from, to) = if self.descends { (later, earlier) } else { (earlier, later) };
        let lead = folder.binary(Opcode::Isub, to.base, from.base);
        let lead = folder.binary_with(Opcode::Isub, lead, 1);
        let bytes = u64::from(self.width * from.ty.bytes());
        folder.compare_with(IntCC::UnsignedGreaterThanOrEqual, lead, bytes - 1)
    }

    /// The first address that a stream touches, and one past the last.
    fn extent(&self, folder: &mut Folder, stream: &Stream, turns: Value) -> (Value, Value) {
        let size = u64::from(stream.ty.bytes());
        let length = if stream.moves {
            folder.binary_with(Opcode::Imul, turns, size)
        } else {
            folder.constant(I64, size)
        };
        if self.descends {
            let high = folder.binary_with(Opcode::Iadd, stream.base, size);
            (folder.binary(Opcode::Isub, high, length), high)
        } else {
            (stream.base, folder.binary(Opcode::Iadd, stream.base, length))
        }
    }
}

fn reduction(func: &Function, this: &Loop, parameter: Value, next: Value) -> Option<Carried> {
    use Opcode::*;
    let ty = Some(func.dfg.value_type(parameter)).filter(|&ty| is_word(ty))?;
    let passed = this.back.arguments(func);
    let uses = |value| {
        let operands = func.layout.block_insts(this.header).flat_map(|inst| func.dfg.inst_args(inst));
        operands.chain(&passed).filter(|&&operand| operand == value).count()
    };
    let other = |[left, right]: [Value; 2]| {
        (left == parameter).then_some(right).or((right == parameter).then_some(left))
    };
    let (opcode, term, reads) = match definition(func, next)? {
        InstructionData::Binary { opcode: opcode @ (Iadd | Bor | Bxor | Band), args } => {
            (opcode, other(args)?, 1)
        }
        InstructionData::Ternary { opcode: Select, args: [condition, yes, no] }
            if ty != I64 && uses(condition) == 1 =>
        {
            let (cond, left, right) = comparison(func, condition)?;
            let cond = if [left, right] == [yes, no] {
                cond
            } else {
                ([left, right] == [no, yes]).then(|| cond.swap_args())?
            };
            let opcode = match cond.without_equal() {
                IntCC::SignedLessThan => Smin,
                IntCC::SignedGreaterThan => Smax,
                IntCC::UnsignedLessThan => Umin,
                IntCC::UnsignedGreaterThan => Umax,
                _ => return None,
            };
            (opcode, other([yes, no])?, 2)
        }
        _ => return None,
    };
    (uses(parameter) == reads && uses(next) == 1).then_some(Carried::Reduction(Reduction(opcode), term))
}

impl Reduction {
    /// The value that changes nothing.
    pub fn identity(self, ty: Type) -> u64 {
        match self.0 {
            Opcode::Band | Opcode::Umin => u64::MAX,
            Opcode::Smin => (1 << (ty.bits() - 1)) - 1,
            Opcode::Smax => 1 << (ty.bits() - 1),
            _ => 0,
        }
    }

    /// Takes each lane of a vector into a scalar.
    pub fn gather(self, cursor: &mut FuncCursor, start: Value, vector: Value) -> Value {
        (0..cursor.func.dfg.value_type(vector).lane_count()).fold(start, |reduction, lane| {
            let lane = cursor.ins().extractlane(vector, lane as u8);
            write_binary(cursor, self.0, reduction, lane)
        })
    }
}

/// An operation on two scalars or vectors, whose result has the type of `left`.
pub fn write_binary(cursor: &mut FuncCursor, opcode: Opcode, left: Value, right: Value) -> Value {
    let ty = cursor.func.dfg.value_type(left);
    let (inst, dfg) = cursor.ins().Binary(opcode, ty, left, right);
    dfg.first_result(inst)
}
