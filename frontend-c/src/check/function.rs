//! Function definitions and their labels.

use ir::{Id, Table};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarator::{Declared, Parameters};
use super::statement::Cases;
use super::tree::*;
use super::types::{Basic, Length, Signature, Type};
use super::{Checker, Meaning};
use crate::Pos;
use crate::dialect::Standard;
use crate::error::{Fault, Result, fail};
use crate::lex::Name;
use crate::parse::ast::{self, Derivation, Identifier, StorageClass};

/// What the statements of a function need to know of it.
pub(super) struct Context {
    pub name: Name,
    pub result: Type,
    pub is_variadic: bool,
    pub labels: Table<LabelId, Label>,
    named_labels: FxHashMap<Name, LabelId>,
    label_table: Option<ObjectId>,
    /// Each `goto`, with the number of cleanups there.
    pub jumps: Vec<(LabelId, usize, Pos)>,
    /// How many variables in scope need something done when it ends.
    pub cleanups: usize,
    pub break_target: Option<LabelId>,
    pub continue_target: Option<LabelId>,
    pub switches: Vec<Cases>,
}

impl Context {
    pub fn add_label(&mut self, name: Option<std::sync::Arc<str>>, pos: Pos) -> LabelId {
        let cleanups = name.is_none().then_some(self.cleanups);
        self.labels.push(Label { name, pos, cleanups, is_address_taken: false })
    }

    fn check_jumps(&self) -> Result<()> {
        for &(label, cleanups, pos) in &self.jumps {
            let label = &self.labels[label];
            match label.cleanups {
                None => fail!(pos, "there is no label `{}`", label.name.as_deref().unwrap_or_default()),
                Some(there) if there > cleanups => {
                    fail!(
                        pos,
                        "this jump enters the scope of a variable-length array or a `cleanup` variable"
                    )
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

impl Checker<'_> {
    pub(super) fn context(&mut self, pos: Pos) -> Result<&mut Context> {
        self.function.as_mut().ok_or_else(|| Fault::new(pos, "this is allowed only inside a function"))
    }

    pub(super) fn named_label(&mut self, Identifier { name, pos }: Identifier) -> Result<LabelId> {
        let (local, spelling) = (self.local_labels.get(name), &self.ast.names[name]);
        let context = self.context(pos)?;
        Ok(local.or(context.named_labels.get(&name).copied()).unwrap_or_else(|| {
            let label = context.add_label(Some(spelling.clone()), pos);
            context.named_labels.insert(name, label);
            label
        }))
    }

    /// The start of an array with one byte for each label of the function. `&&label` points to its byte, so
    /// it can be stored, moved and subtracted like any other pointer.
    pub(super) fn label_table(&mut self, pos: Pos) -> Result<ExprId> {
        let table = self.context(pos)?.label_table.unwrap_or_else(|| {
            let ty = self.unit.types.array_of(Basic::Char.into(), Length::Unknown);
            self.add_object(None, ty, Storage::Unlinked, pos)
        });
        self.context(pos)?.label_table = Some(table);
        let table = self.object(table, pos);
        self.decay(table)
    }

    pub(super) fn label_address(&mut self, name: Identifier, pos: Pos) -> Result<ExprId> {
        let label = self.named_label(name)?;
        let context = self.context(pos)?;
        context.labels[label].is_address_taken = true;
        context.jumps.push((label, usize::MAX, name.pos));
        let (table, index) = (self.label_table(pos)?, self.integer(label.raw().into(), Basic::Long, pos));
        let ty = self.unit.types.pointer_to(Type::VOID);
        Ok(self.add(ExprKind::Offset(table, index, 1), ty, pos))
    }

    pub(super) fn function_definition(&mut self, definition: &ast::FunctionDefinition) -> Result<()> {
        let (specifiers, declarator) = (&self.ast.specifiers[definition.specifiers], &definition.declarator);
        let (Some(name), pos) = (declarator.name, declarator.pos) else { return Ok(()) };
        let base = self.specified(definition.specifiers, false)?;
        let mut declared = self.declared(&base, declarator)?;
        let parameters = match declared.parameters.take() {
            Some(parameters) => parameters,
            None => self.scoped(|checker| checker.old_style_parameters(definition, &mut declared))?,
        };
        if specifiers.storage == Some(StorageClass::Typedef) {
            fail!(pos, "a typedef cannot have a body");
        }
        let was_inline = self.linked.get(&name).is_some_and(|&id| self.unit.objects[id].is_inline_only);
        let id = self.declare_linked(Identifier { name, pos }, specifiers, &declared)?;
        let object = &mut self.unit.objects[id];
        if specifiers.is_inline {
            object.inlining = object.inlining.max(ir::Inlining::Preferred);
        } else {
            object.is_inline_only = false;
        }
        let object = &self.unit.objects[id];
        if matches!(object.definition, Definition::Function(_))
            && (object.is_inline_only || !was_inline || specifiers.is_inline && !object.is_gnu_inline)
        {
            fail!(pos, "`{}` is defined twice", self.ast.names[name]);
        }
        // A prototype says how an old-style definition's arguments arrive.
        let signature = self.unit.types.signature(object.ty);
        let ty = if signature.is_some_and(|it| it.is_prototype) { object.ty } else { declared.ty };
        let Some(&Signature { result, parameters: ref passed, .. }) = self.unit.types.signature(ty) else {
            return Ok(());
        };
        if passed.len() != parameters.objects.len() {
            fail!(pos, "the parameters of `{}` do not match its prototype", self.ast.names[name]);
        } else if !result.is_void() && !self.unit.types.is_complete(result) {
            fail!(pos, "a function cannot return the incomplete type {}", self.show(result));
        }
        for (&parameter, &passed) in parameters.objects.iter().zip(&passed.clone()) {
            self.require_complete(parameter)?;
            let Object { ty, pos, ref name, .. } = self.unit.objects[parameter];
            if name.is_none() {
                self.ast.dialect.only_in(Standard::C23, pos, || "this parameter needs a name")?;
            }
            let converts =
                ty.is_arithmetic() && passed.is_arithmetic() || ty.is_pointer() && passed.is_pointer();
            if !converts && ty.kind != passed.kind {
                fail!(pos, "this parameter is {}, but is passed as {}", self.show(ty), self.show(passed));
            }
        }
        let first_object = self.unit.objects.len();
        self.function_body(id, ty, parameters, definition)?;
        self.note_pack_user(id, first_object);
        Ok(())
    }

    pub(super) fn function_body(
        &mut self,
        id: ObjectId,
        ty: Type,
        parameters: Parameters,
        definition: &ast::FunctionDefinition,
    ) -> Result<()> {
        let ast::Declarator { name, pos, .. } = definition.declarator;
        let Some((name, &Signature { result, is_variadic, .. })) = name.zip(self.unit.types.signature(ty))
        else {
            return Ok(());
        };
        self.function = Some(Context {
            name,
            result,
            is_variadic,
            labels: Table::default(),
            named_labels: FxHashMap::default(),
            label_table: None,
            jumps: Vec::new(),
            cleanups: 0,
            break_target: None,
            continue_target: None,
            switches: Vec::new(),
        });
        let first_expression = self.unit.exprs.len();
        let body = self.block(|checker, out| {
            parameters.names.iter().for_each(|&(name, meaning)| checker.names.bind(name, meaning));
            parameters.tags.iter().for_each(|&(name, tag)| checker.tags.bind(name, tag));
            checker.lengths.clone_from(&parameters.lengths);
            checker.run_lengths(0, out);
            checker.statements(&definition.body, out)
        })?;
        self.context(pos)?.check_jumps()?;
        let (labels, label_table) =
            self.function.take().map(|it| (it.labels, it.label_table)).unwrap_or_default();
        if let Some(table) = label_table {
            self.unit.objects[table].ty =
                self.unit.types.array_of(Basic::Char.into(), Length::Known(labels.len() as u64));
            self.define_statically(table, &Initializer::default())?;
        }
        let expressions = first_expression..self.unit.exprs.len();
        let function =
            Function { ty, expressions, parameters: parameters.objects, body, labels, end: definition.end };
        let object = &mut self.unit.objects[id];
        (object.pos, object.definition) = (pos, Definition::Function(Box::new(function)));
        Ok(())
    }

    /// Reads the parameters of a definition without a prototype, and adds their types to its own.
    fn old_style_parameters(
        &mut self,
        definition: &ast::FunctionDefinition,
        own: &mut Declared,
    ) -> Result<Parameters> {
        let Some(Derivation::OldStyle(listed)) = definition.declarator.derivations.first() else {
            return Ok(Parameters::default());
        };
        let names: FxHashSet<_> = listed.iter().map(|identifier| identifier.name).collect();
        if names.len() < listed.len() {
            fail!(definition.declarator.pos, "two parameters have the same name");
        }
        for declaration in &definition.parameter_declarations {
            let ast::Declaration::Names(specifiers, declarators) = declaration else { continue };
            let base = self.specified(*specifiers, false)?;
            for (declarator, initializer) in declarators {
                if initializer.is_some() || declarator.name.is_none_or(|name| !names.contains(&name)) {
                    fail!(declarator.pos, "this is not the declaration of a parameter");
                }
                let ty = self.declared(&base, declarator)?.ty;
                self.parameter(*specifiers, declarator, ty)?;
            }
        }
        let mut objects = Vec::new();
        for &identifier in listed {
            let object = match self.names.get_here(identifier.name) {
                Some(Meaning::Object(object)) => object,
                _ => {
                    self.ast.dialect.only_in(
                        Standard::C90,
                        identifier.pos,
                        || "this parameter needs a type",
                    )?;
                    self.add_object(Some(identifier.name), Type::INT, Storage::Automatic, identifier.pos)
                }
            };
            self.bind_new(identifier, Meaning::Object(object))?;
            objects.push(object);
        }
        let passed =
            objects.iter().map(|&object| self.unit.objects[object].ty.as_variadic_argument()).collect();
        let result = self.unit.types.signature(own.ty).map_or(Type::INT, |signature| signature.result);
        own.ty = self.unit.types.old_style_function(result, passed);
        let lengths = std::mem::take(&mut self.lengths);
        Ok(Parameters { objects, names: self.names.innermost(), tags: self.tags.innermost(), lengths })
    }
}
