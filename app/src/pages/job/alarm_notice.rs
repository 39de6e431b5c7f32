//! The notice on a job that does not run as its settings suggest: it is set aside, lacks a period, or has
//! late timers.

use leptos::prelude::*;
use onbeat_model::{Alarm, AlarmFilter, JobId, Page, Trouble};

use crate::api::alarms::list_alarms;
use crate::components::live;
use crate::href;
use crate::language::translated;

#[component]
pub fn AlarmNotice(id: JobId) -> impl IntoView {
    let open_alarms = move || {
        list_alarms(AlarmFilter {
            open: Some(true),
            job: Some(id),
            ..AlarmFilter::default()
        })
    };
    live(open_alarms, |alarms: Memo<Page<Alarm>>| {
        let trouble = Memo::new(move |_| {
            let mut troubles = alarms.get().items.into_iter().map(|alarm| alarm.trouble);
            troubles.find(|trouble| {
                matches!(
                    trouble,
                    Trouble::SetAside { .. } | Trouble::PeriodAssumed | Trouble::TimersLate { .. }
                )
            })
        });
        (move || trouble.get().map(notice)).into_any()
    })
}

fn notice(trouble: Trouble) -> impl IntoView {
    let trouble = StoredValue::new(trouble);
    view! {
        <p class="notice bad" role="alert">
            <a href=href("/alarms")>{translated(move |locale| trouble.read_value().headline(locale.into()))}</a>
            {translated(move |locale| trouble.read_value().cause(locale.into()))}
        </p>
    }
}
