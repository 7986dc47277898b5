//! A module that is ready to be called, with its memory.

use std::fmt;
use std::sync::Arc;

use backend::jit;
use ir::{FunctionDeclaration, FunctionId, StorageId, Table};
use parking_lot::ReentrantMutex;

use super::interrupt::Watch;
use crate::input::{Names, Quoted, find_storage};
use crate::values::{bytes_of, bytes_of_mut};
use crate::{Error, Module, Plain, Selector};

/// A module that [`crate::Jit`] or [`crate::Interpreter`] made ready. Its storage and heap last from call to call.
///
/// Clones and function handles share the program, which is freed with the last of them. Any thread may call
/// it: calls into a program with writable storage take turns, and others run in parallel.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    module: Module,
    names: Names,
    is_root: Table<FunctionId, bool>,
    engine: Engine,
    watch: Watch,
}

pub enum Engine {
    Native(jit::Program),
    /// Threads take turns on it.
    Interpreted(Box<ReentrantMutex<interpreter::Instance>>),
}

impl Program {
    pub(super) fn new(
        module: Module,
        names: Names,
        roots: &[FunctionId],
        engine: Engine,
        watch: Watch,
    ) -> Self {
        let mut is_root = module.declarations.map(|_| false);
        roots.iter().for_each(|&root| is_root[root] = true);
        Program(Arc::new(Shared { module, names, is_root, engine, watch }))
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
        &self.0.module
    }

    /// The names and signatures of the functions that the host can call.
    pub fn functions(&self) -> impl Iterator<Item = &FunctionDeclaration> {
        self.module().declarations.iter().filter(|(id, _)| self.0.is_root[*id]).map(|(_, function)| function)
    }

    /// A function that the host may call.
    pub(super) fn root(&self, function: &Selector) -> Result<FunctionId, Error> {
        let id = self.0.names.find(self.module(), function)?;
        if !self.0.is_root[id] {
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

    /// The value of a storage item that holds a number, or an array of numbers.
    pub fn read_storage<T: Plain>(&self, name: &str) -> Result<T, Error> {
        self.require_type::<T>(name, "read")?;
        let mut value = [T::ZERO];
        bytes_of_mut(&mut value).copy_from_slice(&self.read_storage_bytes(name)?);
        Ok(value[0])
    }

    /// Sets a storage item that holds a number, or an array of numbers.
    pub fn write_storage<T: Plain>(&self, name: &str, value: T) -> Result<(), Error> {
        self.require_type::<T>(name, "write")?;
        self.write_storage_bytes(name, bytes_of(&[value]))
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
        if !crate::values::holds(ty, &T::ELEMENT) {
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
