//! A world without a database, for the engine's tests.

mod backend;
mod keyed_work;
mod store;
mod stored_form;
mod work_table;

pub use backend::{MemoryBackend, World};
pub use keyed_work::TimerRead;
pub use store::{MemoryStore, Write, WriteError};
