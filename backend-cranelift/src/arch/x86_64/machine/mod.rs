//! The last steps on a function, after Cranelift has allocated its registers and encoded it.

mod allocate;
mod combine;
mod constants;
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
pub use self::read::Convention;
pub use self::register::Register;
use self::register::Registers;
use crate::clif::{Role, Symbol};
use crate::code::Relocation;

#[derive(Clone, Copy)]
pub struct Manner {
    /// Without this, only the steps that a function needs are taken.
    pub improves: bool,
    /// Whether that includes giving out the general registers anew. No table may then get an index beyond its cases.
    pub allocates: bool,
    /// Whether the pinned register holds a context all along.
    pub has_context: bool,
}

/// What a function keeps on the stack.
pub struct Frame {
    /// The bytes below the frame pointer.
    pub size: u32,
    /// How many of the lowest hold arguments and stack slots. Values that lack a register lie above them.
    own: u32,
    /// The offsets of those slots that are like the words above them, ascending. See [`crate::clif::Emitter::word_slot`].
    words: Vec<i32>,
    /// Each register that is saved: from which of Cranelift's offsets on, and how far from the caller's stack pointer.
    pub saved: Vec<(u32, Register, i32)>,
    /// The registers that the caller counts on.
    kept: Registers,
}

impl Frame {
    const RECORD: i32 = super::FRAME_RECORD as i32;
}

/// A function as instructions that can be removed, changed, and added at its end.
pub struct Machine {
    instructions: Vec<Instruction>,
    /// Where the cold ways of its detours start among them.
    cold: usize,
    /// From where on all of them seldom run, as far as that is known.
    rare: usize,
    /// The entries of its tables.
    cases: Vec<Label>,
    relocations: Vec<Relocation>,
    /// Cranelift's, and then those of each new instruction.
    bytes: Vec<u8>,
    /// Where its constants lie among them.
    constants: Range<u32>,
    align: u32,
    frame: Frame,
}

impl Machine {
    /// `callee` gives what the number in a [`crate::clif::Role::Call`] stands for.
    pub fn finish(mut self, manner: Manner, callee: impl Fn(u32) -> Option<Symbol>) -> Option<Layout> {
        if manner.allocates && self.allocate_anew(manner).is_none() {
            self.instructions
                .iter_mut()
                .filter(|it| it.role == Some(Role::Rare))
                .for_each(Instruction::remove);
        }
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
