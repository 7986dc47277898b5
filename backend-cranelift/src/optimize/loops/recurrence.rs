//! Shortens the chain of a recurrence `x = x * a + c`, as in a random number generator or a power.
//!
//! Each turn would wait for a multiplication. Instead the loop carries the next few values, and computes the
//! one after them from the first, so that several multiplications are under way at once. Leaves the function
//! to be simplified.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::I128;
use cranelift_codegen::ir::{Function, Inst, InstBuilder, InstructionData, Opcode, Value};

use crate::clif::Body;
use crate::optimize::analysis::inspect::{Values, definition, size, wide_constant};
use crate::optimize::analysis::{Loop, Loops};
use crate::optimize::edit::replace_by;

/// A larger loop has other work to do while it waits, and no registers to spare.
const TINY: usize = 12;
const SMALL: usize = 24;
const PARAMETERS: usize = 6;
/// Smaller factors take no multiplication.
const LEAST_FACTOR: u128 = 10;
const DEPTH: usize = 8;

/// `x * factor + term`
#[derive(Clone, Copy)]
struct Map {
    factor: u128,
    term: u128,
}

impl Map {
    const IDENTITY: Map = Map { factor: 1, term: 0 };

    fn after(self, first: Map) -> Map {
        let term = first.term.wrapping_mul(self.factor).wrapping_add(self.term);
        Map { factor: first.factor.wrapping_mul(self.factor), term }
    }

    fn apply(self, body: &mut Body, before: Inst, value: Value) -> Value {
        let mut emit = body.emitter();
        emit.goto_inst(before);
        let ty = emit.type_of(value);
        let [factor, term] = [self.factor, self.term].map(|bits| emit.constant(ty, bits));
        let product = emit.ins().imul(value, factor);
        emit.ins().iadd(product, term)
    }
}

/// Tells whether it changed the body.
pub fn run(body: &mut Body, loops: &Loops) -> bool {
    let mut changed = false;
    for id in loops.innermost() {
        let (this, func) = (&loops[id], &body.func);
        let parameters = Some(func.dfg.block_params(this.header)).filter(|all| all.len() <= PARAMETERS);
        let mut carried = parameters.into_iter().flatten().zip(this.back.arguments(func)).enumerate();
        let found = carried.find_map(|(position, (&parameter, next))| {
            Some((position, next, map_of(func, parameter, next)?))
        });
        let Some((position, next, map)) = found else { continue };
        let ahead = match size(body, loops.blocks(id).iter().copied()) {
            ..=TINY if func.dfg.value_type(next) != I128 => 3,
            ..=SMALL => 2,
            _ => continue,
        };
        look_ahead(body, this, position, next, map, ahead);
        changed = true;
    }
    changed
}

/// How `next` follows from `parameter`, if it takes a multiplication.
fn map_of(func: &Function, parameter: Value, next: Value) -> Option<Map> {
    let (mut map, mut value) = (Map::IDENTITY, next);
    for _ in 0..DEPTH {
        if value == parameter {
            return (map.factor >= LEAST_FACTOR && !map.factor.is_power_of_two()).then_some(map);
        }
        let InstructionData::Binary { opcode, args: [left, right] } = definition(func, value)? else {
            return None;
        };
        let (operand, bits) = wide_constant(func, right)
            .map(|bits| (left, bits))
            .or_else(|| Some((right, wide_constant(func, left)?)))?;
        map = map.after(match opcode {
            Opcode::Iadd => Map { factor: 1, term: bits },
            Opcode::Imul => Map { factor: bits, term: 0 },
            _ => return None,
        });
        value = operand;
    }
    None
}

fn look_ahead(body: &mut Body, this: &Loop, position: usize, next: Value, map: Map, ahead: usize) {
    let (start, ty) = (this.entry.arguments(&body.func)[position], body.func.dfg.value_type(next));
    let mut leap = Map::IDENTITY;
    let mut queue = Values::new();
    for _ in 0..ahead {
        leap = map.after(leap);
        let initial = leap.apply(body, this.entry.branch, start);
        this.entry.push_argument(&mut body.func, initial);
        queue.push(body.func.dfg.append_block_param(this.header, ty));
    }
    let newest = leap.apply(body, this.back.branch, queue[0]);
    for &value in queue[1..].iter().chain([&newest]) {
        this.back.push_argument(&mut body.func, value);
    }
    let computation = body.func.dfg.value_def(next).unwrap_inst();
    replace_by(&mut body.func, computation, &queue[..1]);
}
