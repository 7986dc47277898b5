//! Loading and storing arrays, structs and tuples. Such a value lives in a local allocation of its own.

use core::slice;

use super::Pointer;
use super::access::Intent;
use super::cells::load_word;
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

fn bytes_at<'a>(address: usize, len: usize) -> &'a [core::cell::Cell<u8>] {
    // SAFETY: callers pass a checked range, and use it before anything can end its allocation.
    unsafe { slice::from_raw_parts(address as *const _, len) }
}

impl Context {
    pub(crate) fn load_aggregate(
        &self,
        value: Pointer,
        from: Pointer,
        shape: &Shape,
        align: usize,
        is_c: bool,
    ) -> Outcome {
        let (source, target) = (from.check(shape.size as usize, align, Intent::Read)?, value.live()?);
        if let Some(source) = source {
            shape.each_field(from.address, &mut |_, start, len| {
                source.check_initialized(start..start + len)
            })?;
        }
        shape.each_field(from.address, &mut |kind, start, len| {
            let bools = bytes_at(start, if kind == ShapeKind::Bools { len } else { 0 });
            bools.iter().zip(start..).find(|(byte, _)| byte.get() > 1).map_or(Ok(()), |(byte, at)| {
                Err(Fault::at(Cause::InvalidBool, from.at(at)).with(byte.get().into()))
            })
        })?;
        shape.each_field(0, &mut |kind, offset, len| {
            let (to, at) = (value.address + offset, from.address + offset);
            target.set_data(to..to + len, false)?;
            let kept = if kind == ShapeKind::Bits { 1 } else { 0xff };
            bytes_at(to, len)
                .iter()
                .zip(bytes_at(at, len))
                .for_each(|(copy, byte)| copy.set(byte.get() & kept));
            for cell in (0..if kind == ShapeKind::Pointers { len } else { 0 }).step_by(8) {
                let authority = self.read_pointer(from.at(at + cell), 1, is_c)?;
                target.put_pointer(to + cell, Pointer { address: load_word(at + cell), authority })?;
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
        let (target, source) = (to.check(shape.size as usize, align, Intent::Write)?, value.live()?);
        shape.each_field(0, &mut |_, offset, len| {
            self.copy_checked(
                target,
                to.address + offset,
                Some(source),
                value.at(value.address + offset).span(len),
            )
        })
    }
}
