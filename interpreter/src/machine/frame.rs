//! One active call, and the meaning of each instruction but the calls.

use std::collections::BTreeSet;
use std::sync::Arc;

use ir::{
    AtomicOp, BlockId, CallAddress, CastOp, Fields, Function, Instruction, IntPredicate, Op, Predicate, Site,
    Table, Terminator, Type, UnaryOp, ValueId,
};

use crate::instance::Depth;
use crate::memory::{Bytes, Kind, Memory, Operand, Pointer, Request, size_of};
use crate::stop::Halt;
use crate::{Instance, Reason, float, integer};

/// What `frame_address` gives in the outermost call, and how much less in each deeper one.
const TOP_OF_FRAMES: u64 = 1 << 62;
const FRAME_STEP: u64 = 64;

pub struct Frame<'a> {
    pub function: &'a Function,
    /// What runs now.
    pub site: Site,
    pub values: Table<ValueId, Operand>,
    /// The start of each live `alloca`.
    pub allocas: BTreeSet<u64>,
    /// The arguments past the fixed ones; null unless the function is variadic.
    pub variadic_area: Pointer,
    /// The depth before this call.
    pub outer: Depth,
}

impl<'a> Frame<'a> {
    pub fn new(
        function: &'a Function,
        arguments: Vec<Operand>,
        variadic_area: Pointer,
        outer: Depth,
    ) -> Self {
        let mut values = function.values.map(|_| Operand::Number(0));
        for (parameter, argument) in function.params.iter().zip(arguments) {
            values[parameter.value] = argument;
        }
        let site = Site { function: function.id, block: function.entry, index: 0 };
        Frame { function, site, values, allocas: BTreeSet::new(), variadic_area, outer }
    }

    /// The instruction that runs now; `None` at the terminator.
    pub fn instruction(&self) -> Option<&'a Instruction> {
        self.function.blocks[self.site.block].instructions.get(self.site.index as usize)
    }

    pub fn terminator(&self) -> &'a Terminator {
        self.function.blocks[self.site.block].terminator.as_ref().expect("a verified block has a terminator")
    }

    pub fn finish_instruction(&mut self, result: Option<Operand>) {
        if let (Some(id), Some(result)) =
            (self.instruction().and_then(|instruction| instruction.result), result)
        {
            self.values[id] = result;
        }
        self.site.index += 1;
    }

    /// Goes to a block, whose phis all read before any is written.
    pub fn jump(&mut self, target: BlockId) {
        let phis = self.function.blocks[target].instructions.iter().map_while(|instruction| {
            let Op::Phi(inputs) = &instruction.op else { return None };
            let (input, _) = inputs.iter().find(|input| input.1 == self.site.block)?;
            Some((instruction.result?, self.values[*input].clone()))
        });
        for (phi, value) in phis.collect::<Vec<_>>() {
            self.values[phi] = value;
        }
        self.site = Site { block: target, index: 0, ..self.site };
    }

    pub fn number(&self, value: ValueId) -> u128 {
        self.values[value].number()
    }

    pub fn pointer(&self, value: ValueId) -> Pointer {
        self.values[value].pointer()
    }

    fn type_of(&self, value: ValueId) -> &'a Type {
        self.function.type_of(value)
    }

    /// Runs the current instruction, and gives its result if it computes one.
    pub fn execute(&mut self, op: &Op, instance: &Instance) -> Result<Option<Operand>, Halt> {
        let memory = &mut *instance.memory.borrow_mut();
        let result = self.instruction().and_then(|instruction| instruction.result);
        let ty = result.map_or(&Type::Void, |result| self.type_of(result));
        let no_value = |effect: Result<(), Halt>| effect.map(|()| None);
        Ok(Some(match *op {
            Op::Const(ref constant) => Operand::Number(constant.bits()),
            Op::ConstDecl(ref declared) => Operand::Number(declared.value.bits()),
            Op::Unary(UnaryOp::Mov, a) => self.values[a].clone(),
            Op::Unary(op, a) if ty.is_float() => Operand::Number(float::unary(op, ty, self.number(a))),
            Op::Unary(op, a) => Operand::Number(integer::unary(op, ty, self.number(a))),
            Op::Fma(a, b, c) => Operand::Number(float::fma(ty, [a, b, c].map(|it| self.number(it)))),
            Op::Binary(op, a, b) if ty.is_float() => {
                Operand::Number(float::binary(op, ty, self.number(a), self.number(b)))
            }
            Op::Binary(op, a, b) => Operand::Number(integer::binary(op, ty, self.number(a), self.number(b))?),
            Op::Checked(op, a, b) => {
                let operand_type = self.type_of(a);
                let (wrapped, overflowed) =
                    integer::checked(op, operand_type, self.number(a), self.number(b));
                let mut pair = Bytes::new(size_of(ty) as usize, false);
                Operand::Number(wrapped).write(operand_type, &mut pair, 0);
                pair.write(field(ty, 1).1 as usize, &[overflowed.into()]);
                Operand::Aggregate(Arc::new(pair))
            }
            Op::Extract(tuple, index) => {
                let (_, offset) = field(self.type_of(tuple), index as usize);
                memory.extract(ty, self.values[tuple].aggregate(), offset as usize)?
            }
            Op::Compare(predicate, a, b) => self.compare(predicate, a, b, memory)?.into(),
            Op::Select(condition, yes, no) => {
                self.values[if self.number(condition) != 0 { yes } else { no }].clone()
            }
            Op::Cast(op, a) => cast(op, self.type_of(a), &self.values[a], ty, memory)?,
            Op::Alloca { align } => self.alloca(size_of(pointee(ty)), align, memory)?,
            Op::AllocaBytes { len, align } => self.alloca(self.number(len) as u64, align, memory)?,
            Op::Load { from, .. } | Op::AtomicLoad(from, _) | Op::LoadPartial(from)
                if self.function.zero_unset =>
            {
                memory.load_zeroing(
                    ty,
                    self.pointer(from.pointer),
                    from.align,
                    matches!(op, Op::LoadPartial(_)),
                )?
            }
            Op::Load { from, .. } | Op::AtomicLoad(from, _) => {
                memory.load(ty, self.pointer(from.pointer), from.align)?
            }
            Op::LoadPartial(from) => memory.load_partial(ty, self.pointer(from.pointer), from.align)?,
            Op::AtomicRmw { op, value, at, .. } => self.exchange(ty, at, memory, |old| {
                let combine = |with: fn(u128, u128) -> u128| {
                    Operand::Number(integer::wrap(ty, with(old.number(), self.number(value))))
                };
                match op {
                    AtomicOp::Xchg => self.values[value].clone(),
                    AtomicOp::Add => combine(u128::wrapping_add),
                    AtomicOp::Sub => combine(u128::wrapping_sub),
                    AtomicOp::And => combine(|a, b| a & b),
                    AtomicOp::Or => combine(|a, b| a | b),
                    AtomicOp::Xor => combine(|a, b| a ^ b),
                    AtomicOp::Nand => combine(|a, b| !(a & b)),
                }
            })?,
            Op::AtomicCas { expected, value, at, .. } => self.exchange(ty, at, memory, |old| {
                let bits =
                    |it: &Operand| if ty.is_pointer() { it.pointer().address.into() } else { it.number() };
                if bits(old) == bits(&self.values[expected]) { &self.values[value] } else { old }.clone()
            })?,
            // Nothing lies at either address. Frames descend, as on a machine's stack.
            Op::CallAddress(CallAddress::Frame) => {
                Operand::Number((TOP_OF_FRAMES - FRAME_STEP * u64::from(self.outer.calls)).into())
            }
            Op::CallAddress(CallAddress::Return) => Operand::Number(TOP_OF_FRAMES.into()),
            Op::Offset(pointer, bytes) => {
                Operand::Pointer(self.pointer(pointer).plus(self.number(bytes) as u64))
            }
            Op::Gep(base, ref indices) if indices.is_empty() => self.values[base].clone(),
            Op::Gep(base, ref indices) => {
                Operand::Pointer(memory.advance(self.pointer(base), self.steps(base, indices))?)
            }
            Op::PtrDiff(a, b) => Operand::Number(integer::wrap(
                ty,
                memory.difference(self.pointer(a), self.pointer(b))? as u128,
            )),
            Op::SameAddress(a, b) => (self.pointer(a).address == self.pointer(b).address).into(),
            Op::GlobalAddr(item) => Operand::Pointer(instance.storage_address(item)?),
            Op::FunctionAddr(function) => Operand::Pointer(instance.function_addresses[function]),
            Op::Null | Op::NullFunction => Operand::Pointer(Pointer::NULL),
            // The jump that led here has written it.
            Op::Phi(_) => return Ok(None),
            // One thread runs at a time, so every order holds.
            Op::Fence(_) | Op::Prefetch(_) => return Ok(None),
            Op::Store { value, to, .. } | Op::AtomicStore { value, to, .. } => {
                let (ty, value) = (self.type_of(value), &self.values[value]);
                return no_value(memory.store(ty, value, self.pointer(to.pointer), to.align));
            }
            Op::Uninit(to) => {
                let ty = pointee(self.type_of(to.pointer));
                return no_value(memory.uninit(ty, self.pointer(to.pointer), to.align));
            }
            Op::Settle(to) => {
                let ty = pointee(self.type_of(to.pointer));
                return no_value(memory.settle(ty, self.pointer(to.pointer), to.align));
            }
            Op::Memcpy { to, from, len } => {
                let (from, len) = (self.pointer(from), self.number(len) as u64);
                return no_value(memory.copy(self.pointer(to.pointer), from, len, to.align, false));
            }
            Op::Memset { to, byte, len } => {
                let (byte, len) = (self.number(byte) as u8, self.number(len) as u64);
                return no_value(memory.fill(self.pointer(to.pointer), byte, len, to.align));
            }
            Op::LifetimeEnd(pointer) => {
                let place = memory.locate(self.pointer(pointer))?;
                if place.offset != 0 || !self.allocas.remove(&place.base) {
                    return Err(memory.fault_at(Reason::BadLifetimeEnd, place));
                }
                memory.end(place.base);
                return Ok(None);
            }
            Op::VaStart(list) => return no_value(memory.va_start(self.pointer(list), self.variadic_area)),
            Op::TrapIf(condition, _) if self.number(condition) == 0 => return Ok(None),
            Op::TrapIf(_, ref text) => return Err(Reason::Explicit(text.clone()).into()),
            Op::Undef | Op::Call(..) | Op::TryCall(..) => {
                unreachable!("the verifier refuses `undef`, and the machine runs calls")
            }
        }))
    }

    /// Ends the current call instruction, which has returned.
    pub fn finish_call(&mut self, result: Option<Operand>) {
        match self.is_trying() {
            true => self.finish_try(result, None),
            false => self.finish_instruction(result),
        }
    }

    pub fn is_trying(&self) -> bool {
        matches!(self.instruction(), Some(Instruction { op: Op::TryCall(..), .. }))
    }

    /// Ends the current `try_call`, whose call has trapped.
    pub fn catch(&mut self, reason: &str, memory: &mut Memory) -> Result<(), Halt> {
        let mut outcome = Operand::from(true);
        if self.try_fields().types().last().is_some_and(Type::is_pointer) {
            outcome = self.alloca(reason.len() as u64 + 1, 1, memory)?;
            memory.bytes_mut(outcome.pointer().address).write(0, &[reason.as_bytes(), &[0]].concat());
        }
        self.finish_try(None, Some(outcome));
        Ok(())
    }

    fn try_fields(&self) -> &'a Fields {
        let tuple = self.instruction().and_then(|instruction| instruction.result);
        tuple.and_then(|tuple| self.type_of(tuple).fields()).expect("a verified `try_call` gives a tuple")
    }

    /// What is not given is zeros.
    fn finish_try(&mut self, result: Option<Operand>, outcome: Option<Operand>) {
        let (fields, tuple) =
            (self.try_fields(), self.instruction().and_then(|instruction| instruction.result));
        let mut bytes = Bytes::new(tuple.map_or(0, |tuple| size_of(self.type_of(tuple))) as usize, true);
        for (value, index) in [(result, 0), (outcome, fields.types().len() - 1)] {
            value.inspect(|value| {
                value.write(&fields.types()[index], &mut bytes, fields.offsets()[index] as usize)
            });
        }
        self.finish_instruction(Some(Operand::Aggregate(Arc::new(bytes))));
    }

    /// Loads a scalar, stores what `change` makes of it, and gives what was loaded.
    fn exchange(
        &self,
        ty: &Type,
        at: ir::Access,
        memory: &mut Memory,
        change: impl FnOnce(&Operand) -> Operand,
    ) -> Result<Operand, Halt> {
        let pointer = self.pointer(at.pointer);
        let old = match self.function.zero_unset {
            true => memory.load_zeroing(ty, pointer, at.align, false)?,
            false => memory.load(ty, pointer, at.align)?,
        };
        memory.store(ty, &change(&old), pointer, at.align).map(|()| old)
    }

    fn compare(&self, predicate: Predicate, a: ValueId, b: ValueId, memory: &Memory) -> Result<bool, Halt> {
        use IntPredicate::*;
        let ty = self.type_of(a);
        Ok(match predicate {
            Predicate::CmpFloat(predicate) => {
                float::holds(predicate.into(), ty, self.number(a), self.number(b))
            }
            Predicate::Fcmp(predicate) => float::holds(predicate, ty, self.number(a), self.number(b)),
            Predicate::Cmp(predicate) | Predicate::Icmp(predicate) => match predicate {
                _ if !ty.is_pointer() => {
                    integer::holds(predicate, integer::order(ty, self.number(a), self.number(b)))
                }
                Eq => memory.equal(self.pointer(a), self.pointer(b))?,
                Ne => !memory.equal(self.pointer(a), self.pointer(b))?,
                Slt | Sle | Sgt | Sge | Ult | Ule | Ugt | Uge => {
                    integer::holds(predicate, memory.difference(self.pointer(a), self.pointer(b))?.cmp(&0))
                }
            },
        })
    }

    /// Every allocation sits on 16 bytes or more, which covers each type's own alignment.
    fn alloca(&mut self, size: u64, align: u32, memory: &mut Memory) -> Result<Operand, Halt> {
        let request =
            Request { kind: Kind::Stack, size, align: align.into(), zeroed: false, site: Some(self.site) };
        let pointer = memory.allocate(request)?.ok_or(Reason::OutOfMemory)?;
        self.allocas.insert(pointer.address);
        Ok(Operand::Pointer(pointer))
    }

    /// The bytes by which each index of a `gep` moves the pointer; `None` where that exceeds 128 bits.
    fn steps(&self, base: ValueId, indices: &[ValueId]) -> impl Iterator<Item = Option<i128>> {
        let mut ty = self.type_of(base);
        indices.iter().map(move |&index| {
            let (index_type, bits) = (self.type_of(index), self.number(index));
            if let Type::Ptr(element) | Type::Array(element, _) = ty {
                ty = element;
                match size_of(element) {
                    0 => Some(0),
                    size if index_type.is_signed() => {
                        integer::signed(index_type, bits).checked_mul(size.into())
                    }
                    size => i128::try_from(bits).ok()?.checked_mul(size.into()),
                }
            } else {
                let offset;
                (ty, offset) = field(ty, bits as usize);
                Some(offset.into())
            }
        })
    }
}

fn pointee(ty: &Type) -> &Type {
    ty.pointee().expect("the verifier allows only a data pointer here")
}

/// The type and offset of a field.
fn field(ty: &Type, index: usize) -> (&Type, u64) {
    let fields = ty.fields().expect("the verifier allows only a struct or tuple here");
    (&fields.types()[index], fields.offsets()[index])
}

fn cast(op: CastOp, from: &Type, value: &Operand, to: &Type, memory: &Memory) -> Result<Operand, Reason> {
    use Operand::Number;
    if let Operand::Partial { bits, unset } = *value {
        let bits = if op == CastOp::Sext { integer::signed(from, bits) as u128 } else { bits };
        let unset = if op == CastOp::Sext { integer::signed(from, unset) as u128 } else { unset };
        return Ok(match to.is_pointer() {
            true => value.clone(),
            false => Operand::Partial { bits: integer::wrap(to, bits), unset: integer::wrap(to, unset) },
        });
    }
    Ok(match op {
        CastOp::Bitcast if *to == Type::F80 => Number(integer::wrap(to, value.number())),
        CastOp::Zext | CastOp::Bitcast | CastOp::PtrCast => value.clone(),
        CastOp::Sext => Number(integer::wrap(to, integer::signed(from, value.number()) as u128)),
        CastOp::Trunc => Number(integer::wrap(to, value.number())),
        CastOp::CheckedInt => Number(integer::convert(from, value.number(), to)?),
        CastOp::Fext | CastOp::Ftrunc => Number(float::convert(from, value.number(), to)),
        CastOp::ItofS | CastOp::ItofU => Number(float::from_integer(from, value.number(), to)),
        CastOp::FtoiS | CastOp::FtoiU => Number(float::to_integer(from, value.number(), to)?),
        CastOp::PtrToInt | CastOp::Address => Number(integer::wrap(to, value.pointer().address.into())),
        CastOp::IntToPtr => Operand::Pointer(Pointer::raw(integer::extend(from, value.number()) as u64)),
        CastOp::Regain => Operand::Pointer(memory.regain(value.number() as u64)),
    })
}
