//! Work on many functions at once, with results in a fixed order.

use rayon::prelude::*;

/// Below this many instructions, starting threads costs more than it saves.
const SMALL: usize = 2000;

/// Applies `work` to each item. `instructions` is roughly how many all the items hold together.
pub fn map<T: Send, U: Send>(
    items: Vec<T>,
    instructions: usize,
    work: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    if instructions < SMALL || items.len() < 2 {
        items.into_iter().map(work).collect()
    } else {
        items.into_par_iter().map(work).collect()
    }
}
