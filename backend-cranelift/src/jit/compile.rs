//! From a module and its imports to a loaded program.

use std::sync::Arc;

use ir::{CastOp, Function, FunctionId, Instruction, Op, VerifiedModule};

use super::group::Group;
use super::load::Loaded;
use super::program::Inner;
use super::slots::{Filled, Slots};
use super::{Imports, Limits, Program};
use crate::arch::stubs::host_call;
use crate::clif::Symbol;
use crate::pass::{LINK, timed};
use crate::unit::{Binding, Reach, Unit};
use crate::{Error, Options, pipeline};

impl Program {
    /// Compiles what the roots can reach, and loads it.
    pub fn compile(
        module: &VerifiedModule,
        options: &Options,
        roots: &[FunctionId],
        limits: Limits,
        imports: &Imports,
    ) -> Result<Self, Error> {
        let ir::SelfContained { module, parts } = &self_contained(module)?;
        let mut unit = Unit::new(module, *options, roots);
        let mut bound = imports.bind(&mut unit, parts)?;
        let writable = unit.storage().filter(|(_, item)| !item.readonly).map(|(id, _)| id);
        let symbols: Vec<Symbol> =
            writable.flat_map(|id| [Symbol::StorageAddress(id), Symbol::StorageAuthority(id)]).collect();
        let slots = Slots::reserve(symbols.len())?;
        unit.storage_slots.extend(symbols.iter().cloned().zip(slots.0.clone()));
        let entries: Vec<Symbol> = unit.functions(Reach::Entered).map(Symbol::Function).collect();
        let mut image = pipeline::build(&unit, &entries)?;
        let hosts =
            bound.hosts.iter().map(|(symbol, host)| (symbol.clone(), host_call(Arc::as_ptr(host) as usize)));
        image.functions.extend(hosts);
        // With the C extension, an address that was once seen may be looked up at any later time.
        let mut bodies = unit.functions(Reach::Called).filter_map(|id| module.body(id));
        let is_stateless = (!module.c_extension || bodies.all(sees_no_address))
            && !bound.meets_c
            && unit.storage().all(|(_, item)| item.readonly && !item.thread_local)
            && bound.programs.iter().all(|program| program.0.is_stateless);
        let (first, meets_c) = (bound.programs.first(), bound.meets_c);
        let group = first
            .map_or_else(|| Group::new(limits.heap, meets_c), |first| Ok(first.0.group.head().clone()))?;
        bound.programs.iter().try_for_each(|program| group.absorb(&program.0.group))?;
        let exports = unit.functions(Reach::Entered).filter(|&id| unit.bindings[id] == Binding::Defined);
        let names = |id| {
            let ir::FunctionDeclaration { link_name, linking, .. } = unit.declaration(id);
            let aliases = linking.aliases.iter().map(|alias| &alias.link_name);
            link_name.iter().chain(aliases).map(move |name| (name.clone(), id))
        };
        let functions = exports.flat_map(names).collect();
        let mut inner = Inner {
            module: module.clone(),
            group: group.clone(),
            limits,
            is_stateless,
            functions,
            loaded: None,
        };
        group.with(|state, context| {
            let addresses = std::mem::take(&mut bound.addresses);
            let loaded =
                timed(LINK, || Loaded::new(&unit, image, addresses, parts, Box::new(bound), context))?;
            let loaded = inner.loaded.insert(loaded);
            state.programs.set(state.programs.get() + 1);
            if meets_c {
                state.join_process(context)?;
            }
            let words = symbols.iter().map(|symbol| loaded.addresses[symbol]).collect();
            state.publish(context, loaded.slots.insert(Arc::new(Filled { slots, words })))?;
            loaded.initialize(module, context, false)
        })?;
        Ok(Program(Arc::new(inner)))
    }
}

/// The module as an engine runs it that has neither the system's linker nor its loader.
pub fn self_contained(module: &VerifiedModule) -> Result<ir::SelfContained, Error> {
    let lists = [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"];
    let is_list = |section: &str| lists.iter().any(|list| section.starts_with(list));
    match module.storage.entries().iter().find(|it| it.linking.section.as_deref().is_some_and(is_list)) {
        Some(item) => Err(Error::LoaderSection { name: item.name.clone(), location: item.location }),
        None => module.self_contained().map_err(Error::internal),
    }
}

/// Whether a function works only on numbers, and on its own variables that hold them.
fn sees_no_address(function: &Function) -> bool {
    let is_number = |value| function.type_of(value).bits().is_some();
    let mut instructions = function.blocks.entries().iter().flat_map(|block| &block.instructions);
    function.params.iter().all(|param| is_number(param.value))
        && instructions.all(|Instruction { op, result, .. }| {
            matches!(op, Op::Alloca { .. })
                || !matches!(op, Op::Cast(CastOp::PtrToInt, _)) && result.is_none_or(is_number)
        })
}
