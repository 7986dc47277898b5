//! The checks of loads, stores and `gep`s, for inline and out-of-line code alike.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use runtime::Routine;
use runtime::memory::state::{UNSET, each};
use runtime::memory::{Authority, flag};
use smallvec::smallvec;

use super::flow::{Miss, following_block, refuse, require, require_clear};
use super::recent;
use super::target::{Bounds, Target, pieces};
use crate::clif::analysis::inspect::Values;
use crate::clif::{Access, AccessKind, Emitter, Helper, OnUnset, Pointer, Step, Symbol, access_results};

/// One access, on its way to code.
pub struct Expansion {
    pub access: Access,
    /// The pointer, as one that lies a constant distance from it. Cold code needs no other value then.
    pub at: (Pointer, i64),
    pub stored: Option<Pointer>,
}

impl Expansion {
    /// Makes the tests, and all of an access of a pointer, whose results it gives. With `is_set`, the bytes are known to have a
    /// value. An access of numbers goes on with [`on_numbers`].
    pub fn attempt(&self, emit: &mut Emitter, target: &Target, is_set: bool, miss: Miss) -> Values {
        match (self.access.kind, self.stored) {
            (AccessKind::ReadPointer(_), _) => {
                let (pointer, _) = read_pointer(emit, target, miss, miss);
                return self.loaded(emit, pointer);
            }
            (AccessKind::WritePointer, Some(value)) => write_pointer(emit, target, value, miss),
            (AccessKind::Read(OnUnset::Trap), _) if !is_set && target.is_direct() => {
                target.test(emit, miss);
                target
                    .unset_words(emit, self.access.size)
                    .into_iter()
                    .for_each(|unset| refuse(emit, unset, miss));
            }
            (AccessKind::Read(OnUnset::Trap), _) if !is_set => {
                target.test(emit, miss);
                let states = target.states(emit);
                for (ty, offset) in pieces(self.access.size) {
                    let state = emit.load(ty, states, offset.into());
                    require_clear(emit, state, each(UNSET), miss);
                }
            }
            _ => target.test(emit, miss),
        }
        Values::new()
    }

    /// Also takes zeros that were written as numbers, as by `calloc`, for a null pointer. `leave` ends each block in which
    /// the access has been made, with its results.
    pub fn attempt_with_null(
        &self,
        emit: &mut Emitter,
        target: &Target,
        miss: Block,
        leave: impl Fn(&mut Emitter, &[Value]),
    ) {
        if !matches!(self.access.kind, AccessKind::ReadPointer(_)) {
            self.attempt(emit, target, false, miss.into());
            let results = on_numbers(emit, self.access, target, false);
            return leave(emit, &results);
        }
        let unsealed = emit.cold_block();
        let (pointer, state) = read_pointer(emit, target, miss.into(), unsealed.into());
        let results = self.loaded(emit, pointer);
        leave(emit, &results);
        emit.goto(unsealed);
        target.test_alignment(emit, target.align, miss.into());
        let either = emit.ins().bor(state, pointer.address);
        refuse(emit, either, miss);
        let null = emit.null();
        let results = self.loaded(emit, null);
        leave(emit, &results);
    }

    /// The results of loading a pointer that has a value.
    fn loaded(&self, emit: &mut Emitter, Pointer { address, authority }: Pointer) -> Values {
        Values::from(&[address, authority, emit.word(0)][..access_results(self.access)])
    }

    /// Makes an access of a pointer that has no place in the planes, or that C may see, if that is simple, or goes to `miss`.
    pub fn attempt_unsealed(&self, emit: &mut Emitter, target: &Target, miss: Miss) -> Values {
        target.test(emit, miss);
        let flags = emit.flags(target.header);
        if let Some(value) = self.stored {
            let [ours, done, other] = [(); 3].map(|()| emit.new_block());
            let is_foreign = emit.bits_of(flags, flag::FOREIGN.into());
            require(emit, is_foreign, ours);
            // Anything of ours would have to be exposed.
            let none = emit.symbol(Symbol::NoAuthority);
            let is_ours = emit.ins().icmp(IntCC::NotEqual, value.authority, none);
            emit.ins().brif(is_ours, other, &[], done, &[]);
            emit.goto(other);
            recent::require_foreign(emit, value.authority, miss);
            emit.ins().jump(done, &[]);
            emit.goto(ours);
            record_exposed(emit, target, value, miss);
            emit.ins().jump(done, &[]);
            emit.goto(done);
            emit.store(value.address, target.address, 0);
            return Values::new();
        }
        let states = target.states(emit);
        let (state, address) = (emit.load(I64, states, 0), emit.load(I64, target.address, 0));
        require_clear(emit, state, u64::MAX, miss);
        let authority = recent::find(emit, address, miss);
        let (is_from_c, done, from_c) =
            (emit.bits_of(flags, flag::FROM_C.into()), following_block(emit), following_block(emit));
        emit.ins().brif(is_from_c, from_c, &[], done, &[]);
        // C may have freed a block of ours, which only the runtime can tell.
        emit.goto(from_c);
        recent::require_foreign(emit, authority, miss);
        emit.ins().jump(done, &[]);
        emit.goto(done);
        self.loaded(emit, Pointer { address, authority })
    }

    /// The authority of storage is loaded only here if no test needs it.
    fn pointer(&self, emit: &mut Emitter) -> Pointer {
        let (Pointer { address, authority }, distance) = self.at;
        Pointer { address: emit.offset(address, distance), authority: emit.same_constant(authority) }
    }

    /// Leaves the access to the code that makes its whole check. The results are in the context then.
    pub fn call_helper(&self, emit: &mut Emitter) {
        let at = self.pointer(emit);
        let operands: Vec<Value> = [at].into_iter().chain(self.stored).flat_map(Pointer::words).collect();
        emit.helper(Helper::Access(self.access), &operands);
    }

    /// Whether [`Self::attempt_unsealed`] is for it.
    pub fn may_be_unsealed(&self) -> bool {
        self.access.is_c && self.access.kind.is_pointer()
    }

    /// Leaves the access to the runtime. Only one of a pointer can come back from there.
    pub fn call_runtime(&self, emit: &mut Emitter) {
        let (Pointer { address, authority }, access) =
            (self.pointer(emit), emit.word(self.access.encode().into()));
        if let Some(value) = self.stored {
            emit.routine(
                Routine::WritePointer,
                &[address, authority, value.address, value.authority, access],
            );
        } else if self.access.kind.is_pointer() {
            emit.routine(Routine::ReadPointer, &[address, authority, access]);
        } else {
            emit.routine(Routine::Refuse, &[address, authority, access]);
        }
    }
}

/// Loads or changes the states of numbers whose target has been tested.
pub fn on_numbers(emit: &mut Emitter, access: Access, target: &Target, is_set: bool) -> Values {
    match access.kind {
        AccessKind::Read(OnUnset::Keep) if is_set => {
            return smallvec![emit.word(0); access.size.div_ceil(8).into()];
        }
        AccessKind::Read(OnUnset::Keep) => {
            return target.unset_words(emit, access.size).into();
        }
        AccessKind::Write if target.place.is_some() => target.set_numbers(emit, access.size),
        AccessKind::Settle if !is_set => {
            let states = target.states(emit);
            for (ty, offset) in pieces(access.size) {
                let state = emit.load(ty, states, offset.into());
                let settled = emit.bits_of(state, !each(UNSET));
                emit.store(settled, states, offset.into());
            }
        }
        AccessKind::Write
        | AccessKind::Read(_)
        | AccessKind::Settle
        | AccessKind::ReadPointer(_)
        | AccessKind::WritePointer => {}
    }
    Values::new()
}

/// Also gives its state. It goes to `unsealed` if that is not the pointer's seal.
fn read_pointer(emit: &mut Emitter, target: &Target, miss: Miss, unsealed: Miss) -> (Pointer, Value) {
    // Only an aligned word has a seal.
    Target { align: if target.align <= 8 { 1 } else { target.align }, ..*target }.test(emit, miss);
    let (states, authorities) = (target.states(emit), target.authorities(emit));
    let pointer =
        Pointer { address: emit.load(I64, target.address, 0), authority: emit.load(I64, authorities, 0) };
    let (seal, state) = (emit.seal(pointer), emit.load(I64, states, 0));
    let is_sealed = emit.ins().icmp(IntCC::Equal, seal, state);
    require(emit, is_sealed, unsealed);
    (pointer, state)
}

fn write_pointer(emit: &mut Emitter, target: &Target, value: Pointer, miss: Miss) {
    Target { tests_permission: false, ..*target }.test(emit, miss);
    target.test_word_alignment(emit, miss);
    let is_barred = emit.flags_among(target.header, flag::GUARDED | flag::READ_ONLY);
    refuse(emit, is_barred, miss);
    record_pointer(emit, target, value);
    emit.store(value.address, target.address, 0);
}

fn record_pointer(emit: &mut Emitter, target: &Target, value: Pointer) {
    let (states, authorities, seal) = (target.states(emit), target.authorities(emit), emit.seal(value));
    emit.store(value.authority, authorities, 0);
    emit.store(seal, states, 0);
}

/// The same where C may see the target, if the value has nothing left to expose and is no stray.
fn record_exposed(emit: &mut Emitter, target: &Target, value: Pointer, miss: Miss) {
    target.test_word_alignment(emit, miss);
    let is_plain = emit.flags_among(target.header, flag::PLAIN);
    refuse(emit, is_plain, miss);
    let (header, none, ready) =
        (emit.header(value.authority), emit.symbol(Symbol::NoAuthority), emit.new_block());
    let is_none = emit.ins().icmp(IntCC::Equal, value.authority, none);
    refuse(emit, is_none, ready);
    require_clear(emit, value.authority, Authority::FUNCTION as u64, ready);
    let is_exposed = emit.flags_among(header, flag::EXPOSED);
    require(emit, is_exposed, miss);
    Bounds::Header { low: Some(0), high: Some(0) }.test(emit, header, value, miss);
    emit.ins().jump(ready, &[]);
    emit.goto(ready);
    record_pointer(emit, target, value);
}

/// Goes on only if the product of a `gep`'s index cannot have wrapped around, so that its result tells all.
pub fn require_small_index(emit: &mut Emitter, step: Step, index: Value, miss: Miss) {
    let bound = (1 << 61) / i64::from(step.stride.max(1));
    let moved = emit.offset(index, if step.signed { bound } else { 0 });
    let is_small = emit.ins().icmp_imm_u(IntCC::UnsignedLessThan, moved, 2 * bound);
    require(emit, is_small, miss);
}
