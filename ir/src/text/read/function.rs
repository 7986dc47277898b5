//! Function bodies: blocks, and the names of values.

use super::Reader;
use super::error::{ParseErrorKind as Kind, Read};
use super::interner::TypeKey;
use super::link::{Numbering, same_convention, undefined};
use super::locals::Mention;
use crate::text::format::Feature;
use crate::text::spelling::is_raw_label;
use crate::{
    Block, BlockId, Function, FunctionId, Id, Inlining, Instruction, Location, Op, Parameter, Table,
    Terminator, ValueDefinition, ValueId, VerifyErrorKind,
};

impl Reader<'_> {
    pub(super) fn function(&mut self, location: Location) -> Read {
        let (number, name) = match self.is_implicit() {
            true => (None, self.scan.raw_name("@", '(')?),
            false => (Some(self.scan.id("@f")?), self.scan.string()?),
        };
        let params = self.list("(", ")", Self::parameter)?;
        self.scan.mark("->")?;
        let ret = self.ty()?;
        self.locals.result = ret;
        self.scan.attribute(if self.is_implicit() { "id" } else { "entry" })?;
        let (number, entry) = match number {
            Some(number) => (number, self.scan.id("%b")?),
            None => (self.scan.id("@f")?, self.locals.earlier_blocks),
        };
        let (inlining, fenv_access, zero_unset) = self.function_attributes()?;

        let (mut blocks, mut block_ids) = (Table::default(), Numbering::new("block", "%b"));
        self.scan.mark("{")?;
        while !self.scan.eat("}") {
            let position = self.scan.position();
            let block = self.block(blocks.len() as u32)?;
            block_ids.define(block.number, blocks.push(block), position)?;
        }
        blocks.shrink_to_fit();
        blocks.entries_mut().iter_mut().try_for_each(|block| resolve_targets(block, &block_ids))?;
        let entry = block_ids.get(entry, location.position)?;
        let values = self.finish_values()?;

        self.locals.earlier_values = self.locals.earlier_values.wrapping_add(values.len() as u32);
        self.locals.earlier_blocks = self.locals.earlier_blocks.wrapping_add(blocks.len() as u32);
        self.links.heads.push((name, ret));
        let id = FunctionId::from_raw(number);
        self.module.functions.push(Function {
            id,
            params,
            values,
            blocks,
            entry,
            zero_unset,
            fenv_access,
            inlining,
            variables: Vec::new(),
            location,
        });
        Ok(())
    }

    /// The advice on inlining, and whether `fenv_access` and `zero_unset` follow it.
    fn function_attributes(&mut self) -> Read<(Inlining, bool, bool)> {
        let mut has_more = self.scan.eat(",");
        let mut attribute = |word: &'static str, feature: Feature| -> Read<bool> {
            let position = self.scan.position();
            if !has_more || !self.scan.eat_keyword(word) {
                return Ok(false);
            }
            has_more = self.scan.eat(",");
            self.require(feature, position).map(|()| true)
        };
        let mut inlining = Inlining::Unstated;
        for (advice, word) in Inlining::WORDS {
            if inlining == Inlining::Unstated && attribute(word, Feature::INLINING)? {
                inlining = advice;
            }
        }
        let fenv_access = attribute("fenv_access", Feature::FENV_ACCESS)?;
        if has_more {
            let position = self.scan.position();
            self.scan.keyword("zero_unset")?;
            self.require(Feature::ZERO_UNSET, position)?;
        }
        Ok((inlining, fenv_access, has_more))
    }

    fn parameter(&mut self) -> Read<Parameter> {
        let offset = self.scan.offset();
        let (number, name) = match self.is_implicit() {
            _ if self.scan.at(")") => return Err(self.scan.expected("a parameter")),
            true => {
                let number = self.locals.earlier_values.wrapping_add(self.locals.values.len() as u32);
                (number, self.scan.raw_name("", ':')?)
            }
            false => (self.scan.id("%v")?, self.scan.string()?),
        };
        self.scan.mark(":")?;
        let ty = self.ty()?;
        Ok(Parameter { name, value: self.define(number, ty, offset)? })
    }

    fn at_label(&self) -> bool {
        if self.is_implicit() {
            self.scan.word_before_colon().is_some_and(is_raw_label)
        } else {
            self.scan.at("%b")
        }
    }

    fn block(&mut self, position: u32) -> Read<Block> {
        let label = self.location();
        if !self.at_label() {
            let after_terminator = position > 0 && !self.scan.at_end();
            return Err(match after_terminator {
                true => self.scan.error(self.scan.offset(), Kind::AfterTerminator),
                false => self.scan.expected("a label or `}`"),
            });
        }
        let mut block = match self.is_implicit() {
            true => {
                Block::new(self.locals.earlier_blocks.wrapping_add(position), self.scan.word().to_owned())
            }
            false => Block::new(self.scan.id("%b")?, self.scan.string()?),
        };
        self.scan.mark(":")?;
        // Where the verifier points if no terminator comes.
        block.terminator_location = label;
        while self.scan.at("%v") || !(self.scan.at("}") || self.at_label()) {
            let location = self.location();
            if let Some(terminator) = self.statement(location)? {
                block.terminator = Some(terminator);
                block.terminator_location = location;
                break;
            }
        }
        block.instructions = self.locals.take_instructions();
        Ok(block)
    }

    /// Adds an instruction to the current block, or returns its terminator.
    fn statement(&mut self, location: Location) -> Read<Option<Terminator>> {
        let offset = self.scan.offset();
        let (mut on_pointers, mut result_type) = (false, None);
        let (result, op) = if self.scan.at("%") {
            let (number, ty) = (self.scan.id("%v")?, self.defined_type()?);
            let result = self.define(number, ty, offset)?;
            result_type = Some(ty);
            (Some(result), self.value_op(ty, &mut on_pointers)?)
        } else {
            let word = self.scan.word();
            match self.effect_op(word)? {
                Some(op) => (None, op),
                None => return self.terminator(word, offset).map(Some),
            }
        };
        let feature = Feature::of_op(&op, result_type.map(|ty| &self.types[ty]), || on_pointers);
        self.require(feature, location.position)?;
        self.locals.instructions.push(Instruction { result, op, location });
        Ok(None)
    }

    fn define(&mut self, number: u32, ty: TypeKey, offset: usize) -> Read<ValueId> {
        let id = self.locals.mention(number, offset);
        match self.locals.values[id.raw() as usize].ty.replace(ty) {
            None => Ok(id),
            Some(_) => Err(self.scan.error(offset, VerifyErrorKind::RedefinedValue(number))),
        }
    }

    /// `%v`
    pub(super) fn value(&mut self) -> Read<ValueId> {
        let offset = self.scan.offset();
        Ok(self.locals.mention(self.scan.id("%v")?, offset))
    }

    /// `%v`, for which the text has stated a type.
    pub(super) fn value_of_type(&mut self, stated: TypeKey) -> Read<ValueId> {
        let (offset, id) = (self.scan.offset(), self.value()?);
        if self.locals.values[id.raw() as usize].ty != Some(stated) {
            self.locals.stated_types.push((id, stated, offset));
        }
        Ok(id)
    }

    /// Checks what had to wait for all definitions, and forgets the function's values.
    fn finish_values(&mut self) -> Read<Table<ValueId, ValueDefinition>> {
        let mut values = Table::with_capacity(self.locals.values.len());
        for &Mention { number, ty, first_offset } in &self.locals.values {
            let ty =
                ty.ok_or_else(|| undefined("value", "%v", number, self.scan.position_of(first_offset)))?;
            values.push(ValueDefinition { number, ty: self.types[ty].clone() });
        }
        for (id, stated, offset) in self.locals.stated_types.drain(..) {
            if self.locals.values[id.raw() as usize].ty != Some(stated) {
                let ValueDefinition { number, ty: actual } = ValueDefinition::clone(&values[id]);
                let stated = self.types[stated].clone();
                return Err(self.scan.error(offset, Kind::WrongOperandType { number, actual, stated }));
            }
        }
        for (callee, stated, position) in self.locals.conventions.drain(..) {
            if let Some(signature) = values[callee].ty.signature() {
                same_convention(signature.convention, stated, position)?;
            }
        }
        // Clearing costs as much as the capacity, so a huge function must not leave it to small ones.
        self.locals.ids.clear();
        self.locals.ids.shrink_to(4 * values.len());
        self.locals.values.clear();
        Ok(values)
    }
}

fn resolve_targets(block: &mut Block, ids: &Numbering<u32, BlockId>) -> Read {
    let resolve = |target: &mut BlockId, location: Location| -> Read {
        *target = ids.get(target.raw(), location.position)?;
        Ok(())
    };
    for Instruction { op, location, .. } in &mut block.instructions {
        if let Op::Phi(inputs) = op {
            inputs.iter_mut().try_for_each(|(_, from)| resolve(from, *location))?;
        }
    }
    let resolve = |target| resolve(target, block.terminator_location);
    match &mut block.terminator {
        Some(Terminator::Br(target)) => resolve(target),
        Some(Terminator::Cbr(_, yes, no)) => [yes, no].into_iter().try_for_each(resolve),
        Some(Terminator::Switch { default, cases, .. }) => {
            [default].into_iter().chain(cases.iter_mut().map(|(_, target)| target)).try_for_each(resolve)
        }
        Some(Terminator::Ret(_) | Terminator::TailCall(..) | Terminator::Trap(_)) | None => Ok(()),
    }
}
