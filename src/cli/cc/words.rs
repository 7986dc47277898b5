//! Reads a C compiler's command line, whose grammar no parser of ordinary flags follows.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use super::flags::Flags;
use super::table::{self, Effect};
use crate::cli::Usage;

/// Ends a file of flags that names itself.
const MAX_RESPONSE_FILES: usize = 2000;

pub fn parse(words: Vec<OsString>) -> Result<Flags, Usage> {
    let mut flags = Flags::default();
    let mut words = expand_response_files(words, &mut flags.response_files)?.into_iter();
    while let Some(word) = words.next() {
        if word.len() > 1 && word.as_bytes().starts_with(b"-") {
            apply(&mut flags, word, &mut words)?;
        } else {
            flags.add_file(word.into());
        }
    }
    Ok(flags)
}

fn apply(flags: &mut Flags, word: OsString, rest: &mut impl Iterator<Item = OsString>) -> Result<(), Usage> {
    let shown = word.to_string_lossy().into_owned();
    let unknown = || Usage(format!("unknown flag {shown}; see `whale cc --help`"));
    let (found, is_on) = match find(word.as_bytes()) {
        Some(found) => (found, true),
        None => (find_negated(word.as_bytes()).ok_or_else(unknown)?, false),
    };
    let missing = || Usage(format!("{shown} needs a value"));
    let next = found.joined.is_none().then(|| rest.next().ok_or_else(missing)).transpose()?;
    match found.effect {
        Effect::Switch(set) => set(flags, is_on),
        Effect::Value(set) if is_on => {
            let value = next.or(found.joined).unwrap_or_default();
            let invalid = |cause| Usage(format!("invalid value {value:?} for {}: {cause}", found.name));
            set(flags, &value).map_err(invalid)?
        }
        Effect::StopAt(stop) if is_on => flags.stop = flags.stop.min(stop),
        Effect::Value(_) | Effect::StopAt(_) => return Err(unknown()),
        Effect::Pass(tools) => [word].into_iter().chain(next).for_each(|word| flags.pass(tools, word)),
        Effect::Refused(reason) if is_on => return Err(Usage(format!("{shown} is not supported: {reason}"))),
        Effect::Refused(_) | Effect::Harmless => {}
    }
    Ok(())
}

struct Found {
    name: &'static str,
    effect: Effect,
    /// `None` if the value is the next word.
    joined: Option<OsString>,
}

fn find(word: &[u8]) -> Option<Found> {
    let fit = |pattern: &'static str, effect| {
        let (name, form) = match pattern.strip_suffix(['*', '+', ':']).filter(|name| !name.ends_with('+')) {
            Some(name) => pattern.split_at(name.len()),
            None => (pattern, ""),
        };
        let joined = match (form, word.strip_prefix(name.as_bytes())?) {
            ("+" | ":", []) => None,
            (":", [b'=', value @ ..]) if name.starts_with("--") => Some(value),
            (":", _) if name.starts_with("--") => return None,
            ("*" | ":", value) | ("", value @ []) => Some(value),
            _ => return None,
        };
        Some(Found { name, effect, joined: joined.map(|value| OsStr::from_bytes(value).into()) })
    };
    let fits =
        table::rows().flat_map(|&(names, effect)| names.split(' ').filter_map(move |it| fit(it, effect)));
    fits.max_by_key(|found| found.name.len())
}

fn find_negated(word: &[u8]) -> Option<Found> {
    let [b'-', family @ (b'f' | b'g' | b'm'), b'n', b'o', b'-', name @ ..] = word else { return None };
    // `-g` and its levels have no such form.
    find(&[&[b'-', *family], name].concat())
        .filter(|it| *family != b'g' || !matches!(it.effect, Effect::Switch(_)))
}

/// Replaces each `@FILE` by the words in it. As for gcc, one that cannot be read is a file's name.
fn expand_response_files(words: Vec<OsString>, read: &mut Vec<PathBuf>) -> Result<Vec<OsString>, Usage> {
    let (mut pending, mut expanded) = (VecDeque::from(words), Vec::new());
    while let Some(word) = pending.pop_front() {
        let path = word.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        let Some((path, text)) = path.and_then(|path| Some((path, std::fs::read(path).ok()?))) else {
            expanded.push(word);
            continue;
        };
        if read.len() == MAX_RESPONSE_FILES {
            return Err(Usage(format!("{} is one of too many files of flags", word.display())));
        }
        read.push(path.into());
        split(&text).into_iter().rev().for_each(|word| pending.push_front(word));
    }
    Ok(expanded)
}

/// Blanks part words, except in quotes and after a backslash.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}
