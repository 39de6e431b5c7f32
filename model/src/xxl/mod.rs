//! XXL-JOB's definitions, and what they are in Onbeat.

mod import;
mod job;
mod report;

pub use import::{DayRow, GroupRow, Import, JobRow, LogRow, ScriptRow, UserRow, WEAK_TOKENS};
pub use job::{JobFields, Translation, job_name, one_line, script_language};
pub use report::{Note, Report, Started, Table, Tally};
