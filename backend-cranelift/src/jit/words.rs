//! Where the internal convention puts each word of a call.

use cranelift_codegen::ir as clif;
use ir::Type;
use runtime::Registers;

use crate::abi::internal::word_types;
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
}

impl Words {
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

/// Hands out slots as Cranelift does.
#[derive(Default)]
pub struct Assigner {
    integers: u8,
    floats: u8,
    pub stack: u32,
}

impl Assigner {
    pub fn next(&mut self, ty: &Type) -> Words {
        let mut slots = word_types(ty).into_iter().map(|word| self.slot(word));
        let mask = if *ty == Type::Void { 0 } else { u128::MAX >> (128 - ty.bits().unwrap_or(128)) };
        Words { low: slots.next().unwrap_or(Slot::Integer(0)), high: slots.next(), mask }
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
