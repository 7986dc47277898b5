//! How the time to read, verify and compile grows when a program is ten times larger.

use anyhow::{Result, ensure};
use whale::Interpreter;

use crate::inputs::shapes;
use crate::measure::best;
use crate::table::{Goal, Seconds, row};
use crate::tools::{self, Level};

/// What is counted, the larger count, the language's extension and the generator.
type Shape = (&'static str, usize, &'static str, fn(usize) -> String);

const SHAPES: [Shape; 8] = [
    ("blocks", 100_000, "wir", shapes::blocks),
    ("instructions", 100_000, "wir", shapes::instructions),
    ("checked accesses", 10_000, "c", shapes::accesses),
    ("live variables", 5000, "c", shapes::live_variables),
    ("variables live across as many branches", 5000, "c", shapes::live_across_branches),
    ("switch cases", 10_000, "c", shapes::switch),
    ("functions", 20_000, "c", shapes::functions),
    ("functions, two of them reached", 20_000, "c", shapes::unreached_functions),
];

const ARGUMENT: i64 = 63;

pub fn shapes() -> Result<()> {
    for shape @ (what, count, ..) in SHAPES {
        let (small, large) = (times(shape, count / 10)?, times(shape, count)?);
        for ((level, small), large) in Level::BOTH.into_iter().zip(small).zip(large) {
            let from = format_args!("{}, a tenth {}", Seconds(large), Seconds(small));
            row(format_args!("{count} {what}, {level}"), large / small, "×", Goal::AtMost(15.0), from);
        }
    }
    Ok(())
}

/// The seconds at each level, from the file to code whose result is the interpreter's.
fn times((what, _, extension, generate): Shape, count: usize) -> Result<[f64; 2]> {
    let name = format!("{count}-{}.{extension}", what.replace(',', "").replace(' ', "-"));
    let path = tools::write(&name, &generate(count))?;
    let load = || tools::unlimited_loader().load(&path);
    let expected = Interpreter::new().compile(load()?)?.function::<i64, i64>("run")?.call(ARGUMENT)?;
    let time = |level: Level| {
        let (seconds, program) = best(3, || level.jit().entry("run").compile(load()?))?;
        let found = program.function::<i64, i64>("run")?.call(ARGUMENT)?;
        ensure!(found == expected, "{name} gives {found} at {level}, not {expected}");
        Ok(seconds)
    };
    Ok([time(Level::O0)?, time(Level::O2)?])
}
