//! Where the internal convention puts each word of a call.

use cranelift_codegen::ir as clif;
use ir::{FunctionSignature, Type};
use runtime::memory::{Authority, Pointer};
use runtime::{HostCall, Registers};

use crate::abi::internal::{self, word_types};
use crate::arch::TAIL_CONV;
use crate::arch::psabi::{FLOAT_REGISTERS, INTEGER_REGISTERS};

/// A word of a [`HostCall`], counted from its start: a register, or one of those that follow it on the stack.
#[derive(Clone, Copy, Debug)]
pub struct Slot(u32);

impl Slot {
    const FLOATS: u32 = INTEGER_REGISTERS as u32;
    const STACK: u32 = HostCall::STACK as u32;

    #[inline(always)]
    pub fn put(self, word: u64, registers: &mut Registers, stack: &mut [u64]) {
        match self.0 {
            ..Self::FLOATS => registers.integers[self.0 as usize] = word,
            Self::FLOATS..Self::STACK => registers.floats[(self.0 - Self::FLOATS) as usize] = word,
            Self::STACK.. => stack[(self.0 - Self::STACK) as usize] = word,
        }
    }

    /// # Safety
    /// The call has this word.
    #[inline(always)]
    pub unsafe fn within(self, call: *mut HostCall) -> *mut u64 {
        // SAFETY: as promised by the caller.
        unsafe { call.cast::<u64>().add(self.0 as usize) }
    }
}

/// The one or two words of a value.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    pub low: Slot,
    /// The same again, if it has only one.
    pub high: Slot,
    /// The bits that belong to the value.
    pub mask: u128,
    /// Whether it is a pointer, or an aggregate that goes as one.
    pub is_pointer: bool,
}

impl Words {
    #[inline(always)]
    pub fn of_pointer(pointer: Pointer) -> u128 {
        (pointer.authority.bits() as u128) << 64 | pointer.address as u128
    }

    /// # Safety
    /// The bits are those of a pointer, whose header outlives the result's use.
    #[inline(always)]
    pub unsafe fn pointer(bits: u128) -> Pointer {
        // SAFETY: as promised by the caller.
        Pointer { address: bits as usize, authority: unsafe { Authority::from_bits((bits >> 64) as usize) } }
    }

    #[inline(always)]
    pub fn put(&self, bits: u128, registers: &mut Registers, stack: &mut [u64]) {
        self.high.put((bits >> 64) as u64, registers, stack);
        self.low.put((bits & self.mask) as u64, registers, stack);
    }

    /// # Safety
    /// The call has these words.
    #[inline(always)]
    pub unsafe fn read(&self, call: *mut HostCall) -> u128 {
        // SAFETY: as promised by the caller.
        let (low, high) = unsafe { (self.low.within(call).read(), self.high.within(call).read()) };
        (u128::from(high) << 64 | u128::from(low)) & self.mask
    }

    /// The same, for a result.
    ///
    /// # Safety
    /// The call's arguments are not needed any more.
    #[inline(always)]
    pub unsafe fn write(&self, bits: u128, call: *mut HostCall) {
        // SAFETY: a result lies in registers, which every call has.
        unsafe {
            self.high.within(call).write((bits >> 64) as u64);
            self.low.within(call).write((bits & self.mask) as u64);
        }
    }

    /// The result of a call.
    #[inline(always)]
    pub fn result(&self, registers: &Registers) -> u128 {
        let low = if self.low.0 == 0 { registers.integers[0] } else { registers.floats[0] };
        let high = if self.high.0 == 1 { registers.integers[1] } else { registers.integers[2] };
        (u128::from(high) << 64 | u128::from(low)) & self.mask
    }
}

/// Where the arguments and the result of a signature lie.
#[derive(Clone, Debug)]
pub struct Convention {
    /// With a first one for where an aggregate result goes.
    pub params: Box<[Words]>,
    pub has_hidden_result: bool,
    pub result: Words,
    pub stack_words: usize,
    /// The bytes that the callee takes off the stack.
    pub popped: u64,
}

impl Convention {
    pub fn new(signature: &FunctionSignature) -> Self {
        let (mut assigner, has_hidden_result) = (Assigner::default(), signature.ret.is_aggregate());
        let types = has_hidden_result.then_some(&signature.ret).into_iter().chain(&signature.params);
        let params = types.map(|ty| assigner.next(ty)).collect();
        let mut result =
            Assigner::default().next(if has_hidden_result { &Type::Void } else { &signature.ret });
        let is_tail = internal::signature(signature).call_conv == TAIL_CONV;
        if is_tail && result.high.0 == 1 {
            result.high = Slot(2);
        }
        let popped = if is_tail { (8 * u64::from(assigner.stack)).next_multiple_of(16) } else { 0 };
        Convention { params, has_hidden_result, result, stack_words: assigner.stack as usize, popped }
    }
}

/// Hands out slots as Cranelift does.
#[derive(Default)]
struct Assigner {
    integers: u8,
    floats: u8,
    stack: u32,
}

impl Assigner {
    fn next(&mut self, ty: &Type) -> Words {
        let mut slots = word_types(ty).into_iter().map(|word| self.slot(word));
        let mask = if *ty == Type::Void { 0 } else { u128::MAX >> (128 - ty.bits().unwrap_or(128)) };
        let low = slots.next().unwrap_or(Slot(0));
        Words {
            low,
            high: slots.next().unwrap_or(low),
            mask,
            is_pointer: ty.is_pointer() || ty.is_aggregate(),
        }
    }

    fn slot(&mut self, word: clif::Type) -> Slot {
        let take = |next: &mut u8| std::mem::replace(next, *next + 1);
        match word.is_float() {
            true if usize::from(self.floats) < FLOAT_REGISTERS => {
                Slot(Slot::FLOATS + u32::from(take(&mut self.floats)))
            }
            false if usize::from(self.integers) < INTEGER_REGISTERS => Slot(take(&mut self.integers).into()),
            _ => {
                self.stack += 1;
                Slot(Slot::STACK + self.stack - 1)
            }
        }
    }
}

/// Numbers on their way into registers. Where their types are constants, so are their places.
#[derive(Default)]
pub struct Numbers {
    pub(super) registers: Registers,
    integers: usize,
    floats: usize,
}

impl Numbers {
    /// Adds the next argument. One for which no register is left is dropped.
    #[inline(always)]
    pub fn push(&mut self, ty: &Type, bits: u128) {
        match ty {
            Type::F32 | Type::F64 => Self::put(&mut self.registers.floats, &mut self.floats, bits),
            Type::I128 | Type::U128 | Type::F80 => {
                Self::put(&mut self.registers.integers, &mut self.integers, bits);
                Self::put(&mut self.registers.integers, &mut self.integers, bits >> 64);
            }
            _ => Self::put(&mut self.registers.integers, &mut self.integers, bits),
        }
    }

    #[inline(always)]
    fn put(registers: &mut [u64], next: &mut usize, bits: u128) {
        if let Some(register) = registers.get_mut(*next) {
            *register = bits as u64;
        }
        *next += 1;
    }
}
