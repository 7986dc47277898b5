//! Calls from Rust into a program.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use ir::{FunctionId, Type};
use runtime::memory::Pointer;
use runtime::trap::{Cause, Record};
use runtime::{Constants, Context, Registers, Stack};

use super::code::Habits;
use super::group::Group;
use super::host::PANIC;
use super::thread::{self, Spare};
use super::words::{Convention, Numbers, Words};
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
    group: Arc<Group>,
    number: usize,
    /// Whether only numbers go in and out, and all in registers.
    is_simple: bool,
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
    /// It trapped. [`runtime::trap::with_report`] tells where, while the code that ran is loaded.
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

impl Program {
    /// Prepares calls of a root. `None` for another function, and for a variadic one.
    pub fn entry(&self, function: FunctionId) -> Option<Entry> {
        let signature =
            Some(&self.module().declarations.get(function)?.signature).filter(|it| !it.variadic)?;
        let (mut habits, limits) = (self.0.code.habits, self.0.code.limits);
        habits.is_stateless &= !signature.ret.is_pointer();
        let convention = Convention::new(signature);
        let is_simple = convention.stack_words == 0
            && !convention.params.iter().chain([&convention.result]).any(|it| it.is_pointer);
        Some(Entry {
            program: self.clone(),
            code: self.code(function)?,
            convention,
            habits,
            limits,
            group: self.0.group.head().clone(),
            number: self.0.number,
            is_simple,
        })
    }
}

/// How far the memory reaches that arguments lead to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// It ends with the call.
    Call,
    Program,
    /// It is C's.
    Process,
}

impl Reach {
    #[inline]
    fn of(arguments: &[Argument]) -> Self {
        let each = arguments.iter().map(|argument| match argument {
            Argument::Foreign(ForeignAddress(1..)) => Reach::Process,
            Argument::Callback(callback) if callback.host.keeps_pointers() => Reach::Program,
            Argument::Handle(_) => Reach::Program,
            Argument::Bits(_) | Argument::Shared(_) | Argument::Exclusive(_) => Reach::Call,
            Argument::Callback(_) | Argument::Foreign(_) => Reach::Call,
        });
        each.max().unwrap_or(Reach::Call)
    }
}

/// What a call has changed in its context, and must put back.
struct Outer {
    stack: Stack,
    interrupt: *const AtomicU8,
    ready_for: usize,
}

impl Outer {
    /// `None` if the changes stay, so that the next call finds the context ready.
    ///
    /// # Safety
    /// The flag lasts until it is restored.
    #[inline(never)]
    unsafe fn replace(context: &Context, most_stack: usize, interrupt: &Interrupt) -> Option<Self> {
        let (whole, room) = (thread::stack(), thread::stack().for_call(most_stack));
        let stays = room == whole
            && most_stack == usize::MAX
            && std::ptr::eq(interrupt, &NEVER)
            && context.is_at_rest();
        let ready_for = context.replace_ready(if stays { thread::number() } else { 0 });
        // SAFETY: as promised by the caller.
        let interrupt = unsafe { context.replace_interrupt(&interrupt.0) };
        Some(Outer { stack: context.replace_stack(room), interrupt, ready_for }).filter(|_| !stays)
    }

    #[inline(never)]
    fn restore(&self, context: &Context) {
        context.replace_stack(self.stack);
        context.replace_ready(self.ready_for);
        // SAFETY: the flag is that of a call which is still running, or is static.
        unsafe { context.replace_interrupt(self.interrupt) };
    }
}

#[cold]
fn resume_panic() {
    if let Ok(Some(payload)) = PANIC.try_with(Cell::take) {
        std::panic::resume_unwind(payload);
    }
}

#[cold]
fn trapped(context: &Context) -> Stop {
    Stop::Trap(Box::new(*context.record()))
}

impl Entry {
    /// Whether [`Self::call_with_numbers`] serves.
    #[inline]
    pub fn is_simple(&self) -> bool {
        self.is_simple
    }

    /// Calls a function that gives no pointer. A panic in a closure that it calls goes on from here. `explain` runs
    /// before any code that the call has run can be freed.
    #[inline(always)]
    pub fn call<E>(
        &self,
        arguments: &mut [Argument],
        interrupt: Option<&Interrupt>,
        explain: impl Fn(Stop) -> E + Copy,
    ) -> Result<u128, E> {
        let (reach, mut bits) = (Reach::of(arguments), 0);
        self.in_context(reach, explain, |context| {
            self.pass_and_run(context, arguments, interrupt).map(|result| bits = result)
        })?;
        Ok(bits)
    }

    /// The same, for one that gives a pointer.
    pub fn call_for_pointer<E>(
        &self,
        arguments: &mut [Argument],
        interrupt: Option<&Interrupt>,
        explain: impl Fn(Stop) -> E + Copy,
    ) -> Result<Handle, E> {
        self.in_context(Reach::of(arguments), explain, |context| {
            let bits = self.pass_and_run(context, arguments, interrupt)?;
            // SAFETY: the function has given a pointer of this group, which the handle keeps alive.
            let pointer = self.convention.result.is_pointer.then(|| unsafe { Words::pointer(bits) });
            Ok(Handle::new(&self.program, pointer.unwrap_or_else(Pointer::null)))
        })
    }

    /// The same, for one that [is simple](Self::is_simple). It is inlined, so that nothing passes through memory. The
    /// bits above those of the result may be anything.
    #[inline(always)]
    pub fn call_with_numbers<E>(
        &self,
        numbers: &Numbers,
        result: &Type,
        explain: impl Fn(Stop) -> E + Copy,
    ) -> Result<u128, E> {
        assert!(self.is_simple);
        // In a `Result` they would be stored as two words and loaded as one vector, which stalls the processor.
        let mut bits = 0;
        self.in_context(
            Reach::Call,
            explain,
            #[inline(always)]
            |context| {
                let registers = &mut { numbers.registers };
                self.run(context, registers, &[], None)?;
                bits = match result {
                    Type::F32 | Type::F64 => registers.floats[0].into(),
                    Type::I128 | Type::U128 | Type::F80 => self.convention.result.result(registers),
                    _ => registers.integers[0].into(),
                };
                Ok(())
            },
        )?;
        Ok(bits)
    }

    #[inline(always)]
    fn in_context<R, E>(
        &self,
        reach: Reach,
        explain: impl Fn(Stop) -> E + Copy,
        work: impl FnOnce(&Context) -> Result<R, Stop>,
    ) -> Result<R, E> {
        let takes_no_lock =
            self.habits.is_stateless && reach == Reach::Call && !(self.habits.puns && self.group.has_heap());
        let outcome = if takes_no_lock {
            self.alone(work).map_err(explain)
        } else {
            self.in_group(reach, explain, work)
        };
        outcome.inspect_err(|_| resume_panic())
    }

    #[inline(always)]
    fn alone<R>(&self, work: impl FnOnce(&Context) -> Result<R, Stop>) -> Result<R, Stop> {
        let mut spare = Spare::take().ok_or(Stop::Misuse(Misuse::OutOfMemory))?;
        if spare.serves != self.number {
            spare.serves = self.number;
            spare.context.set_heap_budget(self.limits.heap);
            // SAFETY: the program outlives the call, and one of another program sets its own.
            unsafe {
                spare
                    .context
                    .serve(self.program.0.table, Some(NonNull::from(&*self.program.0 as &dyn Constants)))
            };
        }
        let outcome = work(&spare.context);
        if spare.context.heap_blocks() == 0 {
            spare.keep();
        } else {
            self.dispose(spare, outcome.is_ok())?;
        }
        outcome
    }

    /// Frees the blocks that a call without the lock has left, or gives the group those that a number may lead to.
    #[cold]
    #[inline(never)]
    fn dispose(&self, spare: Box<Spare>, has_returned: bool) -> Result<(), Stop> {
        if !(self.habits.puns && has_returned) {
            spare.context.collect([&*spare.context].into_iter(), !self.habits.puns);
        }
        if spare.context.heap_blocks() != 0 {
            // SAFETY: no more code runs in it.
            unsafe { spare.context.serve(0, None) };
            return self.program.0.group.adopt(spare.context).map_err(|_| Stop::Misuse(Misuse::OutOfMemory));
        } else if spare.context.is_reusable() {
            spare.keep();
        }
        Ok(())
    }

    #[inline(always)]
    fn in_group<R, E>(
        &self,
        reach: Reach,
        explain: impl Fn(Stop) -> E + Copy,
        work: impl FnOnce(&Context) -> Result<R, Stop>,
    ) -> Result<R, E> {
        self.group.with(
            #[inline(always)]
            |state, context| {
                if reach == Reach::Process {
                    state.join_process(context).map_err(|error| {
                        explain(Stop::Misuse(if matches!(error, Error::SharedCode) {
                            Misuse::SharedCode
                        } else {
                            Misuse::OutOfMemory
                        }))
                    })?;
                }
                state.running(
                    context,
                    #[inline(always)]
                    || work(context).map_err(explain),
                )
            },
        )
    }

    #[inline(always)]
    fn pass_and_run(
        &self,
        context: &Context,
        arguments: &mut [Argument],
        interrupt: Option<&Interrupt>,
    ) -> Result<u128, Stop> {
        let (mut registers, mut stack, mark) = (Registers::default(), Vec::new(), context.frame_mark());
        if self.convention.stack_words != 0 {
            stack = vec![0; self.convention.stack_words];
        }
        let passed = self.pass(context, arguments, &mut registers, &mut stack).map_err(Stop::Misuse);
        let outcome = passed.and_then(|()| self.run(context, &mut registers, &stack, interrupt));
        // Ends the loans.
        context.leave_call(mark);
        outcome.map(|()| self.convention.result.result(&registers))
    }

    #[inline(always)]
    fn run(
        &self,
        context: &Context,
        registers: &mut Registers,
        stack: &[u64],
        interrupt: Option<&Interrupt>,
    ) -> Result<(), Stop> {
        let is_ready =
            interrupt.is_none() && self.limits.stack == usize::MAX && context.is_ready_for(thread::number());
        let mark = context.frame_mark();
        // SAFETY: the arguments fit the function, whose program is alive. The context is this thread's own,
        // or locked with all that it can reach. The flag is in place only for the call, and holds what `raise` wrote.
        let returned = unsafe {
            let outer = if is_ready {
                None
            } else {
                Outer::replace(context, self.limits.stack, interrupt.unwrap_or(&NEVER))
            };
            let returned = runtime::enter(context, self.code, registers, stack);
            outer.inspect(|outer| outer.restore(context));
            returned
        };
        // Ends the locals of the frames that a trap skipped.
        context.leave_call(mark);
        if returned { Ok(()) } else { Err(trapped(context)) }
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
