//! Reads the body of `/api/callback` a part at a time, and keeps only what a result needs. So the
//! memory that it takes does not depend on what the body holds.

use serde::de::Error as _;
use serde_json::{Error, Result, Value, json};

use super::callback::{Callback, WRAPPER_KEY};
use crate::json;
use crate::json::scan::{Cursor, cut_string, pick};
use crate::link::{Item, MAX_LIST_BYTES};

/// A part has at most this many results, from about this many bytes of the body.
const PART_RESULTS: usize = 10_000;
const PART_BYTES: usize = 1 << 20;
/// This many bytes of a text hold more than the 15,000 characters that are stored of a message, even
/// if each is written as two escapes.
const KEPT_BYTES: usize = 192 << 10;

/// The results in a body, in parts. An unusable item is dropped.
pub struct CallbackReader<B> {
    body: B,
    list: Cursor,
    is_wrapped: bool,
}

impl<B: AsRef<[u8]>> CallbackReader<B> {
    /// Finds the list of results.
    ///
    /// # Errors
    ///
    /// If the body is no array, bare or under `callbackList`, or is cut short.
    pub fn new(body: B) -> Result<Self> {
        let text = body.as_ref();
        let is_wrapped = text.trim_ascii_start().starts_with(b"{");
        let list = if is_wrapped {
            wrapped_list(text)?
        } else {
            let list = Cursor::open(text, 0, b'[').map_err(|_| no_list())?;
            end_of(list, text)?.finish(text)?;
            list
        };
        Ok(Self {
            body,
            list,
            is_wrapped,
        })
    }

    /// Whether the results stand under `callbackList`.
    pub fn is_wrapped(&self) -> bool {
        self.is_wrapped
    }
}

impl<B: AsRef<[u8]>> Iterator for CallbackReader<B> {
    type Item = Vec<Callback>;

    /// A part is empty if none of its items is usable.
    fn next(&mut self) -> Option<Vec<Callback>> {
        let text = self.body.as_ref();
        let start = self.list.position();
        let mut part = Vec::from_iter(read_item(self.list.next_element(text).ok()??));
        while part.len() < PART_RESULTS
            && self.list.position() - start < PART_BYTES
            && let Ok(Some(item)) = self.list.next_element(text)
        {
            part.extend(read_item(item));
        }
        Some(part)
    }
}

fn wrapped_list(text: &[u8]) -> Result<Cursor> {
    let mut object = Cursor::open(text, 0, b'{')?;
    let mut list = None;
    while let Some((name, value)) = object.next_field(text)? {
        if name == WRAPPER_KEY.as_bytes() {
            list = Cursor::open(text, object.position() - value.len(), b'[').ok();
        }
    }
    object.finish(text)?;
    let list = list.ok_or_else(no_list)?;
    end_of(list, text)?;
    Ok(list)
}

fn end_of(mut list: Cursor, text: &[u8]) -> Result<Cursor> {
    while list.next_element(text)?.is_some() {}
    Ok(list)
}

fn no_list() -> Error {
    Error::custom(format_args!(
        "expected an array of callbacks, bare or under {WRAPPER_KEY}"
    ))
}

fn read_item(item: &[u8]) -> Option<Callback> {
    if !item.starts_with(b"{") {
        return None;
    }
    let names = [
        "logId",
        "logDateTime",
        "logDateTim",
        "handleCode",
        "handleMsg",
        "executeResult",
    ];
    let [id, time, older_time, code, message, nested] = pick(item, names).ok()?;
    let id = id?;
    let nested = nested.and_then(|nested| pick(nested, ["code", "msg"]).ok());
    let [nested_code, nested_message] = nested.unwrap_or_default();
    Callback::from_item(&json!({
        "logId": read_value(id),
        "logDateTime": time.map(read_value),
        "logDateTim": older_time.map(read_value),
        "handleCode": code.map(read_value),
        "handleMsg": message.map(read_value),
        "executeResult": {
            "code": nested_code.map(read_value),
            "msg": nested_message.map(read_value),
        },
    }))
}

/// A value that cannot be parsed is kept as its text. pyxxl's message is whatever its handler returned, which may be
/// nested too deeply, hold too large a number, or be very long.
fn read_value(value: &[u8]) -> Value {
    let parsed = match value {
        value if value.len() <= KEPT_BYTES => json::from_slice_lossy(value).ok(),

        // pyxxl sends a handler's list as it is.
        [b'[', ..] if value.len() <= MAX_LIST_BYTES => Some(String::from_utf8_lossy(value).into()),
        [b'"', ..] => read_long_text(value).ok().map(Value::from),
        _ => None,
    };
    let start = value.get(..KEPT_BYTES).unwrap_or(value);
    parsed.unwrap_or_else(|| String::from_utf8_lossy(start).into())
}

/// A text is cut, unless it may be the list of a fan-out's items.
fn read_long_text(string: &[u8]) -> Result<String> {
    let start: String = json::from_slice_lossy(&cut_string(string, KEPT_BYTES))?;
    if string.len() <= MAX_LIST_BYTES && Item::may_be_list(&start) {
        return json::from_slice_lossy(string);
    }
    Ok(start)
}
