use cranelift_codegen::ir::Opcode::*;

use super::check;
use crate::optimize::simplify::simplify;

#[test]
fn equal_computations_become_one() {
    let text = "v2 = iconst.i64 3; v3 = isub v0, v2; v4 = iconst.i64 1; v5 = iadd v4, v3
        v6 = iconst.i64 -2; v7 = iadd v0, v6; v8 = imul v5, v1; v9 = imul v1, v7; v10 = isub v8, v9; return v10";
    check(simplify, text, &[(Iadd, 0), (Imul, 0), (Isub, 0)]);
}

#[test]
fn a_computation_in_a_sibling_is_not_reused() {
    let text = "brif v1, block1, block2
        block1: v2 = isub v1, v0; return v2
        block2: v3 = isub v1, v0; return v3";
    check(simplify, text, &[(Isub, 2)]);
}

#[test]
fn constants_decide_branches_through_joins() {
    let text = "v2 = iconst.i32 1; br_table v2, block1, [block1, block2]
        block1: jump block3(v0)
        block2: v3 = iconst.i64 0; jump block3(v3)
        block3(v4: i64): trapnz v4, user1; brif v4, block4, block5
        block4: return v0
        block5: return v1";
    check(simplify, text, &[(Brif, 0), (BrTable, 0), (Jump, 0), (Trapnz, 0)]);
}

#[test]
fn implied_checks_go_and_others_stay() {
    let text = "v2 = icmp slt v0, v1; trapz v2, user1; v3 = icmp sgt v0, v1; trapnz v3, user1
        v4 = icmp ult v0, v1; trapz v4, user1
        v5 = iconst.i64 2; v6 = icmp sgt v1, v5; trapz v6, user1; trapz v1, user1; return v0";
    check(simplify, text, &[(Trapz, 3), (Trapnz, 0)]);
}

#[test]
fn a_counter_stays_above_its_start_unless_it_can_wrap() {
    let text = |cond| {
        format!(
            "v2 = iconst.i64 1; jump block1(v2, v0)
            block1(v3: i64, v4: i64): v5 = icmp {cond} v3, v1; brif v5, block2, block3
            block2: trapz v3, user1; v6 = udiv v4, v3; v7 = iadd v3, v2; jump block1(v7, v6)
            block3: return v4"
        )
    };
    check(simplify, &text("slt"), &[(Trapz, 0)]);
    check(simplify, &text("sle"), &[(Trapz, 1)]);
}

#[test]
fn a_constant_condition_is_threaded() {
    let text = "v2 = iconst.i32 0; brif v0, block1, block2(v2)
        block1: v3 = icmp ult v0, v1; v4 = uextend.i32 v3; jump block2(v4)
        block2(v5: i32): v6 = imul v0, v0; v7 = icmp ne v5, v2; brif v7, block3, block4
        block3: return v6
        block4: v8 = iadd v6, v1; return v8";
    check(simplify, text, &[(Brif, 2), (Uextend, 0), (Icmp, 1)]);
}

#[test]
fn unused_and_unchanging_parameters_go() {
    let text = "jump block1(v0, v1, v1)
        block1(v2: i64, v3: i64, v4: i64): v5 = iadd v4, v4; v6 = iconst.i64 1; v7 = ushr v2, v6
            brif v7, block1(v7, v3, v5), block2
        block2: return v3";
    let body = check(simplify, text, &[(Iadd, 0), (Brif, 1)]);
    assert_eq!(
        body.func.layout.blocks().map(|block| body.func.dfg.num_block_params(block)).sum::<usize>(),
        3
    );
}

#[test]
fn an_endless_loop_of_empty_blocks_remains() {
    let text = "brif v0, block1, block3; block1: jump block2; block2: jump block1; block3: return v1";
    check(simplify, text, &[(Brif, 1), (Jump, 1)]);
}
