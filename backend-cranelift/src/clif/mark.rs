//! The sites of checks and calls.

use cranelift_codegen::entity::entity_impl;
use cranelift_codegen::ir::SourceLoc;
use ir::Site;
use runtime::trap::Cause;

/// A [`Mark`] of one body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MarkId(u32);
entity_impl!(MarkId, "mark");

impl MarkId {
    /// The mark that an instruction's source location stands for.
    pub fn of(location: SourceLoc) -> Option<Self> {
        (!location.is_default()).then(|| MarkId(location.bits()))
    }

    /// The source location that stands for this mark.
    pub fn location(self) -> SourceLoc {
        SourceLoc::new(self.0)
    }
}

/// Where in the module, as it was given, an instruction comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark {
    /// The instruction of Whale IR.
    pub site: Site,
    /// The call through which it was inlined, which is an earlier mark.
    pub inlined_at: Option<MarkId>,
    /// Why a `trap`, `trapz` or `trapnz` with this mark traps.
    pub fault: StaticFault,
}

/// A reason for a trap that is known before the program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StaticFault {
    /// The runtime finds the reason, or there is no trap.
    None,
    /// A cause without details. The text of [`Cause::Explicit`] is that of the instruction at the site.
    Cause(Cause),
    /// A read of a local that lives in registers and has no value.
    Unset {
        /// The first byte that was read.
        offset: u32,
        /// The local's size.
        size: u32,
        /// Its `alloca`.
        local: Site,
    },
}
