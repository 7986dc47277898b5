//! An instance of compiled code.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ir::{FunctionId, FunctionSignature, StorageId, VerifiedModule};
use parking_lot::Mutex;
use runtime::Constants;
use runtime::memory::{Authority, Pointer};
use runtime::trap::Cause;
use rustc_hash::FxHashMap;

use super::LateFunction;
use super::arena::Block;
use super::code::Code;
use super::group::Group;
use super::statics::Statics;
use crate::Error;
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
    /// Another instance of the program has been given memory of C's.
    #[error("only one instance of a program can be given memory of C's")]
    SharedCode,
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
    pub code: Arc<Code>,
    pub group: Arc<Group>,
    /// No other program has had it.
    pub number: usize,
    /// The address of a table that has its slots and those of all that it links.
    pub table: usize,
    /// Whether it may define late functions, and those that it has defined, with their code.
    pub is_late: bool,
    pub defines: Mutex<Vec<(Arc<LateFunction>, usize)>>,
    /// Its items and those of all that it links, by ascending address.
    sorted: OnceLock<Vec<(usize, Authority)>>,
    /// Present until the program is dropped.
    statics: Option<Statics>,
}

impl Constants for Inner {
    fn at(&self, address: usize) -> Option<Authority> {
        let sorted = self.sorted.get_or_init(|| {
            let (mut items, mut work, mut seen) = (Vec::new(), vec![self], rustc_hash::FxHashSet::default());
            while let Some(statics) = work.pop().and_then(|program| program.statics.as_ref()) {
                items.extend(statics.items.iter().map(|item| (item.address, item.authority)));
                work.extend(
                    statics.linked.iter().filter(|it| seen.insert(Arc::as_ptr(&it.0))).map(|it| &*it.0),
                );
            }
            items.sort_by_key(|&(address, _)| address);
            items
        });
        let (_, authority) = *sorted[..sorted.partition_point(|&(start, _)| start <= address)].last()?;
        authority.covers(address).then_some(authority)
    }
}

impl Program {
    /// Makes an instance of code, in the group of the programs that it links.
    pub(super) fn start(
        code: Arc<Code>,
        block: Block,
        linked: Vec<Program>,
        group: Arc<Group>,
        is_late: bool,
    ) -> Result<Self, Error> {
        let (defines, sorted) = Default::default();
        let mut inner = Inner {
            code: code.clone(),
            group: group.clone(),
            number: super::thread::fresh_number(),
            table: 0,
            is_late,
            defines,
            sorted,
            statics: None,
        };
        group.with(|state, context| {
            let meets_c = code.habits.meets_c;
            let statics = inner.statics.insert(Statics::new(code, block, linked, context)?);
            state.programs.set(state.programs.get() + 1);
            if meets_c {
                state.join_process(context)?;
            }
            inner.table = state.publish(context, &statics.filled)?;
            statics.initialize(context, false)
        })?;
        Ok(Program(Arc::new(inner)))
    }

    /// Whether [`Self::instance`] can serve. C cannot tell instances apart, and late functions have one definition.
    pub fn shares_code(&self) -> bool {
        !self.0.code.habits.meets_c
            && !self.0.is_late
            && self.statics().linked.iter().all(Program::shares_code)
    }

    /// Whether it was linked with the base of late functions.
    pub fn is_late(&self) -> bool {
        self.0.is_late
    }

    /// The same code with new storage and a new heap, linked with new instances of all that it links. `made` gets
    /// each of those after the original, and after those that it links.
    pub fn instance(&self, made: &mut impl FnMut(&Program, &Program)) -> Result<Self, Error> {
        self.instance_in(&Group::new(self.0.code.limits.heap, false)?, &mut FxHashMap::default(), made)
    }

    fn instance_in(
        &self,
        group: &Arc<Group>,
        known: &mut FxHashMap<*const Inner, Program>,
        made: &mut impl FnMut(&Program, &Program),
    ) -> Result<Self, Error> {
        if self.0.code.habits.meets_c || self.0.is_late {
            return Err(Error::SharedCode);
        }
        let mut linked = Vec::new();
        for original in &self.statics().linked {
            let key = Arc::as_ptr(&original.0);
            if !known.contains_key(&key) {
                let instance = original.instance_in(group, known, made)?;
                made(original, &instance);
                known.insert(key, instance);
            }
            linked.push(known[&key].clone());
        }
        Program::start(self.0.code.clone(), Block::aligned(self.0.code.block)?, linked, group.clone(), false)
    }

    pub(super) fn statics(&self) -> &Statics {
        self.0.statics.as_ref().expect("a program has its statics until it is dropped")
    }

    /// The module that it was compiled from.
    pub fn module(&self) -> &VerifiedModule {
        &self.0.code.module
    }

    /// Whether the two are clones.
    #[inline]
    pub fn is(&self, other: &Program) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn code(&self, function: FunctionId) -> Option<usize> {
        self.0.code.addresses.get(&Symbol::Function(function)).copied()
    }

    /// The addresses at which C can call the destructors, in the reverse of the order in which they run.
    pub fn destructor_addresses(&self) -> Vec<usize> {
        let address = |id| self.0.code.addresses.get(&Symbol::CEntry(id)).copied();
        self.module().destructors().into_iter().filter_map(|(id, _)| address(id)).collect()
    }

    /// Its signature and code, and whether it is weak.
    pub(super) fn exported_function(&self, link_name: &str) -> Option<((&FunctionSignature, usize), bool)> {
        let id = *self.0.code.exports.get(link_name)?;
        let declaration = &self.module().declarations[id];
        Some(((&declaration.signature, self.code(id)?), declaration.linking.is_weak()))
    }

    /// The item, and whether it is weak or common.
    pub(super) fn exported_storage(&self, link_name: &str, thread_local: bool) -> Option<(StorageId, bool)> {
        let is_named = |(_, item): &(_, &ir::Storage)| {
            is_exported(item) && item.link_name.as_deref() == Some(link_name)
                || item.linking.aliases.iter().any(|alias| alias.link_name == link_name)
        };
        let (id, item) = self.module().storage.iter().find(is_named)?;
        (item.thread_local == thread_local)
            .then_some((id, item.linking.exposure.precedence != ir::Precedence::Strong))
    }

    /// A storage item that the program defines and can reach, and its size.
    fn storage(&self, id: StorageId) -> Result<(Pointer, usize), Misuse> {
        let item = self
            .module()
            .storage
            .get(id)
            .filter(|item| item.initializer != ir::Initializer::Imported && !item.thread_local);
        let pointer = self.statics().storage(id);
        pointer.zip(item.map(|item| size_of(&item.ty) as usize)).ok_or(Misuse::NoSuchStorage)
    }

    /// The bytes of a storage item, all of which must be initialised.
    pub fn read_storage(&self, id: StorageId) -> Result<Vec<u8>, Misuse> {
        let (pointer, size) = self.storage(id)?;
        self.0.group.with(|_, _| {
            pointer.check_read(size).map_err(|fault| Misuse::Storage(fault.cause))?;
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
        self.0.group.with(|_, _| {
            pointer.check_write(size).map_err(|fault| Misuse::Storage(fault.cause))?;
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
            let outcome = self.statics().initialize(context, true);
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
        let Some(statics) = self.statics.take() else { return };
        // Whoever replaces late functions collects the heap for many at once.
        let may_own_heap = !self.code.habits.is_stateless && !self.is_late;
        let freed = self.group.with(|state, context| {
            self.defines.get_mut().iter().for_each(|(function, code)| function.forget(*code));
            state.depart(context, statics, may_own_heap)
        });
        // Outside the lock, since this drops closures and other programs.
        drop(freed);
    }
}
