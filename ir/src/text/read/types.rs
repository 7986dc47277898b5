//! Types. Each is built once, so that equal ones share their memory and compare at once.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::Reader;
use super::error::Read;
use crate::{CallingConvention, FunctionSignature, MAX_TYPE_DEPTH, Type, VerifyErrorKind};

/// Stands for a type; equal types have equal keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TypeKey(u32);

impl TypeKey {
    pub(super) const VOID: TypeKey = TypeKey(0);

    /// The first keys are positions in [`Type::SIMPLE`].
    fn of_simple(word: &str) -> Option<TypeKey> {
        Type::SIMPLE.1.iter().position(|known| *known == word).map(|position| TypeKey(position as u32))
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Shape {
    Array(TypeKey, u64),
    Struct(Vec<TypeKey>),
    Tuple(Vec<TypeKey>),
    FnPtr { params: Vec<TypeKey>, ret: TypeKey, convention: CallingConvention, variadic: bool },
}

pub(super) struct Types {
    /// Each type, and the pointer to it once that is needed.
    entries: Vec<(Type, Option<TypeKey>)>,
    shapes: FxHashMap<Shape, TypeKey>,
}

impl Types {
    pub(super) fn new() -> Self {
        let entries = Type::SIMPLE.0.iter().map(|ty| (ty.clone(), None)).collect();
        Types { entries, shapes: FxHashMap::default() }
    }

    pub(super) fn pointer_to(&mut self, pointee: TypeKey) -> TypeKey {
        self.entries[pointee.0 as usize].1.unwrap_or_else(|| {
            let pointer = self.push(Type::ptr(self[pointee].clone()));
            self.entries[pointee.0 as usize].1 = Some(pointer);
            pointer
        })
    }

    fn intern(&mut self, shape: Shape) -> TypeKey {
        if let Some(&key) = self.shapes.get(&shape) {
            return key;
        }
        let list = |keys: &[TypeKey]| keys.iter().map(|&key| self[key].clone()).collect();
        let key = self.push(match shape {
            Shape::Array(element, len) => Type::array(self[element].clone(), len),
            Shape::Struct(ref fields) => Type::structure(list(fields)),
            Shape::Tuple(ref fields) => Type::tuple(list(fields)),
            Shape::FnPtr { ref params, ret, convention, variadic } => Type::fn_ptr(FunctionSignature {
                params: list(params),
                ret: self[ret].clone(),
                convention,
                variadic,
            }),
        });
        self.shapes.insert(shape, key);
        key
    }

    fn push(&mut self, ty: Type) -> TypeKey {
        self.entries.push((ty, None));
        TypeKey(self.entries.len() as u32 - 1)
    }
}

impl Index<TypeKey> for Types {
    type Output = Type;

    fn index(&self, key: TypeKey) -> &Type {
        &self.entries[key.0 as usize].0
    }
}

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
            "tuple" => Shape::Tuple(self.list("<", ">", part)?),
            "fnptr" => self.enclosed("<", ">", |reader| reader.signature_shape(depth))?,
            _ => return Err(self.scan.unknown(offset, "type")),
        };
        Ok(self.types.intern(shape))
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
