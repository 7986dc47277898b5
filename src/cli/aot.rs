//! `whale aot`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use whale::{Aot, Module, Pass, Selector, Stage};

use super::args::{AotArgs, Emit};
use super::link::Linker;
use super::output::{Mode, Output};
use super::{Session, Usage};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Product {
    Object,
    Archive,
    SharedLibrary,
    Executable,
}

pub fn run(args: &AotArgs, session: &mut Session) -> Result<()> {
    let path = args.output.as_deref().unwrap_or(Path::new("-"));
    let output = Output::new(path, &args.input.files)?;
    let header = args.header.as_ref().map(|path| Output::new(path, &args.input.files)).transpose()?;
    if header.as_ref().is_some_and(|header| header.is_same_file(&output)) {
        bail!(Usage("--header and -o name the same file".into()));
    }
    let module = args.input.load(&mut session.timings)?;
    let aot = configure(args, &module);

    let (bytes, mode) = match args.code.emit {
        Some(form) => (
            session
                .timings
                .time("compile", || {
                    emit(form, args.code.after, &module, |stage| aot.listing(&*module, stage))
                })?
                .into(),
            Mode::Data,
        ),
        None => {
            let object = session.timings.time("compile", || aot.compile(&*module))?;
            match if args.exe { Product::Executable } else { product_named(path) } {
                Product::Object => (object, Mode::Data),
                product => session.timings.time("link", || link(args, product, &object))?,
            }
        }
    };
    let name = args.header.as_deref().and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
    session.timings.time("write", || {
        // Both files are staged before either is replaced.
        let header = header
            .as_ref()
            .map(|header| header.stage(aot.header(&*module, &name)?, Mode::Data))
            .transpose()?;
        output.write(bytes, mode)?;
        header.map_or(Ok(()), |header| header.commit())
    })
}

/// The text that `--emit` asks for.
pub fn emit(
    form: Emit,
    after: Option<Pass>,
    module: &Module,
    listing: impl FnOnce(Stage) -> Result<String, whale::Error>,
) -> Result<String> {
    if after.is_some() && form != Emit::Clif {
        bail!(Usage("--after goes with --emit clif".into()));
    }
    Ok(match form {
        Emit::Wir => whale::ir::print_module(module),
        Emit::Clif => listing(after.map_or(Stage::Clif, Stage::ClifAfter))?,
        Emit::Asm => listing(Stage::Asm)?,
        Emit::Dot => whale::control_flow_graph(module),
    })
}

fn configure(args: &AotArgs, module: &Module) -> Aot {
    let aot = Aot::new()
        .optimize(args.code.optimize())
        .debug(args.code.debug)
        .cpu(args.cpu.into())
        .executable(args.exe);
    args.export.iter().fold(args.function.iter().fold(aot, Aot::entry), |aot, export| {
        match export.rsplit_once('=') {
            // A function's own name may hold `=`.
            Some((name, symbol)) if !module.declarations.entries().iter().any(|it| it.name == *export) => {
                aot.export_as(name, symbol)
            }
            _ => aot.export(Selector::from(export)),
        }
    })
}

fn product_named(path: &Path) -> Product {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match (unversioned.ends_with(".so"), name.ends_with(".a")) {
        (true, _) => Product::SharedLibrary,
        (_, true) => Product::Archive,
        _ => Product::Object,
    }
}

fn link(args: &AotArgs, product: Product, object: &[u8]) -> Result<(Vec<u8>, Mode)> {
    let mut linker = Linker::new()?;
    linker.object(&args.input.files[0], object)?;
    if product == Product::Archive {
        return Ok((linker.archive()?, Mode::Data));
    }
    if product == Product::SharedLibrary {
        linker.argument("-shared");
    }
    let dirs = args.library_dirs.iter().map(|dir| ("-L", dir.as_os_str()));
    for (flag, value) in dirs.chain(args.libraries.iter().map(|name| ("-l", name.as_os_str()))) {
        linker.argument([flag.as_ref(), value].into_iter().collect::<OsString>());
    }
    Ok((linker.link()?, Mode::Executable))
}
