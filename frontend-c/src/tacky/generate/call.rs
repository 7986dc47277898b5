//! Calls, and the arguments after `...`.

use super::expression::void_value;
use super::passing::{Class, Passing};
use super::place::Place;
use super::*;
use crate::check::tree::ExprKind;
use crate::check::types::Basic;

/// A field of a `va_list` that counts through one kind of saved register.
struct SavedRegisters {
    class: Class,
    field: u64,
    stride: u32,
    end: u32,
}

const SAVED_REGISTERS: [SavedRegisters; 2] = [
    SavedRegisters { class: Class::Integer, field: 0, stride: 8, end: 48 },
    SavedRegisters { class: Class::Sse, field: 4, stride: 16, end: 176 },
];
const OVERFLOW_AREA: u64 = 8;
const SAVE_AREA: u64 = 16;

impl Generator<'_, '_> {
    /// C leaves the order of the arguments open. They are evaluated from the right, as gcc does it.
    pub(super) fn call(
        &mut self,
        callee: ExprId,
        given: &[ExprId],
        ty: types::Type,
        pos: Pos,
    ) -> Result<Value> {
        let types = &self.checked.types;
        let signature = types.pointee(self.checked.exprs[callee].ty).and_then(|ty| types.signature(ty));
        let variadic_after = signature.filter(|it| it.is_variadic).map(|it| it.parameters.len());
        let target = self.pointee(callee)?;
        let callee = match target.function() {
            Some(symbol) => Callee::Direct(symbol),
            None => {
                let pointer = self.address(target, pos);
                Callee::Indirect(self.snapshot(pointer))
            }
        };
        let is_leaf =
            |&id: &ExprId| matches!(self.checked.exprs[id].kind, ExprKind::Constant(_) | ExprKind::Object(_));
        let leaves = given.iter().take_while(|id| is_leaf(id)).count();
        let mut arguments = Vec::with_capacity(given.len());
        for (position, &argument) in given.iter().enumerate().rev() {
            let value = self.value(argument)?;
            arguments.push(if position > leaves { self.snapshot(value) } else { value });
        }
        arguments.reverse();
        let result = (!ty.is_void()).then(|| self.symbols.layouts.value_type(ty, pos)).transpose()?;
        let result = result.map(|ty| self.body.temporary(ty));
        self.emit(Instruction::FunCall(Box::new(Call { callee, arguments, variadic_after, result })), pos);
        Ok(result.map_or(void_value(), |result| Value::Var(result, pos)))
    }

    /// `va_arg`, by the algorithm of the System V ABI.
    pub(super) fn next_argument(&mut self, list: ExprId, ty: types::Type, pos: Pos) -> Result<Place> {
        self.symbols.layouts.value_type(ty, pos)?;
        let pointer_type = self.checked.exprs[list].ty.unqualified();
        let list = self.value(list).map(|list| Place::at(self.snapshot(list), pointer_type))?;
        let (found, on_stack, end) =
            (self.scalar_scratch(Scalar::DataPointer, pos), self.label(), self.label());
        if let Passing::Registers(classes) = self.symbols.layouts.passing(ty, pos)? {
            let address = self.argument_in_registers(list, ty, &classes, on_stack, pos)?;
            self.emit(Instruction::Copy(address, found), pos);
            self.emit(Instruction::Jump(end), pos);
        }
        self.emit(Instruction::Label(on_stack), pos);
        let field = list.part(OVERFLOW_AREA, pointer_type);
        let mut address = self.load(field, pos)?;
        let align = self.checked.types.align(ty.unqualified());
        if align > 8 {
            let number = self.convert_scalar(address, Scalar::U64, pos);
            let negated =
                self.compute(Scalar::U64, pos, |to| Instruction::Unary(UnaryOperator::Negate, number, to));
            let padding = self.binary(
                BinaryOperator::BitwiseAnd,
                negated,
                constant(Scalar::U64, align - 1),
                Scalar::U64,
                pos,
            );
            address = self.moved(address, padding, pos);
        }
        let size = self.checked.types.size(ty).unwrap_or(0).next_multiple_of(8);
        let next = self.moved(address, constant(Scalar::U64, size), pos);
        self.store(next, field, pos)?;
        self.emit(Instruction::Copy(address, found), pos);
        self.emit(Instruction::Label(end), pos);
        let mut argument = Place::at(Value::Var(found, pos), ty);
        argument.max_align = 8;
        Ok(argument)
    }

    /// Gives the argument's address, or jumps to `on_stack` if the registers had no room for it.
    fn argument_in_registers(
        &mut self,
        list: Place,
        ty: types::Type,
        classes: &[Class],
        on_stack: Label,
        pos: Pos,
    ) -> Result<Value> {
        let counter = |registers: &SavedRegisters| list.part(registers.field, Basic::UnsignedInt.into());
        for registers in SAVED_REGISTERS.iter().filter(|registers| classes.contains(&registers.class)) {
            let needed = classes.iter().filter(|&&class| class == registers.class).count() as u32;
            let (used, most) =
                (self.load(counter(registers), pos)?, registers.end - needed * registers.stride);
            let is_full =
                self.binary(BinaryOperator::GreaterThan, used, constant(Scalar::U32, most), Scalar::I32, pos);
            self.emit(Instruction::JumpIfNotZero(is_full, on_stack), pos);
        }
        let mut addresses = Vec::new();
        for registers in classes.iter().flat_map(|&class| SAVED_REGISTERS.iter().find(|it| it.class == class))
        {
            let (area, used) =
                (self.load(list.part(SAVE_AREA, list.ty), pos)?, self.load(counter(registers), pos)?);
            addresses.push(self.moved(area, used, pos));
            let next = self.binary(
                BinaryOperator::Add,
                used,
                constant(Scalar::U32, registers.stride),
                Scalar::U32,
                pos,
            );
            self.store(next, counter(registers), pos)?;
        }
        let size = self.checked.types.size(ty).unwrap_or(0);
        if let [only] = addresses[..]
            && size <= 8
        {
            return Ok(only);
        }
        let joined = self.aggregate_scratch(ty, pos);
        for (from, offset) in addresses.into_iter().zip([0, 8]) {
            let (to, len) = (self.address(joined.part(offset, ty), pos), (size - offset).min(8));
            self.emit(Instruction::CopyMemory { from, to, len, may_overlap: false }, pos);
        }
        Ok(self.address(joined, pos))
    }

    fn moved(&mut self, pointer: Value, bytes: Value, pos: Pos) -> Value {
        let displacement = Displacement { pointer, index: Some((bytes, 1)), offset: 0 };
        self.compute(Scalar::DataPointer, pos, |to| Instruction::AddPtr(displacement, to))
    }
}
