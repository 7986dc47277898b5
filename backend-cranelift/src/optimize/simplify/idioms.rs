//! Finds the arithmetic that counts bits or swaps bytes, for which Whale IR has no operations but machines do.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Type, Value};

use crate::clif::analysis::inspect::{binary, constant, definition, mask, unary, with_constant};

/// How many instructions are followed to find where bytes come from.
const FUEL: u32 = 64;

/// For each byte of a value, the byte of another that it is, or `None` if it is zero.
type Bytes = [Option<(Value, usize)>; 8];

/// The one instruction that computes the same as this one and those that lead to it.
pub fn recognize(func: &Function, data: InstructionData, ty: Type) -> Option<InstructionData> {
    let InstructionData::Binary { opcode, args } = data else { return None };
    let finder = matches!(ty, I32 | I64).then_some(Finder { func, ty })?;
    let (opcode, arg) = match opcode {
        Opcode::Ushr => {
            let counted = finder.counted(args)?;
            let leading = || Some((Opcode::Clz, finder.smeared(finder.complemented(counted)?)?));
            let trailing = || Some((Opcode::Ctz, finder.below_lowest_one(counted)?));
            leading().or_else(trailing).unwrap_or((Opcode::Popcnt, counted))
        }
        Opcode::Iadd | Opcode::Bor => (Opcode::Bswap, finder.swapped(args)?),
        _ => return None,
    };
    Some(InstructionData::Unary { opcode, arg })
}

struct Finder<'a> {
    func: &'a Function,
    ty: Type,
}

impl Finder<'_> {
    /// Matches the operands of a commutative opcode in either order.
    fn either(
        &self,
        value: Value,
        opcode: Opcode,
        test: impl Fn(Value, Value) -> Option<Value>,
    ) -> Option<Value> {
        let [left, right] = binary(self.func, value, opcode)?;
        test(left, right).or_else(|| test(right, left))
    }

    /// The other operand, if the right one is this constant.
    fn by(&self, value: Value, opcode: Opcode, bits: u64) -> Option<Value> {
        with_constant(self.func, value, opcode)
            .filter(|found| found.1 == bits & mask(self.ty))
            .map(|found| found.0)
    }

    fn complemented(&self, value: Value) -> Option<Value> {
        unary(self.func, value, Opcode::Bnot).or_else(|| self.by(value, Opcode::Bxor, u64::MAX))
    }

    /// The value whose ones are summed in ever longer runs, and then in the top byte, which this shift takes.
    fn counted(&self, [sums, count]: [Value; 2]) -> Option<Value> {
        constant(self.func, count).filter(|&count| count == u64::from(self.ty.bits() - 8))?;
        [4, 2, 1].into_iter().try_fold(self.by(sums, Opcode::Imul, u64::MAX / 255)?, |sum, run| {
            let runs = |half| self.by(half, Opcode::Band, u64::MAX / ((1 << run) + 1));
            self.either(sum, Opcode::Iadd, |high, low| {
                self.by(runs(high)?, Opcode::Ushr, run).filter(|&value| Some(value) == runs(low))
            })
        })
    }

    /// The value whose highest one is copied to all the bits below it.
    fn smeared(&self, value: Value) -> Option<Value> {
        (0..self.ty.bits().ilog2()).rev().try_fold(value, |value, level| {
            self.either(value, Opcode::Bor, |own, lower| {
                self.by(lower, Opcode::Ushr, 1 << level).filter(|&shifted| shifted == own)
            })
        })
    }

    /// The `x` of `~x & (x - 1)`.
    fn below_lowest_one(&self, value: Value) -> Option<Value> {
        self.either(value, Opcode::Band, |zeros, below| {
            self.complemented(zeros).filter(|&value| Some(value) == self.by(below, Opcode::Iadd, u64::MAX))
        })
    }

    /// The value whose bytes the two parts together hold in reverse.
    fn swapped(&self, parts: [Value; 2]) -> Option<Value> {
        let moves_bytes = |part| {
            let part = with_constant(self.func, part, Opcode::Band).map_or(part, |masked| masked.0);
            let shift = |opcode| with_constant(self.func, part, opcode);
            shift(Opcode::Ishl).or(shift(Opcode::Ushr)).is_some_and(|(_, count)| count.is_multiple_of(8))
        };
        let bytes =
            self.joined(Some(parts).filter(|parts| parts.iter().copied().any(moves_bytes))?, &mut { FUEL })?;
        let (len, (source, _)) = (self.ty.bytes() as usize, bytes[0]?);
        (0..len).all(|at| bytes[at] == Some((source, len - 1 - at))).then_some(source)
    }

    /// The bytes of a sum, or an `or`, of parts that share none.
    fn joined(&self, parts: [Value; 2], fuel: &mut u32) -> Option<Bytes> {
        let [left, right] = parts.map(|part| self.bytes(part, fuel));
        let are_apart = left.iter().zip(right).all(|(left, right)| left.and(right).is_none());
        are_apart.then(|| std::array::from_fn(|at| left[at].or(right[at])))
    }

    fn bytes(&self, value: Value, fuel: &mut u32) -> Bytes {
        let mut bytes = self.moved(value, fuel).unwrap_or(std::array::from_fn(|at| Some((value, at))));
        bytes[self.ty.bytes() as usize..].fill(None);
        bytes
    }

    /// The bytes of a value that only moves, clears or joins those of others.
    fn moved(&self, value: Value, fuel: &mut u32) -> Option<Bytes> {
        *fuel = fuel.checked_sub(1)?;
        let InstructionData::Binary { opcode, args } = definition(self.func, value)? else { return None };
        match (opcode, constant(self.func, args[1])) {
            (Opcode::Iadd | Opcode::Bor, None) => self.joined(args, fuel),
            (Opcode::Band, Some(bits)) if bits.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 255)) => {
                let bytes = self.bytes(args[0], fuel);
                Some(std::array::from_fn(|at| bytes[at].filter(|_| bits >> (8 * at) & 1 != 0)))
            }
            (Opcode::Ishl | Opcode::Ushr, Some(count))
                if count.is_multiple_of(8) && count < self.ty.bits().into() =>
            {
                let (bytes, by) = (self.bytes(args[0], fuel), count as usize / 8);
                let from =
                    |at: usize| if opcode == Opcode::Ishl { at.checked_sub(by) } else { Some(at + by) };
                Some(std::array::from_fn(|at| *bytes.get(from(at)?)?))
            }
            _ => None,
        }
    }
}
