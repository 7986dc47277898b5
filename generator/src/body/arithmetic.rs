//! Operations on numbers.

use ir::{
    BinaryOp, CastOp, CheckedOp, ConstDecl, ConstNode, ConstOp, ConstTree, FloatPredicate, IntPredicate, Op,
    Predicate, SimpleFloatPredicate, Type, UnaryOp, ValueId, fold,
};

use super::Body;
use crate::dice::{constant, power_of_two, width};

impl Body<'_, '_> {
    pub(super) fn computation(&self) {
        if self.dice.percent(12) {
            self.keep(self.comparison());
        } else {
            let ty = self.world.number_type();
            self.keep(self.combine(self.value(&ty), self.value(&ty)));
        }
    }

    /// Some function of two numbers of one type.
    pub(super) fn combine(&self, a: ValueId, b: ValueId) -> ValueId {
        use BinaryOp::*;
        let ty = self.type_of(a);
        let unary = |op| self.emit(Op::Unary(op, a), ty.clone());
        match self.dice.below(23) {
            0 => unary(UnaryOp::Neg),
            1 => unary(if ty.is_float() { UnaryOp::Mov } else { UnaryOp::Not }),
            2 | 3 => self.select(self.relate(a, b), a, b),
            4 => self.select(self.relate(a, self.int(&ty, 0)), unary(UnaryOp::Neg), a),
            20.. if ty != Type::F80 => self.intrinsic(a, b),
            _ if ty.is_float() => {
                self.binary(self.dice.pick(&[Fadd, Fadd, Fsub, Fmul, Fmul, Fdiv, Frem]), a, b)
            }
            5..8 => self.divide(a, b),
            8 => {
                let count = self.dice.below(width(&ty).into());
                self.binary(Or, self.with(Shl, a, count), self.with(Lshr, a, u64::from(width(&ty)) - count))
            }
            9 | 10 => self.with(self.dice.pick(&[Shl, Lshr, Ashr, Mul, And, Add]), a, self.dice.below(70)),
            _ => self.binary(
                self.dice.pick(&[Add, Add, Sub, Sub, Mul, Mul, And, Or, Xor, Shl, Lshr, Ashr]),
                a,
                b,
            ),
        }
    }

    /// An operation on bits, or one of a float's functions.
    fn intrinsic(&self, a: ValueId, b: ValueId) -> ValueId {
        use {BinaryOp::*, UnaryOp::*};
        let ty = self.type_of(a);
        let op = match (self.dice.below(5), ty.is_float()) {
            (0, true) => Op::Fma(a, b, self.value(&ty)),
            (1 | 2, true) => Op::Binary(self.dice.pick(&[Min, Max, Copysign]), a, b),
            (_, true) => Op::Unary(self.dice.pick(&[Abs, Sqrt, Floor, Ceil, Chop, Nearest]), a),
            (0 | 1, false) => Op::Binary(self.dice.pick(&[Min, Max, Rotl, Rotr]), a, b),
            (_, false) => Op::Unary(self.dice.pick(&[Abs, Popcount, Clz, Ctz, Bswap]), a),
        };
        self.emit(op, ty)
    }

    fn divide(&self, a: ValueId, b: ValueId) -> ValueId {
        use BinaryOp::*;
        let ty = self.type_of(a);
        let divisor = match self.dice.below(3) {
            _ if self.risky() => {
                if self.dice.flip() {
                    b
                } else {
                    self.with(And, b, 1)
                }
            }
            0 => self.with(Or, b, 1),
            1 => self.select(self.compare(IntPredicate::Eq, b, self.int(&ty, 0)), self.int(&ty, -1), b),
            _ => self.literal(constant(&ty, self.dice.constant(&ty).bits().max(1))),
        };
        self.binary(self.dice.pick(if ty.is_signed() { &[Sdiv, Srem] } else { &[Udiv, Urem] }), a, divisor)
    }

    /// Some comparison of two numbers or `bool`s of one type.
    pub(super) fn relate(&self, a: ValueId, b: ValueId) -> ValueId {
        let predicate = match self.type_of(a) {
            Type::Bool => return self.compare(self.dice.pick(&[IntPredicate::Eq, IntPredicate::Ne]), a, b),
            ty if ty.is_integer() => return self.compare(self.dice.pick(IntPredicate::ALL), a, b),
            _ if self.dice.flip() => Predicate::CmpFloat(self.dice.pick(SimpleFloatPredicate::ALL)),
            _ => Predicate::Fcmp(self.dice.pick(FloatPredicate::ALL)),
        };
        self.emit(Op::Compare(predicate, a, b), Type::Bool)
    }

    fn comparison(&self) -> ValueId {
        let ty = self.world.scalar_type();
        self.relate(self.value(&ty), self.value(&ty))
    }

    pub(super) fn condition(&self) -> ValueId {
        if self.dice.percent(25) { self.value(&Type::Bool) } else { self.comparison() }
    }

    pub(super) fn selection(&self) {
        let ty = self.world.any_type();
        self.keep(match self.dice.percent(15) {
            true => self.emit(Op::Unary(UnaryOp::Mov, self.value(&ty)), ty),
            false => self.select(self.condition(), self.value(&ty), self.value(&ty)),
        });
    }

    pub(super) fn checked_arithmetic(&self) {
        use CheckedOp::*;
        let ty = self.world.integer_type();
        let op = self.dice.pick(if ty.is_signed() { &[Sadd, Ssub, Smul] } else { &[Uadd, Usub, Umul] });
        let pair =
            self.emit(Op::Checked(op, self.value(&ty), self.value(&ty)), Type::tuple(vec![ty, Type::Bool]));
        let overflowed = self.keep(self.extract(self.keep(pair), 1));
        if self.risky() {
            self.perform(Op::TrapIf(overflowed, "integer overflow".into()));
        }
        self.keep(self.extract(pair, 0));
    }

    pub(super) fn conversion(&self) {
        let (from, to) = (self.world.scalar_type(), self.world.number_type());
        let value = self.value(&from);
        let integers = from.is_integer() && to.is_integer();
        self.keep(match self.dice.below(4) {
            0..3 if from.is_float() && to.is_integer() => self.float_to_integer(value, &to),
            0 if integers => self.checked_int(value, &to),
            1 if integers && width(&from) < width(&to) => {
                self.cast(self.dice.pick(&[CastOp::Zext, CastOp::Sext]), value, &to)
            }
            _ => self.convert(value, &to),
        });
    }

    fn float_to_integer(&self, mut value: ValueId, to: &Type) -> ValueId {
        let from = self.type_of(value);
        if !self.risky() {
            let high = power_of_two(&from, (width(to) - u32::from(to.is_signed())) as i32);
            let low = if to.is_signed() { high } else { power_of_two(&from, 0) } | 1 << (width(&from) - 1);
            for (predicate, bound) in [(FloatPredicate::Olt, high), (FloatPredicate::Ogt, low)] {
                let test =
                    Op::Compare(Predicate::Fcmp(predicate), value, self.literal(constant(&from, bound)));
                value = self.select(self.emit(test, Type::Bool), value, self.int(&from, 0));
            }
        }
        self.cast(if to.is_signed() { CastOp::FtoiS } else { CastOp::FtoiU }, value, to)
    }

    fn checked_int(&self, value: ValueId, to: &Type) -> ValueId {
        let from = self.type_of(value);
        let magnitude = |ty: &Type| width(ty) - u32::from(ty.is_signed());
        let fitting = match from.is_signed() && to.is_signed() {
            _ if self.risky() => value,
            true => self.with(BinaryOp::Ashr, value, width(&from).saturating_sub(width(to))),
            false => {
                let mask = u128::MAX.unbounded_shr(128 - magnitude(&from).min(magnitude(to)));
                self.with(BinaryOp::And, value, mask as i128)
            }
        };
        self.cast(CastOp::CheckedInt, fitting, to)
    }

    /// A `const_decl` whose tree names a `global` or an earlier constant.
    pub(super) fn named_constant(&self) {
        let (leaf, known) = match self.dice.among(&self.world.globals) {
            Some(&id) => (
                ConstNode::Global(id),
                self.builder.borrow_mut().module().as_module().globals[id].value.clone(),
            ),
            None => {
                let known = self.dice.constant(&self.world.scalar_type());
                (ConstNode::Value(self.literal(known.clone())), known)
            }
        };
        let other = ConstNode::Literal(self.dice.constant(known.ty()));
        let tree = ConstTree { nodes: vec![leaf, other, ConstNode::Op(self.dice.pick(ConstOp::ALL))] };
        if let Ok(value) = fold::evaluate(&tree, |_| Some(known.clone())) {
            let ty = value.ty().clone();
            self.keep(
                self.emit(Op::ConstDecl(Box::new(ConstDecl { name: "named".into(), tree, value })), ty),
            );
        }
    }
}
