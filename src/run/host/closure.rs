//! Closures with Rust's types, as host functions.

use std::marker::PhantomData;

use ir::{Module, Type};

use super::call::{Answer, Call};
use super::{HostFunction, HostParam, HostResult};
use crate::values::{Fault, for_each_arity};

/// A closure of up to 16 [`HostParam`]s that gives a [`HostResult`], or a [`HostFunction`].
///
/// If it panics, the panic reaches the Rust code that called the program.
pub trait IntoHostFunction<Signature> {
    /// Pairs the closure with its signature.
    fn into_host_function(self) -> HostFunction;
}

impl IntoHostFunction<HostFunction> for HostFunction {
    fn into_host_function(self) -> HostFunction {
        self
    }
}

struct Closure<Code, Signature>(Code, PhantomData<Signature>);

/// Receives each parameter in turn, and then goes on with all of them.
macro_rules! receive_each {
    ($call:ident, $position:expr, $run:expr;) => { $run };
    ($call:ident, $position:expr, $run:expr; $ty:ident $value:ident $($rest:ident)*) => {
        $ty::receive($call, $position, #[inline(always)] |$value| receive_each!($call, $position + $ty::WIDTH, $run; $($rest)*))
    };
}

macro_rules! closure {
    ($count:literal $($ty:ident $value:ident)*) => {
        // The first bound finds the types, and the second lets them borrow for one call.
        impl<Code, R, $($ty),*> IntoHostFunction<fn($($ty),*) -> R> for Code
        where
            Code: Fn($($ty),*) -> R + Fn($($ty::Borrowed<'_>),*) -> R + Send + Sync + 'static,
            R: HostResult + 'static,
            $($ty: HostParam + 'static,)*
        {
            fn into_host_function(self) -> HostFunction {
                HostFunction::of(Closure(self, PhantomData::<fn($($ty),*) -> R>))
            }
        }

        impl<Code, R, $($ty),*> Answer for Closure<Code, fn($($ty),*) -> R>
        where
            Code: Fn($($ty::Borrowed<'_>),*) -> R + Send + Sync + 'static,
            R: HostResult + 'static,
            $($ty: HostParam + 'static,)*
        {
            fn types(&self) -> (Vec<Type>, Type) {
                (<[Vec<Type>]>::concat(&[$($ty::types()),*]), R::ty())
            }

            fn fits(&self, params: &[Type], result: &Type, module: &Module) -> bool {
                let _rest = &mut { params };
                $(_rest.split_off(..$ty::WIDTH).is_some_and(|params| $ty::fits(params, module)) &&)*
                _rest.is_empty() && R::fits(result, module)
            }

            fn keeps_pointers(&self) -> bool {
                $($ty::KEEPS_POINTERS ||)* R::KEEPS_POINTERS
            }

            #[inline(always)]
            fn answer<'a>(&self, call: &mut impl Call<'a>) -> Result<(), Fault> {
                let _call = &*call;
                let result: Result<R, Fault> = receive_each!(_call, 0, Ok((self.0)($($value),*)); $($ty $value)*);
                result?.give(call)
            }
        }
    };
}
for_each_arity!(closure);
