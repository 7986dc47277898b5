//! The sizes, numbers and layouts that the processor, the kernel and glibc fix.

/// The width of an address.
pub const ADDRESS_BITS: u32 = 47;
pub const PAGE: usize = 4096;
/// The bytes of a `long double` that hold its value.
pub const LONG_DOUBLE: usize = 10;

pub const SYS_POLL: isize = 7;
pub const SYS_GETRLIMIT: isize = 97;
pub const SYS_GETTID: isize = 186;
pub const SYS_TIMER_CREATE: isize = 222;
pub const SYS_TIMER_SETTIME: isize = 223;

pub mod jmp_buf {
    /// The words of a `jmp_buf`.
    pub type Buffer = [usize; 25];

    /// The bytes that glibc always uses. `pthread_cleanup_push` has a buffer with little more.
    pub const REGISTERS: usize = 72;
    pub const STACK_POINTER: usize = 6;
    pub const RETURN_ADDRESS: usize = 7;
    pub const CONTEXT: usize = 21;
    pub const HOST_CALLS: usize = 22;
    /// Tells that our code, and not C, was the last to set the buffer.
    pub const SEAL: usize = 23;
    /// A pointer to a local of the call that set the buffer.
    pub const WITNESS: usize = 24;
}

/// The frame of the function that called a frame's, and the return address into it.
///
/// # Safety
/// `frame` is the frame pointer of an active call.
#[inline]
pub unsafe fn caller_of(frame: usize) -> (usize, usize) {
    // SAFETY: a frame pointer points to the previous one, which the return address follows.
    unsafe { (frame as *const [usize; 2]).read() }.into()
}
