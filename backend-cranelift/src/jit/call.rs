//! Calls from Rust into a program.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use ir::{FunctionId, Type};
use runtime::memory::{Authority, Pointer};
use runtime::trap::{Cause, Record};
use runtime::{Context, OwnedContext, Registers, Stack};

use super::host::PANIC;
use super::words::{Assigner, Words};
use super::{Callback, Misuse, Program};

/// A function of a program, ready to be called.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Keeps the code alive.
    program: Program,
    code: usize,
    /// Where each parameter goes, and whether it is a pointer.
    params: Box<[(Words, bool)]>,
    stack_words: usize,
    result: Words,
    returns_pointer: bool,
    /// Whether a call leaves nothing behind, whatever its arguments.
    is_stateless: bool,
}

/// An argument of a call.
#[derive(Debug)]
pub enum Argument<'a> {
    /// The bit pattern of a number or `bool`.
    Bits(u128),
    /// Bytes that the program may read until the call returns.
    Shared(&'a [u8]),
    /// Bytes that it may also write.
    Exclusive(&'a mut [u8]),
    /// A pointer that this program, or one linked to it, returned.
    Handle(&'a Handle),
    /// A closure, as a function pointer.
    Callback(&'a Callback),
    /// An address that nothing tracks.
    Foreign(ForeignAddress),
}

/// Memory or code that a program may use without checks.
#[derive(Clone, Copy, Debug)]
pub struct ForeignAddress(usize);

impl ForeignAddress {
    /// The null pointer.
    pub const NULL: Self = ForeignAddress(0);

    /// Vouches for an address.
    ///
    /// # Safety
    /// Whatever the program does with it, and with the pointers that it finds there, is sound.
    pub unsafe fn new(address: usize) -> Self {
        ForeignAddress(address)
    }
}

/// A pointer that a program returned. It can only be passed back.
#[derive(Clone, Debug)]
pub struct Handle {
    /// Keeps the pointer's header alive.
    program: Program,
    pointer: Pointer,
}

impl Handle {
    /// The address, for display.
    pub fn address(&self) -> usize {
        self.pointer.address
    }
}

/// The result of a call.
#[derive(Debug)]
pub enum Returned {
    /// The bit pattern of a number or `bool`; 0 for void.
    Bits(u128),
    /// A data or function pointer.
    Handle(Handle),
}

/// Why a call gave no result.
#[derive(Debug)]
pub enum Stop {
    /// It trapped. [`runtime::trap::with_report`] tells where, as long as the program lives.
    Trap(Box<Record>),
    /// It was not made.
    Misuse(Misuse),
}

/// Stops the calls that it is given to, from any thread. Only code compiled to be interruptible looks.
#[derive(Debug, Default)]
pub struct Interrupt(AtomicU8);

impl Interrupt {
    /// Makes those calls trap: with "time limit reached" for that cause, else with "cancelled".
    pub fn raise(&self, cause: Cause) {
        let cause = if cause == Cause::TimeLimit { cause } else { Cause::Cancelled };
        self.0.store(cause as u8, Ordering::Relaxed);
    }

    /// The byte that is polled: 0, or the cause.
    pub fn flag(&self) -> &AtomicU8 {
        &self.0
    }
}

static NEVER: Interrupt = Interrupt(AtomicU8::new(0));

thread_local! {
    static STACK: Cell<Option<Stack>> = const { Cell::new(None) };
    /// For calls that leave nothing behind. A nested call finds none, and makes its own.
    static SPARE: Cell<Option<OwnedContext>> = const { Cell::new(None) };
}

impl Program {
    /// Prepares calls of a root. `None` for another function, and for one that is variadic or takes or
    /// returns an aggregate.
    pub fn entry(&self, function: FunctionId) -> Option<Entry> {
        let signature = &self.0.module.declarations.get(function)?.signature;
        if signature.variadic || signature.params.iter().chain([&signature.ret]).any(Type::is_aggregate) {
            return None;
        }
        let mut assigner = Assigner::default();
        Some(Entry {
            program: self.clone(),
            code: self.code(function)?,
            params: signature.params.iter().map(|ty| (assigner.next(ty), ty.is_pointer())).collect(),
            stack_words: assigner.stack as usize,
            result: Assigner::default().next(&signature.ret),
            returns_pointer: signature.ret.is_pointer(),
            is_stateless: self.0.is_stateless && !signature.ret.is_pointer(),
        })
    }

    /// Calls a function. A panic in a closure that it calls goes on from here.
    pub fn call(
        &self,
        entry: &Entry,
        arguments: &mut [Argument],
        interrupt: Option<&Interrupt>,
    ) -> Result<Returned, Stop> {
        if !entry.program.is(self) {
            return Err(Stop::Misuse(Misuse::OtherProgram));
        }
        let interrupt = interrupt.unwrap_or(&NEVER);
        let outcome = if entry.is_stateless && !arguments.iter().any(Argument::outlasts) {
            entry.run_alone(arguments, &mut entry.stack(), interrupt).map(Returned::Bits)
        } else {
            entry.run_in_group(arguments, interrupt)
        };
        if outcome.is_err() {
            resume_panic();
        }
        outcome
    }
}

impl Argument<'_> {
    /// Whether it leads to memory that lasts longer than the call.
    #[inline(always)]
    fn outlasts(&self) -> bool {
        matches!(self, Argument::Handle(_) | Argument::Foreign(ForeignAddress(1..)))
    }
}

#[cold]
fn resume_panic() {
    if let Ok(Some(payload)) = PANIC.try_with(Cell::take) {
        std::panic::resume_unwind(payload);
    }
}

#[inline(always)]
fn thread_stack() -> Stack {
    if STACK.get().is_none() {
        STACK.set(Some(Stack::of_thread()));
    }
    STACK.get().expect("it was just set")
}

/// Frees a context, and the heap blocks that nothing can reach once it is gone.
#[cold]
fn discard(context: OwnedContext) {
    context.collect([&*context].into_iter(), true);
}

#[cold]
fn trapped(context: &Context) -> Stop {
    Stop::Trap(Box::new(*context.record()))
}

impl Entry {
    /// Makes a call that needs no lock and no arguments on the stack, as [`Program::call`] would; `None` for
    /// any other. It is inlined whole, so that arguments and result never pass through memory.
    #[inline(always)]
    pub fn call_quickly(&self, arguments: &mut [Argument]) -> Option<Result<u128, Stop>> {
        if !self.is_stateless || self.stack_words != 0 || arguments.iter().any(Argument::outlasts) {
            return None;
        }
        let outcome = self.run_alone(arguments, &mut [], &NEVER);
        if outcome.is_err() {
            resume_panic();
        }
        Some(outcome)
    }

    #[inline(always)]
    fn run_alone(
        &self,
        arguments: &mut [Argument],
        stack: &mut [u64],
        interrupt: &Interrupt,
    ) -> Result<u128, Stop> {
        let context = SPARE.try_with(Cell::take).ok().flatten().or_else(OwnedContext::isolated);
        let context = context.ok_or(Stop::Misuse(Misuse::OutOfMemory))?;
        context.set_heap_budget(self.program.0.limits.heap);
        let outcome = self.run(&context, arguments, stack, interrupt);
        if context.heap_blocks() == 0 {
            let _ = SPARE.try_with(|spare| spare.set(Some(context)));
        } else {
            discard(context);
        }
        outcome
    }

    #[inline(always)]
    fn stack(&self) -> Vec<u64> {
        vec![0; self.stack_words]
    }

    fn run_in_group(&self, arguments: &mut [Argument], interrupt: &Interrupt) -> Result<Returned, Stop> {
        self.program.0.group.with(|state, context| {
            let meets_c =
                arguments.iter().any(|argument| matches!(argument, Argument::Foreign(ForeignAddress(1..))));
            if meets_c && state.join_process(context).is_err() {
                return Err(Stop::Misuse(Misuse::OutOfMemory));
            }
            state.running(context, || {
                let outcome = self.run(context, arguments, &mut self.stack(), interrupt).map(|bits| {
                    if self.returns_pointer {
                        Returned::Handle(self.handle(context, bits))
                    } else {
                        Returned::Bits(bits)
                    }
                });
                let returned = outcome.is_ok();
                (outcome, returned)
            })
        })
    }

    #[inline(always)]
    fn run(
        &self,
        context: &Context,
        arguments: &mut [Argument],
        stack: &mut [u64],
        interrupt: &Interrupt,
    ) -> Result<u128, Stop> {
        let (mut registers, mark) = (Registers::default(), context.frame_mark());
        if let Err(misuse) = self.pass(context, arguments, &mut registers, stack) {
            context.leave_call(mark);
            return Err(Stop::Misuse(misuse));
        }
        let room = thread_stack().for_call(self.program.0.limits.stack);
        // SAFETY: the arguments fit the function, whose program is alive. The context is this thread's own,
        // or locked with all that it can reach. The flag outlives the call, and holds what `raise` wrote.
        let returned = unsafe {
            let outer = (context.replace_stack(room), context.replace_interrupt(&interrupt.0));
            let returned = runtime::enter(context, self.code, &mut registers, stack);
            context.replace_stack(outer.0);
            context.replace_interrupt(outer.1);
            returned
        };
        // Ends the loans, and the locals of the frames that a trap skipped.
        context.leave_call(mark);
        if !returned {
            return Err(trapped(context));
        }
        Ok(self.result.get(&registers, &[]))
    }

    fn handle(&self, context: &Context, bits: u128) -> Handle {
        // SAFETY: the word is an authority of this group, which the handle keeps alive.
        let authority = unsafe { Authority::from_bits((bits >> 64) as usize) };
        context.pin(authority);
        Handle { program: self.program.clone(), pointer: Pointer { address: bits as usize, authority } }
    }

    #[inline(always)]
    fn pass(
        &self,
        context: &Context,
        arguments: &mut [Argument],
        registers: &mut Registers,
        stack: &mut [u64],
    ) -> Result<(), Misuse> {
        if arguments.len() != self.params.len() {
            return Err(Misuse::ArgumentCount);
        }
        for (position, (argument, (words, is_pointer))) in arguments.iter_mut().zip(&self.params).enumerate()
        {
            let bits = match (argument, is_pointer) {
                (Argument::Bits(bits), false) => *bits,
                (Argument::Bits(_), true) | (_, false) => return Err(Misuse::ArgumentKind(position)),
                (pointer, true) => {
                    let pointer = self.pointer(context, pointer)?;
                    (pointer.authority.bits() as u128) << 64 | pointer.address as u128
                }
            };
            words.put(bits, registers, stack);
        }
        Ok(())
    }

    fn pointer(&self, context: &Context, argument: &mut Argument) -> Result<Pointer, Misuse> {
        match argument {
            // SAFETY: the slice is borrowed for the whole call, and `run` ends the loan.
            Argument::Shared(bytes) => unsafe { context.lend(bytes.as_ptr() as usize, bytes.len(), false) },
            // SAFETY: as above.
            Argument::Exclusive(bytes) => unsafe {
                context.lend(bytes.as_mut_ptr() as usize, bytes.len(), true)
            },
            Argument::Handle(handle)
                if Arc::ptr_eq(handle.program.0.group.head(), self.program.0.group.head()) =>
            {
                Some(handle.pointer)
            }
            Argument::Handle(_) => return Err(Misuse::OtherProgram),
            Argument::Callback(callback) => callback.pointer,
            Argument::Foreign(ForeignAddress(0)) | Argument::Bits(_) => Some(Pointer::null()),
            Argument::Foreign(ForeignAddress(address)) => {
                Some(Pointer { address: *address, authority: Authority::foreign() })
            }
        }
        .ok_or(Misuse::OutOfMemory)
    }
}
