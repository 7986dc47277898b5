//! Lowers a function's control flow and variables.

use ir::{BlockId, FunctionId, Id, Op, Table, Terminator, ValueId};

use super::IrTypes;
use super::draft::Draft;
use super::link::Linker;
use crate::Pos;
use crate::error::{Result, fail};
use crate::tacky::{
    AccessKind, Body, Constant, Function, Home, Instruction, Label, Scalar, Value, VariableId,
};

/// A value, in a form that puts off instructions which its user may not need.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Constant(Constant),
    Value(ValueId),
    /// The integer 1 if the `bool` is as `when` says, and else 0.
    Truth {
        test: ValueId,
        when: bool,
        ty: Scalar,
    },
}

pub(super) struct Lowering<'a, 'b> {
    pub linker: &'b mut Linker<'a>,
    pub types: &'a IrTypes,
    pub unit: usize,
    pub body: &'a Body,
    pub draft: Draft,
    /// The place that the draft's location stands for.
    pos: Pos,
    /// The value of each temporary, and the address of each variable in the frame.
    known: Table<VariableId, Option<Operand>>,
    /// The labels that reachable code jumps to.
    targets: Table<Label, Option<BlockId>>,
}

impl<'a, 'b> Lowering<'a, 'b> {
    pub fn run(
        linker: &'b mut Linker<'a>,
        unit: usize,
        id: FunctionId,
        function: &Function,
        body: &'a Body,
        pos: Pos,
    ) -> Result<ir::Function> {
        let (location, types) = (linker.location(unit, pos), linker.types);
        let (known, targets) = (body.variables.map(|_| None), body.labels.map(|_| None));
        let draft = Draft::new(location, body.instructions.len());
        let mut lowering = Lowering { linker, types, unit, body, draft, pos, known, targets };
        let params: Vec<_> = body.parameters.iter().map(|&variable| lowering.parameter(variable)).collect();
        for (&variable, parameter) in body.parameters.iter().zip(&params) {
            lowering.write(variable, Operand::Value(parameter.value));
        }
        let result = function.result.as_ref().map(|ty| types.of(ty));
        let is_reachable = lowering.find_reachable();
        let mut starts = Vec::with_capacity(body.instructions.len() + 1);
        for ((instruction, pos), is_reachable) in body.instructions.iter().zip(is_reachable) {
            starts.push(lowering.draft.values.next_id());
            if is_reachable {
                lowering.move_to(*pos);
                lowering.control(instruction, result.as_ref())?;
            }
        }
        starts.push(lowering.draft.values.next_id());
        let variables = lowering.describe_variables(id, &starts);
        let (values, blocks) = lowering.draft.finish();
        Ok(ir::Function {
            id,
            params,
            values,
            blocks,
            entry: BlockId::from_raw(0),
            zero_unset: body.zero_unset,
            inlining: body.inlining,
            variables,
            location,
        })
    }

    /// `starts` holds the first value of each instruction.
    fn describe_variables(&mut self, function: FunctionId, starts: &[ValueId]) -> Vec<ir::Variable> {
        let mut variables = Vec::new();
        for (id, variable) in self.body.variables.iter().filter(|(_, variable)| variable.name.is_some()) {
            if let Home::Static(symbol) = variable.home {
                self.linker.describe_local_storage((self.unit, symbol), function);
            } else if let Some(Operand::Value(slot)) = self.known[id] {
                let Linker { describers, module, .. } = self.linker;
                variables.extend(describers[self.unit].local(module, variable, slot, starts));
            }
        }
        variables
    }

    fn parameter(&mut self, id: VariableId) -> ir::Parameter {
        let variable = &self.body.variables[id];
        let name = variable.name.as_deref().map_or_else(|| format!("argument.{}", id.raw()), String::from);
        ir::Parameter { name, value: self.draft.new_value(self.types.of(&variable.ty)) }
    }

    /// Marks each instruction that can run, and promises a block for each label that one of them names.
    fn find_reachable(&mut self) -> Vec<bool> {
        let instructions = &self.body.instructions;
        let mut positions = self.body.labels.map(|_| usize::MAX);
        for (position, (instruction, _)) in instructions.iter().enumerate() {
            if let Instruction::Label(label) = instruction {
                positions[*label] = position;
            }
        }
        let (mut is_reachable, mut pending) = (vec![false; instructions.len()], vec![0]);
        while let Some(position) = pending.pop() {
            let Some(seen @ false) = is_reachable.get_mut(position) else { continue };
            *seen = true;
            let (instruction, _) = &instructions[position];
            for label in instruction.targets() {
                self.targets[label].get_or_insert_with(|| self.draft.promise());
                pending.push(positions[label]);
            }
            pending.extend(instruction.falls_through().then_some(position + 1));
        }
        is_reachable
    }

    fn move_to(&mut self, pos: Pos) {
        if std::mem::replace(&mut self.pos, pos) != pos {
            self.draft.location = self.linker.location(self.unit, pos);
        }
    }

    fn target(&self, label: Label) -> BlockId {
        self.targets[label].unwrap_or(BlockId::from_raw(0))
    }

    fn control(&mut self, instruction: &Instruction, result: Option<&ir::Type>) -> Result<()> {
        match *instruction {
            Instruction::Label(label) => {
                self.targets[label].into_iter().for_each(|block| self.draft.start(block, "label"))
            }
            Instruction::Jump(label) => self.draft.end(Terminator::Br(self.target(label))),
            Instruction::JumpIfZero(value, label) | Instruction::JumpIfNotZero(value, label) => {
                let (test, when) = self.read(value).map(|value| self.truth(value))?;
                let (taken, next) = (self.target(label), self.draft.promise());
                let jumps_if_true = when == matches!(instruction, Instruction::JumpIfNotZero(..));
                let (yes, no) = if jumps_if_true { (taken, next) } else { (next, taken) };
                self.draft.end(Terminator::Cbr(test, yes, no));
                self.draft.start(next, "next");
            }
            Instruction::Switch(value, ref cases, default) => {
                let value = self.read(value).map(|value| self.materialize(value))?;
                let cases = cases.iter().map(|&(key, label)| (key.bits(), self.target(label))).collect();
                self.draft.end(Terminator::Switch { value, default: self.target(default), cases });
            }
            Instruction::Trap(reason) => self.draft.end(Terminator::Trap(reason.into())),
            Instruction::Return(value) => {
                let value = value.map(|value| self.read(value)).transpose()?;
                let value = result.map(|ty| match value {
                    Some(value) => self.coerce(value, ty),
                    None => self.placeholder(ty),
                });
                self.draft.end(Terminator::Ret(value));
            }
            _ => self.step(instruction)?,
        }
        Ok(())
    }

    fn step(&mut self, instruction: &Instruction) -> Result<()> {
        let (result, to) = match *instruction {
            Instruction::Copy(source, to) => (self.read(source)?, to),
            Instruction::Unary(operator, source, to) => {
                (self.read(source).map(|it| self.unary(operator, it))?, to)
            }
            Instruction::Binary(operator, left, right, to) => {
                let (left, right) = (self.read(left)?, self.read(right)?);
                (self.binary(operator, left, right), to)
            }
            Instruction::Convert(source, to) => {
                (self.read(source).map(|it| self.convert(it, self.scalar_of(to)))?, to)
            }
            Instruction::Reinterpret(source, to) => {
                (self.read(source).map(|it| self.reinterpret(it, self.scalar_of(to)))?, to)
            }
            Instruction::GetAddress(variable, to) => (Operand::Value(self.address_of(variable)), to),
            Instruction::GetFunction(symbol, to) => {
                let function = self.linker.function((self.unit, symbol));
                (self.function_address(function), to)
            }
            Instruction::Load(from, to) => {
                let (pointer, ty) = (self.read(from.pointer)?, self.types.of(&self.body.variables[to].ty));
                (self.load(pointer, &ty, from.align, from.kind), to)
            }
            Instruction::AddPtr(ref displacement, to) => (self.displace(displacement)?, to),
            Instruction::SubtractPtr(left, right, to) => {
                let (left, right) = (self.read(left)?, self.read(right)?);
                (self.distance(left, right), to)
            }
            Instruction::Allocate(len, align, to) => {
                let len = self.read(len).map(|len| self.materialize(len))?;
                let ty = self.types.scalar(Scalar::DataPointer).clone();
                (Operand::Value(self.draft.value(Op::AllocaBytes { len, align }, ty)), to)
            }
            Instruction::Begin(variable) => {
                self.begin(variable);
                return Ok(());
            }
            Instruction::FunCall(ref call) => return self.call(call),
            _ => return self.memory_effect(instruction),
        };
        self.write(to, result);
        Ok(())
    }

    fn scalar_of(&self, variable: VariableId) -> Scalar {
        match self.body.variables[variable].ty {
            crate::tacky::Type::Scalar(scalar) => scalar,
            crate::tacky::Type::Aggregate(_) => Scalar::DataPointer,
        }
    }

    pub fn read(&mut self, value: Value) -> Result<Operand> {
        let (id, pos, kind) = match value {
            Value::Constant(constant) => return Ok(Operand::Constant(constant)),
            Value::Var(id, pos) => (id, pos, AccessKind::Plain),
            Value::Partial(id, pos) => (id, pos, AccessKind::Partial),
        };
        match (&self.body.variables[id].home, self.known[id]) {
            (Home::Temporary, Some(value)) => Ok(value),
            (Home::Temporary, None) => fail!(pos, "a jump enters the middle of this expression"),
            _ => {
                let (outer, scalar) = ((self.pos, self.draft.location), self.scalar_of(id));
                self.move_to(pos);
                let address = Operand::Value(self.address_of(id));
                let value = self.load(address, self.types.scalar(scalar), scalar.size(), kind);
                (self.pos, self.draft.location) = outer;
                Ok(value)
            }
        }
    }

    pub fn write(&mut self, id: VariableId, value: Operand) {
        if let Home::Temporary = self.body.variables[id].home {
            self.known[id] = Some(value);
        } else {
            let address = Operand::Value(self.address_of(id));
            self.store(value, address, self.scalar_of(id).size(), AccessKind::Plain);
        }
    }

    fn begin(&mut self, id: VariableId) {
        let Home::Frame(slot) = &self.body.variables[id].home else { return };
        self.move_to(slot.pos);
        let address = self.draft.value(Op::Alloca { align: slot.align }, self.types.pointer_to(&slot.layout));
        self.known[id] = Some(Operand::Value(address));
    }

    /// The address of a variable that is not a temporary.
    pub fn address_of(&mut self, id: VariableId) -> ValueId {
        let variable = &self.body.variables[id];
        match (&variable.home, self.known[id]) {
            (Home::Frame(_), Some(Operand::Value(slot))) => slot,
            (Home::Frame(slot), _) => {
                let location = self.linker.location(self.unit, slot.pos);
                let address = self.draft.alloca(self.types.pointer_to(&slot.layout), slot.align, location);
                self.known[id] = Some(Operand::Value(address));
                address
            }
            (Home::Static(symbol), _) => {
                let storage = self.linker.storage((self.unit, *symbol));
                self.draft.value(
                    Op::GlobalAddr(storage),
                    self.types.pointer_to(&self.linker.module.storage[storage].ty),
                )
            }
            (Home::Temporary, _) => unreachable!("TACKY takes no temporary's address"),
        }
    }
}
