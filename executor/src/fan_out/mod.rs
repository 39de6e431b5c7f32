//! A handler's part in a fan-out: the first task emits the items, and `then` reads their results.

mod emitter;
mod item;
mod results;

pub(crate) use self::emitter::{Emitter, refuse_secret};
pub use self::item::Item;
pub use self::results::{ItemCounts, Results};
