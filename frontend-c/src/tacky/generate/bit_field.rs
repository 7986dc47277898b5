//! Bit-fields. Only the bytes that hold a field are touched, so its neighbours stay uninitialised.

use super::place::{Place, pieces};
use super::*;
use crate::check::types::{Basic, Bits};
use BinaryOperator::*;

impl Generator<'_, '_> {
    pub(super) fn load_bits(&mut self, place: Place, bits: Bits, pos: Pos) -> Result<Value> {
        let place = self.stabilize(place, pos);
        let parts =
            pieces(place, bits).map(|(piece, ..)| self.load(piece, pos)).collect::<Result<Vec<_>>>()?;
        let (unit, wide) = self.join(&parts, place, bits, pos);
        Ok(self.extract(unit, wide, bits, self.scalar(place.ty, pos)?, pos))
    }

    /// As [`Self::load_bits`], but a field that was never written gives an unset value.
    pub(super) fn move_bits(&mut self, place: Place, bits: Bits, pos: Pos) -> Result<Value> {
        let (place, ty) = (self.stabilize(place, pos), self.scalar(place.ty, pos)?);
        let parts = pieces(place, bits)
            .map(|(piece, ..)| self.load_partial(piece, pos))
            .collect::<Result<Vec<_>>>()?;
        let settled: Vec<_> = parts.iter().map(|&part| self.settled(part, pos)).collect();
        let (unit, wide) = self.join(&settled, place, bits, pos);
        let (field, result) = (self.extract(unit, wide, bits, ty, pos), self.scalar_scratch(ty, pos));
        self.emit(Instruction::Copy(field, result), pos);
        // Unset bytes hold zero. So where all are zero, the first can stand for the field, and brings its state.
        let end = self.label();
        self.emit(Instruction::JumpIfNotZero(unit, end), pos);
        if let Some(&first) = parts.first() {
            let byte = self.convert_scalar(first, Scalar::I8, pos);
            let zero = self.convert_scalar(byte, ty, pos);
            self.emit(Instruction::Copy(zero, result), pos);
        }
        self.emit(Instruction::Label(end), pos);
        Ok(Value::Partial(result, pos))
    }

    /// The values of a field's pieces as one integer, and its type.
    fn join(&mut self, parts: &[Value], place: Place, bits: Bits, pos: Pos) -> (Value, Scalar) {
        let wide = Scalar::unsigned(bits.span().max(4));
        let mut joined = None;
        for (&part, (.., offset)) in parts.iter().zip(pieces(place, bits)) {
            let part = self.convert_scalar(part, wide, pos);
            let part = self.shift(ShiftLeft, part, wide, 8 * offset as u32, pos);
            joined = Some(joined.map_or(part, |low| self.binary(BitwiseOr, low, part, wide, pos)));
        }
        (joined.unwrap_or(constant(wide, 0u8)), wide)
    }

    /// What a field holds after it is given `value`.
    pub(super) fn wrap_to_bits(&mut self, value: Value, ty: Scalar, width: u8, pos: Pos) -> Value {
        self.extract(value, Scalar::unsigned(ty.size().max(4).into()), Bits { shift: 0, width }, ty, pos)
    }

    fn extract(&mut self, unit: Value, wide: Scalar, bits: Bits, ty: Scalar, pos: Pos) -> Value {
        let wide = Basic::integer(wide.size(), ty.is_signed()).scalar().unwrap_or(wide);
        let (unit, unused) = (self.convert_scalar(unit, wide, pos), 8 * wide.size() - u32::from(bits.width));
        let topmost = self.shift(ShiftLeft, unit, wide, unused - u32::from(bits.shift), pos);
        let field = self.shift(ShiftRight, topmost, wide, unused, pos);
        self.convert_scalar(field, ty, pos)
    }

    pub(super) fn store_bits(&mut self, value: Value, place: Place, bits: Bits, pos: Pos) -> Result<()> {
        let (place, wide) = (self.stabilize(place, pos), Scalar::unsigned(bits.span().max(4)));
        let value = self.settled(value, pos);
        let value = self.convert_scalar(value, wide, pos);
        let shifted = self.shift(ShiftLeft, value, wide, bits.shift.into(), pos);
        let mask = u128::MAX >> (128 - bits.width) << bits.shift;
        for (piece, unit, offset) in pieces(place, bits) {
            let part = self.shift(ShiftRight, shifted, wide, 8 * offset as u32, pos);
            let (mut part, piece) = (self.convert_scalar(part, unit, pos), self.stabilize(piece, pos));
            let kept = Constant::new(unit, !(mask >> (8 * offset)));
            if !kept.is_zero() {
                self.settle(piece, pos)?;
                let old = self.load(piece, pos)?;
                let old = self.binary(BitwiseAnd, old, Value::Constant(kept), unit, pos);
                let new = self.binary(BitwiseAnd, part, constant(unit, !kept.bits()), unit, pos);
                part = self.binary(BitwiseOr, old, new, unit, pos);
            }
            self.store(part, piece, pos)?;
        }
        Ok(())
    }

    fn shift(&mut self, operator: BinaryOperator, value: Value, ty: Scalar, count: u32, pos: Pos) -> Value {
        if count == 0 { value } else { self.binary(operator, value, constant(ty, count), ty, pos) }
    }
}
