use cranelift_codegen::ir::Opcode::*;

use super::check;
use crate::optimize::within_function;

#[test]
fn what_both_arms_need_is_anchored_before_the_branch() {
    let text = |other| {
        format!(
            "v2 = imul v0, v1; v3 = bxor v2, v1; brif v0, block1, block2
            block1: return v3
            block2: return {other}"
        )
    };
    check(within_function, &text("v3"), &[(UaddOverflow, 1)]);
    check(within_function, &text("v1"), &[(UaddOverflow, 0)]);
}

#[test]
fn factors_next_to_a_power_of_two_become_shifts() {
    let text = "v2 = iconst.i64 5; v3 = imul v0, v2; v4 = iconst.i64 31; v5 = imul v3, v4
        v6 = iconst.i64 11; v7 = imul v5, v6; return v7";
    check(within_function, text, &[(Ishl, 2), (Imul, 1)]);
}
