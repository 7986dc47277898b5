//! What names mean.

use crate::{Access, Constant, GlobalId, ScopedMap, ValueId};

/// Values are boxed, so that the far more common variables take little room.
pub(super) enum Binding {
    /// A variable or parameter, by its slot.
    Variable(Access),
    Constant(ValueId, Box<Constant>),
    Global(GlobalId, Box<Constant>),
}

/// The visible names, with globals at the bottom.
pub(super) type Scope<'a> = ScopedMap<&'a str, Binding>;
