//! Flattens an initialiser, with its designators and missing braces, into a list of writes.

use rustc_hash::FxHashMap;

use super::Checker;
use super::tree::{Content, ExprId, ExprKind, Initializer, ObjectId, Storage, Write};
use super::types::{Bits, Kind, Length, Type};
use crate::Pos;
use crate::error::{Fault, Result, fail};
use crate::parse::ast::{self, Designator};
use crate::support::ensure_stack;

/// How many writes the ranges of one initialiser may expand to.
const MAX_WRITES: u64 = 1 << 24;

/// The object that is initialised, or a part of it.
#[derive(Clone, Copy)]
struct Part {
    offset: u64,
    ty: Type,
    bits: Option<Bits>,
}

/// An aggregate, and the element or member of it that comes next.
#[derive(Clone, Copy)]
struct Cursor {
    whole: Part,
    next: u64,
}

#[derive(Default)]
struct Progress {
    result: Initializer,
    /// The end of the furthest write.
    reached: u64,
    /// The member that each union, known by its offset and type, was given last.
    chosen: FxHashMap<(u64, Kind), u64>,
}

impl Checker<'_> {
    /// Checks an object's initialiser, and gives an array of unknown length its length.
    pub(super) fn initializer(&mut self, object: ObjectId, id: ast::InitializerId) -> Result<Initializer> {
        let (mut ty, pos) = (self.unit.objects[object].ty, self.unit.objects[object].pos);
        let is_static = self.unit.objects[object].storage.is_static();
        if self.unit.types.is_variable(ty) {
            fail!(pos, "a variable-length array cannot have an initialiser");
        } else if !ty.is_array() && !self.unit.types.is_complete(ty) {
            fail!(pos, "cannot initialise the incomplete type {}", self.show(ty));
        }
        let (whole, mut progress) = (Part { offset: 0, ty, bits: None }, Progress::default());
        progress.result.writes.reserve_exact(1);
        let outer = std::mem::replace(&mut self.in_static_initializer, is_static);
        let length = match &self.ast.initializers[id] {
            ast::Initializer::List(pos, entries) => self.braces(whole, *pos, entries, &mut progress)?,
            ast::Initializer::Expr(value) => {
                let value = self.expression(*value)?;
                self.write_value(whole, value, &mut progress)?
            }
        };
        self.in_static_initializer = outer;
        if let Some((element, Length::Unknown)) = self.unit.types.array(ty) {
            ty = self.array_type(element, Length::Known(length), pos)?;
            self.unit.objects[object].ty = ty;
        }
        let size = self.unit.types.size(ty).unwrap_or(0);
        if progress.reached > size && !is_static {
            fail!(pos, "only a static object can give its flexible array member elements");
        }
        progress.result.has_gaps |= progress.reached < size;
        if is_static { Ok(progress.result) } else { self.gather_constants(progress.result, size, pos) }
    }

    fn write(&self, part: Part, content: Content, progress: &mut Progress) {
        let Part { offset, ty, bits } = part;
        progress.result.has_gaps |= offset > progress.reached || bits.is_some();
        let len = bits.map_or_else(|| self.unit.types.size(ty).unwrap_or(0), Bits::span);
        progress.reached = progress.reached.max(offset.saturating_add(len));
        progress.result.writes.push(Write { offset, ty, bits, content });
    }

    /// Undoes what earlier entries gave the part.
    fn reset(&self, part: Part, progress: &mut Progress) {
        if part.offset < progress.reached && part.bits.is_none() {
            self.write(part, Content::Zero, progress);
        }
    }

    /// The string literal that `value` is, if `ty` is an array of integers, which it then stands for as a whole.
    fn string_literal_for(&self, ty: Type, value: ExprId) -> Option<ObjectId> {
        let ExprKind::Object(literal) = self.unit.exprs[value].kind else { return None };
        let holds_integers = self.unit.types.array(ty)?.0.is_integer();
        (holds_integers && self.unit.objects[literal].storage == Storage::StringLiteral).then_some(literal)
    }

    /// Initialises a whole part from one expression. Gives the length that a string would give an array.
    fn write_value(&mut self, part: Part, value: ExprId, progress: &mut Progress) -> Result<u64> {
        let pos = self.pos_of(value);
        let Some((element, length)) = self.unit.types.array(part.ty) else {
            let value = self.decay(value)?;
            let value = self.convert_as_if_assigned(value, part.ty)?;
            self.write(part, Content::Value(value), progress);
            return Ok(1);
        };
        let literal = self.string_literal_for(part.ty, value).zip(self.unit.types.array(self.type_of(value)));
        let fits = |unit| self.unit.types.size(unit) == self.unit.types.size(element);
        let Some((literal, (_, Length::Known(units)))) = literal.filter(|&(_, (unit, _))| fits(unit)) else {
            fail!(pos, "cannot initialise {} from {}", self.show(part.ty), self.show(self.type_of(value)));
        };
        let room = if let Length::Known(room) = length { room } else { units };
        if units - 1 > room {
            self.ast
                .dialect
                .extension(pos, || format!("the string is too long for {}", self.show(part.ty)))?;
        }
        self.reset(part, progress);
        let ty = self.unit.types.array_of(element, Length::Known(units.min(room)));
        self.write(Part { ty, ..part }, Content::Text(literal), progress);
        Ok(units)
    }

    /// Initialises a part from a list. Gives the length that the list would give an array.
    fn braces(
        &mut self,
        whole: Part,
        pos: Pos,
        entries: &[(Vec<Designator>, ast::InitializerId)],
        progress: &mut Progress,
    ) -> Result<u64> {
        if let Kind::Unsupported(unsupported) = whole.ty.kind {
            return Err(Fault::unsupported(pos, unsupported.feature()));
        }
        self.reset(whole, progress);
        let mut cursors = vec![Cursor { whole, next: 0 }];
        let mut length = 0;
        for (designators, entry) in entries {
            let ranges = self.designate(designators, &mut cursors, progress)?;
            let (value, pos) = match self.ast.initializers[*entry] {
                ast::Initializer::Expr(value) => (Some(self.expression(value)?), self.ast.exprs[value].pos),
                ast::Initializer::List(pos, _) => (None, pos),
            };
            if let Some(value) = value
                && entries.len() == 1
                && designators.is_empty()
                && self.string_literal_for(whole.ty, value).is_some()
            {
                return self.write_value(whole, value, progress);
            }
            let Some(part) = self.seek(&mut cursors, value) else {
                self.ast.dialect.extension(pos, || format!("too many values for {}", self.show(whole.ty)))?;
                continue;
            };
            let first_write = progress.result.writes.len();
            match (&self.ast.initializers[*entry], value) {
                (ast::Initializer::List(_, inner), _) => {
                    ensure_stack(|| self.braces(part, pos, inner, progress))?
                }
                (_, value) => value.map_or(Ok(0), |value| self.write_value(part, value, progress))?,
            };
            self.repeat(first_write, &ranges, pos, progress)?;
            length = length.max(cursors[0].next + 1);
            self.step(&mut cursors);
        }
        Ok(length)
    }

    /// What a cursor points at. A scalar in braces is its own only part.
    fn part_at(&self, Cursor { whole, next }: Cursor) -> Option<Part> {
        let types = &self.unit.types;
        if let Some((element, length)) = types.array(whole.ty) {
            let offset = whole.offset.checked_add(next.checked_mul(types.size(element)?)?)?;
            let is_inside = !matches!(length, Length::Known(length) if next >= length) && offset < 1 << 62;
            return is_inside.then_some(Part { offset, ty: element, bits: None });
        }
        let Some(body) = types.body(whole.ty) else { return (next == 0).then_some(whole) };
        let member = body.members.get(next as usize)?;
        Some(Part { offset: whole.offset + member.offset, ty: member.ty, bits: member.bits })
    }

    fn step(&self, cursors: &mut [Cursor]) {
        if let Some(cursor) = cursors.last_mut() {
            let is_union = self.unit.types.record(cursor.whole.ty).is_some_and(|record| record.is_union);
            cursor.next = if is_union { u64::MAX } else { cursor.next + 1 };
        }
    }

    /// Moves to the next part that takes `value`, or a list if there is none, opening aggregates on the way.
    fn seek(&mut self, cursors: &mut Vec<Cursor>, value: Option<ExprId>) -> Option<Part> {
        loop {
            let Some(part) = self.part_at(*cursors.last()?) else {
                if cursors.len() == 1 {
                    return None;
                }
                // An aggregate without parts swallows the value that opened it.
                let was_empty = cursors.pop()?.next == 0;
                self.step(cursors);
                if was_empty {
                    return None;
                }
                continue;
            };
            let takes = |value| {
                self.string_literal_for(part.ty, value).is_some()
                    || self.type_of(value).kind == part.ty.kind && part.ty.is_record()
            };
            if part.ty.is_scalar() || value.is_none_or(takes) {
                return Some(part);
            }
            cursors.push(Cursor { whole: part, next: 0 });
        }
    }

    /// Points the cursors at what the designators name, or at the last element of each range. Gives the
    /// length and stride of each range.
    fn designate(
        &mut self,
        designators: &[Designator],
        cursors: &mut Vec<Cursor>,
        progress: &mut Progress,
    ) -> Result<Vec<(u64, u64)>> {
        let mut ranges = Vec::new();
        if designators.is_empty() {
            return Ok(ranges);
        }
        let mut whole = cursors[0].whole;
        cursors.clear();
        for designator in designators {
            let (pos, path) = match *designator {
                Designator::Member(member) => {
                    let path = self.member_path(whole.ty, member)?;
                    (member.pos, path.iter().map(|&(index, _)| index as u64).collect())
                }
                Designator::Index(first, last) => {
                    let pos = self.ast.exprs[first].pos;
                    let Some((element, _)) = self.unit.types.array(whole.ty) else {
                        fail!(pos, "an index cannot designate a part of {}", self.show(whole.ty));
                    };
                    let first = self.unsigned_constant(first, "an index")?;
                    let last = last.map_or(Ok(first), |last| self.unsigned_constant(last, "an index"))?;
                    if last < first {
                        fail!(pos, "this range is empty");
                    } else if last > first {
                        ranges.push((last - first + 1, self.unit.types.size(element).unwrap_or(0)));
                    }
                    (pos, vec![last])
                }
            };
            for next in path {
                if self.unit.types.record(whole.ty).is_some_and(|record| record.is_union)
                    && progress.chosen.insert((whole.offset, whole.ty.kind), next).unwrap_or(0) != next
                {
                    self.reset(whole, progress);
                }
                cursors.push(Cursor { whole, next });
                let Some(part) = self.part_at(Cursor { whole, next }) else {
                    fail!(pos, "this index is outside {}", self.show(whole.ty));
                };
                whole = part;
            }
        }
        Ok(ranges)
    }

    /// Copies the writes from `first` on to the other elements of each range.
    fn repeat(
        &mut self,
        first: usize,
        ranges: &[(u64, u64)],
        pos: Pos,
        progress: &mut Progress,
    ) -> Result<()> {
        let writes = &mut progress.result.writes;
        for &(count, stride) in ranges {
            let pattern = first..writes.len();
            if count.saturating_mul(pattern.len().max(1) as u64).saturating_add(first as u64) > MAX_WRITES {
                fail!(pos, "this initialiser passes the limit of {MAX_WRITES} values");
            }
            // Each value is computed once, and the other elements are given a copy.
            let mut copies = writes[pattern.clone()].to_vec();
            for (write, copy) in writes[pattern].iter_mut().zip(&mut copies) {
                if let Content::Value(value) = write.content
                    && !self.in_static_initializer
                    && !matches!(self.unit.exprs[value].kind, ExprKind::Saved(_) | ExprKind::Constant(_))
                {
                    let saved = self.saved(value);
                    write.content = Content::Value(self.add(ExprKind::Let(value, saved), write.ty, pos));
                    copy.content = Content::Value(saved);
                }
            }
            for back in 1..count {
                writes
                    .extend(copies.iter().map(|copy| Write { offset: copy.offset - back * stride, ..*copy }));
            }
        }
        Ok(())
    }
}
