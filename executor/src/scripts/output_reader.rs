//! Decodes what a process writes, and passes it to the run's log.

use encoding_rs::{Decoder, Encoding};
use onbeat_protocol::link::MaskStream;

use super::encoded_masks;
use crate::run_log::{LineSplitter, RunLog};

/// Dropping the reader logs what it has held back.
pub(super) struct OutputReader<'a> {
    /// Masks the bytes before they are decoded. The log masks the text again afterwards.
    encoded_masks: Option<MaskStream>,
    /// The decoder keeps a character of which one read has brought only a part.
    decoder: Decoder,
    text: String,
    lines: LineSplitter<'a>,
}

impl<'a> OutputReader<'a> {
    pub fn new(encoding: &'static Encoding, log: &'a RunLog) -> Self {
        Self {
            encoded_masks: encoded_masks::stream(log.masker(), encoding),
            decoder: encoding.new_decoder_without_bom_handling(),
            text: String::new(),
            lines: log.raw_writer(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let masked = self.encoded_masks.as_mut().map(|masks| masks.push(bytes));
        self.decode(masked.as_deref().unwrap_or(bytes), false);
        self.lines.flush();
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) {
        let room = self.decoder.max_utf8_buffer_length(bytes.len());
        self.text.clear();
        self.text.reserve(room.unwrap_or(0));
        let _ = self
            .decoder
            .decode_to_string(bytes, &mut self.text, is_last);
        self.lines.feed(self.text.as_bytes());
    }
}

impl Drop for OutputReader<'_> {
    fn drop(&mut self) {
        let rest = self.encoded_masks.as_mut().map(MaskStream::finish);
        self.decode(&rest.unwrap_or_default(), true);
    }
}
