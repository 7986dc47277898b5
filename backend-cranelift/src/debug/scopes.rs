//! The parts of a function that lie inside each other: inlined calls, and the scopes of variables.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_codegen::entity::SecondaryMap;
use ir::{Function, FunctionId, Id, Instruction, Op, Site, Table, ValueId};
use rustc_hash::FxHashMap;

use crate::clif::MarkId;
use crate::code::Code;

/// A deeper part counts as the one around it, since those who write and read DWARF recurse.
const MAX_DEPTH: u32 = 64;

/// An index into [`Scopes::parts`].
pub(super) type PartId = usize;
pub(super) const WHOLE: PartId = 0;

pub(super) struct Part {
    pub parent: PartId,
    depth: u32,
    /// For inlined code, its function and the call.
    pub call: Option<(FunctionId, Site)>,
    /// Its code in the function, ascending.
    pub ranges: Vec<Range<u32>>,
}

pub(super) struct Scopes {
    /// Each comes after its parent.
    pub parts: Vec<Part>,
    /// The part in which each of the function's variables is declared.
    pub homes: Vec<PartId>,
}

impl Scopes {
    pub fn new(code: &Code, function: &Function) -> Self {
        let whole = Part { parent: WHOLE, depth: 0, call: None, ranges: Vec::new() };
        let mut tree = Scopes { parts: vec![whole], homes: vec![WHOLE; function.variables.len()] };
        let scopes = if code.variables.is_empty() { None } else { Some(tree.add_scopes(function)) };
        let (mut part_of, mut calls) = (SecondaryMap::<MarkId, PartId>::new(), FxHashMap::default());
        for (id, mark) in &code.marks {
            part_of[id] = match (mark.inlined_at, &scopes) {
                (Some(call), _) => *calls.entry(call).or_insert_with(|| {
                    tree.add(part_of[call], Some((mark.site.function, code.marks[call].site)))
                }),
                (None, Some(scopes)) => scopes[mark.site.block][mark.site.index as usize],
                (None, None) => WHOLE,
            };
        }
        let ends = code.lines.iter().skip(1).map(|(span, _)| span.start).chain([code.body.end]);
        for ((span, mark), end) in code.lines.iter().zip(ends) {
            tree.extend(part_of[*mark], span.start..end);
        }
        tree
    }

    fn add(&mut self, parent: PartId, call: Option<(FunctionId, Site)>) -> PartId {
        let depth = self.parts[parent].depth + 1;
        if depth > MAX_DEPTH {
            return parent;
        }
        self.parts.push(Part { parent, depth, call, ranges: Vec::new() });
        self.parts.len() - 1
    }

    fn extend(&mut self, mut id: PartId, code: Range<u32>) {
        while id != WHOLE {
            let part = &mut self.parts[id];
            match part.ranges.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => part.ranges.push(code.clone()),
            }
            id = part.parent;
        }
    }

    /// Gives the part of each instruction and terminator.
    fn add_scopes(&mut self, function: &Function) -> Table<ir::BlockId, Vec<PartId>> {
        let variables = function.variables.iter().enumerate();
        let mut scoped: Vec<_> =
            variables.filter_map(|(index, it)| Some((it.scope.clone()?, index))).collect();
        scoped.sort_by_key(|(scope, _)| (scope.start, Reverse(scope.end)));
        let mut scoped = scoped.into_iter().peekable();
        let mut open: Vec<(Range<ValueId>, PartId)> = Vec::new();
        let mut of_value = function.values.map(|_| WHOLE);
        for value in function.values.ids() {
            while open.pop_if(|(scope, _)| scope.end <= value).is_some() {}
            while let Some((scope, index)) = scoped.next_if(|(scope, _)| scope.start <= value) {
                self.homes[index] = match open.last() {
                    Some((same, part)) if *same == scope => *part,
                    outer => {
                        let part = self.add(outer.map_or(WHOLE, |(_, part)| *part), None);
                        open.extend((value.raw() < scope.end.raw()).then_some((scope, part)));
                        part
                    }
                };
            }
            of_value[value] = open.last().map_or(WHOLE, |(_, part)| *part);
        }

        // An `alloca` may have been moved to the entry; what has no result goes with its neighbour.
        let own =
            |it: &Instruction| Some(of_value[it.result.filter(|_| !matches!(it.op, Op::Alloca { .. }))?]);
        let mut current = WHOLE;
        function.blocks.map(|block| {
            current = block.instructions.iter().find_map(own).unwrap_or(current);
            let parts = block.instructions.iter().map(own).chain([None]).map(|part| {
                current = part.unwrap_or(current);
                current
            });
            parts.collect()
        })
    }
}
