//! Tests of the front end up to verified IR. Those that run C programs are with the engines.

mod errors;
mod robustness;
mod sources;
mod tacky;
mod units;

use frontend_c::{Error, Options, Source};

/// Compiles files, each given as its name and text, and verifies the module.
fn compile_files(files: &[(&str, &[u8])], options: &Options) -> Result<ir::Module, Error> {
    let sources: Vec<_> = files.iter().map(|(name, text)| Source::new(name, text)).collect();
    let module = frontend_c::compile(&sources, options)?;
    if let Err(error) = ir::verify_module(&module) {
        panic!("{error}, from:\n{:.4000}", String::from_utf8_lossy(files[0].1));
    }
    Ok(module)
}

fn compile(text: impl AsRef<[u8]>) -> Result<ir::Module, Error> {
    compile_files(&[("test.c", text.as_ref())], &Options::default())
}
