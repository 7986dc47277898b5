//! Respells C23's `[[attributes]]` as GNU's, so that the parser knows one kind.

use super::{Keyword, Punct, Token, TokenKind};
use crate::dialect::{Dialect, Standard};
use crate::error::{Result, fail};

fn starts_with(tokens: &[Token], punct: Punct) -> bool {
    matches!(tokens, [one, other, ..] if one.kind == punct.into() && other.kind == punct.into())
}

pub(super) fn respell(tokens: Vec<Token>, text: &[u8], dialect: &Dialect) -> Result<Vec<Token>> {
    if !tokens.windows(2).any(|pair| starts_with(pair, Punct::OpenBracket)) {
        return Ok(tokens);
    }
    let (mut respelled, mut rest) = (Vec::with_capacity(tokens.len()), &tokens[..]);
    while let [first, after @ ..] = rest {
        if !starts_with(rest, Punct::OpenBracket) {
            respelled.push(*first);
            rest = after;
            continue;
        }
        dialect.only_in(Standard::C23, first.pos, || "attributes in brackets need C23")?;
        let mut kept = Vec::new();
        rest = &rest[2..];
        while !starts_with(rest, Punct::CloseBracket) {
            let attribute;
            (attribute, rest) = rest.split_at(attribute_len(rest));
            match rest.first().map(|token| token.kind) {
                Some(TokenKind::Punct(Punct::Comma)) => rest = &rest[1..],
                _ if starts_with(rest, Punct::CloseBracket) => {}
                _ => fail!(first.pos, "expected `]]` after these attributes"),
            }
            kept.extend(in_gnu_spelling(attribute, text));
        }
        rest = &rest[2..];
        let made = |kind: TokenKind| Token { kind, ..*first };
        let [open, close] = [Punct::OpenParen, Punct::CloseParen].map(|punct| [made(punct.into()); 2]);
        for attribute in kept {
            respelled.extend([&[made(Keyword::Attribute.into())], &open[..], attribute, &close].concat());
        }
    }
    Ok(respelled)
}

/// Up to the first `,` or `]` outside parentheses.
fn attribute_len(tokens: &[Token]) -> usize {
    let mut depth = 0i64;
    let is_inside = |token: &&Token| {
        let is = |punct: Punct| token.kind == punct.into();
        depth += i64::from(is(Punct::OpenParen)) - i64::from(is(Punct::CloseParen));
        depth > 0 || !is(Punct::Comma) && !is(Punct::CloseBracket)
    };
    tokens.iter().take_while(is_inside).count()
}

/// `None` for mere advice, which all standard attributes but one are, and for those of other vendors.
fn in_gnu_spelling<'t>(attribute: &'t [Token], text: &[u8]) -> Option<&'t [Token]> {
    let (first, rest) = attribute.split_first()?;
    match (&text[first.pos.0 as usize..][..first.len as usize], starts_with(rest, Punct::Colon)) {
        (b"gnu" | b"__gnu__" | b"clang" | b"_Clang", true) => Some(&rest[2..]),
        (b"noreturn" | b"__noreturn__", false) => Some(attribute),
        _ => None,
    }
}
