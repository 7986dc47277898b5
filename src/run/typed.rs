//! The Rust types that a typed call takes and gives.

use std::ffi::CStr;
use std::slice;

use backend::jit::Numbers;
use ir::{Module, Type};

use super::argument::{Argument, Kind};
use super::function::Outcome;
use super::memory::with_memory;
use crate::values::{Fault, Image, Memory, Passing, Unset, fits, for_each_arity, holds};
use crate::{Callback, Data, Pointer, Single, Trap, UntypedFunction};

/// One parameter of a typed call: [`Data`], `&[T]` or `&mut [T]` of it, `&CStr`, `&Pointer` or `&Callback`.
pub trait Param {
    /// The same type, borrowed for one call.
    type Borrowed<'a>;

    #[doc(hidden)]
    const IS_NUMBER: bool = false;

    #[doc(hidden)]
    fn fits(param: &Type, module: &Module) -> bool;

    /// Adds the value, if it is a number.
    #[doc(hidden)]
    fn push(_: &Self::Borrowed<'_>, _: &mut Numbers) {}

    /// Makes an argument of the value for as long as `call` runs. That is inlined, and so must stand only once.
    #[doc(hidden)]
    fn pass<R>(
        value: Self::Borrowed<'_>,
        to: &UntypedFunction,
        call: impl FnOnce(Argument) -> Result<R, Trap>,
    ) -> Result<R, Trap>;
}

/// Values in a program's form, for the length of a call. Lent memory could not hold the authority of pointers.
enum Staged<'a> {
    Lent(Image),
    OnHeap(Pointer, &'a UntypedFunction),
}

impl<'a> Staged<'a> {
    /// Has room for `count` values, of which these are the first.
    #[inline]
    fn new<T: Data>(items: &[T], count: usize, to: &'a UntypedFunction) -> Result<Self, Trap> {
        let zeros = (count - items.len()) * T::SIZE;
        let copy = match T::HAS_POINTERS {
            true => with_memory!(to.program, |memory| memory.keep(memory.copy_to_heap(items, zeros)?))
                .map(|block| Staged::OnHeap(block, to)),
            false if items.is_empty() => Image::zeroed(zeros).map(Staged::Lent),
            false => Image::of(items).map(Staged::Lent),
        };
        copy.map_err(|fault| to.refuse(fault))
    }

    #[inline]
    fn argument(&mut self, is_writable: bool) -> Argument<'_> {
        Argument(match self {
            Staged::Lent(image) => match is_writable {
                true => Kind::Exclusive(image.bytes_mut(), holds::<u8>),
                false => Kind::Shared(image.bytes(), holds::<u8>),
            },
            Staged::OnHeap(block, _) => Kind::Pointer(block),
        })
    }

    /// Hands each value that it holds now to `take`.
    #[inline]
    fn read<T: Data>(&self, count: usize, mut take: impl FnMut(T)) -> Result<(), Fault> {
        let loaded;
        let image = match self {
            Staged::Lent(image) => image,
            Staged::OnHeap(block, to) => {
                loaded = with_memory!(to.program, |memory| memory.load::<T>(
                    memory.admit(block)?,
                    count,
                    Unset::Zero
                ))?;
                &loaded
            }
        };
        image.items(count).try_for_each(|item| item.map(&mut take))
    }
}

impl Drop for Staged<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Staged::OnHeap(block, to) = self {
            // The program may have freed it.
            let _ = to.program.free(block);
        }
    }
}

impl<T: Data> Param for T {
    type Borrowed<'a> = T;

    const IS_NUMBER: bool = matches!(T::PASSING, Passing::Number(_));

    #[inline(always)]
    fn push(value: &T, numbers: &mut Numbers) {
        if let Passing::Number(ty) = T::PASSING {
            numbers.push(ty, value.number_bits());
        }
    }

    fn fits(param: &Type, module: &Module) -> bool {
        fits::<T>(param, module)
    }

    #[inline(always)]
    fn pass<R>(
        value: T,
        to: &UntypedFunction,
        call: impl FnOnce(Argument) -> Result<R, Trap>,
    ) -> Result<R, Trap> {
        let (pointer, mut copy);
        call(match T::PASSING {
            Passing::Number(ty) => Argument(Kind::Number(ty, value.number_bits())),
            Passing::Pointer => {
                pointer = value.only_pointer();
                (&pointer).into()
            }
            Passing::Aggregate => {
                copy = Staged::new(slice::from_ref(&value), 1, to)?;
                copy.argument(false)
            }
        })
    }
}

impl<T: Data> Single for &[T] {}

impl<T: Data> Param for &[T] {
    type Borrowed<'a> = &'a [T];

    fn fits(param: &Type, module: &Module) -> bool {
        param.pointee().is_some_and(|pointee| holds::<T>(pointee, module))
    }

    #[inline(always)]
    fn pass<R>(
        items: &[T],
        to: &UntypedFunction,
        call: impl FnOnce(Argument) -> Result<R, Trap>,
    ) -> Result<R, Trap> {
        let mut copy;
        call(match T::as_bytes(items) {
            Some(bytes) => bytes.into(),
            None => {
                copy = Staged::new(items, items.len(), to)?;
                copy.argument(false)
            }
        })
    }
}

impl<T: Data> Single for &mut [T] {}

impl<T: Data> Param for &mut [T] {
    type Borrowed<'a> = &'a mut [T];

    fn fits(param: &Type, module: &Module) -> bool {
        <&[T]>::fits(param, module)
    }

    #[inline(always)]
    fn pass<R>(
        items: &mut [T],
        to: &UntypedFunction,
        call: impl FnOnce(Argument) -> Result<R, Trap>,
    ) -> Result<R, Trap> {
        let (mut copy, count) = (None, items.len());
        let outcome = call(match T::as_bytes_mut(items) {
            Some(bytes) => bytes.into(),
            None => copy.insert(Staged::new(items, count, to)?).argument(true),
        });
        let (Some(copy), mut places) = (&mut copy, items.iter_mut()) else { return outcome };
        let written = copy.read(count, |item| _ = places.next().map(|place| *place = item));
        outcome.and_then(|result| written.map(|()| result).map_err(|fault| to.refuse(fault)))
    }
}

macro_rules! references {
    ($($ty:ty, $fits:expr, $argument:expr;)*) => {$(
        impl Single for &$ty {}

        impl Param for &$ty {
            type Borrowed<'a> = &'a $ty;

            fn fits(param: &Type, module: &Module) -> bool {
                $fits(param, module)
            }

            #[inline(always)]
            fn pass<R>(value: &$ty, _: &UntypedFunction, call: impl FnOnce(Argument) -> Result<R, Trap>) -> Result<R, Trap> {
                call($argument(value).into())
            }
        }
    )*};
}
references! {
    CStr, <&[i8]>::fits, CStr::to_bytes_with_nul;
    Pointer, fits::<Pointer>, std::convert::identity;
    Callback, |param, _| Type::signature(param).is_some(), std::convert::identity;
}

/// The parameters of a typed call: a tuple of up to 16 [`Param`]s, or a single one. A tuple that is the only
/// parameter needs another around it.
pub trait Params {
    /// The same types, borrowed for one call.
    type Borrowed<'a>;

    #[doc(hidden)]
    fn fit(params: &[Type], module: &Module) -> bool;

    /// `None` unless all are numbers.
    #[doc(hidden)]
    fn numbers(values: &Self::Borrowed<'_>) -> Option<Numbers>;

    /// `place` is where an aggregate result goes.
    #[doc(hidden)]
    fn call<R: Return>(
        values: Self::Borrowed<'_>,
        to: &UntypedFunction,
        place: Argument,
    ) -> Result<Outcome, Trap>;
}

impl<T: Param + Single> Params for T {
    type Borrowed<'a> = T::Borrowed<'a>;

    fn fit(params: &[Type], module: &Module) -> bool {
        <(T,)>::fit(params, module)
    }

    #[inline(always)]
    fn numbers(value: &Self::Borrowed<'_>) -> Option<Numbers> {
        let mut numbers = Numbers::default();
        T::push(value, &mut numbers);
        T::IS_NUMBER.then_some(numbers)
    }

    #[inline(always)]
    fn call<R: Return>(
        value: Self::Borrowed<'_>,
        to: &UntypedFunction,
        place: Argument,
    ) -> Result<Outcome, Trap> {
        <(T,)>::call::<R>((value,), to, place)
    }
}

/// Passes each value in turn, and then goes on with all of them as arguments.
macro_rules! pass_each {
    ($to:ident, $call:expr;) => { $call };
    ($to:ident, $call:expr; $ty:ident $value:ident $($rest:ident)*) => {
        $ty::pass($value, $to, #[inline(always)] |$value| pass_each!($to, $call; $($rest)*))
    };
}

macro_rules! tuple {
    ($count:literal $($ty:ident $value:ident)*) => {
        impl<$($ty: Param),*> Params for ($($ty,)*) {
            type Borrowed<'a> = ($($ty::Borrowed<'a>,)*);

            fn fit(params: &[Type], _module: &Module) -> bool {
                matches!(params, [$($value),*] if true $(&& $ty::fits($value, _module))*)
            }

            #[inline(always)]
            fn numbers(($($value,)*): &Self::Borrowed<'_>) -> Option<Numbers> {
                let _numbers = &mut Numbers::default();
                $($ty::push($value, _numbers);)*
                ($($ty::IS_NUMBER &&)* true).then(|| std::mem::take(_numbers))
            }

            #[inline(always)]
            fn call<R: Return>(($($value,)*): Self::Borrowed<'_>, to: &UntypedFunction, place: Argument) -> Result<Outcome, Trap> {
                pass_each!(to, to.enter([place, $($value),*], R::PASSING); $($ty $value)*)
            }
        }
    };
}
for_each_arity!(tuple);

/// The result of a typed call: `()` or [`Data`].
pub trait Return: Sized {
    #[doc(hidden)]
    const PASSING: Passing;

    #[doc(hidden)]
    fn fits(result: &Type, module: &Module) -> bool;

    #[doc(hidden)]
    fn from_number(bits: u128) -> Self;

    #[doc(hidden)]
    fn receive(
        from: &UntypedFunction,
        call: impl FnOnce(Argument) -> Result<Outcome, Trap>,
    ) -> Result<Self, Trap>;
}

impl Return for () {
    const PASSING: Passing = Passing::Number(&Type::Void);

    fn fits(result: &Type, _: &Module) -> bool {
        *result == Type::Void
    }

    #[inline(always)]
    fn from_number(_: u128) {}

    #[inline(always)]
    fn receive(
        _: &UntypedFunction,
        call: impl FnOnce(Argument) -> Result<Outcome, Trap>,
    ) -> Result<(), Trap> {
        call(false.into()).map(drop)
    }
}

impl<T: Data> Return for T {
    const PASSING: Passing = T::PASSING;

    fn fits(result: &Type, module: &Module) -> bool {
        fits::<T>(result, module)
    }

    #[inline(always)]
    fn from_number(bits: u128) -> T {
        T::from_word(bits, None)
    }

    #[inline(always)]
    fn receive(
        from: &UntypedFunction,
        call: impl FnOnce(Argument) -> Result<Outcome, Trap>,
    ) -> Result<T, Trap> {
        let is_aggregate = matches!(T::PASSING, Passing::Aggregate);
        let (mut place, mut result) =
            (is_aggregate.then(|| Staged::new::<T>(&[], 1, from)).transpose()?, None);
        let Outcome { bits, pointer } =
            call(place.as_mut().map_or(false.into(), |place| place.argument(true)))?;
        let Some(place) = &mut place else { return Ok(T::from_word(bits, pointer)) };
        place.read(1, |item| result = Some(item)).map_err(|fault| from.refuse(fault))?;
        Ok(result.expect("one was read"))
    }
}
