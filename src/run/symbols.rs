//! The addresses of C's functions and variables.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::Error;

/// Where imports are looked for: single addresses first, then libraries in order, then the process.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    pub addresses: HashMap<String, usize>,
    libraries: Vec<Arc<Library>>,
    pub process: bool,
}

impl Symbols {
    pub fn is_empty(&self) -> bool {
        !self.has_unknown_code() && !self.process
    }

    /// Whether it has more than the process's own symbols.
    pub fn has_unknown_code(&self) -> bool {
        !self.addresses.is_empty() || !self.libraries.is_empty()
    }

    /// # Safety
    /// The library's initialisers and finalisers are sound to run.
    pub unsafe fn load(&mut self, path: &Path) -> Result<(), Error> {
        // The loader looks for a name without a slash only in the system's folders.
        let local = Path::new(".").join(path);
        // SAFETY: as promised by the caller. Global, so that later libraries can use this one.
        let library = unsafe {
            Library::open(Some(if local.is_file() { &local } else { path }), RTLD_NOW | RTLD_GLOBAL)
        };
        let library =
            library.map_err(|cause| Error::Read { path: path.into(), cause: io::Error::other(cause) })?;
        self.libraries.push(Arc::new(library));
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        static PROCESS: LazyLock<Library> = LazyLock::new(Library::this);
        // SAFETY: libm is a part of the C library, and loading it does nothing else.
        static LIBM: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new("libm.so.6") }.ok());

        let in_process = || address_in(&PROCESS, name).or_else(|| linked_statically(name));
        (self.addresses.get(name).copied())
            .or_else(|| self.libraries.iter().find_map(|library| address_in(library, name)))
            .or_else(|| self.process.then(|| in_process().or_else(|| address_in(LIBM.as_ref()?, name)))?)
    }
}

fn address_in(library: &Library, name: &str) -> Option<usize> {
    // SAFETY: the symbol is taken as a bare address, which every symbol is.
    let symbol = unsafe { library.get::<*mut c_void>(name.as_bytes()) };
    Some(symbol.ok()?.into_raw().expose_provenance())
}

/// The functions that glibc links into each executable, where `dlsym` cannot see them.
fn linked_statically(name: &str) -> Option<usize> {
    unsafe extern "C" {
        fn at_quick_exit(handler: extern "C" fn()) -> c_int;
    }
    let function = match name {
        "atexit" => libc::atexit as *const (),
        "at_quick_exit" => at_quick_exit as *const (),
        "pthread_atfork" => libc::pthread_atfork as *const (),
        "stat" => libc::stat as *const (),
        "fstat" => libc::fstat as *const (),
        "lstat" => libc::lstat as *const (),
        "fstatat" => libc::fstatat as *const (),
        "mknod" => libc::mknod as *const (),
        _ => return None,
    };
    Some(function.expose_provenance())
}
