//! Random choices, and constants that favour the boundaries.

use std::cell::Cell;
use std::ops::RangeInclusive;

use ir::{Constant, Type};

/// SplitMix64. It is shared, so that one choice can be an argument of another.
pub struct Dice(Cell<u64>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Dice(Cell::new(seed))
    }

    pub fn bits(&self) -> u64 {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mix = |x: u64, shift: u32, factor: u64| (x ^ (x >> shift)).wrapping_mul(factor);
        mix(mix(mix(self.0.get(), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
    }

    pub fn below(&self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn within(&self, range: RangeInclusive<u64>) -> u64 {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn percent(&self, chance: u64) -> bool {
        self.below(100) < chance
    }

    pub fn flip(&self) -> bool {
        self.percent(50)
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize].clone()
    }

    /// One of the candidates, if there is any.
    pub fn among<T>(&self, candidates: impl IntoIterator<Item = T>) -> Option<T> {
        let mut candidates: Vec<T> = candidates.into_iter().collect();
        (!candidates.is_empty()).then(|| candidates.swap_remove(self.below(candidates.len() as u64) as usize))
    }

    pub fn shuffled<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (1..items.len()).for_each(|last| items.swap(last, self.within(0..=last as u64) as usize));
        items
    }

    /// An integer or float type, the common ones more often.
    pub fn number_type(&self) -> Type {
        match self.below(10) {
            0..3 => self.pick(&[Type::I32, Type::U32, Type::I64, Type::U64]),
            3..7 => self.pick(&Type::INTEGERS),
            7 => self.pick(&[Type::F32, Type::F64]),
            8 => self.pick(&Type::FLOATS),
            _ => self.pick(&[Type::I8, Type::U8, Type::I16, Type::U16]),
        }
    }

    /// A constant of a number type or `bool`.
    pub fn constant(&self, ty: &Type) -> Constant {
        let any = u128::from(self.bits()) << 64 | u128::from(self.bits());
        constant(ty, if ty.is_float() { self.float_bits(ty, any) } else { self.integer_bits(width(ty), any) })
    }

    fn integer_bits(&self, width: u32, any: u128) -> u128 {
        let near = |center: u128| center.wrapping_add(self.below(3).into()).wrapping_sub(1);
        match self.below(12) {
            0..3 => self.below(12).into(),
            3 => near(0),
            4 => near(1 << (width - 1)),
            5 => near(1 << self.below(width.into())),
            6 => near(1 << self.below(width.into())).wrapping_neg(),
            7 => near(self.pick(&[width.into(), 1 << 7, 1 << 16, 1 << 31, 1 << 32, 1 << 63, 1 << 64])),
            8 => u128::from(self.below(300)).wrapping_neg(),
            9 => any >> self.below(128),
            _ => any,
        }
    }

    fn float_bits(&self, ty: &Type, any: u128) -> u128 {
        let fraction = (1 << fraction_bits(ty)) - 1;
        let infinity = power_of_two(ty, 1 << 20);
        let magnitude = match self.below(16) {
            0 => self.pick(&[0, 1, fraction, fraction + 1, infinity - 1]),
            1 => self.pick(&[0, infinity]),
            2 => infinity | self.pick(&[1, fraction, fraction / 2 + 1, any & fraction | 1]),
            3 | 4 => power_of_two(ty, self.pick(&[0, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128])) + any % 3 - 1,
            5..9 => power_of_two(ty, self.below(8) as i32 - 2) | (any % 8) << (fraction_bits(ty) - 3),
            9..14 => power_of_two(ty, self.below(24) as i32 - 10) | any & fraction,
            _ => any,
        };
        magnitude | u128::from(self.percent(35)) << (width(ty) - 1)
    }
}

/// The width of a number type or `bool`.
pub fn width(ty: &Type) -> u32 {
    ty.bits().expect("a number type")
}

/// The low bits as a number or `bool`.
pub fn constant(ty: &Type, bits: u128) -> Constant {
    Constant::from_bits(ty.clone(), bits).expect("a number type")
}

/// The float nearest to a power of two that is not subnormal.
pub fn power_of_two(ty: &Type, exponent: i32) -> u128 {
    // Only an `f80` stores its leading digit.
    let stored = u32::from(*ty == Type::F80);
    let infinite = (1 << (width(ty) - fraction_bits(ty) - stored - 1)) - 1;
    (((infinite / 2 + exponent).min(infinite) as u128) << stored | u128::from(stored)) << fraction_bits(ty)
}

fn fraction_bits(ty: &Type) -> u32 {
    match ty {
        Type::F16 => 10,
        Type::F32 => 23,
        Type::F80 => 63,
        _ => 52,
    }
}
