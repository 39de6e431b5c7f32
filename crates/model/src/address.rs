//! The address by which an executor is identified and, if it listens, called.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::input;
use crate::text::{name_key, normalize};
use crate::{FieldError, InputError};

const LINK_SCHEME: &str = "link://";

/// An executor's identity: its base URL if it listens, and `link://name/instance` if it is on the
/// native link. A URL stays as given, because its text decides the executor's place in ordering and
/// hashing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
pub struct Address(Arc<str>);

impl Address {
    pub fn parse(text: &str) -> Result<Self, InputError> {
        let address = Self(input::name(&normalize(text), 255)?.into());
        let url = Url::parse(&address.url("")).map_err(|_| InputError::BadAddress)?;
        let is_plain = url.username().is_empty()
            && url.password().is_none()
            && url.query().or(url.fragment()).is_none();
        if !matches!(url.scheme(), "http" | "https") || !is_plain || address.0.contains([' ', ','])
        {
            return Err(InputError::BadAddress);
        }
        refuse_link_local(&url).map(|()| address)
    }

    pub fn of_link(name: &str, instance: &str) -> Result<Self, FieldError> {
        let name = input::segment(name).map_err(|error| error.at("name"))?;
        let instance = input::segment(instance).map_err(|error| error.at("instance"))?;
        Ok(Self(format!("{LINK_SCHEME}{name}/{instance}").into()))
    }

    pub fn is_link(&self) -> bool {
        self.0.starts_with(LINK_SCHEME)
    }

    /// Returns the part of the address that stays the same when the executor restarts.
    pub fn stable_part(&self) -> &str {
        self.0
            .rsplit_once('/')
            .filter(|_| self.is_link())
            .map_or(&self.0, |(stable, _)| stable)
    }

    /// Skips validation, so `text` must be an address that was accepted before.
    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    pub fn url(&self, path: &str) -> String {
        let scheme = if self.0.contains("://") {
            ""
        } else {
            "http://"
        };
        format!("{scheme}{}/{path}", self.0.trim_end_matches('/'))
    }

    /// Returns whether both addresses lead to one executor. They may differ in letter case, in a
    /// final slash, or in whether `http://` is written.
    pub fn is_same_executor(&self, other: &Self) -> bool {
        self.url("").eq_ignore_ascii_case(&other.url(""))
    }

    /// Whether a person who typed `text` means this executor. A name alone stands for any process on the link that has it.
    pub fn is_called(&self, text: &str) -> bool {
        let stable = self.stable_part();
        let name = stable.strip_prefix(LINK_SCHEME).unwrap_or(stable);
        self.is_same_executor(&Self(normalize(text).into()))
            || [stable, name].map(name_key).contains(&name_key(text))
    }

    /// Gives a text that is equal for the addresses of [one executor](Self::is_same_executor).
    pub fn key(&self) -> String {
        self.url("").to_ascii_lowercase()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Refuses a URL whose host is a link-local IP address. A host name is not looked up here, so this
/// is only an early check.
pub(crate) fn refuse_link_local(url: &Url) -> Result<(), InputError> {
    let is_link_local = match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_link_local(),
        Some(Host::Ipv6(ip)) => {
            ip.is_unicast_link_local() || ip.to_ipv4().is_some_and(|ip| ip.is_link_local())
        }
        _ => false,
    };
    if is_link_local {
        Err(InputError::LinkLocal)
    } else {
        Ok(())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_keeps_its_text_and_joins_paths_with_one_slash() {
        for (text, url) in [
            ("http://10.0.0.1:9999/", "http://10.0.0.1:9999/run"),
            ("10.0.0.1:9999", "http://10.0.0.1:9999/run"),
            (
                "https://jobs.example.com/php-xxl-job",
                "https://jobs.example.com/php-xxl-job/run",
            ),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((address.as_str(), address.url("run").as_str()), (text, url));
        }
    }

    #[test]
    fn addresses_that_could_reach_something_else_are_refused() {
        for text in [
            "ftp://host/",
            "http://user:secret@host/",
            "http://host/?a=",
            "http://host/#",
            "a,b",
            "http://",
        ] {
            assert_eq!(Address::parse(text), Err(InputError::BadAddress), "{text}");
        }
        for text in [
            "http://169.254.10.20/",
            "http://[fe80::1]:9999/",
            "http://[::ffff:169.254.0.1]/",
            "2851998228",
        ] {
            assert_eq!(Address::parse(text), Err(InputError::LinkLocal), "{text}");
        }
    }
}
