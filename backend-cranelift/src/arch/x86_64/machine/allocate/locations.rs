//! Where Cranelift keeps values, and which of those places are still needed at the start of each block.

use cranelift_codegen::entity::EntityRef;

use super::super::instruction::{Address, Binary, Form, Instruction, Operand, Operator};
use super::super::register::{Register, Registers};
use super::super::{Frame, Machine};
use super::graph::{BlockId, Exit, Graph};
use crate::clif::Role;

/// A general register by its number, the flags, or a word of the frame.
pub type Location = usize;
pub const FLAGS: Location = Register::COUNT;

/// The sets of all blocks may have so many words, and as many members; and so many more for each instruction.
const SIZE: [usize; 2] = [1 << 20, 32];
/// Each round follows one more jump backwards.
const ROUNDS: usize = 32;

/// What an instruction of Cranelift's means to us.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// It makes the frame, takes that down, or does nothing.
    Nothing,
    Copy {
        to: u32,
        from: u32,
    },
    Operation,
    /// An operation that moves a vector register to or from the frame.
    VectorSpill,
    /// An operation that leaves the function, whose frame has been taken down.
    Leave,
}

pub struct Locations {
    /// By instruction.
    pub meanings: Vec<Meaning>,
    pub count: usize,
    /// The registers that hold no values.
    pub pinned: Registers,
    /// A set for each block.
    needed: Vec<u64>,
}

impl Locations {
    /// With `has_context`, the pinned register is one of them. `None` if the frame is unusual, or the work too great.
    pub fn of(machine: &Machine, graph: &Graph, has_context: bool) -> Option<Self> {
        let Frame { size, own, .. } = machine.frame;
        let count = FLAGS + 1 + machine.frame.words.len() + (size - own) as usize / 8;
        let pinned = Registers::RESERVED - has_context.then_some(Register::CONTEXT);
        let words = count.div_ceil(64) * graph.blocks.len();
        let most = SIZE[0] + SIZE[1] * machine.instructions.len();
        (words <= most).then_some(())?;
        let mut locations =
            Locations { meanings: meanings(machine, pinned)?, count, pinned, needed: vec![0; words] };
        locations.find_needed(machine, graph)?;
        let members: usize = locations.needed.iter().map(|word| word.count_ones() as usize).sum();
        (members <= most).then_some(locations)
    }

    fn set(&self, block: BlockId) -> std::ops::Range<usize> {
        let words = self.count.div_ceil(64);
        block.index() * words..(block.index() + 1) * words
    }

    /// Without the flags.
    pub fn needed(&self, block: BlockId) -> impl Iterator<Item = Location> {
        let bits = |(position, &word): (usize, &u64)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| 64 * position + rest.trailing_zeros() as usize)
        };
        self.needed[self.set(block)].iter().enumerate().flat_map(bits).filter(|&it| it != FLAGS)
    }

    pub fn needs_flags_after(&self, graph: &Graph, block: BlockId) -> bool {
        let needs_flags = |edge| self.needed[self.set(graph.edges[edge].to).start] >> FLAGS & 1 != 0;
        matches!(graph.blocks[block].exit, Exit::Branch(_)) || graph.outgoing(block).any(needs_flags)
    }

    /// The registers that an operation reads as values, and the flags.
    pub fn reads(&self, machine: &Machine, at: usize) -> Registers {
        let kept = if self.meanings[at] == Meaning::Leave { machine.frame.kept } else { Registers::NONE };
        machine.instructions[at].effects.reads - self.pinned - kept
    }

    fn find_needed(&mut self, machine: &Machine, graph: &Graph) -> Option<()> {
        let mut written = vec![0; self.needed.len()];
        for &block in &graph.order {
            let first = self.set(block).start;
            self.needed[first] = u64::from(matches!(graph.blocks[block].exit, Exit::Branch(_))) << FLAGS;
            for at in graph.blocks[block].instructions.clone().rev() {
                let registers = |registers: Registers| (first, registers.bits().into());
                let one = |location: u32| (first + location as usize / 64, 1u64 << (location % 64));
                let (to, from) = match self.meanings[at] {
                    Meaning::Nothing => continue,
                    Meaning::Copy { to, from } => (one(to), one(from)),
                    _ => (
                        registers(machine.instructions[at].effects.writes),
                        registers(self.reads(machine, at)),
                    ),
                };
                written[to.0] |= to.1;
                self.needed[to.0] &= !to.1;
                self.needed[from.0] |= from.1;
            }
        }
        for _ in 0..ROUNDS {
            let mut has_grown = false;
            for &block in graph.order.iter().rev() {
                for edge in graph.outgoing(block) {
                    for (own, next) in self.set(block).zip(self.set(graph.edges[edge].to)) {
                        let more = self.needed[next] & !written[own] & !self.needed[own];
                        self.needed[own] |= more;
                        has_grown |= more != 0;
                    }
                }
            }
            if !has_grown || !graph.has_loops {
                return Some(());
            }
        }
        None
    }
}

fn meanings(machine: &Machine, pinned: Registers) -> Option<Vec<Meaning>> {
    let (&Frame { size, own, ref words, ref saved, .. }, all) = (&machine.frame, &machine.instructions);
    let [stack, frame] = [Register::RSP, Register::RBP].map(Operand::Register);
    let on_stack = |operator| Binary { operator, size: 8, to: stack, from: Operand::Constant(size as i32) };
    let is = |at: usize, binary| all.get(at).and_then(Instruction::binary) == Some(binary);
    (is(1, Binary::move_word(frame, stack)) && (size == 0 || is(2, on_stack(Operator::Subtract))))
        .then_some(())?;
    let saved_at =
        saved.iter().map(|&(.., place)| size as i32 + Frame::RECORD + place).min().unwrap_or(size as i32);
    let on_frame = |address: Address| {
        (address.base == Some(Register::RSP) && address.index.is_none()).then_some(address.offset)
    };
    let above_own = |address| on_frame(address).filter(|&offset| offset >= own as i32);
    let word = |address| words.binary_search(&on_frame(address)?).ok();
    let location = |operand: Operand| match operand {
        Operand::Register(register) if !pinned.meets(register) => Some(register.index() as u32),
        Operand::Memory(address) => {
            let above = above_own(address).map(|offset| words.len() + (offset as usize - own as usize) / 8);
            Some((FLAGS + 1 + above.or_else(|| word(address))?) as u32)
        }
        _ => None,
    };

    let mut meanings = vec![Meaning::Nothing; if size == 0 { 2 } else { 3 }];
    while let Some(instruction) = all.get(meanings.len()) {
        let at = meanings.len();
        let shrinks = usize::from(size != 0 && is(at, on_stack(Operator::Add)));
        if is(at + shrinks, Binary::move_word(stack, frame)) {
            matches!(all.get(at + shrinks + 2)?.form, Form::Return | Form::End).then_some(())?;
            meanings.extend(std::iter::repeat_n(Meaning::Nothing, shrinks + 2).chain([Meaning::Leave]));
            continue;
        }
        let spilled = instruction.address().and_then(above_own).filter(|_| instruction.accesses_memory());
        meanings.push(match (instruction.form, instruction.binary()) {
            _ if instruction.effects.writes.meets(Register::RBP) => return None,
            _ if instruction.form == Form::Gone || instruction.role == Some(Role::Rare) => Meaning::Nothing,
            (Form::Binary(_), _) if spilled.is_some_and(|offset| offset >= saved_at) => Meaning::Nothing,
            (_, Some(Binary { operator: Operator::Move, size: 8, to, from }))
                if let (Some(to), Some(from)) = (location(to), location(from)) =>
            {
                Meaning::Copy { to, from }
            }
            (Form::Other(_), _)
                if spilled.is_some_and(|offset| offset < saved_at)
                    && machine.frame.kept != Registers::GENERAL =>
            {
                Meaning::VectorSpill
            }
            _ if spilled.is_some()
                || instruction.accesses_memory() && instruction.address().and_then(word).is_some() =>
            {
                return None;
            }
            _ => Meaning::Operation,
        });
    }
    Some(meanings)
}
