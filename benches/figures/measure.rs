//! Time and memory, of closures and of whole processes.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::tools::{self, output_of};

/// A race that has taken this long starts no further round.
const LONG_RACE: Duration = Duration::from_secs(8);

/// The least wall time of several rounds, in seconds, and what the last one gave. Drops are not timed.
pub fn best<T, E: Into<anyhow::Error>>(
    rounds: usize,
    mut work: impl FnMut() -> Result<T, E>,
) -> Result<(f64, T)> {
    let (mut least, mut last) = (f64::INFINITY, None);
    for _ in 0..rounds {
        let start = Instant::now();
        let result = work().map_err(Into::into)?;
        least = least.min(start.elapsed().as_secs_f64());
        last = Some(result);
    }
    Ok((least, last.context("no round was run")?))
}

/// Runs the commands by turns, so that noise hits all alike. Gives each one's least time, and its output.
pub fn race<const N: usize>(rounds: usize, mut commands: [Command; N]) -> Result<([f64; N], [String; N])> {
    let (mut times, mut outputs) = ([f64::INFINITY; N], [const { String::new() }; N]);
    let start = Instant::now();
    for _ in (0..rounds).take_while(|_| start.elapsed() < LONG_RACE) {
        for (index, command) in commands.iter_mut().enumerate() {
            let (time, output) = best(1, || output_of(command))?;
            (times[index], outputs[index]) = (times[index].min(time), output);
        }
    }
    Ok((times, outputs))
}

pub fn ensure_equal(name: &str, outputs: &[String]) -> Result<()> {
    ensure!(
        outputs.iter().all(|output| *output == outputs[0]),
        "{name} gives different results: {outputs:?}"
    );
    Ok(())
}

/// One run of a process.
pub struct Footprint {
    pub seconds: f64,
    /// The most resident memory, in bytes.
    pub peak: f64,
    pub output: std::process::Output,
}

/// GNU `time` starts the command, since a child of this process would inherit its peak.
pub fn footprint(command: &Command) -> Result<Footprint> {
    let report = tools::path("peak.txt");
    let mut timed = tools::peer(&["time"])?;
    timed.args(["--quiet", "--format=%M", "--output"]).arg(&report);
    timed.arg(command.get_program()).args(command.get_args());
    let (seconds, output) = best(1, || timed.output())?;
    let kibibytes: f64 = std::fs::read_to_string(report)?.trim().parse()?;
    Ok(Footprint { seconds, peak: kibibytes * 1024.0, output })
}

pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
