//! What stands behind a program's imports.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ir::library::Scope;
use ir::{
    CallingConvention, FunctionDeclaration, FunctionId, FunctionSignature, Initializer, Location, Type,
};
use runtime::memory::Authority;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Origin;
use super::host::Target;
use super::library::{system_function, tracked_address};
use super::{Host, LateFunction, Program};
use crate::Error;
use crate::arch::stubs::{host_call, late_call};
use crate::clif::Symbol;
use crate::code::Code;
use crate::unit::{Binding, Reach, Unit};

type Finder = dyn Fn(&str) -> Option<usize> + Send + Sync;

/// The sources of imports, tried in this order: late functions that are preferred, closures, other programs, the
/// functions of the C library that touch only checked memory, addresses, and the other late functions.
#[derive(Clone, Default)]
pub struct Imports {
    hosts: FxHashMap<String, Arc<dyn Host>>,
    programs: Vec<Program>,
    finders: Vec<Arc<Finder>>,
    late: FxHashMap<String, (Arc<LateFunction>, bool)>,
    pub(super) base: Option<Program>,
}

/// What a program's imports were bound to.
#[derive(Default)]
pub(super) struct Bound {
    /// The code that stands for an import.
    pub stubs: Vec<(Symbol, Code)>,
    pub addresses: FxHashMap<Symbol, usize>,
    pub storage: Vec<(Symbol, Origin)>,
    pub programs: Vec<Program>,
    /// Whether pointers may pass between the program and C.
    pub meets_c: bool,
    pub keeps_pointers: bool,
    /// What its code needs alive.
    pub kept: Vec<Box<dyn Send + Sync>>,
}

impl Imports {
    /// Provides the import of this link name with a closure.
    pub fn host(&mut self, name: impl Into<String>, function: Arc<dyn Host>) -> &mut Self {
        self.hosts.insert(name.into(), function);
        self
    }

    /// Links the program with `base` whatever it imports, so that it may call and define the late functions of that.
    pub fn late_base(&mut self, base: &Program) -> &mut Self {
        self.base = Some(base.clone());
        self
    }

    /// Provides an import with one of those: before any other source if it `is_preferred`, and else after all.
    pub fn late(
        &mut self,
        name: impl Into<String>,
        function: Arc<LateFunction>,
        is_preferred: bool,
    ) -> &mut Self {
        self.late.insert(name.into(), (function, is_preferred));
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

    /// Whether a program may call C that is not checked.
    pub(super) fn reach_c(&self) -> bool {
        !self.finders.is_empty()
    }

    fn find(&self, name: &str, is_weak: bool, location: Location) -> Result<usize, Error> {
        let found = self.finders.iter().find_map(|find| find(name)).or(is_weak.then_some(0));
        found.ok_or_else(|| Error::UnresolvedImport { symbol: name.into(), location })
    }

    /// What the one program that exports a name gives for it. A weak export yields to any other.
    fn export<'a, T>(
        &'a self,
        (name, location): (&str, Location),
        find: impl Fn(&'a Program) -> Option<(T, bool)>,
    ) -> Result<Option<(&'a Program, T)>, Error> {
        let mut found: Vec<_> =
            self.programs.iter().filter_map(|program| Some((program, find(program)?))).collect();
        found.sort_by_key(|(_, (_, is_weak))| *is_weak);
        if found.iter().any(|(program, (_, is_weak))| !is_weak && !program.is(found[0].0)) {
            return Err(Error::AmbiguousImport { symbol: name.into(), location });
        }
        Ok(found.into_iter().next().map(|(program, (export, _))| (program, export)))
    }

    pub(super) fn bind(&self, unit: &mut Unit, parts: &[ir::Part]) -> Result<Bound, Error> {
        let mut bound = Bound { kept: vec![Box::new(self.finders.clone())], ..Bound::default() };
        let module = unit.module.clone();
        // The C library calls them when the process ends.
        bound.meets_c = self.reach_c() && !module.destructors().is_empty();
        for id in unit.functions(Reach::Called).filter(|&id| module.body(id).is_none()).collect::<Vec<_>>() {
            let late = module.declarations[id].link_name.as_ref().and_then(|name| self.late.get(name));
            match late {
                Some((function, true)) => self.bind_late(unit, id, function, &mut bound)?,
                _ => match (self.bind_function(unit, id, &mut bound), late) {
                    (Err(Error::UnresolvedImport { .. }), Some((function, _))) => {
                        self.bind_late(unit, id, function, &mut bound)?
                    }
                    (Ok(()), Some((function, _))) => {
                        function.is_bypassed.store(true, Ordering::Relaxed);
                        bound.kept.push(Box::new(function.clone()));
                    }
                    (outcome, _) => outcome?,
                },
            }
        }
        let parts: FxHashSet<_> = parts.iter().map(|part| part.item).collect();
        for (id, item) in unit
            .storage()
            .filter(|(id, item)| item.initializer == Initializer::Imported && !parts.contains(id))
        {
            let origins = self.bind_storage(item, &mut bound)?;
            bound
                .storage
                .extend([Symbol::StorageAddress(id), Symbol::StorageAuthority(id)].into_iter().zip(origins));
        }
        Ok(bound)
    }

    fn bind_late(
        &self,
        unit: &mut Unit,
        id: FunctionId,
        function: &Arc<LateFunction>,
        bound: &mut Bound,
    ) -> Result<(), Error> {
        let import = unit.declaration(id);
        if function.signature != import.signature {
            return Err(mismatch(import, &function.signature));
        } else if self
            .base
            .as_ref()
            .is_none_or(|base| !Arc::ptr_eq(base.0.group.head(), function.group.head()))
        {
            return Err(Error::internal("a late function of another base"));
        }
        unit.bindings[id] = Binding::Linked;
        bound.stubs.push((Symbol::Function(id), late_call(Arc::as_ptr(function) as usize)));
        bound.kept.push(Box::new(function.clone()));
        Ok(())
    }

    fn bind_function(&self, unit: &mut Unit, id: FunctionId, bound: &mut Bound) -> Result<(), Error> {
        let module = unit.module.clone();
        let import = &module.declarations[id];
        let (name, signature, location) =
            (import.link_name.as_deref().unwrap_or_default(), &import.signature, import.location);
        if let Some(host) = self.hosts.get(name) {
            if signature.variadic || !host.fits(signature, &module) {
                return Err(mismatch(import, &host.signature(signature.convention)));
            }
            let target = Box::new(Target::new(host.clone(), signature));
            unit.bindings[id] = Binding::Linked;
            bound.stubs.push((Symbol::Function(id), host_call(&raw const *target as usize)));
            bound.keeps_pointers |= host.keeps_pointers();
            bound.kept.push(target);
        } else if let Some((program, (export, code))) =
            self.export((name, location), |it| it.exported_function(name))?
        {
            if export != signature {
                return Err(mismatch(import, export));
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
        Ok(())
    }

    /// Gives the origins of its address and its authority.
    fn bind_storage(&self, item: &ir::Storage, bound: &mut Bound) -> Result<[Origin; 2], Error> {
        let name = item.link_name.as_deref().unwrap_or_default();
        Ok(match self.export((name, item.location), |it| it.exported_storage(name, item.thread_local))? {
            Some((exporter, id)) => {
                let (program, code) = (bound.link(exporter), &exporter.0.code);
                [Symbol::StorageAddress(id), Symbol::StorageAuthority(id)].map(|symbol| {
                    match code.slot_of.get(&symbol) {
                        Some(&slot) => Origin::Linked { program, slot },
                        None => Origin::Fixed(code.addresses[&symbol]),
                    }
                })
            }
            None if item.thread_local => {
                return Err(Error::ThreadLocalImport { symbol: name.into(), location: item.location });
            }
            None => match self.find(name, item.linking.is_weak(), item.location)? {
                0 => [0, Authority::none().bits()].map(Origin::Fixed),
                address => [address, Authority::foreign().bits()].map(Origin::Fixed),
            },
        })
    }
}

fn mismatch(import: &FunctionDeclaration, provided: &FunctionSignature) -> Error {
    Error::ImportMismatch {
        symbol: import.link_name.clone().unwrap_or_default(),
        declared: import.signature.to_string(),
        provided: provided.to_string(),
        location: import.location,
    }
}

impl Bound {
    /// Gives the program's position among those that are linked.
    fn link(&mut self, program: &Program) -> usize {
        self.programs.iter().position(|known| known.is(program)).unwrap_or_else(|| {
            self.programs.push(program.clone());
            self.programs.len() - 1
        })
    }
}
