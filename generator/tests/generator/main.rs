//! Tests of the generator, and of the engines by means of it.

mod coverage;
mod engines;
mod text;
