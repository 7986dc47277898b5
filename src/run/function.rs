//! Handles through which the host calls a program.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU8;

use backend::jit::{Entry, Returned, Stop};
use ir::{FunctionDeclaration, FunctionId};

use super::interpreted;
use super::program::Engine;
use crate::input::Quoted;
use crate::values::{Arguments, Outcome};
use crate::{Argument, Error, Params, Pointer, Program, Return, Selector, Trap, Value};

/// A function whose signature was checked against Rust's types. It keeps its program alive.
pub struct Function<P, R> {
    untyped: UntypedFunction,
    signature: PhantomData<fn(P) -> R>,
}

impl<P: Params, R: Return> Function<P, R> {
    /// Calls it. Slices are lent with exactly their bounds and rights, which end when the call returns.
    #[inline]
    pub fn call(&self, arguments: P::Borrowed<'_>) -> Result<R, Trap> {
        self.untyped.enter(P::arguments(arguments), R::from_outcome)
    }
}

/// A function that takes values of any type, and checks them at each call. It keeps its program alive.
#[derive(Clone)]
pub struct UntypedFunction {
    program: Program,
    id: FunctionId,
    /// `None` on the interpreter.
    entry: Option<Entry>,
}

impl Program {
    /// A handle for calls with Rust's types. The signature is checked once, here.
    pub fn function<P: Params, R: Return>(
        &self,
        function: impl Into<Selector>,
    ) -> Result<Function<P, R>, Error> {
        self.untyped(function)?.typed()
    }

    /// A handle for calls whose arguments are checked each time.
    pub fn untyped(&self, function: impl Into<Selector>) -> Result<UntypedFunction, Error> {
        let id = self.root(&function.into())?;
        let FunctionDeclaration { name, signature, .. } = &self.module().declarations[id];
        let refusal = || {
            Error::Mismatch(format!(
                "function {} is {signature}, but a host passes no aggregates and no variable arguments",
                Quoted(name)
            ))
        };
        if signature.variadic || signature.params.iter().chain([&signature.ret]).any(ir::Type::is_aggregate) {
            return Err(refusal());
        }
        let entry = match self.engine() {
            Engine::Native(compiled) => Some(compiled.entry(id).ok_or_else(refusal)?),
            Engine::Interpreted(_) => None,
        };
        Ok(UntypedFunction { program: self.clone(), id, entry })
    }

    /// Calls a function once, with untyped values.
    pub fn call(&self, function: impl Into<Selector>, arguments: &[Value]) -> Result<Value, Error> {
        self.untyped(function)?.call(arguments)
    }
}

impl UntypedFunction {
    /// Its name and signature.
    pub fn declaration(&self) -> &FunctionDeclaration {
        &self.program.module().declarations[self.id]
    }

    /// The same function under Rust's types, if they fit.
    pub fn typed<P: Params, R: Return>(self) -> Result<Function<P, R>, Error> {
        let signature = &self.declaration().signature;
        if !P::fit(&signature.params) || !R::fits(&signature.ret) {
            let (params, result) = (type_name::<P>(), type_name::<R>());
            return Err(self.mismatch(format_args!("it is not {params} -> {result}")));
        }
        Ok(Function { untyped: self, signature: PhantomData })
    }

    /// Calls it with numbers and pointers.
    pub fn call(&self, arguments: &[Value]) -> Result<Value, Error> {
        self.call_with(arguments.iter().map(Argument::from).collect())
    }

    /// Calls it with arguments that may also be lent slices and callbacks.
    pub fn call_with(&self, arguments: Vec<Argument>) -> Result<Value, Error> {
        let signature = &self.declaration().signature;
        let (expected, given) = (signature.params.len(), arguments.len());
        if expected != given {
            return Err(self.mismatch(format_args!("the argument count must be {expected}, not {given}")));
        }
        if let Some(index) = arguments.iter().zip(&signature.params).position(|(given, ty)| !given.fits(ty)) {
            let ty = &signature.params[index];
            return Err(self.mismatch(format_args!("argument {} is no {ty}", index + 1)));
        }
        Ok(match self.enter(arguments, |outcome| outcome)? {
            Outcome::Bits(bits) => Value::from_pattern(&signature.ret, bits),
            Outcome::Pointer(pointer) => Value::Pointer(pointer),
        })
    }

    fn mismatch(&self, problem: fmt::Arguments) -> Error {
        let FunctionDeclaration { name, signature, .. } = self.declaration();
        Error::Mismatch(format!("function {} is {signature}: {problem}", Quoted(name)))
    }

    /// Each way gives its own `R`: results that merged before would pass through memory.
    #[inline(always)]
    fn enter<'a, R>(&self, arguments: impl Arguments<'a>, finish: impl Fn(Outcome) -> R) -> Result<R, Trap> {
        let (Engine::Native(compiled), Some(entry)) = (self.program.engine(), &self.entry) else {
            return self.interpret(arguments).map(finish);
        };
        if arguments.as_ref().iter().any(Argument::is_interpreted) {
            return Err(Trap::refusal(self.program.module(), self.id, Trap::STRANGE_POINTER));
        }
        let (mut arguments, watch) = (arguments.into_native(), self.program.watch());
        if !watch.is_active()
            && let Some(outcome) = entry.call_quickly(arguments.as_mut())
        {
            return match outcome {
                Ok(bits) => Ok(finish(Outcome::Bits(bits))),
                Err(stop) => Err(self.explain(stop)),
            };
        }
        let watched = watch.begin();
        match compiled.call(entry, arguments.as_mut(), watched.as_ref().map(|it| &it.flag.native)) {
            Ok(Returned::Bits(bits)) => Ok(finish(Outcome::Bits(bits))),
            Ok(Returned::Handle(handle)) => Ok(finish(Outcome::Pointer(Pointer::native(handle)))),
            Err(stop) => Err(self.explain(stop)),
        }
    }

    #[inline(never)]
    fn interpret<'a>(&self, arguments: impl Arguments<'a>) -> Result<Outcome, Trap> {
        let Engine::Interpreted(instance) = self.program.engine() else {
            unreachable!("`Program::untyped` prepares the entry of a compiled function")
        };
        let watched = self.program.watch().begin();
        let never_raised = AtomicU8::new(0);
        let interrupt = watched.as_ref().map_or(&never_raised, |it| &it.flag.interpreted);
        interpreted::call(&instance.lock(), self.id, arguments, interrupt)
    }

    #[cold]
    fn explain(&self, stop: Stop) -> Trap {
        match stop {
            Stop::Trap(record) => runtime::trap::with_report(&record, |report| Trap::new(report, None)),
            Stop::Misuse(misuse) => Trap::refusal(self.program.module(), self.id, misuse),
        }
    }
}

impl<P, R> Clone for Function<P, R> {
    fn clone(&self) -> Self {
        Function { untyped: self.untyped.clone(), signature: PhantomData }
    }
}

impl<P, R> fmt::Debug for Function<P, R> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.untyped.fmt(out)
    }
}

impl fmt::Debug for UntypedFunction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let FunctionDeclaration { name, signature, .. } = self.declaration();
        write!(out, "{}: {signature}", Quoted(name))
    }
}
