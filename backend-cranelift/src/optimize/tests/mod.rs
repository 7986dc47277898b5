//! Each pass on small functions: what it leaves, and that they still compute the same.

mod branches;
mod calls;
mod codegen_prepare;
mod evaluate;
mod loops;
mod simplify;
mod vectors;

use cranelift_codegen::ir::Opcode;

use super::simplify::simplify;
use crate::clif::Body;
use crate::clif::analysis::Loops;
use crate::clif::analysis::inspect::instructions;
use crate::clif::testing::parse;
use evaluate::evaluate;

/// A function of two `i64`s, `v0` and `v1`. Declarations come before a line with `--`.
fn function(text: &str) -> Body {
    let (declarations, blocks) = text.split_once("--").unwrap_or(("", text));
    let blocks = blocks.replace(';', "\n");
    parse(&format!(
        "function %f(i64, i64) -> i64 {{\n{declarations}\nblock0(v0: i64, v1: i64):\n{blocks}\n}}"
    ))
}

fn count(body: &Body, opcode: Opcode) -> usize {
    instructions(&body.func).filter(|&inst| body.func.dfg.insts[inst].opcode() == opcode).count()
}

/// Compares the first function of two programs on small and extreme arguments.
fn assert_same_outcomes(before: &[Body], after: &[Body]) {
    let samples = [0, 1, 2, 3, 5, 8, 13, -1, -7, i32::MAX.into(), i64::MAX, i64::MIN];
    let mut compared = 0;
    for arguments in samples.iter().flat_map(|&a| samples.map(|b| [a as u64, b as u64])) {
        if let Some(expected) = evaluate(before, &arguments, 5_000) {
            assert_eq!(evaluate(after, &arguments, 50_000), Some(expected), "{arguments:?}\n{}", after[0]);
            compared += 1;
        }
    }
    assert!(compared > 0, "the function never ends");
}

/// Runs a pass, and checks how many instructions of some kinds remain.
fn check(pass: impl FnOnce(&mut Body), text: &str, expected: &[(Opcode, usize)]) -> Body {
    let before = function(text);
    let mut after = before.clone();
    pass(&mut after);
    crate::clif::verify(&after, "the pass");
    assert_same_outcomes(&[before], std::slice::from_ref(&after));
    for &(opcode, number) in expected {
        assert_eq!(count(&after, opcode), number, "{opcode} in\n{after}");
    }
    after
}

/// Runs one pass over loops on its own, with the simplification that it needs and leaves to be done.
fn on_loops(pass: fn(&mut Body, &Loops) -> bool) -> impl FnOnce(&mut Body) {
    move |body| {
        simplify(body);
        let loops = Loops::prepare(&mut body.func).expect("the function has a loop");
        pass(body, &loops);
        simplify(body);
    }
}
