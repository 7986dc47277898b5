//! The real functions that a module's models stand for, as a shared library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::objects::output;

/// Builds the library in `folder`, unless it is there.
pub fn library(folder: &Path) -> Result<PathBuf> {
    let library = folder.join("peers.so");
    if !library.exists() {
        fs::write(folder.join("peers.c"), generator::PEER_SOURCE)?;
        output(
            Command::new("cc").args(["-shared", "-fPIC", "peers.c", "-o", "peers.so"]).current_dir(folder),
        )?;
    }
    Ok(library)
}
