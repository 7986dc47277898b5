//! Ending the process after a trap. Nothing here allocates, runs the program's code or waits without a limit, since
//! the trap may lie in a signal handler, another thread may hold any lock, and a pipe may have lost its reader.

use core::fmt::Write;
use core::str;

use super::signals::{self, Timer};
use super::sites::with_last_report;
use super::{Record, Report};
use crate::libc::{self, Output, Stream};
use crate::lock::{patiently, within};
use crate::word::Word;
use crate::{arch, pages};

/// The status with which a trap ends a process.
const TRAP_STATUS: i32 = 134;
/// How much of a line of the source is read.
const LONGEST_LINE: usize = 4096;
/// The size of the stack on which a report is written.
const STACK: usize = 256 << 10;
/// How long a stream may take none of its bytes before they are dropped.
const FLUSH_SECONDS: usize = 1;
/// How long standard error has to take the report.
const REPORT_SECONDS: usize = 10;

/// The thread that is reporting a trap, or 0.
static REPORTER: Word = Word::new(0);

/// Reports the trap and ends the process, on a new stack: a thread's or a handler's may have little room left.
pub(super) fn die(trap: &Record) -> ! {
    let Some(stack) = pages::map(STACK) else { report_and_end(trap) };
    // SAFETY: the pages are ours, and their end is aligned.
    unsafe { arch::call_on_stack(stack + STACK, report_and_end, trap) }
}

#[inline(never)]
extern "C" fn report_and_end(trap: &Record) -> ! {
    end_process(|| {
        with_last_report(trap, |report| {
            let mut room = [0; LONGEST_LINE];
            let line = report.place.source.and_then(|(file, line, _)| read_line(file, line, &mut room));
            let _ = writeln!(Output(2), "{}", Report { line, ..report });
        })
    })
}

/// Runs `report`, flushes what it can of C's output, and ends the process with the status of a trap.
pub fn end_process(report: impl FnOnce()) -> ! {
    extern "C" fn interrupt(_: i32) {}
    extern "C" fn give_up(_: i32) {
        libc::_exit(TRAP_STATUS)
    }
    signals::block_all();
    // Two reports would be mixed up, so a later one waits for the first to end the process.
    if REPORTER.exchange(0, libc::pthread_self()).is_err_and(|first| first != libc::pthread_self()) {
        within(5000, || false);
    }
    let timer = Timer::new();
    // SAFETY: the standard streams are never freed, and the others are the library's list. The lock that a flush
    // goes without belongs to a call that is not going on. `fflush(NULL)` would wait for each lock, also for that
    // of a stream which a thread is reading.
    unsafe {
        let flush = |stream| {
            timer.every(FLUSH_SECONDS, interrupt);
            libc::fflush_unlocked(stream);
        };
        // Earlier output comes first unless it would have to wait, as another thread may end the process meanwhile.
        for stream in [&raw mut libc::_IO_2_1_stdout_, &raw mut libc::_IO_2_1_stderr_] {
            if has_output(stream)
                && libc::takes_output((*stream).descriptor)
                && libc::ftrylockfile(stream) == 0
            {
                flush(stream);
            }
        }
        timer.every(REPORT_SECONDS, give_up);
        report();
        timer.every(FLUSH_SECONDS, interrupt);
        let mut stream = libc::_IO_list_all;
        while !stream.is_null() {
            if has_output(stream) {
                patiently(|| libc::ftrylockfile(stream) == 0);
                flush(stream);
            }
            stream = (*stream).next;
        }
    }
    libc::_exit(TRAP_STATUS)
}

/// Whether a stream holds bytes for a file. One without a descriptor would hand them to the program's own code.
///
/// # Safety
/// The stream is the C library's.
unsafe fn has_output(stream: *mut Stream) -> bool {
    // SAFETY: as promised by the caller.
    unsafe { (*stream).descriptor >= 0 && libc::__fpending(stream) != 0 }
}

/// Reads one line of a source file. The process is about to end, so the file stays open.
fn read_line<'a>(file: &str, number: u32, room: &'a mut [u8]) -> Option<&'a str> {
    // A device could go on for ever.
    if file.starts_with("/dev/") || file.starts_with("/proc/") {
        return None;
    }
    // SAFETY: the compiler ends each string of a table with a NUL.
    let descriptor = unsafe { libc::open(file.as_ptr().cast(), libc::O_NONBLOCK) };
    let (mut block, mut line, mut len) = ([0; 4096], 1, 0);
    while line <= number {
        // SAFETY: the block is writable for its length.
        let count =
            usize::try_from(unsafe { libc::read(descriptor, block.as_mut_ptr(), block.len()) }).ok()?;
        if count == 0 {
            break;
        }
        for &byte in &block[..count] {
            if line == number && len < room.len() {
                room[len] = byte;
                len += 1;
            }
            line += u32::from(byte == b'\n');
        }
    }
    let text = str::from_utf8(&room[..len]).ok().filter(|text| len != 0 && !text.contains('\0'))?;
    Some(text.trim_start_matches('\u{feff}'))
}
