//! From a program to a module: types first, then declarations, globals, variables and bodies.

mod body;
mod calls;
mod choices;
mod constants;
mod context;
mod describe;
mod error;
mod expressions;
mod intrinsics;
mod labels;
mod memory;
mod named;
mod operators;
mod origins;
mod statements;
mod storage;
mod types;

use rustc_hash::FxHashSet;

pub use self::error::{LowerError, LowerErrorKind};

use self::body::Body;
use self::context::{Binding, Context};
use self::error::{Fallible, LowerErrorKind as Kind};
use super::ast::{At, Attributes, Function, Global, Name, Program};
use super::node::with_stack;
use crate::verify::{TypeChecker, verify_items};
use crate::{Linkage, Module, ModuleBuilder, Target, Type};

/// Translates a program to IR, folding and dropping nothing. The module that it gives always verifies.
///
/// Each part of the module has the position of its JSON node. Set [`crate::Sources::input`] to name the file.
pub fn lower(program: &Program, target: Target) -> Result<Module, LowerError> {
    let mut module = ModuleBuilder::new(target.name(), target.data_layout());
    let Program { loads_whole_arrays, native, .. } = *program;
    if native {
        module.enable_native_extension();
    }
    let cx = Context {
        loads_whole_arrays: loads_whole_arrays && !native,
        native,
        checker: TypeChecker::new(native),
        ..Context::default()
    };
    with_stack(|| Lowering { cx, module }.run(program)).map_err(|error| *error)
}

struct Lowering<'a> {
    cx: Context<'a>,
    module: ModuleBuilder,
}

impl<'a> Lowering<'a> {
    fn run(mut self, program: &'a Program) -> Fallible<Module> {
        self.cx.define_types(&program.types)?;
        self.declare_functions(program)?;
        program.attributes.iter().try_for_each(|attributes| self.attributes(attributes))?;
        for global in &program.globals {
            self.global(global)?;
        }
        self.cx.define_variables(&mut self.module, &program.variables)?;
        for function in &program.functions {
            Body::lower(&mut self.cx, &mut self.module, function)?;
        }
        let mut module = self.module.finish();
        // The builder has limits of its own, on the size of types.
        if let Some(misuse) = module.misuse.take() {
            return Err(self.cx.fault(At(misuse.location.position), misuse.kind));
        }
        self.cx.origins.replace_provisional_ids(&mut module);
        // The rules for storage and linking are the verifier's.
        if let Some(Err(error)) = program.native.then(|| verify_items(&module)) {
            return Err(self.cx.fault(At(error.location.position), error.kind));
        }
        Ok(module)
    }

    fn declare_functions(&mut self, program: &'a Program) -> Fallible<()> {
        let mut defined = FxHashSet::default();
        for function in &program.functions {
            if !defined.insert(&function.name) {
                return Err(self.cx.fault(function.at, Kind::DuplicateFunction(function.name.clone())));
            }
            if let Some(parameter) = types::repeated_member(&function.parameters) {
                return Err(self.cx.fault(parameter.at, Kind::DuplicateParameter(parameter.name.clone())));
            }
        }
        for declared in &program.declarations {
            let pointer = self.cx.function_pointer(&declared.signature, declared.at)?;
            self.declare(&declared.name, pointer, (declared.linkage, &declared.link_name), declared.at)?;
        }
        for Function { name, parameters, return_type, convention, linkage, link_name, at, .. } in
            &program.functions
        {
            let params = parameters.iter().map(|parameter| &parameter.ty);
            // A body is variadic if its prototype says so.
            let is_variadic = self
                .cx
                .functions
                .get(&**name)
                .and_then(|(_, ty)| ty.signature())
                .is_some_and(|it| it.variadic);
            let pointer =
                self.cx.function_pointer_of(params, return_type, (*convention, is_variadic), *at)?;
            self.declare(name, pointer, (*linkage, link_name), *at)?;
        }
        let mut internal =
            program.declarations.iter().filter(|declared| declared.linkage == Linkage::Internal);
        match internal.find(|declared| !defined.contains(&declared.name)) {
            Some(declared) => Err(self.cx.fault(declared.at, Kind::MissingDefinition(declared.name.clone()))),
            None => Ok(()),
        }
    }

    fn declare(
        &mut self,
        name: &'a str,
        pointer: Type,
        (linkage, link_name): (Linkage, &Option<Name>),
        at: At,
    ) -> Fallible<()> {
        let signature = self.cx.signature(&pointer, at)?.clone();
        self.module.set_location(self.cx.location(at));
        let id =
            self.module.declare_function(name, signature, linkage, link_name.as_deref().map(String::from));
        let id = id.map_err(|cause| self.cx.fault(at, cause))?;
        self.cx.functions.insert(name, (id, pointer));
        Ok(())
    }

    fn attributes(&mut self, attributes: &'a Attributes) -> Fallible<()> {
        let Attributes { function, linking, at, .. } = attributes;
        self.cx.require_native("an attribute", *at)?;
        self.module.set_linking(self.cx.function(function, *at)?.0, linking.clone());
        match self.cx.attributes.insert(function, attributes) {
            Some(_) => Err(self.cx.fault(*at, Kind::DuplicateAttributes(function.clone()))),
            None => Ok(()),
        }
    }

    fn global(&mut self, Global { name, ty, init, at }: &'a Global) -> Fallible<()> {
        if self.cx.scope.get(&**name).is_some() {
            return Err(self.cx.fault(*at, Kind::DuplicateGlobal(name.clone())));
        }
        let computed = constants::compute(&mut self.cx, &mut self.module, (ty, init), *at)?;
        self.module.set_location(computed.location);
        let id = self.module.add_global(&**name, computed.tree).map_err(|cause| self.cx.fault(*at, cause))?;
        self.cx.scope.insert(name, Binding::Global(id, computed.value.into()));
        Ok(())
    }
}
