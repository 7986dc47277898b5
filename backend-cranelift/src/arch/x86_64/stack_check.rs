//! The check for stack overflow, as machine code around a compiled function.
//!
//! Only now is the frame's size known, so the check can come before the frame is touched, and can be left
//! out where the stack's reserve covers the function.

use cranelift_codegen::entity::EntityRef;
use runtime::{Context, Routine};

use super::unwind;
use crate::clif::{MarkId, Symbol};
use crate::code::{Code, Relocation, RelocationKind};

/// The reserve covers a frame of this size.
const SMALL_FRAME: u32 = 2048;

const _: () =
    assert!(Context::STACK_LIMIT == 0 && Context::OPERANDS < 128, "the encodings below count on it");

pub fn add(code: &mut Code) {
    let may_recurse = |relocation: &Relocation| {
        relocation.kind == RelocationKind::Branch
            && matches!(
                relocation.target,
                Symbol::Function(_) | Symbol::VariadicCall(_) | Symbol::Routine(Routine::Catch)
            )
    };
    let is_large = code.frame_size > SMALL_FRAME;
    let mut prefix = if is_large {
        // lea r11, [rsp - size]; cmp r11, [r15]
        [&[0x4c, 0x8d, 0x9c, 0x24], &code.frame_size.wrapping_neg().to_le_bytes()[..], &[0x4d, 0x3b, 0x1f]]
            .concat()
    } else if code.calls_indirectly || code.relocations.iter().any(may_recurse) {
        // cmp rsp, [r15]
        vec![0x49, 0x3b, 0x27]
    } else {
        return;
    };
    // jb past the body
    prefix.extend([0x0f, 0x82].into_iter().chain(code.end().to_le_bytes()));
    code.prepend(&prefix);

    // mov [r15 + operands], r11 or rsp
    code.bytes.extend(if is_large { [0x4d, 0x89, 0x5f] } else { [0x49, 0x89, 0x67] });
    code.bytes.push(Context::OPERANDS as u8);
    let frame_start = code.end();
    // push rbp; mov rbp, rsp; call StackLow
    code.bytes.extend([0x55, 0x48, 0x89, 0xe5, 0xe8, 0, 0, 0, 0]);
    let return_address = code.end();
    let target = Symbol::Routine(Routine::StackLow);
    code.relocations.push(Relocation::new(return_address - 4, RelocationKind::Branch, target));
    code.calls.extend((!code.marks.is_empty()).then_some((return_address, MarkId::new(0))));
    code.unwind.extend(unwind::brief_frame(code.body.end, frame_start, return_address + 1));
    // pop rbp; jmp back to the body
    code.bytes.extend(
        [0x5d, 0xe9].into_iter().chain(code.body.start.wrapping_sub(return_address + 6).to_le_bytes()),
    );
}
