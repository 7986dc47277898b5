//! The search for failures: batches of modules go to child processes, and what fails is shrunk.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use generator::{Case, Options};

use crate::{Arguments, Checks, case_file};

/// How many modules share one process and one link.
const BATCH: usize = 40;

/// Whether every module passed.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let Arguments { count, seed, memory, byte_pairs, checks, .. } = *arguments;
    let scratch = tempfile::tempdir()?;
    let mut seeds =
        (0..if byte_pairs { 1 } else { count }).map(|offset| seed.wrapping_add(offset)).peekable();
    let (mut checked, mut failed) = (0, 0);
    while seeds.peek().is_some() && failed < arguments.max_failures {
        let mut files = Vec::new();
        for seed in seeds.by_ref().take(BATCH) {
            let case = if byte_pairs {
                generator::all_byte_pairs()
            } else {
                generator::generate(seed, Options { memory })
            };
            let text = ir::print_module(&case.module);
            let text = if checks.mutate { generator::mutate(&text, seed) } else { text };
            files.push(scratch.path().join(format!("seed-{seed}.wir")));
            fs::write(&files[files.len() - 1], case_file::header(&case) + &text)?;
        }
        checked += files.len();
        if let Some(together) = failure(&files, checks)? {
            let before = failed;
            for file in &files {
                if failed < arguments.max_failures && report(file, checks, &arguments.failures)? {
                    failed += 1;
                }
            }
            if failed == before {
                println!(
                    "modules up to {} fail only together:\n{together}",
                    files[files.len() - 1].display()
                );
                failed += 1;
            }
        }
        files.iter().try_for_each(fs::remove_file)?;
    }
    println!("{checked} modules checked, {failed} failed");
    Ok(failed == 0)
}

/// What a child process says, if it fails on the files.
fn failure(files: &[PathBuf], checks: Checks) -> Result<Option<String>> {
    let flags = [("--objects", checks.objects), ("--valgrind", checks.valgrind), ("--mutate", checks.mutate)];
    let output = Command::new(env::current_exe()?)
        .args(flags.iter().filter(|flag| flag.1).map(|flag| flag.0))
        .arg("--replay")
        .args(files)
        .env("RUST_BACKTRACE", "0")
        .output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ok((!output.status.success()).then(|| match output.status.code() {
        Some(1) => said,
        _ => format!("{}\n{said}", output.status),
    }))
}

/// If the file fails on its own, leaves a shrunk copy in `folder` and says so.
fn report(file: &Path, checks: Checks, folder: &Path) -> Result<bool> {
    let files = [file.to_owned()];
    // Linking is slow, so objects take part only if the failure needs them.
    let in_process = Checks { objects: false, valgrind: false, ..checks };
    let (checks, mut message) = match failure(&files, in_process)? {
        Some(message) => (in_process, message),
        None if !checks.objects => return Ok(false),
        None => match failure(&files, checks)? {
            Some(message) => (checks, message),
            None => return Ok(false),
        },
    };

    let mut text = fs::read_to_string(file)?;
    if let Ok(mut case) = case_file::read(&text)
        && let Ok(module) = case.module.clone().verify()
    {
        let kind = message.lines().next().map(String::from);
        let mut fails_alike = |case: &Case| {
            let candidate = case_file::write(case);
            let said = fs::write(file, &candidate).ok().and_then(|()| failure(&files, checks).ok()?);
            let alike = said.filter(|said| said.lines().next() == kind.as_deref());
            alike.map(|said| (text, message) = (candidate, said)).is_some()
        };
        let mut one_call = case.calls.iter().map(|call| Case { calls: vec![call.clone()], ..case.clone() });
        case = one_call.find(&mut fails_alike).unwrap_or(case);
        generator::shrink(module, |module| {
            fails_alike(&Case { module: ir::Module::clone(module), ..case.clone() })
        });
    }

    let kept = folder.join(file.file_name().unwrap_or_default());
    fs::create_dir_all(folder)?;
    fs::write(&kept, text)?;
    println!("{}: {message}", kept.display());
    Ok(true)
}
