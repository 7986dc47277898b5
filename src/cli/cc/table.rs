//! Every flag of `whale cc`: it is honoured, harmless, or refused by name.

use std::ffi::OsStr;

use clap::ValueEnum;
use whale::c::Macro;

use super::arch;
use super::flags::{Flags, Stop};
use crate::cli::args::{ErrorFormat, parse_bytes};

#[derive(Clone, Copy)]
pub enum Effect {
    /// Gets `false` for the form with `no-`.
    Switch(fn(&mut Flags, bool)),
    /// Gets the flag's value, and may say what is wrong with it.
    Value(fn(&mut Flags, &OsStr) -> Result<(), String>),
    StopAt(Stop),
    /// Goes to these runs of the system's `cc`, as it was written.
    Pass(&'static [Tool]),
    /// No valid program can tell whether it was followed.
    Harmless,
    /// The text says why. The form with `no-` asks for what we do anyway, unless it has a row of its own.
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub enum Tool {
    Preprocessor,
    /// The preprocessor, where its text is the output.
    Printer,
    Assembler,
    Linker,
}

use Effect::*;
use Tool::*;

/// Names, with blanks between them, and their effect. A name that ends in `*` has its value joined to it, one
/// in `+` has it in the next word, and one in `:` has it in either place. The longest name that fits holds.
pub type Row = (&'static str, Effect);

pub fn rows() -> impl Iterator<Item = &'static Row> {
    ROWS.iter().chain(arch::ROWS)
}

#[rustfmt::skip]
const ROWS: &[Row] = &[
    // What is made
    ("-o: --output:", Value(|flags, path| set(&mut flags.output, Some(path.into())))),
    ("-x:", Value(Flags::set_language)),
    ("-E", StopAt(Stop::Preprocess)),
    ("--lex", StopAt(Stop::Lex)),
    ("--parse", StopAt(Stop::Parse)),
    ("--validate", StopAt(Stop::Validate)),
    ("-fsyntax-only", StopAt(Stop::SyntaxOnly)),
    ("--tacky", StopAt(Stop::Tacky)),
    ("--codegen", StopAt(Stop::Codegen)),
    ("-S", StopAt(Stop::Assembly)),
    ("-c", StopAt(Stop::Object)),

    // Questions, and Whale's own
    ("--help -h", Switch(|flags, _| flags.asks_help = true)),
    ("--version", Switch(|flags, _| flags.asks_version = true)),
    ("-v --verbose", Switch(|flags, _| flags.is_verbose = true)),
    ("-print-* --print-*", Value(|flags, name| flags.ask("-print-", name))),
    ("-dump*", Value(|flags, name| flags.ask("-dump", name))),
    ("--timings", Switch(|flags, _| flags.timings = true)),
    ("--max-input:", Value(|flags, size| set(&mut flags.max_input, Some(parse_bytes(&text(size))?)))),
    ("--error-format:", Value(|flags, name| set(&mut flags.error_format, Some(ErrorFormat::from_str(&text(name), true)?)))),
    ("-fzero-unset", Switch(|flags, is_on| flags.c_options.zero_unset = is_on)),

    // Preprocessing
    ("-I:", Value(|flags, dir| push(&mut flags.c_options.include_dirs, dir.into()))),
    ("-D:", Value(|flags, it| push(&mut flags.c_options.macros, Macro::Define(text(it))))),
    ("-U:", Value(|flags, it| push(&mut flags.c_options.macros, Macro::Undefine(text(it))))),
    ("-include: --include: -imacros: --imacros: \
        -isystem: -iquote: -idirafter: -isysroot: -iprefix: -iwithprefix: -iwithprefixbefore: \
        -nostdinc -undef -trigraphs -Xpreprocessor+ -ffreestanding -fhosted -finput-charset=* \
        -fmacro-prefix-map=* -ffile-prefix-map=* -fmax-include-depth=* -fcanonical-system-headers \
        -fdollars-in-identifiers -fextended-identifiers -ftrack-macro-expansion*", Pass(&[Preprocessor])),
    ("-P -C -CC -dM -dD -dN -dI -dU -MG -fdirectives-only -fworking-directory", Pass(&[Printer])),
    ("-H", Switch(|flags, _| flags.lists_headers = true)),
    ("-Wp,*", Value(Flags::pass_to_preprocessor)),
    ("-fpreprocessed", Switch(|flags, is_on| flags.is_preprocessed = is_on)),
    ("-M", Switch(|flags, _| flags.print_dependencies("-M"))),
    ("-MM", Switch(|flags, _| flags.print_dependencies("-MM"))),
    ("-MD", Switch(|flags, _| flags.dependencies.beside = Some("-MD"))),
    ("-MMD", Switch(|flags, _| flags.dependencies.beside = Some("-MMD"))),
    ("-MP", Switch(|flags, _| flags.dependencies.has_phony_targets = true)),
    ("-MF:", Value(|flags, path| set(&mut flags.dependencies.file, Some(path.into())))),
    ("-MT:", Value(|flags, name| push(&mut flags.dependencies.targets, ("-MT", name.into())))),
    ("-MQ:", Value(|flags, name| push(&mut flags.dependencies.targets, ("-MQ", name.into())))),

    // The language
    ("-std=* --std:", Value(Flags::set_standard)),
    ("-ansi", Switch(|flags, _| flags.c_options.standard = Some("c90".into()))),
    ("-pedantic-errors --pedantic-errors", Switch(|flags, _| flags.c_options.pedantic_errors = true)),
    ("-funsigned-char", Switch(|flags, is_on| flags.c_options.types.unsigned_char = is_on)),
    ("-fsigned-char", Switch(|flags, is_on| flags.c_options.types.unsigned_char = !is_on)),
    ("-fshort-enums", Switch(|flags, is_on| flags.c_options.types.short_enums = is_on)),
    ("-fshort-wchar", Switch(|flags, is_on| flags.c_options.types.short_wchar = is_on)),
    ("-fsingle-precision-constant", Switch(|flags, is_on| flags.c_options.types.single_precision_constant = is_on)),
    ("-frounding-math", Switch(|flags, is_on| flags.c_options.rounding_math = is_on)),
    ("-fasm -fsigned-bitfields -fexec-charset=UTF-8 -fexec-charset=utf-8 -fpermissive -flax-vector-conversions \
        -fstrict-flex-arrays* -freg-struct-return", Harmless),
    ("-fpack-struct -fpack-struct=* -funsigned-bitfields -fno-signed-bitfields -fsso-struct=* -fexec-charset=* \
        -fwide-exec-charset=* -fpcc-struct-return -fno-reg-struct-return -fleading-underscore -fcall-saved-* \
        -fcall-used-* -ffixed-*", Refused("it changes how data is laid out, named or passed")),
    ("-fno-asm -fms-extensions -fplan9-extensions -fcond-mismatch -fallow-parameterless-variadic-functions \
        -traditional -traditional-cpp -fopenmp -fopenacc -fgnu-tm -fgimple", Refused("Whale lacks that dialect")),
    ("-ftrapv", Refused("signed overflow wraps")),
    ("-fsignaling-nans -fnon-call-exceptions", Refused("the optimiser does not keep exceptions")),

    // These concern C++ alone, and reach C through shared settings
    ("-frtti -fvisibility-inlines-hidden -fthreadsafe-statics -fstrict-enums -fsized-deallocation", Harmless),

    // Symbols
    ("-fcommon", Switch(|flags, is_on| flags.c_options.symbols.common = is_on)),
    ("-fgnu89-inline", Switch(|flags, is_on| flags.c_options.symbols.gnu89_inline = is_on)),
    ("-fvisibility=*", Value(|flags, word| flags.c_options.symbols.set_visibility(&text(word)).map_err(Into::into))),
    ("-ffunction-sections -fdata-sections", Harmless),
    ("-fkeep-inline-functions -fkeep-static-functions -fwhole-program", Refused("it changes which symbols an object has")),

    // Warnings. The system's `cc` knows their names, and looks for those that are fatal.
    ("-W* -w -pedantic --pedantic --all-warnings --extra-warnings", Pass(&[Preprocessor, Linker])),
    ("-fbuiltin -fbuiltin-* -fopenmp-simd", Pass(&[Preprocessor])),
    ("-Werror*", Value(Flags::make_warnings_fatal)),
    ("-fdiagnostics-* -fmessage-length=* -fmax-errors=* -fshow-column -ftabstop=* -fanalyzer -fanalyzer-*", Harmless),

    // Code. All of it is position-independent, so only macros follow `-fPIC`.
    ("-O0", Switch(|flags, _| flags.aot = flags.aot.clone().optimize(false))),
    ("-O -O1 -O2 -O3 -O4 -O5 -O6 -O7 -O8 -O9 -Os -Oz -Og -Ofast", Switch(|flags, _| flags.aot = flags.aot.clone().optimize(true))),
    ("-g0 -ggdb0", Switch(|flags, _| flags.aot = flags.aot.clone().debug(false))),
    ("-g -g1 -g2 -g3 -ggdb -ggdb1 -ggdb2 -ggdb3 -gdwarf -gdwarf-2 -gdwarf-3 -gdwarf-4 -gdwarf-5",
        Switch(|flags, _| flags.aot = flags.aot.clone().debug(true))),
    ("-fPIC -fpic -fPIE -fpie", Pass(&[Preprocessor])),
    ("-fsanitize=*", Value(|flags, names| flags.sanitize(names, true))),
    ("-fno-sanitize=*", Value(|flags, names| flags.sanitize(names, false))),
    ("-p -pg --coverage -coverage -fprofile -fprofile-arcs -fprofile-generate* -ftest-coverage \
        -finstrument-functions* -fsanitize-coverage=* -fpatchable-function-entry=* -flive-patching* -fsplit-stack \
        -fstack-limit* -fvtable-verify=*", Refused("Whale adds no such code")),
    ("-gstabs* -gcoff* -gxcoff* -gvms -gctf -gbtf -gdwarf64 -gtoggle -gsplit-dwarf -save-temps* -fstack-usage \
        -fcallgraph-info* -fdump-* -aux-info:", Refused("Whale writes no such output")),
    ("-fplugin* -specs: --specs: -wrapper+", Refused("it configures gcc itself")),
    // Details of debugging information
    ("-gz -gz=* -gdwarf32 -gstrict-dwarf -gcolumn-info -grecord-gcc-switches -gpubnames -ggnu-pubnames \
        -ginline-points -gstatement-frontiers -gvariable-location-views -gdescribe-dies -gas-loc-support \
        -gas-locview-support -fdebug-prefix-map=* -fdebug-types-section -fdwarf2-cfi-asm -fmerge-debug-strings \
        -feliminate-unused-debug-symbols -feliminate-unused-debug-types -femit-struct-debug-* -fverbose-asm \
        -frecord-gcc-switches -fident -frandom-seed* -fasynchronous-unwind-tables -funwind-tables -fexceptions \
        -fomit-frame-pointer", Harmless),
    // Liberties that Whale never takes
    ("-fwrapv -fwrapv-pointer -fstrict-overflow -fstrict-aliasing -fdelete-null-pointer-checks -ffast-math \
        -fassociative-math -freciprocal-math -funsafe-math-optimizations -ffinite-math-only -fmath-errno \
        -fsigned-zeros -ftrapping-math -ffloat-store -fexcess-precision=standard -fexcess-precision=fast \
        -ffp-contract=off -ffp-contract=on -ffp-contract=fast -fstack-reuse=* -funsafe-loop-optimizations", Harmless),
    // Defences against faults that trap here
    ("-fstack-protector -fstack-protector-all -fstack-protector-explicit -fstack-protector-strong -fstack-check \
        -fstack-check=* -fstack-clash-protection -fcf-protection -fcf-protection=* -fzero-call-used-regs=* \
        -ftrivial-auto-var-init=* -fharden-compares -fharden-conditional-branches -fsanitize-recover \
        -fsanitize-recover=* -fsanitize-trap -fsanitize-trap=* -fsanitize-undefined-trap-on-error \
        -fsanitize-address-use-after-scope -fsanitize-memory-track-origins* -static-libasan -static-libubsan \
        -static-liblsan", Harmless),
    // How gcc itself works, and passes of the book "Writing a C Compiler"
    ("-pipe --param: -flto -flto=* -flto-partition=* -flto-compression-level=* -ffat-lto-objects -fuse-linker-plugin \
        -fprofile-use -fprofile-use=* -fprofile-correction -fprofile-update=* -fprofile-dir=* -fauto-profile* \
        -ftime-report -fmem-report -fopt-info* -fchecking* -fpch-deps -fpch-preprocess -ftls-model=* \
        -fmerge-constants -fmerge-all-constants -fkeep-static-consts -fzero-initialized-in-bss -fgnu-unique \
        -ftoplevel-reorder -funit-at-a-time -finline-limit* -fstrength-reduce -fforce-addr -fregmove -floop-block \
        -floop-optimize -floop-strip-mine -ftree-loop-linear -fvect-cost-model -ftree-vectorizer-verbose=* \
        -fsync-libcalls -ftrampolines --fold-constants --eliminate-unreachable-code --propagate-copies \
        --eliminate-dead-stores", Harmless),
    // The passes of gcc's optimiser
    ("-faggressive-loop-optimizations -falign-functions -falign-functions=* -falign-jumps \
        -falign-jumps=* -falign-labels -falign-labels=* -falign-loops -falign-loops=* -fallocation-dce \
        -fallow-store-data-races -fauto-inc-dec -fbit-tests -fbranch-count-reg -fbranch-probabilities \
        -fcaller-saves -fcode-hoisting -fcombine-stack-adjustments -fcompare-elim -fconserve-stack \
        -fcprop-registers -fcrossjumping -fcse-follow-jumps -fcx-fortran-rules -fcx-limited-range -fdce \
        -fdefer-pop -fdelayed-branch -fdelete-dead-exceptions -fdevirtualize \
        -fdevirtualize-speculatively -fdse -fearly-inlining -fexpensive-optimizations -ffinite-loops \
        -fforward-propagate -ffp-int-builtin-inexact -ffunction-cse -fgcse -fgcse-after-reload \
        -fgcse-las -fgcse-lm -fgcse-sm -fgraphite -fgraphite-identity -fguess-branch-probability \
        -fhoist-adjacent-loads -fif-conversion -fif-conversion2 -findirect-inlining -finline \
        -finline-atomics -finline-functions -finline-functions-called-once -finline-small-functions \
        -fipa-bit-cp -fipa-cp -fipa-cp-clone -fipa-icf -fipa-icf-functions -fipa-icf-variables \
        -fipa-modref -fipa-profile -fipa-pta -fipa-pure-const -fipa-ra -fipa-reference \
        -fipa-reference-addressable -fipa-sra -fipa-stack-alignment -fipa-strict-aliasing -fipa-vrp \
        -fira-algorithm=* -fira-hoist-pressure -fira-loop-pressure -fira-region=* -fira-share-save-slots \
        -fira-share-spill-slots -fisolate-erroneous-paths-attribute \
        -fisolate-erroneous-paths-dereference -fivopts -fjump-tables -fkeep-gc-roots-live -flifetime-dse \
        -flifetime-dse=* -flimit-function-alignment -flive-range-shrinkage -floop-interchange \
        -floop-nest-optimize -floop-parallelize-all -floop-unroll-and-jam -flra-remat -fmodulo-sched \
        -fmodulo-sched-allow-regmoves -fmove-loop-invariants -fmove-loop-stores -foptimize-sibling-calls \
        -foptimize-strlen -fpartial-inlining -fpeel-loops -fpeephole -fpeephole2 -fplt \
        -fpredictive-commoning -fprefetch-loop-arrays -fprintf-return-value -fprofile-partial-training \
        -fprofile-reorder-functions -free -frename-registers -freorder-blocks \
        -freorder-blocks-algorithm=* -freorder-blocks-and-partition -freorder-functions \
        -frerun-cse-after-loop -freschedule-modulo-scheduled-loops -fsave-optimization-record \
        -fsched-critical-path-heuristic -fsched-dep-count-heuristic -fsched-group-heuristic \
        -fsched-interblock -fsched-last-insn-heuristic -fsched-pressure -fsched-rank-heuristic \
        -fsched-spec -fsched-spec-insn-heuristic -fsched-spec-load -fsched-spec-load-dangerous \
        -fsched-stalled-insns -fsched-stalled-insns-dep -fsched-stalled-insns-dep=* \
        -fsched-stalled-insns=* -fsched2-use-superblocks -fschedule-fusion -fschedule-insns \
        -fschedule-insns2 -fsection-anchors -fsel-sched-pipelining -fsel-sched-pipelining-outer-loops \
        -fsel-sched-reschedule-pipelined -fselective-scheduling -fselective-scheduling2 \
        -fsemantic-interposition -fshrink-wrap -fshrink-wrap-separate -fsimd-cost-model=* \
        -fsplit-ivs-in-unroller -fsplit-loops -fsplit-paths -fsplit-wide-types -fsplit-wide-types-early \
        -fssa-backprop -fssa-phiopt -fstdarg-opt -fstore-merging -fstrict-volatile-bitfields \
        -fthread-jumps -ftracer -ftree-bit-ccp -ftree-builtin-call-dce -ftree-ccp -ftree-ch \
        -ftree-coalesce-vars -ftree-copy-prop -ftree-cselim -ftree-dce -ftree-dominator-opts -ftree-dse \
        -ftree-forwprop -ftree-fre -ftree-loop-distribute-patterns -ftree-loop-distribution \
        -ftree-loop-if-convert -ftree-loop-im -ftree-loop-ivcanon -ftree-loop-optimize \
        -ftree-loop-vectorize -ftree-lrs -ftree-parallelize-loops=* -ftree-partial-pre -ftree-phiprop \
        -ftree-pre -ftree-pta -ftree-reassoc -ftree-scev-cprop -ftree-sink -ftree-slp-vectorize \
        -ftree-slsr -ftree-sra -ftree-switch-conversion -ftree-tail-merge -ftree-ter -ftree-vectorize \
        -ftree-vrp -funconstrained-commons -funroll-all-loops -funroll-completely-grow-size \
        -funroll-loops -funswitch-loops -fvar-tracking -fvar-tracking-assignments \
        -fvar-tracking-assignments-toggle -fvar-tracking-uninit -fvariable-expansion-in-unroller \
        -fvect-cost-model=* -fversion-loops-for-strides -fvpt -fweb", Harmless),

    // Assembling and linking
    ("-Wa,* -Xassembler+", Pass(&[Assembler])),
    ("--sysroot: -B:", Pass(&[Preprocessor, Assembler, Linker])),
    ("-pthread", Pass(&[Preprocessor, Linker])),
    ("-l:", Value(Flags::add_library)),
    ("-L:", Value(Flags::add_library_dir)),
    ("-Wl,* -Xlinker+ -z: -u+ -e+ --entry: -T: -fuse-ld=* -shared --shared -static --static -static-pie \
        -static-libgcc -shared-libgcc -static-libstdc++ -pie -no-pie -rdynamic -export-dynamic -s -r -nostdlib \
        -nostartfiles -nodefaultlibs -nolibc", Pass(&[Linker])),
];

fn text(value: &OsStr) -> String {
    value.to_string_lossy().into_owned()
}

fn set<T>(place: &mut T, value: T) -> Result<(), String> {
    *place = value;
    Ok(())
}

fn push<T>(list: &mut Vec<T>, value: T) -> Result<(), String> {
    list.push(value);
    Ok(())
}
