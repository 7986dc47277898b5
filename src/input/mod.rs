//! From files, strings and builders to verified modules, and from names to their items.

mod loader;
mod lookup;
mod source;

use std::path::Path;

pub use loader::{Loader, Unverified};
pub(crate) use lookup::{Names, Quoted, find_storage};
pub use lookup::{Selector, entry};
pub use source::{Format, Source};

use crate::Error;

/// A module that passed the verifier. Cloning one is cheap, and it dereferences to [`ir::Module`].
pub type Module = ir::VerifiedModule;

/// Reads and verifies a `.json`, `.wir` or `.c` file. [`Loader`] has the options.
pub fn load(path: impl AsRef<Path>) -> Result<Module, Error> {
    Loader::new().load(path)
}

/// Decodes, lowers and verifies AST JSON.
pub fn from_json(text: &str) -> Result<Module, Error> {
    from_text("<json>", Format::Json, text)
}

/// Reads and verifies text IR.
pub fn from_wir(text: &str) -> Result<Module, Error> {
    from_text("<wir>", Format::Wir, text)
}

/// Translates and verifies one unit of C. If it has directives, the system's `cc -E` expands them.
#[cfg(feature = "c")]
pub fn from_c(text: &str) -> Result<Module, Error> {
    from_text("<c>", Format::C, text)
}

fn from_text(name: &str, format: Format, text: &str) -> Result<Module, Error> {
    Loader::new().parse(&[Source::new(name, format, text)])?.verify()
}

/// What an engine takes: a verified module, or what a builder made, which is verified on the way.
pub trait IntoModule {
    /// The verified module.
    fn into_module(self) -> Result<Module, Error>;
}

impl IntoModule for Module {
    fn into_module(self) -> Result<Module, Error> {
        Ok(self)
    }
}

impl IntoModule for ir::Module {
    fn into_module(self) -> Result<Module, Error> {
        Ok(self.verify()?)
    }
}

impl IntoModule for ir::ModuleBuilder {
    fn into_module(self) -> Result<Module, Error> {
        self.finish().into_module()
    }
}

impl<M: IntoModule + Clone> IntoModule for &M {
    fn into_module(self) -> Result<Module, Error> {
        self.clone().into_module()
    }
}
