//! Measures every figure of `docs/performance.md`, and prints them as Markdown tables.
//!
//! `cargo bench -- [SECTION]...`

mod inputs;
mod measure;
mod sections;
mod table;
mod tools;

use std::process::ExitCode;

use sections::SECTIONS;

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` starts this program too, unoptimised and without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        eprintln!("these figures are measured only by `cargo bench`");
        return ExitCode::SUCCESS;
    }
    let known = SECTIONS.map(|section| section.name);
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no section {name:?}; choose from {}", known.join(", "));
        return ExitCode::from(2);
    }
    let mut status = ExitCode::SUCCESS;
    for section in SECTIONS.iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.name)) {
        table::begin(section.name);
        for error in section.parts.iter().filter_map(|part| part().err()) {
            table::failure(&error);
            status = ExitCode::FAILURE;
        }
    }
    status
}
