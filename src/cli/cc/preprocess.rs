//! Preprocesses for the driver: text for the compiler or the user, and rules for make.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use whale::c::{self, Language, Preprocessed, Source};

use super::flags::{Flags, Stop};
use super::{Driver, in_current_folder};
use crate::cli::output::{Mode, Output};
use crate::cli::report;
use crate::cli::temporary::Temporary;

impl Driver<'_> {
    /// The unit that the compiler or the assembler takes.
    pub(super) fn preprocess(&mut self, path: &Path, language: Language) -> Result<Preprocessed> {
        let (source, options) = (self.read_c(path)?, self.flags.options_for(language));
        let unit = self.expand(path, &source, options.clone())?;
        if self.flags.has_fatal_warnings && language != Language::Assembly {
            self.timings.time("warn", || c::check_warnings(&source, &options)).map_err(whale::Error::from)?;
        }
        Ok(unit)
    }

    /// `-E`, `-M` and `-MM`.
    pub(super) fn print_preprocessed(&mut self, path: &Path, language: Language) -> Result<()> {
        let (flags, source) = (self.flags, self.read_c(path)?);
        let mut options = flags.options_for(language);
        let output = self.output(flags.output.as_deref().unwrap_or("-".as_ref()))?;
        let rules = flags.rules_path(path).map(|path| self.output(&path)).transpose()?;
        if rules.iter().chain([&output]).any(Output::replaces_file) {
            // The text that is asked for may not name its headers. Whatever is wrong is reported below.
            let plain = c::preprocess(&source, &options);
            self.inputs.extend(plain.iter().flat_map(Preprocessed::headers).cloned());
        }
        options.preprocessor_arguments.extend_from_slice(&flags.printer_flags);
        // Only the preprocessor removes comments and writes line markers, so it runs for any text.
        options.preprocessor_arguments.push("-E".into());
        let unit = self.expand(path, &source, options)?;
        output.spare(&self.inputs)?;
        if flags.dependencies.instead.is_some() {
            return Ok(());
        }
        output.write(unit.text(), Mode::Data)
    }

    fn read_c(&mut self, path: &Path) -> Result<Source> {
        Ok(self.read(path, whale::Format::C)?.to_c())
    }

    /// Also writes the rules for make.
    fn expand(&mut self, path: &Path, source: &Source, mut options: c::Options) -> Result<Preprocessed> {
        let flags = self.flags;
        let rules_path = flags.rules_path(path).filter(|_| options.language != Language::Preprocessed);
        let folder = rules_path.as_ref().map(|_| Temporary::folder()).transpose();
        let folder = folder.context("cannot make a temporary folder")?;
        let draft = folder.as_ref().map(|folder| folder.path().join("rules"));
        let arguments = &mut options.preprocessor_arguments;
        arguments.extend(draft.iter().flat_map(|draft| flags.rules_arguments(path, draft)));
        arguments.extend(flags.is_verbose.then(|| "-v".into()));
        arguments.extend(flags.lists_headers.then(|| "-H".into()));

        let unit = self.timings.time("preprocess", || c::preprocess(source, &options));
        let unit = unit.map_err(whale::Error::from)?;
        if flags.is_verbose || flags.lists_headers {
            report::write(String::from_utf8_lossy(unit.log()));
        }
        self.inputs.extend_from_slice(unit.headers());
        if let Some((rules_path, draft)) = rules_path.zip(draft) {
            let rules = fs::read(draft).context("the preprocessor wrote no rules")?;
            self.output(&rules_path)?.write(name_source(rules, path), Mode::Data)?;
        }
        Ok(unit)
    }
}

impl Flags {
    fn options_for(&self, language: Language) -> c::Options {
        let language =
            if self.is_preprocessed && language == Language::C { Language::Preprocessed } else { language };
        c::Options { language, ..self.c_options.clone() }
    }

    /// Where the rules for a source go, if any are wanted.
    fn rules_path(&self, source: &Path) -> Option<PathBuf> {
        let rules = &self.dependencies;
        let usual = match (rules.beside, &self.output) {
            (Some(_), Some(output)) => output.with_extension("d"),
            (Some(_), None) => in_current_folder(source, "d"),
            (None, output) => rules.instead.map(|_| output.clone().unwrap_or("-".into()))?,
        };
        Some(rules.file.clone().unwrap_or(usual))
    }

    fn rules_arguments(&self, source: &Path, draft: &Path) -> Vec<OsString> {
        let rules = &self.dependencies;
        let mut arguments: Vec<OsString> =
            rules.instead.or(rules.beside).into_iter().map(Into::into).collect();
        arguments.extend(["-MF".into(), draft.into()]);
        arguments.extend(rules.has_phony_targets.then(|| "-MP".into()));
        arguments.extend(rules.targets.iter().flat_map(|(flag, name)| [flag.into(), name.clone()]));
        if rules.targets.is_empty() {
            // The preprocessor does not know what its text becomes.
            let output = self.output.clone().filter(|_| self.stop != Stop::Preprocess);
            arguments.extend(["-MQ".into(), output.unwrap_or_else(|| in_current_folder(source, "o")).into()]);
        }
        arguments
    }
}

/// Puts a source's own name in place of the pipe that it may have come through.
fn name_source(mut rules: Vec<u8>, source: &Path) -> Vec<u8> {
    let pipe = Source::PIPE.as_bytes();
    if let Some(at) = rules.windows(pipe.len()).position(|window| window == pipe) {
        let name = source.to_string_lossy().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
        rules.splice(at..at + pipe.len(), name.bytes());
    }
    rules
}
