//! Reads and writes definitions as YAML.
//!
//! A scalar stays the text that was typed until a field asks for a number or a boolean. So `no`, `08`, `1.10` and
//! `12:30` are never turned into something else on their way to a name, a parameter or a header.
//!
//! `serde-saphyr` writes YAML, and its parser, `granit-parser`, scans it. The tree of nodes and its deserializer are
//! Onbeat's own, because the deserializer of `serde-saphyr` would lose these:
//!
//! - The typed text in fields that take several forms. It infers a type wherever serde buffers a value, so that `1.10`
//!   in `after` or `shard_params` becomes 1.1 and `no` becomes false.
//! - Every error in one pass. It stops at the first mistyped field, repeated key or stray tag, and leaves nothing to
//!   send to the server for the errors that only the server can see.

mod deserialize;
mod node;
mod parse;
#[cfg(test)]
mod tests;
mod variables;
mod write;

pub use node::{Content, Node};
pub use parse::parse;
pub use variables::Variables;
pub use write::write;
