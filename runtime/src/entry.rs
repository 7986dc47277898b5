//! The ways from Rust into generated code and back.
//!
//! Generated functions follow the System V convention on flattened words, and expect the context in `r15`.

use core::arch::naked_asm;
use core::mem::offset_of;

use crate::Context;
use crate::trap::record_frames;

/// The argument registers of a call, and afterwards its results: `rax`, `rdx` and `xmm0`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
    pub integers: [u64; 6],
    /// The low words of `xmm0` to `xmm7`.
    pub floats: [u64; 8],
}

/// Calls generated code, and tells whether it returned; otherwise [`Context::record`] holds its trap.
///
/// # Safety
/// `code` is a generated function whose arguments are `registers` and `stack`, the context has a stack,
/// and nothing else uses the context or the memory that the call can reach.
#[inline]
pub unsafe fn enter(context: &Context, code: usize, registers: &mut Registers, stack: &[u64]) -> bool {
    // SAFETY: as promised by the caller.
    unsafe { call(context, code, registers, stack.as_ptr(), stack.len()) };
    !context.trapped.replace(false)
}

#[unsafe(naked)]
unsafe extern "C" fn call(_: &Context, _code: usize, _: &mut Registers, _stack: *const u64, _count: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
        "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        "push rbx", "push r12", "push r13", "push r14", "push r15",
        ".cfi_offset rbx, -24", ".cfi_offset r12, -32", ".cfi_offset r13, -40",
        ".cfi_offset r14, -48", ".cfi_offset r15, -56",
        "mov r15, rdi",
        "mov rax, [rip + whale_context@GOTTPOFF]",
        "push qword ptr fs:[rax]",
        "push qword ptr [r15 + {boundary}]",
        "mov fs:[rax], r15",
        "mov [r15 + {boundary}], rbp",
        "mov rbx, rdx",
        "mov r11, rsi",
        // Seven words were pushed, and a call needs an even number.
        "test r8, 1", "jnz 3f", "push rax", "test r8, r8", "jz 4f",
        "3:", "push qword ptr [rcx + 8 * r8 - 8]", "dec r8", "jnz 3b",
        "4:",
        "mov rdi, [rbx]", "mov rsi, [rbx + 8]", "mov rdx, [rbx + 16]",
        "mov rcx, [rbx + 24]", "mov r8, [rbx + 32]", "mov r9, [rbx + 40]",
        ".irp n, 0,1,2,3,4,5,6,7", "movq xmm\\n, [rbx + 48 + 8 * \\n]", ".endr",
        "call r11",
        "mov [rbx], rax", "mov [rbx + 8], rdx", "movq [rbx + 48], xmm0",
        "jmp {leave}",
        ".cfi_endproc",
        boundary = const Context::BOUNDARY,
        leave = sym leave,
    )
}

/// Returns from the innermost [`call`], whatever lies above it on the stack.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!(
        ".cfi_startproc", ".cfi_def_cfa rbp, 16", ".cfi_offset rbp, -16",
        "mov rbp, [r15 + {boundary}]",
        ".cfi_offset rbx, -24", ".cfi_offset r12, -32", ".cfi_offset r13, -40",
        ".cfi_offset r14, -48", ".cfi_offset r15, -56",
        "lea rsp, [rbp - 56]",
        "pop qword ptr [r15 + {boundary}]",
        "mov rax, [rip + whale_context@GOTTPOFF]",
        "pop qword ptr fs:[rax]",
        "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        boundary = const Context::BOUNDARY,
    )
}

/// Raises the recorded trap. A stub jumps here with its frame in `rbp` and an aligned stack.
///
/// Users of a debugger know it as `whale_trap`.
#[unsafe(naked)]
pub unsafe extern "C" fn raise() {
    naked_asm!(
        ".cfi_startproc", ".cfi_def_cfa rbp, 16", ".cfi_offset rbp, -16",
        ".type whale_trap, @function", "whale_trap:",
        "mov rdi, r15",
        "mov rsi, rbp",
        "call {record}",
        "jmp {leave}",
        ".size whale_trap, . - whale_trap",
        ".cfi_endproc",
        record = sym record_frames,
        leave = sym leave,
    )
}

/// A call from generated code to a host function, as it lies on the stack.
#[repr(C)]
#[derive(Debug)]
pub struct HostCall {
    /// The arguments; the host function leaves its results here.
    pub registers: Registers,
    /// The arguments that the registers could not hold.
    pub stack: *const u64,
    /// The authority of the function pointer that was called, if one was.
    pub callee: u64,
}

/// The start of the record that stands for a host function.
#[repr(C)]
#[derive(Debug)]
pub struct HostTarget {
    /// Runs the function. It must not unwind; [`Context::raise`] makes the call trap.
    pub run: unsafe extern "C" fn(*const HostTarget, &Context, &mut HostCall),
}

/// Stands in for a generated function, and runs the [`HostTarget`] in `r11`.
///
/// # Safety
/// Only generated code may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn host_entry() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
        "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        "push qword ptr [r15 + {callee}]",
        "lea rax, [rbp + 16]", "push rax",
        "sub rsp, 64",
        ".irp n, 0,1,2,3,4,5,6,7", "movq [rsp + 8 * \\n], xmm\\n", ".endr",
        "push r9", "push r8", "push rcx", "push rdx", "push rsi", "push rdi",
        "mov rdi, r11", "mov rsi, r15", "mov rdx, rsp",
        "inc qword ptr [r15 + {host_calls}]",
        "call [r11]",
        "dec qword ptr [r15 + {host_calls}]",
        "cmp byte ptr [r15 + {trapped}], 0",
        "jne {raise}",
        "mov rax, [rsp]", "mov rdx, [rsp + 8]", "movq xmm0, [rsp + 48]",
        "leave", ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        callee = const Context::CALLEE,
        host_calls = const offset_of!(Context, host_calls),
        trapped = const offset_of!(Context, trapped),
        raise = sym raise,
    )
}

/// The code behind a callback from the host: runs the [`HostTarget`] whose address the function's
/// descriptor gave.
///
/// # Safety
/// Only generated code may call it, right after it resolved the function pointer.
#[unsafe(naked)]
pub unsafe extern "C" fn callback_entry() {
    naked_asm!(
        ".cfi_startproc", "mov r11, [r15 + {caller}]", "jmp {host}", ".cfi_endproc",
        caller = const offset_of!(Context, caller),
        host = sym host_entry,
    )
}
