//! Compiles each function at its first call.
//!
//! Inlining is done beforehand, so the code is that of a whole compilation. The program's own image has a stub for each
//! function, and each body comes in an image of its own. The caller only waits, while the compiler's threads work.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use ir::{FunctionId, Initializer, Piece};
use parking_lot::Mutex;
use runtime::{Context, HostCall, HostTarget};
use rustc_hash::FxHashMap;

use super::host::{Failure, fail};
use super::loaded::{Addresses, Loaded};
use super::stubs;
use crate::arch::stubs::late_call;
use crate::clif::Symbol;
use crate::code::{Code, RelocationKind};
use crate::parallel::Threads;
use crate::pipeline::{self, Begun, Pass};
use crate::unit::Unit;
use crate::{Error, link};

/// After one of these, a first call might come in a signal handler, in a child without our threads, on a tiny stack,
/// or without the means to compile. So all is compiled before code that names one runs, and our threads end.
const HAZARDS: &str = "signal sigaction __sigaction __sysv_signal sysv_signal bsd_signal ssignal sigset \
    fork _Fork __fork __libc_fork vfork __vfork daemon forkpty clone makecontext pthread_attr_setstack pthread_cancel pthread_exit thrd_exit \
    setrlimit setrlimit64 prlimit prlimit64 prctl syscall unshare setns dlopen dlmopen dlsym dlvsym";

fn is_hazard(unit: &Unit, id: FunctionId) -> bool {
    let name = unit.declaration(id).link_name.as_deref();
    unit.module.body(id).is_none() && HAZARDS.split(' ').any(|hazard| Some(hazard) == name)
}

/// A debugger needs all code at once, and a timeout must not count the compiler's time.
pub fn suits(unit: &Unit) -> bool {
    let holds_hazard = |(_, item): (_, &ir::Storage)| match &item.initializer {
        Initializer::Image(pieces) => {
            pieces.iter().any(|(_, piece)| matches!(*piece, Piece::Function(id) if is_hazard(unit, id)))
        }
        _ => false,
    };
    let options = unit.options;
    options.on_demand && !options.debug && !options.interruptible && !unit.storage().any(holds_hazard)
}

/// Where the calls of one function lead. `late_call` and [`runtime::first_call_entry`] count on the first three fields.
#[repr(C)]
struct Switch {
    /// What runs if it cannot be compiled.
    refusal: HostTarget,
    code: AtomicUsize,
    compile: extern "C" fn(&Switch),
    id: FunctionId,
    owner: Weak<Waiting>,
    error: OnceLock<String>,
}

/// The functions of a program, of which some may not be compiled yet.
pub struct Waiting {
    unit: Arc<Unit>,
    /// Ascending by function.
    switches: Box<[Switch]>,
    /// The functions that name one of the [`HAZARDS`], ascending.
    hazardous: Vec<FunctionId>,
    /// The one that has the threads.
    process: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    left: FxHashMap<FunctionId, Begun>,
    /// What a new image may refer to.
    addresses: Addresses,
    images: Vec<Loaded>,
    /// Present while functions are left. They start before the program, whose rounding mode they must not inherit.
    threads: Option<Threads>,
}

impl State {
    fn offer<'a>(&mut self, addresses: impl IntoIterator<Item = (&'a Symbol, &'a usize)>) {
        use Symbol::{Addresses, Body, ImageHeader, Shape, Sites, Stubs};
        let is_shared =
            |symbol: &Symbol| !matches!(symbol, Addresses | Body(_) | ImageHeader | Shape(_) | Sites | Stubs);
        let shared = addresses.into_iter().filter(|(symbol, _)| is_shared(symbol));
        self.addresses.extend(shared.map(|(symbol, &address)| (symbol.clone(), address)));
    }
}

impl Waiting {
    pub fn new(unit: Arc<Unit>) -> Result<Arc<Self>, Error> {
        let threads = Threads::start()?;
        let functions = threads.run(|| pipeline::begin(&unit, Pass::LAST))?;
        let hazards: Vec<_> = unit.module.declarations.ids().filter(|&id| is_hazard(&unit, id)).collect();
        let bodies =
            unit.module.functions.iter().filter(|it| !hazards.is_empty() && unit.names_any(it, &hazards));
        let mut hazardous: Vec<_> = bodies.map(|function| function.id).collect();
        hazardous.sort_unstable();
        Ok(Arc::new_cyclic(|owner| {
            let switch = |function: &Begun| Switch {
                refusal: HostTarget { run: refuse },
                code: AtomicUsize::new(runtime::first_call_entry as *const () as usize),
                compile: first_call,
                id: function.id,
                owner: owner.clone(),
                error: OnceLock::new(),
            };
            let switches = functions.iter().map(switch).collect();
            let left = functions.into_iter().map(|function| (function.id, function)).collect();
            Waiting {
                unit,
                switches,
                hazardous,
                process: std::process::id(),
                state: Mutex::new(State { left, threads: Some(threads), ..State::default() }),
            }
        }))
    }

    /// What stands for the functions in the program's own image.
    pub fn stubs(&self) -> Vec<(Symbol, Code)> {
        self.switches.iter().map(|switch| (Symbol::Function(switch.id), switch.stub())).collect()
    }

    /// Takes the addresses of that image and of its imports, before any call.
    pub fn build_on(&self, addresses: &Addresses) {
        self.state.lock().offer(addresses);
    }

    fn switch(&self, id: FunctionId) -> Option<&Switch> {
        self.switches.binary_search_by_key(&id, |switch| switch.id).ok().map(|at| &self.switches[at])
    }

    fn compile(&self, state: &mut State, id: FunctionId) {
        let Some(function) = state.left.remove(&id) else { return };
        let mut ids = vec![id];
        let compiled = pipeline::compile_functions(&self.unit, vec![function]).and_then(|mut functions| {
            // Each call that was inlined has left its marks.
            let mut origins =
                functions.iter().flat_map(|(_, code)| code.marks.values()).map(|it| it.site.function);
            if origins.any(|origin| self.hazardous.binary_search(&origin).is_ok()) {
                let others: Vec<_> =
                    self.switches.iter().filter_map(|it| state.left.remove(&it.id)).collect();
                ids.extend(others.iter().map(|function| function.id));
                functions.append(&mut pipeline::compile_functions(&self.unit, others)?);
            }
            self.load(state, functions)
        });
        for switch in ids.into_iter().filter_map(|id| self.switch(id)) {
            match &compiled {
                Ok(starts) => switch.code.store(starts[&Symbol::Body(switch.id)], Ordering::Release),
                Err(error) => switch.refuse(error.to_string()),
            }
        }
    }

    fn load(&self, state: &mut State, functions: Vec<(Symbol, Code)>) -> Result<Addresses, Error> {
        let mut image = pipeline::supplement(&self.unit, functions, |it| state.addresses.contains_key(it))?;
        // By function: whether the image has its body. Its address stays that of its first stub.
        let mut called = BTreeMap::new();
        for (symbol, code) in &mut image.functions {
            let calls = code.relocations.iter_mut().filter(|it| it.kind == RelocationKind::Branch);
            for (symbol, is_here) in calls.map(|call| (&mut call.target, false)).chain([(symbol, true)]) {
                if let Symbol::Function(id) = *symbol
                    && self.switch(id).is_some()
                {
                    *symbol = Symbol::Body(id);
                    *called.entry(id).or_insert(false) |= is_here;
                }
            }
        }
        let elsewhere =
            called.into_iter().filter(|(_, is_here)| !is_here).filter_map(|(id, _)| self.switch(id));
        image.functions.extend(elsewhere.map(|switch| (Symbol::Body(switch.id), switch.stub())));
        stubs::add(&mut image);
        link::add_sites(&self.unit, &mut image);
        let (loaded, starts) = Loaded::new(&self.unit, &mut image, &state.addresses, &Addresses::default())?;
        state.offer(&starts);
        state.images.push(loaded);
        Ok(starts)
    }
}

impl Switch {
    fn stub(&self) -> Code {
        late_call(&raw const *self as usize)
    }

    /// Has its calls trap.
    fn refuse(&self, reason: String) {
        self.error.get_or_init(|| reason);
        self.code.store(runtime::host_entry as *const () as usize, Ordering::Release);
    }
}

extern "C" fn first_call(switch: &Switch) {
    let Some(waiting) = switch.owner.upgrade() else { return };
    if waiting.process != std::process::id() {
        return switch.refuse("a forked child cannot compile a function".into());
    }
    // SAFETY: the C library gives the address of this thread's `errno`.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: likewise.
    let kept = unsafe { *errno };
    let mut state = waiting.state.lock();
    if let Some(threads) = state.threads.take() {
        let state = &mut *state;
        threads.run(|| waiting.compile(state, switch.id));
        state.threads = (!state.left.is_empty()).then_some(threads);
    }
    drop(state);
    // SAFETY: as above.
    unsafe { *errno = kept };
}

unsafe extern "C" fn refuse(target: *const HostTarget, context: &Context, _: *mut HostCall) {
    // SAFETY: it starts a `Switch`, which the calling program keeps alive.
    let switch: &Switch = unsafe { &*target.cast() };
    fail(context, Failure::Said(switch.error.get().cloned().unwrap_or_default()));
}
