//! What a host closure may give.

use std::ffi::CString;
use std::fmt::Display;
use std::slice;

use ir::{Module, Type};

use super::call::{Call, Place};
use crate::values::{Fault, Memory, Passing, fits, holds, type_of};
use crate::{Data, Pointer};

/// The result of a host closure.
///
/// | In Rust | In the module |
/// |---|---|
/// | `()`, [`Data`] | The same |
/// | `String`, `&'static str`, `CString`, `Vec<T>` | A new heap block, which the program frees: as a pointer, or as a struct of a pointer and a `u64` count. A NUL follows a string. |
/// | An `Option` of those | The same, with zeros for `None` |
/// | `Result<T, E>` | `T`. An `Err` is a trap, whose reason is its message. |
pub trait HostResult {
    #[doc(hidden)]
    const KEEPS_POINTERS: bool;

    #[doc(hidden)]
    fn ty() -> Type;

    #[doc(hidden)]
    fn fits(result: &Type, module: &Module) -> bool;

    #[doc(hidden)]
    fn give<'a>(self, call: &mut impl Call<'a>) -> Result<(), Fault>;
}

impl HostResult for () {
    const KEEPS_POINTERS: bool = false;

    fn ty() -> Type {
        Type::Void
    }

    fn fits(result: &Type, _: &Module) -> bool {
        *result == Type::Void
    }

    #[inline(always)]
    fn give<'a>(self, _: &mut impl Call<'a>) -> Result<(), Fault> {
        Ok(())
    }
}

impl<T: Data> HostResult for T {
    const KEEPS_POINTERS: bool = T::HAS_POINTERS;

    fn ty() -> Type {
        type_of::<T>()
    }

    fn fits(result: &Type, module: &Module) -> bool {
        fits::<T>(result, module)
    }

    #[inline(always)]
    fn give<'a>(self, call: &mut impl Call<'a>) -> Result<(), Fault> {
        match T::PASSING {
            Passing::Number(_) => call.give_bits(self.number_bits()),
            Passing::Pointer => call.give_pointer(call.memory().admit(&self.only_pointer())?),
            Passing::Aggregate => {
                call.result_place().map(|to| call.memory().store(to, slice::from_ref(&self))).transpose()?;
            }
        }
        Ok(())
    }
}

impl<T: HostResult, E: Display> HostResult for Result<T, E> {
    const KEEPS_POINTERS: bool = T::KEEPS_POINTERS;

    fn ty() -> Type {
        T::ty()
    }

    fn fits(result: &Type, module: &Module) -> bool {
        T::fits(result, module)
    }

    #[inline(always)]
    fn give<'a>(self, call: &mut impl Call<'a>) -> Result<(), Fault> {
        self.map_err(Fault::said)?.give(call)
    }
}

fn give_block<'a, C: Call<'a>>(call: &mut C, block: Place<'a, C>, count: usize) -> Result<(), Fault> {
    let Some(pair) = call.result_place() else {
        call.give_pointer(block);
        return Ok(());
    };
    call.memory().write_pointer(pair, block)?;
    call.memory().store(C::Memory::moved(pair, Pointer::SIZE), &[count as u64])
}

fn give_text<'a>(text: &[u8], call: &mut impl Call<'a>) -> Result<(), Fault> {
    if call.result_place().is_none() && text.contains(&0) {
        return Err(Fault::said("the host's string has a NUL in it"));
    }
    give_block(call, call.memory().copy_to_heap(text, 1)?, text.len())
}

fn give_items<'a>(items: &[impl Data], call: &mut impl Call<'a>) -> Result<(), Fault> {
    give_block(call, call.memory().copy_to_heap(items, 0)?, items.len())
}

macro_rules! blocks {
    ($(<$($param:ident)?> $ty:ty, $element:ty, $usual:ty, $give:expr, $contents:expr;)*) => {$(
        impl<$($param: Data)?> HostResult for $ty {
            const KEEPS_POINTERS: bool = <$element>::HAS_POINTERS;

            fn ty() -> Type {
                type_of::<$usual>()
            }

            fn fits(result: &Type, module: &Module) -> bool {
                let points = |ty: &Type| ty.pointee().is_some_and(|pointee| holds::<$element>(pointee, module));
                points(result) || fits::<(Pointer, u64)>(result, module)
            }

            fn give<'a>(self, call: &mut impl Call<'a>) -> Result<(), Fault> {
                $give($contents(&self), call)
            }
        }

        impl<$($param: Data)?> HostResult for Option<$ty> {
            const KEEPS_POINTERS: bool = <$ty>::KEEPS_POINTERS;

            fn ty() -> Type {
                <$ty>::ty()
            }

            fn fits(result: &Type, module: &Module) -> bool {
                <$ty>::fits(result, module)
            }

            fn give<'a>(self, call: &mut impl Call<'a>) -> Result<(), Fault> {
                match self {
                    Some(contents) => contents.give(call),
                    None => give_block(call, call.memory().admit(&Pointer::NULL)?, 0),
                }
            }
        }
    )*};
}
blocks! {
    <> String, i8, Pointer, give_text, String::as_bytes;
    <> &'static str, i8, Pointer, give_text, str::as_bytes;
    <> CString, i8, Pointer, give_text, CString::as_bytes;
    <T> Vec<T>, T, (Pointer, u64), give_items, Vec::as_slice;
}
