//! All that is particular to one processor. Another target is another folder with the same items.

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("Whale generates and runs code for x86-64 Linux only");

#[macro_use]
mod x86_64;

pub use self::x86_64::*;
