//! How many preprocessed lines a second each stage takes, blank lines and line markers not counted.
//!
//! `cargo bench -p whale-frontend-c [-- FILE.c...]`

use std::error::Error;
use std::fmt::Write;
use std::hint::black_box;
use std::time::Instant;

use frontend_c::{Options, Preprocessed, Source};

const EXAMPLES: [&str; 3] = ["compress.c", "lisp.c", "ray_tracer.c"];

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut sources = Vec::new();
    if paths.is_empty() {
        paths.extend(EXAMPLES.map(|name| format!("{}/../examples/{name}", env!("CARGO_MANIFEST_DIR"))));
        sources
            .extend([1_000, 10_000].map(|count| Source::new(format!("{count} functions"), functions(count))));
    }
    for path in paths {
        sources.push(Source::new(&path, std::fs::read(&path)?));
    }
    println!("Thousands of lines a second, from the lexer up to and including:");
    println!("{:18}{:>8}{:>8}{:>8}{:>8}{:>8}{:>8}", "", "lines", "lex", "parse", "check", "TACKY", "IR");
    for source in sources {
        let unit = frontend_c::preprocess(&source, &Options::default())?;
        let is_code = |line: &&[u8]| !line.trim_ascii().is_empty() && !line.starts_with(b"#");
        let lines = unit.text().split(|&byte| byte == b'\n').filter(is_code).count();
        print!("{:18}{lines:>8}", source.path().file_name().unwrap_or_default().to_string_lossy());
        let times = [
            best_seconds(&unit, frontend_c::lex)?,
            best_seconds(&unit, frontend_c::parse)?,
            best_seconds(&unit, frontend_c::validate)?,
            best_seconds(&unit, frontend_c::to_tacky)?,
            best_seconds(&unit, |unit| frontend_c::lower(&[frontend_c::to_tacky(unit)?]))?,
        ];
        println!("{}", times.map(|seconds| format!("{:>8.0}", lines as f64 / seconds / 1e3)).concat());
    }
    Ok(())
}

fn best_seconds<T, E>(unit: &Preprocessed, stage: impl Fn(&Preprocessed) -> Result<T, E>) -> Result<f64, E> {
    (0..15).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        let _dropped_later = black_box(stage(unit)?);
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

/// Code without headers, all of which reaches the IR.
fn functions(count: usize) -> String {
    let mut text = String::from("struct cell { long key; struct cell *next; };\n");
    for number in 0..count {
        _ = writeln!(
            text,
            "long walk{number}(struct cell *cell, long *sums, int count) {{
    long total = {number};
    for (int i = 0; cell && i < count; i++) {{
        if (cell->key % 3 == 0)
            sums[i] += cell->key;
        else
            total -= sums[i] * 2;
        cell = cell->next;
    }}
    return total;
}}"
        );
    }
    text
}
