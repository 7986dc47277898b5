//! Calls whose arguments are known only at run time.

use core::arch::naked_asm;
use core::mem::{MaybeUninit, offset_of};

use crate::memory::Pointer;

/// The arguments of a call to C, as the psABI places them.
#[repr(C)]
pub struct Arguments {
    integers: [usize; 6],
    floats: [usize; 8],
    stack: *mut usize,
    stack_len: usize,
    stack_room: usize,
    integer_count: usize,
    float_count: usize,
}

/// `rax` and `xmm0`, whichever holds a result.
#[repr(C)]
pub struct Results {
    pub integer: usize,
    pub float: f64,
}

impl Arguments {
    /// None yet. What the registers cannot hold goes into `stack`, which must be large enough and outlive this.
    #[inline]
    pub fn new(stack: &mut [MaybeUninit<usize>]) -> Self {
        Arguments {
            integers: [0; _],
            floats: [0; _],
            stack: stack.as_mut_ptr().cast(),
            stack_len: 0,
            stack_room: stack.len(),
            integer_count: 0,
            float_count: 0,
        }
    }

    #[inline]
    pub fn push_integer(&mut self, word: usize) {
        match self.integers.get_mut(self.integer_count) {
            Some(register) => (*register, self.integer_count) = (word, self.integer_count + 1),
            None => self.push_on_stack(word),
        }
    }

    #[inline]
    pub fn push_float(&mut self, bits: usize) {
        match self.floats.get_mut(self.float_count) {
            Some(register) => (*register, self.float_count) = (bits, self.float_count + 1),
            None => self.push_on_stack(bits),
        }
    }

    pub fn push_long_double(&mut self, words: [usize; 2]) {
        if self.stack_len % 2 == 1 {
            self.push_on_stack(0);
        }
        words.into_iter().for_each(|word| self.push_on_stack(word));
    }

    fn push_on_stack(&mut self, word: usize) {
        if self.stack_len < self.stack_room {
            // SAFETY: the word lies in the room that `new` was given.
            unsafe { self.stack.add(self.stack_len).write(word) };
            self.stack_len += 1;
        }
    }

    /// # Safety
    /// The target is a C function that may be called with these arguments.
    #[unsafe(naked)]
    pub unsafe extern "C" fn call(&self, _target: usize) -> Results {
        naked_asm!(
            ".cfi_startproc",
            "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16",
            "mov rbp, rsp", ".cfi_def_cfa_register rbp",
            "mov r10, rdi", "mov r11, rsi",
            "mov rcx, [r10 + {len}]", "test rcx, rcx", "jz 4f",
            "mov rdx, [r10 + {stack}]",
            // A call needs an even number of words.
            "test cl, 1", "jz 3f", "push rax",
            "3:", "push qword ptr [rdx + 8 * rcx - 8]", "dec rcx", "jnz 3b",
            "4:",
            "mov rdi, [r10]", "mov rsi, [r10 + 8]", "mov rdx, [r10 + 16]",
            "mov rcx, [r10 + 24]", "mov r8, [r10 + 32]", "mov r9, [r10 + 40]",
            "mov rax, [r10 + {float_count}]", "test eax, eax", "jz 5f",
            ".irp n, 0,1,2,3,4,5,6,7", "movq xmm\\n, [r10 + {floats} + 8 * \\n]", ".endr",
            "5:",
            "call r11",
            "leave", ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            len = const offset_of!(Arguments, stack_len),
            stack = const offset_of!(Arguments, stack),
            floats = const offset_of!(Arguments, floats),
            float_count = const offset_of!(Arguments, float_count),
        )
    }
}

/// # Safety
/// The target is a C function that may be called with the first of these, and is not variadic.
#[inline]
pub unsafe fn call_with_words(target: usize, [a, b, c, d]: [usize; 4]) -> usize {
    // SAFETY: as promised by the caller; a function ignores the registers that it has no parameters for.
    unsafe {
        core::mem::transmute::<usize, extern "C" fn(usize, usize, usize, usize) -> usize>(target)(a, b, c, d)
    }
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
            "mov rdi, [rax]", "mov rsi, [rax + 8]", "mov rdx, [rax + 16]",
            "mov rcx, [rax + 24]", "mov r8, [rax + 32]", "mov r9, [rax + 40]",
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
