use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};

use super::evaluate::evaluate;
use super::{check, count, function, on_loops};
use crate::clif::Body;
use crate::clif::analysis::{Counted, Loops};
use crate::optimize::loops::{divisions, rotate, strides, widen};

/// Counts the turns of a loop over bytes, and stores the extended counter in each.
fn byte_loop(cond: IntCC, step: i8, extend: &str) -> Body {
    function(&format!(
        "v2 = ireduce.i8 v0; v3 = ireduce.i8 v1; v4 = iconst.i64 0; v5 = iconst.i8 {step}; v6 = iconst.i64 1
        jump block1(v2, v4)
        block1(v7: i8, v8: i64): v9 = {extend}.i64 v7; store notrap v9, v8; v10 = icmp {cond} v7, v3
            brif v10, block2, block3
        block2: v11 = iadd v7, v5; v12 = iadd v8, v6; jump block1(v11, v12)
        block3: return v8"
    ))
}

/// A function that gives the last turn if the guard holds, and stores what the extension should be then.
fn prediction(mut body: Body, with_extension: bool) -> Option<Body> {
    let func = &mut body.func;
    let loops = Loops::prepare(func)?;
    let id = loops.ids().next()?;
    let mut counted = Counted::new(func, &loops, id)?;
    let affine = counted.induction.affine(func, Value::from_u32(if with_extension { 9 } else { 8 }))?;
    let guard = counted.guard(func);
    let mut folder = counted.induction.folder(func);
    let distance = folder.binary(Opcode::Imul, affine.step, counted.last_turn);
    let last = folder.binary(Opcode::Iadd, affine.base, distance);
    let last = folder.resize(last, I64, false);
    func.layout.remove_inst(loops[id].entry.branch);
    let mut end = crate::clif::edit::at_end(func, loops[id].entry.from);
    end.ins().trapz(guard, crate::clif::TRAP);
    end.ins().return_(&[last]);
    Some(body)
}

#[test]
fn the_last_turn_and_extensions_are_right_whenever_the_guard_holds() {
    let samples = [0, 1, 6, 126, 127, 128, 130, 254, 255];
    let mut guarded = 0;
    for (&cond, step) in IntCC::all().iter().flat_map(|cond| [1, -1, 3, -6].map(|step| (cond, step))) {
        for (extend, with_extension) in [("sextend", false), ("sextend", true), ("uextend", true)] {
            let actual = [byte_loop(cond, step, extend)];
            let Some(predicted) = prediction(actual[0].clone(), with_extension) else { continue };
            let predicted = [predicted];
            for arguments in samples.iter().flat_map(|&start| samples.map(|limit| [start, limit])) {
                let Some((Some(last), _)) = evaluate(&predicted, &arguments, 100) else { continue };
                let (turns, stores) = evaluate(&actual, &arguments, 5_000).expect("the loop ends");
                let expected = if with_extension { stores.last().map(|store| store.1) } else { turns };
                assert_eq!(Some(last), expected, "{cond} {step} {extend} {arguments:?}");
                guarded += 1;
            }
        }
    }
    assert!(guarded > 3000, "the guard held only {guarded} times");
}

#[test]
fn loops_get_one_entry_and_one_latch() {
    let mut body = function(
        "brif v0, block1, block4
        block1: jump block2
        block2: brif v1, block2, block3
        block3: v2 = ireduce.i32 v0; br_table v2, block4, [block1, block1]
        block4: return v0",
    );
    let loops = Loops::prepare(&mut body.func).unwrap();
    let [outer, inner] = loops.ids().collect::<Vec<_>>()[..] else { panic!("there are two loops") };
    assert_eq!((loops[inner].parent, loops[inner].depth), (Some(outer), 2));
    assert_eq!((loops.blocks(outer).len(), loops.blocks(inner).len()), (4, 1));
    assert_eq!(loops.exits(&body.func, outer).len(), 1);
    assert!(
        loops.contains(outer, loops[inner].entry.from) && !loops.contains(outer, loops[outer].entry.from)
    );
}

#[test]
fn a_tiny_counted_loop_is_unrolled() {
    let text = "v2 = iconst.i64 1; jump block1(v0, v1)
        block1(v3: i64, v4: i64): store notrap v4, v2; v5 = bxor v4, v3; v6 = iadd v3, v2
            v7 = icmp slt v6, v1; brif v7, block1(v6, v5), block2
        block2: return v4";
    check(on_loops(widen), text, &[(Opcode::Store, 5), (Opcode::Brif, 3)]);
}

#[test]
fn only_so_many_loops_of_a_function_are_widened() {
    let one = |at: usize| {
        let (this, next) = (at + 1, at + 2);
        format!(
            "block{this}(v{this}0: i64): store notrap v{this}0, v2; v{this}1 = iadd v{this}0, v2
                v{this}2 = icmp slt v{this}1, v1; brif v{this}2, block{this}(v{this}1), block{next}(v0);"
        )
    };
    let loops: String = (0..150).map(one).collect();
    let mut body =
        function(&format!("v2 = iconst.i64 1; jump block1(v0); {loops} block151(v3: i64): return v3"));
    on_loops(widen)(&mut body);
    assert_eq!(count(&body, Opcode::Store), 150 + 4 * 100);
}

#[test]
fn nested_loops_are_rotated() {
    let text = "v2 = iconst.i64 1; jump block1(v2, v1)
        block1(v3: i64, v4: i64): v5 = imul v4, v3; v6 = icmp slt v3, v0; brif v6, block2(v3, v5), block5
        block2(v7: i64, v8: i64): v9 = icmp slt v7, v1; brif v9, block3, block4
        block3: store notrap v8, v7; v10 = iadd v8, v5; v11 = iadd v7, v2; jump block2(v11, v10)
        block4: v12 = iadd v3, v2; jump block1(v12, v8)
        block5: return v5";
    check(on_loops(rotate::run), text, &[(Opcode::Brif, 4)]);
}

#[test]
fn an_invariant_division_leaves_its_loop_and_its_check_stays() {
    let text = "v2 = iconst.i64 1; jump block1(v0)
        block1(v3: i64): store notrap v3, v2; trapz v1, user1; v4 = urem v0, v1; store notrap v4, v3
            v5 = ushr v3, v2; brif v5, block1(v5), block2
        block2: return v4";
    let func = check(on_loops(divisions::run), text, &[(Opcode::Trapz, 1)]).func;
    let mut entry = func.layout.block_insts(func.layout.entry_block().unwrap());
    assert!(entry.any(|inst| func.dfg.insts[inst].opcode() == Opcode::Urem));
}

#[test]
fn an_address_that_takes_a_multiplication_becomes_a_pointer() {
    let text = "v2 = iconst.i64 1; jump block1(v0)
        block1(v3: i64): v4 = imul v3, v1; v5 = iadd v4, v0; store notrap v3, v5; store notrap v4, v3
            v6 = isub v3, v2; v7 = icmp sgt v6, v2; brif v7, block1(v6), block2
        block2: return v0";
    let func = check(on_loops(strides::run), text, &[]).func;
    assert_eq!(func.layout.blocks().skip(1).map(|block| func.dfg.num_block_params(block)).max(), Some(2));
}
