//! The C library functions that every engine implements itself, on tracked memory.

use crate::{CallingConvention, FunctionDeclaration, Type};

crate::spelled! {
    /// An import whose effect on memory is tracked exactly.
    TrackedImport {
        Malloc "malloc", Calloc "calloc", Realloc "realloc", AlignedAlloc "aligned_alloc", Free "free",
        Memcpy "memcpy", Memmove "memmove", Memset "memset",
    }
}

impl TrackedImport {
    /// Recognises the declaration of an import by its link name and its true signature, in which any data
    /// pointer stands for `void *` and signedness is free.
    pub fn of(import: &FunctionDeclaration) -> Option<Self> {
        use Type::{I32, I64, Ptr, U32, U64, Void};
        let tracked = Self::from_word(import.link_name.as_deref()?)?;
        let signature = &import.signature;
        let fits = matches!(
            (tracked, &signature.params[..], &signature.ret),
            (Self::Malloc, [U64 | I64], Ptr(_))
                | (Self::Calloc | Self::AlignedAlloc, [U64 | I64, U64 | I64], Ptr(_))
                | (Self::Realloc, [Ptr(_), U64 | I64], Ptr(_))
                | (Self::Free, [Ptr(_)], Void)
                | (Self::Memcpy | Self::Memmove, [Ptr(_), Ptr(_), U64 | I64], Ptr(_))
                | (Self::Memset, [Ptr(_), I32 | U32, U64 | I64], Ptr(_))
        );
        (fits && signature.convention == CallingConvention::SysV64 && !signature.variadic).then_some(tracked)
    }
}
