//! GNU's built-in atomic operations, on which `<stdatomic.h>` is built.

use ir::{AtomicOp, Ordering};

use super::Checker;
use super::tree::{ExprId, ExprKind};
use super::types::{Basic, Qualifiers, Type};
use crate::Pos;
use crate::error::{Fault, Result, fail};
use crate::scalar::{BinaryOperator, UnaryOperator};

/// What is refused of a type that has no [`super::types::Types::atomic_word`].
pub(crate) const OTHER_TYPES: &str = "atomic accesses of a size other than 1, 2, 4, 8 or 16 bytes";

/// The operators that an atomic instruction can apply.
const OPERATORS: [(AtomicOp, BinaryOperator); 5] = [
    (AtomicOp::Add, BinaryOperator::Add),
    (AtomicOp::Sub, BinaryOperator::Subtract),
    (AtomicOp::And, BinaryOperator::BitwiseAnd),
    (AtomicOp::Or, BinaryOperator::BitwiseOr),
    (AtomicOp::Xor, BinaryOperator::BitwiseXor),
];

/// An object that is accessed atomically.
#[derive(Clone, Copy)]
struct Cell {
    pointer: ExprId,
    /// The integer or pointer type in which its value is moved.
    word: Type,
    ordering: Ordering,
    pos: Pos,
}

impl Checker<'_> {
    /// Expands a call of a function whose name starts with `__atomic_` or `__sync_`.
    pub(super) fn atomic(&mut self, name: &str, arguments: &[ExprId], pos: Pos) -> Result<ExprId> {
        let mut arguments = arguments.to_vec();
        // A suffix such as `_4` names the form for one size.
        let sized = name.rsplit_once('_').and_then(|(stem, size)| match size.parse() {
            Ok(size @ (1 | 2 | 4 | 8 | 16)) => Some((stem, Basic::integer(size, false))),
            _ => None,
        });
        if let Some(((_, word), pointer)) = sized.zip(arguments.first_mut()) {
            *pointer = self.pointing_to(*pointer, word.into());
        }
        let stem = sized.map_or(name, |(stem, _)| stem);
        let expanded = match stem.strip_prefix("__atomic_") {
            Some(stem @ ("load" | "store" | "exchange" | "compare_exchange")) if sized.is_some() => {
                self.ordered(&format!("{stem}_n"), &arguments, pos)
            }
            Some(stem) => self.ordered(stem, &arguments, pos),
            None => self.synchronized(stem.trim_start_matches("__sync_"), &arguments, pos),
        };
        match expanded {
            Ok(Some(expanded)) => Ok(expanded),
            Ok(None) => {
                fail!(pos, "there is no built-in function `{name}` with {} arguments", arguments.len())
            }
            // A header may hold this in a function that nothing calls.
            Err(fault) if fault.message == Fault::unsupported(pos, OTHER_TYPES).message => {
                Ok(self.add(ExprKind::Unsupported(OTHER_TYPES), Type::INT, pos))
            }
            Err(fault) => Err(fault),
        }
    }

    /// `__atomic_NAME`
    fn ordered(&mut self, name: &str, arguments: &[ExprId], pos: Pos) -> Result<Option<ExprId>> {
        let (expanded, modes) = match (name, arguments) {
            ("thread_fence" | "signal_fence", &[order]) => {
                let fence = match self.ordering(order) {
                    Ordering::Relaxed => return Ok(Some(self.convert(order, Type::VOID))),
                    // A handler runs on the same processor, so only the compiler must keep the order.
                    Ordering::SeqCst if name == "signal_fence" => Ordering::AcqRel,
                    ordering => ordering,
                };
                (self.add(ExprKind::Fence(fence), Type::VOID, pos), arguments)
            }
            ("always_lock_free" | "is_lock_free", &[size, _]) => (self.is_lock_free(size, pos)?, &[][..]),
            ("compare_exchange" | "compare_exchange_n", &[pointer, expected, mut value, _, _, _]) => {
                let cell = self.cell(pointer, Ordering::SeqCst, pos)?;
                if name == "compare_exchange" {
                    value = self.read_word(cell, value)?;
                }
                (self.compare_exchange(cell, expected, value)?, &arguments[3..])
            }
            ("test_and_set" | "clear", &[pointer, order]) => {
                let pointer = self.pointing_to(pointer, Basic::UnsignedChar.into());
                let cell = self.cell(pointer, self.ordering(order), pos)?;
                let value = self.integer((name != "clear").into(), Basic::UnsignedChar, pos);
                let expanded = match name {
                    "clear" => self.atomic_store(cell, value)?,
                    _ => self
                        .fetch(AtomicOp::Xchg, cell, value, true)
                        .map(|old| self.convert(old, Basic::Bool.into()))?,
                };
                (expanded, &arguments[1..])
            }
            (_, &[pointer, ref operands @ .., order]) => {
                let cell = self.cell(pointer, self.ordering(order), pos)?;
                let Some(expanded) = self.access(name, cell, operands)? else { return Ok(None) };
                (expanded, &arguments[arguments.len() - 1..])
            }
            _ => return Ok(None),
        };
        Ok(Some(modes.iter().fold(expanded, |rest, &mode| match self.unit.evaluate(mode) {
            Some(_) => rest,
            None => self.comma(mode, rest),
        })))
    }

    /// `__atomic_NAME(pointer, OPERANDS, order)`
    fn access(&mut self, name: &str, cell: Cell, operands: &[ExprId]) -> Result<Option<ExprId>> {
        Ok(Some(match (name, operands) {
            ("load_n", []) => self.atomic_load(cell),
            ("load", &[result]) => {
                let value = self.atomic_load(cell);
                self.write_word(cell, result, value)?
            }
            ("store_n", &[value]) => self.atomic_store(cell, value)?,
            ("store", &[source]) => {
                self.read_word(cell, source).and_then(|value| self.atomic_store(cell, value))?
            }
            ("exchange_n", &[value]) => self.fetch(AtomicOp::Xchg, cell, value, true)?,
            ("exchange", &[source, result]) => {
                let value = self.read_word(cell, source)?;
                self.fetch(AtomicOp::Xchg, cell, value, true)
                    .and_then(|old| self.write_word(cell, result, old))?
            }
            (_, &[operand]) if let Some((op, gives_old)) = arithmetic(name, "_") => {
                self.fetch(op, cell, operand, gives_old)?
            }
            _ => return Ok(None),
        }))
    }

    /// `__sync_NAME`, which ignores further arguments.
    fn synchronized(&mut self, name: &str, arguments: &[ExprId], pos: Pos) -> Result<Option<ExprId>> {
        let &[pointer, ref operands @ ..] = arguments else {
            return Ok(
                (name == "synchronize").then(|| self.add(ExprKind::Fence(Ordering::SeqCst), Type::VOID, pos))
            );
        };
        let cell = self.cell(pointer, Ordering::SeqCst, pos)?;
        Ok(Some(match (name, operands) {
            ("lock_release", _) => {
                let zero = self.integer(0, Basic::Int, pos);
                self.atomic_store(Cell { ordering: Ordering::Release, ..cell }, zero)?
            }
            ("lock_test_and_set", &[value, ..]) => self.fetch(AtomicOp::Xchg, cell, value, true)?,
            ("val_compare_and_swap", &[expected, value, ..]) => self.swap_if(cell, expected, value)?,
            ("bool_compare_and_swap", &[expected, value, ..]) => {
                let expected = self.cast(expected, cell.word, pos)?;
                let swapped = self.with_saved(expected, |it, expected| {
                    let old = it.swap_if(cell, expected, value)?;
                    it.binary(BinaryOperator::Equal, old, expected, pos)
                })?;
                self.convert(swapped, Basic::Bool.into())
            }
            (_, &[operand, ..]) if let Some((op, gives_old)) = arithmetic(name, "_and_") => {
                self.fetch(op, cell, operand, gives_old)?
            }
            _ => return Ok(None),
        }))
    }

    /// The compound assignment of an atomic integer, if one instruction can make it.
    pub(super) fn update_in_one_step(
        &mut self,
        operator: BinaryOperator,
        target: ExprId,
        operand: ExprId,
        gives_old: bool,
        pos: Pos,
    ) -> Result<Option<ExprId>> {
        let ty = self.type_of(target);
        let fits = ty.qualifiers.is_atomic
            && ty.is_integer()
            && !ty.is(Basic::Bool)
            && self.type_of(operand).is_integer();
        let Some((op, _)) = OPERATORS.into_iter().find(|row| fits && row.1 == operator) else {
            return Ok(None);
        };
        let pointer = self.unit.types.pointer_to(ty);
        let pointer = self.add(ExprKind::AddressOf(target), pointer, pos);
        let cell = self.cell(pointer, Ordering::SeqCst, pos)?;
        self.fetch(op, cell, operand, gives_old).map(Some)
    }

    /// An order that is not a known constant counts as the strongest, as in gcc.
    fn ordering(&self, order: ExprId) -> Ordering {
        match self.unit.evaluate_number(order).map(|order| order.bits()) {
            Some(0) => Ordering::Relaxed,
            Some(1 | 2) => Ordering::Acquire,
            Some(3) => Ordering::Release,
            Some(4) => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        }
    }

    /// gcc leaves 16 bytes to a library, which may lock, and programs expect that answer.
    fn is_lock_free(&mut self, size: ExprId, pos: Pos) -> Result<ExprId> {
        let size = self.convert_as_if_assigned(size, Type::SIZE)?;
        let is_free = self.with_saved(size, |it, size| {
            let none = it.integer(0, Basic::Int, pos);
            [1, 2, 4, 8].into_iter().try_fold(none, |any, known| {
                let known = it.integer(known, Basic::UnsignedLong, pos);
                let is_known = it.binary(BinaryOperator::Equal, size, known, pos)?;
                it.binary(BinaryOperator::BitwiseOr, any, is_known, pos)
            })
        })?;
        Ok(self.convert(is_free, Basic::Bool.into()))
    }

    fn cell(&mut self, pointer: ExprId, ordering: Ordering, pos: Pos) -> Result<Cell> {
        let object = self.dereference(pointer, pos)?;
        let word = self.unit.types.atomic_word(self.type_of(object));
        Ok(Cell { pointer, word: word.ok_or_else(|| Fault::unsupported(pos, OTHER_TYPES))?, ordering, pos })
    }

    /// Leaves what is no pointer as it is, for its use to be refused.
    fn pointing_to(&mut self, pointer: ExprId, pointee: Type) -> ExprId {
        let ty = self.unit.types.pointer_to(pointee);
        if self.type_of(pointer).is_pointer() { self.convert(pointer, ty) } else { pointer }
    }

    /// The lvalue through which a value for the cell is passed.
    fn word_at(&mut self, cell: Cell, pointer: ExprId) -> Result<ExprId> {
        let pointer = self.pointing_to(pointer, Type { align_log: Some(0), ..cell.word });
        self.dereference(pointer, cell.pos)
    }

    /// Padding may be unset.
    fn read_word(&mut self, cell: Cell, pointer: ExprId) -> Result<ExprId> {
        let is_padded =
            self.unit.types.pointee(self.type_of(cell.pointer)).is_none_or(Type::may_have_padding);
        let word = self.word_at(cell, pointer)?;
        Ok(if is_padded { self.add(ExprKind::Settled(word), cell.word, cell.pos) } else { word })
    }

    fn write_word(&mut self, cell: Cell, pointer: ExprId, value: ExprId) -> Result<ExprId> {
        let target = self.word_at(cell, pointer)?;
        self.assign(target, value, cell.pos).map(|assignment| self.convert(assignment, Type::VOID))
    }

    fn atomic_load(&mut self, cell: Cell) -> ExprId {
        let ordering = match cell.ordering {
            Ordering::Release | Ordering::AcqRel => Ordering::SeqCst,
            ordering => ordering,
        };
        self.add(ExprKind::AtomicLoad(cell.pointer, ordering), cell.word, cell.pos)
    }

    /// gcc casts the operands here and below, so it takes an integer for a pointer too.
    fn atomic_store(&mut self, cell: Cell, value: ExprId) -> Result<ExprId> {
        let ordering = match cell.ordering {
            Ordering::Acquire | Ordering::AcqRel => Ordering::SeqCst,
            ordering => ordering,
        };
        let value = self.cast(value, cell.word, cell.pos)?;
        Ok(self.add(ExprKind::AtomicStore(cell.pointer, value, ordering), Type::VOID, cell.pos))
    }

    fn swap_if(&mut self, cell: Cell, expected: ExprId, value: ExprId) -> Result<ExprId> {
        let (expected, value) =
            (self.cast(expected, cell.word, cell.pos)?, self.cast(value, cell.word, cell.pos)?);
        Ok(self.add(ExprKind::AtomicCas([cell.pointer, expected, value], cell.ordering), cell.word, cell.pos))
    }

    /// Writes to `*expected` only on failure: after a success, another thread may own it.
    fn compare_exchange(&mut self, cell: Cell, expected: ExprId, value: ExprId) -> Result<ExprId> {
        let (pos, value) = (cell.pos, self.cast(value, cell.word, cell.pos)?);
        let swapped = self.with_saved(value, |it, value| {
            it.with_saved(expected, |it, place| {
                let expected = it.read_word(cell, place)?;
                it.with_saved(expected, |it, expected| {
                    let old = it.swap_if(cell, expected, value)?;
                    it.with_saved(old, |it, old| {
                        let is_same = it.binary(BinaryOperator::Equal, old, expected, pos)?;
                        let [no, yes] = [0, 1].map(|truth| it.integer(truth, Basic::Int, pos));
                        let failure = it.write_word(cell, place, old).map(|update| it.comma(update, no))?;
                        it.conditional(is_same, yes, failure, pos)
                    })
                })
            })
        })?;
        Ok(self.convert(swapped, Basic::Bool.into()))
    }

    /// Changes the cell, and gives its old or its new value.
    fn fetch(&mut self, op: AtomicOp, cell: Cell, operand: ExprId, gives_old: bool) -> Result<ExprId> {
        let (Cell { pointer, word, ordering, pos }, operator) =
            (cell, OPERATORS.into_iter().find(|row| row.0 == op));
        let operator = operator.map_or(BinaryOperator::BitwiseAnd, |row| row.1);
        if op != AtomicOp::Xchg && word.is_pointer() {
            return self
                .fetch_pointer(op, operator, cell, operand, gives_old)
                .map(|it| self.convert(it, word));
        } else if op != AtomicOp::Xchg
            && self
                .unit
                .types
                .pointee(self.type_of(pointer))
                .is_none_or(|ty| !ty.is_integer() || ty.is(Basic::Bool))
        {
            fail!(pos, "atomic arithmetic needs a pointer to an integer or a pointer");
        }
        let operand = self.cast(operand, word, pos)?;
        if gives_old {
            return Ok(self.add(ExprKind::AtomicRmw(op, pointer, operand, ordering), word, pos));
        }
        self.with_saved(operand, |it, operand| {
            let old = it.add(ExprKind::AtomicRmw(op, pointer, operand, ordering), word, pos);
            let mut new = it.binary(operator, old, operand, pos)?;
            if op == AtomicOp::Nand {
                new = it.unary(Some(UnaryOperator::Complement), new, pos)?;
            }
            Ok(it.convert(new, word))
        })
    }

    /// A sum keeps its authority, and counts in bytes, as in gcc. Other results are integers that regain one.
    fn fetch_pointer(
        &mut self,
        op: AtomicOp,
        operator: BinaryOperator,
        cell: Cell,
        operand: ExprId,
        gives_old: bool,
    ) -> Result<ExprId> {
        let operand = self.cast(operand, Type::LONG, cell.pos)?;
        if !matches!(op, AtomicOp::Add | AtomicOp::Sub) {
            let pointer = self.pointing_to(cell.pointer, Type::SIZE);
            return self.fetch(op, Cell { pointer, word: Type::SIZE, ..cell }, operand, gives_old);
        }
        let bytes = self.unit.types.pointer_to(Basic::Char.into());
        let pointer = self
            .pointing_to(cell.pointer, bytes.qualified(Qualifiers { is_atomic: true, ..Default::default() }));
        let target = self.dereference(pointer, cell.pos)?;
        self.update(operator, target, operand, gives_old, cell.pos)
    }
}

/// The operation in a name such as `fetch_add` or `add_fetch`, and whether it gives the old value.
fn arithmetic(name: &str, joint: &str) -> Option<(AtomicOp, bool)> {
    let fetches_first = name.strip_prefix("fetch").and_then(|rest| rest.strip_prefix(joint));
    let word = fetches_first.or_else(|| name.strip_suffix("fetch")?.strip_suffix(joint))?;
    AtomicOp::from_word(word).filter(|&op| op != AtomicOp::Xchg).map(|op| (op, fetches_first.is_some()))
}
