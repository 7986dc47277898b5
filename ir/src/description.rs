//! What debuggers are told of a source program beyond its IR.
//!
//! None of this affects what a module means, and text IR does not hold it. The verifier does not look at it:
//! an id that names nothing stands for `void`.

use crate::{FunctionId, SourceTypeId, StorageId, Table, Type};

/// The source's own names and types for the parts of a module. A part without any is shown with its IR type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Descriptions {
    /// The types, which may refer to each other in any order.
    pub types: Table<SourceTypeId, SourceType>,
    /// Functions, with the types of their results.
    pub functions: Vec<(FunctionId, Description)>,
    /// Variables in storage. If any is listed, debuggers see no others.
    pub storage: Vec<(StorageId, Description)>,
}

/// A function or variable as its source declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// Its name, which need not be unique.
    pub name: String,
    /// Its type, or that of its result.
    pub ty: SourceTypeId,
    /// The function inside which a variable is declared.
    pub owner: Option<FunctionId>,
}

/// A type of the source language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceType {
    /// An IR type, under its own name.
    Plain(Type),
    /// A number, character or truth value.
    Scalar {
        /// What the source calls it.
        name: String,
        /// In bytes.
        size: u32,
        /// What its bits mean.
        kind: ScalarKind,
    },
    /// An integer some of whose values have names.
    Enum {
        /// Its tag.
        name: Option<String>,
        /// The integer type.
        underlying: SourceTypeId,
        /// In bytes; at most 8.
        size: u32,
        /// The names and their values.
        values: Vec<(String, i128)>,
    },
    /// A pointer to data or to a [`SourceType::Function`].
    Pointer(SourceTypeId),
    /// A type that cannot be assigned.
    Const(SourceTypeId),
    /// A type whose accesses are volatile.
    Volatile(SourceTypeId),
    /// An element type, and the length if it is known.
    Array(SourceTypeId, Option<u64>),
    /// A struct or union.
    Record {
        /// Its tag.
        name: Option<String>,
        /// Whether the members overlap.
        is_union: bool,
        /// In bytes; absent if the members are not known.
        size: Option<u64>,
        /// In the order of the source.
        members: Vec<SourceMember>,
    },
    /// What a function pointer points to.
    Function {
        /// The type of the result.
        result: SourceTypeId,
        /// The types of the fixed parameters.
        parameters: Vec<SourceTypeId>,
        /// Whether more arguments may follow.
        is_variadic: bool,
    },
}

/// What the bits of a [`SourceType::Scalar`] mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarKind {
    /// False or true.
    Bool,
    /// A signed integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// A character that is a signed integer.
    SignedChar,
    /// A character that is an unsigned integer.
    UnsignedChar,
    /// A binary float.
    Float,
}

/// A member of a [`SourceType::Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceMember {
    /// Absent for a record whose own members count as those of the outer one.
    pub name: Option<String>,
    /// Its type.
    pub ty: SourceTypeId,
    /// Its first byte.
    pub offset: u64,
    /// For a bit-field, the bits that it takes, counted from the lowest of that byte.
    pub bits: Option<std::ops::Range<u8>>,
}
