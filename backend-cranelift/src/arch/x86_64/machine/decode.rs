//! Bytes to instructions, for those that Cranelift emits.
//!
//! A general decoder takes longer to set up than a small program takes to compile. Our tests compare each instruction with one:
//! see `verify.rs`.

use super::instruction::{Address, Binary, Effects, Form, Instruction, Link, Memory, Operand, Operator};
use super::register::{Register, Registers};

const ARITHMETIC: [Operator; 8] = {
    use Operator::*;
    [Add, Or, AddWithCarry, SubtractWithBorrow, And, Subtract, Xor, Compare]
};

/// The instruction at an offset. A jump has the offset of its target for a label, and a call or return reads all.
pub fn instruction(bytes: &[u8], start: u32) -> Option<Instruction> {
    let mut reader = Reader { bytes, at: start as usize, rex: 0, is_narrow: false, relative: None };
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
    at: usize,
    /// The bits W, R, X and B, from whichever prefix has them.
    rex: u8,
    is_narrow: bool,
    /// Where a distance from the code stands, and that distance.
    relative: Option<(usize, i32)>,
}

type Decoded = Option<(Form, Effects)>;

fn binary(operator: Operator, size: u8, to: Operand, from: Operand) -> Decoded {
    let binary = Binary { operator, size, to, from };
    Some((Form::Binary(binary), binary.effects()))
}

/// What may read and write these registers, that operand and the flags.
fn general(registers: Registers, operand: Operand) -> Decoded {
    let memory = if operand.address().is_some() { Memory::Writes } else { Memory::None };
    let registers = registers | Registers::FLAGS;
    let (reads, writes) = (registers | operand.registers(), registers | operand.register());
    Some((Form::Other(operand.address()), Effects { reads, writes, memory }))
}

/// What writes only `writes`, from the operand and from `reads`.
fn computation(writes: Registers, reads: Registers, operand: Operand) -> Decoded {
    let memory = if operand.address().is_some() { Memory::Reads } else { Memory::None };
    Some((Form::Computation, Effects { reads: reads | operand.registers(), writes, memory }))
}

/// What changes its operand.
fn update(operand: Operand, reads: Registers, flags: Registers) -> Decoded {
    match operand.register() {
        Some(register) => computation(flags | register, reads, operand),
        None => general(reads, operand),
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
            is_locked |= opcode == 0xf0;
            opcode = self.byte()?;
        }
        if opcode & 0xf0 == 0x40 {
            (self.rex, opcode) = (opcode & 15, self.byte()?);
        }
        let decoded = match opcode {
            0x0f => self.escaped(),
            0x62 | 0xc4 | 0xc5 => self.with_vector_prefix(opcode),
            _ => self.plain(opcode),
        };
        match decoded? {
            (Form::Binary(binary), _) if is_locked => general(binary.from.registers(), binary.to),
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
        let (rax, flags) = (Operand::Register(Register::RAX), Registers::FLAGS);
        let rax_and_rdx = Registers::from(Register::RAX) | Register::RDX;
        match opcode {
            0x00..0x40 => match (ARITHMETIC[usize::from(opcode >> 3)], opcode & 7) {
                (operator, 0..4) => self.directed(operator, size, opcode),
                (operator, 4..6) => binary(operator, size, rax, self.constant(size)?),
                _ => None,
            },
            0x50..0x60 => general(
                Registers::from(self.register(opcode, 0)) | Register::RSP,
                Operand::Memory(Address::at(Register::RSP, 0)),
            ),
            0x63 if self.full_size() == 8 => {
                self.with_register_first(Operator::Extend { signed: true, from: 4 })
            }
            0x69 | 0x6b => {
                let (register, other) = self.operands()?;
                self.number(if opcode == 0x69 { size } else { 1 })?;
                computation(flags | register, (size < 4).then_some(register).into(), other)
            }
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
            0x86 | 0x87 => self.operands().and_then(|(register, other)| general(register.into(), other)),
            0x88..=0x8b => self.directed(Operator::Move, size, opcode),
            0x8d => self.with_register_first(Operator::Address),
            0x98 | 0x99 => general(rax_and_rdx, rax),
            0xa8 | 0xa9 => binary(Operator::Test, size, rax, self.constant(size)?),
            0xb0..0xc0 => {
                let (register, size) =
                    (self.register(opcode, 0), if opcode < 0xb8 { 1 } else { self.full_size() });
                let low = self.constant(size)?;
                if size < 8 {
                    return binary(Operator::Move, size, Operand::Register(register), low);
                }
                computation(register.into(), Registers::NONE, self.constant(4)?)
            }
            0xc0 | 0xc1 | 0xd0..0xd4 => {
                // Cranelift rotates through no carry.
                let (_, operand) = self.operands().filter(|(kind, _)| kind.0 & 6 != 2)?;
                self.at += usize::from(opcode < 0xd0);
                update(operand, (opcode >= 0xd2).then_some(Register::RCX).into(), flags)
            }
            0xc2 => self.number(2).and(leave(Form::Return)),
            0xc3 => leave(Form::Return),
            0xc6 | 0xc7 => binary(Operator::Move, size, self.operands()?.1, self.constant(size)?),
            0xe8 => self.number(4).and(leave(Form::Call)),
            0xe9 => self.jump(None, 4),
            0xeb => self.jump(None, 1),
            0xf6 | 0xf7 => match self.operands()? {
                (Register(0), operand) => binary(Operator::Test, size, operand, self.constant(size)?),
                (Register(2), operand) => update(operand, Registers::NONE, Registers::NONE),
                (Register(3), operand) => update(operand, Registers::NONE, flags),
                (_, operand) => general(rax_and_rdx, operand),
            },
            0xff => match self.operands()? {
                (Register(2), target) => Some((Form::Call, Effects::reading(target.registers()))),
                (Register(4), target) => Some((Form::ComputedJump, Effects::reading(target.registers()))),
                _ => None,
            },
            _ => None,
        }
    }

    fn escaped(&mut self) -> Decoded {
        let (opcode, flags) = (self.byte()?, Registers::FLAGS);
        match opcode {
            0x0b => Some((Form::End, Effects::NONE)),
            0x38 | 0x3a => self.vector(if opcode == 0x38 { 2 } else { 3 }, None),
            0x40..0x50 => self
                .operands()
                .and_then(|(register, other)| computation(register.into(), flags | register, other)),
            0x80..0x90 => self.jump(Some(opcode & 15), 4),
            0x90..0xa0 => {
                let register = self.operands()?.1.register()?;
                computation(register.into(), flags, Operand::Register(register))
            }
            0xae => {
                self.operands().and(general(Registers::NONE, Operand::Memory(Address::at(Register::RSP, 0))))
            }
            0xaf => self.with_register_first(Operator::Multiply),
            0xb6 | 0xb7 | 0xbe | 0xbf => {
                self.with_register_first(Operator::Extend { signed: opcode >= 0xbe, from: 1 + opcode % 2 })
            }
            // Tests and counts of bits.
            0xa3 | 0xb8 | 0xbc | 0xbd => {
                self.operands().and_then(|(register, other)| general(register.into(), other))
            }
            0xba => {
                let (_, operand) = self.operands()?;
                self.byte().and(general(Registers::NONE, operand))
            }
            // Double shifts, and exchanges.
            0xa4 | 0xa5 | 0xac | 0xad | 0xb0 | 0xb1 | 0xc0 | 0xc1 | 0xc7 => {
                let (register, other) = self.operands()?;
                self.at += usize::from(matches!(opcode, 0xa4 | 0xac));
                general(Registers::RESULTS | Register::RBX | register, other)
            }
            0xc8..0xd0 => {
                update(Operand::Register(self.register(opcode, 0)), Registers::NONE, Registers::NONE)
            }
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
        self.vector(map, Some(Register(!second >> 3 & 15)))
    }

    /// An instruction on vectors or floats, or one of those on integers that lie among them.
    fn vector(&mut self, map: u8, third: Option<Register>) -> Decoded {
        let (opcode, (register, other)) = (self.byte()?, self.operands()?);
        self.at += usize::from(matches!((map, opcode), (1, 0x70..0x74 | 0xc2 | 0xc4..0xc7) | (3, _)));
        let (read, written) = match (map, opcode) {
            (2 | 3, 0xf0..) => return general(Registers::from(register) | third | Register::RDX, other),
            (1, 0x2a | 0x6e | 0xc4) | (2, 0x7a..0x7d) | (3, 0x20 | 0x22) => (other.register(), None),
            (1, 0x2c | 0x2d | 0x50 | 0xc5 | 0xd7) => (None, Some(register)),
            (1, 0x7e) | (3, 0x14..0x18) => (None, other.register()),
            _ => (None, None),
        };
        let compares = matches!((map, opcode), (1, 0x2e | 0x2f) | (2, 0x0e | 0x0f | 0x17));
        let may_store = matches!(
            (map, opcode),
            (1, 0x11 | 0x13 | 0x17 | 0x29 | 0x2b | 0x7e | 0x7f | 0xd6 | 0xe7) | (3, 0x14..0x18)
        );
        let address = other.address();
        let effects = Effects {
            reads: address.map_or(Registers::NONE, Address::registers) | read | written,
            writes: if compares { Registers::FLAGS } else { written.into() },
            memory: address.map_or(Memory::None, |_| if may_store { Memory::Writes } else { Memory::Reads }),
        };
        Some((Form::Other(address), effects))
    }
}
