//! The map from which `perf` takes the names of loaded code.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use runtime::trap::Text;

use crate::Error;

/// `perf record` sets this for the command that it runs, and cranelift-jit then writes the map.
const RECORDING: &str = "PERF_BUILDID_DIR";

/// Whether cranelift-jit is going to write the map. It follows links there, and panics if it cannot write.
pub fn is_recording() -> Result<bool, Error> {
    std::env::var_os(RECORDING).map_or(Ok(false), |_| open().map(|_| true).map_err(Error::PerfMap))
}

pub(super) fn is_asked_of_us() -> bool {
    std::env::var_os("WHALE_PERF_MAP").is_some() && std::env::var_os(RECORDING).is_none()
}

fn open() -> io::Result<File> {
    // Anyone may have put a link or a pipe at this path, which `perf` fixes.
    let map = OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(format!("/tmp/perf-{}.map", std::process::id()))?;
    let found = map.metadata()?;
    // SAFETY: the call takes nothing and cannot fail.
    if !found.is_file() || found.nlink() != 1 || found.uid() != unsafe { libc::geteuid() } {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(map)
}

/// Lines are never taken out: `perf` reads them after the process has ended.
pub(super) fn add_to_map(names: impl Iterator<Item = (Range<usize>, String)>) -> io::Result<()> {
    let mut lines = Vec::new();
    for (code, name) in names {
        writeln!(lines, "{:x} {:x} {}", code.start, code.len(), Text(&name))?;
    }
    // One write, so that the lines of two threads do not mix.
    open()?.write_all(&lines)
}
