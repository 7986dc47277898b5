//! What the front end knows of the C library by name.

use super::types::{Basic, Signature, Type, Types};

/// Functions that may be called without a declaration, or with `__builtin_` before their names.
///
/// The letters give the result and then the parameters; see [`letter_type`]. A dot allows more arguments.
const PROTOTYPES: &[(&str, &[&str])] = &[
    ("v", &["abort"]),
    ("i", &["rand", "getchar"]),
    ("l", &["clock", "random"]),
    ("vi", &["exit", "_exit", "_Exit", "srand"]),
    ("lp", &["atol", "time"]),
    ("lili", &["lseek"]),
    ("lipz", &["read", "write"]),
    ("ipi.", &["open"]),
    ("vp", &["free"]),
    ("vpz", &["bzero"]),
    ("pz", &["malloc"]),
    ("pzz", &["calloc", "aligned_alloc"]),
    ("ppz", &["realloc"]),
    ("pppz", &["memcpy", "memmove", "mempcpy"]),
    ("ppiz", &["memset", "memchr"]),
    ("ippz", &["memcmp", "bcmp", "strncmp", "strncasecmp"]),
    ("ipp", &["strcmp", "strcasecmp", "fputs", "vprintf"]),
    ("ippp", &["vfprintf", "vsprintf"]),
    ("ipzpp", &["vsnprintf"]),
    ("zp", &["strlen"]),
    ("zpz", &["strnlen"]),
    ("zpp", &["strspn", "strcspn"]),
    ("zpzzp", &["fwrite"]),
    ("sp", &["strdup", "getenv"]),
    ("spz", &["strndup"]),
    ("spp", &["strcpy", "stpcpy", "strcat", "strstr", "strpbrk"]),
    ("sppz", &["strncpy", "stpncpy", "strncat"]),
    ("spi", &["strchr", "strrchr"]),
    ("ip", &["puts", "atoi", "fflush", "unlink"]),
    ("ip.", &["printf", "scanf"]),
    ("ipp.", &["sprintf", "fprintf", "sscanf"]),
    ("ipzp.", &["snprintf"]),
    ("iip", &["fputc"]),
    (
        "ii",
        &[
            "putchar", "close", "isatty", "abs", "tolower", "toupper", "isalnum", "isalpha", "isdigit",
            "isprint", "isspace",
        ],
    ),
    ("ll", &["labs", "llabs", "imaxabs"]),
    ("rr", &["sqrt", "cbrt", "fabs", "floor", "ceil", "trunc", "round", "rint", "nearbyint", "exp", "exp2"]),
    ("rr", &["expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos", "atan"]),
    ("rr", &["sinh", "cosh", "tanh"]),
    ("rrr", &["pow", "fmod", "atan2", "hypot", "fmin", "fmax", "copysign", "nextafter", "remainder"]),
    ("rrrr", &["fma"]),
    ("rri", &["ldexp", "scalbn"]),
    ("rrp", &["frexp", "modf"]),
    ("lr", &["lrint", "lround", "llrint", "llround"]),
];

/// `real` is `double`, or `float` for the names that end in an added `f`.
fn letter_type(letter: char, real: Basic, types: &mut Types) -> Type {
    match letter {
        'i' => Type::INT,
        'l' => Type::LONG,
        'z' => Type::SIZE,
        'r' => real.into(),
        'p' => types.pointer_to(Type::VOID),
        's' => types.pointer_to(Basic::Char.into()),
        _ => Type::VOID,
    }
}

pub(super) fn function_type(name: &str, types: &mut Types) -> Option<Type> {
    let find =
        |name: &str| PROTOTYPES.iter().find(|(_, names)| names.contains(&name)).map(|&(letters, _)| letters);
    let (letters, real) = match find(name) {
        Some(letters) => (letters, Basic::Double),
        None => (find(name.strip_suffix('f')?).filter(|letters| letters.contains('r'))?, Basic::Float),
    };
    let mut parameters: Vec<_> =
        letters.trim_end_matches('.').chars().map(|it| letter_type(it, real, types)).collect();
    let result = parameters.remove(0);
    Some(types.function(Signature {
        result,
        parameters,
        is_variadic: letters.ends_with('.'),
        is_prototype: true,
    }))
}

/// The feature that a library function stands for, if checked code cannot run under it.
pub(crate) fn unsupported_feature(name: &str) -> Option<&'static str> {
    Some(match name.trim_start_matches('_') {
        "setjmp" | "sigsetjmp" | "longjmp" | "siglongjmp" => "`setjmp` and `longjmp`",
        "getcontext" | "setcontext" | "swapcontext" | "makecontext" | "vfork" => "switching contexts",
        "pthread_create" | "thrd_create" => "threads",
        _ => return None,
    })
}
