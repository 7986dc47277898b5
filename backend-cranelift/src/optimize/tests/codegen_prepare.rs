use cranelift_codegen::ir::Opcode::*;

use super::check;
use crate::pipeline::within_function;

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

#[test]
fn the_constants_of_a_huge_function_leave_its_entry() {
    let one = |at: usize| {
        let next = at + 1;
        format!(
            "block{at}0: v{at}0 = iconst.i64 {at}000; brif v0, block{at}1, block{at}2
            block{at}1: store notrap v{at}0, v0; jump block{next}0
            block{at}2: store notrap v{at}0, v1; brif v1, block{next}0, block1;"
        )
    };
    let steps: String = (1..=300).map(one).collect();
    let text = format!("jump block10; {steps} block3010: return v0; block1: return v1");
    let func = check(within_function, &text, &[(Iconst, 300)]).func;
    assert!(func.layout.block_insts(func.layout.entry_block().unwrap()).count() < 10);
}
