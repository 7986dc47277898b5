//! The entries for types.

use cranelift_codegen::gimli::write::{AttributeValue as Value, UnitEntryId};
use cranelift_codegen::gimli::{self, DwTag};
use ir::{Location, ScalarKind, SourceMember, SourceType, Type};

use super::writer::{Shown, Types, Writer};

impl Writer<'_> {
    /// Adds something that has a name, a type and a place in the source.
    pub fn declare(
        &mut self,
        (parent, tag): (UnitEntryId, DwTag),
        name: &str,
        ty: Shown,
        location: Location,
    ) -> UnitEntryId {
        let entry = self.add(parent, tag);
        self.set_text(entry, gimli::DW_AT_name, name);
        self.set_type(entry, ty);
        self.set_place(entry, [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line], location);
        entry
    }

    /// DWARF has no entry for `void`: the attribute is left out.
    pub(super) fn set_type(&mut self, entry: UnitEntryId, mut ty: Shown) {
        if let Shown::Source(id) = ty {
            match self.module.descriptions.types.get(id) {
                Some(SourceType::Plain(plain)) => ty = Shown::Ir(plain.clone()),
                Some(_) => {}
                None => return,
            }
        }
        if ty != Shown::Ir(Type::Void) {
            let Types { entries, pending } = &mut self.types;
            let target = *entries.entry(ty).or_insert_with_key(|ty| {
                let reserved = self.dwarf.unit.reserve();
                pending.push((ty.clone(), reserved));
                reserved
            });
            self.set(entry, gimli::DW_AT_type, Value::UnitRef(target));
        }
    }

    pub(super) fn finish_types(&mut self) {
        while let Some((ty, entry)) = self.types.pending.pop() {
            match ty {
                Shown::Ir(ty) => self.ir_type(entry, &ty),
                Shown::Callee(pointer) => {
                    let Some(signature) = pointer.signature() else { continue };
                    let parameters = signature.params.iter().cloned().map(Shown::Ir);
                    self.callee(entry, Shown::Ir(signature.ret.clone()), parameters, signature.variadic);
                }
                Shown::Source(id) => self.source_type(entry, &self.module.descriptions.types[id]),
            }
        }
    }

    fn ir_type(&mut self, entry: UnitEntryId, ty: &Type) {
        let size = ty.layout().map(|layout| layout.size);
        match ty {
            Type::Ptr(pointee) => self.pointer(entry, Shown::Ir(Type::clone(pointee))),
            Type::FnPtr(_) => self.pointer(entry, Shown::Callee(ty.clone())),
            Type::Array(element, len) => self.array(entry, Shown::Ir(Type::clone(element)), Some(*len)),
            Type::Struct(fields) | Type::Tuple(fields) => {
                self.sized(entry, gimli::DW_TAG_structure_type, None, size);
                for (index, (field, &offset)) in fields.types().iter().zip(fields.offsets()).enumerate() {
                    let member = self.member(entry, Some(&format!("_{index}")), Shown::Ir(field.clone()));
                    self.set(member, gimli::DW_AT_data_member_location, Value::Udata(offset));
                }
            }
            _ => {
                let kind = match ty {
                    Type::Bool => ScalarKind::Bool,
                    _ if ty.is_float() => ScalarKind::Float,
                    _ if ty.is_signed() => ScalarKind::Signed,
                    _ => ScalarKind::Unsigned,
                };
                self.scalar(entry, &ty.to_string(), size, kind);
                if matches!(ty, Type::I1) {
                    self.set(entry, gimli::DW_AT_bit_size, Value::Udata(1));
                }
            }
        }
    }

    fn source_type(&mut self, entry: UnitEntryId, ty: &SourceType) {
        match *ty {
            SourceType::Plain(ref ty) => self.ir_type(entry, ty),
            SourceType::Scalar { ref name, size, kind } => self.scalar(entry, name, Some(size.into()), kind),
            SourceType::Enum { ref name, underlying, size, ref values } => {
                self.sized(entry, gimli::DW_TAG_enumeration_type, name.as_deref(), Some(size.into()));
                self.set_type(entry, Shown::Source(underlying));
                for (name, value) in values {
                    let enumerator = self.add(entry, gimli::DW_TAG_enumerator);
                    self.set_text(enumerator, gimli::DW_AT_name, name);
                    let value = u64::try_from(*value).map_or(Value::Sdata(*value as i64), Value::Udata);
                    self.set(enumerator, gimli::DW_AT_const_value, value);
                }
            }
            SourceType::Pointer(pointee) => self.pointer(entry, Shown::Source(pointee)),
            SourceType::Const(inner) => self.derived(entry, gimli::DW_TAG_const_type, Shown::Source(inner)),
            SourceType::Volatile(inner) => {
                self.derived(entry, gimli::DW_TAG_volatile_type, Shown::Source(inner))
            }
            SourceType::Array(element, len) => self.array(entry, Shown::Source(element), len),
            SourceType::Record { ref name, is_union, size, ref members } => {
                let tag = if is_union { gimli::DW_TAG_union_type } else { gimli::DW_TAG_structure_type };
                self.sized(entry, tag, name.as_deref(), size);
                members.iter().for_each(|member| self.source_member(entry, member));
            }
            SourceType::Function { result, ref parameters, is_variadic } => {
                let parameters = parameters.iter().copied().map(Shown::Source);
                self.callee(entry, Shown::Source(result), parameters, is_variadic);
            }
        }
    }

    fn source_member(&mut self, record: UnitEntryId, member: &SourceMember) {
        let entry = self.member(record, member.name.as_deref(), Shown::Source(member.ty));
        let Some(bits) = &member.bits else {
            return self.set(entry, gimli::DW_AT_data_member_location, Value::Udata(member.offset));
        };
        let start = member.offset.saturating_mul(8).saturating_add(bits.start.into());
        self.set(entry, gimli::DW_AT_data_bit_offset, Value::Udata(start));
        self.set(entry, gimli::DW_AT_bit_size, Value::Udata(bits.len() as u64));
    }

    fn member(&mut self, record: UnitEntryId, name: Option<&str>, ty: Shown) -> UnitEntryId {
        let entry = self.add(record, gimli::DW_TAG_member);
        name.into_iter().for_each(|name| self.set_text(entry, gimli::DW_AT_name, name));
        self.set_type(entry, ty);
        entry
    }

    fn sized(&mut self, entry: UnitEntryId, tag: DwTag, name: Option<&str>, size: Option<u64>) {
        self.dwarf.unit.add_reserved(entry, self.root, tag);
        name.into_iter().for_each(|name| self.set_text(entry, gimli::DW_AT_name, name));
        match size {
            Some(size) => self.set(entry, gimli::DW_AT_byte_size, Value::Udata(size)),
            None => self.set(entry, gimli::DW_AT_declaration, Value::FlagPresent),
        }
    }

    fn scalar(&mut self, entry: UnitEntryId, name: &str, size: Option<u64>, kind: ScalarKind) {
        self.sized(entry, gimli::DW_TAG_base_type, Some(name), size);
        let encoding = match kind {
            ScalarKind::Bool => gimli::DW_ATE_boolean,
            ScalarKind::Signed => gimli::DW_ATE_signed,
            ScalarKind::Unsigned => gimli::DW_ATE_unsigned,
            ScalarKind::SignedChar => gimli::DW_ATE_signed_char,
            ScalarKind::UnsignedChar => gimli::DW_ATE_unsigned_char,
            ScalarKind::Float => gimli::DW_ATE_float,
        };
        self.set(entry, gimli::DW_AT_encoding, Value::Encoding(encoding));
    }

    fn derived(&mut self, entry: UnitEntryId, tag: DwTag, inner: Shown) {
        self.dwarf.unit.add_reserved(entry, self.root, tag);
        self.set_type(entry, inner);
    }

    fn pointer(&mut self, entry: UnitEntryId, pointee: Shown) {
        self.derived(entry, gimli::DW_TAG_pointer_type, pointee);
        self.set(entry, gimli::DW_AT_byte_size, Value::Udata(8));
    }

    fn array(&mut self, entry: UnitEntryId, element: Shown, len: Option<u64>) {
        self.derived(entry, gimli::DW_TAG_array_type, element);
        let range = self.add(entry, gimli::DW_TAG_subrange_type);
        len.into_iter().for_each(|len| self.set(range, gimli::DW_AT_count, Value::Udata(len)));
    }

    fn callee(
        &mut self,
        entry: UnitEntryId,
        result: Shown,
        parameters: impl Iterator<Item = Shown>,
        more: bool,
    ) {
        self.derived(entry, gimli::DW_TAG_subroutine_type, result);
        self.set(entry, gimli::DW_AT_prototyped, Value::FlagPresent);
        for ty in parameters {
            let parameter = self.add(entry, gimli::DW_TAG_formal_parameter);
            self.set_type(parameter, ty);
        }
        if more {
            self.add(entry, gimli::DW_TAG_unspecified_parameters);
        }
    }
}
