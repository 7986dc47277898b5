//! `Intrinsic` and `Atomic`, each of which stands for an instruction of the IR.

use super::body::Body;
use super::context::wrong_kind;
use super::error::{Fallible, LowerErrorKind as Kind};
use crate::lower_ast::ast::{At, AtomicOperator, Expr, Intrinsic};
use crate::{
    Access, AtomicOp, BinaryOp, BuildError, CallAddress, CheckedOp, Op, Ordering, Type, TypeClass as Class,
    UnaryOp, ValueId,
};

const ROLE: &str = "an argument";

impl<'a> Body<'a, '_> {
    pub fn intrinsic(&mut self, name: Intrinsic, args: &'a [Expr], at: At) -> Fallible<Option<ValueId>> {
        use Intrinsic::*;
        let value = match name {
            Popcount => self.unary_intrinsic(UnaryOp::Popcount, args, at)?,
            Clz => self.unary_intrinsic(UnaryOp::Clz, args, at)?,
            Ctz => self.unary_intrinsic(UnaryOp::Ctz, args, at)?,
            Bswap => self.unary_intrinsic(UnaryOp::Bswap, args, at)?,
            Abs => self.unary_intrinsic(UnaryOp::Abs, args, at)?,
            Sqrt => self.unary_intrinsic(UnaryOp::Sqrt, args, at)?,
            Floor => self.unary_intrinsic(UnaryOp::Floor, args, at)?,
            Ceil => self.unary_intrinsic(UnaryOp::Ceil, args, at)?,
            Trunc => self.unary_intrinsic(UnaryOp::Chop, args, at)?,
            Nearest => self.unary_intrinsic(UnaryOp::Nearest, args, at)?,
            Rotl => self.binary_intrinsic(BinaryOp::Rotl, args, at)?,
            Rotr => self.binary_intrinsic(BinaryOp::Rotr, args, at)?,
            Min => self.binary_intrinsic(BinaryOp::Min, args, at)?,
            Max => self.binary_intrinsic(BinaryOp::Max, args, at)?,
            Copysign => self.binary_intrinsic(BinaryOp::Copysign, args, at)?,
            Fma => self.alike(Class::Ieee, args, at).map(|([a, b, c], ty)| self.emit(at).fma(ty, a, b, c))?,
            AddOverflows => self.overflows([CheckedOp::Sadd, CheckedOp::Uadd], args, at)?,
            SubOverflows => self.overflows([CheckedOp::Ssub, CheckedOp::Usub], args, at)?,
            MulOverflows => self.overflows([CheckedOp::Smul, CheckedOp::Umul], args, at)?,
            Alloca => {
                let [len] = self.exactly(args, at)?;
                let len = self.typed_value(ROLE, len, &Type::U64)?;
                self.emit(at).alloca_bytes(len, 16)
            }
            Offset => {
                let [pointer, bytes] = self.exactly(args, at)?;
                let (pointer, bytes) =
                    (self.of_class(Class::Ptr, pointer)?, self.typed_value(ROLE, bytes, &Type::I64)?);
                self.emit(at).offset(pointer, bytes)
            }
            Address => self
                .alike(Class::AnyPointer, args, at)
                .map(|([it], _)| self.emit(at).address(Type::U64, it))?,
            SameAddress => {
                self.alike(Class::AnyPointer, args, at).map(|([a, b], _)| self.emit(at).same_address(a, b))?
            }
            Ptrdiff => self.alike(Class::Ptr, args, at).map(|([a, b], _)| self.emit(at).ptrdiff(a, b))?,
            FrameAddress => {
                self.exactly(args, at).map(|[]| self.emit(at).call_address(CallAddress::Frame))?
            }
            ReturnAddress => {
                self.exactly(args, at).map(|[]| self.emit(at).call_address(CallAddress::Return))?
            }
            LifetimeEnd | Uninit | Settle | Move | VaStart | Prefetch => {
                return self.effect(name, args, at).map(|()| None);
            }
        };
        Ok(Some(value))
    }

    fn effect(&mut self, name: Intrinsic, args: &'a [Expr], at: At) -> Fallible<()> {
        if name == Intrinsic::Move {
            let [to, from] = self.exactly(args, at)?;
            let ((to, ty), source) = (self.target(Class::WholeBytes, to)?, self.value(from)?);
            self.cx.expect_type(
                ROLE,
                from,
                self.builder.type_of(to.pointer),
                self.builder.type_of(source),
            )?;
            let value = self.emit(at).load_partial(ty, source, to.align);
            self.builder.store(value, to.pointer, to.align);
            return Ok(());
        }
        let ([pointer], id) = (self.exactly(args, at)?, self.builder.id());
        let op = match name {
            Intrinsic::Uninit => Op::Uninit(self.pointer(ROLE, pointer)?),
            Intrinsic::Settle => Op::Settle(self.target(Class::Integer, pointer)?.0),
            Intrinsic::VaStart if !self.builder.module().as_module().declarations[id].signature.variadic => {
                return Err(self.cx.fault(at, BuildError::VaStartOutsideVariadic));
            }
            Intrinsic::VaStart => Op::VaStart(self.of_class(Class::Ptr, pointer)?),
            Intrinsic::Prefetch => Op::Prefetch(self.of_class(Class::Ptr, pointer)?),
            _ => Op::LifetimeEnd(self.of_class(Class::Ptr, pointer)?),
        };
        self.emit(at).append(op, None);
        Ok(())
    }

    pub fn atomic(
        &mut self,
        op: AtomicOperator,
        ordering: Ordering,
        args: &'a [Expr],
        at: At,
    ) -> Fallible<Option<ValueId>> {
        use AtomicOperator::*;
        let (class, count) = match op {
            Fence => (Class::Atomic, 0),
            Load => (Class::Atomic, 1),
            Store => (Class::Atomic, 2),
            Exchange => (Class::Exchangeable, 2),
            Add | Sub | And | Or | Xor | Nand => (Class::WholeInteger, 2),
            CompareExchange => (Class::Exchangeable, 3),
        };
        if args.len() != count {
            return Err(self.cx.fault(at, Kind::ArgumentCount { expected: count, found: args.len() }));
        }
        let (op, result) = match args {
            [] => (Op::Fence(ordering), None),
            [pointer, rest @ ..] => {
                let (place, ty) = self.target(class, pointer)?;
                let operands =
                    rest.iter().map(|it| self.typed_value(ROLE, it, &ty)).collect::<Fallible<Vec<_>>>()?;
                let change = |op| Op::AtomicRmw { op, value: operands[0], at: place, ordering };
                let instruction = match op {
                    Load | Fence => Op::AtomicLoad(place, ordering),
                    Store => Op::AtomicStore { value: operands[0], to: place, ordering },
                    CompareExchange => {
                        Op::AtomicCas { expected: operands[0], value: operands[1], at: place, ordering }
                    }
                    Exchange => change(AtomicOp::Xchg),
                    Add => change(AtomicOp::Add),
                    Sub => change(AtomicOp::Sub),
                    And => change(AtomicOp::And),
                    Or => change(AtomicOp::Or),
                    Xor => change(AtomicOp::Xor),
                    Nand => change(AtomicOp::Nand),
                };
                (instruction, (op != Store).then_some(ty))
            }
        };
        crate::verify::rules::ordering(&op).map_err(|cause| self.cx.fault(at, cause))?;
        Ok(self.emit(at).append(op, result))
    }

    fn unary_intrinsic(&mut self, op: UnaryOp, args: &'a [Expr], at: At) -> Fallible<ValueId> {
        let ([operand], ty) = self.alike(op.class().unwrap_or(Class::Scalar), args, at)?;
        Ok(self.emit(at).unary(op, ty, operand))
    }

    fn binary_intrinsic(&mut self, op: BinaryOp, args: &'a [Expr], at: At) -> Fallible<ValueId> {
        let ([left, right], ty) = self.alike(op.class(), args, at)?;
        Ok(self.emit(at).binary(op, ty, left, right))
    }

    fn overflows(
        &mut self,
        [signed, unsigned]: [CheckedOp; 2],
        args: &'a [Expr],
        at: At,
    ) -> Fallible<ValueId> {
        let ([left, right], ty) = self.alike(Class::Integer, args, at)?;
        let pair = self.emit(at).checked(if ty.is_signed() { signed } else { unsigned }, ty, left, right);
        Ok(self.builder.extract(pair, 1))
    }

    fn exactly<const N: usize>(&self, args: &'a [Expr], at: At) -> Fallible<&'a [Expr; N]> {
        args.try_into().map_err(|_| self.cx.fault(at, Kind::ArgumentCount { expected: N, found: args.len() }))
    }

    /// Arguments of one type.
    fn alike<const N: usize>(
        &mut self,
        class: Class,
        args: &'a [Expr],
        at: At,
    ) -> Fallible<([ValueId; N], Type)> {
        let args: &[Expr; N] = self.exactly(args, at)?;
        let mut values = [self.of_class(class, &args[0])?; N];
        let ty = self.builder.type_of(values[0]).clone();
        for (value, expr) in values.iter_mut().zip(args).skip(1) {
            *value = self.typed_value(ROLE, expr, &ty)?;
        }
        Ok((values, ty))
    }

    fn of_class(&mut self, class: Class, expr: &'a Expr) -> Fallible<ValueId> {
        let value = self.value(expr)?;
        match self.builder.type_of(value) {
            ty if class.contains(ty) => Ok(value),
            ty => Err(self.cx.blame(expr, wrong_kind(ROLE, class.description(), ty))),
        }
    }

    /// A pointer to something of a class, and the type of that.
    fn target(&mut self, class: Class, expr: &'a Expr) -> Fallible<(Access, Type)> {
        let place = self.pointer(ROLE, expr)?;
        match self.pointee(place.pointer) {
            ty if class.contains(ty) => Ok((place, ty.clone())),
            ty => Err(self.cx.blame(expr, wrong_kind("the target of this pointer", class.description(), ty))),
        }
    }
}
