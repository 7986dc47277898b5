//! Errors and traps.

use std::ffi::{CString, c_char};
use std::ptr;

use crate::border::given;

/// Why a call failed. Free it with whale_error_free.
pub struct Failure {
    message: CString,
    trap: Option<(Trap, [CString; 3])>,
}

/// A fault of a running program. Its strings last as long as its error.
#[repr(C)]
pub struct Trap {
    /// Such as "division by zero".
    pub reason: *const c_char,
    /// The function in which it happened.
    pub function: *const c_char,
    /// Its source file; empty if that is unknown.
    pub file: *const c_char,
    /// From 1; 0 if it is unknown.
    pub line: u32,
    /// Likewise.
    pub column: u32,
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

impl Failure {
    pub(crate) fn new(error: &whale::Error) -> Self {
        let trap = error.trap().map(|trap| {
            let (file, line, column) =
                trap.source.as_ref().map_or(("", 0, 0), |it| (&it.file, it.line, it.column));
            let strings = [&trap.reason, &trap.function, file].map(c_string);
            let [reason, function, file] = strings.each_ref().map(|it| it.as_ptr());
            (Trap { reason, function, file, line, column }, strings)
        });
        Failure { message: c_string(&error.to_string()), trap }
    }
}

/// The cause and the place in words, which last as long as the error. Null for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_error_message(error: *const Failure) -> *const c_char {
    given!(error);
    error.get("").map_or(ptr::null(), |error| error.message.as_ptr())
}

/// The trap that an error is, or null if it is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_error_trap(error: *const Failure) -> *const Trap {
    given!(error);
    error.get("").ok().and_then(|error| error.trap.as_ref()).map_or(ptr::null(), |(trap, _)| trap)
}

/// Frees an error, or nothing for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_error_free(error: *mut Failure) {
    given!(error);
    error.free();
}
