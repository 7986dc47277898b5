//! Calls whose traps are caught.
//!
//! The runtime makes them, as it makes a host's. It enters an adapter with one block of words: two for the results,
//! the code, and the arguments.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Value};
use ir::{CallingConvention, FunctionSignature, Type};
use runtime::Routine;

use super::internal::{self, Parts};
use super::marshal;
use crate::arch;
use crate::clif::{Body, Cursorlike, Emitter, Pointer, Symbol, size_of};

const CODE: usize = 16;
const ARGUMENTS: usize = 24;

/// Calls code in the internal convention. Gives its results, which are zero or null if it trapped, and whether it did.
pub fn call(
    emit: &mut Emitter<impl Cursorlike>,
    code: Value,
    signature: &Arc<FunctionSignature>,
    words: &[Value],
) -> (Parts, Value) {
    let block = emit.scratch((ARGUMENTS + 8 * words.len()) as u32);
    let nothing = if signature.ret.is_pointer() { emit.null().words() } else { [emit.word(0); 2] };
    for (position, &word) in nothing.iter().chain([&code]).chain(words).enumerate() {
        emit.store(word, block, 8 * position);
    }
    let adapter = emit.symbol(Symbol::Attempt(signature.clone()));
    let status = emit.routine(Routine::Catch, &[adapter, block])[0];
    let returns = internal::signature(signature).returns.into_iter().enumerate();
    let results = returns.map(|(position, word)| emit.load(word.value_type, block, 8 * position)).collect();
    (results, emit.ins().icmp_imm_u(IntCC::NotEqual, status, 0))
}

/// See [`Symbol::Attempt`].
pub(super) fn adapter(signature: &FunctionSignature) -> Body {
    let mut body = Body::new(Signature {
        params: vec![AbiParam::new(I64)],
        returns: vec![],
        call_conv: arch::CALL_CONV,
    });
    let (emit, signature) = (&mut body.emitter(), internal::signature(signature));
    let block = emit.enter()[0];
    let params = signature.params.iter().enumerate();
    let words: Vec<_> =
        params.map(|(position, word)| emit.load(word.value_type, block, ARGUMENTS + 8 * position)).collect();
    let code = emit.load(I64, block, CODE);
    for (position, result) in emit.call_indirect(code, signature, &words).into_iter().enumerate() {
        emit.store(result, block, 8 * position);
    }
    emit.ins().return_(&[]);
    body
}

/// The signature under which C calls a function and gets a status. After the function's own parameters come where its
/// result goes, if it has one, and a buffer for the report of a trap with its size.
pub fn catching_signature(signature: &FunctionSignature) -> FunctionSignature {
    let result = (signature.ret != Type::Void).then(|| Type::ptr(signature.ret.clone()));
    let params =
        signature.params.iter().cloned().chain(result).chain([Type::ptr(Type::I8), Type::U64]).collect();
    FunctionSignature { params, ret: Type::I32, convention: CallingConvention::SysV64, variadic: false }
}

/// See [`Symbol::Catching`].
pub(super) fn catching(signature: &FunctionSignature) -> Body {
    let mut body = Body::new(internal::signature(&catching_signature(signature)));
    let (emit, ret) = (&mut body.emitter(), &signature.ret);
    let words = emit.enter();
    let (words, report) = words.split_at(words.len() - 3);
    let (words, result) = words.split_at(words.len() - if *ret == Type::Void { 0 } else { 2 });
    let mark = emit.intrinsic(crate::clif::Intrinsic::FrameMark, &[])[0];
    let home = ret.is_aggregate().then(|| emit.alloca(size_of(ret), 16).words());
    let (code, words) =
        (emit.symbol(Symbol::Adapted), [home.as_ref().map_or(&[][..], |it| it), words].concat());
    let (results, has_trapped) = call(emit, code, &Arc::new(signature.clone()), &words);

    let [trapped, returned, stores, end] = [(); 4].map(|()| emit.new_block());
    emit.ins().brif(has_trapped, trapped, &[], returned, &[]);
    emit.goto(trapped);
    let (room, is_whole) = (emit.ins().select(report[0], report[2], report[0]), emit.word(1));
    emit.routine(Routine::Explain, &[report[0], report[1], room, is_whole]);
    emit.ins().jump(end, &[]);
    emit.goto(returned);
    let wanted = result.first().copied().unwrap_or_else(|| emit.word(0));
    emit.ins().brif(wanted, stores, &[], end, &[]);
    emit.goto(stores);
    if *ret != Type::Void {
        let value = emit.scratch(size_of(ret).next_multiple_of(8) as u32);
        marshal::store_for_c(emit, ret, home.as_ref().map_or(&results, |it| it), value, false);
        let value = marshal::untracked(emit, value);
        marshal::copy(emit, Pointer::from_words(result), value, size_of(ret));
    }
    emit.ins().jump(end, &[]);
    emit.goto(end);
    emit.routine(Routine::LeaveFrame, &[mark]);
    let status = emit.resize(has_trapped, I32, false);
    emit.ins().return_(&[status]);
    body
}
