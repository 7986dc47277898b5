//! Which registers are still needed.

use super::Machine;
use super::instruction::Instruction;
use super::register::Registers;

/// Each round follows one more jump backwards. A function that takes more counts all as needed at each target.
const ROUNDS: usize = 12;

/// By label, the registers that are needed there. Only targets of jumps have an entry that is true.
pub struct Liveness(Vec<Registers>);

impl Instruction {
    /// Whether it only writes what is not needed after it.
    pub fn is_dead(&self, needed: Registers) -> bool {
        !self.effects.writes.meets(needed) && self.is_pure()
    }

    pub fn needed_before(&self, needed: Registers) -> Registers {
        (needed - self.effects.writes) | self.effects.reads | Registers::RESERVED
    }
}

impl Liveness {
    pub fn of(machine: &Machine) -> Self {
        let count = machine.instructions.len();
        let mut liveness = Liveness(vec![Registers::NONE; count]);
        for _ in 0..ROUNDS {
            let (mut needed, mut has_grown) = (Registers::RESERVED, false);
            for (position, instruction) in machine.instructions.iter().enumerate().rev() {
                needed = liveness.after(machine, instruction, needed);
                if !instruction.is_dead(needed) {
                    needed = instruction.needed_before(needed);
                }
                if instruction.is_target {
                    has_grown |= std::mem::replace(&mut liveness.0[position], needed) != needed;
                }
            }
            if !has_grown {
                return liveness;
            }
        }
        Liveness(vec![Registers::ALL; count])
    }

    /// What is needed after an instruction, given what the one below it needs.
    pub fn after(&self, machine: &Machine, instruction: &Instruction, below: Registers) -> Registers {
        let below = if instruction.may_go_on() { below } else { Registers::NONE };
        machine.targets(instruction).iter().fold(below, |needed, &target| needed | self.0[target as usize])
    }
}
