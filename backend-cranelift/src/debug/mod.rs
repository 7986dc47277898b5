//! What unwinders, debuggers and profilers are told of an image.
//!
//! The tables come as [`Section`]s with blanks for addresses, which an object file turns into relocations
//! and the JIT fills in.

mod dwarf;
mod frames;
mod functions;
mod gdb;
mod lines;
mod nest;
mod perf;
mod section;
mod symbol_file;
mod types;

use std::ops::Range;

use ir::Module;

pub use self::dwarf::dwarf;
pub use self::frames::eh_frame;
pub use self::gdb::Registration;
pub use self::section::Base;
use self::section::Section;
use crate::Error;
use crate::clif::Symbol;
use crate::link::Image;
use crate::unit::{Reach, Unit};

/// The entries for C through which a debugger calls the functions of unoptimised code.
pub fn entries(unit: &Unit) -> impl Iterator<Item = Symbol> {
    let is_wanted = unit.options.debug && !unit.options.optimize;
    let is_callable = move |&id: &ir::FunctionId| {
        let signature = &unit.declaration(id).signature;
        is_wanted
            && unit.module.body(id).is_some()
            && !signature.params.iter().chain([&signature.ret]).any(ir::Type::is_aggregate)
    };
    unit.functions(Reach::Called).filter(is_callable).map(Symbol::CEntry)
}

/// Tells whoever watches this process of code that was loaded at `start`.
pub fn announce(
    unit: &Unit,
    image: &Image,
    start: usize,
    storage: impl Fn(ir::StorageId) -> usize,
) -> Result<Option<Registration>, Error> {
    if perf::is_wanted() {
        // A program runs just as well without names in its profile.
        let _ = perf::add_to_map(start, names(&unit.module, image));
    }
    let is_wanted = unit.options.debug || gdb::is_watching();
    is_wanted.then(|| symbol_file::build(unit, image, start, storage).map(Registration::new)).transpose()
}

/// Each stretch of loaded text, and what to call it.
fn names(module: &Module, image: &Image) -> impl Iterator<Item = (Range<u32>, String)> {
    let pieces = image.pieces.iter().map(|piece| (piece.start()..piece.end(), piece.symbol.name(module)));
    let rest = image.code_end()..image.text.len() as u32;
    pieces.chain((!rest.is_empty()).then(|| (rest, "whale.stubs".into())))
}

/// A user's text as a string of ELF or DWARF, which ends at a NUL.
fn without_nul(text: &str) -> Vec<u8> {
    text.replace('\0', "\\0").into()
}
