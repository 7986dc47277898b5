//! Makes the NaNs of arithmetic canonical, but only where their bits can be seen.
//!
//! A value is *loose* if any NaN in it stands for the canonical one, and *exact* if it may hold a NaN whose
//! bits must be kept. Merges of loose values stay loose, so a loop that only computes pays nothing. A loose
//! value is fixed where something sees its bits, or where it joins an exact value whose bits are seen.
//!
//! Cranelift folds no operation that gives a NaN, and its other rewrites of floats keep every bit or produce
//! a value that is loose anyway.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, I32};
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Value};
use rustc_hash::FxHashMap;

use crate::clif::analysis::inspect::{access, instructions};
use crate::clif::edit::split_before;
use crate::clif::{AccessKind, Body};

/// Gives every loose NaN that can be seen its canonical bits.
pub fn canonicalize(body: &mut Body) {
    if !instructions(&body.func).any(|inst| is_arithmetic(body.func.dfg.insts[inst].opcode())) {
        return;
    }
    body.func.dfg.resolve_all_aliases();
    let fixes = Flow::of(&body.func).fixes();
    let mut tests = Vec::new();
    for fixes in fixes.chunk_by(|a, b| a.block == b.block) {
        fix_block(body, fixes, &mut tests);
    }
    // From the back, so that splitting moves each instruction once.
    for (user, value, rest) in tests.into_iter().rev() {
        branch_on_nan(body, user, value, rest);
    }
}

/// An instruction that needs a loose operand to be canonical.
#[derive(Clone, Copy)]
struct Fix {
    block: Block,
    user: Inst,
    value: Value,
}

/// How the bits of floats travel through a function.
#[derive(Default)]
struct Flow {
    /// Each operand whose bits may matter, with the value that they pass into, if they are not seen at once.
    uses: Vec<(Fix, Option<Value>)>,
    /// From an input of a block parameter or `select` to its result.
    merges: Vec<(Value, Value)>,
    loose: Vec<Value>,
    exact: Vec<Value>,
}

impl Flow {
    fn of(func: &Function) -> Self {
        let (mut flow, dfg) = (Flow::default(), &func.dfg);
        let is_float = |value: &Value| dfg.value_type(*value).lane_type().is_float();
        let parameters = func.layout.entry_block().map_or(&[][..], |entry| dfg.block_params(entry));
        flow.exact.extend(parameters.iter().copied().filter(is_float));
        for block in func.layout.blocks() {
            for user in func.layout.block_insts(block) {
                let data = &dfg.insts[user];
                let results = dfg.inst_results(user).iter().copied().filter(is_float);
                match data.opcode() {
                    opcode if is_arithmetic(opcode) => flow.loose.extend(results),
                    Opcode::Select | Opcode::Bitselect => {}
                    _ if is_never_nan(data) => {}
                    _ => flow.exact.extend(results),
                }
                for (position, &value) in dfg.inst_args(user).iter().enumerate().filter(|arg| is_float(arg.1))
                {
                    let fix = Fix { block, user, value };
                    match data.opcode() {
                        opcode if ignores_payload(opcode) => {}
                        // The mask of a `bitselect` takes or leaves whole lanes.
                        Opcode::Bitselect if position == 0 => {}
                        Opcode::Select | Opcode::Bitselect => flow.merge(fix, dfg.first_result(user)),
                        opcode if passes_payload(opcode, position) => {
                            flow.uses.push((fix, Some(dfg.first_result(user))));
                        }
                        _ => flow.uses.push((fix, None)),
                    }
                }
                for call in data.branch_destination(&dfg.jump_tables, &dfg.exception_tables) {
                    let parameters = dfg.block_params(call.block(&dfg.value_lists));
                    for (argument, &parameter) in call.args(&dfg.value_lists).zip(parameters) {
                        if let Some(value) = argument.as_value().filter(is_float) {
                            flow.merge(Fix { block, user, value }, parameter);
                        }
                    }
                }
            }
        }
        flow
    }

    fn merge(&mut self, input: Fix, result: Value) {
        self.merges.push((input.value, result));
        self.uses.push((input, Some(result)));
    }

    /// What must be fixed, in the order of the instructions.
    fn fixes(mut self) -> Vec<Fix> {
        let exact = reachable(self.exact, &mut self.merges);
        let loose = reachable(self.loose, &mut self.merges);
        let seen_at_once = self.uses.iter().filter(|(_, into)| into.is_none()).map(|(fix, _)| fix.value);
        let mut backwards: Vec<_> =
            self.uses.iter().filter_map(|&(fix, into)| Some((into?, fix.value))).collect();
        let seen = reachable(seen_at_once.collect(), &mut backwards);
        self.uses
            .into_iter()
            .filter(|(fix, _)| loose.contains(fix.value) && !exact.contains(fix.value))
            .filter(|(_, into)| into.is_none_or(|into| seen.contains(into) && exact.contains(into)))
            .map(|(fix, _)| fix)
            .collect()
    }
}

/// The values that the edges lead to from `work`, and those.
fn reachable(mut work: Vec<Value>, edges: &mut [(Value, Value)]) -> EntitySet<Value> {
    edges.sort_unstable();
    let mut reached = EntitySet::new();
    while let Some(value) = work.pop() {
        if reached.insert(value) {
            let from = edges.partition_point(|edge| edge.0 < value);
            work.extend(edges[from..].iter().take_while(|edge| edge.0 == value).map(|edge| edge.1));
        }
    }
    reached
}

fn is_arithmetic(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Fadd | Fsub | Fmul | Fdiv | Fma | Fmin | Fmax | Fpromote | Fdemote | FvpromoteLow | Fvdemote
    )
}

fn ignores_payload(opcode: Opcode) -> bool {
    use Opcode::*;
    is_arithmetic(opcode) || matches!(opcode, Fcmp | FcvtToSint | FcvtToUint | FcvtToSintSat | FcvtToUintSat)
}

/// Whether a NaN in that operand shows in nothing but a NaN in the result.
fn passes_payload(opcode: Opcode, position: usize) -> bool {
    use Opcode::*;
    matches!(opcode, Fneg | Fabs | Sqrt | Ceil | Floor | Trunc | Nearest | Splat | Extractlane)
        || opcode == Fcopysign && position == 0
}

fn is_never_nan(data: &InstructionData) -> bool {
    match data {
        InstructionData::UnaryIeee32 { imm, .. } => !imm.is_nan(),
        InstructionData::UnaryIeee64 { imm, .. } => !imm.is_nan(),
        _ => matches!(data.opcode(), Opcode::FcvtFromSint | Opcode::FcvtFromUint),
    }
}

/// Fixes each value once for the block. It becomes the parameter of a block that is yet to be split off.
fn fix_block(body: &mut Body, fixes: &[Fix], tests: &mut Vec<(Inst, Value, Block)>) {
    let mut fixed = FxHashMap::default();
    for fixes in fixes.chunk_by(|a, b| a.user == b.user) {
        for &Fix { user, value, .. } in fixes {
            fixed.entry(value).or_insert_with(|| {
                let ty = body.func.dfg.value_type(value);
                let rest = body.func.dfg.make_block();
                tests.push((check_of(body, user).unwrap_or(user), value, rest));
                body.func.dfg.append_block_param(rest, ty)
            });
        }
        body.func.dfg.map_inst_values(fixes[0].user, |value| fixed.get(&value).copied().unwrap_or(value));
    }
}

/// The check right before a store. The two stay in one block, where they are planned together.
fn check_of(body: &Body, store: Inst) -> Option<Inst> {
    let is_write = |&it: &Inst| access(body, it).is_some_and(|(it, _)| it.kind == AccessKind::Write);
    body.func.dfg.insts[store].opcode().can_store().then_some(())?;
    body.func.layout.prev_inst(store).filter(is_write)
}

/// A branch that is never taken delays nothing that depends on the value.
fn branch_on_nan(body: &mut Body, user: Inst, value: Value, rest: Block) {
    let block = split_before(&mut body.func, user, rest);
    let mut emit = body.emitter();
    let replace = emit.cold_block();
    emit.goto_bottom(block);
    let is_nan = emit.ins().fcmp(FloatCC::Unordered, value, value);
    let ty = emit.type_of(value);
    let has_nan = if ty.is_vector() { emit.ins().vhigh_bits(I32, is_nan) } else { is_nan };
    emit.ins().brif(has_nan, replace, &[], rest, &[value.into()]);
    emit.goto_bottom(replace);
    let mut fixed = emit.constant(ty, if ty.lane_type() == F32 { 0x7fc0_0000 } else { 0x7ff8 << 48 });
    if ty.is_vector() {
        let mask = emit.reinterpret(is_nan, ty);
        fixed = emit.ins().bitselect(mask, fixed, value);
    }
    emit.ins().jump(rest, &[fixed.into()]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clif::testing::parse;
    use crate::clif::verify;

    /// The values that get tested for NaN.
    fn check(blocks: &str, expected: &[u32]) {
        let mut body =
            parse(&format!("function %f(f64, i64) -> f64 {{ block0(v0: f64, v1: i64):\n{blocks}\n}}"));
        canonicalize(&mut body);
        verify(&body, "fixing NaNs");
        let dfg = &body.func.dfg;
        let mut tested: Vec<u32> = instructions(&body.func)
            .filter(|&inst| dfg.insts[inst].fp_cond_code() == Some(FloatCC::Unordered))
            .map(|inst| dfg.inst_args(inst)[0].as_u32())
            .collect();
        tested.sort_unstable();
        assert_eq!(tested, expected, "{body}");
    }

    #[test]
    fn only_the_end_of_a_chain_is_fixed_and_only_once() {
        check("v2 = fadd v0, v0 \n v3 = fmul v2, v2 \n store notrap v3, v1 \n return v3", &[3]);
        check("v2 = fadd v0, v0 \n return v0", &[]);
    }

    #[test]
    fn a_sign_operation_passes_bits_on() {
        check("v2 = fadd v0, v0 \n v3 = fneg v2 \n return v3", &[2]);
        check("v2 = fadd v0, v0 \n v3 = fneg v2 \n v4 = fadd v3, v3 \n return v4", &[4]);
        check("v2 = fadd v0, v0 \n v3 = fcopysign v0, v2 \n v4 = fadd v3, v3 \n return v4", &[2, 4]);
    }

    #[test]
    fn a_sum_is_fixed_after_its_loop_unless_it_starts_from_a_payload() {
        let sum = |start| {
            format!(
                "v2 = f64const 0.0 \n jump block1({start})
                block1(v3: f64): v4 = fadd v3, v0 \n brif v1, block1(v4), block2
                block2: return v3"
            )
        };
        check(&sum("v2"), &[3]);
        check(&sum("v0"), &[4]);
    }

    #[test]
    fn one_instruction_can_need_two_fixes() {
        check(
            "v2 = fadd v0, v0 \n v3 = fmul v0, v0 \n brif v1, block1(v2, v3), block1(v0, v0)
            block1(v4: f64, v5: f64): store notrap v4, v1 \n return v5",
            &[2, 3],
        );
    }

    #[test]
    fn vectors_are_fixed_too() {
        check("v2 = splat.f64x2 v0 \n v3 = fadd v2, v2 \n store notrap v3, v1 \n return v0", &[3]);
    }
}
