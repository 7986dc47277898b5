//! Arguments of every kind, and the form in which each engine takes them.

use backend::jit::{self, ForeignAddress};
use ir::{Constant, Type};

use crate::values::{Target, holds};
use crate::{Callback, Plain, Pointer, Scalar, Value};

/// An argument of [`crate::UntypedFunction::call_with`]. Make one with `into` from a number, a `&Value`, a
/// slice, a `&Pointer` or a `&Callback`.
#[derive(Debug)]
pub struct Argument<'a>(pub(super) Kind<'a>);

/// Whether lent bytes may be seen as memory of a type.
type Holds = fn(&Type, &ir::Module) -> bool;

#[derive(Debug)]
pub(super) enum Kind<'a> {
    Number(&'static Type, u128),
    Shared(&'a [u8], Holds),
    Exclusive(&'a mut [u8], Holds),
    Pointer(&'a Pointer),
    Callback(&'a Callback),
}

impl<'a> Argument<'a> {
    pub(super) fn fits(&self, param: &Type, module: &ir::Module) -> bool {
        match self.0 {
            Kind::Number(ty, _) => ty == param,
            Kind::Shared(_, holds) | Kind::Exclusive(_, holds) => {
                param.pointee().is_some_and(|it| holds(it, module))
            }
            Kind::Pointer(_) => param.is_pointer(),
            Kind::Callback(_) => param.signature().is_some(),
        }
    }

    /// Whether only the interpreter can take it.
    #[inline]
    pub(super) fn is_interpreted(&self) -> bool {
        matches!(self.0, Kind::Pointer(Pointer(Target::Interpreted(_))))
    }

    /// The form for compiled code, to which a pointer of the interpreter is null.
    #[inline(always)]
    pub(super) fn into_native(self) -> jit::Argument<'a> {
        match self.0 {
            Kind::Number(_, bits) => jit::Argument::Bits(bits),
            Kind::Shared(bytes, _) => jit::Argument::Shared(bytes),
            Kind::Exclusive(bytes, _) => jit::Argument::Exclusive(bytes),
            Kind::Pointer(Pointer(Target::Native(handle))) => jit::Argument::Handle(handle),
            Kind::Pointer(Pointer(Target::Foreign(address))) => jit::Argument::Foreign(*address),
            Kind::Pointer(Pointer(Target::Null | Target::Interpreted(_))) => {
                jit::Argument::Foreign(ForeignAddress::NULL)
            }
            Kind::Callback(callback) => jit::Argument::Callback(&callback.native),
        }
    }

    /// The form for the interpreter, unless it is a pointer to real memory.
    pub(super) fn into_interpreted(self) -> Option<interpreter::Argument<'a>> {
        // The copy that the interpreter makes is aligned as the original is.
        let align = |bytes: &[u8]| 1 << bytes.as_ptr().addr().trailing_zeros().min(12);
        Some(match self.0 {
            Kind::Number(ty, bits) => interpreter::Argument::Constant(Constant::from_bits(ty.clone(), bits)?),
            Kind::Shared(bytes, _) => interpreter::Argument::Slice { align: align(bytes), bytes },
            Kind::Exclusive(bytes, _) => interpreter::Argument::SliceMut { align: align(bytes), bytes },
            Kind::Pointer(pointer) => interpreter::Argument::Pointer(pointer.for_interpreter()?),
            Kind::Callback(callback) => interpreter::Argument::Callback(callback.interpreted()),
        })
    }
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
        Argument(Kind::Shared(bytemuck::cast_slice(items), holds::<T>))
    }
}

impl<'a, T: Plain> From<&'a mut [T]> for Argument<'a> {
    #[inline]
    fn from(items: &'a mut [T]) -> Self {
        Argument(Kind::Exclusive(bytemuck::cast_slice_mut(items), holds::<T>))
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

/// The arguments of one call, after a first one that is passed only if an aggregate comes back through it.
/// A typed call keeps them off the heap.
pub trait Arguments<'a>: IntoIterator<Item = Argument<'a>> + AsRef<[Argument<'a>]> {
    fn into_native(self) -> impl AsMut<[jit::Argument<'a>]>;
}

impl<'a, const N: usize> Arguments<'a> for [Argument<'a>; N] {
    #[inline(always)]
    fn into_native(self) -> impl AsMut<[jit::Argument<'a>]> {
        // `map` is not inlined, and would copy each twice.
        let mut native = [const { jit::Argument::Bits(0) }; N];
        for (to, from) in native.iter_mut().zip(self) {
            *to = from.into_native();
        }
        native
    }
}

impl<'a> Arguments<'a> for Vec<Argument<'a>> {
    fn into_native(self) -> impl AsMut<[jit::Argument<'a>]> {
        self.into_iter().map(Argument::into_native).collect::<Vec<_>>()
    }
}
