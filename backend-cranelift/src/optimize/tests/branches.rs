use cranelift_codegen::ir::Opcode::*;

use super::{check, count, function};
use crate::pipeline::within_function;

#[test]
fn nested_cheap_arms_become_selects() {
    let text = "v2 = icmp ult v0, v1; brif v2, block1, block4(v1)
        block1: v3 = icmp slt v0, v1; brif v3, block2, block3(v0)
        block2: v4 = bxor v0, v1; jump block3(v4)
        block3(v5: i64): v6 = isub v5, v1; jump block4(v6)
        block4(v7: i64): return v7";
    check(within_function, text, &[(Brif, 0), (Select, 2)]);
}

#[test]
fn a_conditional_increment_adds_the_condition() {
    let text = "v2 = icmp ult v0, v1; brif v2, block1, block2(v1)
        block1: v3 = iconst.i64 1; v4 = iadd v1, v3; jump block2(v4)
        block2(v5: i64): return v5";
    check(within_function, text, &[(Brif, 0), (Select, 0), (Uextend, 1)]);
}

#[test]
fn effects_and_predictable_branches_stay() {
    for (cond, arm) in [
        ("ult", "v3 = udiv v0, v1"),
        ("ult", "v3 = bxor v0, v1; trapz v0, user1"),
        ("eq", "v3 = iadd v0, v1"),
    ] {
        let text = format!(
            "v2 = icmp {cond} v0, v1; brif v2, block1, block2(v1)
            block1: {arm}; jump block2(v3)
            block2(v4: i64): return v4"
        );
        check(within_function, &text, &[(Brif, 1), (Select, 0)]);
    }
}

#[test]
fn a_float_sum_is_blended_unless_the_condition_waits_for_it() {
    for (tested, blends) in [("v3", 1), ("v2", 0)] {
        let mut body = function(&format!(
            "v2 = fcvt_from_sint.f64 v0; v3 = fcvt_from_sint.f64 v1; v4 = f64const 0x1.0p0
                v5 = fcmp lt {tested}, v4; brif v5, block1, block2(v2)
            block1: v6 = fadd v2, v3; jump block2(v6)
            block2(v7: f64): v8 = bitcast.i64 v7; return v8"
        ));
        within_function(&mut body);
        assert_eq!((count(&body, Bitselect), count(&body, Brif)), (blends, 1 - blends), "{body}");
    }
}
