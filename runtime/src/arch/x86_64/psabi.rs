//! How C passes arguments, for calls whose arguments are known only at run time.

use core::arch::naked_asm;
use core::mem::{MaybeUninit, offset_of};

use super::x87::Extended;
use crate::memory::Pointer;
use crate::trap::Outcome;

/// The argument registers of a call, and afterwards its results: `rax`, `rdx`, `rcx` and `xmm0`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    /// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
    pub integers: [u64; 6],
    /// The low words of `xmm0` to `xmm7`.
    pub floats: [u64; 8],
}

/// The arguments of a call to C, as the psABI places them.
#[repr(C)]
pub struct Arguments {
    registers: Registers,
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
            registers: Registers::default(),
            stack: stack.as_mut_ptr().cast(),
            stack_len: 0,
            stack_room: stack.len(),
            integer_count: 0,
            float_count: 0,
        }
    }

    #[inline]
    pub fn push_integer(&mut self, word: usize) {
        match self.registers.integers.get_mut(self.integer_count) {
            Some(register) => (*register, self.integer_count) = (word as u64, self.integer_count + 1),
            None => self.push_on_stack(word),
        }
    }

    #[inline]
    pub fn push_float(&mut self, bits: usize) {
        match self.registers.floats.get_mut(self.float_count) {
            Some(register) => (*register, self.float_count) = (bits as u64, self.float_count + 1),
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
            prologue!(),
            "mov r10, rdi", "mov r11, rsi",
            "mov rcx, [r10 + {len}]", "mov rdx, [r10 + {stack}]",
            push_words!("rdx", "rcx"), load_integers!("r10"),
            "mov rax, [r10 + {float_count}]", "test eax, eax", "jz 5f", load_floats!("r10"), "5:",
            "call r11",
            epilogue!(),
            len = const offset_of!(Arguments, stack_len),
            stack = const offset_of!(Arguments, stack),
            float_count = const offset_of!(Arguments, float_count),
        )
    }

    /// # Safety
    /// As for [`Self::call`], and the target returns a `long double`.
    #[unsafe(naked)]
    pub unsafe extern "C" fn call_for_long_double(&self, _target: usize) -> Extended {
        naked_asm!(prologue!(), "call {}", pop_f80!(), epilogue!(), sym Self::call)
    }
}

/// Where the saved integer registers end, and where the vector ones do.
const INTEGERS_END: u32 = 48;
const FLOATS_END: u32 = 176;

/// How an argument is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    LongDouble,
}

/// A `va_list` (psABI section 3.5.7): as C reads it, or with the authority of its two areas.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VaList<Address = usize> {
    integers: u32,
    floats: u32,
    stack: Address,
    registers: Address,
}

impl VaList {
    /// A list of the words at an address.
    pub fn of_words(stack: usize) -> Self {
        VaList { integers: INTEGERS_END, floats: FLOATS_END, stack, registers: 0 }
    }
}

impl VaList<Pointer> {
    /// Reads one, given how to load the number and the pointer at an offset in it.
    pub fn load(
        word: impl Fn(usize) -> Outcome<usize>,
        area: impl Fn(usize) -> Outcome<Pointer>,
    ) -> Outcome<Self> {
        let used = word(0)?;
        Ok(VaList {
            integers: used as u32,
            floats: (used >> 32) as u32,
            stack: area(8)?,
            registers: area(16)?,
        })
    }

    pub fn raw(&self) -> VaList {
        let VaList { integers, floats, stack, registers } = *self;
        VaList { integers, floats, stack: stack.address, registers: registers.address }
    }

    /// Steps over an argument, and gives where it lies and how many bytes it takes.
    pub fn advance(&mut self, class: Class) -> (Pointer, usize) {
        let size = if class == Class::LongDouble { 16 } else { 8 };
        let take = |offset: &mut u32, step| core::mem::replace(offset, *offset + step) as usize;
        let slot = match class {
            Class::Integer if self.integers < INTEGERS_END => {
                self.registers.plus(take(&mut self.integers, 8))
            }
            Class::Float if self.floats < FLOATS_END => self.registers.plus(take(&mut self.floats, 16)),
            _ => {
                let slot = self.stack.plus(self.stack.address.wrapping_neg() & (size - 1));
                self.stack = slot.plus(size);
                slot
            }
        };
        (slot, size)
    }
}
