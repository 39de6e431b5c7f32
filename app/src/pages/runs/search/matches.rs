//! One match of a search, as a row that leads to where it was found.

use anstream::adapter::strip_str;
use leptos::prelude::*;
use onbeat_model::{LogMatch, Run, RunId, RunState, SearchedField, Time};

use crate::components::{ExactTime, RunBadge, href_with};
use crate::language::{tr, translated};

/// A row shows at most this many characters before the match, so that the match is in view.
const LEAD_CHARS: usize = 120;

#[derive(Clone)]
pub(super) struct Match {
    href: String,
    job: String,
    scheduled_at: Time,
    state: Option<RunState>,
    item: Option<String>,
    place: Place,
    text: String,
}

#[derive(Clone, Copy)]
enum Place {
    Field(SearchedField),
    Line(u64),
}

impl Match {
    pub fn of_run(run: Run) -> Self {
        let (field, item, text) = match run.found {
            Some(found) => (found.field, found.item, found.text),
            None => (SearchedField::Result, None, run.message),
        };
        Self {
            href: page_of(run.id, item.as_deref(), Vec::new()),
            job: format!("{}/{}", run.group, run.job_name),
            scheduled_at: run.scheduled_at,
            state: Some(run.state),
            item,
            place: Place::Field(field),
            text,
        }
    }

    pub fn of_line(line: LogMatch) -> Self {
        let query = vec![
            ("attempt", line.attempt.to_string()),
            ("line", line.line_number.to_string()),
        ];
        Self {
            href: page_of(line.run, line.item.as_deref(), query),
            job: format!("{}/{}", line.group, line.job_name),
            scheduled_at: line.scheduled_at,
            state: None,
            item: line.item,
            place: Place::Line(line.line_number),
            text: strip_str(&line.text).to_string(),
        }
    }
}

fn page_of(run: RunId, item: Option<&str>, mut query: Vec<(&str, String)>) -> String {
    let Some(key) = item else {
        return href_with(format!("/runs/{run}"), &query);
    };
    query.insert(0, ("key", key.to_owned()));
    href_with(format!("/runs/{run}/item"), &query)
}

pub(super) fn match_row(found: Match, wanted: &str) -> AnyView {
    let Match {
        href,
        job,
        scheduled_at,
        state,
        item,
        place,
        text,
    } = found;
    let place = translated(move |locale| {
        let place = match place {
            Place::Field(SearchedField::Params) => tr!(locale, job.params),
            Place::Field(SearchedField::Key) => tr!(locale, run_search.key),
            Place::Field(SearchedField::Result) => tr!(locale, run.result),
            Place::Line(number) => tr!(locale, run_search.line, number),
        };
        match &item {
            Some(key) => tr!(locale, run_search.of_item, key, place),
            None => place,
        }
    });
    let [before, hit, after] = split_at_match(&text, wanted.trim());
    view! {
        <li>
            <a class="plain" href=href>
                <span class="origin">
                    <span class="name">{job}</span>
                    {state.map(|state| view! { <RunBadge state=Signal::stored(state) /> })}
                    <span class="muted"><ExactTime at=scheduled_at /></span>
                    <span class="muted">{place}</span>
                </span>
                <span class="code">{before}<mark>{hit}</mark>{after}</span>
            </a>
        </li>
    }
    .into_any()
}

/// Gives the text before, in and after the first match. Letters are compared one by one, since lowering the whole text
/// could change its length.
fn split_at_match(text: &str, wanted: &str) -> [String; 3] {
    let text = Vec::from_iter(text.chars());
    let wanted = Vec::from_iter(wanted.chars());
    let is_same = |(a, b): (&char, &char)| a.to_lowercase().eq(b.to_lowercase());
    let is_match = |part: &[char]| part.iter().zip(&wanted).all(is_same);
    let Some(start) = text.windows(wanted.len().max(1)).position(is_match) else {
        return [String::from_iter(text), String::new(), String::new()];
    };
    let (before, rest) = text.split_at(start);
    let (hit, after) = rest.split_at(wanted.len());
    let (hidden, lead) = before.split_at(start.saturating_sub(LEAD_CHARS));
    let mark = (!hidden.is_empty()).then_some(&'…');
    [
        mark.into_iter().chain(lead).collect(),
        String::from_iter(hit),
        String::from_iter(after),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_match_is_marked_in_any_letter_case_and_brought_into_view() {
        assert_eq!(
            split_at_match("İ 订单 ÜB-7 paid", "üb-7"),
            ["İ 订单 ", "ÜB-7", " paid"]
        );
        let [before, hit, _] = split_at_match(&format!("{}A", "x".repeat(900)), "a");
        assert_eq!(
            [before, hit],
            [format!("…{}", "x".repeat(LEAD_CHARS)), "A".to_owned()]
        );
    }
}
