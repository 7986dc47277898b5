//! The functions of libm that take and give only numbers, and so can harm no host.

use ir::{CallingConvention, FunctionDeclaration, Type};

const UNARY: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cbrt",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "floor",
    "log",
    "log10",
    "log1p",
    "log2",
    "logb",
    "nearbyint",
    "rint",
    "round",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "tgamma",
    "trunc",
];
const BINARY: &[&str] =
    &["atan2", "copysign", "fdim", "fmax", "fmin", "fmod", "hypot", "nextafter", "pow", "remainder"];

/// Whether an import is such a function, under its true signature.
pub fn is_pure(import: &FunctionDeclaration) -> bool {
    let (Some(name), signature) = (import.link_name.as_deref(), &import.signature) else { return false };
    let (name, float) = match signature.params.first() {
        Some(Type::F64) => (Some(name), &Type::F64),
        Some(Type::F32) => (name.strip_suffix('f'), &Type::F32),
        _ => return false,
    };
    let fits = name.is_some_and(|name| match (&signature.params[1..], &signature.ret) {
        ([], Type::I32) => name == "ilogb",
        ([], Type::I64) => matches!(name, "lround" | "llround" | "lrint" | "llrint"),
        (_, result) if result != float => false,
        ([], _) => UNARY.contains(&name),
        ([Type::I32], _) => matches!(name, "ldexp" | "scalbn"),
        ([second], _) => second == float && BINARY.contains(&name),
        ([second, third], _) => second == float && third == float && name == "fma",
        _ => false,
    });
    fits && signature.convention == CallingConvention::SysV64 && !signature.variadic
}
