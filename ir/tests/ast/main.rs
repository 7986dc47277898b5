//! Tests of the AST: JSON in and out, and lowering.

mod decoding;
mod json;
mod limits;
mod lowering;
mod mutation;
mod native;
mod refusals;
mod schema;
