//! The parser's data type: a unit as it was written. Nodes refer to each other by id.

use ir::Table;

use crate::Pos;
use crate::dialect::Dialect;
use crate::lex::{Encoding, Name, Names, Number};
use crate::scalar::{BinaryOperator, UnaryOperator};

ir::ids! {
    ExprId,
    StatementId,
    SpecifiersId,
    InitializerId,
    ParametersId,
}

/// The syntax of a unit.
#[derive(Debug)]
pub struct Ast {
    pub(crate) names: Names,
    pub(crate) dialect: Dialect,
    pub(crate) symbol_pragmas: crate::lex::SymbolPragmas,
    pub(crate) items: Vec<Declaration>,
    pub(crate) exprs: Table<ExprId, Expr>,
    pub(crate) statements: Table<StatementId, Statement>,
    pub(crate) specifiers: Table<SpecifiersId, Specifiers>,
    pub(crate) parameters: Table<ParametersId, Vec<TypeName>>,
    pub(crate) initializers: Table<InitializerId, Initializer>,
}

/// A name where it is written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Identifier {
    pub name: Name,
    pub pos: Pos,
}

#[derive(Debug)]
pub(crate) struct FunctionDefinition {
    pub specifiers: SpecifiersId,
    pub declarator: Declarator,
    /// The types of an old-style definition's parameters.
    pub parameter_declarations: Vec<Declaration>,
    pub body: Vec<StatementId>,
    /// The closing brace.
    pub end: Pos,
}

#[derive(Debug)]
pub(crate) enum Declaration {
    Names(SpecifiersId, Vec<(Declarator, Option<InitializerId>)>),
    Function(Box<FunctionDefinition>),
    NestedFunction(Pos),
    StaticAssert(ExprId, String),
}

#[derive(Debug)]
pub(crate) struct Specifiers {
    pub pos: Pos,
    pub storage: Option<StorageClass>,
    pub base: BaseType,
    pub qualifiers: Qualifiers,
    pub is_inline: bool,
    pub is_thread_local: bool,
    pub is_constexpr: bool,
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StorageClass {
    Typedef,
    Extern,
    Static,
    Auto,
    Register,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_atomic: bool,
}

impl Qualifiers {
    pub fn union(self, other: Qualifiers) -> Qualifiers {
        Qualifiers {
            is_const: self.is_const | other.is_const,
            is_volatile: self.is_volatile | other.is_volatile,
            is_atomic: self.is_atomic | other.is_atomic,
        }
    }
}

#[derive(Debug)]
pub(crate) enum BaseType {
    Basic(Basic),
    Complex(Basic),
    Typedef(Identifier),
    Record(Box<RecordSpecifier>),
    Enum(Box<EnumSpecifier>),
    Typeof(Operand),
    TypeofUnqual(Operand),
    /// `__auto_type`
    Inferred,
}

/// The types that keywords alone can name, with integers in the order of their rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Basic {
    Void,
    Bool,
    Char,
    /// `char` under `-funsigned-char`.
    CharWithoutSign,
    SignedChar,
    UnsignedChar,
    Short,
    UnsignedShort,
    Int,
    UnsignedInt,
    Long,
    UnsignedLong,
    LongLong,
    UnsignedLongLong,
    Int128,
    UnsignedInt128,
    Float,
    Double,
    LongDouble,
}

/// What `sizeof`, `_Alignof`, `_Alignas` and `typeof` are applied to.
#[derive(Debug)]
pub(crate) enum Operand {
    Expr(ExprId),
    Type(Box<TypeName>),
}

#[derive(Debug)]
pub(crate) struct RecordSpecifier {
    pub pos: Pos,
    pub is_union: bool,
    pub tag: Option<Identifier>,
    pub members: Option<Vec<MemberDeclaration>>,
    pub attributes: Vec<Attribute>,
    /// From `#pragma pack`.
    pub max_align: Option<u32>,
}

#[derive(Debug)]
pub(crate) enum MemberDeclaration {
    /// Each declarator with its width, if it is a bit-field.
    Names(SpecifiersId, Vec<(Declarator, Option<ExprId>)>),
    StaticAssert(ExprId, String),
}

#[derive(Debug)]
pub(crate) struct EnumSpecifier {
    /// The type after `:`.
    pub fixed: Option<SpecifiersId>,
    pub tag: Option<Identifier>,
    pub enumerators: Option<Vec<(Identifier, Option<ExprId>)>>,
    pub attributes: Vec<Attribute>,
}

/// The attributes, and kindred syntax, that change what a program means or how it is compiled. The parser drops the others.
#[derive(Debug)]
pub(crate) enum Attribute {
    /// Without an operand, the greatest alignment of any type.
    Aligned(Option<ExprId>),
    Alignas(Operand),
    Packed,
    /// An integer's size in bytes.
    Mode(u32),
    TransparentUnion,
    GnuInline,
    /// `noreturn` or `_Noreturn`
    NeverReturns,
    /// `always_inline` or `noinline`
    Inlining(ir::Inlining),
    /// The function that is given a variable's address when its scope ends.
    Cleanup(ExprId),
    OfSymbol(SymbolAttribute),
    /// `no_sanitize("memory")`
    ZeroUnset,
    /// `asm("symbol")`
    Symbol(String),
    /// Makes the type one that cannot be used.
    UnsupportedType(&'static str),
    /// Makes the object one that cannot be used.
    UnsupportedObject(&'static str),
}

/// An attribute that concerns the linker or the loader.
#[derive(Debug)]
pub(crate) enum SymbolAttribute {
    Weak,
    /// Without a target, it takes that of an `alias`.
    WeakReference(Option<String>),
    Alias(String),
    /// `common` or `nocommon`
    Common(bool),
    /// `used` or `retain`
    Kept,
    Copy,
    ReturnsTwice,
    Visibility(ir::Visibility),
    Section(String),
    /// With its priority.
    Constructor(Option<ExprId>),
    Destructor(Option<ExprId>),
}

/// A declarator, which may be abstract.
#[derive(Debug)]
pub(crate) struct Declarator {
    pub name: Option<Name>,
    pub pos: Pos,
    /// From the name outwards: `*a[2]` is an array of pointers.
    pub derivations: Vec<Derivation>,
    pub attributes: Vec<Attribute>,
}

#[derive(Debug)]
pub(crate) enum Derivation {
    Pointer(Qualifiers),
    /// The qualifiers are those of the pointer that a parameter becomes.
    Array(ArrayLength, Qualifiers),
    Prototype {
        parameters: ParametersId,
        is_variadic: bool,
    },
    /// `()`, or the names of an old-style definition.
    OldStyle(Vec<Identifier>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ArrayLength {
    Absent,
    /// `[*]`
    Unspecified,
    Given(ExprId),
}

/// A type name, or a parameter.
#[derive(Debug)]
pub(crate) struct TypeName {
    pub specifiers: SpecifiersId,
    pub declarator: Declarator,
}

#[derive(Debug)]
pub(crate) enum Initializer {
    Expr(ExprId),
    List(Pos, Vec<(Vec<Designator>, InitializerId)>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Designator {
    Member(Identifier),
    /// An index, or the first and last of a range.
    Index(ExprId, Option<ExprId>),
}

#[derive(Debug)]
pub(crate) struct Statement<Kind = StatementKind> {
    pub kind: Kind,
    pub pos: Pos,
}

#[derive(Debug)]
pub(crate) enum StatementKind {
    Empty,
    Expr(ExprId),
    Declaration(Declaration),
    /// `__label__`
    LocalLabels(Vec<Identifier>),
    Block(Vec<StatementId>),
    If(ExprId, StatementId, Option<StatementId>),
    While(ExprId, StatementId),
    DoWhile(StatementId, ExprId),
    For {
        start: StatementId,
        condition: Option<ExprId>,
        step: Option<ExprId>,
        body: StatementId,
    },
    Switch(ExprId, StatementId),
    Labelled(Vec<(Label, Pos)>, StatementId),
    Goto(Identifier),
    ComputedGoto(ExprId),
    Break,
    Continue,
    Return(Option<ExprId>),
    /// An `asm` statement with instructions.
    Assembly,
    EmptyAssembly(Box<EmptyAssembly>),
}

#[derive(Debug)]
pub(crate) struct EmptyAssembly {
    pub outputs: Vec<AssemblyOperand>,
    pub inputs: Vec<AssemblyOperand>,
    /// How it orders accesses.
    pub fence: Option<ir::Ordering>,
}

#[derive(Debug)]
pub(crate) struct AssemblyOperand {
    pub name: Option<Name>,
    pub constraint: String,
    pub value: ExprId,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Label {
    Named(Identifier),
    /// A value, or the first and last of a range.
    Case(ExprId, Option<ExprId>),
    Default,
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    /// The operator if there is one, else the start.
    pub pos: Pos,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Name(Name),
    Number(Number),
    Bool(bool),
    Nullptr,
    Character(Encoding, u32),
    /// Code units, without the terminator.
    String(Encoding, Vec<u32>),
    Unary(UnaryOperator, ExprId),
    Plus(ExprId),
    AddressOf(ExprId),
    Dereference(ExprId),
    Step {
        operator: BinaryOperator,
        target: ExprId,
        is_postfix: bool,
    },
    Binary(BinaryOperator, ExprId, ExprId),
    And(ExprId, ExprId),
    Or(ExprId, ExprId),
    Assign(Option<BinaryOperator>, ExprId, ExprId),
    Conditional(ExprId, Option<ExprId>, ExprId),
    Comma(ExprId, ExprId),
    Cast(Box<TypeName>, ExprId),
    Index(ExprId, ExprId),
    Member(ExprId, Identifier),
    Call(ExprId, Vec<ExprId>),
    Sizeof(Operand),
    Alignof(Operand),
    CompoundLiteral(Box<TypeName>, InitializerId),
    Generic(ExprId, Vec<(Option<TypeName>, ExprId)>),
    Statements(Vec<StatementId>),
    LabelAddress(Identifier),
    VaArg(ExprId, Box<TypeName>),
    Offsetof(Box<TypeName>, Vec<Designator>),
    TypesCompatible(Box<[TypeName; 2]>),
    Choose(ExprId, ExprId, ExprId),
    ComplexPart,
}
