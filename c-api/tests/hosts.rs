//! The libraries, as C and Python use them.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Cargo puts the libraries beside this test.
fn library(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(name)
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_header_is_up_to_date() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let header = cbindgen::Builder::new().with_src("src/lib.rs").with_config(config).generate().unwrap();
    assert!(
        !header.write_to_file("include/whale.h"),
        "include/whale.h was out of date, and is now written anew"
    );
}

#[test]
fn a_host_in_c_links_with_either_library() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libwhale_c.so", "libwhale_c.a"] {
        let host = folder.path().join("host");
        let flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-Iinclude", "tests/host.c"];
        output(Command::new("cc").args(flags).arg(library(name)).args(["-lm", "-o"]).arg(&host));
        assert_eq!(output(&mut Command::new(host)), "all held\n");
    }
}

#[test]
fn the_example_runs_in_python() {
    let printed =
        output(Command::new("python3").arg(Path::new("../examples/host.py")).arg(library("libwhale_c.so")));
    assert_eq!(
        printed,
        "the program says: summing\n10\ntrap: pointer range is outside its allocation in sum at sum.c:6\nthe program says: summing\n3\n"
    );
}
