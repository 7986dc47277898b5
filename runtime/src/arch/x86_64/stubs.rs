//! The stubs through which generated code calls the runtime.

use core::arch::naked_asm;
use core::mem::offset_of;

use super::raise;
use crate::{Context, thread};

/// A stub that passes the context after the arguments, and raises the trap that its target recorded. With
/// `$takes_first` it calls `$first` instead, which tries a quick way before that target.
macro_rules! checked_stub {
    ($first:path, $target:path, $takes_first:expr, $words:expr, $notes_caller:expr) => {
        core::arch::naked_asm!(
            prologue!(),
            ".if {notes_caller}", "mov rax, [rbp + 8]", "mov [r15 + {caller}], rax", ".endif",
            ".if {words} == 1", "mov rsi, r15",
            ".elseif {words} == 2", "mov rdx, r15",
            ".elseif {words} == 3", "mov rcx, r15",
            ".elseif {words} == 4", "mov r8, r15",
            ".elseif {words} == 5", "mov r9, r15",
            ".elseif {words} == 6", "push r15", "push r15",
            ".else", ".error \"a checked routine takes one to six words\"", ".endif",
            ".if {takes_first}", "call {first}", ".else", "call {target}", ".endif",
            "cmp byte ptr [r15 + {trapped}], 0",
            "jne {raise}",
            epilogue!(),
            caller = const core::mem::offset_of!(Context, caller),
            trapped = const core::mem::offset_of!(Context, trapped),
            words = const $words,
            takes_first = const $takes_first as u8,
            notes_caller = const $notes_caller as u8,
            first = sym $first,
            target = sym $target,
            raise = sym $crate::arch::raise,
        )
    };
}

/// Calls the function in `rax`, which was pushed, with the context and its five operands, and keeps every
/// register. Cranelift uses no more than the low 128 bits of a vector register.
#[unsafe(naked)]
pub unsafe extern "C" fn preserving() {
    naked_asm!(
        inherited_frame!(),
        ".irp r, rcx,rdx,rsi,rdi,r8,r9,r10,r11", "push \\r", ".endr",
        "sub rsp, 264",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps [rsp + 16 * \\n], xmm\\n", ".endr",
        "mov rdi, r15",
        // `attach` comes here before there is a context.
        "test r15, r15", "jz 2f",
        "mov rsi, [rbp + 8]", "mov [r15 + {caller}], rsi",
        "mov rsi, [r15 + {operands}]", "mov rdx, [r15 + {operands} + 8]", "mov rcx, [r15 + {operands} + 16]",
        "mov r8, [r15 + {operands} + 24]", "mov r9, [r15 + {operands} + 32]",
        "2:",
        "call rax",
        "test al, al",
        "jnz {raise}",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "movaps xmm\\n, [rsp + 16 * \\n]", ".endr",
        "add rsp, 264",
        ".irp r, r11,r10,r9,r8,rdi,rsi,rdx,rcx,rax,rbp", "pop \\r", ".endr",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        operands = const Context::OPERANDS,
        caller = const offset_of!(Context, caller),
        raise = sym raise,
    )
}

/// A stub for a function that tells whether it trapped.
macro_rules! preserving_stub {
    ($target:path) => {
        core::arch::naked_asm!(
            prologue!(),
            "push rax", "lea rax, [rip + {target}]", "jmp {preserving}",
            ".cfi_endproc",
            target = sym $target,
            preserving = sym $crate::arch::preserving,
        )
    };
}

/// A stub that only jumps to its target.
macro_rules! plain_stub {
    ($target:path) => { core::arch::naked_asm!(".cfi_startproc", "jmp {}", ".cfi_endproc", sym $target) };
}

/// A stub that jumps to an entry of the table of addresses that starts a static.
#[cfg(standalone)]
macro_rules! table_stub {
    ($table:path, $index:expr) => {
        core::arch::naked_asm!(".cfi_startproc", "jmp [rip + {} + 8 * {}]", ".cfi_endproc", sym $table, const $index)
    };
}

/// [`thread::prepare`], with every register kept. `r15` is 0, and `rsi` holds the operand.
#[unsafe(naked)]
unsafe extern "C" fn prepare_entry() {
    preserving_stub!(thread::prepare)
}

/// Cranelift cannot set `al`, which bounds the number of vector registers that a variadic call uses.
#[unsafe(naked)]
pub unsafe extern "C" fn call_variadic() {
    naked_asm!(
        ".cfi_startproc", "mov eax, 8", "jmp [r15 + {callee}]", ".cfi_endproc",
        callee = const Context::CALLEE,
    )
}

/// See [`crate::Routine::CallAligned`].
#[unsafe(naked)]
pub unsafe extern "C" fn call_aligned() {
    naked_asm!(
        prologue!(),
        "push qword ptr [r15 + {operands} + 24]",
        "mov r10, [r15 + {operands}]", "mov r11, [r15 + {operands} + 8]", "mov rax, [r15 + {operands} + 16]",
        "sub rsp, r11", "neg rax", "and rsp, rax",
        "jmp 3f",
        "2: mov rax, [r10 + r11]", "mov [rsp + r11], rax",
        "3: sub r11, 8", "jae 2b",
        "mov eax, 8", "call [r15 + {callee}]",
        "cmp qword ptr [rbp - 8], 0", "je 4f", pop_f80!(), "4:",
        epilogue!(),
        operands = const Context::OPERANDS,
        callee = const Context::CALLEE,
    )
}

/// See [`crate::Routine::Attach`].
#[unsafe(naked)]
pub unsafe extern "C" fn attach() {
    naked_asm!(
        ".cfi_startproc",
        "push rax", ".cfi_def_cfa_offset 16",
        "mov r15, [rip + whale_context@GOTTPOFF]",
        "mov r15, fs:[r15]",
        "test r15, r15", "jz 3f",
        "lea rax, [rbp + 2]", "cmp [r15 + {boundary}], rax", "jb 3f",
        "mov rax, [r15 + {inner}]", "test rax, rax", "jz 3f",
        "cmp qword ptr [rax + {boundary}], 0", "jne 3f",
        "2:",
        "mov r15, [r15 + {interrupt}]", "mov [rax + {interrupt}], r15",
        "mov r15, [rax + {root}]", "mov r15, [r15 + {stack_limit}]", "mov [rax + {stack_limit}], r15",
        "mov r15, rax",
        "mov rax, [rip + whale_context@GOTTPOFF]", "mov fs:[rax], r15",
        ".cfi_remember_state", "pop rax", ".cfi_def_cfa_offset 8",
        "ret",
        "3:", ".cfi_restore_state",
        "push rsi", "push rsi", ".cfi_adjust_cfa_offset 16",
        "lea rsi, [rbp + 2]", "xor r15d, r15d",
        "call {slowly}",
        "pop rsi", "pop rsi", ".cfi_adjust_cfa_offset -16",
        "mov r15, [rip + whale_context@GOTTPOFF]",
        "mov r15, fs:[r15]",
        "mov rax, [r15 + {inner}]",
        "jmp 2b",
        ".cfi_endproc",
        boundary = const Context::BOUNDARY,
        inner = const offset_of!(Context, inner),
        root = const offset_of!(Context, root),
        stack_limit = const Context::STACK_LIMIT,
        interrupt = const Context::INTERRUPT,
        slowly = sym prepare_entry,
    )
}

/// See [`crate::Routine::Detach`].
#[unsafe(naked)]
pub unsafe extern "C" fn detach() {
    naked_asm!(
        ".cfi_startproc",
        "push rax", ".cfi_def_cfa_offset 16",
        "mov rax, [rip + whale_context@GOTTPOFF]",
        "push qword ptr [r15 + {outer}]", ".cfi_def_cfa_offset 24",
        "pop qword ptr fs:[rax]", ".cfi_def_cfa_offset 16",
        "pop rax", ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        outer = const offset_of!(Context, outer),
    )
}
