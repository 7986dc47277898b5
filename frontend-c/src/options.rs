//! What a C compiler's flags say to the front end.

use std::ffi::OsString;
use std::path::PathBuf;

/// How to preprocess and read a unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// `-x`.
    pub language: Language,
    /// The flags that change a type.
    pub types: TypeOptions,
    /// `-I`, in order.
    pub include_dirs: Vec<PathBuf>,
    /// `-D` and `-U`, in order.
    pub macros: Vec<Macro>,
    /// What follows `-std=`.
    pub standard: Option<String>,
    /// `-pedantic-errors`: refuse what gcc accepts only as an extension of the standard.
    pub pedantic_errors: bool,
    /// `-fzero-unset`: every function reads bytes that were never written as zeros.
    pub zero_unset: bool,
    /// `-frounding-math`: as `#pragma STDC FENV_ACCESS ON`.
    pub rounding_math: bool,
    /// The flags that change what a definition is to the linker.
    pub symbols: SymbolOptions,
    /// Further arguments of `cc -E`, such as `-include`, `-isystem` or `-MD`.
    pub preprocessor_arguments: Vec<OsString>,
}

/// What a source is to the preprocessor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Language {
    /// C.
    #[default]
    C,
    /// C that is not expanded again, as in a `.i` file.
    Preprocessed,
    /// Assembly with directives, as in a `.S` file. No later stage takes it.
    Assembly,
}

impl Language {
    /// The word for it after `-x`.
    pub fn name(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::Preprocessed => "cpp-output",
            Language::Assembly => "assembler-with-cpp",
        }
    }
}

/// Departures from the platform's types, each with gcc's meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeOptions {
    /// `-funsigned-char`.
    pub unsigned_char: bool,
    /// `-fshort-enums`: an enum is as small as its values allow.
    pub short_enums: bool,
    /// `-fshort-wchar`: `wchar_t` is `unsigned short`.
    pub short_wchar: bool,
    /// `-fsingle-precision-constant`: `1.5` is a `float`.
    pub single_precision_constant: bool,
}

impl TypeOptions {
    pub(crate) fn flags(self) -> impl Iterator<Item = &'static str> {
        let flags = [
            (self.unsigned_char, "-funsigned-char"),
            (self.short_enums, "-fshort-enums"),
            (self.short_wchar, "-fshort-wchar"),
            (self.single_precision_constant, "-fsingle-precision-constant"),
        ];
        flags.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag))
    }
}

/// A macro given on the command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Macro {
    /// `-D`, with `NAME` or `NAME=VALUE`.
    Define(String),
    /// `-U`, with a name.
    Undefine(String),
}

/// What definitions are to the linker, where no attribute or pragma says it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SymbolOptions {
    /// `-fvisibility=`.
    pub visibility: ir::Visibility,
    /// `-fcommon`: several objects may define a variable, if at most one gives it an initialiser.
    pub common: bool,
    /// `-fgnu89-inline`, which C90 implies: `extern inline` defines no symbol, and `inline` does.
    pub gnu89_inline: bool,
}

impl SymbolOptions {
    /// Takes the word after `-fvisibility=`, or says what it may be.
    pub fn set_visibility(&mut self, word: &str) -> Result<(), &'static str> {
        crate::attributes::visibility(word).map(|visibility| self.visibility = visibility)
    }
}
