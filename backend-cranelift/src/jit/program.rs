//! A compiled program and its storage.

use std::fmt;
use std::sync::Arc;

use ir::{CastOp, Function, FunctionId, FunctionSignature, Op, StorageId, VerifiedModule};
use runtime::memory::Pointer;
use rustc_hash::FxHashMap;

use super::group::Group;
use super::load::Loaded;
use super::slots::{Filled, Slots};
use super::{Imports, Misuse};
use crate::abi::internal::size_of;
use crate::clif::Symbol;
use crate::unit::{Binding, Reach, Unit, is_exported};
use crate::{Error, Options, pipeline};

/// What a program may use, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The machine stack of one call. The thread's own stack bounds it too.
    pub stack: usize,
    /// The tracked heap, with its bookkeeping. Linked programs share the limit of the first.
    pub heap: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { stack: usize::MAX, heap: usize::MAX }
    }
}

/// Machine code and its storage. Clones share both, and the last one frees them.
#[derive(Clone)]
pub struct Program(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub module: VerifiedModule,
    pub group: Arc<Group>,
    pub limits: Limits,
    /// Whether nothing outlasts a call, so that calls need no lock.
    pub is_stateless: bool,
    functions: FxHashMap<String, FunctionId>,
    /// Present until the program is dropped.
    loaded: Option<Loaded>,
}

impl Program {
    /// Compiles what the roots can reach, and loads it.
    pub fn compile(
        module: &VerifiedModule,
        options: &Options,
        roots: &[FunctionId],
        limits: Limits,
        imports: &Imports,
    ) -> Result<Self, Error> {
        let mut unit = Unit::new(module, *options, roots);
        let bound = imports.bind(&mut unit)?;
        let writable = unit.storage().filter(|(_, item)| !item.readonly).map(|(id, _)| id);
        let symbols: Vec<Symbol> =
            writable.flat_map(|id| [Symbol::StorageAddress(id), Symbol::StorageAuthority(id)]).collect();
        let slots = Slots::reserve(symbols.len())?;
        unit.storage_slots.extend(symbols.iter().cloned().zip(slots.0.clone()));
        let entries: Vec<Symbol> = unit.functions(Reach::Entered).map(Symbol::Function).collect();
        let image = pipeline::build(&unit, &entries)?;
        // With the C extension, an address that was once seen may be looked up at any later time.
        let mut bodies = unit.functions(Reach::Called).filter_map(|id| module.body(id));
        let is_stateless = (!module.c_extension || bodies.all(sees_no_address))
            && !bound.meets_c
            && unit.storage().all(|(_, item)| item.readonly)
            && bound.programs.iter().all(|program| program.0.is_stateless);
        let (first, meets_c) = (bound.programs.first(), bound.meets_c);
        let group = first
            .map_or_else(|| Group::new(limits.heap, meets_c), |first| Ok(first.0.group.head().clone()))?;
        bound.programs.iter().try_for_each(|program| group.absorb(&program.0.group))?;
        let exports = unit.functions(Reach::Entered).filter(|&id| unit.bindings[id] == Binding::Defined);
        let functions =
            exports.filter_map(|id| Some((unit.declaration(id).link_name.clone()?, id))).collect();
        let mut inner = Inner {
            module: module.clone(),
            group: group.clone(),
            limits,
            is_stateless,
            functions,
            loaded: None,
        };
        group.with(|state, context| {
            let loaded = inner.loaded.insert(Loaded::new(&unit, image, bound, context)?);
            state.programs.set(state.programs.get() + 1);
            if meets_c {
                state.join_process(context)?;
            }
            let words = symbols.iter().map(|symbol| loaded.addresses[symbol]).collect();
            state.publish(context, loaded.slots.insert(Arc::new(Filled { slots, words })))?;
            loaded.initialize(module, context, false)
        })?;
        Ok(Program(Arc::new(inner)))
    }

    /// The module that it was compiled from.
    pub fn module(&self) -> &VerifiedModule {
        &self.0.module
    }

    #[inline]
    pub(super) fn is(&self, other: &Program) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn code(&self, function: FunctionId) -> Option<usize> {
        self.0.loaded.as_ref()?.addresses.get(&Symbol::Function(function)).copied()
    }

    pub(super) fn exported_function(&self, link_name: &str) -> Option<(&FunctionSignature, usize)> {
        let id = *self.0.functions.get(link_name)?;
        Some((&self.0.module.declarations[id].signature, self.code(id)?))
    }

    pub(super) fn exported_storage(&self, link_name: &str) -> Option<Pointer> {
        let is_named =
            |(_, item): &(_, &ir::Storage)| is_exported(item) && item.link_name.as_deref() == Some(link_name);
        self.0.loaded.as_ref()?.storage(self.0.module.storage.iter().find(is_named)?.0)
    }

    /// A storage item that the program defines and can reach, and its size.
    fn storage(&self, id: StorageId) -> Result<(Pointer, usize), Misuse> {
        let item = self.0.module.storage.get(id).filter(|item| item.initializer != ir::Initializer::Imported);
        let pointer = self.0.loaded.as_ref().and_then(|loaded| loaded.storage(id));
        pointer.zip(item.map(|item| size_of(&item.ty) as usize)).ok_or(Misuse::NoSuchStorage)
    }

    /// The bytes of a storage item, all of which must be initialised.
    pub fn read_storage(&self, id: StorageId) -> Result<Vec<u8>, Misuse> {
        let (pointer, size) = self.storage(id)?;
        self.0.group.with(|_, context| {
            context.check_host_read(pointer, size).map_err(Misuse::Storage)?;
            // SAFETY: the bytes were checked, and the lock keeps every writer out.
            Ok(unsafe { std::slice::from_raw_parts(pointer.address as *const u8, size) }.to_vec())
        })
    }

    /// Overwrites all the bytes of a storage item.
    pub fn write_storage(&self, id: StorageId, bytes: &[u8]) -> Result<(), Misuse> {
        let (pointer, size) = self.storage(id)?;
        if bytes.len() != size {
            return Err(Misuse::StorageSize { expected: size, found: bytes.len() });
        }
        self.0.group.with(|_, context| {
            context.check_host_write(pointer, size).map_err(Misuse::Storage)?;
            // SAFETY: the bytes were checked, and the lock keeps every other user out.
            unsafe { std::ptr::copy(bytes.as_ptr(), pointer.address as *mut u8, size) };
            Ok(())
        })
    }

    /// Gives the storage its initial values again, and frees the heap, but for what linked programs can reach.
    pub fn reset(&self) -> Result<(), Misuse> {
        self.0.group.with(|state, context| {
            if state.is_running() {
                return Err(Misuse::Running);
            }
            let outcome =
                self.0.loaded.iter().try_for_each(|loaded| loaded.initialize(&self.0.module, context, true));
            state.collect(context, state.programs.get() == 1);
            outcome.map_err(|_| Misuse::OutOfMemory)
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Program").finish_non_exhaustive()
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let Some(loaded) = self.loaded.take() else { return };
        let freed = self.group.with(|state, context| state.depart(context, loaded, !self.is_stateless));
        // Outside the lock, since this drops closures and other programs.
        drop(freed);
    }
}

/// Whether a function works only on numbers, and on its own variables that hold them.
fn sees_no_address(function: &Function) -> bool {
    let is_number = |value| function.type_of(value).bits().is_some();
    let mut instructions = function.blocks.entries().iter().flat_map(|block| &block.instructions);
    function.params.iter().all(|param| is_number(param.value))
        && instructions.all(|instruction| match instruction.op {
            Op::Alloca { .. } => true,
            Op::Cast(CastOp::PtrToInt, _) => false,
            _ => instruction.result.is_none_or(is_number),
        })
}
