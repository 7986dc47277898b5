//! Reads a C compiler's flags, whose grammar no parser of ordinary flags follows.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use whale::c::{self, Macro};
use whale::{Aot, Format};

use crate::cli::Usage;
use crate::cli::args::{CpuName, ErrorFormat, parse_bytes};

/// Where the work ends. Of several, the earliest holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    Preprocess,
    Lex,
    Parse,
    Validate,
    Tacky,
    Codegen,
    Assembly,
    Object,
    #[default]
    Link,
}

/// A word whose place among the others matters to the linker.
pub enum Item {
    /// A file that Whale compiles.
    Source(PathBuf, Format),
    /// An object, a library or assembly, which the system's `cc` takes.
    File(PathBuf),
    LinkerFlag(OsString),
}

#[derive(Default)]
pub struct Flags {
    pub items: Vec<Item>,
    pub output: Option<PathBuf>,
    pub stop: Stop,
    pub c_options: c::Options,
    pub aot: Aot,
    pub dependencies: Dependencies,
    pub max_input: Option<usize>,
    pub error_format: Option<ErrorFormat>,
    pub timings: bool,
    /// What `-x` says of the files that follow.
    language: Option<Format>,
}

/// Which of the flags for make's dependency files were given.
#[derive(Default)]
pub struct Dependencies {
    pub wanted: bool,
    pub has_file: bool,
    pub has_target: bool,
}

type Words = std::vec::IntoIter<OsString>;

const PREPROCESSOR_WITH_VALUE: &[&str] =
    &["-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot"];
const PREPROCESSOR: &[&str] = &["-MP", "-MG", "-P", "-C", "-dM", "-dD", "-nostdinc", "-undef", "-trigraphs"];
const LINKER_WITH_VALUE: &[&str] = &["-Xlinker", "-z", "-u", "-e", "-T"];
const LINKER: &[&str] = &[
    "-shared",
    "-static",
    "-static-pie",
    "-static-libgcc",
    "-pie",
    "-no-pie",
    "-rdynamic",
    "-s",
    "-r",
    "-nostdlib",
    "-nostartfiles",
    "-nodefaultlibs",
];
/// The last four ask for passes of the book "Writing a C Compiler"; `-O` decides which passes run here.
const IGNORED: &[&str] = &[
    "-w",
    "-v",
    "-pipe",
    "-pedantic",
    "--fold-constants",
    "--eliminate-unreachable-code",
    "--propagate-copies",
    "--eliminate-dead-stores",
];
/// These would change the meaning or the layout of a program, so ignoring them would give wrong results.
const REFUSED: &[&str] =
    &["-m16", "-m32", "-mx32", "-funsigned-char", "-fshort-enums", "-fshort-wchar", "-fpack-struct"];

impl Flags {
    pub fn parse(words: Vec<OsString>) -> Result<Self, Usage> {
        let (mut flags, mut words) = (Flags::default(), words.into_iter());
        while let Some(word) = words.next() {
            if word.len() > 1 && word.as_bytes().starts_with(b"-") {
                if !flags.with_value(&word, &mut words)? {
                    flags.switch(word)?;
                }
            } else {
                let format = flags.language.or_else(|| Format::of(word.as_ref()));
                let format = format.or_else(|| (Path::new(&word).extension()? == "i").then_some(Format::C));
                flags
                    .items
                    .push(format.map_or(Item::File((&word).into()), |it| Item::Source(word.into(), it)));
            }
        }
        Ok(flags)
    }

    /// Takes a flag that has a value, joined to it or in the next word. Tells whether it was one.
    fn with_value(&mut self, word: &OsStr, rest: &mut Words) -> Result<bool, Usage> {
        const OWN: &[&str] =
            &["-o", "-I", "-D", "-U", "-l", "-L", "-x", "-MF", "-MT", "-MQ", "--max-input", "--error-format"];
        let joinable = OWN
            .iter()
            .chain(PREPROCESSOR_WITH_VALUE)
            .find(|flag| word.as_bytes().starts_with(flag.as_bytes()));
        let Some(&flag) = joinable.or_else(|| LINKER_WITH_VALUE.iter().find(|flag| word == **flag)) else {
            return Ok(false);
        };
        let value = match &word.as_bytes()[flag.len()..] {
            [] => rest.next().ok_or_else(|| Usage(format!("{flag} needs a value")))?,
            [b'=', joined @ ..] if flag.starts_with("--") => OsStr::from_bytes(joined).into(),
            joined => OsStr::from_bytes(joined).into(),
        };
        let text = value.to_string_lossy().into_owned();
        let invalid = |cause: String| Usage(format!("invalid value {text:?} for {flag}: {cause}"));
        match flag {
            "-o" => self.output = Some(value.into()),
            "-I" => self.c_options.include_dirs.push(value.into()),
            "-D" => self.c_options.macros.push(Macro::Define(text)),
            "-U" => self.c_options.macros.push(Macro::Undefine(text)),
            "-x" if text == "c" => self.language = Some(Format::C),
            "-x" if text == "none" => self.language = None,
            "-x" => return Err(invalid("the only language is c".into())),
            "--max-input" => self.max_input = Some(parse_bytes(&text).map_err(invalid)?),
            "--error-format" => {
                self.error_format = Some(ErrorFormat::from_str(&text, true).map_err(invalid)?)
            }
            "-l" | "-L" => self.items.push(Item::LinkerFlag([flag.as_ref(), &*value].into_iter().collect())),
            _ if LINKER_WITH_VALUE.contains(&flag) => {
                self.items.extend([flag.into(), value].map(Item::LinkerFlag))
            }
            _ => {
                self.dependencies.has_file |= flag == "-MF";
                self.dependencies.has_target |= matches!(flag, "-MT" | "-MQ");
                self.c_options.preprocessor_arguments.extend([flag.into(), value]);
            }
        }
        Ok(true)
    }

    fn switch(&mut self, word: OsString) -> Result<(), Usage> {
        let flag = word.to_string_lossy().into_owned();
        let (flag, aot) = (flag.as_str(), self.aot.clone());
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| flag.starts_with(prefix));
        if let Some(stop) = stop_of(flag) {
            self.stop = self.stop.min(stop);
            self.c_options.preprocessor_arguments.extend(starts(&["-M"]).then_some(word));
        } else if let Some(standard) = flag.strip_prefix("-std=").or(flag.strip_prefix("--std=")) {
            self.c_options.standard = Some(standard.into());
        } else if let Some(name) = flag.strip_prefix("-march=") {
            // Code for every x86-64 also runs on a processor that is named by its model.
            self.aot = aot.cpu(CpuName::from_str(name, true).unwrap_or(CpuName::Baseline).into());
        } else {
            match flag {
                "-ansi" => self.c_options.standard = Some("c90".into()),
                "-pedantic-errors" | "--pedantic-errors" => self.c_options.pedantic_errors = true,
                "-fzero-unset" | "-fno-zero-unset" => self.c_options.zero_unset = flag == "-fzero-unset",
                "--timings" => self.timings = true,
                "-MD" | "-MMD" => {
                    self.dependencies.wanted = true;
                    self.c_options.preprocessor_arguments.push(word);
                }
                "-pthread" => {
                    self.c_options.macros.push(Macro::Define("_REENTRANT".into()));
                    self.items.push(Item::LinkerFlag(word));
                }
                _ if starts(REFUSED) => return Err(Usage(format!("{flag} is not supported"))),
                _ if starts(&["-O"]) => self.aot = aot.optimize(flag != "-O0"),
                _ if starts(&["-g"]) => self.aot = aot.debug(flag != "-g0"),
                _ if PREPROCESSOR.contains(&flag) || starts(&["-Wp,"]) => {
                    self.c_options.preprocessor_arguments.push(word)
                }
                _ if LINKER.contains(&flag) || starts(&["-Wl,", "-fuse-ld="]) => {
                    self.items.push(Item::LinkerFlag(word))
                }
                _ if IGNORED.contains(&flag) || starts(&["-W", "-f", "-m"]) => {}
                _ => return Err(Usage(format!("unknown flag {flag}; see `whale cc --help`"))),
            }
        }
        Ok(())
    }

    /// Every file that is read.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.items.iter().filter_map(|item| match item {
            Item::Source(path, _) | Item::File(path) => Some(path),
            Item::LinkerFlag(_) => None,
        })
    }
}

fn stop_of(flag: &str) -> Option<Stop> {
    Some(match flag {
        "-E" | "-M" | "-MM" => Stop::Preprocess,
        "--lex" => Stop::Lex,
        "--parse" => Stop::Parse,
        "--validate" | "-fsyntax-only" => Stop::Validate,
        "--tacky" => Stop::Tacky,
        "--codegen" => Stop::Codegen,
        "-S" => Stop::Assembly,
        "-c" => Stop::Object,
        _ => return None,
    })
}
