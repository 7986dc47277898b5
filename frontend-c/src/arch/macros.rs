//! What the system's preprocessor says of x86-64, and Whale does not offer.

/// Macros that lead a program to intrinsics, segment registers or operands of `asm`.
pub(crate) const WITHHELD: &str = "__MMX__ __MMX_WITH_SSE__ __SSE__ __SSE2__ __SSE_MATH__ __SSE2_MATH__ \
    __FXSR__ __SEG_FS __SEG_GS __GCC_ASM_FLAG_OUTPUTS__ __ATOMIC_HLE_ACQUIRE __ATOMIC_HLE_RELEASE";
