//! `qsort` and `bsearch`. A program can see which comparisons are made, so all engines make the same.

use super::{Call, Comparison};
use crate::memory::{Operand, Pointer, Use};
use crate::stop::Halt;

/// The items of a longer array are moved in runs of up to this many, before those are merged.
const RUN: usize = 4096;

impl Call<'_> {
    /// Also `qsort_r`.
    pub(super) fn sort(&self, comparison: &mut Comparison) -> Result<Pointer, Halt> {
        let (count, size) = (self.number(1), self.number(2));
        if count > 1 && size != 0 {
            self.check_bounds(self.pointer(0), count.saturating_mul(size), Use::Write)?;
            let items: Vec<_> = (0..count).map(|index| self.pointer(0).plus(index * size)).collect();
            self.arrange(&items, &self.sorted(&items, comparison)?)?;
        }
        Ok(Pointer::NULL)
    }

    /// A stable merge sort.
    fn sorted(&self, items: &[Pointer], comparison: &mut Comparison) -> Result<Vec<Pointer>, Halt> {
        if items.len() < 2 {
            return Ok(items.to_vec());
        }
        let mut sorted_half = |half: &[Pointer]| match self.sorted(half, comparison)? {
            order if items.len() > RUN && half.len() <= RUN => {
                self.arrange(half, &order).map(|()| half.to_vec())
            }
            order => Ok(order),
        };
        let (left, right) = items.split_at(items.len() / 2);
        let (left, right) = (sorted_half(left)?, sorted_half(right)?);
        let (mut left, mut right, mut merged) = (&left[..], &right[..], Vec::new());
        while let ([one, ..], [other, ..]) = (left, right) {
            let arguments = [Operand::Pointer(*one), Operand::Pointer(*other)];
            let order = comparison(self.pointer(3), [&arguments, &self.arguments[4..]].concat())?;
            merged.extend(if order <= 0 { left.split_off_first() } else { right.split_off_first() });
        }
        Ok([&merged, left, right].concat())
    }

    /// Gives each place the item that lies at the same position of `order`.
    fn arrange(&self, places: &[Pointer], order: &[Pointer]) -> Result<(), Halt> {
        let (mut memory, size) = (self.memory.borrow_mut(), self.number(2));
        let mut moves = Vec::new();
        for (&to, &from) in places.iter().zip(order).filter(|(to, from)| to != from) {
            let from = memory.access(from, size, 1, Use::Read)?;
            let item = memory.bytes(from.base).slice(from.offset..from.offset + size as usize);
            moves.push((memory.access(to, size, 1, Use::Write)?, item));
        }
        moves.iter().for_each(|(to, item)| memory.bytes_mut(to.base).copy(to.offset, item, 0..item.len()));
        Ok(())
    }

    pub(super) fn search(&self, comparison: &mut Comparison) -> Result<Option<Pointer>, Halt> {
        let (mut low, mut high, size) = (0, self.number(2), self.number(3));
        self.check_bounds(self.pointer(1), high.saturating_mul(size), Use::Read)?;
        while low < high {
            let middle = low.midpoint(high);
            let item = self.pointer(1).plus(middle * size);
            match comparison(self.pointer(4), vec![self.arguments[0].clone(), Operand::Pointer(item)])? {
                0 => return Ok(Some(item)),
                ..0 => high = middle,
                1.. => low = middle + 1,
            }
        }
        Ok(None)
    }
}
