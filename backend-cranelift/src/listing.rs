//! A module's code as text, for people who tune or debug it.

use std::fmt::Write;

use ir::{FunctionId, VerifiedModule};
use runtime::trap::Text;

use crate::clif::Symbol;
use crate::unit::Unit;
use crate::{Error, Options, Pass, arch, pipeline};

/// A stage whose result can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Cranelift IR, as Cranelift receives it.
    Clif,
    /// Cranelift IR, as a pass leaves it.
    ClifAfter(Pass),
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
    let show = |id, body| Ok(format!("; {}\n{body}\n", Text(&unit.declaration(id).name)));
    let clif = |last| Ok(pipeline::finish_each(&unit, pipeline::begin(&unit, last)?, last, show)?.concat());
    match stage {
        Stage::Clif => clif(Pass::LAST),
        Stage::ClifAfter(pass) => clif(pass),
        Stage::Asm => disassemble(&unit),
    }
}

fn disassemble(unit: &Unit) -> Result<String, Error> {
    let name = |symbol: &Symbol| Text(&symbol.name(&unit.module)).to_string();
    let mut listing = String::new();
    for (symbol, code) in &pipeline::build(unit, &[])?.functions {
        let _ = writeln!(listing, "{}:", name(symbol));
        let mut relocations = code.relocations.iter().peekable();
        for (span, text) in arch::disassemble(&code.bytes, 0) {
            let _ = write!(listing, "{:8X}  {text}", span.start);
            while let Some(relocation) = relocations.next_if(|it| (it.offset as usize) < span.end) {
                let _ = write!(listing, "  ; {}", name(&relocation.target));
            }
            listing.push('\n');
        }
        listing.push('\n');
    }
    Ok(listing)
}
