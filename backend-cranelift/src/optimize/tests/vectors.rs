//! Which loops get vectors. What they compute is checked by the cases that run on every engine.

use super::{function, on_loops};
use crate::clif::analysis::inspect::instructions;
use crate::optimize::loops::widen;

/// `v5` and `v6` are addresses in two arrays of four-byte elements, and `v4` is a total that becomes `v20`.
fn check(turn: &str, is_vectorised: bool) {
    let mut body = function(&format!(
        "v2 = iconst.i64 0; v11 = iconst.i32 0; v12 = iconst.i64 4; v13 = iconst.i64 4000; jump block1(v2, v11)
        block1(v3: i64, v4: i32): v5 = iadd v0, v3; v6 = iadd v1, v3; {turn}
            v7 = iadd v3, v12; v8 = icmp slt v7, v13; brif v8, block1(v7, v20), block2
        block2: v9 = uextend.i64 v20; return v9"
    ));
    on_loops(widen)(&mut body);
    let has_vectors = instructions(&body.func).any(|inst| body.func.dfg.ctrl_typevar(inst).is_vector());
    assert_eq!(has_vectors, is_vectorised, "{body}");
}

#[test]
fn maps_and_totals_get_vectors() {
    check("v21 = load.f32 notrap v5; v22 = fmul v21, v21; store notrap v22, v6; v20 = iadd v4, v11", true);
    check("v21 = load.i32 notrap v5; v20 = bxor v4, v21", true);
    check("v21 = load.i32 notrap v5; v22 = icmp sgt v21, v4; v20 = select v22, v21, v4", true);
}

#[test]
fn turns_that_depend_on_each_other_do_not() {
    check("v21 = load.i32 notrap v5; v20 = iadd v4, v21; store notrap v20, v6", false);
    check("v21 = load.i32 notrap v5; store notrap v21, v6; v20 = isub v21, v4", false);
}

#[test]
fn checks_and_volatile_loads_keep_a_loop_scalar() {
    check("v21 = load.i32 notrap v5; trapz v21, user1; v20 = iadd v4, v21", false);
    check("v21 = load.i32 v5; v20 = iadd v4, v21", false);
}
