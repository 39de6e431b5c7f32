//! The text that is searched for.

use std::ops::Range;

use regex::Regex;
use sea_orm::sea_query::{Expr, ExprTrait, Func, LikeExpr};
use sea_orm::{ColumnTrait, DbBackend};

use crate::connection::Db;

/// An excerpt has at most this many bytes of its line on each side of the match.
const CONTEXT_BYTES: usize = 1000;
/// A shorter text is in too many rows to be worth a look of its own.
const MIN_TELLING_BYTES: usize = 4;

/// It matches literally, in any letter case.
pub struct Needle {
    pattern: Regex,
    /// The longest part of the text that is stored as it is, even in JSON, and in which only ASCII letters have a
    /// case. It is in lower case.
    plain_part: String,
}

impl Needle {
    /// `text` is one line. The result is `None` if it is far too long.
    pub fn new(text: &str) -> Option<Self> {
        // An ASCII letter matches only ASCII, as it does in the database. Unicode would let "k" match the Kelvin sign.
        let pattern = text.chars().map(|c| {
            let literal = regex::escape(&c.to_string());
            let flags = if c.is_ascii() { "i-u" } else { "i" };
            format!("(?{flags}:{literal})")
        });
        let is_plain = |c: char| {
            let is_escaped = c.is_control() || matches!(c, '"' | '\\');
            let is_caseless = c.to_lowercase().eq([c]) && c.to_uppercase().eq([c]);
            !is_escaped && (c.is_ascii() || is_caseless)
        };
        let plain_part = text.split(|c| !is_plain(c)).max_by_key(|part| part.len());
        Some(Self {
            pattern: Regex::new(&String::from_iter(pattern)).ok()?,
            plain_part: plain_part.unwrap_or_default().to_ascii_lowercase(),
        })
    }

    /// A condition that holds if a column has the text, by itself or within JSON. It may also hold if not.
    pub(super) fn may_be_in(&self, db: &impl Db, column: impl ColumnTrait) -> Expr {
        let stored = column.into_expr();
        let literal = self
            .plain_part
            .replace('!', "!!")
            .replace('%', "!%")
            .replace('_', "!_");
        let pattern = LikeExpr::new(format!("%{literal}%")).escape('!');
        match db.get_database_backend() {
            DbBackend::Postgres => self.may_be_in_postgres(stored),
            DbBackend::MySql => Func::lower(stored).like(pattern),
            // SQLite's `LIKE` ignores the case of ASCII by itself.
            _ => stored.like(pattern),
        }
    }

    /// `strpos` is quicker than `LIKE`. Lowering a row costs as much again, so the digits of an order number are looked
    /// for first.
    fn may_be_in_postgres(&self, stored: Expr) -> Expr {
        let has = |text: Expr, part: &str| {
            Func::cust("strpos")
                .args([text, Expr::val(part)])
                .gt(Expr::Constant(0.into()))
        };
        let caseless = self.plain_part.split(|c: char| c.is_ascii_alphabetic());
        let caseless = caseless.max_by_key(|part| part.len()).unwrap_or_default();
        if caseless == self.plain_part {
            return has(stored, caseless);
        }
        // In this collation only ASCII has a case, whatever the database's locale.
        let lowered = Expr::cust_with_expr(r#"lower($1 COLLATE "C")"#, stored.clone());
        let in_any_case = has(lowered, &self.plain_part);
        if caseless.len() < MIN_TELLING_BYTES {
            return in_any_case;
        }
        has(stored, caseless).and(in_any_case)
    }

    /// Gives the first line of `text` that matches, cut around the match if it is long.
    pub(super) fn excerpt(&self, text: &str) -> Option<String> {
        let found = self.pattern.find(text)?.range();
        let line = line_around(text, found.clone());
        let start = text
            .ceil_char_boundary(found.start.saturating_sub(CONTEXT_BYTES))
            .max(line.start);
        let end = text
            .floor_char_boundary(found.end.saturating_add(CONTEXT_BYTES))
            .min(line.end);
        let mark = |is_cut| if is_cut { "…" } else { "" };
        let kept = text.get(start..end)?.trim_end_matches('\r');
        Some([mark(line.start < start), kept, mark(end < line.end)].concat())
    }

    /// Gives the lines that match with their numbers, where the first line of `text` has the number `first`.
    pub(super) fn lines_in<'t>(
        &self,
        first: u64,
        text: &'t str,
    ) -> impl Iterator<Item = (u64, &'t str)> {
        let mut number = first;
        let mut rest = text;
        std::iter::from_fn(move || {
            let line = line_around(rest, self.pattern.find(rest)?.range());
            let skipped = rest.get(..line.start)?.matches('\n').count();
            number = number.saturating_add(skipped as u64);
            let matching = rest.get(line.clone())?;
            // The rest begins with this line's end, which is counted on the way to the next match.
            rest = rest.get(line.end..)?;
            Some((number, matching))
        })
    }
}

/// Widens a range to its whole line, without the line's end.
fn line_around(text: &str, range: Range<usize>) -> Range<usize> {
    let before = text
        .get(..range.start)
        .and_then(|before| before.rfind('\n'));
    let after = text.get(range.end..).and_then(|after| after.find('\n'));
    before.map_or(0, |at| at + 1)..after.map_or(text.len(), |at| range.end + at)
}

#[cfg(test)]
mod tests {
    use onbeat_model::MAX_SEARCH_LENGTH;

    use super::*;

    fn needle(text: &str) -> Needle {
        Needle::new(text).unwrap()
    }

    #[test]
    fn each_matching_line_is_given_once_with_its_number() {
        let needle = needle("a.B");
        let lines = Vec::from_iter(needle.lines_in(10, "A.b a.b\naxb\n\nx a.b\na.b"));
        assert_eq!(lines, [(10, "A.b a.b"), (13, "x a.b"), (14, "a.b")]);
    }

    #[test]
    fn letters_of_any_script_match_in_either_case() {
        let found = needle("заказ Ü").excerpt("one\r\nЗАКАЗ ü 7\r\nthree");
        assert_eq!(found.as_deref(), Some("ЗАКАЗ ü 7"));
    }

    #[test]
    fn a_long_line_is_cut_around_its_match_between_characters() {
        let filler = "数".repeat(5000);
        let found = needle("x").excerpt(&format!("{filler}X{filler}"));
        let kept = "数".repeat(CONTEXT_BYTES / 3);
        assert_eq!(found, Some(format!("…{kept}X{kept}…")));
    }

    #[test]
    fn the_database_is_asked_only_for_what_json_and_its_own_rules_of_case_leave_alone() {
        assert_eq!(needle(r#""id":"订单-A7"\t"#).plain_part, "订单-a7");
        assert_eq!(needle("Заказ").plain_part, "");
    }

    #[test]
    fn the_longest_text_that_a_request_may_have_is_accepted() {
        for letter in ["k", "Σ", "🎉"] {
            let text = letter.repeat(MAX_SEARCH_LENGTH);
            assert_eq!(needle(&text).excerpt(&text), Some(text));
        }
    }
}
