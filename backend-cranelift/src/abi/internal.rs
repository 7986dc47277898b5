//! The convention among generated functions: C's on flattened words, with the context in the pinned register.
//! Those of the `whale` convention use Cranelift's `tail` instead, which differs only in how it returns.
//!
//! An aggregate argument is a pointer to the caller's copy, which the callee only reads. An aggregate result
//! is written through a hidden first pointer. A variadic function takes a last pointer, to a `va_list`.

use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, Signature, Value, types};
use ir::{CallingConvention, FunctionSignature, Type};
use smallvec::{SmallVec, smallvec};

use crate::arch;
use crate::clif::{Body, Callee, Cursorlike, Emitter, Symbol};

/// The values that hold one value of the IR.
pub type Parts = SmallVec<[Value; 2]>;

/// The Cranelift type that holds a number or `bool`. The bits above an `f80` are zero.
pub fn scalar_type(ty: &Type) -> clif::Type {
    match (ty, ty.bits()) {
        (Type::F32, _) => types::F32,
        (Type::F64, _) => types::F64,
        (_, Some(1 | 8)) => types::I8,
        (_, Some(16)) => types::I16,
        (_, Some(32)) => types::I32,
        (_, Some(80 | 128)) => types::I128,
        _ => types::I64,
    }
}

/// The types of the parts that hold a value inside a function.
pub fn part_types(ty: &Type) -> SmallVec<[clif::Type; 2]> {
    match ty {
        Type::Void => smallvec![],
        _ if ty.bits().is_some() => smallvec![scalar_type(ty)],
        _ => smallvec![types::I64; 2],
    }
}

/// The types of the words that pass a value; a 128-bit integer or an `f80` takes two.
pub fn word_types(ty: &Type) -> SmallVec<[clif::Type; 2]> {
    if ty.bits() > Some(64) { smallvec![types::I64; 2] } else { part_types(ty) }
}

pub fn signature(signature: &FunctionSignature) -> Signature {
    let pointer = |present: bool| [types::I64; 2].into_iter().filter(move |_| present);
    let params = signature.params.iter().flat_map(word_types);
    let params = pointer(signature.ret.is_aggregate()).chain(params).chain(pointer(signature.variadic));
    let returns = word_types(&signature.ret).into_iter().filter(|_| !signature.ret.is_aggregate());
    let mut params: Vec<_> = params.map(AbiParam::new).collect();
    // A callee loads a whole word from the stack, which would have to wait for a narrower store.
    let integers = params.iter_mut().filter(|param| param.value_type.is_int());
    integers.skip(arch::psabi::INTEGER_REGISTERS).for_each(|param| *param = param.uext());
    let is_tail = signature.convention == CallingConvention::Whale && params.len() <= arch::MOST_TAIL_WORDS;
    let call_conv = if is_tail { arch::TAIL_CONV } else { arch::CALL_CONV };
    Signature { params, returns: returns.map(AbiParam::new).collect(), call_conv }
}

/// The same signature in C's convention.
pub fn as_c(signature: &FunctionSignature) -> FunctionSignature {
    FunctionSignature { convention: CallingConvention::SysV64, ..signature.clone() }
}

/// See [`Symbol::AsC`].
pub(super) fn converter(own: &FunctionSignature) -> Body {
    let mut body = Body::new(signature(&as_c(own)));
    let emit = &mut body.emitter();
    let words = emit.enter();
    let results = emit.call(Callee::Symbol(Symbol::Adapted), || signature(own), &words);
    emit.ins().return_(&results);
    body
}

/// Appends the words that pass a value.
pub fn flatten(emit: &mut Emitter<impl Cursorlike>, parts: &[Value], words: &mut Vec<Value>) {
    match *parts {
        [wide] if emit.type_of(wide) == types::I128 => {
            words.extend(<[Value; 2]>::from(emit.ins().isplit(wide)))
        }
        _ => words.extend_from_slice(parts),
    }
}

/// Takes a value from the front of the words that passed it.
pub fn gather(emit: &mut Emitter<impl Cursorlike>, ty: &Type, words: &mut &[Value]) -> Parts {
    let taken;
    (taken, *words) = words.split_at(word_types(ty).len());
    if ty.bits() > Some(64) { smallvec![emit.ins().iconcat(taken[0], taken[1])] } else { taken.into() }
}
