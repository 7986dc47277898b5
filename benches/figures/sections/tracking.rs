//! What tracking costs in time. The programs are those of `benches/programs`.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::measure::{ensure_equal, race};
use crate::table::{Goal, Rounded, Seconds, row};
use crate::tools::{by_both, executable, gcc, output_of, program, with};

const ROUNDS: usize = 5;

/// Counts by single steps. All but the walk's loop cancels out between two lengths.
pub fn list_step() -> Result<()> {
    const LENGTHS: [u64; 2] = [1000, 3000];
    let stepper = executable("stepper", with!(gcc()?, "-O2", program("stepper")))?;
    let each_step = |list: Command| -> Result<f64> {
        let [few, many] = LENGTHS.map(|len| {
            let mut stepped = with!(Command::new(stepper.get_program()), list.get_program(), len.to_string());
            let (sum, instructions) = result_and_figure(&mut stepped)?;
            ensure_equal("the list", &[sum, (len * (len + 1) / 2).to_string()]).map(|()| instructions)
        });
        Ok((many? - few?) / (LENGTHS[1] - LENGTHS[0]) as f64)
    };
    let [ours, theirs] = by_both(&["list"])?.map(each_step);
    let from = format!("gcc {}", Rounded(theirs?));
    row("A step along a list", ours?, "instructions", Goal::AtMost(22.0), from);
    Ok(())
}

pub fn escaping_local() -> Result<()> {
    const CALLS: u64 = 50_000_000;
    let (times, [ours, theirs]) =
        race(ROUNDS, by_both(&["local", "turn"])?.map(|it| with!(it, CALLS.to_string())))?;
    ensure_equal("the local", &[ours, theirs, CALLS.to_string()])?;
    let [ours, theirs] = times.map(|seconds| seconds / CALLS as f64 * 1e9);
    let from = format_args!("{} ns, gcc {} ns", Rounded(ours), Rounded(theirs));
    row("A call with a local that escapes, more than gcc's", ours - theirs, "ns", Goal::AtMost(5.0), from);
    Ok(())
}

/// Only the call is timed, by the program itself.
pub fn sorted_strings() -> Result<()> {
    let mut commands = by_both(&["sort"])?.map(|it| with!(it, "1000000"));
    let (mut least, mut hashes) = ([f64::INFINITY; 2], Vec::new());
    for _ in 0..ROUNDS {
        for (command, least) in commands.iter_mut().zip(&mut least) {
            let (hash, seconds) = result_and_figure(command)?;
            hashes.push(hash);
            *least = least.min(seconds);
        }
    }
    ensure_equal("qsort", &hashes)?;
    let from = format_args!("{}, gcc {}", Seconds(least[0]), Seconds(least[1]));
    row("`qsort` of a million strings, against gcc", least[0] / least[1], "×", Goal::AtMost(3.0), from);
    Ok(())
}

/// The same ratio for gcc's build tells whether two cores were free.
pub fn two_threads() -> Result<()> {
    ensure!(std::thread::available_parallelism()?.get() > 1, "two threads need two cores");
    let [ours, theirs] = by_both(&["threads"])?;
    let runs = [(&ours, "1"), (&ours, "2"), (&theirs, "1"), (&theirs, "2")];
    let ([one, two, gcc_one, gcc_two], sums) =
        race(ROUNDS, runs.map(|(built, threads)| with!(Command::new(built.get_program()), threads)))?;
    ensure_equal("the threads", &[sums[0].repeat(2), sums[1].clone(), sums[3].clone()])?;
    let from = format_args!("{} and {}; gcc {} ×", Seconds(two), Seconds(one), Rounded(gcc_two / gcc_one));
    row("Two threads that allocate apart, against one", two / one, "×", Goal::AtMost(1.2), from);
    Ok(())
}

/// Runs a program that prints its result, and then a number that was measured.
fn result_and_figure(command: &mut Command) -> Result<(String, f64)> {
    let output = output_of(command)?;
    let (result, figure) = output.rsplit_once(' ').with_context(|| format!("no figure in {output:?}"))?;
    Ok((result.to_owned(), figure.parse()?))
}
