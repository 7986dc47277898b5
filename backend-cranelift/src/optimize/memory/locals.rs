//! Keeps small locals in registers, once inlining has shown that their address does not escape. The
//! states of their bytes are tracked there too, and mostly fold away.
//!
//! Needs a simplified function, and leaves it to be simplified. Its work follows the number of uses.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Inst, InstBuilder, Type, Value};
use ir::Site;
use runtime::Routine;
use runtime::memory::state::{SEAL_TAG, UNSET, each};
use rustc_hash::FxHashSet;

use super::Copies;
use super::registers::{Cuts, Piece, Registers, Transfer, assemble};
use super::usage::{Side, Span, Usage, Use};
use crate::clif::analysis::inspect::{
    Values, constant, instructions, is_plain_load, is_speculable, may_call, most_parameters,
};
use crate::clif::analysis::lifetimes::frames;
use crate::clif::edit::ssa::{Ssa, Variable};
use crate::clif::edit::{Constants, replace_by};
use crate::clif::{
    Access, AccessKind, Body, Callee, Emitter, Mark, MarkId, OnUnset, Operation, Pointer, StaticFault,
    Symbol, Word,
};

/// How often cuts are passed along copies. Pieces that still differ are put together with shifts.
const ROUNDS: usize = 4;
/// Bounds the variables of one function, and so the parameters of any block.
const MOST_VARIABLES: usize = 1 << 14;

/// Tells whether it changed the body.
pub fn run(body: &mut Body, copies: Copies) -> bool {
    if body.tables.calls_setjmp || !may_call(body, Callee::starts_local) {
        return false;
    }
    let mut usage = Usage::of(body, copies);
    if usage.uses.is_empty() || most_parameters(&body.func) > MOST_VARIABLES {
        return false;
    }
    let mut ssa = Ssa::default();
    let mut cuts = cut(&usage, body);
    let costs: Vec<_> =
        usage.locals.iter().zip(&cuts).map(|(it, cuts)| Registers::most(cuts, it.size)).collect();
    if usage.keep_within(MOST_VARIABLES, costs.into_iter()) {
        cuts = cut(&usage, body);
    }
    let local = |(local, cuts): (&super::usage::Local, &Cuts)| Local {
        registers: Registers::new(&mut ssa, cuts, if local.is_kept { local.size } else { 0 }),
        size: local.size,
        is_mirrored: local.is_mirrored,
        site: body.mark_of(local.create).map(|mark| body.tables.marks[mark].site),
    };
    let locals: Vec<Local> = usage.locals.iter().zip(&cuts).map(local).collect();
    let (constants, is_c) = (Constants::default(), copies != Copies::WholeWords);
    let mut rewriter = Rewriter {
        emit: body.emitter(),
        ssa,
        constants,
        locals: &locals,
        cuts: &cuts,
        is_c,
        latest_read: None,
    };
    for (inst, found) in &usage.uses {
        rewriter.rewrite(*inst, found);
    }
    rewriter.ssa.finish(body).expect("the number of variables was bounded");
    drop_empty_frames(body);
    true
}

fn cut(usage: &Usage, body: &Body) -> Vec<Cuts> {
    let mut cuts = vec![Cuts::default(); usage.locals.len()];
    let (mut copies, mut sources) = (Vec::new(), vec![Vec::new(); cuts.len()]);
    for (_, found) in &usage.uses {
        match found {
            Use::Load(span, ty) => cuts[span.local].access(&span.bytes, *ty),
            Use::Store(span, value) => cuts[span.local].access(&span.bytes, body.func.dfg.value_type(*value)),
            Use::Check(span, access, _) => {
                cuts[span.local].cut(&span.bytes);
                cuts[span.local].holds_pointers |= access.kind == AccessKind::WritePointer;
                cuts[span.local].yields_pointers |= matches!(access.kind, AccessKind::ReadPointer(_));
            }
            Use::StoreUnset { span, .. } | Use::Uninit(span) | Use::Settle(span) | Use::Fill(span, _) => {
                cuts[span.local].cut(&span.bytes)
            }
            Use::Copy { to, from, .. } => {
                to.span().into_iter().chain(from.span()).for_each(|span| cuts[span.local].cut(&span.bytes));
                match (to.span(), from.span()) {
                    (Some(to), Some(from)) => {
                        copies.extend([(to, from), (from, to)]);
                        sources[to.local].push(from.local);
                    }
                    (None, Some(from)) => cuts[from.local].yields_pointers = true,
                    (Some(to), None) => cuts[to.local].holds_pointers = true,
                    (None, None) => {}
                }
            }
            Use::Create(_) | Use::Step(_) | Use::End(_) => {}
        }
    }
    let mut yielding: Vec<usize> = (0..cuts.len()).filter(|&local| cuts[local].yields_pointers).collect();
    while let Some(local) = yielding.pop() {
        cuts[local].yields_pointers = true;
        yielding.append(&mut sources[local]);
    }
    for round in 0..ROUNDS {
        let mut adopt = |(to, from): &(&Span, &Span)| {
            let other = cuts[from.local].clone();
            cuts[to.local].adopt(to.bytes.start, &other, &from.bytes)
        };
        if copies.iter().chain(copies.iter().rev()).filter(|copy| adopt(copy)).count() == 0 {
            break;
        } else if round + 1 == ROUNDS {
            // Unlike a cut, a pointer must not be missed.
            copies.iter().for_each(|(to, _)| cuts[to.local].holds_pointers = true);
        }
    }
    cuts
}

/// Removes the end of each call, inlined or not, that has no locals left.
fn drop_empty_frames(changed: &mut Body) {
    let body = &*changed;
    let calls = |routine| {
        instructions(&body.func).filter(move |&inst| body.callee_of(inst) == Some(&Callee::Routine(routine)))
    };
    let frame = |inst| frames(body, inst).next().flatten();
    let used: FxHashSet<Option<MarkId>> = calls(Routine::Alloca).map(frame).collect();
    let empty: Vec<Inst> = calls(Routine::LeaveFrame).filter(|&inst| !used.contains(&frame(inst))).collect();
    empty.into_iter().for_each(|inst| changed.func.layout.remove_inst(inst));
}

struct Local {
    registers: Registers,
    size: u32,
    is_mirrored: bool,
    site: Option<Site>,
}

struct Rewriter<'a, 'b> {
    emit: Emitter<'b>,
    ssa: Ssa,
    /// Shared, so that a variable which only ever gets one constant is seen to have it.
    constants: Constants,
    locals: &'a [Local],
    cuts: &'a [Cuts],
    is_c: bool,
    /// The latest copy from memory: its check, where it went, and where it came from.
    latest_read: Option<(Inst, Span, Pointer)>,
}

impl<'a> Rewriter<'a, '_> {
    fn registers(&self, span: &Span) -> &'a Registers {
        &self.locals[span.local].registers
    }

    fn get(&mut self, variable: Variable) -> Value {
        let block = self.emit.current_block().expect("the emitter stands in a block");
        self.ssa.read(self.emit.func, block, variable)
    }

    fn set(&mut self, variable: Variable, value: Value) {
        self.ssa.write(self.emit.current_block().expect("the emitter stands in a block"), variable, value);
    }

    fn rewrite(&mut self, inst: Inst, found: &Use) {
        let location = self.emit.func.srcloc(inst);
        self.emit.goto_inst(inst);
        self.emit.set_srcloc(location);
        let mut results = Values::new();
        // Any other use may change the local.
        self.latest_read.take_if(|_| !matches!(found, Use::Copy { to: Side::Memory(_), .. }));
        match *found {
            Use::Create(local) => {
                self.unset(&Span { local, bytes: 0..self.locals[local].size });
                // Only sums that nothing uses any more refer to these.
                results.extend([self.emit.word(0); 2]);
            }
            Use::Step(_) | Use::End(_) => {}
            Use::Check(ref span, access, stored) => {
                results = self.check(span, access, stored, MarkId::of(location))
            }
            Use::Load(ref span, ty) => results.push(self.value(span, ty)),
            Use::Store(ref span, value) => self.set_value(span, value),
            Use::StoreUnset { ref span, condition, states } => self.change_states(span, |emit, at, old| {
                let new = assemble(emit, [(0, states)], at, emit.type_of(old));
                // Without the condition, the new ones are zeros too.
                if constant(emit.func, old) == Some(0) { new } else { emit.ins().select(condition, new, old) }
            }),
            Use::Uninit(ref span) => self.unset(span),
            Use::Settle(ref span) => self.settle(span),
            Use::Fill(ref span, byte) => {
                let byte = self.emit.bits_of(byte, 0xff);
                let word = self.emit.ins().imul_imm_u(byte, each(1) as i64);
                self.set_pieces(span, |emit, _, ty| assemble(emit, [(0, word)], 0, ty));
                self.set_states(span, 0);
            }
            Use::Copy { ref to, ref from, len, aligns, .. } => self.copy(to, from, len, aligns),
        }
        if found.is_read() || !found.local().is_some_and(|local| self.locals[local].is_mirrored) {
            replace_by(self.emit.func, inst, &results);
        }
    }

    /// What one variable of each piece holds, by offset.
    fn parts(&mut self, span: &Span, variable: fn(Piece<Variable>) -> Variable) -> Vec<(u32, Value)> {
        self.registers(span)
            .pieces_in(&span.bytes)
            .map(|piece| (piece.at, self.get(variable(piece))))
            .collect()
    }

    fn value(&mut self, span: &Span, ty: Type) -> Value {
        let parts = self.parts(span, |piece| piece.value);
        assemble(&mut self.emit, parts, span.bytes.start, ty)
    }

    /// The states of each eight bytes.
    fn states(&mut self, span: &Span) -> Values {
        let parts = self.parts(span, |piece| piece.state);
        span.bytes
            .clone()
            .step_by(8)
            .map(|at| assemble(&mut self.emit, parts.iter().copied(), at, I64))
            .collect()
    }

    fn set_value(&mut self, span: &Span, value: Value) {
        self.set_pieces(span, |emit, at, ty| assemble(emit, [(0, value)], at, ty));
    }

    /// `part` gives the value at an offset from the start of the span.
    fn set_pieces(&mut self, span: &Span, mut part: impl FnMut(&mut Emitter, u32, Type) -> Value) {
        for piece in self.registers(span).pieces_in(&span.bytes) {
            let value = part(&mut self.emit, piece.at - span.bytes.start, piece.ty);
            self.set(piece.value, value);
        }
    }

    /// Gives all the bytes one state, which `states` has in each of its own.
    fn set_states(&mut self, span: &Span, states: u64) {
        for piece in self.registers(span).pieces_in(&span.bytes) {
            let state = self.constants.get(self.emit.func, piece.ty.as_int(), states);
            self.set(piece.state, state);
        }
    }

    /// `change` takes an offset from the start of the span, and the states there.
    fn change_states(&mut self, span: &Span, mut change: impl FnMut(&mut Emitter, u32, Value) -> Value) {
        for piece in self.registers(span).pieces_in(&span.bytes) {
            let old = self.get(piece.state);
            let new = change(&mut self.emit, piece.at - span.bytes.start, old);
            self.set(piece.state, new);
        }
    }

    fn unset(&mut self, span: &Span) {
        self.set_pieces(span, |emit, _, ty| emit.constant(ty, 0));
        self.set_states(span, each(UNSET));
    }

    fn settle(&mut self, span: &Span) {
        self.change_states(span, |emit, _, old| emit.bits_of(old, !each(UNSET)));
    }

    fn check(
        &mut self,
        span: &Span,
        access: Access,
        stored: Option<Pointer>,
        mark: Option<MarkId>,
    ) -> Values {
        let authority = self.registers(span).authority_at(span.bytes.start);
        if access.kind.on_unset() == Some(OnUnset::Trap) {
            self.require_set(span, mark);
        }
        let mut results = Values::new();
        match (access.kind, stored.zip(authority)) {
            (AccessKind::WritePointer, Some((pointer, authority))) => {
                self.set_states(span, SEAL_TAG);
                self.set(authority, pointer.authority);
            }
            (AccessKind::Write | AccessKind::WritePointer, _) => self.set_states(span, 0),
            (AccessKind::Settle, _) => self.settle(span),
            (AccessKind::ReadPointer(_), _) => {
                let none = self.emit.symbol(Symbol::NoAuthority);
                let (bits, states) = (self.value(span, I64), self.states(span)[0]);
                let authority = authority.map_or(none, |variable| self.get(variable));
                results.extend([bits, self.authority_of(Word { bits, states, authority }, none)]);
            }
            (AccessKind::Read(_), _) => {}
        }
        stored.into_iter().for_each(|pointer| self.set_value(span, pointer.address));
        if access.kind.on_unset() == Some(OnUnset::Keep) {
            let states = self.states(span);
            results.extend(states.into_iter().map(|states| self.as_numbers(states)));
        }
        if let [_, authority, unset] = &mut results[..] {
            let none = self.emit.symbol(Symbol::NoAuthority);
            *authority = self.emit.ins().select(*unset, none, *authority);
        }
        results
    }

    fn authority_of(&mut self, word: Word, none: Value) -> Value {
        let emit = &mut self.emit;
        if self.is_c {
            return emit.perform(Operation::Recover { word })[0];
        }
        let is_pointer = emit.ins().icmp_imm_s(IntCC::Equal, word.states, SEAL_TAG as i64);
        emit.ins().select(is_pointer, word.authority, none)
    }

    fn require_set(&mut self, span: &Span, mark: Option<MarkId>) {
        let local = &self.locals[span.local];
        for piece in local.registers.pieces_in(&span.bytes) {
            let (state, emit) = (self.get(piece.state), &mut self.emit);
            if let Some((mark, site)) = mark.zip(local.site) {
                let fault = StaticFault::Unset { offset: piece.at, size: local.size, local: site };
                emit.mark(Mark { fault, ..emit.tables.marks[mark] });
            }
            let unset = emit.bits_of(state, each(UNSET));
            let unset = emit.resize(unset, I64, false);
            emit.require_set(unset);
        }
    }

    fn copy(&mut self, to: &Side, from: &Side, len: u32, aligns: [u32; 2]) {
        if let (Side::Local(span), &Side::Memory(to), 1) = (from, to, aligns[0])
            && let Some(from) = self.just_read(span)
        {
            let len = self.emit.word(len.into());
            self.emit.perform(Operation::Copy { to, from, len, aligns: None });
            return;
        }
        let transfer = match (from, to) {
            (Side::Local(span), _) => self.read_local(span),
            (Side::Memory(pointer), Side::Local(span)) => self.read_memory(*pointer, span, aligns[1]),
            (Side::Memory(_), Side::Memory(_)) => unreachable!("such a copy is no use of a local"),
        };
        match to {
            Side::Local(span) => self.write_local(span, &transfer),
            Side::Memory(pointer) => self.write_memory(*pointer, &transfer, len, aligns[0]),
        }
    }

    /// The memory that these bytes were copied from, if nothing has happened since. A copy by way of a local is a `memmove`.
    fn just_read(&mut self, span: &Span) -> Option<Pointer> {
        let (check, read, from) = self.latest_read.take()?;
        let func = &*self.emit.func;
        let mut earlier =
            std::iter::successors(self.emit.current_inst(), |&inst| func.layout.prev_inst(inst)).skip(1);
        let acts = |&inst: &Inst| !is_speculable(func.dfg.insts[inst].opcode()) && !is_plain_load(func, inst);
        (read.local == span.local && read.bytes == span.bytes && earlier.find(acts) == Some(check))
            .then_some(from)
    }

    /// The states of bytes that go on without the authority that they may have.
    fn as_numbers(&mut self, states: Value) -> Value {
        self.emit.bits_of(states, each(UNSET))
    }

    fn read_local(&mut self, span: &Span) -> Transfer {
        let (registers, start) = (self.registers(span), span.bytes.start);
        let whole = (0..span.bytes.len() as u32 / 8).map(|word| registers.authority_at(start + 8 * word));
        let mut transfer = Transfer {
            pieces: Vec::new(),
            authorities: whole.map(|held| held.map(|it| self.get(it))).collect(),
        };
        for piece in registers.pieces_in(&span.bytes) {
            let (at, value, mut state) = (piece.at - start, self.get(piece.value), self.get(piece.state));
            if !registers.authorities.is_empty() && transfer.authority_at(at).is_none() {
                state = self.as_numbers(state);
            }
            transfer.pieces.push(Piece { at, ty: piece.ty, value, state });
        }
        transfer
    }

    fn write_local(&mut self, span: &Span, transfer: &Transfer) {
        let (registers, start) = (self.registers(span), span.bytes.start);
        self.set_pieces(span, |emit, at, ty| transfer.value(emit, at, ty));
        for piece in registers.pieces_in(&span.bytes) {
            let at = piece.at - start;
            let mut state = transfer.state(&mut self.emit, at, piece.ty);
            match (registers.authority_at(start + at / 8 * 8), transfer.authority_at(at)) {
                (Some(variable), Some(authority)) => self.set(variable, authority),
                _ if transfer.authorities.iter().any(Option::is_some) => state = self.as_numbers(state),
                _ => {}
            }
            self.set(piece.state, state);
        }
    }

    fn read_memory(&mut self, from: Pointer, to: &Span, align: u32) -> Transfer {
        let (len, mut cuts) = (to.bytes.len() as u32, Cuts::default());
        cuts.adopt(0, &self.cuts[to.local], &to.bytes);
        let (keeps_pointers, emit) = (!self.registers(to).authorities.is_empty() && len >= 8, &mut self.emit);
        let planes = if keeps_pointers {
            emit.perform(Operation::Pack { len: len as u8, align, from })
        } else {
            let access = Access { kind: AccessKind::Read(OnUnset::Keep), size: len as u8, align, is_c: true };
            emit.perform(Operation::Access { access, at: from, stored: None })
        };
        self.latest_read = emit
            .func
            .dfg
            .value_def(planes[0])
            .inst()
            .filter(|_| keeps_pointers)
            .map(|check| (check, to.clone(), from));
        let (states, authorities) = planes.split_at(len.div_ceil(8) as usize);
        let piece = |(at, ty): (u32, Type)| {
            let address = emit.offset(from.address, at.into());
            let state = assemble(emit, (0..).step_by(8).zip(states.iter().copied()), at, ty.as_int());
            Piece { at, ty, value: emit.load(ty, address, 0), state }
        };
        Transfer {
            pieces: cuts.pieces(len).map(piece).collect(),
            authorities: authorities.iter().take(len as usize / 8).copied().map(Some).collect(),
        }
    }

    fn write_memory(&mut self, to: Pointer, transfer: &Transfer, len: u32, align: u32) {
        let emit = &mut self.emit;
        let word = |at| Word {
            bits: transfer.value(emit, at, I64),
            states: transfer.state(emit, at, I64),
            authority: transfer.authority_at(at).unwrap_or_else(|| emit.word(0)),
        };
        let words = (0..len).step_by(8).map(word).collect();
        emit.perform(Operation::Unpack { len: len as u8, align, to, words });
        for piece in &transfer.pieces {
            let address = emit.offset(to.address, piece.at.into());
            emit.store(piece.value, address, 0);
        }
    }
}
