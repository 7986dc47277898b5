//! Keeps the names of fields for debuggers.

use crate::lower_ast::ast::{self, TypeKind};
use crate::{ModuleBuilder, SourceMember, SourceType, SourceTypeId, Type};

/// Describes a type as it was written. `None` if it leads to no struct, so that the IR type says it all.
pub(super) fn describe(
    module: &mut ModuleBuilder,
    written: &ast::Type,
    lowered: &Type,
) -> Option<SourceTypeId> {
    use TypeKind::*;
    let (mut written, mut lowered, mut outer) = (written, lowered, Vec::new());
    let (fields, layout) = loop {
        (written, lowered) = match (&written.kind, lowered) {
            (Struct { fields }, Type::Struct(layout)) => break (fields, layout),
            (Ptr(inner), Type::Ptr(ty)) | (Array { elem: inner, .. }, Type::Array(ty, _)) => {
                outer.push(lowered);
                (inner, ty)
            }
            (Void | Bool | Int { .. } | Float { .. } | FnPtr(_) | Opaque(_), _)
            | (Struct { .. } | Ptr(_) | Array { .. }, _) => return None,
        };
    };
    let members = fields.iter().zip(layout.types()).zip(layout.offsets()).map(|((field, ty), &offset)| {
        let described = crate::lower_ast::node::with_stack(|| describe(module, &field.ty, ty));
        let ty = described.unwrap_or_else(|| module.add_source_type(SourceType::Plain(ty.clone())));
        SourceMember { name: Some(String::from(&*field.name)), ty, offset, bits: None }
    });
    let (members, size) = (members.collect(), lowered.layout().map(|layout| layout.size));
    let record = module.add_source_type(SourceType::Record { name: None, is_union: false, size, members });
    Some(outer.into_iter().rev().fold(record, |inner, ty| {
        module.add_source_type(match *ty {
            Type::Array(_, len) => SourceType::Array(inner, Some(len)),
            _ => SourceType::Pointer(inner),
        })
    }))
}
