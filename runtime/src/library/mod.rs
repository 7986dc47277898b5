//! The checked C library.
//!
//! The adapter of an import stores its arguments as pairs of words and calls [`call`], which follows the
//! function's row in the table. All that a call needs lies on the stack or in locals, so it takes no lock and a
//! signal handler may make another. No frame here has a destructor: `longjmp`, the end of a thread and a trap in
//! a callback all leave these frames without returning.

mod arguments;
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
mod short;
mod sort;
mod table;
mod text;
mod thread;
mod token;
mod variadic;

use core::mem::MaybeUninit;

pub use self::arguments::track_arguments;
use self::description::{Description, Method, Role};
pub use self::jump::{land, prepare_jump};
use self::memory::{Access, number};
pub use self::thread::end_thread;
use crate::Context;
use crate::arch::caller_of;
use crate::memory::Pointer;
use crate::trap::{Cause, Fault, Outcome};

/// One call of a described function.
struct Call<'a> {
    context: &'a Context,
    description: &'a Description,
    /// The second word of a number is not written.
    arguments: *const Pointer,
    /// The adapter's frame pointer.
    frame: usize,
    /// The function as C defines it.
    target: usize,
    /// Generated code that takes a function pointer and its arguments, and calls it.
    callback: usize,
    zero_unset: bool,
}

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
        Math | Magnitude | CopySign | SquareRoot | Location | SetJump | SwitchesContext => roles::call,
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

impl Call<'_> {
    /// The bits of a number, or the address of a pointer. An `int` is extended by its sign.
    #[inline]
    fn word(&self, position: usize) -> usize {
        // SAFETY: the adapter stored an argument for each parameter in the row, and methods ask for no other.
        unsafe { (*self.arguments.add(position)).address }
    }

    #[inline]
    fn pointer(&self, position: usize) -> Pointer {
        // SAFETY: as above, and the row says that it is a pointer.
        unsafe { self.arguments.add(position).read() }
    }

    fn count(&self) -> usize {
        self.description.parameters().len()
    }

    /// The return address of the program's call, which names the site of an allocation.
    fn site(&self) -> usize {
        let is_variadic = self.description.parameters().last().is_some_and(|last| last.role == Role::Rest);
        // SAFETY: adapters keep frame pointers, and a variadic one is called by the one that makes its list.
        unsafe { caller_of(if is_variadic { caller_of(self.frame).0 } else { self.frame }).1 }
    }

    #[inline]
    fn extent(&self, at: Pointer) -> Outcome<usize> {
        memory::extent(self.context, at, Access::Read)
    }

    /// Checks that bytes which are in bounds may be used.
    #[inline]
    fn check_set(&self, at: Pointer, len: usize) -> Outcome {
        if self.zero_unset { Ok(()) } else { memory::check_set(self.context, at, len) }
    }

    #[inline]
    fn check_read(&self, at: Pointer, len: usize) -> Outcome {
        memory::check_bounds(self.context, at, len, Access::Read)?;
        self.check_set(at, len)
    }

    fn load_word(&self, from: Pointer) -> Outcome<usize> {
        self.check_read(from, 8)?;
        // SAFETY: the bytes were just checked.
        Ok(unsafe { (from.address as *const usize).read_unaligned() })
    }

    #[inline]
    fn load_pointer(&self, from: Pointer) -> Outcome<Pointer> {
        let loaded = memory::load_pointer(self.context, from);
        if loaded.is_err() && self.zero_unset { self.load_word(from).map(number) } else { loaded }
    }

    /// Writes numbers, with every check.
    #[inline]
    fn store(&self, to: Pointer, bytes: &[u8]) -> Outcome {
        memory::mark_set(self.context, to, bytes.len())?;
        if !bytes.is_empty() {
            // SAFETY: the destination was just checked.
            unsafe { core::ptr::copy(bytes.as_ptr(), to.address as *mut u8, bytes.len()) };
        }
        Ok(())
    }

    /// Runs work that makes locals, and ends those.
    #[inline]
    fn in_frame<T>(&self, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let mark = memory::frame_mark(self.context);
        let outcome = work();
        memory::leave_frame(self.context, mark);
        outcome
    }

    /// Room for so many items: `near` if they fit, and else a local.
    fn room<'a, T>(&self, near: &'a mut [MaybeUninit<T>], count: usize) -> Outcome<&'a mut [MaybeUninit<T>]> {
        if count <= near.len() {
            return Ok(near);
        }
        let local = memory::local(self.context, count.saturating_mul(size_of::<T>()))?;
        // SAFETY: the local is that large and aligned for any item, nothing else knows it, and callers use it only
        // inside `in_frame`.
        Ok(unsafe { core::slice::from_raw_parts_mut(local.address as *mut MaybeUninit<T>, count) })
    }
}

/// The result of a function that gives an `int`.
#[inline]
fn int(value: i32) -> Pointer {
    number(value as usize)
}

/// # Safety
/// The target is a C function that may be called with the first of these, and is not variadic.
#[inline]
unsafe fn call_with_words(target: usize, [a, b, c, d]: [usize; 4]) -> usize {
    // SAFETY: as promised by the caller; a function ignores the registers that it has no parameters for.
    unsafe {
        core::mem::transmute::<usize, extern "C" fn(usize, usize, usize, usize) -> usize>(target)(a, b, c, d)
    }
}
