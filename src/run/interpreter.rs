//! Runs a module on the reference interpreter.

use std::sync::atomic::AtomicU8;

use interpreter::{Budget, Instance, Limits, Reason, Stop};
use ir::{FunctionDeclaration, FunctionId, Initializer};
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use runtime::trap::{self, AllocationReport, Cause, Report};

use super::program::{Engine, Program};
use super::settings::{Settings, setters};
use crate::input::{Names, Quoted};
use crate::values::{Outcome, for_interpreter};
use crate::{Argument, Diagnostic, Error, IntoModule, Module, Pointer, Trap};

/// Runs modules without compiling them. Results and traps are those of [`crate::Jit`]; it is far slower.
///
/// Imports resolve to host closures, to the tracked heap functions and to pure functions of libm.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Interpreter {
    settings: Settings,
    limits: Limits,
}

impl Interpreter {
    /// An interpreter without budgets, whose calls nest at most 100,000 deep.
    pub fn new() -> Self {
        Self::default()
    }

    setters!();

    /// Bounds the instructions that one call executes; see [`crate::TrapFacts::over_budget`].
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.limits.max_steps = Some(steps);
        self
    }

    /// Bounds the bytes of all live allocations; see [`crate::TrapFacts::over_budget`].
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.limits.max_memory = Some(bytes);
        self
    }

    /// Sets how many calls may be active. One more traps with "stack overflow".
    pub fn max_depth(mut self, calls: u32) -> Self {
        self.limits.max_depth = calls;
        self
    }

    /// Resolves a module's imports and sets up its storage.
    pub fn compile(&self, module: impl IntoModule) -> Result<Program, Error> {
        let (module, names) = (module.into_module()?, Names::default());
        let roots = self.settings.roots(&module, &names)?;
        let imports = self.resolve(&module, &roots).map_err(|error| self.settings.refusal(error, &module))?;
        let limits = Limits { max_heap: self.settings.max_heap.map(|bytes| bytes as u64), ..self.limits };
        let instance = Instance::new(module.clone(), imports, limits).map_err(|error| match error {
            interpreter::Error::StorageTooLarge(id) => {
                let ir::Storage { name, location, .. } = &module.storage[id];
                let message = format!("storage item {} exceeds the memory limit", Quoted(name));
                Error::Compile(Diagnostic::new(message, module.sources.resolve(*location)))
            }
            other => Error::Mismatch(other.to_string()),
        })?;
        let engine = Engine::Interpreted(Box::new(Interpreted(ReentrantMutex::new(instance))));
        Ok(Program::new(module, names, &roots, engine, self.settings.watch.clone()))
    }

    /// Refuses what the compiler would refuse, in its words.
    fn resolve(
        &self,
        module: &Module,
        roots: &[FunctionId],
    ) -> Result<Vec<(FunctionId, interpreter::HostFunction)>, backend::Error> {
        let (functions, storage) = backend::reachable(module, roots);
        let mut items = storage.into_iter().map(|id| &module.storage[id]);
        if let Some(item) = items.find(|item| item.initializer == Initializer::Imported) {
            let symbol = item.link_name.clone().unwrap_or_default();
            return Err(backend::Error::UnresolvedImport { symbol, location: item.location });
        }
        let imports = functions.into_iter().filter(|&id| module.body(id).is_none());
        imports
            .filter_map(|id| Some(self.provide(&module.declarations[id]).transpose()?.map(|it| (id, it))))
            .collect()
    }

    /// `None` for an import that the interpreter implements itself.
    fn provide(
        &self,
        import: &FunctionDeclaration,
    ) -> Result<Option<interpreter::HostFunction>, backend::Error> {
        let (symbol, location) = (import.link_name.clone().unwrap_or_default(), import.location);
        let given = self.settings.imports.get(&symbol).map(|function| function.0.clone());
        let Some(function) = given.or_else(|| backend::jit::math_function(import)) else {
            return interpreter::implements(import)
                .then_some(None)
                .ok_or(backend::Error::UnresolvedImport { symbol, location });
        };
        let mut function = for_interpreter(function);
        function.signature.convention = import.signature.convention;
        if function.signature != import.signature {
            let (declared, provided) = (import.signature.to_string(), function.signature.to_string());
            return Err(backend::Error::ImportMismatch { symbol, declared, provided, location });
        }
        Ok(Some(function))
    }
}

/// An instance that threads take turns on.
pub struct Interpreted(ReentrantMutex<Instance>);

impl Interpreted {
    pub fn lock(&self) -> ReentrantMutexGuard<'_, Instance> {
        self.0.lock()
    }

    pub fn call<'a>(
        &self,
        function: FunctionId,
        arguments: impl IntoIterator<Item = Argument<'a>>,
        interrupt: &AtomicU8,
    ) -> Result<Outcome, Trap> {
        let instance = self.lock();
        let module = instance.module();
        let arguments: Option<Vec<_>> = arguments.into_iter().map(Argument::into_interpreted).collect();
        let arguments = arguments.ok_or_else(|| Trap::refusal(module, function, Trap::STRANGE_POINTER))?;
        match instance.call_interruptible(function, arguments, interrupt) {
            Ok(Some(interpreter::Value::Constant(constant))) => Ok(Outcome::Bits(constant.bits())),
            Ok(Some(interpreter::Value::Pointer(pointer))) => {
                Ok(Outcome::Pointer(Pointer::interpreted(pointer)))
            }
            Ok(Some(interpreter::Value::Aggregate(_)) | None) => Ok(Outcome::Bits(0)),
            Err(Stop::Trap(trap)) => Err(translate(module, &trap)),
            Err(Stop::Budget(budget, site)) => {
                let (cause, reason) = match budget {
                    Budget::Steps(limit) => {
                        (Cause::TimeLimit, format!("interpreter step limit {limit} reached"))
                    }
                    Budget::Memory(limit) => {
                        (Cause::OutOfMemory, format!("interpreter memory limit {limit} reached"))
                    }
                };
                Err(Trap::over_budget(cause, reason, backend::place(module, site)))
            }
            Err(Stop::Error(error)) => Err(Trap::refusal(module, function, error)),
        }
    }
}

fn translate(module: &Module, trap: &interpreter::Trap) -> Trap {
    let callers: Vec<_> = trap.callers.iter().rev().map(|&site| backend::place(module, site)).collect();
    let allocation = trap.allocation.map(|allocation| AllocationReport {
        size: allocation.size,
        offset: allocation.offset as i64,
        made: allocation.allocated_at.map(|site| backend::place(module, site)),
    });
    let place = backend::place(module, trap.site);
    let report = Report { reason: reason(&trap.reason), place, line: None, allocation, callers: &callers };
    Trap::new(report, Some(trap.steps))
}

fn reason(reason: &Reason) -> trap::Reason<'_> {
    let with = |cause, operands| trap::Reason { cause, operands, text: "" };
    let cause = match *reason {
        Reason::Explicit(ref text) => return trap::Reason { text, ..with(Cause::Explicit, [0; 2]) },
        Reason::Misaligned { address, align } => return with(Cause::Misaligned, [address, align.into()]),
        Reason::Uninitialized(offset) => return with(Cause::Uninitialized, [offset, 0]),
        Reason::InvalidBool(byte) => return with(Cause::InvalidBool, [byte.into(), 0]),
        Reason::DivisionByZero => Cause::DivisionByZero,
        Reason::RemainderByZero => Cause::RemainderByZero,
        Reason::ConversionOutOfRange => Cause::ConversionOutOfRange,
        Reason::NullPointer => Cause::NullPointer,
        Reason::RawPointer => Cause::RawPointer,
        Reason::Ended => Cause::LifetimeEnded,
        Reason::OutOfBounds => Cause::OutOfBounds,
        Reason::AddressOverflow => Cause::AddressOverflow,
        Reason::ReadOnly => Cause::PermissionDenied,
        Reason::Overlap => Cause::OverlappingCopy,
        Reason::DifferentAllocations => Cause::DifferentAllocations,
        Reason::BadLifetimeEnd => Cause::BadLifetimeEnd,
        Reason::NotHeapBlock => Cause::NotHeapBlock,
        Reason::NullFunction => Cause::NullFunction,
        Reason::NotCallable => Cause::NotCallable,
        Reason::ExpiredFunction => Cause::TargetExpired,
        Reason::SignatureMismatch => Cause::SignatureMismatch,
        Reason::StackOverflow => Cause::StackOverflow,
        Reason::OutOfMemory => Cause::OutOfMemory,
        Reason::TimedOut => Cause::TimeLimit,
        Reason::Cancelled => Cause::Cancelled,
    };
    with(cause, [0; 2])
}
