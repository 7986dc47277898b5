//! What a command line of `whale cc` asks for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use whale::c::{self, Language};
use whale::{Aot, Format};

use super::table::Tool;
use crate::cli::args::ErrorFormat;
use crate::cli::link;

/// Where the work ends. Of several, the earliest holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    Preprocess,
    Lex,
    Parse,
    Validate,
    SyntaxOnly,
    Tacky,
    Codegen,
    Assembly,
    Object,
    #[default]
    Link,
}

/// What a file holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Text for the preprocessor, or from it.
    Source(Language),
    /// JSON or text IR.
    Module(Format),
    Assembly,
    /// C that only the front end's stages take.
    Header,
    /// What the system's `cc` would compile without any checks.
    OtherLanguage,
    /// An object, a library or a linker script.
    Linkable,
}

impl Kind {
    fn of(path: &Path) -> Kind {
        const OTHER_LANGUAGES: &str = "cc cp cpp cxx c++ ii hh hp hpp hxx h++ tcc m mi mm mii f for ftn fpp f90 f95 \
            f03 f08 go d di dd ads adb mod rs cu";
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        match (Format::of(path), &*extension) {
            (Some(Format::C), _) => Kind::Source(Language::C),
            (Some(format), _) => Kind::Module(format),
            (_, "i") => Kind::Source(Language::Preprocessed),
            (_, "S" | "sx") => Kind::Source(Language::Assembly),
            (_, "s") => Kind::Assembly,
            (_, "h" | "H") => Kind::Header,
            _ if OTHER_LANGUAGES.split(' ').any(|it| extension.eq_ignore_ascii_case(it)) => {
                Kind::OtherLanguage
            }
            _ => Kind::Linkable,
        }
    }
}

/// A word whose place among the others matters to the linker.
pub enum Item {
    File(PathBuf, Kind),
    LinkerFlag(OsString),
}

#[derive(Default)]
pub struct Flags {
    pub items: Vec<Item>,
    pub response_files: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    pub stop: Stop,
    pub c_options: c::Options,
    pub aot: Aot,
    pub dependencies: Dependencies,
    /// What shapes the output of `-E`. The compiler could not read such text.
    pub printer_flags: Vec<OsString>,
    pub assembler_flags: Vec<OsString>,
    pub is_preprocessed: bool,
    pub has_fatal_warnings: bool,
    pub lists_headers: bool,
    /// Whether `-fsanitize=` names `address` or `leak`.
    pub reports_leaks: bool,
    pub asks_help: bool,
    pub asks_version: bool,
    /// Flags such as `-dumpmachine`, which the system's `cc` answers.
    pub questions: Vec<OsString>,
    pub is_verbose: bool,
    pub max_input: Option<usize>,
    pub error_format: Option<ErrorFormat>,
    pub timings: bool,
    libraries: Vec<OsString>,
    library_dirs: Vec<PathBuf>,
    /// What `-x` says of the files that follow.
    kind: Option<Kind>,
}

/// What the flags say of make's rules.
#[derive(Default)]
pub struct Dependencies {
    /// `-M` or `-MM`: the rules are the output.
    pub instead: Option<&'static str>,
    /// `-MD` or `-MMD`: they are written as well.
    pub beside: Option<&'static str>,
    pub file: Option<PathBuf>,
    /// `-MT` or `-MQ`, and its value.
    pub targets: Vec<(&'static str, OsString)>,
    pub has_phony_targets: bool,
}

type Outcome = Result<(), String>;

fn joined(flag: &str, value: &OsStr) -> OsString {
    [flag.as_ref(), value].into_iter().collect()
}

impl Flags {
    pub fn files(&self) -> impl Iterator<Item = (&PathBuf, Kind)> {
        self.items.iter().filter_map(|item| match item {
            Item::File(path, kind) => Some((path, *kind)),
            Item::LinkerFlag(_) => None,
        })
    }

    pub fn linker_flags(&self) -> impl Iterator<Item = &OsString> {
        self.items.iter().filter_map(|item| if let Item::LinkerFlag(flag) = item { Some(flag) } else { None })
    }

    /// The symbols of the linker's `--wrap`, however it was passed on.
    pub fn wrapped_symbols(&self) -> Vec<&str> {
        let flags = self.linker_flags().filter_map(|flag| flag.to_str()).filter(|flag| *flag != "-Xlinker");
        let words = flags.flat_map(|flag| flag.split([',', '='])).filter(|word| *word != "-Wl");
        let words: Vec<_> = words.collect();
        words.windows(2).filter(|pair| matches!(pair[0], "--wrap" | "-wrap")).map(|pair| pair[1]).collect()
    }

    /// Libraries and the linker's own flags count, as they do for gcc.
    pub fn has_input(&self) -> bool {
        let is_input = |flag: &OsString| {
            ["-l", "-Wl,", "-Xlinker"].iter().any(|it| flag.as_bytes().starts_with(it.as_bytes()))
        };
        self.files().next().is_some() || self.linker_flags().any(is_input)
    }

    /// Every file that the command line has us or the linker read.
    pub fn inputs(&self) -> Vec<PathBuf> {
        const READING: [&str; 5] = ["T", "script", "version-script", "dynamic-list", "retain-symbols-file"];
        let words = self.linker_flags().filter(|&flag| flag != "-Xlinker");
        let words: Vec<_> = words.flat_map(|flag| flag.as_bytes().split(|it| b",=".contains(it))).collect();
        let words: Vec<_> = words.into_iter().filter(|&word| word != b"-Wl").collect();
        let is_reading =
            |flag: &[u8]| READING.contains(&String::from_utf8_lossy(flag).trim_start_matches('-'));
        let scripts = words.windows(2).filter(|pair| is_reading(pair[0])).map(|pair| pair[1]);
        let scripts = scripts.chain(words.iter().filter_map(|word| word.strip_prefix(b"-T")));
        let named = self.files().map(|(path, _)| path).chain(&self.response_files).cloned();
        let libraries = link::libraries(&self.libraries, &self.library_dirs);
        named.chain(scripts.map(|name| OsStr::from_bytes(name).into())).chain(libraries).collect()
    }

    pub fn add_file(&mut self, path: PathBuf) {
        let kind = self.kind.unwrap_or_else(|| Kind::of(&path));
        self.items.push(Item::File(path, kind));
    }

    pub fn pass(&mut self, tools: &[Tool], word: OsString) {
        for (tool, word) in tools.iter().zip(std::iter::repeat(word)) {
            match tool {
                Tool::Preprocessor => self.c_options.preprocessor_arguments.push(word),
                Tool::Printer => self.printer_flags.push(word),
                Tool::Assembler => self.assembler_flags.push(word),
                Tool::Linker => self.items.push(Item::LinkerFlag(word)),
            }
        }
    }

    pub fn ask(&mut self, family: &str, name: &OsStr) -> Outcome {
        if family == "-dump" && !["machine", "version", "fullversion", "specs"].iter().any(|it| name == *it) {
            return Err("expected machine, version, fullversion or specs".into());
        }
        self.questions.push(joined(family, name));
        Ok(())
    }

    pub fn set_language(&mut self, name: &OsStr) -> Outcome {
        let mut languages = [Language::C, Language::Preprocessed, Language::Assembly].into_iter();
        self.kind = match name.to_str() {
            Some("none") => None,
            Some("assembler") => Some(Kind::Assembly),
            Some("c-header") => Some(Kind::Header),
            _ => Some(Kind::Source(
                languages.find(|it| name == it.name()).ok_or("Whale takes C and assembly")?,
            )),
        };
        Ok(())
    }

    pub fn set_standard(&mut self, name: &OsStr) -> Outcome {
        let name = name.to_string_lossy();
        let editions = match name
            .split_at_checked(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == 'x').len())
        {
            Some(("c" | "gnu", year)) => Some(("89 90 99 9x 11 1x 17 18 2x 23", year)),
            Some(("iso9899:", year)) => Some(("1990 199409 1999 199x 2011 2017 2018", year)),
            _ => None,
        };
        if !editions.is_some_and(|(known, year)| known.split(' ').any(|it| it == year)) {
            return Err("expected a standard from c89 to c23, or from gnu89 to gnu23".into());
        }
        self.c_options.standard = Some(name.into());
        Ok(())
    }

    pub fn make_warnings_fatal(&mut self, which: &OsStr) -> Outcome {
        self.has_fatal_warnings = true;
        self.pass(&[Tool::Preprocessor], joined("-Werror", which));
        Ok(())
    }

    pub fn print_dependencies(&mut self, flag: &'static str) {
        (self.stop, self.dependencies.instead) = (Stop::Preprocess, Some(flag));
    }

    /// `-Wp,-MD,FILE` names an output, which must be written as any other.
    pub fn pass_to_preprocessor(&mut self, list: &OsStr) -> Outcome {
        let mut words = list.as_bytes().split(|&byte| byte == b',').map(OsStr::from_bytes);
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or_else(|| format!("{} needs a value", word.display()));
            let rules = &mut self.dependencies;
            match word.to_str() {
                Some("-MD") => (rules.beside, rules.file) = (Some("-MD"), Some(value()?.into())),
                Some("-MMD") => (rules.beside, rules.file) = (Some("-MMD"), Some(value()?.into())),
                Some("-MF") => rules.file = Some(value()?.into()),
                Some("-MT") => rules.targets.push(("-MT", value()?.into())),
                Some("-MQ") => rules.targets.push(("-MQ", value()?.into())),
                Some("-MP") => rules.has_phony_targets = true,
                Some(flag) if flag.starts_with("-D_FORTIFY_SOURCE") => {}
                _ => self.pass(&[Tool::Preprocessor], joined("-Wp,", word)),
            }
        }
        Ok(())
    }

    /// Whale's own checks stand for these sanitizers, and are always on.
    pub fn sanitize(&mut self, names: &OsStr, is_on: bool) -> Outcome {
        const ACCEPTED: &str = "memory undefined alignment bool bounds bounds-strict builtin enum float-cast-overflow \
            integer-divide-by-zero nonnull-attribute null object-size pointer-overflow return \
            returns-nonnull-attribute shift shift-base shift-exponent signed-integer-overflow unreachable vla-bound vptr";
        for name in names.to_string_lossy().split(',') {
            if matches!(name, "address" | "leak") || name == "all" && !is_on {
                self.reports_leaks = is_on;
            } else if is_on && !ACCEPTED.split(' ').any(|it| it == name) {
                return Err(format!("-fsanitize={name} is not supported"));
            }
        }
        Ok(())
    }

    pub fn add_library(&mut self, name: &OsStr) -> Outcome {
        self.libraries.push(name.into());
        self.pass(&[Tool::Linker], joined("-l", name));
        Ok(())
    }

    pub fn add_library_dir(&mut self, dir: &OsStr) -> Outcome {
        self.library_dirs.push(dir.into());
        self.pass(&[Tool::Linker], joined("-L", dir));
        Ok(())
    }
}
