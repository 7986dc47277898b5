//! What a pass is, and how passes are run, verified and timed.

use std::time::{Duration, Instant};

use ir::FunctionId;
use parking_lot::Mutex;

use crate::Error;
use crate::clif::analysis::Loops;
use crate::clif::{self, Body};
use crate::unit::Unit;

/// The deepest nest of loops that is optimised. Cranelift's hoisting takes the cube of the depth, and repairing
/// SSA form the square.
const LOOP_DEPTH: u32 = 64;

/// The steps that are timed besides the passes.
pub const TRANSLATE: &str = "translate";
pub const SIMPLIFY: &str = "simplify";
pub const CODEGEN: &str = "codegen";
pub const ADAPTERS: &str = "adapters";
pub const LINK: &str = "define";

pub type Bodies = Vec<(FunctionId, Body)>;

/// One row of the table of passes.
pub struct Row {
    pub name: &'static str,
    pub applies: fn(&Unit) -> bool,
    pub needs: Needs,
}

/// What a pass needs, and the pass itself. One that gives a `bool` tells whether it left anything to simplify.
#[derive(Clone, Copy)]
pub enum Needs {
    /// All bodies at once, which only the first can have. It gives back those that are still needed, simplified.
    AllBodies(fn(&Unit, Bodies) -> Bodies),
    /// Only a valid body.
    Body(fn(&Unit, &mut Body)),
    /// A simplified body.
    Simplified(fn(&Unit, &mut Body) -> bool),
    /// A simplified body and its loops. It is left out where there are none, or they are nested too deeply.
    Loops(fn(&Unit, &mut Body, &Loops) -> bool),
    /// The same, but it also runs without loops, and nothing is simplified after it.
    AnyLoops(fn(&mut Body, Option<&Loops>)),
    /// Cranelift, which may refuse the function.
    Cranelift(fn(&Unit, FunctionId, &mut Body) -> Result<(), Error>),
}

/// Runs passes on one body, and `simplify` after each that asks for it.
pub fn run(
    unit: &Unit,
    (id, body): (FunctionId, &mut Body),
    rows: &[&Row],
    simplify: fn(&mut Body),
) -> Result<(), Error> {
    let mut known_loops = None;
    for row in rows {
        let has_changed = timed(row.name, || {
            let mut loops = known_loops.take();
            if let Needs::Loops(_) | Needs::AnyLoops(_) = row.needs {
                loops.get_or_insert_with(|| find_loops(body));
            }
            let usable = loops.as_ref().filter(|_| !body.is_too_deep).map(Option::as_ref);
            match row.needs {
                Needs::AllBodies(_) => return Err(Error::internal("only the first pass can see all bodies")),
                Needs::Body(pass) => pass(unit, body),
                Needs::Simplified(pass) => return Ok(pass(unit, body)),
                Needs::Loops(pass) if usable.flatten().is_some_and(|it| pass(unit, body, it)) => {
                    return Ok(true);
                }
                Needs::Loops(_) => known_loops = loops,
                Needs::AnyLoops(pass) => usable.into_iter().for_each(|loops| pass(body, loops)),
                Needs::Cranelift(pass) => pass(unit, id, body)?,
            }
            Ok(false)
        })?;
        if has_changed {
            timed(SIMPLIFY, || simplify(body));
        }
        clif::verify(body, row.name);
    }
    Ok(())
}

fn find_loops(body: &mut Body) -> Option<Loops> {
    let loops = Loops::prepare(&mut body.func)?;
    body.is_too_deep |= loops.ids().any(|id| loops[id].depth > LOOP_DEPTH);
    Some(loops)
}

/// The time of each step so far, once [`record_times`] has been called.
static TIMES: std::sync::OnceLock<Mutex<Vec<(&str, Duration)>>> = std::sync::OnceLock::new();

/// From now on, every compilation in this process adds up the time of its passes.
pub fn record_times() {
    TIMES.get_or_init(Mutex::default);
}

/// The time of a step over all threads, if it has run.
pub fn time_of(name: &str) -> Option<Duration> {
    TIMES.get()?.lock().iter().find(|(step, _)| *step == name).map(|(_, time)| *time)
}

pub fn timed<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let Some(times) = TIMES.get() else { return work() };
    let (start, result) = (Instant::now(), work());
    let (time, mut times) = (start.elapsed(), times.lock());
    match times.iter_mut().find(|(step, _)| *step == name) {
        Some((_, so_far)) => *so_far += time,
        None => times.push((name, time)),
    }
    result
}
