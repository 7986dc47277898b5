//! Finds the small locals that are only accessed at constant offsets, and what is done with them.

use std::ops::Range;

use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Type, Value};
use runtime::Routine;
use runtime::memory::Parcel;
use rustc_hash::FxHashMap;

use super::{Copies, split_offset};
use crate::clif::{Access, AccessKind, Body, Callee, Intrinsic, MarkId, Pointer};
use crate::optimize::analysis::inspect::{constant, instructions, is_plain_load, with_constant};

/// The largest local that is taken apart.
const LARGEST: u64 = 128;
/// Every local lies on a multiple of this.
const ALIGN: u64 = 16;

/// The inlined calls around a check or call, innermost first, and then `None` for the function itself.
pub fn frames(body: &Body, inst: Inst) -> impl Iterator<Item = Option<MarkId>> {
    let outer = |mark: MarkId| body.tables.marks[mark].inlined_at;
    std::iter::successors(Some(body.mark_of(inst).and_then(outer)), move |frame| frame.map(outer))
}

/// Bytes of one local.
#[derive(Clone, Debug)]
pub struct Span {
    pub local: usize,
    pub bytes: Range<u32>,
}

/// One side of a copy.
#[derive(Clone, Debug)]
pub enum Side {
    Local(Span),
    Memory(Pointer),
}

impl Side {
    pub fn span(&self) -> Option<&Span> {
        if let Side::Local(span) = self { Some(span) } else { None }
    }
}

/// What an instruction does with locals in registers.
#[derive(Clone, Debug)]
pub enum Use {
    Create(usize),
    /// A `gep` that stays inside.
    Step,
    Check(Span, Access),
    Load(Span, Type),
    Store(Span, Type),
    Uninit(Span),
    Settle(Span),
    Fill(Span),
    Copy {
        to: Side,
        from: Side,
        len: u32,
        aligns: [u32; 2],
    },
}

pub struct Local {
    pub create: Inst,
    pub size: u32,
    pub is_kept: bool,
    /// The inlined call that it belongs to.
    frame: Option<MarkId>,
    /// The locals that it is copied to or from.
    partners: Vec<usize>,
}

#[derive(Default)]
pub struct Usage {
    pub locals: Vec<Local>,
    /// In the order of the layout.
    pub uses: Vec<(Inst, Use)>,
    addresses: FxHashMap<Value, usize>,
    authorities: FxHashMap<Value, usize>,
}

impl Usage {
    pub fn of(body: &Body, copies: Copies) -> Usage {
        let mut usage = Usage::default();
        for inst in instructions(&body.func)
            .filter(|&inst| body.callee_of(inst) == Some(&Callee::Routine(Routine::Alloca)))
        {
            let (size, pointer) =
                (body.func.dfg.inst_args(inst)[0], Pointer::from_words(body.func.dfg.inst_results(inst)));
            if let Some(size) = constant(&body.func, size).filter(|&size| size <= LARGEST) {
                usage.addresses.insert(pointer.address, usage.locals.len());
                usage.authorities.insert(pointer.authority, usage.locals.len());
                usage.locals.push(Local {
                    create: inst,
                    size: size as u32,
                    is_kept: true,
                    frame: frames(body, inst).next().flatten(),
                    partners: Vec::new(),
                });
            }
        }
        if usage.locals.is_empty() && copies != Copies::All {
            return usage;
        }
        for inst in instructions(&body.func) {
            usage.visit(body, inst, copies);
        }
        usage.settle(copies);
        usage
    }

    fn local_of(&self, body: &Body, value: Value) -> Option<usize> {
        self.authorities
            .get(&value)
            .or_else(|| self.addresses.get(&split_offset(&body.func, value).0))
            .copied()
    }

    fn span(&self, body: &Body, address: Value, len: u64, align: u64) -> Option<Span> {
        let (base, offset) = split_offset(&body.func, address);
        let (local, start) = (*self.addresses.get(&base)?, u64::try_from(offset).ok()?);
        let fits = start.checked_add(len)? <= self.locals[local].size.into()
            && align <= ALIGN
            && start.is_multiple_of(align);
        fits.then(|| Span { local, bytes: start as u32..(start + len) as u32 })
    }

    /// The bytes behind the pointer that starts some operands.
    fn pointed(&self, body: &Body, operands: &[Value], len: u64, align: u64) -> Option<Span> {
        self.span(body, operands[0], len, align)
            .filter(|span| self.authorities.get(&operands[1]) == Some(&span.local))
    }

    /// Notes an instruction's use. A local that it names in any other way escapes.
    fn visit(&mut self, body: &Body, inst: Inst, copies: Copies) {
        let (found, explained) = self.classify(body, inst, copies).unwrap_or((None, 0));
        for (position, operand) in body.func.dfg.inst_values(inst).enumerate() {
            if let Some(local) = self.local_of(body, operand).map(|local| &mut self.locals[local]) {
                // A pointer that an inlined call returns has outlived its local.
                let is_late =
                    body.callee_of(inst).is_some() && !frames(body, inst).any(|frame| frame == local.frame);
                local.is_kept &= position < 8 && explained >> position & 1 != 0 && !is_late;
            }
        }
        if let Some(Use::Copy { to: Side::Local(to), from: Side::Local(from), .. }) = &found {
            self.locals[to.local].partners.push(from.local);
            self.locals[from.local].partners.push(to.local);
        }
        self.uses.extend(found.map(|found| (inst, found)));
    }

    /// Also gives a bit for each operand that the use accounts for.
    fn classify(&self, body: &Body, inst: Inst, copies: Copies) -> Option<(Option<Use>, u8)> {
        let (func, operands) = (&body.func, body.func.dfg.inst_args(inst));
        let number = |position: usize| constant(func, operands[position]);
        let pointed = |len, align| self.pointed(body, operands, len, align);
        let (found, explained) = match (func.dfg.insts[inst], body.callee_of(inst)) {
            (InstructionData::Binary { opcode: Opcode::Iadd, .. }, _) => {
                let sum = func.dfg.first_result(inst);
                return with_constant(func, sum, Opcode::Iadd)
                    .and(self.local_of(body, sum))
                    .map(|_| (None, 0b1));
            }
            (InstructionData::Load { opcode: Opcode::Load, offset, .. }, _)
                if is_plain_load(func, inst) && offset == 0.into() =>
            {
                let ty = func.dfg.ctrl_typevar(inst);
                (Use::Load(self.span(body, operands[0], ty.bytes().into(), 1)?, ty), 0b1)
            }
            (InstructionData::Store { opcode: Opcode::Store, offset, .. }, _) if offset == 0.into() => {
                let ty = func.dfg.value_type(operands[0]);
                (Use::Store(self.span(body, operands[1], ty.bytes().into(), 1)?, ty), 0b10)
            }
            (_, Some(&Callee::Intrinsic(Intrinsic::Access(access)))) => {
                let is_pointer = matches!(access.kind, AccessKind::ReadPointer | AccessKind::WritePointer);
                (
                    Use::Check(
                        pointed(
                            access.size.into(),
                            if is_pointer { access.align.max(8) } else { access.align }.into(),
                        )?,
                        access,
                    ),
                    0b11,
                )
            }
            (_, Some(Callee::Intrinsic(Intrinsic::Step(step)))) => {
                let (start, end) = (pointed(0, 1)?, self.span(body, operands[3], 0, 1)?);
                let is_small =
                    (number(2)? as i64).unsigned_abs() <= LARGEST && (step.signed || number(2)? <= LARGEST);
                (start.local == end.local && is_small).then_some((Use::Step, 0b1011))?
            }
            (_, Some(Callee::Routine(Routine::Alloca))) => {
                (Use::Create(*self.addresses.get(&func.dfg.first_result(inst))?), 0)
            }
            (_, Some(Callee::Routine(Routine::Uninit))) => {
                (Use::Uninit(pointed(number(2)?, number(3)?)?), 0b11)
            }
            (_, Some(Callee::Routine(Routine::Settle))) => {
                (Use::Settle(pointed(number(2)?, number(3)?)?), 0b11)
            }
            (_, Some(Callee::Routine(Routine::Memset))) => {
                (Use::Fill(pointed(number(3)?, number(4)?)?), 0b11)
            }
            (_, Some(&Callee::Routine(routine @ (Routine::Memcpy | Routine::Memmove)))) => {
                let aligns = if routine == Routine::Memcpy { number(5)? } else { 1 << 32 | 1 };
                self.copy(
                    body,
                    operands,
                    [aligns & 0xffff_ffff, aligns >> 32],
                    routine == Routine::Memmove,
                    copies,
                )?
            }
            _ => return None,
        };
        Some((Some(found), explained))
    }

    fn copy(
        &self,
        body: &Body,
        operands: &[Value],
        aligns: [u64; 2],
        may_overlap: bool,
        copies: Copies,
    ) -> Option<(Use, u8)> {
        let len =
            constant(&body.func, operands[4]).filter(|&len| len != 0 && len <= 8 * Parcel::WORDS as u64)?;
        let [to, from] =
            [0, 1].map(|side| match self.pointed(body, &operands[2 * side..], len, aligns[side]) {
                Some(span) => Some(Side::Local(span)),
                None => {
                    (copies == Copies::All).then(|| Side::Memory(Pointer::from_words(&operands[2 * side..])))
                }
            });
        let (to, from) = (to?, from?);
        let is_fine = match (&to, &from) {
            (Side::Local(to), Side::Local(from)) => {
                (may_overlap || to.local != from.local)
                    && (copies != Copies::WholeWords || (to.bytes.start | from.bytes.start).is_multiple_of(8))
            }
            (Side::Memory(_), Side::Memory(_)) => may_overlap,
            _ => true,
        };
        let bits = |side: &Side| if matches!(side, Side::Local(_)) { 0b11 } else { 0 };
        let explained = bits(&to) | bits(&from) << 2;
        is_fine.then_some((
            Use::Copy { to, from, len: len as u32, aligns: aligns.map(|align| align as u32) },
            explained,
        ))
    }

    /// Gives up the locals whose copies could not be made.
    fn settle(&mut self, copies: Copies) {
        // What is left of a pointer that is cut could be put together again, which registers would miss.
        let stores_pointer =
            |(_, it): &(_, Use)| matches!(it, Use::Check(_, Access { kind: AccessKind::WritePointer, .. }));
        if copies == Copies::WholeWords && self.uses.iter().any(stores_pointer) {
            for (_, found) in &self.uses {
                if let Use::Copy { to: Side::Local(to), len, .. } = found {
                    self.locals[to.local].is_kept &= len.is_multiple_of(8);
                }
            }
        }
        let mut work: Vec<usize> =
            (0..self.locals.len()).filter(|&local| !self.locals[local].is_kept).collect();
        while let Some(local) = work.pop().filter(|_| copies != Copies::All) {
            for partner in std::mem::take(&mut self.locals[local].partners) {
                work.extend(std::mem::replace(&mut self.locals[partner].is_kept, false).then_some(partner));
            }
        }
    }

    /// Keeps only what concerns locals in registers, and small copies that C makes.
    pub fn narrow(&mut self, body: &Body, copies: Copies) {
        let locals = &self.locals;
        self.uses.retain_mut(|(inst, found)| {
            let operands = body.func.dfg.inst_args(*inst);
            match found {
                Use::Create(local) => locals[*local].is_kept,
                Use::Step => self.authorities.get(&operands[1]).is_some_and(|&local| locals[local].is_kept),
                Use::Check(span, _) | Use::Load(span, _) | Use::Store(span, _) => locals[span.local].is_kept,
                Use::Uninit(span) | Use::Settle(span) | Use::Fill(span) => locals[span.local].is_kept,
                Use::Copy { to, from, .. } => {
                    let has_local = [&*to, &*from]
                        .iter()
                        .any(|side| matches!(side, Side::Local(span) if locals[span.local].is_kept));
                    let are_apart = matches!((&*to, &*from), (Side::Local(_), Side::Local(_)));
                    for (side, words) in [(to, operands), (from, &operands[2..])] {
                        if matches!(side, Side::Local(span) if !locals[span.local].is_kept) {
                            *side = Side::Memory(Pointer::from_words(words));
                        }
                    }
                    has_local
                        || copies == Copies::All
                            && (are_apart
                                || body.callee_of(*inst) == Some(&Callee::Routine(Routine::Memmove)))
                }
            }
        });
    }
}
