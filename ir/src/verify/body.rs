//! The structure of a function: definitions, control flow, dominance and phis.

use super::flow::{Definitions, Flow, Point};
use super::instruction::Typing;
use super::items::check_location;
use super::partial::Partials;
use super::rules::{same_type, type_of};
use super::{Checked, Place, TypeChecker, VerifyError, VerifyErrorKind as Kind, require, require_distinct};
use crate::{Block, BlockId, Function, Instruction, Module, Op, Site, ValueId};

pub(super) fn check(
    module: &Module,
    function: &Function,
    types: &mut TypeChecker,
) -> Result<(), VerifyError> {
    let body = Body { module, function };
    body.check_outline().map_err(|kind| body.error(kind))?;
    let definitions = body.definitions(types)?;
    for (position, block) in (0..).zip(function.blocks.entries()) {
        body.check_edges(block).map_err(|kind| body.error_at(end_of(position, block), kind))?;
    }
    body.check_variables(&definitions).map_err(|kind| body.error(kind))?;

    let mut uses = Uses {
        typing: Typing { module, function, definitions: &definitions },
        flow: Flow::of(function),
        partials: Partials::of(function, module.c_extension),
        phi_inputs: vec![None; function.blocks.len()],
    };
    for (position, block) in (0..).zip(function.blocks.entries()) {
        let mut phis_allowed = position != body.entry();
        for (step, instruction) in (1..).zip(&block.instructions) {
            let point = Point { block: position, step };
            phis_allowed &= matches!(instruction.op, Op::Phi(_));
            uses.instruction(instruction, point, phis_allowed).map_err(|kind| body.error_at(point, kind))?;
        }
        let end = end_of(position, block);
        uses.terminator(block, end).map_err(|kind| body.error_at(end, kind))?;
    }
    Ok(())
}

fn end_of(position: u32, block: &Block) -> Point {
    Point { block: position, step: block.instructions.len() as u32 + 1 }
}

fn position_of(function: &Function, block: BlockId) -> Checked<u32> {
    require(function.blocks.get(block).is_some(), || Kind::UnknownBlock)?;
    Ok(function.blocks.position(block) as u32)
}

struct Body<'m> {
    module: &'m Module,
    function: &'m Function,
}

impl Body<'_> {
    fn error(&self, kind: Kind) -> VerifyError {
        VerifyError::new(self.module, kind, Place::Function(self.function.id), self.function.location)
    }

    fn error_at(&self, point: Point, kind: Kind) -> VerifyError {
        let Some((id, block)) = self.function.blocks.iter().nth(point.block as usize) else {
            return self.error(kind);
        };
        let site = Site { function: self.function.id, block: id, index: point.step - 1 };
        let instruction = block.instructions.get(site.index as usize);
        let location = instruction.map_or(block.terminator_location, |instruction| instruction.location);
        VerifyError::new(self.module, kind, Place::Site(site, block.number), location)
    }

    fn entry(&self) -> u32 {
        self.function.blocks.position(self.function.entry) as u32
    }

    fn check_outline(&self) -> Checked {
        let Function { values, blocks, .. } = self.function;
        check_location(self.module, self.function.location)?;
        require(self.module.c_extension || !self.function.zero_unset, || {
            Kind::NeedsCExtension("zero_unset")
        })?;
        require(self.module.c_extension || !self.function.fenv_access, || {
            Kind::NeedsCExtension("fenv_access")
        })?;
        require_distinct("%v", values.entries().iter().map(|value| value.number.into()))?;
        require_distinct("%b", blocks.entries().iter().map(|block| block.number.into()))?;
        position_of(self.function, self.function.entry).map(drop)
    }

    /// Finds where each value is defined, and checks its type there.
    fn definitions(&self, types: &mut TypeChecker) -> Result<Definitions, VerifyError> {
        let Function { values, blocks, params, .. } = self.function;
        let mut definitions: Definitions = values.map(|_| None);
        let mut define = |value, point| {
            types.storable(type_of(values, value)?)?;
            require(definitions[value].replace(point).is_none(), || {
                Kind::RedefinedValue(values[value].number)
            })
        };

        let declared = &self.module.declarations[self.function.id].signature.params;
        if params.len() != declared.len() {
            return Err(self.error(Kind::ParameterCount { expected: declared.len(), found: params.len() }));
        }
        for (param, ty) in params.iter().zip(declared) {
            define(param.value, Point { block: self.entry(), step: 0 })
                .and_then(|()| same_type(ty, &values[param.value].ty))
                .map_err(|kind| self.error(kind))?;
        }
        for (position, block) in (0..).zip(blocks.entries()) {
            for (step, instruction) in (1..).zip(&block.instructions) {
                let Some(result) = instruction.result else { continue };
                let point = Point { block: position, step };
                define(result, point).map_err(|kind| self.error_at(point, kind))?;
            }
        }
        // An engine may walk the whole table, so entries that nothing defines need valid types too.
        for (value, _) in values.entries().iter().zip(definitions.entries()).filter(|(_, at)| at.is_none()) {
            types.storable(&value.ty).map_err(|kind| self.error(kind))?;
        }
        Ok(definitions)
    }

    fn check_edges(&self, block: &Block) -> Checked {
        let mut targets = block.terminator.as_ref().ok_or(Kind::MissingTerminator)?.successors();
        targets.try_for_each(|to| {
            require(position_of(self.function, to)? != self.entry(), || Kind::BranchToEntry)
        })
    }

    fn check_variables(&self, definitions: &Definitions) -> Checked {
        self.function.variables.iter().try_for_each(|variable| {
            let op = definitions.get(variable.slot).and_then(|point| (*point)?.op(self.function));
            let is_slot = matches!(op, Some(Op::Alloca { .. } | Op::AllocaBytes { .. }));
            require(is_slot, || Kind::InvalidVariable(variable.name.clone()))
        })
    }
}

/// Checks that operands are available where they are read, then hands over to the typing rules.
struct Uses<'m> {
    typing: Typing<'m>,
    flow: Flow,
    partials: Partials<'m>,
    /// For each block: the block whose phi last expected an input from it, and whether that input came.
    phi_inputs: Vec<Option<(u32, bool)>>,
}

impl Uses<'_> {
    fn instruction(&mut self, instruction: &Instruction, point: Point, phis_allowed: bool) -> Checked {
        check_location(self.typing.module, instruction.location)?;
        if let Op::Phi(inputs) = &instruction.op {
            require(phis_allowed, || Kind::MisplacedPhi)?;
            self.phi(inputs, point.block)?;
        } else {
            instruction.op.try_for_each_operand(|value| self.available(value, point))?;
        }
        self.typing.instruction(instruction)?;
        self.partials.instruction(instruction)
    }

    fn terminator(&self, block: &Block, end: Point) -> Checked {
        check_location(self.typing.module, block.terminator_location)?;
        let Some(terminator) = &block.terminator else { return Err(Kind::MissingTerminator) };
        for value in terminator.operands() {
            self.available(value, end)?;
            self.partials.whole(value)?;
        }
        self.typing.terminator(terminator)
    }

    #[inline]
    fn available(&self, value: ValueId, at: Point) -> Checked {
        let number = || self.typing.function.values[value].number;
        let defined = match self.typing.definitions.get(value) {
            Some(Some(defined)) => defined,
            Some(None) => return Err(Kind::UndefinedValue(number())),
            None => return Err(Kind::UnknownValue),
        };
        let dominates = if defined.block == at.block {
            defined.step < at.step
        } else {
            self.flow.dominates(defined.block, at.block)
        };
        require(dominates || !self.flow.is_reachable(at.block), || Kind::NotDominated(number()))
    }

    fn phi(&mut self, inputs: &[(ValueId, BlockId)], block: u32) -> Checked {
        let function = self.typing.function;
        let number = |position: u32| function.blocks.entries()[position as usize].number;
        require(!inputs.is_empty(), || Kind::EmptyPhi)?;
        let predecessors = self.flow.predecessors.of(block);
        for &predecessor in predecessors {
            self.phi_inputs[predecessor as usize] = Some((block, false));
        }
        for &(value, from) in inputs {
            let from = position_of(function, from)?;
            match self.phi_inputs[from as usize].replace((block, true)) {
                Some((expecting, came)) if expecting == block => {
                    require(!came, || Kind::DuplicatePhiInput(number(from)))?
                }
                _ => return Err(Kind::StrayPhiInput(number(from))),
            }
            self.available(value, Point { block: from, step: u32::MAX })?;
        }
        match predecessors.iter().find(|&&from| self.phi_inputs[from as usize] != Some((block, true))) {
            Some(&missing) => Err(Kind::MissingPhiInput(number(missing))),
            None => Ok(()),
        }
    }
}
