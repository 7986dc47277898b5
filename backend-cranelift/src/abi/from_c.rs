//! The outer entries through which C calls generated code.

use std::sync::Arc;

use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Value};
use ir::{FunctionSignature, Type};
use runtime::{Context, PrintedKind, Routine};

use super::described;
use super::internal::{self, Parts};
use super::marshal;
use crate::Error;
use crate::arch;
use crate::arch::psabi::{
    self, Class, FLOAT_REGISTERS, INTEGER_REGISTERS, Place, Plan, REGISTER_AREA_SIZE, VA_LIST_SIZE,
};
use crate::clif::size_of;
use crate::clif::{Body, Callee, Emitter, Intrinsic, Pointer, Symbol};

/// What an entry restores before it returns to C.
struct Saved {
    context_of_c: Value,
    boundary: Value,
}

impl Saved {
    fn begin(emit: &mut Emitter) -> Self {
        let context_of_c = emit.context();
        emit.routine(Routine::Attach, &[]);
        let (context, frame) = (emit.context(), emit.ins().get_frame_pointer(I64));
        let boundary = emit.load(I64, context, Context::BOUNDARY);
        let marked = emit.offset(frame, Context::ENTERED_FROM_C as i64);
        emit.store(marked, context, Context::BOUNDARY);
        Saved { context_of_c, boundary }
    }

    fn end(self, emit: &mut Emitter, results: &[Value]) {
        let context = emit.context();
        emit.store(self.boundary, context, Context::BOUNDARY);
        emit.routine(Routine::Detach, &[]);
        emit.ins().set_pinned_reg(self.context_of_c);
        emit.ins().return_(results);
    }
}

/// A C function that calls [`Symbol::Adapted`].
pub fn entry(signature: &FunctionSignature) -> Result<Body, Error> {
    let ret = &signature.ret;
    let plan = Plan::new(&signature.params, ret)?;
    let (integers, floats) =
        if signature.variadic { (INTEGER_REGISTERS, FLOAT_REGISTERS) } else { (plan.integers, plan.floats) };
    let mut body = Body::new(Signature {
        params: [vec![AbiParam::new(I64); integers], vec![AbiParam::new(F64); floats]].concat(),
        returns: plan.result_carriers().into_iter().map(AbiParam::new).collect(),
        call_conv: arch::CALL_CONV,
    });
    let emit = &mut body.emitter();
    let registers = emit.enter();
    let (mut next_integer, mut next_float) = (usize::from(plan.result.is_none()), integers);
    let saved = Saved::begin(emit);
    let has_aggregates = signature.params.iter().chain([ret]).any(Type::is_aggregate);
    let mark = has_aggregates.then(|| emit.intrinsic(Intrinsic::FrameMark, &[])[0]);
    let result = ret.is_aggregate().then(|| emit.alloca(size_of(ret), 16));
    let mut words: Vec<Value> = result.iter().flat_map(|result| result.words()).collect();
    for (ty, place) in signature.params.iter().zip(&plan.arguments) {
        words.extend(match place {
            Place::Stack(offset) => argument_in_memory(emit, ty, *offset),
            Place::Registers(classes) => {
                let take = |class: &Class| {
                    let next = if *class == Class::Integer { &mut next_integer } else { &mut next_float };
                    *next += 1;
                    registers[*next - 1]
                };
                let taken: Parts = classes.iter().flatten().map(take).collect();
                argument_in_registers(emit, ty, &taken)
            }
        });
    }
    if signature.variadic {
        words.extend(va_list(emit, &plan, &registers).words());
    }
    let returned = emit.call(Callee::Symbol(Symbol::Adapted), || internal::signature(signature), &words);
    let returned: Parts = result.map_or(returned, |result| result.words().into());
    // C may well ignore a dangling result, and no site is left to blame.
    let results = if plan.result.is_none() {
        marshal::store_for_c(emit, ret, &returned, registers[0], false);
        registers[..1].into()
    } else {
        marshal::registers_for_c(emit, ret, &returned, false)
    };
    if let Some(mark) = mark {
        emit.routine(Routine::LeaveFrame, &[mark]);
    }
    if plan.returns_f80 {
        emit.routine(Routine::ReturnF80, &results);
    }
    saved.end(emit, &results);
    Ok(body)
}

fn argument_in_registers(emit: &mut Emitter, ty: &Type, registers: &[Value]) -> Parts {
    if !ty.is_aggregate() {
        return marshal::scalar_from_c(emit, ty, registers);
    }
    let value = emit.alloca(size_of(ty), 16);
    marshal::aggregate_from_c(emit, ty, registers, value);
    value.words().into()
}

fn stack_argument(emit: &mut Emitter, offset: u32) -> Value {
    let frame = emit.ins().get_frame_pointer(I64);
    emit.offset(frame, arch::FRAME_RECORD + i64::from(offset))
}

fn argument_in_memory(emit: &mut Emitter, ty: &Type, offset: u32) -> Parts {
    let address = stack_argument(emit, offset);
    if !ty.is_aggregate() {
        let words: Parts =
            (0..size_of(ty) as usize).step_by(8).map(|at| emit.load(I64, address, at)).collect();
        return marshal::scalar_from_c(emit, ty, &words);
    }
    let (value, source) = (emit.alloca(size_of(ty), 16), marshal::untracked(emit, address));
    marshal::copy(emit, value, source, size_of(ty));
    value.words().into()
}

/// Saves the argument registers, and describes the arguments after the fixed ones.
fn va_list(emit: &mut Emitter, plan: &Plan, registers: &[Value]) -> Pointer {
    let (area, list) = (emit.scratch(REGISTER_AREA_SIZE), emit.scratch(VA_LIST_SIZE));
    for (index, &register) in registers.iter().enumerate() {
        emit.store(
            register,
            area,
            psabi::register_offset(index.min(INTEGER_REGISTERS), index.saturating_sub(INTEGER_REGISTERS)),
        );
    }
    let offsets = emit.word(psabi::va_list_offsets(plan.integers, plan.floats));
    let overflow = stack_argument(emit, plan.stack_size);
    for (index, word) in [offsets, overflow, area].into_iter().enumerate() {
        emit.store(word, list, 8 * index);
    }
    marshal::untracked(emit, list)
}

/// See [`Symbol::ThreadStart`].
pub fn thread_start(signature: &Arc<FunctionSignature>) -> Body {
    let own = FunctionSignature { ret: Type::U64, ..described::with_callee(signature) };
    let mut body = Body::new(internal::signature(&own));
    let emit = &mut body.emitter();
    let words = emit.enter();
    let saved = Saved::begin(emit);
    let mut result = described::call_back(emit, signature, &words);
    if result.is_empty() {
        result.extend(emit.null().words());
    }
    emit.routine(Routine::EndThread, &result);
    saved.end(emit, &result[..1]);
    body
}

/// See [`Symbol::FreeFromC`].
pub fn free() -> Body {
    let mut body = Body::new(Signature {
        params: vec![AbiParam::new(I64)],
        returns: vec![],
        call_conv: arch::CALL_CONV,
    });
    let emit = &mut body.emitter();
    let address = emit.enter();
    let saved = Saved::begin(emit);
    let block = marshal::scalar_from_c(emit, &Type::ptr(Type::U8), &address);
    emit.routine(Routine::Free, &block);
    saved.end(emit, &[]);
    body
}

/// A C `main` that calls [`Symbol::Adapted`] and prints its result, which is a number, a `bool` or void.
pub fn main(signature: &FunctionSignature) -> Body {
    let ret = &signature.ret;
    let mut body = Body::new(Signature {
        params: vec![],
        returns: vec![AbiParam::new(I32)],
        call_conv: arch::CALL_CONV,
    });
    let emit = &mut body.emitter();
    emit.enter();
    let saved = Saved::begin(emit);
    let results = emit.call(Callee::Symbol(Symbol::Adapted), || internal::signature(signature), &[]);
    let kind = match ret {
        Type::Void => PrintedKind::Void,
        Type::Bool => PrintedKind::Bool,
        _ if ret.is_float() => PrintedKind::Float,
        _ if ret.is_signed() => PrintedKind::Signed,
        _ => PrintedKind::Unsigned,
    };
    let mut operands = [kind as u64, ret.bits().unwrap_or(0).into(), 0, 0].map(|word| emit.word(word));
    for (operand, result) in operands[2..].iter_mut().zip(results) {
        let bits = emit.reinterpret(result, emit.type_of(result).as_int());
        *operand = emit.resize(bits, I64, false);
    }
    let status = emit.routine(Routine::PrintResult, &operands)[0];
    let status = emit.resize(status, I32, false);
    saved.end(emit, &[status]);
    body
}

/// See [`Symbol::Hook`].
pub fn hook(routine: Routine) -> Body {
    let mut body = Body::new(Signature::new(arch::CALL_CONV));
    let emit = &mut body.emitter();
    emit.enter();
    let header = emit.symbol(Symbol::ImageHeader);
    emit.routine(routine, &[header]);
    emit.ins().return_(&[]);
    body
}
