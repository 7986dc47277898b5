//! Atomic accesses. Each moves a *word*: an integer or a pointer, which may stand for a float or a record.

use ir::AtomicOp;

use super::place::Place;
use super::*;
use crate::check::atomic::OTHER_TYPES;

/// An object that is accessed atomically.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    at: Access,
    word: Scalar,
    pos: Pos,
}

impl Cell {
    /// Only an exchange takes so many bytes in one step.
    fn is_wide(self) -> bool {
        self.word.size() > 8
    }
}

impl Generator<'_, '_> {
    pub(super) fn cell_at(&mut self, pointer: ExprId, ordering: Ordering, pos: Pos) -> Result<Cell> {
        let ty = self.checked.types.pointee(self.checked.exprs[pointer].ty).unwrap_or(types::Type::VOID);
        self.value(pointer).and_then(|pointer| self.cell(Place::at(pointer, ty), ordering, pos))
    }

    fn word_type(&self, ty: types::Type, pos: Pos) -> Result<types::Type> {
        self.checked.types.atomic_word(ty).ok_or_else(|| Fault::unsupported(pos, OTHER_TYPES))
    }

    fn cell(&mut self, place: Place, ordering: Ordering, pos: Pos) -> Result<Cell> {
        let word = self.word_type(place.ty, pos).and_then(|word| self.scalar(word, pos))?;
        let pointer = self.address(place, pos);
        let pointer = self.snapshot(pointer);
        // An initialiser may have left padding unset.
        if place.ty.may_have_padding() && !place.ty.qualifiers.is_const {
            self.emit(Instruction::Settle(pointer, word), pos);
        }
        Ok(Cell { at: Access { pointer, align: word.size(), kind: AccessKind::Atomic(ordering) }, word, pos })
    }

    pub(super) fn load_word(&mut self, cell: Cell) -> Value {
        if cell.is_wide() {
            return self.swap_word_if(constant(cell.word, 0u8), constant(cell.word, 0u8), cell);
        }
        self.compute(cell.word, cell.pos, |to| Instruction::Load(cell.at, to))
    }

    pub(super) fn store_word(&mut self, value: Value, cell: Cell) {
        if !cell.is_wide() {
            return self.emit(Instruction::Store(value, cell.at), cell.pos);
        }
        self.emit(Instruction::Settle(cell.at.pointer, cell.word), cell.pos);
        self.change_word(AtomicOp::Xchg, value, cell);
    }

    pub(super) fn change_word(&mut self, op: AtomicOp, operand: Value, cell: Cell) -> Value {
        self.compute(cell.word, cell.pos, |to| Instruction::AtomicRmw(op, operand, cell.at, to))
    }

    pub(super) fn swap_word_if(&mut self, expected: Value, value: Value, cell: Cell) -> Value {
        self.compute(cell.word, cell.pos, |to| Instruction::AtomicCas([expected, value].into(), cell.at, to))
    }

    /// An integer, with zeros for its unset bytes.
    pub(super) fn load_settled(&mut self, place: Place, pos: Pos) -> Result<Value> {
        self.load_partial(place, pos).map(|value| self.settled(value, pos))
    }

    /// The same bits in another type.
    fn as_scalar(&mut self, value: Value, ty: Scalar, pos: Pos) -> Value {
        if self.body.type_of(value) == Type::Scalar(ty) {
            return value;
        }
        self.compute(ty, pos, |to| Instruction::Reinterpret(value, to))
    }

    /// The place itself, or a copy of it if it is an atomic record.
    pub(super) fn readable(&mut self, place: Place, pos: Pos) -> Result<Place> {
        if !place.ty.qualifiers.is_atomic || !place.ty.is_record() {
            return Ok(place);
        }
        let word = self.cell(place, Ordering::SeqCst, pos).map(|cell| self.load_word(cell))?;
        let copy = self.aggregate_scratch(place.ty, pos);
        self.store(word, self.word_in(copy, pos)?, pos).map(|()| copy)
    }

    fn word_in(&self, record: Place, pos: Pos) -> Result<Place> {
        let mut word = record.part(0, self.word_type(record.ty, pos)?);
        word.max_align = 1;
        Ok(word)
    }

    pub(super) fn load_atomic(&mut self, place: Place, pos: Pos) -> Result<Value> {
        if place.ty.is_record() {
            return self.readable(place, pos).and_then(|copy| self.load(copy, pos));
        }
        let word = self.cell(place, Ordering::SeqCst, pos).map(|cell| self.load_word(cell))?;
        Ok(self.as_scalar(word, self.scalar(place.ty, pos)?, pos))
    }

    pub(super) fn store_atomic(&mut self, value: Value, place: Place, pos: Pos) -> Result<()> {
        if place.ty.is_record() {
            let copy = self.aggregate_scratch(place.ty, pos);
            return self.store(value, copy, pos).and_then(|()| self.copy_to_atomic(copy, place, pos));
        }
        let cell = self.cell(place, Ordering::SeqCst, pos)?;
        let word = self.as_scalar(value, cell.word, pos);
        self.store_word(word, cell);
        Ok(())
    }

    pub(super) fn copy_to_atomic(&mut self, from: Place, to: Place, pos: Pos) -> Result<()> {
        let word = self.word_in(from, pos).and_then(|word| self.load_settled(word, pos))?;
        self.cell(to, Ordering::SeqCst, pos).map(|cell| self.store_word(word, cell))
    }

    /// Computes `result` from the value that is saved for `target`, until no other thread has come between.
    /// Gives the old and the new value.
    pub(super) fn update_atomically(
        &mut self,
        place: Place,
        target: ExprId,
        result: ExprId,
        pos: Pos,
    ) -> Result<[Value; 2]> {
        let (cell, again) = (self.cell(place, Ordering::SeqCst, pos)?, self.label());
        let (latest, first) = (self.scalar_scratch(cell.word, pos), self.load_word(cell));
        self.emit(Instruction::Copy(first, latest), pos);
        self.emit(Instruction::Label(again), pos);
        let expected = self.snapshot(Value::Var(latest, pos));
        let old = self.as_scalar(expected, self.scalar(place.ty, pos)?, pos);
        self.saved.insert(target, old);
        let new = self.value(result).map(|new| self.snapshot(new))?;
        let word = self.as_scalar(new, cell.word, pos);
        let found = self.swap_word_if(expected, word, cell);
        self.emit(Instruction::Copy(found, latest), pos);
        let has_failed = self.binary(BinaryOperator::NotEqual, found, expected, Scalar::I32, pos);
        self.emit(Instruction::JumpIfNotZero(has_failed, again), pos);
        // The exchange knows best what authority the old pointer had.
        Ok([if cell.word.is_pointer() { found } else { old }, new])
    }
}
