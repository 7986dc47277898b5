//! The general registers, and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// By its number in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = 16;
    pub const RAX: Register = Register(0);
    pub const RCX: Register = Register(1);
    pub const RDX: Register = Register(2);
    pub const RBX: Register = Register(3);
    pub const RSP: Register = Register(4);
    pub const RBP: Register = Register(5);
    /// Cranelift's pinned register.
    pub const CONTEXT: Register = Register(15);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// General registers, and the flags as one more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(u32);

impl Registers {
    pub const NONE: Registers = Registers(0);
    pub const FLAGS: Registers = Registers(1 << Register::COUNT);
    pub const GENERAL: Registers = Registers((1 << Register::COUNT) - 1);
    pub const ALL: Registers = Registers(Self::GENERAL.0 | Self::FLAGS.0);
    /// Signal handlers, profilers and traps may look at these at any time.
    pub const RESERVED: Registers = Self::of(&[4, 5, 15]);
    /// What a call may change, unless it preserves all.
    pub const SCRATCH: Registers = Self::of(&[0, 1, 2, 6, 7, 8, 9, 10, 11]);
    /// Where Cranelift's `system_v` and `tail` conventions have their results.
    pub const RESULTS: Registers = Self::of(&[0, 1, 2]);

    pub const fn of(numbers: &[u8]) -> Self {
        match numbers {
            [] => Self::NONE,
            [first, rest @ ..] => Registers(1 << *first | Self::of(rest).0),
        }
    }

    /// Where they have so many words of arguments.
    pub fn arguments(words: usize) -> Self {
        Self::of(&[7, 6, 2, 1, 8, 9][..words.min(6)])
    }

    pub fn meets(self, other: impl Into<Self>) -> bool {
        self.0 & other.into().0 != 0
    }

    /// Each register has the bit with its number, and the flags the next.
    pub fn bits(self) -> u32 {
        self.0
    }

    pub fn from_bits(bits: u32) -> Self {
        Registers(bits)
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// Without the flags.
    pub fn iter(self) -> impl Iterator<Item = Register> {
        let mut rest = self.0 & Self::GENERAL.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Register(rest.trailing_zeros() as u8))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }
}

impl From<Register> for Registers {
    fn from(register: Register) -> Self {
        Registers(1 << register.0)
    }
}

impl From<Option<Register>> for Registers {
    fn from(register: Option<Register>) -> Self {
        register.map_or(Self::NONE, Self::from)
    }
}

impl<T: Into<Registers>> BitOr<T> for Registers {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Registers(self.0 | other.into().0)
    }
}

impl<T: Into<Registers>> BitOrAssign<T> for Registers {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<Registers>> Sub<T> for Registers {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        Registers(self.0 & !other.into().0)
    }
}

impl BitAnd for Registers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Registers(self.0 & other.0)
    }
}
