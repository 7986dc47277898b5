//! Recursive descent from tokens to an [`Ast`]. It tracks which names are typedefs, and no other meaning.

mod assembly;
pub(crate) mod ast;
mod attribute;
mod declaration;
mod expression;
mod specifier;
mod statement;

pub use ast::Ast;
use ast::Identifier;
use ir::Table;

use crate::error::{Fault, Result, fail};
use crate::lex::{Keyword, Number, PREDECLARED, Punct, Token, TokenKind, Tokens};
use crate::support::{Scopes, ensure_stack};
use crate::{Pos, Preprocessed};

/// How deep constructs may lie inside each other. Chains of operators, of `else if` and of labels are flat.
const MAX_DEPTH: u32 = 10_000;

pub(crate) fn parse(tokens: Tokens, unit: &Preprocessed) -> Result<Ast> {
    let mut is_typedef = Scopes::new(&tokens.names);
    tokens.names.ids().take(PREDECLARED.len()).for_each(|name| is_typedef.bind(name, true));
    let mut ast = Ast {
        names: tokens.names,
        dialect: unit.dialect().clone(),
        symbol_pragmas: tokens.symbol_pragmas,
        items: Vec::new(),
        exprs: Table::with_capacity(tokens.list.len() / 2),
        statements: Table::with_capacity(tokens.list.len() / 6),
        specifiers: Table::with_capacity(tokens.list.len() / 8),
        initializers: Table::default(),
        parameters: Table::default(),
    };
    ast.dialect.fenv_access |= tokens.fenv_access;
    let mut parser = Parser {
        text: unit.text(),
        tokens: &tokens.list,
        numbers: &tokens.numbers,
        packing: &tokens.packing,
        at: 0,
        depth: 0,
        is_typedef,
        ast,
    };
    while parser.peek() != TokenKind::End {
        let item = parser.maybe_exempt(Parser::item)?;
        parser.ast.items.extend(item);
    }
    Ok(parser.ast)
}

struct Parser<'a> {
    text: &'a [u8],
    tokens: &'a [Token],
    numbers: &'a [Number],
    packing: &'a [(Pos, Option<u32>)],
    at: usize,
    depth: u32,
    is_typedef: Scopes<bool>,
    ast: Ast,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> TokenKind {
        self.tokens[self.at].kind
    }

    fn peek_at(&self, ahead: usize) -> TokenKind {
        self.tokens.get(self.at + ahead).map_or(TokenKind::End, |token| token.kind)
    }

    fn pos(&self) -> Pos {
        self.tokens[self.at].pos
    }

    fn spelling(&self) -> &'a [u8] {
        let token = self.tokens[self.at];
        &self.text[token.pos.0 as usize..][..token.len as usize]
    }

    /// Steps over a token other than the last.
    fn advance(&mut self) -> Pos {
        let pos = self.pos();
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        pos
    }

    fn sees(&self, token: impl Into<TokenKind>) -> bool {
        self.peek() == token.into()
    }

    fn eat(&mut self, token: impl Into<TokenKind>) -> bool {
        let is_there = self.sees(token);
        self.at += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, punct: Punct) -> Result<Pos> {
        if self.sees(punct) {
            return Ok(self.advance());
        }
        let mut fault = self.expected(&format!("`{}`", punct.spelling()));
        // What is missing at the end of a line belongs there, and not on the next.
        if let Some(last) = self.tokens[..self.at].last()
            && self.text[last.pos.0 as usize..fault.pos.0 as usize].contains(&b'\n')
        {
            fault.pos = Pos(last.pos.0 + last.len);
        }
        Err(fault)
    }

    fn expected(&self, wanted: &str) -> Fault {
        let found = match self.peek() {
            TokenKind::End => "the end of the file".into(),
            _ => format!("`{:.40}`", String::from_utf8_lossy(self.spelling())),
        };
        Fault::new(self.pos(), format!("expected {wanted}, found {found}"))
    }

    fn optional_identifier(&mut self) -> Option<Identifier> {
        let TokenKind::Identifier(name) = self.peek() else { return None };
        Some(Identifier { name, pos: self.advance() })
    }

    fn identifier(&mut self) -> Result<Identifier> {
        self.optional_identifier().ok_or_else(|| self.expected("an identifier"))
    }

    /// Parses something that lies inside the construct at hand.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            fail!(self.pos(), "nesting passes the limit of {MAX_DEPTH} levels");
        }
        self.depth += 1;
        let parsed = ensure_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.is_typedef.enter();
        let parsed = parse(self);
        self.is_typedef.leave();
        parsed
    }

    fn parenthesized<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(Punct::OpenParen)?;
        let parsed = parse(self)?;
        self.expect(Punct::CloseParen)?;
        Ok(parsed)
    }

    /// One or more things with commas between them.
    fn separated<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut list = vec![parse(self)?];
        while self.eat(Punct::Comma) {
            list.push(parse(self)?);
        }
        Ok(list)
    }

    /// What follows a `{`: things with commas between them and perhaps after them, and the `}`.
    fn until_brace<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut list = Vec::new();
        while !self.sees(Punct::CloseBrace) {
            list.push(parse(self)?);
            if !self.eat(Punct::Comma) {
                break;
            }
        }
        self.expect(Punct::CloseBrace)?;
        Ok(list)
    }

    /// Steps over a `(` and all up to its `)`.
    fn skip_parentheses(&mut self) -> Result<()> {
        self.expect(Punct::OpenParen)?;
        let mut depth = 1usize;
        while depth > 0 {
            match self.peek() {
                TokenKind::Punct(Punct::OpenParen) => depth += 1,
                TokenKind::Punct(Punct::CloseParen) => depth -= 1,
                TokenKind::End => return Err(self.expected("`)`")),
                _ => {}
            }
            self.advance();
        }
        Ok(())
    }

    /// Judges an extension of ISO C that starts at the next token.
    fn extension(&self, message: &str) -> Result<()> {
        self.ast.dialect.extension(self.pos(), || message)
    }

    fn extension_if(&self, is_used: bool, message: &str) -> Result<()> {
        if is_used { self.extension(message) } else { Ok(()) }
    }

    /// Parses something that may follow `__extension__`, and may then use extensions in any dialect.
    fn maybe_exempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.sees(Keyword::Extension) {
            return parse(self);
        }
        let (index, start) = (self.ast.dialect.exempt.len(), self.pos());
        self.ast.dialect.exempt.push(start..Pos::END);
        while self.eat(Keyword::Extension) {}
        let parsed = parse(self);
        self.ast.dialect.exempt[index].end = self.pos();
        parsed
    }
}
