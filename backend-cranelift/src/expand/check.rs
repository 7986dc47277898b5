//! The inline part of each check, and the cold code that takes over where it fails or cannot decide.

use std::sync::Arc;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use ir::{CallingConvention, FunctionSignature};
use runtime::Routine;
use runtime::memory::{Header, flag};
use smallvec::smallvec;

use super::access::{Expansion, on_numbers, require_small_index};
use super::flow::{Miss, define, detour, leave_through, or_routine, require, results_in_context, split};
use super::plan::{Gep, LaterCheck, Plan};
use super::target::summed_anew;
use crate::clif::analysis::inspect::Values;
use crate::clif::{Access, Emitter, Helper, Pointer, Symbol, access_results, signature_hash};

impl Gep {
    /// Makes the whole check out of line.
    pub(super) fn call_helper(&self, emit: &mut Emitter) {
        emit.set_srcloc(self.site);
        emit.helper(Helper::Step(self.step), &[self.base.address, self.base.authority, self.index]);
    }

    fn test_index(&self, emit: &mut Emitter, miss: Miss) {
        if self.may_wrap {
            require_small_index(emit, self.step, self.index, miss);
        }
    }
}

/// Without a plan it is only a call.
pub fn access(emit: &mut Emitter, access: Access, at: Pointer, stored: Option<Pointer>, plan: Option<&Plan>) {
    let Some(&Plan::Access { ref target, is_set, use_before, ref geps, used_at, ref later }) = plan else {
        Expansion { access, at: (at, 0), stored }.call_helper(emit);
        let results = results_in_context(emit, access_results(access));
        return define(emit, &results);
    };
    let own_site = emit.func.srcloc(emit.current_inst().expect("the emitter stands at the access"));
    let expansion = Expansion { access, at: (target.root, target.offset), stored };
    let usual = |emit: &mut Emitter| {
        geps.iter().for_each(|gep| gep.test_index(emit, Miss::Detour));
        let mut results = expansion.attempt(emit, target, is_set, Miss::Detour);
        // A pointer that is used at once has no unset bytes, on either way.
        results.truncate(if used_at.is_some() { 2 } else { 3 });
        results
    };
    let mut results = detour(emit, usual, |emit| {
        let mut root = target.root;
        root.address = summed_anew(emit, root.address);
        if let Some((states, site)) = use_before {
            emit.set_srcloc(site);
            emit.helper(Helper::Use, &[states]);
        }
        geps.iter().for_each(|gep| gep.call_helper(emit));
        emit.set_srcloc(own_site);
        Expansion { at: (root, target.offset), ..expansion }.call_helper(emit);
        if let Some(site) = used_at {
            emit.set_srcloc(site);
            emit.helper(Helper::UseLoaded, &[]);
        }
        for &LaterCheck { access, root, offset, site } in later {
            let root = Pointer { address: summed_anew(emit, root.address), ..root };
            emit.set_srcloc(site);
            Expansion { access, at: (root, offset), stored: None }.call_helper(emit);
        }
        emit.set_srcloc(own_site);
    });
    results.extend(used_at.map(|_| emit.word(0)));
    results.extend(on_numbers(emit, access, target, is_set));
    define(emit, &results);
}

/// Without a plan it is only a call.
pub fn step(emit: &mut Emitter, gep: Gep, plan: Option<&Plan>) {
    if let Some(&Plan::Step { root, bounds, gep }) = plan {
        let usual = |emit: &mut Emitter| {
            gep.test_index(emit, Miss::Detour);
            let header = emit.header(root.authority);
            bounds.test(emit, header, root, Miss::Detour);
            Values::new()
        };
        detour(emit, usual, |emit| gep.call_helper(emit));
    } else {
        gep.call_helper(emit);
    }
    define(emit, &[]);
}

pub fn comparison(emit: &mut Emitter, [left, right]: [Pointer; 2], ordered: bool, is_c: bool) {
    let usual = |emit: &mut Emitter| {
        if ordered {
            let is_same = emit.ins().icmp(IntCC::Equal, left.authority, right.authority);
            require(emit, is_same, Miss::Detour);
        }
        for side in [left, right].into_iter().take(if ordered { 1 } else { 2 }) {
            let header = emit.header(side.authority);
            let mut is_fine = emit.is_before_end(header, side, 0);
            if !ordered {
                let is_null = emit.ins().icmp_imm_u(IntCC::Equal, side.address, 0);
                is_fine = emit.ins().bor(is_fine, is_null);
            }
            require(emit, is_fine, Miss::Detour);
        }
        Values::new()
    };
    let how = u64::from(is_c) << 1 | u64::from(ordered);
    or_routine(emit, Routine::Compare, usual, |emit| {
        [left.address, left.authority, right.address, right.authority, emit.word(how)]
    });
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
    let hash = signature_hash(signature);
    let usual = |emit: &mut Emitter| {
        let (hash, header) = (emit.word(hash), emit.header(callee.authority));
        let has_signature = emit.has_signature(header, callee.authority, hash);
        require(emit, has_signature, Miss::Detour);
        let start = emit.header_word(header, Header::BASE);
        let is_at_start = emit.ins().icmp(IntCC::Equal, callee.address, start);
        require(emit, is_at_start, Miss::Detour);
        smallvec![emit.header_word(header, Header::STATE)]
    };
    or_routine(emit, Routine::Resolve, usual, |emit| {
        let may_be_foreign = signature.convention == CallingConvention::SysV64;
        let adapter =
            if may_be_foreign { emit.symbol(Symbol::ForeignCall(signature.clone())) } else { emit.word(0) };
        [
            callee.address,
            callee.authority,
            emit.word(hash),
            emit.word(signature_hash(&signature.erased())),
            adapter,
        ]
    });
}
