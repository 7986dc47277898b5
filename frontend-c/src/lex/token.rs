//! The lexer's data type.

use std::sync::Arc;

use crate::Pos;

/// The tokens of a unit.
#[derive(Debug)]
pub struct Tokens {
    /// Ends with [`TokenKind::End`].
    pub(crate) list: Vec<Token>,
    pub(crate) numbers: Vec<Number>,
    pub(crate) names: Names,
    /// From each `#pragma pack` on, the greatest alignment of a member.
    pub(crate) packing: Vec<(Pos, Option<u32>)>,
    /// Whether a `#pragma STDC FENV_ACCESS ON` stands anywhere. It holds for the whole unit, which is always right.
    pub(crate) fenv_access: bool,
    pub(crate) symbol_pragmas: super::SymbolPragmas,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: TokenKind,
    pub pos: Pos,
    pub len: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Identifier(Name),
    Keyword(Keyword),
    Punct(Punct),
    /// A position in [`Tokens::numbers`].
    Number(u32),
    Character(Encoding),
    String(Encoding),
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer {
        value: u64,
        is_decimal: bool,
        is_unsigned: bool,
        longs: u8,
    },
    Float(f32),
    Double(f64),
    /// Its bits, lowest first; a `u128` would raise the alignment.
    LongDouble([u8; 10]),
    Float128,
    Imaginary,
}

/// What the prefix of a character constant or string literal asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Narrow,
    Utf16,
    Utf32,
    Wide,
}

ir::ids! {
    /// An identifier; equal spellings have equal names.
    Name,
}

/// The spelling of each [`Name`].
pub(crate) type Names = ir::Table<Name, Arc<str>>;

/// The typedef names that every unit starts with. They are its first [`Names`].
pub(crate) const PREDECLARED: &[&str] = &[
    "__builtin_va_list",
    "__int128_t",
    "__uint128_t",
    "_Float16",
    "_Float32",
    "_Float32x",
    "_Float64",
    "_Float64x",
    "_Float128",
    "__float80",
    "__float128",
];

macro_rules! spellings {
    ($name:ident { $($variant:ident $first:literal $($other:literal)*,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant,)*
        }

        impl $name {
            pub const SPELLINGS: &[(&str, Self)] = &[$(($first, Self::$variant), $(($other, Self::$variant),)*)*];

            pub fn spelling(self) -> &'static str {
                match self {
                    $(Self::$variant => $first,)*
                }
            }
        }

        impl From<$name> for TokenKind {
            fn from(token: $name) -> Self {
                TokenKind::$name(token)
            }
        }
    };
}

spellings!(Keyword {
    Alignas "_Alignas" "alignas", Alignof "_Alignof" "alignof" "__alignof" "__alignof__", Asm "asm" "__asm" "__asm__",
    Atomic "_Atomic", Attribute "__attribute__" "__attribute", Auto "auto", AutoType "__auto_type",
    Bool "_Bool" "bool", Break "break", Case "case", Char "char", ChooseExpr "__builtin_choose_expr",
    Complex "_Complex" "__complex__" "__complex" "_Imaginary", ComplexPart "__real__" "__imag__" "__real" "__imag",
    Const "const" "__const" "__const__", Continue "continue", Default "default", Do "do", Double "double",
    Else "else", Enum "enum", Extension "__extension__", Extern "extern", Float "float", For "for",
    Generic "_Generic", Goto "goto", If "if", Inline "inline" "__inline" "__inline__", Int "int",
    Int128 "__int128", Label "__label__", Long "long", Noreturn "_Noreturn", Offsetof "__builtin_offsetof",
    Register "register", Restrict "restrict" "__restrict" "__restrict__", Return "return", Short "short",
    Signed "signed" "__signed" "__signed__", Sizeof "sizeof", Static "static", StaticAssert "_Static_assert" "static_assert",
    Struct "struct", Switch "switch", ThreadLocal "_Thread_local" "thread_local" "__thread", Typedef "typedef",
    Typeof "typeof" "__typeof" "__typeof__", TypesCompatible "__builtin_types_compatible_p", Union "union",
    Unsigned "unsigned", VaArg "__builtin_va_arg", Void "void", Volatile "volatile" "__volatile" "__volatile__",
    While "while",
    Constexpr "constexpr", False "false", Nullptr "nullptr", True "true",
    TypeofUnqual "typeof_unqual" "__typeof_unqual" "__typeof_unqual__",
});

// A spelling comes before those that it starts with.
spellings!(Punct {
    Ellipsis "...", ShiftLeftAssign "<<=", ShiftRightAssign ">>=",
    Arrow "->", Increment "++", Decrement "--", ShiftLeft "<<", ShiftRight ">>", LessEqual "<=",
    GreaterEqual ">=", Equal "==", NotEqual "!=", AndAnd "&&", OrOr "||", StarAssign "*=", SlashAssign "/=",
    PercentAssign "%=", PlusAssign "+=", MinusAssign "-=", AndAssign "&=", CaretAssign "^=", OrAssign "|=",
    OpenBracket "[" "<:", CloseBracket "]" ":>", OpenBrace "{" "<%", CloseBrace "}" "%>",
    OpenParen "(", CloseParen ")", Dot ".", And "&", Star "*", Plus "+", Minus "-", Tilde "~", Bang "!",
    Slash "/", Percent "%", Less "<", Greater ">", Caret "^", Or "|", Question "?", Colon ":", Semicolon ";",
    Assign "=", Comma ",",
});
