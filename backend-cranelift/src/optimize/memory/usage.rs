//! Finds the small locals that are only accessed at constant offsets, and what is done with them.

use std::ops::Range;

use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Type, Value};
use runtime::memory::{Intent, LOCAL_ALIGN, RegisterCopy};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Copies;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{
    Values, access, constant, copy_alignments, instructions, is_plain_load, split_offset, with_constant,
};
use crate::clif::analysis::lifetimes::{frames, is_outlived};
use crate::clif::{Access, AccessKind, Body, MarkId, Operation, Pointer};

/// The largest local that is taken apart.
const LARGEST: u64 = 128;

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
    Step(usize),
    /// A `lifetime_end` that is in order.
    End(usize),
    /// An access, with the pointer that it stores.
    Check(Span, Access, Option<Pointer>),
    Load(Span, Type),
    Store(Span, Value),
    StoreUnset {
        span: Span,
        condition: Value,
        states: Value,
    },
    Uninit(Span),
    Settle(Span),
    Fill(Span, Value),
    /// `pointers` are those of the destination and the source.
    Copy {
        to: Side,
        from: Side,
        pointers: [Pointer; 2],
        len: u32,
        aligns: [u32; 2],
    },
}

impl Use {
    pub fn is_read(&self) -> bool {
        matches!(self, Use::Load(..))
            || matches!(self, Use::Check(_, access, _) if access.kind.intent() == Intent::Read)
    }

    /// `None` for a copy, which may concern two.
    pub fn local(&self) -> Option<usize> {
        match self {
            Use::Create(local) | Use::Step(local) | Use::End(local) => Some(*local),
            Use::Check(span, ..) | Use::Load(span, _) | Use::Store(span, _) => Some(span.local),
            Use::StoreUnset { span, .. } | Use::Uninit(span) | Use::Settle(span) | Use::Fill(span, _) => {
                Some(span.local)
            }
            Use::Copy { .. } => None,
        }
    }
}

pub struct Local {
    pub create: Inst,
    pub size: u32,
    pub is_kept: bool,
    /// Whether it is also read at offsets that vary. It then stays in memory too, and is written in both places.
    pub is_mirrored: bool,
    /// Whether it takes part in a copy, and whether registers would serve any other read.
    is_copied: bool,
    is_read: bool,
    /// The inlined call that it belongs to.
    frame: Option<MarkId>,
    /// The locals that it is copied to or from.
    partners: Vec<usize>,
    /// The instructions that name it, and those among them that end it.
    users: Vec<Inst>,
    ends: Vec<Inst>,
}

pub struct Usage {
    copies: Copies,
    pub locals: Vec<Local>,
    /// In the order of the layout.
    pub uses: Vec<(Inst, Use)>,
    addresses: FxHashMap<Value, usize>,
    authorities: FxHashMap<Value, usize>,
    /// The addresses that lie a variable distance from a local.
    varying: Vec<(Value, usize)>,
}

impl Usage {
    pub fn of(body: &Body, copies: Copies) -> Usage {
        let (locals, uses, addresses, authorities, varying) = Default::default();
        let mut usage = Usage { copies, locals, uses, addresses, authorities, varying };
        for inst in instructions(&body.func) {
            if let Some([size, _]) = body.started_local(inst).filter(|&[size, _]| size <= LARGEST) {
                let pointer = Pointer::from_words(body.func.dfg.inst_results(inst));
                usage.addresses.insert(pointer.address, usage.locals.len());
                usage.authorities.insert(pointer.authority, usage.locals.len());
                usage.locals.push(Local {
                    create: inst,
                    size: size as u32,
                    is_kept: true,
                    is_mirrored: false,
                    is_copied: false,
                    is_read: false,
                    frame: frames(body, inst).next().flatten(),
                    partners: Vec::new(),
                    users: Vec::new(),
                    ends: Vec::new(),
                });
            }
        }
        if usage.locals.is_empty() {
            return usage;
        }
        for inst in instructions(&body.func) {
            usage.visit(body, inst);
        }
        for local in usage.locals.iter_mut().filter(|local| local.is_mirrored) {
            local.is_kept &= copies == Copies::All && local.is_read && !local.is_copied;
        }
        usage.follow_varying(body);
        let mut graph = None;
        for local in usage.locals.iter_mut().filter(|local| local.is_kept && !local.ends.is_empty()) {
            let graph = graph.get_or_insert_with(|| Graph::new(&body.func));
            local.is_kept = !is_outlived(&body.func, graph, local.create, &local.ends, &local.users);
        }
        usage.give_up_partners();
        usage.retain_kept_uses();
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
            && align <= LOCAL_ALIGN as u64
            && start.is_multiple_of(align);
        fits.then(|| Span { local, bytes: start as u32..(start + len) as u32 })
    }

    /// The bytes behind a pointer.
    fn pointed(&self, body: &Body, pointer: Pointer, len: u64, align: u64) -> Option<Span> {
        self.span(body, pointer.address, len, align)
            .filter(|span| self.authorities.get(&pointer.authority) == Some(&span.local))
    }

    /// Notes an instruction's use. A local that it names in any other way escapes, unless that is to read it.
    fn visit(&mut self, body: &Body, inst: Inst) {
        let (found, mut explained) = self.classify(body, inst).unwrap_or_default();
        for operand in body.func.dfg.inst_values(inst) {
            if let Some(index) = self.local_of(body, operand) {
                let local = &mut self.locals[index];
                // A pointer that an inlined call returns has outlived its local.
                let is_call = body.callee_of(inst).is_some();
                let is_late = is_call && !frames(body, inst).any(|frame| frame == local.frame);
                let position = explained.iter().position(|&value| value == operand);
                if position.map(|position| explained.swap_remove(position)).is_none() {
                    local.is_mirrored = true;
                    let sum = sum(body, inst).filter(|_| !self.authorities.contains_key(&operand));
                    local.is_kept &= sum.is_some() || only_reads(body, inst);
                    self.varying.extend(sum.map(|sum| (sum, index)));
                }
                local.is_kept &= !is_late;
                local.users.extend(is_call.then_some(inst));
                local.is_copied |= matches!(found, Some(Use::Copy { .. }));
                local.is_read |= found.as_ref().is_some_and(Use::is_read);
            }
        }
        match &found {
            Some(Use::Copy { to: Side::Local(to), from: Side::Local(from), .. }) => {
                self.locals[to.local].partners.push(from.local);
                self.locals[from.local].partners.push(to.local);
            }
            Some(Use::End(local)) => self.locals[*local].ends.push(inst),
            _ => {}
        }
        self.uses.extend(found.map(|found| (inst, found)));
    }

    /// Gives up each local with a varying address that leads to anything but reads, since a number could regain it.
    fn follow_varying(&mut self, body: &Body) {
        let mut owners = FxHashMap::<Value, SmallVec<[usize; 1]>>::default();
        for &(address, local) in self.varying.iter().filter(|&&(_, local)| self.locals[local].is_kept) {
            owners.entry(address).or_default().push(local);
        }
        if owners.is_empty() {
            return;
        }
        let (func, graph) = (&body.func, Graph::new(&body.func));
        for inst in graph.order().iter().flat_map(|&block| func.layout.block_insts(block)) {
            let mut named: SmallVec<[usize; 1]> =
                func.dfg.inst_values(inst).filter_map(|it| owners.get(&it)).flatten().copied().collect();
            if let (&[local], Some(sum)) = (&named[..], sum(body, inst)) {
                owners.entry(sum).or_default().push(local);
                named.clear();
            }
            named.into_iter().for_each(|local| self.locals[local].is_kept &= only_reads(body, inst));
        }
    }

    /// Also gives the operands that the use accounts for.
    fn classify(&self, body: &Body, inst: Inst) -> Option<(Option<Use>, Values)> {
        let func = &body.func;
        let (found, explained) = match func.dfg.insts[inst] {
            InstructionData::Binary { opcode: Opcode::Iadd, args: [address, _] } => {
                let sum = func.dfg.first_result(inst);
                return with_constant(func, sum, Opcode::Iadd)
                    .and(self.local_of(body, sum))
                    .map(|_| (None, smallvec![address]));
            }
            InstructionData::Load { opcode: Opcode::Load, offset, arg, .. }
                if is_plain_load(func, inst) && offset == 0.into() =>
            {
                let ty = func.dfg.ctrl_typevar(inst);
                (Use::Load(self.span(body, arg, ty.bytes().into(), 1)?, ty), smallvec![arg])
            }
            InstructionData::Store { opcode: Opcode::Store, offset, args: [value, address], .. }
                if offset == 0.into() =>
            {
                let len = func.dfg.value_type(value).bytes().into();
                (Use::Store(self.span(body, address, len, 1)?, value), smallvec![address])
            }
            _ => self.classify_operation(body, inst)?,
        };
        Some((Some(found), explained))
    }

    fn classify_operation(&self, body: &Body, inst: Inst) -> Option<(Use, Values)> {
        let number = |value| constant(&body.func, value);
        let pointed = |pointer, len, align| self.pointed(body, pointer, len, align);
        if let Some((at, size)) = body.settled(inst) {
            return Some((Use::Settle(pointed(at, number(size)?, 1)?), at.words()[..].into()));
        }
        let (found, pointer) = match body.operation(inst)? {
            Operation::Access { access, at, stored } => {
                let align = if access.kind.is_pointer() { access.align.max(8) } else { access.align };
                (Use::Check(pointed(at, access.size.into(), align.into())?, access, stored), at)
            }
            Operation::Step { step, base, index, result } => {
                let (start, end, index) =
                    (pointed(base, 0, 1)?, self.span(body, result, 0, 1)?, number(index)?);
                let is_small = (index as i64).unsigned_abs() <= LARGEST && (step.signed || index <= LARGEST);
                let explained = smallvec![base.address, base.authority, result];
                return (start.local == end.local && is_small).then_some((Use::Step(start.local), explained));
            }
            Operation::Alloca { .. } | Operation::Home { .. } => {
                let local = *self.addresses.get(&body.func.dfg.first_result(inst))?;
                return Some((Use::Create(local), Values::new()));
            }
            Operation::LifetimeEnd { local, .. } => {
                let is_own = |span: &Span| {
                    span.bytes.start == 0 && frames(body, inst).next() == Some(self.locals[span.local].frame)
                };
                (Use::End(pointed(local, 0, 1).filter(is_own)?.local), local)
            }
            Operation::StoreUnset { condition, at, size, states } => {
                (Use::StoreUnset { span: pointed(at, number(size)?, 1)?, condition, states }, at)
            }
            Operation::Uninit { at, size, align } => {
                (Use::Uninit(pointed(at, number(size)?, number(align)?)?), at)
            }
            Operation::Memset { to, byte, len, align } => {
                (Use::Fill(pointed(to, number(len)?, number(align)?)?, byte), to)
            }
            Operation::Copy { to, from, len, aligns } => {
                return self.copy(body, [to, from], number(len)?, aligns);
            }
            Operation::Compare { .. } | Operation::TestRange { .. } => return None,
            Operation::Flags { .. } | Operation::TestLoad { .. } | Operation::TestApart { .. } => {
                return None;
            }
            Operation::Fill { .. } | Operation::Pack { .. } | Operation::Unpack { .. } => return None,
            Operation::Expose { .. } | Operation::Recover { .. } => return None,
            Operation::Resolve { .. } | Operation::UseUnset { .. } => return None,
            Operation::Pin { .. } | Operation::Regain { .. } | Operation::Reveal { .. } => return None,
            Operation::When { .. } | Operation::FrameMark {} | Operation::Fence { .. } => return None,
            Operation::LeaveFrame { .. } | Operation::ThreadLocal { .. } | Operation::Prefetch { .. } => {
                return None;
            }
        };
        Some((found, pointer.words()[..].into()))
    }

    fn copy(
        &self,
        body: &Body,
        pointers: [Pointer; 2],
        len: u64,
        aligns: Option<Value>,
    ) -> Option<(Use, Values)> {
        let (may_overlap, aligns) = (aligns.is_none(), copy_alignments(&body.func, aligns)?);
        let len = Some(len).filter(|&len| len != 0 && len <= 8 * RegisterCopy::WORDS as u64)?;
        let [to, from] =
            [0, 1].map(|side| match self.pointed(body, pointers[side], len, aligns[side].into()) {
                Some(span) => Some(Side::Local(span)),
                None => (self.copies == Copies::All).then_some(Side::Memory(pointers[side])),
            });
        let (to, from) = (to?, from?);
        let is_fine = match (&to, &from) {
            (Side::Local(to), Side::Local(from)) => {
                (may_overlap || to.local != from.local)
                    && (self.copies != Copies::WholeWords
                        || (to.bytes.start | from.bytes.start).is_multiple_of(8))
            }
            (Side::Memory(_), Side::Memory(_)) => false,
            _ => true,
        };
        let locals = [&to, &from].into_iter().zip(pointers).filter(|(side, _)| side.span().is_some());
        let explained = locals.flat_map(|(_, pointer)| pointer.words()).collect();
        is_fine.then_some((Use::Copy { to, from, pointers, len: len as u32, aligns }, explained))
    }

    /// Gives up the locals that are used least for their cost, until the others are within the budget. Tells whether it had to.
    pub fn keep_within(&mut self, budget: usize, costs: impl Iterator<Item = usize>) -> bool {
        let mut kept: Vec<_> = self.locals.iter_mut().zip(costs).filter(|(local, _)| local.is_kept).collect();
        kept.sort_by_key(|(local, cost)| cost * LARGEST as usize / local.users.len().max(1));
        let mut total = 0;
        for (local, cost) in kept {
            total += cost;
            local.is_kept = total <= budget;
        }
        self.give_up_partners();
        self.retain_kept_uses();
        total > budget
    }

    /// Gives up the locals whose copies could not be made.
    fn give_up_partners(&mut self) {
        // What is left of a pointer that is cut could be put together again, which registers would miss.
        let stores_pointer = |(_, it): &(_, Use)| {
            matches!(it, Use::Check(_, Access { kind: AccessKind::WritePointer, .. }, _))
        };
        if self.copies == Copies::WholeWords && self.uses.iter().any(stores_pointer) {
            for (_, found) in &self.uses {
                if let Use::Copy { to: Side::Local(to), len, .. } = found {
                    self.locals[to.local].is_kept &= len.is_multiple_of(8);
                }
            }
        }
        let mut work: Vec<usize> =
            (0..self.locals.len()).filter(|&local| !self.locals[local].is_kept).collect();
        while let Some(local) = work.pop().filter(|_| self.copies != Copies::All) {
            for partner in std::mem::take(&mut self.locals[local].partners) {
                work.extend(std::mem::replace(&mut self.locals[partner].is_kept, false).then_some(partner));
            }
        }
    }

    /// Keeps only what concerns locals in registers.
    fn retain_kept_uses(&mut self) {
        let locals = &self.locals;
        self.uses.retain_mut(|(_, found)| match found {
            Use::Copy { to, from, pointers, .. } => {
                for (side, pointer) in [&mut *to, &mut *from].into_iter().zip(pointers) {
                    if side.span().is_some_and(|span| !locals[span.local].is_kept) {
                        *side = Side::Memory(*pointer);
                    }
                }
                to.span().or(from.span()).is_some()
            }
            _ => found.local().is_some_and(|local| locals[local].is_kept),
        });
    }
}

fn sum(body: &Body, inst: Inst) -> Option<Value> {
    (body.func.dfg.insts[inst].opcode() == Opcode::Iadd).then(|| body.func.dfg.first_result(inst))
}

/// Whether it is a load, or the check of one.
fn only_reads(body: &Body, inst: Inst) -> bool {
    is_plain_load(&body.func, inst)
        || access(body, inst).is_some_and(|(it, _)| it.kind.intent() == Intent::Read)
}
