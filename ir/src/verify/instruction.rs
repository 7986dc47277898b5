//! The typing rule of each instruction and terminator.

use super::flow::Definitions;
use super::items::{check_align, check_tree};
use super::rules::{self, of_class, pointee, same_type};
use super::types::require_layout;
use super::{Checked, TypeClass as Class, VerifyErrorKind as Kind, first_repeat, require};
use crate::{
    Access, BinaryOp, BlockId, CastOp, CheckedOp, Constant, Function, FunctionSignature, Instruction,
    IntPredicate, Module, Op, Predicate, Terminator, Type, UnaryOp, ValueId, Yields,
};

/// Checks instructions whose operands and results are known to exist and to have storable types.
pub(super) struct Typing<'m> {
    pub(super) module: &'m Module,
    pub(super) function: &'m Function,
    pub(super) definitions: &'m Definitions,
}

impl<'m> Typing<'m> {
    pub(super) fn instruction(&self, instruction: &Instruction) -> Checked {
        let op = &instruction.op;
        require(self.module.c_extension || !op.needs_c_extension(), || Kind::NeedsCExtension(op.word()))?;
        match (op.facts(), instruction.result) {
            ((word, Yields::Nothing, _), Some(_)) => Err(Kind::UnexpectedResult(word)),
            ((word, Yields::Value | Yields::MovedBytes, _), None) => Err(Kind::MissingResult(word)),
            ((word, ..), result) => self.op(word, op, result.map_or(&Type::Void, |result| self.ty(result))),
        }
    }

    pub(super) fn terminator(&self, terminator: &Terminator) -> Checked {
        match terminator {
            Terminator::Br(_) | Terminator::Trap(_) => Ok(()),
            Terminator::Cbr(condition, ..) => self.has(*condition, &Type::Bool),
            Terminator::Switch { value, cases, .. } => check_keys(self.ty(*value), cases),
            Terminator::Ret(Some(value)) => self.has(*value, &self.signature().ret),
            Terminator::TailCall(callee, arguments) => {
                rules::tail_call(self.module, self.function, *callee, arguments)
            }
            Terminator::Ret(None) => same_type(&self.signature().ret, &Type::Void),
        }
    }

    fn signature(&self) -> &'m FunctionSignature {
        &self.module.declarations[self.function.id].signature
    }

    fn ty(&self, value: ValueId) -> &'m Type {
        self.function.type_of(value)
    }

    fn has(&self, value: ValueId, expected: &Type) -> Checked {
        same_type(expected, self.ty(value))
    }

    /// The one type of two operands.
    fn pair(&self, word: &'static str, class: Class, left: ValueId, right: ValueId) -> Checked<&'m Type> {
        let ty = self.ty(left);
        of_class(word, class, ty)?;
        self.has(right, ty).map(|()| ty)
    }

    fn constant(&self, value: ValueId) -> Option<&'m Constant> {
        (*self.definitions.get(value)?)?.op(self.function)?.constant()
    }

    /// The type that an access reads or writes.
    fn accessed(&self, word: &'static str, access: Access, scalar_only: bool) -> Checked<&'m Type> {
        check_align(access.align)?;
        let ty = pointee(word, self.ty(access.pointer))?;
        require_layout(ty)?;
        if scalar_only {
            of_class(word, Class::Scalar, ty)?;
        }
        Ok(ty)
    }

    fn accessed_atomically(&self, word: &'static str, access: Access, class: Class) -> Checked<&'m Type> {
        let ty = self.accessed(word, access, false)?;
        of_class(word, class, ty)?;
        let aligned = ty.layout().is_some_and(|layout| layout.size <= access.align.into());
        require(aligned, || Kind::MisalignedAtomic(ty.clone())).map(|()| ty)
    }

    /// `result` is `void` if the instruction defines no value.
    fn op(&self, word: &'static str, op: &Op, result: &Type) -> Checked {
        let gives = |ty: &Type| same_type(ty, result);
        match *op {
            Op::Const(ref value) => gives(value.ty()),
            Op::ConstDecl(ref declared) => {
                check_tree(self.module, &declared.tree, &declared.value, |value| self.constant(value))?;
                gives(declared.value.ty())
            }
            Op::Undef => Err(Kind::Undef),
            Op::Unary(unary, operand) => {
                unary.class().map_or(Ok(()), |class| of_class(word, class, result))?;
                self.has(operand, result)
            }
            Op::Binary(binary, left, right) => {
                self.has(left, result)?;
                self.pair(word, binary.class(), left, right).map(drop)
            }
            Op::Fma(left, right, addend) => {
                self.has(addend, result)?;
                gives(self.pair(word, Class::Ieee, left, right)?)
            }
            Op::Checked(checked, left, right) => {
                let class = match checked {
                    CheckedOp::Sadd | CheckedOp::Ssub | CheckedOp::Smul => Class::Signed,
                    CheckedOp::Uadd | CheckedOp::Usub | CheckedOp::Umul => Class::Unsigned,
                };
                let ty = self.pair(word, class, left, right)?;
                match result {
                    Type::Tuple(fields) if fields.types() == [ty.clone(), Type::Bool] => Ok(()),
                    _ => gives(&Type::tuple(vec![ty.clone(), Type::Bool])),
                }
            }
            Op::Extract(tuple, index) => gives(rules::extract_result(self.ty(tuple), index)?),
            Op::Compare(predicate, left, right) => {
                self.pair(predicate.word(), compared_class(predicate), left, right)?;
                gives(&Type::Bool)
            }
            Op::Select(condition, yes, no) => {
                self.has(condition, &Type::Bool)?;
                self.has(yes, result)?;
                self.has(no, result)
            }
            Op::Cast(cast, operand) => self.cast(cast, self.ty(operand), result),
            Op::Phi(ref inputs) => inputs.iter().try_for_each(|&(value, _)| self.has(value, result)),
            Op::Alloca { align } => {
                check_align(align)?;
                require_layout(pointee(word, result)?)
            }
            Op::AllocaBytes { len, align } => {
                check_align(align)?;
                self.has(len, &Type::U64)?;
                points_to(&Type::U8, result)
            }
            Op::Load { from, volatile } => gives(self.accessed(word, from, volatile)?),
            Op::LoadPartial(from) => {
                gives(self.accessed(word, from, false)?)?;
                of_class(word, Class::WholeBytes, result)
            }
            Op::AtomicLoad(from, _) => {
                rules::ordering(op)?;
                gives(self.accessed_atomically(word, from, Class::Atomic)?)
            }
            Op::AtomicRmw { op, value, at, .. } => {
                gives(self.accessed_atomically(word, at, Class::Exchangeable)?)?;
                if op != crate::AtomicOp::Xchg {
                    of_class(op.word(), Class::Integer, result)?;
                }
                self.has(value, result)
            }
            Op::AtomicCas { expected, value, at, .. } => {
                gives(self.accessed_atomically(word, at, Class::Exchangeable)?)?;
                self.has(expected, result)?;
                self.has(value, result)
            }
            Op::CallAddress(_) => gives(&Type::U64),
            Op::Offset(pointer, bytes) => {
                of_class(word, Class::Ptr, result)?;
                self.has(pointer, result)?;
                self.has(bytes, &Type::I64)
            }
            Op::Gep(base, ref indices) => {
                let constant = |index| self.constant(index)?.as_field_index();
                points_to(
                    rules::gep_target(self.module, &self.function.values, (base, indices), constant)?,
                    result,
                )
            }
            Op::PtrDiff(left, right) => {
                self.pair(word, Class::Ptr, left, right)?;
                gives(&Type::I128)
            }
            Op::SameAddress(left, right) => {
                self.pair(word, Class::AnyPointer, left, right)?;
                gives(&Type::Bool)
            }
            Op::GlobalAddr(id) => {
                let storage = self.module.storage.get(id).ok_or(Kind::UnknownItem("a storage item"))?;
                points_to(&storage.ty, result)
            }
            Op::FunctionAddr(id) => match rules::declared_signature(self.module, id)? {
                signature if result.signature() == Some(signature) => Ok(()),
                signature => gives(&Type::fn_ptr(signature.clone())),
            },
            Op::TryCall(callee, ref arguments) => {
                let last = result.fields().and_then(|fields| fields.types().last());
                let with_reason = last.is_some_and(Type::is_pointer);
                gives(&rules::try_result(
                    self.module,
                    &self.function.values,
                    (callee, arguments),
                    with_reason,
                )?)
            }
            Op::Null => of_class(word, Class::Ptr, result),
            Op::NullFunction => of_class(word, Class::FnPtr, result),
            Op::Call(callee, ref arguments) => {
                match rules::call_result(self.module, &self.function.values, callee, arguments)? {
                    Type::Void => require(*result == Type::Void, || Kind::UnexpectedResult(word)),
                    _ if *result == Type::Void => Err(Kind::MissingResult(word)),
                    returned => gives(returned),
                }
            }
            Op::Store { value, to, volatile } => self.has(value, self.accessed(word, to, volatile)?),
            Op::AtomicStore { value, to, .. } => {
                rules::ordering(op)?;
                self.has(value, self.accessed_atomically(word, to, Class::Atomic)?)
            }
            Op::Fence(_) => rules::ordering(op),
            Op::Uninit(to) => self.accessed(word, to, false).map(drop),
            Op::Settle(to) => of_class(word, Class::Integer, self.accessed(word, to, false)?),
            Op::Memcpy { to, from, len } => {
                self.byte_range(to, len)?;
                points_to(&Type::U8, self.ty(from))
            }
            Op::Memset { to, byte, len } => {
                self.byte_range(to, len)?;
                self.has(byte, &Type::U8)
            }
            Op::LifetimeEnd(pointer) | Op::Prefetch(pointer) => of_class(word, Class::Ptr, self.ty(pointer)),
            Op::VaStart(list) => {
                require(self.signature().variadic, || Kind::VaStartOutsideVariadic)?;
                of_class(word, Class::Ptr, self.ty(list))
            }
            Op::TrapIf(condition, _) => self.has(condition, &Type::Bool),
        }
    }

    fn byte_range(&self, start: Access, len: ValueId) -> Checked {
        check_align(start.align)?;
        points_to(&Type::U8, self.ty(start.pointer))?;
        self.has(len, &Type::U64)
    }

    fn cast(&self, op: CastOp, from: &Type, to: &Type) -> Checked {
        let between = |source: Class, target: Class| source.contains(from) && target.contains(to);
        let (integers, floats) =
            (between(Class::Integer, Class::Integer), between(Class::Float, Class::Float));
        let valid = match op {
            CastOp::Zext if *from == Type::Bool => to.is_integer() && *to != Type::I1,
            CastOp::Zext | CastOp::Sext => integers && from.bits() < to.bits(),
            CastOp::Trunc => integers && from.bits() > to.bits(),
            CastOp::Fext => floats && from.bits() < to.bits(),
            CastOp::Ftrunc => floats && from.bits() > to.bits(),
            CastOp::ItofS => between(Class::Signed, Class::Float),
            CastOp::ItofU => between(Class::Unsigned, Class::Float),
            CastOp::FtoiS => between(Class::Float, Class::Signed),
            CastOp::FtoiU => between(Class::Float, Class::Unsigned),
            CastOp::Bitcast => {
                between(Class::Ptr, Class::Ptr)
                    || (between(Class::Number, Class::Number) && from.bits() == to.bits())
                    || matches!((from, to), (Type::F80, Type::U128) | (Type::U128, Type::F80))
            }
            CastOp::PtrToInt if self.module.c_extension => between(Class::AnyPointer, Class::Integer),
            CastOp::PtrToInt => between(Class::Ptr, Class::Integer),
            CastOp::IntToPtr => between(Class::Integer, Class::Ptr),
            CastOp::CheckedInt => integers,
            CastOp::PtrCast => between(Class::AnyPointer, Class::AnyPointer),
            CastOp::Regain => *from == Type::U64 && to.is_pointer(),
            CastOp::Address => from.is_pointer() && *to == Type::U64,
        };
        require(valid, || Kind::InvalidCast { op, from: from.clone(), to: to.clone() })
    }
}

fn points_to(pointee: &Type, found: &Type) -> Checked {
    require(found.pointee() == Some(pointee), || Kind::TypeMismatch {
        expected: Type::ptr(pointee.clone()),
        found: found.clone(),
    })
}

impl UnaryOp {
    /// The types that it takes; `None` for all.
    pub fn class(self) -> Option<Class> {
        use UnaryOp::*;
        Some(match self {
            Mov => return None,
            Not | Popcount | Clz | Ctz | Bswap => Class::Integer,
            Neg => Class::Number,
            Abs => Class::IntegerOrIeee,
            Sqrt | Floor | Ceil | Chop | Nearest => Class::Ieee,
        })
    }
}

impl BinaryOp {
    /// The types that it takes.
    pub fn class(self) -> Class {
        use BinaryOp::*;
        match self {
            Add | Sub | Mul | And | Or | Xor | Shl | Lshr | Ashr | Rotl | Rotr => Class::Integer,
            Sdiv | Srem => Class::Signed,
            Udiv | Urem => Class::Unsigned,
            Fadd | Fsub | Fmul | Fdiv | Frem => Class::Float,
            Min | Max => Class::IntegerOrIeee,
            Copysign => Class::Ieee,
        }
    }
}

fn compared_class(predicate: Predicate) -> Class {
    use IntPredicate::*;
    match predicate {
        Predicate::CmpFloat(_) | Predicate::Fcmp(_) => Class::Float,
        Predicate::Cmp(predicate) | Predicate::Icmp(predicate) => match predicate {
            Eq | Ne => Class::Equatable,
            Slt | Sle | Sgt | Sge => Class::SignedOrPtr,
            Ult | Ule | Ugt | Uge => Class::UnsignedOrPtr,
        },
    }
}

fn check_keys(ty: &Type, cases: &[(u128, BlockId)]) -> Checked {
    of_class("switch", Class::IntegerOrBool, ty)?;
    let constant = |key| Constant::from_exact_bits(ty, key);
    let keys = cases.iter().map(|&(key, _)| key);
    require(keys.clone().all(|key| constant(key).is_some()), || Kind::SwitchKeyOutOfRange(ty.clone()))?;
    match first_repeat(keys).and_then(constant) {
        Some(key) => Err(Kind::DuplicateSwitchKey(key.to_string())),
        None => Ok(()),
    }
}
