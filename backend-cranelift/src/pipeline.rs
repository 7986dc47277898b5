//! The stages, from a verified module to an image of machine code.

use ir::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::Adapter;
use crate::clif::{Body, Symbol};
use crate::compile::{Code, Compiler, Entry};
use crate::link::Image;
use crate::unit::{Reach, Unit};
use crate::{Error, expand, optimize, parallel, translate};

/// Compiles what the unit reaches, the further `entries`, and the adapters that those need.
pub fn build(unit: &Unit, entries: &[Symbol]) -> Result<Image, Error> {
    let compiler = Compiler::new(&unit.options)?;
    let mut pieces = each_function(unit, &compiler, |id, body| {
        Ok((
            Symbol::Function(id),
            compiler.compile(body, Entry::Checked).map_err(|error| error.of(unit, id))?,
        ))
    })?;
    add_adapters(unit, &compiler, entries, &mut pieces)?;
    Image::link(unit, pieces)
}

/// Takes each function as far as the input of Cranelift's code generator, and hands it to `finish`.
pub fn each_function<T: Send>(
    unit: &Unit,
    compiler: &Compiler,
    finish: impl Fn(FunctionId, Body) -> Result<T, Error> + Send + Sync,
) -> Result<Vec<T>, Error> {
    let functions: Vec<_> = unit.functions(Reach::Called).filter_map(|id| unit.module.body(id)).collect();
    let size = functions.iter().map(|function| function.values.len() + function.blocks.len()).sum();
    let expand_and_finish = |id, mut body| {
        expand::prepare(unit, &mut body);
        compiler.optimize(&mut body).map_err(|error| error.of(unit, id))?;
        expand::expand(unit, &mut body);
        finish(id, body)
    };
    if !unit.options.optimize {
        let compile =
            |function: &ir::Function| expand_and_finish(function.id, translate::translate(unit, function)?);
        return parallel::map(functions, size, compile).into_iter().collect();
    }
    let bodies =
        parallel::map(functions, size, |function| Ok((function.id, translate::translate(unit, function)?)));
    let bodies = bodies.into_iter().collect::<Result<_, Error>>()?;
    let bodies =
        optimize::across_functions(&unit.module, bodies, &unit.functions(Reach::Entered).collect::<Vec<_>>());
    let compile = |(id, mut body)| {
        optimize::settle_memory(&mut body, unit.module.c_extension);
        optimize::within_function(&mut body);
        expand_and_finish(id, body)
    };
    parallel::map(bodies, size, compile).into_iter().collect()
}

/// Adds the code that the pieces refer to and that no body provides. Equal adapters are compiled once.
fn add_adapters(
    unit: &Unit,
    compiler: &Compiler,
    entries: &[Symbol],
    pieces: &mut Vec<(Symbol, Code)>,
) -> Result<(), Error> {
    let targets =
        |code: &Code| code.references.iter().map(|reference| reference.target.clone()).collect::<Vec<_>>();
    let mut wanted = entries.to_vec();
    wanted.extend(crate::debug::entries(unit));
    wanted.extend(unit.functions(Reach::Pointed).flat_map(|id| [unit.address_of(id), Symbol::Function(id)]));
    wanted.extend(pieces.iter().flat_map(|(_, code)| targets(code)));
    let mut seen = FxHashSet::default();
    let mut compiled: FxHashMap<Adapter, Code> = FxHashMap::default();
    while !wanted.is_empty() {
        let needed: Vec<_> = wanted
            .drain(..)
            .filter(|symbol| seen.insert(symbol.clone()))
            .filter_map(|symbol| Some((Adapter::behind(unit, &symbol)?, symbol)))
            .collect();
        let fresh: FxHashSet<&Adapter> = needed.iter().map(|((adapter, _), _)| adapter).collect();
        let fresh: Vec<_> = fresh.into_iter().filter(|adapter| !compiled.contains_key(adapter)).collect();
        let size = fresh.len() * 20;
        for (adapter, code) in
            parallel::map(fresh, size, |adapter| (adapter, compile_adapter(compiler, adapter)))
        {
            compiled.insert(adapter.clone(), code?);
        }
        for ((adapter, adapted), symbol) in needed {
            let code = compiled[&adapter].adapted_to(adapted);
            wanted.extend(targets(&code));
            pieces.push((symbol, code));
        }
    }
    Ok(())
}

fn compile_adapter(compiler: &Compiler, adapter: &Adapter) -> Result<Code, Error> {
    let (mut body, entry) = match adapter {
        Adapter::Jump => return Ok(Code::jump(Symbol::Adapted)),
        Adapter::Check(helper) => (expand::helper(*helper), Entry::Unchecked),
        Adapter::FromC(_) | Adapter::Main(_) | Adapter::ThreadStart(_) | Adapter::FreeFromC => {
            (adapter.body()?, Entry::Unchecked)
        }
        _ => (adapter.body()?, Entry::Checked),
    };
    expand::expand_adapter(&mut body);
    compiler.optimize(&mut body).and_then(|()| compiler.compile(body, entry)).map_err(Error::internal)
}
