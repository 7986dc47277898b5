//! Writes results so that a failure, or a kill, leaves earlier files whole.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::input::is_standard_stream;
use super::temporary::Temporary;

/// Writes to standard output.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_ref()).and_then(|()| out.flush()).context("cannot write to standard output")
}

/// A file that a command is to write, and that is none of its inputs.
pub struct Output {
    given: PathBuf,
    /// The file to replace, with links followed; `None` for a stream, such as a pipe or `/dev/null`.
    file: Option<PathBuf>,
}

/// What an output is for, which gives its permissions before the umask.
#[derive(Clone, Copy)]
pub enum Mode {
    Data = 0o666,
    Executable = 0o777,
}

impl Output {
    pub fn new<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let file = match path.metadata() {
            _ if is_standard_stream(path) => None,
            Ok(existing) if existing.is_dir() => bail!("cannot write {}: it is a directory", path.display()),
            Ok(existing)
                if !existing.is_file() || path.starts_with("/dev/fd") || path == Path::new("/dev/stdout") =>
            {
                None
            }
            Ok(_) => Some(fs::canonicalize(path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(place_of_new(path)),
            Err(error) => Some(Err(error)),
        };
        let output = Output { given: path.into(), file: file.transpose().with_context(|| failure(path))? };
        output.spare(inputs).map(|()| output)
    }

    /// Refuses to replace any of these files, under whatever name.
    pub fn spare<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let identity = |file: io::Result<Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
        let Some(own) = self.file.as_ref().and_then(|file| identity(file.metadata())) else { return Ok(()) };
        match inputs.into_iter().find(|input| identity(input_metadata(input)) == Some(own)) {
            Some(input) => bail!(
                "{}: the output is the same file as the input {}",
                failure(&self.given),
                input.display()
            ),
            None => Ok(()),
        }
    }

    #[cfg(feature = "c")]
    pub fn replaces_file(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.exists())
    }

    pub fn is_same_file(&self, other: &Output) -> bool {
        self.file.is_some() && self.file == other.file
    }

    pub fn write(&self, bytes: impl Into<Vec<u8>>, mode: Mode) -> Result<()> {
        self.stage(bytes, mode)?.commit()
    }

    /// Does all that may fail for want of room or rights, without touching the file.
    pub fn stage(&self, bytes: impl Into<Vec<u8>>, mode: Mode) -> Result<Staged<'_>> {
        let Some(file) = &self.file else { return Ok(Staged(self, Contents::Streamed(bytes.into()))) };
        let fill = || -> io::Result<_> {
            let (temporary, mut opened) = Temporary::file(file.parent().unwrap_or(file), mode as u32)?;
            opened.write_all(&bytes.into()).map(|()| temporary)
        };
        Ok(Staged(self, Contents::Beside(fill().with_context(|| failure(&self.given))?, file)))
    }
}

/// New contents that wait to replace an output.
pub struct Staged<'a>(&'a Output, Contents<'a>);

enum Contents<'a> {
    Beside(Temporary, &'a Path),
    Streamed(Vec<u8>),
}

impl Staged<'_> {
    pub fn commit(self) -> Result<()> {
        let Staged(Output { given, .. }, contents) = self;
        let done = match contents {
            Contents::Beside(temporary, file) => fs::rename(temporary.path(), file),
            Contents::Streamed(bytes) if is_standard_stream(given) => return print(bytes),
            Contents::Streamed(bytes) => {
                File::options().append(true).open(given).and_then(|mut it| it.write_all(&bytes))
            }
        };
        done.with_context(|| failure(given))
    }
}

/// Standard input may be a file too.
fn input_metadata(input: &Path) -> io::Result<Metadata> {
    if is_standard_stream(input) {
        File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata()
    } else {
        input.metadata()
    }
}

/// The one name of a file that does not exist yet, which a link may already lead to.
fn place_of_new(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return fs::canonicalize(path) };
    match path.read_link() {
        Ok(target) => place_of_new(&folder.join(target)),
        Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => fs::canonicalize(path),
        Err(_) => Ok(fs::canonicalize(folder)?.join(name)),
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
