//! Splits timers and items into lists that each fit in one request.

use std::{io, iter};

use onbeat_protocol::link::{Call, MAX_BATCH, MAX_REQUEST};
use serde::Serialize;

/// The fields of a `request` take less than this beside its `call`.
const ENVELOPE_BYTES: usize = 64;
/// A list leaves room for the envelope and for the call's other fields, of which a job's name is the longest.
const MAX_BATCH_BYTES: usize = MAX_REQUEST - (4 << 10);

/// The list of one call.
pub(crate) struct Batch<T> {
    pub entries: Vec<T>,
    bytes: usize,
}

impl<T> Batch<T> {
    pub fn empty() -> Self {
        Self {
            entries: Vec::new(),
            bytes: 0,
        }
    }

    pub fn has_room_for(&self, other: &Self) -> bool {
        self.has_room(other.entries.len(), other.bytes)
    }

    pub fn append(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.bytes += other.bytes;
    }

    /// An entry that is too large by itself gets a batch of its own, so that its call is refused.
    fn has_room(&self, entries: usize, bytes: usize) -> bool {
        self.entries.is_empty()
            || (self.entries.len() + entries <= MAX_BATCH && self.bytes + bytes <= MAX_BATCH_BYTES)
    }
}

/// Reads the entries only as batches are taken. No batch is empty, and an error takes the place of its whole batch.
pub(crate) fn batches<T: Serialize, E>(
    mut entries: impl Iterator<Item = Result<T, E>>,
) -> impl Iterator<Item = Result<Batch<T>, E>> {
    let mut left_over = None;
    let mut has_ended = false;
    iter::from_fn(move || {
        let mut batch = Batch::empty();
        while !has_ended {
            match left_over.take().map(Ok).or_else(|| entries.next()) {
                None => has_ended = true,
                Some(Err(error)) => return Some(Err(error)),
                Some(Ok(entry)) => {
                    let bytes = json_bytes(&entry) + ",".len();
                    if !batch.has_room(1, bytes) {
                        left_over = Some(entry);
                        break;
                    }
                    batch.entries.push(entry);
                    batch.bytes += bytes;
                }
            }
        }
        (!batch.entries.is_empty()).then_some(Ok(batch))
    })
}

/// A little more than the size of the `request` that carries this call.
pub(super) fn request_bytes(call: &Call) -> usize {
    json_bytes(call) + ENVELOPE_BYTES
}

fn json_bytes(value: &impl Serialize) -> usize {
    let mut counter = ByteCounter(0);
    // The counter never fails, and the protocol's types hold nothing that JSON cannot.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
