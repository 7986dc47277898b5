//! The parts that only the `native` feature has, and which variants of the recursive nodes belong to it.

use serde::{Deserialize, Serialize};

use super::ast::{At, CastKind, Expr, ExprKind, Literal, Member, Name, Stmt, StmtKind, Type, TypeKind};
use super::interchange::{interned, or_default, start};
use crate::{Inlining, Linkage, Linking};

/// A struct or union that has a name, and so may point to itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedType {
    /// Its name.
    #[serde(deserialize_with = "interned")]
    pub name: Name,
    /// Of any type, with distinct names.
    pub fields: Vec<Member>,
    /// Whether all fields lie at offset 0.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub union: bool,
    /// The alignment of a struct that has no padding between its fields.
    #[serde(skip_serializing_if = "is_default")]
    pub packed: Option<u32>,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// A variable that lasts as long as the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    /// Its name, which no global has.
    #[serde(deserialize_with = "interned")]
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// A constant initialiser; without it, zeros.
    #[serde(skip_serializing_if = "is_default")]
    pub init: Option<Expr>,
    /// Whether writing to it traps.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub readonly: bool,
    /// Whether each thread has a copy of its own.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub thread_local: bool,
    /// Whether it is defined elsewhere, under its link name.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub imported: bool,
    /// An alignment beyond that of its type.
    #[serde(skip_serializing_if = "is_default")]
    pub align: Option<u32>,
    /// The symbol under which other modules see it.
    #[serde(skip_serializing_if = "is_default")]
    pub link_name: Option<Name>,
    /// How it is linked.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub linking: Linking,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

impl Variable {
    pub(super) fn linkage(&self) -> Linkage {
        if self.link_name.is_some() { Linkage::External } else { Linkage::Internal }
    }
}

/// What is said of a function beyond its signature. Each field is that of [`crate::Function`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attributes {
    /// The function's name.
    #[serde(deserialize_with = "interned")]
    pub function: Name,
    /// Advice on its calls.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub inlining: Inlining,
    /// Whether its loads read bytes without a value as zeros.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub zero_unset: bool,
    /// Whether its float operations follow the thread's floating-point environment.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub fenv_access: bool,
    /// How it is linked and loaded.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub linking: Linking,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// One arm of a `Switch`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// In decimal digits; no other case has any of them.
    pub values: Vec<Name>,
    /// What runs for them.
    pub body: Vec<Stmt>,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// An operation that is written like a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "an intrinsic", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the manual has their table")]
pub enum Intrinsic {
    Popcount,
    Clz,
    Ctz,
    Bswap,
    Rotl,
    Rotr,
    Min,
    Max,
    Abs,
    Sqrt,
    Fma,
    Floor,
    Ceil,
    Trunc,
    Nearest,
    Copysign,
    AddOverflows,
    SubOverflows,
    MulOverflows,
    Alloca,
    LifetimeEnd,
    Uninit,
    Settle,
    Move,
    Offset,
    Address,
    SameAddress,
    Ptrdiff,
    VaStart,
    FrameAddress,
    ReturnAddress,
    Prefetch,
}

/// What an `Atomic` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "an atomic operation")]
#[allow(missing_docs, reason = "the manual has their table")]
pub enum AtomicOperator {
    Load,
    Store,
    Exchange,
    Add,
    Sub,
    And,
    Or,
    Xor,
    Nand,
    CompareExchange,
    Fence,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The content of a node.
pub(super) trait Native {
    /// What messages call it, if only the feature has it.
    fn native_label(&self) -> Option<&'static str>;
}

const EXTENDED: &str = "a float of 80 bits";

impl Native for TypeKind {
    fn native_label(&self) -> Option<&'static str> {
        use TypeKind::*;
        match self {
            Named(_) => Some("`Named`"),
            Float { bits: 80 } => Some(EXTENDED),
            Void
            | Bool
            | Int { .. }
            | Float { .. }
            | Ptr(_)
            | Array { .. }
            | FnPtr(_)
            | Opaque(_)
            | Struct { .. } => None,
        }
    }
}

impl Native for ExprKind {
    #[inline]
    fn native_label(&self) -> Option<&'static str> {
        use ExprKind::*;
        Some(match self {
            Lit(Literal::Float { bits: 80, .. }) => EXTENDED,
            Cast { kind: CastKind::Bits, .. } => "`Bits`",
            Null(_) => "`Null`",
            Text(_) => "`Text`",
            Bytes(_) => "`Bytes`",
            SizeOf(_) => "`SizeOf`",
            Not(_) => "`Not`",
            Conditional { .. } => "`Conditional`",
            Intrinsic { .. } => "`Intrinsic`",
            Atomic { .. } => "`Atomic`",
            Try { .. } => "`Try`",
            TrapReason => "`TrapReason`",
            Block { .. } => "`Block`",
            Unaligned(_) => "`Unaligned`",
            Var(_) | Lit(_) | Binary { .. } | Cmp { .. } | FunctionRef(_) | NullFunction(_) => return None,
            Call { .. } | BitNot(_) | Located { .. } | Neg(_) | Cast { .. } | Struct { .. } => return None,
            Array { .. } | Field { .. } | Index { .. } | PointerOffset { .. } => return None,
            AddressOf(_) | Deref(_) | VolatileLoad(_) => return None,
        })
    }
}

impl Native for StmtKind {
    #[inline]
    fn native_label(&self) -> Option<&'static str> {
        use StmtKind::*;
        Some(match self {
            Switch { .. } => "`Switch`",
            Trap(_) => "`Trap`",
            TailCall { .. } => "`TailCall`",
            Label(_) => "`Label`",
            Goto(_) => "`Goto`",
            BreakLoop(_) => "`BreakLoop`",
            ContinueLoop(_) => "`ContinueLoop`",
            Return(_) | ConstDecl { .. } | VarDecl { .. } | Assign { .. } | ExprStmt(_) => return None,
            If { .. } | While { .. } | Break | Continue | Located { .. } => return None,
            Store { .. } | VolatileStore { .. } => return None,
        })
    }
}
