//! The rules that a module must keep before an engine may run it.
//!
//! A module's fields are public, so nothing is taken on trust: each id is looked up before it is used as an
//! index, and each type is measured before it is compared or printed.

mod body;
mod error;
mod flow;
mod instruction;
mod items;
mod partial;
pub(crate) mod rules;
mod types;
mod verified;

pub use error::*;
pub use flow::Dominators;
pub(crate) use types::TypeChecker;
pub use types::{MAX_TYPE_DEPTH, MAX_TYPE_NODES};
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

impl Module {
    /// Verifies the module, and turns it into what the engines take.
    pub fn verify(self) -> Result<VerifiedModule, VerifyError> {
        verify_module(&self)?;
        Ok(VerifiedModule::trusting(self))
    }
}

/// The position of the first key that repeats an earlier one.
fn first_repeat<K: Ord>(keys: impl Iterator<Item = K> + Clone) -> Option<usize> {
    if keys.clone().is_sorted_by(|a, b| a < b) {
        return None;
    }
    let mut sorted: Vec<(K, usize)> = keys.zip(0..).collect();
    sorted.sort_unstable();
    sorted.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1).min()
}
