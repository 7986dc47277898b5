//! `whale cc`: a C compiler's driver. Whale compiles each source; the system's `cc` preprocesses and links.

mod arch;
mod flags;
mod preprocess;
mod query;
mod table;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use whale::c::{self, Language};
use whale::{Format, Loader, Module, Source};

use self::flags::{Flags, Item, Kind, Stop};
use super::link::Linker;
use super::output::{Mode, Output};
use super::report::{self, Reporter};
use super::timings::Timings;
use super::{Session, Usage, input, status};

pub fn run(words: Vec<OsString>, session: &mut Session) -> Result<i32> {
    let flags = words::parse(words)?;
    session.timings.enable_if(flags.timings);
    session.reporter = flags.error_format.map_or(session.reporter, Reporter);
    if let Some(status) = query::answer(&flags)? {
        return Ok(status);
    }
    let mut driver = Driver { flags: &flags, inputs: flags.inputs(), timings: &mut session.timings };
    match flags.stop {
        Stop::Link if flags.has_input() => driver.link()?,
        _ if flags.files().next().is_none() => bail!(Usage("no input files".into())),
        _ if flags.output.is_some() && flags.files().filter(|it| it.1 != Kind::Linkable).count() > 1 => {
            bail!(Usage("-o with -c, -S or -E takes only one input file".into()))
        }
        _ => flags.files().try_for_each(|(path, kind)| driver.translate(path, kind))?,
    }
    Ok(status::SUCCESS)
}

struct Driver<'a> {
    flags: &'a Flags,
    /// The files that no output may replace. Headers join them as they are read.
    inputs: Vec<PathBuf>,
    timings: &'a mut Timings,
}

impl Driver<'_> {
    fn link(&mut self) -> Result<()> {
        let flags = self.flags;
        let path = flags.output.as_deref().unwrap_or("a.out".as_ref());
        let (output, mut linker) = (self.output(path)?, Linker::new(path));
        if let Some(symbol) = flags.wrapped_symbols().into_iter().find(|it| !backend::object::can_wrap(it)) {
            bail!(
                "Whale does not support `--wrap={symbol}`: its runtime calls that function, or stands in for it"
            );
        }
        for item in &flags.items {
            match item {
                Item::File(path, Kind::Linkable) => linker.argument(as_file_name(path)),
                Item::File(path, kind) => linker.file(path, "o", self.object(path, *kind)?),
                Item::LinkerFlag(flag) => linker.argument(flag),
            }
        }
        output.spare(&self.inputs)?;
        let has_any = |wanted: &[&str]| flags.linker_flags().any(|flag| wanted.iter().any(|it| flag == it));
        if !has_any(&["-r", "-Wl,-r", "-nostdlib", "-nodefaultlibs", "-nolibc"]) {
            linker.add_libm();
        }
        if flags.reports_leaks && !has_any(&["-r", "-Wl,-r", "-shared"]) {
            let nothing =
                ir::Module::new(ir::Target::X86_64_LINUX.name(), ir::DataLayout::default_64bit_le());
            linker.file("leaks".as_ref(), "o", whale::Aot::new().report_leaks(true).compile(nothing)?);
        }
        if flags.is_verbose {
            linker.argument("-v");
        }
        let mode = if has_any(&["-r"]) { Mode::Data } else { Mode::Executable };
        self.timings
            .time("link", || linker.link_or_answer())?
            .map_or(Ok(()), |bytes| output.write(bytes, mode))
    }

    /// Takes one input as far as the flags say, short of linking.
    fn translate(&mut self, path: &Path, kind: Kind) -> Result<()> {
        let flags = self.flags;
        let named = |extension| flags.output.clone().unwrap_or_else(|| in_current_folder(path, extension));
        let (bytes, output) = match (flags.stop, kind) {
            (Stop::Preprocess, Kind::Source(language)) => return self.print_preprocessed(path, language),
            (Stop::Preprocess, Kind::Header | Kind::Linkable) => {
                return self.print_preprocessed(path, Language::C);
            }
            (_, Kind::Linkable) => return skip(path),
            (stop, Kind::Assembly | Kind::Source(Language::Assembly)) if stop < Stop::Object => {
                return skip(path);
            }
            (Stop::Object, _) => (self.object(path, kind)?, named("o")),
            (Stop::Assembly, _) => (flags.aot.assembly(self.load(path, kind)?)?.into(), named("s")),
            (Stop::Codegen, _) => return self.object(path, kind).map(drop),
            (_, Kind::Source(language)) => return self.run_front_end(path, language),
            (_, Kind::Header) => return self.run_front_end(path, Language::C),
            (_, Kind::Module(_)) if matches!(flags.stop, Stop::Validate | Stop::SyntaxOnly) => {
                return self.load(path, kind).map(drop);
            }
            _ => bail!("{} is not a C source", path.display()),
        };
        self.output(&output)?.write(bytes, Mode::Data)
    }

    fn run_front_end(&mut self, path: &Path, language: Language) -> Result<()> {
        let unit = self.preprocess(path, language)?;
        let text = match self.flags.stop {
            Stop::Lex => c::lex(&unit).map(|_| None),
            Stop::Parse => c::parse(&unit).map(|_| None),
            Stop::Tacky => c::to_tacky(&unit).map(|tacky| Some(tacky.to_string())),
            // Only what a unit needs is refused for what Whale lacks, and TACKY is where that shows.
            Stop::SyntaxOnly => c::to_tacky(&unit).map(|_| None),
            _ => c::validate(&unit).map(|_| None),
        };
        let Some(text) = text.map_err(whale::Error::from)? else { return Ok(()) };
        self.output(self.flags.output.as_deref().unwrap_or("-".as_ref()))?.write(text, Mode::Data)
    }

    fn object(&mut self, path: &Path, kind: Kind) -> Result<Vec<u8>> {
        if let Kind::Assembly | Kind::Source(Language::Assembly) = kind {
            return self.assemble(path, kind);
        }
        let module = self.load(path, kind)?;
        Ok(self.timings.time("compile", || self.flags.aot.compile(&module))?)
    }

    fn load(&mut self, path: &Path, kind: Kind) -> Result<Module> {
        match kind {
            Kind::Source(language) => {
                let unit = self.preprocess(path, language)?;
                let lowered = self.timings.time("parse", || c::lower(&[c::to_tacky(&unit)?]));
                let lowered = lowered.map_err(whale::Error::from)?;
                Ok(self.timings.time("verify", || lowered.verify()).map_err(whale::Error::from)?)
            }
            Kind::Module(format) => {
                let (loader, sources) = (self.loader(format), [self.read(path, format)?]);
                let parsed = self.timings.time("parse", || loader.parse(&sources))?;
                Ok(self.timings.time("verify", || parsed.verify())?)
            }
            Kind::Header => bail!("{} is not a C source, and Whale precompiles no headers", path.display()),
            _ => bail!("{} is not a C source, an object, a library or assembly", path.display()),
        }
    }

    fn assemble(&mut self, path: &Path, kind: Kind) -> Result<Vec<u8>> {
        let mut assembler = Linker::new(&in_current_folder(path, "o"));
        ["-c", "-x", "assembler"].into_iter().for_each(|word| assembler.argument(word));
        self.flags.assembler_flags.iter().for_each(|flag| assembler.argument(flag));
        for dir in &self.flags.c_options.include_dirs {
            assembler.argument("-I");
            assembler.argument(dir);
        }
        match kind {
            Kind::Source(language) => {
                assembler.file(path, "s", self.preprocess(path, language)?.text().into())
            }
            _ => assembler.argument(as_file_name(path)),
        }
        self.timings.time("assemble", || assembler.link())
    }

    fn read(&mut self, path: &Path, format: Format) -> Result<Source> {
        let loader = self.loader(format);
        self.timings.time("read", || input::read(&loader, path))
    }

    fn loader(&self, format: Format) -> Loader {
        self.flags.max_input.into_iter().fold(Loader::new().format(format), Loader::max_input)
    }

    fn output(&self, path: &Path) -> Result<Output> {
        Output::new(path, &self.inputs)
    }
}

/// As gcc does, passes over a file that only a later stage would take.
fn skip(path: &Path) -> Result<()> {
    path.metadata().map_err(|cause| whale::Error::Read { path: path.into(), cause })?;
    report::write(format_args!("Warning: {} is not used, as nothing is linked\n", path.display()));
    Ok(())
}

fn in_current_folder(source: &Path, extension: &str) -> PathBuf {
    source.file_name().map_or(source, Path::new).with_extension(extension)
}

/// `cc` would read a name that starts with `@` as a file of flags. Others stay as they are, since an
/// executable records the name of a shared library.
fn as_file_name(path: &Path) -> PathBuf {
    if path.to_string_lossy().starts_with('@') { Path::new(".").join(path) } else { path.into() }
}
