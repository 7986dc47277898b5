//! Replaces a load by the value that was last stored or loaded at its address.
//!
//! Cranelift does this too, but not across the cold calls that checks become. Needs a simplified function, and
//! leaves it to be simplified. It remembers a few addresses.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Inst, InstructionData, Opcode, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ERRNO_BYTES;
use super::alias::{Bytes, Stores};
use crate::clif::analysis::inspect::{Values, is_plain_load, may_call, split_offset};
use crate::clif::analysis::{Edge, Graph};
use crate::clif::edit::{Folder, replace_by, resolve_operands};
use crate::clif::{Access, AccessKind, Body, Callee, Intrinsic, OnUnset, Operation, Pointer, Writes};

const REMEMBERED: usize = 24;

/// What some bytes hold.
#[derive(Clone, Copy, PartialEq)]
struct Content {
    bytes: Bytes,
    value: Value,
    pointer: Option<Held>,
}

/// What is known of bytes that were loaded or stored as a pointer.
#[derive(Clone, Copy, PartialEq)]
struct Held {
    /// The alignment that was checked.
    align: u32,
    authority: Value,
    /// How a load must treat unset bytes to give the same, unless there are none.
    only_if: Option<OnUnset>,
    /// Which those are, for [`OnUnset::Keep`].
    states: Option<Value>,
}

type Memory = SmallVec<[Content; 4]>;

/// Tells whether it changed the body.
pub fn run(body: &mut Body) -> bool {
    if !may_call(body, |callee| matches!(callee, Callee::Intrinsic(Intrinsic::Access(_)))) {
        return false;
    }
    let graph = Graph::new(&body.func);
    let mut at_end = SecondaryMap::<Block, Memory>::new();
    let mut walk = Walk { body, memory: Memory::new(), checked: FxHashMap::default(), changed: false };
    for &block in graph.order() {
        let (back, ahead): (SmallVec<[Edge; 2]>, SmallVec<[Edge; 2]>) = graph
            .incoming(block)
            .iter()
            .copied()
            .partition(|edge| graph.rank(edge.from) >= graph.rank(block));
        if let [first, others @ ..] = &ahead[..] {
            walk.memory = at_end[first.from].clone();
            walk.memory.retain(|content| others.iter().all(|edge| at_end[edge.from].contains(content)));
        }
        if !back.is_empty() && !walk.memory.is_empty() {
            match Stores::in_cycle(walk.body, &graph, block) {
                Some(stores) => walk.memory.retain(|content| stores.spare(walk.body, content.bytes)),
                None => walk.memory.clear(),
            }
        }
        walk.checked.clear();
        for inst in walk.body.func.layout.block_insts(block).collect::<Vec<_>>() {
            resolve_operands(&mut walk.body.func, inst);
            walk.instruction(inst);
        }
        at_end[block] = std::mem::take(&mut walk.memory);
    }
    walk.changed
}

struct Walk<'a> {
    body: &'a mut Body,
    memory: Memory,
    /// For the address of each check that awaits its load or store: its authority.
    checked: FxHashMap<Value, Value>,
    changed: bool,
}

impl Walk<'_> {
    fn instruction(&mut self, inst: Inst) {
        let (func, operands) = (&self.body.func, Values::from(self.body.func.dfg.inst_args(inst)));
        match (func.dfg.insts[inst], self.body.operation(inst)) {
            (_, Some(Operation::Access { access, at, stored })) => {
                self.checked.insert(at.address, at.authority);
                match (access.kind, stored) {
                    (AccessKind::ReadPointer(on_unset), _) => self.load_pointer(inst, access, at, on_unset),
                    (_, Some(Pointer { address, authority })) => {
                        let held = Held { align: access.align, authority, only_if: None, states: None };
                        let content = self.content(at.address, address);
                        self.store(Content { pointer: Some(held), ..content });
                    }
                    // A pointer with unset bytes changes when they get a value.
                    (AccessKind::Settle, _) => {
                        for content in &mut self.memory {
                            content.pointer.take_if(|held| held.only_if.is_some());
                        }
                    }
                    _ => {}
                }
            }
            (_, Some(Operation::StoreUnset { at, states, .. })) => {
                let place = split_offset(func, at.address);
                let here = self.memory.iter_mut().filter(|it| it.bytes.start == place);
                let pointers = here.filter_map(|it| it.pointer.as_mut());
                pointers.for_each(|held| (held.only_if, held.states) = (Some(OnUnset::Keep), Some(states)));
            }
            (InstructionData::Load { opcode: Opcode::Load, offset, .. }, _)
                if is_plain_load(func, inst) && offset == 0.into() =>
            {
                let (value, ty) = (func.dfg.first_result(inst), func.dfg.ctrl_typevar(inst));
                let content = self.content(operands[0], value);
                match self.find(&content).filter(|known| self.body.func.dfg.value_type(known.value) == ty) {
                    Some(known) => self.replace(inst, &[known.value]),
                    None => self.remember(content),
                }
            }
            (InstructionData::Store { opcode: Opcode::Store, offset, .. }, _) if offset == 0.into() => {
                let content = self.content(operands[1], operands[0]);
                self.store(content);
            }
            (data, _) => match self.body.effects(inst).map(|effects| effects.writes) {
                Some(Writes::Errno) => self.memory.retain(|it| it.bytes.size > ERRNO_BYTES.into()),
                Some(Writes::Pointer | Writes::Anything) => self.memory.clear(),
                None if data.opcode().can_store() => self.memory.clear(),
                Some(Writes::Nothing) | None => {}
            },
        }
    }

    fn load_pointer(&mut self, inst: Inst, access: Access, at: Pointer, on_unset: OnUnset) {
        let results = Values::from(self.body.func.dfg.inst_results(inst));
        let content = self.content(at.address, results[0]);
        let known = self.find(&content).filter(|known| known.bytes.owner == content.bytes.owner);
        let serves =
            |held: &Held| held.align >= access.align && held.only_if.is_none_or(|only| only == on_unset);
        if let Some((known, held)) = known.and_then(|known| Some((known, known.pointer.filter(serves)?))) {
            let states =
                held.states.unwrap_or_else(|| Folder::before(&mut self.body.func, inst).constant(I64, 0));
            return self.replace(inst, &[known.value, held.authority, states]);
        }
        let only_if = Some(on_unset).filter(|&it| it != OnUnset::Trap);
        let held =
            Held { align: access.align, authority: results[1], only_if, states: results.get(2).copied() };
        self.remember(Content { pointer: Some(held), ..content });
    }

    fn replace(&mut self, inst: Inst, values: &[Value]) {
        replace_by(&mut self.body.func, inst, values);
        self.changed = true;
    }

    fn content(&mut self, address: Value, value: Value) -> Content {
        let size = self.body.func.dfg.value_type(value).bytes();
        let bytes = Bytes::at(&self.body.func, address, size, self.checked.remove(&address));
        Content { bytes, value, pointer: None }
    }

    fn find(&self, like: &Content) -> Option<Content> {
        let place = |content: &Content| (content.bytes.start, content.bytes.size);
        self.memory.iter().copied().find(|known| place(known) == place(like))
    }

    fn store(&mut self, content: Content) {
        let body = &*self.body;
        self.memory.retain(|other| other.bytes.are_apart(body, content.bytes));
        self.remember(content);
    }

    fn remember(&mut self, content: Content) {
        self.memory.retain(|other| other.bytes.start != content.bytes.start);
        if self.memory.len() == REMEMBERED {
            self.memory.remove(0);
        }
        self.memory.push(content);
    }
}
