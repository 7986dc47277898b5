//! GNU attributes and `asm` labels.

use super::Parser;
use super::ast::{Attribute, ExprId};
use crate::error::{Result, fail};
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
        let has_operands = self.peek_at(1) == Punct::OpenParen.into();
        let Some(word) = self.attribute_word() else { return Ok(None) };
        let attribute = match word {
            b"aligned" if has_operands => {
                return Ok(Some(Attribute::Aligned(Some(self.attribute_operand()?))));
            }
            b"cleanup" => return Ok(Some(Attribute::Cleanup(self.attribute_operand()?))),
            b"constructor" | b"destructor" => Some(Attribute::Constructor),
            b"no_sanitize_memory" => Some(Attribute::ZeroUnset),
            b"no_sanitize" if has_operands => {
                let lists = self.parenthesized(|parser| parser.separated(Self::text_literal))?;
                let mut sanitizers = lists.iter().flat_map(|list| list.split(','));
                return Ok(sanitizers.any(|name| name.trim() == "memory").then_some(Attribute::ZeroUnset));
            }
            b"mode" => return self.parenthesized(|parser| Ok(Some(parser.mode()))),
            b"aligned" => Some(Attribute::Aligned(None)),
            b"packed" => Some(Attribute::Packed),
            b"transparent_union" => Some(Attribute::TransparentUnion),
            b"gnu_inline" => Some(Attribute::GnuInline),
            b"always_inline" => Some(Attribute::Inlining(ir::Inlining::Always)),
            b"noinline" => Some(Attribute::Inlining(ir::Inlining::Never)),
            b"noreturn" => Some(Attribute::NeverReturns),
            b"vector_size" => Some(Attribute::UnsupportedType("vector types")),
            b"scalar_storage_order" => {
                Some(Attribute::UnsupportedType("the `scalar_storage_order` attribute"))
            }
            b"ms_struct" => Some(Attribute::UnsupportedType("the `ms_struct` attribute")),
            b"alias" | b"weakref" | b"ifunc" => Some(Attribute::UnsupportedObject("symbol aliases")),
            b"ms_abi" => Some(Attribute::UnsupportedObject("the `ms_abi` attribute")),
            _ => None,
        };
        if has_operands {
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
