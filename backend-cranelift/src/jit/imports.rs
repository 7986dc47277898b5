//! What stands behind a program's imports.

use std::sync::Arc;

use ir::library::Scope;
use ir::{CallingConvention, Initializer, Location, Type};
use runtime::memory::Authority;
use rustc_hash::{FxHashMap, FxHashSet};

use super::library::{system_function, tracked_address};
use super::{HostFunction, Program};
use crate::Error;
use crate::clif::Symbol;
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

    fn find(&self, name: &str, is_weak: bool, location: Location) -> Result<usize, Error> {
        let found = self.finders.iter().find_map(|find| find(name)).or(is_weak.then_some(0));
        found.ok_or_else(|| Error::UnresolvedImport { symbol: name.into(), location })
    }

    pub(super) fn bind(&self, unit: &mut Unit, parts: &[ir::Part]) -> Result<Bound, Error> {
        let mut bound = Bound { _finders: self.finders.clone(), ..Bound::default() };
        let module = unit.module.clone();
        // The C library calls them when the process ends.
        bound.meets_c = !self.finders.is_empty() && !module.destructors().is_empty();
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
                let is_weak = import.linking.is_weak();
                let address = match unit.bindings[id] {
                    Binding::Tracked(import) => tracked_address(import),
                    Binding::Direct(function) | Binding::Described(function)
                        if function.description().scope == Scope::Memory =>
                    {
                        system_function(name).map_or_else(|| self.find(name, is_weak, location), Ok)?
                    }
                    _ if signature.convention == CallingConvention::Whale => {
                        return Err(Error::UnresolvedImport { symbol: name.into(), location });
                    }
                    _ => {
                        let is_plain = |ty: &Type| !ty.is_pointer() && !ty.is_aggregate();
                        let address = self.find(name, is_weak, location)?;
                        bound.meets_c |=
                            address != 0 && !signature.params.iter().chain([&signature.ret]).all(is_plain);
                        address
                    }
                };
                bound.addresses.insert(Symbol::CFunction(id), address);
            }
        }
        let parts: FxHashSet<_> = parts.iter().map(|part| part.item).collect();
        for (id, item) in unit
            .storage()
            .filter(|(id, item)| item.initializer == Initializer::Imported && !parts.contains(id))
        {
            let name = item.link_name.as_deref().unwrap_or_default();
            let exported =
                self.programs.iter().find_map(|it| Some((it, it.exported_storage(name, item.thread_local)?)));
            let (address, authority) = match exported {
                Some((program, pointer)) => {
                    bound.link(program);
                    (pointer.address, pointer.authority)
                }
                None if item.thread_local => {
                    return Err(Error::ThreadLocalImport { symbol: name.into(), location: item.location });
                }
                None => match self.find(name, item.linking.is_weak(), item.location)? {
                    0 => (0, Authority::none()),
                    address => (address, Authority::foreign()),
                },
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
