//! A module's code as text, for people who tune or debug it.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use ir::{FunctionId, VerifiedModule};
use runtime::trap::Text;

use crate::clif::Symbol;
use crate::unit::Unit;
use crate::{Error, Options, pipeline};

/// A stage whose result can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Cranelift IR, as Cranelift receives it.
    Clif,
    /// Machine code, in Intel syntax.
    Asm,
}

/// The code of the functions that the roots reach.
pub fn listing(
    module: &VerifiedModule,
    options: &Options,
    roots: &[FunctionId],
    stage: Stage,
) -> Result<String, Error> {
    let unit = Unit::new(module, *options, roots);
    match stage {
        Stage::Asm => disassemble(&unit),
        Stage::Clif => {
            let show = |id, body| Ok(format!("; {}\n{body}\n", Text(&unit.declaration(id).name)));
            Ok(pipeline::each_function(&unit, &crate::compile::Compiler::new(&unit.options)?, show)?.concat())
        }
    }
}

fn disassemble(unit: &Unit) -> Result<String, Error> {
    let image = pipeline::build(unit, &[])?;
    let name = |symbol: &Symbol| Text(&symbol.name(&unit.module)).to_string();
    let (mut listing, mut formatter) = (String::new(), formatter());
    for piece in &image.pieces {
        let _ = writeln!(listing, "{}:", name(&piece.symbol));
        let start = piece.offset as usize;
        let bytes = &image.text[start..start + piece.code.len as usize];
        let mut references = piece.code.references.iter().peekable();
        for instruction in Decoder::with_ip(64, bytes, start as u64, DecoderOptions::NONE) {
            let _ = write!(listing, "{:8X}  ", instruction.ip());
            formatter.format(&instruction, &mut listing);
            while let Some(reference) =
                references.next_if(|it| u64::from(piece.offset + it.offset) < instruction.next_ip())
            {
                let _ = write!(listing, "  ; {}", name(&reference.target));
            }
            listing.push('\n');
        }
        listing.push('\n');
    }
    Ok(listing)
}

pub(crate) fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_space_after_operand_separator(true);
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter
}
