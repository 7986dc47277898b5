//! Where the internal convention puts each word of a call.

use cranelift_codegen::ir as clif;
use ir::{FunctionSignature, Type};
use runtime::Registers;
use runtime::memory::{Authority, Pointer};

use crate::abi::internal::{self, word_types};
use crate::arch::TAIL_CONV;
use crate::arch::psabi::{FLOAT_REGISTERS, INTEGER_REGISTERS};

/// A register, or a word on the stack.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Integer(u8),
    Float(u8),
    Stack(u32),
}

impl Slot {
    #[inline(always)]
    pub fn put(self, word: u64, registers: &mut Registers, stack: &mut [u64]) {
        match self {
            Slot::Integer(index) => registers.integers[usize::from(index)] = word,
            Slot::Float(index) => registers.floats[usize::from(index)] = word,
            Slot::Stack(index) => stack[index as usize] = word,
        }
    }

    #[inline(always)]
    pub fn get(self, registers: &Registers, stack: &[u64]) -> u64 {
        match self {
            Slot::Integer(index) => registers.integers[usize::from(index)],
            Slot::Float(index) => registers.floats[usize::from(index)],
            Slot::Stack(index) => stack[index as usize],
        }
    }
}

/// The one or two words of a value.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    pub low: Slot,
    pub high: Option<Slot>,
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
        self.low.put(bits as u64 & self.mask as u64, registers, stack);
        if let Some(high) = self.high {
            high.put((bits >> 64) as u64, registers, stack);
        }
    }

    #[inline(always)]
    pub fn get(&self, registers: &Registers, stack: &[u64]) -> u128 {
        let high = self.high.map_or(0, |high| high.get(registers, stack));
        (u128::from(high) << 64 | u128::from(self.low.get(registers, stack))) & self.mask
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
        if is_tail {
            result.high = result.high.and(Some(Slot::Integer(2)));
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
        Words {
            low: slots.next().unwrap_or(Slot::Integer(0)),
            high: slots.next(),
            mask,
            is_pointer: ty.is_pointer() || ty.is_aggregate(),
        }
    }

    fn slot(&mut self, word: clif::Type) -> Slot {
        let take = |next: &mut u8| std::mem::replace(next, *next + 1);
        match word.is_float() {
            true if usize::from(self.floats) < FLOAT_REGISTERS => Slot::Float(take(&mut self.floats)),
            false if usize::from(self.integers) < INTEGER_REGISTERS => {
                Slot::Integer(take(&mut self.integers))
            }
            _ => {
                self.stack += 1;
                Slot::Stack(self.stack - 1)
            }
        }
    }
}
