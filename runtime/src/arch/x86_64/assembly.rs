//! Assembly that several functions share. Each macro gives text for `naked_asm!`.

/// Starts a function with a frame of its own.
macro_rules! prologue {
    () => {
        ".cfi_startproc
        push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16
        mov rbp, rsp; .cfi_def_cfa_register rbp"
    };
}

/// Starts a function that is entered with a frame in place.
macro_rules! inherited_frame {
    () => {
        ".cfi_startproc; .cfi_def_cfa rbp, 16; .cfi_offset rbp, -16"
    };
}

macro_rules! epilogue {
    () => {
        "leave; .cfi_def_cfa rsp, 8; ret; .cfi_endproc"
    };
}

/// Pushes the words at an address, last first, and counts down to 0. A call needs an even number of them.
macro_rules! push_words {
    ($words:literal, $count:literal) => {
        concat! {
            "test ", $count, ", ", $count, "; jz 4f; test ", $count, ", 1; jz 3f; push rax;",
            "3: push qword ptr [", $words, " + 8 * ", $count, " - 8]; dec ", $count, "; jnz 3b; 4:",
        }
    };
}

/// Loads the integer argument registers from the six words at an address.
macro_rules! load_integers {
    ($from:literal) => {
        concat! {
            "mov rdi, [", $from, "]; mov rsi, [", $from, " + 8]; mov rdx, [", $from, " + 16];",
            "mov rcx, [", $from, " + 24]; mov r8, [", $from, " + 32]; mov r9, [", $from, " + 40]",
        }
    };
}

/// Loads the float argument registers from the `Registers` at an address.
macro_rules! load_floats {
    ($from:literal) => {
        concat!(".irp n, 0,1,2,3,4,5,6,7\n movq xmm\\n, [", $from, " + 48 + 8 * \\n]\n .endr")
    };
}

/// Moves an `f80` result from the x87's stack to `rax` and `rdx`, by way of the red zone.
macro_rules! pop_f80 {
    () => {
        "fstp tbyte ptr [rsp - 16]; mov rax, [rsp - 16]; movzx edx, word ptr [rsp - 8]"
    };
}
