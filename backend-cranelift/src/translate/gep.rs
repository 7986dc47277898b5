//! `gep`: its address, and the cheapest check that is still exact.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{Type, ValueId};

use super::state::Translator;
use crate::clif::size_of;
use crate::clif::{OffsetTerm, Operation, Pointer, StaticFault, Step};

/// A sum of steps that each stay below this cannot overflow, so only the sum needs a check.
const HARMLESS: u64 = 1 << 36;
/// The largest constant step that counts as a part of the bias.
const SMALL: i128 = 1 << 22;

/// An index and its stride, or the offset of a field.
#[derive(Clone, Copy)]
enum Term {
    Index(ValueId, u64),
    Field(u64),
}

impl Translator<'_, '_> {
    pub(super) fn gep(&mut self, base: ValueId, indices: &[ValueId]) -> Pointer {
        let pointer = self.pointer(base);
        if indices.is_empty() {
            return pointer;
        }
        let terms = self.terms(self.pointee(base), indices);
        let (mut bias, mut variable) = (0i64, Vec::new());
        for &term in &terms {
            match self.small_bytes(term) {
                Some(bytes) => bias += bytes,
                None => variable.push(self.offset_term(term)),
            }
        }
        // Types nest at most 256 deep, so small steps add up to less than 2^31.
        let (bias, is_c) = (bias as i32, self.unit.module.c_extension);
        self.mark(StaticFault::None);
        let (index, step) = match variable[..] {
            [] => (self.emit.word(0), Step { stride: 0, bias, signed: true, is_c }),
            [OffsetTerm { low, high: None, signed, stride: stride @ 1..0x8000_0000 }] => {
                (low, Step { stride: stride as u32, bias, signed, is_c })
            }
            _ => (self.sum(pointer, &terms, &variable), Step { stride: 1, bias, signed: true, is_c }),
        };
        let mut address = pointer.address;
        if step.stride != 0 {
            let bytes = self.scaled(index, step.stride.into());
            address = self.emit.ins().iadd(address, bytes);
        }
        let address = self.emit.offset(address, bias.into());
        self.emit.perform(Operation::Step { step, base: pointer, index, result: address });
        Pointer { address, ..pointer }
    }

    fn terms(&self, mut ty: &Type, indices: &[ValueId]) -> Vec<Term> {
        let mut terms = vec![Term::Index(indices[0], size_of(ty))];
        for &index in &indices[1..] {
            if let Type::Array(element, _) = ty {
                ty = element;
                terms.push(Term::Index(index, size_of(ty)));
            } else if let (Some(fields), Some(position)) = (ty.fields(), self.analysis.constant(index)) {
                ty = &fields.types()[position.bits() as usize];
                terms.push(Term::Field(fields.offsets()[position.bits() as usize]));
            }
        }
        terms
    }

    fn small_bytes(&self, term: Term) -> Option<i64> {
        let bytes = match term {
            Term::Field(offset) => offset.into(),
            Term::Index(_, 0) => 0,
            Term::Index(index, stride) => {
                let known = self.analysis.constant(index)?;
                let number = if known.ty().is_signed() {
                    known.signed_bits()
                } else {
                    known.bits().try_into().ok()?
                };
                number.checked_mul(stride.into())?
            }
        };
        (-SMALL..SMALL).contains(&bytes).then_some(bytes as i64)
    }

    fn offset_term(&mut self, term: Term) -> OffsetTerm {
        let (index, stride) = match term {
            Term::Field(offset) => {
                return OffsetTerm { low: self.emit.word(offset), high: None, signed: false, stride: 1 };
            }
            Term::Index(index, stride) => (index, stride),
        };
        let ty = self.type_of(index);
        if ty.bits() != Some(128) {
            let low = self.convert_integer(index, &Type::U64, ty.is_signed());
            return OffsetTerm { low, high: None, signed: *ty != Type::U64, stride };
        }
        if let Some((low, signed)) = self.narrow(index) {
            return OffsetTerm { low, high: None, signed, stride };
        }
        let wide = self.scalar(index);
        let (low, high) = self.emit.ins().isplit(wide);
        OffsetTerm { low, high: Some(high), signed: ty.is_signed(), stride }
    }

    fn scaled(&mut self, index: Value, stride: u64) -> Value {
        if stride == 1 { index } else { self.emit.ins().imul_imm_s(index, stride as i64) }
    }

    /// The bytes that several or unusual terms move by. If one is large, the runtime checks all of them first.
    fn sum(&mut self, base: Pointer, terms: &[Term], variable: &[OffsetTerm]) -> Value {
        let (mut sum, mut is_unusual) = (self.emit.word(0), self.emit.constant(I8, 0));
        for term in variable {
            let bound = HARMLESS / term.stride.max(1);
            let mut tests =
                vec![self.emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, term.low, bound as i64)];
            tests.extend(term.high.map(|high| self.emit.ins().icmp_imm_u(IntCC::NotEqual, high, 0)));
            is_unusual = tests.into_iter().fold(is_unusual, |so_far, test| self.emit.ins().bor(so_far, test));
            let bytes = self.scaled(term.low, term.stride);
            sum = self.emit.ins().iadd(sum, bytes);
        }
        let (exact, next) = (self.emit.cold_block(), self.emit.new_block());
        self.emit.ins().brif(is_unusual, exact, &[], next, &[]);
        self.emit.goto(exact);
        let all: Vec<OffsetTerm> = terms.iter().map(|&term| self.offset_term(term)).collect();
        OffsetTerm::check(&mut self.emit, base, &all, self.unit.module.c_extension);
        self.emit.ins().jump(next, &[]);
        self.emit.goto(next);
        sum
    }
}
