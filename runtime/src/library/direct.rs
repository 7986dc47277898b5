//! The functions that programs call most, as routines of their own. Their arguments stay in registers.

use super::description::{Description, Method};
use super::memory::number;
use super::table::DESCRIPTIONS;
use super::{Call, compare, find, short};
use crate::Context;
use crate::memory::Pointer;
use crate::trap::Outcome;

const fn row_of(method: Method) -> &'static Description {
    let mut row = 0;
    while DESCRIPTIONS[row].method as u8 != method as u8 {
        row += 1;
    }
    &DESCRIPTIONS[row]
}

/// The bodies neither allocate nor call anything, so they need no frame, target or callback.
macro_rules! direct {
    ($($module:ident::$name:ident($($parameter:ident: $ty:ty),*) = $method:ident [$($argument:expr),*];)*) => {$(
        #[inline(always)]
        pub fn $name(context: &Context, $($parameter: $ty),*) -> Outcome<Pointer> {
            #[inline(never)]
            fn method(context: &Context, $($parameter: $ty),*) -> Outcome<Pointer> {
                let (description, arguments) = (const { row_of(Method::$method) }, [$($argument),*]);
                let arguments = arguments.as_ptr();
                $module::$name(&Call { context, description, arguments, frame: 0, target: 0, callback: 0, zero_unset: false })
            }
            short::$name::<{ short::FEW }>($($parameter),*).map_or_else(|| method(context, $($parameter),*), Ok)
        }
    )*};
}

direct! {
    find::strlen(text: Pointer) = Length [text];
    find::strchr(text: Pointer, letter: u32) = FindLetter [text, number(letter as usize)];
    find::memchr(bytes: Pointer, byte: u32, len: usize) = FindByte [bytes, number(byte as usize), number(len)];
    compare::strcmp(left: Pointer, right: Pointer) = Compare [left, right];
    compare::strncmp(left: Pointer, right: Pointer, most: usize) = CompareUpTo [left, right, number(most)];
    compare::memcmp(left: Pointer, right: Pointer, len: usize) = CompareBytes [left, right, number(len)];
}
