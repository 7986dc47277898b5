//! Finds the locals that a pointer may outlive. Only those need to end with their block.

use ir::Id;
use rustc_hash::FxHashSet;

use crate::check::tree::{Checked, Expr, ExprId, ExprKind, Function, ObjectId};

/// The objects whose address the function takes, other than to index them at once.
///
/// There are none in a function that calls `setjmp`, since `longjmp` may enter its blocks anywhere.
pub(super) fn escaping(checked: &Checked, function: &Function) -> FxHashSet<ObjectId> {
    let exprs = || {
        function
            .expressions
            .clone()
            .map(|raw| ExprId::from_raw(raw as u32))
            .map(|id| (id, &checked.exprs[id]))
    };
    if exprs().any(|(_, expr)| calls_setjmp(checked, expr)) {
        return FxHashSet::default();
    }
    let indexed: FxHashSet<_> =
        exprs().filter_map(|(_, expr)| Some(indexed_address(checked, expr)?.0)).collect();
    let addressed = exprs().filter_map(|(id, expr)| match expr.kind {
        ExprKind::AddressOf(operand) if !indexed.contains(&id) => Some(operand),
        _ => None,
    });
    addressed
        .filter_map(|lvalue| owner(checked, lvalue))
        .filter(|&id| !checked.objects[id].storage.is_static())
        .collect()
}

fn calls_setjmp(checked: &Checked, expr: &Expr) -> bool {
    let ExprKind::Call(callee, _) = expr.kind else { return false };
    let name = checked.called_function(callee).and_then(|id| checked.objects[id].name.as_deref());
    name.and_then(ir::LibraryFunction::named).is_some_and(ir::LibraryFunction::returns_twice)
}

/// For `array[index]` or `*array`: the address of the array, and the array.
fn indexed_address(checked: &Checked, expr: &Expr) -> Option<(ExprId, ExprId)> {
    let ExprKind::Dereference(mut pointer) = expr.kind else { return None };
    if let ExprKind::Offset(base, ..) = checked.exprs[pointer].kind {
        pointer = base;
    }
    if let ExprKind::AddressOf(array) = checked.exprs[pointer].kind { Some((pointer, array)) } else { None }
}

/// The object that an lvalue is a part of, unless a pointer leads to it.
fn owner(checked: &Checked, mut lvalue: ExprId) -> Option<ObjectId> {
    loop {
        let expr = &checked.exprs[lvalue];
        lvalue = match expr.kind {
            ExprKind::Object(object) | ExprKind::CompoundLiteral(object, _) => return Some(object),
            ExprKind::Member(whole, _) => whole,
            _ => indexed_address(checked, expr)?.1,
        };
    }
}
