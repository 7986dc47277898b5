//! The order of the stages and of their passes, from a verified module to an image of machine code.

use std::time::Duration;

use ir::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::Adapter;
use crate::clif::{self, Body, Symbol};
use crate::code::{Code, Image};
use crate::compile::{self, Entry};
use crate::optimize::simplify::simplify;
use crate::optimize::{branches, calls, codegen_prepare, halves, loops, memory};
use crate::pass::{self, Bodies, Needs, Row, timed};
use crate::unit::{Reach, Unit, as_c};
use crate::{Error, arch, expand, link, parallel, translate};

const ALWAYS: fn(&Unit) -> bool = |_| true;
const OPTIMIZING: fn(&Unit) -> bool = |unit| unit.options.optimize;
const OPTIMIZING_C: fn(&Unit) -> bool = |unit| unit.options.optimize && unit.module.c_extension;
const INTERRUPTIBLE: fn(&Unit) -> bool = |unit| unit.options.interruptible;

const fn row(name: &'static str, applies: fn(&Unit) -> bool, needs: Needs) -> Row {
    Row { name, applies, needs }
}

/// All that happens to a function between translation and Cranelift's code generator.
#[rustfmt::skip]
static PASSES: &[Row] = &[
    // Optimise, while each check is one opaque instruction.
    row("calls", OPTIMIZING, Needs::AllBodies(across_functions)),
    row("locals", OPTIMIZING_C, Needs::Simplified(|_, body| memory::locals::run(body, memory::Copies::All))),
    row("selects", OPTIMIZING, Needs::Simplified(|_, body| { branches::to_selects(body); false })),
    row("forward", OPTIMIZING, Needs::Simplified(|_, body| memory::forward::run(body))),
    row("halves", OPTIMIZING, Needs::Simplified(|_, body| halves::run(body))),
    row("peel", OPTIMIZING, Needs::Loops(peel_loops)),
    row("rotate", OPTIMIZING, Needs::Loops(|_, body, loops| loops::rotate::run(body, loops))),
    row("hoist", OPTIMIZING, Needs::Loops(|_, body, loops| { memory::hoist::run(body, loops); false })),
    row("divisions", OPTIMIZING, Needs::Loops(|_, body, loops| loops::divisions::run(body, loops))),
    row("version", OPTIMIZING, Needs::Loops(version_loops)),
    row("widen", OPTIMIZING, Needs::Loops(|_, body, loops| loops::widen(body, loops))),
    row("strides", OPTIMIZING, Needs::Loops(|_, body, loops| loops::strides::run(body, loops))),
    row("codegen-prepare", OPTIMIZING, Needs::AnyLoops(codegen_prepare::run)),
    // Expand. Cranelift's optimiser comes before the checks, while the function is still small.
    row("nan", ALWAYS, Needs::Body(|_, body| expand::nan::canonicalize(body))),
    row("poll", INTERRUPTIBLE, Needs::Body(|_, body| expand::poll::insert(body))),
    row("traps", ALWAYS, Needs::Body(|_, body| expand::instructions(body))),
    row("egraph", OPTIMIZING, Needs::Cranelift(|unit, id, body| compile::optimize(unit, body).map_err(|it| it.of(unit, id)))),
    row("addresses", OPTIMIZING, Needs::Body(|_, body| expand::addresses::run(body))),
    row("longest-lives", OPTIMIZING, Needs::Body(|_, body| compile::spill::longest(body))),
    row("checks", ALWAYS, Needs::Body(expand::checks)),
    row("storage", ALWAYS, Needs::Body(expand::storage::load_from_table)),
    row("operands", ALWAYS, Needs::Body(|_, body| expand::operands::pass_in_context(body))),
    // Take values out of the register allocator's hands.
    row("setjmp", ALWAYS, Needs::Body(|_, body| compile::returns_twice::run(body))),
    row("spill", ALWAYS, Needs::Body(|_, body| compile::spill::run(body))),
];

fn across_functions(unit: &Unit, bodies: Bodies) -> Bodies {
    let roots: Vec<_> = unit.functions(Reach::Entered).collect();
    let mut bodies = calls::optimize(&unit.module, bodies, &roots, unit.options.on_demand);
    memory::plain::run(&unit.module, bodies.iter_mut().map(|(_, body)| body));
    calls::effects::run(&mut bodies);
    bodies
}

/// The loop around those that are gone may then be short too, and the locals that they indexed may fit registers.
fn peel_loops(unit: &Unit, body: &mut Body, loops: &clif::analysis::Loops) -> bool {
    if !loops::peel::run(body, loops) {
        return false;
    }
    simplify(body);
    if clif::analysis::Loops::prepare(&mut body.func).is_some_and(|outer| loops::peel::run(body, &outer)) {
        simplify(body);
    }
    let copies = if unit.module.c_extension { memory::Copies::All } else { memory::Copies::WholeWords };
    memory::locals::run(body, copies).then(|| simplify(body));
    memory::forward::run(body);
    true
}

/// In the copy of a loop, arms that held a check may now become selects.
fn version_loops(unit: &Unit, body: &mut Body, loops: &clif::analysis::Loops) -> bool {
    let changed = memory::version::run(body, loops, unit.options.interruptible);
    if changed {
        simplify(body);
        branches::to_selects(body);
    }
    changed
}

/// Translation, or one of the passes that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass(usize);

impl Pass {
    pub(crate) const LAST: Pass = Pass(PASSES.len());

    /// All of them, in their order. Their names may change with any version.
    pub fn all() -> impl Iterator<Item = Pass> {
        (0..=Self::LAST.0).map(Pass)
    }

    /// What `--after` and `--timings` call it.
    pub fn name(self) -> &'static str {
        PASSES[..self.0].last().map_or(pass::TRANSLATE, |row| row.name)
    }

    /// From now on, every compilation in this process adds up the time of its steps.
    pub fn record_times() {
        pass::record_times();
    }

    /// The time over all threads of each pass that has run since then, and of the other steps of compiling.
    pub fn times() -> impl Iterator<Item = (&'static str, Duration)> {
        let steps =
            Self::all().map(Pass::name).chain([pass::SIMPLIFY, pass::CODEGEN, pass::ADAPTERS, pass::LINK]);
        steps.filter_map(|name| Some((name, pass::time_of(name)?)))
    }
}

/// Compiles what the unit reaches, the further `entries`, and the adapters that those need.
pub fn build(unit: &Unit, entries: &[Symbol]) -> Result<Image, Error> {
    let functions = compile_functions(unit, begin(unit, Pass::LAST)?)?;
    complete(unit, functions, entries)
}

/// A function that needs no other's body any more.
pub struct Begun {
    pub id: FunctionId,
    /// Absent if no pass has needed it, so that only a few are held at a time.
    body: Option<Box<Body>>,
}

/// Runs the pass that needs all bodies, if that is among those up to `last`. Gives the functions that are left.
pub fn begin(unit: &Unit, last: Pass) -> Result<Vec<Begun>, Error> {
    let ids: Vec<_> = unit.functions(Reach::Called).filter(|&id| unit.module.body(id).is_some()).collect();
    let Some(&Row { name, needs: Needs::AllBodies(pass), .. }) = rows(unit, last).next() else {
        return Ok(ids.into_iter().map(|id| Begun { id, body: None }).collect());
    };
    let size = ids.iter().map(|&id| unit.size_of(id)).sum();
    let bodies = parallel::map(ids, size, |id| Ok((id, translated(unit, id)?)));
    let bodies = bodies.into_iter().collect::<Result<_, Error>>()?;
    Ok(timed(name, || pass(unit, bodies))
        .into_iter()
        .map(|(id, body)| Begun { id, body: Some(body.into()) })
        .collect())
}

pub fn compile_functions(unit: &Unit, functions: Vec<Begun>) -> Result<Vec<(Symbol, Code)>, Error> {
    finish_each(unit, functions, Pass::LAST, |id, body| {
        let code = timed(pass::CODEGEN, || compile::compile(unit, body, Entry::Function));
        Ok((Symbol::Function(id), code.map_err(|it| it.of(unit, id))?.adapted_to(Symbol::ThunkTarget(id))))
    })
}

/// Adds what the functions, the further `entries` and all pointers to functions need.
pub fn complete(unit: &Unit, mut functions: Vec<(Symbol, Code)>, entries: &[Symbol]) -> Result<Image, Error> {
    let pointed = unit.functions(Reach::Pointed).flat_map(|id| [unit.address_of(id), Symbol::Function(id)]);
    let wanted = entries.iter().cloned().chain(unit.debug_entries()).chain(pointed).collect();
    timed(pass::ADAPTERS, || add_adapters(unit, wanted, |_| false, &mut functions))?;
    link::image(unit, functions)
}

/// Adds what the functions need and no earlier image has.
pub fn supplement(
    unit: &Unit,
    mut functions: Vec<(Symbol, Code)>,
    is_loaded: impl Fn(&Symbol) -> bool,
) -> Result<Image, Error> {
    timed(pass::ADAPTERS, || add_adapters(unit, Vec::new(), is_loaded, &mut functions))?;
    link::image(unit, functions)
}

/// Takes each function through the other passes up to `last`, and hands it to `finish`.
pub fn finish_each<T: Send>(
    unit: &Unit,
    functions: Vec<Begun>,
    last: Pass,
    finish: impl Fn(FunctionId, Body) -> Result<T, Error> + Send + Sync,
) -> Result<Vec<T>, Error> {
    let rows: Vec<&Row> =
        rows(unit, last).skip_while(|row| matches!(row.needs, Needs::AllBodies(_))).collect();
    let size_of = |it: &Begun| it.body.as_ref().map_or(unit.size_of(it.id), |body| body.func.dfg.num_insts());
    let size = functions.iter().map(size_of).sum();
    let results = parallel::map(functions, size, |Begun { id, body }| {
        let mut body = body.map_or_else(|| translated(unit, id), |body| Ok(*body))?;
        pass::run(unit, (id, &mut body), &rows, simplify).and_then(|()| finish(id, body))
    });
    results.into_iter().collect()
}

fn rows(unit: &Unit, last: Pass) -> impl Iterator<Item = &'static Row> {
    PASSES[..last.0].iter().filter(|row| (row.applies)(unit))
}

fn translated(unit: &Unit, id: FunctionId) -> Result<Body, Error> {
    let function = unit.module.body(id).ok_or_else(|| Error::internal("an import has no body"))?;
    let body = timed(pass::TRANSLATE, || translate::translate(unit, function))?;
    clif::verify(&body, pass::TRANSLATE);
    Ok(body)
}

/// Runs our optimisations that stay within one simplified function.
#[cfg(test)]
pub fn within_function(body: &mut Body) {
    let module = ir::Module::new(ir::Target::X86_64_LINUX.name(), ir::DataLayout::default_64bit_le())
        .verify()
        .expect("an empty module is valid");
    let unit = Unit::new(&module, Default::default(), &[]);
    let rows = PASSES[1..].iter().take_while(|row| !matches!(row.needs, Needs::Body(_)));
    let rows: Vec<_> = rows.filter(|row| (row.applies)(&unit)).collect();
    pass::run(&unit, (ir::Id::from_raw(0), body), &rows, simplify).expect("these passes cannot fail");
}

/// Adds the code that the functions refer to and that no body provides. Equal adapters are compiled once.
fn add_adapters(
    unit: &Unit,
    mut wanted: Vec<Symbol>,
    is_loaded: impl Fn(&Symbol) -> bool,
    functions: &mut Vec<(Symbol, Code)>,
) -> Result<(), Error> {
    let targets = |code: &Code| code.relocations.iter().map(|it| it.target.clone()).collect::<Vec<_>>();
    wanted.extend(functions.iter().flat_map(|(_, code)| targets(code)));
    let mut seen = FxHashSet::default();
    let mut compiled: FxHashMap<Adapter, Code> = FxHashMap::default();
    while !wanted.is_empty() {
        let needed: Vec<_> = wanted
            .drain(..)
            .filter(|symbol| !is_loaded(symbol) && seen.insert(symbol.clone()))
            .filter_map(|symbol| Some((Adapter::behind(unit, &symbol)?, symbol)))
            .collect();
        let fresh: FxHashSet<&Adapter> = needed.iter().map(|((adapter, _), _)| adapter).collect();
        let fresh: Vec<_> = fresh.into_iter().filter(|adapter| !compiled.contains_key(adapter)).collect();
        let size = fresh.len() * 20;
        for (adapter, code) in parallel::map(fresh, size, |adapter| (adapter, compile_adapter(unit, adapter)))
        {
            compiled.insert(adapter.clone(), code?);
        }
        for ((adapter, adapted), symbol) in needed {
            let code = compiled[&adapter].clone().adapted_to(adapted);
            wanted.extend(targets(&code));
            if let Symbol::CEntry(id) = symbol {
                wanted.extend(unit.tag(&unit.declaration(id).signature).map(|_| as_c(&unit.module, id)));
            }
            functions.push((symbol, code));
        }
    }
    Ok(())
}

fn compile_adapter(unit: &Unit, adapter: &Adapter) -> Result<Code, Error> {
    let (mut body, entry) = match adapter {
        Adapter::Jump => return Ok(arch::stubs::jump(Symbol::Adapted)),
        Adapter::Choice(import) => return Ok(arch::stubs::choice(*import)),
        Adapter::Check(helper) => (expand::helper(*helper), Entry::Unchecked),
        Adapter::FromC(_)
        | Adapter::Main(_)
        | Adapter::ThreadStart(_)
        | Adapter::FreeFromC
        | Adapter::Hook(_) => (adapter.body(unit)?, Entry::Unchecked),
        _ => (adapter.body(unit)?, Entry::Checked),
    };
    expand::instructions(&mut body);
    compile::optimize(unit, &mut body).map_err(Error::internal)?;
    expand::adapter(unit, &mut body, matches!(adapter, Adapter::Variadic(_)));
    compile::compile(unit, body, entry).map_err(Error::internal)
}
