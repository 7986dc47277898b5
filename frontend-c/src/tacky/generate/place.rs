//! Where an lvalue is, and how it is read and written.

use super::*;
use crate::check::tree::{Content, ExprKind, Initializer};
use crate::check::types::{Basic, Bits};
use crate::support::ensure_stack;

/// A part of memory. Steps towards it are collected, so that one `AddPtr` can take them all.
#[derive(Clone, Copy)]
pub(super) struct Place {
    base: Base,
    index: Option<(Value, u64)>,
    pub offset: i64,
    pub ty: types::Type,
    pub bits: Option<Bits>,
    /// Less than the type's own alignment inside a packed struct.
    pub max_align: u32,
}

#[derive(Clone, Copy)]
enum Base {
    Variable(VariableId),
    Function(SymbolId),
    Pointer(Value),
}

impl Place {
    fn new(base: Base, ty: types::Type) -> Place {
        Place { base, index: None, offset: 0, ty, bits: None, max_align: u32::MAX }
    }

    pub fn of_variable(variable: VariableId, ty: types::Type) -> Place {
        Place::new(Base::Variable(variable), ty)
    }

    pub fn at(pointer: Value, ty: types::Type) -> Place {
        Place::new(Base::Pointer(pointer), ty)
    }

    /// Something of another type, that many bytes further on.
    pub fn part(self, offset: u64, ty: types::Type) -> Place {
        Place { offset: self.offset.wrapping_add(offset as i64), ty, bits: None, ..self }
    }

    pub fn function(self) -> Option<SymbolId> {
        if let Base::Function(symbol) = self.base { Some(symbol) } else { None }
    }
}

/// The bytes of a field as the fewest unsigned integers, each with its offset.
pub(super) fn pieces(whole: Place, bits: Bits) -> impl Iterator<Item = (Place, Scalar, u64)> {
    let sizes = [16, 8, 4, 2, 1].into_iter().filter(move |size| bits.span() & size != 0);
    sizes.map(move |size| {
        let offset = bits.span() & !(2 * size - 1);
        let ty = types::Type::from(Basic::integer(size as u32, false)).qualified(whole.ty.qualifiers);
        (Place { max_align: 1, ..whole.part(offset, ty) }, Scalar::unsigned(size), offset)
    })
}

impl Generator<'_, '_> {
    /// The place of an lvalue, or of any struct or union.
    pub(super) fn place(&mut self, id: ExprId) -> Result<Place> {
        ensure_stack(|| self.find_place(id))
    }

    fn find_place(&mut self, id: ExprId) -> Result<Place> {
        let tree::Expr { ref kind, ty, pos } = self.checked.exprs[id];
        Ok(match *kind {
            ExprKind::Object(object) => self.place_of_object(object, pos)?,
            ExprKind::Dereference(pointer) => Place { ty, ..self.pointee(pointer)? },
            ExprKind::Member(whole, member) => {
                let whole = self.place(whole)?;
                let is_packed = member.align < self.checked.types.align(ty);
                let max_align = if is_packed { whole.max_align.min(member.align) } else { whole.max_align };
                Place { bits: member.bits, max_align, ..whole.part(member.offset, ty) }
            }
            ExprKind::CompoundLiteral(object, ref initializer) => {
                self.initialize(object, initializer, pos)?
            }
            ExprKind::VaArg(list) => self.next_argument(list, ty, pos)?,
            ExprKind::Convert(operand) => self.place(operand)?,
            ExprKind::Saved(source) => Place::at(self.saved[&source], ty),
            ExprKind::Comma(first, second) => self.effects(first).and_then(|()| self.place(second))?,
            ExprKind::Let(first, second) => self.save(first).and_then(|()| self.place(second))?,
            ExprKind::Assign(target, source) => {
                let (source, target) = (self.place(source)?, self.place(target)?);
                if !target.ty.qualifiers.is_atomic {
                    return self.copy(source, target, pos).map(|()| target);
                }
                // Another thread may change the target before the result is read.
                let kept = self.aggregate_scratch(ty, pos);
                self.copy(source, kept, pos).and_then(|()| self.copy(kept, target, pos))?;
                kept
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                let chosen = self.scalar_scratch(Scalar::DataPointer, pos);
                self.choose(condition, [then, otherwise], pos, |generator, arm| {
                    let place = generator.place(arm).and_then(|place| generator.readable(place, pos))?;
                    let address = generator.address(place, pos);
                    generator.emit(Instruction::Copy(address, chosen), pos);
                    Ok(())
                })?;
                // The arms may be members of packed structs.
                Place { max_align: 1, ..Place::at(Value::Var(chosen, pos), ty) }
            }
            ExprKind::Statements(block, Some(result)) => {
                let kept = self.aggregate_scratch(ty, pos);
                self.block_then(block, |generator| {
                    generator.place(result).and_then(|it| generator.copy(it, kept, pos))
                })?;
                kept
            }
            ExprKind::Call(callee, ref arguments) => {
                let (result, kept) =
                    (self.call(callee, arguments, ty, pos)?, self.aggregate_scratch(ty, pos));
                self.store(result, kept, pos)?;
                kept
            }
            _ => fail!(pos, "this expression has no address"),
        })
    }

    pub(super) fn aggregate_scratch(&mut self, ty: types::Type, pos: Pos) -> Place {
        let layout = Type::Aggregate(self.symbols.layouts.layout(ty));
        Place::of_variable(
            self.body.scratch(layout, self.checked.types.align(ty).max(8), pos),
            ty.unqualified(),
        )
    }

    fn place_of_object(&mut self, id: ObjectId, pos: Pos) -> Result<Place> {
        let ty = self.checked.objects[id].ty;
        if ty.is_function() {
            return Ok(Place::new(Base::Function(self.symbols.id(id, pos)?), ty));
        }
        let variable = self.variable(id, pos)?;
        let is_indirect = self.checked.types.is_variable(ty);
        Ok(if is_indirect {
            Place::at(Value::Var(variable, pos), ty)
        } else {
            Place::of_variable(variable, ty)
        })
    }

    /// The place that a pointer expression points to. Its type is left to the caller.
    pub(super) fn pointee(&mut self, id: ExprId) -> Result<Place> {
        let tree::Expr { ref kind, ty, pos } = self.checked.exprs[id];
        let is_data_pointer = |ty| self.checked.types.scalar(ty) == Some(Scalar::DataPointer);
        match *kind {
            ExprKind::AddressOf(operand) => self.place(operand),
            ExprKind::Convert(operand)
                if is_data_pointer(ty) && is_data_pointer(self.checked.exprs[operand].ty) =>
            {
                ensure_stack(|| self.pointee(operand))
            }
            ExprKind::Offset(pointer, index, scale) => {
                let (mut place, index) = (ensure_stack(|| self.pointee(pointer))?, self.value(index)?);
                if let Value::Constant(steps) = index
                    && let Ok(offset) =
                        i64::try_from(i128::from(place.offset) + steps.integer() * i128::from(scale))
                {
                    return Ok(Place { offset, ..place });
                }
                if place.index.is_some() {
                    (place.base, place.offset) = (Base::Pointer(self.address(place, pos)), 0);
                }
                Ok(Place { index: Some((index, scale)), ..place })
            }
            _ => Ok(Place::at(self.value(id)?, ty)),
        }
    }

    pub(super) fn address(&mut self, place: Place, pos: Pos) -> Value {
        let pointer = match place.base {
            Base::Pointer(pointer) => pointer,
            Base::Variable(variable) => {
                self.compute(Scalar::DataPointer, pos, |to| Instruction::GetAddress(variable, to))
            }
            Base::Function(symbol) => {
                self.compute(Scalar::FunctionPointer, pos, |to| Instruction::GetFunction(symbol, to))
            }
        };
        let Place { index, offset, .. } = place;
        if index.is_none() && offset == 0 {
            return pointer;
        }
        let displacement = Displacement { pointer, index, offset };
        self.compute(Scalar::DataPointer, pos, |to| Instruction::AddPtr(displacement, to))
    }

    /// The variable that the place is, if it can be used without its address.
    pub(super) fn whole_variable(&self, place: Place) -> Option<VariableId> {
        let Place { base: Base::Variable(variable), index: None, offset: 0, bits: None, ty, .. } = place
        else {
            return None;
        };
        let has_type = self.body.variables[variable].ty == Type::Scalar(self.checked.types.scalar(ty)?);
        (has_type && !ty.qualifiers.is_volatile && !ty.qualifiers.is_atomic).then_some(variable)
    }

    /// Computes the address once, for a place that is both read and written.
    pub(super) fn stabilize(&mut self, place: Place, pos: Pos) -> Place {
        if self.whole_variable(place).is_some() {
            return place;
        }
        Place { base: Base::Pointer(self.address(place, pos)), index: None, offset: 0, ..place }
    }

    pub(super) fn access(&mut self, place: Place, pos: Pos) -> Access {
        let (ty, types) = (place.ty, &self.checked.types);
        let align = types.align(ty).min(types.align(ty.unqualified())).min(place.max_align);
        Access {
            pointer: self.address(place, pos),
            align,
            kind: if ty.qualifiers.is_volatile && ty.is_scalar() {
                AccessKind::Volatile
            } else {
                AccessKind::Plain
            },
        }
    }

    /// A variable is not read until an instruction uses the result; see [`Self::snapshot`].
    pub(super) fn load(&mut self, place: Place, pos: Pos) -> Result<Value> {
        let ty = self.symbols.layouts.value_type(place.ty, pos)?;
        if let Some(bits) = place.bits {
            return self.load_bits(place, bits, pos);
        } else if place.ty.qualifiers.is_atomic {
            return self.load_atomic(place, pos);
        } else if let Some(variable) = self.whole_variable(place) {
            return Ok(Value::Var(variable, pos));
        }
        let (from, result) = (self.access(place, pos), self.body.temporary(ty));
        self.emit(Instruction::Load(from, result), pos);
        Ok(Value::Var(result, pos))
    }

    pub(super) fn store(&mut self, value: Value, place: Place, pos: Pos) -> Result<()> {
        self.symbols.layouts.value_type(place.ty, pos)?;
        let instruction = match (place.bits, self.whole_variable(place)) {
            (Some(bits), _) => return self.store_bits(value, place, bits, pos),
            (_, Some(variable)) => Instruction::Copy(value, variable),
            _ if place.ty.qualifiers.is_atomic => return self.store_atomic(value, place, pos),
            _ => Instruction::Store(value, self.access(place, pos)),
        };
        self.emit(instruction, pos);
        Ok(())
    }

    /// Sets the unset bytes of an integer to zero.
    pub(super) fn settle(&mut self, place: Place, pos: Pos) -> Result<()> {
        if let Some(bits) = place.bits {
            return pieces(place, bits).try_for_each(|(piece, ..)| self.settle(piece, pos));
        }
        let (ty, address) = (self.scalar(place.ty, pos)?, self.address(place, pos));
        self.emit(Instruction::Settle(address, ty), pos);
        Ok(())
    }

    /// Copies as many bytes as the destination's type has.
    pub(super) fn copy(&mut self, from: Place, to: Place, pos: Pos) -> Result<()> {
        let from = self.readable(from, pos)?;
        if to.ty.qualifiers.is_atomic {
            return self.copy_to_atomic(from, to, pos);
        }
        let may_overlap =
            !matches!((from.base, to.base), (Base::Variable(one), Base::Variable(other)) if one != other);
        let len = self.checked.types.size(to.ty).unwrap_or(0);
        let is_volatile = from.ty.qualifiers.is_volatile || to.ty.qualifiers.is_volatile;
        let (from, to) = (self.address(from, pos), self.address(to, pos));
        self.emit(Instruction::CopyMemory { from, to, len, may_overlap }, pos);
        // Only scalars have volatile instructions. This fence takes no code, and says that others may see the copy.
        if is_volatile {
            self.emit(Instruction::Fence(ir::Ordering::AcqRel), pos);
        }
        Ok(())
    }

    fn zero(&mut self, place: Place, pos: Pos) {
        let address = self.address(place, pos);
        self.emit(Instruction::ZeroMemory(address, self.checked.types.size(place.ty).unwrap_or(0)), pos);
    }

    pub(super) fn initialize(&mut self, id: ObjectId, initializer: &Initializer, pos: Pos) -> Result<Place> {
        let whole = self.place_of_object(id, pos)?;
        let align = self.symbols.layouts.object_align(&self.checked.objects[id]);
        if initializer.has_gaps {
            self.zero(whole, pos);
        }
        let mut reached = 0;
        for write in &initializer.writes {
            let max_align = 1 << (write.offset | u64::from(align)).trailing_zeros();
            let mut part = Place { bits: write.bits, max_align, ..whole.part(write.offset, write.ty) };
            // No other thread knows the object yet.
            part.ty.qualifiers.is_atomic = false;
            let is_zero_already = initializer.has_gaps && write.offset >= reached;
            reached = reached.max(write.offset + self.checked.types.size(write.ty).unwrap_or(0));
            match write.content {
                Content::Zero => self.zero(part, pos),
                Content::Text(literal) => {
                    self.place_of_object(literal, pos).and_then(|text| self.copy(text, part, pos))?
                }
                Content::Value(value) if write.ty.is_record() => {
                    let source = self.place(value)?;
                    self.copy(source, part, self.checked.exprs[value].pos)?;
                }
                Content::Value(value) => match self.stored_value(value, write.ty)? {
                    Value::Constant(zero) if is_zero_already && zero.bits() == 0 => {}
                    value => self.store(value, part, pos)?,
                },
            }
        }
        Ok(whole)
    }
}
