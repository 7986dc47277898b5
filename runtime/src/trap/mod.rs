//! Why and where a program stopped, and how that is told.

mod fault;
mod reason;
mod report;
mod sites;

pub use fault::Record;
pub(crate) use fault::{Fault, Outcome, record_frames};
pub use reason::{Cause, Reason};
pub use report::{AllocationReport, MAX_CALLERS, Place, Report, Text};
pub use sites::{SiteRecord, SiteTable, TextRange, with_report};
pub(crate) use sites::{any_registered, die};
