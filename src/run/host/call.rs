//! A call of a host function, on either engine.

use backend::jit;
use interpreter::{HostCall, HostMemory, PointerValue, Reason};
use ir::{CallingConvention, FunctionSignature, Module, Type};
use runtime::trap::Cause;

use crate::run::memory::Native;
use crate::values::{Fault, Memory};

/// A pointer of a running call.
pub type Place<'a, C> = <<C as Call<'a>>::Memory as Memory<'a>>::Place;

/// Arguments are counted as the signature does. An aggregate is a pointer to a copy.
pub trait Call<'a> {
    type Memory: Memory<'a>;

    fn memory(&self) -> Self::Memory;
    fn bits(&self, position: usize) -> u128;
    fn pointer(&self, position: usize) -> Place<'a, Self>;
    /// Where the result goes, if it is an aggregate.
    fn result_place(&self) -> Option<Place<'a, Self>>;
    fn give_bits(&mut self, bits: u128);
    fn give_pointer(&mut self, pointer: Place<'a, Self>);
}

impl<'a> Call<'a> for jit::Call<'a> {
    type Memory = Native<'a, 'static>;

    #[inline]
    fn memory(&self) -> Self::Memory {
        Native { memory: self.memory, owner: None }
    }

    #[inline]
    fn bits(&self, position: usize) -> u128 {
        jit::Call::bits(self, position)
    }

    #[inline]
    fn pointer(&self, position: usize) -> jit::Place<'a> {
        jit::Call::pointer(self, position)
    }

    #[inline]
    fn result_place(&self) -> Option<jit::Place<'a>> {
        jit::Call::result_place(self)
    }

    #[inline]
    fn give_bits(&mut self, bits: u128) {
        jit::Call::give_bits(self, bits);
    }

    fn give_pointer(&mut self, pointer: jit::Place<'a>) {
        jit::Call::give_pointer(self, pointer);
    }
}

impl<'a> Call<'a> for HostCall<'a> {
    type Memory = HostMemory<'a>;

    fn memory(&self) -> Self::Memory {
        self.memory
    }

    fn bits(&self, position: usize) -> u128 {
        HostCall::bits(self, position)
    }

    fn pointer(&self, position: usize) -> PointerValue {
        HostCall::pointer(self, position)
    }

    fn result_place(&self) -> Option<PointerValue> {
        self.result_place
    }

    fn give_bits(&mut self, bits: u128) {
        HostCall::give_bits(self, bits);
    }

    fn give_pointer(&mut self, pointer: PointerValue) {
        HostCall::give_pointer(self, pointer);
    }
}

/// A host function, written once for both engines.
pub trait Answer: Send + Sync + 'static {
    /// Parameters and a result that it fits.
    fn types(&self) -> (Vec<Type>, Type);
    fn fits(&self, params: &[Type], result: &Type, module: &Module) -> bool;
    /// Whether a pointer may outlast its call.
    fn keeps_pointers(&self) -> bool;
    fn answer<'a>(&self, call: &mut impl Call<'a>) -> Result<(), Fault>;
}

/// The same, as the engines take it.
pub trait Code: jit::Host {
    fn interpret(&self, call: &mut HostCall) -> Result<(), interpreter::Fault>;
}

pub struct OnBoth<T>(pub T);

impl<T: Answer> jit::Host for OnBoth<T> {
    fn signature(&self, convention: CallingConvention) -> FunctionSignature {
        let (params, ret) = self.0.types();
        FunctionSignature { params, ret, convention, variadic: false }
    }

    fn fits(&self, signature: &FunctionSignature, module: &Module) -> bool {
        !signature.variadic && self.0.fits(&signature.params, &signature.ret, module)
    }

    fn keeps_pointers(&self) -> bool {
        self.0.keeps_pointers()
    }

    #[inline(always)]
    fn answer(&self, call: &mut jit::Call) -> Result<(), jit::Failure> {
        self.0.answer(call).map_err(|fault| match fault {
            Fault::Native(fault) => jit::Failure::Fault(fault),
            other => jit::Failure::Said(other.describe().1),
        })
    }
}

impl<T: Answer> Code for OnBoth<T> {
    fn interpret(&self, call: &mut HostCall) -> Result<(), interpreter::Fault> {
        self.0.answer(call).map_err(|fault| match fault {
            Fault::Interpreted(fault) => *fault,
            Fault::Native(fault) if fault.cause == Cause::OutOfMemory => Reason::OutOfMemory.into(),
            other => Reason::Host(other.describe().1.into()).into(),
        })
    }
}
