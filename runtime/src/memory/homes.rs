//! Small arrays and structs as values, which lie in the machine's frame.
//!
//! No program gets the address of such a *home*, and all that is done with one is a copy of the right size. So it needs
//! no bounds and no lifetime, and all of one capacity share a header.

use super::header::ConstHeader;
use super::{Header, LOCAL_ALIGN};

/// The largest one. With its planes, it takes three times as much of the stack.
pub const LARGEST: usize = 64;

type Headers = [ConstHeader; LARGEST / LOCAL_ALIGN];

pub(crate) static HEADERS: Headers = {
    let (mut headers, mut class) = ([const { ConstHeader::of_homes(0) }; _], 0);
    while class < LARGEST / LOCAL_ALIGN {
        headers[class] = ConstHeader::of_homes((class + 1) * LOCAL_ALIGN);
        class += 1;
    }
    headers
};

/// How far past so many bytes their states lie, and their authorities past those.
pub fn capacity(size: usize) -> usize {
    size.next_multiple_of(LOCAL_ALIGN)
}

/// How far past [`crate::Context::HOMES`] the authority for so many bytes lies.
pub fn authority(size: usize) -> usize {
    (capacity(size) / LOCAL_ALIGN - 1) * size_of::<Header>()
}
