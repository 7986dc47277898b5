//! How the System V ABI passes a value (section 3.2.3), and the IR type that it passes in the same way.

use std::ops::Range;

use ir::Type;

use crate::tacky::Scalar;

/// What eight bytes of a value hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Integer,
    Sse,
    /// Either half of a `long double`.
    X87,
    Memory,
}

/// The classes of a value of up to 16 bytes; `None` for padding.
#[derive(Clone, Copy, Default)]
pub(super) struct Classes([Option<Class>; 2]);

pub(super) enum Passing {
    /// One for each eight bytes, but for padding at the end.
    Registers(Vec<Class>),
    /// In memory, but returned as a `long double` is.
    X87,
    Memory,
}

impl Classes {
    fn covering(class: Class, bytes: Range<u64>) -> Self {
        Classes([0, 8].map(|start| (bytes.start < start + 8 && start < bytes.end).then_some(class)))
    }

    /// The bytes of a bit-field, which need no alignment.
    pub fn of_bits(bytes: Range<u64>) -> Self {
        Self::covering(Class::Integer, bytes)
    }

    pub fn of_scalar(scalar: Scalar, offset: u64) -> Self {
        let size = scalar.size().into();
        let class = match scalar {
            _ if !offset.is_multiple_of(size) => Class::Memory,
            Scalar::F80 => Class::X87,
            Scalar::F32 | Scalar::F64 => Class::Sse,
            _ => Class::Integer,
        };
        Self::covering(class, offset..offset + size)
    }

    pub fn merge(self, other: Self) -> Self {
        use Class::*;
        Classes([0, 1].map(|at| match (self.0[at], other.0[at]) {
            (one, None) | (None, one) => one,
            (one, other) if one == other => one,
            (Some(Integer), Some(Sse | X87)) | (Some(Sse | X87), Some(Integer)) => Some(Integer),
            _ => Some(Memory),
        }))
    }

    /// Once a record is whole: half of a `long double` has no register.
    pub fn cleaned_up(self) -> Self {
        let [low, high] = self.0.map(|class| class == Some(Class::X87));
        if low == high { self } else { Classes([Some(Class::Memory); 2]) }
    }

    pub fn passing(self) -> Passing {
        match self.0 {
            [Some(Class::Memory), _] | [_, Some(Class::Memory)] => Passing::Memory,
            [Some(Class::X87), _] => Passing::X87,
            [first, Some(second)] => Passing::Registers(vec![first.unwrap_or(Class::Integer), second]),
            [first, None] => Passing::Registers(first.into_iter().collect()),
        }
    }
}

impl Passing {
    /// A struct that is passed like this, and in which no byte of a member of the record is padding.
    pub fn stand_in(self, size: u64, align: u32) -> Type {
        let bytes = |len| Type::array(Type::U8, len);
        match self {
            Passing::Registers(classes) => in_registers(&classes, size, align),
            Passing::X87 if align == 16 => Type::structure(vec![Type::F80]),
            Passing::X87 => Type::packed(vec![Type::F80], align),
            // Only a misaligned field keeps so small a struct out of the registers.
            Passing::Memory if size <= 16 => {
                Type::packed(vec![Type::U8, Type::U16, bytes(size.saturating_sub(3))], align)
            }
            Passing::Memory if align > 16 => Type::packed(vec![bytes(size)], align),
            Passing::Memory => {
                let unit = u64::from(align);
                Type::structure(vec![Type::array(Scalar::unsigned(unit).to_ir(), size / unit)])
            }
        }
    }
}

fn in_registers(classes: &[Class], size: u64, align: u32) -> Type {
    if let [class] = *classes
        && size > 8
        && align < 16
    {
        return ending_in_padding(class, size, align);
    }
    let piece = 1 << (size | 8).trailing_zeros();
    if piece < 4 && classes.contains(&Class::Sse) {
        let eightbytes = classes.iter().zip([size.min(8), size.saturating_sub(8)]).map(|pair| match pair {
            (Class::Sse, 8) => Type::F64,
            (Class::Sse, _) => Type::F32,
            (_, len) => Type::array(Type::U8, len),
        });
        return Type::packed(eightbytes.collect(), align);
    }
    let classes = (0..size).step_by(piece as usize).filter_map(|offset| classes.get(offset as usize / 8));
    let pieces = classes.map(|class| match (class, piece) {
        (Class::Sse, 4) => Type::F32,
        (Class::Sse, 8) => Type::F64,
        _ => Scalar::unsigned(piece).to_ir(),
    });
    let aligner = (align == 16).then(|| Type::array(Type::U128, 0));
    Type::structure(aligner.into_iter().chain(pieces).collect())
}

/// For a packed record with an over-aligned member: what follows its first eight bytes needs no register, but room
/// on the stack.
fn ending_in_padding(class: Class, size: u64, align: u32) -> Type {
    let part = |len: u64| match class {
        Class::Sse => Type::array(Type::F32, len / 4),
        _ => Type::array(Type::U8, len),
    };
    let padded = if size == 16 { 16 } else { 8 };
    let start = size - u64::from(padded);
    Type::packed(vec![part(start), Type::packed(vec![part(8 - start)], padded)], align)
}
