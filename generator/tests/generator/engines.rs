//! The interpreter, the JIT and linked objects agree.

use std::process::Command;

/// Runs the generator's command, which must check that many modules and find no failure.
#[track_caller]
fn check(arguments: &str, modules: u32) {
    let output = Command::new(env!("CARGO_BIN_EXE_whale-generator"))
        .args(arguments.split(' '))
        .args(["--failures", env!("CARGO_TARGET_TMPDIR")])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said == format!("{modules} modules checked, 0 failed\n"), "{said}");
}

#[test]
fn on_numbers_and_control_flow() {
    check("--count 40 --objects", 40);
}

#[test]
fn on_memory() {
    check("--count 40 --seed 1000 --memory --objects", 40);
}

#[test]
fn on_every_pair_of_bytes() {
    check("--byte-pairs --objects", 1);
}

#[test]
fn a_mutated_module_is_refused_or_runs() {
    check("--count 120 --seed 2000 --memory --mutate", 120);
}
