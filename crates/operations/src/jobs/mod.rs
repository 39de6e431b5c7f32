//! Jobs: their settings, their scripts and the links between them. Triggering a job is in `runs`.

mod bulk;
mod edit_queue;
mod grid;
mod job_edit;
pub(crate) mod links;
mod name_cache;
mod pairing;
pub(crate) mod placeholders;
pub(crate) mod revision;
pub(crate) mod rules;
mod service;
mod view;
mod waits;
mod write;

pub(crate) use name_cache::NameCache;
pub use service::Jobs;
pub(crate) use write::{JobWriter, NewJob, SaveOptions, WrittenJob};
