//! The printer. It takes unverified modules too, and prints `?` for what an id fails to name.

mod function;
mod sources;
mod tokens;

use std::fmt::{self, Write};

use self::tokens::{Known, Quoted, Tree, literal};
use super::format::{Feature, NEWEST_TEXT_FORMAT, OLDEST_TEXT_FORMAT};
use crate::{
    Exposure, FunctionDeclaration, FunctionId, Global, Initializer, Linkage, Linking, Module, Piece, Storage,
    StorageId,
};

/// Why a module cannot be printed in a given format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum PrintError {
    #[error("unsupported format_version {0}; expected {OLDEST_TEXT_FORMAT} to {NEWEST_TEXT_FORMAT}")]
    UnsupportedFormat(u32),
    #[error("format {asked} cannot hold this module: {construct} needs format {needed}")]
    NeedsNewerFormat { construct: &'static str, needed: u32, asked: u32 },
}

/// Prints a module in the oldest format that holds it without loss.
pub fn print_module(module: &Module) -> String {
    Printer { module, format: Feature::of_module(module).since }.to_string()
}

/// Prints a module in the given format, if that holds it without loss.
pub fn print_module_as(module: &Module, format_version: u32) -> Result<String, PrintError> {
    if !(OLDEST_TEXT_FORMAT..=NEWEST_TEXT_FORMAT).contains(&format_version) {
        return Err(PrintError::UnsupportedFormat(format_version));
    }
    match Feature::of_module(module) {
        Feature { since: needed, name: construct } if needed > format_version => {
            Err(PrintError::NeedsNewerFormat { construct, needed, asked: format_version })
        }
        _ => Ok(Printer { module, format: format_version }.to_string()),
    }
}

#[derive(Clone, Copy)]
struct Printer<'m> {
    module: &'m Module,
    format: u32,
}

impl fmt::Display for Printer<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Module { sources, globals, storage, declarations, functions, .. } = self.module;
        self.header(out)?;
        if !sources.files.is_empty() || !sources.origins.is_empty() {
            self.sources(out)?;
            writeln!(out)?;
        }
        if !globals.is_empty() || !storage.is_empty() {
            globals.entries().iter().try_for_each(|global| self.global(out, global))?;
            storage.entries().iter().try_for_each(|item| self.storage(out, item))?;
            writeln!(out)?;
        }
        if !declarations.is_empty() {
            declarations.entries().iter().try_for_each(|declared| self.declaration(out, declared))?;
            writeln!(out)?;
        }
        functions.iter().try_for_each(|function| self.function(out, function))?;
        writeln!(out, "}}")
    }
}

impl Printer<'_> {
    /// Whether names go unquoted, and block and parameter numbers unsaid.
    fn is_implicit(self) -> bool {
        self.format == OLDEST_TEXT_FORMAT
    }

    fn function_id(self, id: FunctionId) -> Known<u32> {
        Known("@f", self.module.declarations.get(id).map(|declared| declared.number))
    }

    fn storage_id(self, id: StorageId) -> Known<u32> {
        Known("@g", self.module.storage.get(id).map(|item| item.number))
    }

    fn header(self, out: &mut fmt::Formatter) -> fmt::Result {
        let layout = self.module.data_layout;
        writeln!(out, "module {{\n  format_version {}\n  semantics_version 1", self.format)?;
        writeln!(out, "  target {}", Quoted(&self.module.target))?;
        writeln!(out, "  datalayout {{ ptr={}, endian={} }}", layout.ptr_bits, layout.endian.word())?;
        if self.module.c_extension {
            writeln!(out, "  extension {}", if self.module.native { "native" } else { "c" })?;
        }
        writeln!(out)
    }

    fn global(self, out: &mut fmt::Formatter, global: &Global) -> fmt::Result {
        let Global { number, name, value, align, .. } = global;
        let (ty, tree) = (value.ty(), Tree { tree: &global.tree, module: self.module, function: None });
        let constant = format_args!("{ty} = const {}, align {align}", literal(value));
        if self.is_implicit() {
            writeln!(out, "  global @{name}: {constant}, id @g{number}, init_expr {tree}")
        } else {
            writeln!(out, "  global @g{number} {}: {constant}, init_expr {tree}", Quoted(name))
        }
    }

    fn storage(self, out: &mut fmt::Formatter, item: &Storage) -> fmt::Result {
        write!(out, "  storage @g{} {}: {} = ", item.number, Quoted(&item.name), item.ty)?;
        out.write_str(if item.thread_local { "thread_local " } else { "" })?;
        match &item.initializer {
            Initializer::Uninitialized => out.write_str("uninitialized"),
            Initializer::Value(value) => write!(out, "value {}", literal(value)),
            Initializer::Imported => out.write_str("imported"),
            Initializer::Image(pieces) => self.image(out, pieces),
        }?;
        let access = if item.readonly { "readonly" } else { "readwrite" };
        write!(out, ", align {}, access {access}", item.align)?;
        self.linkage(out, item.linkage, item.link_name.as_deref(), &item.linking)
    }

    fn image(self, out: &mut fmt::Formatter, pieces: &[(u64, Piece)]) -> fmt::Result {
        out.write_str("image [")?;
        for (position, (offset, piece)) in pieces.iter().enumerate() {
            write!(out, "{} {offset}: ", if position == 0 { "" } else { "," })?;
            match piece {
                Piece::Bytes(bytes) => {
                    out.write_str("bytes \"")?;
                    bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
                    out.write_char('"')
                }
                Piece::Address(id, moved) if moved.cast_signed() < 0 => {
                    write!(out, "address {} - {}", self.storage_id(*id), moved.wrapping_neg())
                }
                Piece::Address(id, moved) => write!(out, "address {} + {moved}", self.storage_id(*id)),
                Piece::Function(id) => write!(out, "function {}", self.function_id(*id)),
            }?;
        }
        out.write_str(" ]")
    }

    fn declaration(self, out: &mut fmt::Formatter, declared: &FunctionDeclaration) -> fmt::Result {
        write!(out, "  declare @f{} ", declared.number)?;
        self.symbol(out, &declared.name)?;
        write!(out, ": {}", declared.signature)?;
        self.linkage(out, declared.linkage, declared.link_name.as_deref(), &declared.linking)
    }

    fn linkage(
        self,
        out: &mut fmt::Formatter,
        linkage: Linkage,
        link_name: Option<&str>,
        linking: &Linking,
    ) -> fmt::Result {
        write!(out, ", linkage {}", linkage.word())?;
        if let Some(name) = link_name {
            out.write_str(", link_name ")?;
            self.symbol(out, name)?;
            Self::exposure(out, linking.exposure)?;
        }
        for alias in &linking.aliases {
            write!(out, ", alias {}", Quoted(&alias.link_name))?;
            Self::exposure(out, alias.exposure)?;
        }
        out.write_str(if linking.is_kept { ", kept" } else { "" })?;
        linking.section.iter().try_for_each(|name| write!(out, ", section {}", Quoted(name)))?;
        linking.constructor.iter().try_for_each(|priority| write!(out, ", constructor {priority}"))?;
        linking.destructor.iter().try_for_each(|priority| write!(out, ", destructor {priority}"))?;
        writeln!(out)
    }

    fn exposure(out: &mut fmt::Formatter, Exposure { precedence, visibility }: Exposure) -> fmt::Result {
        if precedence != Default::default() {
            write!(out, " {}", precedence.word())?;
        }
        if visibility != Default::default() {
            write!(out, " {}", visibility.word())?;
        }
        Ok(())
    }

    /// Format 2 escapes these names as Rust does, which escapes more characters.
    fn symbol(self, out: &mut fmt::Formatter, name: &str) -> fmt::Result {
        if self.is_implicit() { write!(out, "{name:?}") } else { write!(out, "{}", Quoted(name)) }
    }
}
