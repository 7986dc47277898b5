//! The reasons for which a program traps.

use core::fmt::{self, Write};

macro_rules! causes {
    ($($cause:ident $text:literal,)*) => {
        /// The kind of a trap.
        #[repr(u8)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Cause {
            /// A `trap` or `trap_if` instruction, which gives a reason of its own.
            Explicit = 1,
            /// "address ADDRESS does not satisfy alignment ALIGN"
            Misaligned,
            /// "uninitialized byte at allocation offset OFFSET"
            Uninitialized,
            /// "invalid Bool storage byte BYTE"
            InvalidBool,
            $(#[doc = concat!("\"", $text, "\"")] $cause,)*
            /// A host function gave an error, or could not take its arguments. It gives a reason of its own.
            Host,
        }

        impl fmt::Display for Reason<'_> {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                let [first, second] = self.operands;
                match self.cause {
                    Cause::Explicit | Cause::Host => write!(out, "\"{:#}\"", Text(self.text)),
                    Cause::Misaligned => write!(out, "address {first:#x} does not satisfy alignment {second}"),
                    Cause::Uninitialized => write!(out, "uninitialized byte at allocation offset {first}"),
                    Cause::InvalidBool => write!(out, "invalid Bool storage byte {first:#x}"),
                    $(Cause::$cause => out.write_str($text),)*
                }
            }
        }
    };
}

causes! {
    DivisionByZero "division by zero",
    RemainderByZero "remainder by zero",
    ConversionOutOfRange "numeric conversion is out of range",
    NullPointer "null pointer access",
    RawPointer "pointer has no tracked allocation provenance",
    LifetimeEnded "allocation lifetime has ended",
    OutOfBounds "pointer range is outside its allocation",
    AddressOverflow "64-bit address arithmetic overflow",
    PermissionDenied "pointer access permission denied",
    OverlappingCopy "overlapping memcpy ranges",
    DifferentAllocations "pointer operands belong to different allocations",
    BadLifetimeEnd "lifetime_end requires the current frame's exact stack allocation base",
    NotHeapBlock "pointer is not the start of a heap block",
    NullFunction "null function pointer call",
    NotCallable "function pointer has no callable authority",
    SignatureMismatch "function pointer signature does not match its target",
    TargetExpired "function pointer target has expired",
    JumpOverHost "longjmp to another thread or out of a host function",
    StackOverflow "stack overflow",
    OutOfMemory "out of memory",
    TimeLimit "time limit reached",
    Cancelled "cancelled",
}

/// A cause with the details that its message holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason<'a> {
    /// The kind of trap.
    pub cause: Cause,
    /// The numbers in the message, in order.
    pub operands: [u64; 2],
    /// The program's own reason, for [`Cause::Explicit`], or the host's.
    pub text: &'a str,
}

impl Reason<'_> {
    /// The reason as a program or a host reads it: a text of its own is neither quoted nor escaped.
    pub fn words(&self) -> impl fmt::Display {
        fmt::from_fn(move |out| match self.cause {
            Cause::Explicit | Cause::Host => out.write_str(self.text),
            _ => write!(out, "{self}"),
        })
    }
}

/// A user's text, shown on one line and unable to steer a terminal. `{:#}` also escapes `"` and `\`.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a>(pub &'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '"' | '\\' if out.alternate() => write!(out, "\\{letter}"),
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            _ if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') => {
                write!(out, "\\u{{{:x}}}", letter as u32)
            }
            _ => out.write_char(letter),
        })
    }
}
