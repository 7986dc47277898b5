//! The rules that a module must keep before an engine may run it.
//!
//! A module's fields are public, so nothing is taken on trust: each id is looked up before it is used as an
//! index, and each type is measured before it is compared or printed.

mod body;
mod error;
mod flow;
mod instruction;
mod items;
mod kind;
mod linking;
mod partial;
pub(crate) mod rules;
mod types;
mod verified;

pub use error::*;
pub use flow::Dominators;
pub use kind::*;
pub(crate) use types::TypeChecker;
pub use verified::*;

use crate::Module;

/// Checks every rule, and returns the first that is broken.
pub fn verify_module(module: &Module) -> Result<(), VerifyError> {
    if let Some(misuse) = &module.misuse {
        let place = misuse.function.map_or(Place::Module, Place::Function);
        return Err(VerifyError::new(module, misuse.kind.clone(), place, misuse.location));
    }
    let mut types = TypeChecker::new(module.c_extension);
    items::check(module, &mut types)?;
    module.functions.iter().try_for_each(|function| body::check(module, function, &mut types))
}

/// Checks the rules for all but the bodies of functions.
pub(crate) fn verify_items(module: &Module) -> Result<(), VerifyError> {
    items::check(module, &mut TypeChecker::new(module.c_extension))
}

/// The first key that repeats an earlier one.
fn first_repeat<K: Copy + Ord>(keys: impl Iterator<Item = K> + Clone) -> Option<K> {
    if keys.clone().is_sorted_by(|a, b| a < b) {
        return None;
    }
    let mut sorted: Vec<(K, usize)> = keys.zip(0..).collect();
    sorted.sort_unstable();
    let repeats = sorted.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    repeats.min_by_key(|pair| pair[1].1).map(|pair| pair[1].0)
}

fn require_distinct(sigil: &'static str, ids: impl Iterator<Item = u64> + Clone) -> Checked {
    first_repeat(ids).map_or(Ok(()), |id| Err(VerifyErrorKind::DuplicateId(sigil, id)))
}
