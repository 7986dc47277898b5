//! Functions that may be defined after their callers, and again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use ir::{FunctionId, FunctionSignature};
use runtime::memory::Authority;
use runtime::{Context, HostCall, HostTarget};
use rustc_hash::FxHashMap;

use super::group::Group;
use super::host::{Failure, fail};
use super::{Misuse, Program};

/// What a call of a link name enters at the moment.
#[repr(C)]
pub struct LateFunction {
    /// What runs while nothing is defined. `late_call` counts on the order of these two.
    target: HostTarget,
    code: AtomicUsize,
    name: String,
    pub(super) signature: FunctionSignature,
    /// That of all who call or define it, so that no code goes while it runs.
    pub(super) group: Arc<Group>,
    /// Whether a program calls something else of its name.
    pub(super) is_bypassed: AtomicBool,
}

unsafe extern "C" fn run_undefined(target: *const HostTarget, context: &Context, _: *mut HostCall) {
    // SAFETY: it starts a `LateFunction`, which the calling program keeps alive.
    let LateFunction { name, signature, .. } = unsafe { &*target.cast() };
    fail(context, Failure::Said(format!("function {name:?} is not defined as {signature}")));
}

fn undefined() -> usize {
    runtime::host_entry as *const () as usize
}

impl LateFunction {
    /// One for the programs that are linked with `base`. It is not yet defined.
    pub fn new(base: &Program, name: &str, signature: &FunctionSignature) -> Arc<Self> {
        let (target, code) = (HostTarget { run: run_undefined }, AtomicUsize::new(undefined()));
        Arc::new(LateFunction {
            target,
            code,
            name: name.into(),
            signature: signature.clone(),
            group: base.0.group.clone(),
            is_bypassed: AtomicBool::new(false),
        })
    }

    /// Its signature.
    pub fn signature(&self) -> &FunctionSignature {
        &self.signature
    }

    /// Whether another source has provided an import that it was offered for. The importer then holds a reference to it.
    pub fn is_bypassed(&self) -> bool {
        self.is_bypassed.load(Ordering::Relaxed)
    }

    /// Leads its calls to a function of a program, for as long as that lives.
    pub fn define(self: &Arc<Self>, program: &Program, function: FunctionId) -> Result<(), Misuse> {
        let fits =
            program.module().declarations.get(function).is_some_and(|it| it.signature == self.signature)
                && program.0.is_late
                && Arc::ptr_eq(self.group.head(), program.0.group.head());
        let code = program.code(function).filter(|_| fits).ok_or(Misuse::OtherProgram)?;
        program.0.defines.lock().push((self.clone(), code));
        self.code.store(code, Ordering::Release);
        Ok(())
    }

    /// Makes its calls trap.
    pub fn undefine(&self) {
        self.code.store(undefined(), Ordering::Release);
    }

    /// The same, if they lead to this code.
    pub(super) fn forget(&self, code: usize) {
        let _ = self.code.compare_exchange(code, undefined(), Ordering::Release, Ordering::Relaxed);
    }
}

impl Program {
    /// Frees the heap blocks that nothing leads to. Then tells for each of some programs that are linked with this
    /// one whether memory may point to its storage or functions, and gives the bytes that it has read. `None` in a call.
    pub fn find_referenced(&self, candidates: &[&Program]) -> Option<(Vec<bool>, usize)> {
        let (mut owners, mut ranges) = (FxHashMap::default(), Vec::new());
        for (index, program) in candidates.iter().enumerate() {
            let extent = &program.0.code.loaded.extent;
            ranges.push((extent.start, extent.end, index));
            for item in &program.statics().items {
                owners.insert(item.authority.bits(), index);
                let is_storage = item.authority.bits() & Authority::FUNCTION == 0;
                ranges.extend(is_storage.then(|| (item.address, item.address + item.size as usize, index)));
            }
        }
        ranges.sort_unstable();
        let (low, high) =
            (ranges.first().map_or(0, |it| it.0), ranges.iter().map(|it| it.1).max().unwrap_or(0));
        let at = |address: usize| {
            let ranges = (low..=high)
                .contains(&address)
                .then(|| &ranges[..ranges.partition_point(|it| it.0 <= address)]);
            ranges?.last().filter(|it| address <= it.1).map(|it| it.2)
        };
        // What each candidate's storage leads to, and last what all else does.
        let mut leads = vec![Vec::new(); candidates.len() + 1];
        let mut visit = |holder: Authority, word: usize| {
            let found = if word < Authority::GENERATION { at(word) } else { owners.get(&word).copied() };
            if let Some(target) = found {
                let from = &mut leads[owners.get(&holder.bits()).copied().unwrap_or(candidates.len())];
                from.extend((from.last() != Some(&target)).then_some(target));
            }
        };
        let read = self.0.group.with(|state, context| {
            (!state.is_running()).then(|| {
                state.collect(context, false);
                state.each_context(context, |contexts| contexts.iter().map(|it| it.scan(&mut visit)).sum())
            })
        })?;
        let (mut is_referenced, mut work) = (vec![false; candidates.len()], leads.pop().unwrap_or_default());
        while let Some(index) = work.pop() {
            is_referenced[index] = true;
            work.append(&mut leads[index]);
        }
        Some((is_referenced, read))
    }
}
