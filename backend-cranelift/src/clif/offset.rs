//! The runtime's exact check of a `gep`.

use cranelift_codegen::ir::{InstBuilder, Value};
use runtime::{Routine, memory};

use super::{Cursorlike, Emitter, Pointer};

/// An index and the bytes for each of its steps.
#[derive(Clone, Copy, Debug)]
pub struct OffsetTerm {
    /// The index, or its low word.
    pub low: Value,
    /// Its high word, if it has 128 bits.
    pub high: Option<Value>,
    /// Whether it is signed.
    pub signed: bool,
    /// The bytes for each step.
    pub stride: u64,
}

impl OffsetTerm {
    /// Has the runtime check a move from `base` by all the terms.
    pub fn check(emit: &mut Emitter<impl Cursorlike>, base: Pointer, terms: &[OffsetTerm], is_c: bool) {
        const SIZE: usize = size_of::<memory::OffsetTerm>();
        let list = emit.scratch((terms.len() * SIZE) as u32);
        for (position, term) in terms.iter().enumerate() {
            let high = term.high.unwrap_or_else(|| {
                if term.signed { emit.ins().sshr_imm_u(term.low, 63) } else { emit.word(0) }
            });
            let words = [term.low, high, emit.word(term.signed.into()), emit.word(term.stride)];
            for (index, word) in words.into_iter().enumerate() {
                emit.store(word, list, position * SIZE + 8 * index);
            }
        }
        let (count, is_c) = (emit.word(terms.len() as u64), emit.word(is_c.into()));
        emit.routine(Routine::Offset, &[base.address, base.authority, list, count, is_c]);
    }
}
