//! One address by which debuggers know a function.
//!
//! A function has a body, and may have an entry for C under the same name. A debugger would stop in both,
//! would not step from C through the entry, and would call the body as if it were C. So with debug
//! information a few bytes go before each body, which count as the start of the function and take the place
//! of its entry for C.

use super::Image;
use crate::clif::Symbol;
use crate::compile::{Reference, ReferenceKind};
use crate::unit::Unit;

/// Jumps to a function's entry for C if it has one, and else to its body.
#[derive(Clone, Copy)]
pub struct Door {
    pub offset: u32,
}

impl Door {
    /// `push rbp; mov rbp, rsp; pop rbp; jmp`. Only if a function starts by making a frame does gdb's `step`
    /// go on to the end of its prologue.
    const CODE: [u8; 10] = [0x55, 0x48, 0x89, 0xe5, 0x5d, 0xe9, 0, 0, 0, 0];
    /// Where the `jmp` lies.
    pub const JUMP: u32 = 5;

    /// Adds one to the end of the text, if the symbol that comes next needs it.
    pub(super) fn before(symbol: &Symbol, unit: &Unit, image: &mut Image) -> Option<Door> {
        let has_body = matches!(*symbol, Symbol::Function(id) if unit.module.body(id).is_some());
        (unit.options.debug && has_body)
            .then(|| Door { offset: image.append(symbol.clone(), &Self::CODE, super::FUNCTION_ALIGN, 0) })
    }
}

/// Fills in the jumps, once all pieces are placed.
pub(super) fn connect(unit: &Unit, image: &mut Image) {
    for index in 0..image.pieces.len() {
        let piece = &image.pieces[index];
        let (Some(door), &Symbol::Function(id)) = (piece.door, &piece.symbol) else { continue };
        let main = (unit.declaration(id).name == "main").then_some(Symbol::Main(id));
        let mut entries = main.into_iter().chain([Symbol::CEntry(id)]);
        let target = entries
            .find_map(|entry| Some(std::mem::replace(image.offsets.get_mut(&entry)?, door.offset)))
            .unwrap_or(piece.offset);
        let offset = door.offset + Door::JUMP + 1;
        image.point(&Reference { offset, kind: ReferenceKind::Branch, target: Symbol::Adapted }, target);
    }
}
