//! What passes between the host and a program.

use std::sync::{Arc, Weak};

use ir::{Constant, FunctionSignature};

use crate::memory::{Operand, Pointer};
use crate::{Fault, HostMemory};

/// The code of a host function.
pub type Closure = dyn Fn(&mut HostCall) -> Result<(), Fault> + Send + Sync;

/// A call of a host function. An aggregate is a pointer to a copy here.
pub struct HostCall<'a> {
    /// The caller's memory.
    pub memory: HostMemory<'a>,
    /// Where an aggregate result goes.
    pub result_place: Option<PointerValue>,
    pub(crate) arguments: Vec<Operand>,
    pub(crate) result: Option<Operand>,
}

impl HostCall<'_> {
    /// The bits of an argument that is a number.
    pub fn bits(&self, position: usize) -> u128 {
        if let Some(&Operand::Number(bits)) = self.arguments.get(position) { bits } else { 0 }
    }

    /// An argument that is a pointer or an aggregate.
    pub fn pointer(&self, position: usize) -> PointerValue {
        let Some(&Operand::Pointer(pointer)) = self.arguments.get(position) else {
            return PointerValue::NULL;
        };
        self.memory.value(pointer)
    }

    /// Sets the result, if that is a number.
    pub fn give_bits(&mut self, bits: u128) {
        self.result = Some(Operand::Number(bits));
    }

    /// Sets the result, if that is a pointer.
    pub fn give_pointer(&mut self, pointer: PointerValue) {
        self.result = Some(Operand::Pointer(self.memory.admit(pointer)));
    }
}

/// A function that the host provides for an import.
#[derive(Clone)]
pub struct HostFunction {
    /// Its parameters and result. It serves either convention, and pointers to any type.
    pub signature: FunctionSignature,
    /// Its code.
    pub closure: Arc<Closure>,
}

/// A host function that a program gets as a function pointer, and that expires when the host drops it.
#[derive(Clone, Debug)]
pub struct Callback {
    /// Its parameters and result. It serves either convention, and pointers to any type.
    pub signature: FunctionSignature,
    /// Its code.
    pub closure: Weak<Closure>,
}

impl HostFunction {
    /// A callback that lives as long as this function's closure.
    pub fn callback(&self) -> Callback {
        Callback { signature: self.signature.clone(), closure: Arc::downgrade(&self.closure) }
    }
}

/// An argument of [`crate::Instance::call`]. An aggregate goes as a pointer, and so may a first one for an
/// aggregate result.
#[derive(Debug)]
pub enum Argument<'a> {
    /// A number or `bool`.
    Constant(Constant),
    /// A data or function pointer that an earlier call returned.
    Pointer(PointerValue),
    /// Read-only memory that ends when the call returns.
    Slice {
        /// Its contents.
        bytes: &'a [u8],
        /// The least alignment of its start.
        align: u32,
    },
    /// Writable memory that ends when the call returns. Writes arrive even if the call traps.
    SliceMut {
        /// Its contents.
        bytes: &'a mut [u8],
        /// The least alignment of its start.
        align: u32,
    },
    /// A function pointer to a host function.
    Callback(Callback),
}

/// The result of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A number or `bool`.
    Constant(Constant),
    /// A data or function pointer.
    Pointer(PointerValue),
    /// The bytes of an array, struct or tuple; `None` where they have no value, as in padding.
    Aggregate(Vec<Option<u8>>),
}

/// A data or function pointer with its authority. In another instance its target counts as ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerValue {
    pub(crate) instance: u64,
    pub(crate) pointer: Pointer,
}

impl PointerValue {
    /// The null pointer.
    pub const NULL: Self = PointerValue { instance: 0, pointer: Pointer::NULL };

    /// The address, which the interpreter invented.
    pub fn address(&self) -> u64 {
        self.pointer.address
    }

    /// The same pointer, moved by an offset that wraps.
    pub fn moved(self, bytes: u64) -> Self {
        PointerValue { pointer: self.pointer.plus(bytes), ..self }
    }
}

/// Whether a host function with the signature `host` can be called as `wanted`.
pub(crate) fn serves(host: &FunctionSignature, wanted: &FunctionSignature) -> bool {
    FunctionSignature { convention: wanted.convention, ..host.erased() } == wanted.erased()
}
