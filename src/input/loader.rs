//! Reads inputs within a limit, and hands each format to its front end.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ir::lower_ast::{interchange, lower};
use ir::{Position, Target};

use super::{Format, Module, Source};
use crate::{Diagnostic, Error};

/// The most bytes of C or text IR in one input, unless [`Loader::max_input`] says otherwise.
const DEFAULT_MAX_TEXT_BYTES: usize = 256 << 20;

/// Loads modules, with options. [`crate::load`] uses the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Loader {
    format: Option<Format>,
    max_input: Option<usize>,
    target: Option<Target>,
    #[cfg(feature = "c")]
    c_options: frontend_c::Options,
}

impl Loader {
    /// A loader that goes by a file's extension and takes at most 8 MiB of JSON, or 256 MiB of C or text IR.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads every file in this format, whatever its name.
    pub fn format(self, format: Format) -> Self {
        Loader { format: Some(format), ..self }
    }

    /// Sets the most bytes that one input may have.
    pub fn max_input(self, bytes: usize) -> Self {
        Loader { max_input: Some(bytes), ..self }
    }

    /// Sets the target that JSON is lowered for.
    pub fn target(self, target: Target) -> Self {
        Loader { target: Some(target), ..self }
    }

    /// Sets the include folders, macros, dialect and rules of C.
    #[cfg(feature = "c")]
    pub fn c_options(self, c_options: frontend_c::Options) -> Self {
        Loader { c_options, ..self }
    }

    /// Reads, parses and verifies a file.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Module, Error> {
        self.parse(&[self.read(path)?])?.verify()
    }

    /// Reads a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Source, Error> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
        let length = file.metadata().map_or(0, |file| file.len());
        self.fill(path, file, length)
    }

    /// Reads a stream, such as standard input, under the name `path`.
    pub fn read_from(&self, path: impl AsRef<Path>, reader: impl Read) -> Result<Source, Error> {
        self.fill(path.as_ref(), reader, 0)
    }

    fn fill(&self, path: &Path, reader: impl Read, expected: u64) -> Result<Source, Error> {
        let unreadable = |cause| Error::Read { path: path.into(), cause };
        let unknown =
            || unreadable(io::Error::other("unknown format: the name must end in .json, .wir or .c"));
        let format = self.format.or_else(|| Format::of(path)).ok_or_else(unknown)?;
        let mut source = Source::new(path, format, []);
        self.admit(&source, expected)?;
        source.bytes.try_reserve_exact(expected as usize).map_err(|cause| unreadable(cause.into()))?;
        reader
            .take(self.limit(format).saturating_add(1))
            .read_to_end(&mut source.bytes)
            .map_err(unreadable)?;
        self.admit(&source, source.bytes.len() as u64).map(|()| source)
    }

    fn limit(&self, format: Format) -> u64 {
        let default = match format {
            Format::Json => interchange::DEFAULT_MAX_INPUT_BYTES,
            Format::Wir | Format::C => DEFAULT_MAX_TEXT_BYTES,
        };
        self.max_input.unwrap_or(default) as u64
    }

    fn admit(&self, source: &Source, length: u64) -> Result<(), Error> {
        let limit = self.limit(source.format);
        if length <= limit {
            return Ok(());
        }
        let message = format!("{} is larger than the input limit of {limit} bytes", source.name());
        Err(Error::Input(Diagnostic::new(message, None)))
    }

    /// Translates one input, or several units of C, into a module.
    pub fn parse<'s>(&self, sources: &'s [Source]) -> Result<Unverified<'s>, Error> {
        sources.iter().try_for_each(|source| self.admit(source, source.bytes.len() as u64))?;
        let (mut module, text_format, source) = match sources {
            [source @ Source { format: Format::Json, .. }] => (self.lower_json(source)?, None, source),
            [source @ Source { format: Format::Wir, .. }] => {
                let text = source.text()?;
                let parsed =
                    ir::parse_module(&text).map_err(|it| source.refusal(it.kind, &text, it.position))?;
                (parsed.module, Some(parsed.format_version), source)
            }
            _ if sources.iter().all(|source| source.format == Format::C) => return self.parse_c(sources),
            _ => return Err(Error::Mismatch("only C files can be joined into one module".into())),
        };
        module.sources.input = Some(source.name().into_owned());
        Ok(Unverified { module, text_format, headers: Vec::new(), source: Some(source) })
    }

    #[cfg(feature = "c")]
    fn parse_c(&self, sources: &[Source]) -> Result<Unverified<'static>, Error> {
        let (mut programs, mut headers) = (Vec::new(), Vec::new());
        for source in sources {
            let unit = frontend_c::preprocess(&source.to_c(), &self.c_options)?;
            programs.push(frontend_c::to_tacky(&unit)?);
            headers.extend_from_slice(unit.headers());
        }
        Ok(Unverified { module: frontend_c::lower(&programs)?, text_format: None, headers, source: None })
    }

    #[cfg(not(feature = "c"))]
    fn parse_c(&self, _: &[Source]) -> Result<Unverified<'static>, Error> {
        Err(Error::Mismatch("this build of Whale reads no C; build it with `--features c`".into()))
    }

    fn lower_json(&self, source: &Source) -> Result<ir::Module, Error> {
        let text = source.text()?;
        let program = interchange::decode_with_limit(&text, usize::MAX).map_err(|error| {
            source.refusal(format_args!("Failed to parse socket JSON: {}", error.kind), &text, error.position)
        })?;
        let target = self.target.unwrap_or(Target::X86_64_LINUX);
        lower(&program, target).map_err(|error| source.refusal(error.message(), &text, error.position))
    }
}

/// A module that was parsed and is yet to be verified.
#[derive(Debug)]
pub struct Unverified<'s> {
    /// The module.
    pub module: ir::Module,
    /// The `format_version` of the text IR that it was read from.
    pub text_format: Option<u32>,
    /// The files that its C included.
    pub headers: Vec<PathBuf>,
    source: Option<&'s Source>,
}

impl Unverified<'_> {
    /// Verifies the module. An error points into the input, where the fault can be mended.
    pub fn verify(self) -> Result<Module, Error> {
        self.module.verify().map_err(|error| match self.source {
            Some(source) if error.location.position != Position::default() => {
                source.refusal(error.message(), &source.text().unwrap_or_default(), error.location.position)
            }
            _ => error.into(),
        })
    }
}
