//! Loops whose number of turns has a bound that is known on entry.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, InstructionData, Opcode, Value};

use super::induction::Widening;
use super::inspect::{comparison, is_signed, mask, signed_constant, terminator};
use super::{Affine, Edge, Induction, LoopId, Loops};
use crate::clif::edit::Folder;

/// How many of a loop's exits are tried.
const TRIES: usize = 4;

/// A `brif` with one edge that leaves a loop.
#[derive(Clone, Copy, Debug)]
pub struct ExitTest {
    /// The edge that stays.
    pub stay: Edge,
    /// The edge that leaves.
    pub leave: Edge,
    /// What the branch tests.
    pub condition: Value,
}

impl ExitTest {
    /// The test that ends a block of the loop, if one does.
    pub fn of(func: &Function, loops: &Loops, id: LoopId, from: Block) -> Option<Self> {
        let branch = terminator(func, from);
        let InstructionData::Brif { arg: condition, .. } = func.dfg.insts[branch] else { return None };
        let [yes, no] = [0, 1].map(|index| Edge { from, branch, index });
        match [yes, no].map(|edge| loops.contains(id, edge.target(func))) {
            [true, false] => Some(ExitTest { stay: yes, leave: no, condition }),
            [false, true] => Some(ExitTest { stay: no, leave: yes, condition }),
            _ => None,
        }
    }

    /// The comparison that holds while the loop goes on.
    pub fn comparison(&self, func: &Function) -> Option<(IntCC, Value, Value)> {
        let (cond, left, right) = comparison(func, self.condition)?;
        Some((if self.stay.index == 0 { cond } else { cond.complement() }, left, right))
    }
}

/// A loop that compares an affine value with an invariant in every turn. It may have other exits too.
pub struct Counted<'a> {
    /// The loop's affine values.
    pub induction: Induction<'a>,
    /// The test that counts.
    pub test: ExitTest,
    /// An `i64` in the preheader: the turn, from 0, in which that test leaves, read as unsigned. Blocks run in
    /// the turns up to and with it, but see [`Counted::is_behind_test`]. It holds under [`Counted::guard`].
    pub last_turn: Value,
    counts_right: Value,
}

impl<'a> Counted<'a> {
    /// Finds such a test, at the latch if there is one.
    pub fn new(func: &mut Function, loops: &'a Loops, id: LoopId) -> Option<Self> {
        let tests =
            loops.unconditional_blocks(id).rev().filter_map(|block| ExitTest::of(func, loops, id, block));
        let tests: Vec<ExitTest> = tests.take(TRIES).collect();
        let mut induction = Induction::new(func, loops, id);
        let (test, (last_turn, counts_right)) =
            tests.into_iter().find_map(|test| Some((test, count(func, &mut induction, test)?)))?;
        let last_turn = induction.folder(func).resize(last_turn, I64, false);
        Some(Counted { induction, test, last_turn, counts_right })
    }

    /// Whether a block of the loop comes after the test in each turn, so that it misses the last one.
    pub fn is_behind_test(&self, block: Block) -> bool {
        let test = self.test.stay.from;
        block != test && self.induction.loops.tree.block_dominates(test, block)
    }

    /// An `i8` in the preheader that is 1 if the last turn, and each [`Affine`] given so far, is right. It is a
    /// constant where that is known.
    pub fn guard(&self, func: &mut Function) -> Value {
        let mut folder = self.induction.folder(func);
        let mut guard = self.counts_right;
        if !self.induction.widenings.is_empty() {
            // Keeps the products below from wrapping.
            let is_short =
                folder.compare_with(IntCC::UnsignedLessThanOrEqual, self.last_turn, u32::MAX.into());
            guard = folder.binary(Opcode::Band, guard, is_short);
        }
        for &Widening { narrow, signed } in &self.induction.widenings {
            let (base, step) =
                (folder.resize(narrow.base, I64, signed), folder.resize(narrow.step, I64, true));
            let distance = folder.binary(Opcode::Imul, step, self.last_turn);
            let end = folder.binary(Opcode::Iadd, base, distance);
            let cut = folder.resize(end, folder.type_of(narrow.base), signed);
            let restored = folder.resize(cut, I64, signed);
            let fits = folder.compare(IntCC::Equal, restored, end);
            guard = folder.binary(Opcode::Band, guard, fits);
        }
        guard
    }
}

/// The last turn at the counter's width, and whether it is right.
fn count(func: &mut Function, induction: &mut Induction, test: ExitTest) -> Option<(Value, Value)> {
    let (mut cond, mut counter, mut limit) = test.comparison(func)?;
    if !induction.hoist(func, limit) {
        (cond, counter, limit) = (cond.swap_args(), limit, counter);
    }
    if !induction.hoist(func, limit) {
        return None;
    }
    let counter = induction.affine(func, counter)?;
    let step = signed_constant(func, counter.step);
    let mut folder = induction.folder(func);
    match cond {
        IntCC::Equal => None,
        IntCC::NotEqual => {
            count_to_equality(&mut folder, counter.base, step.filter(|&step| step != 0)?, limit)
        }
        _ => count_to_bound(&mut folder, cond, counter, limit),
    }
}

fn count_to_equality(folder: &mut Folder, base: Value, step: i64, limit: Value) -> Option<(Value, Value)> {
    let (from, to) = if step > 0 { (base, limit) } else { (limit, base) };
    let distance = folder.binary(Opcode::Isub, to, from);
    let rest = folder.binary_with(Opcode::Urem, distance, step.unsigned_abs());
    let last = folder.binary_with(Opcode::Udiv, distance, step.unsigned_abs());
    Some((last, folder.compare_with(IntCC::Equal, rest, 0)))
}

fn count_to_bound(folder: &mut Folder, cond: IntCC, counter: Affine, limit: Value) -> Option<(Value, Value)> {
    use IntCC::*;
    let ty = folder.type_of(limit);
    let rises = matches!(cond.unsigned(), UnsignedLessThan | UnsignedLessThanOrEqual);
    let is_strict = cond == cond.without_equal();
    let stride = if rises { counter.step } else { folder.unary(Opcode::Ineg, ty, counter.step) };
    if signed_constant(folder.func, stride).is_some_and(|stride| stride <= 0) {
        return None;
    }
    let advances = folder.compare_with(SignedGreaterThan, stride, 0);
    let one = folder.constant(ty, 1);
    let stride = folder.select(advances, stride, one);
    let gap = |folder: &mut Folder, near, far| {
        let (high, low) = if rises { (far, near) } else { (near, far) };
        folder.binary(Opcode::Isub, high, low)
    };

    let distance = gap(folder, counter.base, limit);
    let distance = folder.binary_with(Opcode::Isub, distance, is_strict.into());
    let strides = folder.binary(Opcode::Udiv, distance, stride);
    let turns = folder.binary_with(Opcode::Iadd, strides, 1);
    let (enters, zero) = (folder.compare(cond, counter.base, limit), folder.constant(ty, 0));
    let last = folder.select(enters, turns, zero);

    // The first value that fails the test must not lie past the end of the type.
    let highest = mask(ty) >> u32::from(is_signed(cond));
    let end = folder.constant(ty, if rises { highest } else { highest.wrapping_add(1) });
    let room = gap(folder, limit, end);
    let overshoot = folder.binary_with(Opcode::Isub, stride, is_strict.into());
    let stops = folder.compare(UnsignedGreaterThanOrEqual, room, overshoot);
    Some((last, folder.binary(Opcode::Band, advances, stops)))
}
