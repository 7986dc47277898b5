//! The line table.

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::gimli::write::{Address, FileId};
use ir::{BlockId, Function, Id, Location, Op, Position, Site, Terminator, VerifiedModule};
use rustc_hash::FxHashSet;

use super::writer::Writer;
use crate::clif::{Mark, MarkId};
use crate::code::Code;

#[derive(Clone, Copy)]
struct Row {
    file: FileId,
    position: Position,
    /// Whether stepping and breakpoints may stop here.
    is_statement: bool,
    /// A jump may land where this changes, and a debugger notices a new line only at the start of a row.
    within: Option<(Option<MarkId>, BlockId)>,
}

impl Row {
    fn continues(&self, last: &Row) -> bool {
        let key = |row: &Row| (row.file, row.position.line, row.is_statement, row.within);
        key(self) == key(last)
    }
}

impl Writer<'_> {
    /// Adds a function's rows. The first covers all that precedes its first statement.
    pub(super) fn lines(&mut self, start: Address, code: &Code, function: &Function) {
        let module = self.module;
        let sites = code.lines.iter().map(|(_, mark)| module.location(code.marks[*mark].site));
        let Some((file, position)) =
            [function.location].into_iter().chain(sites).find_map(|it| self.resolve(it))
        else {
            return;
        };
        let head = Row { file, position, is_statement: true, within: None };
        let prologue = prologue_len(function);
        let is_prologue = |id: MarkId| {
            let (mark, site) = (code.marks[id], code.marks[id].site);
            id.index() < code.entry_marks
                || mark.inlined_at.is_none() && site.block == function.entry && site.index < prologue
        };

        let mut rows = vec![(0, head)];
        let spans: Vec<_> = code.lines.iter().skip_while(|(_, id)| is_prologue(*id)).collect();
        for (index, (span, id)) in spans.iter().enumerate() {
            let mark = code.marks[*id];
            let last = rows[rows.len() - 1].1;
            let row = match self.resolve(module.location(mark.site)) {
                _ if is_prologue(*id) => Row { is_statement: false, ..head },
                Some((file, position)) => {
                    let is_statement = index == 0 || !is_implicit_jump(module, mark.site);
                    Row { file, position, is_statement, within: Some((mark.inlined_at, mark.site.block)) }
                }
                None => Row { is_statement: index == 0, ..last },
            };
            rows.extend((index == 0 || !row.continues(&last)).then_some((span.start, row)));
            // Code without a site, such as the moves on an edge, may be reached from any line.
            let next = spans.get(index + 1).map_or(code.body.end, |(next, _)| next.start);
            // Not so within one line of a block, where a row at a return address would stop a step.
            let place = |mark: Mark| {
                let line = self.resolve(module.location(mark.site)).map(|(file, at)| (file, at.line));
                (line, mark.inlined_at, mark.site.block)
            };
            let places = spans.get(index + 1).map(|(_, next)| [mark, code.marks[*next]].map(place));
            if span.end < next && row.is_statement && places.is_none_or(|[here, after]| here != after) {
                rows.push((span.end, Row { is_statement: false, ..row }));
            }
        }
        if spans.is_empty() {
            rows.push((code.body.start, head));
        }
        if code.body.end < code.end() {
            rows.push((code.body.end, Row { is_statement: false, ..head }));
        }
        self.sequence(start, code, rows);
    }

    /// Gives an entry for C a line without a statement, so that a step out of the body goes on to the caller.
    pub(super) fn entry_lines(&mut self, start: Address, code: &Code, function: &Function) {
        if let Some((file, position)) = self.resolve(function.location) {
            self.sequence(start, code, vec![(0, Row { file, position, is_statement: false, within: None })]);
        }
    }

    /// The second row ends the prologue.
    fn sequence(&mut self, start: Address, code: &Code, rows: Vec<(u32, Row)>) {
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(start));
        for (index, (offset, Row { file, position, is_statement, .. })) in rows.into_iter().enumerate() {
            let row = program.row();
            row.address_offset = offset.into();
            (row.file, row.line, row.column) = (file, position.line.into(), position.column.into());
            (row.is_statement, row.prologue_end) = (is_statement, index == 1);
            program.generate_row();
        }
        program.end_sequence(code.end().into());
    }
}

/// How many instructions at the entry only make slots and put the parameters there.
fn prologue_len(function: &Function) -> u32 {
    let instructions = &function.blocks[function.entry].instructions;
    let homes: FxHashSet<_> =
        function.variables.iter().filter(|it| it.is_parameter).map(|it| it.slot).collect();
    let mut unfilled = homes.len();
    let key = |location: Location| (location.position, location.origin);
    let mut declarations = FxHashSet::from_iter([key(function.location)]);
    let mut len = 0;
    for (count, instruction) in (1..).zip(instructions) {
        match instruction.op {
            Op::Alloca { .. } if instruction.result.is_some_and(|slot| homes.contains(&slot)) => {
                declarations.insert(key(instruction.location));
            }
            Op::Alloca { .. } => {}
            _ if unfilled == 0 || !declarations.contains(&key(instruction.location)) => break,
            Op::Store { .. } | Op::Memcpy { .. } => unfilled -= 1,
            _ => continue,
        }
        len = count;
    }
    len
}

/// Whether this is the jump that ends a branch or a loop's body. It bears the place of the statement that
/// it closes, which does not start again.
fn is_implicit_jump(module: &VerifiedModule, site: Site) -> bool {
    let Some(function) = module.body(site.function) else { return false };
    let block = &function.blocks[site.block];
    if (site.index as usize) < block.instructions.len()
        || !matches!(block.terminator, Some(Terminator::Br(_)))
    {
        return false;
    }
    let previous_block = || function.blocks.get(BlockId::from_raw(site.block.raw().checked_sub(1)?));
    let last = block.instructions.last().map(|last| last.location);
    let before = last.or_else(|| Some(previous_block()?.terminator_location));
    let line = |location| module.sources.resolve(location).map(|(_, position)| position.line);
    before.is_some_and(|before| line(block.terminator_location) <= line(before))
}
