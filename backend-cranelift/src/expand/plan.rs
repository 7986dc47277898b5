//! Decides how each check of memory is tested inline.
//!
//! - A check that a dominating one implies is dropped.
//! - A `gep` waits for the access that uses it, and one comparison serves both. Until then its check is
//!   *postponed*: each cold path on the way makes it first, so traps keep their order and their sites.
//! - A descriptor's words are loaded once in an epoch, outside the loops that do not change them. A limit
//!   that has grown meanwhile sends an access to the cold path, which looks again.

use std::hash::Hash;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Inst, InstructionData, Opcode, SourceLoc, Value, ValueDef};
use cranelift_codegen::loop_analysis::LoopAnalysis;
use runtime::Routine;
use runtime::memory::Descriptor;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::forms::Form;
use super::probe;
use crate::clif::epochs::{Epoch, Epochs, Loss, Now};
use crate::clif::{Access, AccessKind, Body, Callee, Effect, Intrinsic, Pointer, Step, Symbol};
use crate::unit::Unit;

/// How many `gep`s may wait at once; each makes the cold paths longer.
const MOST_POSTPONED: usize = 4;
/// Below this stride, an index of 31 bits leads less than a generation away.
const SMALL_STRIDE: u32 = 1 << 14;
/// How many loops a load is hoisted out of.
const MOST_HOISTS: usize = 4;

pub type Plans = FxHashMap<Inst, Plan>;

pub struct Plan {
    pub test: Option<Test>,
    /// What is tried next, before the out-of-line check.
    pub inline: Option<Inline>,
    /// The checks that the cold path makes before this one.
    pub postponed: SmallVec<[Postponed; 1]>,
}

#[derive(Clone, Copy)]
pub struct Inline {
    pub forms: &'static [Form],
    /// The index of the `gep` that it also stands for.
    pub index: Option<Value>,
    pub align: u32,
}

/// An inline test: `base`, moved by `reach`, is within `limit`.
#[derive(Clone, Copy)]
pub struct Test {
    pub base: Pointer,
    pub reach: Reach,
    pub limit: Value,
    /// Where the descriptor has the limit.
    pub limit_offset: usize,
    /// Whether a loop keeps the limit in a register while it may grow.
    pub is_kept: bool,
    /// What the base's address must be a multiple of, as far as that is not known.
    pub align: u32,
    /// The bias and mask of the shadow, if the test goes on there.
    pub shadow: Option<[Value; 2]>,
}

#[derive(Clone, Copy)]
pub enum Reach {
    /// Not negative.
    Constant(i64),
    /// A negative constant, which must not pass the allocation's start.
    Backwards { start: Value },
    /// An index, which the test accepts only if it is not negative, and a bias that is not negative.
    Indexed {
        index: Value,
        stride: u32,
        bias: i64,
        /// The number of good indices, if that is worked out ahead.
        count: Option<Value>,
    },
}

#[derive(Clone, Copy)]
pub struct Postponed {
    inst: Inst,
    pub step: Step,
    pub arguments: [Value; 4],
    pub site: SourceLoc,
}

impl Postponed {
    fn base(&self) -> Pointer {
        Pointer::from_words(&self.arguments)
    }

    fn result(&self) -> Pointer {
        Pointer { address: self.arguments[3], ..self.base() }
    }
}

/// Facts by the block that learnt them, for a walk that visits dominators first.
struct Scoped<K, V>(FxHashMap<K, (Block, V)>);

impl<K: Eq + Hash, V: Copy> Scoped<K, V> {
    fn get(&self, tree: &DominatorTree, here: Block, key: &K) -> Option<V> {
        self.0.get(key).filter(|(learnt, _)| tree.block_dominates(*learnt, here)).map(|(_, fact)| *fact)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    /// Pointers with these two authorities may be ordered.
    Comparable(Value, Value, Epoch),
    Stepped(Step, [Value; 3], Epoch),
    Readable(Pointer, u8, Epoch),
    Written(Pointer, u8, Epoch),
}

struct Planner<'a> {
    unit: &'a Unit,
    body: &'a mut Body,
    tree: &'a DominatorTree,
    loops: &'a LoopAnalysis,
    epochs: &'a Epochs,
    block: Block,
    now: Now,
    postponed: Vec<Postponed>,
    facts: Scoped<Fact, ()>,
    alignments: Scoped<Pointer, u32>,
    words: Scoped<(Value, usize, Epoch), Value>,
    counts: Scoped<(Value, Value, u32, i64, u32), Value>,
    /// The addresses that lie a constant distance into something, as a struct's fields do.
    fields: FxHashSet<Value>,
    plans: Plans,
}

pub fn plan(unit: &Unit, body: &mut Body) -> Plans {
    let is_check =
        |callee: &Callee| matches!(callee, Callee::Intrinsic(Intrinsic::Access(_) | Intrinsic::Step(_)));
    let has_checks = body.func.dfg.ext_funcs.keys().any(|reference| is_check(body.tables.callee(reference)));
    let Some(entry) = body.func.layout.entry_block().filter(|_| has_checks) else { return Plans::default() };
    body.func.dfg.resolve_all_aliases();
    let cfg = &ControlFlowGraph::with_function(&body.func);
    let tree = &DominatorTree::with_function(&body.func, cfg);
    let mut loops = LoopAnalysis::new();
    loops.compute(&body.func, cfg, tree);
    let epochs = &Epochs::new(body, cfg, tree, &loops);
    let mut planner = Planner {
        unit,
        body,
        tree,
        loops: &loops,
        epochs,
        block: entry,
        now: Now { state: Epoch::Join(entry), lifetime: Epoch::Join(entry) },
        postponed: Vec::new(),
        facts: Scoped(FxHashMap::default()),
        alignments: Scoped(FxHashMap::default()),
        words: Scoped(FxHashMap::default()),
        counts: Scoped(FxHashMap::default()),
        fields: FxHashSet::default(),
        plans: Plans::default(),
    };
    let mut work = vec![entry];
    while let Some(block) = work.pop() {
        planner.block(block);
        work.extend(tree.children(block));
    }
    planner.plans
}

impl Planner<'_> {
    fn block(&mut self, block: Block) {
        (self.block, self.now) = (block, self.epochs.top(block).unwrap_or(self.now));
        if self.body.func.layout.is_cold(block) {
            return;
        }
        for inst in self.body.func.layout.block_insts(block).collect::<Vec<_>>() {
            let (loss, opcode) = (Loss::of(self.body, inst), self.body.func.dfg.insts[inst].opcode());
            match self.body.callee_of(inst) {
                Some(&Callee::Intrinsic(Intrinsic::Step(step))) => self.step(inst, step),
                Some(&Callee::Intrinsic(Intrinsic::Access(access))) => self.access(inst, access),
                Some(&Callee::Intrinsic(Intrinsic::Compare { ordered: true, .. })) => self.ordering(inst),
                Some(callee) if callee.effect() == Effect::Pure => {}
                _ if opcode.is_call() || opcode.is_terminator() || opcode.can_store() => self.settle(inst),
                _ if matches!(opcode, Opcode::Trapz | Opcode::Trapnz) => self.settle(inst),
                _ => {}
            }
            self.now.suffer(loss, Epoch::After(inst));
        }
    }

    /// Whether a fact is new here; from here on it is not.
    fn learn(&mut self, fact: Fact) -> bool {
        let is_new = self.facts.get(self.tree, self.block, &fact).is_none();
        if is_new {
            self.facts.0.insert(fact, (self.block, ()));
        }
        is_new
    }

    fn ordering(&mut self, inst: Inst) {
        let (left, right) = (self.body.func.dfg.inst_args(inst)[1], self.body.func.dfg.inst_args(inst)[3]);
        if self.learn(Fact::Comparable(left.min(right), left.max(right), self.now.lifetime)) {
            self.settle(inst);
        } else {
            self.body.func.layout.remove_inst(inst);
        }
    }

    fn step(&mut self, inst: Inst, step: Step) {
        let arguments = std::array::from_fn(|at| self.body.func.dfg.inst_args(inst)[at]);
        let waiting = Postponed { inst, step, arguments, site: self.body.func.srcloc(inst) };
        if step.bias > 0 || step.stride == 0 && self.fields.contains(&arguments[0]) {
            self.fields.insert(arguments[3]);
        }
        if !self.learn(Fact::Stepped(step, [arguments[0], arguments[1], arguments[2]], self.now.lifetime)) {
            return self.body.func.layout.remove_inst(inst);
        }
        self.learn(Fact::Comparable(arguments[1], arguments[1], self.now.lifetime));
        if self.postponed.len() == MOST_POSTPONED {
            self.settle(inst);
        }
        self.postponed.push(waiting);
    }

    /// Makes all postponed checks, in order, right before an instruction.
    fn settle(&mut self, before: Inst) {
        for waiting in std::mem::take(&mut self.postponed) {
            let (Postponed { inst, step, .. }, base) = (waiting, waiting.base());
            self.body.func.layout.remove_inst(inst);
            self.body.func.layout.insert_inst(inst, before);
            let reach = match (step.stride, i64::from(step.bias)) {
                (0, bias @ 0..) => Reach::Constant(bias),
                (0, _) => Reach::Backwards { start: self.word(inst, base.authority, Descriptor::BASE) },
                (stride, bias @ 0..) => {
                    Reach::Indexed { index: waiting.arguments[2], stride, bias, count: None }
                }
                _ => continue,
            };
            let test = self.test(inst, base, reach, Descriptor::OFFSET_END, 1, 1);
            self.plans.insert(
                inst,
                Plan {
                    test: Some(Test { is_kept: false, ..test }),
                    inline: None,
                    postponed: SmallVec::new(),
                },
            );
        }
    }

    fn test(
        &mut self,
        inst: Inst,
        base: Pointer,
        mut reach: Reach,
        limit_offset: usize,
        size: i64,
        align: u32,
    ) -> Test {
        let limit = self.word(inst, base.authority, limit_offset);
        if let Reach::Indexed { stride, bias, count, .. } = &mut reach {
            *count = self.count(inst, base, limit, *stride, *bias + size, align);
        }
        let is_kept = self.depth(self.home(limit)) < self.depth(self.block);
        Test { base, reach, limit, limit_offset, is_kept, align, shadow: None }
    }

    /// The number of good indices, where a loop can work it out once or nothing simpler will do.
    fn count(
        &mut self,
        inst: Inst,
        base: Pointer,
        limit: Value,
        stride: u32,
        reach: i64,
        align: u32,
    ) -> Option<Value> {
        let key = (base.address, limit, stride, reach, align);
        if let Some(known) = self.counts.get(self.tree, self.block, &key) {
            return Some(known);
        }
        let (block, before) = self.earliest(inst, &[base.address, base.authority, limit], |_| true);
        if block == self.block && stride < SMALL_STRIDE {
            return None;
        }
        let mut emit = self.body.emitter();
        emit.goto_inst(before);
        let count = probe::count_within(&mut emit, base, limit, stride, reach, align);
        self.counts.0.insert(key, (block, count));
        Some(count)
    }

    fn depth(&self, block: Block) -> usize {
        self.loops.loop_level(block).level()
    }

    fn access(&mut self, inst: Inst, access: Access) {
        let pointer = Pointer::from_words(self.body.func.dfg.inst_args(inst));
        let align = if self.alignment(pointer) >= access.align { 1 } else { access.align };
        // Reading a pointer as a number does more than its load did: it lets C regain the pointer.
        let is_new = access.is_pointer() || self.learn(Fact::Readable(pointer, access.size, self.now.state));
        let is_new = match access.kind {
            AccessKind::Read => is_new,
            AccessKind::Write => self.learn(Fact::Written(pointer, access.size, self.now.state)),
            AccessKind::ReadPointer | AccessKind::WritePointer => true,
        };
        if !is_new && align == 1 {
            return self.body.func.layout.remove_inst(inst);
        }
        if access.is_pointer() && !access.suits_shadow() {
            return self.settle(inst);
        }
        let (base, reach, postponed) = self.fuse(inst, access, pointer);
        let align = if self.alignment(base) >= align { 1 } else { align };
        let uses_shadow = access.suits_shadow() && !self.is_element(access, base, reach);
        let (index, is_near) = match reach {
            Reach::Indexed { index, stride, .. } => (Some(index), stride < SMALL_STRIDE),
            _ => (None, true),
        };
        // A form that looks at the descriptor afresh can stand for the `gep`s too, if they are its own.
        let is_direct = is_near && self.postponed.is_empty();
        let is_recorded = is_direct && access.is_pointer() && self.is_shared_with_c(base.authority);
        // An array may have holes for good, as a hash table has, or one that is counted from 1.
        let may_have_holes = !uses_shadow && access.suits_shadow();
        let forms: &[Form] = match access.kind {
            _ if is_recorded => &[Form::Record],
            _ if !is_direct || self.depth(self.block) == 0 => &[],
            AccessKind::Read if may_have_holes => &[Form::PastPrefix],
            AccessKind::Write if may_have_holes => &[Form::Append, Form::PastPrefix],
            AccessKind::Write if !uses_shadow => &[Form::Append],
            AccessKind::ReadPointer if access.is_c => &[Form::Record],
            _ => &[],
        };
        let test = (!is_recorded).then(|| {
            let limit = if uses_shadow { access.shadow_limit() } else { access.prefix_limit() };
            let test = self.test(inst, base, reach, limit, access.size.into(), align);
            let words = [Descriptor::SHADOW, Descriptor::MASK];
            Test { shadow: uses_shadow.then(|| words.map(|at| self.word(inst, base.authority, at))), ..test }
        });
        let inline = (!forms.is_empty()).then_some(Inline { forms, index, align });
        self.plans.insert(inst, Plan { test, inline, postponed });
        for aligned in [base, pointer].into_iter().filter(|_| align > 1) {
            self.alignments.0.insert(aligned, (self.block, align));
        }
    }

    /// Lets an access take over the `gep`s that lead to it. Gives what its test starts from, and the checks
    /// that its cold path must make first.
    fn fuse(
        &mut self,
        inst: Inst,
        access: Access,
        pointer: Pointer,
    ) -> (Pointer, Reach, SmallVec<[Postponed; 1]>) {
        let (mut base, mut bias, mut index) = (pointer, 0, None);
        let mut fused = SmallVec::<[Inst; 2]>::new();
        for waiting in self.postponed.iter().rev() {
            let Step { stride, bias: own, .. } = waiting.step;
            let keeps_alignment = (stride | own as u32).is_multiple_of(access.align);
            if waiting.result() == base && own >= 0 && keeps_alignment && (stride == 0 || index.is_none()) {
                (base, bias) = (waiting.base(), bias + i64::from(own));
                index = index.or((stride != 0).then_some((waiting.arguments[2], stride)));
                fused.push(waiting.inst);
            }
        }
        // A test may start only from a pointer that is known to lie in its allocation. And a store changes
        // the shadow, so every earlier check comes before it.
        let mut others = self.postponed.iter().filter(|waiting| !fused.contains(&waiting.inst));
        if others.any(|waiting| access.is_write() || !self.is_unrelated(base, waiting)) {
            let first = self
                .postponed
                .iter()
                .rposition(|waiting| !fused.contains(&waiting.inst))
                .map_or(0, |last| last + 1);
            let later = self.postponed.split_off(first);
            self.settle(inst);
            self.postponed = later;
            return self.fuse(inst, access, pointer);
        }
        let postponed = self.postponed.iter().copied().collect();
        self.postponed.retain(|waiting| !fused.contains(&waiting.inst));
        fused.into_iter().for_each(|step| self.body.func.layout.remove_inst(step));
        (
            base,
            index.map_or(Reach::Constant(bias), |(index, stride)| Reach::Indexed {
                index,
                stride,
                bias,
                count: None,
            }),
            postponed,
        )
    }

    /// Whether the authority is that of a writable storage item which C can name.
    fn is_shared_with_c(&self, authority: Value) -> bool {
        let Some(&Symbol::StorageAuthority(id)) = self.body.symbol_of(authority) else { return false };
        let item = &self.unit.module.storage[id];
        self.unit.is_linked_with_c && item.link_name.is_some() && !item.readonly
    }

    /// Whether a pointer cannot stem from the result of a postponed `gep`.
    fn is_unrelated(&self, pointer: Pointer, waiting: &Postponed) -> bool {
        let dfg = &self.body.func.dfg;
        let is_source = dfg.value_def(pointer.address).inst().is_none_or(|inst| {
            matches!(dfg.insts[inst].opcode(), Opcode::Load | Opcode::Call | Opcode::SymbolValue)
        });
        let is_checked_base = pointer == waiting.base();
        pointer.address != waiting.result().address && (is_source || is_checked_base)
    }

    /// Whether an access looks like one to an array of numbers, which the prefix alone usually describes.
    fn is_element(&self, access: Access, base: Pointer, reach: Reach) -> bool {
        let depth = |value| self.depth(self.home(value));
        let looks_so = match reach {
            Reach::Indexed { stride, bias, .. } => stride == access.size.into() && bias == 0,
            _ => matches!(reach, Reach::Constant(0)) && depth(base.address) > depth(base.authority),
        };
        looks_so && !access.is_pointer() && !self.fields.contains(&base.address)
    }

    /// What a pointer's address is known to be a multiple of, unless it belongs to C.
    fn alignment(&self, pointer: Pointer) -> u32 {
        self.alignment_within(pointer, 4)
    }

    fn alignment_within(&self, pointer: Pointer, depth: u32) -> u32 {
        let dfg = &self.body.func.dfg;
        let checked = self.alignments.get(self.tree, self.block, &pointer).unwrap_or(1);
        let Some(inst) = dfg.value_def(pointer.address).inst().filter(|_| depth != 0) else { return checked };
        let of = |address| self.alignment_within(Pointer { address, ..pointer }, depth - 1);
        let derived = match (dfg.insts[inst], self.body.callee_of(inst)) {
            (InstructionData::UnaryImm { imm, .. }, _) => 1 << imm.bits().trailing_zeros().min(31),
            (InstructionData::Binary { opcode: Opcode::Iadd | Opcode::Isub, args: [a, b] }, _) => {
                of(a).min(of(b))
            }
            (InstructionData::Binary { opcode: Opcode::Imul, args: [a, b] }, _) => of(a).max(of(b)),
            (InstructionData::Binary { opcode: Opcode::Ishl, args: [a, count] }, _) => {
                let count = dfg.value_def(count).inst().map(|inst| dfg.insts[inst]);
                if let Some(InstructionData::UnaryImm { imm, .. }) = count {
                    1 << (imm.bits() & 63).min(31)
                } else {
                    of(a)
                }
            }
            (
                _,
                Some(Callee::Routine(Routine::Alloca | Routine::Malloc | Routine::Calloc | Routine::Realloc)),
            ) => 16,
            _ => self.body.symbol_of(pointer.address).map_or(1, |symbol| symbol.least_alignment()),
        };
        checked.max(derived)
    }

    fn home(&self, value: Value) -> Block {
        match self.body.func.dfg.value_def(value) {
            ValueDef::Param(block, _) => block,
            definition => definition
                .inst()
                .and_then(|inst| self.body.func.layout.inst_block(inst))
                .unwrap_or(self.block),
        }
    }

    /// A word of a descriptor, as it was at some point of this epoch before `inst`.
    fn word(&mut self, inst: Inst, authority: Value, offset: usize) -> Value {
        let epoch_of = |now: Now| {
            if matches!(offset, Descriptor::OFFSET_END | Descriptor::BASE) { now.lifetime } else { now.state }
        };
        let key = (authority, offset, epoch_of(self.now));
        if let Some(known) = self.words.get(self.tree, self.block, &key) {
            return known;
        }
        // The shadow's bias, mask and limits change together, and so are read at one place.
        let is_grouped = !matches!(
            offset,
            Descriptor::OFFSET_END | Descriptor::BASE | Descriptor::READ_END | Descriptor::WRITE_END
        );
        let leader = (authority, Descriptor::MASK, key.2);
        let (block, before) = match is_grouped && offset != Descriptor::MASK {
            true => {
                let mask = self.word(inst, leader.0, leader.1);
                (self.home(mask), self.body.func.dfg.value_def(mask).unwrap_inst())
            }
            false => self.earliest(inst, &[authority], |now| epoch_of(now) == key.2),
        };

        let mut emit = self.body.emitter();
        emit.goto_inst(before);

        let word = emit.descriptor_word(authority, offset);
        self.words.0.insert(key, (block, word));
        word
    }

    /// Where, outside as many loops as possible, work on some values may stand in for that at `inst`.
    fn earliest(&self, inst: Inst, values: &[Value], is_same_epoch: impl Fn(Now) -> bool) -> (Block, Inst) {
        let is_fine = |&(outside, _): &(Block, Inst)| {
            values.iter().all(|&value| self.tree.block_dominates(self.home(value), outside))
                && self.epochs.bottom(outside).is_some_and(&is_same_epoch)
        };
        let outwards = std::iter::successors(Some((self.block, inst)), |&(block, _)| {
            self.before_loop(block).filter(is_fine)
        });
        outwards.take(MOST_HOISTS + 1).last().unwrap_or((self.block, inst))
    }

    /// The block that dominates the loop around `block` most closely, and its terminator.
    fn before_loop(&self, block: Block) -> Option<(Block, Inst)> {
        let outside = self.tree.idom(self.loops.loop_header(self.loops.innermost_loop(block)?))?;
        Some((outside, self.body.func.layout.last_inst(outside)?))
    }
}
