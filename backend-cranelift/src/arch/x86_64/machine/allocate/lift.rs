//! Follows the values through the moves that Cranelift's allocator made.

use rustc_hash::FxHashMap;

use super::super::instruction::{
    Address, Binary, Effects, Field, Fields, Form, Instruction, Link, Memory, Operand as Named, Operator, Use,
};
use super::super::register::{Register, Registers};
use super::super::{Frame, Machine};
use super::code::{Body, Code, Freedom, Kind, Live, Need, Operand, Operation, Seat, Value, Way};
use super::graph::{BlockId, Graph};
use super::locations::{Locations, Meaning};
use crate::clif::{Role, Symbol};

struct Lifter<'a> {
    machine: &'a Machine,
    locations: &'a Locations,
    code: Code,
    constants: FxHashMap<i32, Value>,
    /// By location.
    current: Vec<Value>,
    /// Whether the arguments on the stack never change.
    has_steady_arguments: bool,
}

/// In the result, every location that a join needs is a parameter of it, and each edge has an argument for all that lives.
pub fn code(machine: &Machine, graph: &Graph, has_context: bool) -> Option<Code> {
    let locations = &Locations::of(machine, graph, has_context)?;
    let mut code = Code {
        bodies: graph.blocks.keys().map(|_| Body::default()).collect(),
        first_arguments: graph.edges.keys().map(|_| 0).collect(),
        ..Code::default()
    };
    code.operations.reserve(machine.instructions.len());
    code.operands.reserve(2 * machine.instructions.len());
    let has_tail_calls = machine.instructions.iter().any(|it| it.form == Form::End && !it.is_trap());
    let has_steady_arguments = has_context && !has_tail_calls;
    let mut lifter = Lifter {
        machine,
        locations,
        code,
        constants: FxHashMap::default(),
        current: Vec::new(),
        has_steady_arguments,
    };
    lifter.current = vec![lifter.constant(0); locations.count];
    let (context, mut needs_flags) = (lifter.code.add(Kind::Context, 64), Vec::new());
    for &block in &graph.order {
        lifter.enter(graph, block, context);
        let (first, instructions) =
            (lifter.code.operations.len() as u32, graph.blocks[block].instructions.clone());
        let mut is_needed = locations.needs_flags_after(graph, block);
        for instruction in lifter.machine.instructions[instructions.clone()].iter().rev() {
            needs_flags.push(is_needed);
            let Effects { reads, writes, .. } = instruction.effects;
            is_needed = reads.meets(Registers::FLAGS) || is_needed && !writes.meets(Registers::FLAGS);
        }
        instructions
            .zip(needs_flags.drain(..).rev())
            .for_each(|(at, needs_flags)| lifter.follow(at, needs_flags));
        let Lifter { code, current, .. } = &mut lifter;
        code.bodies[block].needs_flags = is_needed;
        code.bodies[block].operations = first..code.operations.len() as u32;
        for edge in graph.outgoing(block) {
            code.first_arguments[edge] = code.arguments.len() as u32;
            code.arguments.extend(locations.needed(graph.edges[edge].to).map(|location| current[location]));
        }
    }
    lifter.code.vector_slots.sort_unstable();
    lifter.code.vector_slots.dedup();
    Some(lifter.code)
}

impl Lifter<'_> {
    fn constant(&mut self, constant: i32) -> Value {
        let kind = Kind::Constant(constant);
        *self.constants.entry(constant).or_insert_with(|| self.code.add(kind, width_of(constant)))
    }

    fn enter(&mut self, graph: &Graph, block: BlockId, context: Value) {
        let first = self.code.lives.len() as u32;
        for (position, location) in self.locations.needed(block).enumerate() {
            let value = match *graph.incoming(block) {
                [edge] => self.code.arguments[self.code.first_arguments[edge] as usize + position],
                [] if location == Register::CONTEXT.index() => context,
                [] if location < Register::COUNT
                    && Registers::arguments(usize::MAX).meets(Register(location as u8)) =>
                {
                    let value = self.code.add(Kind::Computed, 64);
                    self.code.entry.push((Register(location as u8), value));
                    value
                }
                // It holds nothing yet, and only a value that does not matter comes from there.
                [] => self.constant(0),
                _ => self.code.add(Kind::Parameter(block), 0),
            };
            self.current[location] = value;
            self.code.lives.push(Live { value, next: 0 });
        }
        self.code.bodies[block].lives = first..self.code.lives.len() as u32;
    }

    fn follow(&mut self, at: usize, needs_flags: bool) {
        match self.locations.meanings[at] {
            Meaning::Nothing => return,
            Meaning::Copy { to, from } => return self.current[to as usize] = self.current[from as usize],
            Meaning::VectorSpill => {
                self.code.vector_slots.extend(self.machine.instructions[at].address().map(|it| it.offset))
            }
            Meaning::Operation | Meaning::Leave => {}
        }
        let instruction = &self.machine.instructions[at];
        // Cranelift may copy a register that holds nothing yet, and then clear the copy with it.
        let value = |operand: Named| {
            operand
                .register()
                .filter(|&it| !self.locations.pinned.meets(it))
                .map(|it| self.current[it.index()])
        };
        let binary = instruction.binary().map(|it| match (it.operator, value(it.to)) {
            (Operator::Xor, to @ Some(_)) if to == value(it.from) => Binary { from: it.to, ..it },
            _ => it,
        });
        if let Some((register, constant)) = binary.and_then(constant_of)
            && !self.locations.pinned.meets(register)
            && !(needs_flags && instruction.effects.writes.meets(Registers::FLAGS))
        {
            return self.current[register.index()] = self.constant(constant);
        }
        self.operation(at, needs_flags);
    }

    fn operation(&mut self, at: usize, needs_flags: bool) {
        let (instruction, pinned) = (self.machine.instructions[at], self.locations.pinned);
        let (reads, writes) = (self.locations.reads(self.machine, at), instruction.effects.writes);
        let is_free = !instruction.effects.reads.meets(pinned) && !writes.meets(pinned);
        let sum = instruction.binary().filter(|_| is_free && !needs_flags).and_then(terms);
        let mut fields: Fields = [None; 5];
        let implied = match (instruction.form, sum) {
            (_, Some((first, second))) => {
                fields[..2].copy_from_slice(&[
                    Some((first, Use::Update)),
                    second.register().map(|it| (it, Use::Read)),
                ]);
                Effects::NONE
            }
            (Form::Binary(binary), _) => {
                fields = binary.fields();
                binary.implied()
            }
            (Form::Other(other), _) => {
                fields = other.fields();
                other.implied
            }
            (Form::Call(Some(target)) | Form::ComputedJump(target), _) => {
                fields[Field::Second as usize] = Some((target, Use::Read));
                // The target may be an argument too.
                let is_argument =
                    matches!(instruction.form, Form::Call(_)) && instruction.arguments.meets(target);
                Effects { reads: reads - (!is_argument).then_some(target), ..instruction.effects }
            }
            _ => Effects { reads, ..instruction.effects },
        };
        let fields = fields.map(|field| field.filter(|&(register, _)| !pinned.meets(register)));
        let is_repeatable = self.is_repeatable(&instruction, fields);
        let (kind, width) =
            (if is_repeatable { Kind::Repeatable(at as u32) } else { Kind::Computed }, width(&instruction));

        let first = self.code.operands.len() as u32;
        let mut results = [(Register::RAX, None); 5];
        for (field, used) in Field::ALL.into_iter().zip(fields) {
            let Some((register, usage)) = used else { continue };
            let seat = Seat::Field(field);
            match usage {
                Use::Read if sum.is_some() => self.push(self.current[register.index()], seat, Need::Any),
                Use::Read => self.push(self.current[register.index()], seat, need(&instruction, field)),
                Use::Update => self.push(self.current[register.index()], seat, Need::Tied),
                Use::Write => {}
            }
            if usage != Use::Read {
                let result = self.code.add(kind, width);
                self.push(result, seat, Need::Written);
                let register = sum.and(writes.iter().next()).unwrap_or(register);
                results[field as usize] = (register, Some(result));
            }
        }
        if let Some((_, Named::Constant(constant))) = sum {
            let value = self.constant(constant);
            self.push(value, Seat::Field(Field::Second), Need::Any);
        }
        for register in (implied.reads - pinned).iter() {
            self.push(self.current[register.index()], Seat::Fixed(register), Need::Register);
        }
        let clobbers = implied.writes & (Registers::GENERAL - pinned);
        for register in clobbers.iter() {
            self.current[register.index()] = if Registers::RESULTS.meets(register) {
                let result = self.code.add(Kind::Computed, 64);
                self.push(result, Seat::Fixed(register), Need::Written);
                result
            } else {
                self.constant(0)
            };
        }
        // Of two results in one register, as a product may have, the first counts.
        for (register, result) in results.into_iter().rev() {
            result.into_iter().for_each(|result| self.current[register.index()] = result);
        }

        let freedom = match instruction
            .binary()
            .filter(|it| it.from.register().is_some() && it.to.register().is_some())
        {
            _ if is_repeatable => Freedom::Vanishes,
            _ if sum.is_some() => Freedom::Sum,
            Some(Binary { operator, size: 4.., .. }) if is_free && operator.commutes() => Freedom::Commutes,
            _ => Freedom::None,
        };
        let sets_flags = needs_flags && writes.meets(Registers::FLAGS);
        self.code.operations.push(Operation {
            at: at as u32,
            operands: first..self.code.operands.len() as u32,
            clobbers,
            freedom,
            way: if instruction.role == Some(Role::Operand) { Way::Cold } else { Way::Both },
            is_pure: instruction.is_pure() && !sets_flags && !writes.meets(pinned),
        });
    }

    fn push(&mut self, value: Value, seat: Seat, need: Need) {
        self.code.operands.push(Operand { value, seat, need, next: 0 });
    }

    fn is_repeatable(&self, instruction: &Instruction, fields: Fields) -> bool {
        let Effects { reads, writes, memory } = instruction.effects;
        let is_steady = |address: Address| match (instruction.link, address.base) {
            (Link::Relocation(index), _) => self.machine.relocations[index as usize].target != Symbol::Here,
            (Link::Data(origin), _) => self.machine.constants.contains(&origin),
            (Link::None, Some(Register::RBP)) if address.offset >= Frame::RECORD => self.has_steady_arguments,
            (Link::None, _) => memory == Memory::None,
        };
        instruction.is_pure()
            && instruction.role.is_none()
            && writes.count() == 1
            && fields.iter().flatten().map(|&(_, usage)| usage).eq([Use::Write])
            && instruction
                .address()
                .map_or(reads == Registers::NONE, |it| is_steady(it) && !reads.meets(Register::CONTEXT))
    }
}

/// The register that it gives a constant, and that constant.
fn constant_of(binary: Binary) -> Option<(Register, i32)> {
    match (binary.operator, binary.size, binary.from) {
        _ if binary.clears() => Some(0),
        (Operator::Move, 8, Named::Constant(constant))
        | (Operator::Move, 4, Named::Constant(constant @ 0..)) => Some(constant),
        _ => None,
    }
    .and_then(|constant| Some((binary.to.register()?, constant)))
}

/// The two terms of a sum into a register.
fn terms(Binary { operator, size, to, from }: Binary) -> Option<(Register, Named)> {
    let to = to.register().filter(|_| size >= 4)?;
    match (operator, from) {
        (Operator::Add, Named::Register(_) | Named::Constant(_)) => Some((to, from)),
        (Operator::Subtract, Named::Constant(constant)) => {
            Some((to, Named::Constant(constant.checked_neg()?)))
        }
        (Operator::Address, Named::Memory(Address { base, index, shift, offset })) => {
            match (index, shift, offset) {
                (None, ..) => Some((base?, Named::Constant(offset))),
                (Some(index), 0, 0) => Some((base?, Named::Register(index))),
                _ => None,
            }
        }
        _ => None,
    }
}

/// What an instruction can take in the place of a register that it only reads.
fn need(instruction: &Instruction, field: Field) -> Need {
    match (instruction.form, field) {
        (Form::Other(other), Field::Second) if other.takes_memory => Need::Either,
        (Form::Binary(binary), Field::First) if binary.address().is_none() => Need::Either,
        (Form::Binary(binary), Field::Second) => {
            let takes_constant = !matches!(binary.operator, Operator::Multiply | Operator::Extend { .. });
            match (binary.address(), takes_constant) {
                (None, true) => Need::Any,
                (None, false) => Need::Either,
                (Some(_), _) => Need::Stored,
            }
        }
        _ => Need::Register,
    }
}

fn width_of(constant: i32) -> u8 {
    (i64::BITS - i64::from(constant).leading_zeros()) as u8
}

/// That of its result.
fn width(instruction: &Instruction) -> u8 {
    match instruction.form {
        Form::Binary(Binary { size: ..4, .. }) => 64,
        Form::Binary(Binary { operator: Operator::Extend { signed: false, from }, .. }) => 8 * from,
        Form::Binary(Binary { operator: Operator::And, size, from: Named::Constant(mask), .. }) => {
            width_of(mask).min(8 * size)
        }
        Form::Binary(Binary { size, .. }) => 8 * size,
        Form::Other(other) => other.width,
        _ => 64,
    }
}
