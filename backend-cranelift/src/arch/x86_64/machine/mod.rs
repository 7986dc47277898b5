//! The last steps on a function, after Cranelift has allocated its registers and encoded it.

mod combine;
mod constants;
mod copies;
mod decode;
mod detours;
mod encode;
mod instruction;
mod jumps;
mod layout;
mod liveness;
mod read;
mod register;
#[cfg(test)]
mod tests;
#[cfg(all(debug_assertions, any(test, feature = "verify")))]
mod verify;

use std::ops::Range;

use self::instruction::{Form, Instruction, Label};
pub use self::layout::Layout;
use crate::clif::Symbol;
use crate::code::Relocation;

#[derive(Clone, Copy)]
pub struct Manner {
    /// Without this, only the steps that a function needs are taken.
    pub improves: bool,
    /// Whether the pinned register holds a context all along.
    pub has_context: bool,
}

/// A function as instructions that can be removed, changed, and added at its end.
pub struct Machine {
    instructions: Vec<Instruction>,
    /// Where the cold ways of its detours start among them.
    cold: usize,
    /// The entries of its tables.
    cases: Vec<Label>,
    relocations: Vec<Relocation>,
    /// Cranelift's, and then those of each new instruction.
    bytes: Vec<u8>,
    /// Where its constants lie among them.
    constants: Range<u32>,
    align: u32,
}

impl Machine {
    /// `callee` gives what the number in a [`crate::clif::Role::Call`] stands for.
    pub fn finish(mut self, manner: Manner, callee: impl Fn(u32) -> Option<Symbol>) -> Option<Layout> {
        manner.improves.then(|| self.drop_copies());
        self.split_detours(callee)?;
        if manner.improves {
            self.combine();
            manner.has_context.then(|| self.share_constants());
            self.straighten_jumps();
        }
        self.shorten_jumps();
        self.lay_out()
    }

    /// Where an instruction may jump to.
    fn targets<'a>(&'a self, instruction: &'a Instruction) -> &'a [Label] {
        match &instruction.form {
            Form::Jump(_, target) => std::slice::from_ref(target),
            &Form::Table(first, end) => &self.cases[first as usize..end as usize],
            _ => &[],
        }
    }
}
