//! The functions of the system's C library that any program may import.

use std::ffi::CString;
use std::sync::OnceLock;

use ir::{FunctionDeclaration, LibraryFunction, TrackedImport, Type};

use crate::arch::psabi::EitherResult;
use crate::clif::Library;

pub fn tracked_address(import: TrackedImport) -> usize {
    (match import {
        TrackedImport::Malloc => libc::malloc as *const (),
        TrackedImport::Calloc => libc::calloc as *const (),
        TrackedImport::Realloc => libc::realloc as *const (),
        TrackedImport::AlignedAlloc => libc::aligned_alloc as *const (),
        TrackedImport::Free => libc::free as *const (),
        TrackedImport::Memcpy => libc::memcpy as *const (),
        TrackedImport::Memmove => libc::memmove as *const (),
        TrackedImport::Memset => libc::memset as *const (),
    }) as usize
}

pub fn library_address(function: Library) -> Option<usize> {
    TrackedImport::from_word(function.name())
        .map(tracked_address)
        .or_else(|| system_function(function.name()))
}

/// A function of the system's libm or of the libc that it needs. It is loaded when first needed, and gives the
/// results that linked objects get.
pub fn system_function(name: &str) -> Option<usize> {
    static LIBRARY: OnceLock<usize> = OnceLock::new();
    // SAFETY: libm's constructors are harmless, and it is never unloaded.
    let library =
        *LIBRARY.get_or_init(|| unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY) } as usize);
    let name = CString::new(name).ok().filter(|_| library != 0)?;
    // SAFETY: the handle and the name are valid.
    Some(unsafe { libc::dlsym(library as *mut _, name.as_ptr()) } as usize).filter(|&address| address != 0)
}

/// The pure function of libm that an import names under its true signature, as a closure on bit patterns.
pub fn math_function(import: &FunctionDeclaration) -> Option<impl Fn(&[u128]) -> u128 + Send + Sync + use<>> {
    let is_math = LibraryFunction::of(import).is_some_and(LibraryFunction::is_math);
    let address = system_function(import.link_name.as_deref().filter(|_| is_math)?)?;
    let ir::FunctionSignature { params, ret, .. } = &import.signature;
    let (is_float, gives_float): (Vec<bool>, _) =
        (params.iter().map(Type::is_float).collect(), ret.is_float());
    let mask = u128::MAX >> (128 - ret.bits()?);
    Some(move |arguments: &[u128]| {
        let of_kind = |float| {
            arguments.iter().zip(&is_float).filter(move |(_, is)| **is == float).map(|(bits, _)| *bits as u64)
        };
        let mut floats = of_kind(true).map(f64::from_bits).chain([0.0; 3]);
        let [a, b, c] = std::array::from_fn(|_| floats.next().unwrap_or(0.0));
        // SAFETY: these functions take at most three floats and one integer, in the registers that this
        // signature fills; an `f32` lies in the low half of its register.
        let EitherResult(integer, float) = unsafe {
            std::mem::transmute::<usize, extern "C" fn(f64, f64, f64, u64) -> EitherResult>(address)(
                a,
                b,
                c,
                of_kind(false).next().unwrap_or(0),
            )
        };
        u128::from(if gives_float { float.to_bits() } else { integer }) & mask
    })
}
