//! The table by which the runtime turns a return address into a site.

use std::ops::Range;

use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_codegen::gimli::leb128;
use ir::{Location, Op, Site, Storage, Terminator, VerifiedModule};
use runtime::trap::{CallRecord, Cause, Place, ROWS_IN_GROUP, SiteRecord, TextRange, row_numbers};
use rustc_hash::FxHashMap;

use crate::clif::{MarkId, StaticFault};
use crate::code::Code;

/// How reports name an instruction or terminator.
pub fn place(module: &VerifiedModule, site: Site) -> Place<'_> {
    let Some((declaration, function)) =
        module.declarations.get(site.function).zip(module.body(site.function))
    else {
        return Place::default();
    };
    let block = function.blocks.get(site.block);
    let result = block.and_then(|block| block.instructions.get(site.index as usize)?.result);
    Place {
        function: declaration.number,
        block: block.map_or(0, |block| block.number),
        index: site.index,
        result: result.map(|result| function.values[result].number),
        ..named_place(module, &declaration.name, module.location(site))
    }
}

fn named_place<'a>(module: &'a VerifiedModule, name: &'a str, location: Location) -> Place<'a> {
    // C's source nodes are numbered by us, and mean nothing to a user.
    let origin =
        location.origin.filter(|_| !module.is_c()).map(|origin| module.sources.origins[origin].number);
    let source =
        module.sources.resolve(location).map(|(file, position)| (file, position.line, position.column));
    Place { name, source, origin, ..Place::default() }
}

fn explicit_reason(module: &VerifiedModule, site: Site) -> Option<&str> {
    let block = &module.body(site.function)?.blocks[site.block];
    match (block.instructions.get(site.index as usize).map(|instruction| &instruction.op), &block.terminator)
    {
        (Some(Op::TrapIf(_, reason)), _) | (None, Some(Terminator::Trap(reason))) => Some(reason),
        _ => None,
    }
}

/// Rows as the runtime reads them.
#[derive(Default)]
struct Rows<Row> {
    groups: Vec<u8>,
    bytes: Vec<u8>,
    count: u32,
    previous: Row,
}

impl<const N: usize> Rows<[u32; N]> {
    /// Gives its index.
    fn push(&mut self, row: [u32; N]) -> u32 {
        let mut previous = std::mem::replace(&mut self.previous, row);
        if (self.count as usize).is_multiple_of(ROWS_IN_GROUP) {
            self.groups.extend((self.bytes.len() as u32).to_le_bytes());
            previous = [0; N];
        }
        for number in row_numbers(row, previous) {
            leb128::write::unsigned(&mut self.bytes, number.into()).expect("a vector takes every byte");
        }
        self.count += 1;
        self.count - 1
    }
}

/// The marks of a function's calls, each after those of the calls that it was inlined at. Only the former have an offset.
fn marks_in_use(code: &Code) -> Vec<(Option<u32>, MarkId)> {
    let (mut marks, mut seen) = (Vec::new(), EntitySet::new());
    for &(_, mark) in &code.calls {
        let callers = std::iter::successors(Some(mark), |&inner| code.marks[inner].inlined_at).skip(1);
        let start = marks.len();
        marks.extend(callers.take_while(|&caller| seen.insert(caller)).map(|caller| (None, caller)));
        marks[start..].reverse();
    }
    marks.extend(code.calls.iter().map(|&(offset, mark)| (Some(offset), mark)));
    marks
}

/// The parts of a [`runtime::trap::SiteTable`].
#[derive(Default)]
pub struct Sites {
    calls: Rows<CallRecord>,
    records: Rows<[u32; SiteRecord::WORDS]>,
    text: Vec<u8>,
    known_text: FxHashMap<Box<str>, TextRange>,
}

impl Sites {
    /// Also gives the indices of each function's calls.
    pub fn of(module: &VerifiedModule, functions: &[&Code]) -> (Self, Vec<Range<u32>>) {
        let marks: Vec<_> = functions.iter().map(|code| marks_in_use(code)).collect();
        let key = |code: &Code, mark: MarkId| (code.marks[mark].site, code.marks[mark].fault);
        // A site has one record, however often it was copied. In their order, each differs little from the last.
        let (mut sites, mut records) = (Sites::default(), FxHashMap::default());
        let all =
            functions.iter().zip(&marks).flat_map(|(code, marks)| marks.iter().map(|it| key(code, it.1)));
        let mut keys: Vec<_> = all.filter(|&key| records.insert(key, 0).is_none()).collect();
        keys.sort_by_key(|(site, _)| (site.function, site.block, site.index));
        for (site, fault) in keys {
            let record = sites.marked(module, site, fault);
            records.insert((site, fault), sites.records.push(record.words()));
        }
        let add_calls = |(code, marks): (&&Code, Vec<(Option<u32>, MarkId)>)| {
            let mut links = SecondaryMap::<MarkId, u32>::new();
            for (offset, mark) in marks {
                let caller = code.marks[mark].inlined_at.map_or(0, |caller| links[caller]);
                links[mark] = sites.calls.push([offset.unwrap_or(0), records[&key(code, mark)], caller]) + 1;
            }
            sites.calls.count - code.calls.len() as u32..sites.calls.count
        };
        let calls = functions.iter().zip(marks).map(add_calls).collect();
        (sites, calls)
    }

    /// Gives the index of its record.
    pub fn add_storage(&mut self, module: &VerifiedModule, item: &Storage) -> u32 {
        let record = self.record(named_place(module, &item.name, item.location));
        self.records.push(record.words())
    }

    fn marked(&mut self, module: &VerifiedModule, site: Site, fault: StaticFault) -> SiteRecord {
        let mut record = self.record(place(module, site));
        record.flags |= if module.c_extension { SiteRecord::IS_C } else { 0 };
        match fault {
            StaticFault::None => {}
            StaticFault::Cause(cause) => {
                record.flags |= (cause as u32) << SiteRecord::CAUSE_SHIFT;
                if cause == Cause::Explicit {
                    record.detail = self.intern(explicit_reason(module, site).unwrap_or_default());
                }
            }
            StaticFault::Unset { offset, size, local } => {
                let variable = self.record(place(module, local));
                record.flags |= (Cause::Uninitialized as u32) << SiteRecord::CAUSE_SHIFT;
                (record.detail, record.variable) = ([offset, size], self.records.push(variable.words()) + 1);
            }
        }
        record
    }

    fn record(&mut self, place: Place) -> SiteRecord {
        let ((file, line, column), origin) = (place.source.unwrap_or_default(), place.origin.unwrap_or(0));
        SiteRecord {
            name: self.intern(place.name),
            site: [place.index, place.block, place.function],
            result: place.result.unwrap_or(0),
            file: self.intern(file),
            position: [line, column],
            origin: [origin as u32, (origin >> 32) as u32],
            flags: place.result.map_or(0, |_| SiteRecord::HAS_RESULT)
                | place.origin.map_or(0, |_| SiteRecord::HAS_ORIGIN),
            ..SiteRecord::default()
        }
    }

    fn intern(&mut self, text: &str) -> TextRange {
        if let Some(known) = self.known_text.get(text) {
            return *known;
        }
        let range = [self.text.len() as u32, text.len() as u32];
        self.text.extend(text.bytes().chain([0]));
        self.known_text.insert(text.into(), range);
        range
    }

    /// The parts, and where each starts.
    pub fn encode(self) -> (Vec<u8>, [usize; 5]) {
        let parts = [self.calls.groups, self.records.groups, self.calls.bytes, self.records.bytes, self.text];
        (parts.concat(), std::array::from_fn(|at| parts[..at].iter().map(Vec::len).sum()))
    }
}
