//! Locals: variables in registers where their address never escapes, else allocations in memory.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Inst, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};
use ir::{Site, ValueId};
use smallvec::SmallVec;

use super::Translator;
use super::partial::state_bits;
use crate::abi::internal::{Parts, part_types, size_of};
use crate::clif::ssa::{Doubt, Flags, Variable};
use crate::clif::{Body, DebugVariable, Mark, OnUnset, Operation, StaticFault, Symbol, TRAP};

/// A scalar local in registers.
#[derive(Clone)]
pub struct Local {
    parts: SmallVec<[Variable; 2]>,
    /// Empty unless partial scalars come or go; then these tell which bytes are unset.
    states: SmallVec<[Variable; 1]>,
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
            let moves_unset = self.survey.moves_unset(pointer);
            // Otherwise the first part says whether there is a value.
            let parts = (0..)
                .zip(part_types(ty))
                .map(|(at, part)| self.ssa.variable(part, at == 0 && !moves_unset))
                .collect();
            let states =
                state_bits(ty).filter(|_| moves_unset).map(|_| self.ssa.variable(I64, false)).collect();
            self.locals.insert(pointer, Local { parts, states, site: self.site });
            if self.site.block != self.function.entry
                || ty.is_pointer()
                || moves_unset
                || self.mirrors.contains_key(&pointer)
            {
                self.unset_variable(pointer);
            }
            return Parts::new();
        }
        let size = len.map(|len| self.scalar(len)).unwrap_or_else(|| self.emit.word(size_of(ty)));
        let align = self.emit.word(align.max(ty.placement_align().unwrap_or(1)).into());
        self.mark(StaticFault::None);
        let local = self.emit.perform(Operation::Alloca { size, align });
        self.mirror(pointer, local[0]);
        local
    }

    pub(super) fn is_variable(&self, pointer: ValueId) -> bool {
        self.values[pointer].is_empty()
    }

    pub(super) fn unset_variable(&mut self, pointer: ValueId) {
        let block = self.current_block();
        let Local { parts, states, .. } = &self.locals[&pointer];
        self.ssa.unset(block, parts[0]);
        // A header may be read ahead of the trap on an unset pointer, so its authority must name one.
        if let Some(&authority) = parts.get(1) {
            let none = self.emit.symbol(Symbol::NoAuthority);
            self.ssa.write(block, authority, none);
        }
        for (&variable, bits) in states.iter().zip(state_bits(self.pointee(pointer))) {
            let unset = self.emit.word(bits);
            self.ssa.write(block, variable, unset);
        }
        if self.mirrors.contains_key(&pointer) {
            let zero = self.emit.constant(part_types(self.pointee(pointer))[0], 0);
            self.mirror(pointer, zero);
        }
    }

    /// `states` are those of a partial scalar, or none.
    pub(super) fn write_variable(&mut self, pointer: ValueId, values: &[Value], states: &[Value]) {
        let (block, local, zero) = (self.current_block(), &self.locals[&pointer], self.zero());
        let states = local.states.iter().zip(states.iter().chain([&zero; 2]));
        local
            .parts
            .iter()
            .zip(values)
            .chain(states)
            .for_each(|(&variable, &value)| self.ssa.write(block, variable, value));
        self.mirror(pointer, values[0]);
    }

    /// Gives the parts, and with [`OnUnset::Keep`] the states after them.
    pub(super) fn read_variable(&mut self, pointer: ValueId, on_unset: OnUnset) -> Parts {
        let (block, size, local) =
            (self.current_block(), size_of(self.pointee(pointer)) as u32, self.locals[&pointer].clone());
        let fault = |offset| StaticFault::Unset { offset, size, local: local.site };
        let (mut values, checked) = (Parts::new(), on_unset == OnUnset::Trap);
        for &part in &local.parts {
            let read = self.ssa.read(self.emit.func, block, part);
            values.push(read.value);
            if let Some(doubt) = read.doubt.filter(|_| checked) {
                let (after, mark) = (
                    self.emit.func.layout.last_inst(block),
                    Mark { site: self.site, inlined_at: None, fault: fault(0) },
                );
                self.doubts.push(DoubtfulRead { doubt, block, after, mark });
            }
        }
        let mut states = Parts::new();
        for (offset, &variable) in (0..).step_by(8).zip(&local.states).filter(|_| on_unset != OnUnset::Zero) {
            let state = self.ssa.read(self.emit.func, block, variable).value;
            if on_unset == OnUnset::Keep {
                states.push(state);
            } else if state != self.zero() {
                self.mark(fault(offset));
                self.emit.require_set(state);
                self.ssa.write(block, variable, self.frame.zero.unwrap_or(state));
            }
        }
        // A debugger may have changed the mirror. A pointer's address would not match its authority.
        if let (Some(&slot), [value]) = (self.mirrors.get(&pointer), &mut values[..]) {
            let ty = self.emit.type_of(*value);
            *value = self.emit.ins().stack_load(I64, ty, slot, 0);
        }
        values.extend(states);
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
