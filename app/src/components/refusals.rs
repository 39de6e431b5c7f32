//! Reports the rows that a change to many has left as they were.

use leptos::prelude::*;
use onbeat_model::OperationError;

use crate::language::{Localize, Text, text, tr, translated};

/// Each refusal has the label of its row. Nothing is shown while there are none.
pub fn refusal_report(heading: Text, refusals: RwSignal<Vec<(String, OperationError)>>) -> AnyView {
    let reason = |(field, error): (String, OperationError)| {
        let message = move |locale| {
            tr!(
                locale,
                input_error.in_field,
                field = &field,
                error = error.localize(locale)
            )
        };
        view! { <li>{translated(message)}</li> }
    };
    let report = move || {
        let listed = Some(refusals.get()).filter(|refusals| !refusals.is_empty())?;
        Some(view! {
            <div class="notice bad bulk-report" role="alert">
                <div>
                    {heading}
                    <ul>{listed.into_iter().map(reason).collect_view()}</ul>
                </div>
                <button class="quiet" on:click=move |_| refusals.set(Vec::new())>
                    {text!(action.dismiss)}
                </button>
            </div>
        })
    };
    report.into_any()
}
