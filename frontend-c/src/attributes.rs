//! gcc's attributes, and what Whale makes of each. Any other word is ignored, as gcc ignores it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// What an attribute means to the parser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Alias,
    Aligned,
    Cleanup,
    Common(bool),
    Constructor,
    Copy,
    Destructor,
    GnuInline,
    Inlining(ir::Inlining),
    Kept,
    Mode,
    NeverReturns,
    NoSanitize,
    Optimize,
    Packed,
    ReturnsTwice,
    Section,
    TransparentUnion,
    Visibility,
    Weak,
    WeakReference,
    ZeroUnset,
    /// It changes no result of a valid program.
    Harmless,
    /// Refused where the type is used.
    RefusedType(&'static str),
    /// Refused where the function or variable is used or defined.
    RefusedObject(&'static str),
    /// Refused wherever it stands.
    Refused(&'static str),
}

use Meaning::*;

#[rustfmt::skip]
const TABLE: &[(&str, Meaning)] = &[
    ("alias", Alias),
    ("aligned", Aligned),
    ("always_inline", Inlining(ir::Inlining::Always)),
    ("cleanup", Cleanup),
    ("common", Common(true)),
    ("constructor", Constructor),
    ("destructor", Destructor),
    ("gnu_inline", GnuInline),
    ("mode", Mode),
    ("no_sanitize", NoSanitize),
    ("no_sanitize_memory", ZeroUnset),
    ("nocommon", Common(false)),
    ("noinline noipa", Inlining(ir::Inlining::Never)),
    ("noreturn", NeverReturns),
    ("optimize", Optimize),
    ("packed", Packed),
    ("section", Section),
    ("transparent_union", TransparentUnion),
    ("used retain", Kept),
    ("visibility", Visibility),
    ("weak", Weak),
    ("weakref", WeakReference),
    // Whale accepts these in some places only.
    ("copy", Copy),
    ("returns_twice", ReturnsTwice),
    // Warnings, of which Whale has none.
    ("access deprecated designated_init error fallthrough fd_arg fd_arg_read fd_arg_write flag_enum format format_arg \
      maybe_unused nodiscard nonstring null_terminated_string_arg sentinel strict_flex_array tainted_args unavailable \
      unused warn_if_not_aligned warn_unused warn_unused_result warning", Harmless),
    // Promises, on which Whale does not rely.
    ("alloc_align alloc_size assume assume_aligned const counted_by leaf malloc may_alias nonnull nonnull_if_nonzero \
      nothrow pure reproducible returns_nonnull uninitialized unsequenced", Harmless),
    // Advice on the code and its place.
    ("artificial cold externally_visible flatten hot no_icf no_reorder noclone nodirect_extern_access noinit noplt \
      persistent simd target target_clones tls_model", Harmless),
    // Instrumentation and hardening, which Whale does not add.
    ("cf_check fentry_name fentry_section function_return indirect_branch indirect_return no_address_safety_analysis \
      no_instrument_function no_profile_instrument_function no_sanitize_address no_sanitize_coverage no_sanitize_thread \
      no_sanitize_undefined no_split_stack no_stack_limit no_stack_protector nocf_check stack_protect strub \
      zero_call_used_regs", Harmless),
    // What holds anyway under the psABI, or has no effect there.
    ("callee_pop_aggregate_return cdecl fastcall force_align_arg_pointer gcc_struct regparm sseregparm stdcall sysv_abi \
      thiscall", Harmless),
    ("hardbool", RefusedType("the `hardbool` attribute")),
    ("ms_abi", RefusedType("the `ms_abi` attribute")),
    ("ms_struct", RefusedType("the `ms_struct` attribute")),
    ("no_callee_saved_registers", RefusedType("the `no_callee_saved_registers` attribute")),
    ("preserve_none", RefusedType("the `preserve_none` attribute")),
    ("scalar_storage_order", RefusedType("the `scalar_storage_order` attribute")),
    ("vector_size vector_mask", RefusedType("vector types")),
    ("ifunc", RefusedObject("the `ifunc` attribute")),
    ("interrupt", RefusedObject("the `interrupt` attribute")),
    ("ms_hook_prologue", RefusedObject("the `ms_hook_prologue` attribute")),
    ("naked", RefusedObject("the `naked` attribute")),
    ("no_caller_saved_registers", RefusedObject("the `no_caller_saved_registers` attribute")),
    ("patchable_function_entry", RefusedObject("the `patchable_function_entry` attribute")),
    ("symver", RefusedObject("the `symver` attribute")),
    ("musttail", Refused("the `musttail` attribute")),
];

fn rows() -> impl Iterator<Item = (&'static str, Meaning)> {
    TABLE.iter().flat_map(|&(names, meaning)| names.split_whitespace().map(move |name| (name, meaning)))
}

/// The meaning of an attribute's name, without the underscores that may enclose it.
pub(crate) fn meaning(name: &[u8]) -> Meaning {
    static BY_NAME: LazyLock<FxHashMap<&[u8], Meaning>> =
        LazyLock::new(|| rows().map(|(name, meaning)| (name.as_bytes(), meaning)).collect());
    BY_NAME.get(name).copied().unwrap_or(Harmless)
}

/// The names for which `__has_attribute` holds.
pub(crate) fn advertised() -> impl Iterator<Item = &'static str> {
    let is_withheld = |meaning| matches!(meaning, Copy | RefusedType(_) | RefusedObject(_) | Refused(_));
    rows().filter(move |&(_, meaning)| !is_withheld(meaning)).map(|(name, _)| name)
}

/// The flag in a string of `optimize`, as attribute or pragma, that would change what a function means.
pub(crate) fn meaningful_optimization(flags: &str) -> Option<&'static str> {
    let changes =
        ["pack-struct", "rounding-math", "short-enums", "signaling-nans", "single-precision-constant"];
    let mut names = flags.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    names.find_map(|name| changes.into_iter().find(|it| *it == name.strip_prefix("-f").unwrap_or(name)))
}

/// What `visibility`, as attribute, pragma or flag, means by a word.
pub(crate) fn visibility(word: &str) -> Result<ir::Visibility, &'static str> {
    ir::Visibility::from_word(if word == "internal" { "hidden" } else { word })
        .ok_or("a visibility is `default`, `protected`, `hidden` or `internal`")
}
