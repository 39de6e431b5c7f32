use chrono_tz::TZ_VARIANTS;
use leptos::prelude::*;
use onbeat_model::{JobId, ScheduleDraft};

use super::entries::{Entries, Kind};
use super::preview::SchedulePreview;
use crate::clock::browser_zone;
use crate::components::TextField;
use crate::language::text;

#[component]
pub fn ScheduleSection(entries: Entries, job: Option<JobId>) -> impl IntoView {
    let Entries { kind, zone, .. } = entries;
    Effect::new(move || {
        if zone.read_untracked().is_empty() {
            zone.set(browser_zone().to_string());
        }
    });
    let scheduled = Memo::new(move |_| kind.get() != Kind::Manual);
    let has_more = move || {
        entries.schedule().is_some_and(|ScheduleDraft { start, end, spread, calendar, .. }| {
            start.or(end).or(calendar).is_some() || spread.is_some()
        })
    };
    let manual = || view! { <p class="note">{text!(job.manual_hint)}</p> };
    let zones = TZ_VARIANTS
        .iter()
        .map(|zone| zone.name())
        .filter(|name| name.contains('/') && !name.starts_with("Etc/"));

    view! {
        <section class="card fields">
            <KindSwitch kind />
            <Show when=move || scheduled.get() fallback=manual>
                <div class="pair">
                    <div>
                        {cadence_field(entries)}
                        <TextField
                            path="schedule.zone"
                            label=text!(job.zone)
                            value=zone
                            list="zones"
                            example="UTC"
                        />
                    </div>
                    <SchedulePreview entries job />
                </div>
                <p class="note" hidden=move || !has_more()>{text!(job.kept)}</p>
            </Show>
            <datalist id="zones">{zones.map(|name| view! { <option value=name /> }).collect_view()}</datalist>
        </section>
    }
}

#[component]
fn KindSwitch(kind: RwSignal<Kind>) -> impl IntoView {
    let first = kind.get_untracked();
    let choices = [
        (Kind::Cron, text!(job.kind_cron)),
        (Kind::Every, text!(job.kind_every)),
        (Kind::Delay, text!(job.kind_delay)),
        (Kind::At, text!(job.kind_at)),
        (Kind::Manual, text!(job.kind_manual)),
    ];
    let offered =
        choices.into_iter().filter(|(own, _)| *own == first || !matches!(own, Kind::Delay | Kind::At));
    let choice = move |(own, label)| {
        view! {
            <label>
                <input type="radio" name="kind" checked=own == first on:change=move |_| kind.set(own) />
                <span>{label}</span>
            </label>
        }
    };
    view! {
        <fieldset class="field">
            <legend>{text!(jobs.schedule)}</legend>
            <div class="segments">{offered.map(choice).collect_view()}</div>
        </fieldset>
    }
}

/// Keyed by the kind, because one input must not be handed from one entry to another.
fn cadence_field(entries: Entries) -> AnyView {
    let field = move |kind: Kind| {
        let (label, value, hint, example) = match kind {
            Kind::Cron => (text!(job.cron), entries.cron, text!(job.cron_hint), "0 0 2 * * ?"),
            Kind::Every => (text!(job.every), entries.every, text!(job.span_hint), "5m"),
            Kind::Delay => (text!(job.delay), entries.delay, text!(job.span_hint), "5m"),
            Kind::At => (text!(job.at), entries.at, text!(job.at_hint), "2027-03-28 09:30"),
            Kind::Manual => return None,
        };
        Some(view! { <TextField path=kind.path() label value hint example code=true /> })
    };
    view! { <For each=move || [entries.kind.get()] key=|kind| kind.path() children=field /> }.into_any()
}
