//! Works out before a loop what its checks need of a header that cannot change in it.
//!
//! Each word of such a *window* has a slot of the frame, or a register if one is free. A test then compares an address with one
//! word, and needs neither the authority nor the header.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Inst, InstBuilder, StackSlot, Value};
use runtime::Routine;
use runtime::memory::{Authority, Header};
use rustc_hash::FxHashMap;

use super::target::{Bounds, Place};
use crate::clif::analysis::inspect::{home, producer};
use crate::clif::analysis::{LoopId, Loops};
use crate::clif::edit::before;
use crate::clif::{Body, Callee, Emitter, HeaderAddress, Loss, Operation, Symbol};

/// The least worth of a window that is opened. Opening takes as long as two checks.
const WORTH: u32 = 2;

/// What a window tests once, for the upper bound to vouch for in each turn.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Provisos {
    /// The allocation may be written.
    pub writes: bool,
    /// This value from before the loop is a multiple of that.
    pub aligned: Option<(Value, u32)>,
    /// This one, moved by that, does not lie below the allocation.
    pub floor: Option<(Value, i64)>,
}

/// A word that follows from a header.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Word {
    /// The least address from which this distance reaches the allocation.
    Lowest(i64),
    /// The least from which it passes the end. No more than the lowest if the allocation has ended, or a proviso fails.
    Limit(i64, Provisos),
    Mask,
    /// The bias of the states.
    Bias,
    /// The distance from those to the authorities.
    Authorities,
    /// See [`Place::Direct`].
    DirectBias,
    /// These bits if the allocation has planes, and else none.
    Watched(u64),
}

/// Cranelift's optimiser makes the authority of storage anew wherever it is used.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Value(Value),
    Symbol(Symbol),
}

/// The position of one among those of its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WindowId(usize);

/// An authority, and the outermost loop in which neither it nor its allocation changes.
struct Window {
    authority: Value,
    id: LoopId,
    /// One for each check that would look through it. One in an inner or innermost loop, or in every turn, is enough.
    worth: u32,
    header: Option<HeaderAddress>,
    shared: Shared,
}

/// What several words follow from.
#[derive(Default)]
struct Shared {
    end: Option<Value>,
    /// All ones or all zeros.
    has_planes: Option<Value>,
}

pub struct Windows {
    loops: Loops,
    /// Whether an allocation that is older than the loop may end in it.
    may_end: SecondaryMap<LoopId, bool>,
    /// Whether it has a volatile or atomic access.
    is_observed: SecondaryMap<LoopId, bool>,
    ids: FxHashMap<(LoopId, Name), WindowId>,
    all: Vec<Window>,
    words: FxHashMap<(WindowId, Word), StackSlot>,
    /// By depth and position. Loops of one depth share them.
    slots: FxHashMap<(u32, u32), StackSlot>,
    taken: SecondaryMap<LoopId, u32>,
}

impl Windows {
    /// `None` if the function has no loops. It adds the preheaders that they lack.
    pub fn new(body: &mut Body) -> Option<Self> {
        let loops = Loops::prepare(&mut body.func)?;
        let (mut may_end, mut is_observed, mut checks) =
            (SecondaryMap::new(), SecondaryMap::new(), Vec::new());
        for &block in loops.graph.order().iter().filter(|&&block| loops.around(block).is_some()) {
            for inst in body.func.layout.block_insts(block) {
                let operation = body.operation(inst);
                if let Some(Operation::Fence { .. }) = operation {
                    nest(&loops, block).for_each(|id| is_observed[id] = true);
                }
                if body.loss(inst) == Loss::Lifetime {
                    let since = operation.and_then(|it| ends_nothing_before(body, it));
                    nest(&loops, block)
                        .take_while(|&id| since.is_none_or(|it| !loops.contains(id, it)))
                        .for_each(|id| may_end[id] = true);
                } else if !body.func.layout.is_cold(block) {
                    let pointers = match operation {
                        Some(
                            Operation::Access { at, .. }
                            | Operation::Prefetch { at }
                            | Operation::Pack { from: at, .. }
                            | Operation::Unpack { to: at, .. },
                        ) => [Some(at), None],
                        Some(Operation::Copy { to, from, .. }) => [Some(to), Some(from)],
                        _ => continue,
                    };
                    checks.extend(pointers.into_iter().flatten().map(|it| (block, it.authority)));
                }
            }
        }
        let (ids, all, words, slots, taken) = Default::default();
        let mut windows = Windows { loops, may_end, is_observed, ids, all, words, slots, taken };
        for (block, authority) in checks {
            let Some(key @ (id, _)) = windows.key(body, block, authority) else { continue };
            let next = WindowId(windows.all.len());
            let window = *windows.ids.entry(key).or_insert(next);
            windows.all.extend((window == next).then_some(Window {
                authority,
                id,
                worth: 0,
                header: None,
                shared: Shared::default(),
            }));
            let is_frequent = windows.loops.around(block) != Some(id)
                || windows.loops[id].is_innermost
                || windows.loops.always_runs(id, block);
            windows.all[window.0].worth += if is_frequent { WORTH } else { 1 };
        }
        Some(windows)
    }

    pub fn loops(&self) -> &Loops {
        &self.loops
    }

    fn key(&self, body: &Body, block: Block, authority: Value) -> Option<(LoopId, Name)> {
        let symbol = body.symbol_of(authority);
        let is_steady = |&id: &LoopId| {
            !self.may_end[id] && (symbol.is_some() || !self.loops.defines(&body.func, id, authority))
        };
        let id = nest(&self.loops, block).take_while(is_steady).last()?;
        Some((id, symbol.cloned().map_or(Name::Value(authority), Name::Symbol)))
    }

    /// The window through which a check looks.
    pub fn around(&self, body: &Body, check: Inst, authority: Value) -> Option<WindowId> {
        let window = *self.ids.get(&self.key(body, body.func.layout.inst_block(check)?, authority)?)?;
        (self.all[window.0].worth >= WORTH).then_some(window)
    }

    /// The tests of [`Bounds::Header`]. That of the upper bound also tests the provisos. With `is_rare`, it adds its distance
    /// itself, and so needs no word of its own; the root must then be known to lie near the allocation.
    pub fn bounds(
        &mut self,
        body: &mut Body,
        window: WindowId,
        [low, high]: [Option<i64>; 2],
        provisos: Provisos,
        is_rare: bool,
    ) -> Bounds {
        let beyond = high.filter(|_| is_rare).map_or(0, |distance| distance - 1);
        let words = [low.map(Word::Lowest), high.map(|distance| Word::Limit(distance - beyond, provisos))];
        let [lowest, limit] = words.map(|word| Some(self.slot(body, window, word?)));
        Bounds::Window { lowest, limit, beyond }
    }

    /// Whether a check runs in every turn of its loop.
    pub fn always_runs(&self, body: &Body, check: Inst) -> bool {
        let block = body.func.layout.inst_block(check);
        block
            .is_some_and(|block| self.loops.around(block).is_some_and(|id| self.loops.always_runs(id, block)))
    }

    /// The slot with the bias of the states.
    pub fn bias(&mut self, body: &mut Body, window: WindowId) -> StackSlot {
        self.slot(body, window, Word::Bias)
    }

    /// Whether a value is the same in every turn of the window's loop.
    pub fn is_steady(&self, body: &Body, window: WindowId, value: Value) -> bool {
        let older = home(&body.func, value).zip(Some(self.loops[self.all[window.0].id].entry.from));
        older.is_some_and(|(block, preheader)| self.loops.tree.block_dominates(block, preheader))
    }

    /// For an access that looks at these bits of the states, if at any. `None` if others may rightly see each access of the loop.
    pub fn direct_place(
        &mut self,
        body: &mut Body,
        window: WindowId,
        address: Value,
        bits: Option<u64>,
    ) -> Option<Place> {
        (!self.is_observed[self.all[window.0].id]).then_some(())?;
        let watched = bits.map(|bits| self.slot(body, window, Word::Watched(bits)));
        Some(Place::Direct { address, bias: self.slot(body, window, Word::DirectBias), watched })
    }

    pub fn header(&mut self, body: &mut Body, window: WindowId) -> HeaderAddress {
        let Window { authority, id, ref mut header, .. } = self.all[window.0];
        *header.get_or_insert_with(|| {
            let emit = &mut before(body, self.loops[id].entry.branch);
            let authority = emit.same_constant(authority);
            emit.header(authority)
        })
    }

    /// Like [`Place::of`], before a check.
    pub fn place(
        &mut self,
        body: &mut Body,
        window: WindowId,
        check: Inst,
        address: Value,
        may_lack_planes: bool,
    ) -> Place {
        let (mask, bias) =
            (may_lack_planes.then(|| self.slot(body, window, Word::Mask)), self.bias(body, window));
        let emit = &mut before(body, check);
        let mask = mask.map(|slot| emit.slot_word(slot));
        let masked = mask.map_or(address, |mask| emit.ins().band(mask, address));
        let bias = emit.slot_word(bias);
        Place::at(emit, masked, bias)
    }

    /// The slot with the distance to the authorities.
    pub fn authorities(&mut self, body: &mut Body, window: WindowId) -> StackSlot {
        self.slot(body, window, Word::Authorities)
    }

    fn slot(&mut self, body: &mut Body, window: WindowId, word: Word) -> StackSlot {
        let (header, &mut Window { authority, id, ref mut shared, .. }) =
            (self.header(body, window), &mut self.all[window.0]);
        *self.words.entry((window, word)).or_insert_with(|| {
            self.taken[id] += 1;
            let emit = &mut before(body, self.loops[id].entry.branch);
            let slot =
                *self.slots.entry((self.loops[id].depth, self.taken[id])).or_insert_with(|| emit.word_slot());
            let authority = emit.same_constant(authority);
            let value = word.compute(emit, header, authority, shared);
            emit.ins().stack_store(I64, value, slot, 0);
            slot
        })
    }
}

/// The block in which the oldest allocation that an operation can end has started.
fn ends_nothing_before(body: &Body, operation: Operation) -> Option<Block> {
    match operation {
        Operation::LeaveFrame { mark } => home(&body.func, mark),
        Operation::LifetimeEnd { local, .. }
            if producer(body, local.authority) == Some(&Callee::Routine(Routine::Alloca)) =>
        {
            home(&body.func, local.authority)
        }
        _ => None,
    }
}

/// The loops around a block, from the innermost.
fn nest(loops: &Loops, block: Block) -> impl Iterator<Item = LoopId> {
    std::iter::successors(loops.around(block), |&id| loops[id].parent)
}

impl Word {
    fn compute(
        self,
        emit: &mut Emitter,
        header: HeaderAddress,
        authority: Value,
        shared: &mut Shared,
    ) -> Value {
        match self {
            Word::Lowest(distance) => {
                let base = emit.header_word(header, Header::BASE);
                emit.offset(base, -distance)
            }
            Word::Limit(distance, Provisos { writes, aligned, floor }) => {
                let end = *shared.end.get_or_insert_with(|| {
                    let end = emit.header_word(header, Header::END);
                    emit.ins().isub(end, authority)
                });
                let limit = emit.offset(end, 1 - distance);
                let is_read_only = writes.then(|| emit.bits_of(authority, Authority::READ_ONLY as u64));
                let is_skewed = aligned.map(|(value, align)| emit.bits_of(value, (align - 1).into()));
                // One that lies far above could wrap around.
                let is_astray = floor.map(|(value, by)| {
                    let (first, base) = (emit.offset(value, by), emit.header_word(header, Header::BASE));
                    let distance = emit.ins().isub(first, base);
                    emit.ins().ushr_imm_u(distance, i64::from(Authority::GENERATION.ilog2()))
                });
                let Some(is_barred) = [is_read_only, is_skewed, is_astray]
                    .into_iter()
                    .flatten()
                    .reduce(|a, b| emit.ins().bor(a, b))
                else {
                    return limit;
                };
                let nowhere = emit.word(i64::MIN as u64);
                emit.ins().select(is_barred, nowhere, limit)
            }
            Word::DirectBias | Word::Watched(_) => {
                let has_planes = *shared.has_planes.get_or_insert_with(|| {
                    let mask = emit.mask(header);
                    emit.ins().sshr_imm_u(mask, 63)
                });
                let word = match self {
                    Word::Watched(u64::MAX) => return has_planes,
                    Word::Watched(bits) => emit.word(bits),
                    _ => emit.header_word(header, Header::STATE),
                };
                emit.ins().band(has_planes, word)
            }
            Word::Mask => emit.mask(header),
            Word::Bias => emit.header_word(header, Header::STATE),
            Word::Authorities => emit.header_word(header, Header::AUTHORITIES),
        }
    }
}
