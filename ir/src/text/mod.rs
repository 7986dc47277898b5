//! Text IR, in formats 2 to 9.

mod format;
mod print;
mod read;
mod spelling;

pub use format::{NEWEST_TEXT_FORMAT, OLDEST_TEXT_FORMAT};
pub use print::{PrintError, print_module, print_module_as};
pub use read::{ParseError, ParseErrorKind, Parsed, parse_module};
pub(crate) use spelling::decode_hex;
