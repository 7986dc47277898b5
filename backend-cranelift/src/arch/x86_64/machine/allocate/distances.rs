//! How soon each value is needed in a register again. Operations whose results nothing needs go on the way.
//!
//! Beyond a branch, a distance stands for a chance too: a use that is half as likely counts as [`HALVING`] operations later.

use cranelift_codegen::entity::PrimaryMap;

use super::super::register::{Register, Registers};
use super::code::{Code, Facts, Kind, NEVER, Need, Seat, Time, Value, Way, span};
use super::graph::{BlockId, Graph};

/// Some instructions need these.
pub const SPECIAL: Registers = Registers::of(&[0, 1, 2]);

const HALVING: Time = 32;
/// The distance of a value that lives, and that no register is of use to.
pub const FAR: Time = 100 * HALVING;
/// How long a call counts as. Few registers outlast it.
const CALL: Time = 2 * HALVING;
/// An edge out of a loop counts as so much less likely than it is, since a load there is made only once.
const LEAVING: f32 = 1.0 / 8.0;
/// What a register is worth to an operand that could be in memory, against one that could not.
const SPARED_ACCESS: f32 = 0.2;

/// The bits of a float are close to its logarithm.
const UNIT: u32 = (1 << 23) / HALVING;

pub fn urgency(distance: Time) -> f32 {
    f32::from_bits(1f32.to_bits() - distance.min(FAR) * UNIT)
}

pub fn distance(urgency: f32) -> Time {
    (1f32.to_bits().saturating_sub(urgency.to_bits()) / UNIT).min(FAR)
}

/// The weight of an operation on the clock of its block.
pub fn duration(clobbers: Registers) -> Time {
    if clobbers.count() > 2 { CALL } else { 1 }
}

#[derive(Clone, Copy)]
struct Future {
    next: Time,
    /// Summed over the edges, at the end of a block.
    urgency: f32,
    /// What the block does after its last use.
    hazards: Hazards,
}

/// Counts the operations that take registers from other values.
#[derive(Clone, Copy, Default)]
struct Hazards {
    calls: u32,
    /// The others, by the number of the register.
    claims: [u32; 3],
}

impl Future {
    /// Notes what a value outlives, if it starts to live before these hazards.
    fn note(self, hazards: Hazards, facts: &mut Facts) {
        if self.next != NEVER {
            facts.crosses_call |= self.hazards.calls != hazards.calls;
            let is_claimed = |it: &Register| self.hazards.claims[it.index()] != hazards.claims[it.index()];
            SPECIAL.iter().filter(is_claimed).for_each(|it| facts.threats |= it);
        }
    }
}

pub fn run(graph: &Graph, code: &mut Code) {
    code.lives.iter_mut().for_each(|live| live.next = FAR);
    let dead = Future { next: NEVER, urgency: 0.0, hazards: Hazards::default() };
    let mut futures: PrimaryMap<Value, Future> = code.values.keys().map(|_| dead).collect();
    for _ in 0..if graph.has_loops { 2 } else { 1 } {
        for &block in graph.order.iter().rev() {
            let end = code.operations(block).iter().map(|it| duration(it.clobbers)).sum();
            at_end(graph, code, block, end, &mut futures);
            let hazards = backwards(graph, code, block, end, &mut futures);
            for live in &mut code.lives[span(&code.bodies[block].lives)] {
                let future = std::mem::replace(&mut futures[live.value], dead);
                live.next = if future.next == NEVER { NEVER } else { future.next.min(FAR) };
                future.note(hazards, &mut code.values[live.value]);
            }
        }
    }
}

fn at_end(
    graph: &Graph,
    code: &mut Code,
    block: BlockId,
    end: Time,
    futures: &mut PrimaryMap<Value, Future>,
) {
    for id in graph.outgoing(block) {
        let edge = graph.edges[id];
        let chance = if edge.leaves_loop { edge.chance * LEAVING } else { edge.chance };
        for (live, value) in code.arrivals(id, edge.to).filter(|&(_, value)| code.is_tracked(value)) {
            let sum = futures[value].urgency + chance * urgency(live.next).max(f32::EPSILON * f32::EPSILON);
            futures[value] = Future { next: end + distance(sum), urgency: sum, hazards: Hazards::default() };
        }
        let first = code.first_arguments[id] as usize;
        for position in 0..code.bodies[edge.to].parameters as usize {
            let (argument, parameter) =
                (code.arguments[first + position], code.lives(edge.to)[position].value);
            if code.values[argument].kind == Kind::Computed {
                code.values[argument].heir.get_or_insert(parameter);
            }
        }
    }
}

/// Gives the hazards of the block, unless it is rare.
fn backwards(
    graph: &Graph,
    code: &mut Code,
    block: BlockId,
    mut now: Time,
    futures: &mut PrimaryMap<Value, Future>,
) -> Hazards {
    let Code { operations, operands, values, bodies, .. } = code;
    let around = graph.blocks[block].header.map_or(1.0, |header| graph.blocks[header].frequency);
    let (mut hazards, is_common) = (Hazards::default(), graph.blocks[block].frequency > around / 16.0);
    for operation in operations[span(&bodies[block].operations)].iter_mut().rev() {
        now -= duration(operation.clobbers);
        let operands = &mut operands[span(&operation.operands)];
        operands.iter_mut().for_each(|operand| operand.next = futures[operand.value].next);
        if operation.is_pure && operands.iter().all(|it| it.need != Need::Written || it.next == NEVER) {
            operation.way = Way::Neither;
        }
        if operation.way == Way::Neither {
            continue;
        }
        for result in operands.iter().filter(|it| it.need == Need::Written) {
            let future = std::mem::replace(
                &mut futures[result.value],
                Future { next: NEVER, urgency: 0.0, hazards: Hazards::default() },
            );
            future.note(hazards, &mut values[result.value]);
        }
        if is_common && duration(operation.clobbers) == CALL {
            hazards.calls += 1;
        } else if is_common {
            let fixed = operands.iter().map(|it| if let Seat::Fixed(it) = it.seat { Some(it) } else { None });
            let claimed = fixed.fold(operation.clobbers, |all, it| all | it) & SPECIAL;
            claimed.iter().for_each(|it| hazards.claims[it.index()] += 1);
        }
        for (position, operand) in operands.iter().enumerate().filter(|(_, it)| it.need != Need::Written) {
            let (facts, future) = (&mut values[operand.value], &mut futures[operand.value]);
            if matches!(facts.kind, Kind::Constant(_) | Kind::Context) {
                continue;
            }
            let is_last = operand.next == NEVER;
            if is_last {
                *future = Future { next: now + FAR, urgency: 0.0, hazards };
            }
            match (operand.seat, operand.need) {
                _ if operation.way == Way::Cold => continue,
                (Seat::Fixed(register), _) => facts.wish = Some(register),
                (_, Need::Tied) if is_last && facts.kind == Kind::Computed => {
                    facts.heir = Some(operands[position + 1].value)
                }
                _ => {}
            }
            let is_spared = matches!(operand.need, Need::Either | Need::Any);
            let wait = if is_spared {
                distance(SPARED_ACCESS + (1.0 - SPARED_ACCESS) * urgency(future.next - now))
            } else {
                0
            };
            future.next = future.next.min(now + wait);
        }
    }
    hazards
}
