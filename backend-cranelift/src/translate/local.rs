//! Locals: variables in registers where their address never escapes, else allocations on the side stack.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Inst, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};
use ir::{Site, ValueId};
use runtime::Routine;
use smallvec::SmallVec;

use super::Translator;
use crate::abi::internal::{Parts, part_types, size_of};
use crate::clif::ssa::{Doubt, Flags, Variable};
use crate::clif::{Body, DebugVariable, Mark, StaticFault, Symbol, TRAP};

/// A scalar local in registers.
#[derive(Clone)]
pub struct Local {
    parts: SmallVec<[Variable; 2]>,
    site: Site,
}

/// A read that traps if its variable turns out to have no value.
pub struct DoubtfulRead {
    doubt: Doubt,
    block: Block,
    after: Option<Inst>,
    mark: Mark,
}

pub fn trap_on_unset_reads(body: &mut Body, flags: &Flags, reads: &[DoubtfulRead]) {
    let mut emit = body.emitter();
    // Backwards, so that the checks that follow one instruction end up in their order.
    for read in reads.iter().rev() {
        let Some(is_set) = flags.of(read.doubt) else { continue };
        match read.after {
            Some(inst) => emit.goto_after_inst(inst),
            None => emit.goto_first_insertion_point(read.block),
        }
        emit.mark(read.mark);
        emit.ins().trapz(is_set, TRAP);
    }
}

impl Translator<'_, '_> {
    pub(super) fn alloca(&mut self, pointer: ValueId, len: Option<ValueId>, align: u32) -> Parts {
        let ty = self.pointee(pointer);
        if len.is_none() && self.survey.is_variable(self.function, pointer) {
            // Only the first part says whether there is a value.
            let parts = part_types(ty)
                .into_iter()
                .enumerate()
                .map(|(at, part)| self.ssa.variable(part, at == 0))
                .collect();
            self.locals.insert(pointer, Local { parts, site: self.site });
            if self.site.block != self.function.entry || ty.is_pointer() {
                self.unset_variable(pointer);
            }
            return Parts::new();
        }
        let size = len.map(|len| self.scalar(len)).unwrap_or_else(|| self.emit.word(size_of(ty)));
        let align = self.emit.word(align.max(ty.placement_align().unwrap_or(1)).into());
        self.mark(StaticFault::None);
        let local = self.emit.routine(Routine::Alloca, &[size, align]);
        self.mirror(pointer, local[0]);
        local
    }

    pub(super) fn is_variable(&self, pointer: ValueId) -> bool {
        self.values[pointer].is_empty()
    }

    pub(super) fn unset_variable(&mut self, pointer: ValueId) {
        let block = self.current_block();
        let parts = &self.locals[&pointer].parts;
        self.ssa.unset(block, parts[0]);
        // Limits may be read ahead of the trap on an unset pointer, so its authority must name a descriptor.
        if let Some(&authority) = parts.get(1) {
            let none = self.emit.symbol(Symbol::NoAuthority);
            self.ssa.write(block, authority, none);
        }
    }

    pub(super) fn write_variable(&mut self, pointer: ValueId, values: &[Value]) {
        let block = self.current_block();
        self.locals[&pointer]
            .parts
            .iter()
            .zip(values)
            .for_each(|(&part, &value)| self.ssa.write(block, part, value));
        self.mirror(pointer, values[0]);
    }

    /// Without `checked`, a variable that has no value reads as zero.
    pub(super) fn read_variable(&mut self, pointer: ValueId, checked: bool) -> Parts {
        let (block, size, local) =
            (self.current_block(), size_of(self.pointee(pointer)) as u32, &self.locals[&pointer]);
        let mut values = Parts::new();
        for &part in &local.parts {
            let read = self.ssa.read(self.emit.func, block, part);
            values.push(read.value);
            if let Some(doubt) = read.doubt.filter(|_| checked) {
                let fault = StaticFault::Unset { offset: 0, size, local: local.site };
                let (after, mark) = (
                    self.emit.func.layout.last_inst(block),
                    Mark { site: self.site, inlined_at: None, fault },
                );
                self.doubts.push(DoubtfulRead { doubt, block, after, mark });
            }
        }
        // A debugger may have changed the mirror. A pointer's address would not match its authority.
        if let (Some(&slot), [value], true) = (self.mirrors.get(&pointer), &mut values[..], checked) {
            let ty = self.emit.type_of(*value);
            *value = self.emit.ins().stack_load(I64, ty, slot, 0);
        }
        values
    }

    /// Gives each variable, and each parameter without one, a place in the frame for debuggers.
    pub(super) fn mirror_variables(&mut self) {
        if !self.unit.options.debug || self.unit.options.optimize {
            return;
        }
        self.frame.scratch = Some(self.debug_slot());
        for variable in &self.function.variables {
            let by_address = !self.survey.is_variable(self.function, variable.slot);
            self.add_mirror(variable.slot, by_address);
        }
        if !self.function.variables.iter().any(|variable| variable.is_parameter) {
            for param in &self.function.params {
                self.add_mirror(param.value, self.type_of(param.value).is_aggregate());
                self.mirror(param.value, self.scalar(param.value));
            }
        }
    }

    fn add_mirror(&mut self, value: ValueId, by_address: bool) {
        let slot = self.debug_slot();
        self.emit.tables.variables.push(DebugVariable { value, slot, by_address });
        self.mirrors.insert(value, slot);
    }

    fn debug_slot(&mut self) -> StackSlot {
        self.emit.func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 16, 3))
    }

    /// Gives the site at hand an instruction of its own, so that a debugger can stop at a bare jump.
    pub(super) fn keep_for_debugger(&mut self) {
        if let Some(slot) = self.frame.scratch {
            let zero = self.emit.word(0);
            self.emit.ins().stack_store(I64, zero, slot, 0);
        }
    }

    fn mirror(&mut self, variable: ValueId, value: Value) {
        if let Some(&slot) = self.mirrors.get(&variable) {
            self.emit.ins().stack_store(I64, value, slot, 0);
        }
    }
}
