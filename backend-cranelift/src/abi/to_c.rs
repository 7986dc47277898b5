//! Calls from generated code to C.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, ArgumentPurpose, InstBuilder, MemFlagsData, Signature, Value};
use ir::{FunctionSignature, Type};
use runtime::{Context, Routine};

use super::internal::{self, Parts, word_types};
use super::marshal::{self, function_for_c};
use crate::Error;
use crate::arch::stubs;
use crate::arch::{
    self,
    psabi::{Place, Plan, STACK_ALIGN, area_align},
};
use crate::clif::size_of;
use crate::clif::{Body, Callee, Emitter, Pointer, Symbol};

/// A function in the internal convention that calls [`Symbol::Adapted`], or else the context's callee.
pub fn adapter(signature: &FunctionSignature, indirect: bool, tag: Option<u64>) -> Result<Body, Error> {
    let mut body = Body::new(internal::signature(signature));
    let mut emit = body.emitter();
    let words = emit.enter();
    let target = indirect.then(|| emit.context_word(Context::CALLEE));
    if let Some(tag) = tag {
        let entry = target.unwrap_or_else(|| emit.symbol(Symbol::Adapted));
        call_if_ours(&mut emit, signature, (entry, tag), &words);
    }
    let results = call(&mut emit, signature, &[], target, &words)?;
    emit.ins().return_(&results);
    Ok(body)
}

/// If the entry for C has the tag, and so belongs to another library of ours, calls its function and returns.
fn call_if_ours(
    emit: &mut Emitter,
    signature: &FunctionSignature,
    (entry, tag): (Value, u64),
    words: &[Value],
) {
    const PAGE: i64 = 4096;
    let [readable, ours, theirs] = [(); 3].map(|()| emit.new_block());
    let in_page = emit.ins().band_imm_u(entry, PAGE - 1);
    let fits = emit.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, in_page, PAGE - i64::from(stubs::THUNK));
    let is_there = emit.ins().icmp_imm_u(IntCC::NotEqual, entry, 0);
    let is_readable = emit.ins().band(fits, is_there);
    emit.ins().brif(is_readable, readable, &[], theirs, &[]);

    emit.goto(readable);
    let found = emit.load(I64, entry, stubs::TAG as usize);
    let is_ours = emit.ins().icmp_imm_s(IntCC::Equal, found, tag as i64);
    emit.ins().brif(is_ours, ours, &[], theirs, &[]);

    emit.goto(ours);
    let distance = emit.ins().sload32(MemFlagsData::new().with_notrap(), entry, stubs::TAG_DISTANCE as i32);
    let end = emit.offset(entry, stubs::TAG_END.into());
    let code = emit.ins().iadd(end, distance);
    let results = emit.call_indirect(code, internal::signature(signature), words);
    emit.ins().return_(&results);
    emit.goto(theirs);
}

/// Calls C with the internal convention's `words`, which hold the `extra` arguments of a variadic call
/// after the fixed ones. Gives that convention's results.
pub fn call(
    emit: &mut Emitter,
    signature: &FunctionSignature,
    extra: &[Type],
    target: Option<Value>,
    words: &[Value],
) -> Result<Parts, Error> {
    let (params, ret) = (signature.params.iter().chain(extra), &signature.ret);
    let plan = Plan::new(params.clone(), ret)?;
    let (hidden, mut words) = words.split_at(if ret.is_aggregate() { 2 } else { 0 });
    let result_area = plan.result.is_none().then(|| result_area(emit, ret));
    let stack = (plan.stack_size != 0).then(|| emit.scratch(plan.stack_size));
    let mut arguments: Vec<Value> = result_area.into_iter().collect();
    for (ty, place) in params.zip(&plan.arguments) {
        let value;
        (value, words) = words.split_at(word_types(ty).len());
        if let (Place::Stack(offset), Some(stack)) = (place, stack) {
            let address = emit.offset(stack, (*offset).into());
            marshal::store_for_c(emit, ty, value, address, true);
        } else {
            let mut registers = marshal::registers_for_c(emit, ty, value, true);
            if let Type::FnPtr(_) = ty {
                registers[0] = function_for_c(emit, registers[0]);
            }
            arguments.extend(registers);
        }
    }
    let mut c_signature = Signature::new(arch::CALL_CONV);
    c_signature.params.extend(arguments.iter().map(|&argument| AbiParam::new(emit.type_of(argument))));
    c_signature.returns.extend(plan.result_carriers().into_iter().map(AbiParam::new));
    let needs_runtime = plan.returns_f80 || plan.stack_align > STACK_ALIGN;
    if let Some(stack) = stack.filter(|_| !needs_runtime) {
        // All that goes in memory is one block to Cranelift, which leaves its layout to the plan.
        c_signature.params.push(AbiParam::special(I64, ArgumentPurpose::StructArgument(plan.stack_size)));
        arguments.push(stack);
    }
    let registers: Parts = match target {
        _ if needs_runtime => {
            let (target, context) = (target.unwrap_or_else(|| emit.symbol(Symbol::Adapted)), emit.context());
            emit.store(target, context, Context::CALLEE);
            let [size, align, returns_f80] =
                [plan.stack_size, plan.stack_align, plan.returns_f80.into()].map(|it| emit.word(it.into()));
            for (index, operand) in [stack.unwrap_or(size), size, align, returns_f80].into_iter().enumerate()
            {
                emit.store(operand, context, Context::OPERANDS + 8 * index);
            }
            emit.call(Callee::Symbol(Symbol::Routine(Routine::CallAligned)), || c_signature, &arguments)
        }
        None => emit.call(Callee::Symbol(Symbol::Adapted), || c_signature, &arguments),
        Some(target) if signature.variadic => {
            let context = emit.context();
            emit.store(target, context, Context::CALLEE);
            emit.call(Callee::Symbol(Symbol::Routine(Routine::CallVariadic)), || c_signature, &arguments)
        }
        Some(target) => emit.call_indirect(target, c_signature, &arguments),
    };
    if !ret.is_aggregate() {
        return Ok(marshal::scalar_from_c(emit, ret, &registers));
    }
    let value = Pointer::from_words(hidden);
    match result_area {
        Some(area) => {
            let source = marshal::untracked(emit, area);
            marshal::copy(emit, value, source, size_of(ret));
        }
        None => marshal::aggregate_from_c(emit, ret, &registers, value),
    }
    Ok(Parts::new())
}

/// Memory in the frame, which is itself aligned no further than the stack.
fn result_area(emit: &mut Emitter, ty: &Type) -> Value {
    let slack = area_align([ty]) - STACK_ALIGN;
    let start = emit.scratch(size_of(ty) as u32 + slack);
    if slack == 0 {
        return start;
    }
    let last = emit.offset(start, slack.into());
    emit.ins().band_imm_s(last, -i64::from(area_align([ty])))
}
