//! Spares the registers of values that are used once: a load becomes an operand in memory, and what only a cold way needs is left to it.

use cranelift_codegen::entity::EntityRef;

use super::super::Machine;
use super::super::instruction::{Binary, Effects, Field, Instruction, Link, Memory, Operator};
use super::super::register::Registers;
use super::code::{Code, Freedom, Kind, Need, Operand, Operation, Seat, Value, Way, span};
use super::graph::Graph;

/// How many operations may compute one operand of a cold call.
const COLD_OPERATIONS: usize = 3;

/// It adds the instructions that it makes to those of the machine.
pub fn run(machine: &mut Machine, graph: &Graph, code: &mut Code, uses: &[u8]) {
    for &block in &graph.order {
        let operations = span(&code.bodies[block].operations);
        for load in operations.clone() {
            fold(machine, code, uses, load..operations.end);
        }
    }
    sink(machine, graph, code, uses);
}

/// Merges the first of these operations, if it is a load, into its use.
fn fold(
    machine: &mut Machine,
    code: &mut Code,
    uses: &[u8],
    operations: std::ops::Range<usize>,
) -> Option<()> {
    /// How many operations may lie between the two.
    const REACH: usize = 4;
    let load = Some(&code.operations[operations.start]).filter(|it| it.is_pure && it.way == Way::Both)?;
    let loading = machine.instructions[load.at as usize];
    let source = loading.binary().filter(|it| {
        matches!(it.operator, Operator::Move | Operator::Extend { signed: false, .. })
            && it.size >= 4
            && loading.accesses_memory()
    })?;
    let (loaded, address) = code.operands(load).split_first()?;
    (uses[loaded.value.index()] == 1).then_some(())?;
    let is_user = |operation: &Operation| code.operands(operation).iter().any(|it| it.value == loaded.value);
    let is_in_the_way = |operation: &Operation| {
        operation.way != Way::Neither
            && (!operation.is_pure || machine.instructions[operation.at as usize].accesses_memory())
    };
    let at = operations
        .clone()
        .skip(1)
        .take(REACH)
        .find(|&at| is_user(&code.operations[at]) || is_in_the_way(&code.operations[at]))?;
    let (user, using) = (&code.operations[at], machine.instructions[code.operations[at].at as usize]);
    let mut operands: smallvec::SmallVec<[Operand; 5]> = code.operands(user).into();
    let mut binary = using.binary().filter(|_| user.way == Way::Both && !using.accesses_memory())?;
    // The zeros above what was loaded meet no bit of a mask.
    if binary.operator == Operator::Test
        && binary.size > source.source_size()
        && operands.len() == 2
        && machine.only_asks_for_zero(user.at as usize)
    {
        binary.size = source.source_size();
    }
    (binary.source_size() == source.source_size()).then_some(())?;
    if user.freedom == Freedom::Sum {
        binary = Binary { operator: Operator::Add, from: binary.to, ..binary };
    }
    // The load's register would have taken the result, and now that of the other operand does.
    if let ([first, _, second], Freedom::Commutes | Freedom::Sum) = (&mut operands[..], user.freedom)
        && first.value == loaded.value
        && uses[second.value.index()] == 1
        && code.values[second.value].kind == Kind::Computed
    {
        std::mem::swap(&mut first.value, &mut second.value);
    }
    let seat = operands
        .iter()
        .position(|it| it.value == loaded.value && matches!(it.need, Need::Either | Need::Any))?;
    match operands.remove(seat).seat {
        Seat::Field(Field::First) => binary.to = source.from,
        _ => binary.from = source.from,
    }
    for operand in &mut operands {
        operand.need = match operand.need {
            Need::Any => Need::Stored,
            Need::Either => Need::Register,
            need => need,
        };
    }
    operands.extend_from_slice(address);

    let link = if loading.link == Link::None { using.link } else { loading.link };
    let mut merged = Instruction { link, role: loading.role.max(using.role), ..using };
    merged.rewrite(binary, &mut machine.bytes);
    code.operations[operations.start].way = Way::Neither;
    code.replace(at, machine, merged, &operands);
    Some(())
}

/// Moves each computation whose only use is as the operand of a cold call to that use.
fn sink(machine: &Machine, graph: &Graph, code: &mut Code, uses: &[u8]) {
    /// How many operations may lie between the two.
    const REACH: usize = 64;
    let may_move = |operation: &Operation| {
        let Effects { reads, memory, .. } = machine.instructions[operation.at as usize].effects;
        let is_constant =
            machine.instructions[operation.at as usize].address().is_none_or(|it| it.base.is_none());
        operation.is_pure
            && operation.way == Way::Both
            && operation.freedom != Freedom::Vanishes
            && !reads.meets(Registers::FLAGS)
            && (memory == Memory::None || is_constant)
    };
    for &block in &graph.order {
        let operations = &mut code.operations[span(&code.bodies[block].operations)];
        for end in 0..operations.len() {
            let mut first = end;
            while operations[first].way == Way::Cold && end - first < COLD_OPERATIONS {
                let operands = |operation: &Operation| &code.operands[span(&operation.operands)];
                let is_wanted = |value: Value| {
                    uses[value.index()] == 1
                        && code.values[value].kind == Kind::Computed
                        && operations[first..=end].iter().flat_map(operands).any(|it| it.value == value)
                };
                let is_sunk = |operation: &Operation| {
                    let mut results = operands(operation).iter().filter(|it| it.need == Need::Written);
                    results.next().is_some_and(|it| is_wanted(it.value))
                        && results.next().is_none()
                        && may_move(operation)
                        && operands(operation).iter().all(|it| matches!(it.seat, Seat::Field(_)))
                };
                let Some(found) = (first.saturating_sub(REACH)..first).rfind(|&at| is_sunk(&operations[at]))
                else {
                    break;
                };
                operations[found].way = Way::Cold;
                operations[found..first].rotate_left(1);
                first -= 1;
            }
        }
    }
}
