//! What Rust has no portable way to say: vectors, atomic operands, prefetching and the stack pointer.

use core::arch::asm;
use core::arch::x86_64::{
    __m128i, _MM_HINT_T0, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_or_si128, _mm_prefetch, _mm_set1_epi8,
};

use super::PAGE;
use crate::memory::Header;

pub const CHUNK: usize = size_of::<Chunk>();

/// Sixteen bytes, of which some may lie past the end of their allocation.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Chunk(__m128i);

impl Chunk {
    /// `None` if the bytes reach the end of their page, after which there may be none.
    ///
    /// # Safety
    /// The first byte is readable.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Option<Self> {
        // SAFETY: all lie in the page of the first.
        (address.wrapping_add(CHUNK) % PAGE >= CHUNK).then(|| unsafe { Self::across_pages(address) })
    }

    /// # Safety
    /// The pages of all the bytes are readable.
    #[inline(always)]
    pub unsafe fn across_pages(address: usize) -> Self {
        let bytes;
        // SAFETY: as promised by the caller. It is assembly, as Rust may not read past an object. It is not `pure`,
        // so that it stays in its place and frees the register of its address.
        unsafe {
            asm!("movdqu {}, [{}]", out(xmm_reg) bytes, in(reg) address, options(readonly, nostack, preserves_flags))
        };
        Chunk(bytes)
    }

    #[inline(always)]
    pub fn zeros() -> Self {
        Self::each(0)
    }

    #[inline(always)]
    fn each(byte: u8) -> Self {
        // SAFETY: every x86-64 processor has SSE2.
        Chunk(unsafe { _mm_set1_epi8(byte as i8) })
    }

    /// The bits that either has.
    #[inline(always)]
    pub fn or(self, other: Chunk) -> Chunk {
        // SAFETY: as above.
        Chunk(unsafe { _mm_or_si128(self.0, other.0) })
    }

    #[inline(always)]
    pub fn words(self) -> [u64; 2] {
        // SAFETY: both are sixteen bytes of any value.
        unsafe { core::mem::transmute(self.0) }
    }

    /// A bit for each byte that is the same in both.
    #[inline(always)]
    fn equal(self, other: Chunk) -> u32 {
        // SAFETY: as above.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(self.0, other.0)) as u32 }
    }

    /// A bit for each byte that has this value.
    #[inline(always)]
    pub fn holds(self, byte: u8) -> u32 {
        self.equal(Self::each(byte))
    }

    /// A bit for each byte that differs in the two, or at which a string ends.
    #[inline(always)]
    pub fn mismatches(self, other: Chunk, is_text: bool) -> u32 {
        (self.equal(other) ^ 0xffff) | if is_text { self.holds(0) } else { 0 }
    }

    /// The highest bit of each byte.
    #[inline(always)]
    pub fn high_bits(self) -> u32 {
        // SAFETY: as above.
        unsafe { _mm_movemask_epi8(self.0) as u32 }
    }
}

impl Default for Chunk {
    #[inline(always)]
    fn default() -> Self {
        Self::zeros()
    }
}

impl PartialEq for Chunk {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.equal(*other) == 0xffff
    }
}

/// Whether `first` is not below the header's base, as signed, and `last` not above its end.
///
/// Here and below, Rust would load each atomic field into a register of its own, which the quick ways lack.
#[inline(always)]
pub fn is_within(header: &Header, first: usize, last: usize) -> bool {
    // SAFETY: it reads two fields, each atomically.
    unsafe {
        asm!(
            "cmp {first}, [{header} + {base}]", "jl {outside}", "cmp {last}, [{header} + {end}]", "ja {outside}",
            header = in(reg) header, first = in(reg) first, last = in(reg) last,
            base = const Header::BASE, end = const Header::END,
            outside = label { return false },
            options(readonly, nostack),
        );
    }
    true
}

/// The address under the header's mask, plus the bias of its states.
#[inline(always)]
pub fn biased(header: &Header, address: usize) -> usize {
    let sum;
    // SAFETY: it reads two fields, each atomically.
    unsafe {
        asm!(
            "movsx {sum}, word ptr [{header} + {mask}]", "and {sum}, {address}", "add {sum}, [{header} + {state}]",
            header = in(reg) header, address = in(reg) address, sum = out(reg) sum,
            mask = const Header::MASK, state = const Header::STATE,
            options(readonly, nostack),
        );
    }
    sum
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: every x86-64 processor has the instruction, which takes any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}

#[inline]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// What the registers hold that a callee must keep.
#[inline(always)]
pub fn kept_registers() -> [usize; 5] {
    let mut words = [0; 5];
    // SAFETY: it only writes the array.
    unsafe {
        asm!(
            "mov [rax], rbx", "mov [rax + 8], r12", "mov [rax + 16], r13", "mov [rax + 24], r14", "mov [rax + 32], r15",
            in("rax") &mut words,
            options(nostack, preserves_flags),
        );
    }
    words
}

/// # Safety
/// The bytes below `top`, which is a multiple of 16, are free to serve as a stack.
#[inline(always)]
pub unsafe fn call_on_stack<T>(top: usize, function: extern "C" fn(&T) -> !, argument: &T) -> ! {
    // SAFETY: the call never returns to the old stack, which stays.
    unsafe {
        asm!("mov rsp, {}", "call {}", in(reg) top, in(reg) function, in("rdi") argument, options(noreturn))
    }
}
