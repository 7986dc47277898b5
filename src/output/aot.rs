//! Compiles a module to an object file.

use backend::object::{self, Export};
use backend::{Cpu, Options, Stage};
use ir::{CallingConvention, FunctionId};

use super::header;
use crate::code_options::code_setters;
use crate::input::{Names, Quoted};
use crate::{Error, IntoModule, Module, Selector};

/// Compiles modules to ELF objects, which plain `cc` links: each carries the runtime that it needs.
///
/// An object exports what its module marks external, and what [`Self::export`] adds. A module that defines
/// no external function also exports its [entry](crate::entry) under its own name, for C to call.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Aot {
    options: Options,
    exports: Vec<(Selector, Option<String>)>,
    entry: Option<Selector>,
    executable: bool,
}

/// What an object offers beyond the module's own external items.
struct Interface {
    exports: Vec<Export>,
    main: Option<FunctionId>,
}

impl Aot {
    /// A compiler that optimises for baseline x86-64.
    pub fn new() -> Self {
        Self::default()
    }

    code_setters!();

    /// Sets the instructions that the code may use.
    pub fn cpu(mut self, cpu: Cpu) -> Self {
        self.options.cpu = cpu;
        self
    }

    /// Has the executable that holds the object list, at exit, the heap blocks that nothing leads to. If there are
    /// any, its status is 23. One object is enough.
    pub fn report_leaks(mut self, report: bool) -> Self {
        self.options.reports_leaks = report;
        self
    }

    /// Gives each exported function `f` that is not variadic a twin, `f_try`, from which a trap comes back as a
    /// status. [`Self::header`] declares and explains them.
    pub fn catch_traps(mut self, catch: bool) -> Self {
        self.options.catches = catch;
        self
    }

    /// Exports a function with the C convention, under its own name.
    pub fn export(mut self, function: impl Into<Selector>) -> Self {
        self.exports.push((function.into(), None));
        self
    }

    /// Exports a function with the C convention, under another name.
    pub fn export_as(mut self, function: impl Into<Selector>, symbol: impl Into<String>) -> Self {
        self.exports.push((function.into(), Some(symbol.into())));
        self
    }

    /// Names the entry, in place of the one that [`crate::entry`] would choose.
    pub fn entry(mut self, function: impl Into<Selector>) -> Self {
        self.entry = Some(function.into());
        self
    }

    /// Makes the object a whole program. Unless the module defines [C's `main`](c_main), the object gets one
    /// that calls the entry and prints its result.
    pub fn executable(mut self, executable: bool) -> Self {
        self.executable = executable;
        self
    }

    /// The bytes of the object. The same module and options always give the same bytes.
    pub fn compile(&self, module: impl IntoModule) -> Result<Vec<u8>, Error> {
        let module = module.into_module()?;
        let Interface { exports, main } = self.interface(&module)?;
        object::compile(&module, &self.options, &exports, main)
            .map_err(|error| Error::from_backend(error, &module))
    }

    /// The object as a source for the GNU assembler: its bytes, symbols and relocations.
    pub fn assembly(&self, module: impl IntoModule) -> Result<String, Error> {
        let module = module.into_module()?;
        object::assembly(&self.compile(&module)?).map_err(|error| Error::from_backend(error, &module))
    }

    /// A C header that declares what the object exports. `name` gives its include guard and type names.
    pub fn header(&self, module: impl IntoModule, name: &str) -> Result<String, Error> {
        let module = module.into_module()?;
        Ok(header::write(&module, &self.interface(&module)?.exports, name, self.options.catches))
    }

    /// The object's code, as text for people.
    pub fn listing(&self, module: impl IntoModule, stage: Stage) -> Result<String, Error> {
        let module = module.into_module()?;
        let roots: Vec<_> = match self.interface(&module) {
            Ok(Interface { exports, main }) => {
                exports.iter().map(|export| export.function).chain(main).chain(external(&module)).collect()
            }
            Err(_) if self.exports.is_empty() && self.entry.is_none() => {
                module.functions.iter().map(|body| body.id).collect()
            }
            Err(error) => return Err(error),
        };
        backend::listing(&module, &self.options, &roots, stage)
            .map_err(|error| Error::from_backend(error, &module))
    }

    fn interface(&self, module: &Module) -> Result<Interface, Error> {
        let names = Names::default();
        let own_name = |function| module.declarations[function].name.clone();
        let mut exports = Vec::new();
        for (selector, symbol) in &self.exports {
            let function = names.find(module, selector)?;
            exports.push(Export { function, symbol: symbol.clone().unwrap_or_else(|| own_name(function)) });
        }
        let named = self.entry.as_ref().map(|entry| names.find(module, entry)).transpose()?;
        if self.executable {
            return Ok(Interface { exports, main: printed_entry(module, named)? });
        }
        // A unit of C may well export nothing, and a module of storage alone has no entry.
        let has_default = external(module).next().is_none() && !module.is_c() && !module.functions.is_empty();
        let entry = match named {
            None if has_default && exports.is_empty() => Some(crate::entry(module)?),
            // Whoever picks functions for C to call has a `main` of their own.
            None if has_default => crate::entry(module).ok().filter(|&entry| own_name(entry) != "main"),
            named => named,
        };
        if let Some(function) = entry.filter(|&entry| module.declarations[entry].link_name.is_none()) {
            let symbol = own_name(function);
            if !exports.iter().any(|export| export.function == function || export.symbol == symbol) {
                exports.push(Export { function, symbol });
            }
        }
        Ok(Interface { exports, main: None })
    }
}

fn external(module: &Module) -> impl Iterator<Item = FunctionId> {
    module.functions.iter().map(|body| body.id).filter(|&id| module.declarations[id].link_name.is_some())
}

/// The function that the module exports to C as `main`, if it has one.
pub fn c_main(module: &Module) -> Option<FunctionId> {
    external(module).find(|&id| {
        let function = &module.declarations[id];
        function.link_name.as_deref() == Some("main")
            && function.signature.convention == CallingConvention::SysV64
    })
}

/// The function whose result an executable prints; `None` if the module brings its own `main`.
fn printed_entry(module: &Module, named: Option<FunctionId>) -> Result<Option<FunctionId>, Error> {
    let entry = match (named, c_main(module)) {
        (Some(named), Some(main)) if named != main => {
            return Err(Error::Mismatch(
                "the module exports `main`, so an executable can have no other entry".into(),
            ));
        }
        (_, Some(_)) => return Ok(None),
        (Some(named), None) => named,
        (None, None) => crate::entry(module)?,
    };
    let ir::FunctionDeclaration { name, signature, .. } = &module.declarations[entry];
    if !signature.params.is_empty() || (signature.ret != ir::Type::Void && signature.ret.bits().is_none()) {
        return Err(Error::Mismatch(format!(
            "an executable's entry takes no parameters and returns a number, bool or void, but {} is {signature}",
            Quoted(name)
        )));
    }
    Ok(Some(entry))
}
