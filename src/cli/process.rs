//! The parts of the process that a running program shares with this command: signals, streams and `argv`.

use std::ffi::{CString, OsString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::ptr;

use whale::{Pointer, Value};

/// Makes a closed pipe and a limit on file size errors that can be reported, not signals that kill.
pub fn survive_failed_writes() {
    on_failed_writes(libc::SIG_IGN);
}

/// Runs a program with the signals that C expects. The caller answers a trap with [`runtime::trap::end_process`].
pub fn run_program<T>(run: impl FnOnce() -> Result<T, whale::Error>) -> Result<T, whale::Error> {
    on_failed_writes(libc::SIG_DFL);
    runtime::trap::treat_all_as_fatal();
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: Rust's small stack for signals goes out of use. A handler that asks for `SA_ONSTACK` would overflow it.
    unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
    // SAFETY: the address is that of this thread's `errno`, which C promises is 0 when `main` starts.
    unsafe { *libc::__errno_location() = 0 };
    let result = run();
    if !matches!(result, Err(whale::Error::Trap(_))) {
        flush_c_streams();
    }
    survive_failed_writes();
    result
}

fn on_failed_writes(action: libc::sighandler_t) {
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        // SAFETY: neither of the two actions that this module passes runs any code.
        unsafe { libc::signal(signal, action) };
    }
}

pub fn flush_c_streams() {
    // SAFETY: null stands for every stream.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// Ends the process without running the handlers that a program registered.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it has no precondition.
    unsafe { libc::_exit(status) }
}

/// C's `argc`, `argv` and `envp`, which last as long as the process.
///
/// # Safety
/// The program that gets them is trusted as C code is: its accesses to them are not checked.
pub unsafe fn main_arguments(words: impl Iterator<Item = OsString>) -> [Value; 3] {
    unsafe extern "C" {
        static environ: *mut *mut c_char;
    }
    // The system passes no word with a NUL in it.
    let words = words.map(|word| CString::new(word.into_vec()).unwrap_or_default().into_raw());
    let argv = words.chain([ptr::null_mut()]).collect::<Vec<_>>().leak();
    // SAFETY: both arrays stay valid, no thread changes the environment, and the caller trusts the program.
    let pointers = unsafe { [Pointer::foreign(argv.as_mut_ptr()), Pointer::foreign(environ)] };
    let [argv_pointer, envp] = pointers.map(Value::Pointer);
    [Value::I32(argv.len() as i32 - 1), argv_pointer, envp]
}
