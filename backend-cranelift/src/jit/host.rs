//! Closures of the host, as imports and as function pointers.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use ir::{CallingConvention, FunctionSignature, Type};
use parking_lot::RwLock;
use runtime::memory::{CallbackPool, Pointer};
use runtime::trap::Cause;
use runtime::{Context, HostCall, HostTarget};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::words::{Assigner, Words};
use crate::clif::signature_hash;

type Closure = dyn Fn(&[u128]) -> u128 + Send + Sync;

/// A closure on the bit patterns of numbers and `bool`s.
#[repr(C)]
pub struct HostFunction {
    /// First, so that the function's address is the target's.
    target: HostTarget,
    params: Vec<Type>,
    ret: Type,
    arguments: Vec<Words>,
    stack_words: usize,
    result: Words,
    closure: Box<Closure>,
}

thread_local! {
    /// A host function's panic, on its way past the generated frames.
    pub(super) static PANIC: Cell<Option<Box<dyn Any + Send>>> = const { Cell::new(None) };
}

impl HostFunction {
    /// A function that fits signatures with these parameters and this result. One with a pointer or an
    /// aggregate among them fits none.
    pub fn new(
        params: Vec<Type>,
        ret: Type,
        closure: impl Fn(&[u128]) -> u128 + Send + Sync + 'static,
    ) -> Self {
        let mut assigner = Assigner::default();
        HostFunction {
            target: HostTarget { run: run_import },
            arguments: params.iter().map(|ty| assigner.next(ty)).collect(),
            stack_words: assigner.stack as usize,
            result: Assigner::default().next(&ret),
            params,
            ret,
            closure: Box::new(closure),
        }
    }

    /// The types of its parameters.
    pub fn params(&self) -> &[Type] {
        &self.params
    }

    /// The type of its result.
    pub fn ret(&self) -> &Type {
        &self.ret
    }

    /// Calls it from Rust.
    pub fn call(&self, arguments: &[u128]) -> u128 {
        (self.closure)(arguments)
    }

    /// Whether it may stand behind a function of this signature.
    pub fn fits(&self, signature: &FunctionSignature) -> bool {
        let is_plain = self.params.iter().all(|ty| ty.bits().is_some())
            && (self.ret == Type::Void || self.ret.bits().is_some());
        is_plain && !signature.variadic && signature.params == self.params && signature.ret == self.ret
    }

    pub(super) fn signature(&self, convention: CallingConvention) -> FunctionSignature {
        FunctionSignature { params: self.params.clone(), ret: self.ret.clone(), convention, variadic: false }
    }

    fn answer(&self, call: &mut HostCall) {
        // SAFETY: the caller's signature is this function's, so it left that many words on the stack.
        let stack = unsafe { std::slice::from_raw_parts(call.stack, self.stack_words) };
        // Collecting would copy the whole buffer, which takes longer than the call.
        let mut arguments = SmallVec::<[u128; 8]>::new();
        for words in &self.arguments {
            arguments.push(words.get(&call.registers, stack));
        }
        self.result.put(self.call(&arguments), &mut call.registers, &mut []);
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "HostFunction({})", self.signature(CallingConvention::Whale))
    }
}

/// Turns a panic into a trap, after which the caller in Rust resumes it.
fn without_unwinding(context: &Context, work: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
        let _ = PANIC.try_with(|slot| slot.set(Some(payload)));
        context.raise(Cause::Cancelled);
    }
}

unsafe extern "C" fn run_import(target: *const HostTarget, context: &Context, call: &mut HostCall) {
    // SAFETY: the target starts a `HostFunction`, which the calling program keeps alive.
    without_unwinding(context, || unsafe { &*target.cast::<HostFunction>() }.answer(call));
}

static POOL: CallbackPool = CallbackPool::new(&HostTarget { run: run_callback });
static CALLBACKS: LazyLock<RwLock<FxHashMap<u64, Arc<HostFunction>>>> = LazyLock::new(RwLock::default);

unsafe extern "C" fn run_callback(_: *const HostTarget, context: &Context, call: &mut HostCall) {
    let function = CALLBACKS.read().get(&call.callee).cloned();
    match function {
        Some(function) => without_unwinding(context, move || function.answer(call)),
        None => context.raise(Cause::TargetExpired),
    }
}

/// A closure that can be passed as a function pointer. Once it is dropped, calls through that pointer trap.
#[derive(Debug)]
pub struct Callback {
    function: Arc<HostFunction>,
    /// `None` if memory ran out, or no signature can fit.
    pub(super) pointer: Option<Pointer>,
}

impl Callback {
    /// Makes a function pointer of the closure.
    pub fn new(function: Arc<HostFunction>) -> Self {
        let signatures = [CallingConvention::Whale, CallingConvention::SysV64]
            .map(|convention| function.signature(convention));
        let pointer = function
            .fits(&signatures[0])
            .then(|| POOL.open(signatures.each_ref().map(signature_hash)))
            .flatten();
        if let Some(pointer) = pointer {
            CALLBACKS.write().insert(pointer.authority.bits() as u64, function.clone());
        }
        Callback { function, pointer }
    }

    /// The closure.
    pub fn function(&self) -> &Arc<HostFunction> {
        &self.function
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        if let Some(pointer) = self.pointer {
            // `self.function` outlives the lock, so no closure is dropped under it.
            CALLBACKS.write().remove(&(pointer.authority.bits() as u64));
            // SAFETY: the pool opened this pointer, and only this drop closes it.
            unsafe { POOL.close(pointer.authority) };
        }
    }
}
