use leptos::prelude::*;
use onbeat_model::Refusal;

use crate::SIGN_IN_PAGE;
use crate::api::Fault;
use crate::language::{Words, text, translated};

#[component]
pub fn FaultNotice(#[prop(into)] fault: Signal<Option<Fault>>) -> impl IntoView {
    // Polling brings the same fault again and again, and a screen reader should hear it once.
    let fault = Memo::new(move |_| fault.get());
    move || {
        let fault = fault.get()?;
        // Another tab, so that whatever was typed in this one stays.
        let sign_in = (fault == Refusal::Unauthenticated.into())
            .then(|| view! { <a href=SIGN_IN_PAGE target="_blank">{text!(sign_in.again)}</a> });
        Some(view! {
            <p class="notice bad" role="alert">
                <span>{translated(move |locale| fault.words(locale))}</span>
                {sign_in}
            </p>
        })
    }
}
