//! The ways in which generated code can decide an access on its own, from the descriptor as it is now.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use runtime::memory::Descriptor;

use super::probe::{self, require};
use crate::clif::{Access, AccessKind, Emitter, Pointer, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The bytes lie in the prefix.
    Prefix,
    /// A store at the end of the prefix extends it.
    Append,
    /// The shadow decides.
    Shadow,
    /// The shadow decides, but only past the prefix: a loop whose limit is out of date must get a new one.
    PastPrefix,
    /// Zeros that were written as numbers, as by `calloc`, are a null pointer.
    Null,
    /// The pointer lies where C may overwrite it, and has a record.
    Record,
}

impl Form {
    /// Those that may apply to an access, likeliest first once its inline test has failed.
    pub fn all(access: Access) -> &'static [Form] {
        match (access.kind, access.suits_shadow()) {
            (AccessKind::Read, true) => &[Form::Prefix, Form::Shadow],
            (AccessKind::Read, false) => &[Form::Prefix],
            (AccessKind::Write, true) => &[Form::Append, Form::Prefix, Form::Shadow],
            (AccessKind::Write, false) => &[Form::Append, Form::Prefix],
            (AccessKind::ReadPointer, true) => &[Form::Record, Form::Shadow, Form::Null],
            (AccessKind::WritePointer, true) => &[Form::Record, Form::Shadow],
            (_, false) => &[],
        }
    }

    /// Finishes the check of an aligned access, or goes to `miss`. Gives the authority of a loaded pointer.
    pub fn attempt(
        self,
        emit: &mut Emitter,
        access: Access,
        arguments: &[Value],
        miss: Block,
    ) -> Option<Value> {
        let mut attempt = Attempt { emit, access, pointer: Pointer::from_words(arguments), arguments, miss };
        match self {
            Form::Prefix => attempt.require_within(access.prefix_limit()),
            Form::Append => attempt.append(),
            Form::Shadow => return attempt.shadow(),
            Form::PastPrefix => {
                let (position, limit) =
                    (attempt.emit.position(attempt.pointer), attempt.word(access.prefix_limit()));
                attempt.require_compare(IntCC::UnsignedGreaterThanOrEqual, position, limit);
                return attempt.shadow();
            }
            Form::Null => return Some(attempt.null()),
            Form::Record => return attempt.record(),
        }
        None
    }
}

struct Attempt<'a, 'b> {
    emit: &'a mut Emitter<'b>,
    access: Access,
    pointer: Pointer,
    arguments: &'a [Value],
    miss: Block,
}

impl Attempt<'_, '_> {
    fn word(&mut self, offset: usize) -> Value {
        self.emit.descriptor_word(self.pointer.authority, offset)
    }

    fn require(&mut self, condition: Value) {
        require(self.emit, condition, self.miss);
    }

    fn require_within(&mut self, limit: usize) {
        let limit = self.word(limit);
        let fits = self.emit.reaches(self.pointer, self.access.size.into(), limit);
        self.require(fits);
    }

    fn require_compare(&mut self, cond: IntCC, a: Value, b: Value) {
        let holds = self.emit.ins().icmp(cond, a, b);
        self.require(holds);
    }

    fn shadow_of(&mut self, address: Value) -> Value {
        let words = probe::shadow_words(self.emit, self.pointer.authority);
        probe::shadow_address(self.emit, address, words)
    }

    fn append(&mut self) {
        let (position, prefix_end) = (self.emit.position(self.pointer), self.word(Descriptor::WRITE_END));
        self.require_compare(IntCC::Equal, position, prefix_end);
        let (end, limit) =
            (self.emit.offset(position, self.access.size.into()), self.word(Descriptor::OFFSET_END));
        self.require_compare(IntCC::UnsignedLessThan, end, limit);
        let shadow = self.shadow_of(self.pointer.address);
        probe::mark_initialized(self.emit, self.access, shadow);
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

    fn shadow(&mut self) -> Option<Value> {
        self.require_within(self.access.shadow_limit());
        if matches!(self.access.kind, AccessKind::Read | AccessKind::Write) {
            // If the prefix could be longer, the runtime makes it so, and later accesses take the shorter way.
            let (prefix_end, is_open, settled) =
                (self.word(Descriptor::WRITE_END), self.emit.new_block(), self.emit.new_block());
            self.emit.ins().brif(prefix_end, is_open, &[], settled, &[]);
            self.emit.goto(is_open);
            let next = self.emit.ins().isub(prefix_end, self.pointer.authority);
            let state = self.shadow_of(next);
            let state = self.emit.load(I8, state, 0);
            self.emit.ins().brif(state, self.miss, &[], settled, &[]);
            self.emit.goto(settled);
        }
        let shadow = self.shadow_of(self.pointer.address);
        probe::through_shadow(self.emit, self.access, self.arguments, shadow, self.miss)
    }

    fn null(&mut self) -> Value {
        self.require_within(Descriptor::SHADOW_READ_END);
        let shadow = self.shadow_of(self.pointer.address);
        probe::require_initialized(self.emit, self.access, shadow, self.miss);
        let (address, null) = (self.emit.load(I64, self.pointer.address, 0), self.emit.word(0));
        self.require_compare(IntCC::Equal, address, null);
        self.emit.symbol(Symbol::NoAuthority)
    }

    fn record(&mut self) -> Option<Value> {
        self.require_within(self.access.prefix_limit());
        let extra = self.word(Descriptor::EXTRA);
        self.require(extra);
        let records = self.emit.load(I64, extra, 0);
        self.require(records);
        let offset = self.emit.ins().ishl_imm_u(self.pointer.address, 1);
        let record = self.emit.ins().iadd(records, offset);
        let authority = self.emit.load(I64, record, 8);
        if self.access.is_write() {
            // A pointer that only moves within its allocation shows C nothing new.
            self.require_compare(IntCC::Equal, authority, self.arguments[3]);
            self.emit.store(self.arguments[2], record, 0);
            return None;
        }
        let (stored, found) = (self.emit.load(I64, record, 0), self.emit.load(I64, self.pointer.address, 0));
        self.require_compare(IntCC::Equal, stored, found);
        self.require(authority);
        Some(authority)
    }
}
