//! Calls from Rust into a program.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, Ordering};

use ir::FunctionId;
use runtime::memory::Pointer;
use runtime::trap::{Cause, Record};
use runtime::{Constants, Context, Domain, OwnedContext, Registers, Stack};

use super::code::Habits;
use super::host::PANIC;
use super::words::{Convention, Words};
use super::{Callback, ForeignAddress, Handle, Limits, Misuse, Program};
use crate::Error;

/// A function of a program, ready to be called.
#[derive(Clone)]
pub struct Entry {
    /// Keeps the code alive.
    program: Program,
    code: usize,
    convention: Convention,
    /// Those of the program, at hand. A call that gives a pointer is never stateless.
    habits: Habits,
    limits: Limits,
}

/// An argument of a call. An aggregate goes as a pointer, and so does a first one for an aggregate result.
pub enum Argument<'a> {
    /// The bit pattern of a number or `bool`.
    Bits(u128),
    /// Bytes that the program may read until the call returns.
    Shared(&'a [u8]),
    /// Bytes that it may also write.
    Exclusive(&'a mut [u8]),
    /// A pointer of this program, or of one that is linked to it.
    Handle(&'a Handle),
    /// A closure, as a function pointer.
    Callback(&'a Callback),
    /// An address that nothing tracks.
    Foreign(ForeignAddress),
}

/// Why a call gave no result.
#[derive(Debug)]
pub enum Stop {
    /// It trapped. [`runtime::trap::with_report`] tells where, if it is asked at once.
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
}

static NEVER: Interrupt = Interrupt(AtomicU8::new(0));

/// A context for calls that take no lock, and its domain.
struct Spare {
    context: OwnedContext,
    _domain: Box<Domain>,
}

impl Spare {
    #[cold]
    fn new() -> Option<Box<Self>> {
        let (context, domain) = (OwnedContext::isolated()?, Box::new(Domain::new()));
        // SAFETY: the domain is new, and is dropped only after the context has been, or has joined another.
        unsafe { context.join_alone(&domain) };
        Some(Box::new(Spare { context, _domain: domain }))
    }
}

thread_local! {
    static STACK: Cell<Option<Stack>> = const { Cell::new(None) };
    /// A nested call finds none, and makes its own.
    static SPARE: Cell<Option<Box<Spare>>> = const { Cell::new(None) };
}

impl Program {
    /// Prepares calls of a root. `None` for another function, and for a variadic one.
    pub fn entry(&self, function: FunctionId) -> Option<Entry> {
        let signature =
            Some(&self.module().declarations.get(function)?.signature).filter(|it| !it.variadic)?;
        let (mut habits, limits) = (self.0.code.habits, self.0.code.limits);
        habits.is_stateless &= !signature.ret.is_pointer();
        Some(Entry {
            program: self.clone(),
            code: self.code(function)?,
            convention: Convention::new(signature),
            habits,
            limits,
        })
    }
}

impl Argument<'_> {
    /// Whether it leads to memory that lasts longer than the call.
    #[inline(always)]
    fn outlasts(&self) -> bool {
        match self {
            Argument::Callback(callback) => callback.host.keeps_pointers(),
            Argument::Handle(_) | Argument::Foreign(ForeignAddress(1..)) => true,
            Argument::Bits(_) | Argument::Shared(_) | Argument::Exclusive(_) | Argument::Foreign(_) => false,
        }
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

#[cold]
fn trapped(context: &Context) -> Stop {
    Stop::Trap(Box::new(*context.record()))
}

impl Entry {
    /// Calls a function that gives no pointer. A panic in a closure that it calls goes on from here.
    ///
    /// It is inlined whole, so that arguments and result never pass through memory.
    #[inline(always)]
    pub fn call(&self, arguments: &mut [Argument], interrupt: Option<&Interrupt>) -> Result<u128, Stop> {
        let takes_no_lock = self.habits.is_stateless
            && !arguments.iter().any(Argument::outlasts)
            && !(self.habits.regains && self.program.0.group.has_heap());
        let interrupt = interrupt.unwrap_or(&NEVER);
        let outcome = match takes_no_lock {
            true => self.run_alone(arguments, interrupt),
            false => self.run_in_group(arguments, interrupt, |bits| bits),
        };
        outcome.inspect_err(|_| resume_panic())
    }

    /// The same, for one that gives a pointer.
    pub fn call_for_pointer(
        &self,
        arguments: &mut [Argument],
        interrupt: Option<&Interrupt>,
    ) -> Result<Handle, Stop> {
        // SAFETY: the function has given a pointer of this group, which the handle keeps alive.
        let pointer = |bits| {
            if self.convention.result.is_pointer { unsafe { Words::pointer(bits) } } else { Pointer::null() }
        };
        let outcome = self.run_in_group(arguments, interrupt.unwrap_or(&NEVER), |bits| {
            Handle::new(&self.program, pointer(bits))
        });
        outcome.inspect_err(|_| resume_panic())
    }

    #[inline(always)]
    fn run_alone(&self, arguments: &mut [Argument], interrupt: &Interrupt) -> Result<u128, Stop> {
        let spare = SPARE
            .try_with(Cell::take)
            .ok()
            .flatten()
            .or_else(Spare::new)
            .ok_or(Stop::Misuse(Misuse::OutOfMemory))?;
        spare.context.set_heap_budget(self.limits.heap);
        // SAFETY: the program outlives the call, and the next one sets its own.
        unsafe {
            spare.context.serve(self.program.0.table, Some(NonNull::from(&*self.program.0 as &dyn Constants)))
        };
        let outcome = self.run(&spare.context, arguments, interrupt);
        if spare.context.heap_blocks() == 0 {
            let _ = SPARE.try_with(|slot| slot.set(Some(spare)));
        } else {
            self.dispose(spare, outcome.is_ok())?;
        }
        outcome
    }

    /// Frees the blocks that a call without the lock has left, or gives the group those that a number may lead to.
    #[cold]
    fn dispose(&self, spare: Box<Spare>, has_returned: bool) -> Result<(), Stop> {
        if !(self.habits.puns && has_returned) {
            spare.context.collect([&*spare.context].into_iter(), !self.habits.regains);
        }
        if spare.context.heap_blocks() != 0 {
            // SAFETY: no more code runs in it.
            unsafe { spare.context.serve(0, None) };
            return self.program.0.group.adopt(spare.context).map_err(|_| Stop::Misuse(Misuse::OutOfMemory));
        } else if spare.context.is_reusable() {
            let _ = SPARE.try_with(|slot| slot.set(Some(spare)));
        }
        Ok(())
    }

    #[inline(always)]
    fn run_in_group<R>(
        &self,
        arguments: &mut [Argument],
        interrupt: &Interrupt,
        finish: impl FnOnce(u128) -> R,
    ) -> Result<R, Stop> {
        let group = &self.program.0.group;
        group.with(
            #[inline(always)]
            |state, context| {
                if arguments.iter().any(|argument| matches!(argument, Argument::Foreign(ForeignAddress(1..))))
                {
                    state.join_process(context).map_err(|error| {
                        Stop::Misuse(if matches!(error, Error::SharedCode) {
                            Misuse::SharedCode
                        } else {
                            Misuse::OutOfMemory
                        })
                    })?;
                }
                let outcome = state.running(
                    context,
                    #[inline(always)]
                    || self.run(context, arguments, interrupt).map(finish),
                );
                group.note_heap(context);
                outcome
            },
        )
    }

    #[inline(always)]
    fn run(
        &self,
        context: &Context,
        arguments: &mut [Argument],
        interrupt: &Interrupt,
    ) -> Result<u128, Stop> {
        let (mut registers, mark) = (Registers::default(), context.frame_mark());
        let mut stack = Vec::new();
        if self.convention.stack_words != 0 {
            stack = vec![0; self.convention.stack_words];
        }
        if let Err(misuse) = self.pass(context, arguments, &mut registers, &mut stack) {
            context.leave_call(mark);
            return Err(Stop::Misuse(misuse));
        }
        let room = thread_stack().for_call(self.limits.stack);
        // SAFETY: the arguments fit the function, whose program is alive. The context is this thread's own,
        // or locked with all that it can reach. The flag outlives the call, and holds what `raise` wrote.
        let returned = unsafe {
            let outer = (context.replace_stack(room), context.replace_interrupt(&interrupt.0));
            let returned = runtime::enter(context, self.code, &mut registers, &stack);
            context.replace_stack(outer.0);
            context.replace_interrupt(outer.1);
            returned
        };
        // Ends the loans, and the locals of the frames that a trap skipped.
        context.leave_call(mark);
        if !returned {
            return Err(trapped(context));
        }
        Ok(self.convention.result.get(&registers, &[]))
    }

    #[inline(always)]
    fn pass(
        &self,
        context: &Context,
        arguments: &mut [Argument],
        registers: &mut Registers,
        stack: &mut [u64],
    ) -> Result<(), Misuse> {
        if arguments.len() != self.convention.params.len() {
            return Err(Misuse::ArgumentCount);
        }
        for (position, (argument, words)) in arguments.iter_mut().zip(&self.convention.params).enumerate() {
            let bits = match (argument, words.is_pointer) {
                (Argument::Bits(bits), false) => *bits,
                (Argument::Bits(_), true) | (_, false) => return Err(Misuse::ArgumentKind(position)),
                (pointer, true) => Words::of_pointer(self.pointer(context, pointer)?),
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
            Argument::Handle(handle) if handle.belongs_to(&self.program) => Some(handle.pointer),
            Argument::Handle(_) => return Err(Misuse::OtherProgram),
            Argument::Callback(callback) => callback.pointer,
            Argument::Foreign(address) => Some(address.pointer()),
            Argument::Bits(_) => Some(Pointer::null()),
        }
        .ok_or(Misuse::OutOfMemory)
    }
}
