//! Whale IR to x86-64 machine code, on Cranelift.
