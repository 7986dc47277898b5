//! Cranelift's settings.

use std::sync::OnceLock;

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable, Flags};
use target_lexicon::{Architecture, BinaryFormat, Environment, OperatingSystem, Triple, Vendor};

use crate::Error;

/// A level of the x86-64 instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cpu {
    /// Every x86-64 processor.
    Baseline,
    /// x86-64-v2: SSE4.2 and POPCNT.
    V2,
    /// x86-64-v3: AVX2 and BMI.
    V3,
    /// x86-64-v4: AVX-512.
    V4,
    /// Whatever this processor has.
    Native,
}

/// What a target is set up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// Generating code.
    Plain,
    /// The same, with an allocator that keeps nothing in a register from one block to the next.
    Hasty,
    /// Cranelift's optimiser.
    Optimizing,
    /// A `JITModule`, which refuses position-independent code although it gets only finished bytes.
    Loading,
}

const TRIPLE: Triple = Triple {
    architecture: Architecture::X86_64,
    vendor: Vendor::Unknown,
    operating_system: OperatingSystem::Linux,
    environment: Environment::Gnu,
    binary_format: BinaryFormat::Elf,
};

/// Each is built once.
pub fn isa(cpu: Cpu, setting: Setting) -> Result<OwnedTargetIsa, Error> {
    static BUILT: [[OnceLock<OwnedTargetIsa>; 4]; 5] = [const { [const { OnceLock::new() }; _] }; _];
    let built = &BUILT[cpu as usize][setting as usize];
    match built.get() {
        Some(isa) => Ok(isa.clone()),
        None => build(cpu, setting).map(|isa| built.get_or_init(|| isa).clone()),
    }
}

fn build(cpu: Cpu, setting: Setting) -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", if setting == Setting::Optimizing { "speed" } else { "none" }),
        ("enable_verifier", if crate::options::VERIFIES { "true" } else { "false" }),
        // The JIT and object files run the same code; the linker makes what is near direct.
        ("is_pic", if setting == Setting::Loading { "false" } else { "true" }),
        ("regalloc_algorithm", if setting == Setting::Hasty { "single_pass" } else { "backtracking" }),
        ("use_colocated_libcalls", "true"),
        ("enable_pinned_reg", "true"),
        // Traps list their callers by following frame pointers.
        ("preserve_frame_pointers", "true"),
        // No call has more results than registers, but Cranelift also lays out the signatures of intrinsics.
        ("enable_multi_ret_implicit_sret", "true"),
    ] {
        flags.set(name, value).map_err(Error::internal)?;
    }
    let mut isa = isa::lookup(TRIPLE).map_err(Error::internal)?;
    match cpu {
        Cpu::Baseline => Ok(()),
        Cpu::V2 => isa.enable("x86-64-v2").map_err(Error::internal),
        // Cranelift's presets lack AVX itself, without which it uses neither AVX2 nor FMA.
        Cpu::V3 => isa.enable("x86-64-v3").and(isa.enable("has_avx")).map_err(Error::internal),
        Cpu::V4 => isa.enable("x86-64-v4").and(isa.enable("has_avx")).map_err(Error::internal),
        Cpu::Native => cranelift_native::infer_native_flags(&mut isa).map_err(Error::internal),
    }?;
    // Only atomics of 128 bits use it, and only the very first processors lack it.
    isa.enable("has_cmpxchg16b").map_err(Error::internal)?;
    isa.finish(Flags::new(flags)).map_err(Error::internal)
}
