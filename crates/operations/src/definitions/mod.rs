//! Jobs as code: groups, calendars and jobs as one document that is exported and applied.

mod apply;
mod channels;
mod enabled;
mod errors;
mod export;
mod hints;
mod order;
mod service;

pub(crate) use service::DefinitionFiles;
