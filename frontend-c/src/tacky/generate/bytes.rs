//! Objects that are copied byte by byte, as a generic `swap` does it.
//!
//! C lets a character carry a byte that has no value, such as padding. A copy that keeps this state is slower
//! than a load and a store, and finds a fault later, so only code that may meet other objects' bytes has it.

use rustc_hash::FxHashSet;

use super::Generator;
use crate::check::tree::{Checked, Definition, Expr, ExprId, ExprKind, ObjectId};
use crate::check::types::{Basic, Type};

/// The functions that view other memory as characters, and those to which they pass character pointers.
pub(super) fn movers(checked: &Checked) -> FxHashSet<ObjectId> {
    let expressions = |function: ObjectId| match &checked.objects[function].definition {
        Definition::Function(function) => &checked.exprs.entries()[function.expressions.clone()],
        _ => &[],
    };
    let has_view = |&function: &ObjectId| expressions(function).iter().any(|expr| is_view(checked, expr));
    let mut pending: Vec<_> = checked.objects.ids().filter(has_view).collect();
    let mut found = FxHashSet::default();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(expressions(function).iter().filter_map(|expr| receiver(checked, expr)));
        }
    }
    found
}

/// Whether it makes a character pointer from another pointer, which is not fresh from an allocator.
fn is_view(checked: &Checked, expr: &Expr) -> bool {
    let ExprKind::Convert(operand) = expr.kind else { return false };
    let operand = &checked.exprs[operand];
    points_to_character(checked, expr.ty)
        && checked.types.pointee(operand.ty).is_some_and(|pointee| !is_character(pointee))
        && !matches!(operand.kind, ExprKind::Call(..) | ExprKind::Alloca(_) | ExprKind::Constant(_))
}

/// The function that a call passes a character pointer to.
fn receiver(checked: &Checked, expr: &Expr) -> Option<ObjectId> {
    let ExprKind::Call(callee, ref arguments) = expr.kind else { return None };
    let function = checked.called_function(callee)?;
    arguments
        .iter()
        .any(|&argument| points_to_character(checked, checked.exprs[argument].ty))
        .then_some(function)
}

fn points_to_character(checked: &Checked, ty: Type) -> bool {
    checked.types.pointee(ty).is_some_and(is_character)
}

fn is_character(ty: Type) -> bool {
    matches!(ty.integer(), Some(Basic::Char | Basic::SignedChar | Basic::UnsignedChar))
}

/// Whether it is a character that is not `volatile`.
pub(super) fn is_plain(ty: Type) -> bool {
    is_character(ty) && !ty.qualifiers.is_volatile
}

impl Generator<'_, '_> {
    /// The lvalue whose byte `value` is, if that byte need not have a value.
    pub(super) fn moved_byte(&self, mut value: ExprId) -> Option<ExprId> {
        if !self.moves_bytes {
            return None;
        }
        while let Expr { kind: ExprKind::Convert(operand), ty, .. } = self.checked.exprs[value]
            && is_character(ty)
        {
            value = operand;
        }
        self.is_plain_byte(value).then_some(value)
    }

    pub(super) fn is_plain_byte(&self, id: ExprId) -> bool {
        let Expr { ref kind, ty, .. } = self.checked.exprs[id];
        matches!(kind, ExprKind::Object(_) | ExprKind::Dereference(_)) && is_plain(ty)
    }
}
