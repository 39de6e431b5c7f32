//! Who changed a job's settings, and which of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use leptos::prelude::*;
use onbeat_model::{Action, AuditEvent, Job};
use serde_json::Value;

use crate::api::overview::job_changes;
use crate::components::{RelativeTime, polled};
use crate::language::text;

const REFRESH: Duration = Duration::from_secs(60);

#[component]
pub fn ChangeList(job: Memo<Job>) -> impl IntoView {
    let version = Memo::new(move |_| job.with(|job| (job.id, job.revision)));
    let events = polled(REFRESH, move || job_changes(version.get().0));
    let events = move || events.get().unwrap_or_default();
    view! {
        <section class="card job-changes" hidden=move || events().is_empty()>
            <header class="card-header"><h2>{text!(job_page.changes)}</h2></header>
            <ol><For each=events key=|event| event.id children=change /></ol>
        </section>
    }
}

fn change(event: AuditEvent) -> AnyView {
    let (verb, fields) = match (event.action, &event.before, &event.after) {
        (Action::CreateJob, ..) => (text!(job_page.created), Vec::new()),
        (Action::StartJob, ..) => (text!(job_page.was_started), Vec::new()),
        (Action::StopJob, ..) => (text!(job_page.was_stopped), Vec::new()),
        (_, Some(before), Some(after)) => (text!(job_page.edited), differences(before, after)),
        _ => (text!(job_page.edited), Vec::new()),
    };
    let field = |[path, before, after]: [String; 3]| {
        view! { <div class="difference code"><span>{path}</span><del>{before}</del><ins>{after}</ins></div> }
    };
    view! {
        <li>
            <p>
                <span><span class="name">{event.actor}</span>" "{verb}</span>
                <span class="muted"><RelativeTime at=event.at /></span>
            </p>
            {fields.into_iter().map(field).collect_view()}
        </li>
    }
    .into_any()
}

/// Each setting that differs: its path as in the API, and both values.
fn differences(before: &Value, after: &Value) -> Vec<[String; 3]> {
    let (before, after) = (leaves("", before), leaves("", after));
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let entry = |path: &String| {
        let [old, new] = [&before, &after].map(|side| side.get(path).cloned().unwrap_or_default());
        (old != new).then(|| [path.clone(), old, new])
    };
    paths.into_iter().filter_map(entry).collect()
}

fn leaves(path: &str, value: &Value) -> BTreeMap<String, String> {
    let text = match value {
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            return fields
                .iter()
                .flat_map(|(name, value)| leaves(&format!("{path}{dot}{name}"), value))
                .collect();
        }
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    BTreeMap::from([(path.to_owned(), text)])
}
