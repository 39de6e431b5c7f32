//! Alarms, the channels through which they are sent, and the silences that hold them back.

pub(crate) mod channels;
mod service;
mod silences;
mod view;

pub(crate) use channels::Channels;
pub(crate) use service::Alarms;
pub(crate) use silences::Silences;
pub use view::view_alarms;
