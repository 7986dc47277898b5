//! Keeps the names of fields for debuggers.

use super::context::Context;
use crate::lower_ast::ast::{self, Member, TypeKind};
use crate::lower_ast::node::with_stack;
use crate::{ModuleBuilder, SourceMember, SourceType, SourceTypeId, Type};

impl Context<'_> {
    /// Describes a type as it was written. `None` if it leads to no struct, so that the IR type says it all.
    pub fn describe(&mut self, module: &mut ModuleBuilder, written: &ast::Type) -> Option<SourceTypeId> {
        use TypeKind::*;
        let described = with_stack(|| match &written.kind {
            Ptr(inner) => Some(SourceType::Pointer(self.describe(module, inner)?)),
            Array { elem, len } => Some(SourceType::Array(self.describe(module, elem)?, Some(*len))),
            Struct { fields } => self.describe_record(module, written, fields, None),
            Void | Bool | Int { .. } | Float { .. } | FnPtr(_) | Opaque(_) | Named(_) => None,
        });
        let Named(name) = &written.kind else { return described.map(|ty| module.add_source_type(ty)) };
        if let Some(&known) = self.named_types.descriptions.get(name) {
            return Some(known);
        }
        // Its fields may lead back to it.
        let (id, named) =
            (module.add_source_type(SourceType::Plain(Type::Void)), self.named_types.definition(name)?);
        self.named_types.descriptions.insert(name.clone(), id);
        let record = with_stack(|| self.describe_record(module, written, &named.fields, Some(named)))?;
        module.set_source_type(id, record);
        Some(id)
    }

    fn describe_record(
        &mut self,
        module: &mut ModuleBuilder,
        written: &ast::Type,
        fields: &[Member],
        named: Option<&ast::NamedType>,
    ) -> Option<SourceType> {
        let (lowered, is_union) = (self.ty(written).ok()?, named.is_some_and(|named| named.union));
        let mut members = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            let ty = match self.describe(module, &field.ty) {
                Some(described) => described,
                None => module.add_source_type(SourceType::Plain(self.ty(&field.ty).ok()?)),
            };
            let offset = if is_union { 0 } else { lowered.fields()?.offsets()[position] };
            members.push(SourceMember { name: Some(String::from(&*field.name)), ty, offset, bits: None });
        }
        let (name, size) =
            (named.map(|named| String::from(&*named.name)), lowered.layout().map(|layout| layout.size));
        Some(SourceType::Record { name, is_union, size, members })
    }
}
