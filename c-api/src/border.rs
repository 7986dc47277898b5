//! From C's pointers to Rust's references, and from Rust's failures to C's.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use whale::Error;

use crate::Failure;

pub fn misuse(message: impl ToString) -> Error {
    Error::Mismatch(message.to_string())
}

fn null(what: &str) -> Error {
    misuse(format_args!("{what} is null"))
}

/// A pointer that C has passed, which keeps the crate's rule.
pub struct Given<T>(*mut T);

impl<T> Given<T> {
    /// # Safety
    /// It is null, or valid for as long as anything that comes of it is used.
    pub unsafe fn new(pointer: *const T) -> Self {
        Given(pointer.cast_mut())
    }

    pub fn get<'a>(self, what: &str) -> Result<&'a T, Error> {
        // SAFETY: see `new`.
        unsafe { self.0.as_ref() }.ok_or_else(|| null(what))
    }

    pub fn get_mut<'a>(self, what: &str) -> Result<&'a mut T, Error> {
        // SAFETY: see `new`.
        unsafe { self.0.as_mut() }.ok_or_else(|| null(what))
    }

    /// Null serves for no items.
    fn start(self, count: usize, what: &str) -> Result<*mut T, Error> {
        match count {
            0 => Ok(ptr::dangling_mut()),
            _ if self.0.is_null() => Err(null(what)),
            _ => Ok(self.0),
        }
    }

    pub fn items<'a>(self, count: usize, what: &str) -> Result<&'a [T], Error> {
        // SAFETY: see `new`.
        self.start(count, what).map(|start| unsafe { slice::from_raw_parts(start, count) })
    }

    pub fn items_mut<'a>(self, count: usize, what: &str) -> Result<&'a mut [T], Error> {
        // SAFETY: see `new`.
        self.start(count, what).map(|start| unsafe { slice::from_raw_parts_mut(start, count) })
    }

    /// Writes what `make` gives.
    pub fn fill(self, make: impl FnOnce() -> Result<T, Error>) -> *mut Failure {
        guarded(|| {
            let place = self.start(1, "the place for the result")?;
            // SAFETY: see `new`.
            make().map(|value| unsafe { place.write(value) })
        })
    }

    /// Frees a handle, which came from a `Box`.
    pub fn free(self) {
        if !self.0.is_null() {
            // SAFETY: see `new`.
            let _ = catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(self.0) })));
        }
    }
}

impl<T> Given<*mut T> {
    /// Writes a new handle of what `make` gives.
    pub fn hand_out(self, make: impl FnOnce() -> Result<T, Error>) -> *mut Failure {
        self.fill(|| make().map(|value| Box::into_raw(Box::new(value))))
    }
}

impl Given<c_char> {
    pub fn bytes<'a>(self, what: &str) -> Result<&'a [u8], Error> {
        // SAFETY: see `new`.
        self.start(1, what).map(|start| unsafe { CStr::from_ptr(start) }.to_bytes())
    }

    pub fn text<'a>(self, what: &str) -> Result<&'a str, Error> {
        str::from_utf8(self.bytes(what)?).map_err(|_| misuse(format_args!("{what} is not UTF-8")))
    }
}

/// Makes each of a function's pointers a [`Given`].
macro_rules! given {
    ($($pointer:ident),*) => {
        // SAFETY: the caller keeps the crate's rule.
        $(let $pointer = unsafe { $crate::border::Given::new($pointer) };)*
    };
}
pub(crate) use given;

/// No panic crosses into C.
pub fn guarded(work: impl FnOnce() -> Result<(), Error>) -> *mut Failure {
    let error = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return ptr::null_mut(),
        Ok(Err(error)) => error,
        Err(_) => misuse("internal error: Whale has panicked"),
    };
    Box::into_raw(Box::new(Failure::new(&error)))
}
