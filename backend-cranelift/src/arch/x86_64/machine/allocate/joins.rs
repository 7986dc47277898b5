//! Where the values are at the start of a block, and the moves that bring them there on each edge.

use cranelift_codegen::entity::EntityRef;
use smallvec::SmallVec;

use super::super::register::{Register, Registers};
use super::code::{Kind, Live, NEVER, Time, Value, span};
use super::distances::FAR;
use super::graph::{BlockId, EdgeId, Exit};
use super::moves::Moves;
use super::scan::{OPEN, Scan};
use super::state::{Occasion, Place, State, Step};

/// How many values start a loop in registers when nothing is known of its turns yet.
const TRIED: usize = 12;
/// One that is not needed sooner is not loaded for that.
const NEAR: Time = FAR / 16;

/// What the edges into a block say of one value, each by its weight.
#[derive(Clone, Copy)]
struct Votes {
    live: Live,
    in_register: f32,
    stored: f32,
    /// By register.
    registers: [f32; Register::COUNT],
}

impl Votes {
    /// The register with the most votes, and those.
    fn favourite(&self, among: Registers) -> Option<(Register, f32)> {
        among
            .iter()
            .map(|it| (it, self.registers[it.index()]))
            .filter(|&(_, votes)| votes > 0.0)
            .max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

impl Scan<'_> {
    pub(super) fn enter(&mut self, block: BlockId) {
        self.state = State::new();
        let lives = self.code.lives(block).iter().filter(|live| live.next != NEVER);
        match *self.graph.incoming(block) {
            [] => {
                for &(register, value) in &self.code.entry {
                    let live = lives.clone().find(|live| live.value == value);
                    self.define(value, register, live.map_or(NEVER, |it| it.next));
                }
            }
            [edge] => {
                let end = self.ends[self.graph.edges[edge].from].unwrap_or(self.state);
                for (live, register) in lives.filter_map(|live| Some((live, end.find(live.value)?))) {
                    self.state.set(register, live.value, live.next, end.stored.meets(register));
                }
            }
            _ => self.join(block),
        }
    }

    /// After a trial: finds the webs that change more seldom than their parameters lose their registers.
    pub(super) fn choose_kept_words(&mut self) {
        let (graph, code, names) = (self.graph, self.code, &self.webs.names);
        let is_parameter = |value: Value| matches!(code.values[value].kind, Kind::Parameter(_));
        let mut gains = vec![0.0; code.values.len()];
        for &block in &graph.order {
            for step in &self.plan.steps[span(&self.plan.of_blocks[block])] {
                if let &Step::Store(value, _, Occasion::Eviction) = step
                    && is_parameter(value)
                {
                    gains[names[value].index()] += graph.cost(block, graph.blocks[block].frequency);
                }
            }
            for &edge in graph.incoming(block).iter().filter(|_| code.bodies[block].parameters != 0) {
                let changes = code.arrivals(edge, block).take(code.bodies[block].parameters as usize);
                for (live, _) in
                    changes.filter(|&(live, value)| !is_parameter(value) || names[value] != names[live.value])
                {
                    let is_own = code.values[live.value].kind == Kind::Parameter(block);
                    gains[names[live.value].index()] -=
                        if is_own { graph.cost(graph.edges[edge].from, graph.frequency(edge)) } else { 0.0 };
                }
            }
        }
        self.keeps_word = gains.into_iter().map(|gain: f32| gain > 0.0).collect();
    }

    /// Moves on an edge that has no block of its own also cost a jump.
    fn weight(&self, edge: EdgeId) -> f32 {
        let is_direct = self.graph.blocks[self.graph.edges[edge].from].exit == Exit::Jump;
        self.graph.frequency(edge) * if is_direct { 1.0 } else { 1.5 }
    }

    fn join(&mut self, block: BlockId) {
        let lives = self.code.lives(block).iter().filter(|live| live.next != NEVER);
        let mut all: SmallVec<[Votes; 32]> =
            lives.map(|&live| Votes { live, in_register: 0.0, stored: 0.0, registers: [0.0; _] }).collect();
        let (mut total, mut is_guess) = (0.0, false);
        for &edge in self.graph.incoming(block) {
            let Some(end) = &self.ends[self.graph.edges[edge].from] else {
                is_guess = true;
                continue;
            };
            let weight = self.weight(edge);
            // The registers of an earlier round count only where this one has none.
            let say = if self.graph.leads_back(edge) { f32::MIN_POSITIVE } else { weight };
            total += weight;
            for (votes, (live, value)) in all.iter_mut().zip(self.code.arrivals(edge, block)) {
                let register = end.find(value);
                let is_in_slot = self.home(value) == self.home(live.value);
                // What is not in its word yet is as soon brought to a register.
                if register.is_some() || !is_in_slot && !self.keeps_word[self.webs.names[live.value]] {
                    votes.in_register += weight;
                }
                let keeps_word = value == live.value && self.graph.leads_back(edge);
                if is_in_slot && (keeps_word || register.is_none_or(|it| end.stored.meets(it))) {
                    votes.stored += weight;
                }
                register.into_iter().for_each(|it| votes.registers[it.index()] += say);
            }
        }
        let ahead = self.look_ahead(block, total, &mut all);
        let has_register = |votes: &Votes| votes.favourite(OPEN).is_some();
        all.retain(|it| {
            if is_guess {
                it.live.next < NEAR || has_register(it)
            } else {
                it.in_register > 0.5 * (total + ahead)
            }
        });
        all.sort_by_key(|it| it.live.next);
        all.truncate(if is_guess { TRIED } else { OPEN.count() as usize });
        all.sort_by_cached_key(|it| std::cmp::Reverse(it.favourite(OPEN).map(|(_, votes)| votes.to_bits())));

        let is_header = self.graph.blocks[block].header == Some(block);
        for is_second_choice in [false, true] {
            for votes @ &Votes { live: Live { value, next }, stored, .. } in &all {
                let free = OPEN - self.state.occupied;
                let register = match is_second_choice {
                    false => votes
                        .favourite(free)
                        .map(|(register, _)| register)
                        .filter(|&it| self.suits(block, value, it)),
                    true => self.pick(value, next, free).filter(|_| self.state.find(value).is_none()),
                };
                let Some(register) = register else { continue };
                self.plan.used |= register;
                let is_own = self.code.values[value].kind == Kind::Parameter(block);
                // Only the edges into a loop can store what it does not change.
                let is_stored = if is_own && self.keeps_word[self.webs.names[value]] {
                    true
                } else if is_header && !is_own {
                    self.is_stored_on_entry(block, value)
                } else {
                    stored > 0.75 * total && !is_guess
                };
                if is_own && !is_stored {
                    self.define(value, register, next);
                } else {
                    self.state.set(register, value, next, is_stored || !self.code.needs_slot(value));
                }
            }
        }
    }

    /// Within a loop, its next turn has a say too, and the more the sooner it starts. Gives the weight of that.
    fn look_ahead(&self, block: BlockId, total: f32, all: &mut [Votes]) -> f32 {
        /// A block with no more operations is hardly more than an edge.
        const SHORT: usize = 8;
        let Some(header) = self.graph.blocks[block].header.filter(|&it| it != block) else { return 0.0 };
        let closes = self.graph.outgoing(block).any(|edge| self.graph.edges[edge].to == header);
        let weight = total * if closes && self.code.operations(block).len() <= SHORT { 1.1 } else { 0.3 };
        // The trial is to show what stays in a register by itself.
        let (start, pull) = (&self.starts[header], if self.is_trial { 0.0 } else { weight });
        for register in start.occupied.iter() {
            let web = self.webs.names[start.value(register)];
            if let Some(votes) = all.iter_mut().find(|it| self.webs.names[it.live.value] == web) {
                votes.in_register += pull;
                votes.registers[register.index()] += weight;
            }
        }
        if pull > total { pull } else { 0.0 }
    }

    /// A loop with calls had better start with its values where those leave them alone.
    fn suits(&self, block: BlockId, value: Value, register: Register) -> bool {
        let back = self.graph.incoming(block).iter().filter(|&&edge| self.graph.leads_back(edge));
        let Some(&latch) = back.max_by(|&&a, &&b| self.weight(a).total_cmp(&self.weight(b))) else {
            return true;
        };
        let Some(end) = &self.ends[self.graph.edges[latch].from] else { return true };
        let argument =
            self.code.arrivals(latch, block).find(|(live, _)| live.value == value).map_or(value, |it| it.1);
        !Registers::SCRATCH.meets(register)
            || !self.code.values[value].crosses_call
            || end.find(argument).is_none_or(|it| Registers::SCRATCH.meets(it))
    }

    fn is_stored_on_entry(&self, block: BlockId, value: Value) -> bool {
        let entries = self.graph.incoming(block).iter().filter(|&&edge| !self.graph.leads_back(edge));
        entries
            .filter_map(|&edge| self.ends[self.graph.edges[edge].from].as_ref())
            .all(|end| end.is_stored(value))
    }

    /// Adds the steps of an edge.
    pub(super) fn cross(&mut self, edge: EdgeId) -> Option<()> {
        let to = self.graph.edges[edge].to;
        let Some(end) = self.ends[self.graph.edges[edge].from].filter(|_| self.graph.incoming(to).len() > 1)
        else {
            return Some(());
        };
        let (start, mut moves) = (self.starts[to], Moves::new());
        for (live, value) in self.code.arrivals(edge, to) {
            let (register, from, home) =
                (start.find(live.value), self.place(&end, value), self.home(live.value));
            moves.extend(register.map(|it| (Place::Register(it), from)));
            match from {
                _ if !self.code.needs_slot(live.value) || !start.is_stored(live.value) => {}
                _ if self.home(value) != home => moves.push((home, from)),
                Place::Register(source) if !end.stored.meets(source) => {
                    self.plan.steps.push(Step::Store(value, source, Occasion::Eviction))
                }
                _ => {}
            }
        }
        self.make_moves(moves, OPEN - start.occupied)
    }
}
