//! The table by which the runtime turns a return address into a site.

use std::ops::Range;

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::gimli::leb128;
use ir::{Location, Op, Site, Storage, Terminator, VerifiedModule};
use runtime::trap::{Cause, Place, SiteRecord, TextRange};
use rustc_hash::FxHashMap;

use crate::clif::{Mark, MarkId, StaticFault};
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

/// The parts of a [`runtime::trap::SiteTable`].
#[derive(Default)]
pub struct Sites {
    calls: Vec<[u32; 2]>,
    records: Vec<u8>,
    /// The first record with each name, and its offset. Later ones build on it.
    bases: FxHashMap<TextRange, (u32, SiteRecord)>,
    text: Vec<u8>,
    known_text: FxHashMap<Box<str>, TextRange>,
}

impl Sites {
    /// Gives its index among the calls.
    pub fn add_storage(&mut self, module: &VerifiedModule, item: &Storage) -> u32 {
        let record = self.record(named_place(module, &item.name, item.location));
        let offset = self.push(record);
        self.calls.push([0, offset]);
        self.calls.len() as u32 - 1
    }

    /// Gives the indices of the function's calls.
    pub fn add_calls(&mut self, module: &VerifiedModule, code: &Code) -> Range<u64> {
        let first = self.calls.len() as u64;
        let mut known = SecondaryMap::<MarkId, Option<u32>>::new();
        for &(offset, mark) in &code.calls {
            let chain = std::iter::successors(Some(mark), |&inner| code.marks[inner].inlined_at);
            let missing: Vec<MarkId> = chain.take_while(|&link| known[link].is_none()).collect();
            for &link in missing.iter().rev() {
                let caller = code.marks[link].inlined_at.and_then(|caller| known[caller]);
                let record = SiteRecord {
                    inlined_at: caller.map_or(0, |offset| offset + 1),
                    ..self.marked(module, code.marks[link])
                };
                known[link] = Some(self.push(record));
            }
            self.calls.extend(known[mark].map(|record| [offset, record]));
        }
        first..self.calls.len() as u64
    }

    /// Gives its offset.
    fn push(&mut self, record: SiteRecord) -> u32 {
        let offset = self.records.len() as u32;
        let (first, base) = *self.bases.entry(record.name).or_insert((offset, record));
        for number in record.numbers((first != offset).then_some((offset - first, base))) {
            leb128::write::unsigned(&mut self.records, number.into()).expect("a vector takes every byte");
        }
        offset
    }

    fn marked(&mut self, module: &VerifiedModule, mark: Mark) -> SiteRecord {
        let mut record = self.record(place(module, mark.site));
        record.flags |= if module.c_extension { SiteRecord::IS_C } else { 0 };
        match mark.fault {
            StaticFault::None => {}
            StaticFault::Cause(cause) => {
                record.flags |= cause as u32;
                if cause == Cause::Explicit {
                    record.detail = self.intern(explicit_reason(module, mark.site).unwrap_or_default());
                }
            }
            StaticFault::Unset { offset, size, local } => {
                let variable = self.record(place(module, local));
                record.flags |= Cause::Uninitialized as u32;
                (record.detail, record.variable) = ([offset, size], self.push(variable) + 1);
            }
        }
        record
    }

    fn record(&mut self, place: Place) -> SiteRecord {
        let ((file, line, column), origin) = (place.source.unwrap_or_default(), place.origin.unwrap_or(0));
        SiteRecord {
            name: self.intern(place.name),
            site: [place.function, place.block, place.index],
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

    /// The calls, the records and the text, and where the last two start.
    pub fn encode(self) -> (Vec<u8>, [usize; 2]) {
        let mut bytes: Vec<u8> = self.calls.iter().flatten().flat_map(|word| word.to_le_bytes()).collect();
        let starts = [bytes.len(), bytes.len() + self.records.len()];
        bytes.extend(self.records.iter().chain(&self.text));
        (bytes, starts)
    }
}
