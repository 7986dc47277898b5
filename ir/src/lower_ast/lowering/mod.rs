//! From a program to a module: declarations first, then globals, then bodies.

mod body;
mod constants;
mod context;
mod describe;
mod error;
mod expressions;
mod memory;
mod operators;
mod origins;
mod statements;
mod types;

use rustc_hash::FxHashSet;

pub use self::error::{LowerError, LowerErrorKind};

use self::body::Body;
use self::context::{Binding, Context};
use self::error::{Fallible, LowerErrorKind as Kind};
use super::ast::{At, Function, Global, Name, Program};
use super::node::with_stack;
use crate::{Linkage, Module, ModuleBuilder, Target, Type};

/// Translates a program to IR, folding and dropping nothing. The module that it gives always verifies.
///
/// Each part of the module has the position of its JSON node. Set [`crate::Sources::input`] to name the file.
pub fn lower(program: &Program, target: Target) -> Result<Module, LowerError> {
    let module = ModuleBuilder::new(target.name(), target.data_layout());
    let cx = Context { loads_whole_arrays: program.loads_whole_arrays, ..Context::default() };
    with_stack(|| Lowering { cx, module }.run(program)).map_err(|error| *error)
}

struct Lowering<'a> {
    cx: Context<'a>,
    module: ModuleBuilder,
}

impl<'a> Lowering<'a> {
    fn run(mut self, program: &'a Program) -> Fallible<Module> {
        self.declare_functions(program)?;
        for global in &program.globals {
            self.global(global)?;
        }
        for function in &program.functions {
            Body::lower(&mut self.cx, &mut self.module, function)?;
        }
        let mut module = self.module.finish();
        // The builder has limits of its own, on the size of types.
        if let Some(misuse) = module.misuse.take() {
            return Err(self.cx.fault(At(misuse.location.position), misuse.kind));
        }
        self.cx.origins.replace_provisional_ids(&mut module);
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
            let pointer = self.cx.function_pointer_of(params, return_type, *convention, *at)?;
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
