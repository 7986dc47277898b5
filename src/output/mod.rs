//! What is made of a module to be used elsewhere: objects, C headers and pictures.

mod aot;
mod graph;
mod header;

pub use aot::{Aot, c_main};
pub use graph::control_flow_graph;
