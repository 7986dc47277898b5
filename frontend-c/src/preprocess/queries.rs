//! Makes `__has_attribute` and `__has_builtin` answer for Whale, and not for the system's compiler.

use crate::attributes;
use crate::check::builtin;

/// The flags that replace both. Each pastes its operand into a macro's name, and an undefined name counts as 0.
pub(super) fn flags() -> impl Iterator<Item = String> {
    let attributes = attributes::advertised().flat_map(|name| [name.into(), format!("__{name}__")]);
    let builtins = builtin::ADVERTISED.split_whitespace().map(|name| format!("__builtin_{name}"));
    let atomics = builtin::ADVERTISED_ATOMICS.split_whitespace().map(|name| format!("__atomic_{name}"));
    query("attribute", attributes).chain(query("builtin", builtins.chain(atomics)))
}

fn query(kind: &str, names: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let head = [
        format!("-U__has_{kind}"),
        format!("-D__has_{kind}(name)=__whale_has_{kind}(name)"),
        format!("-D__whale_has_{kind}(name)=__whale_{kind}_##name"),
    ];
    // gcc's driver would go through its rules for each of several hundred flags.
    let known = names.fold("-Wp".into(), |flag: String, name| flag + &format!(",-D__whale_{kind}_{name}"));
    head.into_iter().chain([known])
}

/// The preprocessor's log, without what it says of [`flags`].
pub(super) fn without_warnings(log: &[u8]) -> Vec<u8> {
    let is_ours = |line: &[u8]| {
        line.starts_with(b"<command-line>: warning: undefining") && line.windows(6).any(|it| it == b"__has_")
    };
    log.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_ours(line)).flatten().copied().collect()
}
