//! Shows that a value is zero in every turn of a loop, as the states of the bytes that it moves mostly are.

use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value, ValueDef};
use rustc_hash::FxHashSet;

use crate::clif::analysis::inspect::{Values, constant, definition, destinations, terminator};
use crate::clif::analysis::{LoopId, Loops};

/// How many values are looked at.
const MOST_VALUES: usize = 64;

/// The values from before the loop that make all of `values` zero if they are. `entry` jumps into the loop.
pub fn sources(func: &Function, loops: &Loops, id: LoopId, entry: Inst, values: &[Value]) -> Option<Values> {
    use Opcode::*;
    let (mut sources, mut seen) = (Values::new(), FxHashSet::default());
    let mut work: Values = values.iter().rev().copied().collect();
    while let Some(value) = work.pop().map(|value| func.dfg.resolve_aliases(value)) {
        match (constant(func, value), func.dfg.value_def(value)) {
            (Some(0), _) => {}
            (Some(_), _) => return None,
            _ if !seen.insert(value) => {}
            _ if seen.len() > MOST_VALUES => return None,
            _ if !loops.defines(func, id, value) => sources.push(value),
            (_, ValueDef::Param(block, position)) => {
                let branches = loops.blocks(id).iter().map(|&from| terminator(func, from)).chain([entry]);
                let (calls, pool) =
                    (branches.flat_map(|branch| destinations(func, branch)), &func.dfg.value_lists);
                for call in calls.rev().filter(|call| call.block(pool) == block) {
                    work.push(call.args(pool).nth(position)?.as_value()?);
                }
            }
            _ => match definition(func, value)? {
                InstructionData::Unary { opcode: Uextend | Sextend | Ireduce, arg }
                | InstructionData::Binary { opcode: Band | Ishl | Ushr | Sshr, args: [arg, _] } => {
                    work.push(arg)
                }
                InstructionData::Binary { opcode: Bor, args: [a, b] }
                | InstructionData::Ternary { opcode: Select, args: [_, a, b] } => work.extend([b, a]),
                _ => return None,
            },
        }
    }
    Some(sources)
}
