//! What is known of the function being read.

use rustc_hash::FxHashMap;

use super::interner::TypeKey;
use crate::{CallingConvention, Id, Instruction, Position, ValueId};

/// A value takes its id where it is first mentioned.
#[derive(Default)]
pub(super) struct Locals {
    pub(super) ids: FxHashMap<u32, ValueId>,
    pub(super) values: Vec<Mention>,
    /// What the function returns.
    pub(super) result: TypeKey,
    /// The types stated for operands that are defined later, and the offsets of those operands.
    pub(super) stated_types: Vec<(ValueId, TypeKey, usize)>,
    /// The convention that each indirect call states.
    pub(super) conventions: Vec<(ValueId, CallingConvention, Position)>,
    /// The instructions of the current block.
    pub(super) instructions: Vec<Instruction>,
    /// How many values and blocks earlier functions have, which format 2 numbers on from.
    pub(super) earlier_values: u32,
    pub(super) earlier_blocks: u32,
}

pub(super) struct Mention {
    pub(super) number: u32,
    /// Known from the definition on.
    pub(super) ty: Option<TypeKey>,
    pub(super) first_offset: usize,
}

impl Locals {
    #[inline]
    pub(super) fn mention(&mut self, number: u32, offset: usize) -> ValueId {
        *self.ids.entry(number).or_insert_with(|| {
            self.values.push(Mention { number, ty: None, first_offset: offset });
            ValueId::from_raw(self.values.len() as u32 - 1)
        })
    }

    /// The current block's instructions, without spare capacity.
    pub(super) fn take_instructions(&mut self) -> Vec<Instruction> {
        // Copying keeps the buffer for the next block, but would double the memory of a huge one.
        const COPIED: usize = 4096;
        if self.instructions.len() <= COPIED {
            let mut exact = Vec::with_capacity(self.instructions.len());
            exact.append(&mut self.instructions);
            return exact;
        }
        self.instructions.shrink_to_fit();
        std::mem::take(&mut self.instructions)
    }
}
