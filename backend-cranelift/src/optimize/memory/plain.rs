//! Finds the storage that only ever holds numbers with a value, and so needs no states.
//!
//! That is storage of the module's own which starts so, and whose authority serves only for accesses that keep it so.
//! Needs every body of the module, simplified.

use std::sync::Arc;

use cranelift_codegen::ir::{Inst, Value};
use ir::{CastOp, Initializer, Module, Op, Piece, StorageId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::clif::analysis::inspect::{access, instructions};
use crate::clif::{Body, Callee, Operation, Symbol};

/// Tells each body of them.
pub fn run<'a>(module: &Module, bodies: impl Iterator<Item = &'a mut Body>) {
    // `address` takes no authority, but an integer can regain it. Our C only compares and subtracts those.
    let mut instructions_of_ir = module.functions.iter().flat_map(ir::Function::instructions);
    if !module.is_c() && instructions_of_ir.any(|it| matches!(it.op, Op::Cast(CastOp::Address, _))) {
        return;
    }
    let mut finder = Finder {
        spoilt: module.storage.ids().filter(|&id| !starts_plain(module, id)).collect(),
        ..Finder::default()
    };
    for item in module.storage.entries() {
        finder.spoilt.extend(
            pieces(item).filter_map(|piece| if let Piece::Address(id, _) = piece { Some(*id) } else { None }),
        );
    }
    let bodies: Vec<_> = bodies.collect();
    bodies.iter().for_each(|body| instructions(&body.func).for_each(|inst| finder.instruction(body, inst)));
    let mut plain: FxHashSet<_> = module.storage.ids().collect();
    while let Some(id) = finder.spoilt.pop() {
        plain.remove(&id);
        finder.spoilt.extend(finder.copied_to.remove(&id).into_iter().flatten());
    }
    let plain = Arc::new(plain);
    bodies.into_iter().for_each(|body| body.plain_storage = plain.clone());
}

fn pieces(item: &ir::Storage) -> impl Iterator<Item = &Piece> {
    let pieces = if let Initializer::Image(pieces) = &item.initializer { &pieces[..] } else { &[] };
    pieces.iter().map(|(_, piece)| piece)
}

fn starts_plain(module: &Module, id: StorageId) -> bool {
    let item = &module.storage[id];
    item.stands_alone()
        && item.link_name.is_none()
        && !item.thread_local
        && item.initializer != Initializer::Uninitialized
        && pieces(item).all(|piece| matches!(piece, Piece::Bytes(_)))
}

#[derive(Default)]
struct Finder {
    spoilt: Vec<StorageId>,
    /// What is plain only if the key is.
    copied_to: FxHashMap<StorageId, Vec<StorageId>>,
}

fn item_of(body: &Body, authority: Value) -> Option<StorageId> {
    if let &Symbol::StorageAuthority(id) = body.symbol_of(authority)? { Some(id) } else { None }
}

impl Finder {
    fn instruction(&mut self, body: &Body, inst: Inst) {
        let mut items = body.func.dfg.inst_values(inst).filter_map(|value| item_of(body, value)).peekable();
        if items.peek().is_none() {
            return;
        }
        match body.operation(inst) {
            Some(
                Operation::Access { stored: None, .. } | Operation::Step { .. } | Operation::Compare { .. },
            ) => {}
            Some(
                Operation::Pack { .. }
                | Operation::Memset { .. }
                | Operation::Prefetch { .. }
                | Operation::When { routine: runtime::Routine::InvalidBool, .. },
            ) => {}
            Some(Operation::Copy { to, from, .. }) => {
                self.copy(item_of(body, from.authority), item_of(body, to.authority))
            }
            Some(Operation::StoreUnset { at, states, .. }) => {
                let load = body.func.dfg.value_def(states).inst().and_then(|load| access(body, load));
                self.copy(
                    load.and_then(|(_, from)| item_of(body, from.authority)),
                    item_of(body, at.authority),
                );
            }
            _ if body.callee_of(inst).is_some_and(only_looks) => {}
            _ => self.spoilt.extend(items),
        }
    }

    fn copy(&mut self, from: Option<StorageId>, to: Option<StorageId>) {
        match from {
            Some(from) => self.copied_to.entry(from).or_default().extend(to),
            None => self.spoilt.extend(to),
        }
    }
}

/// Whether it neither changes what its pointers lead to, nor gives one of them back.
fn only_looks(callee: &Callee) -> bool {
    use runtime::Routine::{Memcmp, Offset, Strcmp, Strlen, Strncmp};
    matches!(callee, Callee::Routine(Memcmp | Offset | Strcmp | Strlen | Strncmp))
}
