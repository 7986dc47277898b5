//! How fast the code runs, with every check on, beside clang's and gcc's without any.
//!
//! A kernel is a file in `benches/kernels` with a line `// n = SIZE` and a function `long run(long n)`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::measure::{ensure_equal, race};
use crate::table::{Goal, Rounded, Seconds, row};
use crate::tools::{self, Level, clang, executable, gcc, whale, with};

const CALLER: &str = r#"#include <stdio.h>
#include <stdlib.h>
long run(long);
int main(int count, char **words) { printf("i64 %ld\n", run(atol(words[1]))); }"#;

/// Seconds, of whole processes.
struct Times {
    object: f64,
    jit: f64,
    clang: f64,
    gcc: f64,
    sanitized: f64,
    uses_memory: bool,
}

impl Times {
    fn peer(&self) -> f64 {
        self.clang.min(self.gcc)
    }
}

pub fn against_peers() -> Result<()> {
    let caller = tools::write("kernel-caller.c", CALLER)?;
    let mut all = Vec::new();
    for (name, path) in tools::c_files("benches/kernels")? {
        let times = measure(&name, &path, &caller)?;
        let [object, jit, clang, gcc] = [times.object, times.jit, times.clang, times.gcc].map(Seconds);
        let from = format_args!("object {object}, JIT {jit}, clang {clang}, gcc {gcc}");
        row(format_args!("`{name}`"), times.object / times.peer(), "×", Goal::AtMost(3.0), from);
        all.push(times);
    }
    let (memory, scalar): (Vec<_>, Vec<_>) = all.into_iter().partition(|times| times.uses_memory);
    for (kind, kernels, goal) in [("without", &scalar, 1.0), ("with", &memory, 1.5)] {
        let figure = format_args!("Mean of the {} kernels {kind} memory accesses", kernels.len());
        let jit = Rounded(mean(kernels, |times| times.jit / times.peer()));
        let ratio = mean(kernels, |times| times.object / times.peer());
        row(figure, ratio, "×", Goal::AtMost(goal), format_args!("in the JIT {jit} ×"));
    }
    let ratio = mean(&memory, |times| times.object / times.sanitized);
    row("The latter, against an ASan run plus an MSan run", ratio, "×", Goal::AtMost(0.5), "");
    Ok(())
}

fn measure(name: &str, path: &Path, caller: &Path) -> Result<Times> {
    let source = std::fs::read_to_string(path)?;
    let size = source.lines().find_map(|line| line.strip_prefix("// n = "));
    let size = size.with_context(|| format!("{name} has no line `// n = SIZE`"))?.trim();
    let by_peer = |name, compiler: Command| -> Result<Command> {
        let compiler = with!(compiler, "-O2", "-fwrapv", "-ffp-contract=off", "-w", path, caller);
        Ok(with!(executable(name, compiler)?, size))
    };
    let commands = [
        with!(tools::linked(path, Level::O2, caller)?, size),
        with!(whale(), "jit", path, "--function", "run", "--arg", size),
        by_peer("by-clang", clang()?)?,
        by_peer("by-gcc", gcc()?)?,
    ];
    let ([object, jit, by_clang, gcc], outputs) = race(2, commands)?;
    ensure_equal(name, &outputs)?;

    let uses_memory = whale::ir::print_module(&*whale::load(path)?).contains(" = offset ");
    let mut sanitized = 0.0;
    for sanitizer in ["-fsanitize=address", "-fsanitize=memory"].iter().filter(|_| uses_memory) {
        sanitized += race(1, [by_peer("sanitized", with!(clang()?, sanitizer))?])?.0[0];
    }
    Ok(Times { object, jit, clang: by_clang, gcc, sanitized, uses_memory })
}

fn mean(kernels: &[Times], ratio: impl Fn(&Times) -> f64) -> f64 {
    crate::measure::geometric_mean(kernels.iter().map(ratio))
}
