//! `--timings`.

use std::time::{Duration, Instant};

pub struct Timings {
    pub enabled: bool,
    start: Instant,
    stages: Vec<(&'static str, Duration)>,
}

impl Timings {
    pub fn new(enabled: bool) -> Self {
        Timings { enabled, start: Instant::now(), stages: Vec::new() }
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
                super::report::write(format_args!("{stage:8}{:10.3} ms\n", time.as_secs_f64() * 1e3));
            }
        }
    }
}
