//! The checker's data type: names are resolved, every expression has a type, and conversions are explicit.

use std::collections::BTreeMap;
use std::sync::Arc;

use ir::{Ordering, Table};

use super::types::{Bits, Member, Type, Types};
use crate::Pos;

use crate::scalar::{BinaryOperator, Constant, UnaryOperator};

ir::ids! {
    ObjectId,
    ExprId,
    BlockId,
    LabelId,
}

/// A unit whose names and types are checked.
#[derive(Debug, Default)]
pub struct Checked {
    pub(crate) types: Types,
    /// The spellings of the members of records.
    pub(crate) names: crate::lex::Names,
    pub(crate) objects: Table<ObjectId, Object>,
    pub(crate) exprs: Table<ExprId, Expr>,
    pub(crate) blocks: Table<BlockId, Vec<Statement>>,
    /// Whether functions round as the program says when it runs.
    pub(crate) fenv_access: bool,
}

/// A variable, function or literal. All declarations of one thing share an object.
#[derive(Debug)]
pub(crate) struct Object {
    /// Absent if the checker made it.
    pub name: Option<Arc<str>>,
    pub ty: Type,
    pub pos: Pos,
    pub storage: Storage,
    pub is_thread_local: bool,
    /// What the declarations ask for, or 1.
    pub align: u32,
    /// From an `asm` label.
    pub symbol: Option<Arc<str>>,
    pub definition: Definition,
    /// Whether the definition is an inline one, which other units do not see.
    pub is_inline_only: bool,
    /// Whether an `inline` declaration under gnu89's rules has settled that.
    pub is_gnu_inline: bool,
    pub attributes: super::symbol::SymbolAttributes,
    /// What those come to at the end of the unit. It has no aliases: they are objects of their own.
    pub linking: ir::Linking,
    /// Whether it is a function that is declared not to return.
    pub never_returns: bool,
    /// Whether it is a function that reads unset bytes as zeros.
    pub zero_unset: bool,
    /// The strongest advice that a declaration of the function gives.
    pub inlining: ir::Inlining,
    /// A feature that Whale lacks and that any use would need.
    pub unsupported: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Automatic,
    Register,
    /// A `static` in a block, or a compound literal outside one.
    Unlinked,
    StringLiteral,
    Internal,
    External,
}

impl Storage {
    pub fn is_static(self) -> bool {
        !matches!(self, Storage::Automatic | Storage::Register)
    }

    pub fn has_linkage(self) -> bool {
        matches!(self, Storage::Internal | Storage::External)
    }
}

#[derive(Debug)]
pub(crate) enum Definition {
    Absent,
    /// Known only from a call, so any declaration may follow.
    Implicit,
    Tentative,
    Data(Box<Image>),
    Function(Box<Function>),
    /// A further name for an object that is no alias.
    Alias(ObjectId),
}

/// What static storage holds at first.
#[derive(Debug, Default)]
pub(crate) struct Image {
    /// More than that of the type, if a flexible array member has elements.
    pub size: u64,
    /// The rest is zero.
    pub bytes: Vec<u8>,
    /// By offset: an object and an offset into it.
    pub addresses: BTreeMap<u64, (ObjectId, i64)>,
}

#[derive(Debug)]
pub(crate) struct Function {
    /// The type that calls enter it by.
    pub ty: Type,
    pub parameters: Vec<ObjectId>,
    pub body: BlockId,
    pub labels: Table<LabelId, Label>,
    /// Where its expressions lie among those of the unit.
    pub expressions: std::ops::Range<usize>,
    pub end: Pos,
}

/// The target of a `goto`, `case`, `break` or `continue`.
#[derive(Debug)]
pub(crate) struct Label {
    pub name: Option<Arc<str>>,
    /// Where it is first mentioned.
    pub pos: Pos,
    /// How many variable-length arrays and `Cleanup`s are in scope; absent until it is defined.
    pub cleanups: Option<usize>,
    pub is_address_taken: bool,
}

pub(crate) type Statement = crate::parse::ast::Statement<StatementKind>;

#[derive(Debug)]
pub(crate) enum StatementKind {
    Expr(ExprId),
    Declare(ObjectId, Option<Initializer>),
    /// Declares a variable-length array of that many bytes.
    Allocate(ObjectId, ExprId),
    /// A call that runs when the enclosing block is left.
    Cleanup(ExprId),
    Block(BlockId),
    If(ExprId, BlockId, Option<BlockId>),
    Loop(Loop),
    Switch(Box<Switch>),
    Label(LabelId),
    Goto(LabelId),
    /// Goes to the label with that number.
    ComputedGoto(ExprId),
    Return(Option<ExprId>),
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub condition: Option<ExprId>,
    pub tests_first: bool,
    pub step: Option<ExprId>,
    pub body: BlockId,
    pub next: LabelId,
    pub end: LabelId,
}

#[derive(Debug)]
pub(crate) struct Switch {
    pub value: ExprId,
    /// The first and last value of each, in ascending order.
    pub cases: Vec<(Constant, Constant, LabelId)>,
    pub default: LabelId,
    pub body: BlockId,
    pub end: LabelId,
}

/// The writes that give an object its value, in order; a later one may override an earlier one.
#[derive(Debug, Default)]
pub(crate) struct Initializer {
    pub writes: Vec<Write>,
    /// Whether bytes remain that must become zero.
    pub has_gaps: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub offset: u64,
    pub ty: Type,
    pub bits: Option<Bits>,
    pub content: Content,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Content {
    Value(ExprId),
    /// As many bytes of a string literal as the type holds.
    Text(ObjectId),
    Zero,
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub pos: Pos,
}

/// An lvalue stands for its value, except under `AddressOf` and `Member` and as a target.
#[derive(Debug)]
pub(crate) enum ExprKind {
    Constant(Constant),
    Object(ObjectId),
    Dereference(ExprId),
    Member(ExprId, Member),
    CompoundLiteral(ObjectId, Box<Initializer>),
    /// Also the decay of an array or function.
    AddressOf(ExprId),
    Convert(ExprId),
    /// The same bits as a number of another type.
    Reinterpret(ExprId),
    Unary(UnaryOperator, ExprId),
    Binary(BinaryOperator, ExprId, ExprId),
    /// A pointer, moved by an index times a number of bytes.
    Offset(ExprId, ExprId, u64),
    /// One pointer minus another, in bytes.
    Distance(ExprId, ExprId),
    And(ExprId, ExprId),
    Or(ExprId, ExprId),
    Conditional(ExprId, ExprId, ExprId),
    Comma(ExprId, ExprId),
    Assign(ExprId, ExprId),
    /// Saves the target's value, then assigns `result`.
    Update {
        target: ExprId,
        result: ExprId,
        gives_old_value: bool,
        /// Whether the target's unset bytes become zeros first.
        settles: bool,
    },
    /// Saves the value of the first, then gives the second.
    Let(ExprId, ExprId),
    /// The value that was saved for that expression.
    Saved(ExprId),
    Call(ExprId, Vec<ExprId>),
    Statements(BlockId, Option<ExprId>),
    /// Reads through a pointer. In atomic accesses, an integer of its size stands for a float or a record.
    AtomicLoad(ExprId, Ordering),
    /// A pointer, and the value to write through it.
    AtomicStore(ExprId, ExprId, Ordering),
    /// A pointer and an operand. Gives what was there.
    AtomicRmw(ir::AtomicOp, ExprId, ExprId, Ordering),
    /// A pointer, what is expected there, and what replaces that. Gives what was there.
    AtomicCas([ExprId; 3], Ordering),
    /// The value of an integer lvalue, with zeros for its unset bytes.
    Settled(ExprId),
    CallAddress(ir::CallAddress),
    Fence(Ordering),
    Prefetch(ExprId),
    VaStart(ExprId),
    VaArg(ExprId),
    Alloca(ExprId),
    Trap(&'static str),
    Unsupported(&'static str),
}

impl Checked {
    /// The function that a callee names, if it is not called through a pointer.
    pub(crate) fn called_function(&self, callee: ExprId) -> Option<ObjectId> {
        let ExprKind::AddressOf(designator) = self.exprs[callee].kind else { return None };
        if let ExprKind::Object(function) = self.exprs[designator].kind { Some(function) } else { None }
    }

    pub(crate) fn is_lvalue(&self, mut id: ExprId) -> bool {
        loop {
            match self.exprs[id].kind {
                ExprKind::Member(whole, _) => id = whole,
                ExprKind::Object(_) | ExprKind::Dereference(_) | ExprKind::CompoundLiteral(..) => {
                    return true;
                }
                _ => return false,
            }
        }
    }
}
