//! The Rust types that a typed call takes and gives.

use backend::jit;
use ir::Type;

use super::argument::can_lend;
use super::{Argument, Callback, Plain, Pointer, Scalar, Sealed};

/// One parameter of a typed call: a [`Scalar`], `&[T]` or `&mut [T]` of a [`Plain`] type, `&Pointer` or
/// `&Callback`.
pub trait Param: Sealed {
    /// The same type, borrowed for one call.
    type Borrowed<'a>: Into<Argument<'a>>;

    /// Whether it can be passed for a parameter of that type.
    fn fits(param: &Type) -> bool;
}

impl<T: Scalar> Param for T {
    type Borrowed<'a> = T;

    fn fits(param: &Type) -> bool {
        *param == T::TYPE
    }
}

macro_rules! references {
    ($(<$($element:ident)?> $ty:ty, $borrowed:ty, $fits:expr;)*) => {$(
        impl<$($element: Plain)?> Sealed for $ty {}

        impl<$($element: Plain)?> Param for $ty {
            type Borrowed<'a> = $borrowed;

            fn fits(param: &Type) -> bool {
                $fits(param)
            }
        }
    )*};
}

references! {
    <T> &[T], &'a [T], |param| can_lend(&T::ELEMENT, param);
    <T> &mut [T], &'a mut [T], |param| can_lend(&T::ELEMENT, param);
    <> &Pointer, &'a Pointer, Type::is_pointer;
    <> &Callback, &'a Callback, |param| Type::signature(param).is_some();
}

/// The parameters of a typed call: a tuple of up to 16 [`Param`]s, or a single one.
pub trait Params: Sealed {
    /// The same types, borrowed for one call.
    type Borrowed<'a>;

    #[doc(hidden)]
    type Array<'a>: Arguments<'a>;

    /// Whether they can be passed for parameters of those types.
    fn fit(params: &[Type]) -> bool;

    #[doc(hidden)]
    fn arguments(values: Self::Borrowed<'_>) -> Self::Array<'_>;
}

/// A fixed number of arguments, which a typed call keeps off the heap.
pub trait Arguments<'a>: IntoIterator<Item = Argument<'a>> + AsRef<[Argument<'a>]> {
    fn into_native(self) -> impl AsMut<[jit::Argument<'a>]>;
}

impl<'a, const N: usize> Arguments<'a> for [Argument<'a>; N] {
    #[inline(always)]
    fn into_native(self) -> impl AsMut<[jit::Argument<'a>]> {
        self.map(Argument::into_native)
    }
}

impl<'a> Arguments<'a> for Vec<Argument<'a>> {
    fn into_native(self) -> impl AsMut<[jit::Argument<'a>]> {
        self.into_iter().map(Argument::into_native).collect::<Vec<_>>()
    }
}

impl<T: Param> Params for T {
    type Borrowed<'a> = T::Borrowed<'a>;
    type Array<'a> = [Argument<'a>; 1];

    fn fit(params: &[Type]) -> bool {
        <(T,)>::fit(params)
    }

    #[inline(always)]
    fn arguments(value: Self::Borrowed<'_>) -> Self::Array<'_> {
        [value.into()]
    }
}

macro_rules! tuple {
    ($count:literal $($ty:ident $value:ident)*) => {
        impl<$($ty: Param),*> Sealed for ($($ty,)*) {}

        impl<$($ty: Param),*> Params for ($($ty,)*) {
            type Borrowed<'a> = ($($ty::Borrowed<'a>,)*);
            type Array<'a> = [Argument<'a>; $count];

            fn fit(params: &[Type]) -> bool {
                matches!(params, [$($value),*] if true $(&& $ty::fits($value))*)
            }

            #[inline(always)]
            fn arguments(($($value,)*): Self::Borrowed<'_>) -> Self::Array<'_> {
                [$($value.into()),*]
            }
        }
    };
}

/// Expands a macro for each number of parameters, with a type and a variable for each parameter.
macro_rules! for_each_arity {
    ($expand:ident) => {
        $crate::values::typed::for_each_arity!($expand [] 0 A a 1 B b 2 C c 3 D d 4 E e 5 F f 6 G g 7 H h 8
            I i 9 J j 10 K k 11 L l 12 M m 13 N n 14 O o 15 P p 16);
    };
    ($expand:ident [$($done:ident)*] $count:literal $($ty:ident $value:ident $($rest:tt)+)?) => {
        $expand!($count $($done)*);
        $crate::values::typed::for_each_arity!(@next $expand [$($done)*] $($ty $value $($rest)+)?);
    };
    (@next $expand:ident [$($done:ident)*]) => {};
    (@next $expand:ident [$($done:ident)*] $ty:ident $value:ident $($rest:tt)+) => {
        $crate::values::typed::for_each_arity!($expand [$($done)* $ty $value] $($rest)+);
    };
}
pub(super) use for_each_arity;

for_each_arity!(tuple);

/// What a call gave, before it has a Rust type.
pub enum Outcome {
    Bits(u128),
    Pointer(Pointer),
}

/// The result of a typed call: `()`, a [`Scalar`] or a [`Pointer`].
pub trait Return: Sealed {
    /// Whether it stands for a result of that type.
    fn fits(result: &Type) -> bool;

    #[doc(hidden)]
    fn from_outcome(outcome: Outcome) -> Self;
}

impl Return for () {
    fn fits(result: &Type) -> bool {
        *result == Type::Void
    }

    #[inline]
    fn from_outcome(_: Outcome) {}
}

impl<T: Scalar> Return for T {
    fn fits(result: &Type) -> bool {
        *result == T::TYPE
    }

    #[inline]
    fn from_outcome(outcome: Outcome) -> T {
        T::from_pattern(if let Outcome::Bits(bits) = outcome { bits } else { 0 })
    }
}

impl Sealed for Pointer {}

impl Return for Pointer {
    fn fits(result: &Type) -> bool {
        result.is_pointer()
    }

    #[inline]
    fn from_outcome(outcome: Outcome) -> Pointer {
        if let Outcome::Pointer(pointer) = outcome { pointer } else { Pointer::NULL }
    }
}
