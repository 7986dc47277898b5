//! `<string.h>` and `<strings.h>`.

use ir::library::{Method, Role};

use super::Call;
use crate::Reason;
use crate::memory::{Operand, Pointer, Use};
use crate::stop::Halt;

const ALL: u64 = u64::MAX;

fn after(start: Pointer, bytes: &[u8]) -> Pointer {
    start.plus(bytes.len() as u64)
}

impl Call<'_> {
    pub(super) fn on_text(&self, method: Method) -> Result<Operand, Halt> {
        use Method::*;
        let (first, letter) = (self.pointer(0), || self.number(1) as u8);
        let second = || self.pointer(1);
        let len = |bytes: Vec<u8>| bytes.len() as u64;
        Ok(match method {
            Length => len(self.text(first, ALL)?).into(),
            LengthUpTo => len(self.text(first, self.number(1))?).into(),
            Compare => self.compare_texts(ALL)?.into(),
            CompareUpTo => self.compare_texts(self.number(2))?.into(),
            CompareFolded => self.compare_folded(ALL)?.into(),
            CompareFoldedUpTo => self.compare_folded(self.number(2))?.into(),
            CompareBytes => {
                self.check_bounds(first, self.number(2), Use::Read)?;
                self.check_bounds(second(), self.number(2), Use::Read)?;
                let [left, right] = self.read_both(self.number(2), |left, right| left == right)?;
                difference(left, right).into()
            }
            FindByte => {
                let (before, found) = self.read_until(first, self.number(2), |byte| byte == letter())?;
                found.map(|_| after(first, &before)).into()
            }
            FindLetter | FindLetterOrEnd => {
                let (before, found) = self.read_until(first, ALL, |byte| byte == letter() || byte == 0)?;
                (found == Some(letter()) || method == FindLetterOrEnd).then(|| after(first, &before)).into()
            }
            FindText => self.find_text()?.into(),
            FindAny => {
                let (end, is_found) = self.span_until(first, &self.text(second(), ALL)?)?;
                is_found.then_some(end).into()
            }
            Span => (self.span(first, &self.text(second(), ALL)?)?.address - first.address).into(),
            SpanUntil => {
                (self.span_until(first, &self.text(second(), ALL)?)?.0.address - first.address).into()
            }
            CopyText => self.put_text(first, ALL, None).map(|_| first)?.into(),
            CopyTextToEnd => self.put_text(first, ALL, None)?.into(),
            CopyPadded => self.put_text(first, self.number(2), Some(self.number(2))).map(|_| first)?.into(),
            CopyPaddedToEnd => self.put_text(first, self.number(2), Some(self.number(2)))?.into(),
            Append | AppendUpTo => {
                let most = if method == Append { ALL } else { self.number(2) };
                self.put_text(after(first, &self.text(first, ALL)?), most, None).map(|_| first)?.into()
            }
            Duplicate => self.duplicate(ALL)?.into(),
            DuplicateUpTo => self.duplicate(self.number(1))?.into(),
            TokenFrom => self.next_token()?.into(),
            Separate => self.separate()?.into(),
            CopyBytes => self.copy(first, second(), self.number(2), false).map(|_| first)?.into(),
            CopyBytesToEnd => self.copy(first, second(), self.number(2), false)?.into(),
            CopyBytesUntil => {
                let stops = |byte| byte == self.number(2) as u8;
                let (before, found) = self.read_until(second(), self.number(3), stops)?;
                let end = self.copy(first, second(), len(before) + u64::from(found.is_some()), false)?;
                found.map(|_| end).into()
            }
            MoveBytes => self.copy(first, second(), self.number(2), true).map(|_| first)?.into(),
            MoveBytesFrom => self.copy(second(), first, self.number(2), true)?.into(),
            FillBytes => {
                self.memory.borrow_mut().fill(first, letter(), self.number(2), 1).map(|()| first)?.into()
            }
            ZeroBytes => self.memory.borrow_mut().fill(first, 0, self.number(1), 1).map(|()| first)?.into(),
            _ => self.find_in_whole()?.into(),
        })
    }

    fn text(&self, start: Pointer, most: u64) -> Result<Vec<u8>, Halt> {
        Ok(self.read_until(start, most, |letter| letter == 0)?.0)
    }

    /// `strrchr`, `memrchr` and `memmem`, which read all that they are given.
    fn find_in_whole(&self) -> Result<Option<Pointer>, Halt> {
        let whole =
            |start, len| self.check_bounds(start, len, Use::Read).and_then(|()| self.read(start, len));
        let last = |bytes: Vec<u8>| bytes.iter().rposition(|&byte| byte == self.number(1) as u8);
        let start = self.pointer(0);
        let position = match (self.function.roles().next(), self.arguments.len()) {
            (Some(Role::Text), _) => last([self.text(start, ALL)?, vec![0]].concat()),
            (_, 3) => last(whole(start, self.number(2))?),
            _ => {
                let (bytes, wanted) =
                    (whole(start, self.number(1))?, whole(self.pointer(2), self.number(3))?);
                (0..=bytes.len()).find(|&at| bytes[at..].starts_with(&wanted))
            }
        };
        Ok(position.map(|position| start.plus(position as u64)))
    }

    /// Both arguments, up to and including the first pair of bytes after which a comparison does not go on.
    fn read_both(&self, most: u64, goes_on: impl Fn(u8, u8) -> bool) -> Result<[Vec<u8>; 2], Halt> {
        if most == 0 {
            return Ok([Vec::new(), Vec::new()]);
        }
        let (left, right) = (self.pointer(0), self.pointer(1));
        let pairs = self.peek(left)?.zip(self.peek(right)?).take(most as usize);
        let len = most.min(pairs.take_while(|&(left, right)| goes_on(left, right)).count() as u64 + 1);
        Ok([self.read(left, len)?, self.read(right, len)?])
    }

    fn compare_texts(&self, most: u64) -> Result<i32, Halt> {
        let [left, right] = self.read_both(most, |left, right| left == right && left != 0)?;
        Ok(difference(left, right))
    }

    /// Letters outside ASCII do not end what is checked, since a locale may give them a case.
    fn compare_folded(&self, most: u64) -> Result<i32, Halt> {
        let goes_on = |left: u8, right: u8| {
            left != 0 && right != 0 && (left.eq_ignore_ascii_case(&right) || !(left | right).is_ascii())
        };
        let [left, right] = self.read_both(most, goes_on)?;
        Ok(difference(left.to_ascii_lowercase(), right.to_ascii_lowercase()))
    }

    fn find_text(&self) -> Result<Option<Pointer>, Halt> {
        let start = self.pointer(0);
        self.peek(start).map(drop)?;
        let (wanted, mut read) = (self.text(self.pointer(1), ALL)?, Vec::new());
        while !read.ends_with(&wanted) {
            match self.byte(start, read.len() as u64)? {
                0 => return Ok(None),
                letter => read.push(letter),
            }
        }
        Ok(Some(start.plus((read.len() - wanted.len()) as u64)))
    }

    fn span(&self, start: Pointer, set: &[u8]) -> Result<Pointer, Halt> {
        Ok(after(start, &self.read_until(start, ALL, |letter| !set.contains(&letter))?.0))
    }

    /// Where the first letter of the set or else the end is, and whether it is the former.
    fn span_until(&self, start: Pointer, set: &[u8]) -> Result<(Pointer, bool), Halt> {
        let (before, stop) = self.read_until(start, ALL, |letter| letter == 0 || set.contains(&letter))?;
        Ok((after(start, &before), stop != Some(0)))
    }

    /// Writes at most so many letters of the second argument, then zeros up to a size or else one. Gives the end of
    /// the letters.
    fn put_text(&self, to: Pointer, most: u64, size: Option<u64>) -> Result<Pointer, Halt> {
        let from = self.pointer(1);
        let mut letters = self.text(from, most)?;
        let (end, with_nul) = (after(to, &letters), letters.len() as u64 + 1);
        let (size, read) = (size.unwrap_or(with_nul), most.min(with_nul));
        self.check_bounds(to, size, Use::Write)?;
        if read != 0 && to.address < from.address + read && from.address < to.address + size {
            let memory = self.memory.borrow();
            return Err(memory.fault_at(Reason::Overlap, memory.locate(to)?));
        }
        letters.resize(size as usize, 0);
        self.write(to, &letters).map(|()| end)
    }

    fn duplicate(&self, most: u64) -> Result<Option<Pointer>, Halt> {
        let letters = [self.text(self.pointer(0), most)?, vec![0]].concat();
        let block = self.allocate(letters.len() as u64, 16)?;
        block.map(|block| self.write(block, &letters).map(|()| block)).transpose()
    }

    /// Ends the token that starts here, and gives what follows the separator, if there is one.
    fn cut(&self, start: Pointer, separators: &[u8]) -> Result<(Pointer, Option<Pointer>), Halt> {
        let (end, is_separator) = self.span_until(start, separators)?;
        let rest = is_separator.then(|| self.write(end, &[0]).map(|()| end.plus(1))).transpose()?;
        Ok((end, rest))
    }

    fn next_token(&self) -> Result<Option<Pointer>, Halt> {
        let (given, cell) = (self.pointer(0), self.pointer(2));
        let rest = if given.is_null() { self.load_pointer(cell)? } else { given };
        let separators = self.text(self.pointer(1), ALL)?;
        let start = self.span(rest, &separators)?;
        let (end, rest) = self.cut(start, &separators)?;
        self.store_pointer(cell, rest.unwrap_or(end))?;
        Ok((end != start).then_some(start))
    }

    fn separate(&self) -> Result<Pointer, Halt> {
        let start = self.load_pointer(self.pointer(0))?;
        if !start.is_null() {
            let (_, rest) = self.cut(start, &self.text(self.pointer(1), ALL)?)?;
            self.store_pointer(self.pointer(0), rest.unwrap_or(Pointer::NULL))?;
        }
        Ok(start)
    }

    /// Gives the end of the copy.
    fn copy(&self, to: Pointer, from: Pointer, len: u64, may_overlap: bool) -> Result<Pointer, Halt> {
        self.memory.borrow_mut().copy(to, from, len, 1, may_overlap).map(|()| to.plus(len))
    }
}

/// That of the first bytes that differ.
fn difference(left: Vec<u8>, right: Vec<u8>) -> i32 {
    let mut differences = left.into_iter().zip(right).map(|(left, right)| i32::from(left) - i32::from(right));
    differences.find(|&difference| difference != 0).unwrap_or(0)
}
