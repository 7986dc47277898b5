//! ELF object files, which link with a plain `cc`.

mod assembly;
mod data;
mod debug;
mod exports;
mod runtime;
mod writer;

use ir::{FunctionId, VerifiedModule};

pub use self::assembly::assembly;
pub use self::exports::Export;
use self::exports::Exports;
use self::writer::Writer;
use crate::unit::Unit;
use crate::{Error, Options, pipeline};

/// Compiles a module into the bytes of an object file.
///
/// What the module marks external is exported, and so are `exports`. With `main`, the object has a C `main`
/// that calls that function and prints its result.
pub fn compile(
    module: &VerifiedModule,
    options: &Options,
    exports: &[Export],
    main: Option<FunctionId>,
) -> Result<Vec<u8>, Error> {
    let exports = Exports::new(module, exports, main)?;
    let unit =
        Unit { is_linked_with_c: true, ..Unit::new(module, *options, &exports.roots(module, options)) };
    let image = pipeline::build(&unit, &exports.entries())?;
    let mut writer = Writer::new(&unit)?;
    writer.add_text(&image, &exports)?;
    data::add(&mut writer, &image)?;
    debug::add(&mut writer, &image)?;
    writer.finish(image)
}
