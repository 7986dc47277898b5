//! How to find a function's caller from each of its instructions.

use cranelift_codegen::gimli::write::{CallFrameInstruction as Rule, CommonInformationEntry};
use cranelift_codegen::gimli::{Encoding, Register, X86_64};

use super::machine::{self, Layout};

/// Holds at an entry, and again at its `ret`.
const NO_FRAME: Rule = Rule::Cfa(X86_64::RSP, 8);
const IN_FRAME: Rule = Rule::Cfa(X86_64::RBP, 16);
/// Holds in an entry for C, whose value of the context's register is kept wherever the register allocator likes.
pub const CONTEXT_REPLACED: Rule = Rule::Undefined(X86_64::R15);

/// The rules at the start of every function.
pub fn common(encoding: Encoding) -> CommonInformationEntry {
    let mut common = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
    common.add_instruction(NO_FRAME);
    common.add_instruction(Rule::Offset(X86_64::RA, -8));
    common
}

/// The rules of `push rbp; mov rbp, rsp` at `start`.
fn enter(start: u32) -> [(u32, Rule); 3] {
    [(start + 1, Rule::CfaOffset(16)), (start + 1, Rule::Offset(X86_64::RBP, -16)), (start + 4, IN_FRAME)]
}

/// The rules of code that is jumped to at `entry` without a frame, makes one at `start`, and has popped it at `end`.
pub fn brief_frame(entry: u32, start: u32, end: u32) -> impl Iterator<Item = (u32, Rule)> {
    let outside = |offset| [(offset, NO_FRAME), (offset, Rule::Restore(X86_64::RBP))];
    outside(entry).into_iter().chain(enter(start)).chain(outside(end))
}

/// The rules of what Cranelift compiled, which now has this layout and length.
pub fn of_body(layout: &Layout, len: u32) -> Vec<(u32, Rule)> {
    let mut rules = enter(0).to_vec();
    for &(offset, register, place) in &layout.frame.saved {
        rules.extend(kept(register).map(|it| (layout.moved(offset), Rule::Offset(it, place))));
    }
    // Cranelift says nothing of epilogues.
    for exit in layout.returns() {
        rules.push((exit.start, NO_FRAME));
        rules.extend((exit.end < len).then_some((exit.end, IN_FRAME)));
    }
    rules.sort_by_key(|(offset, _)| *offset);
    rules
}

/// The name of a register that a C caller counts on.
fn kept(register: machine::Register) -> Option<Register> {
    match register {
        machine::Register::RBX => Some(X86_64::RBX),
        machine::Register(number @ 12..) => Some(Register(X86_64::R12.0 + u16::from(number - 12))),
        _ => None,
    }
}
