//! Objects among C's objects.

mod abi;
mod exports;
mod leaks;
mod library;
mod pairs;
mod shared;
mod signatures;
mod stacks;
mod thread_locals;
mod ways;

use cases::Workshop;
use whale::Aot;

/// Compiles C with Whale into a file of the workshop.
fn compile(shop: &Workshop, name: &str, aot: &Aot, source: &str) {
    shop.write(name, aot.compile(whale::from_c(source).unwrap()).unwrap());
}
