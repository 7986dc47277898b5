//! `whale ir`.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use runtime::trap::Text;
use whale::Format;
use whale::ir::{self, Target};

use super::args::{IrCommand, PrintArgs};
use super::input::{Loaded, is_standard_stream};
use super::output::{self, Mode, Output};
use super::timings::Timings;
use super::{Session, Usage, run, status};

pub fn run(command: &IrCommand, session: &mut Session) -> Result<i32> {
    let timings = &mut session.timings;
    match command {
        IrCommand::Run(args) => return run::interpret(args, session),
        IrCommand::Lower { print, target, no_verify } => lower(print, target, !no_verify, timings)?,
        IrCommand::Verify(input) => {
            input.load_or(Some(Format::Wir), timings)?;
            input.files.iter().try_for_each(|file| confirm("Verified IR", file))?;
        }
        IrCommand::Print(args) => {
            let Loaded { module, text_format, headers } = args.input.load_or(Some(Format::Wir), timings)?;
            timings.time("print", || print(args, &module, text_format, &headers))?;
        }
    }
    Ok(status::SUCCESS)
}

fn lower(args: &PrintArgs, target: &str, verify: bool, timings: &mut Timings) -> Result<()> {
    if !cfg!(feature = "socket-cli") {
        bail!(Usage(
            "this build lacks `ir lower`; run `cargo run --locked --features socket-cli -- ir lower FILE`"
                .into()
        ));
    }
    let known = || Target::ALL.map(|target| target.name()).join(" or ");
    let target =
        Target::lookup(target).with_context(|| format!("unknown target {target:?}; expected {}", known()))?;
    let sources = timings.time("read", || args.input.read(Some(Format::Json)))?;
    let parsed = timings.time("parse", || args.input.loader().target(target).parse(&sources))?;
    let headers = parsed.headers.clone();
    if verify {
        let module = ManuallyDrop::new(timings.time("verify", || parsed.verify())?);
        timings.time("print", || print(args, &module, None, &headers))
    } else {
        timings.time("print", || print(args, &ManuallyDrop::new(parsed.module), None, &headers))
    }
}

fn print(
    args: &PrintArgs,
    module: &ir::Module,
    input_format: Option<u32>,
    headers: &[PathBuf],
) -> Result<()> {
    let text = match args.format_version.or(input_format) {
        Some(format) => ir::print_module_as(module, format)?,
        None => ir::print_module(module),
    };
    if let Some(limit) = args.max_output.filter(|&limit| text.len() > limit) {
        bail!("the IR is larger than the output limit of {limit} bytes");
    }
    match args.output.as_deref().filter(|path| !is_standard_stream(path)) {
        Some(path) => Output::new(path, args.input.files.iter().chain(headers))?
            .write(text, Mode::Data)
            .and_then(|()| confirm("Wrote IR to", path)),
        None => output::print(text),
    }
}

fn confirm(deed: &str, path: &Path) -> Result<()> {
    output::print(format!("{deed} {}\n", Text(&path.to_string_lossy())))
}
