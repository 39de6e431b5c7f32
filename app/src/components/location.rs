//! Ids, filters and pages, all of which live in the URL.

use std::str::FromStr;

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate, use_params_map};
use leptos_router::params::ParamsMap;

use crate::language::{Text, text};
use crate::pages::NotFoundPage;

const CURSOR: &str = "cursor";

/// Builds a page afresh for each `:id` in its path.
pub fn with_id<Id>(page: fn(Id) -> AnyView) -> impl IntoView
where
    Id: FromStr + Copy + PartialEq + Send + Sync + 'static,
{
    let params = use_params_map();
    let id = Memo::new(move |_| params.read().get_str("id")?.parse().ok());
    move || match id.get() {
        Some(id) => untrack(|| page(id)),
        None => NotFoundPage().into_any(),
    }
}

#[derive(Clone, Copy)]
pub struct Query {
    path: Memo<String>,
    pairs: Memo<ParamsMap>,
    replace: Callback<String>,
}

impl Query {
    pub fn of_page() -> Self {
        let (location, navigate) = (use_location(), use_navigate());
        let in_place = || NavigateOptions { replace: true, scroll: false, ..NavigateOptions::default() };
        let replace = Callback::new(move |url: String| navigate(&url, in_place()));
        Self { path: location.pathname, pairs: location.query, replace }
    }

    /// A value that cannot be read counts as absent.
    pub fn get<T: FromStr>(self, key: &str) -> Option<T> {
        self.pairs.read().get_str(key).filter(|value| !value.is_empty())?.parse().ok()
    }

    pub fn cursor(self) -> Option<i64> {
        self.get(CURSOR)
    }

    /// Changes a filter, and returns to the first page. An empty value removes the filter.
    pub fn set(self, key: &'static str, value: String) {
        self.replace.run(untrack(|| self.url_with(key, value)));
    }

    fn url_with(self, key: &'static str, value: String) -> String {
        let mut pairs = self.pairs.get();
        pairs.remove(CURSOR);
        pairs.remove(key);
        if !value.is_empty() {
            // `insert` unescapes its value.
            pairs.insert(key, leptos_router::location::Url::escape(&value));
        }
        self.path.get() + &pairs.to_query_string()
    }
}

#[component]
pub fn Pager(query: Query, next: Signal<Option<i64>>) -> impl IntoView {
    let link = move |label: Text, cursor: Signal<Option<String>>| {
        let href = move || query.url_with(CURSOR, cursor.get().unwrap_or_default());
        view! { <a class="button" href=href hidden=move || cursor.read().is_none()>{label}</a> }
    };
    view! {
        <div class="pager">
            {link(text!(page.first), Signal::derive(move || query.cursor().map(|_| String::new())))}
            {link(text!(page.next), Signal::derive(move || next.get().map(|cursor| cursor.to_string())))}
        </div>
    }
}
