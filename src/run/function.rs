//! Handles through which the host calls a program.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU8;

use backend::jit::{Entry, Stop};
use ir::{FunctionDeclaration, FunctionId, Type};
use runtime::trap::{Cause, Report};

use super::argument::Arguments;
use super::program::Engine;
use super::{entered, interpreted};
use crate::input::Quoted;
use crate::values::{Fault, Passing};
use crate::{Argument, Error, Params, Pointer, Program, Return, Selector, Trap, Value};

/// What a call gave, before it has a Rust type.
pub struct Outcome {
    pub bits: u128,
    pub pointer: Option<Pointer>,
}

/// A function whose signature was checked against Rust's types. It keeps its program alive.
pub struct Function<P, R> {
    untyped: UntypedFunction,
    signature: PhantomData<fn(P) -> R>,
}

impl<P: Params, R: Return> Function<P, R> {
    /// Calls it. Slices are lent with exactly their bounds and rights, which end when the call returns.
    #[inline(always)]
    pub fn call(&self, arguments: P::Borrowed<'_>) -> Result<R, Trap> {
        let UntypedFunction { program, entry, is_simple, .. } = &self.untyped;
        if let (Passing::Number(result), Some(numbers), Some(entry), true) =
            (R::PASSING, P::numbers(&arguments), entry, is_simple)
        {
            let bits = entered::during(
                program,
                #[inline(always)]
                || entry.call_with_numbers(&numbers, result, |stop| self.untyped.explain(stop)),
            );
            return bits.map(R::from_number);
        }
        self.call_in_general(arguments)
    }

    #[inline(never)]
    fn call_in_general(&self, arguments: P::Borrowed<'_>) -> Result<R, Trap> {
        R::receive(
            &self.untyped,
            #[inline(always)]
            |place| P::call::<R>(arguments, &self.untyped, place),
        )
    }
}

/// A function that takes values of any type, and checks them at each call. It keeps its program alive.
#[derive(Clone)]
pub struct UntypedFunction {
    pub(super) program: Program,
    id: FunctionId,
    /// `None` on the interpreter.
    entry: Option<Entry>,
    /// Whether the entry is, and nothing may interrupt a call.
    is_simple: bool,
}

impl Program {
    /// A handle for calls with Rust's types. The signature is checked once, here.
    pub fn function<P: Params, R: Return>(
        &self,
        function: impl Into<Selector>,
    ) -> Result<Function<P, R>, Error> {
        self.handle(&function.into())?.typed()
    }

    /// A handle for calls whose arguments are checked each time.
    pub fn untyped(&self, function: impl Into<Selector>) -> Result<UntypedFunction, Error> {
        let function = self.handle(&function.into())?;
        let signature = &function.declaration().signature;
        let has_aggregates = signature.params.iter().chain([&signature.ret]).any(Type::is_aggregate);
        match has_aggregates {
            true => Err(function.mismatch(format_args!("aggregates need a typed call"))),
            false => Ok(function),
        }
    }

    fn handle(&self, function: &Selector) -> Result<UntypedFunction, Error> {
        let id = self.root(function)?;
        let mut function = UntypedFunction { program: self.clone(), id, entry: None, is_simple: false };
        if function.declaration().signature.variadic {
            return Err(function.mismatch(format_args!("a host passes no variable arguments")));
        } else if let Engine::Native(compiled) = self.engine() {
            function.entry = compiled.entry(id);
            function.is_simple =
                function.entry.as_ref().is_some_and(Entry::is_simple) && !self.watch().is_active();
        }
        Ok(function)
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
        let (signature, module) = (&self.declaration().signature, self.program.module());
        if !P::fit(&signature.params, module) || !R::fits(&signature.ret, module) {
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
    pub fn call_with(&self, mut arguments: Vec<Argument>) -> Result<Value, Error> {
        let signature = &self.declaration().signature;
        let (expected, given) = (signature.params.len(), arguments.len());
        if expected != given {
            return Err(self.mismatch(format_args!("the argument count must be {expected}, not {given}")));
        }
        if let Some(index) = arguments
            .iter()
            .zip(&signature.params)
            .position(|(given, ty)| !given.fits(ty, self.program.module()))
        {
            let ty = &signature.params[index];
            return Err(self.mismatch(format_args!("argument {} is no {ty}", index + 1)));
        }
        arguments.insert(0, false.into());
        let passing =
            if signature.ret.is_pointer() { Passing::Pointer } else { Passing::Number(&Type::Void) };
        let Outcome { bits, pointer } = self.enter(arguments, passing)?;
        Ok(pointer.map_or_else(|| Value::from_pattern(&signature.ret, bits), Value::Pointer))
    }

    fn mismatch(&self, problem: fmt::Arguments) -> Error {
        let FunctionDeclaration { name, signature, .. } = self.declaration();
        Error::Mismatch(format!("function {} is {signature}: {problem}", Quoted(name)))
    }

    #[inline(always)]
    pub(super) fn enter<'a>(&self, arguments: impl Arguments<'a>, result: Passing) -> Result<Outcome, Trap> {
        let skipped = usize::from(!matches!(result, Passing::Aggregate));
        let Some(entry) = &self.entry else {
            return self.interpret(arguments.into_iter().skip(skipped).collect());
        };
        if arguments.as_ref().iter().any(Argument::is_interpreted) {
            return Err(self.refusal(Cause::RawPointer, Fault::STRANGE_POINTER));
        }
        let (mut arguments, watched) = (arguments.into_native(), self.program.watch().begin());
        let (arguments, interrupt) =
            (&mut arguments.as_mut()[skipped..], watched.as_ref().map(|it| &it.flag.native));
        let explain = |stop| self.explain(stop);
        entered::during(
            &self.program,
            #[inline(always)]
            || match result {
                Passing::Pointer => entry
                    .call_for_pointer(arguments, interrupt, explain)
                    .map(|it| Outcome { bits: 0, pointer: Some(Pointer::native(it)) }),
                _ => entry.call(arguments, interrupt, explain).map(|bits| Outcome { bits, pointer: None }),
            },
        )
    }

    #[inline(never)]
    fn interpret(&self, arguments: Vec<Argument>) -> Result<Outcome, Trap> {
        let Engine::Interpreted(instance) = self.program.engine() else {
            unreachable!("`Program::handle` prepares the entry of a compiled function")
        };
        let arguments: Option<Vec<_>> = arguments.into_iter().map(Argument::into_interpreted).collect();
        let arguments = arguments.ok_or_else(|| self.refusal(Cause::RawPointer, Fault::STRANGE_POINTER))?;
        let watched = self.program.watch().begin();
        let never_raised = AtomicU8::new(0);
        let interrupt = watched.as_ref().map_or(&never_raised, |it| &it.flag.interpreted);
        entered::during(&self.program, || interpreted::call(&instance.lock(), self.id, arguments, interrupt))
    }

    #[cold]
    fn explain(&self, stop: Stop) -> Trap {
        match stop {
            Stop::Trap(record) => runtime::trap::with_report(&record, |report| {
                // The function may have left by a tail call to something that has no sites.
                let place = if report.place.name.is_empty() {
                    Trap::start_of(self.program.module(), self.id)
                } else {
                    report.place
                };
                Trap::new(Report { place, ..report }, None)
            }),
            Stop::Misuse(misuse) => self.refusal(Cause::RawPointer, misuse),
        }
    }

    /// Why an argument or the result cannot be passed.
    #[cold]
    pub(super) fn refuse(&self, fault: Fault) -> Trap {
        let (cause, reason) = fault.describe();
        self.refusal(cause, reason)
    }

    fn refusal(&self, cause: Cause, reason: impl fmt::Display) -> Trap {
        Trap::refusal(self.program.module(), self.id, cause, reason)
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
