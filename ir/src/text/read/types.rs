//! The syntax of types.

use super::Reader;
use super::error::Read;
use super::interner::{Shape, TypeKey};
use crate::text::format::Feature;
use crate::{CallingConvention, FunctionSignature, MAX_TYPE_DEPTH, Type, VerifyErrorKind};

impl Reader<'_> {
    pub(super) fn ty(&mut self) -> Read<TypeKey> {
        self.nested_type(0)
    }

    /// Reads a type that an earlier annotation has fixed.
    pub(super) fn agreeing_type(&mut self, expected: TypeKey) -> Read {
        let offset = self.scan.offset();
        let found = self.ty()?;
        self.agree(offset, expected, found)
    }

    #[inline]
    pub(super) fn agree(&self, offset: usize, expected: TypeKey, found: TypeKey) -> Read {
        if expected == found {
            return Ok(());
        }
        let (expected, found) = (self.types[expected].clone(), self.types[found].clone());
        Err(self.scan.error(offset, VerifyErrorKind::TypeMismatch { expected, found }))
    }

    pub(super) fn signature(&mut self) -> Read<FunctionSignature> {
        let shape = self.signature_shape(0)?;
        let key = self.types.intern(shape);
        self.types[key].signature().cloned().ok_or_else(|| self.scan.expected("a signature"))
    }

    pub(super) fn convention(&mut self) -> Read<CallingConvention> {
        self.scan.choice("calling convention", CallingConvention::from_word)
    }

    fn nested_type(&mut self, depth: u32) -> Read<TypeKey> {
        let offset = self.scan.offset();
        if depth > MAX_TYPE_DEPTH {
            return Err(self.scan.error(offset, VerifyErrorKind::TypeTooDeep));
        }
        let word = self.scan.word();
        if let Some(simple) = TypeKey::of_simple(word) {
            if matches!(self.types[simple], Type::F80) {
                self.require_here(Feature::F80)?;
            }
            return Ok(simple);
        }
        let part = |reader: &mut Self| reader.nested_type(depth + 1);
        let shape = match word {
            "ptr" => {
                let pointee = self.enclosed("<", ">", part)?;
                return Ok(self.types.pointer_to(pointee));
            }
            "array" => self.enclosed("<", ">", |reader| {
                let element = part(reader)?;
                reader.scan.mark(",")?;
                Ok(Shape::Array(element, reader.scan.number()?))
            })?,
            "struct" => Shape::Struct(self.list("{", "}", part)?),
            "packed" => {
                self.require_here(Feature::PACKED)?;
                let align = self.enclosed("<", ">", |reader| reader.scan.number())?;
                Shape::Packed(align, self.list("{", "}", part)?)
            }
            "tuple" => Shape::Tuple(self.list("<", ">", part)?),
            "fnptr" => self.enclosed("<", ">", |reader| reader.signature_shape(depth))?,
            _ => return Err(self.scan.unknown(offset, "type")),
        };
        Ok(self.types.intern(shape))
    }

    fn require_here(&mut self, feature: Feature) -> Read {
        let position = self.scan.position();
        self.require(feature, position)
    }

    fn signature_shape(&mut self, depth: u32) -> Read<Shape> {
        let convention = self.convention()?;
        let (mut params, mut variadic) = (Vec::new(), false);
        self.list("(", ")", |reader| {
            variadic = reader.scan.eat_keyword("...");
            if !variadic {
                params.push(reader.nested_type(depth + 1)?);
            } else if !reader.scan.at(")") {
                return Err(reader.scan.expected("`)`"));
            }
            Ok(())
        })?;
        self.scan.mark("->")?;
        Ok(Shape::FnPtr { params, ret: self.nested_type(depth + 1)?, convention, variadic })
    }
}
