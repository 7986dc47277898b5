//! Temporary files and folders, which neither an error nor an interrupt leaves behind.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;

use parking_lot::Mutex;

static EXISTING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The signal that is ending the process, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
/// The pipe by which the handler wakes the thread that cleans up.
static ALARM: AtomicI32 = AtomicI32::new(-1);

pub struct Temporary(PathBuf);

impl Temporary {
    pub fn folder() -> io::Result<Self> {
        let make = || Ok((tempfile::Builder::new().prefix("whale-").tempdir()?.keep(), ()));
        Ok(Self::register(make)?.0)
    }

    /// A new file in `folder`, with those permissions before the umask.
    pub fn file(folder: &Path, mode: u32) -> io::Result<(Self, File)> {
        // `tempfile_in` would put the temporary file's name into its errors, which would only confuse.
        let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        Self::register(|| {
            let (file, path) = tempfile::Builder::new().prefix(".whale-").make_in(folder, create)?.keep()?;
            Ok((path, file))
        })
    }

    fn register<T>(make: impl FnOnce() -> io::Result<(PathBuf, T)>) -> io::Result<(Self, T)> {
        static WATCH: Once = Once::new();
        // Without a watcher, an interrupt still ends the process.
        WATCH.call_once(|| _ = watch_for_interrupts());
        let mut existing = EXISTING.lock();
        let (path, made) = make()?;
        existing.push(path.clone());
        Ok((Temporary(path), made))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        remove(&self.0);
        EXISTING.lock().retain(|path| *path != self.0);
        // A tool that the same signal has ended is no error to report.
        if SIGNAL.load(Ordering::SeqCst) != 0 {
            clean_up_and_end();
        }
    }
}

fn remove(path: &Path) {
    // A tool that still runs may add a file while its folder is being emptied.
    let is_gone = |_| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).is_ok() || !path.exists();
    _ = (0..10).any(is_gone);
}

fn watch_for_interrupts() -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    thread::Builder::new().spawn(move || reader.read_exact(&mut [0]).map(|()| clean_up_and_end()))?;
    ALARM.store(writer.into_raw_fd(), Ordering::SeqCst);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler does only what a handler may. A signal that was ignored stays so.
        unsafe {
            if libc::signal(signal, libc::SIG_IGN) != libc::SIG_IGN {
                libc::signal(signal, raise_alarm as extern "C" fn(c_int) as libc::sighandler_t);
            }
        }
    }
    Ok(())
}

extern "C" fn raise_alarm(signal: c_int) {
    SIGNAL.store(signal, Ordering::SeqCst);
    // SAFETY: the byte is valid, and the pipe is never closed.
    unsafe { libc::write(ALARM.load(Ordering::SeqCst), [0u8].as_ptr().cast(), 1) };
}

/// Ends by the signal itself, so that `make` and shells know of the interrupt.
fn clean_up_and_end() {
    let (existing, signal) = (EXISTING.lock(), SIGNAL.load(Ordering::SeqCst));
    existing.iter().for_each(|path| remove(path));
    // SAFETY: the default action runs no code of ours.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
