//! The search for a text in runs and their logs: what is asked, what is found, and where a search goes on.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{RunFilter, RunState, RunTime};
use crate::keyword::keyword;
use crate::text::trim;
use crate::{AttemptId, FieldError, InputError, JobId, RunId, Span, SpanDraft, Time, input};

/// The most characters in a text that is searched for.
pub const MAX_SEARCH_LENGTH: usize = 500;
const MAX_SEARCH_TIME: Span = Span::seconds(300);

impl RunFilter {
    /// Gives the text to search for, unless it is blank. It is one line, which may have tabs.
    pub fn search_text(&self) -> Result<Option<String>, FieldError> {
        let text = trim(self.search.as_deref().unwrap_or_default());
        if let Some(character) = text.chars().find(|c| c.is_control() && *c != '\t') {
            return Err(InputError::BadCharacter { character }.at("search"));
        }
        let text = input::text(text, MAX_SEARCH_LENGTH).map_err(|error| error.at("search"))?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    pub fn search_time(&self) -> Result<Duration, FieldError> {
        let time = Span::within(&self.within, Span::ZERO..=MAX_SEARCH_TIME);
        let time = time.map_err(|error| error.at("within"))?;
        let millis = time.unwrap_or(MAX_SEARCH_TIME).millis();
        Ok(Duration::from_millis(millis.unsigned_abs()))
    }
}

/// The first place in a run that has the text which was searched for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Found {
    pub field: SearchedField,
    /// The key of the fan-out's item, if the field is an item's.
    pub item: Option<String>,
    /// The field's line that has the text. A long one is cut around the text, with `…`.
    pub text: String,
}

keyword! {
    pub enum SearchedField { Params, Key, Result }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct LogFilter {
    /// The text to find, taken literally and in any letter case.
    #[cfg_attr(
        feature = "openapi",
        param(
            required = true,
            min_length = 1,
            max_length = 500,
            example = "ORD-1042"
        )
    )]
    pub search: String,
    /// The name of the group in which the runs ran.
    pub group: Option<String>,
    pub job: Option<JobId>,
    /// Part of the name of a job that has not been deleted, alone or after `group/`. Up to 200 jobs may match.
    pub job_name: Option<String>,
    /// A tag that the run's job has now.
    pub tag: Option<String>,
    /// The run's state.
    pub state: Option<RunState>,
    /// The id of the run that began a chain of parents and children.
    pub chain: Option<RunId>,
    /// Which of a run's times `from` and `to` bound; `scheduled` if absent.
    pub by: Option<RunTime>,
    /// The earliest time: an instant, or a date or local time in `zone`.
    pub from: Option<String>,
    /// The latest time. A date includes that whole day.
    pub to: Option<String>,
    /// If absent, the zone of `job`, or else UTC.
    pub zone: Option<String>,
    /// The page ends after this long, however few matches it has. Up to 5 minutes, which is also the default.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>, example = "10s"))]
    pub within: Option<SpanDraft>,
    /// Up to 1,000; 100 if absent.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the previous page.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub cursor: Option<LogCursor>,
}

impl LogFilter {
    /// Searches the logs of the runs that `runs` would look through.
    pub fn of_runs(runs: RunFilter, cursor: Option<LogCursor>) -> Self {
        let RunFilter {
            search,
            group,
            job,
            job_name,
            tag,
            state,
            chain,
            by,
            from,
            to,
            zone,
            within,
            limit,
            cursor: _,
        } = runs;
        Self {
            search: search.unwrap_or_default(),
            group,
            job,
            job_name,
            tag,
            state,
            chain,
            by,
            from,
            to,
            zone,
            within,
            limit,
            cursor,
        }
    }

    /// The inverse of [`Self::of_runs`].
    pub fn into_parts(self) -> (RunFilter, Option<LogCursor>) {
        let Self {
            search,
            group,
            job,
            job_name,
            tag,
            state,
            chain,
            by,
            from,
            to,
            zone,
            within,
            limit,
            cursor,
        } = self;
        let runs = RunFilter {
            search: Some(search),
            group,
            job,
            job_name,
            tag,
            state,
            chain,
            by,
            from,
            to,
            zone,
            within,
            limit,
            cursor: None,
        };
        (runs, cursor)
    }
}

/// A line of a log that has the text which was searched for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LogMatch {
    pub run: RunId,
    pub job: JobId,
    /// The job's name in `group`.
    pub job_name: String,
    /// The group in which the run ran.
    pub group: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub scheduled_at: Time,
    pub attempt: AttemptId,
    /// The key of the fan-out's item, if the attempt is an item's.
    pub item: Option<String>,
    /// It counts from 1, and serves as the `cursor` with which to read the log from this line on.
    pub line_number: u64,
    /// The line, without its end. A long one is cut around the match, with `…`.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LogMatches {
    pub items: Vec<LogMatch>,
    /// The `cursor` with which the search goes on; null once it has reached the oldest run.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub next: Option<LogCursor>,
}

/// Where a search of logs goes on. It takes a run's own attempts first, and then its items, page by page. Runs, keys,
/// attempts and lines all descend.
#[derive(Clone, Debug, PartialEq)]
pub struct LogCursor {
    /// The newest run that may be left.
    pub run: RunId,
    /// The run's own attempts are done, and its next page of items has the keys below this. It is empty for the
    /// first page.
    pub items_below: Option<String>,
    /// Among the run's own attempts or in that page, this attempt's lines below this number are next.
    pub line: Option<(AttemptId, u64)>,
}

impl LogCursor {
    pub fn at(run: RunId) -> Self {
        Self {
            run,
            items_below: None,
            line: None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (numbers, items_below) = match text.split_once('k') {
            Some((numbers, key)) => (numbers, Some(from_hex(key)?)),
            None => (text, None),
        };
        let line = match numbers.split_once('-') {
            Some((_, place)) => {
                let (attempt, line) = place.split_once('-')?;
                Some((attempt.parse().ok()?, line.parse().ok()?))
            }
            None => None,
        };
        let run = numbers.split('-').next()?.parse().ok()?;
        Some(Self {
            run,
            items_below,
            line,
        })
    }
}

/// The text needs no escaping in a URL.
impl fmt::Display for LogCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.run)?;
        if let Some((attempt, line)) = self.line {
            write!(f, "-{attempt}-{line}")?;
        }
        if let Some(key) = &self.items_below {
            f.write_str("k")?;
            key.bytes().try_for_each(|byte| write!(f, "{byte:02x}"))?;
        }
        Ok(())
    }
}

impl FromStr for LogCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(trim(text)).ok_or("expected the `next` of an earlier page")
    }
}

impl Serialize for LogCursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for LogCursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

fn from_hex(digits: &str) -> Option<String> {
    let byte = |at: usize| u8::from_str_radix(digits.get(at..)?.get(..2)?, 16).ok();
    let bytes: Option<_> = (0..digits.len()).step_by(2).map(byte).collect();
    String::from_utf8(bytes?).ok()
}

/// Says how far back a search has got, whose cursor is at this run. A run's id is the time at which it was recorded.
pub fn searched_back_to(run: RunId) -> Option<Time> {
    Time::from_timestamp_micros(run.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_survives_its_text_whatever_the_key() {
        for items_below in [None, Some(""), Some("k-订单 &=%")] {
            for line in [None, Some((AttemptId(8), 9))] {
                let items_below = items_below.map(str::to_owned);
                let cursor = LogCursor {
                    run: RunId(7),
                    items_below,
                    line,
                };
                let text = cursor.to_string();
                assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
                assert_eq!(text.parse(), Ok(cursor));
            }
        }
    }

    #[test]
    fn a_text_that_is_no_cursor_is_refused() {
        for text in ["", "x", "7-8", "7-8-9-1", "7k6", "7kff", "7k订", "-7"] {
            assert!(text.parse::<LogCursor>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_pasted_text_is_trimmed_and_must_be_one_line() {
        let text = |search: &str| {
            let search = Some(search.to_owned());
            RunFilter {
                search,
                ..RunFilter::default()
            }
            .search_text()
        };
        assert_eq!(text("\u{feff} a\tb \r\n"), Ok(Some("a\tb".to_owned())));
        assert_eq!(text(" "), Ok(None));
        let line_end = InputError::BadCharacter { character: '\n' };
        assert_eq!(text("a\nb"), Err(line_end.at("search")));
        assert!(text(&"订".repeat(MAX_SEARCH_LENGTH)).is_ok());
        assert!(text(&"x".repeat(MAX_SEARCH_LENGTH + 1)).is_err());
    }
}
