//! What unwinders, debuggers and profilers are told of an image.
//!
//! The tables come as [`Section`]s with blanks for addresses, which an object file turns into relocations
//! and the JIT fills in.

mod dwarf;
mod frames;
mod functions;
mod gdb;
mod lines;
pub mod perf;
mod scopes;
mod section;
mod symbol_file;
mod types;
mod writer;

pub use self::dwarf::dwarf;
pub use self::frames::eh_frame;
pub use self::gdb::Registration;
pub use self::section::{Base, without_nul};
use crate::Error;
use crate::clif::Symbol;
use crate::code::{Code, Image};
use crate::unit::Unit;

/// Tells whoever watches this process of an image that was loaded. `address` gives that of each definition.
pub fn announce(
    unit: &Unit,
    image: &Image,
    address: &dyn Fn(&Symbol) -> usize,
) -> Result<Option<Registration>, Error> {
    let place = |(symbol, code): &(Symbol, Code)| {
        let start = address(symbol);
        (start..start + code.bytes.len(), symbol.name(&unit.module))
    };
    if perf::is_asked_of_us() {
        // A program runs just as well without names in its profile.
        let _ = perf::add_to_map(image.functions.iter().map(place));
    }
    let is_wanted = unit.options.debug || gdb::is_watching();
    let file =
        || symbol_file::build(unit, image, &image.functions.iter().map(place).collect::<Vec<_>>(), address);
    is_wanted.then(|| file().map(Registration::new)).transpose()
}
