//! The inline part of each check, and the cold block that takes over where it fails or cannot decide.

use std::sync::Arc;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Opcode, SourceLoc, Value};
use ir::{CallingConvention, FunctionSignature};
use runtime::Routine;
use runtime::memory::{Header, flag};

use super::access::{Expansion, on_numbers, require_small_index, tests_states};
use super::flow::{define, leave, leave_through, require, split};
use super::plan::{Gep, Plan};
use super::target::Bounds;
use crate::clif::analysis::inspect::{binary, constant};
use crate::clif::{Access, Emitter, Helper, Pointer, Symbol, TRAP, signature_hash};

impl Gep {
    /// Makes the whole check out of line.
    pub(super) fn call_helper(&self, emit: &mut Emitter) {
        emit.set_srcloc(self.site);
        emit.helper(Helper::Step(self.step), &[self.base.address, self.base.authority, self.index]);
    }

    fn test_index(&self, emit: &mut Emitter, miss: Block) {
        if self.may_wrap {
            require_small_index(emit, self.step, self.index, miss);
        }
    }
}

/// Without a plan it is only a call.
pub fn access(emit: &mut Emitter, access: Access, at: Pointer, stored: Option<Pointer>, plan: Option<&Plan>) {
    let Some(&Plan::Access { ref target, is_set, ref geps, used_at }) = plan else {
        return Expansion { access, at: (at, 0), stored, leave: &mut |emit, results| define(emit, results) }
            .call_helper(emit);
    };
    if target.is_certain()
        && !access.kind.is_pointer()
        && !tests_states(access, is_set)
        && !geps.iter().any(|gep| gep.may_wrap)
    {
        let results = on_numbers(emit, access, target, is_set, None);
        return define(emit, &results);
    }
    let own_site = emit.func.srcloc(emit.current_inst().expect("the emitter stands at the access"));
    let (rest, miss) = split(emit);
    let at = (target.root, target.offset);
    let leave = &mut |emit: &mut Emitter, results: &[Value]| match (results, used_at) {
        (&[address, authority, states], Some(site)) => {
            require_set(emit, states, site);
            let zero = emit.word(0);
            leave(emit, rest, &[address, authority, zero])
        }
        _ => leave(emit, rest, results),
    };
    let mut expansion = Expansion { access, at, stored, leave };
    geps.iter().for_each(|gep| gep.test_index(emit, miss));
    expansion.attempt(emit, target, is_set, miss);
    emit.goto(miss);
    // The hot path then has no use for the sum but in its access, which adds for free.
    if let (Bounds::Sized { .. }, Some([left, right])) =
        (target.bounds, binary(emit.func, at.0.address, Opcode::Iadd))
    {
        expansion.at.0.address = emit.ins().iadd(left, right);
    }
    geps.iter().for_each(|gep| gep.call_helper(emit));
    emit.set_srcloc(own_site);
    if expansion.may_be_unsealed() { expansion.call_helper(emit) } else { expansion.call_runtime(emit) }
}

/// Traps, at the site of its use, if a pointer that was just loaded has unset bytes.
fn require_set(emit: &mut Emitter, states: Value, site: SourceLoc) {
    if constant(emit.func, states).is_none() {
        let (unset, next) = (emit.cold_block(), emit.cold_block());
        emit.ins().brif(states, unset, &[], next, &[]);
        emit.goto(unset);
        emit.set_srcloc(site);
        emit.routine(Routine::UseUnset, &[states]);
        emit.ins().trap(TRAP);
        emit.goto(next);
    }
}

/// Without a plan it is only a call.
pub fn step(emit: &mut Emitter, gep: Gep, plan: Option<&Plan>) {
    let Some(&Plan::Step { root, bounds, gep }) = plan else {
        gep.call_helper(emit);
        return define(emit, &[]);
    };
    let (rest, miss) = split(emit);
    gep.test_index(emit, miss);
    let header = emit.header(root.authority);
    bounds.test(emit, header, root, miss);
    leave(emit, rest, &[]);
    emit.goto(miss);
    gep.call_helper(emit);
    leave(emit, rest, &[]);
}

pub fn comparison(emit: &mut Emitter, [left, right]: [Pointer; 2], ordered: bool, is_c: bool) {
    let (rest, miss) = split(emit);
    if ordered {
        let is_same = emit.ins().icmp(IntCC::Equal, left.authority, right.authority);
        require(emit, is_same, miss);
    }
    for side in [left, right].into_iter().take(if ordered { 1 } else { 2 }) {
        let header = emit.header(side.authority);
        let mut is_fine = emit.is_before_end(header, side, 0);
        if !ordered {
            let is_null = emit.ins().icmp_imm_u(IntCC::Equal, side.address, 0);
            is_fine = emit.ins().bor(is_fine, is_null);
        }
        require(emit, is_fine, miss);
    }
    leave(emit, rest, &[]);
    emit.goto(miss);
    let how = emit.word(u64::from(is_c) << 1 | u64::from(ordered));
    let operands = [left.address, left.authority, right.address, right.authority, how];
    leave_through(emit, rest, Routine::Compare, &operands);
}

/// Nothing is to be done for what is exposed already and holds only numbers.
pub fn exposure(emit: &mut Emitter, pointer: Pointer, strict: bool) {
    let ((rest, miss), present) = (split(emit), emit.new_block());
    emit.ins().brif(pointer.address, present, &[], rest, &[]);
    emit.goto(present);
    let header = emit.header(pointer.authority);
    let is_live = emit.is_before_end(header, pointer, 0);
    require(emit, is_live, miss);
    let (flags, both) = (emit.flags(header), flag::EXPOSED | flag::PLAIN);
    let state = emit.bits_of(flags, both.into());
    let is_done = emit.ins().icmp_imm_u(IntCC::Equal, state, i64::from(both));
    emit.ins().brif(is_done, rest, &[], miss, &[]);
    emit.goto(miss);
    let strict = emit.word(strict.into());
    leave_through(emit, rest, Routine::Expose, &[pointer.address, pointer.authority, strict]);
}

pub fn callee(emit: &mut Emitter, callee: Pointer, signature: &Arc<FunctionSignature>) {
    let ((rest, miss), hash) = (split(emit), emit.word(signature_hash(signature)));
    let has_signature = emit.has_signature(callee.authority, hash);
    require(emit, has_signature, miss);
    let header = emit.header(callee.authority);
    let start = emit.header_word(header, Header::BASE);
    let is_at_start = emit.ins().icmp(IntCC::Equal, callee.address, start);
    require(emit, is_at_start, miss);
    let code = emit.header_word(header, Header::STATE);
    leave(emit, rest, &[code]);
    emit.goto(miss);
    let may_be_foreign = signature.convention == CallingConvention::SysV64;
    let adapter =
        if may_be_foreign { emit.symbol(Symbol::ForeignCall(signature.clone())) } else { emit.word(0) };
    let erased = emit.word(signature_hash(&signature.erased()));
    leave_through(emit, rest, Routine::Resolve, &[callee.address, callee.authority, hash, erased, adapter]);
}
