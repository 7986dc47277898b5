//! Structs, unions and enums: their tags, members and layout.

use super::declarator::{AttributeSet, Declared, MAX_SIZE};
use super::types::*;
use super::{Checker, Meaning, Tag};
use crate::Pos;
use crate::dialect::Standard;
use crate::error::{Fault, Result, fail};
use crate::parse::ast::{self, BaseType, Identifier, MemberDeclaration};
use crate::scalar::Constant;
use crate::support::ensure_stack;

/// The struct that a `va_list` holds one of. Only built-in operations look inside it.
pub(super) fn va_list_element(types: &mut Types) -> Type {
    let pointer = types.pointer_to(Type::VOID);
    let fields = [
        (0, 4, Basic::UnsignedInt.into()),
        (4, 4, Basic::UnsignedInt.into()),
        (8, 8, pointer),
        (16, 8, pointer),
    ];
    let members =
        fields.map(|(offset, align, ty)| Member { name: None, ty, offset, align, bits: None }).into();
    let body = Some(RecordBody { members, size: 24, align: 8, depth: 2, ..RecordBody::default() });
    let tag = Some("__va_list_tag".into());
    Kind::Record(types.records.push(Record { tag, is_union: false, is_transparent: false, body })).into()
}

/// A struct or union whose members are being placed.
struct Layout {
    body: RecordBody,
    is_union: bool,
    is_packed: bool,
    max_align: Option<u32>,
    /// Where the members so far end, in bits.
    end: u128,
    flexible_array: Option<Pos>,
}

impl Layout {
    /// Makes room for a member as gcc does. Gives its offset in bits, and its alignment.
    fn place(&mut self, size: u64, natural: u32, width: Option<u8>, attrs: &AttributeSet) -> (u128, u32) {
        let is_packed = self.is_packed || attrs.is_packed;
        let asked = attrs.align.unwrap_or(1);
        let limited = |align: u32| align.min(self.max_align.unwrap_or(u32::MAX));
        let align = limited(asked.max(if is_packed { 1 } else { natural }));
        let from = if self.is_union { 0 } else { self.end };
        let round_up = |align: u32| from.next_multiple_of(8 * u128::from(align));
        let start = match width {
            None => round_up(align),
            Some(0) => round_up(natural),
            Some(width) => {
                let straddles = from % (8 * u128::from(natural)) + u128::from(width) > 8 * u128::from(size);
                match straddles && !is_packed && self.max_align.is_none() {
                    true => round_up(align),
                    false => attrs.align.map_or(from, |_| round_up(limited(asked))),
                }
            }
        };
        self.end = self.end.max(start + width.map_or(8 * u128::from(size), u128::from));
        (start, align)
    }
}

impl Checker<'_> {
    /// `is_alone` says that nothing else is declared, as in `struct s;`.
    pub(super) fn record_type(&mut self, record: &ast::RecordSpecifier, is_alone: bool) -> Result<Type> {
        let declares = is_alone || record.members.is_some();
        let find =
            |tag: Identifier| if declares { self.tags.get_here(tag.name) } else { self.tags.get(tag.name) };
        let id = match record.tag.and_then(|tag| Some((tag, find(tag)?))) {
            Some((_, Tag::Record(id))) if self.unit.types.records[id].is_union == record.is_union => id,
            Some((tag, _)) => return Err(self.wrong_tag(tag)),
            None => {
                let tag = record.tag.map(|tag| self.ast.names[tag.name].clone());
                let fresh = Record { tag, is_union: record.is_union, is_transparent: false, body: None };
                let id = self.unit.types.records.push(fresh);
                record.tag.inspect(|tag| self.tags.bind(tag.name, Tag::Record(id)));
                id
            }
        };
        let ty = Kind::Record(id).into();
        if let Some(members) = &record.members {
            let attrs = self.attrs(&record.attributes)?;
            if let Some(feature) = attrs.unsupported_type {
                return Err(Fault::unsupported(record.pos, feature));
            }
            let body = self.record_body(record, members, &attrs)?;
            let defined = &mut self.unit.types.records[id];
            defined.is_transparent = attrs.is_transparent;
            if defined.body.replace(body).is_some() {
                fail!(record.pos, "{} is defined twice", self.show(ty));
            }
            self.limit_depth(ty, record.pos)?;
        }
        Ok(ty)
    }

    fn wrong_tag(&self, tag: Identifier) -> Fault {
        Fault::new(tag.pos, format!("`{}` is the tag of another kind of type", self.ast.names[tag.name]))
    }

    fn record_body(
        &mut self,
        record: &ast::RecordSpecifier,
        members: &[MemberDeclaration],
        attrs: &AttributeSet,
    ) -> Result<RecordBody> {
        let mut layout = Layout {
            body: RecordBody { align: attrs.align.unwrap_or(1), ..RecordBody::default() },
            is_union: record.is_union,
            is_packed: attrs.is_packed,
            max_align: record.max_align,
            end: 0,
            flexible_array: None,
        };
        for member in members {
            let (specifiers, declarators) = match member {
                MemberDeclaration::Names(specifiers, declarators) => (*specifiers, declarators),
                MemberDeclaration::StaticAssert(condition, message) => {
                    self.static_assertion(*condition, message)?;
                    continue;
                }
            };
            let base = self.specified(specifiers, false)?;
            let ast::Specifiers { base: written, pos, .. } = &self.ast.specifiers[specifiers];
            if declarators.is_empty() && matches!(written, BaseType::Record(inner) if inner.tag.is_none()) {
                self.add_member(&mut layout, None, &base, None, *pos)?;
            }
            for (declarator, width) in declarators {
                let declared = self.declared(&base, declarator)?;
                let width = width.map(|width| self.bit_width(width, declared.ty, declarator)).transpose()?;
                self.add_member(&mut layout, declarator.name, &declared, width, declarator.pos)?;
            }
        }
        let size = layout.end.div_ceil(8).next_multiple_of(layout.body.align.into());
        if size > MAX_SIZE.into() {
            fail!(record.pos, "the size of this type passes the limit of {MAX_SIZE} bytes");
        }
        Ok(RecordBody { size: size as u64, ..layout.body })
    }

    fn bit_width(&mut self, width: ast::ExprId, ty: Type, declarator: &ast::Declarator) -> Result<u8> {
        let Some(integer) = ty.integer() else {
            fail!(declarator.pos, "a bit-field must have an integer type")
        };
        match self.unsigned_constant(width, "a bit-field's width")? {
            0 if declarator.name.is_some() => {
                fail!(declarator.pos, "a bit-field of width 0 cannot have a name")
            }
            width if width > if integer == Basic::Bool { 1 } else { 8 * u64::from(integer.size()) } => {
                fail!(declarator.pos, "this bit-field is wider than its type")
            }
            121.. => Err(Fault::unsupported(declarator.pos, "bit-fields of more than 120 bits")),
            width => Ok(width as u8),
        }
    }

    fn add_member(
        &mut self,
        layout: &mut Layout,
        name: Option<crate::lex::Name>,
        &Declared { ty, ref attrs, .. }: &Declared,
        width: Option<u8>,
        pos: Pos,
    ) -> Result<()> {
        let types = &self.unit.types;
        if let Some(pos) = layout.flexible_array {
            fail!(pos, "a flexible array must be the last member");
        }
        let size = match (types.size(ty), types.array(ty)) {
            (Some(size), _) => size,
            _ if types.is_variable(ty) => {
                return Err(Fault::unsupported(pos, "variable-length arrays as members"));
            }
            (_, Some(_)) if !layout.is_union && !layout.body.members.is_empty() => {
                layout.flexible_array = Some(pos);
                0
            }
            _ => fail!(pos, "a member cannot have the incomplete type {}", self.show(ty)),
        };
        let (start, align) = layout.place(size, types.align(ty), width, attrs);
        if let (None, Some(width)) = (name, width) {
            let bytes = (start / 8) as u64..(start + u128::from(width)).div_ceil(8) as u64;
            layout.body.unnamed_bytes.extend((width > 0).then_some(bytes));
            return Ok(());
        }
        let body = &mut layout.body;
        let inner = types.with_elements(ty).last().and_then(|ty| types.body(ty));
        let inner_names =
            inner.filter(|_| name.is_none()).into_iter().flat_map(|inner| inner.by_name.keys().copied());
        for name in name.into_iter().chain(inner_names) {
            if body.by_name.insert(name, body.members.len()).is_some() {
                fail!(pos, "there are two members named `{}`", self.ast.names[name]);
            }
        }
        body.align = body.align.max(align);
        body.depth = body.depth.max(1 + if inner.is_some() { types.depth(ty) } else { 0 });
        body.has_const |= ty.qualifiers.is_const || inner.is_some_and(|inner| inner.has_const);
        let bits = width.map(|width| Bits { shift: (start % 8) as u8, width });
        body.members.push(Member { name, ty, offset: (start / 8) as u64, align, bits });
        Ok(())
    }

    /// The member of that name, after the anonymous members that hold it. Each comes with its position.
    pub(super) fn member_path(&self, whole: Type, wanted: Identifier) -> Result<Vec<(usize, Member)>> {
        let (mut path, mut ty) = (Vec::new(), whole);
        while let Some(body) = self.unit.types.body(ty)
            && let Some(&index) = body.by_name.get(&wanted.name)
        {
            let member = body.members[index];
            path.push((index, member));
            if member.name.is_some() {
                return Ok(path);
            }
            ty = member.ty;
        }
        let state = if whole.is_record() && self.unit.types.body(whole).is_none() {
            " is incomplete, and"
        } else {
            ""
        };
        fail!(wanted.pos, "{}{state} has no member named `{}`", self.show(whole), self.ast.names[wanted.name])
    }

    pub(super) fn enum_type(&mut self, written: &ast::EnumSpecifier) -> Result<Type> {
        let defines = written.enumerators.is_some();
        let find =
            |tag: Identifier| if defines { self.tags.get_here(tag.name) } else { self.tags.get(tag.name) };
        match written.tag.map(|tag| (tag, find(tag))) {
            Some((tag, Some(Tag::Record(_)))) => return Err(self.wrong_tag(tag)),
            Some((_, Some(Tag::Enum { ty, .. }))) if !defines => return Ok(ty),
            Some((tag, Some(Tag::Enum { is_defined: true, .. }))) => {
                fail!(tag.pos, "`enum {}` is defined twice", self.ast.names[tag.name])
            }
            Some((tag, None)) if !defines && written.fixed.is_none() => self
                .ast
                .dialect
                .extension(tag.pos, || format!("`enum {}` is not defined", self.ast.names[tag.name]))?,
            _ => {}
        }
        let fixed = written.fixed.map(|specifiers| self.fixed_type(specifiers)).transpose()?;
        let mut values = Vec::new();
        let mut next = 0;
        for &(identifier, value) in written.enumerators.iter().flatten() {
            if let Some(value) = value {
                next = self.integer_constant(value, "an enumerator")?.integer();
            }
            let fits = |basic: &Basic| holds(*basic, next);
            let usual = [Basic::Int, Basic::UnsignedInt, Basic::Long, Basic::UnsignedLong];
            let Some(basic) =
                fixed.map_or_else(|| usual.into_iter().find(fits), |fixed| Some(fixed).filter(fits))
            else {
                fail!(
                    identifier.pos,
                    "this enumerator is too large for {} type",
                    if fixed.is_some() { "its" } else { "any" }
                );
            };
            if basic != Basic::Int && fixed.is_none() {
                self.ast.dialect.only_in(
                    Standard::C23,
                    identifier.pos,
                    || "an enumerator must fit an `int`",
                )?;
            }
            self.bind_new(identifier, Meaning::Enumerator(next, basic))?;
            values.push((identifier.name, next));
            next = next.saturating_add(1);
        }
        let is_signed = values.iter().any(|&(_, value)| value < 0);
        let attrs = self.attrs(&written.attributes)?;
        let is_packed = attrs.is_packed || self.ast.dialect.types.short_enums;
        let least = attrs.mode.unwrap_or(if is_packed { 1 } else { 4 });
        let sizes = [1, 2, 4, 8].into_iter().filter(|&size| size >= least);
        let mut candidates = sizes.map(|size| Basic::integer(size, is_signed));
        let holds_all = |&basic: &Basic| values.iter().all(|&(_, value)| holds(basic, value));
        let underlying = fixed.or(candidates.find(holds_all)).unwrap_or(Basic::Long);
        let is_wide = |&(_, value): &(_, i128)| !holds(Basic::Int, value);
        // In C23, one wide enumerator gives them all the enum's type.
        let widens_all = self.ast.dialect.standard == Standard::C23 && values.iter().any(is_wide);
        for &(name, value) in values.iter().filter(|it| widens_all || is_wide(it)) {
            self.names.bind(name, Meaning::Enumerator(value, underlying));
        }
        let enumeration = Enumeration { tag: written.tag.map(|tag| tag.name), values };
        let ty = self.unit.types.enumerated(underlying, enumeration);
        written.tag.inspect(|tag| self.tags.bind(tag.name, Tag::Enum { ty, is_defined: defines }));
        Ok(ty)
    }

    fn fixed_type(&mut self, specifiers: ast::SpecifiersId) -> Result<Basic> {
        let ty = ensure_stack(|| self.specified(specifiers, false))?.ty;
        ty.integer().ok_or_else(|| {
            Fault::new(self.ast.specifiers[specifiers].pos, "an enum's type must be an integer")
        })
    }
}

/// Whether an integer type can represent the value.
pub(super) fn holds(basic: Basic, value: i128) -> bool {
    basic.scalar().is_some_and(|scalar| Constant::new(scalar, value as u128).integer() == value)
}
