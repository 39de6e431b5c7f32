//! Works out the forms in which a call's secrets may show in its log.

use onbeat_protocol::link::{HttpCall, Masker};
use url::Url;

use crate::transcript::without_credentials;

/// What stands in the place of a header's secret value.
pub(crate) const SECRET_HEADER: &str = "[secret]";

/// The attempt's masks, with the forms that they take in the call's URL once that is parsed.
pub(crate) fn of_attempt(call: &HttpCall, masker: &Masker) -> Masker {
    if !masker.finds_in(&call.url) {
        return masker.clone();
    }
    let in_url = masker.masks().filter(|mask| call.url.contains(mask));
    let masks = masker.masks().map(str::to_owned);
    Masker::new(masks.chain(in_url.flat_map(parsed_forms)))
}

/// Adds the values of the secret headers. One masker has them all, since two in turn would leave a part of secrets that
/// overlap.
pub(crate) fn with_headers<'a>(masker: &Masker, values: impl Iterator<Item = &'a str>) -> Masker {
    let mut masks: Vec<_> = values.flat_map(header_forms).collect();
    if masks.is_empty() {
        return masker.clone();
    }
    if masker.is_empty() {
        return Masker::with_replacement(masks, SECRET_HEADER);
    }
    masks.extend(masker.masks().map(str::to_owned));
    Masker::new(masks)
}

/// A reply may quote `Bearer abc` without its scheme, in a JSON string or in a URL.
fn header_forms(value: &str) -> impl Iterator<Item = String> {
    let value = value.trim();
    let credential = value
        .split_once(' ')
        .map_or(value, |(_, credential)| credential.trim());
    [value, credential].into_iter().flat_map(|secret| {
        let json = secret.replace('\\', r"\\").replace('"', "\\\"");
        let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        [secret.to_owned(), json.replace('/', r"\/"), json, in_url]
    })
}

/// Parsing puts a host in lower case, and escapes other characters in a path, a query and a fragment.
fn parsed_forms(mask: &str) -> Vec<String> {
    let mut forms = vec![mask.to_lowercase()];
    // A secret may be the whole URL, as a chat robot's is, and the log shows a URL without its credentials.
    if let Ok(url) = Url::parse(mask) {
        forms.push(without_credentials(&url).into());
    }
    for base in ["http://host/-", "http://host/?", "http://host/#"] {
        let parsed = Url::parse(&format!("{base}{mask}")).ok();
        forms.extend(parsed.and_then(|url| Some(url.as_str().strip_prefix(base)?.to_owned())));
    }
    forms
}
