//! Whole checks as functions that preserve every register.
//!
//! Inline code tries the one form of a check that is likeliest at its site. These try all that generated code
//! can decide, and leave the rest, and every trap, to the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{AbiParam, Block, InstBuilder, Signature, Value};
use cranelift_codegen::isa::CallConv;
use runtime::memory::Descriptor;
use runtime::{Context, Routine};

use super::probe::{self, require};
use crate::clif::{Access, AccessKind, Body, Emitter, Helper, OffsetTerm, Pointer, Step, Symbol};

pub fn helper(helper: Helper) -> Body {
    let takes = match helper {
        Helper::Access(Access { kind: AccessKind::WritePointer, .. }) => 4,
        Helper::Access(_) | Helper::Peek(_) => 2,
        Helper::Step(_) => 3,
    };
    let params = vec![AbiParam::new(I64); takes];
    let mut body = Body::new(Signature { params, returns: vec![], call_conv: CallConv::PreserveAll });
    let mut emit = body.emitter();
    let arguments = emit.enter();
    let (pointer, slow) = (Pointer::from_words(&arguments), emit.cold_block());
    match helper {
        Helper::Access(access) | Helper::Peek(access) => {
            Check { emit, access, pointer, arguments: &arguments, slow }.emit(helper == Helper::Peek(access))
        }
        Helper::Step(step) => check_step(&mut emit, step, pointer, arguments[2], slow),
    }
    body
}

fn check_step(emit: &mut Emitter, step: Step, base: Pointer, index: Value, slow: Block) {
    // With an index this small, no sum below leaves its generation.
    let bound = (1 << 45) / i64::from(step.stride.max(1));
    let moved = emit.offset(index, if step.signed { bound } else { 0 });
    let is_small = emit.ins().icmp_imm_u(IntCC::UnsignedLessThan, moved, 2 * bound);
    require(emit, is_small, slow);
    let is_live = emit.is_live(base);
    require(emit, is_live, slow);
    let bytes = emit.ins().imul_imm_u(index, i64::from(step.stride));
    let address = emit.ins().iadd(base.address, bytes);
    let result = emit.moved(Pointer { address, ..base }, step.bias.into());
    let start = emit.descriptor_word(base.authority, Descriptor::BASE);
    let is_after_start = emit.ins().icmp(IntCC::SignedGreaterThanOrEqual, result.address, start);
    require(emit, is_after_start, slow);
    let is_before_end = emit.is_live(result);
    require(emit, is_before_end, slow);
    emit.ins().return_(&[]);

    emit.goto(slow);
    let bias =
        OffsetTerm { low: emit.word(i64::from(step.bias) as u64), high: None, signed: true, stride: 1 };
    OffsetTerm::check(
        emit,
        base,
        &[OffsetTerm { low: index, high: None, signed: step.signed, stride: step.stride.into() }, bias],
        step.is_c,
    );
    emit.ins().return_(&[]);
}

struct Check<'a> {
    emit: Emitter<'a>,
    access: Access,
    pointer: Pointer,
    arguments: &'a [Value],
    slow: Block,
}

impl Check<'_> {
    fn emit(&mut self, only_asks: bool) {
        if only_asks {
            let yes = self.emit.word(1);
            self.give(yes);
        }
        if self.access.align > 1 {
            let is_aligned = self.emit.is_aligned(self.pointer.address, self.access.align);
            require(&mut self.emit, is_aligned, self.slow);
        }
        // Each form returns if it applies, and else goes on with the next.
        let forms: &[fn(&mut Self, Block)] = match (self.access.kind, self.access.suits_shadow()) {
            (AccessKind::Read, true) => &[Self::within_prefix, Self::number_in_shadow],
            (AccessKind::Read, false) => &[Self::within_prefix],
            (AccessKind::Write, true) => &[Self::append, Self::within_prefix, Self::number_in_shadow],
            (AccessKind::Write, false) => &[Self::append, Self::within_prefix],
            (AccessKind::ReadPointer, true) => &[Self::read_record, Self::pointer_in_shadow, Self::read_null],
            (AccessKind::WritePointer, true) => &[Self::update_record, Self::pointer_in_shadow],
            (_, false) => &[],
        };
        for form in forms {
            let next = self.emit.new_block();
            form(self, next);
            self.emit.ins().return_(&[]);
            self.emit.goto(next);
        }
        self.emit.ins().jump(self.slow, &[]);
        self.emit.goto(self.slow);
        if only_asks {
            let no = self.emit.word(0);
            self.give(no);
        } else {
            self.ask_runtime();
        }
        self.emit.ins().return_(&[]);
    }

    fn ask_runtime(&mut self) {
        let Access { kind, size, align, is_c } = self.access;
        let (routine, details): (_, &[u64]) = match kind {
            AccessKind::Read => (Routine::Read, &[size.into(), align.into()]),
            AccessKind::Write => (Routine::Write, &[size.into(), align.into(), is_c.into()]),
            AccessKind::ReadPointer => (Routine::ReadPointer, &[align.into(), is_c.into()]),
            AccessKind::WritePointer => (Routine::WritePointer, &[align.into()]),
        };
        let mut operands = self.arguments.to_vec();
        operands.extend(details.iter().map(|&detail| self.emit.word(detail)));
        self.emit.routine(routine, &operands);
    }

    fn word(&mut self, offset: usize) -> Value {
        self.emit.descriptor_word(self.pointer.authority, offset)
    }

    fn require_within(&mut self, limit: usize, miss: Block) {
        let limit = self.word(limit);
        let fits = self.emit.reaches(self.pointer, self.access.size.into(), limit);
        require(&mut self.emit, fits, miss);
    }

    fn require_equal(&mut self, a: Value, b: Value, miss: Block) {
        let is_equal = self.emit.ins().icmp(IntCC::Equal, a, b);
        require(&mut self.emit, is_equal, miss);
    }

    fn shadow_of(&mut self, address: Value) -> Value {
        let words = probe::shadow_words(&mut self.emit, self.pointer.authority);
        probe::shadow_address(&mut self.emit, address, words)
    }

    fn give(&mut self, authority: Value) {
        let context = self.emit.context();
        self.emit.store(authority, context, Context::RESULT);
    }

    fn within_prefix(&mut self, miss: Block) {
        self.require_within(self.access.prefix_limit(), miss);
    }

    /// A store at the end of the prefix extends it.
    fn append(&mut self, miss: Block) {
        let (position, prefix_end) = (self.emit.position(self.pointer), self.word(Descriptor::WRITE_END));
        self.require_equal(position, prefix_end, miss);
        let (end, limit) =
            (self.emit.offset(position, self.access.size.into()), self.word(Descriptor::OFFSET_END));
        let fits = self.emit.ins().icmp(IntCC::UnsignedLessThan, end, limit);
        require(&mut self.emit, fits, miss);
        let shadow = self.shadow_of(self.pointer.address);
        probe::mark_initialized(&mut self.emit, self.access, shadow);
        // A real shadow's limits are at the end of the allocation already.
        let shadow_end = self.word(Descriptor::SHADOW_WRITE_END);
        let shadow_end = self.emit.ins().umax(shadow_end, end);
        let descriptor = self.emit.descriptor(self.pointer.authority);
        for (offset, limit) in [
            (Descriptor::READ_END, end),
            (Descriptor::WRITE_END, end),
            (Descriptor::SHADOW_READ_END, shadow_end),
            (Descriptor::SHADOW_WRITE_END, shadow_end),
        ] {
            self.emit.store(limit, descriptor, offset);
        }
    }

    fn number_in_shadow(&mut self, miss: Block) {
        self.require_within(self.access.shadow_limit(), miss);
        // If the prefix could be longer, the runtime makes it so, and later accesses take the shorter way.
        let (prefix_end, is_open, settled) =
            (self.word(Descriptor::WRITE_END), self.emit.new_block(), self.emit.new_block());
        self.emit.ins().brif(prefix_end, is_open, &[], settled, &[]);
        self.emit.goto(is_open);
        let next = self.emit.ins().isub(prefix_end, self.pointer.authority);
        let state = self.shadow_of(next);
        let state = self.emit.load(I8, state, 0);
        self.emit.ins().brif(state, miss, &[], settled, &[]);
        self.emit.goto(settled);
        let shadow = self.shadow_of(self.pointer.address);
        probe::through_shadow(&mut self.emit, self.access, self.arguments, shadow, miss);
    }

    fn pointer_in_shadow(&mut self, miss: Block) {
        self.require_within(self.access.shadow_limit(), miss);
        let shadow = self.shadow_of(self.pointer.address);
        if let Some(authority) =
            probe::through_shadow(&mut self.emit, self.access, self.arguments, shadow, miss)
        {
            self.give(authority);
        }
    }

    /// Zeros that were written as numbers, as by `calloc`, are a null pointer.
    fn read_null(&mut self, miss: Block) {
        self.require_within(Descriptor::SHADOW_READ_END, miss);
        let shadow = self.shadow_of(self.pointer.address);
        probe::require_initialized(&mut self.emit, self.access, shadow, miss);
        let (address, null) = (self.emit.load(I64, self.pointer.address, 0), self.emit.word(0));
        self.require_equal(address, null, miss);
        let none = self.emit.symbol(Symbol::NoAuthority);
        self.give(none);
    }

    /// The record that holds the address and authority of the pointer in this cell, which C may overwrite.
    fn record(&mut self, miss: Block) -> Value {
        self.within_prefix(miss);
        let extra = self.word(Descriptor::EXTRA);
        require(&mut self.emit, extra, miss);
        let records = self.emit.load(I64, extra, 0);
        require(&mut self.emit, records, miss);
        let offset = self.emit.ins().ishl_imm_u(self.pointer.address, 1);
        self.emit.ins().iadd(records, offset)
    }

    fn read_record(&mut self, miss: Block) {
        let record = self.record(miss);
        let (stored, found) = (self.emit.load(I64, record, 0), self.emit.load(I64, self.pointer.address, 0));
        self.require_equal(stored, found, miss);
        let authority = self.emit.load(I64, record, 8);
        require(&mut self.emit, authority, miss);
        self.give(authority);
    }

    /// A pointer that only moves within its allocation shows C nothing new.
    fn update_record(&mut self, miss: Block) {
        let record = self.record(miss);
        let authority = self.emit.load(I64, record, 8);
        self.require_equal(authority, self.arguments[3], miss);
        self.emit.store(self.arguments[2], record, 0);
    }
}
