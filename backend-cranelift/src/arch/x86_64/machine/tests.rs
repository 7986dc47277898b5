//! Runs random functions on the processor, as they were written and as they are finished.

use fastrand::Rng;

use super::instruction::condition::{EQUAL, UNEQUAL};
use super::instruction::{Address, Binary, Effects, Form, Instruction, Label, Memory, Operand, Operator};
use super::register::{Register, Registers};
use super::{Frame, Machine, Manner, decode, encode};

/// More than a loop leaves free.
const NUMBERS: [Register; 10] = [
    Register::RAX,
    Register::RCX,
    Register::RDX,
    Register::RBX,
    Register(6),
    Register(7),
    Register(8),
    Register(9),
    Register(10),
    Register(11),
];
/// It leads to the function's [`Words`].
const ARGUMENT: Register = Register(12);
const TURNS: Register = Register(13);
/// It leads into those words, or into the frame.
const POINTER: Register = Register(14);
const SAVED: [Register; 4] = [Register::RBX, ARGUMENT, TURNS, POINTER];
/// The bytes of its stack slots, of the words above them that hold values, and of the whole frame.
const OWN: i32 = 32;
const SPILLED: i32 = 64;
const FRAME: i32 = OWN + SPILLED + 8 * SAVED.len() as i32;

type Words = [u64; 26];

fn random_binary(
    rng: &mut Rng,
    register: fn(&mut Rng) -> Register,
    address: fn(&mut Rng) -> Address,
) -> Binary {
    use Operator::*;
    let (size, wide) = ([1, 2, 4, 4, 8, 8, 8, 8][rng.usize(..8)], [4, 8][rng.usize(..2)]);
    let [to, from] = [(); 2].map(|()| Operand::Register(register(rng)));
    let memory = Operand::Memory(address(rng));
    let source = if rng.bool() { from } else { memory };
    let bits = [2, 8, 16, 32][rng.usize(..4)].min(8 * u32::from(size));
    let constant = Operand::Constant(rng.i32(..) >> (32 - bits));
    let operator = match rng.u8(..16) {
        0 => return Binary { operator: Multiply, size: wide, to, from: source },
        1 | 2 => {
            let operator = Extend { signed: rng.bool(), from: rng.u8(1..=2) };
            return Binary { operator, size: wide, to, from: source };
        }
        3 => return Binary { operator: Extend { signed: true, from: 4 }, size: 8, to, from: source },
        4..9 => [Add, Or, And, Subtract, Xor, Compare, Test][rng.usize(..7)],
        _ => Move,
    };
    let (to, from) = match rng.u8(..8) {
        0 => (to, constant),
        1 => (memory, constant),
        2 | 3 => (memory, from),
        _ if operator == Test => (to, to),
        _ => (to, source),
    };
    Binary { operator, size, to, from }
}

fn number(rng: &mut Rng) -> Register {
    NUMBERS[rng.usize(..NUMBERS.len())]
}

/// Sixteen bytes lie behind it.
fn place(rng: &mut Rng, base: Register) -> Address {
    Address::at(base, [0, 0, 8, 8, 16, 4, 9][rng.usize(..7)])
}

fn address(rng: &mut Rng) -> Address {
    match rng.u8(..4) {
        0 => Address::at(POINTER, [0, 8][rng.usize(..2)]),
        1 => place(rng, ARGUMENT),
        _ => place(rng, Register::RSP),
    }
}

/// As in Cranelift's code, the flags are set right before the jump that reads them.
struct Writer {
    rng: Rng,
    instructions: Vec<Instruction>,
    bytes: Vec<u8>,
    names_frame: bool,
}

impl Writer {
    fn function(seed: u64) -> Machine {
        let (rng, names_frame) = (Rng::with_seed(seed), seed.is_multiple_of(4));
        let mut writer = Writer { rng, instructions: Vec::new(), bytes: Vec::new(), names_frame };
        let on_stack = |offset| Operand::Memory(Address::at(Register::RSP, offset));
        let [stack, frame] = [Register::RSP, Register::RBP].map(Operand::Register);
        let saved =
            || SAVED.map(Operand::Register).into_iter().zip((OWN + SPILLED..).step_by(8).map(on_stack));
        writer.raw(&encode::on_stack(Register::RBP, true));
        writer.write(Binary::move_word(frame, stack));
        writer.on_word(Operator::Subtract, Register::RSP, Operand::Constant(FRAME));
        saved().for_each(|(register, slot)| writer.write(Binary::move_word(slot, register)));
        writer.on_word(Operator::Move, ARGUMENT, Operand::Register(Register(7)));
        let homes: Vec<_> =
            (0..OWN + SPILLED).step_by(8).map(on_stack).chain(NUMBERS.map(Operand::Register)).collect();
        let word = |position: usize| Operand::Memory(Address::at(ARGUMENT, 32 + 8 * position as i32));
        homes.iter().enumerate().for_each(|(position, &home)| writer.copy(home, word(position)));
        writer.on_word(Operator::Move, POINTER, Operand::Register(ARGUMENT));
        writer.statements(3, true);
        for (position, &home) in homes.iter().enumerate() {
            (writer.rng.u8(..4) != 0).then(|| writer.copy(word(position), home));
        }
        saved().for_each(|(register, slot)| writer.write(Binary::move_word(register, slot)));
        writer.on_word(Operator::Add, Register::RSP, Operand::Constant(FRAME));
        writer.write(Binary::move_word(stack, frame));
        writer.raw(&encode::on_stack(Register::RBP, false));
        let kept = Registers::GENERAL - Registers::SCRATCH;
        writer.raw(&[0xc3]).effects = Effects::reading(kept);

        let Writer { mut instructions, bytes, .. } = writer;
        for position in 0..instructions.len() {
            if let Form::Jump(_, target) = instructions[position].form {
                instructions[target as usize].is_target = true;
            }
        }
        let saved =
            SAVED.into_iter().zip((-48..).step_by(8)).map(|(register, place)| (0, register, place)).collect();
        let frame = Frame { size: FRAME as u32, own: OWN as u32, words: Vec::new(), saved, kept };
        let (cold, cases, relocations) = (instructions.len(), Vec::new(), Vec::new());
        Machine {
            instructions,
            cold,
            rare: cold,
            cases,
            relocations,
            bytes,
            constants: 0..0,
            align: 1,
            frame,
        }
    }

    fn raw(&mut self, code: &[u8]) -> &mut Instruction {
        let start = self.bytes.len() as u32;
        self.bytes.extend(code);
        self.instructions.push_mut(decode::instruction(&self.bytes, start).unwrap())
    }

    /// An instruction on two words in registers, of which the first may be a part of the opcode.
    fn between(&mut self, opcode: &[u8], [first, second]: [Register; 2], rest: &[u8]) {
        let (prefix, operands) =
            (0x48 | first.0 >> 3 << 2 | second.0 >> 3, 0xc0 | (first.0 & 7) << 3 | second.0 & 7);
        self.raw(&[&[prefix], opcode, &[operands], rest].concat());
    }

    /// One that is no [`Binary`]. Some of those need certain registers.
    fn other(&mut self) {
        let (first, second, count) = (number(&mut self.rng), number(&mut self.rng), self.rng.u8(1..64));
        let (shift, condition) = (Register([0, 4, 5, 7][self.rng.usize(..4)]), self.rng.u8(..16));
        match self.rng.u8(..9) {
            0 => self.between(&[0xd3], [shift, second], &[]),
            1 => self.between(&[0xc1], [shift, second], &[count]),
            2 => self.between(&[0xf7], [Register(2 + count % 4), second], &[]),
            3 => self.between(&[0x6b], [first, second], &[count]),
            4 => self.between(&[0x0f, 0xa5], [first, second], &[]),
            5 => self.between(&[0x87], [first, second], &[]),
            6 => _ = self.raw(&[0x48 | first.0 >> 3, 0xb8 | first.0 & 7, count, 1, 2, 3, 4, 5, 6, 7]),
            7 => {
                self.compare();
                self.between(&[0x0f, 0x40 | condition], [first, second], &[]);
            }
            _ => {
                self.compare();
                self.between(&[0x0f, 0x90 | condition], [Register(0), second], &[]);
                self.on_word(Operator::Extend { signed: false, from: 1 }, second, Operand::Register(second));
            }
        }
    }

    /// A few instructions that are improved together, or nearly such.
    fn idiom(&mut self) {
        use Operator::*;
        let [first, second, third] = [(); 3].map(|()| number(&mut self.rng));
        let [to, source, other] = [first, second, third].map(Operand::Register);
        let (size, narrow) = ([4, 8][self.rng.usize(..2)], 1 << self.rng.u8(..4));
        let [small, mask] =
            [(); 2].map(|()| Operand::Constant([1, 2, 3, 4, 7, 15, 127, -8][self.rng.usize(..8)]));
        let change = |operator, from| Binary { operator, size, to, from };
        let test = |to, from| Binary { operator: Test, size: narrow, to, from };
        self.write(Binary::move_word(to, source));
        let (changed, last) = match self.rng.u8(..7) {
            0 => (change(And, other), test(source, other)),
            1 => (change(And, mask), test(source, if self.rng.bool() { mask } else { small })),
            2 => (change(Add, small), test(to, mask)),
            3 => (change(Subtract, other), change(Add, small)),
            4 => (change(Or, other), change(And, Operand::Constant([0xff, 0xffff][self.rng.usize(..2)]))),
            5 => {
                let extend = Extend { signed: self.rng.bool(), from: self.rng.u8(1..=2) };
                let (operator, from) = (if self.rng.bool() { extend } else { Move }, address(&mut self.rng));
                (change(operator, Operand::Memory(from)), test(to, other))
            }
            _ => {
                let prefix = if size == 8 { 0x48 } else { 0x40 } | first.0 >> 3;
                let shift = [prefix, 0xc1, 0xe0 | first.0 & 7, self.rng.u8(1..5)];
                self.raw(&shift[usize::from(prefix == 0x40)..]);
                return;
            }
        };
        self.write(changed);
        self.write(last);
        if last.operator == Test {
            let condition = if self.rng.bool() { EQUAL } else { self.rng.u8(..16) };
            let skip = self.jump(Some(condition), 0);
            self.on_word(Xor, third, small);
            self.land(skip);
            self.rng.bool().then(|| self.on_word(Move, first, mask));
        }
    }

    /// Two values that only one way into a join computes with.
    fn sums_for_an_edge(&mut self) {
        let [first, second, third, fourth] = [(); 4].map(|()| number(&mut self.rng));
        for (to, base) in [(first, third), (second, fourth)] {
            let sum = Address::at(base, self.rng.i32(-9..9));
            self.on_word(Operator::Address, to, Operand::Memory(sum));
        }
        let other = self.test();
        let over = self.jump(None, 0);
        self.land(other);
        self.on_word(Operator::Move, first, Operand::Register(fourth));
        self.on_word(Operator::Move, second, Operand::Constant(1));
        self.land(over);
    }

    /// Calls [`mix`] with whatever the registers hold. Those that it leaves without a value get one from the frame.
    fn call(&mut self) {
        let target = Register(11);
        self.raw(&[&[0x49, 0xbb][..], &(mix as *const () as u64).to_le_bytes()].concat());
        let call = self.raw(&encode::computed(target, true));
        let (reads, writes) = (Registers::arguments(6), Registers::SCRATCH | Registers::FLAGS);
        (call.arguments, call.effects) =
            (reads, Effects { reads: reads | target, writes, memory: Memory::Writes });
        for register in (Registers::SCRATCH - Register::RAX).iter() {
            let slot = self.spill_slot();
            self.on_word(Operator::Move, register, slot);
        }
    }

    fn spill_slot(&mut self) -> Operand {
        Operand::Memory(Address::at(Register::RSP, OWN + 8 * self.rng.i32(0..SPILLED / 8)))
    }

    fn write(&mut self, binary: Binary) {
        let mut instruction = Instruction::new(Form::Gone, Effects::NONE, self.bytes.len() as u32);
        instruction.rewrite(binary, &mut self.bytes);
        self.instructions.push(instruction);
    }

    fn on_word(&mut self, operator: Operator, to: Register, from: Operand) {
        self.write(Binary { operator, size: 8, to: Operand::Register(to), from });
    }

    fn copy(&mut self, to: Operand, from: Operand) {
        self.on_word(Operator::Move, TURNS, from);
        self.write(Binary::move_word(to, Operand::Register(TURNS)));
    }

    fn here(&self) -> Label {
        self.instructions.len() as Label
    }

    fn jump(&mut self, condition: Option<u8>, target: Label) -> usize {
        let reads = if condition.is_some() { Registers::FLAGS } else { Registers::NONE };
        let jump = Instruction::new(Form::Jump(condition, target), Effects::reading(reads), 0);
        self.instructions.push(Instruction { len: encode::long_jump(condition), ..jump });
        self.instructions.len() - 1
    }

    /// Makes an earlier jump lead here.
    fn land(&mut self, jump: usize) {
        let Form::Jump(condition, _) = self.instructions[jump].form else { panic!("no jump") };
        self.instructions[jump].form = Form::Jump(condition, self.here());
    }

    fn compare(&mut self) {
        let mut binaries = std::iter::repeat_with(|| random_binary(&mut self.rng, number, address));
        let comparison = binaries.find(|it| it.operator.compares()).expect("they have no end");
        self.write(comparison);
    }

    fn test(&mut self) -> usize {
        self.compare();
        let condition = self.rng.u8(..16);
        self.jump(Some(condition), 0)
    }

    fn statements(&mut self, depth: u32, may_loop: bool) {
        for _ in 0..self.rng.u32(..3 + 6 * depth) {
            match self.rng.u8(..24) {
                0 | 1 if depth != 0 => {
                    let mut skips = vec![self.test()];
                    skips.extend(self.rng.bool().then(|| self.test()));
                    self.statements(depth - 1, may_loop);
                    let over = self.rng.bool().then(|| self.jump(None, 0));
                    skips.into_iter().for_each(|skip| self.land(skip));
                    over.inspect(|_| self.statements(depth - 1, may_loop)).inspect(|&over| self.land(over));
                }
                2 if depth != 0 && may_loop => {
                    self.on_word(Operator::Move, TURNS, Operand::Constant(3));
                    let head = self.here();
                    self.statements(depth - 1, false);
                    self.on_word(Operator::Subtract, TURNS, Operand::Constant(1));
                    self.on_word(Operator::Test, TURNS, Operand::Register(TURNS));
                    let is_direct = self.rng.bool();
                    let test = self.jump(Some(if is_direct { UNEQUAL } else { EQUAL }), head);
                    if !is_direct {
                        let from = Operand::Register(number(&mut self.rng));
                        let to = number(&mut self.rng);
                        self.on_word(Operator::Move, to, from);
                        self.jump(None, head);
                        self.land(test);
                    }
                }
                3 => {
                    let base = if self.names_frame && self.rng.bool() { Register::RSP } else { ARGUMENT };
                    let to = place(&mut self.rng, base);
                    self.on_word(Operator::Address, POINTER, Operand::Memory(to));
                }
                4 => {
                    let (value, slot) = (number(&mut self.rng), place(&mut self.rng, Register::RSP));
                    let change = random_binary(&mut self.rng, number, address);
                    self.on_word(Operator::Move, value, Operand::Memory(slot));
                    self.write(Binary {
                        to: change.to.address().map_or(Operand::Register(value), Operand::Memory),
                        ..change
                    });
                    self.write(Binary::move_word(Operand::Memory(slot), Operand::Register(value)));
                }
                5 => {
                    let [to, base, index] = [(); 3].map(|()| number(&mut self.rng));
                    let (index, shift) = (self.rng.bool().then_some(index), self.rng.u8(..4));
                    let sum = Address { base: Some(base), index, shift, offset: self.rng.i32(-200..200) };
                    self.on_word(Operator::Address, to, Operand::Memory(sum));
                }
                6..9 => self.other(),
                9..13 => {
                    let (register, slot) = (Operand::Register(number(&mut self.rng)), self.spill_slot());
                    let [to, from] = if self.rng.bool() { [register, slot] } else { [slot, register] };
                    self.write(Binary::move_word(to, from));
                }
                13 if self.rng.bool() => self.call(),
                14 | 15 => self.idiom(),
                16 if self.rng.bool() => self.sums_for_an_edge(),
                _ => {
                    let binary = random_binary(&mut self.rng, number, address);
                    self.write(binary);
                }
            }
        }
    }
}

extern "C" fn mix(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> u64 {
    [a, b, c, d, e, f].into_iter().fold(0, |mixed, word| mixed.rotate_left(7) ^ word)
}

fn run(code: &[u8], mut words: Words) -> Words {
    let mut memory = region::alloc(code.len(), region::Protection::READ_WRITE_EXECUTE).unwrap();
    // SAFETY: the memory has room for the code, which is a function that touches only its words and its frame.
    unsafe {
        memory.as_mut_ptr::<u8>().copy_from(code.as_ptr(), code.len());
        std::mem::transmute::<*const u8, extern "C" fn(&mut Words)>(memory.as_ptr())(&mut words);
    }
    words
}

#[test]
fn a_finished_function_does_what_it_did() {
    let (manner, mut sizes) = (Manner { improves: true, allocates: true, has_context: false }, [0; 2]);
    for seed in 0..5_000 {
        assert!(Writer::function(seed).allocate_anew(manner).is_some(), "seed {seed}");
        let layouts = [Writer::function(seed).lay_out(), Writer::function(seed).finish(manner, |_| None)];
        let [before, after] = layouts.map(|layout| layout.unwrap().bytes);
        let mut rng = Rng::with_seed(seed);
        for shift in [0, 56, 62] {
            let words = std::array::from_fn(|_| (rng.i64(..) >> shift) as u64);
            assert_eq!(run(&before, words), run(&after, words), "seed {seed}");
        }
        sizes = [sizes[0] + before.len(), sizes[1] + after.len()];
    }
    assert!(3 * sizes[1] < 2 * sizes[0], "{sizes:?}");
}

#[test]
fn an_instruction_is_read_as_it_was_written() {
    fn any(rng: &mut Rng) -> Register {
        Register(rng.u8(..16))
    }
    fn anywhere(rng: &mut Rng) -> Address {
        let index = Some(any(rng)).filter(|&it| it != Register::RSP && rng.bool());
        let offset = [0, rng.i8(..).into(), rng.i32(..)][rng.usize(..3)];
        Address { base: Some(any(rng)), index, shift: index.map_or(0, |_| rng.u8(..4)), offset }
    }
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let (binary, mut bytes) = (random_binary(&mut rng, any, anywhere), Vec::new());
        encode::binary(binary, &mut bytes);
        let read = decode::instruction(&bytes, 0).unwrap();
        assert_eq!((read.form, read.len.into()), (Form::Binary(binary), bytes.len()));
    }
}
