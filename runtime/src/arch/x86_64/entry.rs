//! The ways from Rust into generated code and back. It follows the System V convention on flattened words, or
//! Cranelift's `tail`, in which a second result is in `rcx` and the callee pops the arguments.

use core::arch::{asm, naked_asm};
use core::mem::offset_of;

use super::Registers;
use crate::Context;
use crate::memory::Pointer;
use crate::trap::record_frames;

/// It is inlined, so that the arguments never pass through memory.
///
/// # Safety
/// As for [`crate::enter`].
#[inline(always)]
pub unsafe fn call(
    context: &Context,
    code: usize,
    registers: &mut Registers,
    stack: &[u64],
    boundary_bits: usize,
) {
    let Registers { integers: [a, b, c, d, e, f], floats } = *registers;
    // SAFETY: as promised by the caller. The three registers that a trap leaves changed are declared.
    unsafe {
        asm!(
            "call {enter}",
            enter = sym enter,
            in("rdi") a, in("rsi") b, in("r8") e, in("r9") f,
            inout("rdx") c => registers.integers[1], inout("rcx") d => registers.integers[2],
            inout("xmm0") floats[0] => registers.floats[0], lateout("rax") registers.integers[0],
            in("xmm1") floats[1], in("xmm2") floats[2], in("xmm3") floats[3], in("xmm4") floats[4],
            in("xmm5") floats[5], in("xmm6") floats[6], in("xmm7") floats[7],
            in("r10") boundary_bits, in("r11") code, in("r15") context,
            inout("r12") stack.as_ptr() => _, inout("r13") stack.len() => _, out("r14") _,
            clobber_abi("C"),
        );
    }
}

#[unsafe(naked)]
unsafe extern "C" fn enter() {
    naked_asm!(
        prologue!(),
        "push rbx; .cfi_offset rbx, -24",
        "push qword ptr [r15 + {boundary}]",
        "or r10, rbp",
        "mov [r15 + {boundary}], r10",
        "test r13, r13",
        "jnz 5f",
        "2: call r11",
        "mov r10, [rbp - 16]",
        "mov [r15 + {boundary}], r10",
        ".cfi_remember_state; leave; .cfi_def_cfa rsp, 8; ret; .cfi_restore_state",
        "5:", push_words!("r12", "r13"), "jmp 2b",
        ".cfi_endproc",
        boundary = const Context::BOUNDARY,
    )
}

/// Returns from the innermost [`enter`], whatever lies above it on the stack.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!(
        inherited_frame!(),
        "mov rbp, [r15 + {boundary}]",
        "and rbp, {frame}",
        "lea rsp, [rbp - 16]",
        "pop qword ptr [r15 + {boundary}]",
        "pop rbx",
        epilogue!(),
        boundary = const Context::BOUNDARY,
        frame = const Context::BOUNDARY_FRAME as isize,
    )
}

/// Raises the recorded trap. A stub jumps here with its frame in `rbp` and an aligned stack.
///
/// Users of a debugger know it as `whale_trap`.
#[unsafe(naked)]
pub unsafe extern "C" fn raise() {
    naked_asm!(
        inherited_frame!(),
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

/// Stands in for a generated function, and runs the [`crate::HostTarget`] in `r11`.
///
/// # Safety
/// Only generated code may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn host_entry() {
    naked_asm!(
        prologue!(),

    "push 0",
        "push qword ptr [r15 + {callee}]",
        "sub rsp, 64",
        ".irp n, 0,1,2,3,4,5,6,7", "movq [rsp + 8 * \\n], xmm\\n", ".endr",
        "push r9", "push r8", "push rcx", "push rdx", "push rsi", "push rdi",
        "mov rdi, r11", "mov rsi, r15", "mov rdx, rsp",
        "inc qword ptr [r15 + {host_calls}]",
        "call [r11]",
        "dec qword ptr [r15 + {host_calls}]",
        "cmp byte ptr [r15 + {trapped}], 0",
        "jne {raise}",
        "mov rax, [rsp]", "mov rdx, [rsp + 8]", "mov rcx, [rsp + 16]",
        "movq xmm0, [rsp + 48]",
        "mov rsi, [rbp - 8]",
        "leave; .cfi_def_cfa rsp, 8",
        "test rsi, rsi",
        "jnz 2f",
        "ret",
        "2: pop rdi",
        "add rsp, rsi",
        "push rdi",
        "ret",
        ".cfi_endproc",
        callee = const Context::CALLEE,
        host_calls = const offset_of!(Context, host_calls),
        trapped = const offset_of!(Context, trapped),
        raise = sym raise,
    )
}

/// Stands in for a function that is not compiled yet. With the address in `r11`, it calls the function in the third word
/// there, and then enters the code in the second with the caller's arguments.
///
/// # Safety
/// Only generated code may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn first_call_entry() {
    naked_asm!(
        prologue!(),
        ".irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r11",
        "push \\r",
        ".endr",
        "sub rsp, 128",
        ".irp n, 0,1,2,3,4,5,6,7",
        "movups [rsp + 16 * \\n], xmm\\n",
        ".endr",
        "mov rdi, r11",
        "call [r11 + 16]",
        ".irp n, 0,1,2,3,4,5,6,7",
        "movups xmm\\n, [rsp + 16 * \\n]",
        ".endr",
        "add rsp, 128",
        ".irp r, r11,r9,r8,rdi,rsi,rdx,rcx,rax",
        "pop \\r",
        ".endr",
        "leave; .cfi_def_cfa rsp, 8",
        "jmp [r11 + 8]",
        ".cfi_endproc",
    )
}

/// The code behind a callback from the host: runs the [`crate::HostTarget`] whose address the function's
/// header gave.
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

/// Generated code that the library calls, with its arguments.
#[repr(C)]
pub struct Callback {
    pub pointers: [Pointer; 4],
    pub code: usize,
    pub context: usize,
    /// The frame that the callee takes for its caller's, as Rust's frames need not be linked to it.
    pub frame: usize,
}

impl Callback {
    /// # Safety
    /// The code takes these pointers in the internal convention, and the context and frame are the running call's.
    #[unsafe(naked)]
    pub unsafe extern "C" fn call(&self) -> i32 {
        naked_asm!(
            ".cfi_startproc",
            "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
            "push r15", ".cfi_def_cfa_offset 24", ".cfi_offset r15, -24",
            "push rax", "push qword ptr [rdi + 56]", "push qword ptr [rdi + 48]", ".cfi_def_cfa_offset 48",
            "mov rax, rdi", "mov r15, [rax + {context}]", "mov rbp, [rax + {frame}]",
            load_integers!("rax"),
            "call [rax + {code}]",
            "add rsp, 24", ".cfi_def_cfa_offset 24",
            "pop r15", "pop rbp", ".cfi_def_cfa_offset 8",
            "ret",
            ".cfi_endproc",
            code = const offset_of!(Callback, code),
            context = const offset_of!(Callback, context),
            frame = const offset_of!(Callback, frame),
        )
    }
}
