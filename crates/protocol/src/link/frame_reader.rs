//! Reads an executor's frame a part at a time, so that the memory it takes does not depend on what
//! the frame holds.

use serde::de::Error as _;
use serde_json::{Error, Result};

use super::from_executor::{FromExecutor, Hello};
use super::limits::{FULL_FRAME, MAX_HANDLERS_BYTES, MAX_LOG_CHUNK};
use crate::json;
use crate::json::scan::{Cursor, cut_string, pick};

/// Serde buffers all of a message while it looks for the `type`, at up to forty times its size. So a
/// frame or a message of more bytes than this is first reduced to the fields that are read.
const MAX_BUFFERED: usize = 2 * FULL_FRAME;
/// A text is cut at this many bytes. That leaves a log that is over its limit still over it, even if
/// every byte is written as an escape.
const MAX_TEXT: usize = 7 * MAX_LOG_CHUNK;
/// A list may have spaces and escapes that the server does not store.
const MAX_LIST: usize = 3 * MAX_HANDLERS_BYTES;

/// The fields of all messages but `hello`. None is an array or an object. A `diagnosis` is left out, since
/// it repeats a text that is then far over its limit.
const FIELDS: [&str; 12] = [
    "type",
    "id",
    "attempt",
    "reason",
    "standing",
    "percent",
    "line",
    "text",
    "outcome",
    "message",
    "ago_ms",
    "waited_ms",
];
const HELLO_FIELDS: [&str; 15] = [
    "protocol", "group", "name", "instance", "version", "handlers", "scripts", "http", "capacity",
    "queues", "items", "secrets", "labels", "reserved", "draining",
];

/// The messages of a frame, in parts. After an error it gives nothing more.
pub struct FrameReader<F> {
    frame: F,
    progress: Progress,
}

#[derive(Clone, Copy)]
enum Progress {
    Unread,
    At(Cursor),
    Done,
}

impl<F: AsRef<str>> FrameReader<F> {
    /// Nothing is read yet.
    pub fn new(frame: F) -> Self {
        Self {
            frame,
            progress: Progress::Unread,
        }
    }

    /// Whether the frame is larger than executors usually send, so that reading it may take a while.
    pub fn is_large(&self) -> bool {
        self.frame.as_ref().len() > MAX_BUFFERED
    }

    fn read_part(&mut self, mut list: Cursor) -> Result<Vec<FromExecutor>> {
        let text = self.frame.as_ref().as_bytes();
        let start = list.position();
        let mut part = Vec::new();
        while list.position() - start < FULL_FRAME {
            let Some(message) = list.next_element(text)? else {
                return list.finish(text).map(|()| part);
            };
            part.push(read_message(message)?);
        }
        self.progress = Progress::At(list);
        Ok(part)
    }
}

impl<F: AsRef<str>> Iterator for FrameReader<F> {
    type Item = Result<Vec<FromExecutor>>;

    fn next(&mut self) -> Option<Self::Item> {
        let list = match std::mem::replace(&mut self.progress, Progress::Done) {
            Progress::Done => return None,
            Progress::Unread if !self.is_large() => {
                return Some(json::from_str(self.frame.as_ref()));
            }
            Progress::Unread => Cursor::open(self.frame.as_ref().as_bytes(), 0, b'['),
            Progress::At(list) => Ok(list),
        };
        Some(list.and_then(|list| self.read_part(list)))
    }
}

fn read_message(message: &[u8]) -> Result<FromExecutor> {
    if message.len() <= MAX_BUFFERED {
        return json::from_slice_lossy(message);
    }
    if pick(message, ["type"])? == [Some(&b"\"hello\""[..])] {
        let hello: Hello = json::from_slice_lossy(&reduce(message, HELLO_FIELDS, true)?)?;
        return Ok(FromExecutor::Hello(hello));
    }
    json::from_slice_lossy(&reduce(message, FIELDS, false)?)
}

/// Writes the object again with only the fields that have these names, and with its texts cut.
fn reduce<const N: usize>(object: &[u8], names: [&str; N], has_lists: bool) -> Result<Vec<u8>> {
    let mut fields = Vec::new();
    for (name, value) in names.into_iter().zip(pick(object, names)?) {
        let value = match value {
            None => continue,
            Some(text @ [b'"', ..]) => cut_string(text, MAX_TEXT),
            // A later type of message may use a known name for something else.
            Some([b'[' | b'{', ..]) if !has_lists => continue,
            Some(value) if value.len() > MAX_LIST => {
                let megabytes = MAX_HANDLERS_BYTES >> 20;
                return Err(Error::custom(format_args!(
                    "`{name}` takes more than {megabytes} MiB"
                )));
            }
            Some(value) => value.to_vec(),
        };
        fields.push([b"\"", name.as_bytes(), b"\":", &value].concat());
    }
    Ok([b"{", &fields.join(&b',')[..], b"}"].concat())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::link::{Outcome, Standing, read_executor_frame, write_frame};

    #[test]
    fn a_huge_unknown_field_changes_no_message() {
        let attempt = 7;
        let text = || "对账 \"1\"\n".to_owned();
        let hello = Hello {
            secrets: true,
            labels: [("zone".to_owned(), text())].into(),
            reserved: true,
            items: false,
            protocol: 1,
            group: text(),
            name: text(),
            instance: text(),
            version: text(),
            handlers: vec![text()],
            scripts: vec![text()],
            http: true,
            capacity: 3,
            queues: true,
            draining: true,
        };
        let messages = [
            FromExecutor::Hello(hello),
            FromExecutor::Accepted { attempt },
            FromExecutor::Queued { attempt },
            FromExecutor::Started {
                attempt,
                waited_ms: 4,
            },
            FromExecutor::Declined { attempt },
            FromExecutor::Refused {
                attempt,
                reason: text(),
                diagnosis: None,
            },
            FromExecutor::Status {
                attempt,
                standing: Standing::Ended,
                waited_ms: 4,
            },
            FromExecutor::Progress {
                attempt,
                percent: 5,
            },
            FromExecutor::Log {
                attempt,
                line: 2,
                text: text(),
            },
            FromExecutor::Result {
                attempt,
                outcome: Outcome::Failed,
                message: text(),
                diagnosis: None,
                ago_ms: 9,
                waited_ms: 4,
            },
            FromExecutor::Draining,
            FromExecutor::Ping,
        ];
        let unknown = format!(
            r#"[{{"later":[NaN{}],"#,
            r#",{"a":0}"#.repeat(MAX_BUFFERED / 8)
        );
        for message in messages {
            let frame = write_frame([&message].into_iter()).replacen("[{", &unknown, 1);
            assert_eq!(read_executor_frame(&frame).unwrap(), [message]);
        }
    }

    #[test]
    fn a_large_frame_comes_in_small_parts_and_in_order() {
        let messages =
            Vec::from_iter((0..30_000).map(|attempt| FromExecutor::Accepted { attempt }));
        let parts = FrameReader::new(json!(messages).to_string());
        let parts: Vec<_> = parts.map(Result::unwrap).collect();
        assert!(parts.iter().all(|part| part.len() < 10_000));
        assert_eq!(parts.concat(), messages);
    }

    #[test]
    fn a_huge_text_is_cut_but_a_log_stays_over_its_limit() {
        let log =
            json!([{"type": "log", "attempt": 1, "line": 1, "text": "\u{1}".repeat(300_000)}]);
        let messages = read_executor_frame(&log.to_string()).unwrap();
        assert!(matches!(
            &messages[..],
            [FromExecutor::Log { text, .. }] if (MAX_LOG_CHUNK + 1..300_000).contains(&text.len())
        ));
    }
}
