//! Loads a pointer as a number where nothing uses its authority, as in a comparison, a difference or a test for null,
//! or where it is the C library's own, as that to the table behind `isdigit` is.
//!
//! The check then needs no seal, and has no slow path that comes back.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::types::I64;

use crate::clif::analysis::inspect::{access, instructions, may_call, producer};
use crate::clif::edit::{before, replace_by};
use crate::clif::{Access, AccessKind, Body, Callee, Intrinsic, Operation, Pointer, Symbol};

/// Needs a function without dead code, and leaves aliases.
pub fn run(body: &mut Body) {
    if !may_call(
        body,
        |callee| matches!(callee, Callee::Intrinsic(Intrinsic::Access(it)) if it.kind.is_pointer()),
    ) {
        return;
    }
    body.func.dfg.resolve_all_aliases();
    let (dfg, mut used, mut candidates) = (&body.func.dfg, EntitySet::new(), Vec::new());
    for inst in instructions(&body.func) {
        dfg.inst_values(inst).for_each(|value| _ = used.insert(value));
        candidates.extend(dfg.inst_results(inst).get(1).map(|&authority| (inst, authority)));
    }
    for (inst, authority) in candidates {
        let is_used = used.contains(authority);
        if let Some((load @ Access { kind: AccessKind::ReadPointer(on_unset), .. }, at)) = access(body, inst)
            && (!is_used || is_variable_of_libc(body, at))
        {
            let (site, access) =
                (body.func.srcloc(inst), Access { kind: AccessKind::Read(on_unset), ..load });
            let mut emit = before(body, inst);
            emit.set_srcloc(site);
            let mut results = emit.perform(Operation::Access { access, at, stored: None });
            let address = emit.load(I64, at.address, 0);
            let authority = if is_used { emit.symbol(Symbol::ForeignAuthority) } else { address };
            results.insert_many(0, [address, authority]);
            replace_by(&mut body.func, inst, &results);
        }
    }
}

fn is_variable_of_libc(body: &Body, at: Pointer) -> bool {
    matches!(producer(body, at.address), Some(Callee::Math(_)))
        && body.symbol_of(at.authority) == Some(&Symbol::ForeignAuthority)
}
