//! Builds each type once, so that equal ones share their memory and compare at once.

use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::{CallingConvention, FunctionSignature, Type};

/// Stands for a type; equal types have equal keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct TypeKey(u32);

impl TypeKey {
    pub(super) const VOID: TypeKey = TypeKey(0);

    /// The first keys are positions in [`Type::SIMPLE`].
    pub(super) fn of_simple(word: &str) -> Option<TypeKey> {
        Type::SIMPLE.1.iter().position(|known| *known == word).map(|position| TypeKey(position as u32))
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Array(TypeKey, u64),
    Struct(Vec<TypeKey>),
    Packed(u32, Vec<TypeKey>),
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

    pub(super) fn intern(&mut self, shape: Shape) -> TypeKey {
        if let Some(&key) = self.shapes.get(&shape) {
            return key;
        }
        let list = |keys: &[TypeKey]| keys.iter().map(|&key| self[key].clone()).collect();
        let key = self.push(match shape {
            Shape::Array(element, len) => Type::array(self[element].clone(), len),
            Shape::Struct(ref fields) => Type::structure(list(fields)),
            Shape::Packed(align, ref fields) => Type::packed(list(fields), align),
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
