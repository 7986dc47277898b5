//! A byte buffer with holes, unaligned pointers and copies in pieces.
//!
//! The generator keeps its own picture of each byte, and so knows which reads are independent of addresses.

use std::ops::Range;

use ir::{Access, CastOp, Op, TrackedImport, Type, ValueId};

use super::Body;
use super::memory::Home;
use crate::world::size_of;

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Unset,
    Plain,
    /// Set, but it depends on an address and has no authority.
    Opaque,
    /// This byte of that pointer.
    Of(ValueId, usize),
}

struct Buffer<'b, 'w, 'm> {
    body: &'b Body<'w, 'm>,
    start: ValueId,
    home: Home,
    bytes: Vec<Byte>,
    /// Whether offsets are constants, and cells aligned, as an optimiser needs them to keep it in registers.
    is_orderly: bool,
}

impl Body<'_, '_> {
    pub(super) fn byte_buffer(&self) {
        let is_orderly = self.dice.percent(60);
        let home = if is_orderly {
            self.dice.pick(&[Home::Frame, Home::Frame, Home::Heap])
        } else {
            self.any_home()
        };
        let len = self.dice.pick(if is_orderly { &[16, 24, 32, 41, 64] } else { &[16, 24, 41, 70, 150] });
        let start = self.allocate(&Type::U8, len, home);
        if home == Home::Frame && self.turns.get() > 1 {
            // The picture would be wrong about what an earlier turn has left.
            self.perform(Op::Uninit(self.natural(self.view(start, &Type::array(Type::U8, len)))));
        }
        let mut buffer =
            Buffer { body: self, start, home, bytes: vec![Byte::Unset; len as usize], is_orderly };
        for _ in 0..self.dice.within(2..=9) {
            buffer.change();
            if self.dice.flip() {
                buffer.read();
            }
        }
        buffer.read();
    }
}

impl Buffer<'_, '_, '_> {
    /// Some `len` bytes, often aligned or at the first hole.
    fn range(&self, len: usize) -> Range<usize> {
        let dice = self.body.dice;
        let last = self.bytes.len() - len;
        let any = dice.within(0..=last as u64) as usize;
        let start = match dice.below(4) {
            0 => self.bytes.iter().position(|&byte| byte == Byte::Unset).unwrap_or(0).min(last),
            1 => any & !7,
            _ => any,
        };
        let start = if self.is_orderly && len.is_power_of_two() { start & !(len.min(8) - 1) } else { start };
        start..start + len
    }

    fn amount(&self, value: usize) -> ValueId {
        if self.is_orderly { self.body.u64(value as u64) } else { self.body.amount(value as u64) }
    }

    fn at(&self, offset: usize, ty: &Type) -> Access {
        let body = self.body;
        let natural = size_of(ty).min(8) as usize;
        let align = if self.is_orderly && offset.is_multiple_of(natural) { natural as u32 } else { 1 };
        Access { pointer: body.view(body.gep(self.start, &[self.amount(offset)]), ty), align }
    }

    fn whole_pointers(&self) -> impl Iterator<Item = (usize, ValueId)> {
        self.bytes.windows(8).enumerate().filter_map(|(offset, cell)| {
            let Byte::Of(pointer, 0) = cell[0] else { return None };
            (0..8).all(|index| cell[index] == Byte::Of(pointer, index)).then_some((offset, pointer))
        })
    }

    fn change(&mut self) {
        let (body, dice) = (self.body, self.body.dice);
        let number = dice.number_type();
        let (cell, stretch) =
            (self.range(size_of(&number) as usize), self.range(dice.below(self.bytes.len() as u64) as usize));
        match dice.below(12) {
            _ if body.world.c_extension && number.bits() != Some(1) && dice.percent(30) => {
                self.move_partial(cell, &number)
            }
            0..3 => {
                body.store_to(body.value(&number), self.at(cell.start, &number));
                self.bytes[cell].fill(Byte::Plain);
            }
            3 => {
                let to = self.at(stretch.start, &Type::U8).pointer;
                body.set(to, body.value(&Type::U8), self.amount(stretch.len()), 1);
                self.bytes[stretch].fill(Byte::Plain);
            }
            4 => {
                body.perform(Op::Uninit(self.at(cell.start, &number)));
                self.bytes[cell].fill(Byte::Unset);
            }
            5 if body.world.c_extension && number.is_integer() => {
                body.perform(Op::Settle(self.at(cell.start, &number)));
                self.bytes[cell]
                    .iter_mut()
                    .filter(|byte| **byte == Byte::Unset)
                    .for_each(|byte| *byte = Byte::Plain);
            }
            5..8 => {
                let ty = body.world.type_where(Type::is_pointer).expect("a pointer type, with memory");
                let (pointer, cell) = (body.value(&ty), self.range(8));
                body.store_to(pointer, self.at(cell.start, &ty));
                cell.enumerate().for_each(|(index, offset)| self.bytes[offset] = Byte::Of(pointer, index));
            }
            8 if self.home == Home::Heap => {
                self.bytes.resize(dice.within(16..=160) as usize, Byte::Unset);
                self.start =
                    body.heap(TrackedImport::Realloc, &[self.start, body.amount(self.bytes.len() as u64)]);
            }
            8 | 9 => self.shift(stretch.clone(), self.range(stretch.len()).start),
            10 if self.is_orderly => {
                // Out to a second buffer and back, to another place.
                let len = dice.pick(&[4, 8, 8, 12, 16]);
                let (from, to) = (self.range(len), self.range(len).start);
                let other = body.allocate(&Type::U8, 24, dice.pick(&[Home::Frame, Home::Heap]));
                let other = body.gep(other, &[body.u64(dice.pick(&[0, 0, 8, 3]))]);
                body.copy(other, self.at(from.start, &Type::U8).pointer, self.amount(len), 1);
                body.copy(self.at(to, &Type::U8).pointer, other, self.amount(len), 1);
                self.bytes.copy_within(from, to);
            }
            _ => {
                let from = dice.among(self.whole_pointers()).map_or(self.range(8).start, |found| found.0);
                let (to, cut) = (self.range(8).start, dice.within(1..=7) as usize);
                for piece in dice.shuffled([0..cut, cut..8]) {
                    self.shift(from + piece.start..from + piece.end, to + piece.start);
                }
            }
        }
    }

    /// Moves a number or a pointer, whatever its bytes hold.
    fn move_partial(&mut self, cell: Range<usize>, number: &Type) {
        let (body, dice) = (self.body, self.body.dice);
        let whole = dice.among(self.whole_pointers()).filter(|_| dice.flip());
        let (from, ty) = match whole {
            Some((offset, pointer)) => (offset..offset + 8, body.type_of(pointer)),
            None if dice.percent(20) => (self.range(8), Type::ptr(Type::U8)),
            None => (cell, number.clone()),
        };
        let arriving = |&byte: &Byte| match byte {
            Byte::Of(..) if whole.is_none() => Byte::Opaque,
            Byte::Unset if body.zero_unset => Byte::Plain,
            _ => byte,
        };
        let mut bytes: Vec<_> = self.bytes[from.clone()].iter().map(arriving).collect();
        let mut value = body.emit(Op::LoadPartial(self.at(from.start, &ty)), ty.clone());
        if let Some((op, converted)) = (!ty.is_pointer()).then(|| body.partial_cast(value)).flatten() {
            let added = if op == CastOp::Sext { bytes[bytes.len() - 1] } else { Byte::Plain };
            bytes.resize(size_of(&body.type_of(converted)) as usize, added);
            value = converted;
        }
        let to = self.range(bytes.len());
        body.perform(Op::Store { value, to: self.at(to.start, &body.type_of(value)), volatile: false });
        self.bytes[to].copy_from_slice(&bytes);
    }

    fn shift(&mut self, from: Range<usize>, to: usize) {
        let body = self.body;
        let [target, source] = [to, from.start].map(|offset| self.at(offset, &Type::U8).pointer);
        let len = self.amount(from.len());
        match to.abs_diff(from.start) >= from.len() || body.risky() {
            true => body.copy(target, source, len, 1),
            false => _ = body.tracked(TrackedImport::Memmove, &[target, source, len]),
        }
        self.bytes.copy_within(from, to);
    }

    fn read(&mut self) {
        let (body, dice) = (self.body, self.body.dice);
        if let Some((offset, pointer)) = dice.among(self.whole_pointers()) {
            if body.risky_times(4) {
                // No address has this top byte, and none becomes null by it.
                let index = if body.world.c_extension { 7 } else { dice.below(8) as usize };
                body.store_to(body.int(&Type::U8, 0x7f), self.at(offset + index, &Type::U8));
                self.bytes[offset + index] = Byte::Plain;
            }
            body.note(body.load_from(self.at(offset, &body.type_of(pointer))));
        }
        let risky = body.risky_times(3);
        for _ in 0..4 {
            let number = dice.number_type();
            let cell = self.range(size_of(&number) as usize);
            let found = &self.bytes[cell.clone()];
            let is_known = |&byte: &Byte| byte == Byte::Plain || (byte == Byte::Unset && body.zero_unset);
            if found.iter().all(is_known) || (risky && !body.zero_unset && found.contains(&Byte::Unset)) {
                body.note(body.load_from(self.at(cell.start, &number)));
            }
        }
    }
}
