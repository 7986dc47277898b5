//! All that is particular to one processor. Another target is another folder with the same items.

mod x86_64;

pub use self::x86_64::*;
