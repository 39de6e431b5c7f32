//! A list's filter that picks one value for a key of the URL.

use leptos::prelude::*;

use super::{Options, Query, Select, with_blank};
use crate::language::Text;

/// `all` labels the choice that leaves the key out.
pub fn select_filter(
    query: Query,
    key: &'static str,
    label: Text,
    all: Text,
    some: Options,
) -> AnyView {
    let options = with_blank(all, some);
    let value = Signal::derive(move || {
        let wanted = query.get::<String>(key).unwrap_or_default();
        let known = some
            .get()
            .into_iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(&wanted));
        known.map(|(own, _)| own).unwrap_or_default()
    });
    view! { <Select options value on_pick=move |value| query.set(key, value) attr:aria-label=label /> }
        .into_any()
}
