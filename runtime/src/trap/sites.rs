//! The tables that turn a return address into a site, and the registry of all loaded ones.
//!
//! A trap block is one call: its return address says where it is and, often, why it traps.

use core::cell::Cell;
use core::{ptr, slice, str};

use super::{AllocationReport, Cause, MAX_CALLERS, Place, Reason, Record, Report};
use crate::lock::Lock;

/// With the C extension, an address below this that has no authority is taken for a member of null.
const NULL_ZONE: u64 = 1 << 16;

/// A string in a table's text: its offset and length.
pub type TextRange = [u32; 2];

/// One site. Its fields are 32-bit words, of which a table holds only those that differ from an earlier record's.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SiteRecord {
    /// The function's or storage item's name.
    pub name: TextRange,
    /// The `N` of `@fN`, of `%bN`, and the position in the block.
    pub site: [u32; 3],
    /// The `N` of `%vN`, if [`Self::HAS_RESULT`].
    pub result: u32,
    /// The source file.
    pub file: TextRange,
    /// The line, 0 if unknown, and the column.
    pub position: [u32; 2],
    /// The low and high half of the source node's number, if [`Self::HAS_ORIGIN`].
    pub origin: [u32; 2],
    /// The flags, and in the low byte the [`Cause`] of a trap that the code raises here, if any.
    pub flags: u32,
    /// The reason of an explicit trap; else the offset tried and the size of a variable in registers.
    pub detail: [u32; 2],
    /// One more than the offset of the record of that variable's `alloca`; 0 for none.
    pub variable: u32,
    /// One more than the offset of the record of the call that was inlined here; 0 for none.
    pub inlined_at: u32,
}

impl SiteRecord {
    /// The instruction has a result.
    pub const HAS_RESULT: u32 = 1 << 8;
    /// The instruction is mapped to a source node.
    pub const HAS_ORIGIN: u32 = 1 << 9;
    /// The module has the C extension.
    pub const IS_C: u32 = 1 << 10;

    const WORDS: usize = size_of::<Self>() / 4;

    fn words(self) -> [u32; Self::WORDS] {
        // SAFETY: the record consists of 32-bit words.
        unsafe { core::mem::transmute(self) }
    }

    /// The numbers that stand for it, each to be written as LEB128: the distance back to the record that it builds
    /// on or 0, a bit for each word that differs from that, and the bits in which each does.
    pub fn numbers(self, base: Option<(u32, SiteRecord)>) -> impl Iterator<Item = u32> {
        let (distance, base) = base.unwrap_or_default();
        let changes: [u32; Self::WORDS] = core::array::from_fn(|at| self.words()[at] ^ base.words()[at]);
        let changed = changes.iter().rev().fold(0, |bits, &change| bits << 1 | u32::from(change != 0));
        [distance, changed].into_iter().chain(changes.into_iter().filter(|&change| change != 0))
    }

    /// The record whose [numbers](Self::numbers) start at an offset.
    fn decode(records: &[u8], offset: usize) -> Self {
        let mut bytes = records[offset..].iter();
        let mut next = || {
            let mut number = 0;
            for (shift, &byte) in (0..32).step_by(7).zip(&mut bytes) {
                number |= u32::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    break;
                }
            }
            number
        };
        let (distance, changed) = (next() as usize, next());
        let mut words =
            if distance == 0 { Self::default() } else { Self::decode(records, offset - distance) }.words();
        (0..Self::WORDS).filter(|at| changed >> at & 1 != 0).for_each(|at| words[at] ^= next());
        // SAFETY: any words are a record.
        unsafe { core::mem::transmute(words) }
    }
}

/// Where a function lies, and which calls of its table it makes.
#[repr(C)]
#[derive(Debug)]
pub struct FunctionSites {
    start: usize,
    calls: [usize; 2],
}

/// The sites of one image of code.
#[repr(C)]
#[derive(Debug)]
pub struct SiteTable {
    /// Ascending.
    functions: *const FunctionSites,
    function_count: usize,
    /// Pairs of a return address's offset in its function, ascending, and the offset of its record. Storage items
    /// have such a pair too.
    calls: *const [u32; 2],
    records: *const u8,
    /// The UTF-8 text that records refer to. It follows them, as they follow the pairs.
    text: *const u8,
    /// The neighbours in the registry; null at first.
    neighbours: [Cell<*const SiteTable>; 2],
}

const PREVIOUS: usize = 0;
const NEXT: usize = 1;

static REGISTRY: Lock<Cell<*const SiteTable>> = Lock::new(Cell::new(ptr::null()));

/// A table that the registry links to.
fn linked<'a>(link: &Cell<*const SiteTable>) -> Option<&'a SiteTable> {
    // SAFETY: links are followed only under the registry's lock, and a table leaves before it moves.
    unsafe { link.get().as_ref() }
}

pub fn any_registered() -> bool {
    REGISTRY.with(|first| linked(first).is_some())
}

impl SiteTable {
    /// Makes the table's sites known to reports.
    ///
    /// # Safety
    /// The table is as the compiler wrote it, and stays in place until [`Self::unregister`].
    pub unsafe fn register(&self) {
        REGISTRY.with(|first| {
            if let Some(next) = linked(first) {
                next.neighbours[PREVIOUS].set(self);
            }
            self.neighbours[NEXT].set(first.replace(self));
        })
    }

    /// Undoes [`Self::register`].
    ///
    /// # Safety
    /// The table is registered.
    pub unsafe fn unregister(&self) {
        REGISTRY.with(|first| {
            let [previous, next] = &self.neighbours;
            linked(previous).map_or(first, |table| &table.neighbours[NEXT]).set(next.get());
            if let Some(table) = linked(next) {
                table.neighbours[PREVIOUS].set(previous.get());
            }
        })
    }

    /// How a header names pair `index` as its site, where no call made it.
    pub fn site_of(&self, index: u32) -> u32 {
        self.calls.wrapping_add(index as usize) as usize as u32
    }

    fn record(&self, offset: u32) -> SiteRecord {
        // SAFETY: `register` was promised a whole table.
        let records =
            unsafe { slice::from_raw_parts(self.records, self.text as usize - self.records as usize) };
        SiteRecord::decode(records, offset as usize)
    }

    fn calls(&self) -> &[[u32; 2]] {
        // SAFETY: likewise.
        unsafe { slice::from_raw_parts(self.calls, (self.records as usize - self.calls as usize) / 8) }
    }

    fn functions(&self) -> &[FunctionSites] {
        // SAFETY: `register` was promised a whole table.
        unsafe { slice::from_raw_parts(self.functions, self.function_count) }
    }

    fn find(&self, address: usize) -> Option<SiteRecord> {
        let before = self.functions().partition_point(|function| function.start < address);
        let FunctionSites { start, calls: [first, end] } = *self.functions()[..before].last()?;
        let calls = &self.calls()[first..end];
        let offset = u32::try_from(address - start).ok()?;
        Some(self.record(calls[calls.binary_search_by_key(&offset, |call| call[0]).ok()?][1]))
    }

    /// The record behind a site that a header holds: the low half of a return address, or of a pair's address.
    fn find_site(&self, site: u32) -> Option<SiteRecord> {
        let offset = site.wrapping_sub(self.site_of(0)) as usize;
        let pair = self.calls().get(offset / 8).filter(|_| offset.is_multiple_of(8));
        let code = self.functions().first().map_or(0, |function| function.start);
        self.find(code + site.wrapping_sub(code as u32) as usize).or_else(|| Some(self.record(pair?[1])))
    }

    fn text(&self, [start, len]: TextRange) -> &str {
        // SAFETY: every range stems from this table, and covers one whole string.
        unsafe {
            str::from_utf8_unchecked(slice::from_raw_parts(self.text.add(start as usize), len as usize))
        }
    }

    fn place(&self, record: SiteRecord) -> Place<'_> {
        let SiteRecord {
            site: [function, block, index], position: [line, column], origin: [low, high], ..
        } = record;
        Place {
            name: self.text(record.name),
            function,
            block,
            index,
            result: (record.flags & SiteRecord::HAS_RESULT != 0).then_some(record.result),
            source: (line != 0).then(|| (self.text(record.file), line, column)),
            origin: (record.flags & SiteRecord::HAS_ORIGIN != 0)
                .then_some(u64::from(high) << 32 | u64::from(low)),
        }
    }

    fn follow(&self, link: u32) -> Option<SiteRecord> {
        Some(self.record(link.checked_sub(1)?))
    }
}

/// Calls `show` with the report of a trap. It holds the registry's lock, and so must run no program.
pub fn with_report<R>(trap: &Record, show: impl FnOnce(Report) -> R) -> R {
    REGISTRY.with(|first| report(first, trap, show))
}

/// Calls `show` with the place of a site that a header holds, if that is known.
pub(crate) fn with_place(site: u32, show: impl FnOnce(Place)) {
    REGISTRY.with(|first| place_of(first, site).map(show));
}

fn tables(first: &Cell<*const SiteTable>) -> impl Iterator<Item = &SiteTable> {
    core::iter::successors(linked(first), |table| linked(&table.neighbours[NEXT]))
}

fn place_of(first: &Cell<*const SiteTable>, site: u32) -> Option<Place<'_>> {
    tables(first).filter(|_| site != 0).find_map(|table| Some(table.place(table.find_site(site)?)))
}

/// The same as [`with_report`], for a process that ends after `show`.
pub(super) fn with_last_report<R>(trap: &Record, show: impl FnOnce(Report) -> R) -> R {
    report(REGISTRY.seize(), trap, show)
}

fn report<R>(first: &Cell<*const SiteTable>, trap: &Record, show: impl FnOnce(Report) -> R) -> R {
    let recent = Cell::new(None);
    let find = |address| {
        let found = recent
            .get()
            .into_iter()
            .chain(tables(first))
            .find_map(|table| Some((table, table.find(address)?)))?;
        recent.set(Some(found.0));
        Some(found)
    };
    let mut sites = trap.frames().iter().filter_map(|&address| find(address)).flat_map(|(table, record)| {
        core::iter::successors(Some(record), |inner| table.follow(inner.inlined_at))
            .map(move |at| (table, at))
    });
    // SAFETY: `raise_saying` was promised so.
    let text = unsafe { &*trap.text };
    let mut report = Report {
        reason: Reason { cause: trap.cause.unwrap_or(Cause::Explicit), operands: trap.operands, text },
        place: Place::default(),
        line: None,
        allocation: trap.allocation.map(|(history, offset)| AllocationReport {
            size: history.size as u64,
            offset,
            made: place_of(first, history.made),
            freed: place_of(first, history.freed),
        }),
        callers: &[],
    };
    if let Some((table, record)) = sites.next() {
        report.place = table.place(record);
        if trap.cause.is_none() {
            explain(&mut report, table, record);
        } else if trap.cause == Some(Cause::RawPointer)
            && record.flags & SiteRecord::IS_C != 0
            && trap.operands[0] < NULL_ZONE
        {
            report.reason.cause = Cause::NullPointer;
        }
    }
    if trap.cause == Some(Cause::RawPointer) {
        report.reason.operands = [0; 2];
    }
    let mut callers = [Place::default(); MAX_CALLERS];
    let count =
        callers.iter_mut().zip(sites).map(|(slot, (table, record))| *slot = table.place(record)).count();
    show(Report { callers: &callers[..count], ..report })
}

/// Fills in the reason of a trap that generated code raised by itself.
fn explain<'a>(report: &mut Report<'a>, table: &'a SiteTable, record: SiteRecord) {
    if record.flags as u8 != 0 {
        // SAFETY: the compiler wrote a `Cause` into the low byte.
        report.reason.cause = unsafe { core::mem::transmute::<u8, Cause>(record.flags as u8) };
    }
    if report.reason.cause == Cause::Explicit {
        report.reason.text = table.text(record.detail);
    } else if let Some(variable) = table.follow(record.variable) {
        let [offset, size] = record.detail.map(u64::from);
        let offset = offset + report.reason.operands[0];
        report.reason.operands[0] = offset;
        report.allocation = Some(AllocationReport {
            size,
            offset: offset as i64,
            made: Some(table.place(variable)),
            freed: None,
        });
    }
}
