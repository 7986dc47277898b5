//! Figures as rows of a Markdown table.

use std::fmt::{self, Display};

#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn begin(section: &str) {
    println!("\n`cargo bench -- {section}`\n\n| Figure | Value | Goal | From |\n|---|--:|---|---|");
}

/// The goal is in the value's unit. `from` gives the measurements behind the value.
pub fn row(figure: impl Display, value: f64, unit: &str, goal: Goal, from: impl Display) {
    let verdict = |is_met| if is_met { "" } else { ", **missed**" };
    let goal = match goal {
        Goal::AtMost(most) => format!("≤ {most}{}", verdict(value <= most)),
        Goal::AtLeast(least) => format!("≥ {least}{}", verdict(value >= least)),
        Goal::None => String::new(),
    };
    println!("| {figure} | {} {unit} | {goal} | {from} |", Rounded(value));
}

pub fn failure(error: &anyhow::Error) {
    println!("| **Not measured** | | | {} |", format!("{error:#}").replace(['\n', '|'], " "));
}

/// A number with three significant digits, or all of its whole ones.
pub struct Rounded(pub f64);

impl Display for Rounded {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let decimals = (2.0 - self.0.abs().log10().floor()).clamp(0.0, 3.0) as usize;
        write!(out, "{:.decimals$}", self.0)
    }
}

/// A time in seconds, shown in the unit that suits it.
pub struct Seconds(pub f64);

impl Display for Seconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            seconds @ 1.0.. => write!(out, "{} s", Rounded(seconds)),
            seconds => write!(out, "{} ms", Rounded(seconds * 1e3)),
        }
    }
}

/// A size in bytes, shown in millions.
pub struct Megabytes(pub f64);

impl Display for Megabytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} MB", Rounded(self.0 / 1e6))
    }
}
