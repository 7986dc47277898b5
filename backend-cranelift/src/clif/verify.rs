//! Cranelift's verifier, for builds with debug assertions.

use cranelift_codegen::verify_function;

use super::Body;
use crate::{Options, arch};

/// In our own tests, panics if a pass left the body invalid.
pub fn verify(body: &Body, after: &str) {
    if crate::options::VERIFIES
        && let Ok(isa) = arch::isa(Options::default().cpu, arch::Setting::Plain)
        && let Err(errors) = verify_function(&body.func, &*isa)
    {
        panic!("invalid after {after}: {errors}\n{body}");
    }
}
