//! What an instruction means to the steps that follow Cranelift's code generator.
//!
//! A *detour* is a stretch of one block that holds two ways: the usual one, which tests may leave, and the cold one that
//! then takes over. To Cranelift it is straight code, with no blocks or edges to pay for. In this order, it has:
//!
//! 1. the [`Role::Exit`]s, and after the first of them any [`Role::Usual`] loads and stores;
//! 2. one or more [`Role::Call`]s, each after its [`Role::Operand`]s;
//! 3. the [`Role::Result`]s.
//!
//! Pure instructions may stand anywhere. If the cold way comes back, then nothing but the results may carry a value that
//! the usual way loaded. Cranelift's optimiser must never see a detour.

use cranelift_codegen::ir::{MemFlagsData, TrapCode};

/// A trap code tells which. Cranelift keeps none for the frame, so those of the cold way are told by [`NOWHERE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A `trapnz` that leaves the usual way.
    Exit,
    /// A load or store that only the usual way makes.
    Usual,
    /// A store of a word: the next operand for the cold way's call.
    Operand,
    /// A store of four bytes: the number of a reference to what that calls, which must preserve all registers.
    Call,
    /// An exchange of what the usual way gives. The cold way gives the next result in the context instead.
    Result,
    /// What only the cold way needs, apart from those three. Only the machine's steps give this role.
    Cold,
    /// A store of one byte, which marks its block as cold.
    Rare,
    /// A `uload8` whose result is unused, as a prefetch. Cranelift has no instruction for that.
    Hint,
    /// Any other instruction that Cranelift takes to be able to trap. Its access is kept, with its width and in its order.
    Volatile,
}

const CODED: [Role; 3] = [Role::Exit, Role::Usual, Role::Hint];

/// The offset from a stack slot at which the cold way stores and exchanges. Nothing real lies below the stack pointer.
pub const NOWHERE: i32 = i32::MIN;

/// The code of every other trap instruction; its mark gives the reason.
pub const TRAP: TrapCode = Role::Volatile.code();

impl Role {
    pub const fn code(self) -> TrapCode {
        TrapCode::unwrap_user(self as u8 + 1)
    }

    pub fn of(code: TrapCode) -> Self {
        CODED.into_iter().find(|role| role.code() == code).unwrap_or(Role::Volatile)
    }

    /// For a load or store.
    pub fn flags(self) -> MemFlagsData {
        MemFlagsData::new().with_trap_code(Some(self.code()))
    }

    /// Whether it belongs to the cold way.
    pub fn is_cold(self) -> bool {
        matches!(self, Role::Operand | Role::Call | Role::Result | Role::Cold)
    }
}
