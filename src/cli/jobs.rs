//! Shares the processors with the other jobs of a parallel `make`.

use std::num::NonZeroUsize;

use jobserver::{Acquired, Client, FromEnvErrorKind};

/// Under a jobserver, limits the compiler to its own thread and one for each token that is free now. The tokens go
/// back when they are dropped.
pub fn claim() -> Vec<Acquired> {
    // SAFETY: the command has opened no file yet, so a descriptor that the environment names is inherited or closed.
    let tokens = match unsafe { Client::from_env_ext(true) }.client {
        Ok(client) => {
            let others = std::thread::available_parallelism().map_or(1, NonZeroUsize::get) - 1;
            (0..others).map_while(|_| client.try_acquire().ok()?).collect()
        }
        Err(error) if matches!(error.kind(), FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => {
            return Vec::new();
        }
        // Make runs jobs in parallel, but has closed its pipe for this one.
        Err(_) => Vec::new(),
    };
    // If that fails, the first parallel step starts the usual pool.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(1 + tokens.len()).use_current_thread().build_global();
    tokens
}
