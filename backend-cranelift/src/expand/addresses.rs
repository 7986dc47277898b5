//! Loads a pointer as a number where nothing uses its authority, as in a comparison, a difference or a test for null.
//!
//! The check then needs no seal, and has no slow path that comes back. Likewise only the bounds remain of a copy into registers
//! that nothing uses.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::types::I64;

use crate::clif::analysis::inspect::{access, instructions, may_call};
use crate::clif::edit::{before, replace_by};
use crate::clif::{Access, AccessKind, Body, Callee, Intrinsic, OnUnset, Operation};

/// Needs a function without dead code, and leaves aliases.
pub fn run(body: &mut Body) {
    if !may_call(body, |callee| {
        matches!(callee, Callee::Intrinsic(Intrinsic::Access(it)) if it.kind.is_pointer())
            || matches!(callee, Callee::Intrinsic(Intrinsic::Pack { .. }))
    }) {
        return;
    }
    body.func.dfg.resolve_all_aliases();
    let (dfg, mut used, mut candidates) = (&body.func.dfg, EntitySet::new(), Vec::new());
    for inst in instructions(&body.func) {
        dfg.inst_values(inst).for_each(|value| _ = used.insert(value));
        candidates.extend(dfg.inst_results(inst).get(1).map(|&authority| (inst, authority)));
    }
    for (inst, authority) in candidates {
        if !used.contains(authority)
            && let Some((load @ Access { kind: AccessKind::ReadPointer(on_unset), .. }, at)) =
                access(body, inst)
        {
            let (site, access) =
                (body.func.srcloc(inst), Access { kind: AccessKind::Read(on_unset), ..load });
            let mut emit = before(body, inst);
            emit.set_srcloc(site);
            let mut results = emit.perform(Operation::Access { access, at, stored: None });
            let address = emit.load(I64, at.address, 0);
            results.insert_many(0, [address; 2]);
            replace_by(&mut body.func, inst, &results);
        } else if body.func.dfg.inst_results(inst).iter().all(|&result| !used.contains(result))
            && let Some(Operation::Pack { len, align, from }) = body.operation(inst)
        {
            let access = Access { kind: AccessKind::Read(OnUnset::Zero), size: len, align, is_c: true };
            let site = body.func.srcloc(inst);
            let mut emit = before(body, inst);
            emit.set_srcloc(site);
            emit.perform(Operation::Access { access, at: from, stored: None });
            body.func.layout.remove_inst(inst);
        }
    }
}
