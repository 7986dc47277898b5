//! What it costs to cross the border of a program.

use std::hint::black_box;

use anyhow::{Result, ensure};
use whale::Cause;

use crate::measure::{best, race};
use crate::table::{Goal, Rounded, row};
use crate::tools::{self, Level, with};

const CALLS: i64 = 50_000;
const TRAPS: i64 = 2000;
const PROCESS_CALLS: i64 = 10_000_000;

const STATELESS: &str = "long host(long), measure(const char *, unsigned long);
long next(long x) { return x + 1; }
long divide(long x, long by) { return x / by; }
long call_host(long n) { long x = 0; while (x < n) x = host(x); return x; }
long pass_text(long n) { long x = 0; while (x < n) x += measure(\"a few words\", 11); return x; }";

const STATEFUL: &str = "long calls;
long next(long x) { return ++calls ? x + 1 : 0; }
long add_first(long x, const long *items) { return x + *items; }";

pub fn from_rust() -> Result<()> {
    let (stateless, stateful) = (whale::from_c(STATELESS)?, whale::from_c(STATEFUL)?);

    let mut costs = Vec::new();
    for level in Level::BOTH {
        let jit = level
            .jit()
            .import("host", |x: i64| x + 1)
            .import("measure", |text: &str| i64::from(text.ends_with('s')));
        let program = jit.compile(&stateless)?;
        let pass_text = program.function::<i64, i64>("pass_text")?;
        let next = program.function::<i64, i64>("next")?;
        let divide = program.function::<(i64, i64), i64>("divide")?;
        let call_host = program.function::<i64, i64>("call_host")?;
        let locked = level.jit().compile(&stateful)?;
        let locked_next = locked.function::<i64, i64>("next")?;
        let add_first = locked.function::<(i64, &[i64]), i64>("add_first")?;
        let traps = |x| divide.call((x, 0)).is_err_and(|trap| trap.cause == Cause::DivisionByZero);
        costs.push([
            ("From Rust, through a handle", Goal::AtMost(10.0), each_step(CALLS, |x| next.call(x))?),
            (
                "From Rust, with a lock and a lent slice",
                Goal::None,
                each_step(CALLS, |x| add_first.call((x, &[1])))?,
            ),
            (
                "From Rust, with a lock for storage",
                Goal::AtMost(15.0),
                each_step(CALLS, |x| locked_next.call(x))?,
            ),
            ("Out to a Rust closure", Goal::None, counting_to(CALLS, || call_host.call(CALLS))?),
            ("The same, with a `&str`", Goal::AtMost(15.0), counting_to(CALLS, || pass_text.call(CALLS))?),
            ("A trap and its recovery", Goal::None, each_step(TRAPS, |x| Ok(x + i64::from(traps(x))))?),
        ]);
    }
    for (&(figure, goal, plain), &(.., optimised)) in costs[0].iter().zip(&costs[1]) {
        report(figure, goal, [plain, optimised]);
    }
    Ok(())
}

pub fn instances() -> Result<()> {
    const COUNT: usize = 1000;
    let program = whale::Jit::new().compile(whale::from_c(STATEFUL)?)?;
    let (seconds, ()) = best(20, || (0..COUNT).try_for_each(|_| program.instance().map(drop)))?;
    let (kept, _) = best(1, || (0..COUNT).map(|_| program.instance()).collect::<Result<Vec<_>, _>>())?;
    let from = format_args!("{} µs if a thousand are kept", Rounded(kept / COUNT as f64 * 1e6));
    row("Making and dropping an instance", seconds / COUNT as f64 * 1e6, "µs", Goal::AtMost(10.0), from);
    Ok(())
}

/// The seconds of one `step`, which adds 1 to its argument.
fn each_step(steps: i64, step: impl Fn(i64) -> Result<i64, whale::Trap>) -> Result<f64> {
    counting_to(steps, || (0..steps).try_fold(0, |x, _| step(black_box(x))))
}

fn counting_to(steps: i64, count: impl FnMut() -> Result<i64, whale::Trap>) -> Result<f64> {
    let (seconds, counted) = best(100, count)?;
    ensure!(counted == steps, "{steps} calls counted to {counted}");
    Ok(seconds / steps as f64)
}

pub fn from_c() -> Result<()> {
    across_objects(
        "From C into an object",
        "long next(long x) { return x + 1; }",
        "long next(long); long count(long n) { long x = 0; while (x < n) x = next(x); return x; }",
    )?;
    across_objects(
        "From C into an object, with a pointer",
        "void bump(long *x) { ++*x; }",
        "void bump(long *); long count(long n) { long x = 0; while (x < n) bump(&x); return x; }",
    )
}

pub fn to_c() -> Result<()> {
    across_objects(
        "Out to C",
        "long next(long); long count(long n) { long x = 0; while (x < n) x = next(x); return x; }",
        "long next(long x) { return x + 1; }",
    )?;
    across_objects(
        "Out to C, with a pointer",
        "void bump(long *); long count(long n) { long x = 0; while (x < n) bump(&x); return x; }",
        "void bump(long *x) { ++*x; }",
    )
}

/// One of the two sides defines `count`, which calls the other side until it has counted to its argument.
fn across_objects(figure: &str, ours: &str, theirs: &str) -> Result<()> {
    let main = r#"long count(long); int main(int c, char **words) { printf("%ld", count(atol(words[1]))); }"#;
    let theirs =
        tools::write("calls-gcc.c", &format!("#include <stdio.h>\n#include <stdlib.h>\n{theirs}\n{main}"))?;
    let (ours, steps) = (tools::write("calls-whale.c", ours)?, PROCESS_CALLS.to_string());
    let cost = |level| {
        let ([seconds], [counted]) = race(3, [with!(tools::linked(&ours, level, &theirs)?, steps)])?;
        ensure!(counted == steps, "{steps} calls counted to {counted}");
        Ok(seconds / PROCESS_CALLS as f64)
    };
    report(figure, Goal::None, [cost(Level::O0)?, cost(Level::O2)?]);
    Ok(())
}

fn report(figure: &str, goal: Goal, [plain, optimised]: [f64; 2]) {
    let from = format_args!("at {} {} ns", Level::O0, Rounded(plain * 1e9));
    row(figure, optimised * 1e9, "ns", goal, from);
}
