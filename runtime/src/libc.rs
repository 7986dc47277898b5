//! The functions of the C library that the runtime calls.

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
use core::ops::Range;

use crate::arch::SYS_POLL;

/// A `pthread_attr_t`.
pub type ThreadAttributes = [u64; 7];

/// The start of glibc's `FILE`, whose layout is a part of its interface.
#[repr(C)]
pub struct Stream {
    _before: [usize; 13],
    pub next: *mut Stream,
    /// Negative if it has none.
    pub descriptor: c_int,
}

/// A `sigset_t`.
pub type SignalSet = [u64; 16];

/// A `struct sigaction`.
#[repr(C)]
pub struct SignalAction {
    pub handler: extern "C" fn(c_int),
    pub mask: SignalSet,
    pub flags: c_int,
    pub restorer: usize,
}

/// Room for a `struct _pthread_cleanup_buffer`.
pub type Cleanup = [usize; 4];

pub const READ_AND_WRITE: c_int = 3;
pub const MAP_PRIVATE: c_int = 2;
pub const MAP_FIXED: c_int = 0x10;
pub const MAP_ANONYMOUS: c_int = 0x20;
pub const MAP_FAILED: usize = usize::MAX;
pub const MADV_POPULATE_WRITE: c_int = 23;
pub const MFD_CLOEXEC: c_uint = 1;
pub const O_NONBLOCK: c_int = 0o4000;

unsafe extern "C" {
    pub safe fn malloc(size: usize) -> *mut u8;
    pub safe fn calloc(count: usize, size: usize) -> *mut u8;
    pub safe fn aligned_alloc(align: usize, size: usize) -> *mut u8;
    pub fn realloc(block: *mut u8, size: usize) -> *mut u8;
    pub fn free(block: *mut u8);
    pub fn malloc_usable_size(block: *mut u8) -> usize;
    safe fn __errno_location() -> *mut c_int;

    pub fn mmap(at: usize, len: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> usize;
    pub fn munmap(at: usize, len: usize) -> c_int;
    pub fn madvise(at: usize, len: usize, advice: c_int) -> c_int;
    pub fn mincore(at: usize, len: usize, states: *mut u8) -> c_int;
    pub fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    fn sigaltstack(new: *const [usize; 3], old: *mut [usize; 3]) -> c_int;
    pub fn pthread_sigmask(how: c_int, new: *const SignalSet, old: *mut SignalSet) -> c_int;
    pub fn syscall(number: isize, ...) -> isize;

    // A program may export a `write` or `open` of its own, so the runtime uses the library's reserved names.
    #[link_name = "__open"]
    pub fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    #[link_name = "__read"]
    pub fn read(descriptor: c_int, bytes: *mut u8, len: usize) -> isize;
    #[link_name = "__close"]
    pub fn close(descriptor: c_int) -> c_int;
    #[link_name = "__sigaction"]
    pub fn sigaction(signal: c_int, new: *const SignalAction, old: *mut SignalAction) -> c_int;
    #[link_name = "_IO_fflush"]
    pub fn fflush(file: *mut c_void) -> c_int;
    /// The first of all open streams.
    pub static _IO_list_all: *mut Stream;
    pub static mut _IO_2_1_stdout_: Stream;
    pub static mut _IO_2_1_stderr_: Stream;
    pub fn flockfile(stream: *mut Stream);
    pub fn funlockfile(stream: *mut Stream);
    pub fn feof_unlocked(stream: *mut Stream) -> c_int;
    pub fn __fpending(stream: *mut Stream) -> usize;
    pub fn ftrylockfile(stream: *mut Stream) -> c_int;
    pub fn fflush_unlocked(stream: *mut Stream) -> c_int;
    #[link_name = "__write"]
    pub fn write(descriptor: c_int, bytes: *const u8, len: usize) -> isize;
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn abort() -> !;

    pub safe fn getpid() -> c_int;
    pub fn getrlimit(resource: c_int, limits: *mut [usize; 2]) -> c_int;
    pub fn setrlimit(resource: c_int, limits: *const [usize; 2]) -> c_int;
    fn getenv(name: *const c_char) -> *const c_char;
    pub safe fn getauxval(key: usize) -> usize;
    pub safe fn sched_yield() -> c_int;
    pub safe fn pthread_self() -> usize;
    pub fn pthread_getattr_np(thread: usize, attributes: *mut ThreadAttributes) -> c_int;
    pub fn pthread_attr_getstack(
        attributes: *const ThreadAttributes,
        low: *mut usize,
        size: *mut usize,
    ) -> c_int;
    pub fn pthread_attr_init(attributes: *mut ThreadAttributes) -> c_int;
    pub fn pthread_attr_getstacksize(attributes: *const ThreadAttributes, size: *mut usize) -> c_int;
    pub fn pthread_attr_setstacksize(attributes: *mut ThreadAttributes, size: usize) -> c_int;
    pub fn pthread_attr_destroy(attributes: *mut ThreadAttributes) -> c_int;
    pub fn pthread_key_create(key: *mut c_uint, destructor: extern "C" fn(*const c_void)) -> c_int;
    pub fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    /// Has `undo` run if the thread is cancelled, or `longjmp` leaves the buffer's frame, before the pop.
    pub fn _pthread_cleanup_push(
        buffer: *mut Cleanup,
        undo: unsafe extern "C" fn(*mut Stream),
        stream: *mut Stream,
    );
    pub fn _pthread_cleanup_pop(buffer: *mut Cleanup, runs: c_int);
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

/// Whether a write would start without waiting.
pub fn takes_output(descriptor: c_int) -> bool {
    const POLLOUT: c_int = 4;
    let mut request = [descriptor, POLLOUT];
    // SAFETY: a `pollfd` is an `int`, then the events asked for and those found as two `short`s.
    unsafe { syscall(SYS_POLL, &raw mut request, 1usize, 0usize) == 1 }
}

pub const EAGAIN: c_int = 11;
pub const ENOMEM: c_int = 12;
pub const EINVAL: c_int = 22;
pub const EDOM: c_int = 33;

pub fn errno() -> c_int {
    // SAFETY: this thread's `errno` is always there.
    unsafe { __errno_location().read() }
}

pub fn set_errno(error: c_int) {
    // SAFETY: this thread's `errno` is always there.
    unsafe { __errno_location().write(error) };
}

/// Runs `work`, which the program must not notice.
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    let error = errno();
    let result = work();
    set_errno(error);
    result
}

/// The stack for signal handlers, which may be empty; `None` if this runs on it.
pub fn idle_signal_stack() -> Option<Range<usize>> {
    const SS_ONSTACK: usize = 1;
    let mut stack = [0; 3];
    // SAFETY: a `stack_t` is its start, its flags and its size.
    unsafe { sigaltstack(core::ptr::null(), &mut stack) };
    (stack[1] & SS_ONSTACK == 0).then(|| stack[0]..stack[0] + stack[2])
}

/// A variable of the environment.
pub fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: both are strings, and the C library frees no variable.
    unsafe { getenv(name.as_ptr()).as_ref().map(|value| CStr::from_ptr(value).to_bytes()) }
}

/// Unlike the C library's sleeps, it does not let the thread be cancelled.
pub fn sleep_a_millisecond() {
    // SAFETY: with no files to watch, the kernel only waits.
    unsafe { syscall(SYS_POLL, 0usize, 0usize, 1usize) };
}
