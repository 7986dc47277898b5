use cranelift_codegen::ir::Opcode::{self, *};
use ir::{FunctionId, Id};

use super::{assert_same_outcomes, count, function};
use crate::clif::Body;
use crate::optimize::calls::optimize;

fn optimized(bodies: Vec<Body>) -> Vec<Body> {
    let bodies = (0..).map(FunctionId::from_raw).zip(bodies).collect();
    let module = ir::Module::new("x86_64-whale-linux", ir::DataLayout::default_64bit_le());
    optimize(&module, bodies, &[FunctionId::from_raw(0)], false).into_iter().map(|(_, body)| body).collect()
}

/// Optimises functions that call each other as `fn0` and `fn1`, of which the first is the root.
fn check(texts: &[&str], expected: &[(Opcode, usize)]) -> Vec<Body> {
    let declarations = "fn0 = %f0(i64, i64) -> i64 \n fn1 = %f1(i64, i64) -> i64";
    let before: Vec<Body> = texts.iter().map(|text| function(&format!("{declarations} -- {text}"))).collect();
    let after = optimized(before.clone());
    assert_same_outcomes(&before, &after);
    for &(opcode, number) in expected {
        assert_eq!(count(&after[0], opcode), number, "{opcode} in\n{}", after[0]);
    }
    after
}

#[test]
fn a_small_callee_is_inlined_and_dropped() {
    let caller = "v2 = call fn1(v0, v1); v3 = call fn1(v2, v0); return v3";
    let callee = "v2 = ireduce.i32 v0; br_table v2, block1, [block2, block1]
        block1: trapz v1, user1; v3 = urem v0, v1; return v3
        block2: return v1";
    assert_eq!(check(&[caller, callee], &[(Call, 0), (BrTable, 2)]).len(), 1);
}

#[test]
fn a_tiny_loop_is_not_inlined_without_end() {
    let calls: String = (2..1002).map(|at| format!("v{at} = call fn1(v{}, v0);", at - 1)).collect();
    let callee = "v2 = iconst.i64 1; jump block1(v0)
        block1(v3: i64): store notrap v3, v1; v4 = ushr v3, v2; brif v4, block1(v4), block2
        block2: return v3";
    let declarations = "fn0 = %f0(i64, i64) -> i64 \n fn1 = %f1(i64, i64) -> i64";
    let texts = [&format!("{declarations} -- {calls} return v1001"), callee];
    let left = count(&optimized(texts.map(function).into())[0], Call);
    assert!((500..1000).contains(&left), "{left} calls are left");
}

#[test]
fn linear_recursion_becomes_a_loop_that_counts_its_depth() {
    let text = "brif v0, block1, block2(v1)
        block1: v2 = iconst.i64 -1; v3 = iadd v0, v2; v4 = call fn0(v3, v1)
            v5 = imul v4, v0; v6 = bxor v0, v1; v7 = isub v6, v5; jump block2(v7)
        block2(v8: i64): return v8";
    check(&[text], &[(Call, 0), (Trapz, 1)]);
}

#[test]
fn mutual_tail_recursion_becomes_a_loop() {
    let text = |other| {
        format!(
            "brif v0, block1, block2
            block1: v2 = iconst.i64 1; v3 = isub v0, v2; v4 = iadd v1, v0; v5 = call {other}(v3, v4); return v5
            block2: return v1"
        )
    };
    let after = check(&[&text("fn1"), &text("fn0")], &[]);
    assert!(after.iter().any(|body| count(body, Call) == 0));
}

#[test]
fn recursion_that_can_trap_keeps_its_calls() {
    let text = "trapz v1, user1; brif v0, block1, block2
        block1: v2 = iconst.i64 -1; v3 = iadd v0, v2; v4 = iadd v1, v2; v5 = call fn0(v3, v4); return v5
        block2: return v1";
    check(&[text], &[(Call, 1)]);
}
