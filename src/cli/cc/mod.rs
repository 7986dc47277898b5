//! `whale cc`: a C compiler's driver. Whale compiles each source; the system's `cc` preprocesses and links.

mod flags;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use whale::{Format, Loader, Module, c};

use self::flags::{Flags, Item, Stop};
use super::link::Linker;
use super::output::{self, Mode, Output};
use super::report::Reporter;
use super::timings::Timings;
use super::{Session, Usage, input, status};

pub fn run(words: Vec<OsString>, session: &mut Session) -> Result<i32> {
    if let Some(status) = answer_query(&words)? {
        return Ok(status);
    }
    let flags = Flags::parse(words)?;
    session.timings.enable_if(flags.timings);
    session.reporter = flags.error_format.map_or(session.reporter, Reporter);
    let mut driver = Driver { flags: &flags, timings: &mut session.timings };
    match (flags.stop, flags.inputs().count()) {
        (_, 0) => bail!(Usage("no input files".into())),
        (Stop::Link, _) => driver.link()?,
        (_, 2..) if flags.output.is_some() => {
            bail!(Usage("-o with -c, -S or -E takes only one input file".into()))
        }
        _ => flags.items.iter().try_for_each(|item| driver.translate(item))?,
    }
    Ok(status::SUCCESS)
}

/// Answers the flags with which people and build scripts ask what a compiler is.
fn answer_query(words: &[OsString]) -> Result<Option<i32>> {
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let asks_toolchain =
        |word: &OsString| ["-print-", "-dump"].iter().any(|it| word.to_string_lossy().starts_with(it));
    if has("--help") || has("-h") {
        output::print(include_str!("help.txt"))?;
    } else if has("--version") || words == ["-v"] {
        output::print(concat!("whale cc ", env!("CARGO_PKG_VERSION"), "\n"))?;
    } else if let Some(query) = words.iter().find(|word| asks_toolchain(word)) {
        let answered = Command::new("cc").arg(query).status().context("cannot run `cc`")?;
        return Ok(Some(answered.code().unwrap_or(status::REFUSED)));
    } else {
        return Ok(None);
    }
    Ok(Some(status::SUCCESS))
}

struct Driver<'a> {
    flags: &'a Flags,
    timings: &'a mut Timings,
}

impl Driver<'_> {
    fn link(&mut self) -> Result<()> {
        let flags = self.flags;
        let first = flags.inputs().next().context("no input files")?;
        let path = match &flags.output {
            Some(path) => path.clone(),
            None if first.extension().is_some() => first.with_extension(""),
            None => "a.out".into(),
        };
        let (output, mut linker) = (Output::new(&path, flags.inputs())?, Linker::new()?);
        for item in &flags.items {
            match item {
                Item::Source(source, format) => linker.object(source, &self.compile(source, *format)?)?,
                Item::File(file) => linker.argument(as_file_name(require_linkable(file)?)),
                Item::LinkerFlag(flag) => linker.argument(flag),
            }
        }
        output.write(self.timings.time("link", || linker.link())?, Mode::Executable)
    }

    /// Takes one input as far as the flags say, short of linking.
    fn translate(&mut self, item: &Item) -> Result<()> {
        let flags = self.flags;
        let (path, format) = match item {
            Item::Source(path, format) => (path, *format),
            Item::File(path) if flags.stop == Stop::Preprocess => (path, Format::C),
            Item::File(path) if flags.stop == Stop::Object && is_assembly(path) => {
                return self.assemble(path);
            }
            Item::File(path) => bail!("{} is no source file, and nothing is being linked", path.display()),
            Item::LinkerFlag(_) => return Ok(()),
        };
        match flags.stop {
            Stop::Object => self.output(path, "o")?.write(self.compile(path, format)?, Mode::Data),
            Stop::Assembly => {
                self.output(path, "s")?.write(flags.aot.assembly(self.load(path, format)?)?, Mode::Data)
            }
            Stop::Codegen => self.compile(path, format).map(drop),
            _ => self.run_front_end(path),
        }
    }

    fn run_front_end(&self, path: &Path) -> Result<()> {
        let source = input::read(&self.loader(path, Format::C), path)?.to_c();
        let print = |text: Vec<u8>| {
            Output::new(self.flags.output.as_deref().unwrap_or("-".as_ref()), self.flags.inputs())?
                .write(text, Mode::Data)
        };
        let stages = || {
            let unit = c::preprocess(&source, &self.c_options(path))?;
            match self.flags.stop {
                Stop::Lex => c::lex(&unit).map(|_| None),
                Stop::Parse => c::parse(&unit).map(|_| None),
                Stop::Validate => c::validate(&unit).map(|_| None),
                Stop::Tacky => c::to_tacky(&unit).map(|tacky| Some(tacky.to_string().into())),
                _ => Ok(Some(unit.text().into())),
            }
        };
        stages().map_err(whale::Error::from)?.map_or(Ok(()), print)
    }

    fn compile(&mut self, path: &Path, format: Format) -> Result<Vec<u8>> {
        let module = self.load(path, format)?;
        Ok(self.timings.time("compile", || self.flags.aot.compile(&module))?)
    }

    fn load(&mut self, path: &Path, format: Format) -> Result<Module> {
        let loader = self.loader(path, format);
        let sources = [self.timings.time("read", || input::read(&loader, path))?];
        let parsed = self.timings.time("parse", || loader.parse(&sources))?;
        Ok(self.timings.time("verify", || parsed.verify())?)
    }

    fn assemble(&self, path: &Path) -> Result<()> {
        let mut assembler = Linker::new()?;
        assembler.argument("-c");
        assembler.argument(as_file_name(path));
        self.output(path, "o")?.write(assembler.link()?, Mode::Data)
    }

    fn loader(&self, path: &Path, format: Format) -> Loader {
        let loader = Loader::new().format(format).c_options(self.c_options(path));
        self.flags.max_input.into_iter().fold(loader, Loader::max_input)
    }

    /// The preprocessor does not know what its text becomes, so it is told what `-MD` would take from that.
    fn c_options(&self, source: &Path) -> c::Options {
        let (mut options, given) = (self.flags.c_options.clone(), &self.flags.dependencies);
        let target = self.output_path(source, "o");
        if given.wanted && !given.has_file {
            options.preprocessor_arguments.extend(["-MF".into(), target.with_extension("d").into()]);
        }
        if given.wanted && !given.has_target {
            options.preprocessor_arguments.extend(["-MQ".into(), target.into()]);
        }
        options
    }

    fn output(&self, source: &Path, extension: &str) -> Result<Output> {
        Output::new(&self.output_path(source, extension), self.flags.inputs())
    }

    /// Without `-o`, the output of a source with an absolute path goes beside it, and others into this folder.
    fn output_path(&self, source: &Path, extension: &str) -> PathBuf {
        let base = if source.is_absolute() { source } else { source.file_name().map_or(source, Path::new) };
        self.flags.output.clone().unwrap_or_else(|| base.with_extension(extension))
    }
}

/// `cc` would read a name that starts with `@` as a file of flags. Others stay as they are, since an
/// executable records the name of a shared library.
fn as_file_name(path: &Path) -> PathBuf {
    if path.to_string_lossy().starts_with('@') { Path::new(".").join(path) } else { path.into() }
}

fn is_assembly(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("s"))
}

/// The system's `cc` would compile these without any checks.
fn require_linkable(path: &Path) -> Result<&Path> {
    let extension = path.extension().unwrap_or_default();
    if ["h", "cc", "cpp", "cxx", "c++", "m", "f"].iter().any(|other| extension.eq_ignore_ascii_case(other)) {
        bail!("{} is not a C source, an object, a library or assembly", path.display());
    }
    Ok(path)
}
