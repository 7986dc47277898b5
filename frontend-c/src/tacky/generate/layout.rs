//! The IR types that stand for C's types in memory and in calls.

use rustc_hash::FxHashMap;

use super::passing::{Classes, Passing};
use crate::Pos;
use crate::check::tree::{Object, Storage};
use crate::check::types::{Kind, Type, Types};
use crate::error::{Fault, Result, fail};
use crate::support::ensure_stack;
use crate::tacky::{self, Scalar};

/// Types with more parts than this are plain bytes to the IR; only debuggers see the difference.
const MAX_PARTS: u32 = 200;

pub(super) struct IrLayouts<'a> {
    types: &'a Types,
    /// Each with the number of its parts.
    layouts: FxHashMap<Kind, (ir::Type, u32)>,
    passed: FxHashMap<Kind, ir::Type>,
    /// By type and offset, what [`Self::classify`] found.
    classes: FxHashMap<(Kind, u64), Classes>,
}

impl<'a> IrLayouts<'a> {
    pub fn new(types: &'a Types) -> Self {
        IrLayouts {
            types,
            layouts: FxHashMap::default(),
            passed: FxHashMap::default(),
            classes: FxHashMap::default(),
        }
    }

    pub fn scalar(&self, ty: Type, pos: Pos) -> Result<Scalar> {
        match (self.types.unsupported(ty), self.types.scalar(ty)) {
            (Some(feature), _) => Err(Fault::unsupported(pos, feature)),
            (_, Some(scalar)) => Ok(scalar),
            _ => fail!(pos, "expected a number or a pointer"),
        }
    }

    /// The alignment of a whole object. Programs count on buffers being aligned as gcc aligns them.
    pub fn object_align(&self, object: &Object) -> u32 {
        let size = self.types.size(object.ty).unwrap_or(16);
        // The items of a section are walked as an array, and common storage may turn out to be another compiler's.
        let is_exact =
            object.linking.section.is_some() || object.linking.exposure.precedence == ir::Precedence::Common;
        let is_buffer = !object.ty.is_scalar() && object.storage != Storage::StringLiteral && !is_exact;
        let generous = if is_buffer { 1 << size.clamp(1, 16).ilog2() } else { 1 };
        let own = self.types.scalar(object.ty).map_or(1, Scalar::size);
        object.align.max(self.types.align(object.ty)).max(generous).max(own)
    }

    /// A type of the same size, with as much of the structure as the IR can say.
    pub fn layout(&mut self, ty: Type) -> ir::Type {
        self.counted_layout(ty).0
    }

    fn counted_layout(&mut self, ty: Type) -> (ir::Type, u32) {
        if let Some(known) = self.layouts.get(&ty.kind) {
            return known.clone();
        }
        let structured = ensure_stack(|| self.structured_layout(ty)).filter(|&(_, parts)| parts <= MAX_PARTS);
        let found = structured.unwrap_or_else(|| match self.types.scalar(ty) {
            Some(scalar) => (scalar.to_ir(), 2),
            None => (ir::Type::array(ir::Type::U8, self.types.size(ty).unwrap_or(0)), 2),
        });
        self.layouts.insert(ty.kind, found.clone());
        found
    }

    fn structured_layout(&mut self, ty: Type) -> Option<(ir::Type, u32)> {
        let types = self.types;
        if types.is_variable(ty) {
            return Some((Scalar::DataPointer.to_ir(), 2));
        } else if let Some(pointee) = types.pointee(ty).filter(|&pointee| types.scalar(pointee).is_some()) {
            let (pointee, parts) = self.counted_layout(pointee);
            return Some((ir::Type::ptr(pointee), parts + 1));
        } else if let Some((element, _)) = types.array(ty) {
            let length = types.size(ty).unwrap_or(0).checked_div(types.size(element)?)?;
            let (element, parts) = self.counted_layout(element);
            return Some((ir::Type::array(element, length), parts + 1));
        }
        let body = types.body(ty).filter(|body| body.members.iter().all(|member| member.bits.is_none()))?;
        let (fields, parts): (Vec<_>, Vec<_>) =
            body.members.iter().map(|it| self.counted_layout(it.ty)).unzip();
        let layout = ir::Type::structure(fields);
        let has_offsets =
            layout.fields()?.offsets().iter().eq(body.members.iter().map(|member| &member.offset));
        let parts = parts.into_iter().fold(1, u32::saturating_add);
        (has_offsets && layout.layout()?.size == body.size).then_some((layout, parts))
    }

    /// The type of an argument or result.
    pub fn value_type(&mut self, ty: Type, pos: Pos) -> Result<tacky::Type> {
        if !ty.is_record() {
            return self.scalar(ty, pos).map(tacky::Type::Scalar);
        }
        let Some(body) = self.types.body(ty) else { fail!(pos, "cannot pass a value of an incomplete type") };
        if !self.passed.contains_key(&ty.kind) {
            let passed = self.passing(ty, pos)?.stand_in(body.size, body.align);
            self.passed.insert(ty.kind, passed);
        }
        Ok(tacky::Type::Aggregate(self.passed[&ty.kind].clone()))
    }

    pub fn passing(&mut self, ty: Type, pos: Pos) -> Result<Passing> {
        if self.types.size(ty).is_none_or(|size| size > 16) {
            return Ok(Passing::Memory);
        }
        self.classify(ty, 0, pos).map(Classes::passing)
    }

    fn classify(&mut self, ty: Type, offset: u64, pos: Pos) -> Result<Classes> {
        if let Some(&known) = self.classes.get(&(ty.kind, offset)) {
            return Ok(known);
        }
        let (types, size) = (self.types, self.types.size(ty).unwrap_or(0));
        let mut classes = Classes::default();
        if size == 0 {
            return Ok(classes);
        } else if let Some((element, _)) = types.array(ty) {
            for start in (0..size).step_by(types.size(element).unwrap_or(1) as usize) {
                classes = classes.merge(ensure_stack(|| self.classify(element, offset + start, pos))?);
            }
        } else if let Some(body) = types.body(ty) {
            for member in &body.members {
                let start = offset + member.offset;
                classes = classes.merge(match member.bits {
                    Some(bits) => Classes::of_bits(start..start + bits.span()),
                    None => ensure_stack(|| self.classify(member.ty, start, pos))?,
                });
            }
            let unnamed = body.unnamed_bytes.iter().map(|bytes| offset + bytes.start..offset + bytes.end);
            classes = unnamed.map(Classes::of_bits).fold(classes, Classes::merge).cleaned_up();
        } else {
            classes = Classes::of_scalar(self.scalar(ty, pos)?, offset);
        }
        self.classes.insert((ty.kind, offset), classes);
        Ok(classes)
    }
}
