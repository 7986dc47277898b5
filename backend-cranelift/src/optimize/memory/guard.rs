//! Removes the checks of a loop that tests before it can stand in for.
//!
//! First, loads that cannot change are hoisted, since bounds and arrays are often fields or globals. Then each
//! access and `gep` whose address is affine is covered by a test of its first and last turn.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, Opcode, Value};
use runtime::Routine;
use runtime::memory::Descriptor;
use rustc_hash::FxHashMap;

use super::forward::are_distinct;
use super::{ERRNO_BYTES, resolve_operands, sets_errno, split_offset};
use crate::clif::epochs::Loss;
use crate::clif::{Access, AccessKind, Body, Callee, Cover, Effect, Intrinsic, Pointer, Step, Symbol};
use crate::optimize::analysis::inspect::{Values, constant, is_plain_load, signed_constant, unary};
use crate::optimize::analysis::{Affine, Counted, Induction, LoopId, Loops};
use crate::optimize::edit::{Folder, at_end, move_before, replace_by};

/// With fewer turns, the tests cost more than the checks.
const FEWEST_TURNS: u64 = 6;
/// Turns and steps below these bounds multiply without overflow.
const MOST_TURNS: u64 = 1 << 32;
const LARGEST_STEP: u64 = 1 << 29;
/// Bounds the tests for each hoisted load.
const MOST_STORES: usize = 8;

/// The bytes that a check concerns in all turns together.
#[derive(Clone, Copy)]
struct Sweep {
    check: Inst,
    address: Value,
    form: Affine,
    authority: Value,
    size: u64,
    align: u32,
    cover: Cover,
    /// Whether it is made in every turn that is counted, and whether it misses the last.
    is_certain: bool,
    is_behind: bool,
}

pub struct Guard<'a> {
    body: &'a mut Body,
    loops: &'a Loops,
    id: LoopId,
    /// The jump into the loop. Tests go before it.
    entry: Inst,
    fallback: Block,
}

impl<'a> Guard<'a> {
    /// Tests that fail lead to `fallback`.
    pub fn protect(body: &'a mut Body, loops: &'a Loops, id: LoopId, fallback: Block) {
        let mut guard = Guard { body, loops, id, entry: loops[id].entry.branch, fallback };
        guard.hoist_loads();
        if let Some(counted) = Counted::new(&mut guard.body.func, loops, id) {
            guard.cover_ranges(counted);
        }
        if guard.instructions().into_iter().any(|inst| Loss::of(guard.body, inst) != Loss::Nothing) {
            guard.give_up();
        }
    }

    fn instructions(&self) -> Vec<Inst> {
        self.loops
            .blocks(self.id)
            .iter()
            .flat_map(|&block| self.body.func.layout.block_insts(block))
            .collect()
    }

    fn operands(&self, inst: Inst) -> Values {
        self.body.func.dfg.inst_args(inst).into()
    }

    fn access(&self, inst: Inst) -> Option<Access> {
        if let Some(&Callee::Intrinsic(Intrinsic::Access(access))) = self.body.callee_of(inst) {
            Some(access)
        } else {
            None
        }
    }

    fn folder(&mut self) -> Folder<'_> {
        Folder::before(&mut self.body.func, self.entry)
    }

    fn ask(&mut self, question: Intrinsic, operands: &[Value]) -> Option<Value> {
        let mut emit = self.body.emitter();
        emit.goto_inst(self.entry);
        emit.intrinsic(question, operands).first().copied()
    }

    /// Goes on towards the loop only if the value is not 0.
    fn require(&mut self, condition: Value) {
        let func = &mut self.body.func;
        if constant(func, condition).is_none_or(|known| known == 0) {
            let (here, next) =
                (func.layout.inst_block(self.entry).expect("the jump is in a block"), func.dfg.make_block());
            func.layout.split_block(next, self.entry);
            at_end(func, here).ins().brif(condition, next, &[], self.fallback, &[]);
        }
    }

    /// Leaves only the checked loop.
    fn give_up(&mut self) {
        let never = self.folder().constant(I32, 0);
        self.require(never);
    }

    fn require_compare(&mut self, cond: IntCC, left: Value, right: u64) {
        let holds = self.folder().compare_with(cond, left, right);
        self.require(holds);
    }

    /// Moves each load whose address is invariant before the loop, if no store of the loop can reach it.
    fn hoist_loads(&mut self) {
        let all = self.instructions();
        let stores: Vec<Inst> = all
            .iter()
            .copied()
            .filter(|&inst| self.access(inst).is_some_and(|it| it.kind == AccessKind::Write))
            .collect();
        let writes = |&&inst: &&Inst| {
            self.body.func.dfg.insts[inst].opcode().can_store()
                || matches!(
                    self.body.callee_of(inst),
                    Some(Callee::Routine(Routine::Memset | Routine::Settle))
                )
        };
        if stores.len() > MOST_STORES || all.iter().filter(writes).count() != stores.len() {
            return;
        }
        let errno_changes = all.iter().any(|&inst| self.body.callee_of(inst).is_some_and(sets_errno));
        let (mut hoisted, mut known) = (Vec::new(), FxHashMap::default());
        for (position, &check) in all.iter().enumerate() {
            let Some(access) =
                self.access(check).filter(|it| it.kind != AccessKind::Write && it.align >= it.size.into())
            else {
                continue;
            };

            let pointer = Pointer::from_words(&self.operands(check));
            let is_its_load = |&load: &Inst| {
                is_plain_load(&self.body.func, load) && self.operands(load)[0] == pointer.address
            };
            let Some(load) = all.get(position + 1).copied().filter(is_its_load) else { continue };
            let mut induction = Induction::new(&self.body.func, self.loops, self.id);
            let is_stored = |&store: &Inst| self.overlaps(pointer, access, store) == Some(true);
            if stores.iter().any(is_stored)
                || !pointer.words().into_iter().all(|word| induction.hoist(&mut self.body.func, word))
            {
                continue;
            }
            let (value, ty) = (self.body.func.dfg.first_result(load), self.body.func.dfg.ctrl_typevar(load));
            let answer = if let Some(&(answer, earlier)) = known.get(&(pointer, access, ty)) {
                replace_by(&mut self.body.func, load, &[earlier]);
                answer
            } else {
                let Some(answer) = self.ask(Intrinsic::Peek(access), &pointer.words()) else { continue };
                self.require(answer);
                if errno_changes && access.size <= ERRNO_BYTES {
                    let foreign = self.foreign_authority();
                    self.require_different(pointer.authority, foreign);
                }
                move_before(&mut self.body.func, load, self.entry);
                known.insert((pointer, access, ty), (answer, value));
                hoisted.push((pointer, access));
                answer
            };
            replace_by(&mut self.body.func, check, &[answer]);
            self.instructions().into_iter().for_each(|inst| resolve_operands(&mut self.body.func, inst));
        }
        for store in stores {
            let owner = self.operands(store)[1];
            let unproved: Vec<Pointer> = hoisted
                .iter()
                .filter(|it| self.overlaps(it.0, it.1, store).is_none())
                .map(|it| it.0)
                .collect();
            if !unproved.is_empty() {
                self.require_apart(owner, &unproved);
            }
        }
    }

    /// Whether a store overwrites the bytes of a load, if that is known.
    fn overlaps(&self, pointer: Pointer, access: Access, store: Inst) -> Option<bool> {
        let (func, stored) = (&self.body.func, Pointer::from_words(&self.operands(store)));
        let ((base, offset), (stored_base, stored_offset)) =
            (split_offset(func, pointer.address), split_offset(func, stored.address));
        let distance = stored_offset.wrapping_sub(offset);
        if base == stored_base {
            return Some(distance < access.size.into() && distance > -i64::from(self.access(store)?.size));
        }
        (stored.authority == pointer.authority).then_some(true).or(are_distinct(
            self.body,
            stored.authority,
            pointer.authority,
        )
        .then_some(false))
    }

    /// Tests that a store goes to another allocation than some loads, and that none of them is C's.
    fn require_apart(&mut self, owner: Value, loads: &[Pointer]) {
        let foreign = self.foreign_authority();
        let is_invariant =
            Induction::new(&self.body.func, self.loops, self.id).hoist(&mut self.body.func, owner);

        if !is_invariant {
            return self.give_up();
        }
        let pairs = loads.iter().flat_map(|load| [(load.authority, owner), (load.authority, foreign)]);
        pairs.for_each(|(a, b)| self.require_different(a, b));
        let Some(flags) = self.ask(Intrinsic::Flags, &[owner]) else { return self.give_up() };
        let is_foreign = self.folder().binary_with(Opcode::Band, flags, Descriptor::FOREIGN.into());
        self.require_compare(IntCC::Equal, is_foreign, 0);
    }

    fn foreign_authority(&mut self) -> Value {
        let mut emit = self.body.emitter();
        emit.goto_inst(self.entry);
        emit.symbol(Symbol::ForeignAuthority)
    }

    fn require_different(&mut self, a: Value, b: Value) {
        let differ = self.folder().compare(IntCC::NotEqual, a, b);
        self.require(differ);
    }

    fn cover_ranges(&mut self, mut counted: Counted) {
        let (mut sweeps, mut indices, mut comparisons) = (Vec::new(), Vec::new(), Vec::new());
        let mut can_stop = self.loops.exits(&self.body.func, self.id).len() > 1;
        for inst in self.instructions() {
            let (operands, callee) = (self.operands(inst), self.body.callee_of(inst).cloned());
            let is_covered = match callee {
                Some(Callee::Intrinsic(Intrinsic::Access(Access {
                    kind: kind @ (AccessKind::Read | AccessKind::Write),
                    size,
                    align,
                    ..
                }))) => {
                    let cover = if kind == AccessKind::Read { Cover::Read } else { Cover::Write };
                    let sweep = self.sweep(&mut counted, inst, Pointer::from_words(&operands));
                    sweep
                        .inspect(|&sweep| sweeps.push(Sweep { size: size.into(), align, cover, ..sweep }))
                        .is_some()
                }
                Some(Callee::Intrinsic(Intrinsic::Step(step))) => {
                    let sweep = self.sweep(
                        &mut counted,
                        inst,
                        Pointer { address: operands[3], authority: operands[1] },
                    );
                    let found = sweep.zip(counted.induction.affine(&mut self.body.func, operands[2]));
                    sweeps.extend(found.map(|found| found.0));
                    indices.extend(found.map(|(sweep, form)| (step, operands[2], form, sweep.is_behind)));
                    found.is_some()
                }
                Some(Callee::Intrinsic(
                    copy @ (Intrinsic::Pack { len, align } | Intrinsic::Unpack { len, align }),
                )) => {
                    let cover =
                        if matches!(copy, Intrinsic::Pack { .. }) { Cover::Read } else { Cover::Write };
                    let sweep = self.sweep(&mut counted, inst, Pointer::from_words(&operands));
                    let sweep =
                        sweep.filter(|_| self.copies_numbers(&mut counted.induction, inst, cover, len));
                    sweep
                        .inspect(|&sweep| sweeps.push(Sweep { size: len.into(), align, cover, ..sweep }))
                        .is_some()
                }
                Some(Callee::Intrinsic(Intrinsic::When(Routine::Inspect))) => {
                    let is_known = counted.induction.hoist(&mut self.body.func, operands[0]);
                    if is_known {
                        self.require_compare(IntCC::Equal, operands[0], 0);
                        self.body.func.layout.remove_inst(inst);
                    }
                    is_known
                }
                Some(Callee::Intrinsic(Intrinsic::Compare { .. })) => {
                    let found = self.sweep(&mut counted, inst, Pointer::from_words(&operands));
                    let found = found.filter(|_| counted.induction.hoist(&mut self.body.func, operands[3]));
                    sweeps.extend(found);
                    comparisons.extend(found.map(|_| (operands[1], operands[3])));
                    found.is_some()
                }
                Some(Callee::Math(_) | Callee::Intrinsic(Intrinsic::When(Routine::DomainError))) => true,
                Some(callee) => callee.effect() == Effect::Pure,
                None => !matches!(self.body.func.dfg.insts[inst], InstructionData::CondTrap { .. }),
            };
            can_stop |= !is_covered;
        }
        if sweeps.is_empty() {
            return;
        }
        let fewer = self.folder().binary_with(Opcode::Isub, counted.last_turn, FEWEST_TURNS - 1);
        if constant(&self.body.func, fewer).is_none() {
            self.require_compare(IntCC::UnsignedLessThan, fewer, MOST_TURNS);
        } else {
            // A short loop with a known count may still be unrolled or vectorised.
            let fewer = self.folder().binary_with(Opcode::Isub, counted.last_turn, 1);
            self.require_compare(IntCC::UnsignedLessThan, fewer, MOST_TURNS);
        }
        let counts_right = counted.guard(&mut self.body.func);
        self.require(counts_right);
        for (a, b) in comparisons {
            let is_same = self.folder().compare(IntCC::Equal, a, b);
            self.require(is_same);
        }
        for (step, index, form, is_behind) in indices {
            self.bound_index(step, index, form, counted.last_turn, is_behind);
        }
        sweeps.iter().for_each(|sweep| self.body.func.layout.remove_inst(sweep.check));
        self.test_sweeps(sweeps, counted.last_turn, !can_stop);
    }

    /// Tests that a small copy needs no more than a load or store of numbers, if that can be known ahead. Its
    /// range is still to be covered.
    fn copies_numbers(&mut self, induction: &mut Induction, copy: Inst, cover: Cover, len: u8) -> bool {
        let operands = self.operands(copy);
        let given = operands.get(2..3 + usize::from(len.div_ceil(8))).unwrap_or_default();
        if !given.iter().all(|&value| induction.hoist(&mut self.body.func, value)) {
            return false;
        }
        let Some(flags) = self.ask(Intrinsic::Flags, &operands[1..2]) else { return false };
        let mut folder = self.folder();
        let [taint, scattered] = [Descriptor::FROM_C, Descriptor::SCATTERED]
            .map(|flag| folder.binary_with(Opcode::Band, flags, flag.into()));
        let data = folder.constant(I64, u64::MAX);
        self.require_compare(IntCC::Equal, scattered, 0);
        if cover == Cover::Read {
            let (results, func) = (Values::from(self.body.func.dfg.inst_results(copy)), &mut self.body.func);
            func.dfg.clear_results(copy);
            results.iter().enumerate().for_each(|(at, &result)| {
                func.dfg.change_to_alias(result, if at == 0 { taint } else { data })
            });
            self.instructions().into_iter().for_each(|inst| resolve_operands(&mut self.body.func, inst));
        } else {
            let is_told = self.folder().compare(IntCC::UnsignedLessThanOrEqual, given[0], taint);
            self.require(is_told);
            given[1..].iter().for_each(|&state| self.require_compare(IntCC::Equal, state, u64::MAX));
        }
        true
    }

    fn sweep(&mut self, counted: &mut Counted, check: Inst, pointer: Pointer) -> Option<Sweep> {
        let (func, Pointer { address, authority }) = (&mut self.body.func, pointer);
        let block = func.layout.inst_block(check)?;
        let form =
            counted.induction.hoist(func, authority).then(|| counted.induction.affine(func, address))??;
        let (is_certain, is_behind) = (self.loops.always_runs(self.id, block), counted.is_behind_test(block));
        Some(Sweep {
            check,
            address,
            form,
            authority,
            size: 1,
            align: 1,
            cover: Cover::Offsets,
            is_certain,
            is_behind,
        })
    }

    /// The value in the last turn. Tests that getting there cannot wrap around.
    fn last(&mut self, form: Affine, last_turn: Value, is_behind: bool) -> Value {
        let moved = self.folder().binary_with(Opcode::Iadd, form.step, LARGEST_STEP);
        self.require_compare(IntCC::UnsignedLessThan, moved, 2 * LARGEST_STEP);
        let mut folder = self.folder();
        let turn = folder.binary_with(Opcode::Isub, last_turn, is_behind.into());
        let distance = folder.binary(Opcode::Imul, form.step, turn);
        folder.binary(Opcode::Iadd, form.base, distance)
    }

    /// An address in range proves a `gep` right only if its product did not wrap around.
    fn bound_index(&mut self, step: Step, index: Value, form: Affine, last_turn: Value, is_behind: bool) {
        let func = &self.body.func;
        let is_narrow = unary(func, index, Opcode::Uextend)
            .or(unary(func, index, Opcode::Sextend).filter(|_| step.signed))
            .is_some();
        if is_narrow || step.stride == 0 {
            return;
        }
        let bound = (1 << 61) / u64::from(step.stride);
        for end in [form.base, self.last(form, last_turn, is_behind)] {
            let moved = self.folder().binary_with(Opcode::Iadd, end, if step.signed { bound } else { 0 });
            self.require_compare(IntCC::UnsignedLessThan, moved, 2 * bound);
        }
    }

    /// With `runs_through`, nothing stops the loop early, so it may fill bytes that have no value yet.
    fn test_sweeps(&mut self, mut sweeps: Vec<Sweep>, last_turn: Value, runs_through: bool) {
        let all = sweeps.clone();
        for sweep in &mut sweeps {
            let is_dense = signed_constant(&self.body.func, sweep.form.step)
                .is_some_and(|step| step.unsigned_abs() == sweep.size);
            let is_read =
                all.iter().any(|other| other.cover == Cover::Read && other.address == sweep.address);
            if sweep.cover == Cover::Write && runs_through && sweep.is_certain && is_dense && !is_read {
                sweep.cover = Cover::Fill;
            }
        }
        let mut tested: Vec<(Sweep, [Value; 2])> = Vec::new();
        sweeps.sort_by_key(|sweep| (std::cmp::Reverse(sweep.cover), sweep.is_behind));
        for sweep in sweeps {
            let implies = |(other, _): &(Sweep, _)| {
                (other.address, other.authority) == (sweep.address, sweep.authority)
                    && (other.size >= sweep.size
                        && other.align >= sweep.align
                        && other.is_behind <= sweep.is_behind)
            };
            if tested.iter().any(implies) {
                continue;
            }
            let [start, len] = self.extent(&sweep, last_turn);
            let mut needed = len;
            if let Some((fill, extent)) = tested.iter().find(|(other, _)| self.trails(&sweep, other)) {
                // What lies past the fill's start is written in an earlier turn than it is read.
                let mut folder = self.folder();
                let lead = folder.binary(Opcode::Isub, extent[0], start);
                let is_ahead = folder.compare_with(IntCC::SignedGreaterThanOrEqual, lead, fill.size);
                let shorter = folder.binary(Opcode::Umin, lead, len);
                needed = folder.select(is_ahead, shorter, len);
            }
            let mut folder = self.folder();
            let backwards = folder.unary(Opcode::Ineg, I64, sweep.form.step);
            let stride = folder.binary(Opcode::Smax, sweep.form.step, backwards);
            let is_covered = self.ask(
                Intrinsic::Covers(sweep.cover, sweep.size as u8),
                &[start, sweep.authority, needed, stride, last_turn],
            );
            is_covered.into_iter().for_each(|answer| self.require(answer));
            tested.push((sweep, [start, len]));
        }
        for (fill, [start, len]) in tested.into_iter().filter(|(sweep, _)| sweep.cover == Cover::Fill) {
            self.ask(Intrinsic::Fill, &[start, fill.authority, len]);
        }
    }

    /// Whether a load goes up through the allocation that a fill goes up through, at the same pace.
    fn trails(&self, read: &Sweep, fill: &Sweep) -> bool {
        let step = |sweep: &Sweep| constant(&self.body.func, sweep.form.step);
        (read.cover, fill.cover, read.authority, read.size)
            == (Cover::Read, Cover::Fill, fill.authority, fill.size)
            && step(read) == Some(fill.size)
            && step(fill) == Some(fill.size)
    }

    /// The lowest address and the number of bytes. Tests the alignment.
    fn extent(&mut self, sweep: &Sweep, last_turn: Value) -> [Value; 2] {
        let (first, last) = (sweep.form.base, self.last(sweep.form, last_turn, sweep.is_behind));
        let mut folder = self.folder();
        let (zero, distance) = (folder.constant(I64, 0), folder.binary(Opcode::Isub, last, first));
        let descends = folder.compare(IntCC::SignedLessThan, sweep.form.step, zero);
        let backwards = folder.unary(Opcode::Ineg, I64, distance);
        let (start, distance) =
            (folder.select(descends, last, first), folder.select(descends, backwards, distance));
        let len = folder.binary_with(Opcode::Iadd, distance, sweep.size);
        let bits = folder.binary(Opcode::Bor, first, sweep.form.step);
        let excess = folder.binary_with(Opcode::Band, bits, u64::from(sweep.align) - 1);
        self.require_compare(IntCC::Equal, excess, 0);
        [start, len]
    }
}
