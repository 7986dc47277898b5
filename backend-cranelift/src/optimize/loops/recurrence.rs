//! Shortens the chain of a recurrence `x = x * a + i * b + c`, as in a random number generator, a hash or a
//! power.
//!
//! Each turn would wait for a multiplication. Instead the loop carries the next few values, and computes the
//! one after them from the first, so that several multiplications are under way at once. Leaves the function
//! to be simplified.

use cranelift_codegen::ir::types::I128;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData, Opcode, Value};

use crate::clif::Body;
use crate::clif::analysis::inspect::{Values, definition, size, wide_constant, with_constant};
use crate::clif::analysis::{Loop, Loops};
use crate::clif::edit::{before, replace_by};

/// A larger loop has other work to do while it waits, and no registers to spare.
const TINY: usize = 12;
const SMALL: usize = 24;
const PARAMETERS: usize = 6;
const DEPTH: usize = 6;

/// `x * factor + counter * slope + term`
#[derive(Clone, Copy)]
struct Form {
    factor: u128,
    slope: u128,
    term: u128,
}

impl Form {
    const ZERO: Form = Form { factor: 0, slope: 0, term: 0 };

    fn plus(self, other: Form) -> Form {
        Form {
            factor: self.factor.wrapping_add(other.factor),
            slope: self.slope.wrapping_add(other.slope),
            term: self.term.wrapping_add(other.term),
        }
    }

    fn times(self, by: u128) -> Form {
        let [factor, slope, term] = [self.factor, self.slope, self.term].map(|part| part.wrapping_mul(by));
        Form { factor, slope, term }
    }

    /// This form of what `first` gives, once the counter has moved.
    fn after(self, first: Form, moved: u128) -> Form {
        let term = self.slope.wrapping_mul(moved).wrapping_add(self.term);
        first.times(self.factor).plus(Form { factor: 0, term, ..self })
    }

    fn write(self, body: &mut Body, inst: Inst, value: Value, counter: Option<Value>) -> Value {
        let mut emit = before(body, inst);
        let ty = emit.type_of(value);
        let [factor, slope, mut rest] =
            [self.factor, self.slope, self.term].map(|bits| emit.constant(ty, bits));
        if let Some(counter) = counter {
            let rise = emit.ins().imul(counter, slope);
            rest = emit.ins().iadd(rise, rest);
        }
        let product = emit.ins().imul(value, factor);
        emit.ins().iadd(product, rest)
    }
}

/// A parameter of a header whose next value has a [`Form`].
struct Recurrence<'a> {
    parameters: &'a [Value],
    next: &'a [Value],
    position: usize,
    /// The position and step of the counter that takes part.
    counter: Option<(usize, u128)>,
}

impl Recurrence<'_> {
    fn form_of(&mut self, func: &Function, value: Value, depth: usize) -> Option<Form> {
        if let Some(term) = wide_constant(func, value) {
            return Some(Form { term, ..Form::ZERO });
        }
        match self.parameters.iter().position(|&parameter| parameter == value) {
            Some(position) if position == self.position => return Some(Form { factor: 1, ..Form::ZERO }),
            Some(position) => {
                let (_, step) =
                    with_constant(func, self.next[position], Opcode::Iadd).filter(|sum| sum.0 == value)?;
                let is_only = self.counter.get_or_insert((position, step.into())).0 == position;
                return is_only.then_some(Form { slope: 1, ..Form::ZERO });
            }
            None => {}
        }
        let InstructionData::Binary { opcode, args: [left, right] } = definition(func, value)? else {
            return None;
        };
        let mut form_of = |operand| self.form_of(func, operand, depth.checked_sub(1)?);
        match (opcode, wide_constant(func, left), wide_constant(func, right)) {
            (Opcode::Iadd, ..) => Some(form_of(left)?.plus(form_of(right)?)),
            (Opcode::Isub, ..) => Some(form_of(left)?.plus(form_of(right)?.times(u128::MAX))),
            (Opcode::Imul, _, Some(by)) => Some(form_of(left)?.times(by)),
            (Opcode::Imul, Some(by), _) => Some(form_of(right)?.times(by)),
            _ => None,
        }
    }
}

/// Tells whether it changed the body.
pub fn run(body: &mut Body, loops: &Loops) -> bool {
    loops.innermost().filter(|&id| look_ahead(body, &loops[id], loops.blocks(id)).is_some()).count() > 0
}

fn look_ahead(body: &mut Body, this: &Loop, blocks: &[Block]) -> Option<()> {
    let func = &body.func;
    let parameters =
        Values::from(Some(func.dfg.block_params(this.header)).filter(|all| all.len() <= PARAMETERS)?);
    let next = this.back.arguments(func);
    let (form, Recurrence { position, counter, .. }) = (0..next.len()).find_map(|position| {
        let mut recurrence = Recurrence { parameters: &parameters, next: &next, position, counter: None };
        let form = recurrence.form_of(func, next[position], DEPTH)?;
        let factor = form.factor & u128::MAX >> (128 - func.dfg.value_type(next[position]).bits());
        // Other factors take no multiplication.
        (factor > 1 && !matches!(factor, 3 | 5 | 9) && !factor.is_power_of_two())
            .then_some((form, recurrence))
    })?;
    let (ty, computation) = (func.dfg.value_type(next[position]), func.dfg.value_def(next[position]).inst()?);
    let ahead = match size(body, blocks) {
        ..=TINY if ty != I128 => 4,
        ..=SMALL => 2,
        _ => return None,
    };
    let (starts, step) = (this.entry.arguments(func), counter.map_or(0, |(_, step)| step));
    let (mut leap, mut queue) = (Form { factor: 1, ..Form::ZERO }, Values::new());
    for turn in 0..ahead {
        leap = form.after(leap, step * turn);
        let initial =
            leap.write(body, this.entry.branch, starts[position], counter.map(|(at, _)| starts[at]));
        this.entry.push_argument(&mut body.func, initial);
        queue.push(body.func.dfg.append_block_param(this.header, ty));
    }
    let newest = leap.write(body, this.back.branch, queue[0], counter.map(|(at, _)| next[at]));
    for &value in queue[1..].iter().chain([&newest]) {
        this.back.push_argument(&mut body.func, value);
    }
    replace_by(&mut body.func, computation, &queue[..1]);
    Some(())
}
