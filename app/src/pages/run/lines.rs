//! Splits a log into blocks of lines, so that the browser lays out only those in view, and searches
//! it.

use std::borrow::Cow;

use onbeat_model::LogGap;

use super::colours::{ESCAPE, styled_pieces};

/// `.log .full` in `style/run.css` reserves the height of this many lines.
const BLOCK_LINES: usize = 200;
pub const MAX_MATCHES_SHOWN: usize = 500;

#[derive(Clone)]
pub struct Block {
    first_line: u64,
    /// The lines as the server gave them.
    pub raw: String,
    pub content: Content,
    pub is_full: bool,
    /// The block is the one line that the page's address names.
    pub is_linked: bool,
}

#[derive(Clone)]
pub enum Content {
    Plain,
    /// Each piece has its classes and its text.
    Styled(Vec<(String, String)>),
    Gap(LogGap),
}

impl Block {
    fn of_lines(first_line: u64, lines: &[&str]) -> Self {
        let raw = lines.concat();
        let content = if raw.contains(ESCAPE) {
            Content::Styled(styled_pieces(lines))
        } else {
            Content::Plain
        };
        Self {
            first_line,
            raw,
            content,
            is_full: lines.len() == BLOCK_LINES,
            is_linked: false,
        }
    }

    fn split_around(first_line: u64, lines: &[&str], linked: Option<u64>) -> Vec<Self> {
        let split = linked.and_then(|number| {
            let index = usize::try_from(number.checked_sub(first_line)?).ok()?;
            let (before, rest) = lines.split_at_checked(index)?;
            Some((number, before, rest.split_first()?))
        });
        let Some((number, before, (line, after))) = split else {
            return vec![Self::of_lines(first_line, lines)];
        };
        let line = Self {
            is_linked: true,
            ..Self::of_lines(number, &[line])
        };
        vec![
            Self::of_lines(first_line, before),
            line,
            Self::of_lines(number + 1, after),
        ]
    }

    fn readable_text(&self) -> Cow<'_, str> {
        match &self.content {
            Content::Plain => self.raw.as_str().into(),
            Content::Styled(pieces) => pieces.iter().map(|(_, text)| text.as_str()).collect(),
            Content::Gap(_) => "".into(),
        }
    }
}

#[derive(Default, PartialEq)]
pub struct Matches {
    /// The first matching lines: each one's number, and its text before, in and after the match.
    pub lines: Vec<(u64, [String; 3])>,
    pub total: usize,
}

/// `first_line` is the number of the line with which the page was asked for. The `linked` line gets a block of
/// its own.
pub fn blocks(page: &str, mut first_line: u64, gaps: &[LogGap], linked: Option<u64>) -> Vec<Block> {
    let lines: Vec<_> = page.split_inclusive('\n').collect();
    let mut blocks = Vec::new();
    let mut start = 0;
    for gap in gaps.iter().map(Some).chain([None]) {
        let end = gap.map_or(lines.len(), |gap| gap.position);
        for lines in lines
            .get(start..end)
            .unwrap_or_default()
            .chunks(BLOCK_LINES)
        {
            blocks.extend(Block::split_around(first_line, lines, linked));
            first_line += lines.len() as u64;
        }
        if let Some((gap, label)) = gap.zip(lines.get(end)) {
            blocks.push(Block {
                content: Content::Gap(*gap),
                ..Block::of_lines(first_line, &[label])
            });
            first_line += gap.lines;
        }
        start = end + 1;
    }
    blocks
}

/// Finds the lines that contain `wanted`, ignoring the case of ASCII letters only. Folding other
/// letters could change a line's length, and so misplace the match.
pub fn search(log: &[Block], wanted: &str) -> Matches {
    let wanted = wanted.to_ascii_lowercase();
    let mut found = Matches::default();
    for block in log {
        for (number, line) in (block.first_line..).zip(block.readable_text().lines()) {
            let Some(start) = line.to_ascii_lowercase().find(&wanted) else {
                continue;
            };
            found.total += 1;
            if found.lines.len() < MAX_MATCHES_SHOWN {
                let end = start + wanted.len();
                found.lines.push((
                    number,
                    [&line[..start], &line[start..end], &line[end..]].map(str::to_owned),
                ));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use onbeat_model::GapCause;

    use super::*;

    fn numbers(log: &[Block], wanted: &str) -> Vec<u64> {
        search(log, wanted)
            .lines
            .into_iter()
            .map(|(number, _)| number)
            .collect()
    }

    #[test]
    fn lines_after_a_gap_keep_the_numbers_that_they_were_written_with() {
        let gap = |position, lines| LogGap {
            position,
            lines,
            cause: GapCause::Cut,
        };
        let log = blocks(
            "row\n[rows cut]\n[rows cut]\nrow\nrow\n",
            10,
            &[gap(1, 900), gap(2, 89)],
            None,
        );
        assert_eq!(numbers(&log, "row"), [10, 1000, 1001]);
    }

    #[test]
    fn the_linked_line_is_a_block_by_itself_and_no_line_is_lost() {
        let log = blocks("row a\nrow b\nrow c\n", 7, &[], Some(8));
        let linked = log.iter().filter(|block| block.is_linked);
        assert_eq!(Vec::from_iter(linked.map(|block| &block.raw)), ["row b\n"]);
        assert_eq!(numbers(&log, "row"), [7, 8, 9]);
    }

    #[test]
    fn colour_codes_are_not_text_and_a_broken_one_ends_with_its_line() {
        let log = blocks(
            "\x1b[1;31mERR\x1b[0mOR 订单\n\x1b]open\nerror\n",
            1,
            &[],
            None,
        );
        assert_eq!(numbers(&log, "error"), [1, 3]);
        assert!(numbers(&log, "31m").is_empty());
    }
}
