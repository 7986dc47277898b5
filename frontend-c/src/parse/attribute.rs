//! GNU attributes and `asm` labels.

use super::Parser;
use super::ast::{Attribute, ExprId, SymbolAttribute};
use crate::attributes::{self, Meaning};
use crate::error::{Fault, Result, fail};
use crate::lex::{Keyword, Punct, TokenKind};

impl Parser<'_> {
    /// Any number of `__attribute__((...))`.
    pub(super) fn attributes(&mut self, found: &mut Vec<Attribute>) -> Result<()> {
        while self.eat(Keyword::Attribute) {
            self.expect(Punct::OpenParen)?;
            self.parenthesized(|parser| {
                parser.separated(|parser| parser.attribute().map(|attribute| found.extend(attribute)))
            })?;
            self.expect(Punct::CloseParen)?;
        }
        Ok(())
    }

    pub(super) fn skip_attributes(&mut self) -> Result<()> {
        self.attributes(&mut Vec::new())
    }

    /// The attributes and the `asm` label that may follow a declarator.
    pub(super) fn trailing_attributes(&mut self, found: &mut Vec<Attribute>) -> Result<()> {
        self.attributes(found)?;
        if self.eat(Keyword::Asm) {
            let pos = self.pos();
            let symbol = self.parenthesized(Self::text_literal)?;
            if symbol.is_empty() || symbol.contains('\0') {
                fail!(pos, "this is not a symbol's name");
            }
            found.push(Attribute::Symbol(symbol));
        }
        self.attributes(found)
    }

    /// A word, without the underscores that may enclose it.
    fn attribute_word(&mut self) -> Option<&[u8]> {
        let word = self.spelling();
        matches!(self.peek(), TokenKind::Identifier(_) | TokenKind::Keyword(_)).then(|| {
            self.advance();
            word.strip_prefix(b"__").and_then(|word| word.strip_suffix(b"__")).unwrap_or(word)
        })
    }

    fn attribute(&mut self) -> Result<Option<Attribute>> {
        let pos = self.pos();
        let Some(meaning) = self.attribute_word().map(attributes::meaning) else { return Ok(None) };
        let has_operands = self.sees(Punct::OpenParen) && self.peek_at(1) != Punct::CloseParen.into();
        let expression = |parser: &mut Self| has_operands.then(|| parser.attribute_operand()).transpose();
        let text = |parser: &mut Self| parser.parenthesized(Self::text_literal);
        let of_symbol = |attribute| Some(Attribute::OfSymbol(attribute));
        let start = self.at;
        let attribute = match meaning {
            Meaning::Alias => of_symbol(SymbolAttribute::Alias(text(self)?)),
            Meaning::Aligned => Some(Attribute::Aligned(expression(self)?)),
            Meaning::Cleanup => Some(Attribute::Cleanup(self.attribute_operand()?)),
            Meaning::Common(is_common) => of_symbol(SymbolAttribute::Common(is_common)),
            Meaning::Constructor => of_symbol(SymbolAttribute::Constructor(expression(self)?)),
            Meaning::Copy => of_symbol(SymbolAttribute::Copy),
            Meaning::Destructor => of_symbol(SymbolAttribute::Destructor(expression(self)?)),
            Meaning::GnuInline => Some(Attribute::GnuInline),
            Meaning::Inlining(advice) => Some(Attribute::Inlining(advice)),
            Meaning::Kept => of_symbol(SymbolAttribute::Kept),
            Meaning::Mode => Some(self.parenthesized(|parser| Ok(parser.mode()))?),
            Meaning::NeverReturns => Some(Attribute::NeverReturns),
            Meaning::NoSanitize if has_operands => {
                let lists = self.parenthesized(|parser| parser.separated(Self::text_literal))?;
                let mut sanitizers = lists.iter().flat_map(|list| list.split(','));
                sanitizers.any(|name| name.trim() == "memory").then_some(Attribute::ZeroUnset)
            }
            Meaning::Optimize if has_operands => {
                self.skip_parentheses()?;
                let flags = String::from_utf8_lossy(&self.text[pos.0 as usize..self.pos().0 as usize]);
                if let Some(flag) = attributes::meaningful_optimization(&flags) {
                    return Err(Fault::unsupported(pos, &format!("`{flag}` in the `optimize` attribute")));
                }
                None
            }
            Meaning::Packed => Some(Attribute::Packed),
            Meaning::ReturnsTwice => of_symbol(SymbolAttribute::ReturnsTwice),
            Meaning::Section => of_symbol(SymbolAttribute::Section(text(self)?)),
            Meaning::TransparentUnion => Some(Attribute::TransparentUnion),
            Meaning::Visibility => {
                let visibility = attributes::visibility(&text(self)?).map_err(|why| Fault::new(pos, why))?;
                of_symbol(SymbolAttribute::Visibility(visibility))
            }
            Meaning::Weak => of_symbol(SymbolAttribute::Weak),
            Meaning::WeakReference => {
                of_symbol(SymbolAttribute::WeakReference(has_operands.then(|| text(self)).transpose()?))
            }
            Meaning::ZeroUnset => Some(Attribute::ZeroUnset),
            Meaning::Harmless | Meaning::NoSanitize | Meaning::Optimize => None,
            Meaning::RefusedType(feature) => Some(Attribute::UnsupportedType(feature)),
            Meaning::RefusedObject(feature) => Some(Attribute::UnsupportedObject(feature)),
            Meaning::Refused(feature) => return Err(Fault::unsupported(pos, feature)),
        };
        if self.at == start && self.sees(Punct::OpenParen) {
            self.skip_parentheses()?;
        }
        Ok(attribute)
    }

    fn attribute_operand(&mut self) -> Result<ExprId> {
        self.nested(|parser| parser.parenthesized(Self::assignment))
    }

    fn mode(&mut self) -> Attribute {
        Attribute::Mode(match self.attribute_word() {
            Some(b"QI" | b"byte") => 1,
            Some(b"HI") => 2,
            Some(b"SI") => 4,
            Some(b"DI" | b"word" | b"pointer" | b"unwind_word") => 8,
            Some(b"TI") => 16,
            _ => return Attribute::UnsupportedType("machine modes other than integers"),
        })
    }
}
