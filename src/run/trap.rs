//! A fault of a running program, as data.

use std::fmt;
use std::ops::Deref;

use ir::{FunctionId, VerifiedModule};
use runtime::trap::{AllocationReport, Cause, Place, Reason, Report};

use crate::SourcePlace;

/// A fault that ended a call. The program stays usable, and keeps the effects that came before.
///
/// It dereferences to its [`TrapFacts`], so `trap.reason` works. It prints as the command line's report;
/// `{:#}` also reads the source file, if that is at hand, to show the line.
#[derive(Clone, PartialEq, Eq)]
pub struct Trap(Box<TrapFacts>);

/// All that is known of a [`Trap`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrapFacts {
    /// The kind of fault.
    pub cause: Cause,
    /// The fault in words, such as `division by zero`, or the text of a `trap` instruction.
    pub reason: String,
    /// The instruction, in the module as it was given.
    pub site: Site,
    /// The name of the function that holds it.
    pub function: String,
    /// Its place in the source, or else in the JSON or text that the module was read from.
    pub source: Option<SourcePlace>,
    /// The `N` of its source node `@nN`.
    pub origin: Option<u64>,
    /// The active calls, inlined ones too: innermost first, and at most 64.
    pub callers: Vec<Frame>,
    /// The allocation that a bad pointer belongs to.
    pub allocation: Option<Allocation>,
    /// How many instructions the interpreter had executed.
    pub steps: Option<u64>,
    /// Whether it is no fault of the program, but one of the interpreter's budgets that ran out.
    pub over_budget: bool,
    /// The numbers in the reason, if that is the cause's own wording.
    operands: Option<[u64; 2]>,
}

/// An instruction, by the numbers of text IR. It prints as `@f1 %b0 instruction 2 (%v1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The `N` of `@fN`.
    pub function: u32,
    /// The `N` of `%bN`.
    pub block: u32,
    /// The position in the block, from 0; the terminator comes last.
    pub index: u32,
    /// The `N` of its result `%vN`.
    pub result: Option<u32>,
}

/// An instruction with its function and source: an active call, or the maker of an allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The instruction.
    pub site: Site,
    /// The name of its function, or of the storage item that an allocation is.
    pub function: String,
    /// Its place in the source.
    pub source: Option<SourcePlace>,
    /// The `N` of its source node `@nN`.
    pub origin: Option<u64>,
}

/// The allocation that a memory trap concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// Its size in bytes.
    pub size: u64,
    /// The offset that was tried.
    pub offset: i64,
    /// Where it was allocated; `None` for memory that the host lent.
    pub made: Option<Frame>,
    /// Where it was freed, if it is a heap block that has ended.
    pub freed: Option<Frame>,
}

impl Trap {
    pub(super) fn new(report: Report, steps: Option<u64>) -> Self {
        let Reason { cause, operands, .. } = report.reason;
        let Frame { site, function, source, origin } = Frame::new(report.place);
        Trap(Box::new(TrapFacts {
            cause,
            reason: report.reason.words().to_string(),
            site,
            function,
            source,
            origin,
            callers: report.callers.iter().copied().map(Frame::new).collect(),
            allocation: (report.allocation).map(|AllocationReport { size, offset, made, freed }| {
                Allocation { size, offset, made: made.map(Frame::new), freed: freed.map(Frame::new) }
            }),
            steps,
            over_budget: false,
            operands: Some(operands),
        }))
    }

    fn worded(cause: Cause, reason: String, place: Place) -> Self {
        let plain = Reason { cause, operands: [0; 2], text: "" };
        let mut trap =
            Trap::new(Report { reason: plain, place, line: None, allocation: None, callers: &[] }, None);
        (trap.0.reason, trap.0.operands) = (reason, None);
        trap
    }

    pub(super) fn over_budget(cause: Cause, reason: String, place: Place) -> Self {
        let mut trap = Trap::worded(cause, reason, place);
        trap.0.over_budget = true;
        trap
    }

    /// A call that could not begin, placed at the function's first instruction.
    #[cold]
    pub(super) fn refusal(
        module: &VerifiedModule,
        function: FunctionId,
        cause: Cause,
        reason: impl fmt::Display,
    ) -> Self {
        Trap::worded(cause, reason.to_string(), Trap::start_of(module, function))
    }

    pub(super) fn start_of(module: &VerifiedModule, function: FunctionId) -> Place<'_> {
        let start = module.body(function).map(|body| ir::Site { function, block: body.entry, index: 0 });
        start.map(|site| backend::place(module, site)).unwrap_or_default()
    }
}

impl Frame {
    fn new(place: Place) -> Self {
        let Place { name, function, block, index, result, source, origin } = place;
        let source = source.map(|(file, line, column)| SourcePlace { file: file.into(), line, column });
        Frame { site: Site { function, block, index, result }, function: name.into(), source, origin }
    }

    fn place(&self) -> Place<'_> {
        self.site.place(&self.function, self.source.as_ref(), self.origin)
    }
}

impl Site {
    fn place<'a>(self, name: &'a str, source: Option<&'a SourcePlace>, origin: Option<u64>) -> Place<'a> {
        let Site { function, block, index, result } = self;
        let source = source.map(|place| (place.file.as_str(), place.line, place.column));
        Place { name, function, block, index, result, source, origin }
    }
}

impl Deref for Trap {
    type Target = TrapFacts;

    fn deref(&self) -> &TrapFacts {
        &self.0
    }
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.place("", None, None).write_site(out)
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let place = self.site.place(&self.function, self.source.as_ref(), self.origin);
        let Some(operands) = self.operands else {
            write!(out, "{} at {}\n  in ", self.reason, self.site)?;
            return place.write_source(out);
        };
        let line = self.source.as_ref().filter(|_| out.alternate()).and_then(SourcePlace::read_line);
        let allocation =
            self.allocation.as_ref().map(|Allocation { size, offset, made, freed }| AllocationReport {
                size: *size,
                offset: *offset,
                made: made.as_ref().map(Frame::place),
                freed: freed.as_ref().map(Frame::place),
            });
        let reason = Reason { cause: self.cause, operands, text: &self.reason };
        let callers: Vec<_> = self.callers.iter().map(Frame::place).collect();
        write!(out, "{}", Report { reason, place, line: line.as_deref(), allocation, callers: &callers })
    }
}

/// Prints the report, so that `unwrap` and a failing `main` are readable.
impl fmt::Debug for Trap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{self}")
    }
}

impl std::error::Error for Trap {}
