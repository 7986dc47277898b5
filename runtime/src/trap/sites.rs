//! The tables that turn a return address into a site, and the registry of all loaded ones.
//!
//! A trap block is one call: its return address says where it is and, often, why it traps.

use core::cell::Cell;
use core::{ptr, slice, str};

use super::rows::Rows;
use super::{AllocationReport, Cause, MAX_CALLERS, Place, Reason, Record, Report};
use crate::lock::Lock;

/// With the C extension, an address below this that has no authority is taken for a member of null.
const NULL_ZONE: u64 = 1 << 16;

/// A string in a table's text: its offset and length.
pub type TextRange = [u32; 2];

/// One call: the offset of its return address in its function, the index of its [`SiteRecord`], and one more than the
/// index of the call that was inlined here, or 0. Such a call has no offset.
pub type CallRecord = [u32; 3];

/// One site, as a row of words. The seven that change most often come first, so that one byte tells which do.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SiteRecord {
    /// The line, 0 if unknown, and the column.
    pub position: [u32; 2],
    /// The `N` of `%vN`, if [`Self::HAS_RESULT`].
    pub result: u32,
    /// The flags, and above them the [`Cause`] of a trap that the code raises here, if any.
    pub flags: u32,
    /// The position in the block, the `N` of `%bN`, and that of `@fN`.
    pub site: [u32; 3],
    /// The function's or storage item's name.
    pub name: TextRange,
    /// The source file.
    pub file: TextRange,
    /// The low and high half of the source node's number, if [`Self::HAS_ORIGIN`].
    pub origin: [u32; 2],
    /// The reason of an explicit trap; else the offset tried and the size of a variable in registers.
    pub detail: [u32; 2],
    /// One more than the index of the record of that variable's `alloca`; 0 for none.
    pub variable: u32,
}

impl SiteRecord {
    /// The instruction has a result.
    pub const HAS_RESULT: u32 = 1;
    /// The instruction is mapped to a source node.
    pub const HAS_ORIGIN: u32 = 2;
    /// The module has the C extension.
    pub const IS_C: u32 = 4;
    /// Where the cause starts among the flags.
    pub const CAUSE_SHIFT: u32 = 3;
    /// How many words it has.
    pub const WORDS: usize = size_of::<Self>() / 4;

    /// Its row.
    pub fn words(self) -> [u32; Self::WORDS] {
        // SAFETY: the record consists of 32-bit words.
        unsafe { core::mem::transmute(self) }
    }
}

/// Where a function lies, and which calls of its table it makes. Their offsets ascend.
#[repr(C)]
#[derive(Debug)]
pub struct FunctionSites {
    start: usize,
    calls: [u32; 2],
}

/// The sites of one image of code.
#[repr(C)]
#[derive(Debug)]
pub struct SiteTable {
    /// Ascending.
    functions: *const FunctionSites,
    function_count: usize,
    /// Where each part starts, and so the one before it ends: the groups of the calls and of the records, the bytes of
    /// those, and the UTF-8 text that records refer to.
    parts: [*const u8; 5],
    /// The neighbours in the registry; null at first.
    neighbours: [Cell<*const SiteTable>; 2],
}

const CALLS: usize = 0;
const RECORDS: usize = 1;
const GROUPS_TO_BYTES: usize = 2;
const TEXT: usize = 4;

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

    /// How a header names record `index` as its site, where no call made it. Each record takes a byte at least, so
    /// this is the low half of an address that only this table has.
    pub fn site_of(&self, index: u32) -> u32 {
        (self.parts[RECORDS + GROUPS_TO_BYTES] as usize as u32).wrapping_add(index)
    }

    fn rows<const N: usize>(&self, groups: usize) -> Rows<'_, N> {
        let (bytes, len) =
            (groups + GROUPS_TO_BYTES, |at: usize| self.parts[at + 1].addr() - self.parts[at].addr());
        // SAFETY: `register` was promised a whole table.
        unsafe {
            Rows {
                groups: slice::from_raw_parts(self.parts[groups].cast(), len(groups) / 4),
                bytes: slice::from_raw_parts(self.parts[bytes], len(bytes)),
            }
        }
    }

    fn record(&self, index: u32) -> Option<SiteRecord> {
        let words: [u32; SiteRecord::WORDS] = self.rows(RECORDS).get(index as usize)?;
        // SAFETY: any words are a record.
        Some(unsafe { core::mem::transmute::<[u32; SiteRecord::WORDS], SiteRecord>(words) })
    }

    fn functions(&self) -> &[FunctionSites] {
        // SAFETY: `register` was promised a whole table.
        unsafe { slice::from_raw_parts(self.functions, self.function_count) }
    }

    fn find(&self, address: usize) -> Option<CallRecord> {
        let before = self.functions().partition_point(|function| function.start < address);
        let FunctionSites { start, calls } = *self.functions()[..before].last()?;
        self.rows(CALLS).find(calls.map(|it| it as usize), u32::try_from(address - start).ok()?)
    }

    /// The record behind a site that a header holds: the low half of a return address, or one from [`Self::site_of`].
    fn find_site(&self, site: u32) -> Option<SiteRecord> {
        let code = self.functions().first().map_or(0, |function| function.start);
        let call = self.find(code + site.wrapping_sub(code as u32) as usize);
        self.record(call.map_or(site.wrapping_sub(self.site_of(0)), |[_, record, _]| record))
    }

    fn text(&self, [start, len]: TextRange) -> &str {
        // SAFETY: every range stems from this table, and covers one whole string.
        unsafe {
            str::from_utf8_unchecked(slice::from_raw_parts(
                self.parts[TEXT].add(start as usize),
                len as usize,
            ))
        }
    }

    fn place(&self, record: SiteRecord) -> Place<'_> {
        let SiteRecord {
            site: [index, block, function], position: [line, column], origin: [low, high], ..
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

    /// The site of a call, and of those that it was inlined at.
    fn chain(&self, call: CallRecord) -> impl Iterator<Item = SiteRecord> {
        let outer =
            |&[.., inlined_at]: &CallRecord| self.rows(CALLS).get(inlined_at.checked_sub(1)? as usize);
        core::iter::successors(Some(call), outer).filter_map(|[_, record, _]| self.record(record))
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
    let calls = trap.frames().iter().filter_map(|&address| find(address));
    let mut sites = calls.flat_map(|(table, call)| table.chain(call).map(move |record| (table, record)));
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
    if let cause @ 1.. = (record.flags >> SiteRecord::CAUSE_SHIFT) as u8 {
        // SAFETY: the compiler wrote a `Cause` there.
        report.reason.cause = unsafe { core::mem::transmute::<u8, Cause>(cause) };
    }
    if report.reason.cause == Cause::Explicit {
        report.reason.text = table.text(record.detail);
    } else if let Some(variable) = record.variable.checked_sub(1).and_then(|index| table.record(index)) {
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
