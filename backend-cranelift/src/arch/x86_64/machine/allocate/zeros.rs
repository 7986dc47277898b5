//! Counts trailing zeros with one instruction on every processor.
//!
//! For the baseline, Cranelift takes `bsf`, which is slow on some, and then the width in case all bits are zero. With a prefix it
//! is `tzcnt` where that exists. Elsewhere it stays `bsf`, which leaves its destination alone then, so that starts as the width.

use super::super::instruction::{Field, Form, Instruction, Link, Other};
use super::super::{Machine, decode};
use super::code::{Code, Kind, Need, Operand, Seat, Way};

const REPEAT: u8 = 0xf3;
const BSF: u8 = 0xbc;
const CMOVE: u8 = 0x44;

/// It adds the instructions that it makes to those of the machine.
pub fn run(machine: &mut Machine, code: &mut Code) {
    for at in 0..code.operations.len() {
        let Instruction { start, len, .. } = machine.instructions[code.operations[at].at as usize];
        // Cranelift's own `tzcnt` has no use for what its destination held.
        if let [REPEAT, 0x40..0x50, 0x0f, BSF, ..] | [REPEAT, 0x0f, BSF, ..] =
            machine.bytes[start as usize..][..len.into()]
        {
            code.operands[code.operations[at].operands.start as usize].value = code.add(Kind::Constant(0), 0);
        }
        merge(machine, code, at);
    }
}

/// The width in bits of an instruction on registers, if it has this opcode of two bytes and no old prefix.
fn width(machine: &Machine, instruction: &Instruction, opcode: u8) -> Option<u8> {
    let Form::Other(Other { is_pure: true, .. }) = instruction.form else { return None };
    match machine.bytes[instruction.start as usize..][..instruction.len.into()] {
        [0x48..0x50, 0x0f, own, ..] if own == opcode => Some(64),
        [0x40..0x48, 0x0f, own, ..] | [0x0f, own, ..] if own == opcode => Some(32),
        _ => None,
    }
}

/// Merges the choice at this position into the search before it.
fn merge(machine: &mut Machine, code: &mut Code, at: usize) -> Option<()> {
    let [search, choice] = [at.checked_sub(1)?, at].map(|at| &code.operations[at]);
    let [searching, choosing] = [search, choice].map(|it| &machine.instructions[it.at as usize]);
    let bits = width(machine, searching, BSF).filter(|_| width(machine, choosing, CMOVE).is_some())?;
    let (&[found, ref source @ ..], &[kept, result, ref other @ ..]) =
        (code.operands(search), code.operands(choice))
    else {
        return None;
    };
    let fallback = match (other, choosing.link) {
        (&[constant], Link::None) if let Kind::Constant(constant) = code.values[constant.value].kind => {
            constant
        }
        ([], Link::Data(origin)) => i32::from_le_bytes(*machine.bytes.get(origin as usize..)?.first_chunk()?),
        _ => return None,
    };
    (kept.value == found.value && fallback == i32::from(bits) && choice.way == Way::Both).then_some(())?;

    let (old, start, source) = (*searching, machine.bytes.len() as u32, source.to_vec());
    machine.bytes.push(REPEAT);
    machine.bytes.extend_from_within(old.start as usize..old.start as usize + usize::from(old.len));
    let new = decode::instruction(&machine.bytes, start).filter(|it| it.link == Link::None)?;
    let value = code.add(Kind::Constant(fallback), 7);
    let start = Operand { value, seat: Seat::Field(Field::First), need: Need::Tied, next: 0 };
    let new = Instruction { origin: old.origin, role: old.role, ..new };
    code.replace(at - 1, machine, new, &[vec![start, result], source].concat());
    code.values[result.value].width = 7;
    (code.operations[at - 1].is_pure, code.operations[at].way) = (true, Way::Neither);
    Some(())
}
