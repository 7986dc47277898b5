//! The Rust types that have a form in a program's memory.

use bytemuck::Pod;
use ir::Type;
use runtime::trap::Cause;
use smallvec::SmallVec;

use super::{F16, F80, Fault, I1, Pointer, Run, Scalar, U1, for_each_arity};

/// An integer, a float, an array of plain data, or a struct that [`crate::plain!`] has described.
///
/// Every bit pattern is a value of such a type, so a program may work on the host's own memory.
pub trait Plain: Pod {
    /// The type of all its numbers, if it is one number or an array of them.
    const ELEMENT: Option<&'static Type> = None;
    #[doc(hidden)]
    const IS_NUMBER: bool = false;

    #[doc(hidden)]
    fn visit_fields(at: usize, visit: &mut dyn FnMut(Run<'static>));

    /// Names a field's type for the macro.
    #[doc(hidden)]
    fn visit_field<T: Plain>(_: fn(Self) -> T, at: usize, visit: &mut dyn FnMut(Run<'static>)) {
        T::visit_fields(at, visit);
    }
}

/// Makes a `#[repr(C)]` struct that is [`bytemuck::Pod`] cross to programs. A field that is not named is padding.
///
/// ```
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Body { mass: f64, id: u32, padding: u32 }
///
/// whale::plain!(Body { mass, id });
/// ```
#[macro_export]
macro_rules! plain {
    ($ty:ty { $($field:tt),* $(,)? }) => {
        impl $crate::Plain for $ty {
            fn visit_fields(at: usize, visit: &mut dyn FnMut($crate::Run<'static>)) {
                $(<Self as $crate::Plain>::visit_field(|it| it.$field, at + ::core::mem::offset_of!($ty, $field), visit);)*
            }
        }
    };
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl Plain for $ty {
            const ELEMENT: Option<&'static Type> = Some(&Self::TYPE);
            const IS_NUMBER: bool = true;

            #[inline]
            fn visit_fields(offset: usize, visit: &mut dyn FnMut(Run<'static>)) {
                visit(Run { offset, number: <Self as Plain>::ELEMENT, count: 1 });
            }
        }
    )*};
}
numbers!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 F16 f32 f64);

impl<T: Plain, const N: usize> Plain for [T; N] {
    const ELEMENT: Option<&'static Type> = <T as Plain>::ELEMENT;

    fn visit_fields(offset: usize, visit: &mut dyn FnMut(Run<'static>)) {
        match <T as Plain>::ELEMENT.and_then(|number| Some((number, number.layout()?.size as usize))) {
            Some((number, size)) => {
                visit(Run { offset, number: Some(number), count: size_of::<Self>() / size })
            }
            None => (0..N).for_each(|index| T::visit_fields(offset + index * size_of::<T>(), visit)),
        }
    }
}

/// How a value goes into a call, or comes out of one.
pub enum Passing {
    Number(&'static Type),
    Pointer,
    Aggregate,
}

/// A value that has a form in a program's memory: [`Plain`] data, any other [`Scalar`], a [`Pointer`], or a tuple of
/// up to 16 of these, which lies there as a struct of C does.
pub trait Data: Sized + 'static {
    #[doc(hidden)]
    const SIZE: usize;
    #[doc(hidden)]
    const ALIGN: usize = Self::SIZE;
    #[doc(hidden)]
    const PASSING: Passing;
    #[doc(hidden)]
    const ELEMENT: Option<&'static Type> = None;
    #[doc(hidden)]
    const HAS_POINTERS: bool = false;

    #[doc(hidden)]
    fn visit_runs(at: usize, visit: &mut dyn FnMut(Run<'static>));

    /// Pointers go into a list, in the order of their runs.
    #[doc(hidden)]
    fn encode(&self, to: &mut [u8], pointers: &mut Vec<Pointer>);

    /// `None` if a `bool` is neither 0 nor 1.
    #[doc(hidden)]
    fn decode(from: &[u8], pointers: &mut dyn Iterator<Item = Pointer>) -> Option<Self>;

    /// These three succeed if a slice lies in Rust's memory as in a program's.
    #[doc(hidden)]
    fn as_bytes(_: &[Self]) -> Option<&[u8]> {
        None
    }

    #[doc(hidden)]
    fn as_bytes_mut(_: &mut [Self]) -> Option<&mut [u8]> {
        None
    }

    #[doc(hidden)]
    fn view(_: &[u8]) -> Option<&[Self]> {
        None
    }

    /// The bit pattern of a number.
    #[doc(hidden)]
    #[inline(always)]
    fn number_bits(&self) -> u128 {
        let mut bytes = [0; 16];
        self.encode(&mut bytes, &mut std::mem::ManuallyDrop::new(Vec::new()));
        u128::from_le_bytes(bytes)
    }

    /// The same value, if it is a pointer.
    #[doc(hidden)]
    fn only_pointer(self) -> Pointer {
        Pointer::NULL
    }

    /// The number that an engine has given as bits, or else the pointer.
    #[doc(hidden)]
    #[inline(always)]
    fn from_word(bits: u128, pointer: Option<Pointer>) -> Self {
        Self::decode(&bits.to_le_bytes(), &mut pointer.into_iter()).expect("engines give only valid numbers")
    }
}

/// A parameter that needs no tuple around it when it is the only one.
pub trait Single {}

impl<T: Plain> Single for T {}

impl<T: Plain> Data for T {
    const SIZE: usize = size_of::<T>();
    const ALIGN: usize = align_of::<T>();
    const PASSING: Passing = match <T as Plain>::ELEMENT {
        Some(number) if T::IS_NUMBER => Passing::Number(number),
        _ => Passing::Aggregate,
    };
    const ELEMENT: Option<&'static Type> = <T as Plain>::ELEMENT;

    #[inline]
    fn visit_runs(at: usize, visit: &mut dyn FnMut(Run<'static>)) {
        T::visit_fields(at, visit);
    }

    #[inline(always)]
    fn encode(&self, to: &mut [u8], _: &mut Vec<Pointer>) {
        to[..Self::SIZE].copy_from_slice(bytemuck::bytes_of(self));
    }

    #[inline(always)]
    fn decode(from: &[u8], _: &mut dyn Iterator<Item = Pointer>) -> Option<Self> {
        Some(bytemuck::pod_read_unaligned(&from[..Self::SIZE]))
    }

    #[inline(always)]
    fn as_bytes(items: &[Self]) -> Option<&[u8]> {
        bytemuck::try_cast_slice(items).ok()
    }

    #[inline(always)]
    fn as_bytes_mut(items: &mut [Self]) -> Option<&mut [u8]> {
        bytemuck::try_cast_slice_mut(items).ok()
    }

    #[inline(always)]
    fn view(bytes: &[u8]) -> Option<&[Self]> {
        bytemuck::try_cast_slice(bytes).ok().filter(|_| Self::SIZE != 0)
    }
}

macro_rules! other_scalars {
    ($($ty:ty: $size:literal, $most:expr;)*) => {$(
        impl Single for $ty {}

        impl Data for $ty {
            const SIZE: usize = $size;
            const PASSING: Passing = Passing::Number(&Self::TYPE);
            const ELEMENT: Option<&'static Type> = Some(&Self::TYPE);

            fn visit_runs(offset: usize, visit: &mut dyn FnMut(Run<'static>)) {
                visit(Run { offset, number: Self::ELEMENT, count: 1 });
            }

            #[inline(always)]
            fn encode(&self, to: &mut [u8], _: &mut Vec<Pointer>) {
                to[..$size].copy_from_slice(&self.to_pattern().to_le_bytes()[..$size]);
            }

            #[inline(always)]
            fn decode(from: &[u8], _: &mut dyn Iterator<Item = Pointer>) -> Option<Self> {
                let mut bytes = [0; 16];
                bytes[..$size].copy_from_slice(&from[..$size]);
                (0..=$most).contains(&bytes[0]).then(|| Self::from_pattern(u128::from_le_bytes(bytes)))
            }
        }
    )*};
}
other_scalars! { bool: 1, 1; I1: 1, u8::MAX; U1: 1, u8::MAX; F80: 16, u8::MAX; }

impl Single for Pointer {}

impl Data for Pointer {
    const SIZE: usize = 8;
    const PASSING: Passing = Passing::Pointer;
    const HAS_POINTERS: bool = true;

    fn visit_runs(offset: usize, visit: &mut dyn FnMut(Run<'static>)) {
        visit(Run { offset, number: None, count: 1 });
    }

    fn encode(&self, _: &mut [u8], pointers: &mut Vec<Pointer>) {
        pointers.push(self.clone());
    }

    #[inline]
    fn decode(_: &[u8], pointers: &mut dyn Iterator<Item = Pointer>) -> Option<Self> {
        pointers.next()
    }

    fn only_pointer(self) -> Pointer {
        self
    }
}

/// Places a field after those that end at `end`, and gives its offset.
#[inline(always)]
const fn place<T: Data>(end: &mut usize) -> usize {
    let offset = end.next_multiple_of(T::ALIGN);
    *end = offset + T::SIZE;
    offset
}

macro_rules! tuple {
    ($count:literal) => {};
    ($count:literal $($ty:ident $value:ident)+) => {
        impl<$($ty: Data),*> Data for ($($ty,)*) {
            const SIZE: usize = {
                let mut end = 0;
                $(place::<$ty>(&mut end);)*
                end.next_multiple_of(Self::ALIGN)
            };
            const ALIGN: usize = 1 << ($($ty::ALIGN)|*).ilog2();
            const PASSING: Passing = Passing::Aggregate;
            const HAS_POINTERS: bool = $($ty::HAS_POINTERS)||*;

            fn visit_runs(at: usize, visit: &mut dyn FnMut(Run<'static>)) {
                let mut end = 0;
                $($ty::visit_runs(at + place::<$ty>(&mut end), visit);)*
            }

            #[inline]
            fn encode(&self, to: &mut [u8], pointers: &mut Vec<Pointer>) {
                let (($($value,)*), mut end) = (self, 0);
                $($value.encode(&mut to[place::<$ty>(&mut end)..], pointers);)*
            }

            #[inline]
            fn decode(from: &[u8], pointers: &mut dyn Iterator<Item = Pointer>) -> Option<Self> {
                let mut end = 0;
                Some(($($ty::decode(&from[place::<$ty>(&mut end)..], pointers)?,)*))
            }
        }
    };
}
for_each_arity!(tuple);

/// Values in the form that they have in a program's memory, with their pointers apart.
pub struct Image {
    /// Aligned for any type of the IR.
    words: SmallVec<[u128; 4]>,
    len: usize,
    pub(super) pointers: Vec<Pointer>,
}

impl Image {
    /// Room for so many bytes. A program chooses that number, so it must not end the host.
    #[inline]
    pub fn zeroed(len: usize) -> Result<Self, Fault> {
        let mut words = SmallVec::from_buf([0; 4]);
        if len > size_of_val(&*words) {
            words.try_grow(len.div_ceil(16)).map_err(|_| Fault::new(Cause::OutOfMemory))?;
            words.resize(len.div_ceil(16), 0);
        }
        Ok(Image { words, len, pointers: Vec::new() })
    }

    #[inline]
    pub fn of<T: Data>(items: &[T]) -> Result<Self, Fault> {
        let mut image = Image::zeroed(items.len().saturating_mul(T::SIZE))?;
        let bytes = bytemuck::cast_slice_mut(&mut image.words);
        for (index, item) in items.iter().enumerate() {
            item.encode(&mut bytes[index * T::SIZE..], &mut image.pointers);
        }
        Ok(image)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }

    /// The first so many values.
    #[inline]
    pub fn items<T: Data>(&self, count: usize) -> impl Iterator<Item = Result<T, Fault>> {
        let (mut pointers, bytes) = (self.pointers.iter().cloned(), self.bytes());
        (0..count)
            .map(move |index| T::decode(&bytes[index * T::SIZE..], &mut pointers).ok_or_else(Fault::bad_bool))
    }

    #[inline]
    pub fn item<T: Data>(&self) -> Result<T, Fault> {
        self.items(1).next().expect("one was asked for")
    }

    pub fn to_vec<T: Data>(&self, count: usize) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        items.try_reserve_exact(count).map_err(|_| Fault::new(Cause::OutOfMemory))?;
        self.items(count).try_for_each(|item| item.map(|item| items.push(item)))?;
        Ok(items)
    }
}
