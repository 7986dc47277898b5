//! Links the `whale` command at a fixed address, as gcc's own compilers are: relocating Cranelift's tables
//! would otherwise take a good part of a short run.

fn main() {
    println!("cargo::rustc-link-arg-bins=-no-pie");
    println!("cargo::rerun-if-changed=build.rs");
}
