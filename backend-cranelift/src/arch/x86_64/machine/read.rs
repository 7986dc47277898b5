//! Cranelift's output as a list of instructions.

use cranelift_codegen::ir::{Signature, Type};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::{Final, MachBufferFinalized};

use super::instruction::{Binary, Effects, Form, Instruction, Label, Link, Memory, Operand, Operator};
use super::register::Registers;
use super::{Machine, decode};
use crate::clif::Role;
use crate::code::Relocation;

/// An upper bound of the words that an argument or result takes in general registers.
fn words(types: impl Iterator<Item = Type>) -> usize {
    types.filter(|ty| ty.is_int()).map(|ty| ty.bytes().div_ceil(8) as usize).sum()
}

fn has_few_results(signature: &Signature) -> bool {
    signature.returns.len() <= 2 && words(signature.returns.iter().map(|it| it.value_type)) <= 2
}

/// Without a signature, it is a call of C or of our own code with any arguments.
fn of_call(signature: Option<&Signature>) -> Effects {
    // More results may take the address of a place for them.
    let known = signature.filter(|signature| has_few_results(signature));
    let reads =
        Registers::arguments(known.map_or(usize::MAX, |it| words(it.params.iter().map(|it| it.value_type))));
    let preserves = signature.is_some_and(|it| it.call_conv == CallConv::PreserveAll);
    let changed = if preserves { Registers::NONE } else { Registers::SCRATCH };
    Effects { reads, writes: changed | Registers::FLAGS, memory: Memory::Writes }
}

fn of_return(own: &Signature) -> Effects {
    let is_plain = own.call_conv != CallConv::PreserveAll && has_few_results(own);
    Effects::reading(if is_plain {
        (Registers::GENERAL - Registers::SCRATCH) | Registers::RESULTS
    } else {
        Registers::GENERAL
    })
}

fn cold_role(form: Form) -> Option<Role> {
    let (role, address) = match form {
        Form::Binary(Binary { to: Operand::Memory(address), size: 4, .. }) => (Role::Call, address),
        Form::Binary(Binary { to: Operand::Memory(address), .. }) => (Role::Operand, address),
        Form::Other(address) => (Role::Result, address?),
        _ => return None,
    };
    (address.in_frame()? < 0).then_some(role)
}

impl Machine {
    /// The relocations ascend, and each has the signature of its target if that is known. `None` if the bytes are not as
    /// Cranelift's are known to be.
    pub fn read(
        buffer: &MachBufferFinalized<Final>,
        own: &Signature,
        relocations: Vec<(Relocation, Option<&Signature>)>,
    ) -> Option<Self> {
        let bytes = buffer.data();
        let (mut instructions, mut cases) = (Vec::<Instruction>::with_capacity(bytes.len() / 3), Vec::new());
        let (mut traps, mut next_relocation) = (buffer.traps().iter().peekable(), 0);
        // The constants follow the code, after zeros that align them.
        let (mut at, mut constants, mut table) = (0, bytes.len() as u32, None);
        while bytes.get(at as usize..constants as usize)?.iter().any(|&byte| byte != 0) {
            let mut instruction = decode::instruction(bytes, at)?;
            let end = at + u32::from(instruction.len);
            instruction.role = cold_role(instruction.form);
            while let Some(trap) = traps.next_if(|trap| trap.offset < end) {
                instruction.role = Some(Role::of(trap.code));
            }
            let relocation = relocations.get(next_relocation).filter(|(it, _)| it.offset < end);
            if let Some((relocation, _)) = relocation {
                (instruction.link, instruction.field) =
                    (Link::Relocation(next_relocation as u32), (relocation.offset - at) as u8);
                next_relocation += 1;
            }
            match (instruction.form, instruction.link) {
                (Form::Call, _) => {
                    let effects = of_call(relocation.and_then(|&(_, signature)| signature));
                    let target =
                        if relocation.is_some() { Registers::NONE } else { instruction.effects.reads };
                    instruction.effects = Effects { reads: effects.reads | target, ..effects };
                }
                (Form::Return, _) => instruction.effects = of_return(own),
                (Form::Jump(..), Link::Relocation(_)) => {
                    (instruction.form, instruction.effects) =
                        (Form::End, Effects::reading(Registers::GENERAL))
                }
                (Form::ComputedJump, _) if table != Some(end) => {
                    (instruction.form, instruction.effects) =
                        (Form::End, Effects::reading(Registers::GENERAL))
                }
                (Form::Binary(Binary { operator: Operator::Address, .. }), Link::Data(target))
                    if is_table(bytes, end, target) =>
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
            instructions,
            cases,
            relocations,
            bytes: bytes.to_vec(),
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
                self.instructions[position].form =
                    Form::Jump(condition, resolve(&mut self.instructions, offset)?);
            }
        }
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
            .is_some_and(|jump| jump.form == Form::ComputedJump && end(&jump) == target)
}
