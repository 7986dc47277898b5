//! What the front end knows of x86-64.

pub(crate) mod assembly;
pub(crate) mod macros;
