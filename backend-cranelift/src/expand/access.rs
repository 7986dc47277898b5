//! The checks of loads, stores and `gep`s, for inline and out-of-line code alike.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use runtime::Routine;
use runtime::memory::flag;
use runtime::memory::state::{UNSET, each};
use smallvec::smallvec;

use super::flow::{following_block, require, require_clear, results_in_context};
use super::recent;
use super::target::{Target, pieces};
use crate::clif::analysis::inspect::Values;
use crate::clif::{
    Access, AccessKind, Emitter, Helper, OnUnset, Pointer, Step, Symbol, TRAP, access_results,
};

/// One access, on its way to code. `leave` ends a block in which it has been made, with its results.
pub struct Expansion<'a> {
    pub access: Access,
    /// The pointer, as one that lies a constant distance from it. A cold block needs no other value then.
    pub at: (Pointer, i64),
    pub stored: Option<Pointer>,
    pub leave: &'a mut dyn FnMut(&mut Emitter, &[Value]),
}

impl Expansion<'_> {
    /// Makes the access, or goes to `miss`. With `is_set`, its bytes are known to have a value.
    pub fn attempt(&mut self, emit: &mut Emitter, target: &Target, is_set: bool, miss: Block) {
        target.test(emit, miss);
        let results = match (self.access.kind, self.stored) {
            (AccessKind::ReadPointer(_), _) => return self.read_pointer(emit, target, miss),
            (AccessKind::WritePointer, Some(value)) => write_pointer(emit, target, value, miss),
            _ => on_numbers(emit, self.access, target, is_set, Some(miss)),
        };
        (self.leave)(emit, &results);
    }

    fn read_pointer(&mut self, emit: &mut Emitter, target: &Target, miss: Block) {
        target.test_word_alignment(emit, miss);
        let (states, authorities) = (target.states(emit), target.authorities(emit));
        let (address, authority) = (emit.load(I64, target.address, 0), emit.load(I64, authorities, 0));
        let (seal, state) = (emit.seal(Pointer { address, authority }), emit.load(I64, states, 0));
        let (is_sealed, other, count) =
            (emit.ins().icmp(IntCC::Equal, seal, state), emit.cold_block(), access_results(self.access));
        require(emit, is_sealed, other);
        let zero = emit.word(0);
        (self.leave)(emit, &[address, authority, zero][..count]);

        // Zeros that were written as numbers, as by `calloc`, are a null pointer.
        emit.goto(other);
        let either = emit.ins().bor(state, address);
        require_clear(emit, either, u64::MAX, miss);
        let [zero, none] = emit.null().words();
        (self.leave)(emit, &[zero, none, zero][..count]);
    }

    /// Makes an access of a pointer that has no place in the planes, if that is simple, or goes to `miss`.
    pub fn attempt_unsealed(&mut self, emit: &mut Emitter, target: &Target, miss: Block) {
        target.test(emit, miss);
        let flags = emit.flags(target.header);
        if let Some(value) = self.stored {
            let (is_foreign, done, other) =
                (emit.bits_of(flags, flag::FOREIGN.into()), emit.new_block(), emit.new_block());
            require(emit, is_foreign, miss);
            // Anything of ours would have to be exposed.
            let none = emit.symbol(Symbol::NoAuthority);
            let is_ours = emit.ins().icmp(IntCC::NotEqual, value.authority, none);
            emit.ins().brif(is_ours, other, &[], done, &[]);
            emit.goto(other);
            recent::require_foreign(emit, value.authority, miss);
            emit.ins().jump(done, &[]);
            emit.goto(done);
            emit.store(value.address, target.address, 0);
            return (self.leave)(emit, &[]);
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
        let zero = emit.word(0);
        (self.leave)(emit, &[address, authority, zero][..access_results(self.access)]);
    }

    /// The authority of storage is loaded only here if no test needs it.
    fn pointer(&self, emit: &mut Emitter) -> Pointer {
        let (Pointer { address, authority }, distance) = self.at;
        Pointer { address: emit.offset(address, distance), authority: emit.same_constant(authority) }
    }

    /// Leaves the access to the code that makes its whole check.
    pub fn call_helper(&mut self, emit: &mut Emitter) {
        let at = self.pointer(emit);
        let operands: Vec<Value> = [at].into_iter().chain(self.stored).flat_map(Pointer::words).collect();
        emit.helper(Helper::Access(self.access), &operands);
        let results = results_in_context(emit, access_results(self.access));
        (self.leave)(emit, &results);
    }

    /// Whether [`Self::attempt_unsealed`] is for it.
    pub fn may_be_unsealed(&self) -> bool {
        self.access.is_c && self.access.kind.is_pointer()
    }

    /// Leaves the access to the runtime. Only one of a pointer can come back from there.
    pub fn call_runtime(&mut self, emit: &mut Emitter) {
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
            emit.ins().trap(TRAP);
            return;
        }
        let results = results_in_context(emit, access_results(self.access));
        (self.leave)(emit, &results);
    }
}

/// Whether an access of numbers has a test besides those of its target.
pub fn tests_states(access: Access, is_set: bool) -> bool {
    access.kind == AccessKind::Read(OnUnset::Trap) && !is_set
}

/// Tests or changes the states of numbers whose target has been tested. `miss` is needed if it [`tests_states`].
pub fn on_numbers(
    emit: &mut Emitter,
    access: Access,
    target: &Target,
    is_set: bool,
    miss: Option<Block>,
) -> Values {
    match access.kind {
        AccessKind::Read(OnUnset::Keep) if is_set => {
            return smallvec![emit.word(0); access.size.div_ceil(8).into()];
        }
        AccessKind::Read(OnUnset::Keep) => {
            return target.state_words(emit, access.size, each(UNSET)).into();
        }
        AccessKind::Write if target.place.is_some() => target.set_numbers(emit, access.size),
        AccessKind::Read(OnUnset::Trap) | AccessKind::Settle if !is_set => {
            let states = target.states(emit);
            for (ty, offset) in pieces(access.size) {
                let state = emit.load(ty, states, offset.into());
                match miss.filter(|_| access.kind != AccessKind::Settle) {
                    Some(miss) => require_clear(emit, state, each(UNSET), miss),
                    None => {
                        let settled = emit.bits_of(state, !each(UNSET));
                        emit.store(settled, states, offset.into());
                    }
                }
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

fn write_pointer(emit: &mut Emitter, target: &Target, value: Pointer, miss: Block) -> Values {
    target.test_word_alignment(emit, miss);
    let flags = emit.flags(target.header);
    require_clear(emit, flags, flag::GUARDED.into(), miss);
    let (states, authorities, seal) = (target.states(emit), target.authorities(emit), emit.seal(value));
    emit.store(value.authority, authorities, 0);
    emit.store(seal, states, 0);
    emit.store(value.address, target.address, 0);
    Values::new()
}

/// Goes on only if the product of a `gep`'s index cannot have wrapped around, so that its result tells all.
pub fn require_small_index(emit: &mut Emitter, step: Step, index: Value, miss: Block) {
    let bound = (1 << 61) / i64::from(step.stride.max(1));
    let moved = emit.offset(index, if step.signed { bound } else { 0 });
    let is_small = emit.ins().icmp_imm_u(IntCC::UnsignedLessThan, moved, 2 * bound);
    require(emit, is_small, miss);
}
