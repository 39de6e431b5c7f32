//! The path under which a reverse proxy serves the console.

use std::sync::OnceLock;

use leptos_router::{PartialPathMatch, PathSegment, PossibleRouteMatch};

static BASE: OnceLock<String> = OnceLock::new();

/// Must come before the first render, on the server and in the browser. `path` has no final slash.
pub fn set_base(path: &str) {
    let base = BASE.get_or_init(|| path.to_owned());
    _ = leptos::server_fn::client::try_set_server_url(base);
}

fn base() -> &'static str {
    BASE.get().map_or("", String::as_str)
}

/// Every link to one of the console's own paths goes through this, and so does every `navigate`.
pub fn href(path: impl AsRef<str>) -> String {
    format!("{}{}", base(), path.as_ref())
}

/// The start of every route. The router's own `base` is not used, since it is added to the target of a
/// `navigate` but not to that of a link.
#[derive(Clone, Copy, Debug)]
pub struct Base;

impl PossibleRouteMatch for Base {
    fn optional(&self) -> bool {
        false
    }

    fn test<'a>(&self, path: &'a str) -> Option<PartialPathMatch<'a>> {
        let (matched, remaining) = path.split_at_checked(base().len())?;
        (matched == base()).then(|| PartialPathMatch::new(remaining, Vec::new(), matched))
    }

    fn generate_path(&self, path: &mut Vec<PathSegment>) {
        path.push(PathSegment::Static(base().into()));
    }
}
