//! Finds the running thread's copy of a thread-local item among those that it used last.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use runtime::memory::{ThreadCopy, ThreadLocals, flag};
use runtime::{Context, Routine};

use super::flow::{Miss, or_routine, require};
use crate::clif::{Emitter, Symbol, ThreadItem};

pub fn find(emit: &mut Emitter, ThreadItem { id, is_shared, is_imported }: ThreadItem) {
    let locator =
        |emit: &mut Emitter| if is_shared { emit.symbol(Symbol::ThreadLocator(id)) } else { emit.word(0) };
    let mut key = emit.symbol(Symbol::StorageAuthority(id));
    if is_imported {
        let header = emit.header(key);
        let flags = emit.flags(header);
        let (is_foreign, locator) = (emit.bits_of(flags, flag::FOREIGN.into()), locator(emit));
        key = emit.ins().select(is_foreign, locator, key);
    }
    let (context, outermost) = (emit.context(), emit.context_word(Context::ROOT));
    let root = emit.ins().select(outermost, outermost, context);
    let factor = emit.word(ThreadLocals::HASH_FACTOR);
    let product = emit.ins().imul(key, factor);
    let hash = emit.ins().ushr_imm_u(product, i64::from(64 - ThreadLocals::HASH_BITS));
    let offset = emit.ins().ishl_imm_u(hash, 3);
    let entry = emit.ins().iadd(root, offset);
    let copy = emit.load(I64, entry, Context::THREAD_LOCALS as _);
    let found = emit.load(I64, copy, ThreadCopy::KEY as _);
    let is_meant = emit.ins().icmp(IntCC::Equal, found, key);
    let usual = |emit: &mut Emitter| {
        require(emit, is_meant, Miss::Detour);
        [0, 8].into_iter().map(|word| emit.load(I64, copy, (ThreadCopy::START + word) as _)).collect()
    };
    or_routine(emit, Routine::FindThreadLocal, usual, |emit| {
        [emit.symbol(Symbol::StorageAuthority(id)), locator(emit)]
    });
}
