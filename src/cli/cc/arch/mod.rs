//! The rows of the table of flags that belong to x86-64.

use std::ffi::OsStr;

use clap::ValueEnum;

use super::flags::Flags;
use super::table::Effect::*;
use super::table::Row;
use crate::cli::args::CpuName;

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    ("-march=*", Value(set_processor)),
    ("-mtune=* -mcpu=*", Value(check_model)),
    // What holds anyway
    ("-m64 -mabi=sysv -maddress-mode=long -mcmodel=small -masm=att -mfpmath=sse -m80387 -mhard-float -mieee-fp \
        -mfp-ret-in-387 -m128bit-long-double -mlong-double-80 -malign-double -mglibc -mred-zone -mpc80", Harmless),
    // Leave to use instructions, which only `-march` gives. No macro announces them.
    ("-m3dnow -m3dnowa -mabm -madx -maes -mamx-bf16 -mamx-int8 -mamx-tile -mavx -mavx2 -mavx5124fmaps \
        -mavx5124vnniw -mavx512bf16 -mavx512bitalg -mavx512bw -mavx512cd -mavx512dq -mavx512er -mavx512f \
        -mavx512fp16 -mavx512ifma -mavx512pf -mavx512vbmi -mavx512vbmi2 -mavx512vl -mavx512vnni \
        -mavx512vp2intersect -mavx512vpopcntdq -mavxvnni -mbmi -mbmi2 -mcldemote -mclflushopt -mclwb \
        -mclzero -mcrc32 -mcx16 -menqcmd -mf16c -mfma -mfma4 -mfsgsbase -mfxsr -mgfni -mhle -mhreset \
        -mkl -mlwp -mlzcnt -mmmx -mmovbe -mmovdir64b -mmovdiri -mmwait -mmwaitx -mpclmul -mpconfig -mpku \
        -mpopcnt -mprefetchwt1 -mprfchw -mptwrite -mrdpid -mrdrnd -mrdseed -mrtm -msahf -mserialize \
        -msgx -msha -mshstk -msse -msse2 -msse3 -msse4 -msse4.1 -msse4.2 -msse4a -mssse3 -mtbm \
        -mtsxldtrk -muintr -mvaes -mvpclmulqdq -mwaitpkg -mwbnoinvd -mwidekl -mxop -mxsave -mxsavec \
        -mxsaveopt -mxsaves", Harmless),
    // Tuning
    ("-m8bit-idiv -maccumulate-outgoing-args -malign-data=* -malign-stringops -mavx256-split-unaligned-load \
        -mavx256-split-unaligned-store -mbranch-cost=* -mcld -mdirect-extern-access -mfancy-math-387 \
        -minline-all-stringops -minline-stringops-dynamically -mmemcpy-strategy=* -mmemset-strategy=* -mmove-max=* \
        -momit-leaf-frame-pointer -mprefer-avx128 -mprefer-vector-width=* -mpush-args -mrecip -mrecip=* \
        -mrelax-cmpxchg-loop -msse2avx -mstack-protector-guard* -mstore-max=* -mstringop-strategy=* -mstv \
        -mtls-dialect=* -mtls-direct-seg-refs -mtune-ctrl=* -mvzeroupper -mstackrealign", Harmless),
    ("-m16 -m32 -mx32 -miamcu -mabi=* -maddress-mode=* -mcmodel=* -mandroid -mbionic -mmusl -muclibc",
        Refused("the only target is x86-64 Linux with glibc and the small code model")),
    ("-mms-bitfields -m96bit-long-double -mlong-double-64 -mlong-double-128 -mregparm=* -msseregparm -mrtd \
        -mpreferred-stack-boundary=* -mincoming-stack-boundary=* -mno-fp-ret-in-387 -mskip-rax-setup \
        -mvect8-ret-in-mem", Refused("it changes how data is laid out or passed")),
    ("-mfpmath=* -mpc32 -mpc64 -msoft-float -mno-hard-float -mno-80387 -mno-sse -mno-sse2 -mgeneral-regs-only \
        -mno-ieee-fp -mveclibabi=*", Refused("it changes how floats are computed")),
    ("-masm=* -mno-red-zone -mfentry* -mnop-mcount -mrecord-mcount -mrecord-return -minstrument-return=* \
        -mfunction-return=* -mindirect-branch* -mharden-sls=* -mforce-indirect-call -mmanual-endbr -mcet-switch",
        Refused("Whale writes no such code")),
];

fn set_processor(flags: &mut Flags, name: &OsStr) -> Result<(), String> {
    let level = CpuName::from_str(&name.to_string_lossy(), true).ok();
    // Code for every x86-64 also runs on a processor that is named by its model.
    flags.aot = flags.aot.clone().cpu(level.unwrap_or(CpuName::Baseline).into());
    if level.is_some() { Ok(()) } else { check_model(flags, name) }
}

/// The preprocessor refuses a model that it does not know. `-march` would make it announce instructions.
fn check_model(flags: &mut Flags, name: &OsStr) -> Result<(), String> {
    flags.c_options.preprocessor_arguments.push(["-mtune=".as_ref(), name].into_iter().collect());
    Ok(())
}
