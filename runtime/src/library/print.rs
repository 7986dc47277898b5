//! The `printf` family: checks what a format reads and writes through its arguments, and lets C do the printing.

use core::ffi::c_int;
use core::mem::MaybeUninit;

use super::description::Role;
use super::format::Reader;
use super::memory::{self, number};
use super::{Call, int};
use crate::arch::{Arguments, Class, VaList};
use crate::libc;
use crate::memory::Pointer;
use crate::trap::Outcome;

/// Formats that are no longer than this need no local.
const SHORT_FORMAT: usize = 96;
/// Output that is shorter than this is formatted once.
const SHORT_OUTPUT: usize = 1024;
const WIDE: usize = 4;

unsafe extern "C" {
    /// `vsnprintf` if `flag` is 0, under a name that no program takes for a function of its own.
    fn __vsnprintf_chk(
        to: *mut u8,
        size: usize,
        flag: c_int,
        room: usize,
        format: usize,
        list: &mut VaList,
    ) -> c_int;
}

/// What a conversion does with its argument.
#[derive(Clone, Copy)]
enum Use {
    Number(Class),
    Address,
    Text { is_wide: bool, most: Precision },
    Count { size: usize },
}

#[derive(Clone, Copy)]
enum Precision {
    Fixed(usize),
    /// The position of the `int` that gives it.
    Given(usize),
}

/// Visits the position and use of each argument that a format names.
#[inline]
fn each_use(format: &[u8], mut visit: impl FnMut(usize, Use) -> Outcome) -> Outcome {
    let (mut reader, mut sequence) = (Reader(format), 0..);
    let mut or_next = |position: Option<usize>| position.or_else(|| sequence.next()).unwrap_or(0);
    while reader.skip_past(b'%') {
        let position = reader.position();
        while reader.take_any(b" +-#0'I") {}
        let mut amount = |reader: &mut Reader| -> Outcome<Precision> {
            if !reader.take_any(b"*") {
                return Ok(Precision::Fixed(reader.number().unwrap_or(0)));
            }
            let position = or_next(reader.position());
            visit(position, Use::Number(Class::Integer)).map(|()| Precision::Given(position))
        };
        amount(&mut reader)?;
        let most = if reader.take_any(b".") { amount(&mut reader)? } else { Precision::Fixed(usize::MAX) };
        let length = reader.length();
        let usage = match reader.take() {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' | b'c' | b'C' => {
                Use::Number(Class::Integer)
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                Use::Number(if length.is_long_double { Class::LongDouble } else { Class::Float })
            }
            b'p' => Use::Address,
            letter @ (b's' | b'S') => Use::Text { is_wide: length.is_long || letter == b'S', most },
            b'n' => Use::Count { size: length.integer },
            _ => continue,
        };
        visit(or_next(position), usage)?;
    }
    Ok(())
}

/// An argument whose bounds are checked.
#[derive(Clone, Copy)]
struct Slot {
    at: Pointer,
    class: Class,
}

impl Slot {
    fn word(self, index: usize) -> usize {
        // SAFETY: a slot holds one word, and a `long double` two.
        unsafe { (self.at.address as *const usize).add(index).read_unaligned() }
    }
}

/// Checks the format and the list that end the parameters, and runs `print` on the list and its arguments.
#[inline(never)]
fn checked(call: &Call, print: &dyn Fn(VaList, &[Slot]) -> Outcome<Pointer>) -> Outcome<Pointer> {
    let (format, list_at) = (call.text(call.pointer(call.count() - 2))?, call.pointer(call.count() - 1));
    let mut list = call.list(list_at)?;
    let (raw, mut near) = (list.raw(), [MaybeUninit::<Slot>::uninit(); SHORT_FORMAT]);
    let (room, mut count) = (call.room(&mut near, format.len())?, 0);
    each_use(format, |position, usage| {
        let added = room.get_mut(count..position.saturating_add(1).max(count));
        let added = added.ok_or_else(|| memory::out_of_bounds(list_at))?;
        added.fill(MaybeUninit::new(Slot { at: list_at, class: Class::Integer }));
        count += added.len();
        if let Use::Number(class) = usage {
            room[position].write(Slot { at: list_at, class });
        }
        Ok(())
    })?;
    // SAFETY: that many were just written.
    let slots = unsafe { room[..count].assume_init_mut() };
    for slot in slots.iter_mut() {
        slot.at = list.next(slot.class)?;
    }
    each_use(format, |position, usage| check_use(call, slots, position, usage))?;
    print(raw, slots)
}

fn check_use(call: &Call, slots: &[Slot], position: usize, usage: Use) -> Outcome {
    let Some(&slot) = slots.get(position) else { return Ok(()) };
    match usage {
        Use::Number(_) => Ok(()),
        // `scanf` may read it back.
        Use::Address => call.load_pointer(slot.at).map(|pointer| call.context.reveal(pointer)).or(Ok(())),
        // glibc prints "(null)".
        Use::Text { .. } if slot.word(0) == 0 => Ok(()),
        Use::Text { is_wide, most } => {
            let most = match most {
                Precision::Fixed(most) => most,
                Precision::Given(position) => {
                    let given = slots.get(position).map_or(0, |given| given.word(0) as i32);
                    usize::try_from(given).unwrap_or(usize::MAX)
                }
            };
            let text = pointer_in(call, slot)?;
            if is_wide { check_wide_text(call, text, most) } else { call.text_up_to(text, most).map(drop) }
        }
        Use::Count { size } => memory::mark_set(pointer_in(call, slot)?, size),
    }
}

/// An `int` where a pointer belongs is a pointer without authority.
fn pointer_in(call: &Call, slot: Slot) -> Outcome<Pointer> {
    Ok(call.load_pointer(slot.at).unwrap_or(number(slot.word(0))))
}

fn check_wide_text(call: &Call, text: Pointer, most: usize) -> Outcome {
    for letter in (0..most).map(|index| text.plus(WIDE * index)) {
        call.check_read(letter, WIDE)?;
        // SAFETY: the letter was just checked.
        if unsafe { (letter.address as *const u32).read_unaligned() } == 0 {
            break;
        }
    }
    Ok(())
}

/// Calls a function that prints elsewhere than into memory. `words` end with the format; the others are checked.
#[inline(never)]
pub fn printf(call: &Call, words: &[usize]) -> Outcome<Pointer> {
    checked(call, &|mut list, slots| {
        let mut near = [MaybeUninit::uninit(); SHORT_FORMAT];
        let mut arguments = Arguments::new(call.room(&mut near, 3 * slots.len())?);
        words.iter().for_each(|&word| arguments.push_integer(word));
        if call.description.parameters().last().is_some_and(|last| last.role == Role::List) {
            arguments.push_integer(&raw mut list as usize);
        } else {
            slots.iter().for_each(|slot| match slot.class {
                Class::Integer => arguments.push_integer(slot.word(0)),
                Class::Float => arguments.push_float(slot.word(0)),
                Class::LongDouble => arguments.push_long_double([slot.word(0), slot.word(1)]),
            });
        }
        // SAFETY: the format and all that it uses were checked.
        Ok(int(unsafe { arguments.call(call.target) }.integer as i32))
    })
}

/// Prints into room of its own, so that the length is known before the program's memory is touched, and gives
/// `store` up to `most` letters. Gives the whole length, or -1.
fn print_then(call: &Call, most: usize, store: impl Fn(&[u8]) -> Outcome<bool>) -> Outcome<Pointer> {
    let print = |mut list: VaList, room: &mut [MaybeUninit<u8>]| {
        let (format, size) = (call.word(call.count() - 2), room.len());
        // SAFETY: the format and all that it uses were checked, and the room is that large.
        unsafe { __vsnprintf_chk(room.as_mut_ptr().cast(), size, 0, size, format, &mut list) }
    };
    call.in_frame(|| {
        checked(call, &|list, _| {
            let mut near = [MaybeUninit::uninit(); SHORT_OUTPUT];
            let errno = libc::errno();
            let Ok(whole) = usize::try_from(print(list, &mut near)) else { return Ok(int(-1)) };
            let len = whole.min(most);
            let room = call.room(&mut near, len + 1)?;
            if len >= SHORT_OUTPUT {
                // `%m` prints it.
                libc::set_errno(errno);
                print(list, room);
            }
            // SAFETY: that many letters were just written.
            Ok(if store(unsafe { room[..len].assume_init_ref() })? { number(whole) } else { int(-1) })
        })
    })
}

fn store_text(call: &Call, text: &[u8]) -> Outcome<bool> {
    let to = call.pointer(0);
    memory::mark_set(to, text.len() + 1)?;
    // SAFETY: the destination was just checked, and the text lies in room of ours.
    unsafe {
        (to.address as *mut u8).copy_from_nonoverlapping(text.as_ptr(), text.len());
        (to.address as *mut u8).add(text.len()).write(0);
    }
    Ok(true)
}

pub fn sprintf(call: &Call) -> Outcome<Pointer> {
    print_then(call, usize::MAX, |text| store_text(call, text))
}

pub fn snprintf(call: &Call) -> Outcome<Pointer> {
    let size = call.word(1);
    print_then(call, size.saturating_sub(1), |text| if size == 0 { Ok(true) } else { store_text(call, text) })
}

pub fn asprintf(call: &Call) -> Outcome<Pointer> {
    print_then(call, usize::MAX, |text| match call.new_block(text, 1, 0)? {
        Pointer { address: 0, .. } => Ok(false),
        block => memory::store_pointer(call.context, call.pointer(0), block).map(|()| true),
    })
}
