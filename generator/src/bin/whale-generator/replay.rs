//! Checks case files against the interpreter.
//!
//! The first line that a failure prints names its kind, and stays the same while the module shrinks.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, process, thread};

use anyhow::{Context, Result, bail};
use generator::Case;
use whale::Module;

use crate::engines::{self, Engine, TRAP, Transcript};
use crate::{Checks, case_file, objects, peers};

/// How long one file may take in this process.
const PATIENCE: Duration = Duration::from_secs(60);

const LEVELS: [(bool, &str); 2] = [(false, "-O0"), (true, "-O2")];

/// Fails at the first disagreement.
pub fn run(files: &[PathBuf], checks: Checks) -> Result<()> {
    let (progress, watched) = mpsc::channel();
    thread::spawn(move || {
        if let Some(RecvTimeoutError::Timeout) =
            std::iter::repeat_with(|| watched.recv_timeout(PATIENCE)).find_map(Result::err)
        {
            eprintln!("an engine does not end");
            process::exit(1);
        }
    });
    let (mut passed, folder) = (Vec::new(), tempfile::tempdir()?);
    for file in files {
        match checks.mutate {
            true => check_damaged(file)?,
            false => passed.push(check_in_process(file, folder.path())?),
        }
        progress.send(())?;
    }
    drop(progress);
    if checks.objects { check_objects(&passed, folder.path(), checks.valgrind) } else { Ok(()) }
}

/// Gives the module as native engines take it.
fn check_in_process(file: &Path, folder: &Path) -> Result<(Module, Case, Transcript)> {
    let case = case_file::read(&fs::read_to_string(file)?).context("the text is refused")?;
    let module = case.module.clone().verify().context("the module is refused")?;
    let expected =
        engines::run(Engine::Interpreter, &module, &case, false).context("the interpreter refuses")?;
    let expected = expected.context("the interpreter does not end")?;
    let has_models = module.declarations.entries().iter().any(generator::is_model);
    let peers = has_models.then(|| peers::library(folder)).transpose()?;
    let module = generator::without_models(&module).verify().context("the module is refused")?;
    for (optimize, level) in LEVELS {
        let engine = format!("the JIT at {level}");
        let found = engines::run(Engine::Jit { optimize, peers: peers.as_deref() }, &module, &case, false)
            .context(format!("{engine} refuses"))?;
        compare(&engine, &case, &expected, &found.unwrap_or_default())?;
    }
    Ok((module, case, expected))
}

fn check_objects(passed: &[(Module, Case, Transcript)], folder: &Path, valgrind: bool) -> Result<()> {
    let cases: Vec<_> = passed.iter().map(|(module, case, _)| (module, case)).collect();
    objects::compile_driver(&cases, folder)?;
    for (optimize, level) in LEVELS {
        let engine = format!("the object at {level}");
        let found =
            objects::run(&cases, folder, optimize, valgrind).context(format!("{engine} cannot be made"))?;
        for ((_, case, expected), found) in passed.iter().zip(found) {
            let until_trap = |lines: &Vec<String>| {
                lines.split_inclusive(|line| line.starts_with(TRAP)).take(1).flatten().cloned().collect()
            };
            compare(&engine, case, &expected.iter().map(until_trap).collect(), &found)?;
        }
    }
    Ok(())
}

/// An engine may refuse the module, but must not crash or blame itself.
fn check_damaged(file: &Path) -> Result<()> {
    let Ok(case) = case_file::read(&fs::read_to_string(file)?) else { return Ok(()) };
    let Ok(module) = case.module.clone().verify() else { return Ok(()) };
    let jit = |optimize| Engine::Jit { optimize, peers: None };
    for engine in [Engine::Interpreter, jit(false), jit(true)] {
        if let Err(error) = engines::run(engine, &module, &case, true)
            && error.to_string().starts_with("internal compiler error")
        {
            return Err(error).context("the JIT fails");
        }
    }
    Ok(())
}

fn compare(engine: &str, case: &Case, expected: &Transcript, found: &Transcript) -> Result<()> {
    for (position, (call, expected)) in case.calls.iter().zip(expected).enumerate() {
        let found = found.get(position).map_or(&[][..], Vec::as_slice);
        if let Some(at) = (0..=expected.len()).find(|&at| expected.get(at) != found.get(at)) {
            let [expected, found] =
                [expected, found].map(|lines| lines.get(at).map_or("nothing", String::as_str));
            bail!(
                "{engine} disagrees\n  in call {position}, of {}, at line {at}\n  expected: {expected}\n  found:    {found}",
                call.entry
            );
        }
    }
    Ok(())
}
