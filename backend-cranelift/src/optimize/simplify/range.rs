//! Intervals of integers that may wrap around, so that one form serves signed and unsigned comparisons.

use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::condcodes::IntCC;

use crate::clif::analysis::inspect::{is_signed, mask};

/// The values `start`, `start + 1`, ... `start + span` of one width. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    start: u64,
    span: u64,
    mask: u64,
}

impl Range {
    pub fn full(ty: Type) -> Self {
        Range { start: 0, span: mask(ty), mask: mask(ty) }
    }

    /// The numbers from `low` to `high`, cut to the type.
    pub fn between(ty: Type, low: i128, high: i128) -> Self {
        Self::full(ty).spanning(low, high)
    }

    fn spanning(self, low: i128, high: i128) -> Self {
        let span = (high - low).min(self.mask.into()) as u64;
        Range { start: low as u64 & self.mask, span, ..self }
    }

    pub fn is_full(self) -> bool {
        self.span == self.mask
    }

    pub fn single(self) -> Option<u64> {
        (self.span == 0).then_some(self.start)
    }

    /// The least and greatest number of the type.
    pub fn limits(self, signed: bool) -> (i128, i128) {
        let least = if signed { -i128::from(self.mask / 2) - 1 } else { 0 };
        (least, least + i128::from(self.mask))
    }

    /// The least and greatest number in the range.
    pub fn bounds(self, signed: bool) -> (i128, i128) {
        let (least, greatest) = self.limits(signed);
        let low = least + i128::from(self.start.wrapping_sub(least as u64) & self.mask);
        let high = low + i128::from(self.span);
        if high > greatest { (least, greatest) } else { (low, high) }
    }

    pub fn shifted(self, by: u64) -> Self {
        Range { start: self.start.wrapping_add(by) & self.mask, ..self }
    }

    pub fn plus(self, other: Range) -> Self {
        Range { span: self.span.saturating_add(other.span).min(self.mask), ..self.shifted(other.start) }
    }

    pub fn negated(self) -> Self {
        Range { start: self.start.wrapping_add(self.span).wrapping_neg() & self.mask, ..self }
    }

    /// A range that holds both.
    pub fn union(self, other: Range) -> Self {
        let [unsigned, signed] = [false, true].map(|signed| {
            let (ours, theirs) = (self.bounds(signed), other.bounds(signed));
            self.spanning(ours.0.min(theirs.0), ours.1.max(theirs.1))
        });
        if unsigned.span <= signed.span { unsigned } else { signed }
    }

    /// A range that holds what both hold; `None` if that is nothing.
    pub fn intersection(self, other: Range) -> Option<Self> {
        if self.is_full() || other.is_full() {
            return Some(if self.is_full() { other } else { self });
        }
        let overlap = |outer: Range, inner: Range| {
            let room = outer.span.checked_sub(inner.start.wrapping_sub(outer.start) & self.mask)?;
            Some(Range { span: inner.span.min(room), ..inner })
        };
        match (overlap(self, other), overlap(other, self)) {
            (Some(_), Some(_)) => Some(if self.span <= other.span { self } else { other }),
            (first, second) => first.or(second),
        }
    }

    /// The values `x` for which `x cond y` holds with some `y` of this range; `None` if there is none.
    pub fn satisfying(self, cond: IntCC) -> Option<Self> {
        let (least, greatest) = self.limits(is_signed(cond));
        let (low, high) = self.bounds(is_signed(cond));
        let (low, high) = match cond.unsigned() {
            IntCC::Equal => return Some(self),
            IntCC::NotEqual if self.span == 0 => (low + 1, low + greatest),
            IntCC::NotEqual => (least, greatest),
            IntCC::UnsignedLessThan => (least, high - 1),
            IntCC::UnsignedLessThanOrEqual => (least, high),
            IntCC::UnsignedGreaterThan => (low + 1, greatest),
            _ => (low, greatest),
        };
        (low <= high).then(|| self.spanning(low, high))
    }
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::ir::types::I8;

    use super::*;
    use crate::clif::edit::holds;

    fn members(range: Range) -> impl Iterator<Item = u64> + Clone {
        (0..=range.span).map(move |offset| (range.start + offset) & 255)
    }

    fn has(range: Option<Range>, value: u64) -> bool {
        range.is_some_and(|range| value.wrapping_sub(range.start) & 255 <= range.span)
    }

    fn samples() -> impl Iterator<Item = Range> {
        let from = |start| [0, 1, 7, 130, 255].map(|span| Range::between(I8, start, start + span));
        [0, 3, 125, 128, 250, 255].into_iter().flat_map(from)
    }

    #[test]
    fn operations_lose_no_value() {
        for (a, b) in samples().flat_map(|a| samples().map(move |b| (a, b))) {
            for x in members(a) {
                assert!(has(Some(a.union(b)), x) && has(Some(b.union(a)), x));
                assert!(has(Some(a.negated()), x.wrapping_neg()));
                assert!(has(Some(a.plus(b)), x + b.start) && has(Some(a.plus(b)), x + b.start + b.span));
                assert!(!has(Some(b), x) || has(a.intersection(b), x), "{a:?} {b:?} {x}");
            }
        }
    }

    #[test]
    fn a_comparison_keeps_each_value_that_can_pass() {
        for (range, &cond) in samples().flat_map(|range| IntCC::all().iter().map(move |cond| (range, cond))) {
            for x in 0..256 {
                let can_pass = members(range).any(|y| holds(cond, x, y, I8));
                assert_eq!(has(range.satisfying(cond), x), can_pass, "{x} {cond} {range:?}");
            }
        }
    }
}
