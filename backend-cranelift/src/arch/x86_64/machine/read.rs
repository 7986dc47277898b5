//! Cranelift's output as a list of instructions.

use cranelift_codegen::ir::{AbiParam, Signature};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::{Final, MachBufferFinalized};

use super::instruction::{Binary, Effects, Form, Instruction, Label, Link, Memory, Operand, Operator};
use super::register::{Register, Registers};
use super::{Frame, Machine, decode, encode};
use crate::clif::Role;
use crate::code::Relocation;

/// What is known of the code that a call or a tail call enters.
#[derive(Clone, Copy)]
pub struct Convention {
    /// An upper bound of the words that its arguments take in general registers.
    words: usize,
    preserves_all: bool,
}

impl Convention {
    /// For C, or for our own code with any arguments.
    pub const UNKNOWN: Convention = Convention { words: usize::MAX, preserves_all: false };

    pub fn of(signature: &Signature) -> Self {
        // More results may take the address of a place for them.
        let words = if has_few_results(signature) { words(&signature.params) } else { usize::MAX };
        Convention { words, preserves_all: signature.call_conv == CallConv::PreserveAll }
    }

    /// For a call that may be either.
    pub fn or(self, other: Self) -> Self {
        Convention { words: self.words.max(other.words), preserves_all: false }
    }

    fn of_call(self, target: Option<Register>) -> Effects {
        let changed = if self.preserves_all { Registers::NONE } else { Registers::SCRATCH };
        Effects {
            reads: Registers::arguments(self.words) | target,
            writes: changed | Registers::FLAGS,
            memory: Memory::Writes,
        }
    }
}

fn words(values: &[AbiParam]) -> usize {
    values
        .iter()
        .map(|it| it.value_type)
        .filter(|ty| ty.is_int())
        .map(|ty| ty.bytes().div_ceil(8) as usize)
        .sum()
}

fn has_few_results(signature: &Signature) -> bool {
    signature.returns.len() <= 2 && words(&signature.returns) <= 2
}

fn results(own: &Signature) -> Registers {
    let second = if own.call_conv == CallConv::Tail { Register::RCX } else { Register::RDX };
    match words(&own.returns) {
        _ if !has_few_results(own) => Registers::SCRATCH,
        0 => Registers::NONE,
        1 => Register::RAX.into(),
        _ => Registers::from(Register::RAX) | second,
    }
}

fn frame(buffer: &MachBufferFinalized<Final>, own: &Signature) -> Option<Frame> {
    let layout = buffer.frame_layout()?;
    let (mut saved, mut saved_at) = (Vec::new(), 0);
    for &(offset, ref step) in &buffer.unwind_info {
        match *step {
            UnwindInst::DefineNewFrame { offset_upward_to_caller_sp, offset_downward_to_clobbers } => {
                saved_at = -((offset_upward_to_caller_sp + offset_downward_to_clobbers) as i32);
            }
            UnwindInst::SaveReg { clobber_offset, reg }
                if reg.class() == cranelift_codegen::RegClass::Int =>
            {
                saved.push((offset, Register(reg.hw_enc()), saved_at + clobber_offset as i32))
            }
            _ => {}
        }
    }
    let preserves_all = own.call_conv == CallConv::PreserveAll;
    Some(Frame {
        size: layout.frame_to_fp_offset,
        own: layout.stackslots.values().map(|slot| slot.offset).max()?,
        words: layout
            .stackslots
            .values()
            .filter(|slot| slot.key.is_some())
            .map(|slot| slot.offset as i32)
            .collect(),
        saved,
        kept: Registers::GENERAL - if preserves_all { Registers::NONE } else { Registers::SCRATCH },
    })
}

fn role_below_frame(instruction: &Instruction) -> Option<Role> {
    instruction
        .address()
        .filter(|it| it.base == Some(Register::RSP) && it.index.is_none() && it.offset < 0)?;
    match instruction.form {
        Form::Binary(Binary { to: Operand::Memory(_), size: 1, .. }) => Some(Role::Rare),
        Form::Binary(Binary { to: Operand::Memory(_), size: 4, .. }) => Some(Role::Call),
        Form::Binary(Binary { to: Operand::Memory(_), .. }) => Some(Role::Operand),
        Form::Other(_) => Some(Role::Result),
        _ => None,
    }
}

impl Machine {
    /// The relocations ascend, and each has the convention of its target. `computed` gives that of a call through a register, by
    /// its offset. The function's last stack slot must be empty. `None` if the bytes are not as Cranelift's are known to be.
    pub fn read(
        buffer: &MachBufferFinalized<Final>,
        own: &Signature,
        relocations: Vec<(Relocation, Convention)>,
        computed: impl Fn(u32) -> Convention,
    ) -> Option<Self> {
        let (mut bytes, frame) = (buffer.data().to_vec(), frame(buffer, own)?);
        for trap in buffer.traps().iter().filter(|trap| Role::of(trap.code) == Role::Hint) {
            encode::turn_into_prefetch(bytes.get_mut(trap.offset as usize..)?)?;
        }
        let (mut instructions, mut cases) = (Vec::<Instruction>::with_capacity(bytes.len() / 3), Vec::new());
        let (mut traps, mut next_relocation) = (buffer.traps().iter().peekable(), 0);
        // The constants follow the code, after zeros that align them.
        let (mut at, mut constants, mut table) = (0, bytes.len() as u32, None);
        while bytes.get(at as usize..constants as usize)?.iter().any(|&byte| byte != 0) {
            let mut instruction = decode::instruction(&bytes, at)?;
            let end = at + u32::from(instruction.len);
            instruction.role = role_below_frame(&instruction);
            while let Some(trap) = traps.next_if(|trap| trap.offset < end) {
                instruction.role = Some(Role::of(trap.code));
            }
            let relocation = relocations.get(next_relocation).filter(|(it, _)| it.offset < end);
            if let Some((relocation, _)) = relocation {
                (instruction.link, instruction.field) =
                    (Link::Relocation(next_relocation as u32), (relocation.offset - at) as u8);
                next_relocation += 1;
            }
            let convention = || relocation.map_or_else(|| computed(at), |&(_, convention)| convention);
            let leave = |reads| (Form::End, Effects::reading(reads | frame.kept));
            match (instruction.form, instruction.link) {
                (Form::Call(target), _) => {
                    (instruction.arguments, instruction.effects) =
                        (convention().of_call(None).reads, convention().of_call(target))
                }
                (Form::Return, _) => instruction.effects = Effects::reading(results(own) | frame.kept),
                (Form::Jump(..), Link::Relocation(_)) => {
                    (instruction.form, instruction.effects) = leave(convention().of_call(None).reads)
                }
                (Form::ComputedJump(target), _) if table != Some(end) => {
                    (instruction.form, instruction.effects) = leave(convention().of_call(Some(target)).reads)
                }
                (Form::Binary(Binary { operator: Operator::Address, .. }), Link::Data(target))
                    if is_table(&bytes, end, target) =>
                {
                    table = Some(target)
                }
                (_, Link::Data(target)) => constants = constants.min(target),
                _ => {}
            }
            instructions.push(instruction);
            at = end;
            if table == Some(end) {
                // A table ends its block, and so does each stretch with one source location.
                let spans = buffer.get_srclocs_sorted();
                at = spans.get(spans.partition_point(|span| span.end <= end))?.end;
                let (first, (entries, _)) =
                    (cases.len() as u32, bytes.get(end as usize..at as usize)?.as_chunks());
                cases.extend(entries.iter().map(|&entry| end.wrapping_add_signed(i32::from_le_bytes(entry))));
                instructions.push(Instruction::new(
                    Form::Table(first, cases.len() as u32),
                    Effects::NONE,
                    end,
                ));
            }
        }
        let relocations = relocations.into_iter().map(|(relocation, _)| relocation).collect();
        let constants = constants..bytes.len() as u32;
        let mut machine = Machine {
            cold: instructions.len(),
            rare: instructions.len(),
            instructions,
            cases,
            relocations,
            bytes,
            frame,
            constants,
            align: buffer.alignment,
        };
        machine.resolve_labels()?;
        Some(machine)
    }

    /// Turns offsets into positions.
    fn resolve_labels(&mut self) -> Option<()> {
        let mut labels = vec![Label::MAX; self.constants.start as usize];
        (0..).zip(&self.instructions).for_each(|(label, it)| labels[it.origin as usize] = label);
        let resolve = |instructions: &mut [Instruction], offset: u32| {
            let label = *labels.get(offset as usize)?;
            instructions.get_mut(label as usize)?.is_target = true;
            Some(label)
        };
        for position in 0..self.instructions.len() {
            if let Form::Jump(condition, offset) = self.instructions[position].form {
                let target = resolve(&mut self.instructions, offset)?;
                self.instructions[position].form = match (self.instructions[target as usize].role, condition)
                {
                    (Some(Role::Exit), Some(condition)) => Form::Exit(condition),
                    _ => Form::Jump(condition, target),
                };
            }
        }
        self.instructions.iter_mut().filter(|it| it.role == Some(Role::Exit)).for_each(Instruction::remove);
        self.cases
            .iter_mut()
            .try_for_each(|case| resolve(&mut self.instructions, *case).map(|label| *case = label))
    }
}

/// Whether the target is the end of a computed jump that is the third instruction from here, as in Cranelift's `br_table`.
fn is_table(bytes: &[u8], from: u32, target: u32) -> bool {
    let end = |instruction: &Instruction| instruction.origin + u32::from(instruction.len);
    let next = |it: &Instruction| it.binary().and_then(|_| decode::instruction(bytes, end(it)));
    target.wrapping_sub(from) < 16
        && std::iter::successors(decode::instruction(bytes, from), next)
            .nth(2)
            .is_some_and(|jump| matches!(jump.form, Form::ComputedJump(_)) && end(&jump) == target)
}
