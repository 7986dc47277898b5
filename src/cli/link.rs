//! Has the system's `cc` and `ar` join objects. They work in a folder of their own and never see the output.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::temporary::Temporary;

/// A tool refused its input. It prints as the line that names the cause.
#[derive(Debug, thiserror::Error)]
#[error("{tool} failed: {cause}")]
pub struct ToolFailure {
    tool: &'static str,
    cause: String,
    /// All that the tool said.
    pub log: String,
}

/// The arguments of one run of the linker, in order.
pub struct Linker {
    product: OsString,
    arguments: Vec<Argument>,
}

enum Argument {
    Word(OsString),
    /// The name and contents of a file that is yet to be written.
    File(String, Vec<u8>),
}

impl Linker {
    /// The product is made under the name of `output`, which a shared library may record.
    pub fn new(output: &Path) -> Self {
        Linker { product: output.file_name().unwrap_or("a.out".as_ref()).into(), arguments: Vec::new() }
    }

    /// Adds an object or assembly, under a name that tells the linker's messages which source it came from.
    pub fn file(&mut self, source: &Path, extension: &str, bytes: Vec<u8>) {
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let stem: String =
            stem.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        self.arguments.push(Argument::File(format!("{stem}-{}.{extension}", self.arguments.len()), bytes));
    }

    pub fn argument(&mut self, argument: impl Into<OsString>) {
        self.arguments.push(Argument::Word(argument.into()));
    }

    /// Our code calls libm for `frem`, and where gcc would compute a call such as `fabs` in place.
    pub fn add_libm(&mut self) {
        self.argument("-Wl,--as-needed");
        self.argument("-lm");
    }

    /// The bytes of the executable, shared library or object.
    pub fn link(self) -> Result<Vec<u8>> {
        self.link_or_answer()?.context("the linker `cc` wrote no output")
    }

    /// A linker that was only asked something, as by `-Wl,--version`, makes nothing.
    pub fn link_or_answer(self) -> Result<Option<Vec<u8>>> {
        self.run("the linker `cc`", "cc", "-o")
    }

    /// The bytes of a static library.
    pub fn archive(self) -> Result<Vec<u8>> {
        self.run("the archiver `ar`", "ar", "rcsD")?.context("the archiver `ar` wrote no output")
    }

    fn run(self, tool: &'static str, program: &str, before_product: &str) -> Result<Option<Vec<u8>>> {
        let temporary = Temporary::folder().context("cannot make a temporary folder")?;
        let (folder, mut command) = (temporary.path(), Command::new(program));
        let products = folder.join("out");
        fs::create_dir(&products).context("cannot make a temporary folder")?;
        let product = products.join(self.product);
        command.env("TMPDIR", folder).arg(before_product).arg(&product);
        for argument in self.arguments {
            match argument {
                Argument::Word(word) => command.arg(word),
                Argument::File(name, bytes) => {
                    fs::write(folder.join(&name), bytes).context("cannot write a temporary object")?;
                    command.arg(folder.join(name))
                }
            };
        }
        let done = command
            .stdin(Stdio::inherit())
            .stdout(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot run {tool}"))?;
        let log = String::from_utf8_lossy(&done.stderr).into_owned();
        let log =
            [&*products, folder].iter().fold(log, |log, it| log.replace(&format!("{}/", it.display()), ""));
        if !done.status.success() {
            let names_cause = |line: &&str| !line.ends_with(':') && !line.contains("warning:");
            let cause = log.lines().find(names_cause).map_or(done.status.to_string(), Into::into);
            bail!(ToolFailure { tool, cause, log });
        }
        super::report::write(log);
        product.exists().then(|| fs::read(product)).transpose().context("cannot read a temporary file")
    }
}

/// The files that `-l` may find in the folders of `-L`.
pub fn libraries(names: &[impl AsRef<OsStr>], folders: &[impl AsRef<Path>]) -> Vec<PathBuf> {
    let files = names.iter().map(|name| name.as_ref().to_string_lossy()).flat_map(|name| {
        match name.strip_prefix(':') {
            Some(exact) => vec![exact.to_owned()],
            None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        }
    });
    files.flat_map(|file| folders.iter().map(move |folder| folder.as_ref().join(&file))).collect()
}
