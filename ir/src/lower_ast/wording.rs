//! How error messages show text from the input.

use std::fmt::{self, Display, Write};

/// Text from the input: in backticks, on one line, and cut short if it is long.
pub(super) struct Quoted<T>(pub T);

impl<T: Display> Display for Quoted<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}`", shortened(&self.0))
    }
}

/// The start of `text`, with whatever could disturb a terminal or end the line escaped.
pub(super) fn shortened(text: impl Display) -> String {
    struct Prefix(String);

    impl Write for Prefix {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for character in text.chars() {
                match character {
                    _ if self.0.len() >= 120 => return Err(fmt::Error),
                    '"' | '\'' | '\\' => self.0.push(character),
                    _ => self.0.extend(character.escape_debug()),
                }
            }
            Ok(())
        }
    }

    let mut prefix = Prefix(String::new());
    if write!(prefix, "{text}").is_err() {
        prefix.0.push_str("...");
    }
    prefix.0
}

/// The end of a message that proposes another spelling, if there is one.
pub(super) fn hint(suggestion: &Option<impl Display>) -> String {
    suggestion.as_ref().map_or(String::new(), |name| format!("; did you mean {}?", Quoted(name)))
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic; this bounds the time that a hint may take.
    let affordable = 20_000_000 / name.len().saturating_pow(2).max(1);
    let name = name.to_lowercase();
    let tolerance = name.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .take(affordable)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= tolerance && distance < name.chars().count())
        .min()
        .map(|(_, candidate)| candidate)
}
