//! Goes through the operations of each block, and gives their operands registers.

use std::ops::Range;

use cranelift_codegen::entity::PrimaryMap;
use smallvec::SmallVec;

use super::super::instruction::Field;
use super::super::register::{Register, Registers};
use super::code::{Code, Freedom, Kind, NEVER, Need, Operand, Operation, Seat, Time, Value, Way};
use super::distances::{FAR, SPECIAL, distance, duration, urgency};
use super::graph::{BlockId, EdgeId, Graph};
use super::moves::{self, Moves};
use super::state::{Occasion, Place, State, Step};
use super::webs::Webs;

/// The registers that values may take.
pub const OPEN: Registers = Registers::of(&[0, 1, 2, 3, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
/// Those that outlast a call.
const LASTING: Registers = Registers::of(&[3, 12, 13, 14]);
/// A value that is next needed so soon is taken to be short-lived.
const SOON: Time = 6;
/// What a store adds to the urgency of a value, against a use right now.
const STORE: f32 = 0.25;

/// All steps of a function.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub of_blocks: PrimaryMap<BlockId, Range<u32>>,
    pub of_edges: PrimaryMap<EdgeId, Range<u32>>,
    /// The registers that it changes.
    pub used: Registers,
}

pub struct Scan<'a> {
    pub graph: &'a Graph,
    pub code: &'a Code,
    pub webs: &'a Webs,
    pub plan: Plan,
    pub state: State,
    /// By block, the states at its start and at its end. An earlier round has left those that lie ahead.
    pub starts: PrimaryMap<BlockId, State>,
    pub ends: PrimaryMap<BlockId, Option<State>>,
    /// By web, the register that its values had best take.
    pub hints: PrimaryMap<Value, Option<Register>>,
    /// By web: whether its word holds its value at each join.
    pub keeps_word: PrimaryMap<Value, bool>,
    /// Whether another round follows.
    pub is_trial: bool,
    /// By web.
    crosses_call: PrimaryMap<Value, bool>,
    threats: PrimaryMap<Value, Registers>,
    /// The registers that cost a save and a restore if they are used at all.
    kept: Registers,
    /// Those that hold values at the start of the loop around the block.
    promised: Registers,
    /// By value, how often it is defined.
    births: PrimaryMap<Value, f32>,
    /// That of the block.
    frequency: f32,
    is_rare: bool,
    now: Time,
}

/// A function with loops takes two rounds. The first shows which values keep their registers through a turn.
pub fn run(graph: &Graph, code: &Code, webs: &Webs, kept: Registers) -> Option<Plan> {
    let mut scan = Scan {
        graph,
        code,
        webs,
        plan: Plan::default(),
        state: State::new(),
        starts: graph.blocks.keys().map(|_| State::new()).collect(),
        ends: graph.blocks.keys().map(|_| None).collect(),
        hints: code.values.keys().map(|_| None).collect(),
        crosses_call: code.values.keys().map(|_| false).collect(),
        threats: code.values.keys().map(|_| Registers::NONE).collect(),
        keeps_word: code.values.keys().map(|_| false).collect(),
        is_trial: graph.has_loops,
        kept,
        promised: Registers::NONE,
        births: code.values.keys().map(|_| 0.0).collect(),
        frequency: 1.0,
        is_rare: false,
        now: 0,
    };
    for (value, facts) in code.values.iter() {
        scan.crosses_call[webs.names[value]] |= facts.crosses_call;
        scan.threats[webs.names[value]] |= facts.threats;
    }
    scan.plan.of_blocks = graph.blocks.keys().map(|_| 0..0).collect();
    scan.plan.steps.reserve(3 * code.operations.len());
    if graph.has_loops {
        graph.order.iter().try_for_each(|&block| scan.block(block))?;
        scan.choose_kept_words();
        scan.plan.steps.clear();
        scan.is_trial = false;
        scan.plan.used = Registers::NONE;
        scan.hints.values_mut().for_each(|hint| *hint = None);
    }
    graph.order.iter().try_for_each(|&block| scan.block(block))?;
    for edge in graph.edges.keys() {
        let first = scan.plan.steps.len() as u32;
        scan.cross(edge)?;
        scan.plan.of_edges.push(first..scan.plan.steps.len() as u32);
    }
    Some(scan.plan)
}

impl Scan<'_> {
    fn block(&mut self, block: BlockId) -> Option<()> {
        let (first, code, header) =
            (self.plan.steps.len() as u32, self.code, self.graph.blocks[block].header);
        (self.now, self.is_rare) = (0, self.graph.blocks[block].frequency < 1.0 / 64.0);
        self.frequency = self.graph.blocks[block].frequency;
        self.enter(block);
        self.starts[block] = self.state;
        self.promised = header.map_or(Registers::NONE, |it| self.starts[it].occupied);
        for (header, register) in
            header.into_iter().flat_map(|header| self.promised.iter().map(move |it| (header, it)))
        {
            self.hints[self.webs.names[self.starts[header].value(register)]] = Some(register);
        }
        let (mut at, end) = (code.bodies[block].operations.start, code.bodies[block].operations.end);
        while at < end {
            let rest = &code.operations[at as usize..end as usize];
            let count = match rest[0].way {
                Way::Neither => 1,
                Way::Both => self.operation(at).map(|()| 1)?,
                Way::Cold => self.coldly(at, rest)?,
            };
            self.now += rest[..count].iter().map(|it| duration(it.clobbers)).sum::<Time>();
            at += count as u32;
        }
        self.ends[block] = Some(self.state);
        self.plan.of_blocks[block] = first..self.plan.steps.len() as u32;
        Some(())
    }

    /// Where a value is that has no register.
    pub fn home(&self, value: Value) -> Place {
        match self.code.values[value].kind {
            Kind::Context => Place::Register(Register::CONTEXT),
            Kind::Constant(_) | Kind::Repeatable(_) => Place::Anew(value),
            Kind::Computed | Kind::Parameter(_) => Place::Slot(self.webs.names[value]),
        }
    }

    pub fn place(&self, state: &State, value: Value) -> Place {
        state.find(value).map_or_else(|| self.home(value), Place::Register)
    }

    pub fn make_moves(&mut self, moves: Moves, free: Registers) -> Option<()> {
        let is_constant = |place| matches!(place, Place::Anew(it) if matches!(self.code.values[it].kind, Kind::Constant(_)));
        moves::order(moves, free - (self.kept - self.plan.used), is_constant, &mut self.plan.steps)
    }

    fn evict(&mut self, register: Register) {
        if !self.state.stored.meets(register) {
            self.plan.steps.push(Step::Store(self.state.value(register), register, Occasion::Eviction));
        }
        self.state.clear(register);
    }

    /// The register of the value that is needed last. One that needs no store, or a rare one, goes sooner.
    fn victim(&self, among: Registers) -> Option<Register> {
        let wait = |register: &Register| {
            let wait = self.state.next[register.index()].saturating_sub(self.now).min(2 * FAR);
            if self.state.stored.meets(*register) {
                return wait + wait / 4 + 1;
            }
            // It can be stored where it is defined.
            let stores = (self.births[self.state.value(*register)] / self.frequency).min(1.0);
            distance(urgency(wait) + STORE * stores)
        };
        (among & self.state.occupied).iter().max_by_key(wait)
    }

    /// The register that a value, or what becomes of it, is expected in, and whether it should outlast calls.
    fn aim(&self, mut value: Value) -> (Option<Register>, bool) {
        const HEIRS: usize = 6;
        let mut crosses_call = false;
        for _ in 0..HEIRS {
            let (facts, web) = (&self.code.values[value], self.webs.names[value]);
            crosses_call |= self.crosses_call[web];
            if let Some(register) = self.hints[web].or(facts.wish.filter(|_| !crosses_call)) {
                return (Some(register), crosses_call);
            }
            let Some(heir) = facts.heir else { break };
            value = heir;
        }
        (None, crosses_call)
    }

    /// The best of some free registers for a value.
    pub fn pick(&self, value: Value, next: Time, free: Registers) -> Option<Register> {
        let (hint, crosses_call) = self.aim(value);
        if let Some(hint) = hint.filter(|&it| free.meets(it)) {
            return Some(hint);
        }
        let narrow = |set: Registers, to: Registers| if set.meets(to) { set & to } else { set };
        let mut set = if crosses_call && !self.is_rare { narrow(free, LASTING) } else { free };
        set = narrow(set, OPEN - self.threats[self.webs.names[value]]);
        set = narrow(narrow(set, OPEN - (self.kept - self.plan.used)), OPEN - self.promised);
        set = narrow(set, OPEN - LASTING);
        let is_short = next == NEVER || next <= self.now + SOON;
        narrow(set, if is_short { SPECIAL } else { OPEN - SPECIAL }).iter().next()
    }

    /// Frees a register for a value, if none is free.
    fn take(&mut self, value: Value, next: Time, locked: Registers) -> Option<Register> {
        let mut free = OPEN - self.state.occupied - locked;
        // A rare block is not worth a save in the prologue.
        if self.is_rare && (OPEN - locked).meets(OPEN - (self.kept - self.plan.used)) {
            free = free - (self.kept - self.plan.used);
        }
        let register = self.pick(value, next, free).or_else(|| {
            let victim = self.victim(OPEN - locked)?;
            self.evict(victim);
            Some(victim)
        })?;
        self.plan.used |= register;
        Some(register)
    }

    /// Gives the result of an operation, or a parameter, its register.
    pub fn define(&mut self, value: Value, register: Register, next: Time) {
        if next != NEVER {
            self.state.set(register, value, next, false);
            self.births[value] = self.frequency;
            self.hints[self.webs.names[value]].get_or_insert(register);
            self.plan.steps.push(Step::Store(value, register, Occasion::Definition));
        }
    }

    /// Brings the operands that need certain registers there, and saves what the operation would destroy. Gives the
    /// registers that they are in.
    fn arrange(&mut self, operation: &Operation, operands: &[Operand]) -> Option<Registers> {
        let reads = || operands.iter().filter(|it| it.need != Need::Written);
        let fixed = || {
            reads().filter_map(
                |it| if let Seat::Fixed(register) = it.seat { Some((register, it)) } else { None },
            )
        };
        let filled = fixed().fold(Registers::NONE, |all, (register, _)| all | register);
        let taken = filled | operation.clobbers;
        if taken == Registers::NONE {
            return Some(taken);
        }
        let mut threatened: SmallVec<[Register; 16]> = (taken & self.state.occupied).iter().collect();
        let next_of = |state: &State, register: Register| {
            reads()
                .find(|it| it.value == state.value(register))
                .map_or(state.next[register.index()], |it| it.next)
        };
        threatened.sort_by_key(|&register| next_of(&self.state, register));
        let read = reads().fold(Registers::NONE, |all, it| all | self.state.holders(it.value));
        let mut dropped = Registers::NONE;
        for register in threatened {
            let (value, next) = (self.state.value(register), next_of(&self.state, register));
            let wanted =
                fixed().filter(|(_, it)| it.value == value).fold(Registers::NONE, |all, (it, _)| all | it);
            let stays = fixed().all(|(it, operand)| it != register || operand.value == value);
            let is_named = reads().any(|it| it.value == value && matches!(it.seat, Seat::Field(_)));
            let is_safe = wanted - operation.clobbers != Registers::NONE;
            let is_lost = next != NEVER && !is_safe || is_named && !stays && wanted == Registers::NONE;
            if !is_lost {
                continue;
            }
            let mut free = OPEN - self.state.occupied - if next == NEVER { filled } else { taken };
            let is_stored = self.state.stored.meets(register);
            if self.is_rare || next >= self.now + FAR || is_stored {
                free = free - (self.kept - self.plan.used);
            }
            // It would be moved now or loaded later.
            let is_useless = is_stored && !is_named && duration(operation.clobbers) > 1;
            let refuge = self.pick(value, next, free).filter(|_| !is_useless).or_else(|| {
                let victim = self
                    .victim(OPEN - taken - read - dropped)
                    .filter(|it| self.state.next[it.index()] > next && !is_stored)?;
                let is_worth =
                    duration(operation.clobbers) == 1 || self.state.stored.meets(victim) && !self.is_rare;
                is_worth.then(|| self.evict(victim)).and(Some(victim))
            });
            if let Some(refuge) = refuge {
                self.plan
                    .steps
                    .push(Step::Move { to: Place::Register(refuge), from: Place::Register(register) });
                self.state.copy(refuge, register);
                self.plan.used |= refuge;
                dropped |= refuge;
            } else if !is_stored {
                self.plan.steps.push(Step::Store(value, register, Occasion::Eviction));
                self.state.stored |= register;
            }
        }
        let (before, mut moves) = (self.state, Moves::new());
        for (register, operand) in fixed() {
            let holders = before.holders(operand.value);
            let from = if holders.meets(register) {
                Place::Register(register)
            } else {
                self.place(&before, operand.value)
            };
            moves.push((Place::Register(register), from));
            self.state.set(register, operand.value, operand.next, before.is_stored(operand.value));
        }
        self.plan.used |= taken;
        self.make_moves(moves, OPEN - before.occupied - taken)?;
        self.state.clear(taken - filled - read - dropped);
        Some(filled)
    }

    fn operation(&mut self, at: u32) -> Option<()> {
        let operation = &self.code.operations[at as usize];
        if operation.freedom == Freedom::Vanishes {
            return Some(());
        }
        let operands = self.code.operands(operation);
        let swapped = self.commuted(operation, operands);
        let operands = swapped.as_ref().map_or(operands, |it| it);
        let filled = self.arrange(operation, operands)?;
        let taken = filled | operation.clobbers;
        let reads = || operands.iter().filter(|it| it.need != Need::Written);
        let mut locked = reads().fold(filled, |all, it| all | self.state.holders(it.value));
        let (mut places, mut has_memory) = ([None; 5], false);
        let mut untied: SmallVec<[&Operand; 8]> = reads().filter(|it| it.need != Need::Tied).collect();
        // If only one of two can stay in memory, it had better be the one that is needed later.
        if let [first, second] = untied[..]
            && first.next < second.next
        {
            untied.reverse();
        }
        for operand in untied {
            let Seat::Field(field) = operand.seat else { continue };
            let place = self.read(operand, &mut has_memory, reads, &mut locked)?;
            places[field as usize] = Some(place);
        }
        let mut tied = Registers::NONE;
        for (position, operand) in operands.iter().enumerate().filter(|(_, it)| it.need == Need::Tied) {
            let Seat::Field(field) = operand.seat else { continue };
            let may_go_anywhere = operation.freedom == Freedom::Sum && !has_memory;
            let (register, source) =
                self.tie(operand, &operands[position + 1], may_go_anywhere, taken | tied, locked | taken)?;
            (places[field as usize], locked) = (Some(Place::Register(register)), locked | register);
            // An exchange of a value with itself has two results.
            tied |= register;
            if operation.freedom == Freedom::Sum {
                places[Field::Third as usize] = Some(Place::Register(source));
            }
        }

        self.state.clear(operation.clobbers);
        for operand in reads() {
            let holders = self.state.holders(operand.value);
            // Only while an operation needs it may a value have two registers.
            let kept =
                (holders - taken).iter().chain(holders.iter()).next().filter(|_| operand.next != NEVER);
            self.state.clear(holders - kept);
            kept.into_iter().for_each(|it| self.state.next[it.index()] = operand.next);
        }
        let results = || operands.iter().enumerate().filter(|(_, it)| it.need == Need::Written);
        let mut written = operation.clobbers;
        for (position, result) in results() {
            let Seat::Field(field) = result.seat else { continue };
            if position == 0 || operands[position - 1].need != Need::Tied {
                places[field as usize] =
                    Some(Place::Register(self.take(result.value, result.next, written)?));
            }
            written |= places[field as usize].and_then(Place::register);
        }
        self.plan.steps.push(Step::Operation(at, places));
        for (_, result) in results() {
            let register = match result.seat {
                Seat::Field(field) => places[field as usize]?.register()?,
                Seat::Fixed(register) => register,
            };
            self.define(result.value, register, result.next);
        }
        Some(())
    }

    /// The operands with the first two changed over, if the second has the better register to give.
    fn commuted(&self, operation: &Operation, operands: &[Operand]) -> Option<[Operand; 3]> {
        let (&[first, result, second], Freedom::Commutes | Freedom::Sum) = (operands, operation.freedom)
        else {
            return None;
        };
        let hint = self.aim(result.value).0;
        let worth =
            |operand: Operand| match (self.state.find(operand.value), self.code.values[operand.value].kind) {
                (Some(register), _) if operand.next == NEVER => 3 + u8::from(hint == Some(register)),
                (_, Kind::Constant(_)) => 0,
                (None, _) => 2,
                (Some(_), _) => 1,
            };
        (worth(second) > worth(first)).then_some([
            Operand { value: second.value, next: second.next, ..first },
            result,
            Operand { value: first.value, next: first.next, ..second },
        ])
    }

    /// Finds a place for an operand that is only read.
    fn read<'a, I: Iterator<Item = &'a Operand>>(
        &mut self,
        operand: &Operand,
        has_memory: &mut bool,
        reads: impl Fn() -> I,
        locked: &mut Registers,
    ) -> Option<Place> {
        let (value, place) = (operand.value, self.place(&self.state, operand.value));
        let is_alone = || reads().filter(|it| it.value == value).count() == 1;
        match (place, self.code.values[value].kind, operand.need) {
            (Place::Register(_), ..) | (_, Kind::Constant(_), Need::Any | Need::Stored) => {
                return Some(place);
            }
            (Place::Slot(_), _, Need::Any | Need::Either) if !*has_memory && is_alone() => {
                *has_memory = true;
                return Some(place);
            }
            _ => {}
        }
        let register = self.take(value, operand.next, *locked)?;
        self.plan.steps.push(Step::Move { to: Place::Register(register), from: place });
        self.state.set(register, value, self.now, true);
        *locked |= register;
        Some(Place::Register(register))
    }

    /// Finds the register in which an operand becomes a result, and gives also the one where that operand is then.
    fn tie(
        &mut self,
        operand: &Operand,
        result: &Operand,
        may_go_anywhere: bool,
        taken: Registers,
        locked: Registers,
    ) -> Option<(Register, Register)> {
        let from = self.place(&self.state, operand.value);
        let own = (self.state.holders(operand.value) - taken).iter().next();
        let free = OPEN - self.state.occupied - locked;
        let is_lured = may_go_anywhere && self.aim(result.value).0.is_some_and(|hint| free.meets(hint));
        if let Some(own) = own {
            let is_least_urgent =
                || self.victim(OPEN - locked).is_none_or(|it| self.state.next[it.index()] <= operand.next);
            if operand.next == NEVER && !is_lured {
                return Some((own, own));
            } else if free == Registers::NONE && is_least_urgent() {
                self.evict(own);
                return Some((own, own));
            }
        }
        let register = self.take(result.value, result.next, locked)?;
        match from {
            Place::Register(source) if may_go_anywhere => return Some((register, source)),
            _ => self.plan.steps.push(Step::Move { to: Place::Register(register), from }),
        }
        Some((register, register))
    }

    /// Makes the first of these operations up to the one that hands over an operand, and leaves all as it was. Gives their count.
    fn coldly(&mut self, first: u32, rest: &[Operation]) -> Option<usize> {
        let count = 1 + rest.iter().position(|it| !it.is_pure)?;
        let (before, was_rare) = (self.state, std::mem::replace(&mut self.is_rare, true));
        let operands = || rest[..count].iter().flat_map(|it| self.code.operands(it));
        let read = operands().fold(Registers::NONE, |all, it| all | before.holders(it.value));
        let lacks_register = |it: &&Operand| it.need != Need::Tied && before.find(it.value).is_none();
        let is_result =
            |it: &Operand| operands().any(|other| other.value == it.value && other.need == Need::Written);
        let is_stored = |it: &Operand| it.need == Need::Stored && !self.code.is_tracked(it.value);
        let wanted = operands()
            .filter(lacks_register)
            .filter(|it| it.need == Need::Written || !is_result(it) && !is_stored(it))
            .count();
        let free = OPEN - before.occupied - (self.kept - self.plan.used);
        let parked = (before.occupied - read).iter().take(wanted.saturating_sub(free.count() as usize));
        let parked: SmallVec<[_; 4]> = parked.zip(moves::SPARES..).collect();
        let is_short = parked.len() + (free.count() as usize) < wanted;

        self.plan.steps.push(Step::Cold(true));
        for &(register, spare) in &parked {
            self.plan.steps.push(Step::Move { to: Place::Spare(spare), from: Place::Register(register) });
            self.state.clear(register);
        }
        self.is_rare = !is_short;
        (first..first + count as u32).try_for_each(|at| self.operation(at))?;
        for &(register, spare) in &parked {
            self.plan.steps.push(Step::Move { to: Place::Register(register), from: Place::Spare(spare) });
        }
        self.plan.steps.push(Step::Cold(false));
        let ended = operands()
            .filter(|it| it.next == NEVER)
            .fold(Registers::NONE, |all, it| all | before.holders(it.value));
        let unharmed = |register: Register| self.state.holders(before.value(register)).meets(register);
        let is_parked = |register| parked.iter().any(|&(it, _)| it == register);
        (before.occupied - ended).iter().all(|it| unharmed(it) || is_parked(it)).then_some(())?;
        (self.state, self.is_rare) = (before, was_rare);
        self.state.clear(ended);
        Some(count)
    }
}
