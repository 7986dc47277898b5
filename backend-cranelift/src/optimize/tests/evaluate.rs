//! Runs integer functions, to compare them before and after a pass.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{InstructionData, Opcode, Type, Value};
use ir::Id;

use crate::clif::analysis::inspect::{destinations, mask, signed};
use crate::clif::edit::holds;
use crate::clif::{Body, Callee, Symbol};

/// A result, or `None` for a trap, and the stores that came before.
pub type Outcome = (Option<u64>, Vec<(u64, u64)>);

enum Stop {
    Trap,
    TooLong,
}

/// Calls the first function, which may call the others by position. `None` if the fuel runs out.
pub fn evaluate(bodies: &[Body], arguments: &[u64], fuel: usize) -> Option<Outcome> {
    let mut machine = Machine { bodies, fuel, stores: Vec::new() };
    match machine.call(0, arguments.to_vec(), 0) {
        Ok(result) => Some((Some(result), machine.stores)),
        Err(Stop::Trap) => Some((None, machine.stores)),
        Err(Stop::TooLong) => None,
    }
}

struct Machine<'a> {
    bodies: &'a [Body],
    fuel: usize,
    stores: Vec<(u64, u64)>,
}

impl Machine<'_> {
    fn call(&mut self, function: usize, mut arguments: Vec<u64>, depth: usize) -> Result<u64, Stop> {
        let body = &self.bodies[function];
        let (func, dfg) = (&body.func, &body.func.dfg);
        let mut values = SecondaryMap::<Value, u64>::new();
        let mut block = func.layout.entry_block().filter(|_| depth < 100).ok_or(Stop::TooLong)?;
        loop {
            dfg.block_params(block).iter().zip(&arguments).for_each(|(&value, &bits)| values[value] = bits);
            for inst in func.layout.block_insts(block) {
                self.fuel = self.fuel.checked_sub(1).ok_or(Stop::TooLong)?;
                let read = |value| values[dfg.resolve_aliases(value)];
                let operands: Vec<u64> = dfg.inst_args(inst).iter().copied().map(read).collect();
                let (data, calls) = (dfg.insts[inst], destinations(func, inst));
                let index = match data.opcode() {
                    Opcode::Jump => 0,
                    Opcode::Brif => usize::from(operands[0] == 0),
                    Opcode::BrTable => {
                        Some(operands[0] as usize + 1).filter(|&at| at < calls.len()).unwrap_or(0)
                    }
                    Opcode::Return => return Ok(operands[0]),
                    Opcode::Trap => return Err(Stop::Trap),
                    Opcode::Trapz | Opcode::Trapnz
                        if (operands[0] == 0) == (data.opcode() == Opcode::Trapz) =>
                    {
                        return Err(Stop::Trap);
                    }
                    // An anchor's results are unused.
                    Opcode::Trapz | Opcode::Trapnz | Opcode::UaddOverflow => continue,
                    Opcode::Store => {
                        self.stores.push((operands[1], operands[0]));
                        continue;
                    }
                    _ => {
                        let bits = match body.callee_of(inst) {
                            Some(Callee::Symbol(Symbol::Function(id))) => {
                                self.call(id.raw() as usize, operands, depth + 1)?
                            }
                            _ => compute(
                                data,
                                &operands,
                                dfg.inst_args(inst).first().map(|&arg| dfg.value_type(arg)),
                            ),
                        };
                        let result = dfg.first_result(inst);
                        values[result] = bits & mask(dfg.value_type(result));
                        continue;
                    }
                };
                arguments =
                    calls[index].args(&dfg.value_lists).filter_map(|arg| arg.as_value()).map(read).collect();
                block = calls[index].block(&dfg.value_lists);
            }
        }
    }
}

fn compute(data: InstructionData, operands: &[u64], ty: Option<Type>) -> u64 {
    use Opcode::*;
    let Some(ty) = ty else {
        let InstructionData::UnaryImm { imm, .. } = data else { panic!("cannot run {data:?}") };
        return imm.bits() as u64;
    };
    let bits = u64::from(ty.bits());
    match (data.opcode(), operands) {
        (Uextend | Ireduce, &[a]) => a,
        (Sextend, &[a]) => signed(a, ty) as u64,
        (Ineg, &[a]) => a.wrapping_neg(),
        (Iadd, &[a, b]) => a.wrapping_add(b),
        (Isub, &[a, b]) => a.wrapping_sub(b),
        (Imul, &[a, b]) => a.wrapping_mul(b),
        (Udiv, &[a, b]) => a / b,
        (Urem, &[a, b]) => a % b,
        (Sdiv, &[a, b]) => (signed(a, ty) / signed(b, ty)) as u64,
        (Srem, &[a, b]) => signed(a, ty).wrapping_rem(signed(b, ty)) as u64,
        (Band, &[a, b]) => a & b,
        (Bor, &[a, b]) => a | b,
        (Bxor, &[a, b]) => a ^ b,
        (Ishl, &[a, b]) => a << (b % bits),
        (Ushr, &[a, b]) => a >> (b % bits),
        (Icmp, &[a, b]) => holds(data.cond_code().unwrap(), a, b, ty).into(),
        (Select, &[0, _, no]) => no,
        (Select, &[_, yes, _]) => yes,
        _ => panic!("cannot run {data:?}"),
    }
}
