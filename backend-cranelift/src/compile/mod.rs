//! Cranelift IR to machine code.

mod code;
pub mod isa;
mod placement;
mod returns_twice;
mod spill;
mod stack_check;
pub mod unwind;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::{CodegenError, Context};
use ir::FunctionId;

pub use self::code::{Code, Reference, ReferenceKind};
use crate::clif::Body;
use crate::unit::Unit;
use crate::{Error, Options};

/// Whether a function may count on a context in `r15` for a check of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Checked,
    Unchecked,
}

/// Cranelift refused a function, or failed on it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the function is too large")]
    TooLarge,
    #[error("{0}")]
    Fault(String),
}

impl Refusal {
    pub fn of(self, unit: &Unit, function: FunctionId) -> Error {
        let declaration = unit.declaration(function);
        match self {
            Refusal::TooLarge => Error::limit(declaration, "the size of one function's code and frame"),
            Refusal::Fault(cause) => Error::internal(format_args!("in {:?}: {cause}", declaration.name)),
        }
    }
}

pub struct Compiler {
    isa: OwnedTargetIsa,
    /// The same with Cranelift's optimiser, if the options ask for one.
    optimizing: Option<OwnedTargetIsa>,
    options: Options,
}

thread_local! {
    /// Keeps Cranelift's buffers from one function to the next. Boxed, since thread-local storage is taken from
    /// the stack of every thread, also from the small ones that a program starts.
    static CONTEXT: RefCell<Option<Box<Context>>> = const { RefCell::new(None) };
}

/// The buffers of a larger function are not kept.
const KEPT_INSTRUCTIONS: usize = 20_000;

impl Compiler {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let optimizing = options.optimize.then(|| isa::build(options)).transpose()?;
        Ok(Compiler {
            isa: isa::build(&Options { optimize: false, ..*options })?,
            optimizing,
            options: *options,
        })
    }

    pub fn isa(&self) -> &OwnedTargetIsa {
        &self.isa
    }

    /// Runs Cranelift's optimiser. It comes before checks are expanded: it would keep their many small values
    /// alive for later ones, at the cost of the program's own, and would take several times as long.
    pub fn optimize(&self, body: &mut Body) -> Result<(), Refusal> {
        let Some(isa) = self.optimizing.as_ref().filter(|_| !body.is_too_deep) else { return Ok(()) };
        body.func = with_context(std::mem::replace(&mut body.func, Function::new()), |context| {
            guarded(|| context.optimize(&**isa, &mut ControlPlane::default()))?;
            Ok(std::mem::replace(&mut context.func, Function::new()))
        })?;
        Ok(())
    }

    pub fn compile(&self, mut body: Body, entry: Entry) -> Result<Code, Refusal> {
        returns_twice::run(&mut body);
        spill::run(&mut body.func);
        let mut code = with_context(body.func, |context| {
            guarded(|| {
                context
                    .compile(&*self.isa, &mut ControlPlane::default())
                    .map(drop)
                    .map_err(|error| error.inner)
            })?;
            Code::new(self, context, body.tables)
        })?;
        if entry == Entry::Checked {
            stack_check::add(&mut code);
        }
        placement::choose(&mut code);
        Ok(code)
    }
}

fn with_context<T>(
    func: Function,
    work: impl FnOnce(&mut Context) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let mut context =
        CONTEXT.try_with(RefCell::take).ok().flatten().unwrap_or_else(|| Box::new(Context::new()));
    let is_small = func.dfg.num_insts() < KEPT_INSTRUCTIONS;
    context.func = func;
    let result = work(&mut context)?;
    if is_small {
        context.clear();
        let _ = CONTEXT.try_with(|kept| kept.replace(Some(context)));
    }
    Ok(result)
}

/// Cranelift asserts some of its limits.
fn guarded(step: impl FnOnce() -> Result<(), CodegenError>) -> Result<(), Refusal> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(())) => Ok(()),
        Ok(Err(CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge)) => Err(Refusal::TooLarge),
        Ok(Err(error)) => Err(Refusal::Fault(format!("{error:?}"))),
        Err(_) => Err(Refusal::Fault("Cranelift panicked".into())),
    }
}
