//! Computes what static storage holds at first.

use super::Checker;
use super::constant::ConstantValue;
use super::tree::{Content, Definition, ExprKind, Image, Initializer, ObjectId, Storage, Write};
use super::types::{Basic, Bits, Length};
use crate::Pos;
use crate::error::{Fault, Result, fail};

/// From so many constants on, a local is given a copy of them. A few are better stored one by one, or kept in registers.
const FEWEST_COPIED: usize = 32;
/// How far into one object an initialiser may put something other than zero.
const MAX_BYTES: u64 = 1 << 28;

impl Image {
    /// The little-endian number in up to 16 bytes.
    pub(super) fn read(&self, offset: u64, len: u64) -> u128 {
        let byte = |at: u64| self.bytes.get(at as usize).copied().unwrap_or(0);
        (offset..offset + len).rev().fold(0, |high, at| high << 8 | u128::from(byte(at)))
    }

    fn clear(&mut self, offset: u64, len: u64) {
        let end = offset.saturating_add(len);
        self.addresses.extract_if(offset.saturating_sub(7)..end, |_, _| true).for_each(drop);
        let held = self.bytes.len() as u64;
        self.bytes[offset.min(held) as usize..end.min(held) as usize].fill(0);
    }

    /// Writes over bytes that are zero.
    fn write(&mut self, offset: u64, bytes: &[u8], pos: Pos) -> Result<()> {
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
        if offset.saturating_add(last as u64) >= MAX_BYTES {
            fail!(pos, "this initialiser passes the limit of {MAX_BYTES} bytes");
        }
        let end = offset as usize + last + 1;
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset as usize..end].copy_from_slice(&bytes[..=last]);
        Ok(())
    }
}

impl Checker<'_> {
    /// Makes the initialiser the definition of a static object.
    pub(super) fn define_statically(&mut self, id: ObjectId, initializer: &Initializer) -> Result<()> {
        let (types, object) = (&self.unit.types, &self.unit.objects[id]);
        let mut image = Image { size: types.size(object.ty).unwrap_or(0), ..Image::default() };
        let mut unsupported = object.unsupported;
        for write in &initializer.writes {
            match types.unsupported(write.ty) {
                None => self.apply(write, &mut image, object.pos)?,
                feature => unsupported = feature,
            }
        }
        let object = &mut self.unit.objects[id];
        (object.definition, object.unsupported) = (Definition::Data(Box::new(image)), unsupported);
        Ok(())
    }

    /// Turns a local's initialiser of many numbers into one copy from read-only storage.
    pub(super) fn gather_constants(
        &mut self,
        initializer: Initializer,
        size: u64,
        pos: Pos,
    ) -> Result<Initializer> {
        let unit = &self.unit;
        let is_number = |write: &Write| {
            unit.types.unsupported(write.ty).is_none()
                && match write.content {
                    Content::Value(value) => matches!(unit.predict(value), Some(ConstantValue::Number(_))),
                    Content::Text(_) | Content::Zero => true,
                }
        };
        let count = initializer.writes.len();
        let is_dense = size <= MAX_BYTES.min(32 * count as u64);
        if count < FEWEST_COPIED || !is_dense || !initializer.writes.iter().all(is_number) {
            return Ok(initializer);
        }
        let ty = self.unit.types.array_of(Basic::UnsignedChar.into(), Length::Known(size));
        let constants = self.add_object(None, ty, Storage::StringLiteral, pos);
        self.define_statically(constants, &initializer)?;
        let copy = Write { offset: 0, ty, bits: None, content: Content::Text(constants) };
        Ok(Initializer { writes: vec![copy], has_gaps: false })
    }

    fn apply(&self, write: &Write, image: &mut Image, pos: Pos) -> Result<()> {
        let Write { offset, ty, bits, content } = *write;
        let len = bits.map_or_else(|| self.unit.types.size(ty).unwrap_or(0), Bits::span);
        let before = bits.map_or(0, |_| image.read(offset, len));
        image.size = image.size.max(offset.saturating_add(len));
        image.clear(offset, len);
        let value = match content {
            Content::Zero => return Ok(()),
            Content::Text(literal) => return self.copy(literal, image, offset, len, pos),
            Content::Value(value) => value,
        };
        let expr = &self.unit.exprs[value];
        if let ExprKind::Object(source) = expr.kind
            && let object = &self.unit.objects[source]
            && (object.name.is_none() && object.storage == Storage::Unlinked || object.ty.qualifiers.is_const)
            && matches!(object.definition, Definition::Data(_))
        {
            return self.copy(source, image, offset, len, pos);
        }
        match (self.unit.evaluate(value), bits) {
            (Some(ConstantValue::Number(number)), None) => {
                image.write(offset, &number.bits().to_le_bytes(), pos)
            }
            (Some(ConstantValue::Number(number)), Some(Bits { shift, width })) => {
                let mask = (u128::MAX >> (128 - width)) << shift;
                image.write(offset, &(before & !mask | number.bits() << shift & mask).to_le_bytes(), pos)
            }
            (Some(ConstantValue::Address(target, into)), None) => {
                image.addresses.insert(offset, (target, into));
                Ok(())
            }
            _ if let ExprKind::Convert(operand) = expr.kind
                && let Some(feature) = self.unit.types.unsupported(self.type_of(operand)) =>
            {
                Err(Fault::unsupported(expr.pos, feature))
            }
            _ => fail!(expr.pos, "the initialiser of a static object must be constant"),
        }
    }

    fn copy(&self, source: ObjectId, image: &mut Image, offset: u64, len: u64, pos: Pos) -> Result<()> {
        let object = &self.unit.objects[source];
        if let Some(feature) = object.unsupported {
            return Err(Fault::unsupported(pos, feature));
        }
        let Definition::Data(source) = &object.definition else { return Ok(()) };
        image.addresses.extend(source.addresses.range(..len).map(|(at, &address)| (offset + at, address)));
        image.write(offset, &source.bytes[..source.bytes.len().min(len as usize)], pos)
    }
}
