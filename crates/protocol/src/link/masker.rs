//! Hides the values of an attempt's secrets in what is said about it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::item::Item;

/// Finds and replaces an order's masks. A clone is cheap, and a masker without masks does no work.
///
/// Masks that overlap in a text are replaced as one, so that no part of either is left.
#[derive(Clone, Default)]
pub struct Masker(Option<Arc<Masks>>);

struct Masks {
    /// No pattern is empty or holds a line feed.
    patterns: Vec<Vec<u8>>,
    shortest: usize,
    longest: usize,
    replacement: &'static str,
    /// The automaton is built for the first text that could hold a mask, since many attempts say next to nothing.
    automaton: OnceLock<Option<AhoCorasick>>,
}

impl Masker {
    /// What stands in the place of a mask.
    pub const REPLACEMENT: &str = "***";

    /// A masker for these texts. Each line of a text counts by itself.
    pub fn new(masks: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        Self::with_replacement(masks, Self::REPLACEMENT)
    }

    /// A masker that writes another text than [`REPLACEMENT`](Self::REPLACEMENT).
    pub fn with_replacement(
        masks: impl IntoIterator<Item: AsRef<[u8]>>,
        replacement: &'static str,
    ) -> Self {
        let mut patterns = Vec::new();
        for mask in masks {
            let lines = mask.as_ref().split(|byte| *byte == b'\n');
            patterns.extend(lines.filter(|line| !line.is_empty()).map(<[u8]>::to_vec));
        }
        patterns.sort_unstable();
        patterns.dedup();
        let lengths = patterns.iter().map(Vec::len);
        let bounds = lengths.clone().min().zip(lengths.max());
        Self(bounds.map(|(shortest, longest)| {
            Arc::new(Masks {
                patterns,
                shortest,
                longest,
                replacement,
                automaton: OnceLock::new(),
            })
        }))
    }

    /// Whether there is nothing to mask.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The masks that are UTF-8, from which a caller can work out further forms.
    pub fn masks(&self) -> impl Iterator<Item = &str> {
        let patterns = self.0.iter().flat_map(|masks| &masks.patterns);
        patterns.filter_map(|pattern| str::from_utf8(pattern).ok())
    }

    /// Whether the text holds a mask.
    pub fn finds_in(&self, text: &str) -> bool {
        let holds_mask = |masks: &Masks| !masks.spans(text.as_bytes(), 0).is_empty();
        self.0.as_deref().is_some_and(holds_mask)
    }

    /// Whether the item's key or parameters hold a mask.
    pub fn finds_in_item(&self, item: &Item) -> bool {
        self.finds_in(&item.key) || self.finds_in(&item.params)
    }

    /// Replaces the masks in a whole text. The text is borrowed if it holds none.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_up_to(text, text.len())
    }

    /// Replaces the masks in a text that has been cut short, and drops an end that may be the start of one.
    pub fn mask_cut<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some(masks) = &self.0 else {
            return Cow::Borrowed(text);
        };
        // A cut inside a character leaves a replacement character, which would hide the start of a mask.
        let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let end = text.len() - masks.unfinished_len(text.as_bytes());
        self.mask_up_to(text, text.floor_char_boundary(end))
    }

    /// Masks bytes that come in pieces. There is no stream if there is nothing to mask.
    pub fn stream(&self) -> Option<MaskStream> {
        self.0.clone().map(|masks| MaskStream {
            masks,
            pending: Vec::new(),
            replaced: 0,
            has_found: false,
        })
    }

    fn mask_up_to<'a>(&self, text: &'a str, end: usize) -> Cow<'a, str> {
        let Some(masks) = &self.0 else {
            return Cow::Borrowed(text);
        };
        let spans = masks.spans(text.as_bytes(), 0);
        if spans.is_empty() {
            return Cow::Borrowed(&text[..end]);
        }
        let mut masked = Vec::with_capacity(end);
        masks.replace(&text.as_bytes()[..end], &spans, 0, &mut masked);
        Cow::Owned(String::from_utf8_lossy(&masked).into_owned())
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

impl Masks {
    /// The ranges to replace, in order and without overlaps. The first `covered` bytes count as a match.
    fn spans(&self, bytes: &[u8], covered: usize) -> Vec<Range<usize>> {
        let mut spans = Vec::from_iter((covered > 0).then_some(0..covered));
        if bytes.len() < self.shortest {
            return spans;
        }
        let Some(automaton) = self.automaton() else {
            // Only gigabytes of masks make no automaton, and then nothing may be shown.
            return std::iter::once(0..bytes.len()).collect();
        };
        // Matches come in the order of their ends, so a long one may reach back over several spans.
        for found in automaton.find_overlapping_iter(bytes) {
            let mut span = found.range();
            while let Some(earlier) = spans.pop_if(|earlier| earlier.end > span.start) {
                span = earlier.start.min(span.start)..earlier.end.max(span.end);
            }
            spans.push(span);
        }
        spans
    }

    fn automaton(&self) -> Option<&AhoCorasick> {
        // This kind is the quickest to build, and each attempt builds its own.
        let build = || {
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(&self.patterns)
                .ok()
        };
        self.automaton.get_or_init(build).as_ref()
    }

    /// Copies `bytes` with the spans replaced, and returns where the last of them ends, which may be beyond `bytes`.
    /// A span that begins within the first `replaced` bytes has had its replacement already.
    fn replace(
        &self,
        bytes: &[u8],
        spans: &[Range<usize>],
        replaced: usize,
        output: &mut Vec<u8>,
    ) -> usize {
        let mut position = 0;
        for span in spans.iter().take_while(|span| span.start < bytes.len()) {
            output.extend_from_slice(&bytes[position..span.start]);
            if span.start >= replaced {
                output.extend_from_slice(self.replacement.as_bytes());
            }
            position = span.end;
        }
        output.extend_from_slice(bytes.get(position..).unwrap_or_default());
        position
    }

    /// How many bytes at the end could be the start of a mask.
    fn unfinished_len(&self, bytes: &[u8]) -> usize {
        let longest_start = |pattern: &Vec<u8>| {
            (1..pattern.len()).rfind(|length| bytes.ends_with(&pattern[..*length]))
        };
        let lengths = self.patterns.iter().filter_map(longest_start);
        lengths.max().unwrap_or(0)
    }
}

/// Masks a stream of bytes, with the same result wherever it is split. A line is passed on as soon as it has ended.
pub struct MaskStream {
    masks: Arc<Masks>,
    /// The bytes that are held back, because a mask may begin among them.
    pending: Vec<u8>,
    /// How many of the pending bytes belong to a mask whose replacement has been passed on.
    replaced: usize,
    has_found: bool,
}

impl MaskStream {
    /// Takes the next bytes, and returns the masked bytes that no later ones can change.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let held = self.pending.len();
        self.pending.extend_from_slice(bytes);
        let last_line_feed = bytes.iter().rposition(|byte| *byte == b'\n');
        let mut settled = last_line_feed.map_or(0, |index| held + index + 1);
        // Waiting for twice the longest mask keeps the work linear, however small the pieces are.
        if self.pending.len() >= 2 * self.masks.longest {
            settled = settled.max(self.pending.len() + 1 - self.masks.longest);
        }
        self.release(settled)
    }

    /// Returns what was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.pending.len())
    }

    /// Whether the stream has met a mask so far.
    pub fn has_found(&self) -> bool {
        self.has_found
    }

    fn release(&mut self, length: usize) -> Vec<u8> {
        let mut output = Vec::with_capacity(length);
        if length > 0 {
            let spans = self.masks.spans(&self.pending, self.replaced);
            let settled = &self.pending[..length];
            let end = self
                .masks
                .replace(settled, &spans, self.replaced, &mut output);
            self.has_found |= !spans.is_empty();
            self.replaced = end.saturating_sub(length);
            self.pending.drain(..length);
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MASKS: [&str; 6] = ["abcd", "cdef", "aaaa", "密码一二", "bc", "xx-abcd-cdef-xx"];

    const CASES: [(&str, &str); 8] = [
        ("nothing here", "nothing here"),
        ("1 abcd 2\n3 abcd", "1 *** 2\n3 ***"),
        ("<abcdef>", "<***>"),
        ("abcdabcd", "******"),
        ("<aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa>", "<***>"),
        ("是密码一二三", "是***三"),
        (
            "a line that is long enough xx-abcd-cdef-xx.",
            "a line that is long enough ***.",
        ),
        ("ab\ncd", "ab\ncd"),
    ];

    #[test]
    fn masks_that_overlap_or_contain_each_other_leave_no_remainder() {
        let masker = Masker::new(MASKS);
        for (text, masked) in CASES {
            assert_eq!(masker.mask(text), masked);
            assert_eq!(masker.finds_in(text), text != masked);
        }
    }

    #[test]
    fn a_stream_gives_the_same_in_pieces_of_any_size() {
        let masker = Masker::new(MASKS);
        let text = CASES.map(|(text, _)| text).join(" ");
        let masked = CASES.map(|(_, masked)| masked).join(" ");
        for size in 1..=text.len() {
            let mut stream = masker.stream().unwrap();
            let pieces = text.as_bytes().chunks(size);
            let mut output: Vec<_> = pieces.flat_map(|piece| stream.push(piece)).collect();
            output.extend(stream.finish());
            assert_eq!(String::from_utf8(output).unwrap(), masked, "{size}");
        }
    }

    #[test]
    fn a_stream_passes_on_each_whole_line_and_holds_little_of_an_endless_one() {
        let mut stream = Masker::new(["abcd"]).stream().unwrap();
        assert_eq!(stream.push(b"x\nab"), b"x\n");
        assert!(!stream.has_found());
        assert_eq!(stream.push(b"cd\n"), b"***\n");
        assert!(stream.has_found());
        assert_eq!(stream.push(&[b'x'; 1000]).len(), 997);
    }

    #[test]
    fn a_text_that_was_cut_loses_the_start_of_a_mask() {
        let masker = Masker::new(MASKS);
        for (text, masked) in [
            ("1 cde", "1 "),
            ("1 abcde", "1 ***"),
            ("1 密码\u{fffd}", "1 "),
            ("1 abcd 2", "1 *** 2"),
        ] {
            assert_eq!(masker.mask_cut(text), masked);
        }
    }

    #[test]
    fn empty_masks_mask_nothing() {
        let masker = Masker::new(["", "\n"]);
        assert!(masker.is_empty() && masker.stream().is_none());
        assert!(matches!(masker.mask("text"), Cow::Borrowed("text")));
    }
}
