//! What the reader and the printer must agree on: where words and unquoted names end.

/// Whether an ASCII byte ends a word.
pub(super) const fn is_delimiter(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t'
            ..=b'\r' | b'"' | b'{' | b'}' | b'(' | b')' | b'[' | b']' | b'<' | b'>' | b',' | b':' | b'='
    )
}

/// Whether a character must be escaped in a string.
pub(super) fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

/// The length of the word at the start of `text`.
#[inline]
pub(super) fn word_length(text: &str) -> usize {
    const STOPS: [bool; 256] = {
        let mut stops = [true; 256];
        let mut byte = 0;
        while byte < 128 {
            stops[byte as usize] = is_delimiter(byte);
            byte += 1;
        }
        stops
    };
    match text.bytes().position(|byte| STOPS[byte as usize]) {
        Some(length) if text.as_bytes()[length].is_ascii() => length,
        _ => text
            .find(|next: char| next.is_whitespace() || (next.is_ascii() && is_delimiter(next as u8)))
            .unwrap_or(text.len()),
    }
}

/// The length of format 2's unquoted name at the start of `text`: up to the first `stop` on the line. A
/// doubled colon, as in `a::b`, belongs to the name.
pub(super) fn raw_name_length(text: &str, stop: char) -> Option<usize> {
    let mut characters = text.char_indices().peekable();
    while let Some((length, character)) = characters.next() {
        let doubled = character == ':' && characters.next_if(|&(_, next)| next == ':').is_some();
        if character == stop && !doubled {
            return Some(length);
        }
        if is_unprintable(character) {
            break;
        }
    }
    None
}

/// Whether a name, printed without quotes before `stop`, is read back as it was.
pub(super) fn is_raw_name(name: &str, stop: char) -> bool {
    name.trim() == name && raw_name_length(&format!("{name}{stop}"), stop) == Some(name.len())
}

pub(super) fn is_raw_parameter(name: &str) -> bool {
    is_raw_name(name, ':') && !name.starts_with(')') && !name.starts_with("//")
}

pub(super) fn is_raw_label(name: &str) -> bool {
    let is_word = !name.is_empty() && word_length(name) == name.len();
    is_word && !name.starts_with('%') && !name.starts_with("//") && !name.contains(is_unprintable)
}

pub(crate) fn decode_hex(digits: &str) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}
