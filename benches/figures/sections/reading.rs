//! The front ends, on large inputs.

use std::path::Path;

use anyhow::{Result, ensure};
use whale::c;
use whale::ir::lower_ast::{interchange, lower};
use whale::ir::{self, Target};

use crate::inputs::{shapes, twins};
use crate::measure::{best, footprint};
use crate::table::{Goal, Megabytes, Seconds, row};
use crate::tools::{self, whale, with};

pub fn large_inputs() -> Result<()> {
    for megabytes in [5, 50] {
        let functions = |bytes_of_100: usize| megabytes * 100_000_000 / bytes_of_100;
        let sample = twins::functions(100).json;
        json(megabytes, &twins::functions(functions(sample.len())).json)?;
        let text_of =
            |json: &str| anyhow::Ok(ir::print_module(&lower(&decode(json)?, Target::X86_64_LINUX)?));
        text(megabytes, &text_of(&twins::functions(functions(text_of(&sample)?.len())).json)?)?;
    }
    Ok(())
}

fn decode(json: &str) -> Result<ir::lower_ast::ast::Program> {
    Ok(interchange::decode_with_limit(json, usize::MAX)?)
}

fn json(megabytes: usize, json: &str) -> Result<()> {
    let (decoding, program) = best(3, || decode(json))?;
    let (lowering, module) = best(3, || lower(&program, Target::X86_64_LINUX))?;
    let (verifying, ()) = best(3, || ir::verify_module(&module))?;
    let (printing, text) = best(3, || anyhow::Ok(ir::print_module(&module)))?;
    let stages = [decoding, lowering, verifying, printing];
    let [decoding, lowering, verifying, printing] = stages.map(Seconds);
    row(
        format_args!("{megabytes} MB of JSON, to printed IR"),
        json.len() as f64 / 1e6 / stages.iter().sum::<f64>(),
        "MB/s",
        Goal::None,
        format_args!("decode {decoding}, lower {lowering}, verify {verifying}, print {printing}"),
    );
    peak(megabytes, "lower", &tools::write(&format!("{megabytes}-mb.json"), json)?, &text)
}

fn text(megabytes: usize, text: &str) -> Result<()> {
    let (seconds, _) = best(3, || ir::parse_module(text))?;
    let figure = format_args!("{megabytes} MB of text IR, read");
    row(figure, text.len() as f64 / 1e6 / seconds, "MB/s", Goal::AtLeast(50.0), Seconds(seconds));
    peak(megabytes, "print", &tools::write(&format!("{megabytes}-mb.wir"), text)?, text)
}

fn peak(megabytes: usize, command: &str, input: &Path, expected: &str) -> Result<()> {
    let run = footprint(&with!(whale(), "ir", command, input, "--max-input", "64M"))?;
    ensure!(tools::succeeded(run.output)? == expected, "`whale ir {command}` prints another module");
    row(
        format_args!("Peak memory of `whale ir {command}` on it, against its size"),
        run.peak / input.metadata()?.len() as f64,
        "×",
        // The process's own few megabytes would count against a small input.
        if megabytes < 50 { Goal::None } else { Goal::AtMost(10.0) },
        format_args!("{}, in {}", Megabytes(run.peak), Seconds(run.seconds)),
    );
    Ok(())
}

/// From preprocessed text to IR. Blank lines and line markers are not counted.
pub fn c_front_end() -> Result<()> {
    let mut sources = Vec::new();
    for (name, path) in tools::c_files("examples")? {
        sources.push((format!("`{name}`"), c::Source::new(&path, std::fs::read(&path)?)));
    }
    for count in [1000, 10_000] {
        sources.push((format!("{count} functions"), c::Source::new("walks.c", shapes::list_walks(count))));
    }
    for (name, source) in sources {
        let unit = c::preprocess(&source, &c::Options::default())?;
        let is_code = |line: &&[u8]| !line.trim_ascii().is_empty() && !line.starts_with(b"#");
        let lines = unit.text().split(|&byte| byte == b'\n').filter(is_code).count();
        let (seconds, module) = best(7, || c::lower(&[c::to_tacky(&unit)?]))?;
        ir::verify_module(&module)?;
        let from = format_args!("{lines} lines in {}", Seconds(seconds));
        row(
            format_args!("C to IR, {name}"),
            lines as f64 / seconds / 1e3,
            "k lines/s",
            Goal::AtLeast(500.0),
            from,
        );
    }
    Ok(())
}
