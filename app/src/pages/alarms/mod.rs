//! The alarms page: open alarms, ended alarms, and silences.

mod row;
mod silence_form;
mod silences;

use leptos::prelude::*;
use onbeat_model::{Alarm, AlarmFilter, Page, Receiver, Right, Silence};
use serde::{Deserialize, Serialize};

use self::row::alarm_row;
pub use self::silence_form::SilencePage;
use self::silences::silence_list;
use crate::api::alarms::{list_alarms, list_receivers, list_silences};
use crate::components::{
    CurrentUser, PageHeader, Pager, Query, Select, labelled_options, live, rows, undelivered,
};
use crate::href;
use crate::language::text;

const PAGE_SIZE: u32 = 50;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AlarmsData {
    alarms: Page<Alarm>,
    silences: Vec<Silence>,
    receivers: Vec<Receiver>,
}

#[component]
pub fn AlarmsPage() -> impl IntoView {
    let me = CurrentUser::get();
    let query = Query::of_page();
    let fetch = move || {
        let open = Some(query.get("open").unwrap_or(true));
        let filter = AlarmFilter {
            open,
            limit: Some(PAGE_SIZE),
            cursor: query.cursor(),
            ..AlarmFilter::default()
        };
        async move {
            let alarms = list_alarms(filter).await?;
            Ok(AlarmsData {
                alarms,
                silences: list_silences().await?,
                receivers: list_receivers().await?,
            })
        }
    };
    let may_silence = move || me.may_anywhere(Right::Operate);
    view! {
        <PageHeader title=text!(alarms.title)>
            <div class="actions">
                <a class="button" href=href("/alarms/silence") hidden=move || !may_silence()>{text!(silences.create)}</a>

            </div>
        </PageHeader>
        {live(fetch, move |data| alarms_view(data, query))}
    }
}

fn alarms_view(data: Memo<AlarmsData>, query: Query) -> AnyView {
    let me = CurrentUser::get();
    let shows_open = move || query.get("open").unwrap_or(true);
    let none = move || data.read().alarms.items.is_empty();
    let lacks_channel = move || {
        me.is_admin()
            && !data
                .read()
                .receivers
                .iter()
                .any(|receiver| receiver.is_channel)
    };
    let options = labelled_options(vec![
        ("", text!(alarms.open)),
        ("false", text!(alarms.ended)),
    ]);
    let none_open = text!(alarms.none_open);
    let none_ended = text!(alarms.none_ended);
    let label = text!(alarms.show);
    view! {
        {undelivered(move || data.read().receivers.clone())}
        <p class="notice warning" hidden=move || !lacks_channel()>
            {text!(alarms.no_channel)}" "<a href=href("/alarms/channels/edit")>{text!(channels.create)}</a>
        </p>
        <div class="filters">
            <Select
                options
                value=Signal::derive(move || if shows_open() { String::new() } else { "false".to_owned() })
                on_pick=move |picked| query.set("open", picked)
                attr:aria-label=label
            />
        </div>
        <div class="card empty" hidden=move || !none()>
            <h2>{move || if shows_open() { none_open.get() } else { none_ended.get() }}</h2>
            <p>{text!(alarms.explanation)}</p>
        </div>
        <div class="card" hidden=none>
            <table class="alarms">
                <thead>
                    <tr>
                        <th>{text!(alarms.subject)}</th>
                        <th>{text!(alarms.trouble)}</th>
                        <th>{text!(alarms.cause)}</th>
                        <th>{text!(alarms.began)}</th>
                        <th><span class="unseen">{text!(page.actions)}</span></th>
                    </tr>
                </thead>
                <tbody>{rows(move || data.read().alarms.items.clone(), |alarm| alarm.id, alarm_row)}</tbody>
            </table>
        </div>
        <Pager query next=Signal::derive(move || Some(data.read().alarms.next?.to_string())) />
        {silence_list(Memo::new(move |_| data.read().silences.clone()))}
    }
    .into_any()
}
