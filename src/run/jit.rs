//! Compiles a module into this process.

use std::path::Path;

use backend::jit::{self, Imports, Limits};
use backend::{Cpu, Options, Stage};

use super::program::{Engine, Maker, Program};
use super::settings::{Settings, setters};
use super::symbols::Symbols;
use crate::code_options::code_setters;
use crate::input::Names;
use crate::{Error, IntoModule, Module};

/// Compiles modules to machine code in this process.
///
/// Imports resolve to host closures, to the exports of linked programs, and to the functions of the C library
/// that touch only checked memory, such as `malloc` and `strlen`. Anything else needs an `unsafe` method.
#[derive(Clone, Debug)]
#[must_use]
pub struct Jit {
    pub(super) settings: Settings,
    options: Options,
    max_stack: usize,
    pub(super) linked: Vec<Program>,
    symbols: Symbols,
}

impl Default for Jit {
    fn default() -> Self {
        Jit {
            settings: Settings::default(),
            options: Options { cpu: Cpu::Native, ..Options::default() },
            max_stack: usize::MAX,
            linked: Vec::new(),
            symbols: Symbols::default(),
        }
    }
}

impl Jit {
    /// A compiler that optimises for this processor.
    pub fn new() -> Self {
        Self::default()
    }

    setters!();
    code_setters!();

    /// Bounds the stack of one call. The calling thread's own stack is always a bound.
    pub fn max_stack(mut self, bytes: usize) -> Self {
        self.max_stack = bytes;
        self
    }

    /// Compiles each function at its first call, so that a large program starts sooner. Results and traps stay the same.
    ///
    /// A first call waits for the compiler's threads, so the host must make none in a signal handler, and one in a
    /// child that it has forked traps.
    /// All is compiled at once with debug information, a timeout, [`Self::link`], [`Self::library`] or [`Self::symbol`], and
    /// as soon as the program reaches a function that installs a handler, forks or loads code.
    pub fn on_demand(mut self, is_on: bool) -> Self {
        self.options.on_demand = is_on;
        self
    }

    /// Resolves imports to the exports of another compiled program, and keeps that program alive. An import that two such programs export is an error.
    pub fn link(mut self, program: &Program) -> Self {
        self.linked.push(program.clone());
        self
    }

    /// Resolves an import to a C function or variable at an address.
    ///
    /// # Safety
    /// The address stays valid while any program uses it, and the module uses it as C code would have to.
    pub unsafe fn symbol(mut self, link_name: impl Into<String>, address: *const ()) -> Self {
        self.symbols.addresses.insert(link_name.into(), address.expose_provenance());
        self
    }

    /// Loads a shared library, and resolves imports to its symbols. It stays loaded while a program uses it.
    ///
    /// # Safety
    /// Loading runs the library's code, and the module must use its symbols as C code would have to.
    pub unsafe fn library(mut self, path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: as promised by the caller.
        unsafe { self.symbols.load(path.as_ref()) }.map(|()| self)
    }

    /// Resolves the remaining imports to this process's symbols, the C library and libm among them.
    ///
    /// # Safety
    /// The module can then call any of them in any way, so it must be trusted as C code would be. C must
    /// not use the program's pointers on another thread during a call, nor after it is dropped or reset.
    pub unsafe fn process_symbols(mut self) -> Self {
        self.symbols.process = true;
        self
    }

    /// Compiles and loads a module.
    pub fn compile(&self, module: impl IntoModule) -> Result<Program, Error> {
        self.load(module.into_module()?, &self.imports()?)?.started()
    }

    /// The same, before its constructors have run.
    pub(super) fn load(&self, module: Module, imports: &Imports) -> Result<Program, Error> {
        let names = Names::default();
        let roots = self.settings.roots(&module, &names)?;
        let limits = Limits { stack: self.max_stack, heap: self.settings.max_heap.unwrap_or(usize::MAX) };
        let compiled = jit::Program::compile(&module, &self.options(), &roots, limits, imports);
        let compiled = compiled.map_err(|error| self.settings.refusal(error, &module))?;
        Ok(Program::new((module, names), &roots, Maker::Jit(self.clone()), Engine::Native(compiled)))
    }

    /// The code that [`Self::compile`] would make, as text.
    pub fn listing(&self, module: impl IntoModule, stage: Stage) -> Result<String, Error> {
        let module = module.into_module()?;
        let roots = self.settings.roots(&module, &Names::default())?;
        backend::listing(&module, &self.options(), &roots, stage)
            .map_err(|error| Error::from_backend(error, &module))
    }

    fn options(&self) -> Options {
        let on_demand = self.options.on_demand && self.linked.is_empty() && !self.symbols.has_unknown_code();
        Options { interruptible: self.settings.watch.is_active(), on_demand, ..self.options }
    }

    pub(super) fn imports(&self) -> Result<Imports, Error> {
        let mut imports = Imports::default();
        for (name, function) in &self.settings.imports {
            imports.host(name.as_str(), function.native());
        }
        for program in &self.linked {
            let Engine::Native(compiled) = program.engine() else {
                return Err(Error::Mismatch("compiled code cannot link to an interpreted program".into()));
            };
            imports.program(compiled);
        }
        if !self.symbols.is_empty() {
            let symbols = self.symbols.clone();
            // SAFETY: each source of these symbols was added by an `unsafe` method, whose caller vouched for it.
            unsafe { imports.addresses(move |name| symbols.find(name)) };
        }
        Ok(imports)
    }
}
