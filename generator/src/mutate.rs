//! Small random edits of text IR.

use crate::dice::Dice;

/// Words that a generated module may lack.
const RARE_WORDS: [&str; 8] =
    ["0", "-1", "4294967295", "18446744073709551615", "void", "undef", "%v0", "%b0"];

/// The text with one to three edits. The result may be malformed, may not end, and may depend on addresses.
pub fn mutate(text: &str, seed: u64) -> String {
    let dice = Dice::new(seed);
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    for _ in 0..dice.pick(&[1, 1, 1, 2, 3]) {
        let Some(at) = dice.among(0..lines.len()) else { break };
        let near = (at + dice.below(20) as usize).saturating_sub(10).min(lines.len() - 1);
        match dice.below(10) {
            0 | 1 => _ = lines.remove(at),
            2 => lines.insert(near, lines[at].clone()),
            3 => lines.swap(at, near),
            _ => {
                lines[at] =
                    replace_word(&dice, &lines[at], &lines[at.saturating_sub(10)..=at.max(near)].join(" "))
            }
        }
    }
    lines.join("\n")
}

/// Replaces one word of the line, mostly by one of the same kind from `context`.
fn replace_word(dice: &Dice, line: &str, context: &str) -> String {
    let Some(old) = dice.among(words(line)) else { return line.into() };
    let new = match dice.among(words(context).filter(|word| kind(word) == kind(old))) {
        Some(word) if dice.percent(85) => word,
        _ => dice.pick(&RARE_WORDS),
    };
    let start = old.as_ptr().addr() - line.as_ptr().addr();
    [&line[..start], new, &line[start + old.len()..]].concat()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "{}()[]<>,:=".contains(c)).filter(|word| !word.is_empty())
}

/// What ids of one sort, numbers, or other words have in common.
fn kind(word: &str) -> &str {
    match word.as_bytes()[0] {
        b'%' | b'@' => word.get(..2).unwrap_or(word),
        b'0'..=b'9' | b'-' => "0",
        _ => "",
    }
}
