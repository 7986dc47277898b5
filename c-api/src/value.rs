//! Arguments and results.

use std::ffi::c_void;
use std::ptr;

use whale::{Argument, Error, ir};

use crate::Pointer;
use crate::border::{Given, misuse};

/// One of the constants WHALE_VOID to WHALE_MUTABLE_BYTES.
pub type Type = u32;

/// No value.
pub const WHALE_VOID: Type = 0;
/// In `u`, as 0 or 1.
pub const WHALE_BOOL: Type = 1;
/// In `i`.
pub const WHALE_I8: Type = 2;
/// In `i`.
pub const WHALE_I16: Type = 3;
/// In `i`.
pub const WHALE_I32: Type = 4;
/// In `i`.
pub const WHALE_I64: Type = 5;
/// In `u`.
pub const WHALE_U8: Type = 6;
/// In `u`.
pub const WHALE_U16: Type = 7;
/// In `u`.
pub const WHALE_U32: Type = 8;
/// In `u`.
pub const WHALE_U64: Type = 9;
/// In `f`.
pub const WHALE_F32: Type = 10;
/// In `f`.
pub const WHALE_F64: Type = 11;
/// In `pointer`.
pub const WHALE_POINTER: Type = 12;
/// In `bytes`. Only an argument of whale_call: the program may read exactly these until it returns.
pub const WHALE_BYTES: Type = 13;
/// The same, and it may write them too. No other argument overlaps them.
pub const WHALE_MUTABLE_BYTES: Type = 14;

/// Memory of the host's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes {
    /// Its first byte.
    pub start: *mut c_void,
    /// How many it has.
    pub size: usize,
}

/// What a value holds.
#[repr(C)]
#[derive(Clone, Copy)]
pub union Contents {
    /// A signed integer, which must fit its type.
    pub i: i64,
    /// An unsigned one.
    pub u: u64,
    /// A float.
    pub f: f64,
    /// Null for the program's null.
    pub pointer: *mut Pointer,
    /// Lent memory.
    pub bytes: Bytes,
}

/// An argument or a result.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    /// Which member of `of` it has.
    pub r#type: Type,
    /// What it holds.
    pub of: Contents,
}

/// By [`Type`].
const NUMBERS: [ir::Type; WHALE_POINTER as usize] = {
    use ir::Type::*;
    [Void, Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
};

pub(crate) fn ir_type(ty: Type) -> Result<ir::Type, Error> {
    let pointer = (ty == WHALE_POINTER).then(|| ir::Type::ptr(ir::Type::Void));
    NUMBERS
        .get(ty as usize)
        .cloned()
        .or(pointer)
        .ok_or_else(|| misuse(format_args!("{ty} is no type of a value here")))
}

pub(crate) fn type_code(ty: &ir::Type) -> Result<Type, Error> {
    let number = NUMBERS.iter().position(|number| number == ty).map(|position| position as Type);
    number
        .or(ty.is_pointer().then_some(WHALE_POINTER))
        .ok_or_else(|| misuse(format_args!("the C API has no {ty}")))
}

impl Value {
    pub(crate) const fn zero(ty: Type) -> Self {
        Value { r#type: ty, of: Contents { bytes: Bytes { start: ptr::null_mut(), size: 0 } } }
    }

    /// A value of that type, with a new handle if it is a pointer.
    pub(crate) fn new(ty: Type, value: &whale::Value) -> Self {
        let (mut made, bits) = (Value::zero(ty), value.constant().map_or(0, |it| it.bits() as u64));
        match *value {
            whale::Value::Pointer(ref pointer) => made.of.pointer = Pointer::handle(pointer.clone()),
            whale::Value::F32(number) => made.of.f = number.into(),
            whale::Value::I8(number) => made.of.i = number.into(),
            whale::Value::I16(number) => made.of.i = number.into(),
            whale::Value::I32(number) => made.of.i = number.into(),
            _ => made.of.u = bits,
        }
        made
    }

    /// The handle that it holds, or null.
    pub(crate) fn handle(&self) -> *mut Pointer {
        // SAFETY: its type says so.
        if self.r#type == WHALE_POINTER { unsafe { self.of.pointer } } else { ptr::null_mut() }
    }

    /// What it holds, or void for lent memory.
    ///
    /// # Safety
    /// It holds what its type says.
    pub(crate) unsafe fn contents(&self) -> Result<whale::Value, Error> {
        // SAFETY: as promised by the caller; all numbers have the same bytes.
        let (bits, handle) = (|| unsafe { self.of.u }, unsafe { Given::new(self.handle()) });
        Ok(match self.r#type {
            WHALE_VOID | WHALE_BYTES | WHALE_MUTABLE_BYTES => whale::Value::Void,
            WHALE_POINTER => handle.get("").map_or(whale::Pointer::NULL, |it| it.0.clone()).into(),
            WHALE_F32 => whale::Value::F32(f64::from_bits(bits()) as f32),
            number => {
                let (ty, bits) = (ir_type(number)?, bits());
                let value = whale::Value::from_pattern(&ty, bits.into());
                // SAFETY: it was just made of a number.
                if unsafe { Value::new(number, &value).of.u } != bits {
                    return Err(misuse(format_args!("a value does not fit its type {ty}")));
                }
                value
            }
        })
    }

    /// # Safety
    /// As for [`Self::contents`], which gave `contents`.
    pub(crate) unsafe fn argument<'a>(&self, contents: &'a whale::Value) -> Result<Argument<'a>, Error> {
        // SAFETY: as promised by the caller.
        let lent = || unsafe { (Given::new(self.of.bytes.start.cast::<u8>()), self.of.bytes.size) };
        Ok(match self.r#type {
            WHALE_BYTES => lent().0.items(lent().1, "lent memory")?.into(),
            WHALE_MUTABLE_BYTES => lent().0.items_mut(lent().1, "lent memory")?.into(),
            _ => contents.into(),
        })
    }
}
