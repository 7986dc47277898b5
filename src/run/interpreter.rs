//! Runs a module on the reference interpreter.

use std::collections::HashSet;
use std::sync::Arc;

use interpreter::{Instance, Limits};
use ir::{FunctionDeclaration, FunctionId, Initializer};

use super::program::{Engine, Maker, Program};
use super::settings::{Settings, setters};
use crate::input::{Names, Quoted};

use crate::{Diagnostic, Error, IntoModule, Module};

/// Runs modules without compiling them. Results and traps are those of [`crate::Jit`]; it is far slower.
///
/// Imports resolve to host closures, and to the functions of the C library that touch only checked memory.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Interpreter {
    pub(super) settings: Settings,
    limits: Limits,
}

impl Interpreter {
    /// An interpreter without budgets, whose calls nest at most 100,000 deep.
    pub fn new() -> Self {
        Self::default()
    }

    setters!();

    /// Bounds the instructions that one call executes; see [`crate::TrapFacts::over_budget`].
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.limits.max_steps = Some(steps);
        self
    }

    /// Bounds the bytes of all live allocations; see [`crate::TrapFacts::over_budget`].
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.limits.max_memory = Some(bytes);
        self
    }

    /// Sets how many calls may be active. One more traps with "stack overflow".
    pub fn max_depth(mut self, calls: u32) -> Self {
        self.limits.max_depth = calls;
        self
    }

    /// Resolves a module's imports and sets up its storage.
    pub fn compile(&self, module: impl IntoModule) -> Result<Program, Error> {
        self.load(module.into_module()?)?.started()
    }

    /// The same, before its constructors have run.
    pub(super) fn load(&self, module: Module) -> Result<Program, Error> {
        let names = Names::default();
        let roots = self.settings.roots(&module, &names)?;
        let imports = self.resolve(&module, &roots).map_err(|error| self.settings.refusal(error, &module))?;
        let limits = Limits { max_heap: self.settings.max_heap.map(|bytes| bytes as u64), ..self.limits };
        let instance =
            Instance::new(module.clone(), imports, limits, super::interpreted::wording).map_err(|error| {
                match error {
                    interpreter::Error::StorageTooLarge(id) if let Some(item) = module.storage.get(id) => {
                        let ir::Storage { name, location, .. } = item;
                        let message = format!("storage item {} exceeds the memory limit", Quoted(name));
                        Error::Compile(Diagnostic::new(message, module.sources.resolve(*location)))
                    }
                    other => Error::Mismatch(other.to_string()),
                }
            })?;
        let engine = Engine::Interpreted(Box::new(instance.into()));
        Ok(Program::new((module, names), &roots, Maker::Interpreter(self.clone()), engine))
    }

    /// Refuses what the compiler would refuse, in its words.
    fn resolve(
        &self,
        module: &Module,
        roots: &[FunctionId],
    ) -> Result<Vec<(FunctionId, interpreter::HostFunction)>, backend::Error> {
        let ir::SelfContained { module, parts } = &backend::jit::self_contained(module)?;
        let (functions, storage) = backend::reachable(module, roots);
        let parts: HashSet<_> = parts.iter().map(|part| part.item).collect();
        let mut items = storage.into_iter().filter(|id| !parts.contains(id)).map(|id| &module.storage[id]);
        if let Some(item) =
            items.find(|item| item.initializer == Initializer::Imported && !item.linking.is_weak())
        {
            let symbol = item.link_name.clone().unwrap_or_default();
            return Err(backend::Error::UnresolvedImport { symbol, location: item.location });
        }
        let imports = functions.into_iter().filter(|&id| module.body(id).is_none());
        imports
            .filter_map(|id| {
                Some(self.provide(&module.declarations[id], module).transpose()?.map(|it| (id, it)))
            })
            .collect()
    }

    /// `None` for an import that the interpreter implements itself, or that is null.
    fn provide(
        &self,
        import: &FunctionDeclaration,
        module: &Module,
    ) -> Result<Option<interpreter::HostFunction>, backend::Error> {
        let (symbol, location) = (import.link_name.clone().unwrap_or_default(), import.location);
        let signature = import.signature.clone();
        if let Some(function) = self.settings.imports.get(&symbol) {
            if !function.native().fits(&signature, module) {
                let provided = function.native().signature(signature.convention).to_string();
                return Err(backend::Error::ImportMismatch {
                    symbol,
                    declared: signature.to_string(),
                    provided,
                    location,
                });
            }
            Ok(Some(function.interpreted(signature)))
        } else if let Some(function) = backend::jit::math_function(import) {
            let count = signature.params.len();
            let closure = Arc::new(move |call: &mut interpreter::HostCall| {
                call.give_bits(function(&(0..count).map(|position| call.bits(position)).collect::<Vec<_>>()));
                Ok(())
            });
            Ok(Some(interpreter::HostFunction { signature, closure }))
        } else if interpreter::implements(import) || import.linking.is_weak() {
            Ok(None)
        } else {
            Err(backend::Error::UnresolvedImport { symbol, location })
        }
    }
}
