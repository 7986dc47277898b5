//! The variables and texts of a native program, and what they hold at first.

use super::constants;
use super::context::{Binding, Context};
use super::error::{Fallible, LowerErrorKind as Kind};
use super::operators;
use crate::lower_ast::ast::{At, Expr, ExprKind, Variable};
use crate::lower_ast::node::with_stack;
use crate::lower_ast::well_formed::bytes_value;
use crate::{
    Description, Initializer, ModuleBuilder, Piece, SourceType, StorageDeclaration, StorageId, Type,
};

impl<'a> Context<'a> {
    /// All are declared before any gets its value, which may point to a later one.
    pub fn define_variables(
        &mut self,
        module: &mut ModuleBuilder,
        variables: &'a [Variable],
    ) -> Fallible<()> {
        let ids = variables
            .iter()
            .map(|variable| self.declare_variable(module, variable))
            .collect::<Fallible<Vec<_>>>()?;
        for (variable, id) in variables.iter().zip(ids) {
            let Some(init) = &variable.init else { continue };
            let (ty, mut image) = (self.ty(&variable.ty)?, Image { cx: self, module, pieces: Vec::new() });
            image.write(init, &ty, 0)?;
            let pieces = image.finish();
            module.set_initializer(id, Initializer::Image(pieces));
        }
        Ok(())
    }

    fn declare_variable(
        &mut self,
        module: &mut ModuleBuilder,
        variable: &'a Variable,
    ) -> Fallible<StorageId> {
        let Variable { name, readonly, thread_local, imported, at, .. } = variable;
        self.require_native("a variable of the program", *at)?;
        if self.scope.get(&**name).is_some() {
            return Err(self.fault(*at, Kind::DuplicateGlobal(name.clone())));
        } else if *imported && variable.init.is_some() {
            return Err(self.fault(*at, Kind::ImportWithInitialiser));
        }
        let ty = self.ty(&variable.ty)?;
        let initializer = if *imported { Initializer::Imported } else { Initializer::Image(Vec::new()) };
        let plain = StorageDeclaration::new(&**name, ty.clone(), initializer);
        module.set_location(self.location(*at));
        let id = module.declare_storage(StorageDeclaration {
            align: variable
                .align
                .filter(|align| *align > plain.align || !align.is_power_of_two())
                .unwrap_or(plain.align),
            readonly: *readonly,
            thread_local: *thread_local,
            linkage: variable.linkage(),
            link_name: variable.link_name.as_deref().map(String::from),
            linking: variable.linking.clone(),
            ..plain
        });
        let id = id.map_err(|cause| self.fault(*at, cause))?;
        let ty = self
            .describe(module, &variable.ty)
            .unwrap_or_else(|| module.add_source_type(SourceType::Plain(ty)));
        module.describe_storage(id, Description { name: String::from(&**name), ty, owner: None });
        self.scope.insert(name, Binding::Storage(id));
        Ok(id)
    }

    /// The storage of a `Text` or `Bytes`. Equal ones share it.
    pub fn text(&mut self, module: &mut ModuleBuilder, expr: &Expr) -> Fallible<StorageId> {
        let bytes = match &expr.kind {
            ExprKind::Text(text) => text.as_bytes().to_vec(),
            ExprKind::Bytes(digits) => bytes_value(digits).map_err(|cause| self.fault(expr.at, cause))?,
            _ => Vec::new(),
        };
        if let Some(&known) = self.texts.get(&bytes) {
            return Ok(known);
        }
        let mut name = format!("text.{}", self.texts.len());
        while self.scope.get(&*name).is_some() {
            name.push('_');
        }
        let pieces = (!bytes.is_empty()).then(|| (0, Piece::Bytes(bytes.clone()))).into_iter().collect();
        let ty = Type::array(Type::U8, bytes.len() as u64 + 1);
        module.set_location(self.location(expr.at));
        let id = module.declare_storage(StorageDeclaration {
            readonly: true,
            ..StorageDeclaration::new(name, ty, Initializer::Image(pieces))
        });
        let id = id.map_err(|cause| self.fault(expr.at, cause))?;
        self.texts.insert(bytes, id);
        Ok(id)
    }
}

/// An initial value that is being written.
struct Image<'a, 'c> {
    cx: &'c mut Context<'a>,
    module: &'c mut ModuleBuilder,
    pieces: Vec<(u64, Piece)>,
}

/// A fixed pointer, which is null without a piece.
struct Address {
    piece: Option<Piece>,
    ty: Type,
}

impl Address {
    fn moved(self, bytes: u64, ty: Type) -> Option<Address> {
        let Some(Piece::Address(id, offset)) = self.piece else { return None };
        Some(Address { piece: Some(Piece::Address(id, offset.wrapping_add(bytes))), ty })
    }
}

impl<'a> Image<'a, '_> {
    fn finish(mut self) -> Vec<(u64, Piece)> {
        self.pieces.sort_by_key(|(offset, _)| *offset);
        self.pieces.dedup_by(|(offset, next), (start, piece)| match (piece, next) {
            (Piece::Bytes(bytes), Piece::Bytes(more)) if *start + bytes.len() as u64 == *offset => {
                bytes.append(more);
                true
            }
            _ => false,
        });
        self.pieces
    }

    /// Applies `lower` to an expression, inside the `Located` wrappers that it has.
    fn unwrapped<T>(
        &mut self,
        expr: &'a Expr,
        lower: &dyn Fn(&mut Self, &'a Expr) -> Fallible<T>,
    ) -> Fallible<T> {
        self.cx.descend(expr)?;
        let outer = self.cx.wrapper;
        let lowered = with_stack(|| {
            let ExprKind::Located { annotation, expression } = &expr.kind else { return lower(self, expr) };
            let wrapper = self.cx.begin_wrapper(annotation, expr.at)?;
            self.cx.origins.record(wrapper, self.module);
            self.cx.wrapper = Some(wrapper);
            self.unwrapped(expression, lower)
        })?;
        (self.cx.wrapper, self.cx.depth.nodes) = (outer, self.cx.depth.nodes - 1);
        Ok(lowered)
    }

    fn write(&mut self, expr: &'a Expr, ty: &Type, offset: u64) -> Fallible<()> {
        let found = if ty.is_aggregate() {
            self.unwrapped(expr, &|image, bare| image.aggregate(bare, ty, offset))?
        } else if ty.is_pointer() {
            let Address { piece, ty } = self.address(expr)?;
            self.pieces.extend(piece.map(|piece| (offset, piece)));
            ty
        } else {
            let value = constants::value(self.cx, self.module, expr)?;
            let size = self.cx.layout(value.ty(), expr.at)?.size as usize;
            self.pieces.push((offset, Piece::Bytes(value.bits().to_le_bytes()[..size].into())));
            value.ty().clone()
        };
        self.cx.expect_type("the initialiser", expr, ty, &found)
    }

    /// Gives the literal's type. One that is not `expected` is not written.
    fn aggregate(&mut self, expr: &'a Expr, expected: &Type, offset: u64) -> Fallible<Type> {
        match &expr.kind {
            ExprKind::Struct { ty, fields } => {
                let record = self.cx.record("the type of a `Struct` literal", ty)?;
                let positions = self.cx.literal_positions(&record, fields, expr.at)?;
                for (field, position) in fields.iter().zip(positions).filter(|_| record.ty == *expected) {
                    let ty = self.cx.ty(&record.members[position].ty)?;
                    self.write(&field.value, &ty, offset + record.offset(position))?;
                }
                Ok(record.ty)
            }
            ExprKind::Array { ty, elements } => {
                let (array, element) = self.cx.array_of(ty, elements.len(), expr.at)?;
                let stride = self.cx.layout(&element, ty.at)?.size;
                for (index, value) in (0..).zip(elements).filter(|_| array == *expected) {
                    self.write(value, &element, offset + index * stride)?;
                }
                Ok(array)
            }
            _ => Err(self.cx.fault(expr.at, Kind::NonConstInitialiser)),
        }
    }

    fn address(&mut self, expr: &'a Expr) -> Fallible<Address> {
        self.unwrapped(expr, &|image, expr| {
            let found = match &expr.kind {
                ExprKind::Null(ty) => Some(Address { piece: None, ty: image.cx.pointer_type(ty)? }),
                ExprKind::NullFunction(signature) => {
                    Some(Address { piece: None, ty: image.cx.function_pointer(signature, expr.at)? })
                }
                ExprKind::Text(_) | ExprKind::Bytes(_) => Some(Address {
                    piece: Some(Piece::Address(image.cx.text(image.module, expr)?, 0)),
                    ty: Type::ptr(Type::U8),
                }),
                ExprKind::FunctionRef(name) => {
                    let (id, ty) = image.cx.function(name, expr.at)?;
                    Some(Address { piece: Some(Piece::Function(id)), ty })
                }
                ExprKind::AddressOf(place) => Some(image.place(place)?),
                ExprKind::Cast { value, ty, kind } => {
                    let (from, to) = (image.address(value)?, image.cx.pointer_type(ty)?);
                    operators::conversion(*kind, &from.ty, &to)
                        .map_err(|cause| image.cx.fault(expr.at, cause))?;
                    Some(Address { ty: to, ..from })
                }
                ExprKind::PointerOffset { base, index } => {
                    let base = image.address(base)?;
                    let (ty, pointee) = (base.ty.clone(), base.ty.pointee().cloned().unwrap_or(Type::Void));
                    base.moved(image.step(index, &pointee, expr.at)?, ty)
                }
                _ => None,
            };
            found.ok_or_else(|| image.cx.fault(expr.at, Kind::NonConstInitialiser))
        })
    }

    /// The address of a place.
    fn place(&mut self, expr: &'a Expr) -> Fallible<Address> {
        self.unwrapped(expr, &|image, expr| {
            let found = match &expr.kind {
                ExprKind::Var(name) if let Binding::Storage(id) = *image.cx.variable(name, expr.at)? => {
                    let ty = Type::ptr(image.module.as_module().storage[id].ty.clone());
                    Some(Address { piece: Some(Piece::Address(id, 0)), ty })
                }
                ExprKind::Field { base, layout, name } => {
                    let (record, address) =
                        (image.cx.record("the layout of `Field`", layout)?, image.place(base)?);
                    image.cx.expect_type(
                        "the base of `Field`",
                        base,
                        &record.ty,
                        address.ty.pointee().unwrap_or(&Type::Void),
                    )?;
                    let position = image.cx.member(&record, name, expr.at)?;
                    address
                        .moved(record.offset(position), Type::ptr(image.cx.ty(&record.members[position].ty)?))
                }
                ExprKind::Index { base, index } => match image.place(base)? {
                    address if let Some(Type::Array(element, _)) = address.ty.pointee().cloned() => {
                        address.moved(image.step(index, &element, expr.at)?, Type::Ptr(element))
                    }
                    _ => None,
                },
                _ => None,
            };
            found.ok_or_else(|| image.cx.fault(expr.at, Kind::NonConstInitialiser))
        })
    }

    /// The bytes of so many elements.
    fn step(&mut self, index: &'a Expr, element: &Type, at: At) -> Fallible<u64> {
        let value = constants::value(self.cx, self.module, index)?;
        let count =
            value.ty().is_integer().then(|| crate::fold::convert(&value, &Type::I64, true).ok()).flatten();
        let size = i64::try_from(self.cx.layout(element, at)?.size).ok();
        let bytes = count.zip(size).and_then(|(count, size)| (count.signed_bits() as i64).checked_mul(size));
        bytes.map(i64::cast_unsigned).ok_or_else(|| self.cx.fault(index.at, Kind::NonConstInitialiser))
    }
}
