//! Replaces a load by the value that was last stored or loaded at its address.
//!
//! Cranelift does this too, but not across the cold calls that checks become. Needs a simplified function, and
//! leaves it to be simplified. It follows blocks that have one predecessor, and remembers a few addresses.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Inst, InstructionData, Opcode, Value};
use runtime::Routine;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{ERRNO_BYTES, resolve_operands, sets_errno, split_offset};
use crate::clif::{AccessKind, Body, Callee, Effect, Intrinsic, Symbol};
use crate::optimize::analysis::Graph;
use crate::optimize::analysis::inspect::{Values, is_plain_load};
use crate::optimize::edit::replace_by;

const REMEMBERED: usize = 12;

/// What some bytes hold.
#[derive(Clone, Copy)]
struct Content {
    base: Value,
    offset: i64,
    size: i64,
    /// The authority through which they were accessed.
    owner: Option<Value>,
    value: Value,
    /// The alignment that was checked and the authority that they hold, if they are a pointer.
    pointer: Option<(u32, Value)>,
}

type Memory = SmallVec<[Content; 4]>;

/// Tells whether it changed the body.
pub fn run(body: &mut Body) -> bool {
    let is_check = |callee: &Callee| matches!(callee, Callee::Intrinsic(Intrinsic::Access(_)));
    if !body.func.dfg.ext_funcs.keys().any(|reference| is_check(body.tables.callee(reference))) {
        return false;
    }
    let graph = Graph::new(&body.func);
    let mut at_end = SecondaryMap::<Block, Memory>::new();
    let mut walk = Walk { body, memory: Memory::new(), checked: FxHashMap::default(), changed: false };
    for &block in graph.order() {
        walk.memory =
            if let [edge] = graph.incoming(block) { at_end[edge.from].clone() } else { Memory::new() };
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
    /// For the address of each check that awaits its load or store: its authority, and what it says of a
    /// pointer there.
    checked: FxHashMap<Value, (Value, Option<(u32, Value)>)>,
    changed: bool,
}

impl Walk<'_> {
    fn instruction(&mut self, inst: Inst) {
        let (func, operands) = (&self.body.func, Values::from(self.body.func.dfg.inst_args(inst)));
        match (func.dfg.insts[inst], self.body.callee_of(inst)) {
            (_, Some(&Callee::Intrinsic(Intrinsic::Access(access)))) => {
                let known = self
                    .find(operands[0], 8)
                    .filter(|known| known.owner == Some(operands[1]))
                    .and_then(|known| known.pointer);
                let held = match (access.kind, known.filter(|known| known.0 >= access.align)) {
                    (AccessKind::ReadPointer, Some((_, authority))) => self.replace(inst, authority),
                    (AccessKind::ReadPointer, None) => func.dfg.first_result(inst),
                    (AccessKind::WritePointer, _) => operands[3],
                    _ => {
                        self.checked.insert(operands[0], (operands[1], None));
                        return;
                    }
                };
                self.checked.insert(operands[0], (operands[1], Some((access.align, held))));
            }
            (InstructionData::Load { opcode: Opcode::Load, offset, .. }, _)
                if is_plain_load(func, inst) && offset == 0.into() =>
            {
                let (mut value, ty) = (func.dfg.first_result(inst), func.dfg.ctrl_typevar(inst));
                let mut content = self.content(operands[0], value);
                if let Some(known) = self
                    .find(operands[0], content.size)
                    .filter(|it| self.body.func.dfg.value_type(it.value) == ty)
                {
                    value = self.replace(inst, known.value);
                    content = Content {
                        value,
                        pointer: content.pointer.or(known.pointer.filter(|_| known.owner == content.owner)),
                        ..content
                    };
                }
                self.memory.retain(|other| (other.base, other.offset) != (content.base, content.offset));
                self.remember(content);
            }
            (InstructionData::Store { opcode: Opcode::Store, offset, .. }, _) if offset == 0.into() => {
                let content = self.content(operands[1], operands[0]);
                let body = &*self.body;
                self.memory.retain(|other| are_apart(body, other, &content));
                self.remember(content);
            }
            (_, Some(callee)) if sets_errno(callee) => self.memory.retain(|it| it.size > ERRNO_BYTES.into()),
            (_, Some(callee)) if callee.effect() < Effect::Anything => {}
            (data, _) if data.opcode().is_call() || data.opcode().can_store() => self.memory.clear(),
            _ => {}
        }
    }

    fn replace(&mut self, inst: Inst, value: Value) -> Value {
        replace_by(&mut self.body.func, inst, &[value]);
        self.changed = true;
        value
    }

    fn content(&mut self, address: Value, value: Value) -> Content {
        let ((base, offset), check) = (split_offset(&self.body.func, address), self.checked.remove(&address));
        let size = self.body.func.dfg.value_type(value).bytes().into();
        Content {
            base,
            offset,
            size,
            owner: check.map(|check| check.0),
            value,
            pointer: check.and_then(|check| check.1),
        }
    }

    fn find(&self, address: Value, size: i64) -> Option<Content> {
        let (base, offset) = split_offset(&self.body.func, address);
        self.memory
            .iter()
            .copied()
            .find(|known| (known.base, known.offset, known.size) == (base, offset, size))
    }

    fn remember(&mut self, content: Content) {
        if self.memory.len() == REMEMBERED {
            self.memory.remove(0);
        }
        self.memory.push(content);
    }
}

fn are_apart(body: &Body, a: &Content, b: &Content) -> bool {
    if a.base == b.base {
        let distance = b.offset.wrapping_sub(a.offset);
        return distance >= a.size || distance <= -b.size;
    }
    a.owner.zip(b.owner).is_some_and(|(a, b)| are_distinct(body, a, b))
}

/// Whether two authorities are known to stand for different allocations.
pub(super) fn are_distinct(body: &Body, a: Value, b: Value) -> bool {
    let is_fresh = |authority| {
        let maker = body.func.dfg.value_def(authority).inst().and_then(|inst| body.callee_of(inst));
        matches!(maker, Some(Callee::Routine(Routine::Alloca | Routine::Malloc | Routine::Calloc)))
    };
    let is_known = |authority| {
        is_fresh(authority) || matches!(body.symbol_of(authority), Some(Symbol::StorageAuthority(_)))
    };
    // C may give one object several names.
    let is_imported = |authority| match (body.symbol_of(authority), &body.module) {
        (Some(&Symbol::StorageAuthority(id)), Some(module)) => {
            module.storage[id].initializer == ir::Initializer::Imported
        }
        _ => false,
    };
    a != b
        && !(is_imported(a) && is_imported(b))
        && is_known(a)
        && is_known(b)
        && (is_fresh(a) || is_fresh(b) || body.symbol_of(a) != body.symbol_of(b))
}
