//! Arrays, structs and tuples as values.
//!
//! Such a value is a pointer to its *home*, a local that only its defining instruction writes. Values that
//! merely pass one on share its home: none of them can be used after that instruction has run again.

use cranelift_codegen::ir::Value;
use ir::{Instruction, Op, Type, ValueId};
use runtime::Routine;
use runtime::memory::{LOCAL_ALIGN, Shape, homes};

use super::memory::Manner;
use super::state::Translator;
use crate::abi::internal::{Parts, part_types};
use crate::abi::tracked::alignments;
use crate::clif::size_of;
use crate::clif::{OnUnset, Operation, Pointer, StaticFault, Symbol};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// It starts right before its instruction. The others start with their call.
    InFrame,
    Local,
    /// For a phi: see [`Translator::copy_phis`].
    TwoLocals,
}

/// The offset and type of a tuple's field.
fn field(tuple: &Type, index: usize) -> (i64, &Type) {
    tuple.fields().map_or((0, tuple), |fields| (fields.offsets()[index] as i64, &fields.types()[index]))
}

/// How many of a type's bytes belong to a field.
fn filled_size(ty: &Type) -> u64 {
    match ty {
        Type::Array(element, len) => filled_size(element) * len,
        Type::Struct(fields) | Type::Tuple(fields) => fields.types().iter().map(filled_size).sum(),
        _ => ty.unpadded_size().unwrap_or(0),
    }
}

fn align_of(ty: &Type) -> u32 {
    ty.layout().map_or(1, |layout| layout.align)
}

impl Translator<'_, '_> {
    fn needs_home(&self, instruction: &Instruction) -> bool {
        let Some(result) = instruction.result.filter(|&result| self.type_of(result).is_aggregate()) else {
            return false;
        };
        match instruction.op {
            Op::Checked(..) | Op::TryCall(..) => !self.analysis.is_loose_tuple(self.function, result),
            // Offsets in a report of a partly initialised value count from its own start.
            Op::Extract(..) => self.unit.module.c_extension,
            Op::Load { .. } | Op::LoadPartial(_) | Op::Phi(_) | Op::Call(..) => true,
            // These pass an operand's home on.
            Op::Unary(..) | Op::Select(..) | Op::Cast(..) => false,
            // These give no aggregate.
            Op::Const(_) | Op::ConstDecl(_) | Op::Undef | Op::Binary(..) | Op::Compare(..) => false,
            Op::Alloca { .. } | Op::AllocaBytes { .. } | Op::AtomicLoad(..) => false,
            Op::AtomicStore { .. } | Op::Fence(_) | Op::Store { .. } | Op::Uninit(_) => false,
            Op::AtomicRmw { .. } | Op::AtomicCas { .. } | Op::CallAddress(_) => false,
            Op::Settle(_) | Op::Gep(..) | Op::Offset(..) | Op::Memcpy { .. } | Op::Prefetch(_) => false,
            Op::Memset { .. } | Op::LifetimeEnd(_) | Op::PtrDiff(..) | Op::SameAddress(..) => false,
            Op::GlobalAddr(_) | Op::FunctionAddr(_) | Op::NullFunction | Op::VaStart(_) => false,
            Op::TrapIf(..) | Op::Fma(..) | Op::Null => false,
        }
    }

    /// Where the home of an instruction's result lies, if it has one.
    pub(super) fn kind_of_home(&self, instruction: &Instruction) -> Option<(ValueId, Home)> {
        let result = instruction.result.filter(|_| self.needs_home(instruction))?;
        let ty = self.type_of(result);
        // A report may name a tuple, whose fields are read one by one.
        let fits = !matches!(ty, Type::Tuple(_))
            && (1..=homes::LARGEST as u64).contains(&size_of(ty))
            && align_of(ty) as usize <= LOCAL_ALIGN;
        let home = match instruction.op {
            Op::Phi(_) => Home::TwoLocals,
            _ if fits => Home::InFrame,
            _ => Home::Local,
        };
        Some((result, home))
    }

    pub(super) fn make_home(&mut self, value: ValueId, home: Home) {
        let ty = self.type_of(value);
        self.mark(StaticFault::None);
        let mut place = || match home {
            Home::InFrame => {
                Pointer::from_words(&self.emit.perform(Operation::Home { size: size_of(ty) as u8 }))
            }
            Home::Local | Home::TwoLocals => self.emit.alloca(size_of(ty), align_of(ty)),
        };
        self.homes.insert(value, (place(), (home == Home::TwoLocals).then(place)));
    }

    /// A copy of a value in a new local.
    pub(super) fn copied(&mut self, value: ValueId) -> Pointer {
        let ty = self.type_of(value);
        let copy = self.emit.alloca(size_of(ty), align_of(ty));
        self.copy_value(copy, self.pointer(value), ty);
        copy
    }

    pub(super) fn home(&self, value: ValueId) -> Pointer {
        self.homes[&value].0
    }

    /// Copies a value between homes, which may be the same.
    pub(super) fn copy_value(&mut self, to: Pointer, from: Pointer, ty: &Type) {
        let len = self.emit.word(size_of(ty));
        self.checked_routine(Routine::Memmove, to, &[from.address, from.authority, len]);
    }

    /// Copies the inputs of a block's aggregate phis into their homes; by way of a second place if one could
    /// overwrite the input of another.
    pub(super) fn copy_phis(&mut self, phis: &[ValueId]) {
        for is_last_round in [false, true].into_iter().skip(usize::from(phis.len() < 2)) {
            for &phi in phis {
                let (home, staging) = self.homes[&phi];
                let target = staging.filter(|_| !is_last_round).unwrap_or(home);
                self.copy_value(target, self.pointer(phi), self.type_of(phi));
                self.values[phi] = target.words().into();
            }
        }
    }

    /// Makes a tuple of its fields. One that is an aggregate has no parts, and lies in the tuple's home already.
    pub(super) fn tuple(&mut self, result: ValueId, fields: &[Parts]) -> Parts {
        if self.analysis.is_loose_tuple(self.function, result) {
            return fields.iter().flatten().copied().collect();
        }
        let home = self.home(result);
        self.mark(StaticFault::None);
        for (index, parts) in fields.iter().enumerate().filter(|(_, parts)| !parts.is_empty()) {
            let (offset, ty) = field(self.type_of(result), index);
            let to = self.emit.moved(home, offset);
            self.emit.checked_store(parts, to, align_of(ty), self.unit.module.c_extension);
        }
        home.words().into()
    }

    pub(super) fn extract(&mut self, result: ValueId, tuple: ValueId, index: usize) -> Parts {
        if self.analysis.is_loose_tuple(self.function, tuple) {
            let width = |index| part_types(field(self.type_of(tuple), index).1).len();
            return self.values[tuple][(0..index).map(width).sum()..][..width(index)].into();
        }
        let ((offset, ty), home) = (field(self.type_of(tuple), index), self.pointer(tuple));
        let from = self.emit.moved(home, offset);
        match self.homes.get(&result) {
            Some(&(own, _)) => {
                self.copy_value(own, from, ty);
                own.words().into()
            }
            None if ty.is_aggregate() => from.words().into(),
            None => self.load_scalar(ty, from, align_of(ty), OnUnset::Trap, Manner::Plain),
        }
    }

    fn shape_operands(&mut self, ty: &Type, other: Pointer, detail: u64) -> [Value; 4] {
        [other.address, other.authority, self.emit.symbol(Symbol::Shape(ty.clone())), self.emit.word(detail)]
    }

    pub(super) fn load_aggregate(&mut self, result: ValueId, from: ir::Access) -> Parts {
        let manners =
            [(self.unit.module.c_extension, Shape::IS_C), (self.function.zero_unset, Shape::ZERO_UNSET)];
        let detail = manners
            .iter()
            .filter(|manner| manner.0)
            .fold(from.align.into(), |all, manner| all | manner.1 as u64);
        let operands = self.shape_operands(self.type_of(result), self.pointer(from.pointer), detail);
        self.checked_routine(Routine::LoadAggregate, self.home(result), &operands);
        self.home(result).words().into()
    }

    fn copy_bytes(&mut self, to: Pointer, from: Pointer, ty: &Type, aligns: [u32; 2]) {
        let (len, aligns) = (self.emit.word(size_of(ty)), alignments(&mut self.emit, aligns[0], aligns[1]));
        self.checked_routine(Routine::Memcpy, to, &[from.address, from.authority, len, aligns]);
    }

    pub(super) fn load_partial(&mut self, result: ValueId, from: ir::Access) -> Parts {
        let ty = self.type_of(result);
        if size_of(ty) == 0 {
            // A copy of nothing would check nothing.
            return self.load_aggregate(result, from);
        }
        self.copy_bytes(self.home(result), self.pointer(from.pointer), ty, [1, from.align]);
        if self.function.zero_unset {
            self.settle_bytes(self.home(result), size_of(ty), 1);
        }
        self.home(result).words().into()
    }

    pub(super) fn store_aggregate(&mut self, value: ValueId, to: ir::Access) {
        let (ty, target) = (self.type_of(value), self.pointer(to.pointer));
        if size_of(ty) != 0 && filled_size(ty) == size_of(ty) {
            return self.copy_bytes(target, self.pointer(value), ty, [to.align, 1]);
        }
        let operands = self.shape_operands(ty, self.pointer(value), to.align.into());
        self.checked_routine(Routine::StoreAggregate, target, &operands);
    }
}
