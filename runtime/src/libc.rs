//! The functions of the C library that the runtime calls.

use core::ffi::{c_char, c_int, c_uint, c_void};

/// Room for a `pthread_attr_t`, which takes 56 bytes.
pub type ThreadAttributes = [u64; 8];

unsafe extern "C" {
    pub safe fn malloc(size: usize) -> *mut u8;
    pub safe fn calloc(count: usize, size: usize) -> *mut u8;
    pub safe fn aligned_alloc(align: usize, size: usize) -> *mut u8;
    pub fn realloc(block: *mut u8, size: usize) -> *mut u8;
    pub fn free(block: *mut u8);
    pub fn malloc_usable_size(block: *mut u8) -> usize;
    pub safe fn __errno_location() -> *mut c_int;

    // A program may export a `write` or `getline` of its own, so a trap's report uses the library's reserved names.
    #[link_name = "_IO_fopen"]
    pub fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void;
    pub fn __getdelim(line: *mut *mut u8, capacity: *mut usize, end: c_int, file: *mut c_void) -> isize;
    #[link_name = "_IO_fflush"]
    pub fn fflush(file: *mut c_void) -> c_int;
    #[link_name = "__write"]
    pub fn write(descriptor: c_int, bytes: *const u8, len: usize) -> isize;
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn abort() -> !;

    pub safe fn sched_yield() -> c_int;
    pub safe fn pthread_self() -> usize;
    pub fn pthread_getattr_np(thread: usize, attributes: *mut ThreadAttributes) -> c_int;
    pub fn pthread_attr_getstack(
        attributes: *const ThreadAttributes,
        low: *mut usize,
        size: *mut usize,
    ) -> c_int;
    pub fn pthread_attr_destroy(attributes: *mut ThreadAttributes) -> c_int;
    pub fn pthread_key_create(key: *mut c_uint, destructor: extern "C" fn(*const c_void)) -> c_int;
    pub fn pthread_key_delete(key: c_uint) -> c_int;
    pub fn pthread_setspecific(key: c_uint, value: *const c_void) -> c_int;
}

/// Writes to a file descriptor without buffering or allocating.
pub struct Output(pub c_int);

impl core::fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            // SAFETY: `rest` is readable for its length.
            let written = unsafe { write(self.0, rest.as_ptr(), rest.len()) };
            rest =
                usize::try_from(written).ok().and_then(|count| rest.get(count..)).ok_or(core::fmt::Error)?;
        }
        Ok(())
    }
}

/// Writes out what C's streams have buffered.
pub fn flush_streams() {
    // SAFETY: a null stream means every stream.
    unsafe { fflush(core::ptr::null_mut()) };
}

pub const ENOMEM: c_int = 12;
pub const EINVAL: c_int = 22;
pub const EDOM: c_int = 33;

pub fn set_errno(error: c_int) {
    // SAFETY: this thread's `errno` is always there.
    unsafe { __errno_location().write(error) };
}
