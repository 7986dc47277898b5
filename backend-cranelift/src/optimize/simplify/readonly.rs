//! Reads the numbers that read-only storage holds.

use cranelift_codegen::ir::{Inst, InstructionData, Opcode};
use ir::{Initializer, Piece};

use crate::clif::analysis::inspect::{is_plain_load, split_offset};
use crate::clif::{Body, Symbol, size_of};

/// The bits that a load of at most eight bytes gives if its check passes.
pub fn loaded(body: &Body, load: Inst) -> Option<u64> {
    let func = &body.func;
    let InstructionData::Load { opcode: Opcode::Load, arg, offset, .. } = func.dfg.insts[load] else {
        return None;
    };
    let (base, start) = split_offset(func, arg);
    let &Symbol::StorageAddress(id) = body.symbol_of(base)? else { return None };
    let (item, len) = (&body.module.as_ref()?.storage[id], u64::from(func.dfg.ctrl_typevar(load).bytes()));
    let start = u64::try_from(start.checked_add(offset.into())?).ok()?;
    if !item.readonly || !is_plain_load(func, load) || len > 8 || start + len > size_of(&item.ty) {
        return None;
    }
    (start..start + len)
        .rev()
        .try_fold(0, |bits, at| Some(bits << 8 | u64::from(byte(&item.initializer, at)?)))
}

/// `None` if it is unknown, or part of a pointer.
fn byte(initializer: &Initializer, at: u64) -> Option<u8> {
    match initializer {
        Initializer::Value(constant) => constant.bits().to_le_bytes().get(at as usize).copied(),
        Initializer::Image(pieces) => match pieces[..pieces.partition_point(|piece| piece.0 <= at)].last() {
            Some((start, Piece::Bytes(bytes))) => {
                Some(bytes.get((at - start) as usize).copied().unwrap_or(0))
            }
            Some((start, _)) if at - start < 8 => None,
            _ => Some(0),
        },
        Initializer::Uninitialized | Initializer::Imported => None,
    }
}
