//! Keeps small locals in registers, once inlining has shown that their address does not escape, and turns
//! small copies into loads and stores. Which bytes have a value is tracked there too, and mostly folds away.
//!
//! Needs a simplified function, and leaves it to be simplified. Its work follows the number of uses.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{Inst, InstBuilder, Type, Value};
use ir::Site;
use runtime::Routine;
use rustc_hash::FxHashSet;

use super::Copies;
use super::registers::{Cell, Cuts, Load, Piece, Registers, Variables, assemble, split_shadow};
use super::usage::{Side, Span, Usage, Use, frames};
use crate::clif::ssa::{Ssa, Variable};
use crate::clif::{
    Access, AccessKind, Body, Callee, Emitter, Intrinsic, Mark, MarkId, Pointer, StaticFault, Symbol,
};
use crate::optimize::analysis::inspect::{Values, instructions};
use crate::optimize::edit::replace_by;

/// Bounds the variables of one function, and so the parameters of any block.
const MOST_BYTES: u32 = 8192;
/// How often cuts are passed along copies. Pieces that still differ are put together with shifts.
const ROUNDS: usize = 4;

/// Tells whether it changed the body.
pub fn run(body: &mut Body, copies: Copies) -> bool {
    let concerns = |callee: &Callee| matches!(callee, Callee::Routine(Routine::Alloca | Routine::Memmove));
    if body.tables.calls_setjmp
        || !body.func.dfg.ext_funcs.keys().any(|reference| concerns(body.tables.callee(reference)))
    {
        return false;
    }
    let mut usage = Usage::of(body, copies);
    let bytes: u32 = usage.locals.iter().filter(|local| local.is_kept).map(|local| local.size).sum();
    let widest =
        body.func.layout.blocks().map(|block| body.func.dfg.num_block_params(block)).max().unwrap_or(0);
    usage.narrow(body, copies);
    let is_c = copies != Copies::WholeWords;
    if usage.uses.is_empty() || bytes > MOST_BYTES || widest > MOST_BYTES as usize {
        return false;
    }
    let mut ssa = Ssa::default();
    let cuts = cuts(&usage);
    let local = |(local, cuts): (&super::usage::Local, &Cuts)| Local {
        registers: Registers::new(&mut ssa, cuts, if local.is_kept { local.size } else { 0 }),
        size: local.size,
        site: body.mark_of(local.create).map(|mark| body.tables.marks[mark].site),
    };
    let locals: Vec<Local> = usage.locals.iter().zip(&cuts).map(local).collect();
    let mut rewriter = Rewriter {
        variables: Variables { emit: body.emitter(), ssa, constants: Default::default() },
        locals: &locals,
        cuts: &cuts,
        is_c,
    };
    for (inst, found) in &usage.uses {
        rewriter.rewrite(*inst, found);
    }
    let ssa = rewriter.variables.ssa;
    ssa.finish(body).expect("the number of variables was bounded");
    drop_empty_frames(body);
    true
}

fn cuts(usage: &Usage) -> Vec<Cuts> {
    let mut cuts = vec![Cuts::default(); usage.locals.len()];
    let mut copies = Vec::new();
    for (_, found) in &usage.uses {
        match found {
            Use::Load(span, ty) | Use::Store(span, ty) => {
                cuts[span.local].cut(&span.bytes);
                cuts[span.local].note(span.bytes.start, *ty);
            }
            Use::Check(span, access) => {
                cuts[span.local].cut(&span.bytes);
                cuts[span.local].holds_pointers |= access.kind == AccessKind::WritePointer;
            }
            Use::Uninit(span) | Use::Settle(span) | Use::Fill(span) => cuts[span.local].cut(&span.bytes),
            Use::Copy { to, from, .. } => {
                [to, from]
                    .into_iter()
                    .filter_map(Side::span)
                    .for_each(|span| cuts[span.local].cut(&span.bytes));
                match (to.span(), from.span()) {
                    (Some(to), Some(from)) => copies.extend([(to, from), (from, to)]),
                    (Some(to), None) => cuts[to.local].holds_pointers = true,
                    _ => {}
                }
            }
            Use::Create(_) | Use::Step => {}
        }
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
    site: Option<Site>,
}

struct Rewriter<'a, 'b> {
    variables: Variables<'b>,
    locals: &'a [Local],
    cuts: &'a [Cuts],
    is_c: bool,
}

impl<'a> Rewriter<'a, '_> {
    fn registers(&self, span: &Span) -> &'a Registers {
        &self.locals[span.local].registers
    }

    fn rewrite(&mut self, inst: Inst, found: &Use) {
        let emit = &mut self.variables.emit;
        let (operands, location) = (Values::from(emit.func.dfg.inst_args(inst)), emit.func.srcloc(inst));
        emit.goto_inst(inst);
        emit.set_srcloc(location);
        let mut results = Values::new();
        match found {
            Use::Create(local) => {
                let span = Span { local: *local, bytes: 0..self.locals[*local].size };
                self.set_state(&span, 0);
                self.variables.set_constant(self.registers(&span).taint, I64, 0);
                // Only sums that nothing uses any more refer to these.
                results.extend([self.variables.emit.word(0); 2]);
            }
            Use::Step => {}
            Use::Check(span, access) => {
                results.extend(self.check(span, *access, &operands, MarkId::of(location)))
            }
            Use::Load(span, ty) => results.push(self.value(span, *ty)),
            Use::Store(span, _) => {
                self.set_value(span, |emit, at, ty| assemble(emit, [(0, operands[0])].into_iter(), at, ty, 0))
            }
            Use::Uninit(span) => self.set_state(span, 0),
            Use::Settle(span) => self.settle(span),
            Use::Fill(span) => {
                let byte = self.variables.emit.ins().band_imm_u(operands[2], 0xff);
                let word = self.variables.emit.ins().imul_imm_u(byte, 0x0101_0101_0101_0101);
                self.set_value(span, |emit, _, ty| assemble(emit, [(0, word)].into_iter(), 0, ty, 0));
                self.set_state(span, u128::MAX);
            }
            Use::Copy { to, from, len, aligns } => self.copy(to, from, *len, *aligns),
        }
        replace_by(self.variables.emit.func, inst, &results);
    }

    fn value(&mut self, span: &Span, ty: Type) -> Value {
        let parts: Vec<_> = self
            .registers(span)
            .pieces_in(&span.bytes)
            .map(|piece| (piece.at, self.variables.get(piece.value)))
            .collect();
        assemble(&mut self.variables.emit, parts.into_iter(), span.bytes.start, ty, 0)
    }

    /// `part` gives the value at an offset from the start of the span.
    fn set_value(&mut self, span: &Span, mut part: impl FnMut(&mut Emitter, u32, Type) -> Value) {
        for piece in self.registers(span).pieces_in(&span.bytes) {
            let value = part(&mut self.variables.emit, piece.at - span.bytes.start, piece.ty);
            self.variables.set(piece.value, value);
        }
    }

    /// Makes all the bytes numbers, or all of them unset.
    fn set_state(&mut self, span: &Span, state: u128) {
        for piece in self.registers(span).pieces_in(&span.bytes) {
            self.variables.set_constant(piece.state, piece.ty.as_int(), state);
            self.variables.set_constant(piece.doubt, I8, (state == 0).into());
        }
        self.registers(span)
            .cells_in(&span.bytes)
            .for_each(|(_, cell)| self.variables.set_constant(cell.holds, I8, 0));
    }

    fn settle(&mut self, span: &Span) {
        for piece in self.registers(span).pieces_in(&span.bytes) {
            let (value, state) = (self.variables.get(piece.value), self.variables.get(piece.state));
            let emit = &mut self.variables.emit;
            let bits = emit.reinterpret(value, piece.ty.as_int());
            let kept = emit.ins().band(bits, state);
            let kept = emit.reinterpret(kept, piece.ty);
            self.variables.set(piece.value, kept);
            self.variables.set_constant(piece.state, piece.ty.as_int(), u128::MAX);
        }
    }

    fn cell(&mut self, cell: Cell<Variable>) -> Cell<Value> {
        Cell { holds: self.variables.get(cell.holds), authority: self.variables.get(cell.authority) }
    }

    /// Lets C regain a pointer whose bytes go on as numbers.
    fn reveal(&mut self, cell: Cell<Value>) {
        if self.is_c {
            self.variables.emit.intrinsic(Intrinsic::When(Routine::Reveal), &[cell.holds, cell.authority]);
        }
    }

    fn check(
        &mut self,
        span: &Span,
        access: Access,
        operands: &[Value],
        mark: Option<MarkId>,
    ) -> Option<Value> {
        let registers = self.registers(span);
        if matches!(access.kind, AccessKind::Write | AccessKind::WritePointer) {
            if span.bytes.start as usize % 8 >= runtime::memory::Pointer::ADDRESS_BYTES {
                for (_, cut) in registers.cells_in(&span.bytes).take(1) {
                    let cut = self.cell(cut);
                    self.reveal(cut);
                }
            }
            self.set_state(span, u128::MAX);
            for (_, cell) in
                registers.cells_in(&span.bytes).filter(|_| access.kind == AccessKind::WritePointer)
            {
                self.variables.set_constant(cell.holds, I8, 1);
                registers
                    .pieces_in(&span.bytes)
                    .for_each(|piece| self.variables.set_constant(piece.doubt, I8, 1));
                self.variables.set(cell.authority, operands[3]);
            }
            return None;
        }
        self.require_set(span, mark, access.kind == AccessKind::Read);
        if access.kind == AccessKind::Read {
            return None;
        }
        let cells: Vec<_> = registers.cells_in(&span.bytes).map(|(_, cell)| self.cell(cell)).collect();
        let holds = cells.first().map_or_else(|| self.variables.emit.constant(I8, 0), |cell| cell.holds);
        let otherwise = if self.is_c {
            let operands = [holds, self.value(span, I64), self.variables.get(registers.taint)];
            self.variables.emit.intrinsic(Intrinsic::Recover, &operands)[0]
        } else {
            self.variables.emit.symbol(Symbol::NoAuthority)
        };
        Some(
            cells
                .first()
                .map_or(otherwise, |cell| self.variables.emit.ins().select(holds, cell.authority, otherwise)),
        )
    }

    /// With `as_number`, also reveals a pointer that the bytes are a part of.
    fn require_set(&mut self, span: &Span, mark: Option<MarkId>, as_number: bool) {
        let local = &self.locals[span.local];
        for piece in local.registers.pieces_in(&span.bytes) {
            let (state, doubt) = (self.variables.get(piece.state), self.variables.get(piece.doubt));
            let cell = local
                .registers
                .cells
                .get(piece.at as usize / 8)
                .filter(|_| as_number && self.is_c)
                .map(|&cell| self.cell(cell));
            let emit = &mut self.variables.emit;
            if let Some((mark, site)) = mark.zip(local.site) {
                let fault = StaticFault::Unset { offset: piece.at, size: local.size, local: site };
                emit.mark(Mark { fault, ..emit.tables.marks[mark] });
            }
            let (bytes, none) =
                (assemble(emit, [(0, state)].into_iter(), 0, I64, 0xff), emit.symbol(Symbol::NoAuthority));
            let held = cell.map_or(none, |cell| emit.ins().select(cell.holds, cell.authority, none));
            let looks =
                if cell.is_some() { doubt } else { emit.ins().icmp_imm_s(IntCC::NotEqual, state, -1) };
            emit.intrinsic(Intrinsic::When(Routine::Inspect), &[looks, bytes, held]);
        }
    }

    fn copy(&mut self, to: &Side, from: &Side, len: u32, aligns: [u32; 2]) {
        let load = match from {
            Side::Local(span) => self.take(span),
            Side::Memory(pointer) => {
                let mut cuts = Cuts::default();
                to.span().inspect(|span| _ = cuts.adopt(0, &self.cuts[span.local], &span.bytes));
                self.fetch(*pointer, &cuts, len, aligns[1])
            }
        };
        match to {
            Side::Local(span) => self.put(span, &load),
            Side::Memory(pointer) => self.deposit(*pointer, from, &load, len, aligns[0]),
        }
    }

    fn take(&mut self, span: &Span) -> Load {
        let (registers, start) = (self.registers(span), span.bytes.start);
        let mut cells = vec![None; span.bytes.len() / 8];
        for (at, cell) in registers.cells_in(&span.bytes) {
            let cell = self.cell(cell);
            match cells.get_mut((at.wrapping_sub(start) / 8) as usize).filter(|_| start.is_multiple_of(8)) {
                Some(whole) => *whole = Some(cell),
                None => self.reveal(cell),
            }
        }
        let read = |piece: Piece<_>| Piece {
            at: piece.at - start,
            ty: piece.ty,
            value: self.variables.get(piece.value),
            state: self.variables.get(piece.state),
            doubt: self.variables.get(piece.doubt),
        };
        Load {
            pieces: registers.pieces_in(&span.bytes).map(read).collect(),
            cells,
            taint: self.variables.get(registers.taint),
        }
    }

    fn put(&mut self, span: &Span, load: &Load) {
        let (registers, start) = (self.registers(span), span.bytes.start);
        self.set_state(span, 0);
        self.set_value(span, |emit, at, ty| load.value(emit, at, ty));
        for piece in registers.pieces_in(&span.bytes) {
            let state = load.state(&mut self.variables.emit, piece.at - start, piece.ty);
            self.variables.set(piece.state, state);
            let doubt = load.doubt(&mut self.variables.emit, piece.at - start, piece.ty);
            self.variables.set(piece.doubt, doubt);
        }
        for (word, cell) in load.cells.iter().enumerate().filter_map(|(word, cell)| Some((word, (*cell)?))) {
            match registers.cells.get(start as usize / 8 + word).filter(|_| start.is_multiple_of(8)) {
                Some(own) => [(own.holds, cell.holds), (own.authority, cell.authority)]
                    .into_iter()
                    .for_each(|(to, value)| self.variables.set(to, value)),
                None => self.reveal(cell),
            }
        }
        let taint = self.variables.get(registers.taint);
        let taint = self.variables.emit.ins().bor(taint, load.taint);
        self.variables.set(registers.taint, taint);
    }

    fn fetch(&mut self, from: Pointer, cuts: &Cuts, len: u32, align: u32) -> Load {
        let emit = &mut self.variables.emit;
        let parcel = emit.intrinsic(Intrinsic::Pack { len: len as u8, align }, &from.words());
        let (states, cells): (Vec<_>, Vec<_>) =
            parcel[1..].iter().map(|&shadow| split_shadow(emit, shadow)).unzip();
        let piece = |(at, ty): (u32, Type)| {
            let address = emit.offset(from.address, at.into());
            let state = assemble(emit, (0..).step_by(8).zip(states.iter().copied()), at, ty.as_int(), 0);
            let shadow =
                assemble(emit, (0..).step_by(8).zip(parcel[1..].iter().copied()), at, ty.as_int(), 0);
            let doubt = emit.ins().icmp_imm_s(IntCC::NotEqual, shadow, -1);
            Piece { at, ty, value: emit.load(ty, address, 0), state, doubt }
        };
        Load {
            pieces: cuts.pieces(len).map(piece).collect(),
            cells: cells.into_iter().take(len as usize / 8).map(Some).collect(),
            taint: parcel[0],
        }
    }

    fn deposit(&mut self, to: Pointer, from: &Side, load: &Load, len: u32, align: u32) {
        let emit = &mut self.variables.emit;
        let mut operands = vec![to.address, to.authority, load.taint];
        let words = 0..len.div_ceil(8);
        operands.extend(words.clone().map(|word| load.shadow(emit, word as usize)));
        operands.extend(words.map(|word| load.value(emit, 8 * word, I64)));
        operands.extend(match from {
            Side::Memory(source) => source.words(),
            Side::Local(_) => [emit.word(0); 2],
        });
        emit.intrinsic(Intrinsic::Unpack { len: len as u8, align }, &operands);
        for piece in &load.pieces {
            let address = emit.offset(to.address, piece.at.into());
            emit.store(piece.value, address, 0);
        }
    }
}
