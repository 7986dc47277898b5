//! Machine code as text, in Intel syntax.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

/// Where each instruction lies in the bytes, and its text. Branches count the first byte as `address`.
pub fn disassemble(bytes: &[u8], address: usize) -> impl Iterator<Item = (Range<usize>, String)> {
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_space_after_operand_separator(true);
    formatter.options_mut().set_branch_leading_zeros(false);
    Decoder::with_ip(64, bytes, address as u64, DecoderOptions::NONE).into_iter().map(move |instruction| {
        let (start, mut text) = (instruction.ip() as usize - address, String::new());
        formatter.format(&instruction, &mut text);
        (start..start + instruction.len(), text)
    })
}
