//! Rust closures that programs can call.

use std::fmt;
use std::sync::{Arc, OnceLock};

use backend::jit;
use ir::{CallingConvention, Constant, FunctionSignature, Type};

use super::typed::for_each_arity;
use super::{Scalar, Value};
use crate::Error;

/// A closure with its signature. Closures convert by themselves; make one by hand only if the signature is
/// not known until the host runs.
#[derive(Clone)]
pub struct HostFunction(pub(crate) Arc<jit::HostFunction>);

impl HostFunction {
    /// A function on untyped values. Its parameters are numbers or `bool`s; its result may also be `void`.
    ///
    /// If `code` returns a value of another type, that is a panic in the host function.
    pub fn new(
        params: Vec<Type>,
        result: Type,
        code: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let returned = Some(&result).filter(|ty| **ty != Type::Void);
        if let Some(ty) = params.iter().chain(returned).find(|ty| ty.bits().is_none()) {
            return Err(Error::Mismatch(format!("a host function cannot take or return {ty}")));
        }
        Ok(Self::on_patterns(params.clone(), result.clone(), move |bits| {
            let values: Vec<_> =
                params.iter().zip(bits).map(|(ty, &bits)| Value::from_pattern(ty, bits)).collect();
            let value = code(&values);
            let (ty, bits) = value.number();
            assert!(*ty == result, "a host function of result type {result} returned {value}");
            bits
        }))
    }

    fn on_patterns(
        params: Vec<Type>,
        result: Type,
        code: impl Fn(&[u128]) -> u128 + Send + Sync + 'static,
    ) -> Self {
        HostFunction(Arc::new(jit::HostFunction::new(params, result, code)))
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "HostFunction({})", signature(&self.0))
    }
}

fn signature(function: &jit::HostFunction) -> FunctionSignature {
    let (params, ret) = (function.params().to_vec(), function.ret().clone());
    FunctionSignature { params, ret, convention: CallingConvention::SysV64, variadic: false }
}

/// The same function, as the interpreter takes it.
pub fn for_interpreter(function: Arc<jit::HostFunction>) -> interpreter::HostFunction {
    interpreter::HostFunction {
        signature: signature(&function),
        closure: Arc::new(move |arguments: &[Constant]| {
            let bits: Vec<_> = arguments.iter().map(Constant::bits).collect();
            Constant::from_bits(function.ret().clone(), function.call(&bits))
        }),
    }
}

/// A closure of up to 16 [`Scalar`]s that returns a [`Scalar`] or nothing, or a [`HostFunction`].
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

/// What a host closure may return.
pub trait HostResult {
    const TYPE: Type;

    fn into_pattern(self) -> u128;
}

impl HostResult for () {
    const TYPE: Type = Type::Void;

    fn into_pattern(self) -> u128 {
        0
    }
}

impl<T: Scalar> HostResult for T {
    const TYPE: Type = T::TYPE;

    fn into_pattern(self) -> u128 {
        self.to_pattern()
    }
}

macro_rules! closure {
    ($count:literal $($ty:ident $value:ident)*) => {
        impl<Code, R, $($ty),*> IntoHostFunction<fn($($ty),*) -> R> for Code
        where
            Code: Fn($($ty),*) -> R + Send + Sync + 'static,
            R: HostResult,
            $($ty: Scalar,)*
        {
            fn into_host_function(self) -> HostFunction {
                HostFunction::on_patterns(vec![$($ty::TYPE),*], R::TYPE, move |bits| {
                    let [$($value),*] = *bits else { unreachable!("engines check a host function's signature") };
                    self($($ty::from_pattern($value)),*).into_pattern()
                })
            }
        }
    };
}

for_each_arity!(closure);

/// A closure that a program receives as a function pointer.
///
/// The program may keep the pointer. Once the `Callback` is dropped, a call through it traps with
/// "function pointer target has expired"; a call under another signature traps too.
pub struct Callback {
    function: HostFunction,
    pub(super) native: jit::Callback,
    interpreted: OnceLock<interpreter::HostFunction>,
}

impl Callback {
    /// Makes a closure callable.
    pub fn new<Signature>(closure: impl IntoHostFunction<Signature>) -> Self {
        let function = closure.into_host_function();
        Callback { native: jit::Callback::new(function.0.clone()), function, interpreted: OnceLock::new() }
    }

    pub(super) fn interpreted(&self) -> interpreter::Callback {
        self.interpreted.get_or_init(|| for_interpreter(self.function.0.clone())).callback()
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Callback({})", signature(&self.function.0))
    }
}
