//! Why a program has no IR.

use std::fmt;

use crate::fold::FoldError;
use crate::lower_ast::Malformed;
use crate::lower_ast::ast::{Annotation, CastKind, Name};
use crate::lower_ast::wording::{Quoted, hint, shortened};
use crate::{BuildError, ConstOp, Position, Type};

/// The first fault of a program. It prints as its origin, its cause, and its place in the JSON.
///
/// [`path_at`](crate::lower_ast::interchange::path_at) finds the JSON path of the position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LowerError {
    /// The cause, which prints as one line.
    pub kind: LowerErrorKind,
    /// Where the node at fault starts in the JSON; line 0 if it was built in Rust.
    pub position: Position,
    /// The annotation of the innermost `Located` around that node.
    pub origin: Option<Box<Annotation>>,
}

/// The cause of a [`LowerError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum LowerErrorKind {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("integer literal {} is out of range for {ty}", Quoted(digits))]
    InvalidLiteral { digits: Name, ty: Type },

    #[error("duplicate function {}", Quoted(.0))]
    DuplicateFunction(Name),
    #[error("duplicate parameter {}", Quoted(.0))]
    DuplicateParameter(Name),
    #[error("duplicate global {}", Quoted(.0))]
    DuplicateGlobal(Name),
    #[error("duplicate field {}", Quoted(.0))]
    DuplicateField(Name),
    #[error("duplicate type {}", Quoted(.0))]
    DuplicateType(Name),
    #[error("duplicate label {}", Quoted(.0))]
    DuplicateLabel(Name),
    #[error("duplicate case {}", Quoted(.0))]
    DuplicateCase(Name),
    #[error("function {} has attributes already", Quoted(.0))]
    DuplicateAttributes(Name),
    #[error("{0} needs the `native` feature")]
    NeedsNative(&'static str),
    #[error("function {} was declared with another signature, linkage or link name", Quoted(.0))]
    ConflictingDeclaration(Name),
    #[error("two functions have the link name {}", Quoted(.0))]
    LinkNameCollision(Name),
    #[error("internal function {} is declared but has no body", Quoted(.0))]
    MissingDefinition(Name),

    #[error("unknown variable {}{}", Quoted(name), hint(suggestion))]
    UnknownVariable { name: Name, suggestion: Option<Name> },
    #[error("unknown function {}{}", Quoted(name), hint(suggestion))]
    UnknownFunction { name: Name, suggestion: Option<Name> },
    #[error("unknown field {}{}", Quoted(name), hint(suggestion))]
    UnknownField { name: Name, suggestion: Option<Name> },

    #[error("unknown type {}{}", Quoted(name), hint(suggestion))]
    UnknownType { name: Name, suggestion: Option<Name> },
    #[error("unknown label {}{}", Quoted(name), hint(suggestion))]
    UnknownLabel { name: Name, suggestion: Option<Name> },
    #[error("label {} lies in a `Block`, which cannot be entered from outside", Quoted(.0))]
    JumpIntoBlock(Name),
    #[error("no loop around this statement has the label {}", Quoted(.0))]
    NoSuchLoop(Name),
    #[error("type {} holds itself; let it point to itself instead", Quoted(.0))]
    RecursiveType(Name),
    #[error("a union cannot be packed")]
    PackedUnion,
    #[error("the literal of a union gives exactly one field")]
    UnionLiteral,
    #[error("an imported variable has no `init`")]
    ImportWithInitialiser,
    #[error(
        "not a constant initialiser: only constant expressions, literals of aggregates and fixed addresses are allowed"
    )]
    NonConstInitialiser,
    #[error("a cast of kind `{kind:?}` cannot convert {} to {}", shortened(from), shortened(to))]
    InvalidCast { kind: CastKind, from: Type, to: Type },
    #[error("the `call` of a `Try` must be a `Call`")]
    TryWithoutCall,
    #[error("`TrapReason` outside the `otherwise` of a `Try`")]
    ReasonOutsideTry,
    #[error("an expression without a value is used as one")]
    NoValue,
    #[error("unsupported opaque type {}", Quoted(.0))]
    OpaqueType(Name),
    #[error("type {} has no layout: it is or holds void, or its size exceeds 64 bits", shortened(.0))]
    NoLayout(Type),
    #[error("cannot step over elements of the zero-sized type {}", shortened(.0))]
    ZeroSizedStep(Type),
    #[error("a field needs a name that is not empty")]
    UnnamedField,
    #[error("variadic signatures are not supported without the `native` feature")]
    Variadic,
    #[error(
        "a SysV64 function cannot take or return an array or struct by value without the `native` feature"
    )]
    AggregateInSysV64,

    #[error("type mismatch in {role}: expected {}, found {}", shortened(expected), shortened(found))]
    TypeMismatch { role: &'static str, expected: Type, found: Type },
    #[error("type mismatch: the operands of `{op:?}` are {} and {}", shortened(left), shortened(right))]
    OperandMismatch { op: ConstOp, left: Type, right: Type },
    #[error("`{op:?}` does not take operands of type {}", shortened(ty))]
    UnsupportedOperand { op: ConstOp, ty: Type },
    #[error("{role} must be {needed}, found {}", shortened(found))]
    WrongKindOfType { role: &'static str, needed: &'static str, found: Type },
    #[error("wrong argument count: the callee takes {expected}, the call passes {found}")]
    ArgumentCount { expected: usize, found: usize },
    #[error("the array type has {expected} elements, but its literal has {found}")]
    ElementCount { expected: u64, found: usize },
    #[error("the struct literal lacks field {}", Quoted(.0))]
    MissingField(Name),

    #[error("constant {} cannot be assigned to, and has no address", Quoted(.0))]
    AssignToConst(Name),
    #[error("unknown variable {}: the global of that name is a constant, and has no address", Quoted(.0))]
    AssignToGlobal(Name),
    #[error("expected a place: a `Var`, `Deref`, `Field` or `Index`")]
    NotAPlace,
    #[error("not a constant expression: only literals, constants and operators are allowed")]
    NonConstExpr,
    #[error(transparent)]
    ConstantEvaluation(FoldError),
    #[error("a void call is used as a value")]
    VoidCallUsedAsValue,
    #[error("a void function cannot return a value")]
    ValueReturnedFromVoid,
    #[error("`Return` needs a value of type {}", shortened(.0))]
    MissingReturnValue(Type),
    #[error("`Break` outside a loop")]
    BreakOutsideLoop,
    #[error("`Continue` outside a loop")]
    ContinueOutsideLoop,
    /// Any other rule of the IR, such as those on link names.
    #[error("{}", shortened(.0))]
    InvalidIr(Box<BuildError>),
}

impl From<BuildError> for LowerErrorKind {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::ConflictingDeclaration(name) => Self::ConflictingDeclaration(name.into()),
            BuildError::DuplicateLinkName(name) => Self::LinkNameCollision(name.into()),
            BuildError::NoLayout(ty) => Self::NoLayout(ty),
            other => Self::InvalidIr(Box::new(other)),
        }
    }
}

impl LowerError {
    /// The origin and the cause on one line, for callers that show the place in the JSON themselves.
    pub fn message(&self) -> String {
        match self.origin.as_deref() {
            Some(Annotation { id, source: Some(span) }) => {
                let file = shortened(&span.file);
                format!("{file}:{}:{}: original @n{id}: {}", span.line, span.column, self.kind)
            }
            Some(Annotation { id, source: None }) => format!("original @n{id}: {}", self.kind),
            None => self.kind.to_string(),
        }
    }
}

impl fmt::Display for LowerError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.position {
            Position { line: 0, .. } => out.write_str(&self.message()),
            Position { line, column } => write!(out, "{} (line {line}, column {column})", self.message()),
        }
    }
}

impl std::error::Error for LowerError {}

/// Errors are boxed on their way up, so that results stay small where nothing fails.
pub(super) type Fallible<T> = Result<T, Box<LowerError>>;
