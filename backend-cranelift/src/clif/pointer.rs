//! Pointers as values, and the steps that move them.

use cranelift_codegen::ir::Value;

/// The two words of a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// What C sees.
    pub address: Value,
    /// What may be done through it.
    pub authority: Value,
}

impl Pointer {
    /// The pointer that starts a list of operands or results.
    pub fn from_words(words: &[Value]) -> Self {
        Pointer { address: words[0], authority: words[1] }
    }

    /// Its address and its authority.
    pub fn words(self) -> [Value; 2] {
        [self.address, self.authority]
    }
}

/// A `gep` that moves by `index * stride + bias` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// Below 2^31; 0 for a constant step, whose index is 0.
    pub stride: u32,
    /// The constant part.
    pub bias: i32,
    /// Whether the index is read as signed.
    pub signed: bool,
    /// Whether the module has the C extension.
    pub is_c: bool,
}
