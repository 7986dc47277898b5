//! What a host closure may take.

use std::ffi::CStr;

use ir::{Module, Type};

use super::call::{Call, Place};
use crate::run::entered;
use crate::values::{Fault, Image, Memory, Passing, Unset, fits, holds, type_of};
use crate::{Data, Program};

/// A parameter of a host closure. All are checked before the closure runs, and one that is bad is a trap.
///
/// | In Rust | In the module |
/// |---|---|
/// | [`Data`] | The same number, pointer or aggregate |
/// | `&str`, `&[T]`, `&mut [T]` | A pointer and a `u64` count |
/// | `&CStr` | A pointer to bytes that end with NUL |
/// | `&Program` | Nothing. It is the program or instance that the host has called. |
///
/// The closure may call the program, which may then change or free its memory. So it gets a copy of all that is not
/// read-only, and that of a `&mut [T]` is written back when it returns.
pub trait HostParam {
    /// The same type, borrowed for one call.
    type Borrowed<'a>;

    /// How many of the module's parameters it stands for.
    #[doc(hidden)]
    const WIDTH: usize;
    #[doc(hidden)]
    const KEEPS_POINTERS: bool = false;

    #[doc(hidden)]
    fn types() -> Vec<Type>;

    #[doc(hidden)]
    fn fits(params: &[Type], module: &Module) -> bool;

    /// Makes a value of the arguments from a position on, for as long as `run` does. That is inlined, and so must
    /// stand only once.
    #[doc(hidden)]
    fn receive<'a, R>(
        call: &impl Call<'a>,
        position: usize,
        run: impl FnOnce(Self::Borrowed<'_>) -> Result<R, Fault>,
    ) -> Result<R, Fault>;
}

impl<T: Data> HostParam for T {
    type Borrowed<'a> = T;

    const WIDTH: usize = 1;
    const KEEPS_POINTERS: bool = T::HAS_POINTERS;

    fn types() -> Vec<Type> {
        vec![type_of::<T>()]
    }

    fn fits(params: &[Type], module: &Module) -> bool {
        matches!(params, [ty] if fits::<T>(ty, module))
    }

    #[inline(always)]
    fn receive<'a, R>(
        call: &impl Call<'a>,
        position: usize,
        run: impl FnOnce(T) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        run(match T::PASSING {
            Passing::Number(_) => T::from_word(call.bits(position), None),
            Passing::Pointer => T::from_word(0, Some(call.memory().keep(call.pointer(position))?)),
            Passing::Aggregate => call.memory().load::<T>(call.pointer(position), 1, Unset::Zero)?.item()?,
        })
    }
}

#[inline(always)]
fn with_slice<'a, C: Call<'a>, T: Data, R>(
    call: &C,
    (start, count): (Place<'a, C>, usize),
    run: impl FnOnce(&[T]) -> Result<R, Fault>,
) -> Result<R, Fault> {
    let (image, decoded);
    run(match call.memory().constant(start, count.saturating_mul(T::SIZE)).and_then(T::view) {
        Some(items) => items,
        None => {
            image = call.memory().load::<T>(start, count, Unset::Fault)?;
            match T::view(image.bytes()) {
                Some(items) => items,
                None => {
                    decoded = image.to_vec(count)?;
                    &decoded
                }
            }
        }
    })
}

#[inline(always)]
fn counted<'a, C: Call<'a>>(call: &C, position: usize) -> (Place<'a, C>, usize) {
    (call.pointer(position), call.bits(position + 1) as usize)
}

impl<T: Data> HostParam for &[T] {
    type Borrowed<'a> = &'a [T];

    const WIDTH: usize = 2;
    const KEEPS_POINTERS: bool = T::HAS_POINTERS;

    fn types() -> Vec<Type> {
        vec![Type::ptr(type_of::<T>()), Type::U64]
    }

    fn fits(params: &[Type], module: &Module) -> bool {
        matches!(params, [Type::Ptr(pointee), Type::U64] if holds::<T>(pointee, module))
    }

    #[inline(always)]
    fn receive<'a, R>(
        call: &impl Call<'a>,
        position: usize,
        run: impl FnOnce(&[T]) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        with_slice(call, counted(call, position), run)
    }
}

impl<T: Data> HostParam for &mut [T] {
    type Borrowed<'a> = &'a mut [T];

    const WIDTH: usize = 2;
    const KEEPS_POINTERS: bool = T::HAS_POINTERS;

    fn types() -> Vec<Type> {
        <&[T]>::types()
    }

    fn fits(params: &[Type], module: &Module) -> bool {
        <&[T]>::fits(params, module)
    }

    fn receive<'a, R>(
        call: &impl Call<'a>,
        position: usize,
        run: impl FnOnce(&mut [T]) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        let (memory, (start, count)) = (call.memory(), counted(call, position));
        memory.check_bounds(start, count.saturating_mul(T::SIZE), true)?;
        let image: Image = memory.load::<T>(start, count, Unset::Zero)?;
        let mut items = image.to_vec(count)?;
        let result = run(&mut items)?;
        memory.store(start, &items).map(|()| result)
    }
}

impl HostParam for &str {
    type Borrowed<'a> = &'a str;

    const WIDTH: usize = 2;

    fn types() -> Vec<Type> {
        <&[u8]>::types()
    }

    fn fits(params: &[Type], module: &Module) -> bool {
        <&[i8]>::fits(params, module)
    }

    #[inline(always)]
    fn receive<'a, R>(
        call: &impl Call<'a>,
        position: usize,
        run: impl FnOnce(&str) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        with_slice(
            call,
            counted(call, position),
            #[inline(always)]
            |bytes: &[u8]| {
                // SAFETY: ASCII is UTF-8.
                let ascii = bytes.is_ascii().then(|| unsafe { str::from_utf8_unchecked(bytes) });
                run(ascii.map_or_else(|| str::from_utf8(bytes), Ok).map_err(Fault::not_utf8)?)
            },
        )
    }
}

impl HostParam for &CStr {
    type Borrowed<'a> = &'a CStr;

    const WIDTH: usize = 1;

    fn types() -> Vec<Type> {
        vec![Type::ptr(Type::U8)]
    }

    fn fits(params: &[Type], module: &Module) -> bool {
        matches!(params, [Type::Ptr(pointee)] if holds::<i8>(pointee, module))
    }

    #[inline(always)]
    fn receive<'a, R>(
        call: &impl Call<'a>,
        position: usize,
        run: impl FnOnce(&CStr) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        let text = call.pointer(position);
        let len = call.memory().text_len(text)?;
        with_slice(
            call,
            (text, len + 1),
            |bytes| run(CStr::from_bytes_until_nul(bytes).map_err(Fault::said)?),
        )
    }
}

impl HostParam for &Program {
    type Borrowed<'a> = &'a Program;

    const WIDTH: usize = 0;
    const KEEPS_POINTERS: bool = true;

    fn types() -> Vec<Type> {
        Vec::new()
    }

    fn fits(_: &[Type], _: &Module) -> bool {
        true
    }

    fn receive<'a, R>(
        _: &impl Call<'a>,
        _: usize,
        run: impl FnOnce(&Program) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        run(&entered::program()?)
    }
}
