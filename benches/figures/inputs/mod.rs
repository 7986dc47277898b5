//! Generated programs.

pub mod shapes;
pub mod twins;

/// The texts for `0..count`, one after another.
pub fn each(count: usize, text: impl FnMut(usize) -> String) -> String {
    (0..count).map(text).collect()
}
