//! Turns a plan into instructions, with a prologue and epilogues for its frame.

use cranelift_codegen::entity::PrimaryMap;

use super::super::instruction::{
    Address, Binary, Effects, Field, Form, Instruction, Label, Memory, Operand, Operator,
};
use super::super::register::{Register, Registers};
use super::super::{Frame, Machine, encode};
use super::code::{Code, Freedom, Kind, span};
use super::graph::{BlockId, Edge, EdgeId, Exit, Graph};
use super::scan::Plan;
use super::slots::Slots;
use super::state::{Place, Step};
use super::webs::Webs;
use crate::clif::Role;

/// Cranelift's offset within `mov rbp, rsp`, and the one after it.
const PROLOGUE: [u32; 2] = [3, 4];
const VECTOR: u32 = 16;

/// What a jump leads to, until all has its place.
#[derive(Clone, Copy)]
enum Target {
    Block(BlockId),
    /// The moves of an edge, after all blocks.
    Edge(EdgeId),
}

struct Writer<'a> {
    machine: &'a mut Machine,
    graph: &'a Graph,
    code: &'a Code,
    webs: &'a Webs,
    plan: &'a Plan,
    slots: Slots,
    saved: Registers,
    /// The bytes of the frame below the saved registers.
    size: u32,
    out: Vec<Instruction>,
    jumps: Vec<(usize, Target)>,
    /// Likewise by the position among the machine's cases.
    cases: Vec<(usize, Target)>,
    /// By block, where it leads if it does nothing else.
    forwards: PrimaryMap<BlockId, BlockId>,
    origin: u32,
}

pub fn run(machine: &mut Machine, graph: &Graph, code: &Code, webs: &Webs, plan: &Plan) {
    let (slots, saved) = (Slots::of(graph, code, webs, plan), plan.used & machine.frame.kept);
    let above = 8 * (saved.count() + slots.words) + VECTOR * code.vector_slots.len() as u32;
    let size = (machine.frame.own + above).next_multiple_of(16);
    machine.frame.size = size;
    machine.frame.saved =
        saved.iter().zip(1..).map(|(it, count)| (PROLOGUE[1], it, -Frame::RECORD - 8 * count)).collect();
    let (out, forwards) = (Vec::with_capacity(2 * machine.instructions.len()), graph.blocks.keys().collect());
    let size = size - 8 * saved.count();
    let mut writer = Writer {
        machine,
        graph,
        code,
        webs,
        plan,
        slots,
        saved,
        size,
        out,
        jumps: Vec::new(),
        cases: Vec::new(),
        forwards,
        origin: PROLOGUE[0],
    };
    writer.prologue();
    writer.blocks();
    let Writer { machine, out, .. } = writer;
    (machine.cold, machine.instructions) = (out.len(), out);
}

impl Writer<'_> {
    fn is_empty(&self, steps: &std::ops::Range<u32>) -> bool {
        !self.plan.steps[span(steps)].iter().any(|&step| self.is_made(step))
    }

    fn is_made(&self, step: Step) -> bool {
        match step {
            Step::Store(value, _, occasion) => {
                self.slots.occasion(value) == Some(occasion)
                    && self.slots.word(Place::Slot(self.webs.names[value])).is_some()
            }
            Step::Move { to: to @ Place::Slot(_), .. } => self.slots.word(to).is_some(),
            Step::Move { .. } | Step::Exchange(..) | Step::Operation(..) | Step::Cold(_) => true,
        }
    }

    /// Where a jump along an edge goes, if its moves are not made on the way.
    fn target(&self, edge: EdgeId) -> Target {
        if self.is_empty(&self.plan.of_edges[edge]) {
            Target::Block(self.forwards[self.graph.edges[edge].to])
        } else {
            Target::Edge(edge)
        }
    }

    fn blocks(&mut self) {
        let graph = self.graph;
        for &block in graph.order[1..].iter().rev() {
            if let (Exit::Jump, Some(edge)) = (graph.blocks[block].exit, graph.outgoing(block).next())
                && self.is_empty(&self.plan.of_blocks[block])
                && self.is_empty(&self.plan.of_edges[edge])
                && graph.edges[edge].to != block
            {
                let target = self.forwards[graph.edges[edge].to];
                // What an edge back leads to must stay.
                let is_settled = !graph.leads_back(edge) || !self.is_empty(&self.plan.of_blocks[target]);
                self.forwards[block] = if is_settled { target } else { block };
            }
        }
        let is_written =
            |&block: &BlockId| graph.blocks[block].rank != u32::MAX && self.forwards[block] == block;
        let mut order: Vec<BlockId> = graph.blocks.keys().filter(is_written).collect();
        order.sort_by_key(|&block| self.code.bodies[block].lies_aside);
        let is_common =
            |&block: &BlockId| !graph.blocks[block].is_rare && !self.code.bodies[block].lies_aside;
        let common = order.iter().rposition(is_common).map_or(0, |last| last + 1);
        let mut labels: PrimaryMap<BlockId, Label> = graph.blocks.keys().map(|_| 0).collect();
        for (position, &block) in order.iter().enumerate() {
            labels[block] = self.out.len() as Label;
            self.steps(&self.plan.of_blocks[block]);
            self.exit(block, order.get(position + 1).copied(), true);
        }
        self.machine.rare = order.get(common).map_or(self.out.len(), |&block| labels[block] as usize);
        let mut edge_labels: PrimaryMap<EdgeId, Option<Label>> = graph.edges.keys().map(|_| None).collect();
        // A copy at the end of an edge may add jumps.
        let mut position = 0;
        while let Some(&(_, target)) = self.cases.iter().chain(&self.jumps).nth(position) {
            position += 1;
            if let Target::Edge(edge) = target
                && edge_labels[edge].is_none()
            {
                edge_labels[edge] = Some(self.out.len() as Label);
                self.origin = self.end_of(graph.edges[edge].from).origin;
                self.follow(edge, None, true);
            }
        }
        let label = |target| match target {
            Target::Block(block) => labels[block],
            Target::Edge(edge) => edge_labels[edge].unwrap_or_default(),
        };
        for &(at, target) in &self.jumps {
            if let Form::Jump(_, own) = &mut self.out[at].form {
                *own = label(target);
            }
            self.out[label(target) as usize].is_target = true;
        }
        for &(position, target) in &self.cases {
            self.machine.cases[position] = label(target);
            self.out[label(target) as usize].is_target = true;
        }
    }

    /// The jump or table that ended a block, or else the instruction nearest to that.
    fn end_of(&self, block: BlockId) -> Instruction {
        self.machine.instructions
            [self.graph.blocks[block].instructions.end.min(self.machine.instructions.len() - 1)]
    }

    /// With `may_copy`, a copy of a tiny block may take the place of the jump to it.
    fn exit(&mut self, block: BlockId, next: Option<BlockId>, may_copy: bool) {
        let (graph, end) = (self.graph, self.end_of(block));
        let edges: smallvec::SmallVec<[EdgeId; 2]> = graph.outgoing(block).collect();
        match (graph.blocks[block].exit, end.form, &edges[..]) {
            (Exit::Jump, _, &[edge]) => self.follow(edge, next, may_copy),
            (Exit::Branch(mut condition), _, &[mut taken, mut other]) => {
                self.origin = end.origin;
                let is_next = |edge: EdgeId| Some(self.forwards[graph.edges[edge].to]) == next;
                let is_likely = |edge: EdgeId| graph.edges[edge].chance >= 0.5;
                let has_moves = |edge| !self.is_empty(&self.plan.of_edges[edge]);
                // The moves of one edge can follow the branch.
                let is_better_here = |edge, than| {
                    (has_moves(edge) && is_likely(edge) && !has_moves(than), is_next(edge), !is_likely(edge))
                };
                if is_better_here(taken, other) > is_better_here(other, taken) {
                    (condition, taken, other) = (condition ^ 1, other, taken);
                }
                self.jump(Some(condition), self.target(taken));
                self.follow(other, next, may_copy);
            }
            (Exit::Table, Form::Table(first, last), _) => {
                for position in first as usize..last as usize {
                    let to = graph.at(self.machine.cases[position]);
                    let target = self.target(edges[edges.partition_point(|&it| graph.edges[it].to < to)]);
                    self.cases.push((position, target));
                }
                self.out.push(end);
            }
            _ => {}
        }
    }

    /// Whether a copy of a block is worth more than the jump to it.
    fn is_tiny(&self, block: BlockId, next: Option<BlockId>) -> bool {
        /// With the moves of an only edge.
        const STEPS: usize = 3;
        let graph = self.graph;
        // Otherwise the copy would end with a jump of its own, which the block may not need.
        let is_direct = |edge: EdgeId| {
            let to = self.forwards[graph.edges[edge].to];
            graph.blocks[to].rank <= graph.blocks[block].rank || Some(to) == next
        };
        let (moves, most) = match (graph.blocks[block].exit, graph.outgoing(block).find(|&it| is_direct(it)))
        {
            (Exit::Jump, Some(edge)) => (span(&self.plan.of_edges[edge]), STEPS),
            (Exit::Branch(_), Some(edge)) if self.is_empty(&self.plan.of_edges[edge]) => (0..0, STEPS + 1),
            _ => return false,
        };
        let steps = [span(&self.plan.of_blocks[block]), moves].map(|it| &self.plan.steps[it]);
        steps.into_iter().flatten().filter(|&&step| self.is_made(step)).nth(most).is_none()
    }

    /// Makes the moves of an edge, and goes to its target.
    fn follow(&mut self, edge: EdgeId, next: Option<BlockId>, may_copy: bool) {
        self.steps(&self.plan.of_edges[edge]);
        let Edge { from, to, .. } = self.graph.edges[edge];
        match self.forwards[to] {
            target if Some(target) == next => {}
            target if may_copy && !self.graph.blocks[from].is_rare && self.is_tiny(target, next) => {
                self.steps(&self.plan.of_blocks[target]);
                self.exit(target, next, false);
            }
            target => self.jump(None, Target::Block(target)),
        }
    }

    fn jump(&mut self, condition: Option<u8>, target: Target) {
        self.jumps.push((self.out.len(), target));
        self.out.push(Instruction::jump(condition, 0, self.origin));
    }

    fn steps(&mut self, steps: &std::ops::Range<u32>) {
        let mut cold_from = 0;
        for &step in &self.plan.steps[span(steps)] {
            match step {
                _ if !self.is_made(step) => {}
                Step::Move { to, from } => self.copy(to, from),
                Step::Exchange(first, second) => self.raw(&encode::exchange(first, second)),
                Step::Store(value, register, _) => {
                    self.copy(Place::Slot(self.webs.names[value]), Place::Register(register))
                }
                Step::Operation(at, places) => self.operation(at, places),
                Step::Cold(true) => cold_from = self.out.len(),
                Step::Cold(false) => {
                    let own = self.out[cold_from..].iter_mut().filter(|it| it.role != Some(Role::Operand));
                    own.for_each(|it| it.role = Some(Role::Cold))
                }
            }
        }
    }

    fn push(&mut self, binary: Binary) {
        self.out.push(Instruction::of(binary, self.origin, &mut self.machine.bytes));
    }

    fn raw(&mut self, code: &[u8]) {
        self.out.push(Instruction::decoded(code, self.origin, &mut self.machine.bytes));
    }

    fn operand(&self, place: Place) -> Operand {
        match (place, self.slots.word(place)) {
            (Place::Register(register), _) => Operand::Register(register),
            (Place::Anew(value), _) if let Kind::Constant(constant) = self.code.values[value].kind => {
                Operand::Constant(constant)
            }
            (_, word) => {
                let word = self.saved.count() + word.expect("what is read has a word") + 1;
                Operand::Memory(Address::at(Register::RBP, -8 * word as i32))
            }
        }
    }

    fn copy(&mut self, to: Place, from: Place) {
        match from {
            Place::Anew(value) if let Kind::Repeatable(at) = self.code.values[value].kind => {
                let instruction = self.filled(
                    self.machine.instructions[at as usize],
                    [Some(to), Some(to), None, None, None],
                    true,
                );
                self.out.push(Instruction { origin: self.origin, ..instruction });
            }
            _ => self.push(Binary::move_word(self.operand(to), self.operand(from))),
        }
    }

    fn operation(&mut self, at: u32, places: [Option<Place>; 5]) {
        let operation = &self.code.operations[at as usize];
        let mut instruction = self.machine.instructions[operation.at as usize];
        self.origin = instruction.origin;
        let target = places[Field::Second as usize].and_then(Place::register);
        match (instruction.form, places, target) {
            (Form::Binary(Binary { size, .. }), [Some(to), Some(from), Some(first), ..], _)
                if operation.freedom == Freedom::Sum =>
            {
                return self.push(sum(size, self.operand(to), self.operand(first), self.operand(from)));
            }
            (Form::Binary(_) | Form::Other(_), ..) => instruction = self.filled(instruction, places, false),
            (Form::Call(Some(_)) | Form::ComputedJump(_), _, Some(target)) => {
                let is_call = matches!(instruction.form, Form::Call(_));
                let form = if is_call { Form::Call(Some(target)) } else { Form::ComputedJump(target) };
                let effects = Effects { reads: instruction.arguments | target, ..instruction.effects };
                instruction = Instruction::literal(
                    form,
                    effects,
                    &encode::computed(target, is_call),
                    self.origin,
                    &mut self.machine.bytes,
                );
            }
            (Form::Return | Form::End, ..) if !instruction.is_trap() => self.epilogue(),
            _ => {}
        }
        self.out.push(Instruction { is_target: false, ..instruction });
    }

    /// With these places in its fields. With `only_results`, only in those that it writes.
    fn filled(
        &mut self,
        mut instruction: Instruction,
        places: [Option<Place>; 5],
        only_results: bool,
    ) -> Instruction {
        let [first, second, third, base, index] = places.map(|place| place.map(|it| self.operand(it)));
        let address = instruction.address().map(|old| {
            let vector = self.code.vector_slots.binary_search(&old.offset).ok();
            let vector = vector.filter(|_| {
                old.base == Some(Register::RSP) && old.index.is_none() && instruction.accesses_memory()
            });
            Address {
                base: base.map_or(old.base, Operand::register),
                index: index.map_or(old.index, Operand::register),
                offset: vector.map_or(old.offset, |it| (self.machine.frame.own + VECTOR * it as u32) as i32),
                ..old
            }
        });
        match instruction.form {
            Form::Binary(binary) => {
                let fill = |old: Operand, new: Option<Operand>| {
                    old.address().and(address).map(Operand::Memory).or(new).unwrap_or(old)
                };
                let second = if binary.clears() { first } else { second.filter(|_| !only_results) };
                let from = match fill(binary.from, second) {
                    Operand::Constant(constant) if binary.size < 4 => {
                        Operand::Constant(constant << (32 - 8 * binary.size) >> (32 - 8 * binary.size))
                    }
                    from => from,
                };
                instruction
                    .rewrite(Binary { to: fill(binary.to, first), from, ..binary }, &mut self.machine.bytes)
            }
            Form::Other(mut other) if places.iter().any(Option::is_some) || address != other.address => {
                other.address = address;
                for (field, operand) in [first, second, third].into_iter().enumerate() {
                    match operand.filter(|_| other.uses[field].is_some()) {
                        Some(Operand::Register(register)) => other.numbers[field] = register,
                        Some(memory) => {
                            (other.uses[field], other.address, other.implied.memory) =
                                (None, memory.address(), Memory::Reads)
                        }
                        None => {}
                    }
                }
                instruction.refill(other, &mut self.machine.bytes)
            }
            _ => {}
        }
        Instruction { is_target: false, ..instruction }
    }

    fn on_stack(&mut self, register: Register, pushes: bool) {
        self.raw(&encode::on_stack(register, pushes));
    }

    fn move_stack(&mut self, operator: Operator) {
        if self.size != 0 {
            self.push(Binary {
                operator,
                size: 8,
                to: Operand::Register(Register::RSP),
                from: Operand::Constant(self.size as i32),
            });
        }
    }

    fn prologue(&mut self) {
        self.out.extend(&self.machine.instructions[..2]);
        self.saved.iter().for_each(|register| self.on_stack(register, true));
        self.origin = PROLOGUE[1];
        self.move_stack(Operator::Subtract);
    }

    fn epilogue(&mut self) {
        self.move_stack(Operator::Add);
        let saved: smallvec::SmallVec<[Register; 16]> = self.saved.iter().collect();
        saved.into_iter().rev().chain([Register::RBP]).for_each(|register| self.on_stack(register, false));
    }
}

/// The flags are not needed.
fn sum(size: u8, to: Operand, first: Operand, second: Operand) -> Binary {
    let (base, index) = (first.register(), second.register());
    match second {
        _ if to == first => Binary { operator: Operator::Add, size, to, from: second },
        _ => {
            let offset = if let Operand::Constant(constant) = second { constant } else { 0 };
            Binary {
                operator: Operator::Address,
                size,
                to,
                from: Operand::Memory(Address { base, index, shift: 0, offset }),
            }
        }
    }
}
