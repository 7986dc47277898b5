//! Loads the files that a command names.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use whale::{Format, Loader, Module, Source};

use super::Usage;
use super::args::{InputArgs, InputFormat};
use super::timings::Timings;

pub struct Loaded {
    /// It is never dropped: the process is about to end, and freeing a large one takes time.
    pub module: ManuallyDrop<Module>,
    /// The format of text IR.
    pub text_format: Option<u32>,
    pub headers: Vec<PathBuf>,
}

impl InputArgs {
    /// Reads, parses and verifies the input.
    pub fn load(&self, timings: &mut Timings) -> Result<ManuallyDrop<Module>> {
        Ok(self.load_or(None, timings)?.module)
    }

    /// `usual` is the language of a file whose name does not tell.
    pub fn load_or(&self, usual: Option<Format>, timings: &mut Timings) -> Result<Loaded> {
        let sources = timings.time("read", || self.read(usual))?;
        let mut parsed = timings.time("parse", || self.loader().parse(&sources))?;
        let (text_format, headers) = (parsed.text_format, std::mem::take(&mut parsed.headers));
        let module = ManuallyDrop::new(timings.time("verify", || parsed.verify())?);
        Ok(Loaded { module, text_format, headers })
    }

    pub fn loader(&self) -> Loader {
        let loader = self.max_input.into_iter().fold(Loader::new(), Loader::max_input);
        #[cfg(feature = "c")]
        let loader = loader.c_options(self.c_options());
        loader
    }

    #[cfg(feature = "c")]
    fn c_options(&self) -> whale::c::Options {
        use whale::c::{Macro, Options};

        let defines = self.defines.iter().cloned().map(Macro::Define);
        Options {
            include_dirs: self.include_dirs.clone(),
            macros: defines.chain(self.undefines.iter().cloned().map(Macro::Undefine)).collect(),
            standard: self.std.clone(),
            pedantic_errors: self.pedantic_errors,
            zero_unset: self.rules.contains(&super::args::Rule::ZeroUnset),
            ..Options::default()
        }
    }

    pub fn read(&self, usual: Option<Format>) -> Result<Vec<Source>> {
        let stated = self.input_format.map(|format| match format {
            InputFormat::Json => Format::Json,
            InputFormat::Wir => Format::Wir,
            InputFormat::C => Format::C,
        });
        let read_one = |path: &Path| match stated.or_else(|| Format::of(path)).or(usual) {
            Some(format) => read(&self.loader().format(format), path),
            None if is_standard_stream(path) => {
                bail!(Usage("standard input needs --input-format json, wir or c".into()))
            }
            None => {
                path.metadata().map_err(|cause| whale::Error::Read { path: path.into(), cause })?;
                bail!(
                    "unknown format of {}: name it .json, .wir or .c, or pass --input-format",
                    path.display()
                )
            }
        };
        self.files.iter().map(|path| read_one(path)).collect()
    }
}

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Reads a file, or standard input for `-`.
pub fn read(loader: &Loader, path: &Path) -> Result<Source> {
    let read = if is_standard_stream(path) {
        loader.read_from("<stdin>", std::io::stdin())
    } else {
        loader.read(path)
    };
    read.map_err(|error| match error {
        // Reading refuses an input for nothing but its size.
        whale::Error::Input(limit) => anyhow::anyhow!("{}; --max-input raises it", limit.message),
        other => other.into(),
    })
}
