//! The rules that the verifier, the builder and the reader can find broken.

use crate::fold::FoldError;
use crate::{CastOp, FunctionId, Location, MAX_TYPE_DEPTH, MAX_TYPE_NODES, Ordering, Type};

/// A misuse that the builder noticed in a call that cannot fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misuse {
    /// What was wrong.
    pub kind: VerifyErrorKind,
    /// The function that was being built.
    pub function: Option<FunctionId>,
    /// The builder's location at the time.
    pub location: Location,
}

/// A rule that a module broke. Values, blocks and items are named by the numbers that text IR prints.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum VerifyErrorKind {
    #[error("unknown target {0:?}")]
    UnknownTarget(String),
    #[error("the data layout must be ptr=64, endian=little")]
    UnsupportedDataLayout,
    #[error("{0} needs the C extension")]
    NeedsCExtension(&'static str),
    #[error("duplicate ID {0}{1}")]
    DuplicateId(&'static str, u64),
    #[error("duplicate name {0:?}")]
    DuplicateName(String),
    #[error("reference to {0} that this module does not have")]
    UnknownItem(&'static str),

    #[error("link name {0:?} is claimed twice")]
    DuplicateLinkName(String),
    #[error("an external item needs a link name that is not empty and has no NUL")]
    InvalidLinkName,
    #[error("an internal item cannot have a link name")]
    UnexpectedLinkName,
    #[error("{0}")]
    InvalidLinking(&'static str),
    #[error("conflicting declarations of function {0:?}")]
    ConflictingDeclaration(String),
    #[error("duplicate definition: the function already has a body")]
    DuplicateBody,
    #[error("missing definition: an internal function needs a body")]
    MissingBody,
    #[error("the body has {found} parameters, but its declaration has {expected}")]
    ParameterCount { expected: usize, found: usize },

    #[error("type nesting exceeds the limit of {MAX_TYPE_DEPTH}")]
    TypeTooDeep,
    #[error("type exceeds the limit of {MAX_TYPE_NODES} parts")]
    TypeTooLarge,
    #[error("only a struct of numbers of whole bytes, packed structs and arrays of either may be packed")]
    InvalidPacked,
    #[error("type {0} has no layout: it is or holds void, or its size exceeds 64 bits")]
    NoLayout(Type),
    #[error("a signature cannot have a void parameter")]
    VoidParameter,
    #[error("a whale signature cannot be variadic")]
    VariadicWhale,
    #[error("alignment {0} is not a power of two")]
    InvalidAlignment(u32),

    #[error(transparent)]
    Fold(#[from] FoldError),
    #[error("the stated value {stated} differs from the computed {computed}")]
    WrongConstant { stated: String, computed: String },
    #[error("global constants depend on each other in a cycle")]
    ConstantCycle,
    #[error("read-only storage needs a value")]
    ReadonlyWithoutValue,
    #[error("imported storage must be external")]
    InternalImport,
    #[error("the image piece at offset {0} {1}")]
    InvalidPiece(u64, &'static str),
    #[error("a source path must not be empty or hold NUL")]
    InvalidSourcePath,
    #[error("original {0} has a zero coordinate or ends before it starts")]
    InvalidSpan(u64),
    #[error("variable {0:?} has a slot that is not an alloca of its function")]
    InvalidVariable(String),

    #[error("reference to a block that does not belong to this function")]
    UnknownBlock,
    #[error("the block has no terminator")]
    MissingTerminator,
    #[error("a branch leads to the entry block")]
    BranchToEntry,
    #[error("use of a value that does not belong to this function")]
    UnknownValue,
    #[error("%v{0} is used but never defined")]
    UndefinedValue(u32),
    #[error("%v{0} is defined twice")]
    RedefinedValue(u32),
    #[error("the definition of %v{0} does not dominate this use")]
    NotDominated(u32),
    #[error("a phi must precede all other instructions, in a block other than the entry")]
    MisplacedPhi,
    #[error("a phi needs at least one input")]
    EmptyPhi,
    #[error("phi has no input for predecessor %b{0}")]
    MissingPhiInput(u32),
    #[error("phi has two inputs for predecessor %b{0}")]
    DuplicatePhiInput(u32),
    #[error("phi has an input for %b{0}, which is not a predecessor")]
    StrayPhiInput(u32),
    #[error("duplicate switch key {0}")]
    DuplicateSwitchKey(String),
    #[error("a switch key does not fit {0}")]
    SwitchKeyOutOfRange(Type),

    #[error("type mismatch: expected {expected}, found {found}")]
    TypeMismatch { expected: Type, found: Type },
    #[error("type mismatch: `{op}` needs {}, found {found}", .needs.description())]
    WrongKindOfType { op: &'static str, needs: TypeClass, found: Type },
    #[error("`{}` cannot convert {from} to {to}", .op.word())]
    InvalidCast { op: CastOp, from: Type, to: Type },
    #[error("`undef` is not a value; use `uninit` for a variable without one")]
    Undef,
    #[error("`{0}` gives a value, so it needs a result")]
    MissingResult(&'static str),
    #[error("`{0}` gives no value here, so it cannot have a result")]
    UnexpectedResult(&'static str),
    #[error("{0} has no field {1}")]
    NoSuchField(Type, u32),
    #[error("a `gep` index into {0} must be a constant that names a field")]
    FieldIndexNotConstant(Type),
    #[error("`gep` steps over the zero-sized type {0}")]
    ZeroSizedStep(Type),
    #[error("wrong argument count: the callee takes {expected}, the call passes {found}")]
    ArgumentCount { expected: usize, found: usize },
    #[error("type mismatch in argument {index}: expected {expected}, found {found}")]
    ArgumentType { index: u32, expected: Type, found: Type },
    #[error("a tail call needs the `whale` convention in both functions")]
    TailCallConvention,
    #[error("a tail call needs one result type: the caller gives {caller}, the callee {callee}")]
    TailCallResult { caller: Type, callee: Type },
    #[error("the traps of a variadic call cannot be caught; wrap it in a function")]
    VariadicTry,
    #[error("`va_start` outside a variadic function")]
    VaStartOutsideVariadic,
    #[error("%v{0} may have bytes without a value, so it can only be moved or stored")]
    PartialUse(u32),
    #[error("an atomic access of {0} must be aligned to its size")]
    MisalignedAtomic(Type),
    #[error("`{0}` cannot have the ordering `{word}`", word = .1.word())]
    InvalidOrdering(&'static str, Ordering),

    #[error("a block was given a second terminator")]
    SecondTerminator,
    #[error("an instruction was added after its block's terminator")]
    InstructionAfterTerminator,
    #[error("a function was begun and not finished")]
    UnfinishedFunction,
    #[error("the function has no parameter {0}")]
    NoSuchParameter(usize),
    #[error("a phi input was added to a value that is not a phi of this function")]
    NotAPhi,
}

macro_rules! type_classes {
    ($ty:ident: $($class:ident $description:literal if $test:expr,)*) => {
        /// A set of types that an instruction takes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum TypeClass {
            $(#[doc = $description] $class,)*
        }

        impl TypeClass {
            /// Whether the type belongs to the set.
            pub fn contains(self, $ty: &Type) -> bool {
                match self {
                    $(Self::$class => $test,)*
                }
            }

            pub(crate) fn description(self) -> &'static str {
                [$($description),*][self as usize]
            }
        }
    };
}

type_classes! {
    ty:
    Integer "an integer" if ty.is_integer(),
    Signed "a signed integer" if ty.is_signed(),
    Unsigned "an unsigned integer" if ty.is_unsigned(),
    Float "a float" if ty.is_float(),
    Number "an integer or float" if ty.is_integer() || ty.is_float(),
    Ieee "a float of up to 64 bits" if Type::FLOATS.contains(ty),
    IntegerOrIeee "an integer, or a float of up to 64 bits" if ty.is_integer() || Self::Ieee.contains(ty),
    IntegerOrBool "an integer or bool" if ty.is_integer() || matches!(ty, Type::Bool),
    Equatable "an integer, bool or data pointer" if Self::IntegerOrBool.contains(ty) || is_ptr(ty),
    SignedOrPtr "a signed integer or data pointer" if ty.is_signed() || is_ptr(ty),
    UnsignedOrPtr "an unsigned integer or data pointer" if ty.is_unsigned() || is_ptr(ty),
    Ptr "a data pointer" if is_ptr(ty),
    FnPtr "a function pointer" if matches!(ty, Type::FnPtr(_)),
    AnyPointer "a data or function pointer" if ty.is_pointer(),
    Scalar "a scalar" if ty.bits().is_some() || ty.is_pointer(),
    Aggregate "an array, struct or tuple" if ty.is_aggregate(),
    Tuple "a tuple" if matches!(ty, Type::Tuple(_)),
    WholeBytes "a type other than bool, i1 and u1" if ty.bits() != Some(1),
    WholeInteger "an integer of 8 bits or more" if ty.is_integer() && ty.bits() >= Some(8),
    Atomic "a pointer, or an integer of up to 64 bits"
        if ty.is_pointer() || (ty.is_integer() && ty.bits() <= Some(64)),
    Exchangeable "a pointer, or an integer of 8 bits or more"
        if ty.is_pointer() || (ty.is_integer() && ty.bits() >= Some(8)),
}

fn is_ptr(ty: &Type) -> bool {
    matches!(ty, Type::Ptr(_))
}

/// The outcome of one rule, before the place is added.
pub(crate) type Checked<T = ()> = Result<T, VerifyErrorKind>;

/// Fails with the error unless the rule holds.
pub(crate) fn require(holds: bool, error: impl FnOnce() -> VerifyErrorKind) -> Checked {
    if holds { Ok(()) } else { Err(error()) }
}
