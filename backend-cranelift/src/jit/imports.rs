//! What stands behind a program's imports.

use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use ir::library::Scope;
use ir::{
    CallingConvention, FunctionDeclaration, Initializer, LibraryFunction, Location, TrackedImport, Type,
};
use runtime::memory::Authority;
use rustc_hash::FxHashMap;

use super::{HostFunction, Program};
use crate::Error;
use crate::clif::{Library, Symbol};
use crate::unit::{Binding, Reach, Unit};

type Finder = dyn Fn(&str) -> Option<usize> + Send + Sync;

/// The sources of imports, tried in this order: closures, other programs, the functions of the C library that touch
/// only checked memory, and addresses.
#[derive(Clone, Default)]
pub struct Imports {
    hosts: FxHashMap<String, Arc<HostFunction>>,
    programs: Vec<Program>,
    finders: Vec<Arc<Finder>>,
}

/// What a program's imports were bound to. It keeps all of that alive.
#[derive(Default)]
pub(super) struct Bound {
    pub hosts: Vec<(Symbol, Arc<HostFunction>)>,
    pub addresses: FxHashMap<Symbol, usize>,
    pub programs: Vec<Program>,
    /// Whether pointers may pass between the program and C.
    pub meets_c: bool,
    _finders: Vec<Arc<Finder>>,
}

impl Imports {
    /// Provides the import of this link name with a closure.
    pub fn host(&mut self, name: impl Into<String>, function: Arc<HostFunction>) -> &mut Self {
        self.hosts.insert(name.into(), function);
        self
    }

    /// Provides imports with another program's exports.
    pub fn program(&mut self, program: &Program) -> &mut Self {
        self.programs.push(program.clone());
        self
    }

    /// Provides imports with the C functions and data that `find` gives the addresses of.
    ///
    /// # Safety
    /// Each is what the module declares it to be, and lives as long as `find`. What C does with the pointers
    /// that it is given, and the program with those that it gets, is not checked. C does not use a program's
    /// pointers on another thread during a call, nor after the program is dropped or reset.
    pub unsafe fn addresses(
        &mut self,
        find: impl Fn(&str) -> Option<usize> + Send + Sync + 'static,
    ) -> &mut Self {
        self.finders.push(Arc::new(find));
        self
    }

    fn find(&self, name: &str, location: Location) -> Result<usize, Error> {
        let found = self.finders.iter().find_map(|find| find(name));
        found.ok_or_else(|| Error::UnresolvedImport { symbol: name.into(), location })
    }

    pub(super) fn bind(&self, unit: &mut Unit) -> Result<Bound, Error> {
        let mut bound = Bound { _finders: self.finders.clone(), ..Bound::default() };
        let module = unit.module.clone();
        for id in unit.functions(Reach::Called).filter(|&id| module.body(id).is_none()).collect::<Vec<_>>() {
            let import = &module.declarations[id];
            let (name, signature, location) =
                (import.link_name.as_deref().unwrap_or_default(), &import.signature, import.location);
            let mismatch = |provided: &ir::FunctionSignature| Error::ImportMismatch {
                symbol: name.into(),
                declared: signature.to_string(),
                provided: provided.to_string(),
                location,
            };
            if let Some(host) = self.hosts.get(name) {
                if !host.fits(signature) {
                    return Err(mismatch(&host.signature(signature.convention)));
                }
                unit.bindings[id] = Binding::Linked;
                bound.hosts.push((Symbol::Function(id), host.clone()));
            } else if let Some((program, (export, code))) =
                self.programs.iter().find_map(|it| Some((it, it.exported_function(name)?)))
            {
                if export != signature {
                    return Err(mismatch(export));
                }
                unit.bindings[id] = Binding::Linked;
                bound.addresses.insert(Symbol::Function(id), code);
                bound.link(program);
            } else {
                let address = match unit.bindings[id] {
                    Binding::Tracked(import) => tracked_address(import),
                    Binding::Direct(function) | Binding::Described(function)
                        if function.description().scope == Scope::Memory =>
                    {
                        system_function(name).map_or_else(|| self.find(name, location), Ok)?
                    }
                    _ if signature.convention == CallingConvention::Whale => {
                        return Err(Error::UnresolvedImport { symbol: name.into(), location });
                    }
                    _ => {
                        let is_plain = |ty: &Type| !ty.is_pointer() && !ty.is_aggregate();
                        bound.meets_c |= !signature.params.iter().chain([&signature.ret]).all(is_plain);
                        self.find(name, location)?
                    }
                };
                bound.addresses.insert(Symbol::CFunction(id), address);
            }
        }
        for (id, item) in unit.storage().filter(|(_, item)| item.initializer == Initializer::Imported) {
            let name = item.link_name.as_deref().unwrap_or_default();
            let (address, authority) =
                match self.programs.iter().find_map(|it| Some((it, it.exported_storage(name)?))) {
                    Some((program, pointer)) => {
                        bound.link(program);
                        (pointer.address, pointer.authority)
                    }
                    None => (self.find(name, item.location)?, Authority::foreign()),
                };
            bound.addresses.extend([
                (Symbol::StorageAddress(id), address),
                (Symbol::StorageAuthority(id), authority.bits()),
            ]);
        }
        Ok(bound)
    }
}

impl Bound {
    fn link(&mut self, program: &Program) {
        if !self.programs.iter().any(|known| known.is(program)) {
            self.programs.push(program.clone());
        }
    }
}

fn tracked_address(import: TrackedImport) -> usize {
    (match import {
        TrackedImport::Malloc => libc::malloc as *const (),
        TrackedImport::Calloc => libc::calloc as *const (),
        TrackedImport::Realloc => libc::realloc as *const (),
        TrackedImport::AlignedAlloc => libc::aligned_alloc as *const (),
        TrackedImport::Free => libc::free as *const (),
        TrackedImport::Memcpy => libc::memcpy as *const (),
        TrackedImport::Memmove => libc::memmove as *const (),
        TrackedImport::Memset => libc::memset as *const (),
    }) as usize
}

pub(super) fn library_address(function: Library) -> Option<usize> {
    TrackedImport::from_word(function.name())
        .map(tracked_address)
        .or_else(|| system_function(function.name()))
}

/// A function of the system's libm or of the libc that it needs. It is loaded when first needed, and gives the
/// results that linked objects get.
fn system_function(name: &str) -> Option<usize> {
    static LIBRARY: OnceLock<usize> = OnceLock::new();
    // SAFETY: libm's constructors are harmless, and it is never unloaded.
    let library =
        *LIBRARY.get_or_init(|| unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY) } as usize);
    let name = CString::new(name).ok().filter(|_| library != 0)?;
    // SAFETY: the handle and the name are valid.
    Some(unsafe { libc::dlsym(library as *mut _, name.as_ptr()) } as usize).filter(|&address| address != 0)
}

/// The pure function of libm that an import names under its true signature, as a closure.
pub fn math_function(import: &FunctionDeclaration) -> Option<Arc<HostFunction>> {
    let is_math = LibraryFunction::of(import).is_some_and(LibraryFunction::is_math);
    let address = system_function(import.link_name.as_deref().filter(|_| is_math)?)?;
    let ir::FunctionSignature { params, ret, .. } = import.signature.clone();
    let (is_float, gives_float): (Vec<bool>, _) =
        (params.iter().map(Type::is_float).collect(), ret.is_float());
    /// Receives `rax` and `xmm0`, whichever holds the result.
    #[repr(C)]
    struct Both(u64, f64);
    let mask = u128::MAX >> (128 - ret.bits()?);
    Some(Arc::new(HostFunction::new(params, ret, move |arguments| {
        let of_kind = |float| {
            arguments.iter().zip(&is_float).filter(move |(_, is)| **is == float).map(|(bits, _)| *bits as u64)
        };
        let mut floats = of_kind(true).map(f64::from_bits).chain([0.0; 3]);
        let [a, b, c] = std::array::from_fn(|_| floats.next().unwrap_or(0.0));
        // SAFETY: these functions take at most three floats and one integer, in the registers that this
        // signature fills; an `f32` lies in the low half of its register.
        let Both(integer, float) = unsafe {
            std::mem::transmute::<usize, extern "C" fn(f64, f64, f64, u64) -> Both>(address)(
                a,
                b,
                c,
                of_kind(false).next().unwrap_or(0),
            )
        };
        u128::from(if gives_float { float.to_bits() } else { integer }) & mask
    })))
}
