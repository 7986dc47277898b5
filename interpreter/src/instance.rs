//! A module with its imports and its memory.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ir::{
    Function, FunctionId, Initializer, LibraryFunction, Piece, StorageId, Table, TrackedImport, Type,
    VerifiedModule,
};

use crate::memory::{Bytes, Code, Kind, Memory, Operand, Pointer, Request, size_of};
use crate::{Closure, Error, HostFunction, Limits, Reason, host};

/// A program that can be called. Its storage and heap last from call to call.
pub struct Instance {
    /// Tells this instance's pointers from those of others.
    pub(crate) id: u64,
    pub(crate) module: VerifiedModule,
    pub(crate) limits: Limits,
    /// The words in which a program reads the reason of a trap.
    pub(crate) wording: fn(&Reason) -> String,
    pub(crate) functions: Table<FunctionId, Definition>,
    pub(crate) function_addresses: Table<FunctionId, Pointer>,
    /// Null for imported items, but for the parts of a section.
    storage: Table<StorageId, Pointer>,
    /// Never borrowed while a host function runs, since that may call in again.
    pub(crate) memory: RefCell<Memory>,
    pub(crate) depth: Cell<Depth>,
}

/// The active calls of an instance, those under a host function included.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    pub calls: u32,
    pub frame_bytes: u64,
}

/// The most that the values of one call of the function take.
fn frame_bytes(function: &Function) -> u64 {
    let contents = |ty: &Type| if ty.is_aggregate() { size_of(ty).saturating_mul(2) } else { 0 };
    let operands = (function.values.len() * std::mem::size_of::<Operand>()) as u64;
    function.values.entries().iter().map(|value| contents(&value.ty)).fold(operands, u64::saturating_add)
}

/// What stands behind a declaration.
pub(crate) enum Definition {
    Body { frame_bytes: u64 },
    Tracked(TrackedImport),
    Described(LibraryFunction),
    Host(Arc<Closure>),
    Missing,
}

impl Instance {
    /// Sets up the module's storage. An import that is not provided is an error only when it is called.
    pub fn new(
        module: VerifiedModule,
        imports: impl IntoIterator<Item = (FunctionId, HostFunction)>,
        limits: Limits,
        wording: fn(&Reason) -> String,
    ) -> Result<Self, Error> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        let ir::SelfContained { module, parts } = module.self_contained().map_err(|_| Error::Sections)?;
        let mut functions = module.declarations.map(|declared| {
            match LibraryFunction::of(declared).filter(|_| crate::implements(declared)) {
                Some(function) => TrackedImport::of_function(function)
                    .map_or(Definition::Described(function), Definition::Tracked),
                None => Definition::Missing,
            }
        });
        for (id, import) in imports {
            let declared = module.declarations.get(id).ok_or(Error::HostSignature)?;
            if !host::serves(&import.signature, &declared.signature) {
                return Err(Error::HostSignature);
            }
            functions[id] = Definition::Host(import.closure);
        }
        for body in &module.functions {
            functions[body.id] = Definition::Body { frame_bytes: frame_bytes(body) };
        }

        let mut memory = Memory::new(limits, module.c_extension);
        let mut storage = module.storage.map(|_| Pointer::NULL);
        for (id, item) in module.storage.iter().filter(|(_, item)| item.initializer != Initializer::Imported)
        {
            let request = Request {
                kind: Kind::Preallocated { writable: !item.readonly },
                size: size_of(&item.ty),
                align: item.align.into(),
                zeroed: false,
                site: None,
            };
            storage[id] = memory.allocate(request).ok().flatten().ok_or(Error::StorageTooLarge(id))?;
        }
        for part in parts {
            storage[part.item] = storage[part.whole].plus(part.offset);
        }
        let mut function_addresses = module.declarations.map(|_| Pointer::NULL);
        let is_null =
            |id| matches!(functions[id], Definition::Missing) && module.declarations[id].linking.is_weak();
        for id in module.declarations.ids().filter(|&id| !is_null(id)) {
            function_addresses[id] = memory.define(Code::Function(id));
        }

        let instance = Instance {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            module,
            limits,
            wording,
            functions,
            function_addresses,
            storage,
            memory: RefCell::new(memory),
            depth: Cell::default(),
        };
        instance.reset();
        Ok(instance)
    }

    /// The module that it runs.
    pub fn module(&self) -> &VerifiedModule {
        &self.module
    }

    /// The bytes of a storage item; `None` where they are uninitialised.
    pub fn read_storage(&self, id: StorageId) -> Result<Vec<Option<u8>>, Error> {
        Ok(self.memory.borrow().bytes(self.own_storage(id)?.address).to_vec())
    }

    /// Overwrites a whole storage item with plain bytes.
    pub fn write_storage(&self, id: StorageId, bytes: &[u8]) -> Result<(), Error> {
        let base = self.own_storage(id)?.address;
        let item = &self.module.storage[id];
        if item.readonly || size_of(&item.ty) != bytes.len() as u64 {
            return Err(Error::StorageWrite(id));
        }
        self.memory.borrow_mut().bytes_mut(base).write(0, bytes);
        Ok(())
    }

    /// Frees the heap and gives all storage its first value again.
    pub fn reset(&self) {
        let mut memory = self.memory.borrow_mut();
        memory.clear_heap();
        for (id, item) in self.module.storage.iter() {
            let Ok(pointer) = self.own_storage(id) else { continue };
            let bytes = memory.bytes_mut(pointer.address);
            // The old contents go first, so that a large item never exists twice.
            *bytes = Bytes::new(0, false);
            *bytes = Bytes::new(size_of(&item.ty) as usize, item.initializer != Initializer::Uninitialized);
            match &item.initializer {
                Initializer::Uninitialized | Initializer::Imported => {}
                Initializer::Value(value) => Operand::Number(value.bits()).write(&item.ty, bytes, 0),
                Initializer::Image(pieces) => {
                    pieces.iter().for_each(|(at, piece)| self.write_piece(piece, bytes, *at as usize));
                }
            }
        }
    }

    fn write_piece(&self, piece: &Piece, to: &mut Bytes, at: usize) {
        match piece {
            Piece::Bytes(data) => to.write(at, data),
            Piece::Address(item, offset) => to.write_pointer(at, self.storage[*item].plus(*offset)),
            Piece::Function(function) => to.write_pointer(at, self.function_addresses[*function]),
        }
    }

    pub(crate) fn storage_address(&self, id: StorageId) -> Result<Pointer, Error> {
        let is_there = |pointer: &Pointer| !pointer.is_null() || self.module.storage[id].linking.is_weak();
        self.storage.get(id).copied().filter(is_there).ok_or(Error::MissingStorage(id))
    }

    /// The address of an item that is an allocation of its own.
    fn own_storage(&self, id: StorageId) -> Result<Pointer, Error> {
        let item = self.module.storage.get(id).filter(|item| item.initializer != Initializer::Imported);
        item.map(|_| self.storage[id]).ok_or(Error::MissingStorage(id))
    }
}
