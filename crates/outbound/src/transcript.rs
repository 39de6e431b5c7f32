//! Writes the log of a call, with its secrets masked.

use onbeat_protocol::link::Masker;
use reqwest::Response;
use reqwest::header::{HeaderMap, SET_COOKIE};
use url::Url;

use crate::body::Body;
use crate::request::Request;
use crate::secret_forms::SECRET_HEADER;

/// A job may succeed every second, and its replies are seldom read. Those of failures are kept whole.
const MAX_BYTES_OF_SUCCESS: usize = 4 << 10;

/// The log of one call. Every line is masked on its way in.
pub(crate) struct Transcript {
    text: String,
    masker: Masker,
}

impl Transcript {
    pub fn new(masker: Masker) -> Self {
        Self {
            text: String::new(),
            masker,
        }
    }

    pub fn request_line(&mut self, request: &Request) {
        let url = without_credentials(&request.url);
        self.line(&format!("> {} {url}", request.method));
    }

    pub fn headers(&mut self, direction: char, headers: &HeaderMap) {
        for (name, value) in headers {
            let is_secret = value.is_sensitive() || name == SET_COOKIE;
            let value = if is_secret {
                SECRET_HEADER.into()
            } else {
                String::from_utf8_lossy(value.as_bytes())
            };
            self.line(&format!("{direction} {name}: {value}"));
        }
    }

    pub fn status(&mut self, response: &Response) {
        self.line(&format!("< {}", status_text(response)));
    }

    pub fn body(&mut self, body: &Body, succeeded: bool) {
        let text = body.text();
        let mut text = if body.has_ended() {
            self.masker.mask(&text)
        } else {
            self.masker.mask_cut(&text)
        }
        .into_owned();
        let is_shortened = succeeded && text.len() > MAX_BYTES_OF_SUCCESS;
        if is_shortened {
            text.truncate(text.floor_char_boundary(MAX_BYTES_OF_SUCCESS));
        }
        for line in text.lines() {
            self.text.extend([line, "\n"]);
        }
        if is_shortened {
            self.line("[The reply is cut here, at 4 KB, because the call succeeded]");
        } else if body.is_over_limit() {
            self.line("[The reply is cut here, at 1 MB]");
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker.mask(text).into_owned()
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn line(&mut self, line: &str) {
        let line = self.mask(line);
        self.text.extend([&line, "\n"]);
    }
}

/// The user name is dropped too, because it is often a token.
pub(crate) fn without_credentials(url: &Url) -> Url {
    let mut url = url.clone();
    // Both setters fail only for a URL without a host.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url
}

/// The status with its name, such as `HTTP 404 Not Found`.
pub(crate) fn status_text(response: &Response) -> String {
    let status = response.status();
    format!(
        "HTTP {} {}",
        status.as_u16(),
        status.canonical_reason().unwrap_or_default()
    )
    .trim_end()
    .to_owned()
}
