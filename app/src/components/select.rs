use std::fmt::Display;

use leptos::prelude::*;

use crate::language::{Choice, Words};

/// Each option's value and label.
pub type Options = Signal<Vec<(String, String)>>;

pub fn keyword_options<T: Display + Words + Sync>(all: &'static [T]) -> Options {
    let choice = Choice::get();
    Signal::derive(move || all.iter().map(|word| (word.to_string(), word.words(choice.locale()))).collect())
}

#[component]
pub fn Select(
    options: Options,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] on_pick: Callback<(String,)>,
) -> impl IntoView {
    // Touching the options of an open list would close it.
    let options = Memo::new(move |_| options.get());
    let option = move |(own, label): (String, String)| {
        let selected = own == *value.read();
        view! { <option value=own selected=selected prop:selected=selected>{label}</option> }
    };
    view! {
        <select on:change=move |event| on_pick.run((event_target_value(&event),))>
            {move || options.get().into_iter().map(option).collect_view()}
        </select>
    }
}
