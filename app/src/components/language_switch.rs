use leptos::prelude::*;
use leptos_i18n::Locale as _;

use super::Select;
use crate::i18n::{Locale, use_i18n};
use crate::language::{say, text};

#[component]
pub fn LanguageSwitch() -> impl IntoView {
    let i18n = use_i18n();
    let options = Locale::get_all().iter().map(|&locale| (locale.to_string(), say!(locale, language.name)));
    view! {
        <Select
            options=Signal::stored(options.collect())
            value=Signal::derive(move || i18n.get_locale().to_string())
            on_pick=move |code: String| i18n.set_locale(code.parse().unwrap_or_default())
            attr:class="quiet"
            attr:aria-label=text!(language.label)
        />
    }
}
