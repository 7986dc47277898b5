//! The symbols that our objects share among themselves. Each holds a hash of the runtime, so that objects from
//! different builds never share one.

use std::hash::Hasher;
use std::sync::LazyLock;

use ir::FunctionSignature;

use crate::clif::signature_hash;

pub static RUNTIME_HASH: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = rustc_hash::FxHasher::default();
    hasher.write(runtime::OBJECT);
    hasher.finish()
});

/// Follows a [`checked`] name where a function that reads unset bytes as zero calls one of the C library.
pub const ZEROING_UNSET: &str = ".zero_unset";

/// The name under which our objects call each other, with authority.
pub fn checked(link_name: &str, signature: &FunctionSignature) -> String {
    format!("{link_name}.whale.{:016x}", signature_hash(signature) ^ *RUNTIME_HASH)
}

/// The name of the entry through which C calls the code of a [`checked`] name.
pub fn entry(link_name: &str, signature: &FunctionSignature) -> String {
    checked(link_name, signature) + ".entry"
}

/// The name of an external storage item's authority.
pub fn authority(link_name: &str) -> String {
    format!("{link_name}.whale.{:016x}", *RUNTIME_HASH)
}

/// The name of a global symbol of the runtime.
pub fn in_runtime(name: &str) -> String {
    format!("{name}.{:016x}", *RUNTIME_HASH)
}

/// Whether a name is one of these, and none that the program gave.
pub fn is_ours(name: &str) -> bool {
    name.contains(".whale.")
}
