//! The tables that turn a return address into a site, and the registry of all loaded ones.
//!
//! A trap block is one call: its return address says where it is and, often, why it traps.

use core::cell::Cell;
use core::fmt::Write;
use core::{ptr, slice, str};

use super::{AllocationReport, Cause, MAX_CALLERS, Place, Reason, Record, Report};
use crate::libc::{self, Output};
use crate::lock::Lock;

/// The status with which a trap ends a process.
const TRAP_STATUS: i32 = 134;

/// A string in a table's text: its offset and length.
pub type TextRange = [u32; 2];

/// One site. Its fields are 32-bit words, so that the compiler can write it without padding.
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
    /// One more than the index of the record of that variable's `alloca`; 0 for none.
    pub variable: u32,
    /// One more than the index of the record of the call that was inlined here; 0 for none.
    pub inlined_at: u32,
}

impl SiteRecord {
    /// The instruction has a result.
    pub const HAS_RESULT: u32 = 1 << 8;
    /// The instruction is mapped to a source node.
    pub const HAS_ORIGIN: u32 = 1 << 9;

    /// The record's words, in the order of its layout.
    pub fn words(self) -> [u32; 17] {
        // SAFETY: the record consists of 32-bit words, and `transmute` checks their number.
        unsafe { core::mem::transmute(self) }
    }
}

/// The sites of one image of code.
#[repr(C)]
#[derive(Debug)]
pub struct SiteTable {
    /// The address that offsets count from.
    pub code: usize,
    /// Pairs of a return address's offset, ascending, and the index of its record.
    pub calls: *const [u32; 2],
    /// How many pairs there are.
    pub call_count: usize,
    /// The records.
    pub records: *const SiteRecord,
    /// The UTF-8 text that records refer to.
    pub text: *const u8,
    /// The neighbours in the registry; null at first.
    pub neighbours: [Cell<*const SiteTable>; 2],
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

    /// The address by which an allocation names record `index` as its site, where no call made it.
    pub fn address_of(&self, index: u32) -> usize {
        self.records.wrapping_add(index as usize) as usize | STATIC_SITE
    }

    fn record(&self, index: u32) -> &SiteRecord {
        // SAFETY: every index stems from this table.
        unsafe { &*self.records.add(index as usize) }
    }

    fn find(&self, address: usize) -> Option<&SiteRecord> {
        // SAFETY: `register` was promised a whole table.
        let calls = unsafe { slice::from_raw_parts(self.calls, self.call_count) };
        if address & STATIC_SITE != 0 {
            // The text follows the records.
            let offset = (address ^ STATIC_SITE).checked_sub(self.records as usize)?;
            let fits =
                offset < self.text as usize - self.records as usize && offset % size_of::<SiteRecord>() == 0;
            return fits.then(|| self.record((offset / size_of::<SiteRecord>()) as u32));
        }
        let offset = u32::try_from(address.checked_sub(self.code)?).ok()?;
        Some(self.record(calls[calls.binary_search_by_key(&offset, |call| call[0]).ok()?][1]))
    }

    fn text(&self, [start, len]: TextRange) -> &str {
        // SAFETY: every range stems from this table, and covers one whole string.
        unsafe {
            str::from_utf8_unchecked(slice::from_raw_parts(self.text.add(start as usize), len as usize))
        }
    }

    fn place(&self, record: &SiteRecord) -> Place<'_> {
        let SiteRecord {
            site: [function, block, index], position: [line, column], origin: [low, high], ..
        } = *record;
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

    fn follow(&self, link: u32) -> Option<&SiteRecord> {
        Some(self.record(link.checked_sub(1)?))
    }
}

/// Tells the address of a record from a return address.
const STATIC_SITE: usize = 1 << 63;

/// Calls `show` with the report of a trap. It holds the registry's lock, and so must run no program.
pub fn with_report<R>(trap: &Record, show: impl FnOnce(Report) -> R) -> R {
    REGISTRY.with(|first| {
        let recent = Cell::new(None);
        let find = |address| {
            let all = core::iter::successors(linked(first), |table| linked(&table.neighbours[NEXT]));
            let found =
                recent.get().into_iter().chain(all).find_map(|table| Some((table, table.find(address)?)))?;
            recent.set(Some(found.0));
            Some(found)
        };
        let mut sites =
            trap.frames().iter().filter_map(|&address| find(address)).flat_map(|(table, record)| {
                core::iter::successors(Some(record), |inner| table.follow(inner.inlined_at))
                    .map(move |at| (table, at))
            });
        let mut report = Report {
            reason: Reason {
                cause: trap.cause.unwrap_or(Cause::Explicit),
                operands: trap.operands,
                text: "",
            },
            place: Place::default(),
            line: None,
            allocation: trap.allocation.map(|(size, offset, site)| AllocationReport {
                size,
                offset,
                made: find(site).map(|(table, record)| table.place(record)),
            }),
            callers: &[],
        };
        if let Some((table, record)) = sites.next() {
            report.place = table.place(record);
            if trap.cause.is_none() {
                explain(&mut report, table, record);
            }
        }
        let mut callers = [Place::default(); MAX_CALLERS];
        let count =
            callers.iter_mut().zip(sites).map(|(slot, (table, record))| *slot = table.place(record)).count();
        show(Report { callers: &callers[..count], ..report })
    })
}

/// Fills in the reason of a trap that generated code raised by itself.
fn explain<'a>(report: &mut Report<'a>, table: &'a SiteTable, record: &SiteRecord) {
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
        report.allocation =
            Some(AllocationReport { size, offset: offset as i64, made: Some(table.place(variable)) });
    }
}

/// Flushes C's output, reports the trap and ends the process.
pub fn die(trap: &Record) -> ! {
    libc::flush_streams();
    with_report(trap, |report| {
        let line = report.place.source.and_then(|(file, line, _)| read_line(file, line));
        let _ = writeln!(Output(2), "{}", Report { line, ..report });
        libc::_exit(TRAP_STATUS)
    })
}

/// Reads one line of a source file. The process is about to end, so nothing is closed or freed.
fn read_line(file: &str, number: u32) -> Option<&'static str> {
    // A device or a pipe could block for ever.
    if file.starts_with("/dev/") || file.starts_with("/proc/") {
        return None;
    }
    let (mut line, mut capacity, mut len) = (ptr::null_mut(), 0, 0);
    // SAFETY: the compiler ends each string of a table with a NUL, and `getdelim` gives `len` bytes.
    let bytes = unsafe {
        let stream = libc::fopen(file.as_ptr().cast(), c"r".as_ptr());
        for _ in 0..number {
            len = usize::try_from(libc::__getdelim(&mut line, &mut capacity, b'\n'.into(), stream.as_mut()?))
                .ok()?;
        }
        slice::from_raw_parts(line, len)
    };
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .map(|text| text.trim_start_matches('\u{feff}'))
}
