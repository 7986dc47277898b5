//! Why and where a program stopped, and how that is told.

mod death;
mod fault;
mod reason;
mod report;
mod signals;
mod sites;

use death::die;
pub use death::{end_process, treat_all_as_fatal};
pub use fault::Record;
pub(crate) use fault::{Fault, Outcome, record_frames};
pub use reason::{Cause, Reason};
pub use report::{AllocationReport, MAX_CALLERS, Place, Report, Text};
pub(crate) use sites::any_registered;
pub use sites::{FunctionSites, SiteRecord, SiteTable, TextRange, with_report};
