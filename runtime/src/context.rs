//! The state that running code reaches through a register of its own.

use core::cell::{Cell, Ref, RefCell, UnsafeCell};
use core::iter::successors;
use core::mem::offset_of;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU8;

use crate::Stack;
use crate::memory::{
    Authority, Exposure, FreeLog, HeapUsage, Index, Locals, Pool, Quarantine, Recent, RegisterCopy,
    ThreadLocals, homes, state,
};
use crate::pages::{self, Mappings};
use crate::trap::Record;
use crate::word::Word;

/// What the contexts that may exchange pointers have in common.
pub struct Domain {
    pub(crate) index: Index,
    /// The table of storage, or 0.
    storage: Word,
    mappings: Mappings,
}

impl Domain {
    /// The size of a table of storage, in bytes.
    pub const STORAGE_TABLE: usize = 64 << 20;

    /// One that no context has joined.
    #[expect(clippy::new_without_default, reason = "it is needed as a constant")]
    pub const fn new() -> Self {
        Domain { index: Index::new(), storage: Word::new(0), mappings: Mappings::new() }
    }

    /// That of all code which exchanges pointers with C. Its contexts are never freed.
    #[inline]
    pub fn process() -> &'static Domain {
        static PROCESS: Domain = Domain::new();
        &PROCESS
    }

    /// The table in which the JIT keeps the addresses and authorities that each instance has for itself, so that its code
    /// holds none. Contexts that join from now on have it. `None` if memory ran out.
    pub fn storage_table(&self) -> Option<*mut usize> {
        if self.storage.get() == 0 {
            let _ = self.storage.exchange(0, self.mappings.add(Self::STORAGE_TABLE)?);
        }
        Some(self.storage.get() as *mut usize)
    }
}

/// The read-only storage and the functions of a program, for a call that runs outside their domain.
pub trait Constants {
    /// The authority of the one at an address.
    fn at(&self, address: usize) -> Option<Authority>;
}

/// One thread's view of tracked memory, and its way out of a trap. One thread uses it at a time.
///
/// Each entry from C runs in the first free *inner* context of the one that was running. So a signal handler never
/// finds one in the middle of a change, and each coroutine has one for its locals.
#[repr(C)]
pub struct Context {
    /// A function that would take the stack below this address asks [`Self::stack_low`] first.
    pub(crate) stack_limit: Cell<usize>,
    /// The frame pointer of the innermost entry from the host, or of a call that catches traps, or 0.
    pub(crate) boundary: Cell<usize>,
    /// The operands of a routine that preserves every register.
    operands: UnsafeCell<[usize; 5]>,
    /// Its results.
    pub(crate) results: Cell<[usize; 3]>,
    words: [u64; Self::COMMON_WORDS.len()],
    homes: usize,
    /// The target of the call that an adapter is about to make.
    pub(crate) callee: Cell<usize>,
    /// The return address of the running routine, which names the site of an allocation.
    pub(crate) caller: Cell<usize>,
    /// Zero, or the [`crate::trap::Cause`] for which the running call must stop.
    pub(crate) interrupt: Cell<*const AtomicU8>,
    /// The domain's table of storage.
    storage: Cell<usize>,
    /// Whether a trap is on its way to the host.
    pub(crate) trapped: Cell<bool>,
    pub(crate) locals: Locals,
    /// How many host functions are running, which a `longjmp` must not leave.
    pub(crate) host_calls: Cell<usize>,
    pub(crate) inner: Cell<Option<&'static Context>>,
    pub(crate) outer: Option<&'static Context>,
    /// The outermost one, which counts the heap and has the stack.
    pub(crate) root: Option<&'static Context>,
    pub(crate) heap_usage: HeapUsage,
    domain: Cell<*const Domain>,
    /// Whether its allocations are in the domain's index. One that is alone there enters them at the first lookup.
    is_indexed: Cell<bool>,
    pub(crate) constants: Cell<Option<NonNull<dyn Constants>>>,
    pub(crate) stack: Cell<Stack>,
    ready_for: Cell<usize>,
    /// The allocation that a coroutine runs on, and the limit that this gave.
    pub(crate) own_stack: Cell<Option<(Authority, usize)>>,
    /// Carries a small copy between registers and a routine.
    register_copy: UnsafeCell<RegisterCopy>,
    pub(crate) pool: Pool,
    pub(crate) quarantine: Quarantine,
    pub(crate) exposure: Exposure,
    /// How many states loops have had looked at since a whole allocation's were.
    pub(crate) swept: Cell<usize>,
    /// How many more loops are too short for [`crate::Routine::AllowsStrided`] until one calls it all the same.
    pub(crate) short_loops: Cell<usize>,
    /// Only those of the root are used.
    pub(crate) thread_locals: ThreadLocals,
    pub(crate) listing: Listing,
    pub(crate) record: RefCell<Record>,
    /// In its [`ContextPages`], and so gone with it.
    pub(crate) freed: &'static FreeLog,
    /// Likewise.
    pub(crate) recent: &'static [Recent; Recent::COUNT],
}

/// A context's mapping.
#[repr(C)]
pub(crate) struct ContextPages {
    context: Context,
    recent: [Recent; Recent::COUNT],
    freed: FreeLog,
}

/// An outermost context's place in the process's list. Its headers may be in use for ever, so it is never freed.
#[derive(Default)]
pub(crate) struct Listing {
    pub older: Word,
    /// The `Owner` that may take it, or 0.
    pub free_for: Word,
}

static NEVER: AtomicU8 = AtomicU8::new(0);

impl Context {
    /// Where generated code finds the stack limit.
    pub const STACK_LIMIT: usize = offset_of!(Self, stack_limit);
    /// Where it finds the frame pointer of the innermost entry from the host.
    pub const BOUNDARY: usize = offset_of!(Self, boundary);
    /// Where it leaves the operands of a routine that preserves every register.
    pub const OPERANDS: usize = offset_of!(Self, operands);
    /// Where it finds the results of such a routine.
    pub const RESULTS: usize = offset_of!(Self, results);
    /// The constants that most checks need. An instruction that takes one from here is shorter, and finds it in the cache.
    pub const COMMON_WORDS: [u64; 5] = [
        Authority::HEADER_MASK as u64,
        state::SEAL_FACTOR,
        state::SEAL_BITS,
        state::SEAL_TAG,
        state::each(state::UNSET),
    ];
    /// Where it finds those.
    pub const WORDS: usize = offset_of!(Self, words);
    /// Where it counts down the loops that are too short to ask for their states.
    pub const SHORT_LOOPS: usize = offset_of!(Self, short_loops);
    /// Where it finds the first authority of [`homes`].
    pub const HOMES: usize = offset_of!(Self, homes);
    /// Where it finds, or leaves, the target of an adapter's call.
    pub const CALLEE: usize = offset_of!(Self, callee);
    /// Where it finds the address of the byte that asks it to stop.
    pub const INTERRUPT: usize = offset_of!(Self, interrupt);
    /// Where it finds [`Domain::storage_table`].
    pub const STORAGE: usize = offset_of!(Self, storage);
    /// Where it finds the outermost context, or 0 if this is that.
    pub const ROOT: usize = offset_of!(Self, root);
    /// Where it finds the [`ThreadLocals`].
    pub const THREAD_LOCALS: usize = offset_of!(Self, thread_locals);
    /// Where it finds the [`Locals`].
    pub const LOCALS: usize = offset_of!(Self, locals);
    /// Where it finds the first [`Recent`].
    pub const RECENT: usize = offset_of!(ContextPages, recent);
    /// Where it finds room for a [`RegisterCopy`].
    pub const REGISTER_COPY: usize = offset_of!(Self, register_copy);
    /// Set in the boundary when the host is C.
    pub const ENTERED_FROM_C: usize = 1;
    /// Set in the boundary when it is that of a call whose traps the program catches.
    pub(crate) const CATCHES: usize = 2;
    /// Selects the frame pointer of a boundary.
    pub(crate) const BOUNDARY_FRAME: usize = !(Self::ENTERED_FROM_C | Self::CATCHES);

    /// A context that lasts until its owner, if it gets one, frees it.
    pub(crate) fn new(outer: Option<&'static Context>) -> Option<&'static Context> {
        let place = pages::map(size_of::<ContextPages>())? as *mut ContextPages;
        // SAFETY: the pages are new and large enough, and zeros are an empty `FreeLog` or `Recent`.
        let (place, freed, recent) =
            unsafe { (&raw mut (*place).context, &(*place).freed, &(*place).recent) };
        // The whole is too large to be built on the stack, which may be a small thread's or a signal handler's.
        macro_rules! in_place {
            ($($field:ident: $value:expr,)*) => {
                let _names_every_field = |Context { $($field: _),* }: &Context| ();
                $(
                    let value = $value;
                    // SAFETY: the field lies in the new pages.
                    unsafe { (&raw mut (*place).$field).write(value) };
                )*
            };
        }
        in_place! {
            stack_limit: Cell::new(0),
            boundary: Cell::new(0),
            operands: UnsafeCell::new([0; _]),
            results: Cell::new([0; _]),
            words: Self::COMMON_WORDS,
            homes: homes::HEADERS[0].address(),
            callee: Cell::new(0),
            caller: Cell::new(0),
            interrupt: Cell::new(&raw const NEVER),
            storage: Cell::new(outer.map_or(0, |outer| outer.storage.get())),
            trapped: Cell::new(false),
            locals: Locals::new(),
            host_calls: Cell::new(0),
            inner: Cell::new(None),
            outer: outer,
            root: outer.map(|outer| outer.root.unwrap_or(outer)),
            heap_usage: HeapUsage { budget: Cell::new(isize::MAX / 2), blocks: Cell::new(0) },
            domain: Cell::new(outer.map_or(ptr::null(), |outer| outer.domain.get())),
            is_indexed: Cell::new(outer.is_some()),
            constants: Cell::new(None),
            stack: Cell::new(Stack::UNKNOWN),
            ready_for: Cell::new(0),
            own_stack: Cell::new(None),
            register_copy: const { UnsafeCell::new(RegisterCopy { states: [0; _], authorities: [0; _], words: [0; _] }) },
            pool: const { Pool::new() },
            quarantine: const { Quarantine::new() },
            exposure: Exposure::new(),
            swept: Cell::new(0),
            short_loops: Cell::new(1),
            thread_locals: const { ThreadLocals::new() },
            listing: Listing::default(),
            record: const { RefCell::new(Record::EMPTY) },
            freed: freed,
            recent: recent,
        }
        // SAFETY: every field is written.
        let context = unsafe { &*place };
        context.locals.begin();
        if context.is_in_process() {
            freed.share();
        }
        Some(context)
    }

    /// Lets this context exchange pointers with the other contexts of a domain. False if memory ran out.
    ///
    /// # Safety
    /// The domain outlives the context's use, and its contexts are freed together. None of them is running.
    pub unsafe fn join(&self, domain: &Domain) -> bool {
        self.ready_for.set(0);
        self.chain().for_each(|context| context.storage.set(domain.storage.get()));
        if ptr::eq(domain, Domain::process()) {
            self.chain().for_each(|context| context.freed.share());
        }
        if !ptr::eq(self.domain.replace(domain), domain) {
            self.is_indexed.set(false);
        }
        self.index().is_some()
    }

    /// Like [`Self::join`], for a new or idle context that is the domain's only one.
    ///
    /// # Safety
    /// Likewise, and nothing is entered in the domain's index.
    pub unsafe fn join_alone(&self, domain: &Domain) {
        self.domain.set(domain);
        self.is_indexed.set(false);
    }

    /// Sets where code finds its slots, in place of [`Domain::storage_table`], and what else addresses may regain.
    ///
    /// # Safety
    /// Both are those of the code that runs until this is done again, and last as long.
    #[inline]
    pub unsafe fn serve(&self, table: usize, constants: Option<NonNull<dyn Constants>>) {
        self.storage.set(table);
        self.constants.set(constants);
    }

    /// Whether it has joined [`Domain::process`].
    #[inline]
    pub fn is_in_process(&self) -> bool {
        ptr::eq(self.domain.get(), Domain::process())
    }

    /// The index, for a lookup. `None` if memory ran out.
    #[inline]
    pub(crate) fn index(&self) -> Option<&Index> {
        self.index_in_use().or_else(|| self.fill_index())
    }

    /// The index, if a new allocation must be entered there.
    #[inline]
    pub(crate) fn index_in_use(&self) -> Option<&Index> {
        // SAFETY: `join` was promised so.
        self.is_indexed.get().then(|| unsafe { &(*self.domain.get()).index })
    }

    #[cold]
    fn fill_index(&self) -> Option<&Index> {
        // SAFETY: likewise.
        let index = &unsafe { self.domain.get().as_ref() }?.index;
        self.pool.flush_cache();
        self.pool.headers().try_for_each(|header| index.add(header))?;
        self.locals.enter_live(index)?;
        self.is_indexed.set(true);
        Some(index)
    }

    /// The outermost context of its thread.
    #[inline]
    pub fn root(&self) -> &Context {
        self.root.unwrap_or(self)
    }

    /// It and the contexts within it.
    #[inline]
    pub(crate) fn chain(&self) -> impl Iterator<Item = &Context> + Clone {
        successors(Some(self), |context| context.inner.get())
    }

    #[inline]
    pub(crate) fn heap_usage(&self) -> &HeapUsage {
        &self.root().heap_usage
    }

    /// Whether it has the whole stack of this thread, which is running on that, and polls nothing.
    #[inline(always)]
    pub fn is_ready_for(&self, thread: usize) -> bool {
        self.ready_for.get() == thread && self.stack.get().holds(crate::arch::stack_pointer())
    }

    /// Says for which thread that is so, or 0, and gives the former.
    #[inline]
    pub fn replace_ready(&self, thread: usize) -> usize {
        self.ready_for.replace(thread)
    }

    /// Whether no call is running in it, and none can come from C.
    #[inline]
    pub fn is_at_rest(&self) -> bool {
        self.boundary.get() == 0 && !self.is_in_process()
    }

    /// Sets the stack that calls run on, and gives the former one.
    #[inline]
    pub fn replace_stack(&self, stack: Stack) -> Stack {
        self.is_in_process().then(crate::thread::note_current);
        self.stack_limit.set(stack.limit);
        self.stack.replace(stack)
    }

    /// Sets the byte that stops calls once it holds a [`crate::trap::Cause`], and gives the former one.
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
        self.heap_usage.budget.set(bytes.min(isize::MAX as usize / 2) as isize);
    }

    /// Whether generated code is waiting for a host function.
    #[inline]
    pub fn is_in_host_call(&self) -> bool {
        self.host_calls.get() != 0
    }

    /// The most recent trap.
    pub fn record(&self) -> Ref<'_, Record> {
        self.record.borrow()
    }

    /// Asking the C library takes its locks. So on a thread that C started, that waits until calls go deep.
    pub(crate) fn known_stack(&self) -> Stack {
        let root = self.root();
        if !root.stack.get().is_known() {
            self.learn_stack(crate::libc::keeping_errno(Stack::of_thread));
        }
        root.stack.get()
    }

    pub(crate) fn learn_stack(&self, stack: Stack) {
        self.root().stack.set(stack);
        self.root().chain().for_each(|context| context.stack_limit.set(stack.limit));
    }
}
