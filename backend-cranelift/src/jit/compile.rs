//! From a module and its imports to a loaded program.

use std::sync::Arc;

use ir::{CastOp, Function, FunctionId, Instruction, Op, VerifiedModule};

use super::code::{Code, Habits, slot_symbols};
use super::group::Group;
use super::imports::Bound;
use super::on_demand::{self, Waiting};
use super::slots::Slots;
use super::{Imports, Limits, Program};
use crate::clif::Symbol;
use crate::pass::{LINK, timed};
use crate::unit::{Reach, Unit};
use crate::{Error, Options, parallel, pipeline};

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
        let is_late = imports.base.is_some();
        unit.tail_called.extend(roots.iter().filter(|_| is_late));
        let symbols = slot_symbols(&unit)?;
        let slots = Slots::reserve(symbols.len())?;
        unit.storage_slots.extend(symbols.iter().cloned().zip(slots.range.clone()));

        let entries: Vec<Symbol> = unit.functions(Reach::Entered).map(Symbol::Function).collect();
        let unit = Arc::new(unit);
        let waiting =
            (!is_late && on_demand::suits(&unit)).then(|| Waiting::new(unit.clone())).transpose()?;
        let mut image = match &waiting {
            Some(waiting) => pipeline::complete(&unit, waiting.stubs(), &entries)?,
            None if imports.reach_c() => parallel::leaving_no_threads(|| pipeline::build(&unit, &entries))?,
            None => pipeline::build(&unit, &entries)?,
        };
        bound.kept.extend(waiting.iter().map(|waiting| Box::new(waiting.clone()) as _));
        image.functions.append(&mut bound.stubs);
        let (habits, linked) = (habits(&unit, &bound, is_late), std::mem::take(&mut bound.programs));
        let (code, block) =
            timed(LINK, || Code::load(&unit, image, (slots, symbols), (bound, parts), (limits, habits)))?;

        waiting.inspect(|waiting| waiting.build_on(&code.addresses));
        let mut others = imports.base.iter().chain(&linked).map(|program| &program.0.group);
        let group = others
            .next()
            .map_or_else(|| Group::new(limits.heap, habits.meets_c), |first| Ok(first.head().clone()))?;
        others.try_for_each(|other| group.absorb(other))?;
        Program::start(Arc::new(code), block, linked, group, is_late)
    }
}

fn habits(unit: &Unit, bound: &Bound, is_late: bool) -> Habits {
    let bodies = || unit.functions(Reach::Called).filter_map(|id| unit.module.body(id));
    let is_constant = unit.storage().all(|(_, item)| item.readonly && !item.thread_local);
    let own = Habits {
        is_stateless: is_constant && !(bound.meets_c || bound.keeps_pointers || is_late),
        puns: unit.module.c_extension && !bodies().all(sees_no_address),
        meets_c: bound.meets_c,
    };
    bound.programs.iter().map(|program| program.0.code.habits).fold(own, |all, one| Habits {
        is_stateless: all.is_stateless && one.is_stateless,

        puns: all.puns || one.puns,
        meets_c: all.meets_c || one.meets_c,
    })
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

    function.params.iter().all(|param| is_number(param.value))
        && function.instructions().all(|Instruction { op, result, .. }| {
            matches!(op, Op::Alloca { .. })
                || !matches!(op, Op::Cast(CastOp::PtrToInt, _)) && result.is_none_or(is_number)
        })
}
