//! `whale aot`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use whale::{Aot, Module, Pass, Selector, Stage};

use super::args::{AotArgs, Emit};
use super::input::Loaded;
use super::link::{self, Linker};
use super::output::{Mode, Output};
use super::timings::Timings;
use super::{Session, Usage};

pub fn run(args: &AotArgs, session: &mut Session) -> Result<()> {
    let path = args.output.as_deref().unwrap_or(Path::new("-"));
    let output = Output::new(path, &args.input.files)?;
    let header = args.header.as_ref().map(|path| Output::new(path, &args.input.files)).transpose()?;
    if header.as_ref().is_some_and(|header| header.is_same_file(&output)) {
        bail!(Usage("--header and -o name the same file".into()));
    }
    let Loaded { module, headers, .. } = args.input.load_or(None, &mut session.timings)?;
    let libraries = link::libraries(&args.libraries, &args.library_dirs);
    header.iter().chain([&output]).try_for_each(|it| it.spare(headers.iter().chain(&libraries)))?;
    let aot = configure(args, &module);

    let timings = &mut session.timings;
    let (bytes, mode) = match args.code.emit {
        Some(form) => {
            let listing = |stage| aot.listing(&*module, stage);
            (timings.time("compile", || emit(form, args.code.after, &module, listing))?.into(), Mode::Data)
        }
        None => link(args, path, timings.time("compile", || aot.compile(&*module))?, timings)?,
    };
    let name = args.header.as_deref().and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
    timings.time("write", || {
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
        .catch_traps(args.catch)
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

/// Makes of an object what `--exe` or the output's name asks for.
fn link(args: &AotArgs, path: &Path, object: Vec<u8>, timings: &mut Timings) -> Result<(Vec<u8>, Mode)> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_shared = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').ends_with(".so");
    if !(args.exe || is_shared || name.ends_with(".a")) {
        return Ok((object, Mode::Data));
    }
    timings.time("link", || {
        let mut linker = Linker::new(path);
        linker.file(&args.input.files[0], "o", object);
        match (args.exe, is_shared) {
            (true, _) => {}
            (false, true) => linker.argument("-shared"),
            (false, false) => return Ok((linker.archive()?, Mode::Data)),
        }
        let dirs = args.library_dirs.iter().map(|dir| ("-L", dir.as_os_str()));
        for (flag, value) in dirs.chain(args.libraries.iter().map(|name| ("-l", name.as_os_str()))) {
            linker.argument([flag.as_ref(), value].into_iter().collect::<OsString>());
        }
        linker.add_libm();
        Ok((linker.link()?, Mode::Executable))
    })
}
