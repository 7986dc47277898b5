//! Instructions to bytes.

use smallvec::SmallVec;

use super::instruction::{Address, Binary, Encoding, Operand, Operator, Other};
use super::register::Register;

pub const CALL: [u8; 5] = [0xe8, 0, 0, 0, 0];
pub const UNDEFINED: [u8; 2] = [0x0f, 0x0b];
pub const SHORT_JUMP: u8 = 2;

/// The length of a jump that reaches anywhere.
pub fn long_jump(condition: Option<u8>) -> u8 {
    if condition.is_some() { 6 } else { 5 }
}

/// The distance counts from its end.
pub fn jump(condition: Option<u8>, len: u8, distance: i32, out: &mut Vec<u8>) {
    match (condition, len) {
        (_, SHORT_JUMP) => return out.extend([condition.map_or(0xeb, |it| 0x70 | it), distance as u8]),
        (Some(condition), _) => out.extend([0x0f, 0x80 | condition]),
        (None, _) => out.push(0xe9),
    }
    out.extend(distance.to_le_bytes());
}

/// A call of the address in a register, or a jump there.
pub fn computed(target: Register, is_call: bool) -> SmallVec<[u8; 3]> {
    let operands = if is_call { 0xd0 } else { 0xe0 } | target.0 & 7;
    (target.0 >= 8).then_some(0x41).into_iter().chain([0xff, operands]).collect()
}

/// A push of a register, or a pop.
pub fn on_stack(register: Register, pushes: bool) -> SmallVec<[u8; 2]> {
    let opcode = if pushes { 0x50 } else { 0x58 } | register.0 & 7;
    (register.0 >= 8).then_some(0x41).into_iter().chain([opcode]).collect()
}

/// An exchange of two words.
pub fn exchange(first: Register, second: Register) -> [u8; 3] {
    [0x48 | (first.0 >> 3) << 2 | second.0 >> 3, 0x87, 0xc0 | (first.0 & 7) << 3 | second.0 & 7]
}

/// Turns the `movzx` of a byte at the start into a `prefetcht0` of the same address, which is as long.
pub fn turn_into_prefetch(code: &mut [u8]) -> Option<()> {
    let ([0x40..=0x4f, 0x0f, opcode @ 0xb6, operands, ..] | [0x0f, opcode @ 0xb6, operands, ..]) = code
    else {
        return None;
    };
    (*opcode, *operands) = (0x18, *operands & 0b11_000_111 | 0b00_001_000);
    Some(())
}

/// Gives where in the instruction the offset of its address starts.
pub fn binary(Binary { operator, size, to, from }: Binary, out: &mut Vec<u8>) -> u8 {
    let (is_wide, arithmetic) = (u8::from(size != 1), || match operator {
        Operator::Add => 0,
        Operator::Or => 1,
        Operator::AddWithCarry => 2,
        Operator::SubtractWithBorrow => 3,
        Operator::And => 4,
        Operator::Subtract => 5,
        Operator::Xor => 6,
        _ => 7,
    });
    let number = |operand: Operand| operand.register().expect("one operand is a register").0;
    if let (Operator::Move, 4, Operand::Register(to), Operand::Constant(constant)) =
        (operator, size, to, from)
    {
        out.extend(
            (to.0 >= 8).then_some(0x41).into_iter().chain([0xb8 | to.0 & 7]).chain(constant.to_le_bytes()),
        );
        return 0;
    }
    let (mut escape, mut constant_len) = (false, size.min(4));
    let (opcode, register, other) = match (operator, to, from) {
        (Operator::Move, _, Operand::Constant(_)) => (0xc6 | is_wide, 0, to),
        (Operator::Test, _, Operand::Constant(_)) => (0xf6 | is_wide, 0, to),
        (_, _, Operand::Constant(constant)) if size != 1 && i8::try_from(constant).is_ok() => {
            constant_len = 1;
            (0x83, arithmetic(), to)
        }
        (_, _, Operand::Constant(_)) => (0x80 | is_wide, arithmetic(), to),
        (Operator::Move, Operand::Memory(_), _) => (0x88 | is_wide, number(from), to),
        (Operator::Move, ..) => (0x8a | is_wide, number(to), from),
        (Operator::Test, Operand::Memory(_), _) => (0x84 | is_wide, number(from), to),
        (Operator::Test, ..) => (0x84 | is_wide, number(to), from),
        (Operator::Address, ..) => (0x8d, number(to), from),
        (Operator::Extend { from: 4, .. }, ..) => (0x63, number(to), from),
        (Operator::Extend { signed, from: bytes }, ..) => {
            escape = true;
            (0xb6 | u8::from(signed) << 3 | (bytes - 1), number(to), from)
        }
        (Operator::Multiply, ..) => {
            escape = true;
            (0xaf, number(to), from)
        }
        (_, Operand::Memory(_), _) => (arithmetic() << 3 | is_wide, number(from), to),
        _ => (arithmetic() << 3 | 2 | is_wide, number(to), from),
    };

    let start = out.len();
    let (base, index) = other.address().map_or((other.register(), None), |it| (it.base, it.index));
    let high = |register: Option<Register>| register.map_or(0, |it| it.0 >> 3);
    let rex = u8::from(size == 8) << 3 | (register >> 3) << 2 | high(index) << 1 | high(base);
    // Without the prefix, these numbers would be the second bytes of other registers.
    let is_low_byte = |operand: Operand, size| size == 1 && operand.register().is_some_and(|it| it.0 >= 4);
    let has_low_byte =
        is_low_byte(to, size) || is_low_byte(from, Binary { operator, size, to, from }.source_size());
    out.extend((size == 2).then_some(0x66));
    out.extend((rex != 0 || has_low_byte).then_some(0x40 | rex));
    out.extend(escape.then_some(0x0f).into_iter().chain([opcode]));
    let field = match other {
        Operand::Memory(address) => memory(register & 7, address, out) - start,
        _ => {
            out.push(0xc0 | (register & 7) << 3 | number(other) & 7);
            0
        }
    };
    if let Operand::Constant(constant) = from {
        out.extend(&constant.to_le_bytes()[..constant_len.into()]);
    }
    field as u8
}

/// Writes what had the `old` bytes with the operands that it has now. Gives where the offset of its address starts.
pub fn other(other: &mut Other, old: &[u8], out: &mut Vec<u8>) -> u8 {
    let Encoding { prefixes, operands: [start, end], has_bytes } = other.encoding;
    let ([first, second, third], begin) = (other.numbers, out.len());
    let (base, index) = other.address.map_or((Some(second), None), |it| (it.base, it.index));
    let high = |register: Option<Register>| register.map_or(0, |it| it.0 >> 3);
    let extension = (first.0 >> 3) << 2 | high(index) << 1 | high(base);
    let with_third = |byte: u8| byte & 0x87 | (!third.0 & 15) << 3;
    out.extend(&old[..prefixes.into()]);
    let opcode = match &old[prefixes.into()..start.into()] {
        [0xc5, last, opcode @ ..] if extension & 3 == 0 => {
            out.extend([0xc5, with_third(*last) & 0x7f | !extension >> 2 << 7]);
            opcode
        }
        [0xc5, last, opcode @ ..] => {
            out.extend([0xc4, !extension << 5 | 1, with_third(*last) & 0x7f]);
            opcode
        }
        [0xc4, map, last, opcode @ ..] => {
            out.extend([0xc4, !extension << 5 | map & 0x1f, with_third(*last)]);
            opcode
        }
        all => {
            let (wide, opcode) =
                if let [rex @ 0x40..0x50, opcode @ ..] = all { (rex & 8, opcode) } else { (0, all) };
            let has_low_byte = has_bytes
                && other.uses.iter().zip(other.numbers).any(|(usage, it)| usage.is_some() && it.0 >= 4);
            out.extend((wide | extension != 0 || has_low_byte).then_some(0x40 | wide | extension));
            opcode
        }
    };
    out.extend(opcode);
    let (operands, mut field) = (out.len(), begin);
    match other.address {
        Some(address) => field = memory(first.0 & 7, address, out),
        None if start == end => out[operands - 1] = out[operands - 1] & !7 | second.0 & 7,
        None => out.push(0xc0 | (first.0 & 7) << 3 | second.0 & 7),
    }
    other.encoding.operands = [operands, out.len()].map(|at| (at - begin) as u8);
    out.extend(&old[end.into()..]);
    (field - begin) as u8
}

/// Gives where the offset starts.
fn memory(register: u8, Address { base, index, shift, offset }: Address, out: &mut Vec<u8>) -> usize {
    const SCALED: u8 = 4;
    const RELATIVE: u8 = 5;
    let low = base.map_or(RELATIVE, |it| it.0 & 7);
    let (mode, len) = match offset {
        _ if base.is_none() => (0, 4),
        0 if low != RELATIVE => (0, 0),
        -128..=127 => (1, 1),
        _ => (2, 4),
    };
    if index.is_some() || low == SCALED {
        let index = index.unwrap_or(Register::RSP).0 & 7;
        out.extend([mode << 6 | register << 3 | SCALED, shift << 6 | index << 3 | low]);
    } else {
        out.push(mode << 6 | register << 3 | low);
    }
    out.extend(&offset.to_le_bytes()[..len]);
    out.len() - len
}
