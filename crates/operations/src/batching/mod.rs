//! Lets requests that come at the same time share their work in the database.

mod batcher;
mod reader;

pub(crate) use batcher::Batcher;
pub use reader::BatchReader;

#[cfg(test)]
mod tests;
