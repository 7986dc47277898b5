//! Whether a store may change some bytes.

use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Value};
use runtime::Routine;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{producer, split_offset};
use crate::clif::{AccessKind, Body, Callee, Effects, Loss, Operation, Symbol, Writes};

/// How many blocks of a cycle, and how many stores in them, are looked at.
const MOST_BLOCKS: usize = 64;
const MOST_STORES: usize = 16;

/// What a load or store touches.
#[derive(Clone, Copy, PartialEq)]
pub struct Bytes {
    /// A value, and a distance from it.
    pub start: (Value, i64),
    pub size: i64,
    /// The authority through which they are accessed.
    pub owner: Option<Value>,
}

impl Bytes {
    pub fn at(func: &Function, address: Value, size: u32, owner: Option<Value>) -> Self {
        let (base, offset) = split_offset(func, address);
        let resolved = |value| func.dfg.resolve_aliases(value);
        Bytes { start: (resolved(base), offset), size: size.into(), owner: owner.map(resolved) }
    }

    pub fn are_apart(self, body: &Body, other: Bytes) -> bool {
        if self.start.0 == other.start.0 {
            let distance = other.start.1.wrapping_sub(self.start.1);
            return distance >= self.size || distance <= -other.size;
        }
        self.owner.zip(other.owner).is_some_and(|(a, b)| are_distinct(body, a, b))
    }
}

/// All that the turns of a cycle may change.
pub struct Stores(SmallVec<[Bytes; 8]>);

impl Stores {
    /// For the cycles that close at a block. `None` if they may change anything, or can be entered elsewhere.
    pub fn in_cycle(body: &Body, graph: &Graph, header: Block) -> Option<Self> {
        let sources = |block| graph.incoming(block).iter().map(|edge| edge.from);
        let mut work: Vec<Block> =
            sources(header).filter(|&it| graph.rank(it) >= graph.rank(header)).collect();
        let (mut stores, mut seen) = (Stores(SmallVec::new()), FxHashSet::default());
        while let Some(block) = work.pop() {
            if seen.insert(block) {
                (seen.len() <= MOST_BLOCKS && graph.rank(block) >= graph.rank(header)).then_some(())?;
                let mut checked = None;
                body.func
                    .layout
                    .block_insts(block)
                    .try_for_each(|inst| stores.note(body, inst, &mut checked))?;
                work.extend(sources(block).filter(|_| block != header));
            }
        }
        Some(stores)
    }

    /// `checked` are the bytes of the latest check.
    fn note(&mut self, body: &Body, inst: Inst, checked: &mut Option<Bytes>) -> Option<()> {
        let func = &body.func;
        let stored = match (func.dfg.insts[inst], body.operation(inst)) {
            (_, Some(Operation::Access { access, at, .. })) => {
                *checked = Some(Bytes::at(func, at.address, access.size.into(), Some(at.authority)));
                checked.filter(|_| matches!(access.kind, AccessKind::WritePointer | AccessKind::Settle))
            }
            // It concerns the bytes of the store before it.
            (_, Some(Operation::StoreUnset { .. })) => None,
            (InstructionData::Store { opcode: Opcode::Store, args: [value, address], offset, .. }, _)
                if offset == 0.into() =>
            {
                let bytes = Bytes::at(func, address, func.dfg.value_type(value).bytes(), None);
                Some(Bytes {
                    owner: checked.filter(|it| it.start == bytes.start).and_then(|it| it.owner),
                    ..bytes
                })
            }
            (data, _) => {
                let is_harmless = |it: Effects| (it.writes, it.loss) == (Writes::Nothing, Loss::Nothing);
                body.effects(inst).map_or(!data.opcode().can_store(), is_harmless).then_some(None)?
            }
        };
        self.0.extend(stored);
        (self.0.len() <= MOST_STORES).then_some(())
    }

    pub fn spare(&self, body: &Body, bytes: Bytes) -> bool {
        self.0.iter().all(|stored| stored.are_apart(body, bytes))
    }
}

/// Whether two authorities are known to stand for different allocations.
pub(super) fn are_distinct(body: &Body, a: Value, b: Value) -> bool {
    let is_fresh = |authority| {
        producer(body, authority).is_some_and(|it| {
            it.starts_local() || matches!(it, Callee::Routine(Routine::Malloc | Routine::Calloc))
        })
    };
    let is_known = |authority| {
        is_fresh(authority) || matches!(body.symbol_of(authority), Some(Symbol::StorageAuthority(_)))
    };
    // C may give one object several names.
    let is_shared = |authority| match (body.symbol_of(authority), &body.module) {
        (Some(&Symbol::StorageAuthority(id)), Some(module)) => !module.storage[id].stands_alone(),
        _ => false,
    };
    a != b
        && !(is_shared(a) && is_shared(b))
        && is_known(a)
        && is_known(b)
        && (is_fresh(a) || is_fresh(b) || body.symbol_of(a) != body.symbol_of(b))
}
