//! Replaces a few operations of one block by others that take fewer instructions or copies.

use std::ops::Range;

use cranelift_codegen::entity::EntityRef;

use super::super::Machine;
use super::super::instruction::{Binary, Field, Form, Instruction, Operand as Named, Operator};
use super::super::register::{Register, Registers};
use super::code::{Code, Freedom, Kind, Need, Operand, Seat, Value, Way, span};
use super::graph::{Exit, Graph};

/// How many operations may lie between two that are taken together.
const REACH: usize = 12;
/// What stands in a new instruction until its operands have their places.
const SOME: Named = Named::Register(Register::RAX);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Term {
    Value(Value),
    Constant(i32),
}

/// An operation on two terms, of which neither is in memory.
#[derive(Clone, Copy)]
struct Arithmetic {
    at: usize,
    operator: Operator,
    size: u8,
    first: Value,
    second: Term,
    result: Option<Value>,
}

struct Idioms<'a> {
    machine: &'a mut Machine,
    code: &'a mut Code,
    /// By value, at least as many as it has.
    uses: &'a mut [u8],
    block: Range<usize>,
}

/// It adds the instructions that it makes to those of the machine, and keeps the counts of `uses`.
pub fn run(machine: &mut Machine, graph: &Graph, code: &mut Code, uses: &mut [u8]) {
    let mut idioms = Idioms { machine, code, uses, block: 0..0 };
    for &block in &graph.order {
        idioms.block = span(&idioms.code.bodies[block].operations);
        if graph.blocks[block].exit == Exit::Table {
            idioms.drop_clamp();
        }
        for at in idioms.block.clone() {
            let Some(own) = idioms.arithmetic(at) else { continue };
            match own.operator {
                Operator::Test => idioms.test_result(own).or_else(|| idioms.test_base(own)),
                Operator::Add => idioms.add_first(own),
                _ => None,
            };
        }
        idioms.block.clone().for_each(|at| _ = idioms.extend(at));
    }
}

fn operand(value: Value, field: Field, need: Need) -> Operand {
    Operand { value, seat: Seat::Field(field), need, next: 0 }
}

impl Idioms<'_> {
    fn arithmetic(&self, at: usize) -> Option<Arithmetic> {
        let operation = Some(&self.code.operations[at]).filter(|it| it.way == Way::Both)?;
        let binary = self.machine.instructions[operation.at as usize].binary()?;
        let is_sum = operation.freedom == Freedom::Sum;
        (is_sum || binary.address().is_none() && !binary.operator.replaces()).then_some(())?;
        let (first, result, rest) = match self.code.operands(operation) {
            [first @ Operand { need: Need::Tied, .. }, result, rest @ ..] => {
                (first, Some(result.value), rest)
            }
            [first, rest @ ..] if binary.operator.compares() => (first, None, rest),
            _ => return None,
        };
        let second = match (rest, binary.from) {
            ([it], _) if let Kind::Constant(constant) = self.code.values[it.value].kind => {
                Term::Constant(constant)
            }
            ([it], _) => Term::Value(it.value),
            ([], Named::Constant(constant)) => Term::Constant(constant),
            _ => return None,
        };
        let operator = if is_sum { Operator::Add } else { binary.operator };
        (first.seat == Seat::Field(Field::First)).then_some(Arithmetic {
            at,
            operator,
            size: binary.size,
            first: first.value,
            second,
            result,
        })
    }

    /// The operations before one, from the latest.
    fn before(&self, at: usize) -> impl Iterator<Item = usize> {
        (self.block.start..at).rev().take(REACH).filter(|&at| self.code.operations[at].way != Way::Neither)
    }

    fn replace(&mut self, at: usize, binary: Binary, operands: &[Operand]) {
        let mut instruction = self.machine.instructions[self.code.operations[at].at as usize];
        instruction.rewrite(binary, &mut self.machine.bytes);
        self.code.replace(at, self.machine, instruction, operands);
    }

    fn count_use(&mut self, value: Value) {
        self.uses[value.index()] = self.uses[value.index()].saturating_add(1);
    }

    /// Cranelift tests the operands of an `and` even if it has the result.
    fn test_result(&mut self, test: Arithmetic) -> Option<()> {
        let same_bits = |own: i32, other: i32| (i64::from(own ^ other) << (64 - 8 * test.size)) == 0;
        let is_alike = |and: &Arithmetic| match (and.second, test.second) {
            (Term::Constant(own), Term::Constant(other)) => and.first == test.first && same_bits(own, other),
            (Term::Value(own), Term::Value(other)) => {
                [[test.first, other], [other, test.first]].contains(&[and.first, own])
            }
            _ => false,
        };
        let and = self
            .before(test.at)
            .filter_map(|at| self.arithmetic(at))
            .find(|it| it.operator == Operator::And && it.size >= test.size && is_alike(it))?;
        let result = and.result?;
        // At the size of the `and`, the test can go if nothing between them changes the flags.
        let size = if self.code.values[result].width < 8 * test.size { and.size } else { test.size };
        let operands = [Field::First, Field::Second].map(|field| operand(result, field, Need::Register));
        self.replace(test.at, Binary { operator: Operator::Test, size, to: SOME, from: SOME }, &operands);
        self.count_use(result);
        Some(())
    }

    /// A constant that is aligned does not change whether a sum is.
    fn test_base(&mut self, test: Arithmetic) -> Option<()> {
        let Term::Constant(mask @ 1..) = test.second else { return None };
        let sum = self
            .before(test.at)
            .filter_map(|at| self.arithmetic(at))
            .find(|it| it.result == Some(test.first))?;
        let Term::Constant(offset) = sum.second else { return None };
        let is_alike = sum.operator == Operator::Add && offset.trailing_zeros() > mask.ilog2();
        (is_alike && sum.size >= 4 && self.uses[test.first.index()] == 1).then_some(())?;
        self.code.operands[self.code.operations[test.at].operands.start as usize].value = sum.first;
        self.count_use(sum.first);
        Some(())
    }

    /// `a - b + constant` starts with the sum, which needs no copy of `a`.
    fn add_first(&mut self, sum: Arithmetic) -> Option<()> {
        let difference = self.arithmetic(self.before(sum.at).next()?)?;
        let [early, late] = [difference.at, sum.at].map(|at| &self.code.operations[at]);
        let fits = difference.operator == Operator::Subtract
            && (difference.result, difference.size) == (Some(sum.first), sum.size)
            && matches!(sum.second, Term::Constant(_))
            && self.uses[sum.first.index()] == 1
            && early.is_pure
            && late.freedom == Freedom::Sum;
        fits.then_some(())?;
        let [early, late] = [early, late].map(|it| it.operands.start as usize);
        for [early, late] in [[early, late], [early + 1, late + 1]] {
            let values = [late, early].map(|at| self.code.operands[at].value);
            [self.code.operands[early].value, self.code.operands[late].value] = values;
        }
        self.code.operations.swap(difference.at, sum.at);
        Some(())
    }

    /// An extension may go to another register, and a mask may not.
    fn extend(&mut self, at: usize) -> Option<()> {
        let and = self.arithmetic(at).filter(|it| it.operator == Operator::And && it.size >= 4)?;
        let (Term::Constant(mask @ (0xff | 0xffff)), true) = (and.second, self.code.operations[at].is_pure)
        else {
            return None;
        };
        let operator = Operator::Extend { signed: false, from: mask.count_ones() as u8 / 8 };
        let operands = [
            operand(and.result?, Field::First, Need::Written),
            operand(and.first, Field::Second, Need::Either),
        ];
        self.replace(at, Binary { operator, size: 4, to: SOME, from: SOME }, &operands);
        Some(())
    }

    /// A table's block ends with `cmp; cmovb; lea; movsxd; add; jmp`. The index is known to be in range.
    fn drop_clamp(&mut self) -> Option<()> {
        let last: smallvec::SmallVec<[usize; 6]> = self.before(self.block.end).take(6).collect();
        let [_, _, load, _, choice, compare] = last.into_inner().ok()?;
        let compare = self.arithmetic(compare).filter(|it| it.operator == Operator::Compare)?;
        let &[limit, clamped, index] = self.code.operands(&self.code.operations[choice]) else { return None };
        let Instruction { form, effects, .. } =
            self.machine.instructions[self.code.operations[choice].at as usize];
        let Kind::Constant(limit) = self.code.values[limit.value].kind else { return None };
        let fits = matches!(form, Form::Other(_))
            && effects.reads.meets(Registers::FLAGS)
            && (compare.first, compare.second) == (index.value, Term::Constant(limit))
            && self.code.values[index.value].width <= 32
            && self.uses[clamped.value.index()] == 1;
        fits.then_some(())?;
        let operands = &mut self.code.operands[span(&self.code.operations[load].operands)];
        operands.iter_mut().find(|it| it.value == clamped.value)?.value = index.value;
        [choice, compare.at].into_iter().for_each(|at| self.code.operations[at].way = Way::Neither);
        Some(())
    }
}
