//! The stored form of each record: what a JSON column holds, and how other columns are read.
//!
//! A stored form is a type of its own, so no change to a REST reply changes what is stored. Most
//! forms mirror their record with serde's `remote` derive, which copies nothing and does not
//! compile until every field and variant is named. Ids, spans, times, zones, addresses, cron
//! expressions and keywords keep their own text forms. The files in `golden/` pin all of it.

mod access;
mod alarm;
mod calendar;
mod cluster;
mod column;
mod delivery;
pub(crate) mod executor;
mod form;
mod hold;
mod import;
mod job;
mod obstacle;
mod reason;
mod run;
#[cfg(test)]
pub(crate) mod tests;
mod work;

pub(crate) use access::SignIn;
pub(crate) use column::{Cause, Decoded, decode, encode, millis, parse_word, to_time};
pub use import::Mark;
pub(crate) use job::{JobFacts, SecretHeaders, WITHOUT_SCHEDULE, schedule_json};
pub(crate) use run::{decode_attempt, decode_run_facts, encode_attempt, encode_run_facts};
pub(crate) use work::{decode_item_attempts, decode_timer, encode_item_attempts, encode_timer};
