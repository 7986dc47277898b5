//! Closures of the host, as imports and as function pointers.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use ir::{CallingConvention, FunctionSignature, Module};
use parking_lot::RwLock;
use runtime::memory::{CallbackPool, Pointer};
use runtime::trap::{Cause, Fault};
use runtime::{Context, HostCall, HostTarget};
use rustc_hash::FxHashMap;

use super::memory::{Memory, Place};
use super::words::{Convention, Words};
use crate::clif::signature_hash;

/// A function of the host.
pub trait Host: Dispatch + Send + Sync {
    /// A signature that it fits.
    fn signature(&self, convention: CallingConvention) -> FunctionSignature;
    /// Whether it may stand behind a module's import.
    fn fits(&self, signature: &FunctionSignature, module: &Module) -> bool;
    /// Whether it needs the program's lock, for pointers that outlast the call.
    fn keeps_pointers(&self) -> bool;
    /// Runs it.
    fn answer(&self, call: &mut Call) -> Result<(), Failure>;
}

/// Gives each type of host an entry of its own, which saves each call an indirect one.
pub trait Dispatch {
    fn target(&self) -> HostTarget;
}

impl<H: Host> Dispatch for H {
    fn target(&self) -> HostTarget {
        HostTarget { run: run::<H> }
    }
}

/// Why a host function makes its caller trap.
pub enum Failure {
    /// A check of memory failed.
    Fault(Fault),
    /// In its own words.
    Said(String),
}

/// A call of a host function. An aggregate is a pointer here, and one that is the result comes first.
pub struct Call<'a> {
    /// The caller's memory.
    pub memory: Memory<'a>,
    /// Without that of an aggregate result.
    params: &'a [Words],
    convention: &'a Convention,
    raw: *mut HostCall,
    result: Option<u128>,
}

impl<'a> Call<'a> {
    /// Where an aggregate result goes.
    #[inline]
    pub fn result_place(&self) -> Option<Place<'a>> {
        self.convention.has_hidden_result.then(|| self.place(&self.convention.params[0]))
    }

    /// The bits of an argument, counted as the signature does.
    #[inline]
    pub fn bits(&self, position: usize) -> u128 {
        self.word(&self.params[position])
    }

    /// An argument that is a pointer or an aggregate; null for a number.
    #[inline]
    pub fn pointer(&self, position: usize) -> Place<'a> {
        self.place(&self.params[position])
    }

    #[inline]
    fn place(&self, words: &Words) -> Place<'a> {
        // SAFETY: the caller's signature is that of the convention, so it passed a pointer here.
        let pointer = words.is_pointer.then(|| unsafe { Words::pointer(self.word(words)) });
        Place(pointer.unwrap_or_else(Pointer::null), PhantomData)
    }

    #[inline]
    fn word(&self, words: &Words) -> u128 {
        // SAFETY: likewise, it passed each of these words.
        unsafe { words.read(self.raw) }
    }

    /// Sets the result, if that is a number.
    #[inline]
    pub fn give_bits(&mut self, bits: u128) {
        self.result = Some(bits).filter(|_| !self.convention.result.is_pointer);
    }

    /// Sets the result, if that is a pointer.
    pub fn give_pointer(&mut self, place: Place<'a>) {
        self.result = Some(Words::of_pointer(place.0)).filter(|_| self.convention.result.is_pointer);
    }
}

/// A host function under one signature.
#[repr(C)]
pub(super) struct Target {
    /// First, so that the address of this is the target's.
    target: HostTarget,
    convention: Convention,
    host: Arc<dyn Host>,
}

thread_local! {
    /// A host function's panic, on its way past the generated frames.
    pub(super) static PANIC: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
    /// The reason of the latest trap that a host function gave.
    static SAID: RefCell<String> = const { RefCell::new(String::new()) };
}

impl Target {
    pub fn new(host: Arc<dyn Host>, signature: &FunctionSignature) -> Self {
        Target { target: host.target(), convention: Convention::new(signature), host }
    }
}

unsafe extern "C" fn run<H: Host>(target: *const HostTarget, context: &Context, raw: *mut HostCall) {
    // SAFETY: it starts a `Target` that the caller keeps alive, and which took this function from its host.
    let (Target { convention, .. }, host) =
        unsafe { (&*target.cast(), &*Arc::as_ptr(&(*target.cast::<Target>()).host).cast::<H>()) };
    let params = &convention.params[usize::from(convention.has_hidden_result)..];
    let mut call = Call { memory: Memory { context }, params, convention, raw, result: None };
    let answer = || host.answer(&mut call).map_err(|failure| fail(context, failure));
    if let Err(payload) = catch_unwind(AssertUnwindSafe(answer)) {
        panic_later(context, payload);
    }
    // SAFETY: the call is that of generated code, and the host is done with it.
    unsafe {
        convention.result.write(call.result.unwrap_or_else(|| Words::of_pointer(Pointer::null())), raw);
        (*raw).popped = convention.popped;
    }
}

#[cold]
#[inline(never)]
pub(super) fn fail(context: &Context, failure: Failure) {
    match failure {
        Failure::Fault(fault) => context.raise(fault),
        Failure::Said(text) => {
            context.raise(Fault::new(Cause::Host));
            // SAFETY: the text stays until this thread's next such trap, and each is reported or caught at once.
            let _ = SAID.try_with(|said| unsafe {
                said.replace(text);
                context.raise_saying(&said.borrow());
            });
        }
    }
}

/// Turns a panic into a trap that nothing catches, after which the caller in Rust resumes it.
#[cold]
fn panic_later(context: &Context, payload: Box<dyn Any + Send>) {
    let _ = PANIC.try_with(|slot| slot.set(Some(payload)));
    context.raise(Fault::new(Cause::Cancelled));
}

static POOL: CallbackPool = CallbackPool::new(&HostTarget { run: run_callback });
/// By [`HostCall::callee`].
static CALLBACKS: LazyLock<RwLock<FxHashMap<u64, Arc<Target>>>> = LazyLock::new(RwLock::default);

unsafe extern "C" fn run_callback(_: *const HostTarget, context: &Context, call: *mut HostCall) {
    // SAFETY: generated code is making the call.
    let Some(target) = CALLBACKS.read().get(unsafe { &(*call).callee }).cloned() else {
        return context.raise(Fault::new(Cause::TargetExpired));
    };
    // SAFETY: the pool has checked the signature.
    unsafe { (target.target.run)(Arc::as_ptr(&target).cast(), context, call) };
    // This may be the last owner of the closure, whose `drop` may panic too.
    catch_unwind(AssertUnwindSafe(|| drop(target))).unwrap_or_else(|payload| panic_later(context, payload));
}

/// A closure that can be passed as a function pointer. Once it is dropped, calls through that pointer trap.
pub struct Callback {
    pub(super) host: Arc<dyn Host>,
    /// `None` if memory ran out.
    pub(super) pointer: Option<Pointer>,
}

impl Callback {
    /// Makes a function pointer of the closure.
    pub fn new(host: Arc<dyn Host>) -> Self {
        let signatures =
            [CallingConvention::Whale, CallingConvention::SysV64].map(|it| host.signature(it).erased());
        let pointer = POOL.open(signatures.each_ref().map(signature_hash));
        if let Some(pointer) = pointer {
            let targets = signatures.map(|signature| Arc::new(Target::new(host.clone(), &signature)));
            CALLBACKS.write().extend((pointer.authority.bits() as u64..).zip(targets));
        }
        Callback { host, pointer }
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        if let Some(pointer) = self.pointer {
            // `self.host` outlives the lock, so no closure is dropped under it.
            (0..2)
                .for_each(|which| drop(CALLBACKS.write().remove(&(pointer.authority.bits() as u64 + which))));
            // SAFETY: the pool opened this pointer, and only this drop closes it.
            unsafe { POOL.close(pointer.authority) };
        }
    }
}
