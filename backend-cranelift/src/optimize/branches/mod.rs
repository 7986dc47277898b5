//! Passes that remove branches.

mod blend;
mod selects;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Function, Opcode, Value};

use super::simplify::tidy;
use crate::clif::Body;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{comparison, definition};

/// Turns branches into selects, and merges the blocks that they leave. Needs a simplified body.
pub fn to_selects(body: &mut Body) {
    let graph = Graph::new(&body.func);
    if selects::run(&mut body.func, &graph) {
        tidy(body);
    }
}

/// What a condition will mostly be, if that can be guessed: two numbers that are free to take many values are
/// seldom equal.
pub fn expected(func: &Function, condition: Value) -> Option<bool> {
    use Opcode::*;
    let (cond @ (IntCC::Equal | IntCC::NotEqual), left, right) = comparison(func, condition)? else {
        return None;
    };
    let has_few_values = |value| {
        func.dfg.value_type(value).bits() <= 8
            || definition(func, value).is_some_and(|data| {
                matches!(data.opcode(), Band | Ushr | Sshr | Urem | Srem | Uextend | Sextend | Select | Load)
            })
    };
    (!has_few_values(left) && !has_few_values(right)).then_some(cond == IntCC::NotEqual)
}
