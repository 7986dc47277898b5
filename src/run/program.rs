//! A module that is ready to be called, with its memory.

use std::fmt;
use std::sync::Arc;

use backend::jit;
use ir::{FunctionDeclaration, FunctionId, StorageId, Table};
use parking_lot::ReentrantMutex;

use super::interrupt::Watch;
use super::settings::Settings;
use crate::input::{Names, Quoted, find_storage};
use crate::values::holds;
use crate::{Error, Interpreter, Jit, Module, Plain, Selector};

/// A module that [`crate::Jit`] or [`crate::Interpreter`] made ready. Its storage and heap last from call to call.
///
/// Clones and function handles share the program, which is freed with the last of them. Any thread may call
/// it: calls into a program with writable storage take turns, and others run in parallel. So do
/// calls into different [instances](Self::instance).
#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    plan: Arc<Plan>,
    engine: Engine,
    watch: Watch,
    /// Those that it links, and all that they do.
    linked: Vec<Program>,
}

/// What all instances of a program have in common.
struct Plan {
    module: Module,
    names: Names,
    is_root: Table<FunctionId, bool>,
    maker: Maker,
}

pub enum Maker {
    Jit(Jit),
    Interpreter(Interpreter),
}

impl Maker {
    fn settings(&self) -> &Settings {
        match self {
            Maker::Jit(jit) => &jit.settings,
            Maker::Interpreter(interpreter) => &interpreter.settings,
        }
    }
}

pub enum Engine {
    Native(jit::Program),
    /// Threads take turns on it.
    Interpreted(Box<ReentrantMutex<interpreter::Instance>>),
}

impl Program {
    pub(super) fn new(
        (module, names): (Module, Names),
        roots: &[FunctionId],
        maker: Maker,
        engine: Engine,
    ) -> Self {
        let mut is_root = module.declarations.map(|_| false);
        roots.iter().for_each(|&root| is_root[root] = true);
        let mut linked: Vec<Program> = Vec::new();
        if let Maker::Jit(jit) = &maker {
            for program in jit.linked.iter().flat_map(|it| it.0.linked.iter().chain([it])) {
                linked.extend((!linked.iter().any(|known| known.is(program))).then(|| program.clone()));
            }
        }
        let watch = maker.settings().watch.clone();
        Program(Arc::new(Shared {
            plan: Arc::new(Plan { module, names, is_root, maker }),
            engine,
            watch,
            linked,
        }))
    }

    /// Another instance, whose constructors have not run.
    pub(super) fn with_engine(&self, engine: Engine, linked: Vec<Program>) -> Self {
        Program(Arc::new(Shared { plan: self.0.plan.clone(), engine, watch: self.0.watch.clone(), linked }))
    }

    /// Makes a new program ready for calls.
    pub(super) fn started(self) -> Result<Self, Error> {
        if !self.maker().settings().defers_constructors {
            self.run_constructors(&[])?;
        }
        Ok(self)
    }

    /// Whether the two are clones.
    pub(super) fn is(&self, other: &Program) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether a clone or a handle keeps it too.
    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(super) fn maker(&self) -> &Maker {
        &self.0.plan.maker
    }

    pub(super) fn linked(&self) -> &[Program] {
        &self.0.linked
    }

    /// `None` on the interpreter.
    pub(super) fn compiled(&self) -> Option<&jit::Program> {
        if let Engine::Native(compiled) = self.engine() { Some(compiled) } else { None }
    }

    #[inline]
    pub(super) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    #[inline]
    pub(super) fn watch(&self) -> &Watch {
        &self.0.watch
    }

    /// The module that it runs.
    pub fn module(&self) -> &Module {
        &self.0.plan.module
    }

    /// The names and signatures of the functions that the host can call.
    pub fn functions(&self) -> impl Iterator<Item = &FunctionDeclaration> {
        self.module()
            .declarations
            .iter()
            .filter(|(id, _)| self.0.plan.is_root[*id])
            .map(|(_, function)| function)
    }

    /// A function that the host may call.
    pub(super) fn root(&self, function: &Selector) -> Result<FunctionId, Error> {
        let id = self.0.plan.names.find(self.module(), function)?;
        if !self.0.plan.is_root[id] {
            let name = Quoted(&self.module().declarations[id].name);
            return Err(Error::NotFound(format!("function {name} is not among the program's entries")));
        }
        Ok(id)
    }

    /// The bytes of a storage item, by its name or link name. All of them must have a value.
    pub fn read_storage_bytes(&self, name: &str) -> Result<Vec<u8>, Error> {
        let id = self.shared_storage(name)?;
        let refuse = |cause: &dyn fmt::Display| refusal("read", name, cause);
        match self.engine() {
            Engine::Native(program) => program.read_storage(id).map_err(|cause| refuse(&cause)),
            Engine::Interpreted(it) => {
                let bytes = it.lock().read_storage(id).map_err(|cause| refuse(&cause))?;
                bytes.into_iter().collect::<Option<_>>().ok_or_else(|| refuse(&"the storage has no value"))
            }
        }
    }

    /// Overwrites a whole storage item that is not read-only. Pointers in it lose their authority.
    pub fn write_storage_bytes(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let id = self.shared_storage(name)?;
        if self.module().storage[id].readonly {
            return Err(refusal("write", name, "it is read-only"));
        }
        self.require_size(id, bytes.len(), "write")?;
        let refuse = |cause: &dyn fmt::Display| refusal("write", name, cause);
        match self.engine() {
            Engine::Native(program) => program.write_storage(id, bytes).map_err(|cause| refuse(&cause)),
            Engine::Interpreted(it) => it.lock().write_storage(id, bytes).map_err(|cause| refuse(&cause)),
        }
    }

    fn shared_storage(&self, name: &str) -> Result<ir::StorageId, Error> {
        let id = find_storage(self.module(), name)?;
        match self.module().storage[id].thread_local {
            true => Err(Error::Mismatch(format!("storage item {} is thread-local", Quoted(name)))),
            false => Ok(id),
        }
    }

    /// The value of a storage item that holds plain data.
    pub fn read_storage<T: Plain>(&self, name: &str) -> Result<T, Error> {
        self.require_type::<T>(name, "read")?;
        Ok(bytemuck::pod_read_unaligned(&self.read_storage_bytes(name)?))
    }

    /// Sets a storage item that holds plain data.
    pub fn write_storage<T: Plain>(&self, name: &str, value: T) -> Result<(), Error> {
        self.require_type::<T>(name, "write")?;
        self.write_storage_bytes(name, bytemuck::bytes_of(&value))
    }

    /// Frees the program's heap and gives all its storage its first value again. Then its constructors run.
    pub fn reset(&self) -> Result<(), Error> {
        let refuse = |cause| Error::Mismatch(format!("cannot reset the program: {cause}"));
        match self.engine() {
            Engine::Native(program) => program.reset().map_err(refuse)?,
            Engine::Interpreted(it) => it.lock().reset(),
        }
        self.run_constructors(&[])
    }

    fn require_type<T: Plain>(&self, name: &str, verb: &str) -> Result<(), Error> {
        let id = find_storage(self.module(), name)?;
        let ty = &self.module().storage[id].ty;
        if !holds::<T>(ty, self.module()) {
            return Err(refusal(verb, name, format_args!("it is {ty}, not {}", std::any::type_name::<T>())));
        }
        self.require_size(id, size_of::<T>(), verb)
    }

    fn require_size(&self, id: StorageId, given: usize, verb: &str) -> Result<(), Error> {
        let item = &self.module().storage[id];
        match item.ty.layout().map_or(0, |layout| layout.size) {
            size if size == given as u64 => Ok(()),
            size => Err(refusal(verb, &item.name, format_args!("it has {size} bytes, not {given}"))),
        }
    }
}

fn refusal(verb: &str, name: &str, cause: impl fmt::Display) -> Error {
    Error::Mismatch(format!("cannot {verb} storage item {}: {cause}", Quoted(name)))
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Program ")?;
        out.debug_set().entries(self.functions().map(|function| &function.name)).finish()
    }
}
