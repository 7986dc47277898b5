//! The map from which `perf` takes the names of loaded code.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use runtime::trap::Text;

/// `perf record` sets the first variable for the command that it runs.
pub(super) fn is_wanted() -> bool {
    ["PERF_BUILDID_DIR", "WHALE_PERF_MAP"].iter().any(|name| std::env::var_os(name).is_some())
}

/// Lines are never taken out: `perf` reads them after the process has ended.
pub(super) fn add_to_map(start: usize, names: impl Iterator<Item = (Range<u32>, String)>) -> io::Result<()> {
    // Anyone may have put a link or a pipe at this path, which `perf` fixes.
    let mut map = OpenOptions::new()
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
    let mut lines = Vec::new();
    for (code, name) in names {
        writeln!(lines, "{:x} {:x} {}", start + code.start as usize, code.len(), Text(&name))?;
    }
    // One write, so that the lines of two threads do not mix.
    map.write_all(&lines)
}
