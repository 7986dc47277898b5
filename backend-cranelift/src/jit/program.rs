//! A compiled program and its storage.

use std::fmt;
use std::sync::Arc;

use ir::{FunctionId, FunctionSignature, StorageId, VerifiedModule};
use runtime::memory::Pointer;
use runtime::trap::Cause;
use rustc_hash::FxHashMap;

use super::group::Group;
use super::load::Loaded;
use crate::clif::{Symbol, size_of};
use crate::unit::is_exported;

/// A request that a program cannot serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misuse {
    /// The arguments are too few or too many.
    #[error("the number of arguments is wrong")]
    ArgumentCount,
    /// A number was given for a pointer, or the reverse.
    #[error("argument {0} is of the wrong kind")]
    ArgumentKind(usize),
    /// A pointer or an entry belongs to an unrelated program.
    #[error("a pointer or function of another program was given")]
    OtherProgram,
    /// The program defines no such storage item, or cannot reach it, or it is thread-local.
    #[error("the program has no such storage")]
    NoSuchStorage,
    /// The bytes are too few or too many.
    #[error("the storage has {expected} bytes, not {found}")]
    StorageSize {
        /// The storage item's size.
        expected: usize,
        /// The number of bytes given.
        found: usize,
    },
    /// The storage item is read-only, or has no value.
    #[error("{}", if *.0 == Cause::PermissionDenied { "the storage is read-only" } else { "the storage has no value" })]
    Storage(Cause),
    /// The program is in the middle of a call.
    #[error("the program is running")]
    Running,
    /// The system has no memory left.
    #[error("out of memory")]
    OutOfMemory,
}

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
    pub functions: FxHashMap<String, FunctionId>,
    /// Present until the program is dropped.
    pub loaded: Option<Loaded>,
}

impl Program {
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

    /// The addresses at which C can call the destructors, in the reverse of the order in which they run.
    pub fn destructor_addresses(&self) -> Vec<usize> {
        let address = |id| self.0.loaded.as_ref()?.addresses.get(&Symbol::CEntry(id)).copied();
        self.0.module.destructors().into_iter().filter_map(|(id, _)| address(id)).collect()
    }

    pub(super) fn exported_function(&self, link_name: &str) -> Option<(&FunctionSignature, usize)> {
        let id = *self.0.functions.get(link_name)?;
        Some((&self.0.module.declarations[id].signature, self.code(id)?))
    }

    pub(super) fn exported_storage(&self, link_name: &str, thread_local: bool) -> Option<Pointer> {
        let is_named = |(_, item): &(_, &ir::Storage)| {
            is_exported(item) && item.link_name.as_deref() == Some(link_name)
                || item.linking.aliases.iter().any(|alias| alias.link_name == link_name)
        };
        let (id, item) = self.0.module.storage.iter().find(is_named)?;
        self.0.loaded.as_ref()?.storage(id).filter(|_| item.thread_local == thread_local)
    }

    /// A storage item that the program defines and can reach, and its size.
    fn storage(&self, id: StorageId) -> Result<(Pointer, usize), Misuse> {
        let item = self
            .0
            .module
            .storage
            .get(id)
            .filter(|item| item.initializer != ir::Initializer::Imported && !item.thread_local);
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
