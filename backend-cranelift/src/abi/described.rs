//! The adapters through which generated code calls the checked C library, and through which that calls back.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use ir::library::{Gives, Method, Parameter, Role};
use ir::{FunctionSignature, LibraryFunction, Type};
use runtime::Routine;
use runtime::memory::Authority;

use super::internal::{self, Parts, scalar_type, word_types};
use super::marshal::function_for_c;
use crate::clif::{
    Access, AccessKind, Body, Callee, Emitter, Intrinsic, OnUnset, Operation, Pointer, Symbol, signature_hash,
};

/// The bytes that each argument takes in the block that the runtime reads.
const ARGUMENT_SIZE: usize = 16;

/// An import that the table describes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Import {
    pub function: LibraryFunction,
    pub signature: FunctionSignature,
    /// Whether unset bytes read as zero.
    pub zero_unset: bool,
}

impl Import {
    /// The routine that can stand in for its adapter.
    pub fn routine(&self) -> Option<Routine> {
        Some(match self.function.description().method {
            _ if self.zero_unset => return None,
            Method::Length => Routine::Strlen,
            Method::FindLetter => Routine::Strchr,
            Method::FindByte => Routine::Memchr,
            Method::Compare => Routine::Strcmp,
            Method::CompareUpTo => Routine::Strncmp,
            Method::CompareBytes => Routine::Memcmp,
            _ => return None,
        })
    }
}

/// A function in the internal convention that checks a call of [`Symbol::Adapted`].
pub fn adapter(Import { function, signature, zero_unset }: &Import) -> Body {
    let mut body = Body::new(internal::signature(signature));
    let emit = &mut body.emitter();
    let words = emit.enter();
    let mut rest = &words[..];
    let mut arguments: Vec<&[Value]> =
        signature.params.iter().filter_map(|ty| rest.split_off(..word_types(ty).len())).collect();
    arguments.extend(signature.variadic.then_some(rest));
    if has_simple_roles(*function, *zero_unset) {
        let Some(otherwise) = call_if_admitted(emit, *function, signature, &arguments) else { return body };
        emit.goto(otherwise);
    }

    let block = emit.scratch((ARGUMENT_SIZE * arguments.len().max(1)) as u32);
    for (position, argument) in arguments.iter().enumerate() {
        for (half, &word) in argument.iter().enumerate() {
            let bits = emit.reinterpret(word, emit.type_of(word).as_int());
            let bits = emit.resize(bits, I64, true);
            emit.store(bits, block, ARGUMENT_SIZE * position + 8 * half);
        }
    }
    for (position, _) in function.roles().enumerate().filter(|&(_, role)| role == Role::Function) {
        let address = function_for_c(emit, arguments[position][0]);
        emit.store(address, block, ARGUMENT_SIZE * position);
    }
    let callback = match function.callback(signature) {
        Some((position, called)) if function.description().method == Method::CreateThread => {
            thread_entry(emit, arguments[position], called)
        }
        Some((_, called)) => emit.symbol(Symbol::Callback(called.into())),
        None => block,
    };
    let row = emit.word((2 * function.row() + usize::from(*zero_unset)) as u64);
    let (frame, target) = (emit.ins().get_frame_pointer(I64), emit.symbol(Symbol::Adapted));
    let mut results = emit.routine(Routine::Library, &[row, block, frame, target, callback]);
    results.truncate(word_types(&signature.ret).len());
    if let [bits] = &mut results[..] {
        let ty = scalar_type(&signature.ret);
        let narrow = emit.resize(*bits, ty.as_int(), false);
        *bits = emit.reinterpret(narrow, ty);
    }
    emit.ins().return_(&results);
    body
}

/// Checks a thread's function here, as the new thread has no site to blame, and gives the entry that calls it.
/// It may also be one without a result: portable wrappers of threads cast those.
fn thread_entry(emit: &mut Emitter, function: &[Value], usual: FunctionSignature) -> Value {
    let silent = FunctionSignature { ret: Type::Void, ..usual.clone() };
    let hash = emit.word(signature_hash(&silent));
    let authority = Pointer::from_words(function).authority;
    let header = emit.header(authority);
    let is_silent = emit.has_signature(header, authority, hash);
    let (if_silent, if_usual, join) = (emit.new_block(), emit.new_block(), emit.new_block());
    emit.ins().brif(is_silent, if_silent, &[], if_usual, &[]);
    for (block, signature) in [(if_silent, Arc::new(silent)), (if_usual, Arc::new(usual))] {
        emit.goto(block);
        emit.intrinsic(Intrinsic::Resolve(signature.clone()), function);
        let entry = emit.symbol(Symbol::ThreadStart(signature));
        emit.ins().jump(join, &[entry.into()]);
    }
    emit.goto(join);
    emit.func.dfg.append_block_param(join, I64)
}

/// Whether it takes only streams or the like, locks, strings and numbers, as `fputs` does, and gives no pointer.
fn has_simple_roles(function: LibraryFunction, zero_unset: bool) -> bool {
    let description = function.description();
    let is_simple = |role| match role {
        Role::Text => !zero_unset,
        _ => matches!(role, Role::Int | Role::Long | Role::Size | Role::Handle | Role::Locks(_)),
    };
    description.method == Method::Roles
        && description.parameters().iter().all(|parameter| is_simple(parameter.role))
        && !matches!(description.result, Gives::Chars(_) | Gives::Pointer(_))
}

/// Checks the strings, calls C and returns, if each handle is foreign and each lock is in order. Gives the block for the
/// other cases, if there are any.
fn call_if_admitted(
    emit: &mut Emitter,
    function: LibraryFunction,
    signature: &FunctionSignature,
    arguments: &[&[Value]],
) -> Option<Block> {
    let (mut otherwise, mut texts) = (None, Vec::new());
    let mut require = |emit: &mut Emitter, condition| {
        let (next, otherwise) = (emit.new_block(), *otherwise.get_or_insert_with(|| emit.cold_block()));
        emit.ins().brif(condition, next, &[], otherwise, &[]);
        emit.goto(next);
    };
    let parameters = function.description().parameters().iter().zip(arguments);
    for (&Parameter { role, may_be_null }, words) in parameters.filter(|(_, words)| words.len() == 2) {
        let pointer = Pointer::from_words(words);
        if role == Role::Text {
            may_be_null.then(|| require(emit, pointer.address));
            texts.push(words);
            continue;
        }
        let conditions = if let Role::Locks(size) = role {
            let access =
                Access { kind: AccessKind::Read(OnUnset::Trap), size: Role::LOCK_WORD, align: 1, is_c: true };
            let is_set = emit.perform(Operation::TestLoad { access, at: pointer })[0];
            require(emit, is_set);
            let (header, is_barred) = (
                emit.header(pointer.authority),
                emit.bits_of(pointer.authority, Authority::READ_ONLY as u64),
            );
            [
                emit.is_before_end(header, pointer, size.into()),
                emit.ins().icmp_imm_u(IntCC::Equal, is_barred, 0),
            ]
        } else {
            let foreign = emit.symbol(Symbol::ForeignAuthority);
            [emit.ins().icmp(IntCC::Equal, pointer.authority, foreign), pointer.address]
        };
        conditions.into_iter().for_each(|condition| require(emit, condition));
    }
    // These come last, as they alone trap here, and the first argument at fault is the one to blame.
    texts.into_iter().for_each(|text| _ = emit.routine(Routine::Strlen, text));
    let words: Vec<Value> = arguments.iter().map(|words| words[0]).collect();
    let results = emit.call(Callee::Symbol(Symbol::Adapted), || on_addresses(signature), &words);
    emit.ins().return_(&results);
    otherwise
}

/// The signature under which C takes and gives the addresses of pointers, and numbers of 32 and 64 bits.
pub fn on_addresses(signature: &FunctionSignature) -> cranelift_codegen::ir::Signature {
    let plain = |ty: &Type| if ty.is_pointer() { Type::U64 } else { ty.clone() };
    let (params, ret) = (signature.params.iter().map(plain).collect(), plain(&signature.ret));
    internal::signature(&FunctionSignature { params, ret, ..signature.clone() })
}

/// The signature of an adapter that takes a function pointer, and then the arguments for it.
pub fn with_callee(signature: &FunctionSignature) -> FunctionSignature {
    let params = [Type::fn_ptr(signature.clone())].into_iter().chain(signature.params.clone()).collect();
    FunctionSignature { params, ..signature.clone() }
}

/// Checks the function pointer that is the first argument, and calls it with the others.
pub fn call_back(emit: &mut Emitter, signature: &Arc<FunctionSignature>, words: &[Value]) -> Parts {
    let (result, words) = words.split_at(if signature.ret.is_aggregate() { 2 } else { 0 });
    let code = emit.intrinsic(Intrinsic::Resolve(signature.clone()), &words[..2])[0];
    emit.call_indirect(code, internal::signature(signature), &[result, &words[2..]].concat())
}

/// See [`Symbol::Callback`].
pub fn callback(signature: &Arc<FunctionSignature>) -> Body {
    let mut body = Body::new(internal::signature(&with_callee(signature)));
    let emit = &mut body.emitter();
    let words = emit.enter();
    let results = call_back(emit, signature, &words);
    emit.ins().return_(&results);
    body
}
