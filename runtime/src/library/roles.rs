//! Calls of the C library's own functions, between the checks that the roles of their parameters ask for.

use core::mem::MaybeUninit;

use super::description::{Amount, Description, Gives, Parameter, Role, Source, Written};
use super::memory::{self, Access, number};
use super::text::{c_text, position};
use super::{Call, numeral, print};
use crate::arch::Arguments;
use crate::libc;
use crate::memory::{Authority, Pointer};
use crate::trap::{Cause, Fault, Outcome};

/// Where a `struct tm` points to the name of its zone.
const ZONE: usize = 48;
/// A call that is told of more room than this, and has less, traps whatever it would have written.
const LARGEST_STAND_IN: usize = 64 << 20;

/// What C is given for each parameter.
pub type Words = [usize; Description::MOST_PARAMETERS];

pub fn call(call: &Call) -> Outcome<Pointer> {
    call.in_frame(|| {
        let (mut words, mut end, mut writes) = (Words::default(), 0, false);
        let mut stack = [MaybeUninit::uninit(); 2 * Description::MOST_PARAMETERS];
        let mut arguments = Arguments::new(&mut stack);
        for (position, &parameter) in call.description.parameters().iter().enumerate() {
            let word = admit(call, position, parameter)?;
            words[position] = word;
            match parameter.role {
                Role::Float | Role::Double => arguments.push_float(word),
                Role::LongDouble => arguments.push_long_double(call.long_double(position)),
                Role::End if word != 0 => arguments.push_integer(&raw mut end as usize),
                Role::Format => return print::printf(call, &words[..=position]),
                _ => arguments.push_integer(word),
            }
            writes |= word != 0 && matches!(parameter.role, Role::Writes(..) | Role::End);
        }
        if call.description.result == Gives::LongDouble {
            // SAFETY: each argument has passed the checks of its role, and the row gives the result's type.
            let result = unsafe { arguments.call_for_long_double(call.target) };
            let authority = Authority::high_word(result.top as usize);
            return record_all(call, &words, 0, end)
                .map(|()| Pointer { address: result.significand as usize, authority });
        }
        // SAFETY: each argument has passed the checks of its role.
        let results = unsafe { arguments.call(call.target) };
        let result = match call.description.result {
            Gives::Void => 0,
            Gives::Int => results.integer as i32 as usize,
            Gives::Float | Gives::Double => results.float.to_bits() as usize,
            _ => results.integer,
        };
        if writes {
            record_all(call, &words, result, end)?;
        }
        match call.description.result {
            Gives::Chars(source) | Gives::Pointer(source) if result != 0 => {
                with_authority(call, &words, source, result)
            }
            _ => Ok(number(result)),
        }
    })
}

/// Makes the checks that come before the call, for a method that makes the call itself.
pub fn prepare(call: &Call) -> Outcome<Words> {
    let mut words = Words::default();
    for (position, (&parameter, word)) in call.description.parameters().iter().zip(&mut words).enumerate() {
        *word = admit(call, position, parameter)?;
    }
    Ok(words)
}

/// Checks one argument, and gives what C gets in its place. The commonest roles need no further call.
#[inline(always)]
fn admit(call: &Call, position: usize, Parameter { role, may_be_null }: Parameter) -> Outcome<usize> {
    let word = call.word(position);
    match role {
        Role::Int | Role::Long | Role::Size | Role::Float | Role::Double | Role::LongDouble => Ok(word),
        _ if may_be_null && word == 0 => Ok(word),
        Role::Text => call.text(call.pointer(position)).map(|_| word),
        Role::Handle => check_handle(call, call.pointer(position)).map(|()| word),
        Role::Locks(size) => {
            memory::check_bounds(call.pointer(position), size.into(), Access::Write)?;
            call.check_set(call.pointer(position), Role::LOCK_WORD.into()).map(|()| word)
        }
        _ => admit_pointer(call, role, call.pointer(position)),
    }
}

#[inline(never)]
fn admit_pointer(call: &Call, role: Role, pointer: Pointer) -> Outcome<usize> {
    let context = call.context;
    match role {
        Role::Template => memory::mark_set(pointer, call.text(pointer)?.len())?,
        Role::Texts => check_texts(call, pointer)?,
        Role::Integer(base) => numeral::check_integer(call, pointer, call.word(base.into()))?,
        Role::Decimal => numeral::check_integer(call, pointer, 10)?,
        Role::Real => numeral::check_real(call, pointer)?,
        Role::Reads(amount) => call.check_read(pointer, bytes(call, amount))?,
        Role::Moves(amount) => memory::check_bounds(pointer, bytes(call, amount), Access::Read)?,
        Role::Writes(amount, written) => return destination(call, pointer, bytes(call, amount), written),
        Role::Updates(amount) => memory::mark_set(pointer, bytes(call, amount))?,
        Role::Kept => call.extent(pointer).and_then(|_| context.expose(pointer, true))?,
        Role::Function if pointer.address == 0 => return Err(Fault::new(Cause::NullFunction)),
        Role::Function => context.expose(pointer, true)?,
        Role::Address => context.reveal(pointer),
        Role::Rest
            if call
                .description
                .parameters()
                .iter()
                .all(|it| !matches!(it.role, Role::Format | Role::Pattern)) =>
        {
            return Ok(call.list(pointer)?.optional_word());
        }
        Role::Int | Role::Long | Role::Size | Role::Float | Role::Double | Role::LongDouble => {}
        Role::Text | Role::Handle | Role::Locks(_) => {}
        // These are checked where they are used.
        Role::End | Role::Format | Role::Pattern | Role::List | Role::Rest => {}
        Role::In | Role::Out | Role::Comparison(_) | Role::Start => {}
    }
    Ok(pointer.address)
}

#[inline]
pub fn check_handle(call: &Call, handle: Pointer) -> Outcome {
    match call.extent(handle)? {
        memory::UNBOUNDED => Ok(()),
        _ => call.context.expose(handle, true),
    }
}

fn check_texts(call: &Call, mut cell: Pointer) -> Outcome {
    loop {
        match call.load_pointer(cell)? {
            Pointer { address: 0, .. } => return Ok(()),
            text => _ = call.text(text)?,
        }
        cell = cell.plus(size_of::<usize>());
    }
}

fn bytes(call: &Call, amount: Amount) -> usize {
    let count = |position: u8| match call.description.parameters().get(usize::from(position)) {
        Some(Parameter { role: Role::Int, .. }) => (call.word(position.into()) as isize).max(0) as usize,
        _ => call.word(position.into()),
    };
    match amount {
        Amount::Bytes(bytes) => bytes.into(),
        Amount::By(position) => count(position),
        Amount::Times(one, other) => count(one).saturating_mul(count(other)),
        Amount::Each(position, size) => count(position).saturating_mul(size.into()),
    }
}

/// Where C may write so many bytes. Promising more room than there is does no harm unless C uses it, so C then
/// gets a stand-in that is large enough.
fn destination(call: &Call, to: Pointer, size: usize, written: Written) -> Outcome<usize> {
    if size == 0 || size <= memory::extent(to, Access::Write)? {
        Ok(to.address)
    } else if matches!(written, Written::All | Written::Time) || size > LARGEST_STAND_IN {
        Err(memory::out_of_bounds(to))
    } else {
        Ok(memory::local(call.context, size)?.address)
    }
}

#[inline(never)]
fn record_all(call: &Call, words: &Words, result: usize, end: usize) -> Outcome {
    for (position, (parameter, &word)) in call.description.parameters().iter().zip(words).enumerate() {
        let to = || call.pointer(position);
        match parameter.role {
            Role::Writes(amount, written) if word != 0 => record(call, to(), word, amount, written, result)?,
            // An invalid base leaves it alone.
            Role::End if end != 0 => {
                memory::store_pointer(call.context, to(), Pointer { address: end, ..call.pointer(0) })?
            }
            _ => {}
        }
    }
    Ok(())
}

/// Sets the bytes that the call wrote at `given`, and copies them if that is a stand-in.
fn record(
    call: &Call,
    to: Pointer,
    given: usize,
    amount: Amount,
    written: Written,
    result: usize,
) -> Outcome {
    let has_failed = match call.description.result {
        Gives::Chars(_) | Gives::Pointer(_) => result == 0,
        _ => (result as isize) < 0 && written != Written::Time,
    };
    if has_failed {
        return Ok(());
    }
    let most = bytes(call, amount);
    let len = most.min(match written {
        Written::All | Written::Time => most,
        Written::Counted => result,
        Written::Items(size) => result.saturating_mul(call.word(size.into())),
        // SAFETY: C was given that many bytes.
        Written::Terminated => 1 + unsafe { position(given, most, 0) },
    });
    if given != to.address {
        // SAFETY: the stand-in is that large.
        return call.store(to, unsafe { core::slice::from_raw_parts(given as *const u8, len) });
    }
    memory::mark_set(to, len)?;
    if written == Written::Time {
        let zone = memory::from_c(call.context, call.load_word(to.plus(ZONE))?);
        memory::store_pointer(call.context, to.plus(ZONE), zone)?;
    }
    Ok(())
}

#[inline(never)]
fn with_authority(call: &Call, words: &Words, source: Source, result: usize) -> Outcome<Pointer> {
    let given = |position: u8| words.get(usize::from(position)).copied().unwrap_or(0);
    match source {
        Source::Within(position) | Source::GivenOrNew(position) if given(position) != 0 => {
            Ok(call.pointer(position.into()).plus(result.wrapping_sub(given(position))))
        }
        Source::GivenOrNew(position) => {
            // SAFETY: the function made a string with `malloc`.
            let text = unsafe { c_text(result) };
            // `getcwd` makes a block of the size that it is asked for.
            let asked = match call.description.parameters().get(usize::from(position)) {
                Some(&Parameter { role: Role::Writes(amount @ Amount::By(_), _), .. }) => bytes(call, amount),
                _ => 0,
            };
            let block = call.new_block(text, 1, asked);
            // SAFETY: nothing else knows the string.
            unsafe { libc::free(result as *mut u8) };
            block
        }
        Source::Made | Source::Library | Source::Within(_) => Ok(memory::from_c(call.context, result)),
    }
}
