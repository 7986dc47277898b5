//! Replaces the checks in a loop by tests before it.
//!
//! First, loads that cannot change are hoisted, since bounds and arrays are often fields or globals. Then each
//! check of an access or `gep` whose address is affine is replaced by a test of its first and last turn.

mod loads;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, Opcode, Value};
use runtime::memory::RegisterCopy;

use crate::clif::analysis::inspect::{Values, constant, is_narrow_index, signed_constant, split_offset};
use crate::clif::analysis::{Affine, Counted, LoopId, Loops};
use crate::clif::edit::{Folder, at_end, before, replace_by, resolve_operands};
use crate::clif::{Access, AccessKind, Body, Emitter, Loss, Need, Operation, Pointer, RangeUse, Step};
use crate::optimize::memory::zero;

/// With fewer turns, the tests cost more than the checks.
const FEWEST_TURNS: u64 = 6;
/// Turns and steps below these bounds multiply without overflow.
const MOST_TURNS: u64 = 1 << 32;
const LARGEST_STEP: u64 = 1 << 29;

/// The bytes that a check concerns in all turns together.
#[derive(Clone, Copy)]
struct StridedRange {
    check: Inst,
    address: Value,
    form: Affine,
    authority: Value,
    size: u64,
    align: u32,
    usage: RangeUse,
    /// Whether some of its bytes are loaded. Joined ranges may be stored too.
    reads: bool,
    /// Whether it is made in every turn that is counted, and whether it misses the last.
    is_certain: bool,
    is_behind: bool,
}

struct Guard<'a> {
    body: &'a mut Body,
    loops: &'a Loops,
    id: LoopId,
    /// The jump into the loop. Tests go before it.
    entry: Inst,
    fallback: Block,
    /// Whether a timeout may stop the loop in any turn.
    is_interruptible: bool,
}

/// Tests that fail lead to `fallback`.
pub fn protect(body: &mut Body, loops: &Loops, id: LoopId, fallback: Block, is_interruptible: bool) {
    let mut guard = Guard { body, loops, id, entry: loops[id].entry.branch, fallback, is_interruptible };
    guard.hoist_loads();
    if let Some(counted) = Counted::new(&mut guard.body.func, loops, id) {
        guard.hoist_range_checks(counted);
    }
    if guard.instructions().into_iter().any(|inst| guard.body.loss(inst) != Loss::Nothing) {
        guard.give_up();
    }
}

impl Guard<'_> {
    fn instructions(&self) -> Vec<Inst> {
        self.loops.instructions(&self.body.func, self.id).collect()
    }

    fn folder(&mut self) -> Folder<'_> {
        Folder::before(&mut self.body.func, self.entry)
    }

    fn emit(&mut self) -> Emitter<'_> {
        before(self.body, self.entry)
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

    fn resolve_aliases(&mut self) {
        self.instructions().into_iter().for_each(|inst| resolve_operands(&mut self.body.func, inst));
    }

    fn hoist_range_checks(&mut self, mut counted: Counted) {
        let (mut ranges, mut indices, mut comparisons) = (Vec::new(), Vec::new(), Vec::new());
        let mut can_stop = self.is_interruptible || self.loops.exits(&self.body.func, self.id).len() > 1;
        let mut on_states = Vec::new();
        for inst in self.instructions() {
            let is_hoisted = match self.body.operation(inst) {
                Some(Operation::Access { access: Access { kind, size, align, .. }, at, .. })
                    if !kind.is_pointer() =>
                {
                    let usage = if kind.on_unset().is_some() { RangeUse::Read } else { RangeUse::Write };
                    let found = self.range(&mut counted, inst, at).map(|range| {
                        let is_certain = range.is_certain && kind != AccessKind::Settle;
                        StridedRange {
                            size: size.into(),
                            align,
                            usage,
                            reads: usage == RangeUse::Read,
                            is_certain,
                            ..range
                        }
                    });
                    ranges.extend(found);
                    found.is_some()
                }
                Some(Operation::Step { step, base, index, result }) => {
                    let range = self.range(&mut counted, inst, Pointer { address: result, ..base });
                    let found = range.zip(counted.induction.affine(&mut self.body.func, index));
                    ranges.extend(found.map(|found| found.0));
                    indices.extend(found.map(|(range, form)| (step, index, form, range.is_behind)));
                    found.is_some()
                }
                Some(Operation::Compare { left, right, .. }) => {
                    let found = self.range(&mut counted, inst, left);
                    let found =
                        found.filter(|_| counted.induction.hoist(&mut self.body.func, right.authority));
                    ranges.extend(found);
                    comparisons.extend(found.map(|_| (left.authority, right.authority)));
                    found.is_some()
                }
                Some(
                    Operation::UseUnset { .. } | Operation::StoreUnset { .. } | Operation::Unpack { .. },
                ) => {
                    on_states.push(inst);
                    true
                }
                _ => match self.body.effects(inst) {
                    Some(effects) => effects.need != Need::Check,
                    None => !matches!(self.body.func.dfg.insts[inst], InstructionData::CondTrap { .. }),
                },
            };
            can_stop |= !is_hoisted;
        }
        // A load whose range is tested finds every byte set.
        let zero = self.folder().constant(I64, 0);
        for range in &ranges {
            replace_by(&mut self.body.func, range.check, &[zero; RegisterCopy::WORDS]);
        }
        self.resolve_aliases();
        for inst in on_states {
            let dropped = self.drop_if_always_set(&mut counted, inst);
            can_stop |= dropped.is_none();
            ranges.extend(dropped.unwrap_or_default());
        }
        if ranges.is_empty() {
            return;
        }
        // A short loop with a known count may still be unrolled or vectorised.
        let least = if constant(&self.body.func, counted.last_turn).is_some() { 1 } else { FEWEST_TURNS - 1 };
        let excess = self.folder().binary_with(Opcode::Isub, counted.last_turn, least);
        self.require_compare(IntCC::UnsignedLessThan, excess, MOST_TURNS);
        let counts_right = counted.guard(&mut self.body.func);
        self.require(counts_right);
        for (a, b) in comparisons {
            let is_same = self.folder().compare(IntCC::Equal, a, b);
            self.require(is_same);
        }
        for (step, index, form, is_behind) in indices {
            self.bound_index(step, index, form, counted.last_turn, is_behind);
        }
        self.test_ranges(ranges, counted.last_turn, !can_stop);
    }

    /// Removes an operation on states, if tests before the loop can show that they are all those of numbers.
    /// Gives the ranges that are then left to test.
    fn drop_if_always_set(&mut self, counted: &mut Counted, inst: Inst) -> Option<Vec<StridedRange>> {
        let (states, ranges): (Values, _) = match self.body.operation(inst)? {
            Operation::UseUnset { states, .. } | Operation::StoreUnset { states, .. } => {
                ([states][..].into(), Vec::new())
            }
            Operation::Unpack { len, align, to, words } => {
                let range = self.range(counted, inst, to)?;
                let range = StridedRange { size: len.into(), align, usage: RangeUse::Write, ..range };
                (words.iter().map(|word| word.states).collect(), vec![range])
            }
            _ => return None,
        };
        for source in zero::sources(&self.body.func, self.loops, self.id, self.entry, &states)? {
            self.require_compare(IntCC::Equal, source, 0);
        }
        self.body.func.layout.remove_inst(inst);
        Some(ranges)
    }

    fn range(&mut self, counted: &mut Counted, check: Inst, pointer: Pointer) -> Option<StridedRange> {
        let (func, Pointer { address, authority }) = (&mut self.body.func, pointer);
        let block = func.layout.inst_block(check)?;
        let form =
            counted.induction.hoist(func, authority).then(|| counted.induction.affine(func, address))??;
        let (is_certain, is_behind) = (self.loops.always_runs(self.id, block), counted.is_behind_test(block));
        let (size, align, usage, reads) = (1, 1, RangeUse::Offsets, false);
        Some(StridedRange {
            check,
            address,
            form,
            authority,
            size,
            align,
            usage,
            reads,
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
        if is_narrow_index(&self.body.func, step, index) || step.stride == 0 {
            return;
        }
        let bound = (1 << 61) / u64::from(step.stride);
        for end in [form.base, self.last(form, last_turn, is_behind)] {
            let moved = self.folder().binary_with(Opcode::Iadd, end, if step.signed { bound } else { 0 });
            self.require_compare(IntCC::UnsignedLessThan, moved, 2 * bound);
        }
    }

    /// With `runs_through`, nothing stops the loop early, so it may fill bytes that have no value yet.
    fn test_ranges(&mut self, mut ranges: Vec<StridedRange>, last_turn: Value, runs_through: bool) {
        self.join_neighbours(&mut ranges);
        let all = ranges.clone();
        for range in &mut ranges {
            let is_dense = signed_constant(&self.body.func, range.form.step)
                .is_some_and(|step| step.unsigned_abs() == range.size);
            let is_read = all.iter().any(|other| other.reads && other.address == range.address);
            if range.usage == RangeUse::Write && runs_through && range.is_certain && is_dense && !is_read {
                range.usage = RangeUse::Fill;
            }
        }
        let mut tested: Vec<(StridedRange, Pointer, Value)> = Vec::new();
        ranges.sort_by_key(|range| (std::cmp::Reverse(range.usage), range.is_behind));
        for range in ranges {
            let implies = |(other, ..): &(StridedRange, _, _)| {
                (other.address, other.authority) == (range.address, range.authority)
                    && (other.size >= range.size
                        && other.align >= range.align
                        && other.is_behind <= range.is_behind)
            };
            if tested.iter().any(implies) {
                continue;
            }
            let [start, len] = self.extent(&range, last_turn);
            let mut needed = len;
            if let Some((fill, filled, _)) = tested.iter().find(|(other, ..)| self.trails(&range, other)) {
                // What lies past the fill's start is written in an earlier turn than it is read.
                let mut folder = self.folder();
                let lead = folder.binary(Opcode::Isub, filled.address, start);
                let is_ahead = folder.compare_with(IntCC::SignedGreaterThanOrEqual, lead, fill.size);
                let shorter = folder.binary(Opcode::Umin, lead, len);
                needed = folder.select(is_ahead, shorter, len);
            }
            let mut folder = self.folder();
            let backwards = folder.unary(Opcode::Ineg, I64, range.form.step);
            let stride = folder.binary(Opcode::Smax, range.form.step, backwards);
            let (usage, size, turns) = (range.usage, range.size as u8, last_turn);
            let start = Pointer { address: start, authority: range.authority };
            let test = Operation::TestRange { usage, size, start, len: needed, stride, turns };
            let passes = self.emit().perform(test)[0];
            self.require(passes);
            tested.push((range, start, len));
        }
        for (_, start, len) in tested.into_iter().filter(|(range, ..)| range.usage == RangeUse::Fill) {
            self.emit().perform(Operation::Fill { start, len });
        }
    }

    /// Joins the ranges of adjoining fields, since each range takes a pass over the states.
    fn join_neighbours(&self, ranges: &mut Vec<StridedRange>) {
        // Ranges with one step keep the distance that they have in the first turn.
        let place = |range: &StridedRange| split_offset(&self.body.func, range.form.base);
        let group = |range: &StridedRange| {
            let step = signed_constant(&self.body.func, range.form.step)?;
            (matches!(range.usage, RangeUse::Read | RangeUse::Write) && step.unsigned_abs() > range.size)
                .then(|| (range.authority, place(range).0, step, range.is_behind))
        };
        ranges.sort_by_key(|range| group(range).map(|group| (group, place(range).1)));
        ranges.dedup_by(|next, first| {
            let distance = place(next).1.wrapping_sub(place(first).1) as u64;
            let joins = group(first).is_some_and(|own| group(next) == Some(own))
                && distance <= first.size
                && distance + next.size <= u8::MAX.into()
                && next.align <= first.align
                && distance.is_multiple_of(next.align.into());
            if joins {
                first.reads |= next.reads;
                first.is_certain &= next.is_certain;
                (first.size, first.usage) =
                    (first.size.max(distance + next.size), first.usage.max(next.usage));
            }
            joins
        });
    }

    /// Whether a load goes up through the allocation that a fill goes up through, at the same pace.
    fn trails(&self, read: &StridedRange, fill: &StridedRange) -> bool {
        let step = |range: &StridedRange| constant(&self.body.func, range.form.step);
        (read.usage, fill.usage, read.authority, read.size)
            == (RangeUse::Read, RangeUse::Fill, fill.authority, fill.size)
            && step(read) == Some(fill.size)
            && step(fill) == Some(fill.size)
    }

    /// The lowest address and the number of bytes. Tests the alignment.
    fn extent(&mut self, range: &StridedRange, last_turn: Value) -> [Value; 2] {
        let (first, last) = (range.form.base, self.last(range.form, last_turn, range.is_behind));
        let mut folder = self.folder();
        let (zero, distance) = (folder.constant(I64, 0), folder.binary(Opcode::Isub, last, first));
        let descends = folder.compare(IntCC::SignedLessThan, range.form.step, zero);
        let backwards = folder.unary(Opcode::Ineg, I64, distance);
        let (start, distance) =
            (folder.select(descends, last, first), folder.select(descends, backwards, distance));
        let len = folder.binary_with(Opcode::Iadd, distance, range.size);
        let bits = folder.binary(Opcode::Bor, first, range.form.step);
        let excess = folder.binary_with(Opcode::Band, bits, u64::from(range.align) - 1);
        self.require_compare(IntCC::Equal, excess, 0);
        [start, len]
    }
}
