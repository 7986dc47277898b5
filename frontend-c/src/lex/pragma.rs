//! gcc's pragmas. Those not named here only steer warnings, the preprocessor or the optimiser, or gcc ignores them too.

use std::sync::Arc;

use super::Lexer;
use crate::error::{Fault, Result, fail};
use crate::{Pos, attributes};

/// What pragmas say of symbols.
#[derive(Debug, Default)]
pub(crate) struct SymbolPragmas {
    /// Each `#pragma weak NAME`, with the target if it is `NAME = TARGET`.
    pub weak: Vec<(Pos, Arc<str>, Option<Arc<str>>)>,
    /// The name and the symbol of each `#pragma redefine_extname`.
    pub renamed: Vec<(Arc<str>, Arc<str>)>,
    /// From each `#pragma GCC visibility` on, that of new declarations.
    visibility: Vec<(Pos, Option<ir::Visibility>)>,
    saved_visibilities: Vec<Option<ir::Visibility>>,
}

impl SymbolPragmas {
    pub fn visibility_at(&self, pos: Pos) -> Option<ir::Visibility> {
        self.visibility[..self.visibility.partition_point(|&(at, _)| at < pos)].last()?.1
    }
}

impl Lexer<'_> {
    /// Reads a line that the preprocessor has left.
    pub(super) fn directive(&mut self, pos: Pos) -> Result<()> {
        let Some(line) = self.rest_of_line().strip_prefix(b"#pragma") else { return Ok(()) };
        let line = String::from_utf8_lossy(line);
        let is_separator = |c: char| c.is_whitespace() || "(),=".contains(c);
        let words: Vec<_> = line.split(is_separator).filter(|word| !word.is_empty()).collect();
        let symbols = &mut self.tokens.symbol_pragmas;
        match words[..] {
            ["pack", ref arguments @ ..] => self.pack(arguments, pos)?,
            ["STDC", "FENV_ACCESS", "ON"] => self.tokens.fenv_access = true,
            ["weak", name] => symbols.weak.push((pos, name.into(), None)),
            ["weak", name, target] => symbols.weak.push((pos, name.into(), Some(target.into()))),
            ["redefine_extname", name, symbol] => symbols.renamed.push((name.into(), symbol.into())),
            ["GCC", "visibility", "push", word] if let Ok(visibility) = attributes::visibility(word) => {
                symbols.saved_visibilities.push(symbols.visibility_at(pos));
                symbols.visibility.push((pos, Some(visibility)));
            }
            ["GCC", "visibility", "pop"] => {
                symbols.visibility.push((pos, symbols.saved_visibilities.pop().flatten()))
            }
            ["weak" | "redefine_extname", ..] | ["GCC", "visibility", ..] => {
                fail!(pos, "this `#pragma` is malformed")
            }
            ["GCC", "optimize", ..] if let Some(flag) = attributes::meaningful_optimization(&line) => {
                return Err(Fault::unsupported(pos, &format!("`{flag}` in `#pragma GCC optimize`")));
            }
            ["scalar_storage_order", "big-endian" | "big", ..] | ["STDC", "FLOAT_CONST_DECIMAL64", "ON"] => {
                return Err(Fault::unsupported(pos, &format!("`#pragma {}`", words.join(" "))));
            }
            _ => {}
        }
        Ok(())
    }

    fn pack(&mut self, arguments: &[&str], pos: Pos) -> Result<()> {
        let mut packing =
            self.tokens.packing.last().and_then(|&(_, packing)| packing).filter(|_| !arguments.is_empty());
        let label = arguments.get(1).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        for &argument in arguments {
            match (argument, argument.parse::<u32>()) {
                ("push", _) => self.saved_packings.push((label.map(|&it| it.into()), packing)),
                ("pop", _) => {
                    let is_named = |(name, _): &(Option<String>, _)| {
                        label.is_some() && name.as_deref() == label.copied()
                    };
                    if let Some(named) = self.saved_packings.iter().rposition(is_named) {
                        self.saved_packings.truncate(named + 1);
                    }
                    packing = self.saved_packings.pop().and_then(|(_, packing)| packing);
                }
                ("0", _) => packing = None,
                (_, Ok(align)) if align.is_power_of_two() => packing = Some(align),
                (_, Ok(_)) => fail!(pos, "`#pragma pack` needs a power of two"),
                _ => {}
            }
        }
        self.tokens.packing.push((pos, packing));
        Ok(())
    }
}
