//! Ending the process after a trap. Nothing here waits for a lock or allocates, since the trap may lie in a signal
//! handler, and another thread may hold any lock.

use core::fmt::Write;
use core::str;

use super::sites::with_last_report;
use super::{Record, Report};
use crate::libc::{self, Output};
use crate::lock::patiently;
use crate::word::Word;

/// The status with which a trap ends a process.
const TRAP_STATUS: i32 = 134;
/// How much of a line of the source is read.
const LONGEST_LINE: usize = 4096;

/// The thread that is reporting a trap, or 0.
static REPORTER: Word = Word::new(0);

/// Flushes C's output, reports the trap and ends the process.
pub fn die(trap: &Record) -> ! {
    // Two reports would be mixed up, so a later one waits for the first to end the process.
    if REPORTER.exchange(0, libc::pthread_self()).is_err_and(|first| first != libc::pthread_self()) {
        (0..20).for_each(|_| patiently(|| false));
    }
    flush_streams();
    with_last_report(trap, |report| {
        let mut room = [0; LONGEST_LINE];
        let line = report.place.source.and_then(|(file, line, _)| read_line(file, line, &mut room));
        let _ = writeln!(Output(2), "{}", Report { line, ..report });
        libc::_exit(TRAP_STATUS)
    })
}

/// `fflush(NULL)` would wait for every stream's lock, also for that of one which a thread is reading.
fn flush_streams() {
    // SAFETY: these are the library's streams. One that stays locked belongs to a call that is not going on.
    unsafe {
        let mut stream = libc::_IO_list_all;
        while !stream.is_null() {
            if libc::__fpending(stream) != 0 {
                patiently(|| libc::ftrylockfile(stream) == 0);
                libc::fflush_unlocked(stream);
            }
            stream = (*stream).next;
        }
    }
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
