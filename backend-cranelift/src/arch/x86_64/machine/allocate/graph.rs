//! The blocks of a function, and a guess of how often each runs.

use std::ops::Range;

use cranelift_codegen::entity::{EntityRef, PrimaryMap, entity_impl};

use super::super::Machine;
use super::super::instruction::{Form, Instruction};
use super::sets::Sets;
use crate::clif::Role;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EdgeId(u32);
entity_impl!(EdgeId);

/// How many turns a loop is taken to make.
const TURNS: f32 = 8.0;
/// The odds of an edge into a cold block, against another.
const RARELY: f32 = 1.0 / 1024.0;
/// Frequencies stay far from where floats lose their speed or their value.
const FREQUENCIES: [f32; 2] = [1e-12, 1e12];

/// How a block ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Jump,
    /// It takes its first edge on this condition.
    Branch(u8),
    /// By the table that follows its instructions.
    Table,
    /// Its last instruction leaves the function.
    Stop,
}

pub struct Block {
    /// Without the jump or table at its end.
    pub instructions: Range<usize>,
    pub exit: Exit,
    outgoing: Range<u32>,
    incoming: Range<u32>,
    /// Its position in [`Graph::order`], or the greatest number.
    pub rank: u32,
    /// Against the entry's.
    pub frequency: f32,
    /// The header of the innermost loop around it, which may be itself.
    pub header: Option<BlockId>,
    /// For a header: that of the next loop.
    outer: Option<BlockId>,
    /// How many loops lie around it.
    depth: u32,
    pub is_rare: bool,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: BlockId,
    pub to: BlockId,
    /// That it is taken, once its block runs.
    pub chance: f32,
    pub leaves_loop: bool,
}

pub struct Graph {
    /// In Cranelift's order.
    pub blocks: PrimaryMap<BlockId, Block>,
    pub edges: PrimaryMap<EdgeId, Edge>,
    /// The blocks that can be reached, in reverse postorder.
    pub order: Vec<BlockId>,
    incoming: Vec<EdgeId>,
    pub has_loops: bool,
}

impl Graph {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn of(machine: &Machine) -> Option<Self> {
        let mut graph = Graph {
            blocks: blocks(&machine.instructions),
            edges: PrimaryMap::new(),
            order: Vec::new(),
            incoming: Vec::new(),
            has_loops: false,
        };
        graph.connect(machine);
        graph.sort()?;
        graph.find_loops();
        graph.guess_frequencies();
        Some(graph)
    }

    pub fn outgoing(&self, block: BlockId) -> impl ExactSizeIterator<Item = EdgeId> + Clone + use<> {
        self.blocks[block].outgoing.clone().map(EdgeId)
    }

    /// From the blocks that can be reached, in their order.
    pub fn incoming(&self, block: BlockId) -> &[EdgeId] {
        let Range { start, end } = self.blocks[block].incoming;
        &self.incoming[start as usize..end as usize]
    }

    pub fn frequency(&self, edge: EdgeId) -> f32 {
        self.blocks[self.edges[edge].from].frequency * self.edges[edge].chance
    }

    /// What an instruction costs that runs so often in a block. A loop with many branches makes each seem rarer than it is.
    pub fn cost(&self, block: BlockId, frequency: f32) -> f32 {
        frequency * (1u32 << (3 * self.blocks[block].depth.min(8))) as f32
    }

    pub fn leads_back(&self, edge: EdgeId) -> bool {
        self.blocks[self.edges[edge].to].rank <= self.blocks[self.edges[edge].from].rank
    }

    /// The block that starts at an instruction.
    pub fn at(&self, label: u32) -> BlockId {
        let all = self.blocks.values().as_slice();
        BlockId::new(all.partition_point(|block| block.instructions.start < label as usize))
    }

    fn connect(&mut self, machine: &Machine) {
        let mut targets = Vec::new();
        for from in self.blocks.keys() {
            let Block { exit, instructions: Range { end, .. }, .. } = self.blocks[from];
            let next = Some(BlockId::new(from.index() + 1))
                .filter(|&it| self.blocks.is_valid(it) && exit != Exit::Stop);
            let has_jump =
                next.map_or(exit != Exit::Stop, |next| self.blocks[next].instructions.start != end);
            let jump = machine.instructions.get(end).filter(|_| has_jump);
            targets.extend(jump.iter().flat_map(|it| machine.targets(it)).map(|&label| self.at(label)));
            targets.sort_unstable();
            targets.dedup();
            targets.extend(next.filter(|_| jump.is_none_or(Instruction::may_go_on)));
            let first = self.edges.len() as u32;
            self.edges.extend(targets.drain(..).map(|to| Edge { from, to, chance: 1.0, leaves_loop: false }));
            self.blocks[from].outgoing = first..self.edges.len() as u32;
        }
    }

    fn sort(&mut self) -> Option<()> {
        let mut stack = vec![(Self::ENTRY, self.outgoing(Self::ENTRY))];
        self.blocks[Self::ENTRY].rank = 0;
        while let Some((block, edges)) = stack.last_mut() {
            match edges.next().map(|edge| self.edges[edge].to) {
                Some(next) if self.blocks[next].rank != 0 => {
                    self.blocks[next].rank = 0;
                    stack.push((next, self.outgoing(next)));
                }
                Some(_) => {}
                None => {
                    self.order.push(*block);
                    stack.pop();
                }
            }
        }
        self.order.reverse();
        (0..).zip(&self.order).for_each(|(rank, &block)| self.blocks[block].rank = rank);
        self.incoming = self.order.iter().flat_map(|&block| self.outgoing(block)).collect();
        self.incoming.sort_by_key(|&edge| self.edges[edge].to);
        let mut start = 0;
        for edges in self.incoming.chunk_by(|&a, &b| self.edges[a].to == self.edges[b].to) {
            let end = start + edges.len() as u32;
            self.blocks[self.edges[edges[0]].to].incoming = std::mem::replace(&mut start, end)..end;
        }
        let goes_nowhere = |&id: &BlockId| self.blocks[id].exit != Exit::Stop && self.outgoing(id).len() == 0;
        (self.incoming(Self::ENTRY).is_empty() && !self.order.iter().any(goes_nowhere)).then_some(())
    }

    /// A loop is what leads to an edge back, and comes after its target. Inner ones are found first.
    fn find_loops(&mut self) {
        // Each loop that is known so far and lies in no other, named by its header.
        let mut leaders = Sets::new(self.blocks.keys());
        let mut work = Vec::new();
        for rank in (0..self.order.len()).rev() {
            let header = self.order[rank];
            work.extend(self.incoming(header).iter().copied().filter(|&edge| self.leads_back(edge)));
            self.has_loops |= !work.is_empty();
            self.blocks[header].header = work.first().and(Some(header));
            while let Some(edge) = work.pop() {
                let block = leaders.name(self.edges[edge].from);
                if self.blocks[block].rank as usize > rank {
                    leaders.merge(block, header);
                    work.extend(self.incoming(block));
                    let member = &mut self.blocks[block];
                    *(if member.header.is_some() { &mut member.outer } else { &mut member.header }) =
                        Some(header);
                }
            }
        }
        for &id in &self.order {
            let depth = |header: Option<BlockId>| header.map_or(0, |it| self.blocks[it].depth);
            let Block { header, outer, .. } = self.blocks[id];
            self.blocks[id].depth = if header == Some(id) { depth(outer) + 1 } else { depth(header) };
        }
    }

    fn guess_frequencies(&mut self) {
        for &id in self.order.iter().rev() {
            let mut next = self.outgoing(id).map(|edge| self.blocks[self.edges[edge].to].is_rare).peekable();
            let leads_to_rare = next.peek().is_some() && next.all(|is_rare| is_rare);
            self.blocks[id].is_rare |= leads_to_rare;
        }
        for &id in &self.order {
            let forward = self.incoming(id).iter().filter(|&&edge| !self.leads_back(edge));
            let entered =
                if id == Self::ENTRY { 1.0 } else { forward.map(|&edge| self.frequency(edge)).sum() };
            let Block { header, outer, depth, .. } = self.blocks[id];
            // The many exits of a loop may add up to more than has entered it.
            let most = |header: Option<BlockId>| header.map_or(1.0, |it| self.blocks[it].frequency);
            let frequency =
                if header == Some(id) { entered.min(most(outer)) * TURNS } else { entered.min(most(header)) };
            self.blocks[id].frequency = frequency.clamp(FREQUENCIES[0], FREQUENCIES[1]);
            let mut total = 0.0;
            for edge in self.outgoing(id) {
                let to = &self.blocks[self.edges[edge].to];
                let enters = to.header == Some(self.edges[edge].to) && !self.leads_back(edge);
                let leaves_loop = to.depth - u32::from(enters) < depth;
                let chance = if to.is_rare {
                    RARELY
                } else if leaves_loop {
                    1.0 / TURNS
                } else if to.exit == Exit::Table {
                    // A default is one case among the others.
                    to.outgoing.len() as f32
                } else {
                    1.0
                };
                self.edges[edge] = Edge { chance, leaves_loop, ..self.edges[edge] };
                total += chance;
            }
            self.outgoing(id).for_each(|edge| self.edges[edge].chance /= total);
        }
    }
}

fn blocks(instructions: &[Instruction]) -> PrimaryMap<BlockId, Block> {
    let (mut blocks, mut start, mut is_rare) = (PrimaryMap::new(), 0, false);
    for (at, instruction) in instructions.iter().enumerate() {
        is_rare |= instruction.role == Some(Role::Rare) || instruction.is_trap();
        let (exit, end) = match instruction.form {
            Form::Jump(condition, _) => (condition.map_or(Exit::Jump, Exit::Branch), at),
            Form::Table(..) => (Exit::Table, at),
            Form::Return | Form::End => (Exit::Stop, at + 1),
            _ if instructions.get(at + 1).is_none_or(|next| next.is_target) => (Exit::Jump, at + 1),
            _ => continue,
        };
        blocks.push(Block {
            instructions: std::mem::replace(&mut start, at + 1)..end,
            exit,
            outgoing: 0..0,
            incoming: 0..0,
            rank: u32::MAX,
            frequency: 0.0,
            header: None,
            outer: None,
            depth: 0,
            is_rare: std::mem::take(&mut is_rare),
        });
    }
    blocks
}
