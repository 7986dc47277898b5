//! The programs of a front end for Python, and languages with a heap of their own.

use std::process::Command;

use anyhow::Result;

use crate::measure::{ensure_equal, geometric_mean, race};
use crate::table::{Goal, Seconds, row};
use crate::tools::{self, by_both, executable, gcc, output_of, peer, whale, with};

const ROUNDS: usize = 5;

pub fn python() -> Result<()> {
    let mut ratios = Vec::new();
    for (name, twin) in tools::c_files("examples/python/programs")? {
        let (source, python) = (twin.with_extension("py"), || peer(&["python3"]).map(|it| with!(it, "-B")));
        let json = tools::write(
            "python.json",
            &output_of(&mut with!(python()?, twin.with_file_name("../compile.py"), source))?,
        )?;
        let built = [
            executable("by-whale", with!(whale(), "aot", json, "--exe"))?,
            executable("by-gcc", with!(gcc()?, "-O2", twin))?,
        ];
        let ([ours, theirs], outputs) = race(ROUNDS, built)?;
        let ([interpreted], expected) = race(1, [with!(python()?, source)])?;
        ensure_equal(&name, &[&outputs[..], &expected].concat())?;
        let from =
            format_args!("{}, gcc {}, CPython {}", Seconds(ours), Seconds(theirs), Seconds(interpreted));
        row(format!("`{}`, against gcc", name.replace(".c", ".py")), ours / theirs, "×", Goal::None, from);
        ratios.push((ours / theirs, interpreted / ours));
    }
    row("Their mean", geometric_mean(ratios.iter().map(|it| it.0)), "×", Goal::AtMost(2.0), "");
    row(
        "CPython's mean time, against theirs",
        geometric_mean(ratios.iter().map(|it| it.1)),
        "×",
        Goal::AtLeast(20.0),
        "",
    );
    Ok(())
}

pub fn own_heaps() -> Result<()> {
    for (figure, program, words) in [
        ("A tree in an arena", "arena", &[][..]),
        ("A collector of NaN-boxed values", "collector", &["boxed"]),
        ("A collector of tagged values", "collector", &["tagged"]),
    ] {
        let [ours, theirs] = by_both(&[program])?;
        let runs = [(&ours, "malloc"), (&theirs, "malloc"), (&ours, "mmap")].map(|(built, source)| {
            let mut command = Command::new(built.get_program());
            command.args(words).arg(source);
            command
        });
        let ([ours, theirs, mapped], outputs) = race(ROUNDS, runs)?;
        ensure_equal(figure, &outputs)?;
        let from = format_args!("{}, gcc {}", Seconds(ours), Seconds(theirs));
        row(format!("{figure}, against gcc"), ours / theirs, "×", Goal::AtMost(2.0), from);
        row(
            "The same in foreign memory, against that",
            mapped / ours,
            "×",
            Goal::AtMost(1.1),
            Seconds(mapped),
        );
    }
    Ok(())
}
