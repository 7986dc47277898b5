//! Lowers a function's instructions, control flow and variables.

use std::collections::VecDeque;

use ir::{BlockId, FunctionBuilder, FunctionId, Id, Location, ModuleBuilder, Table, Terminator, ValueId};

use super::IrTypes;
use super::link::Linker;
use crate::Pos;
use crate::error::{Fault, Result, fail};
use crate::tacky::{AccessKind, Body, Constant, Home, Instruction, Label, Scalar, Value, VariableId};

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
    pub builder: FunctionBuilder<'b>,
    result: ir::Type,
    /// The place that the builder's location stands for.
    pos: Pos,
    /// The value of each temporary, and the address of each variable in the frame.
    known: Table<VariableId, Option<Operand>>,
    /// The labels that reachable code jumps to.
    targets: Table<Label, Option<BlockId>>,
    /// The blocks that follow the conditional jumps which are still to come.
    continuations: VecDeque<BlockId>,
}

impl<'a, 'b> Lowering<'a, 'b> {
    pub fn run(
        linker: &'b mut Linker<'a>,
        module: &'b mut ModuleBuilder,
        unit: usize,
        id: FunctionId,
        body: &'a Body,
        pos: Pos,
    ) -> Result<()> {
        let location = linker.location(module, unit, pos);
        module.set_location(location);
        let result = module.as_module().declarations[id].signature.ret.clone();
        let names = body.parameters.iter().map(|&id| {
            body.variables[id].name.as_deref().map_or_else(|| format!("argument.{}", id.raw()), String::from)
        });
        let begun = module.begin_declared_function(id, names.collect());
        let mut builder = begun.map_err(|cause| Fault::new(pos, cause.to_string()))?;
        builder.inlining(body.inlining);
        if body.fenv_access {
            builder.fenv_access();
        }
        if body.zero_unset {
            builder.zero_unset();
        }
        let (known, targets) = (body.variables.map(|_| None), body.labels.map(|_| None));
        let (types, continuations) = (linker.types, VecDeque::new());
        Lowering { linker, types, unit, body, builder, result, pos, known, targets, continuations }.build()
    }

    fn build(mut self) -> Result<()> {
        for (index, &variable) in self.body.parameters.iter().enumerate() {
            let value = self.builder.param(index);
            self.write(variable, Operand::Value(value))?;
        }
        let is_reachable = self.create_blocks();
        let mut starts = Vec::with_capacity(self.body.instructions.len() + 1);
        for ((instruction, pos), is_reachable) in self.body.instructions.iter().zip(is_reachable) {
            starts.push(self.builder.next_value());
            if is_reachable {
                self.move_to(*pos);
                self.instruction(instruction)?;
            }
        }
        starts.push(self.builder.next_value());
        self.describe_variables(&starts);
        self.builder.finish();
        Ok(())
    }

    /// `starts` holds the first value of each instruction.
    fn describe_variables(&mut self, starts: &[ValueId]) {
        for (id, variable) in self.body.variables.iter().filter(|(_, variable)| variable.name.is_some()) {
            let (function, module) = (self.builder.id(), self.builder.module());
            if let Home::Static(symbol) = variable.home {
                self.linker.describe_storage(module, (self.unit, symbol), Some(function));
            } else if let Some(Operand::Value(slot)) = self.known[id]
                && let Some(local) = self.linker.describers[self.unit].local(module, variable, slot, starts)
            {
                self.builder.describe_variable(local);
            }
        }
    }

    /// Creates the blocks of the code that can run, in its order. Tells for each instruction whether it can.
    fn create_blocks(&mut self) -> Vec<bool> {
        let (instructions, positions) = (&self.body.instructions, self.body.label_positions());
        let (mut is_reachable, mut pending) = (vec![false; instructions.len()], vec![0]);
        let mut is_target = self.body.labels.map(|_| false);
        while let Some(position) = pending.pop() {
            let Some(seen @ false) = is_reachable.get_mut(position) else { continue };
            *seen = true;
            let (instruction, _) = &instructions[position];
            for label in instruction.targets() {
                is_target[label] = true;
                pending.push(positions[label]);
            }
            pending.extend(instruction.falls_through().then_some(position + 1));
        }
        for ((instruction, _), _) in instructions.iter().zip(&is_reachable).filter(|&(_, &can_run)| can_run) {
            if let Instruction::Label(label) = *instruction {
                self.targets[label] = is_target[label].then(|| self.builder.create_block("label"));
            } else if instruction.falls_through() && instruction.targets().next().is_some() {
                self.continuations.push_back(self.builder.create_block("next"));
            }
        }
        is_reachable
    }

    fn locate(&mut self, pos: Pos) -> Location {
        self.linker.location(self.builder.module(), self.unit, pos)
    }

    fn move_to(&mut self, pos: Pos) {
        if std::mem::replace(&mut self.pos, pos) != pos {
            let location = self.locate(pos);
            self.builder.set_location(location);
        }
    }

    fn target(&self, label: Label) -> BlockId {
        self.targets[label].unwrap_or(self.builder.entry_block())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        match *instruction {
            Instruction::Copy(source, to) => self.compute(source, to, |_, value| value)?,
            Instruction::Unary(operator, source, to) => {
                self.compute(source, to, |it, value| it.unary(operator, value))?
            }
            Instruction::Binary(operator, left, right, to) => {
                let left = self.read(left)?;
                self.compute(right, to, |it, right| it.binary(operator, left, right))?;
            }
            Instruction::Convert(source, to) => {
                self.compute(source, to, |it, value| it.convert(value, it.scalar_of(to)))?
            }
            Instruction::Reinterpret(source, to) => {
                self.compute(source, to, |it, value| it.reinterpret(value, it.scalar_of(to)))?
            }
            Instruction::GetAddress(variable, to) => {
                self.address_of(variable).and_then(|address| self.write(to, Operand::Value(address)))?
            }
            Instruction::GetFunction(symbol, to) => {
                let function = self.linker.function(self.builder.module(), (self.unit, symbol))?;
                let address = self.function_address(function);
                self.write(to, address)?;
            }
            Instruction::AddPtr(ref displacement, to) => {
                self.displace(displacement).and_then(|sum| self.write(to, sum))?
            }
            Instruction::SubtractPtr(left, right, to) => {
                let left = self.read(left)?;
                self.compute(right, to, |it, right| it.distance(left, right))?;
            }
            Instruction::Load(from, to) => {
                let ty = self.types.of(&self.body.variables[to].ty);
                self.compute(from.pointer, to, |it, pointer| it.load(pointer, &ty, from.align, from.kind))?;
            }
            Instruction::Store(value, to) => {
                let (value, pointer) = (self.read(value)?, self.read(to.pointer)?);
                self.store(value, pointer, to.align, to.kind);
            }
            Instruction::CopyMemory { from, to, len, may_overlap } => {
                let (from, to) = (self.read(from)?, self.read(to)?);
                self.copy_memory(from, to, len, may_overlap);
            }
            Instruction::ZeroMemory(to, len) => {
                let to = self.read(to).map(|to| self.bytes(to))?;
                let (zero, len) = (self.builder.const_u8(0), self.builder.const_u64(len));
                self.builder.memset(to, zero, len, 1);
            }
            Instruction::Settle(to, unit) => {
                let (to, _) = self.read(to).map(|to| self.typed_pointer(to, self.types.scalar(unit)))?;
                self.builder.settle(to, 1);
            }
            Instruction::Uninitialize(variable) => {
                self.address_of(variable).map(|it| self.builder.uninit(it, 1))?
            }
            Instruction::Begin(variable) => self.begin(variable),
            Instruction::End(variable) => {
                self.address_of(variable).map(|it| self.builder.lifetime_end(it))?
            }
            Instruction::AtomicRmw(op, operand, at, to) => {
                let ([operand], pointer, ordering) = self.atomic_operands([operand], at, to)?;
                let old = self.builder.atomic_rmw(op, operand, pointer, at.align, ordering);
                self.write(to, Operand::Value(old))?;
            }
            Instruction::AtomicCas(ref values, at, to) => {
                let ([expected, value], pointer, ordering) = self.atomic_operands(**values, at, to)?;
                let old = self.builder.atomic_cas(expected, value, pointer, at.align, ordering);
                self.write(to, Operand::Value(old))?;
            }
            Instruction::CallAddress(which, to) => {
                let address = self.builder.call_address(which);
                self.write(to, Operand::Value(address))?;
            }
            Instruction::Fence(ordering) => self.builder.fence(ordering),
            Instruction::Allocate(len, align, to) => {
                let address = self.read_value(len).map(|len| self.builder.alloca_bytes(len, align))?;
                self.write(to, Operand::Value(address))?;
            }
            Instruction::Release(pointer) => {
                self.read_value(pointer).map(|it| self.builder.lifetime_end(it))?
            }
            Instruction::Prefetch(address) => self.read_value(address).map(|it| self.builder.prefetch(it))?,
            Instruction::VaStart(list) => {
                let list = self.read(list).map(|list| self.bytes(list))?;
                self.builder.va_start(list);
            }
            Instruction::FunCall(ref call) => self.call(call)?,
            Instruction::Label(label) => {
                let Some(block) = self.targets[label] else { return Ok(()) };
                if !self.builder.is_terminated() {
                    self.builder.br(block);
                }
                self.builder.switch_to_block(block);
            }
            Instruction::Jump(label) => self.builder.br(self.target(label)),
            Instruction::JumpIfZero(value, label) => self.branch(value, false, label)?,
            Instruction::JumpIfNotZero(value, label) => self.branch(value, true, label)?,
            Instruction::Switch(value, ref cases, default) => {
                let value = self.read_value(value)?;
                let cases = cases.iter().map(|&(key, label)| (key.bits(), self.target(label))).collect();
                self.builder.terminate(Terminator::Switch { value, default: self.target(default), cases });
            }
            Instruction::Trap(reason) => self.builder.trap(reason),
            Instruction::Return(value) => {
                let (value, ty) = (value.map(|value| self.read(value)).transpose()?, self.result.clone());
                let value = (ty != ir::Type::Void).then(|| match value {
                    Some(value) => self.coerce(value, &ty),
                    None => self.placeholder(&ty),
                });
                self.builder.ret(value);
            }
        }
        Ok(())
    }

    /// Reads an operand, and writes what `operation` makes of it.
    fn compute<F>(&mut self, source: Value, to: VariableId, operation: F) -> Result<()>
    where
        F: FnOnce(&mut Self, Operand) -> Operand,
    {
        self.read(source).map(|value| operation(self, value)).and_then(|result| self.write(to, result))
    }

    /// Jumps if the value's truth is `wanted`.
    fn branch(&mut self, value: Value, wanted: bool, label: Label) -> Result<()> {
        let (test, when) = self.read(value).map(|value| self.truth(value))?;
        let taken = self.target(label);
        let next = self.continuations.pop_front().unwrap_or(taken);
        let (yes, no) = if when == wanted { (taken, next) } else { (next, taken) };
        self.builder.cbr(test, yes, no);
        self.builder.switch_to_block(next);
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
                let (outer_pos, outer_location, scalar) =
                    (self.pos, self.builder.location(), self.scalar_of(id));
                self.move_to(pos);
                let address = Operand::Value(self.address_of(id)?);
                let value = self.load(address, self.types.scalar(scalar), scalar.size(), kind);
                self.pos = outer_pos;
                self.builder.set_location(outer_location);
                Ok(value)
            }
        }
    }

    fn read_value(&mut self, value: Value) -> Result<ValueId> {
        self.read(value).map(|value| self.materialize(value))
    }

    pub fn write(&mut self, id: VariableId, value: Operand) -> Result<()> {
        if let Home::Temporary = self.body.variables[id].home {
            self.known[id] = Some(value);
        } else {
            let address = Operand::Value(self.address_of(id)?);
            self.store(value, address, self.scalar_of(id).size(), AccessKind::Plain);
        }
        Ok(())
    }

    fn begin(&mut self, id: VariableId) {
        let Home::Frame(slot) = &self.body.variables[id].home else { return };
        self.move_to(slot.pos);
        self.known[id] = Some(Operand::Value(self.builder.alloca_here(slot.layout.clone(), slot.align)));
    }

    /// The address of a variable that is not a temporary.
    fn address_of(&mut self, id: VariableId) -> Result<ValueId> {
        Ok(match (&self.body.variables[id].home, self.known[id]) {
            (Home::Frame(_), Some(Operand::Value(slot))) => slot,
            (Home::Frame(slot), _) => {
                let (outer, declared) = (self.builder.location(), self.locate(slot.pos));
                self.builder.set_location(declared);
                let address = self.builder.alloca(slot.layout.clone(), slot.align);
                self.builder.set_location(outer);
                self.known[id] = Some(Operand::Value(address));
                address
            }
            (Home::Static(symbol), _) => {
                let storage = self.linker.storage(self.builder.module(), (self.unit, *symbol))?;
                self.builder.global_addr(storage)
            }
            (Home::Temporary, _) => unreachable!("TACKY takes no temporary's address"),
        })
    }
}
