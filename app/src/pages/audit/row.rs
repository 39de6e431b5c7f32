use leptos::prelude::*;
use onbeat_model::{Action, AuditEvent};

use super::difference::{Difference, differences};
use super::words::{action_words, door_words};
use crate::components::{ExactTime, RelativeTime};
use crate::href;
use crate::language::{say, text, translated};

/// Changes longer than either are folded away.
const OPEN_FIELDS: usize = 3;
const OPEN_BYTES: usize = 240;

pub fn event_row(event: Memo<AuditEvent>) -> AnyView {
    let AuditEvent { at, actor, door, origin, action, subject, job, before, after, .. } =
        event.get_untracked();
    let actor = match actor.is_empty() {
        true => view! { <span class="muted">{text!(audit.unknown)}</span> }.into_any(),
        false => actor.into_any(),
    };
    let subject = match job.filter(|_| action != Action::DeleteJob) {
        Some(job) => view! { <a class="detail" href=href(format!("/jobs/{job}"))>{subject}</a> }.into_any(),
        None => view! { <span class="detail">{subject}</span> }.into_any(),
    };
    view! {
        <tr>
            <td class="wide">
                <span class="name" class:refused={action == Action::FailedSignIn}>
                    {translated(move |locale| action_words(action, locale))}
                </span>
                {subject}
            </td>
            <td>
                {actor}
                <span class="detail">
                    {translated(move |locale| format!("{} · {origin}", door_words(door, locale)))}
                </span>
            </td>
            <td><RelativeTime at /> <span class="detail"><ExactTime at /></span></td>
            <td class="wide">{changes(differences(before.as_ref(), after.as_ref()))}</td>
        </tr>
    }
    .into_any()
}

fn changes(differences: Vec<Difference>) -> Option<AnyView> {
    let number = Some(differences.len()).filter(|number| *number > 0)?;
    let bytes: usize =
        differences.iter().flat_map(|one| [&one.before, &one.after]).flatten().map(String::len).sum();
    let line = |Difference { field, before, after }| {
        view! {
            <dt>{field}</dt>
            <dd>
                {before.map(|text| view! { <del>{text}</del> })}
                {after.map(|text| view! { <ins>{text}</ins> })}
            </dd>
        }
    };
    let list = view! { <dl class="differences">{differences.into_iter().map(line).collect_view()}</dl> };
    Some(if number <= OPEN_FIELDS && bytes <= OPEN_BYTES {
        list.into_any()
    } else {
        let summary = translated(move |locale| say!(locale, audit.fields, number));
        view! { <details><summary>{summary}</summary> {list}</details> }.into_any()
    })
}
