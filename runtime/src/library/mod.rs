//! The checked C library.
//!
//! The adapter of an import stores its arguments as pairs of words and calls [`call()`], which follows the
//! function's row in the table. All that a call needs lies on the stack or in locals, so it takes no lock and a
//! signal handler may make another. No frame here has a destructor: `longjmp`, the end of a thread and a trap in
//! a callback all leave these frames without returning.

mod arguments;
mod call;
mod compare;
mod copy;
// These two are `ir`'s files, of which the runtime needs a part.
#[allow(dead_code)]
mod description;
pub mod direct;
mod find;
mod format;
mod heap;
mod jump;
mod line;
mod memory;
mod numeral;
mod print;
mod roles;
mod scan;
pub mod short;
mod sort;
mod table;
mod text;
mod thread;
mod token;
mod variadic;

pub use self::arguments::track_arguments;
use self::call::{Call, call_with_words, int};
use self::description::Method;
pub use self::jump::{land, prepare_jump};
pub use self::thread::end_thread;
use crate::Context;
use crate::memory::Pointer;
use crate::trap::{Cause, Fault, Outcome};

/// See [`crate::Routine::Library`].
#[inline(always)]
pub fn call(
    context: &Context,
    row: usize,
    arguments: usize,
    frame: usize,
    target: usize,
    callback: usize,
) -> Outcome<Pointer> {
    let description = table::DESCRIPTIONS.get(row / 2).ok_or(Fault::new(Cause::NotCallable))?;
    let (arguments, zero_unset) = (arguments as *const Pointer, row % 2 == 1);
    body(description.method)(&Call { context, description, arguments, frame, target, callback, zero_unset })
}

#[inline(always)]
fn body(method: Method) -> fn(&Call) -> Outcome<Pointer> {
    use Method::*;
    match method {
        Roles => roles::call,
        // Generated code carries these out by itself.
        Math | Magnitude | CopySign | SquareRoot | Location | SetJump | ReturnsTwice | Unchecked => {
            roles::call
        }
        Malloc | Calloc | Realloc | AlignedAlloc | Free | Memcpy | Memmove | Memset => roles::call,
        Length => find::strlen,
        LengthUpTo => find::strnlen,
        Compare => compare::strcmp,
        CompareUpTo => compare::strncmp,
        CompareFolded => compare::strcasecmp,
        CompareFoldedUpTo => compare::strncasecmp,
        CompareBytes => compare::memcmp,
        FindByte => find::memchr,
        FindLetter => find::strchr,
        FindLetterOrEnd => find::strchrnul,
        FindText => find::strstr,
        FindAny => find::strpbrk,
        Span => find::strspn,
        SpanUntil => find::strcspn,
        CopyText => copy::strcpy,
        CopyTextToEnd => copy::stpcpy,
        CopyPadded => copy::strncpy,
        CopyPaddedToEnd => copy::stpncpy,
        Append => copy::strcat,
        AppendUpTo => copy::strncat,
        Duplicate => heap::strdup,
        DuplicateUpTo => heap::strndup,
        Token => token::strtok,
        TokenFrom => token::strtok_r,
        Separate => token::strsep,
        CopyBytes => copy::memcpy,
        CopyBytesToEnd => copy::mempcpy,
        CopyBytesUntil => copy::memccpy,
        MoveBytes => copy::memmove,
        MoveBytesFrom => copy::bcopy,
        FillBytes => copy::memset,
        ZeroBytes => copy::bzero,
        Sort => sort::qsort,
        Search => sort::bsearch,
        ResizeArray => heap::reallocarray,
        AllocateInto => heap::posix_memalign,
        UsableSize => heap::malloc_usable_size,
        MapMemory => heap::mmap,
        ReadLine => heap::getdelim,
        ReadLineUpTo => line::fgets,
        Print => print::sprintf,
        PrintUpTo => print::snprintf,
        PrintNew => print::asprintf,
        Scan => scan::scanf,
        LongJump => jump::longjmp,
        CreateThread => thread::pthread_create,
        JoinThread => thread::pthread_join,
        ExitThread => thread::pthread_exit,
    }
}
