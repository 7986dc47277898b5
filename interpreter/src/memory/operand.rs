//! Values, and how they are loaded and stored.

use std::ops::Range;
use std::sync::Arc;

use ir::Type;

use super::{Bytes, Memory, Place, Pointer, Use};
use crate::stop::Halt;
use crate::{Reason, integer};

/// A value of a running function. Its type is known from the function.
#[derive(Clone, Debug)]
pub enum Operand {
    /// A `bool`, integer or float as its zero-extended bit pattern.
    Number(u128),
    Pointer(Pointer),
    Aggregate(Arc<Bytes>),
    /// A partial scalar. Each byte without a value is 0 in `bits` and 0xff in `unset`.
    Partial {
        bits: u128,
        unset: u128,
    },
}

impl Operand {
    pub fn number(&self) -> u128 {
        let Operand::Number(bits) = self else { unreachable!("the verifier allows only a number here") };
        *bits
    }

    pub fn pointer(&self) -> Pointer {
        let Operand::Pointer(pointer) = self else { unreachable!("the verifier allows only a pointer here") };
        *pointer
    }

    pub fn aggregate(&self) -> &Bytes {
        let Operand::Aggregate(bytes) = self else {
            unreachable!("the verifier allows only an aggregate here")
        };
        bytes
    }

    /// Writes the value at an offset, leaving padding as it is.
    pub fn write(&self, ty: &Type, to: &mut Bytes, at: usize) {
        match self {
            Operand::Number(bits) => to.write(at, &bits.to_le_bytes()[..size_of(ty) as usize]),
            Operand::Pointer(pointer) => to.write_pointer(at, *pointer),
            Operand::Partial { bits, unset } => {
                Operand::Number(*bits).write(ty, to, at);
                for (at, _) in (at..).zip(unset.to_le_bytes()).filter(|&(_, unset)| unset != 0) {
                    to.mark(at..at + 1, false);
                }
            }
            Operand::Aggregate(bytes) => {
                for_each_scalar(ty, 0, &mut |_, range| to.copy(at + range.start, bytes, range));
            }
        }
    }
}

impl From<bool> for Operand {
    fn from(truth: bool) -> Self {
        Operand::Number(truth.into())
    }
}

impl From<u64> for Operand {
    fn from(number: u64) -> Self {
        Operand::Number(number.into())
    }
}

/// Extends the sign, so the result must still be cut to its type.
impl From<i32> for Operand {
    fn from(number: i32) -> Self {
        Operand::Number(number as u128)
    }
}

impl From<Pointer> for Operand {
    fn from(pointer: Pointer) -> Self {
        Operand::Pointer(pointer)
    }
}

impl From<Option<Pointer>> for Operand {
    fn from(pointer: Option<Pointer>) -> Self {
        Operand::Pointer(pointer.unwrap_or(Pointer::NULL))
    }
}

/// The size of a type; one without a layout counts as larger than any allocation.
pub fn size_of(ty: &Type) -> u64 {
    ty.layout().map_or(u64::MAX, |layout| layout.size)
}

/// Visits the numbers and pointers of a value that lies at an offset, in ascending order.
fn for_each_scalar(ty: &Type, at: usize, visit: &mut impl FnMut(&Type, Range<usize>)) {
    match ty {
        _ if size_of(ty) == 0 => {}
        Type::Array(element, len) => {
            let stride = size_of(element) as usize;
            (0..*len as usize).for_each(|index| for_each_scalar(element, at + index * stride, visit));
        }
        Type::Struct(fields) | Type::Tuple(fields) => {
            for (field, &offset) in fields.types().iter().zip(fields.offsets()) {
                for_each_scalar(field, at + offset as usize, visit);
            }
        }
        scalar => visit(scalar, at..at + scalar.unpadded_size().unwrap_or(0) as usize),
    }
}

/// Loads the significand, and then the sign and exponent. The padding is not looked at.
fn load_f80(
    from: Pointer,
    align: u32,
    load: impl Fn(&Type, Pointer, u32) -> Result<Operand, Halt>,
) -> Result<Operand, Halt> {
    let parts = [load(&Type::U64, from, align)?, load(&Type::U16, from.plus(8), 1)?];
    let [low, high] = parts.map(|part| match part {
        Operand::Partial { bits, unset } => (bits, unset),
        whole => (whole.number(), 0),
    });
    let (bits, unset) = (high.0 << 64 | low.0, high.1 << 64 | low.1);
    Ok(if unset == 0 { Operand::Number(bits) } else { Operand::Partial { bits, unset } })
}

impl Memory {
    /// A field of an aggregate. One that is an aggregate itself stays as partly initialised as it is.
    pub fn extract(&self, ty: &Type, from: &Bytes, at: usize) -> Result<Operand, Reason> {
        if ty.is_aggregate() {
            return Ok(Operand::Aggregate(Arc::new(from.slice(at..at + size_of(ty) as usize))));
        }
        self.read(ty, from, at)
    }

    /// Reads a value out of an allocation or an aggregate.
    pub fn read(&self, ty: &Type, from: &Bytes, at: usize) -> Result<Operand, Reason> {
        let (mut unset, mut bad_bool) = (None, None);
        for_each_scalar(ty, at, &mut |scalar, mut range| {
            if *scalar == Type::Bool {
                bad_bool = bad_bool.or(from.get(range.start).filter(|&byte| byte > 1));
            }
            unset = unset.or_else(|| range.find(|&at| from.get(at).is_none()));
        });
        if let Some(offset) = unset {
            return Err(Reason::Uninitialized(offset as u64));
        }
        if let Some(byte) = bad_bool {
            return Err(Reason::InvalidBool(byte));
        }
        if !ty.is_aggregate() {
            return Ok(self.read_scalar(ty, from, at));
        }
        let mut value = Bytes::new(size_of(ty) as usize, false);
        for_each_scalar(ty, 0, &mut |scalar, range| {
            self.read_scalar(scalar, from, at + range.start).write(scalar, &mut value, range.start);
        });
        Ok(Operand::Aggregate(Arc::new(value)))
    }

    fn read_scalar(&self, ty: &Type, from: &Bytes, at: usize) -> Operand {
        if !ty.is_pointer() {
            return Operand::Number(integer::wrap(ty, from.number(at..at + size_of(ty) as usize)));
        }
        Operand::Pointer(from.pointer(at).unwrap_or_else(|| {
            let address = from.number(at..at + 8) as u64;
            if self.c_extension { self.regain(address) } else { Pointer::raw(address) }
        }))
    }

    /// The byte at an offset. A fault of bounds is that of the whole range from the start.
    pub fn byte(&self, start: Pointer, offset: u64, zero_unset: bool) -> Result<u8, Halt> {
        let place = self.access(start, offset + 1, 1, Use::Read)?;
        let place = Place { offset: place.offset + offset as usize, ..place };
        let byte = self.bytes(place.base).get(place.offset).or(zero_unset.then_some(0));
        byte.ok_or_else(|| self.fault_at(Reason::Uninitialized(place.offset as u64), place))
    }

    pub fn load(&self, ty: &Type, from: Pointer, align: u32) -> Result<Operand, Halt> {
        if *ty == Type::F80 {
            return load_f80(from, align, |ty, from, align| self.load(ty, from, align));
        }
        let place = self.access(from, size_of(ty), align, Use::Read)?;
        self.read(ty, self.bytes(place.base), place.offset).map_err(|reason| self.fault_at(reason, place))
    }

    pub fn load_partial(&self, ty: &Type, from: Pointer, align: u32) -> Result<Operand, Halt> {
        if *ty == Type::F80 {
            return load_f80(from, align, |ty, from, align| self.load_partial(ty, from, align));
        }
        let Place { base, offset } = self.access(from, size_of(ty), align, Use::Read)?;
        let (bytes, range) = (self.bytes(base), offset..offset + size_of(ty) as usize);
        if ty.is_aggregate() {
            return Ok(Operand::Aggregate(Arc::new(bytes.slice(range))));
        }
        let state = |at| if bytes.get(at).is_some() { 0 } else { 0xff };
        Ok(match range.clone().rev().fold(0, |high, at| high << 8 | state(at)) {
            0 => self.read_scalar(ty, bytes, offset),
            unset => Operand::Partial { bits: bytes.number(range), unset },
        })
    }

    /// `load`, or `load_partial` if `partial`, in a function that reads uninitialised bytes as zeros.
    pub fn load_zeroing(&self, ty: &Type, from: Pointer, align: u32, partial: bool) -> Result<Operand, Halt> {
        if *ty == Type::F80 {
            return load_f80(from, align, |ty, from, align| self.load_zeroing(ty, from, align, partial));
        }
        let place = self.access(from, size_of(ty), align, Use::Read)?;
        let len = size_of(ty) as usize;
        let mut bytes = self.bytes(place.base).slice(place.offset..place.offset + len);
        bytes.settle(0..len);
        if partial && ty.is_aggregate() {
            return Ok(Operand::Aggregate(Arc::new(bytes)));
        }
        self.read(ty, &bytes, 0).map_err(|reason| self.fault_at(reason, place))
    }

    pub fn store(&mut self, ty: &Type, value: &Operand, to: Pointer, align: u32) -> Result<(), Halt> {
        let Place { base, offset } = self.access(to, size_of(ty), align, Use::Write)?;
        value.write(ty, self.bytes_mut(base), offset);
        Ok(())
    }

    pub fn uninit(&mut self, ty: &Type, to: Pointer, align: u32) -> Result<(), Halt> {
        let Place { base, offset } = self.access(to, size_of(ty), align, Use::Write)?;
        self.bytes_mut(base).mark(offset..offset + size_of(ty) as usize, false);
        Ok(())
    }

    pub fn settle(&mut self, ty: &Type, to: Pointer, align: u32) -> Result<(), Halt> {
        let Place { base, offset } = self.access(to, size_of(ty), align, Use::Write)?;
        self.bytes_mut(base).settle(offset..offset + size_of(ty) as usize);
        Ok(())
    }

    /// Writes a `va_list` whose registers are used up, so that every argument comes from `area`.
    pub fn va_start(&mut self, to: Pointer, area: Pointer) -> Result<(), Halt> {
        let Place { base, offset } = self.access(to, 24, 8, Use::Write)?;
        let list = self.bytes_mut(base);
        list.write(offset, &48u32.to_le_bytes());
        list.write(offset + 4, &176u32.to_le_bytes());
        list.write_pointer(offset + 8, area);
        list.write_pointer(offset + 16, Pointer::NULL);
        Ok(())
    }
}
