//! Declarations: scope, linkage and definitions.

use super::declarator::Declared;
use super::tree::*;
use super::types::{Kind, Length, Type};
use super::{Checker, Meaning};
use crate::error::{Fault, Result, fail};
use crate::parse::ast::{self, BaseType, Identifier, StorageClass};

impl Checker<'_> {
    /// Adds to `out` what must run when the declaration is reached.
    pub(super) fn declaration(
        &mut self,
        declaration: &ast::Declaration,
        out: &mut Vec<Statement>,
    ) -> Result<()> {
        let (id, declarators) = match declaration {
            ast::Declaration::Names(specifiers, declarators) => (*specifiers, declarators),
            ast::Declaration::Function(definition) => return self.function_definition(definition),
            ast::Declaration::NestedFunction(pos) => {
                return Err(Fault::unsupported(*pos, "nested functions"));
            }
            ast::Declaration::StaticAssert(condition, message) => {
                return self.static_assertion(*condition, message);
            }
        };
        let specifiers = &self.ast.specifiers[id];
        if let (BaseType::Inferred, [(declarator, Some(initializer))]) = (&specifiers.base, &declarators[..])
            && let (ast::Initializer::Expr(value), Some(name)) =
                (&self.ast.initializers[*initializer], declarator.name)
            && declarator.derivations.is_empty()
            && specifiers.storage.is_none()
            && !self.names.at_file_scope()
        {
            return self.inferred(Identifier { name, pos: declarator.pos }, specifiers, *value, out);
        }
        let first_length = self.lengths.len();
        let base = self.specified(id, declarators.is_empty())?;
        for (declarator, initializer) in declarators {
            let mut declared = self.declared(&base, declarator)?;
            if specifiers.is_constexpr && initializer.is_none() {
                fail!(declarator.pos, "`constexpr` needs a variable with an initialiser");
            }
            declared.ty.qualifiers.is_const |= specifiers.is_constexpr;
            self.run_lengths(first_length, out);
            let Some(name) = declarator.name else { continue };
            let identifier = Identifier { name, pos: declarator.pos };
            if initializer.is_some()
                && (declared.ty.is_function() || specifiers.storage == Some(StorageClass::Typedef))
            {
                fail!(declarator.pos, "only a variable can have an initialiser");
            }
            let lasts = match specifiers.storage {
                None => self.names.at_file_scope(),
                Some(class) => matches!(class, StorageClass::Static | StorageClass::Extern),
            };
            if specifiers.is_thread_local && (!lasts || declared.ty.is_function()) {
                fail!(declarator.pos, "only a global or `static` variable can be thread-local");
            }
            match specifiers.storage {
                Some(StorageClass::Typedef) => self.typedef(identifier, &declared)?,
                _ if declared.ty.is_function() => {
                    _ = self.declare_linked(identifier, specifiers, &declared)?
                }
                storage if storage == Some(StorageClass::Extern) || self.names.at_file_scope() => {
                    self.linked_variable(identifier, specifiers, &declared, *initializer)?
                }
                _ => self.local_variable(identifier, specifiers, &declared, *initializer, out)?,
            }
        }
        self.run_lengths(first_length, out);
        Ok(())
    }

    /// Moves the pending assignments of array lengths, from `first` on, into statements.
    pub(super) fn run_lengths(&mut self, first: usize, out: &mut Vec<Statement>) {
        let exprs = &self.unit.exprs;
        out.extend(
            self.lengths
                .drain(first..)
                .map(|id| Statement { kind: StatementKind::Expr(id), pos: exprs[id].pos }),
        );
    }

    pub(super) fn static_assertion(&mut self, condition: ast::ExprId, message: &str) -> Result<()> {
        if self.integer_constant(condition, "a static assertion")?.is_zero() {
            fail!(self.ast.exprs[condition].pos, "static assertion failed: {message:?}");
        }
        Ok(())
    }

    /// Gives a meaning to a name that the innermost scope must not have yet.
    pub(super) fn bind_new(&mut self, Identifier { name, pos }: Identifier, meaning: Meaning) -> Result<()> {
        match (self.names.get_here(name), meaning) {
            (None, _) => {}
            (Some(Meaning::Object(old)), Meaning::Object(new)) if old == new => {}
            (Some(Meaning::Typedef(old)), Meaning::Typedef(new))
                if self.unit.types.composite(old, new).is_some() => {}
            _ => fail!(pos, "`{}` is already declared in this scope", self.ast.names[name]),
        }
        self.names.bind(name, meaning);
        Ok(())
    }

    fn typedef(&mut self, identifier: Identifier, declared: &Declared) -> Result<()> {
        if let Kind::Record(id) = declared.ty.kind {
            self.unit.types.records[id].is_transparent |= declared.attrs.is_transparent;
        }
        self.bind_new(identifier, Meaning::Typedef(declared.aligned_type()))
    }

    fn apply_attrs(&mut self, id: ObjectId, declared: &Declared) {
        let (object, attrs) = (&mut self.unit.objects[id], &declared.attrs);
        object.align = object.align.max(attrs.align.unwrap_or(1));
        object.unsupported = object.unsupported.or(attrs.unsupported_object);
        object.attributes.merge(&attrs.of_symbol);
        object.zero_unset |= attrs.zero_unset;
        object.never_returns |= attrs.never_returns;
        object.inlining = object.inlining.max(attrs.inlining);
        if let Some(symbol) = &attrs.symbol {
            object.symbol = Some(symbol.as_str().into());
        }
    }

    /// Declares a function, or a variable with linkage, and joins it with earlier declarations.
    pub(super) fn declare_linked(
        &mut self,
        identifier: Identifier,
        specifiers: &ast::Specifiers,
        declared: &Declared,
    ) -> Result<ObjectId> {
        let (Identifier { name, pos }, ty) = (identifier, declared.ty);
        let spelling = &self.ast.names[name];
        let visible = match self.names.get(name) {
            Some(Meaning::Object(id)) => Some(self.unit.objects[id].storage).filter(|it| it.has_linkage()),
            _ => None,
        };
        let storage = match specifiers.storage {
            Some(StorageClass::Static) if self.names.at_file_scope() => Storage::Internal,
            None if !ty.is_function() => Storage::External,
            None | Some(StorageClass::Extern) => visible.unwrap_or(Storage::External),
            Some(_) => fail!(pos, "`{spelling}` cannot have this storage class here"),
        };
        if ty.is_void() {
            self.ast.dialect.extension(pos, || "a variable cannot have the type `void`")?;
        } else if self.unit.types.is_variable(ty) {
            fail!(pos, "a variable-length array cannot have linkage");
        }
        let is_gnu_inline =
            specifiers.is_inline && (declared.attrs.is_gnu_inline || self.ast.dialect.symbols.gnu89_inline);
        let is_inline_only =
            specifiers.is_inline && (specifiers.storage == Some(StorageClass::Extern)) == is_gnu_inline;
        let fits_implicit = self
            .unit
            .types
            .signature(ty)
            .is_some_and(|it| it.result.is_void() || it.result.kind == Type::INT.kind);
        let id = match self.linked.get(&name) {
            Some(&id)
                if !matches!(self.unit.objects[id].definition, Definition::Implicit) || !fits_implicit =>
            {
                let earlier = self.unit.objects[id].ty;
                let Some(merged) = self.unit.types.composite(earlier, ty) else {
                    fail!(
                        pos,
                        "`{spelling}` is declared as {} and, earlier, as {}",
                        self.show(ty),
                        self.show(earlier)
                    );
                };
                let object = &mut self.unit.objects[id];
                if object.storage != storage {
                    fail!(pos, "`{spelling}` is declared both with and without `static`");
                }
                if object.is_thread_local != specifiers.is_thread_local {
                    fail!(pos, "`{spelling}` is declared both with and without `_Thread_local`");
                }
                object.ty = merged;
                if is_gnu_inline && !object.is_gnu_inline {
                    // A definition that is not `inline` stays one.
                    object.is_inline_only = is_inline_only && !object.is_defined();
                } else if is_gnu_inline || !object.is_gnu_inline && self.names.at_file_scope() {
                    object.is_inline_only &= is_inline_only;
                }
                id
            }
            implicit => {
                let id = implicit.copied().unwrap_or_else(|| self.add_object(Some(name), ty, storage, pos));
                let object = &mut self.unit.objects[id];
                (object.ty, object.storage, object.definition) = (ty, storage, Definition::Absent);
                object.is_inline_only = is_inline_only;
                object.is_thread_local = specifiers.is_thread_local;
                self.linked.insert(name, id);
                id
            }
        };
        self.apply_attrs(id, declared);
        let object = &mut self.unit.objects[id];
        object.is_gnu_inline |= is_gnu_inline;
        object.attributes.visibility =
            object.attributes.visibility.or(self.ast.symbol_pragmas.visibility_at(pos));
        self.bind_new(identifier, Meaning::Object(id))?;
        Ok(id)
    }

    fn linked_variable(
        &mut self,
        identifier: Identifier,
        specifiers: &ast::Specifiers,
        declared: &Declared,
        initializer: Option<ast::InitializerId>,
    ) -> Result<()> {
        let id = self.declare_linked(identifier, specifiers, declared)?;
        let (object, pos) = (&mut self.unit.objects[id], identifier.pos);
        match (initializer, &object.definition) {
            (Some(_), _) if !self.names.at_file_scope() => {
                fail!(pos, "an `extern` declaration in a block cannot have an initialiser")
            }
            (Some(_), Definition::Data(_)) => {
                fail!(pos, "`{}` is defined twice", self.ast.names[identifier.name])
            }
            (Some(initializer), _) => {
                object.pos = pos;
                let initializer = self.initializer(id, initializer)?;
                self.define_statically(id, &initializer)?;
            }
            (None, Definition::Absent) if specifiers.storage != Some(StorageClass::Extern) => {
                (object.pos, object.definition) = (pos, Definition::Tentative)
            }
            _ => {}
        }
        Ok(())
    }

    fn local_variable(
        &mut self,
        identifier: Identifier,
        specifiers: &ast::Specifiers,
        declared: &Declared,
        initializer: Option<ast::InitializerId>,
        out: &mut Vec<Statement>,
    ) -> Result<()> {
        let (ty, pos) = (declared.ty, identifier.pos);
        let storage = match specifiers.storage {
            Some(StorageClass::Static) => Storage::Unlinked,
            Some(StorageClass::Register) => Storage::Register,
            _ => Storage::Automatic,
        };
        let id = self.add_object(Some(identifier.name), ty, storage, pos);
        self.unit.objects[id].is_thread_local = specifiers.is_thread_local;
        self.apply_attrs(id, declared);
        self.bind_new(identifier, Meaning::Object(id))?;
        let initializer = initializer.map(|initializer| self.initializer(id, initializer)).transpose()?;
        self.require_complete(id)?;
        let kind = match (storage.is_static(), self.unit.types.is_variable(ty)) {
            (true, true) => fail!(pos, "a variable-length array cannot be `static`"),
            (true, false) => return self.define_statically(id, &initializer.unwrap_or_default()),
            (false, false) => StatementKind::Declare(id, initializer),
            (false, true) => {
                self.context(pos)?.cleanups += 1;
                StatementKind::Allocate(id, self.size_of(ty, pos)?)
            }
        };
        out.push(Statement { kind, pos });
        if let Some(function) = declared.attrs.cleanup {
            let variable = self.object(id, pos);
            let (function, address) = (self.value(function)?, self.address_of(variable, pos)?);
            out.push(Statement {
                kind: StatementKind::Cleanup(self.apply_function(function, vec![address], pos)?),
                pos,
            });
            self.context(pos)?.cleanups += 1;
        }
        Ok(())
    }

    /// `__auto_type name = value;`
    fn inferred(
        &mut self,
        identifier: Identifier,
        specifiers: &ast::Specifiers,
        value: ast::ExprId,
        out: &mut Vec<Statement>,
    ) -> Result<()> {
        let value = self.value(value)?;
        let ty = self.type_of(value).unqualified().qualified(specifiers.qualifiers);
        let id = self.add_object(Some(identifier.name), ty, Storage::Automatic, identifier.pos);
        self.require_complete(id)?;
        let writes = vec![Write { offset: 0, ty, bits: None, content: Content::Value(value) }];
        let kind = StatementKind::Declare(id, Some(Initializer { writes, has_gaps: false }));
        out.push(Statement { kind, pos: identifier.pos });
        self.bind_new(identifier, Meaning::Object(id))
    }

    pub(super) fn require_complete(&self, id: ObjectId) -> Result<()> {
        let Object { name, ty, pos, .. } = &self.unit.objects[id];
        if self.unit.types.is_complete(*ty) {
            return Ok(());
        }
        let subject = name.as_ref().map_or("this object".into(), |name| format!("`{name}`"));
        Err(Fault::new(*pos, format!("{subject} has the incomplete type {}", self.show(*ty))))
    }

    /// At the end of a unit, an array that still has no length gets one element.
    pub(super) fn complete_tentative_definitions(&mut self) -> Result<()> {
        for id in self.unit.objects.ids() {
            let Object { ty, definition: Definition::Tentative, .. } = self.unit.objects[id] else {
                continue;
            };
            if let Some((element, Length::Unknown)) = self.unit.types.array(ty) {
                self.unit.objects[id].ty = self.unit.types.array_of(element, Length::Known(1));
            }
            self.require_complete(id)?;
        }
        Ok(())
    }
}
