use leptos::prelude::*;

use super::Remark;
use crate::language::Text;

/// A box for each of `names`. `chosen` holds those that are ticked.
pub fn name_ticks(
    path: &'static str,
    legend: Text,
    hint: Text,
    names: Vec<String>,
    chosen: RwSignal<Vec<String>>,
) -> AnyView {
    let tick = move |name: String| {
        let (label, checked) = (name.clone(), chosen.read_untracked().contains(&name));
        let pick = move |event| {
            chosen.update(|chosen| {
                chosen.retain(|other| *other != name);
                chosen.extend(event_target_checked(&event).then(|| name.clone()));
            })
        };
        view! { <label class="tick"><input type="checkbox" checked=checked on:change=pick /> <span>{label}</span></label> }
    };
    view! {
        <fieldset class="field" aria-describedby=format!("{path}-note")>
            <legend>{legend}</legend>
            <div class="ticks">{names.into_iter().map(tick).collect_view()}</div>
            {Remark::on(path, Some(hint)).note}
        </fieldset>
    }
    .into_any()
}
