//! The signals of a thread that is ending the process.

use core::ffi::c_int;
use core::ptr;

use crate::arch::{SYS_GETTID, SYS_TIMER_CREATE, SYS_TIMER_SETTIME};
use crate::libc::{self, SignalAction, SignalSet};

/// The last real-time signal but one; Valgrind keeps the last.
const TIMER_SIGNAL: c_int = 63;

/// Keeps every signal, and cancellation, from this thread.
pub fn block_all() {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    block(u64::MAX);
    // SAFETY: the former state need not be stored.
    unsafe { libc::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, ptr::null_mut()) };
}

/// Blocks just these signals; the lowest bit is signal 1.
fn block(signals: u64) {
    const SIG_SETMASK: c_int = 2;
    let mut set = SignalSet::default();
    set[0] = signals;
    // SAFETY: the set is whole, and the former one need not be stored.
    unsafe { libc::pthread_sigmask(SIG_SETMASK, &set, ptr::null_mut()) };
}

/// A timer whose signal goes to this thread alone, and makes a system call that waits fail.
pub struct Timer(Option<c_int>);

impl Timer {
    /// One that is not running. If the kernel refuses a timer, it never fires.
    pub fn new() -> Self {
        const CLOCK_MONOTONIC: usize = 1;
        const SIGEV_THREAD_ID: c_int = 4;
        let (mut event, mut timer): ([c_int; 16], c_int) = ([0; _], 0);
        // SAFETY: the kernel reads a `sigevent` of 64 bytes, and writes an `int`.
        let status = unsafe {
            [event[2], event[3], event[4]] =
                [TIMER_SIGNAL, SIGEV_THREAD_ID, libc::syscall(SYS_GETTID) as c_int];
            libc::syscall(SYS_TIMER_CREATE, CLOCK_MONOTONIC, &raw const event, &raw mut timer)
        };
        Timer((status == 0).then_some(timer))
    }

    /// Runs `handler` whenever so many seconds have passed, counting from now.
    pub fn every(&self, seconds: usize, handler: extern "C" fn(c_int)) {
        let Some(timer) = self.0 else { return };
        let times = [seconds, 0, seconds, 0];
        let action = SignalAction { handler, mask: SignalSet::default(), flags: 0, restorer: 0 };
        // SAFETY: the calls read an `itimerspec` and a `sigaction`, and store no former ones.
        unsafe {
            libc::syscall(SYS_TIMER_SETTIME, timer as usize, 0usize, &raw const times, 0usize);
            libc::sigaction(TIMER_SIGNAL, &action, ptr::null_mut());
        }
        block(!(1 << (TIMER_SIGNAL - 1)));
    }
}
