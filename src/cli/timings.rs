//! `--timings`.

use std::time::{Duration, Instant};

use whale::Pass;

pub struct Timings {
    enabled: bool,
    start: Instant,
    stages: Vec<(&'static str, Duration)>,
}

impl Timings {
    pub fn new() -> Self {
        Timings { enabled: false, start: Instant::now(), stages: Vec::new() }
    }

    pub fn enable_if(&mut self, is_wanted: bool) {
        if is_wanted {
            self.enabled = true;
            Pass::record_times();
        }
    }

    /// Adds the time of some work to a stage.
    pub fn time<T>(&mut self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        match self.stages.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, so_far)) => *so_far += start.elapsed(),
            None => self.stages.push((stage, start.elapsed())),
        }
        result
    }

    pub fn print(&self) {
        if self.enabled {
            for (stage, time) in self.stages.iter().chain([&("total", self.start.elapsed())]) {
                let steps = Pass::times().filter(|_| *stage == "compile").map(|(step, time)| (2, step, time));
                for (indent, name, time) in [(0, *stage, *time)].into_iter().chain(steps) {
                    let name = " ".repeat(indent) + name;
                    super::report::write(format_args!("{name:17}{:10.3} ms\n", time.as_secs_f64() * 1e3));
                }
            }
        }
    }
}
