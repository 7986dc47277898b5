//! Damaged text is refused or read, and what is read survives printing. Nothing panics.
//!
//! `WHALE_MUTATIONS` sets the number of attempts.

use crate::{Random, SAMPLES, parse};

/// Splits after each space or mark, so that the pieces join to the text again.
fn tokens(text: &str) -> Vec<&str> {
    text.split_inclusive([' ', '\n', ',', ':', '(', ')', '<', '>']).collect()
}

fn mutate(text: &str, random: &mut Random) -> String {
    let mut pieces = if random.below(4) == 0 { text.split_inclusive('\n').collect() } else { tokens(text) };
    let (at, other) = (random.below(pieces.len()), random.below(pieces.len()));
    match random.below(8) {
        0 => drop(pieces.remove(at)),
        1 => pieces.insert(at, pieces[other]),
        2 => pieces.swap(at, other),
        3 => {
            let mut bytes = text.as_bytes().to_vec();
            bytes[random.below(text.len())] = random.below(256) as u8;
            return String::from_utf8_lossy(&bytes).into_owned();
        }
        4 => return text.replace(pieces[at], pieces[other]) + " ",
        // A piece that begins and ends alike often passes the reader, and so reaches the verifier.
        _ => {
            let ends = |piece: &str| (piece.bytes().next(), piece.bytes().last());
            let alike: Vec<_> =
                pieces.iter().copied().filter(|piece| ends(piece) == ends(pieces[at])).collect();
            pieces[at] = alike[random.below(alike.len())];
        }
    }
    pieces.concat()
}

#[test]
fn mutated_text_is_refused_or_survives_a_round_trip() {
    let attempts = std::env::var("WHALE_MUTATIONS").map_or(3000, |count| count.parse().unwrap());
    let mut random = Random(2);
    let (mut unreadable, mut invalid, mut valid) = (0, 0, 0);
    for attempt in 0..attempts {
        let sample = SAMPLES[attempt % SAMPLES.len()].to_owned();
        let text = (0..=random.below(2)).fold(sample, |text, _| mutate(&text, &mut random));
        let Ok(parsed) = ir::parse_module(&text) else {
            unreadable += 1;
            continue;
        };
        let printed = ir::print_module_as(&parsed.module, parsed.format_version);
        if ir::verify_module(&parsed.module).is_err() {
            invalid += 1;
            continue;
        }
        valid += 1;
        let printed = printed.unwrap_or_else(|error| panic!("{error}\n{text}"));
        let again = parse(&ir::print_module(&parse(&printed))).verify().unwrap();
        assert_eq!(ir::print_module_as(&again, parsed.format_version).unwrap(), printed);
    }
    assert!(unreadable.min(invalid).min(valid) > attempts / 200, "{unreadable}, {invalid}, {valid}");
}
