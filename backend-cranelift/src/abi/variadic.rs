//! Variadic calls.
//!
//! Among our own functions, the further arguments lie in one tracked allocation, and the `va_list` says that
//! the registers are used up. So reading too many traps, and pointers keep their authority.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{FunctionSignature, Type};
use runtime::Routine;

use super::internal::{self, word_types};
use super::marshal;
use super::to_c;
use crate::Error;
use crate::arch::psabi::{self, FLOAT_REGISTERS, INTEGER_REGISTERS, VA_LIST_SIZE};
use crate::clif::size_of;
use crate::clif::{Body, Emitter, Intrinsic, Pointer, VariadicCall, signature_hash};

/// Stands for the adapter to C, which here is the rest of this one.
const TO_C: u64 = 1;

impl VariadicCall {
    /// The adapter's own signature, but for the callee that precedes it.
    fn flat(&self) -> FunctionSignature {
        let params = self.signature.params.iter().chain(&self.extra).cloned().collect();
        FunctionSignature { params, variadic: false, ..self.signature.clone() }
    }

    /// The signature under which the adapter is called.
    pub fn adapter_signature(&self) -> cranelift_codegen::ir::Signature {
        let mut signature = internal::signature(&self.flat());
        let word = cranelift_codegen::ir::AbiParam::new(cranelift_codegen::ir::types::I64);
        signature.params.splice(0..0, std::iter::repeat_n(word, if self.is_resolved { 1 } else { 2 }));
        signature
    }
}

pub fn adapter(call: &VariadicCall) -> Result<Body, Error> {
    let mut body = Body::new(call.adapter_signature());
    let emit = &mut body.emitter();
    let words = emit.enter();
    if call.is_resolved {
        call_ours(emit, call, words[0], &words[1..])?;
        return Ok(body);
    }
    let (callee, words) = (Pointer::from_words(&words), &words[2..]);
    let (hash, to_c) = (emit.word(signature_hash(&call.signature)), emit.word(TO_C));
    emit.routine(Routine::Resolve, &[callee.address, callee.authority, hash, hash, to_c]);
    let code = emit.context_word(runtime::Context::RESULTS);
    let is_foreign = emit.ins().icmp(IntCC::Equal, code, to_c);
    let (foreign, ours) = (emit.new_block(), emit.new_block());
    emit.ins().brif(is_foreign, foreign, &[], ours, &[]);

    emit.goto(foreign);
    let results = to_c::call(emit, &call.signature, &call.extra, Some(callee.address), words)?;
    emit.ins().return_(&results);

    emit.goto(ours);
    call_ours(emit, call, code, words)?;
    Ok(body)
}

/// Calls code in the internal convention, and returns its results.
fn call_ours(emit: &mut Emitter, call: &VariadicCall, code: Value, words: &[Value]) -> Result<(), Error> {
    let mark = emit.intrinsic(Intrinsic::FrameMark, &[])[0];
    let (fixed, extra) =
        words.split_at(words.len() - call.extra.iter().map(|ty| word_types(ty).len()).sum::<usize>());
    let list = tracked_list(emit, &call.extra, extra)?;
    let results =
        emit.call_indirect(code, internal::signature(&call.signature), &[fixed, &list.words()].concat());
    emit.routine(Routine::LeaveFrame, &[mark]);
    emit.ins().return_(&results);
    Ok(())
}

fn tracked_list(emit: &mut Emitter, types: &[Type], mut words: &[Value]) -> Result<Pointer, Error> {
    let mut size = 0;
    let mut offsets = Vec::new();
    for ty in types {
        let offset = psabi::stack_offset(size, ty);
        offsets.push(offset);
        size = u64::from(psabi::check_size(offset.saturating_add(size_of(ty)))?).next_multiple_of(8);
    }
    let area = emit.alloca(size, psabi::area_align(types));
    for (ty, offset) in types.iter().zip(offsets) {
        let (parts, slot) = (internal::gather(emit, ty, &mut words), emit.moved(area, offset as i64));
        if ty.is_aggregate() {
            marshal::copy(emit, slot, Pointer::from_words(&parts), size_of(ty));
        } else {
            emit.checked_store(&parts, slot, 8, true);
        }
    }
    let list = emit.alloca(VA_LIST_SIZE.into(), 8);
    let used_up = emit.word(psabi::va_list_offsets(INTEGER_REGISTERS, FLOAT_REGISTERS));
    let null = emit.null().words();
    for (index, parts) in [&[used_up][..], &area.words(), &null].into_iter().enumerate() {
        let field = emit.moved(list, 8 * index as i64);
        emit.checked_store(parts, field, 8, true);
    }
    Ok(list)
}
