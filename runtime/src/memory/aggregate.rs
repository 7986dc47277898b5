//! Loading and storing arrays, structs and tuples. Such a value lives in a local allocation of its own.

use core::slice;

use super::state::{self, Bytes};
use super::{Intent, Pointer};
use crate::Context;
use crate::trap::{Cause, Fault, Outcome};

/// What one entry of a [`Shape`] stands for.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShapeKind {
    /// Numbers in which every bit counts.
    Numbers,
    /// `bool`s.
    Bools,
    /// `i1`s or `u1`s.
    Bits,
    /// Pointers.
    Pointers,
    /// The entries that follow, several times.
    Repeat,
}

/// An entry in the list of an aggregate's fields. The first repeats all the others once.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// What it stands for.
    pub kind: ShapeKind,
    /// Where it starts, within the enclosing repetition.
    pub offset: u64,
    /// Its size in bytes; for a repetition, that of one turn.
    pub size: u64,
    /// For a repetition, the number of turns.
    pub turns: u64,
    /// For a repetition, how many of the following entries it covers.
    pub entries: u64,
}

impl Shape {
    /// Visits the kind, offset and size of each run of fields, in order.
    fn each_field(&self, start: usize, visit: &mut dyn FnMut(ShapeKind, usize, usize) -> Outcome) -> Outcome {
        let (start, size) = (start + self.offset as usize, self.size as usize);
        if self.kind != ShapeKind::Repeat {
            return visit(self.kind, start, size);
        }
        // SAFETY: the compiler wrote that many entries after this one.
        let entries = unsafe { slice::from_raw_parts((&raw const *self).add(1), self.entries as usize) };
        for turn in 0..self.turns as usize {
            let mut rest = entries;
            while let Some(entry) = rest.first() {
                entry.each_field(start + turn * size, visit)?;
                rest = &rest[1 + entry.entries as usize..];
            }
        }
        Ok(())
    }
}

fn content<'a>(bytes: Bytes) -> &'a [core::cell::Cell<u8>] {
    // SAFETY: the bytes were checked, and callers use them before anything can end their allocation.
    unsafe { slice::from_raw_parts(bytes.start as *const _, bytes.len) }
}

impl Shape {
    /// Set in the alignment that an aggregate is loaded with if the module has the C extension.
    pub const IS_C: usize = 1 << 32;
    /// Set there if unset bytes read as zeros.
    pub const ZERO_UNSET: usize = 1 << 33;
}

impl Context {
    pub(crate) fn load_aggregate(&self, value: Pointer, from: Pointer, shape: &Shape, how: usize) -> Outcome {
        let size = shape.size as usize;
        let (source, target) =
            (from.check(size, how as u32 as usize, Intent::Read)?, value.check(size, 1, Intent::Write)?);
        if how & Shape::ZERO_UNSET == 0 {
            shape.each_field(0, &mut |_, offset, len| source.part(offset, len).check_set())?;
        }
        shape.each_field(0, &mut |kind, offset, len| {
            let bools = content(source.part(offset, if kind == ShapeKind::Bools { len } else { 0 }));
            bools
                .iter()
                .zip(from.address + offset..)
                .find(|(byte, _)| byte.get() > 1)
                .map_or(Ok(()), |(byte, at)| {
                    Err(Fault::at(Cause::InvalidBool, from.at(at)).with(byte.get().into()))
                })
        })?;
        shape.each_field(0, &mut |kind, offset, len| {
            let (to, from) = (target.part(offset, len), source.part(offset, len));
            to.set_numbers();
            let kept = if kind == ShapeKind::Bits { 1 } else { 0xff };
            content(to).iter().zip(content(from)).for_each(|(copy, byte)| copy.set(byte.get() & kept));
            for cell in (0..if kind == ShapeKind::Pointers { len } else { 0 }).step_by(8) {
                // SAFETY: the bytes were checked.
                let address = unsafe { state::load(to.start + cell) } as usize;
                let authority = self.stored_authority(from.part(cell, 8), address, how & Shape::IS_C != 0);
                to.part(cell, 8).put_authority(Pointer { address, authority })?;
            }
            Ok(())
        })
    }

    pub(crate) fn store_aggregate(
        &self,
        to: Pointer,
        value: Pointer,
        shape: &Shape,
        align: usize,
    ) -> Outcome {
        let size = shape.size as usize;
        let (target, source) = (to.check(size, align, Intent::Write)?, value.check(size, 1, Intent::Read)?);
        shape.each_field(0, &mut |_, offset, len| {
            self.copy_bytes(target.part(offset, len), source.part(offset, len))
        })
    }
}
