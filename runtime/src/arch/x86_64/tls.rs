//! One word for each thread: the context that is running, or else the thread's root.

use core::arch::{asm, global_asm};

use crate::Context;

// Stable Rust has no thread-local storage without `std`.
global_asm!(
    ".pushsection .tbss.whale_context,\"awT\",@nobits",
    ".weak whale_context",
    ".hidden whale_context",
    ".type whale_context,@object",
    ".p2align 3",
    "whale_context: .zero 8",
    ".size whale_context,8",
    ".popsection",
);

#[inline]
pub fn running() -> *const Context {
    let context;
    // SAFETY: reads this thread's own word.
    unsafe {
        asm!(
            "mov {0}, [rip + whale_context@GOTTPOFF]",
            "mov {0}, fs:[{0}]",
            out(reg) context,
            options(nostack, readonly, preserves_flags),
        );
    }
    context
}

/// Sets this thread's word, and gives what it held.
#[inline]
pub fn replace_running(context: *const Context) -> *const Context {
    let former = running();
    // SAFETY: writes this thread's own word.
    unsafe {
        asm!(
            "mov {offset}, [rip + whale_context@GOTTPOFF]",
            "mov fs:[{offset}], {context}",
            offset = out(reg) _,
            context = in(reg) context,
            options(nostack, preserves_flags),
        );
    }
    former
}
