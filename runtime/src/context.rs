//! The state that running code reaches through `r15`.

use core::cell::{Cell, Ref, RefCell, UnsafeCell};
use core::mem::offset_of;
use core::sync::atomic::{AtomicU8, Ordering};

use crate::Stack;
use crate::list::List;
use crate::lock::Lock;
use crate::memory::{Arena, Authority, Descriptor, FreeLists, Index, Parcel};
use crate::trap::{Cause, Fault, Outcome, Record};

/// What the contexts that may exchange pointers have in common.
#[derive(Default)]
pub struct Domain {
    /// The allocations that can be found by address.
    pub(crate) index: Lock<Index>,
    /// Spare descriptors, on their way from a thread that frees to one that allocates.
    pub(crate) depot: Lock<FreeLists>,
}

impl Domain {
    pub(crate) const fn new() -> Self {
        Domain { index: Lock::new(Index::new()), depot: Lock::new(FreeLists::new()) }
    }
}

/// One thread's view of tracked memory, and its way out of a trap. One thread uses it at a time.
#[repr(C)]
pub struct Context {
    /// A function that would take the stack below this address asks [`Self::stack_low`] first.
    stack_limit: Cell<usize>,
    /// The frame pointer of the innermost entry from the host.
    pub(crate) boundary: Cell<usize>,
    /// The operands of a routine that preserves every register.
    operands: UnsafeCell<[usize; 5]>,
    /// Its result.
    pub(crate) result: Cell<usize>,
    /// The target of the call that an adapter is about to make.
    pub(crate) callee: Cell<usize>,
    /// The return address of the running routine, which names the site of an allocation.
    pub(crate) caller: Cell<usize>,
    /// Zero, or the [`Cause`] for which the running call must stop.
    interrupt: Cell<*const AtomicU8>,
    /// Whether a trap is on its way to the host.
    pub(crate) trapped: Cell<bool>,
    /// How many host functions are running, which a `longjmp` must not leave.
    pub(crate) host_calls: Cell<usize>,
    /// Carries a small copy between registers and a routine.
    parcel: UnsafeCell<Parcel>,
    /// The stack allocations of all active calls, oldest first; `None` where one ended early.
    pub(crate) locals: List<Option<&'static Descriptor>>,
    /// Allocations that C could reach through memory that it has already seen.
    pub(crate) pending: List<Authority>,
    /// Allocations whose address may have been read out of a record as a number.
    pub(crate) untold: List<Authority>,
    /// Bytes that stack allocations may still take.
    pub(crate) local_budget: Cell<usize>,
    /// Bytes that the heap may still take.
    pub(crate) heap_budget: Cell<isize>,
    /// Heap blocks made here, less those freed here.
    pub(crate) heap_blocks: Cell<isize>,
    pub(crate) arena: Arena,
    domain: Cell<*const Domain>,
    stack: Cell<Stack>,
    pub(crate) record: RefCell<Record>,
}

static NEVER: AtomicU8 = AtomicU8::new(0);

impl Context {
    /// Where generated code finds the stack limit.
    pub const STACK_LIMIT: usize = offset_of!(Self, stack_limit);
    /// Where it finds the frame pointer of the innermost entry from the host.
    pub const BOUNDARY: usize = offset_of!(Self, boundary);
    /// Where it leaves the operands of a routine that preserves every register.
    pub const OPERANDS: usize = offset_of!(Self, operands);
    /// Where it finds the number of allocations that wait to be exposed.
    pub const PENDING_COUNT: usize = offset_of!(Self, pending);
    /// Where it finds the result of a routine that preserves every register.
    pub const RESULT: usize = offset_of!(Self, result);
    /// Where it finds, or leaves, the target of an adapter's call.
    pub const CALLEE: usize = offset_of!(Self, callee);
    /// Where it finds the address of the byte that asks it to stop.
    pub const INTERRUPT: usize = offset_of!(Self, interrupt);
    /// Where it finds the number of stack allocations, which marks the start of a frame.
    pub const LOCAL_COUNT: usize = offset_of!(Self, locals);
    /// Where it finds room for a [`Parcel`].
    pub const PARCEL: usize = offset_of!(Self, parcel);
    /// Set in the boundary when the host is C.
    pub const ENTERED_FROM_C: usize = 1;
    /// The most that the stack allocations of all active calls may take, in bytes.
    pub const LOCAL_LIMIT: usize = 4 << 30;

    /// A context in which nothing can be found by address, so that no C function may be given a pointer.
    pub fn isolated() -> Self {
        Context {
            stack_limit: Cell::new(0),
            boundary: Cell::new(0),
            operands: UnsafeCell::new([0; _]),
            result: Cell::new(0),
            callee: Cell::new(0),
            caller: Cell::new(0),
            interrupt: Cell::new(&NEVER),
            trapped: Cell::new(false),
            host_calls: Cell::new(0),
            parcel: UnsafeCell::new(Parcel { taint: 0, states: [0; _], words: [0; _], source: [0; 2] }),
            locals: List::new(),
            pending: List::new(),
            untold: List::new(),
            local_budget: Cell::new(Self::LOCAL_LIMIT),
            heap_budget: Cell::new(isize::MAX / 2),
            heap_blocks: Cell::new(0),
            arena: Arena::new(),
            domain: Cell::new(core::ptr::null()),
            stack: Cell::new(Stack::UNKNOWN),
            record: RefCell::new(Record::EMPTY),
        }
    }

    /// Lets this context exchange pointers with C, and with the other contexts of the domain.
    ///
    /// # Safety
    /// The domain outlives the context's use.
    pub unsafe fn join(&self, domain: &Domain) {
        self.domain.set(domain);
    }

    pub(crate) fn domain(&self) -> Option<&Domain> {
        // SAFETY: `join` was promised so.
        unsafe { self.domain.get().as_ref() }
    }

    /// Sets the stack that calls run on, and gives the former one.
    #[inline]
    pub fn replace_stack(&self, stack: Stack) -> Stack {
        self.stack_limit.set(stack.limit);
        self.stack.replace(stack)
    }

    /// Sets the byte that stops calls once it holds a [`Cause`], and gives the former one.
    ///
    /// # Safety
    /// The byte outlives the calls made until it is replaced, and holds 0, `Cause::TimeLimit` or
    /// `Cause::Cancelled`.
    #[inline]
    pub unsafe fn replace_interrupt(&self, flag: *const AtomicU8) -> *const AtomicU8 {
        self.interrupt.replace(flag)
    }

    /// Limits the heap. The limit counts what is allocated from now on, less what is freed.
    #[inline]
    pub fn set_heap_budget(&self, bytes: usize) {
        self.heap_budget.set(bytes.min(isize::MAX as usize / 2) as isize);
    }

    /// The most recent trap.
    pub fn record(&self) -> Ref<'_, Record> {
        self.record.borrow()
    }

    /// Makes the running host function trap when it returns.
    pub fn raise(&self, cause: Cause) {
        self.fail(Some(Fault::new(cause)));
    }

    /// Makes the running routine trap when it returns; `None` if the site table holds the cause.
    #[cold]
    pub(crate) fn fail(&self, fault: Option<Fault>) {
        self.record.borrow_mut().set(fault);
        self.trapped.set(true);
    }

    pub(crate) fn interrupted(&self) -> Outcome {
        // SAFETY: `replace_interrupt` was promised so.
        match unsafe { &*self.interrupt.get() }.load(Ordering::Relaxed) {
            0 => Ok(()),
            cause if cause == Cause::TimeLimit as u8 => Err(Fault::new(Cause::TimeLimit)),
            _ => Err(Fault::new(Cause::Cancelled)),
        }
    }

    /// Traps, unless the code runs on a stack that is not this thread's own, such as a coroutine's.
    pub(crate) fn stack_low(&self) -> Outcome {
        if self.stack.get().holds(Stack::pointer()) { Err(Fault::new(Cause::StackOverflow)) } else { Ok(()) }
    }
}
