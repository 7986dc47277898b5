//! Values that change by a fixed step in each turn of a loop.
//!
//! Answers are values in the loop's preheader, so asking writes instructions there. Those that end up unused
//! go with the next simplification.

use cranelift_codegen::ir::{Function, InstructionData, Opcode, Value, ValueDef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::inspect::{Values, constant, definition, is_speculable, is_word};
use super::{LoopId, Loops};
use crate::clif::edit::{Folder, move_before};

/// How many instructions deep a value is followed.
const DEPTH: u32 = 16;

/// A value that is `base + step * turn`, wrapping at its own width. The first turn is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    /// The value in the first turn.
    pub base: Value,
    /// What each turn adds.
    pub step: Value,
    /// Whether it holds only under [`super::Counted::guard`], because a narrower value must not wrap.
    pub needs_guard: bool,
}

/// An extension that was taken to keep its operand's steps.
#[derive(Clone, Copy)]
pub(super) struct Widening {
    pub narrow: Affine,
    pub signed: bool,
}

/// The affine values of one loop.
pub struct Induction<'a> {
    pub(super) loops: &'a Loops,
    pub(super) id: LoopId,
    pub(super) widenings: Vec<Widening>,
    initial: Values,
    next: Values,
    known: FxHashMap<Value, Option<Affine>>,
    varying: FxHashSet<Value>,
}

impl<'a> Induction<'a> {
    /// Knows nothing yet.
    pub fn new(func: &Function, loops: &'a Loops, id: LoopId) -> Self {
        let (initial, next) = (loops[id].entry.arguments(func), loops[id].back.arguments(func));
        let (known, varying) = Default::default();
        Induction { loops, id, widenings: Vec::new(), initial, next, known, varying }
    }

    /// Writes at the end of the preheader.
    pub fn folder<'f>(&self, func: &'f mut Function) -> Folder<'f> {
        Folder::before(func, self.loops[self.id].entry.branch)
    }

    /// Whether the value is the same in every turn. If so, it is now available in the preheader.
    pub fn hoist(&mut self, func: &mut Function, value: Value) -> bool {
        self.hoist_within(func, value, DEPTH)
    }

    fn hoist_within(&mut self, func: &mut Function, value: Value, depth: u32) -> bool {
        if !self.loops.defines(func, self.id, value) {
            return true;
        }
        let Some(inst) = func.dfg.value_def(value).inst() else { return false };
        if depth == 0 || self.varying.contains(&value) || !is_speculable(func.dfg.insts[inst].opcode()) {
            return false;
        }
        let operands = Values::from(func.dfg.inst_args(inst));
        if !operands.into_iter().all(|operand| self.hoist_within(func, operand, depth - 1)) {
            self.varying.insert(value);
            return false;
        }
        move_before(func, inst, self.loops[self.id].entry.branch);
        true
    }

    /// The value's form, if it is an integer of at most 64 bits that has one. An invariant has the step 0.
    pub fn affine(&mut self, func: &mut Function, value: Value) -> Option<Affine> {
        self.affine_within(func, value, DEPTH)
    }

    fn affine_within(&mut self, func: &mut Function, value: Value, depth: u32) -> Option<Affine> {
        let ty = func.dfg.value_type(value);
        if depth == 0 || !is_word(ty) {
            return None;
        }
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let affine = if self.hoist(func, value) {
            Some(Affine { base: value, step: self.folder(func).constant(ty, 0), needs_guard: false })
        } else {
            match func.dfg.value_def(value) {
                ValueDef::Param(block, position) if block == self.loops[self.id].header => {
                    self.counter(func, value, position)
                }
                _ => self.derived(func, value, depth - 1),
            }
        };
        self.known.insert(value, affine);
        affine
    }

    /// A parameter of the header that comes back with invariants added.
    fn counter(&mut self, func: &mut Function, parameter: Value, position: usize) -> Option<Affine> {
        let ty = func.dfg.value_type(parameter);
        let mut step = self.folder(func).constant(ty, 0);
        let mut value = *self.next.get(position)?;
        for _ in 0..DEPTH {
            if value == parameter {
                return Some(Affine { base: self.initial[position], step, needs_guard: false });
            }
            let InstructionData::Binary { opcode, args: [left, right] } = definition(func, value)? else {
                break;
            };
            let (rest, term) = match opcode {
                Opcode::Iadd | Opcode::Isub if self.hoist(func, right) => (left, right),
                Opcode::Iadd if self.hoist(func, left) => (right, left),
                _ => break,
            };
            step = self.folder(func).binary(opcode, step, term);
            value = rest;
        }
        None
    }

    fn derived(&mut self, func: &mut Function, value: Value, depth: u32) -> Option<Affine> {
        use Opcode::*;
        let ty = func.dfg.value_type(value);
        match definition(func, value)? {
            InstructionData::Binary { opcode: opcode @ (Iadd | Isub | Imul | Ishl), args: [left, right] } => {
                let mut left = self.affine_within(func, left, depth)?;
                let mut right = self.affine_within(func, right, depth)?;
                if opcode == Imul && constant(func, left.step) == Some(0) {
                    std::mem::swap(&mut left, &mut right);
                }
                let scales = matches!(opcode, Imul | Ishl);
                if scales && constant(func, right.step) != Some(0) {
                    return None;
                }
                let mut folder = self.folder(func);
                Some(Affine {
                    base: folder.binary(opcode, left.base, right.base),
                    step: folder.binary(opcode, left.step, if scales { right.base } else { right.step }),
                    needs_guard: left.needs_guard || right.needs_guard,
                })
            }
            InstructionData::Unary { opcode: opcode @ (Ineg | Ireduce), arg } => {
                let operand = self.affine_within(func, arg, depth)?;
                let mut folder = self.folder(func);
                let [base, step] = [operand.base, operand.step].map(|part| folder.unary(opcode, ty, part));
                Some(Affine { base, step, ..operand })
            }
            InstructionData::Unary { opcode: opcode @ (Sextend | Uextend), arg } => {
                let narrow = self.affine_within(func, arg, depth)?;
                self.widenings.push(Widening { narrow, signed: opcode == Sextend });
                let mut folder = self.folder(func);
                let (base, step) =
                    (folder.unary(opcode, ty, narrow.base), folder.unary(Sextend, ty, narrow.step));
                Some(Affine { base, step, needs_guard: true })
            }
            _ => None,
        }
    }
}
