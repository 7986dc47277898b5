//! Where the values are at one point, and the steps that change that.

use cranelift_codegen::entity::packed_option::ReservedValue;

use super::super::register::{Register, Registers};
use super::code::{Time, Value};

/// A value that lives and has no register is in the word of its web, unless it can be made anew.
#[derive(Clone, Copy)]
pub struct State {
    values: [Value; Register::COUNT],
    pub next: [Time; Register::COUNT],
    pub occupied: Registers,
    /// Those whose value need not be stored before they are taken.
    pub stored: Registers,
}

impl State {
    pub fn new() -> Self {
        let (values, next) = ([Value::reserved_value(); _], [0; _]);
        State { values, next, occupied: Registers::NONE, stored: Registers::NONE }
    }

    /// For a register that is occupied.
    pub fn value(&self, register: Register) -> Value {
        self.values[register.index()]
    }

    pub fn holders(&self, value: Value) -> Registers {
        Registers::from_bits(
            self.values.iter().enumerate().fold(0, |all, (at, &it)| all | u32::from(it == value) << at),
        )
    }

    pub fn find(&self, value: Value) -> Option<Register> {
        self.holders(value).iter().next()
    }

    pub fn is_stored(&self, value: Value) -> bool {
        (self.holders(value) - self.stored) == Registers::NONE
    }

    pub fn set(&mut self, register: Register, value: Value, next: Time, is_stored: bool) {
        (self.values[register.index()], self.next[register.index()]) = (value, next);
        self.occupied |= register;
        self.stored = (self.stored - register) | is_stored.then_some(register);
    }

    /// Gives a register what another holds.
    pub fn copy(&mut self, to: Register, from: Register) {
        self.set(to, self.value(from), self.next[from.index()], self.stored.meets(from));
    }

    pub fn clear(&mut self, registers: impl Into<Registers>) {
        let registers = registers.into();
        (registers & self.occupied).iter().for_each(|it| self.values[it.index()] = Value::reserved_value());
        self.occupied = self.occupied - registers;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    /// The word of the web with this name.
    Slot(Value),
    /// A word that holds something for a few instructions.
    Spare(u8),
    /// A value that is made where it is needed.
    Anew(Value),
}

impl Place {
    pub fn register(self) -> Option<Register> {
        if let Place::Register(register) = self { Some(register) } else { None }
    }
}

/// Why a value is stored in the word of its web. Either all stores of one kind are made, or those of the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Definition,
    Eviction,
}

#[derive(Clone, Copy)]
pub enum Step {
    /// One of the two is a register, or a constant goes to the frame.
    Move {
        to: Place,
        from: Place,
    },
    Exchange(Register, Register),
    Store(Value, Register, Occasion),
    /// The operation at this position, with what its fields hold. A sum has its first term in the third.
    Operation(u32, [Option<Place>; 5]),
    /// The steps from here on belong to a cold way, or no longer do.
    Cold(bool),
}
