//! Places a function so that its short loops straddle as few cache lines as possible.
//!
//! The processor fetches from one line in a cycle, so a loop of one or two cycles can take twice as long if it
//! lies across two.

use std::ops::Range;

use smallvec::SmallVec;

use super::Code;

const LINE: u32 = 64;
/// How many loops have a say.
const LOOPS: usize = 16;

/// Sets where in a line the code starts.
pub fn choose(code: &mut Code) {
    let loops = short_loops(&code.bytes);
    if loops.is_empty() {
        return;
    }
    // Constants in the code stay aligned.
    let starts =
        (0..LINE).step_by(code.align as usize).map(|start| (start + LINE - code.aligned_offset) % LINE);
    // One line more matters most to the shortest loop.
    let cost = |start: u32| -> u32 {
        let lines = |span: &Range<u32>| (start + span.end - 1) / LINE - (start + span.start) / LINE;
        loops.iter().map(|span| lines(span) * (1024 / span.len() as u32)).sum()
    };
    if let Some(start) = starts.min_by_key(|&start| cost(start)) {
        (code.align, code.aligned_offset) = (LINE, (LINE - start) % LINE);
    }
}

/// The spans of jumps that go back by at most 256 bytes and hold no other. The bytes are not decoded, since
/// taking something else for a jump does no harm.
fn short_loops(bytes: &[u8]) -> SmallVec<[Range<u32>; LOOPS]> {
    let mut loops = SmallVec::<[Range<u32>; LOOPS]>::new();
    for (end, window) in (6u32..).zip(bytes.windows(6)) {
        if let [0x0f, 0x80..=0x8f, low, 0xff, 0xff, 0xff] | [_, 0xe9, low, 0xff, 0xff, 0xff] = *window
            && let Some(start) = end.checked_sub(256 - u32::from(low))
            && loops.last().is_none_or(|inner| inner.start < start)
            && loops.len() < LOOPS
        {
            loops.push(start..end);
        }
    }
    loops
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_loop_ends_up_in_one_line() {
        for before in 0..LINE {
            let back = [0x0f, 0x85, 256u32.wrapping_sub(60) as u8, 0xff, 0xff, 0xff];
            let mut code = Code::raw([&vec![0x90; before as usize + 54][..], &back].concat());
            choose(&mut code);
            assert_eq!(code.align, LINE);
            assert!((LINE - code.aligned_offset + before) % LINE <= 4, "{before}");
        }
    }
}
