//! Cranelift IR to machine code.

mod allocator;
mod extract;
pub mod returns_twice;
pub mod spill;
mod tables;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{Function, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind};
use cranelift_codegen::{CodegenError, Context};
use ir::FunctionId;

use crate::Error;
use crate::arch::{self, Setting};
use crate::clif::{Body, NOWHERE};
use crate::code::Code;
use crate::unit::Unit;

/// What precedes the code that Cranelift makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A check of the stack, and with debug information a thunk.
    Function,
    /// A check of the stack.
    Checked,
    /// Nothing. It need not have a context, or must keep all registers.
    Unchecked,
}

/// Cranelift refused a function, or failed on it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the function is too large")]
    TooLarge,
    #[error("{0}")]
    Fault(String),
    #[error(transparent)]
    Other(#[from] Error),
}

impl Refusal {
    pub fn of(self, unit: &Unit, function: FunctionId) -> Error {
        let declaration = unit.declaration(function);
        match self {
            Refusal::TooLarge => Error::limit(declaration, "the size of one function's code and frame"),
            Refusal::Fault(cause) => Error::internal(format_args!("in {:?}: {cause}", declaration.name)),
            Refusal::Other(error) => error,
        }
    }
}

thread_local! {
    /// Keeps Cranelift's buffers from one function to the next. Boxed, since thread-local storage is taken from
    /// the stack of every thread, also from the small ones that a program starts.
    static CONTEXT: RefCell<Option<Box<Context>>> = const { RefCell::new(None) };
}

/// The buffers of a larger function are not kept.
const KEPT_INSTRUCTIONS: usize = 20_000;

/// Runs Cranelift's optimiser. It comes before checks are expanded: it would keep their many small values
/// alive for later ones, at the cost of the program's own, and would take several times as long.
pub fn optimize(unit: &Unit, body: &mut Body) -> Result<(), Refusal> {
    if unit.options.optimize && !body.is_too_deep {
        let isa = arch::isa(unit.options.cpu, Setting::Optimizing)?;
        body.func = with_context(std::mem::replace(&mut body.func, Function::new()), |context| {
            guarded(|| context.optimize(&*isa, &mut ControlPlane::default()))?;
            Ok(std::mem::replace(&mut context.func, Function::new()))
        })?;
    }
    Ok(())
}

pub fn compile(unit: &Unit, mut body: Body, entry: Entry) -> Result<Code, Refusal> {
    // Unoptimised code spends most of its time in the few helpers that check for it.
    let is_function = entry == Entry::Function;
    let improves = unit.options.optimize || !is_function;
    let allocates = !is_function || improves && allocator::has_cold_ways(&body.func);
    let manner = arch::machine::Manner { improves, allocates, has_context: is_function };
    let setting = if allocates && is_function { allocator::setting(&body.func) } else { Setting::Plain };
    let isa = arch::isa(unit.options.cpu, setting)?;
    if allocates {
        tables::guard(&mut body.func);
    }
    mark_for_machine(&mut body.func, allocates);
    let mut code = with_context(body.func, |context| {
        guarded(|| {
            context.compile(&*isa, &mut ControlPlane::default()).map(drop).map_err(|error| error.inner)
        })?;
        extract::code(context, body.tables, unit.options.debug, manner).map_err(Refusal::Fault)
    })?;
    if entry != Entry::Unchecked {
        arch::stack_check::add(&mut code);
    }
    let has_thunk = entry == Entry::Function && unit.options.debug;
    arch::placement::pad(&mut code, if has_thunk { arch::stubs::THUNK } else { 0 });
    if has_thunk {
        arch::stubs::add_debug_thunk(&mut code);
    }
    Ok(code)
}

/// Cranelift's output tells neither where the stack slots end, nor which blocks are cold.
fn mark_for_machine(func: &mut Function, marks_blocks: bool) {
    let last = func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 0));
    let cold: Vec<_> =
        func.layout.blocks().filter(|&block| marks_blocks && func.layout.is_cold(block)).collect();
    for block in cold {
        let mut cursor = FuncCursor::new(func).at_first_insertion_point(block);
        let (frame, byte) = (cursor.ins().stack_addr(I64, last, 0), cursor.ins().iconst(I8, 0));
        cursor.ins().store(MemFlagsData::trusted(), byte, frame, NOWHERE);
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
