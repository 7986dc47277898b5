//! Bytes to instructions, for those that Cranelift emits.
//!
//! A general decoder takes longer to set up than a small program takes to compile. Our tests compare each instruction with one:
//! see `verify.rs`.

use super::instruction::Use::{self, Read, Update, Write};
use super::instruction::{
    Address, Binary, Effects, Encoding, Form, Instruction, Link, Memory, Operand, Operator, Other,
};
use super::register::{Register, Registers};

const ARITHMETIC: [Operator; 8] = {
    use Operator::*;
    [Add, Or, AddWithCarry, SubtractWithBorrow, And, Subtract, Xor, Compare]
};

/// The instruction at an offset. A jump has the offset of its target for a label, and a call or return reads all.
pub fn instruction(bytes: &[u8], start: u32) -> Option<Instruction> {
    let (first, encoding) = (start as usize, Encoding::default());
    let mut reader = Reader {
        bytes,
        first,
        at: first,
        rex: 0,
        is_narrow: false,
        repeats: false,
        encoding,
        relative: None,
    };
    let (form, effects) = reader.any()?;
    let mut instruction = Instruction::new(form, effects, start);
    instruction.len = (reader.at - start as usize) as u8;
    if let Some((field, distance)) = reader.relative {
        instruction.field = (field - start as usize) as u8;
        instruction.link = Link::Data((reader.at as u32).wrapping_add_signed(distance));
    }
    #[cfg(all(debug_assertions, any(test, feature = "verify")))]
    super::verify::compare(bytes, &instruction);
    Some(instruction)
}

struct Reader<'a> {
    bytes: &'a [u8],
    first: usize,
    at: usize,
    /// The bits W, R, X and B, from whichever prefix has them.
    rex: u8,
    is_narrow: bool,
    /// Whether it has the prefix `f3`, or the bits that stand for that.
    repeats: bool,
    encoding: Encoding,
    /// Where a distance from the code stands, and that distance.
    relative: Option<(usize, i32)>,
}

type Decoded = Option<(Form, Effects)>;

fn binary(operator: Operator, size: u8, to: Operand, from: Operand) -> Decoded {
    let binary = Binary { operator, size, to, from };
    Some((Form::Binary(binary), binary.effects()))
}

const NONE: Registers = Registers::NONE;
const FLAGS: Registers = Registers::FLAGS;
const RAX: Registers = Registers::of(&[0]);
const RDX: Registers = Registers::of(&[2]);
const RAX_AND_RDX: Registers = Registers::of(&[0, 2]);

impl Other {
    fn reading(self, reads: Registers) -> Self {
        Other { implied: Effects { reads: self.implied.reads | reads, ..self.implied }, ..self }
    }

    fn writing(self, writes: Registers) -> Self {
        Other { implied: Effects { writes: self.implied.writes | writes, ..self.implied }, ..self }
    }

    /// Its results have this size.
    fn sized(self, size: u8) -> Self {
        Other { width: if size == 4 { 32 } else { 64 }, ..self }
    }

    fn impure(self) -> Self {
        Other { is_pure: false, ..self }
    }

    fn on_bytes(self, has_bytes: bool) -> Self {
        Other { encoding: Encoding { has_bytes, ..self.encoding }, ..self }
    }

    fn decoded(self) -> Decoded {
        Some((Form::Other(self), self.effects()))
    }
}

fn leave(form: Form) -> Decoded {
    Some((form, Effects::reading(Registers::GENERAL)))
}

impl Reader<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.at += 1;
        self.bytes.get(self.at - 1).copied()
    }

    /// A signed number of so many bytes, or of four if that is fewer.
    fn number(&mut self, size: u8) -> Option<i32> {
        let rest = self.bytes.get(self.at..)?;
        self.at += usize::from(size.min(4));
        Some(match size {
            1 => (*rest.first()? as i8).into(),
            2 => i16::from_le_bytes(*rest.first_chunk()?).into(),
            _ => i32::from_le_bytes(*rest.first_chunk()?),
        })
    }

    fn constant(&mut self, size: u8) -> Option<Operand> {
        self.number(size).map(Operand::Constant)
    }

    /// Three bits, under the one that the prefix has at this position.
    fn register(&self, bits: u8, position: u8) -> Register {
        Register(bits & 7 | (self.rex >> position & 1) << 3)
    }

    /// The two operands that the next bytes name.
    fn operands(&mut self) -> Option<(Register, Operand)> {
        let (start, operands) = (self.so_far(), self.register_and_other());
        self.encoding.operands = [start, self.so_far()];
        operands
    }

    fn so_far(&self) -> u8 {
        (self.at - self.first) as u8
    }

    /// An instruction with these operands. Each has its use, if it is a general register or memory.
    fn other(
        &self,
        (register, operand): (Register, Operand),
        first: Option<Use>,
        second: Option<Use>,
    ) -> Other {
        let memory = match (operand, second) {
            (Operand::Memory(_), Some(Write | Update)) => Memory::Writes,
            (Operand::Memory(_), _) => Memory::Reads,
            _ => Memory::None,
        };
        Other {
            numbers: [register, operand.register().unwrap_or(Register::RAX), Register::RAX],
            uses: [first, operand.register().and(second), None],
            address: operand.address(),
            implied: Effects { memory, ..Effects::NONE },
            is_pure: true,
            width: 64,
            takes_memory: second == Some(Read),
            encoding: self.encoding,
        }
    }

    /// The same for the operands that come next, and so many bytes after them.
    fn next(&mut self, first: Option<Use>, second: Use, skipped: u8) -> Option<Other> {
        let operands = self.operands()?;
        self.at += usize::from(skipped);
        Some(self.other(operands, first, Some(second)))
    }

    fn in_opcode(&mut self, opcode: u8, usage: Use) -> Other {
        self.encoding.operands = [self.so_far(); 2];
        self.other((Register::RAX, Operand::Register(self.register(opcode, 0))), None, Some(usage))
    }

    fn without_fields(&self, memory: Memory) -> Other {
        let other = self.other((Register::RAX, Operand::Constant(0)), None, None);
        Other { implied: Effects { memory, ..Effects::NONE }, ..other }
    }

    fn register_and_other(&mut self) -> Option<(Register, Operand)> {
        let byte = self.byte()?;
        let (mode, register) = (byte >> 6, self.register(byte >> 3, 2));
        let mut address = Address::at(self.register(byte, 0), 0);
        match (mode, byte & 7) {
            (3, _) => return Some((register, Operand::Register(self.register(byte, 0)))),
            (0, 5) => {
                self.relative = Some((self.at, self.number(4)?));
                address.base = None;
            }
            (_, 4) => {
                // Cranelift has no address without a base.
                let scaled = self.byte().filter(|scaled| mode != 0 || scaled & 7 != 5)?;
                address.base = Some(self.register(scaled, 0));
                address.index = Some(self.register(scaled >> 3, 1)).filter(|&it| it != Register::RSP);
                address.shift = scaled >> 6;
            }
            _ => {}
        }
        if mode != 0 {
            address.offset = self.number(if mode == 1 { 1 } else { 4 })?;
        }
        Some((register, Operand::Memory(address)))
    }

    fn jump(&mut self, condition: Option<u8>, size: u8) -> Decoded {
        let distance = self.number(size)?;
        let reads = if condition.is_some() { Registers::FLAGS } else { Registers::NONE };
        Some((Form::Jump(condition, (self.at as u32).wrapping_add_signed(distance)), Effects::reading(reads)))
    }

    fn any(&mut self) -> Decoded {
        let (mut opcode, mut is_locked) = (self.byte()?, false);
        while let 0x66 | 0xf0 | 0xf2 | 0xf3 = opcode {
            self.is_narrow |= opcode == 0x66;
            self.repeats |= opcode == 0xf3;
            is_locked |= opcode == 0xf0;
            opcode = self.byte()?;
        }
        self.encoding.prefixes = self.so_far() - 1;
        if opcode & 0xf0 == 0x40 {
            (self.rex, opcode) = (opcode & 15, self.byte()?);
        }
        let decoded = match opcode {
            0x0f => self.escaped(),
            0x62 | 0xc4 | 0xc5 => self.with_vector_prefix(opcode),
            _ => self.plain(opcode),
        };
        match decoded? {
            (Form::Binary(Binary { size, to, from, .. }), _) if is_locked => {
                let digit =
                    self.register(self.bytes[self.first + usize::from(self.encoding.operands[0])] >> 3, 2);
                let other = self.other((digit, to), from.register().map(|_| Read), Some(Update));
                other.writing(FLAGS).on_bytes(size == 1).decoded()
            }
            decoded => Some(decoded),
        }
    }

    fn full_size(&self) -> u8 {
        match (self.rex & 8, self.is_narrow) {
            (0, true) => 2,
            (0, false) => 4,
            _ => 8,
        }
    }

    /// For an opcode whose second bit says that the register is the destination.
    fn directed(&mut self, operator: Operator, size: u8, opcode: u8) -> Decoded {
        let (register, other) = self.operands()?;
        let register = Operand::Register(register);
        if opcode & 2 == 0 {
            binary(operator, size, other, register)
        } else {
            binary(operator, size, register, other)
        }
    }

    fn with_register_first(&mut self, operator: Operator) -> Decoded {
        self.directed(operator, self.full_size(), 2)
    }

    fn plain(&mut self, opcode: u8) -> Decoded {
        let size = if opcode & 1 == 0 { 1 } else { self.full_size() };
        let rax = Operand::Register(Register::RAX);
        match opcode {
            0x00..0x40 => match (ARITHMETIC[usize::from(opcode >> 3)], opcode & 7) {
                (operator, 0..4) => self.directed(operator, size, opcode),
                (operator, 4..6) => binary(operator, size, rax, self.constant(size)?),
                _ => None,
            },
            0x50..0x60 => {
                let (named, stack) = (Registers::from(self.register(opcode, 0)), Register::RSP.into());
                let other = self.without_fields(Memory::Writes).reading(stack).writing(stack);
                if opcode < 0x58 { other.reading(named) } else { other.writing(named) }.decoded()
            }
            0x63 if self.full_size() == 8 => {
                self.with_register_first(Operator::Extend { signed: true, from: 4 })
            }
            0x69 | 0x6b => self
                .next(Some(Write), Read, if opcode == 0x69 { size.min(4) } else { 1 })?
                .writing(FLAGS)
                .sized(size)
                .decoded(),
            0x70..0x80 => self.jump(Some(opcode & 15), 1),
            0x80 | 0x81 | 0x83 => {
                let (operator, to) = self.operands()?;
                binary(
                    ARITHMETIC[operator.index() & 7],
                    size,
                    to,
                    self.constant(if opcode == 0x81 { size } else { 1 })?,
                )
            }
            0x84 | 0x85 => self.directed(Operator::Test, size, opcode),
            0x86 | 0x87 => self.next(Some(Update), Update, 0)?.on_bytes(size == 1).impure().decoded(),
            0x88..=0x8b => self.directed(Operator::Move, size, opcode),
            0x8d => self.with_register_first(Operator::Address),
            0x98 | 0x99 => self
                .without_fields(Memory::None)
                .reading(RAX)
                .writing(if opcode == 0x98 { RAX } else { RDX })
                .decoded(),
            0xa8 | 0xa9 => binary(Operator::Test, size, rax, self.constant(size)?),
            0xb0..0xc0 => {
                let size = if opcode < 0xb8 { 1 } else { self.full_size() };
                if size < 8 {
                    return binary(
                        Operator::Move,
                        size,
                        Operand::Register(self.register(opcode, 0)),
                        self.constant(size)?,
                    );
                }
                let other = self.in_opcode(opcode, Write);
                self.at += 8;
                other.decoded()
            }
            0xc0 | 0xc1 | 0xd0..0xd4 => {
                // Cranelift rotates through no carry.
                let shift =
                    self.next(None, Update, (opcode < 0xd0).into()).filter(|it| it.numbers[0].0 & 6 != 2)?;
                let count = (opcode >= 0xd2).then_some(Register::RCX);
                let mut shift = shift.reading(count.into()).writing(FLAGS).sized(size).on_bytes(size == 1);
                if let (5, 0xc1, 4..) = (shift.numbers[0].0 & 7, opcode, size) {
                    shift.width -= self.bytes.get(self.at - 1)? % shift.width;
                }
                shift.decoded()
            }
            0xc2 => self.number(2).and(leave(Form::Return)),
            0xc3 => leave(Form::Return),
            0xc6 | 0xc7 => binary(Operator::Move, size, self.operands()?.1, self.constant(size)?),
            0xe8 => self.number(4).and(leave(Form::Call(None))),
            0xe9 => self.jump(None, 4),
            0xeb => self.jump(None, 1),
            0xf6 | 0xf7 => {
                let (operands, product) = (self.operands()?, if size == 1 { RAX } else { RAX_AND_RDX });
                let other = |usage| self.other(operands, None, Some(usage)).on_bytes(size == 1);
                match operands.0.0 & 7 {
                    0 => binary(Operator::Test, size, operands.1, self.constant(size)?),
                    2 => other(Update).decoded(),
                    3 => other(Update).writing(FLAGS).decoded(),
                    4 | 5 => other(Read).reading(RAX).writing(product | FLAGS).decoded(),
                    _ => other(Read).reading(product).writing(product | FLAGS).impure().decoded(),
                }
            }
            0xff => match self.operands()? {
                (Register(2), Operand::Register(target)) => {
                    Some((Form::Call(Some(target)), Effects::reading(target.into())))
                }
                (Register(4), Operand::Register(target)) => {
                    Some((Form::ComputedJump(target), Effects::reading(target.into())))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn escaped(&mut self) -> Decoded {
        let opcode = self.byte()?;
        let on_bytes = opcode & 1 == 0;
        match opcode {
            0x0b => Some((Form::End, Effects::NONE)),
            0x18 => self.next(None, Read, 0)?.impure().decoded(),
            0x38 | 0x3a => self.vector(if opcode == 0x38 { 2 } else { 3 }, None),
            0x40..0x50 => self.next(Some(Update), Read, 0)?.reading(FLAGS).sized(self.full_size()).decoded(),
            0x80..0x90 => self.jump(Some(opcode & 15), 4),
            0x90..0xa0 => self.next(None, Write, 0)?.reading(FLAGS).on_bytes(true).decoded(),
            0xae => self.byte().and(self.without_fields(Memory::Writes).decoded()),
            0xaf => self.with_register_first(Operator::Multiply),
            0xb6 | 0xb7 | 0xbe | 0xbf => {
                self.with_register_first(Operator::Extend { signed: opcode >= 0xbe, from: 1 + opcode % 2 })
            }
            // Tests and counts of bits.
            0xa3 => Other { takes_memory: false, ..self.next(Some(Read), Read, 0)? }.writing(FLAGS).decoded(),
            0xba => self.next(None, Read, 1).filter(|it| it.numbers[0].0 == 4)?.writing(FLAGS).decoded(),
            // Without `tzcnt`, a processor may leave the destination as it is.
            0xbc if self.repeats => self.next(Some(Update), Read, 0)?.writing(FLAGS).decoded(),
            0xb8 | 0xbc | 0xbd => self.next(Some(Write), Read, 0)?.writing(FLAGS).decoded(),
            // Double shifts.
            0xa4 | 0xac => self.next(Some(Read), Update, 1)?.writing(FLAGS).decoded(),
            0xa5 | 0xad => {
                self.next(Some(Read), Update, 0)?.reading(Register::RCX.into()).writing(FLAGS).decoded()
            }
            // Exchanges.
            0xb0 | 0xb1 => self
                .next(Some(Read), Update, 0)?
                .reading(RAX)
                .writing(RAX | FLAGS)
                .on_bytes(on_bytes)
                .decoded(),
            0xc0 | 0xc1 => self.next(Some(Update), Update, 0)?.writing(FLAGS).on_bytes(on_bytes).decoded(),
            0xc7 => {
                let pairs = RAX_AND_RDX | Register::RBX | Register::RCX;
                self.next(None, Update, 0)?.reading(pairs).writing(RAX_AND_RDX | FLAGS).decoded()
            }
            0xc8..0xd0 => self.in_opcode(opcode, Update).decoded(),
            0x10..0x18 | 0x28..0x30 | 0x50..0x77 | 0x7c..0x80 | 0xc2 | 0xc4..0xc7 | 0xd0.. => {
                self.at -= 1;
                self.vector(1, None)
            }
            _ => None,
        }
    }

    fn with_vector_prefix(&mut self, prefix: u8) -> Decoded {
        let first = self.byte()?;
        let (map, second) = if prefix == 0xc5 { (1, first & 0x7f) } else { (first & 7, self.byte()?) };
        self.rex = second >> 7 << 3 | !first >> 5 & if prefix == 0xc5 { 4 } else { 7 };
        self.at += usize::from(prefix == 0x62);
        self.repeats = second & 3 == 2;
        let third = Register(!second >> 3 & 15);
        match self.vector(map, Some((third, second & 3 != 0)))? {
            // The longest prefix scales the offset of an address, so its operands stay as they are.
            (Form::Other(other), implied) if prefix == 0x62 => {
                Other { uses: [None; 3], address: None, implied, ..other }.decoded()
            }
            decoded => Some(decoded),
        }
    }

    /// An instruction on vectors or floats, or one of those on integers that lie among them. A vector prefix has a third field,
    /// and may stand for an old prefix too.
    fn vector(&mut self, map: u8, prefix: Option<(Register, bool)>) -> Decoded {
        let (opcode, operands) = (self.byte()?, self.operands()?);
        self.at += usize::from(matches!((map, opcode), (1, 0x70..0x74 | 0xc2 | 0xc4..0xc7) | (3, _)));
        let with_third = |mut other: Other, usage| {
            (other.numbers[2], other.uses[2]) = (prefix.map_or(Register::RAX, |(third, _)| third), usage);
            other
        };
        if matches!((map, opcode), (2 | 3, 0xf0..)) {
            let integer = |first, third| with_third(self.other(operands, first, Some(Read)), third);
            return match (opcode, prefix?.1) {
                (0xf0, _) => integer(Some(Write), None),
                (0xf3, _) => integer(None, Some(Write)).writing(FLAGS),
                (0xf6, _) => integer(Some(Write), Some(Write)).reading(RDX),
                (_, true) => integer(Some(Write), Some(Read)),
                (_, false) => integer(Some(Write), Some(Read)).writing(FLAGS),
            }
            .decoded();
        }
        let is_stored = operands.1.address().is_some()
            && matches!((map, opcode), (1, 0x11 | 0x13 | 0x17 | 0x29 | 0x2b | 0x7f | 0xd6 | 0xe7));
        let (first, second) = match (map, opcode) {
            (1, 0x2a | 0x6e | 0xc4) | (2, 0x7a..0x7d) | (3, 0x20 | 0x22) => (None, Some(Read)),
            (1, 0x2c | 0x2d | 0x50 | 0xc5 | 0xd7) => (Some(Write), None),
            (1, 0x7e) if self.repeats => (None, None),
            (1, 0x7e) | (3, 0x14..0x18) => (None, Some(Write)),
            _ => (None, is_stored.then_some(Write)),
        };
        let compares = matches!((map, opcode), (1, 0x2e | 0x2f) | (2, 0x0e | 0x0f | 0x17));
        let other = Other { takes_memory: false, ..with_third(self.other(operands, first, second), None) };
        other.writing(if compares { FLAGS } else { NONE }).impure().decoded()
    }
}
