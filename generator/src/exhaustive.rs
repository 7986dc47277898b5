//! A module that applies every operation to every pair of 8-bit operands.

use ir::{
    BinaryOp, Callee, CastOp, CheckedOp, DataLayout, FunctionBuilder, FunctionId, IntPredicate,
    ModuleBuilder, Target, Type, ValueId,
};

use crate::dice::{constant, width};
use crate::world::{c_signature, declare_external};
use crate::{Call, Case, OBSERVE};

/// Its calls observe a checksum for each left operand. Any one wrong result changes a checksum.
pub fn all_byte_pairs() -> Case {
    let mut module = ModuleBuilder::new(Target::X86_64_LINUX.name(), DataLayout::default_64bit_le());
    let observe = declare_external(&mut module, OBSERVE, c_signature(vec![Type::U64], Type::Void));
    let mut calls = Vec::new();
    for ty in [Type::I8, Type::U8] {
        let entry = format!("all_pairs_of_{ty}");
        let id = declare_external(&mut module, &entry, c_signature(Vec::new(), Type::Void));
        define(
            module.begin_declared_function(id, Vec::new()).expect("a function without a body"),
            &ty,
            observe,
        );
        calls.push(Call { entry, arguments: Vec::new() });
    }
    Case { module: module.finish(), calls, report: None }
}

fn define(mut body: FunctionBuilder, ty: &Type, observe: FunctionId) {
    let [zero, one] = [0, 1].map(|bits| body.constant(constant(ty, bits)));
    let factor = body.const_u64(0x9e37_79b9_7f4a_7c15);
    let mix = |body: &mut FunctionBuilder, sum, results: Vec<ValueId>| {
        results.into_iter().fold(sum, |sum, result| {
            let (scaled, wide) = (body.mul(Type::U64, sum, factor), body.zext(Type::U64, result));
            body.add(Type::U64, scaled, wide)
        })
    };
    let entry = body.entry_block();
    let [row, pair, row_end, done] = ["row", "pair", "row_end", "done"].map(|name| body.create_block(name));
    body.br(row);

    body.switch_to_block(row);
    let a = body.phi(ty.clone(), vec![(zero, entry)]);
    let results = on_one(&mut body, ty, a);
    let first_sum = mix(&mut body, factor, results);
    body.br(pair);

    body.switch_to_block(pair);
    let b = body.phi(ty.clone(), vec![(zero, row)]);
    let sum = body.phi(Type::U64, vec![(first_sum, row)]);
    let is_zero = body.cmp(IntPredicate::Eq, b, zero);
    let divisor = body.select(ty.clone(), is_zero, one, b);
    let results = on_two(&mut body, ty, a, b, divisor);
    let next_sum = mix(&mut body, sum, results);
    body.add_phi_input(sum, next_sum, pair);

    for (counter, head, exit) in [(b, pair, row_end), (a, row, done)] {
        let next = body.add(ty.clone(), counter, one);
        body.add_phi_input(counter, next, body.current_block());
        let wrapped = body.cmp(IntPredicate::Eq, next, zero);
        body.cbr(wrapped, exit, head);
        body.switch_to_block(exit);
        body.call(Callee::Direct(observe), vec![next_sum]).expect("a call with a u64");
    }
    body.ret(None);
    body.finish();
}

/// The unary operations and the conversions, in pieces of fewer than 64 bits.
fn on_one(body: &mut FunctionBuilder, ty: &Type, a: ValueId) -> Vec<ValueId> {
    use ir::UnaryOp::*;
    let mut results = vec![body.not(ty.clone(), a), body.neg(ty.clone(), a), body.mov(ty.clone(), a)];
    results.extend([Abs, Popcount, Clz, Ctz, Bswap].map(|op| body.unary(op, ty.clone(), a)));
    for to in Type::INTEGERS.into_iter().chain(Type::FLOATS) {
        let ops: &[CastOp] = match width(&to) {
            _ if to.is_float() && ty.is_signed() => &[CastOp::ItofS],
            _ if to.is_float() => &[CastOp::ItofU],
            1 => &[CastOp::Trunc],
            8 => &[CastOp::Bitcast],
            _ if to.is_signed() || ty.is_unsigned() => &[CastOp::Zext, CastOp::Sext, CastOp::CheckedInt],
            _ => &[CastOp::Zext, CastOp::Sext],
        };
        for &op in ops {
            let unsigned = Type::int(width(&to), false).expect("an integer of each width");
            let converted = body.cast(op, to.clone(), a);
            let bits = body.bitcast(unsigned.clone(), converted);
            if width(&to) < 64 {
                results.push(bits);
                continue;
            }
            for shift in (0..width(&to)).step_by(32) {
                let count = body.constant(constant(&unsigned, shift.into()));
                let shifted = body.lshr(unsigned.clone(), bits, count);
                results.push(body.trunc(Type::U32, shifted));
            }
        }
    }
    results
}

fn on_two(body: &mut FunctionBuilder, ty: &Type, a: ValueId, b: ValueId, divisor: ValueId) -> Vec<ValueId> {
    use {BinaryOp::*, CheckedOp::*, IntPredicate::*};
    let (divisions, checked, orderings) = match ty.is_signed() {
        true => ([Sdiv, Srem], [Sadd, Ssub, Smul], [Slt, Sle, Sgt, Sge]),
        false => ([Udiv, Urem], [Uadd, Usub, Umul], [Ult, Ule, Ugt, Uge]),
    };
    let mut results = Vec::new();
    results.extend(
        [Add, Sub, Mul, And, Or, Xor, Shl, Lshr, Ashr, Rotl, Rotr, Min, Max]
            .map(|op| body.binary(op, ty.clone(), a, b)),
    );
    results.extend(divisions.map(|op| body.binary(op, ty.clone(), a, divisor)));
    for op in checked {
        let pair = body.checked(op, ty.clone(), a, b);
        results.extend([0, 1].map(|field| body.extract(pair, field)));
    }
    results.extend([Eq, Ne].into_iter().chain(orderings).map(|predicate| body.cmp(predicate, a, b)));
    results
}
