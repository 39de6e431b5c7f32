//! XXL-JOB's definitions, and what they are in Onbeat.

mod job;

pub use job::{JobFields, Translation, job_name, script_language};
