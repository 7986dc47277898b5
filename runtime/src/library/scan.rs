//! The `scanf` family.
//!
//! C converts into cells of ours, under a format in which it allocates each string itself. What it assigned is
//! then stored through the program's pointers, with every check.

use core::mem::MaybeUninit;

use super::description::Role;
use super::format::Reader;
use super::memory::{self, number};
use super::text::c_text;
use super::{Call, int, roles};
use crate::arch::{Arguments, Class, LONG_DOUBLE, VaList};
use crate::libc;
use crate::memory::Pointer;
use crate::trap::Outcome;

/// Formats with no more conversions than this need no local.
const FEW: usize = 16;
/// The most that rewriting adds to a conversion.
const GROWTH: usize = " %lnm%ln".len();
const WIDE: usize = 4;

/// What a conversion assigns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Number {
        size: usize,
    },
    Address,
    /// `%n`, which the result does not count.
    Count {
        size: usize,
    },
    /// Characters of `unit` bytes each: so many, or else a string. With `allocates`, the program asked for a block.
    Chars {
        unit: usize,
        count: Option<usize>,
        allocates: bool,
    },
}

impl Kind {
    /// Whether a `%ln` on either side measures it. C refuses a NUL in a wide string.
    fn is_measured(self) -> bool {
        matches!(self, Kind::Chars { unit: 1, count: None, .. })
    }
}

#[repr(C, align(16))]
#[derive(Clone, Copy)]
struct Cell {
    value: [usize; 2],
    /// How many bytes C had read before and after a string, which may hold NULs.
    span: [usize; 2],
    kind: Kind,
    /// Which of the program's arguments it is for.
    position: usize,
}

/// Writes the format that C gets, and visits each conversion that assigns.
fn rewrite(format: &[u8], mut put: impl FnMut(&[u8]), mut visit: impl FnMut(usize, Kind)) {
    let (mut reader, mut sequence) = (Reader(format), 0..);
    let between = |from: Reader<'_>, to: Reader| format.len() - from.0.len()..format.len() - to.0.len();
    loop {
        let start = reader;
        let is_conversion = reader.skip_past(b'%');
        let literal = &format[between(start, reader)];
        put(&literal[..literal.len() - usize::from(is_conversion)]);
        if !is_conversion {
            return put(&[0]);
        }
        let (position, start, mut assigns) = (reader.position(), reader, true);
        while reader.0.first().is_some_and(|flag| b"*'I".contains(flag)) {
            assigns &= reader.take() != b'*';
        }
        let width = reader.number().filter(|&width| width != 0);
        let flags = &format[between(start, reader)];
        let (allocates, start) = (reader.take_any(b"m"), reader);
        let (length, letter) = (reader.length(), reader.take());
        let unit = if length.is_long || matches!(letter, b'C' | b'S') { WIDE } else { 1 };
        if letter == b'[' {
            reader.take_any(b"^");
            reader.take_any(b"]");
            reader.skip_past(b']');
        }
        let kind = match letter {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' => Some(Kind::Number { size: length.integer }),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                let size = if length.is_long { 8 } else { 4 };
                Some(Kind::Number { size: if length.is_long_double { LONG_DOUBLE } else { size } })
            }
            b'p' => Some(Kind::Address),
            b'n' => Some(Kind::Count { size: length.integer }),
            b'c' | b'C' => Some(Kind::Chars { unit, count: width.or(Some(1)), allocates }),
            b's' | b'S' | b'[' => Some(Kind::Chars { unit, count: None, allocates }),
            _ => None,
        };
        let kind = kind.filter(|_| assigns);
        let is_measured = kind.is_some_and(Kind::is_measured);
        if is_measured {
            // `%s` skips white space, which must not be counted.
            put(if letter == b's' { b" %ln" } else { b"%ln" });
        }
        put(b"%");
        put(flags);
        match kind {
            Some(Kind::Count { .. }) => put(b"ln"),
            Some(Kind::Chars { count: None, .. }) => {
                put(b"m");
                put(&format[between(start, reader)]);
            }
            _ => put(&format[between(start, reader)]),
        }
        if is_measured {
            put(b"%ln");
        }
        if let Some(kind) = kind {
            visit(position.or_else(|| sequence.next()).unwrap_or(0), kind);
        }
    }
}

pub fn scanf(call: &Call) -> Outcome<Pointer> {
    call.in_frame(|| {
        let (words, at) = (roles::prepare(call)?, call.count() - 2);
        let format = call.text(call.pointer(at))?;
        let most = format.iter().filter(|&&letter| letter == b'%').count();
        let (mut letters, mut cells) = ([MaybeUninit::uninit(); 16 * FEW], [MaybeUninit::uninit(); FEW]);
        let (letters, cells) =
            (call.room(&mut letters, format.len() + GROWTH * most + 1)?, call.room(&mut cells, most)?);
        let (mut next_letter, mut count) = (letters.iter_mut(), 0);
        rewrite(
            format,
            |part| part.iter().zip(&mut next_letter).for_each(|(&letter, room)| _ = room.write(letter)),
            |position, kind| {
                let unwritten = if matches!(kind, Kind::Count { .. }) { usize::MAX } else { 0 };
                cells[count].write(Cell { value: [unwritten, 0], span: [0; 2], kind, position });
                count += 1;
            },
        );
        // SAFETY: that many were just written.
        let cells = unsafe { cells[..count].assume_init_mut() };
        let assigned = convert(call, &words[..at], letters.as_ptr() as usize, cells)?;
        let mut left = assigned;
        let stored = cells.iter().try_for_each(|cell| {
            let is_assigned = match cell.kind {
                Kind::Count { .. } => cell.value[0] != usize::MAX,
                _ => {
                    left -= 1;
                    left >= 0
                }
            };
            if is_assigned { assign(call, cell) } else { Ok(()) }
        });
        for cell in cells.iter().filter(|cell| matches!(cell.kind, Kind::Chars { count: None, .. })) {
            // SAFETY: it is null, or a string that C allocated and that is no longer used.
            unsafe { libc::free(cell.value[0] as *mut u8) };
        }
        stored.map(|()| int(assigned))
    })
}

/// Calls C's function, which takes `leading` before the format.
fn convert(call: &Call, leading: &[usize], format: usize, cells: &mut [Cell]) -> Outcome<i32> {
    let (mut targets, mut stack) = ([MaybeUninit::uninit(); 3 * FEW], [MaybeUninit::uninit(); 3 * FEW]);
    let targets = call.room(&mut targets, 3 * cells.len())?;
    let mut list = VaList::of_words(targets.as_mut_ptr() as usize);
    let takes_list = call.description.parameters().last().is_some_and(|last| last.role == Role::List);
    let mut arguments = Arguments::new(call.room(&mut stack, 3 * cells.len())?);
    leading.iter().chain([&format]).for_each(|&word| arguments.push_integer(word));
    if takes_list {
        arguments.push_integer(&raw mut list as usize);
    }
    let mut targets = targets.iter_mut();
    for cell in cells {
        let address = match cell.kind {
            Kind::Chars { unit, count: Some(count), .. }
                if count.saturating_mul(unit) > size_of_val(&cell.value) =>
            {
                cell.value[0] = memory::local(call.context, count.saturating_mul(unit))?.address;
                cell.value[0]
            }
            _ => &raw mut cell.value as usize,
        };
        let measured = [&raw mut cell.span[0] as usize, address, &raw mut cell.span[1] as usize];
        let addresses = if cell.kind.is_measured() { &measured[..] } else { &[address] };
        for (&address, target) in addresses.iter().zip(&mut targets) {
            target.write(address);
            if !takes_list {
                arguments.push_integer(address);
            }
        }
    }
    // SAFETY: the leading arguments are checked, and each conversion has room for what it assigns.
    Ok(unsafe { arguments.call(call.target) }.integer as i32)
}

fn assign(call: &Call, cell: &Cell) -> Outcome {
    let (mut list, mut slot) = (call.list(call.pointer(call.count() - 1))?, number(0));
    for _ in 0..=cell.position {
        slot = list.next(Class::Integer)?;
    }
    let (to, own) = (call.load_pointer(slot)?, &raw const cell.value as usize);
    // SAFETY: each use below names bytes that `convert` gave to C, or that C allocated.
    let bytes = |address: usize, len| unsafe { core::slice::from_raw_parts(address as *const u8, len) };
    match cell.kind {
        Kind::Number { size } | Kind::Count { size } => call.store(to, bytes(own, size)),
        Kind::Address => memory::store_pointer(call.context, to, memory::from_c(call.context, cell.value[0])),
        Kind::Chars { unit, count, allocates } => {
            let text = cell.value[0];
            let letters = match count.map(|count| count * unit) {
                Some(size) => bytes(if size > size_of_val(&cell.value) { text } else { own }, size),
                None if unit == 1 => {
                    // SAFETY: C made a string.
                    let least = unsafe { c_text(text) }.len();
                    // C skips the second count if a signal cut the input short.
                    bytes(text, least.max(cell.span[1].saturating_sub(cell.span[0])) + 1)
                }
                None => {
                    let letters = (text..).step_by(WIDE).take_while(|&at| bytes(at, WIDE) != [0; WIDE]);
                    bytes(text, WIDE * (letters.count() + 1))
                }
            };
            match allocates {
                true => memory::store_pointer(call.context, to, call.new_block(letters, 0, 0)?),
                false => call.store(to, letters),
            }
        }
    }
}
