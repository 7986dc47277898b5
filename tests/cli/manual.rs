//! Runs the `console` blocks of the README and the manual, page by page, in one folder for each.
//!
//! A block marked `file:NAME` writes that file first. In the output shown, `...` stands for any text.

use std::fs;
use std::path::Path;

use crate::Shell;

#[test]
fn every_command_gives_the_output_shown() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([root.join("README.md")]);
    let commands: usize = pages.map(|page| check_page(&page)).sum();
    assert!(commands > 20, "only {commands} commands were found");
}

fn check_page(page: &Path) -> usize {
    let (shell, text, mut commands) = (Shell::new(), fs::read_to_string(page).unwrap(), 0);
    for block in text.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = info.split_once("file:") {
            shell.0.write(name, format!("{body}\n"));
        } else if info == "console" {
            for step in format!("\n{body}").split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                let output = shell.run(&format!("exec 2>&1; {command}")).out;
                assert!(fits(shown, output.trim_end()), "{}: `{command}` gave\n{output}", page.display());
                commands += 1;
            }
        }
    }
    commands
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else { return pattern == text };
    text.strip_prefix(start)
        .is_some_and(|text| (0..=text.len()).any(|at| text.get(at..).is_some_and(|end| fits(rest, end))))
}
