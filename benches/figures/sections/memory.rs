//! What tracking costs in memory.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::measure::{Footprint, ensure_equal, footprint};
use crate::table::{Goal, Megabytes, Rounded, Seconds, row};
use crate::tools::{self, by_both, executable, gcc, whale, with};

const TURNS: u64 = 100_000_000;

/// Each `turn` adds 1. The pointers pass through volatile storage, so that every allocation is really made.
const CHURN: [(&str, &str); 2] = [
    (
        "pairs of `malloc` and `free`",
        "long *cell = seen = malloc(sizeof *cell); *cell = x + 1; x = *seen; free(cell); return x;",
    ),
    ("calls with an escaping local", "long cell = x + 1; seen = &cell; return *seen;"),
];

pub fn churn() -> Result<()> {
    for (what, turn) in CHURN {
        let source = format!(
            r#"#include <stdio.h>
#include <stdlib.h>
long *volatile seen;
static long turn(long x) {{ {turn} }}
long run(long n) {{
    long x = turn(0), *first = seen;
    while (x < n) x = turn(x);
    printf("%ld", x);
    return *first;
}}"#
        );
        let path = tools::write("churn.c", &source)?;
        let (few, many) = (churned(&path, TURNS / 100)?, churned(&path, TURNS)?);
        let [peak, early] = [many.peak, few.peak].map(Megabytes);
        let each = Rounded(many.seconds / TURNS as f64 * 1e9);
        row(
            format_args!("100 million {what}, against one million"),
            many.peak / few.peak,
            "×",
            Goal::AtMost(1.1),
            format_args!("{peak} and {early}; {each} ns each; the first pointer traps"),
        );
    }
    Ok(())
}

fn churned(path: &Path, turns: u64) -> Result<Footprint> {
    let turns = turns.to_string();
    let run = footprint(&with!(whale(), "jit", path, "--function", "run", "--arg", turns))?;
    let report = String::from_utf8_lossy(&run.output.stderr);
    ensure!(run.output.stdout == turns.as_bytes(), "the loop did not finish: {report}");
    ensure!(report.contains("allocation lifetime has ended"), "the first pointer did not trap: {report}");
    Ok(run)
}

/// What the process takes besides its nodes cancels out between two lengths.
pub fn live_node() -> Result<()> {
    const LENGTHS: [u64; 2] = [1_000_000, 5_000_000];
    let each_node = |list: Command| -> Result<f64> {
        let [few, many] = LENGTHS.map(|len| {
            let run = footprint(&with!(Command::new(list.get_program()), len.to_string()))?;
            let sums = [tools::succeeded(run.output)?, (len * (len + 1) / 2).to_string()];
            ensure_equal("the list", &sums).map(|()| run.peak)
        });
        Ok((many? - few?) / (LENGTHS[1] - LENGTHS[0]) as f64)
    };
    let [ours, theirs] = by_both(&["list"])?.map(each_node);
    let (ours, theirs) = (ours?, theirs?);
    let from = format_args!("{ours:.1} bytes, gcc {theirs:.1}");
    row("A live node of 24 bytes with two pointers", ours, "bytes", Goal::AtMost(128.0), from);
    Ok(())
}

pub fn filled_array() -> Result<()> {
    for (direction, index) in [("forwards", "i"), ("backwards", "COUNT - 1 - i")] {
        let source = format!(
            r#"#include <stdio.h>
#include <stdlib.h>
enum {{ COUNT = (1 << 30) / sizeof(long) }};
long *volatile seen;
int main(void) {{
    long *items = seen = malloc(COUNT * sizeof *items), sum = 0;
    for (long i = 0; i < COUNT; i++) items[{index}] = i;
    for (long i = 0; i < COUNT; i += 4099) sum += seen[i];
    printf("%ld", sum);
}}"#
        );
        let path = tools::write(&format!("fill-{direction}.c"), &source)?;
        let ours = footprint(&with!(whale(), "jit", path))?;
        let theirs = footprint(&executable("by-gcc", with!(gcc()?, "-O2", path))?)?;
        let [ours_from, theirs_from] =
            [&ours, &theirs].map(|run| format!("{} in {}", Megabytes(run.peak), Seconds(run.seconds)));
        ensure_equal(direction, &[tools::succeeded(ours.output)?, tools::succeeded(theirs.output)?])?;
        let figure = format_args!("A 1 GiB array filled {direction}, against gcc");
        row(
            figure,
            ours.peak / theirs.peak,
            "×",
            Goal::AtMost(2.1),
            format_args!("{ours_from}, gcc {theirs_from}"),
        );
    }
    Ok(())
}

/// In this process, whose resident pages are counted.
pub fn redefinitions() -> Result<()> {
    const COUNTS: [usize; 2] = [10_000, 100_000];
    let resident = || -> Result<f64> {
        let pages = std::fs::read_to_string("/proc/self/statm")?;
        Ok(pages.split(' ').nth(1).unwrap_or_default().parse::<f64>()? * 4096.0 / 1e6)
    };
    let mut session = whale::Jit::new().session()?;
    session.define(whale::from_c("int step(void); int total(void) { return step() + 1; }")?)?;
    let (total, start, mut sizes) =
        (session.function::<(), i32>("total")?, std::time::Instant::now(), Vec::new());
    for number in 1..=COUNTS[1] {
        session.define(whale::from_c(&format!("int step(void) {{ return \"text\"[0] + {number}; }}"))?)?;
        anyhow::ensure!(
            total.call(())? as usize == number + usize::from(b'u'),
            "definition {number} was not called"
        );
        sizes.extend(COUNTS.contains(&number).then(resident).transpose()?);
    }
    let each = start.elapsed().as_secs_f64() / COUNTS[1] as f64 * 1e6;
    let from =
        format_args!("{} MB and {} MB; {} µs each", Rounded(sizes[1]), Rounded(sizes[0]), Rounded(each));
    row(
        "100,000 redefinitions in a session, against 10,000",
        sizes[1] / sizes[0],
        "×",
        Goal::AtMost(1.1),
        from,
    );
    Ok(())
}
