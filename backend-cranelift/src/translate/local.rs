//! Locals: variables in registers where their address never escapes, else allocations in memory.

use cranelift_codegen::ir::types::{I8, I64, I128};
use cranelift_codegen::ir::{InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};
use ir::ValueId;

use super::partial::state_bits;
use super::state::{Local, Translator};
use crate::abi::internal::{Parts, part_types};
use crate::clif::size_of;
use crate::clif::{DebugVariable, OnUnset, Operation, StaticFault, Symbol, TRAP};

impl Translator<'_, '_> {
    pub(super) fn alloca(&mut self, pointer: ValueId, len: Option<ValueId>, align: u32) -> Parts {
        let ty = self.pointee(pointer);
        if len.is_none() && self.analysis.is_variable(self.function, pointer) {
            let moves_unset = self.analysis.moves_unset(pointer);
            let parts =
                part_types(ty).into_iter().map(|part| self.variables.declare(&mut self.emit, part)).collect();
            let states = state_bits(ty)
                .filter(|_| moves_unset)
                .map(|_| self.variables.declare(&mut self.emit, I64))
                .collect();
            let flag = (!moves_unset && self.analysis.may_be_unset(pointer))
                .then(|| self.variables.declare(&mut self.emit, I8));
            self.locals.insert(pointer, Local { parts, states, flag, site: self.site });
            // Zeros mean unset already, and a variable costs least if it is first written near its uses.
            if self.site.block != self.function.entry
                || ty.is_pointer()
                || moves_unset
                || self.mirrors.contains_key(&pointer)
            {
                self.unset_variable(pointer);
            }
            return Parts::new();
        }
        if let Some(&block) = self.first_uses.get(&pointer) {
            self.put_off(pointer, align, block);
            return Parts::new();
        }
        self.start_local(pointer, len, align)
    }

    pub(super) fn start_local(&mut self, pointer: ValueId, len: Option<ValueId>, align: u32) -> Parts {
        let ty = self.pointee(pointer);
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
        let (Local { parts, states, flag, .. }, ty) = (&self.locals[&pointer], self.pointee(pointer));
        let zero = self.emit.constant(part_types(ty)[0], 0);
        self.variables.write(&mut self.emit, parts[0], zero);
        // A header may be read ahead of the trap on an unset pointer, so its authority must name one.
        if let Some(&authority) = parts.get(1) {
            let none = self.emit.symbol(Symbol::NoAuthority);
            self.variables.write(&mut self.emit, authority, none);
        }
        let states = states.iter().zip(state_bits(ty)).map(|(&variable, bits)| (variable, I64, bits));
        for (variable, ty, bits) in states.chain(flag.map(|flag| (flag, I8, 0))) {
            let unset = self.emit.constant(ty, bits.into());
            self.variables.write(&mut self.emit, variable, unset);
        }
        self.mirror(pointer, zero);
    }

    /// `states` are those of a partial scalar, or none.
    pub(super) fn write_variable(&mut self, pointer: ValueId, values: &[Value], states: &[Value]) {
        let (local, zero) = (&self.locals[&pointer], self.zero());
        let states = local.states.iter().zip(states.iter().chain([&zero; 2]));
        let written =
            local.parts.iter().zip(values).chain(states).chain(local.flag.iter().zip(&self.frame.is_set));
        written.for_each(|(&variable, &value)| self.variables.write(&mut self.emit, variable, value));
        self.mirror(pointer, values[0]);
    }

    /// Gives the parts, and with [`OnUnset::Keep`] the states after them.
    pub(super) fn read_variable(&mut self, pointer: ValueId, on_unset: OnUnset) -> Parts {
        let (size, local) = (size_of(self.pointee(pointer)) as u32, self.locals[&pointer].clone());
        let fault = |offset| StaticFault::Unset { offset, size, local: local.site };
        let flag = local
            .flag
            .filter(|_| on_unset == OnUnset::Trap)
            .map(|flag| self.variables.read(&mut self.emit, flag));
        if let Some(flag) = flag.filter(|_| flag != self.frame.is_set) {
            self.mark(fault(0));
            self.flag_tests.push(self.emit.ins().trapz(flag, TRAP));
        }
        let mut values: Parts =
            local.parts.iter().map(|&part| self.variables.read(&mut self.emit, part)).collect();
        let mut states = Parts::new();
        for (offset, &variable) in (0..).step_by(8).zip(&local.states).filter(|_| on_unset != OnUnset::Zero) {
            let state = self.variables.read(&mut self.emit, variable);
            if on_unset == OnUnset::Keep {
                states.push(state);
            } else if state != self.zero() {
                self.mark(fault(offset));
                self.emit.require_set(state);
                self.variables.write(&mut self.emit, variable, self.frame.zero.unwrap_or(state));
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

    /// A copy that is made where it stands, and of which no pass knows the value.
    pub(super) fn pin(&mut self, value: Value) -> Value {
        match self.emit.type_of(value) {
            I128 => {
                let (low, high) = self.emit.ins().isplit(value);
                let (low, high) = (self.pin(low), self.pin(high));
                self.emit.ins().iconcat(low, high)
            }
            ty => self.emit.perform(Operation::Pin { ty, value })[0],
        }
    }

    /// Gives each variable, and each parameter without one, a place in the frame for debuggers.
    pub(super) fn mirror_variables(&mut self) {
        if !self.unit.options.debug || self.unit.options.optimize {
            return;
        }
        self.frame.scratch = Some(self.two_words());
        for variable in &self.function.variables {
            let by_address = !self.analysis.is_variable(self.function, variable.slot);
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
        let slot = self.two_words();
        self.emit.tables.variables.push(DebugVariable { value, slot, by_address });
        self.mirrors.insert(value, slot);
    }

    pub(super) fn two_words(&mut self) -> StackSlot {
        self.emit.func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 16, 3))
    }

    /// Gives the site at hand an instruction of its own, so that a debugger can stop at a bare jump.
    pub(super) fn keep_for_debugger(&mut self) {
        if let Some(slot) = self.frame.scratch {
            let zero = self.emit.word(0);
            self.emit.ins().stack_store(I64, zero, slot, 0);
        }
    }

    pub(super) fn mirror(&mut self, variable: ValueId, value: Value) {
        if let Some(&slot) = self.mirrors.get(&variable) {
            self.emit.ins().stack_store(I64, value, slot, 0);
        }
    }
}
