//! Loading.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use whale::Loader;

use crate::Failure;
use crate::border::given;

/// A module that passed the verifier.
pub struct Module(pub(crate) whale::Module);

/// Reads and verifies a .json, .wir or .c file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_module_load(path: *const c_char, module: *mut *mut Module) -> *mut Failure {
    given!(path, module);
    module.hand_out(|| whale::load(OsStr::from_bytes(path.bytes("the path")?)).map(Module))
}

/// The same for text in memory. The name's extension tells its language, and errors and traps show the name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_module_parse(
    name: *const c_char,
    text: *const c_char,
    size: usize,
    module: *mut *mut Module,
) -> *mut Failure {
    let text = text.cast::<u8>();
    given!(name, text, module);
    module.hand_out(|| {
        let source = Loader::new().read_from(name.text("the name")?, text.items(size, "the text")?)?;
        Loader::new().parse(&[source])?.verify().map(Module)
    })
}

/// Frees a module, or nothing for null. Its programs stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_module_free(module: *mut Module) {
    given!(module);
    module.free();
}
