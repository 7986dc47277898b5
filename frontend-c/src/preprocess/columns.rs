//! Recovers the user's columns, which the preprocessor loses by squeezing blanks and expanding macros.

/// A word, or one other visible character.
struct Lexeme<'a> {
    text: &'a [u8],
    offset: u32,
    column: u32,
}

/// Pairs offsets in `expanded` with columns of `original`, in ascending order. What a macro gave has the
/// column of the macro's name. The list is empty where a column is simply one more than its offset.
pub(super) fn align(expanded: &[u8], original: &[u8]) -> Vec<(u32, u32)> {
    if original.is_empty() || (original.starts_with(expanded) && expanded.is_ascii()) {
        return Vec::new();
    }
    let end = (expanded.len() as u32, String::from_utf8_lossy(original).chars().count() as u32 + 1);
    let (expanded, original) = (lexemes(expanded), lexemes(original));
    let mut pairs = Vec::with_capacity(expanded.len() + 1);
    let (mut made, mut written) = (&expanded[..], &original[..]);
    while let ([first, ..], [name, rest @ ..]) = (made, written) {
        pairs.push((first.offset, name.column));
        if first.text == name.text {
            (made, written) = (&made[1..], rest);
        } else {
            written = &rest[rest.first().filter(|next| next.text == b"(").map_or(0, |_| group_len(rest))..];
            let Some(next) = written.first() else { break };
            while made.first().is_some_and(|lexeme| lexeme.text != next.text) {
                made = &made[group_len(made)..];
            }
        }
    }
    pairs.push(end);
    pairs
}

/// How many lexemes the first one spans: itself, or all up to its closing parenthesis.
fn group_len(lexemes: &[Lexeme]) -> usize {
    let mut depth = 0;
    let closes = |lexeme: &Lexeme| {
        depth += i64::from(lexeme.text == b"(") - i64::from(lexeme.text == b")");
        depth <= 0
    };
    lexemes.iter().position(closes).map_or(lexemes.len(), |last| last + 1)
}

/// Leaves out blanks, comments and line markers.
fn lexemes(text: &[u8]) -> Vec<Lexeme<'_>> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let mut lexemes = Vec::new();
    let (mut at, mut column) = (0, 1);
    while let rest @ [first, ..] = &text[at..] {
        let until = |end: &[u8]| rest[2..].windows(end.len()).position(|window| window == end);
        let (len, is_atom) = match rest {
            [b'/', b'*', ..] => (until(b"*/").map_or(rest.len(), |inside| inside + 4), false),
            [b'/', b'/', ..] | [b'\n', b'#', ..] => {
                (until(b"\n").map_or(rest.len(), |inside| inside + 2), false)
            }
            [b'"' | b'\'', ..] => (quoted_len(rest), true),
            _ => (rest.iter().take_while(|byte| in_word(byte)).count().max(1), !first.is_ascii_whitespace()),
        };
        if is_atom {
            lexemes.push(Lexeme { text: &rest[..len], offset: at as u32, column });
        }
        column += rest[..len].iter().filter(|&byte| byte & 0xc0 != 0x80).count() as u32;
        at += len;
    }
    lexemes
}

fn quoted_len(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == text[0] {
            break;
        }
    }
    at.min(text.len())
}

/// Converts a column as the preprocessor reports it, with tab stops 8 apart.
pub(super) fn from_display_column(line: &str, display: u32) -> u32 {
    let mut reached = 0u32;
    let before = line.chars().take_while(|&letter| {
        reached = if letter == '\t' { (reached + 1).next_multiple_of(8) } else { reached + 1 };
        reached < display
    });
    before.count() as u32 + 1
}
