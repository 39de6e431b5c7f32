//! Turns what a handler or a process writes into whole, bounded lines of UTF-8, without the attempt's secrets.

use std::fmt::{self, Display, Write};
use std::io::BufRead;
use std::sync::Arc;

use chrono::{SecondsFormat, Utc};
use onbeat_protocol::link::{MAX_LOG_LINE, MaskStream, Masker};

/// The room that a cut line leaves for the notice that says so.
const CUT_NOTICE_BYTES: usize = 64;
const FLUSH_THRESHOLD_BYTES: usize = 32 << 10;

/// Where one attempt's lines and progress go.
pub(crate) trait LogSink: Send + Sync {
    /// Takes whole lines of at most `MAX_LOG_LINE` bytes, each with its `\n`.
    fn append(&self, lines: &str);

    fn set_progress(&self, percent: u8);
}

/// One attempt's log, whichever transport keeps it.
#[derive(Clone)]
pub(crate) struct RunLog {
    sink: Arc<dyn LogSink>,
    masker: Masker,
}

impl RunLog {
    pub fn new(sink: Arc<dyn LogSink>, masker: Masker) -> Self {
        Self { sink, masker }
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    pub fn set_progress(&self, percent: u8) {
        self.sink.set_progress(percent);
    }

    /// Logs the text after a timestamp.
    pub fn write(&self, text: impl Display) {
        // Only the caller's `Display` can fail, and what it wrote until then is worth keeping.
        let _ = write!(
            self.raw_writer(),
            "{} {text}",
            Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
        );
    }

    /// Returns a writer for output that is logged without timestamps.
    pub fn raw_writer(&self) -> LineSplitter<'_> {
        LineSplitter {
            sink: &*self.sink,
            masks: self.masker.stream(),
            complete_lines: String::new(),
            current_line: Vec::new(),
            current_line_bytes: 0,
        }
    }
}

/// Splits bytes into lines for a sink. Dropping the splitter ends an unfinished line.
pub(crate) struct LineSplitter<'a> {
    sink: &'a dyn LogSink,
    /// Masking comes first, since a cut could leave the start of a secret.
    masks: Option<MaskStream>,
    complete_lines: String,
    /// The start of the current line, up to `MAX_LOG_LINE` bytes.
    current_line: Vec<u8>,
    /// The full length of the current line, with the bytes that were not kept.
    current_line_bytes: usize,
}

impl LineSplitter<'_> {
    pub fn feed(&mut self, bytes: &[u8]) {
        let masked = self.masks.as_mut().map(|masks| masks.push(bytes));
        self.split(masked.as_deref().unwrap_or(bytes));
    }

    fn split(&mut self, mut bytes: &[u8]) {
        while let rest = bytes
            && let Ok(length @ 1..) = bytes.skip_until(b'\n')
        {
            let piece = &rest[..length];
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            let room = MAX_LOG_LINE - self.current_line.len();
            self.current_line
                .extend_from_slice(&text[..text.len().min(room)]);
            self.current_line_bytes = self.current_line_bytes.saturating_add(text.len());
            if text.len() < piece.len() {
                self.end_line();
            }
        }
    }

    /// Passes on the lines that are complete.
    pub fn flush(&mut self) {
        if !self.complete_lines.is_empty() {
            self.sink.append(&self.complete_lines);
            self.complete_lines.clear();
        }
    }

    fn end_line(&mut self) {
        let text = String::from_utf8_lossy(&self.current_line);
        if text.len() < MAX_LOG_LINE {
            self.complete_lines
                .extend([text.trim_end_matches('\r'), "\n"]);
        } else {
            let kept = &text[..text.floor_char_boundary(MAX_LOG_LINE - CUT_NOTICE_BYTES)];
            self.complete_lines.extend([
                kept,
                &format!(" [line cut; it had {} bytes]\n", self.current_line_bytes),
            ]);
        }
        self.current_line.clear();
        self.current_line_bytes = 0;
        if self.complete_lines.len() >= FLUSH_THRESHOLD_BYTES {
            self.flush();
        }
    }
}

impl Write for LineSplitter<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.feed(text.as_bytes());
        Ok(())
    }
}

impl Drop for LineSplitter<'_> {
    fn drop(&mut self) {
        if let Some(mut masks) = self.masks.take() {
            self.split(&masks.finish());
        }
        if self.current_line_bytes > 0 {
            self.end_line();
        }
        self.flush();
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    impl LogSink for Mutex<String> {
        fn append(&self, lines: &str) {
            self.lock().push_str(lines);
        }

        fn set_progress(&self, _: u8) {}
    }

    fn split_lines(pieces: &[&[u8]]) -> String {
        let text = Arc::new(Mutex::new(String::new()));
        let log = RunLog::new(text.clone(), Masker::new(["s3cr3t-value"]));
        let mut lines = log.raw_writer();
        for piece in pieces {
            lines.feed(piece);
            assert!(lines.current_line.len() <= MAX_LOG_LINE);
        }
        drop(lines);
        text.lock().clone()
    }

    #[test]
    fn lines_are_the_same_wherever_the_bytes_are_split() {
        let bytes = ["长\r\n\nbad ".as_bytes(), b"\xff\nlast"].concat();
        for at in 0..bytes.len() {
            assert_eq!(
                split_lines(&[&bytes[..at], &bytes[at..]]),
                "长\n\nbad \u{fffd}\nlast\n"
            );
        }
    }

    #[test]
    fn a_secret_is_masked_wherever_the_bytes_are_split() {
        let bytes = b"1 s3cr3t-value 2\r\ns3cr3t-value";
        for at in 0..bytes.len() {
            assert_eq!(split_lines(&[&bytes[..at], &bytes[at..]]), "1 *** 2\n***\n");
        }
    }

    #[test]
    fn no_part_of_a_secret_is_left_where_a_line_is_cut() {
        for before in MAX_LOG_LINE - CUT_NOTICE_BYTES - 16..MAX_LOG_LINE + 2 {
            let text = split_lines(&[&vec![b'x'; before], b"s3cr3t-value", &[b'x'; 200]]);
            let (kept, _) = text.split_once(" [line cut").unwrap();
            assert!(kept.bytes().all(|byte| b"x*".contains(&byte)), "{before}");
        }
    }

    #[test]
    fn a_line_is_cut_and_labelled_only_if_it_does_not_fit() {
        assert_eq!(
            split_lines(&[&[b'x'; MAX_LOG_LINE - 1]]).len(),
            MAX_LOG_LINE
        );
        for long in [
            vec![b'x'; MAX_LOG_LINE],
            "长".repeat(1 << 20).into(),
            vec![0xff; MAX_LOG_LINE / 2],
        ] {
            let text = split_lines(&[&long, b"\nnext"]);
            let cut = text.strip_suffix("next\n").unwrap();
            assert!(cut.len() <= MAX_LOG_LINE);
            assert!(cut.ends_with(&format!(" [line cut; it had {} bytes]\n", long.len())));
        }
    }
}
