//! The syntax tree that front ends hand to Whale. Names of variants and fields are those of the JSON.
//!
//! Read and write it through [`interchange`](super::interchange): the serde traits alone know nothing of
//! versions, limits or positions.
//!
//! ```
//! use ir::lower_ast::ast::{At, ExprKind, Function, Literal, Program, StmtKind, TypeKind};
//! use ir::{CallingConvention, Linkage, Target};
//!
//! let truth = ExprKind::Lit(Literal::Bool(true));
//! let main = Function {
//!     name: "main".into(),
//!     parameters: vec![],
//!     return_type: TypeKind::Bool.into(),
//!     body: vec![StmtKind::Return(Some(truth.into())).into()],
//!     convention: CallingConvention::Whale,
//!     linkage: Linkage::Internal,
//!     link_name: None,
//!     at: At::default(),
//! };
//! let program = Program { functions: vec![main], ..Program::default() };
//! let module = ir::lower_ast::lower(&program, Target::X86_64_LINUX)?;
//! assert_eq!(module.functions.len(), 1);
//! # Ok::<(), ir::lower_ast::LowerError>(())
//! ```

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::interchange::{interned, native_list, or_default, start};
pub use super::native::{AtomicOperator, Attributes, Case, Intrinsic, NamedType, Variable};
pub use super::node::{At, Node};
use crate::{CallingConvention, Linkage, Ordering};

/// Any text. Equal names of a decoded program share their storage, link names apart.
pub type Name = Arc<str>;
/// A type.
pub type Type = Node<TypeKind>;
/// An expression.
pub type Expr = Node<ExprKind>;
/// A statement.
pub type Stmt = Node<StmtKind>;

/// A whole module. What is marked "native" needs [`Self::native`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// Imports and prototypes.
    pub declarations: Vec<Declaration>,
    /// Constants; each sees those before it.
    pub globals: Vec<Global>,
    /// Definitions; each may call any other.
    pub functions: Vec<Function>,
    /// Native: structs and unions with names.
    #[serde(default, deserialize_with = "native_list", skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<NamedType>,
    /// Native: variables that last as long as the program.
    #[serde(default, deserialize_with = "native_list", skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    /// Native: at most one entry for each function.
    #[serde(default, deserialize_with = "native_list", skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Attributes>,
    /// Whether it has the `native` feature.
    #[serde(skip)]
    pub native: bool,
    /// Whether naming an array variable loads all of it, so that a copy of one without a value traps.
    /// That is the rule of formats 2 to 4; the decoder sets this for those of them that mention an array.
    #[serde(skip)]
    pub loads_whole_arrays: bool,
}

/// A function without its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    /// Its name.
    #[serde(deserialize_with = "interned")]
    pub name: Name,
    /// What it takes and returns.
    pub signature: Signature,
    /// Whether other modules see it.
    pub linkage: Linkage,
    /// Its symbol; present exactly when it is external.
    pub link_name: Option<Name>,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// A constant of the module, which has no address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Global {
    /// Its name.
    #[serde(deserialize_with = "interned")]
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// A constant expression.
    pub init: Expr,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// A function with its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// Its name.
    #[serde(deserialize_with = "interned")]
    pub name: Name,
    /// Its parameters, which can be assigned to.
    pub parameters: Vec<Member>,
    /// What it returns.
    pub return_type: Type,
    /// What it does.
    pub body: Vec<Stmt>,
    /// How it is called.
    pub convention: CallingConvention,
    /// Whether other modules see it.
    pub linkage: Linkage,
    /// Its symbol; present exactly when it is external.
    pub link_name: Option<Name>,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// A parameter of a function, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    /// Its name.
    #[serde(deserialize_with = "interned")]
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// What a function takes and returns, and how it is called.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// The types of the parameters.
    pub params: Vec<Type>,
    /// The result type.
    pub ret: Type,
    /// How it is called.
    pub convention: CallingConvention,
    /// Native: whether a `SysV64` function takes further arguments.
    pub variadic: bool,
}

/// The forms of a [`Type`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a type", deny_unknown_fields)]
pub enum TypeKind {
    /// No value.
    #[default]
    Void,
    /// A truth value.
    Bool,
    /// An integer.
    Int {
        /// 1, 8, 16, 32, 64 or 128.
        bits: u32,
        /// Whether it can be negative.
        signed: bool,
    },
    /// An IEEE float.
    Float {
        /// 16, 32 or 64; in native programs also 80.
        bits: u32,
    },
    /// A data pointer.
    Ptr(Box<Type>),
    /// A fixed number of elements.
    Array {
        /// The type of each.
        elem: Box<Type>,
        /// How many there are.
        len: u64,
    },
    /// A function pointer.
    FnPtr(Box<Signature>),
    /// A type known only by name, which cannot be lowered.
    #[serde(deserialize_with = "interned")]
    Opaque(Name),
    /// Fields laid out as in C.
    Struct {
        /// Scalars, or in native programs anything, with distinct names.
        fields: Vec<Member>,
    },
    /// Native: one of [`Program::types`].
    #[serde(deserialize_with = "interned")]
    Named(Name),
}

/// A constant, spelled out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a literal", deny_unknown_fields)]
pub enum Literal {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int {
        /// 1, 8, 16, 32, 64 or 128.
        bits: u32,
        /// Whether it can be negative.
        signed: bool,
        /// Decimal digits, after a `-` if negative.
        #[serde(deserialize_with = "interned")]
        value: Name,
    },
    /// A float.
    Float {
        /// 16, 32 or 64; in native programs also 80.
        bits: u32,
        /// Its bit pattern: `0x` and one hex digit for each four bits.
        #[serde(deserialize_with = "interned")]
        value: Name,
    },
}

/// The forms of an [`Expr`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "an expression", deny_unknown_fields)]
pub enum ExprKind {
    /// A variable, parameter or constant.
    #[serde(deserialize_with = "interned")]
    Var(Name),
    /// A literal.
    Lit(Literal),
    /// Arithmetic or logic.
    Binary {
        /// Evaluated first.
        left: Box<Expr>,
        /// The operator.
        op: BinaryOperator,
        /// Has the type of `left`.
        right: Box<Expr>,
    },
    /// A comparison, which gives a `bool`.
    Cmp {
        /// Evaluated first.
        left: Box<Expr>,
        /// The operator.
        op: Comparison,
        /// Has the type of `left`.
        right: Box<Expr>,
    },
    /// A pointer to a function.
    #[serde(deserialize_with = "interned")]
    FunctionRef(Name),
    /// A function pointer that traps when called.
    NullFunction(Box<Signature>),
    /// A call.
    Call {
        /// Evaluated first.
        callee: Callee,
        /// Evaluated from left to right.
        args: Vec<Expr>,
    },
    /// An integer with each bit flipped.
    BitNot(Box<Expr>),
    /// An expression and its place in the source program.
    Located {
        /// The place.
        annotation: Box<Annotation>,
        /// The expression.
        expression: Box<Expr>,
    },
    /// A number with the other sign.
    Neg(Box<Expr>),
    /// An integer as another integer type; in native programs, any scalar as another.
    Cast {
        /// What is converted.
        value: Box<Expr>,
        /// The new type.
        ty: Box<Type>,
        /// What becomes of a number that does not fit.
        kind: CastKind,
    },
    /// A struct literal.
    Struct {
        /// The struct type.
        ty: Box<Type>,
        /// One for each field, in any order.
        fields: Vec<FieldValue>,
    },
    /// An array literal.
    Array {
        /// The array type.
        ty: Box<Type>,
        /// One scalar for each element.
        elements: Vec<Expr>,
    },
    /// A field of a struct; a place.
    Field {
        /// The struct.
        base: Box<Expr>,
        /// The type of `base`, which names the fields.
        layout: Box<Type>,
        /// The field.
        #[serde(deserialize_with = "interned")]
        name: Name,
    },
    /// An element of an array, checked against its length; a place.
    Index {
        /// The array.
        base: Box<Expr>,
        /// Any integer.
        index: Box<Expr>,
    },
    /// A pointer moved by whole pointees.
    PointerOffset {
        /// The pointer.
        base: Box<Expr>,
        /// Any integer.
        index: Box<Expr>,
    },
    /// A pointer to a place.
    AddressOf(Box<Expr>),
    /// What a pointer points to; a place.
    Deref(Box<Expr>),
    /// A read through a pointer to a scalar, which is never optimised away.
    VolatileLoad(Box<Expr>),
    /// Native: the null pointer of a pointer type.
    Null(Box<Type>),
    /// Native: a pointer to read-only UTF-8, with a closing zero.
    #[serde(deserialize_with = "interned")]
    Text(Name),
    /// Native: the same for any bytes, given as pairs of hex digits.
    #[serde(deserialize_with = "interned")]
    Bytes(Name),
    /// Native: the size of a type, as a `u64`.
    SizeOf(Box<Type>),
    /// Native: the opposite of a `bool`.
    Not(Box<Expr>),
    /// Native: one of two values, of which only that one is evaluated.
    Conditional {
        /// A `bool`.
        cond: Box<Expr>,
        /// The value if it is true.
        then: Box<Expr>,
        /// The value if it is false.
        #[serde(rename = "else")]
        otherwise: Box<Expr>,
    },
    /// Native: an operation that is written like a call.
    Intrinsic {
        /// Which.
        name: Intrinsic,
        /// Evaluated from left to right.
        args: Vec<Expr>,
    },
    /// Native: an atomic access, or a fence.
    Atomic {
        /// What it does.
        op: AtomicOperator,
        /// How it orders other accesses.
        ordering: Ordering,
        /// The pointer, and then the operands.
        args: Vec<Expr>,
    },
    /// Native: a call whose trap is caught.
    Try {
        /// A `Call`. A trap in its callee expression or its arguments is not caught.
        call: Box<Expr>,
        /// Evaluated if the call traps.
        otherwise: Box<Expr>,
    },
    /// Native: within `otherwise`, a pointer to the reason of the trap.
    TrapReason,
    /// Native: statements in a scope of their own, and then a value.
    Block {
        /// The statements.
        body: Vec<Stmt>,
        /// Sees their variables. Without it, the block is like a void call.
        value: Option<Box<Expr>>,
    },
    /// Native: like `Deref`, for a pointer that need not be aligned.
    Unaligned(Box<Expr>),
}

impl Default for ExprKind {
    fn default() -> Self {
        ExprKind::Lit(Literal::Bool(false))
    }
}

/// What a call enters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a callee")]
pub enum Callee {
    /// The function of that name.
    #[serde(deserialize_with = "interned")]
    Direct(Name),
    /// The target of a function pointer.
    Indirect(Box<Expr>),
}

/// The initialiser of one field in a struct literal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldValue {
    /// The field.
    #[serde(deserialize_with = "interned")]
    pub name: Name,
    /// Its value.
    pub value: Expr,
    /// Where it starts.
    #[serde(skip, default = "start")]
    pub at: At,
}

/// An operator on two values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a binary operator")]
pub enum BinaryOperator {
    /// `+`; integers wrap.
    Add,
    /// `-`; integers wrap.
    Sub,
    /// `*`; integers wrap.
    Mul,
    /// `&`
    BitAnd,
    /// `|`
    BitOr,
    /// `^`
    BitXor,
    /// `/`; an integer zero divisor traps.
    Div,
    /// `%`; an integer zero divisor traps.
    Rem,
    /// `<<`, by the count modulo the width.
    ShiftLeft,
    /// `>>`, by the count modulo the width; keeps the sign of a signed integer.
    ShiftRight,
    /// `&&`, which skips its right side after `false`.
    LogicalAnd,
    /// `||`, which skips its right side after `true`.
    LogicalOr,
}

/// A relation between two values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a comparison")]
pub enum Comparison {
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `<`
    Lt,
    /// `<=`
    Le,
    /// `>`
    Gt,
    /// `>=`
    Ge,
}

/// What a cast does with a number that its new type cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a kind of cast")]
pub enum CastKind {
    /// It wraps.
    Numeric,
    /// It traps.
    Checked,
    /// Native: the bits stay, and are read as another number of that width.
    Bits,
}

/// The forms of a [`Stmt`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "a statement", deny_unknown_fields)]
pub enum StmtKind {
    /// Leaves the function.
    Return(Option<Expr>),
    /// Names a constant.
    ConstDecl {
        /// Its name.
        #[serde(deserialize_with = "interned")]
        name: Name,
        /// Its type.
        ty: Type,
        /// A constant expression.
        init: Expr,
    },
    /// Makes a variable.
    VarDecl {
        /// Its name.
        #[serde(deserialize_with = "interned")]
        name: Name,
        /// Its type.
        ty: Type,
        /// Without it, reading the variable traps until it is assigned.
        init: Option<Expr>,
    },
    /// Writes to a variable or parameter.
    Assign {
        /// Its name.
        #[serde(deserialize_with = "interned")]
        name: Name,
        /// Its new value.
        value: Expr,
    },
    /// Evaluates an expression and leaves its result unused.
    ExprStmt(Expr),
    /// Runs one of two bodies.
    If {
        /// A `bool`.
        cond: Expr,
        /// Runs if it is true.
        then_body: Vec<Stmt>,
        /// Runs if it is false.
        else_body: Vec<Stmt>,
    },
    /// Repeats a body.
    While {
        /// A `bool`, tested before each turn.
        cond: Expr,
        /// Runs while it is true.
        body: Vec<Stmt>,
    },
    /// Leaves the innermost loop.
    #[default]
    Break,
    /// Starts the next turn of the innermost loop.
    Continue,
    /// A statement and its place in the source program.
    Located {
        /// The place.
        annotation: Box<Annotation>,
        /// The statement.
        statement: Box<Stmt>,
    },
    /// Writes to a place.
    Store {
        /// Evaluated first.
        place: Expr,
        /// Its new value.
        value: Expr,
    },
    /// A write through a pointer to a scalar, which is never optimised away.
    VolatileStore {
        /// Evaluated first.
        pointer: Expr,
        /// The pointee's new value.
        value: Expr,
    },
    /// Native: runs one of several bodies. None falls through to the next.
    Switch {
        /// An integer.
        value: Expr,
        /// The bodies for particular values.
        cases: Vec<Case>,
        /// Runs for any other.
        #[serde(default, deserialize_with = "or_default")]
        default: Vec<Stmt>,
    },
    /// Native: traps for this reason.
    #[serde(deserialize_with = "interned")]
    Trap(Name),
    /// Native: returns the result of a call that takes the running one's place.
    TailCall {
        /// Evaluated first.
        callee: Callee,
        /// Evaluated from left to right.
        args: Vec<Expr>,
    },
    /// Native: names this place in the function, and a `While` that comes next.
    #[serde(deserialize_with = "interned")]
    Label(Name),
    /// Native: goes to a label.
    #[serde(deserialize_with = "interned")]
    Goto(Name),
    /// Native: leaves the loop of that label.
    #[serde(deserialize_with = "interned")]
    BreakLoop(Name),
    /// Native: starts the next turn of the loop of that label.
    #[serde(deserialize_with = "interned")]
    ContinueLoop(Name),
}

/// A node of the source program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Annotation {
    /// A number that no other annotation of the program has.
    pub id: u64,
    /// Its text, if it has any.
    pub source: Option<SourceSpan>,
}

/// A stretch of a source file. Coordinates start at 1 and count Unicode scalars.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSpan {
    /// The file's path.
    #[serde(deserialize_with = "interned")]
    pub file: Name,
    /// The line of the first character.
    pub line: u32,
    /// The column of the first character.
    pub column: u32,
    /// The line just past the last character.
    pub end_line: u32,
    /// The column just past the last character.
    pub end_column: u32,
}
