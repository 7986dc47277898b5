//! The C library, as every front end and engine knows it.
//!
//! An import is one of its functions if it has that link name and a signature that fits.

mod description;
mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use self::description::*;
use self::table::{DESCRIPTIONS, NAMES};
use crate::{CallingConvention, FunctionDeclaration, FunctionSignature, Type};

/// A row of the table: the functions that one description fits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LibraryFunction(u16);

/// What a call may do besides reading memory, allocating, setting `errno` and trapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Effects {
    /// Whether it may change bytes that the program can reach, or their state.
    pub writes: bool,
    /// Whether it may end an allocation, run code of the program, or let another thread's work be seen.
    pub ends_or_calls_back: bool,
}

impl LibraryFunction {
    /// Every name in the table, with its row.
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        (0..)
            .zip(NAMES)
            .flat_map(|(row, names)| names.split_ascii_whitespace().map(move |it| (it, Self(row))))
    }

    /// The row of a link name.
    pub fn named(name: &str) -> Option<Self> {
        static ROWS: LazyLock<HashMap<&str, LibraryFunction>> =
            LazyLock::new(|| LibraryFunction::all().collect());
        ROWS.get(name).copied()
    }

    /// Recognises the declaration of an import. Any data pointer stands for any other, and signedness is free.
    pub fn of(import: &FunctionDeclaration) -> Option<Self> {
        let name = import.link_name.as_deref()?;
        (import.signature.convention == CallingConvention::SysV64)
            .then(|| Self::named(name).filter(|function| function.fits(&import.signature)))?
    }

    /// Its position in the table, which the runtime shares.
    pub fn row(self) -> usize {
        self.0.into()
    }

    /// What the table says of it.
    pub fn description(self) -> &'static Description {
        &DESCRIPTIONS[self.row()]
    }

    /// Whether more arguments may follow the fixed ones.
    pub fn is_variadic(self) -> bool {
        self.description().parameters().last().is_some_and(|last| last.role == Role::Rest)
    }

    /// The roles of the fixed parameters.
    pub fn roles(self) -> impl Iterator<Item = Role> {
        self.description().parameters().iter().map(|it| it.role).filter(|&role| role != Role::Rest)
    }

    /// Its signature, with these types for data pointers and function pointers.
    pub fn signature(self, data: &Type, function: &Type) -> FunctionSignature {
        let of_role = |role| match role {
            Role::Int => Type::I32,
            Role::Long => Type::I64,
            Role::Size => Type::U64,
            Role::Float => Type::F32,
            Role::Double => Type::F64,
            Role::LongDouble => Type::F80,
            Role::Function | Role::Comparison(_) | Role::Start => function.clone(),
            _ => data.clone(),
        };
        let ret = match self.description().result {
            Gives::Void => Type::Void,
            Gives::Int => Type::I32,
            Gives::Long => Type::I64,
            Gives::Size => Type::U64,
            Gives::Float => Type::F32,
            Gives::Double => Type::F64,
            Gives::LongDouble => Type::F80,
            Gives::Chars(_) | Gives::Pointer(_) => data.clone(),
        };
        let (params, variadic) = (self.roles().map(of_role).collect(), self.is_variadic());
        FunctionSignature { params, ret, convention: CallingConvention::SysV64, variadic }
    }

    fn fits(self, declared: &FunctionSignature) -> bool {
        let own = self.signature(&Type::ptr(Type::U8), &Type::fn_ptr(declared.clone()));
        own.variadic == declared.variadic && is_alike(&own, declared)
    }

    /// The signature under which it calls the function that it is given, if it does so with authority.
    ///
    /// That is the declared one if it fits. C declares all function pointers alike, and all data pointers.
    pub fn callback(self, declared: &FunctionSignature) -> Option<(usize, FunctionSignature)> {
        let data = declared.params.iter().rfind(|ty| ty.pointee().is_some())?;
        let (position, count, ret) = self.roles().enumerate().find_map(|(position, role)| match role {
            Role::Comparison(count) => Some((position, count.into(), Type::I32)),
            Role::Start => Some((position, 1, data.clone())),
            _ => None,
        })?;
        let params = vec![data.clone(); count];
        let own = FunctionSignature { params, ret, convention: CallingConvention::SysV64, variadic: false };
        let given = declared.params.get(position)?.signature();
        Some((
            position,
            given.filter(|given| !given.variadic && is_alike(&own, given)).cloned().unwrap_or(own),
        ))
    }

    /// Whether it computes a number from numbers, and does nothing else but set `errno`.
    pub fn is_math(self) -> bool {
        use Method::*;
        matches!(self.description().method, Math | Magnitude | CopySign | SquareRoot)
    }

    /// Whether a call may return once more, after it has returned.
    pub fn returns_twice(self) -> bool {
        matches!(self.description().method, Method::SetJump | Method::ReturnsTwice)
    }

    /// What a call may do.
    pub fn effects(self) -> Effects {
        let Description { method, scope, .. } = *self.description();
        // A stream may run the program's own functions, and a lock or a pipe orders the work of threads.
        let ends_or_calls_back = (scope == Scope::Process && method != Method::Location)
            || matches!(method, Method::Free | Method::Realloc | Method::ResizeArray)
            || self.roles().any(|role| matches!(role, Role::Comparison(_)));
        let only_reads = |role| {
            use Role::*;
            matches!(
                role,
                Int | Long | Size | Float | Double | In | Text | Integer(_) | Decimal | Real | Reads(_)
            )
        };
        Effects { writes: ends_or_calls_back || !self.roles().all(only_reads), ends_or_calls_back }
    }
}

/// Whether the parameters and results differ only in signedness and in what pointers point to.
fn is_alike(one: &FunctionSignature, other: &FunctionSignature) -> bool {
    use Type::{FnPtr, I32, I64, Ptr, U32, U64};
    let alike = |pair: (&Type, &Type)| match pair {
        (I32 | U32, I32 | U32) | (I64 | U64, I64 | U64) | (Ptr(_), Ptr(_)) | (FnPtr(_), FnPtr(_)) => true,
        (one, other) => one == other,
    };
    one.params.len() == other.params.len()
        && one.params.iter().zip(&other.params).chain([(&one.ret, &other.ret)]).all(alike)
}

crate::spelled! {
    /// A function that optimisers know, and that engines carry out as they do an instruction.
    TrackedImport {
        Malloc "malloc", Calloc "calloc", Realloc "realloc", AlignedAlloc "aligned_alloc", Free "free",
        Memcpy "memcpy", Memmove "memmove", Memset "memset",
    }
}

impl TrackedImport {
    /// Recognises the declaration of an import.
    pub fn of(import: &FunctionDeclaration) -> Option<Self> {
        Self::of_function(LibraryFunction::of(import)?)
    }

    /// The one that a row describes.
    pub fn of_function(function: LibraryFunction) -> Option<Self> {
        Some(match function.description().method {
            Method::Malloc => Self::Malloc,
            Method::Calloc => Self::Calloc,
            Method::Realloc => Self::Realloc,
            Method::AlignedAlloc => Self::AlignedAlloc,
            Method::Free => Self::Free,
            Method::Memcpy => Self::Memcpy,
            Method::Memmove => Self::Memmove,
            Method::Memset => Self::Memset,
            _ => return None,
        })
    }
}
