//! Arguments of every kind, and the form in which each engine takes them.

use std::fmt;
use std::sync::Arc;

use backend::jit::{self, ForeignAddress, Handle};
use interpreter::PointerValue;
use ir::{Constant, Type};

use super::{Callback, Plain, Scalar, Value, bytes_of, bytes_of_mut};

/// A data or function pointer that a program returned, with its authority.
///
/// The host cannot look through it, only pass it back. Every use is checked as any other pointer's is, so
/// one whose target has ended traps.
#[derive(Clone)]
pub struct Pointer(Target);

#[derive(Clone)]
enum Target {
    Foreign(usize),
    Native(Arc<Handle>),
    Interpreted(PointerValue),
}

impl Pointer {
    /// The null pointer.
    pub const NULL: Pointer = Pointer(Target::Foreign(0));

    /// A pointer into memory that Whale does not track, such as C's. Only compiled code can use it.
    ///
    /// # Safety
    /// Accesses through it are checked only for null. Every program that gets it must keep within what is
    /// valid there, as C code would have to.
    pub unsafe fn foreign<T>(address: *mut T) -> Self {
        Pointer(Target::Foreign(address.expose_provenance()))
    }

    /// The address. The interpreter invents its own.
    pub fn address(&self) -> usize {
        match &self.0 {
            Target::Foreign(address) => *address,
            Target::Native(handle) => handle.address(),
            Target::Interpreted(pointer) => pointer.address() as usize,
        }
    }

    /// Whether the address is 0.
    pub fn is_null(&self) -> bool {
        self.address() == 0
    }

    pub(crate) fn native(handle: Handle) -> Self {
        Pointer(Target::Native(Arc::new(handle))).or_null()
    }

    pub(crate) fn interpreted(pointer: PointerValue) -> Self {
        Pointer(Target::Interpreted(pointer)).or_null()
    }

    fn or_null(self) -> Self {
        if self.is_null() { Pointer::NULL } else { self }
    }
}

impl fmt::Debug for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Pointer({:#x})", self.address())
    }
}

/// An argument of [`crate::UntypedFunction::call_with`]. Make one with `into` from a number, a `&Value`, a
/// slice, a `&Pointer` or a `&Callback`.
#[derive(Debug)]
pub struct Argument<'a>(Kind<'a>);

#[derive(Debug)]
enum Kind<'a> {
    Number(&'static Type, u128),
    Shared(&'a [u8], &'static Type),
    Exclusive(&'a mut [u8], &'static Type),
    Pointer(&'a Pointer),
    Callback(&'a Callback),
}

impl<'a> Argument<'a> {
    pub(crate) fn fits(&self, param: &Type) -> bool {
        match self.0 {
            Kind::Number(ty, _) => ty == param,
            Kind::Shared(_, element) | Kind::Exclusive(_, element) => can_lend(element, param),
            Kind::Pointer(_) => param.is_pointer(),
            Kind::Callback(_) => param.signature().is_some(),
        }
    }

    /// Whether only the interpreter can take it.
    #[inline]
    pub(crate) fn is_interpreted(&self) -> bool {
        matches!(self.0, Kind::Pointer(Pointer(Target::Interpreted(_))))
    }

    /// The form for compiled code, to which a pointer of the interpreter is null.
    #[inline(always)]
    pub(crate) fn into_native(self) -> jit::Argument<'a> {
        // SAFETY: the address is null, or whoever called `Pointer::foreign` vouched for it.
        let foreign = |address| jit::Argument::Foreign(unsafe { ForeignAddress::new(address) });
        match self.0 {
            Kind::Number(_, bits) => jit::Argument::Bits(bits),
            Kind::Shared(bytes, _) => jit::Argument::Shared(bytes),
            Kind::Exclusive(bytes, _) => jit::Argument::Exclusive(bytes),
            Kind::Pointer(Pointer(Target::Native(handle))) => jit::Argument::Handle(handle),
            Kind::Pointer(Pointer(Target::Foreign(address))) => foreign(*address),
            Kind::Pointer(Pointer(Target::Interpreted(_))) => foreign(0),
            Kind::Callback(callback) => jit::Argument::Callback(&callback.native),
        }
    }

    /// The form for the interpreter, unless it is a pointer to real memory.
    pub(crate) fn into_interpreted(self) -> Option<interpreter::Argument<'a>> {
        // The copy that the interpreter makes is aligned as the original is.
        let align = |bytes: &[u8]| 1 << bytes.as_ptr().addr().trailing_zeros().min(12);
        Some(match self.0 {
            Kind::Number(ty, bits) => interpreter::Argument::Constant(Constant::from_bits(ty.clone(), bits)?),
            Kind::Shared(bytes, _) => interpreter::Argument::Slice { align: align(bytes), bytes },
            Kind::Exclusive(bytes, _) => interpreter::Argument::SliceMut { align: align(bytes), bytes },
            Kind::Pointer(Pointer(Target::Interpreted(pointer))) => interpreter::Argument::Pointer(*pointer),
            Kind::Pointer(Pointer(Target::Foreign(0))) => interpreter::Argument::Pointer(PointerValue::NULL),
            Kind::Pointer(_) => return None,
            Kind::Callback(callback) => interpreter::Argument::Callback(callback.interpreted()),
        })
    }
}

pub fn can_lend(element: &Type, param: &Type) -> bool {
    param.pointee().is_some_and(|pointee| holds(pointee, element))
}

/// Whether memory of type `ty` may be seen as such numbers. Memory is untyped, so this only catches slips.
pub fn holds(mut ty: &Type, element: &Type) -> bool {
    while let Type::Array(inner, _) = ty {
        ty = inner;
    }
    ty == element
        || *element == Type::U8
        || matches!(ty, Type::Void | Type::U8 | Type::I8)
        || ty.is_aggregate()
}

impl<T: Scalar> From<T> for Argument<'_> {
    #[inline]
    fn from(value: T) -> Self {
        Argument(Kind::Number(const { &T::TYPE }, value.to_pattern()))
    }
}

impl<'a> From<&'a Value> for Argument<'a> {
    fn from(value: &'a Value) -> Self {
        if let Value::Pointer(pointer) = value {
            return pointer.into();
        }
        let (ty, bits) = value.number();
        Argument(Kind::Number(ty, bits))
    }
}

impl<'a, T: Plain> From<&'a [T]> for Argument<'a> {
    #[inline]
    fn from(items: &'a [T]) -> Self {
        Argument(Kind::Shared(bytes_of(items), const { &T::ELEMENT }))
    }
}

impl<'a, T: Plain> From<&'a mut [T]> for Argument<'a> {
    #[inline]
    fn from(items: &'a mut [T]) -> Self {
        Argument(Kind::Exclusive(bytes_of_mut(items), const { &T::ELEMENT }))
    }
}

impl<'a> From<&'a Pointer> for Argument<'a> {
    #[inline]
    fn from(pointer: &'a Pointer) -> Self {
        Argument(Kind::Pointer(pointer))
    }
}

impl<'a> From<&'a Callback> for Argument<'a> {
    #[inline]
    fn from(callback: &'a Callback) -> Self {
        Argument(Kind::Callback(callback))
    }
}
