//! The proof that a module was verified.

use std::ops::Deref;
use std::sync::Arc;

use super::{VerifyError, verify_module};
use crate::{Function, FunctionId, Location, Module, Site, Table};

/// A module that passed the verifier; engines take no other. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct VerifiedModule(Arc<Verified>);

#[derive(Debug)]
struct Verified {
    module: Module,
    bodies: Table<FunctionId, Option<u32>>,
}

impl Module {
    /// Verifies the module, and turns it into what the engines take.
    pub fn verify(self) -> Result<VerifiedModule, VerifyError> {
        verify_module(&self)?;
        let mut bodies = self.declarations.map(|_| None);
        for (position, function) in self.functions.iter().enumerate() {
            bodies[function.id] = Some(position as u32);
        }
        Ok(VerifiedModule(Arc::new(Verified { module: self, bodies })))
    }
}

impl VerifiedModule {
    /// The body of a function; `None` for an import.
    pub fn body(&self, id: FunctionId) -> Option<&Function> {
        Some(&self.functions[(*self.0.bodies.get(id)?)? as usize])
    }

    /// Where the instruction or terminator at `site` came from.
    pub fn location(&self, site: Site) -> Location {
        let Some(block) = self.body(site.function).and_then(|body| body.blocks.get(site.block)) else {
            return Location::default();
        };
        block.instructions.get(site.index as usize).map_or(block.terminator_location, |step| step.location)
    }
}

impl Deref for VerifiedModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0.module
    }
}
