//! What passes between the host and a program.

use std::sync::{Arc, Weak};

use ir::{Constant, FunctionSignature};

use crate::memory::Pointer;

/// The code of a host function. It gives `None` for `void`.
pub type Closure = dyn Fn(&[Constant]) -> Option<Constant> + Send + Sync;

/// A function that the host provides for an import.
#[derive(Clone)]
pub struct HostFunction {
    /// Its parameters and result, all numbers or `bool`s. It serves either convention.
    pub signature: FunctionSignature,
    /// Its code.
    pub closure: Arc<Closure>,
}

/// A host function that a program gets as a function pointer, and that expires when the host drops it.
#[derive(Clone, Debug)]
pub struct Callback {
    /// Its parameters and result, all numbers or `bool`s. It serves either convention.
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

/// An argument of [`crate::Instance::call`].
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
}

/// Whether a host function with the signature `host` can be called as `wanted`.
pub(crate) fn serves(host: &FunctionSignature, wanted: &FunctionSignature) -> bool {
    host.params == wanted.params
        && host.ret == wanted.ret
        && !wanted.variadic
        && wanted.params.iter().all(|ty| ty.bits().is_some())
}
