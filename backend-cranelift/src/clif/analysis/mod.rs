//! What passes need to know about a function.

mod counted;
mod graph;
mod induction;
pub mod inspect;
pub mod lifetimes;
mod loops;
pub mod memory_versions;

pub use counted::{Counted, ExitTest};
pub use graph::{Edge, Graph, Inputs, dominators};
pub use induction::{Affine, Induction};
pub use loops::{Loop, LoopId, Loops};
