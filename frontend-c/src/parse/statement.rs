//! Statements and blocks.

use super::Parser;
use super::ast::*;
use crate::Pos;
use crate::dialect::Standard;
use crate::error::{Result, fail};
use crate::lex::{Keyword, Punct, TokenKind};

impl Parser<'_> {
    /// Braces and what they hold, in the scope at hand.
    pub(super) fn block(&mut self) -> Result<Vec<StatementId>> {
        self.expect(Punct::OpenBrace)?;
        let mut statements = Vec::new();
        while !self.sees(Punct::CloseBrace) && !self.sees(TokenKind::End) {
            statements.push(self.block_item()?);
        }
        self.expect(Punct::CloseBrace)?;
        Ok(statements)
    }

    fn add_statement(&mut self, kind: StatementKind, pos: Pos) -> StatementId {
        self.ast.statements.push(Statement { kind, pos })
    }

    fn sees_named_label(&self) -> bool {
        matches!(self.peek(), TokenKind::Identifier(_)) && self.peek_at(1) == Punct::Colon.into()
    }

    fn sees_declaration(&self) -> bool {
        let ahead =
            self.tokens[self.at..].iter().take_while(|it| it.kind == Keyword::Extension.into()).count();
        self.peek_at(ahead) == Keyword::StaticAssert.into()
            || self.sees_specifiers(ahead) && !self.sees_named_label()
    }

    fn block_item(&mut self) -> Result<StatementId> {
        let (start, pos) = (self.at, self.pos());
        // Attributes may stand before an empty statement, as `fallthrough` does.
        while self.eat(Keyword::Attribute) {
            self.skip_parentheses()?;
        }
        if !self.sees(Punct::Semicolon) {
            self.at = start;
        }
        if !self.sees_declaration() {
            return self.statement();
        }
        let declaration = self.maybe_exempt(Self::declaration)?;
        Ok(self.add_statement(StatementKind::Declaration(declaration), pos))
    }

    fn statement(&mut self) -> Result<StatementId> {
        self.nested(|parser| {
            let pos = parser.pos();
            let kind = parser.statement_kind()?;
            Ok(parser.add_statement(kind, pos))
        })
    }

    fn statement_kind(&mut self) -> Result<StatementKind> {
        use Keyword::*;
        self.skip_attributes()?;
        let keyword = match self.peek() {
            TokenKind::Punct(Punct::OpenBrace) => return Ok(StatementKind::Block(self.scoped(Self::block)?)),
            TokenKind::Keyword(Case | Default) => return self.labelled(),
            TokenKind::Keyword(If) => return self.if_chain(),
            TokenKind::Keyword(
                keyword @ (While | Do | For | Switch | Goto | Break | Continue | Return | Asm | Label),
            ) => keyword,
            _ if self.sees_named_label() => return self.labelled(),
            TokenKind::Identifier(name) if matches!(self.peek_at(1), TokenKind::Identifier(_)) => {
                fail!(self.pos(), "unknown type name `{}`", self.ast.names[name])
            }
            _ => {
                return Ok(self
                    .expression_before(Punct::Semicolon)?
                    .map_or(StatementKind::Empty, StatementKind::Expr));
            }
        };
        if keyword == Label || keyword == Goto && self.peek_at(1) == Punct::Star.into() {
            self.extension("ISO C has no local labels and no computed `goto`")?;
        }
        self.advance();
        let kind = match keyword {
            While => {
                return Ok(StatementKind::While(self.parenthesized(Self::expression)?, self.statement()?));
            }
            Switch => {
                return Ok(StatementKind::Switch(self.parenthesized(Self::expression)?, self.statement()?));
            }
            For => return self.scoped(Self::for_loop),
            Return => return Ok(StatementKind::Return(self.expression_before(Punct::Semicolon)?)),
            Do => {
                let body = self.statement()?;
                if !self.eat(While) {
                    return Err(self.expected("`while`"));
                }
                StatementKind::DoWhile(body, self.parenthesized(Self::expression)?)
            }
            Goto if self.eat(Punct::Star) => StatementKind::ComputedGoto(self.expression()?),
            Goto => StatementKind::Goto(self.identifier()?),
            Break => StatementKind::Break,
            Continue => StatementKind::Continue,
            Label => StatementKind::LocalLabels(self.separated(Self::identifier)?),
            _ => self.assembly()?,
        };
        self.expect(Punct::Semicolon)?;
        Ok(kind)
    }

    /// An expression that may be missing, and the token that ends it.
    fn expression_before(&mut self, end: Punct) -> Result<Option<ExprId>> {
        let expression = (!self.sees(end)).then(|| self.expression()).transpose()?;
        self.expect(end)?;
        Ok(expression)
    }

    fn if_chain(&mut self) -> Result<StatementKind> {
        let mut arms = Vec::new();
        let (mut kind, mut pos) = loop {
            let pos = self.advance();
            let (condition, then) = (self.parenthesized(Self::expression)?, self.statement()?);
            if !self.eat(Keyword::Else) {
                break (StatementKind::If(condition, then, None), pos);
            } else if !self.sees(Keyword::If) {
                break (StatementKind::If(condition, then, Some(self.statement()?)), pos);
            }
            arms.push((pos, condition, then));
        };
        for (outer_pos, condition, then) in arms.into_iter().rev() {
            (kind, pos) =
                (StatementKind::If(condition, then, Some(self.add_statement(kind, pos))), outer_pos);
        }
        Ok(kind)
    }

    fn for_loop(&mut self) -> Result<StatementKind> {
        let pos = self.expect(Punct::OpenParen)?;
        let start = if self.sees_declaration() {
            let declaration = self.maybe_exempt(Self::declaration)?;
            if let Declaration::Names(_, declarators) = &declaration
                && let Some((function, _)) =
                    declarators.iter().find(|(declarator, _)| declarator.is_function())
            {
                fail!(function.pos, "a `for` loop can declare only variables");
            }
            StatementKind::Declaration(declaration)
        } else {
            self.expression_before(Punct::Semicolon)?.map_or(StatementKind::Empty, StatementKind::Expr)
        };
        Ok(StatementKind::For {
            start: self.add_statement(start, pos),
            condition: self.expression_before(Punct::Semicolon)?,
            step: self.expression_before(Punct::CloseParen)?,
            body: self.statement()?,
        })
    }

    fn labelled(&mut self) -> Result<StatementKind> {
        let mut labels = Vec::new();
        loop {
            let pos = self.pos();
            let label = if self.eat(Keyword::Case) {
                let (first, last) = self.range()?;
                Label::Case(first, last)
            } else if self.eat(Keyword::Default) {
                Label::Default
            } else if self.sees_named_label() {
                Label::Named(self.identifier()?)
            } else {
                break;
            };
            self.expect(Punct::Colon)?;
            self.skip_attributes()?;
            labels.push((label, pos));
        }
        if self.sees_declaration() || self.sees(Punct::CloseBrace) {
            self.ast.dialect.only_in(
                Standard::C23,
                self.pos(),
                || "a label must be followed by a statement",
            )?;
        }
        let statement = match self.sees(Punct::CloseBrace) {
            true => self.add_statement(StatementKind::Empty, self.pos()),
            false => self.block_item()?,
        };
        Ok(StatementKind::Labelled(labels, statement))
    }
}
