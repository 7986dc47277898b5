//! Compiles this crate once more, into the position-independent object that goes into every Whale object.

use std::path::PathBuf;
use std::process::Command;
use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(standalone)");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Without `link`, rustc skips LTO and leaves core's symbols undefined.
    let status = Command::new(env::var("RUSTC")?)
        .args(["src/lib.rs", "--crate-name=whale_runtime", "--edition=2024", "--cfg=standalone"])
        .args(["--crate-type=staticlib", "--emit=obj,link", "--cap-lints=allow", "-Clto=fat"])
        .args(["-Copt-level=3", "-Cpanic=abort", "-Ccodegen-units=1", "-Crelocation-model=pic"])
        .args(["-Cforce-unwind-tables", "--target", &env::var("TARGET")?, "--out-dir"])
        .arg(&out)
        .status()?;
    if !status.success() {
        return Err("rustc could not build the standalone runtime".into());
    }
    Ok(std::fs::remove_file(out.join("libwhale_runtime.a"))?)
}
