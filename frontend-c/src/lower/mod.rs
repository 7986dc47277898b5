//! Lowers TACKY to Whale IR.

mod arithmetic;
mod call;
mod describe;
mod function;
mod join;
mod link;
mod memory;

use std::mem::discriminant;

use ir::{CallingConvention, FunctionSignature};
pub use link::lower;

use crate::tacky::{Scalar, Type};

/// The IR types of the scalars and of pointers to them, made once.
struct IrTypes {
    scalars: [ir::Type; Scalar::ALL.len()],
    pointers: [ir::Type; Scalar::ALL.len()],
}

impl IrTypes {
    fn new() -> Self {
        let scalars = Scalar::ALL.map(Scalar::to_ir);
        IrTypes { pointers: scalars.clone().map(ir::Type::ptr), scalars }
    }

    fn scalar(&self, ty: Scalar) -> &ir::Type {
        &self.scalars[ty as usize]
    }

    fn of(&self, ty: &Type) -> ir::Type {
        match ty {
            Type::Scalar(scalar) => self.scalar(*scalar).clone(),
            Type::Aggregate(aggregate) => aggregate.clone(),
        }
    }

    fn pointer_to(&self, pointee: &ir::Type) -> ir::Type {
        match self.classify(pointee).filter(|&scalar| self.scalar(scalar) == pointee) {
            Some(scalar) => self.pointers[scalar as usize].clone(),
            None => ir::Type::ptr(pointee.clone()),
        }
    }

    /// The scalar that an IR type stands for.
    fn classify(&self, ty: &ir::Type) -> Option<Scalar> {
        let is_like = |scalar: &ir::Type| discriminant(scalar) == discriminant(ty);
        match ty {
            ir::Type::Ptr(_) => Some(Scalar::DataPointer),
            _ => self.scalars.iter().position(is_like).map(|index| Scalar::ALL[index]),
        }
    }

    fn signature(&self, parameters: &[Type], result: Option<&Type>, variadic: bool) -> FunctionSignature {
        let params = parameters.iter().map(|ty| self.of(ty)).collect();
        let ret = result.map_or(ir::Type::Void, |ty| self.of(ty));
        FunctionSignature { params, ret, convention: CallingConvention::SysV64, variadic }
    }
}
