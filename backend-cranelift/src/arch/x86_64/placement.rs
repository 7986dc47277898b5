//! Places a function so that its short loops straddle as few cache lines as possible.
//!
//! The processor fetches from one line in a cycle, so a loop of one or two cycles can take twice as long if it
//! lies across two.

use std::ops::Range;

use smallvec::SmallVec;

use crate::code::Code;

const LINE: u32 = 64;
/// How many loops have a say.
const LOOPS: usize = 16;
/// The code holds vector constants, which must stay aligned, if Cranelift asks for this much.
const CONSTANT_ALIGN: u32 = 16;

/// Puts `nop`s before the code, which will follow `before` other bytes.
pub fn pad(code: &mut Code, before: u32) {
    let loops = short_loops(code);
    let step = if code.align >= CONSTANT_ALIGN { code.align } else { 1 };
    let starts =
        (before..before + LINE.max(step)).filter(|start| (start + code.body.start).is_multiple_of(step));
    // One line more matters most to the shortest loop.
    let cost = |start: u32| -> u32 {
        let lines = |span: &Range<u32>| (start + span.end - 1) / LINE - (start + span.start) / LINE;
        loops.iter().map(|span| lines(span) * (1024 / span.len() as u32)).sum()
    };
    let padding = starts.min_by_key(|&start| cost(start)).map_or(0, |start| start - before);
    if padding != 0 {
        code.prepend(&nops(padding as usize));
    }
    if !loops.is_empty() {
        code.align = code.align.max(LINE);
    }
}

/// They run at each call, so each is as long as an instruction may be.
fn nops(len: usize) -> Vec<u8> {
    const LONGEST: usize = 15;
    const NOPS: [&[u8]; 9] = [
        &[],
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    let one = |len: usize| [&[0x66].repeat(len.saturating_sub(8)), NOPS[len.min(8)]].concat();
    [one(LONGEST).repeat(len / LONGEST), one(len % LONGEST)].concat()
}

/// The loops of at most 128 bytes that hold no other.
fn short_loops(code: &Code) -> SmallVec<[Range<u32>; LOOPS]> {
    let mut loops = SmallVec::<[Range<u32>; LOOPS]>::new();
    for span in &code.loops {
        if span.len() <= 128
            && loops.last().is_none_or(|inner| inner.start < span.start)
            && loops.len() < LOOPS
        {
            loops.push(span.clone());
        }
    }
    loops
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_takes_few_instructions() {
        for len in 0..LINE as usize {
            let bytes = nops(len);
            let all = iced_x86::Decoder::new(64, &bytes, 0).into_iter().map(|it| it.mnemonic());
            assert_eq!(all.collect::<Vec<_>>(), vec![iced_x86::Mnemonic::Nop; len.div_ceil(15)]);
            assert_eq!(bytes.len(), len);
        }
    }

    #[test]
    fn a_short_loop_ends_up_in_one_line() {
        for before in 0..LINE {
            let loops = std::iter::once(before..before + 60).collect();
            let mut code = Code { loops, ..Code::raw(vec![0x90; before as usize + 60]) };
            pad(&mut code, 0);
            assert_eq!(code.align, LINE);
            assert!((code.body.start + before) % LINE <= 4, "{before}");
        }
    }
}
