//! The table by which the runtime turns a return address into a site.

use cranelift_codegen::entity::SecondaryMap;
use ir::{Location, Op, Site, StorageId, Table, Terminator, VerifiedModule};
use runtime::trap::{Cause, Place, SiteRecord, TextRange};
use rustc_hash::FxHashMap;

use crate::clif::{Mark, MarkId, StaticFault};
use crate::compile::Code;
use crate::unit::Unit;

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
        location.origin.filter(|_| !module.c_extension).map(|origin| module.sources.origins[origin].number);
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
pub struct Sites {
    calls: Vec<[u32; 2]>,
    records: Vec<SiteRecord>,
    text: Vec<u8>,
    known_text: FxHashMap<Box<str>, TextRange>,
    /// The record of each storage item.
    pub storage: Table<StorageId, u32>,
}

/// A table's contents as one block, with the offsets of its parts.
pub struct Encoded {
    /// The calls, the records and the text, in this order.
    pub words: Vec<u32>,
    pub call_count: usize,
    pub records: usize,
    pub text: usize,
}

impl Sites {
    pub(super) fn new(unit: &Unit) -> Self {
        let storage = unit.module.storage.map(|_| 0);
        let mut sites = Sites {
            calls: Vec::new(),
            records: Vec::new(),
            text: Vec::new(),
            known_text: FxHashMap::default(),
            storage,
        };
        for (id, item) in unit.storage() {
            let record = sites.record(named_place(&unit.module, &item.name, item.location));
            sites.storage[id] = sites.push(record);
        }
        sites
    }

    /// Adds the calls of the function at `start`, which follows all those added before.
    pub(super) fn add_calls(&mut self, module: &VerifiedModule, start: u32, code: &Code) {
        let mut known = SecondaryMap::<MarkId, Option<u32>>::new();
        for &(offset, mark) in &code.calls {
            let chain = std::iter::successors(Some(mark), |&inner| code.marks[inner].inlined_at);
            let missing: Vec<MarkId> = chain.take_while(|&link| known[link].is_none()).collect();
            for &link in missing.iter().rev() {
                let caller = code.marks[link].inlined_at.and_then(|caller| known[caller]);
                let record = SiteRecord {
                    inlined_at: caller.map_or(0, |index| index + 1),
                    ..self.marked(module, code.marks[link])
                };
                known[link] = Some(self.push(record));
            }
            self.calls.extend(known[mark].map(|record| [start + offset, record]));
        }
    }

    fn push(&mut self, record: SiteRecord) -> u32 {
        self.records.push(record);
        self.records.len() as u32 - 1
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

    pub fn encode(&self) -> Encoded {
        let mut words: Vec<u32> = self.calls.concat();
        let records = 4 * words.len();
        words.extend(self.records.iter().flat_map(|record| record.words()));
        let text = 4 * words.len();
        words.extend(
            self.text
                .chunks(4)
                .map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))),
        );
        Encoded { words, call_count: self.calls.len(), records, text }
    }
}
