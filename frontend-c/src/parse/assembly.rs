//! `asm` statements. Only one whose instructions compute nothing is read in full.

use super::Parser;
use super::ast::{AssemblyOperand, EmptyAssembly, StatementKind};
use crate::arch::{self, assembly::Effect};
use crate::error::Result;
use crate::lex::{Keyword, Punct, TokenKind};

impl Parser<'_> {
    /// What follows the keyword, without the semicolon.
    pub(super) fn assembly(&mut self) -> Result<StatementKind> {
        while self.eat(Keyword::Volatile) || self.eat(Keyword::Inline) || self.eat(Keyword::Goto) {}
        let start = self.at;
        self.expect(Punct::OpenParen)?;
        let Some(effect) = arch::assembly::effect_of(&self.text_literal()?) else {
            self.at = start;
            return self.skip_parentheses().map(|()| StatementKind::Assembly);
        };
        // gcc takes a statement without any section to read and write all memory.
        let is_basic = self.sees(Punct::CloseParen);
        let outputs = self.assembly_section(Self::assembly_operand)?;
        let inputs = self.assembly_section(Self::assembly_operand)?;
        let clobbers = self.assembly_section(Self::text_literal)?;
        self.assembly_section(Self::identifier)?;
        self.expect(Punct::CloseParen)?;
        let clobbers_memory = is_basic || clobbers.iter().any(|clobber| clobber == "memory");
        let fence = match effect {
            Effect::Fence => Some(ir::Ordering::SeqCst),
            Effect::Nothing => clobbers_memory.then_some(ir::Ordering::AcqRel),
        };
        Ok(StatementKind::EmptyAssembly(Box::new(EmptyAssembly { outputs, inputs, fence })))
    }

    fn assembly_section<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let is_empty = !self.eat(Punct::Colon)
            || matches!(self.peek(), TokenKind::Punct(Punct::Colon | Punct::CloseParen));
        if is_empty { Ok(Vec::new()) } else { self.separated(item) }
    }

    fn assembly_operand(&mut self) -> Result<AssemblyOperand> {
        let name = self.eat(Punct::OpenBracket).then(|| self.identifier()).transpose()?;
        if name.is_some() {
            self.expect(Punct::CloseBracket)?;
        }
        let (constraint, value) = (self.text_literal()?, self.parenthesized(Self::expression)?);
        Ok(AssemblyOperand { name: name.map(|name| name.name), constraint, value })
    }
}
