//! Rows of 32-bit words, of which a table holds only those that differ from the row before.

use core::slice;

/// So many rows build on each other. The first of such a group builds on zeros.
pub const ROWS_IN_GROUP: usize = 16;

/// The numbers that stand for a row, each to be written as LEB128: a bit for each word that differs, and each
/// difference with its sign in the lowest bit.
pub fn row_numbers<const N: usize>(row: [u32; N], previous: [u32; N]) -> impl Iterator<Item = u32> {
    let changes: [u32; N] = core::array::from_fn(|at| {
        let difference = row[at].wrapping_sub(previous[at]) as i32;
        (difference << 1 ^ difference >> 31) as u32
    });
    let changed = changes.iter().rev().fold(0, |bits, &change| bits << 1 | u32::from(change != 0));
    [changed].into_iter().chain(changes.into_iter().filter(|&change| change != 0))
}

/// Rows as the compiler wrote them.
pub struct Rows<'a, const N: usize> {
    /// Where each group starts among the bytes.
    pub groups: &'a [u32],
    pub bytes: &'a [u8],
}

impl<const N: usize> Rows<'_, N> {
    pub fn get(&self, index: usize) -> Option<[u32; N]> {
        self.search(index / ROWS_IN_GROUP, |at, _| at == index)
    }

    /// The row of a range, which is not empty, that starts with a word. Their first words ascend.
    pub fn find(&self, [first, end]: [usize; 2], word: u32) -> Option<[u32; N]> {
        let (mut group, mut last) = (first / ROWS_IN_GROUP, (end - 1) / ROWS_IN_GROUP);
        while group < last {
            let middle = (group + last).div_ceil(2);
            match self.get(middle * ROWS_IN_GROUP)?[0] <= word {
                true => group = middle,
                false => last = middle - 1,
            }
        }
        self.search(group, |index, row| row[0] == word && (first..end).contains(&index))
    }

    fn search(&self, group: usize, is_wanted: impl Fn(usize, &[u32; N]) -> bool) -> Option<[u32; N]> {
        let (mut bytes, mut row) = (self.bytes[*self.groups.get(group)? as usize..].iter(), [0u32; N]);
        for index in (group * ROWS_IN_GROUP..).take(ROWS_IN_GROUP) {
            let mut changed = number(&mut bytes)?;
            while changed != 0 {
                let (word, change) = (&mut row[changed.trailing_zeros() as usize], number(&mut bytes)?);
                *word = word.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
                changed &= changed - 1;
            }
            if is_wanted(index, &row) {
                return Some(row);
            }
        }
        None
    }
}

fn number(bytes: &mut slice::Iter<u8>) -> Option<u32> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.next()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}
