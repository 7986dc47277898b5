//! Decides how much of each check of memory is tested inline.
//!
//! Checks that lie a constant distance from one *root* share what they have found out, as the fields of a struct
//! do. A lower bound, an alignment and the right to write hold for good. An upper bound also proves that the
//! allocation lives, and so holds until one may have ended. `gep`s right before an access share its tests.

mod ahead;
mod floor;
mod limits;
mod remaining;
mod runs;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    Block, Function, Inst, InstBuilder, InstructionData, Opcode, SourceLoc, StackSlot, Value,
};
use ir::ScopedMap;
use runtime::Routine;
use runtime::memory::state::{SEAL_TAG, UNSET, each};
use runtime::memory::{Intent, Locals, RegisterCopy, SmallCopy, homes};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::ahead::TestAhead;
pub use self::runs::LaterCheck;
use self::runs::RecentLoad;
use super::target::{Bounds, Place, Target};
use super::window::{Provisos, WindowId, Windows};
use super::{invariants, locals};
use crate::clif::analysis::inspect::{
    access, constant, copy_alignments, definition, instructions, is_narrow_index, is_speculable, may_call,
    operand_tree, producer, split_offset,
};
use crate::clif::analysis::lifetimes::lasting_locals;
use crate::clif::analysis::memory_versions::{MemoryVersions, Version, Versions};
use crate::clif::edit::before;
use crate::clif::{
    Access, AccessKind, Body, Callee, Emitter, HeaderAddress, Intrinsic, Loss, Need, OnUnset, Operation,
    Pointer, Step, Symbol, Word,
};
use crate::unit::Unit;

/// How many `gep`s an access may take over; each makes its cold path longer.
const MOST_GEPS: usize = 4;
/// The longest copy or fill that is made inline.
const SMALL: u64 = 8 * RegisterCopy::WORDS as u64;

pub type Plans = FxHashMap<Inst, Plan>;

pub enum Plan {
    /// `is_set` says that the bytes are known to have a value. The cold path first checks a use of the pointer, by its
    /// states, then the `gep`s and the access, then the use of a loaded pointer that comes next, and then the
    /// `later` accesses whose bounds this one tests.
    Access {
        target: Target,
        is_set: bool,
        use_before: Option<(Value, SourceLoc)>,
        geps: SmallVec<[Gep; 1]>,
        used_at: Option<SourceLoc>,
        later: Vec<LaterCheck>,
    },
    Step {
        root: Pointer,
        bounds: Bounds,
        gep: Gep,
    },
    /// For `Pack`, and for `Unpack` with the words as memory must hold them.
    RegisterCopy(Target, SmallVec<[Word; 2]>),
    Copy {
        copy: SmallCopy,
        /// The destination and the source.
        sides: Box<[Target; 2]>,
        /// Whether they are known not to overlap.
        is_apart: bool,
    },
    /// For an operation that only looks at one.
    Header(HeaderAddress),
    /// For a prefetch: the slot with the bias of the states.
    Bias(StackSlot),
    /// A local starts with this size.
    Local(u64),
    Home(StackSlot),
    /// With the authority of the pointer that the address seems to be computed from.
    Regain {
        origin: Option<Value>,
    },
    /// Locals end without a call.
    Inline,
}

/// The check of a `gep`.
#[derive(Clone, Copy)]
pub struct Gep {
    pub step: Step,
    pub base: Pointer,
    pub index: Value,
    /// Whether the index may be so large that its product wraps around.
    pub may_wrap: bool,
    pub site: SourceLoc,
}

/// Bytes from `low` to `high` past a root.
#[derive(Clone, Copy)]
struct Span {
    root: Pointer,
    low: i64,
    high: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    /// The least distance that is known to lie past the base.
    Low(Pointer),
    /// The greatest that is known to lie before the end.
    High(Pointer, Version),
    /// The greatest that did while the allocation lived.
    OnceHigh(Pointer),
    Aligned(Pointer),
    Writable(Value),
    /// What a number does not exceed, read as unsigned.
    AtMost(Value),
    /// How many bytes at a distance have a value.
    Set(Pointer, i64, Version),
    /// How many bytes at a distance were stored as numbers.
    Numbers(Pointer, i64, Version),
    /// Pointers with these two authorities may be ordered.
    Comparable(Value, Value, Version),
    /// So many bytes at a root do not overlap as many at a distance from another.
    Apart(Pointer, Pointer, i64),
}

#[derive(Clone, Copy)]
struct Local {
    address: Value,
    size: u64,
    /// The distance from each plane to the next.
    capacity: usize,
}

struct Planner<'a> {
    unit: &'a Unit,
    body: &'a mut Body,
    cfg: &'a ControlFlowGraph,
    now: Versions,
    /// A version for what holds for good.
    always: Version,
    /// The `gep`s since the last instruction that does anything.
    waiting: Vec<(Inst, Gep, Span)>,
    /// That instruction, if it is an access.
    latest: Option<Inst>,
    /// Or, if it is the use of a loaded pointer: it, and the authority and states of that.
    latest_use: Option<(Inst, Value, Value)>,
    /// The loads since then.
    run: Vec<RecentLoad>,
    ahead: Vec<TestAhead>,
    /// How many more instructions their cold ways may repeat.
    repeatable: usize,
    facts: ScopedMap<Fact, i64>,
    headers: ScopedMap<Value, HeaderAddress>,
    /// A place holds for good, as the allocation was live when it was found.
    places: ScopedMap<Pointer, Place>,
    /// The authorities of the addresses that have become integers.
    revealed: ScopedMap<Value, Value>,
    windows: Option<Windows>,
    /// By authority: each local that lives wherever it is checked.
    locals: FxHashMap<Value, Local>,
    /// Whether some local starts without a call.
    has_small_locals: bool,
    plans: Plans,
}

pub fn plan(unit: &Unit, body: &mut Body) -> Plans {
    let is_check = |callee: &Callee| {
        use Intrinsic::{Access, Pack, Step, Unpack};
        matches!(
            callee,
            Callee::Intrinsic(Access(_) | Step(_) | Pack { .. } | Unpack { .. })
                | Callee::Routine(
                    Routine::Memcpy | Routine::Memmove | Routine::Memset | Routine::Alloca | Routine::Regain
                )
        )
    };
    let Some(entry) = body.func.layout.entry_block().filter(|_| may_call(body, is_check)) else {
        return Plans::default();
    };
    body.func.dfg.resolve_all_aliases();
    let windows = Windows::new(body);
    let cfg = &ControlFlowGraph::with_function(&body.func);
    let tree = &DominatorTree::with_function(&body.func, cfg);
    let versions = MemoryVersions::new(body, cfg, tree);
    let (lasting, mut locals, mut has_small_locals) = (lasting_locals(body), FxHashMap::default(), false);
    for (inst, size) in
        instructions(&body.func).filter_map(|inst| Some((inst, locals::usual_size(body, inst)?)))
    {
        let Pointer { address, authority } = Pointer::from_words(body.func.dfg.inst_results(inst));
        let is_home = matches!(body.operation(inst), Some(Operation::Home { .. }));
        let capacity = if is_home { homes::capacity } else { Locals::capacity }(size as usize);
        has_small_locals |= !is_home && size <= locals::LARGEST;
        if is_home || lasting.contains(&authority) {
            locals.insert(authority, Local { address, size, capacity });
        }
    }
    let mut planner = Planner {
        unit,
        body,
        cfg,
        now: Versions::at(Version::Join(entry)),
        always: Version::Join(entry),
        waiting: Vec::new(),
        latest: None,
        latest_use: None,
        run: Vec::new(),
        ahead: Vec::new(),
        repeatable: ahead::MOST_REPEATED,
        facts: ScopedMap::default(),
        headers: ScopedMap::default(),
        places: ScopedMap::default(),
        revealed: ScopedMap::default(),
        windows,
        locals,
        has_small_locals,
        plans: Plans::default(),
    };
    let mut work = vec![(entry, [0; 4])];
    while let Some((block, [facts, headers, places, revealed])) = work.pop() {
        planner.facts.return_to(facts);
        planner.headers.return_to(headers);
        planner.places.return_to(places);
        planner.revealed.return_to(revealed);
        planner.now = versions.top(block).unwrap_or(planner.now);
        let mut edges = cfg.pred_iter(block);
        if let (Some(edge), None) = (edges.next(), edges.next()) {
            planner.assume_branch(edge.inst, block);
        }
        planner.block(block);
        let levels = [
            planner.facts.level(),
            planner.headers.level(),
            planner.places.level(),
            planner.revealed.level(),
        ];
        work.extend(tree.children(block).map(|child| (child, levels)));
    }
    if let Some(windows) = &planner.windows {
        invariants::run(&mut planner.body.func, windows.loops());
    }
    planner.write_tests_ahead();
    planner.plans
}

impl Planner<'_> {
    fn block(&mut self, block: Block) {
        let is_cold = self.body.func.layout.is_cold(block);
        for inst in self.body.func.layout.block_insts(block).collect::<Vec<_>>() {
            let (effects, opcode) = (self.body.effects(inst), self.body.func.dfg.insts[inst].opcode());
            match self.body.operation(inst) {
                Some(Operation::Step { step, base, index, result }) if !is_cold => {
                    self.wait(inst, step, base, index, result)
                }
                Some(Operation::Access { access, at, .. }) if !is_cold => self.access(inst, access, at),
                Some(Operation::UseUnset { states, .. } | Operation::StoreUnset { states, .. })
                    if self.are_set(states) =>
                {
                    self.body.func.layout.remove_inst(inst);
                    continue;
                }
                Some(Operation::UseUnset { states, .. }) if self.join_use(inst, states) => {}
                operation => {
                    let acts = opcode.is_terminator()
                        || opcode.can_store()
                        || matches!(opcode, Opcode::Trapz | Opcode::Trapnz);
                    if effects.map_or(acts, |effects| effects.need != Need::Pure) {
                        self.plan_geps(0);
                        (self.latest, self.latest_use) =
                            (None, self.use_of_pointer(inst, operation.as_ref()));
                        self.run.clear();
                    }
                    operation.into_iter().for_each(|operation| self.other(inst, operation, is_cold));
                }
            }
            self.now.invalidate(effects.map_or(Loss::Nothing, |effects| effects.loss), Version::After(inst));
        }
    }

    /// Whether these are the states of a loaded number that is known to have a value.
    fn are_set(&self, states: Value) -> bool {
        let Some(load) = self.body.func.dfg.value_def(states).inst() else { return false };
        matches!(self.plans.get(&load), Some(Plan::Access { is_set: true, .. }))
            && access(self.body, load).is_some_and(|(access, _)| !access.kind.is_pointer())
    }

    /// Leaves the use of a pointer that was just loaded to that load's cold path, where alone it can fail.
    fn join_use(&mut self, inst: Inst, states: Value) -> bool {
        let load = self.latest.filter(|&load| {
            self.waiting.is_empty() && self.body.func.dfg.inst_results(load).get(2) == Some(&states)
        });
        let is_pointer =
            |&load: &Inst| access(self.body, load).is_some_and(|(access, _)| access.kind.is_pointer());
        let plan = load.filter(is_pointer).and_then(|load| self.plans.get_mut(&load));
        let Some(Plan::Access { used_at, .. }) = plan else { return false };
        used_at.get_or_insert(self.body.func.srcloc(inst));
        // The cold way of an earlier one would not make that check.
        self.run.drain(..self.run.len().saturating_sub(1));
        self.body.func.layout.remove_inst(inst);
        true
    }

    fn use_of_pointer(&self, inst: Inst, operation: Option<&Operation>) -> Option<(Inst, Value, Value)> {
        let &Operation::UseUnset { states, .. } = operation? else { return None };
        let load = self.body.func.dfg.value_def(states).inst()?;
        access(self.body, load).filter(|(access, _)| access.kind.is_pointer())?;
        Some((inst, self.body.func.dfg.inst_results(load)[1], states))
    }

    /// Leaves such a use to the cold path of an access through that pointer. An unset one has no authority, and so no upper bound.
    fn join_use_before(&mut self, target: &Target) -> Option<(Value, SourceLoc)> {
        let (inst, authority, states) = self.latest_use.take()?;
        let is_tested = matches!(
            target.bounds,
            Bounds::Header { high: Some(_), .. } | Bounds::Window { limit: Some(_), .. }
        );
        (authority == target.root.authority && is_tested).then(|| {
            self.body.func.layout.remove_inst(inst);
            (states, self.body.func.srcloc(inst))
        })
    }

    /// Whether a store of all its bytes follows a check at once.
    fn is_stored_next(&self, check: Inst, at: Pointer, size: u8) -> bool {
        let func = &self.body.func;
        let mut following =
            std::iter::successors(func.layout.next_inst(check), |&it| func.layout.next_inst(it));
        following.find(|&it| !is_speculable(func.dfg.insts[it].opcode())).is_some_and(|next| {
            matches!(func.dfg.insts[next], InstructionData::Store { opcode: Opcode::Store, args: [value, address], offset, .. }
                if (address, i32::from(offset), func.dfg.value_type(value).bytes()) == (at.address, 0, size.into()))
        })
    }

    fn header(&mut self, inst: Inst, authority: Value) -> HeaderAddress {
        self.headers.get(&authority).copied().unwrap_or_else(|| {
            if let Some((windows, window)) = window(&mut self.windows, self.body, inst, authority) {
                return windows.header(self.body, window);
            }
            let header = self.before(inst).header(authority);
            self.headers.insert(authority, header);
            header
        })
    }

    fn other(&mut self, inst: Inst, operation: Operation, is_cold: bool) {
        let func = &self.body.func;
        let small = |len| {
            constant(func, len).filter(|len| (1..=SMALL).contains(len) && !is_cold).map(|len| len as u8)
        };
        let plan = match operation {
            Operation::LifetimeEnd { .. } | Operation::LeaveFrame { .. }
                if self.has_small_locals && !is_cold =>
            {
                Plan::Inline
            }
            Operation::Prefetch { at }
                if let Some((windows, window)) = window(&mut self.windows, self.body, inst, at.authority) =>
            {
                Plan::Bias(windows.bias(self.body, window))
            }
            Operation::Flags { authority } | Operation::Prefetch { at: Pointer { authority, .. } } => {
                Plan::Header(self.header(inst, authority))
            }
            Operation::Reveal { pointer, .. } => {
                // Cranelift may have regrouped the sums that lead from there.
                for part in sources(func, pointer.address).filter(|&it| constant(func, it).is_none()) {
                    self.revealed.insert(part, pointer.authority);
                }
                return;
            }
            Operation::Regain { address } if !is_cold => {
                Plan::Regain { origin: sources(func, address).find_map(|it| self.revealed.get(&it).copied()) }
            }
            Operation::Alloca { .. } => match locals::usual_size(self.body, inst) {
                Some(size @ ..=locals::LARGEST) if !is_cold => Plan::Local(size),
                _ => return,
            },
            Operation::Compare { ordered: true, left, right, .. } => {
                let (a, b) = (left.authority.min(right.authority), left.authority.max(right.authority));
                match self.facts.get(&Fact::Comparable(a, b, self.now.lifetime)) {
                    Some(_) => self.body.func.layout.remove_inst(inst),
                    None => self.facts.insert(Fact::Comparable(a, b, self.now.lifetime), 0),
                }
                return;
            }
            Operation::Pack { len, align, from } => Plan::RegisterCopy(
                self.placed_target(inst, from, len, align, Intent::Read, false),
                SmallVec::new(),
            ),
            Operation::Unpack { len, align, to, mut words } => {
                for word in &mut words {
                    if !matches!(
                        producer(self.body, word.states),
                        Some(Callee::Intrinsic(Intrinsic::Pack { .. }))
                    ) {
                        word.states = sealed(&mut self.before(inst), *word);
                    }
                }
                Plan::RegisterCopy(self.placed_target(inst, to, len, align, Intent::Write, false), words)
            }
            Operation::Copy { to, from, len, aligns } => {
                let may_overlap = aligns.is_none();
                let Some((len, aligns)) = small(len).zip(copy_alignments(func, aligns)) else { return };
                self.test_ahead(inst, self.span(from, len));
                self.test_ahead(inst, self.span(to, len));
                let from = self.placed_target(inst, from, len, aligns[1], Intent::Read, true);
                let to = self.placed_target(inst, to, len, aligns[0], Intent::Write, true);
                let fact = Fact::Apart(to.root, from.root, to.offset - from.offset);
                let is_apart = self.facts.get(&fact).is_some_and(|&known| known >= len.into());
                if !may_overlap && !is_apart {
                    self.facts.insert(fact, len.into());
                }
                Plan::Copy {
                    copy: SmallCopy { len, aligns, may_overlap },
                    sides: Box::new([to, from]),
                    is_apart,
                }
            }
            Operation::Memset { to, byte, len, align } => {
                let Some((size, align)) = small(len).zip(constant(func, align)) else { return };
                let access = Access { kind: AccessKind::Write, size, align: align as u32, is_c: false };
                return self.fill(inst, to, byte, access);
            }
            Operation::Access { .. } | Operation::Step { .. } | Operation::Compare { .. } => return,
            Operation::TestRange { .. } | Operation::TestApart { .. } => return,
            Operation::TestLoad { .. } | Operation::Fill { .. } | Operation::Expose { .. } => return,
            Operation::Recover { .. } | Operation::Resolve { .. } => return,
            Operation::UseUnset { .. } | Operation::StoreUnset { .. } => return,
            Operation::Pin { .. } | Operation::Regain { .. } => return,
            Operation::ThreadLocal { .. } => return,
            Operation::When { .. } | Operation::FrameMark {} | Operation::Fence { .. } => return,
            Operation::LifetimeEnd { .. } | Operation::LeaveFrame { .. } => return,
            Operation::Uninit { .. } | Operation::Home { .. } => return,
        };
        self.plans.insert(inst, plan);
    }

    /// Turns a small `memset` into one wide store.
    fn fill(&mut self, inst: Inst, at: Pointer, byte: Value, access: Access) {
        let mut emit = self.before(inst);
        emit.perform(Operation::Access { access, at, stored: None });
        let check = emit.func.layout.prev_inst(inst).expect("it was just emitted");
        super::copy::fill(&mut emit, at.address, byte, access.size);
        self.body.func.layout.remove_inst(inst);
        self.access(check, access, at);
    }

    fn before(&mut self, inst: Inst) -> Emitter<'_> {
        let site = self.body.func.srcloc(inst);
        let mut emit = before(self.body, inst);
        emit.set_srcloc(site);
        emit
    }

    fn span(&self, pointer: Pointer, len: u8) -> Span {
        let (address, low) = match split_offset(&self.body.func, pointer.address) {
            (address, offset) if i32::try_from(offset).is_ok() => (address, offset),
            _ => (pointer.address, 0),
        };
        Span { root: Pointer { address, ..pointer }, low, high: low + i64::from(len) }
    }

    fn wait(&mut self, inst: Inst, step: Step, base: Pointer, index: Value, address: Value) {
        let func = &self.body.func;
        let is_narrow = is_narrow_index(func, step, index) || self.greatest(index) <= u32::MAX.into();
        let may_wrap = !is_narrow && step.stride > u32::from(step.signed);
        let gep = Gep { step, base, index, may_wrap, site: func.srcloc(inst) };
        self.waiting.push((inst, gep, self.span(Pointer { address, ..base }, 0)));
    }

    /// Gives each waiting `gep` but the last few a test of its own, where it stands.
    fn plan_geps(&mut self, kept: usize) {
        let due: SmallVec<[_; 4]> = self.waiting.drain(..self.waiting.len() - kept).collect();
        for (inst, gep, span) in due {
            self.latest_use = None;
            self.run.clear();
            // In C, null passes.
            let bounds = self.bounds(inst, span, !gep.step.is_c);
            if bounds == Bounds::KNOWN && !gep.may_wrap {
                self.body.func.layout.remove_inst(inst);
            } else {
                let bounds = self.through_window(inst, span.root, bounds, Provisos::default());
                self.plans.insert(inst, Plan::Step { root: span.root, bounds, gep });
            }
        }
    }

    fn access(&mut self, inst: Inst, access: Access, at: Pointer) {
        let own = self.span(at, access.size);
        self.test_ahead(inst, own);
        let merged =
            self.waiting.iter().rev().take_while(|(.., span)| span.root == own.root).take(MOST_GEPS).count();
        self.plan_geps(merged);
        let (mut whole, mut geps) = (own, SmallVec::new());
        for (step, gep, span) in self.waiting.drain(..) {
            self.body.func.layout.remove_inst(step);
            (whole.low, whole.high) = (whole.low.min(span.low), whole.high.max(span.high));
            geps.push(gep);
        }
        let fact = Fact::Set(own.root, own.low, self.now.state);
        let is_set = self.facts.get(&fact).copied().is_some_and(|len| len >= access.size.into())
            || self.known(at.authority).is_some_and(|known| known.is_constant);
        let is_foreign = self.body.symbol_of(at.authority) == Some(&Symbol::ForeignAuthority);
        let is_plain = (is_foreign || self.known(at.authority).is_some_and(|known| known.is_plain))
            && !access.kind.is_pointer();
        let is_set = is_set || is_plain;
        let numbers = Fact::Numbers(own.root, own.low, self.now.plainness);
        let needs_states = match access.kind {
            _ if is_plain => false,
            AccessKind::Read(OnUnset::Zero) => false,
            AccessKind::Read(OnUnset::Trap | OnUnset::Keep) | AccessKind::Settle => !is_set,
            AccessKind::Write => self.facts.get(&numbers).is_none_or(|&len| len < access.size.into()),
            AccessKind::ReadPointer(_) | AccessKind::WritePointer => true,
        };
        if access.kind == AccessKind::Write && needs_states {
            self.facts.insert(numbers, access.size.into());
        }
        let (check, mut bounds) =
            (LaterCheck::of(access, own, self.body.func.srcloc(inst)), self.bounds(inst, whole, true));
        if !geps.is_empty() {
            self.run.clear();
        }
        if let Bounds::Header { low, high } = bounds
            && bounds != Bounds::KNOWN
            && self.test_earlier(check, [low, high]).is_some()
        {
            bounds = Bounds::KNOWN;
        }
        let tested = match bounds {
            Bounds::Header { low, high } if bounds != Bounds::KNOWN => Some([low, high]),
            _ => None,
        };
        if access.kind.intent() == Intent::Read {
            self.run.push(RecentLoad { inst, check, tested });
        } else {
            self.run.clear();
        }
        let mut target = self.target(inst, at, bounds, access.align, access.kind.intent());
        if needs_states || target.align > 1 && !is_plain {
            let direct = match access.kind {
                AccessKind::Read(_) => {
                    self.direct_place(inst, at, access.size, needs_states.then_some(each(UNSET)))
                }
                AccessKind::Write if self.is_stored_next(inst, at, access.size) => {
                    self.direct_place(inst, at, access.size, None)
                }
                _ => None,
            };
            target.place = Some(direct.unwrap_or_else(|| self.place(inst, at)));
        }
        if let (Some((Place::Header(_, slot), _)), Some(windows)) = (&mut target.place, &mut self.windows)
            && access.kind.is_pointer()
        {
            *slot =
                windows.around(self.body, inst, at.authority).map(|it| windows.authorities(self.body, it));
        }
        if !is_set && matches!(access.kind.on_unset(), None | Some(OnUnset::Trap)) {
            self.facts.insert(fact, access.size.into());
        }
        let use_before = self.join_use_before(&target);
        self.plans.insert(
            inst,
            Plan::Access { target, is_set, use_before, geps, used_at: None, later: Vec::new() },
        );
        self.latest = Some(inst);
    }
}

/// The window through which a check looks.
fn window<'a>(
    windows: &'a mut Option<Windows>,
    body: &Body,
    check: Inst,
    authority: Value,
) -> Option<(&'a mut Windows, WindowId)> {
    let windows = windows.as_mut()?;
    windows.around(body, check, authority).map(|window| (windows, window))
}

/// An address, and a few of the values that it is moved, rounded or tagged from.
fn sources(func: &Function, address: Value) -> impl Iterator<Item = Value> {
    use Opcode::{Band, Bor, Bxor, Iadd, Isub};
    let is_near = |value| {
        definition(func, value).is_some_and(|it| matches!(it.opcode(), Iadd | Isub | Band | Bor | Bxor))
    };
    operand_tree(func, address, is_near).map(|(value, _)| value).take(8)
}

/// The states that memory must hold for a word in registers.
fn sealed(emit: &mut Emitter, Word { bits, states, authority }: Word) -> Value {
    let known = constant(emit.func, states);
    if constant(emit.func, authority) == Some(0) || known.is_some_and(|known| known != SEAL_TAG) {
        return states;
    }
    let seal = emit.seal(Pointer { address: bits, authority });
    if known.is_some() {
        return seal;
    }
    let is_pointer = emit.ins().icmp_imm_s(IntCC::Equal, states, SEAL_TAG as i64);
    emit.ins().select(is_pointer, seal, states)
}
