//! Reads and changes the ids, filters and page cursors, all of which live in the URL.

use std::str::FromStr;

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate, use_params_map};
use url::form_urlencoded::{Serializer, parse};

use super::not_found::NotFoundPage;
use crate::language::{Text, text};

const CURSOR: &str = "cursor";
/// The cursors of the pages between the first and this one. A cursor leads only forwards, so they are the way back.
const EARLIER: &str = "earlier";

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

/// Builds a form afresh for each query, which says what the form is about.
pub fn with_query(page: impl Fn(Query) -> AnyView + Send + 'static) -> impl IntoView {
    let query = Query::of_page();
    let own_path = query.path.get_untracked();
    // The query of the next page arrives while this one is still there.
    let search = Memo::new(move |before: Option<&String>| match before {
        Some(before) if query.path.get() != own_path => before.clone(),
        _ => query.search.get(),
    });
    move || {
        search.with(|_| ());
        untrack(|| page(query))
    }
}

/// Gives the address of one of the console's pages with a query.
pub fn href_with(path: String, query: &[(&str, String)]) -> String {
    let query = query.iter().filter(|(_, value)| !value.is_empty());
    let search = Serializer::new(String::new()).extend_pairs(query).finish();
    crate::href(if search.is_empty() {
        path
    } else {
        format!("{path}?{search}")
    })
}

#[derive(Clone, Copy)]
pub struct Query {
    path: Memo<String>,
    /// The raw query string. The router's own map is not used, because it decodes each value twice.
    search: Memo<String>,
    replace: Callback<String>,
}

impl Query {
    pub fn of_page() -> Self {
        let location = use_location();
        let navigate = use_navigate();
        let in_place = || NavigateOptions {
            replace: true,
            scroll: false,
            ..NavigateOptions::default()
        };
        let replace = Callback::new(move |url: String| navigate(&url, in_place()));
        Self {
            path: location.pathname,
            search: location.search,
            replace,
        }
    }

    /// A value that cannot be read counts as absent.
    pub fn get<T: FromStr>(self, key: &str) -> Option<T> {
        parse(self.search.read().as_bytes())
            .find(|(own, value)| own == key && !value.is_empty())?
            .1
            .parse()
            .ok()
    }

    pub fn cursor<T: FromStr>(self) -> Option<T> {
        self.get(CURSOR)
    }

    /// Gives the query without the page's position.
    pub fn filters(self) -> String {
        self.search_with(&[])
    }

    /// Changes a filter, and returns to the first page. An empty value removes the filter.
    pub fn set(self, key: &'static str, value: String) {
        self.set_all(&[(key, value)]);
    }

    pub fn set_all(self, changes: &[(&str, String)]) {
        self.replace.run(untrack(|| self.url_with(changes)));
    }

    fn url_with(self, changes: &[(&str, String)]) -> String {
        match self.search_with(changes).as_str() {
            "" => self.path.get(),
            search => format!("{}?{search}", self.path.get()),
        }
    }

    fn search_with(self, changes: &[(&str, String)]) -> String {
        let search = self.search.read();
        let is_replaced = |key: &str| {
            [CURSOR, EARLIER].contains(&key) || changes.iter().any(|(own, _)| *own == key)
        };
        let others = parse(search.as_bytes()).filter(|(key, _)| !is_replaced(key));
        let changes = changes
            .iter()
            .map(|(key, value)| ((*key).into(), value.into()));
        let pairs = others.chain(changes).filter(|(_, value)| !value.is_empty());
        Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    /// Gives the cursor of each page after the first, up to this one.
    fn cursors(self) -> Vec<String> {
        let earlier = self.get::<String>(EARLIER).unwrap_or_default();
        let earlier = earlier
            .split_terminator('_')
            .map(|cursor| cursor.replace("%5F", "_").replace("%25", "%"));
        earlier.chain(self.cursor()).collect()
    }

    fn url_of_page(self, mut cursors: Vec<String>) -> String {
        let last = cursors.pop().unwrap_or_default();
        let escape = |cursor: &String| cursor.replace('%', "%25").replace('_', "%5F");
        let earlier: Vec<_> = cursors.iter().map(escape).collect();
        self.url_with(&[(CURSOR, last), (EARLIER, earlier.join("_"))])
    }
}

#[component]
pub fn Pager(query: Query, next: Signal<Option<String>>) -> impl IntoView {
    let link = move |label: Text, cursors: Signal<Option<Vec<String>>>| {
        let href = move || query.url_of_page(cursors.get().unwrap_or_default());
        view! { <a class="button" href=href hidden=move || cursors.read().is_none()>{label}</a> }
    };
    let first = move || query.cursor::<String>().map(|_| Vec::new());
    let previous = move || Some(query.cursors().split_last()?.1.to_vec());
    // Until the next page has come, `next` is still the cursor that asked for it.
    let following = move || {
        let mut cursors = query.cursors();
        cursors.push(next.get()?);
        cursors.dedup();
        Some(cursors)
    };
    view! {
        <div class="pager">
            {link(text!(page.first), Signal::derive(first))}
            {link(text!(page.previous), Signal::derive(previous))}
            {link(text!(page.next), Signal::derive(following))}
        </div>
    }
}
