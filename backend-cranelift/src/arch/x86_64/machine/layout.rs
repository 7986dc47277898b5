//! Instructions back to bytes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::instruction::{Form, Instruction, Link};
use super::{Frame, Machine, encode};
use crate::code::Relocation;

/// A function's bytes, and where its instructions have gone.
pub struct Layout {
    pub bytes: Vec<u8>,
    pub align: u32,
    /// Ascending.
    pub relocations: Vec<Relocation>,
    /// Each jump that closes a loop and is not rare, from its target to its end.
    pub loops: Vec<Range<u32>>,
    pub frame: Frame,
    instructions: Vec<Instruction>,
    /// Of each instruction, and of their end.
    offsets: Vec<u32>,
}

impl Layout {
    /// Each instruction's bytes, where Cranelift had what it was made from, and whether it is a call.
    pub fn instructions(&self) -> impl Iterator<Item = (Range<u32>, u32, bool)> {
        let all = self.instructions.iter().zip(self.offsets.array_windows());
        all.filter(|(_, [start, end])| start != end)
            .map(|(it, &[start, end])| (start..end, it.origin, matches!(it.form, Form::Call(_))))
    }

    /// Where an offset in Cranelift's prologue has gone.
    pub fn moved(&self, offset: u32) -> u32 {
        self.offsets[self.instructions.iter().take_while(|it| it.origin < offset).count()]
    }

    /// The bytes of each `ret`.
    pub fn returns(&self) -> impl Iterator<Item = Range<u32>> {
        let all = self.instructions.iter().zip(self.offsets.array_windows());
        all.filter(|(it, _)| it.form == Form::Return).map(|(_, &[start, end])| start..end)
    }
}

impl Machine {
    /// Of each instruction, and of their end.
    pub(super) fn offsets(&self) -> Vec<u32> {
        let mut end = 0;
        let ends = self.instructions.iter().map(|instruction| {
            end += if let Form::Table(first, last) = instruction.form {
                4 * (last - first)
            } else {
                instruction.len.into()
            };
            end
        });
        [0].into_iter().chain(ends).collect()
    }

    pub(super) fn lay_out(self) -> Option<Layout> {
        let offsets = self.offsets();
        let end = *offsets.last()?;
        let constants = end
            + if self.constants.is_empty() { 0 } else { self.constants.start.wrapping_sub(end) % self.align };
        let mut bytes = Vec::with_capacity(constants as usize + self.constants.len());
        let (mut relocations, mut loops) = (Vec::with_capacity(self.relocations.len()), Vec::new());
        let mut latest_exit = 0;
        let tables =
            self.instructions.iter().zip(&offsets).filter(|(it, _)| matches!(it.form, Form::Table(..)));
        let tables: FxHashMap<u32, u32> = tables.map(|(it, &offset)| (it.origin, offset)).collect();
        for (instruction, &[start, end]) in self.instructions.iter().zip(offsets.array_windows()) {
            match instruction.form {
                Form::Jump(condition, target) => {
                    let target = offsets[target as usize];
                    encode::jump(condition, instruction.len, target.wrapping_sub(end) as i32, &mut bytes);
                    // Cold code also jumps back, but from behind a return.
                    let is_loop = latest_exit <= target && target < start && start < offsets[self.rare];
                    loops.extend(is_loop.then_some(target..end));
                }
                Form::Table(first, last) => {
                    let targets =
                        self.cases[first as usize..last as usize].iter().map(|&it| offsets[it as usize]);
                    bytes.extend(targets.flat_map(|target| target.wrapping_sub(start).to_le_bytes()));
                }
                _ => bytes.extend(&self.bytes[instruction.start as usize..][..instruction.len.into()]),
            }
            if matches!(instruction.form, Form::Return | Form::End) {
                latest_exit = end;
            }
            let field = start + u32::from(instruction.field);
            match instruction.link {
                Link::None => {}
                Link::Relocation(index) => {
                    relocations.push(Relocation { offset: field, ..self.relocations[index as usize].clone() })
                }
                Link::Data(origin) => {
                    let distance = origin.checked_sub(self.constants.start);
                    let target =
                        distance.map(|it| constants + it).or_else(|| tables.get(&origin).copied())?;
                    bytes[field as usize..][..4].copy_from_slice(&target.wrapping_sub(end).to_le_bytes());
                }
            }
        }
        bytes.resize(constants as usize, 0);
        bytes.extend(&self.bytes[self.constants.start as usize..self.constants.end as usize]);
        Some(Layout {
            bytes,
            align: self.align,
            relocations,
            loops,
            frame: self.frame,
            instructions: self.instructions,
            offsets,
        })
    }
}
