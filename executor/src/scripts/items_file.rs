//! The file `$ONBEAT_ITEMS`, in which a fan-out's first task lists its items, one in each line.

use std::path::Path;
use std::{io, mem};

use encoding_rs::Encoding;
use onbeat_protocol::link::{Diagnosis, Item, MAX_REQUEST};
use tokio::fs::{self, File};
use tokio::io::AsyncReadExt;

use super::encoded_masks;
use crate::fan_out::Emitter;
use crate::handler::Failure;
use crate::run::Run;
use crate::text::trim;

pub(super) const VARIABLE: &str = "ONBEAT_ITEMS";
pub(super) const NAME: &str = "items.txt";
const READ_BYTES: usize = 64 << 10;

/// Queues the file's items. An empty file is an empty list, and a missing one is no list.
pub(super) async fn emit(
    path: &Path,
    encoding: &'static Encoding,
    emitter: &Emitter,
    run: &Run,
) -> Result<(), Failure> {
    let cannot_read = |error: io::Error| format!("Cannot read ${VARIABLE}: {error}");
    match fs::metadata(path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            run.log(format_args!(
                "There is no list of items, because the file ${VARIABLE} was not created"
            ));
            return Ok(());
        }
        // Opening a pipe could wait for ever.
        Ok(metadata) if !metadata.is_file() => {
            return Err(format!("${VARIABLE} is not an ordinary file").into());
        }
        _ => {}
    }
    let mut file = File::open(path).await.map_err(cannot_read)?;
    // A byte-order mark overrides the encoding. Windows PowerShell writes files in UTF-16, with one.
    let mut decoder = encoding.new_decoder();
    let mut encoded_masks = encoded_masks::stream(run.log.masker(), encoding);
    let mut buffer = vec![0; READ_BYTES];
    let mut text = String::new();
    loop {
        let length = file.read(&mut buffer).await.map_err(cannot_read)?;
        let is_last = length == 0;
        if let Some(masks) = &mut encoded_masks {
            masks.push(&buffer[..length]);
            if is_last {
                masks.finish();
            }
            if masks.has_found() {
                return Err(Diagnosis::SecretInItem.into());
            }
        }
        text.reserve(decoder.max_utf8_buffer_length(length).unwrap_or(0));
        let (_, _, is_malformed) = decoder.decode_to_string(&buffer[..length], &mut text, is_last);
        if is_malformed {
            let name = decoder.encoding().name();
            return Err(format!(
                "${VARIABLE} is not in {name}, the encoding of this executor's scripts"
            )
            .into());
        }
        let end_of_lines = match text.rfind('\n') {
            _ if is_last => text.len(),
            Some(newline) => newline + 1,
            None if text.len() > MAX_REQUEST => {
                return Err(format!("A line of ${VARIABLE} is too long for an item").into());
            }
            None => continue,
        };
        let partial_line = text.split_off(end_of_lines);
        let items = items_in(&mem::replace(&mut text, partial_line));
        // The emitter keeps its error, and fails the attempt with it.
        let has_failed = emitter.add(items.into_iter().map(Ok)).await.is_err();
        if is_last || has_failed {
            return Ok(());
        }
    }
}

fn items_in(lines: &str) -> Vec<Item> {
    let item = |line: &str| Item {
        key: key_of(line),
        params: line.to_owned(),
    };
    lines
        .lines()
        .map(trim)
        .filter(|line| !line.is_empty())
        .map(item)
        .collect()
}

/// A retry must give a line the same key, on any executor of any release. So the hash is a fixed one: 128-bit FNV-1a.
fn key_of(line: &str) -> String {
    const OFFSET_BASIS: u128 = 0x6c62272e07bb014262b821756295c58d;
    const PRIME: u128 = 0x0000000001000000000000000000013b;
    if Item::is_key(line) {
        return line.to_owned();
    }
    let hash = line.bytes().fold(OFFSET_BASIS, |hash, byte| {
        (hash ^ u128::from(byte)).wrapping_mul(PRIME)
    });
    format!("#{hash:032x}")
}
