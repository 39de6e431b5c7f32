//! An executor's labels, and the dialog in which an administrator sets those of a listening one.

use leptos::prelude::*;
use onbeat_model::{Executor, GroupId, Labels, LabelsRequest, OperationError};

use crate::api::groups::label_executor;
use crate::components::{Checkbox, FormDialog, TextField};
use crate::language::{text, tr, translated};

pub fn label_list(executor: Memo<Executor>) -> AnyView {
    let shown = Memo::new(move |_| executor.with(|own| (own.labels.clone(), own.reserved)));
    let list = move || {
        let (labels, reserved) = shown.get();
        let label = |(name, value)| view! { <li class="code">{format!("{name}={value}")}</li> };
        (reserved || !labels.is_empty()).then(|| {
            view! {
                <ul class="name-list executor-labels" aria-label=text!(targeting.labels)>
                    {reserved.then(|| view! { <li class="reserved" title=text!(targeting.reserved_hint)>{text!(targeting.reserved)}</li> })}
                    {labels.iter().map(label).collect_view()}
                </ul>
            }
        })
    };
    list.into_any()
}

pub fn labels_form(group: GroupId, executor: Executor, on_close: Callback<()>) -> AnyView {
    let address = StoredValue::new(executor.address.to_string());
    let typed = RwSignal::new(executor.labels.to_string());
    let reserved = RwSignal::new(executor.reserved);
    let labels = move || Labels::parse(&typed.read()).map_err(|error| error.at("labels"));
    let errors = Signal::derive(move || Vec::from_iter(labels().err()));
    let save = Action::new(move |()| {
        let request = untrack(labels).map(|labels| LabelsRequest {
            executor: address.get_value(),
            labels: labels.into(),
            reserved: reserved.get_untracked(),
        });
        async move {
            let request = request.map_err(OperationError::from)?;
            label_executor(group, request).await.map(drop)
        }
    });
    let title =
        translated(move |locale| tr!(locale, targeting.labels_of, name = address.get_value()));
    view! {
        <FormDialog title errors save verb=text!(action.save) on_close>
            <TextField path="labels" label=text!(targeting.labels) value=typed hint=text!(targeting.own_labels_hint) example="zone=sh" code=true />
            <Checkbox id="reserved" label=text!(targeting.reserved) hint=text!(targeting.reserved_hint) value=reserved />
        </FormDialog>
    }
    .into_any()
}
