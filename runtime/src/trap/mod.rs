//! Why and where a program stopped, and how that is told.

mod catch;
mod death;
mod fault;
mod raise;
mod reason;
mod record;
mod report;
mod rows;
mod signals;
mod sites;

pub use death::end_process;
pub use fault::Fault;
pub(crate) use fault::Outcome;
pub use raise::treat_all_as_fatal;
pub(crate) use raise::{are_all_fatal, record_frames};
pub use reason::{Cause, Reason, Text};
pub use record::Record;
pub use report::{AllocationReport, MAX_CALLERS, Place, Report};
pub use rows::{ROWS_IN_GROUP, row_numbers};
pub(crate) use sites::any_registered;
pub(crate) use sites::with_place;
pub use sites::{CallRecord, FunctionSites, SiteRecord, SiteTable, TextRange, with_report};
