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
    options: Options,
}

thread_local! {
    /// Keeps Cranelift's buffers from one function to the next.
    static CONTEXT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

/// The buffers of a larger function are not kept.
const KEPT_INSTRUCTIONS: usize = 20_000;

impl Compiler {
    pub fn new(options: &Options) -> Result<Self, Error> {
        Ok(Compiler { isa: isa::build(options)?, options: *options })
    }

    pub fn isa(&self) -> &OwnedTargetIsa {
        &self.isa
    }

    fn unoptimizing_isa(&self) -> Result<OwnedTargetIsa, Refusal> {
        isa::build(&Options { optimize: false, ..self.options })
            .map_err(|error| Refusal::Fault(error.to_string()))
    }

    pub fn compile(&self, mut body: Body, entry: Entry) -> Result<Code, Refusal> {
        if body.is_too_deep && self.options.optimize {
            let plain = Compiler::new(&Options { optimize: false, ..self.options });
            return plain.map_err(|error| Refusal::Fault(error.to_string()))?.compile(body, entry);
        }
        let mut context = CONTEXT.try_with(RefCell::take).ok().flatten().unwrap_or_else(Context::new);
        let is_small = body.func.dfg.num_insts() < KEPT_INSTRUCTIONS;
        let returns_twice = returns_twice::run(&mut body);
        context.func = body.func;
        let isa = if returns_twice || spill::run(&mut context.func) {
            &self.unoptimizing_isa()?
        } else {
            &self.isa
        };
        // Cranelift asserts some of its limits.
        let compiled =
            catch_unwind(AssertUnwindSafe(|| match context.compile(&**isa, &mut ControlPlane::default()) {
                Ok(_) => Ok(()),
                Err(error)
                    if matches!(
                        error.inner,
                        CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge
                    ) =>
                {
                    Err(Refusal::TooLarge)
                }
                Err(error) => Err(Refusal::Fault(format!("{:?}", error.inner))),
            }));
        compiled.unwrap_or_else(|_| Err(Refusal::Fault("Cranelift panicked".into())))?;
        let mut code = Code::new(self, &context, body.tables)?;
        if entry == Entry::Checked {
            stack_check::add(&mut code);
        }
        placement::choose(&mut code);
        if is_small {
            context.clear();
            let _ = CONTEXT.try_with(|kept| kept.replace(Some(context)));
        }
        Ok(code)
    }
}
