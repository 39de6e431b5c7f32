use std::fmt;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::input::{self, Faults, filled, tidy};
use crate::keyword::keyword;
use crate::{FieldError, Flaw, GroupId, Time};

const MAX_ADDRESSES: usize = 1000;

/// The executors of one service. Its name is what XXL-JOB calls the app name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Group {
    pub id: GroupId,
    pub name: String,
    pub title: String,
    /// Entered by hand. If there are none, executors register themselves.
    pub addresses: Vec<Address>,
    pub scripts: bool,
    pub tokenless: bool,
    pub max_concurrent: Option<u32>,
    pub executors: Vec<Executor>,
}

/// The only reply that shows a group's token.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct GroupWithToken {
    #[serde(flatten)]
    pub group: Group,
    pub token: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Executor {
    pub address: Address,
    pub state: ExecutorState,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub last_seen: Option<Time>,
}

keyword! {
    pub enum ExecutorState {
        /// Takes runs.
        Live,
        /// The server's calls do not get through.
        Unreachable,
        /// Signed off, or its heartbeats stopped.
        Gone,
    }
}

/// An executor's base URL. The text stays as given, because it is the executor's identity and decides
/// its place in ordering and hashing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String))]
pub struct Address(Arc<str>);

impl Address {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        let address = Self(input::name(&tidy(text), 255)?.into());
        let url = Url::parse(&address.url("")).map_err(|_| Flaw::BadAddress)?;
        let plain =
            url.username().is_empty() && url.password().is_none() && url.query().or(url.fragment()).is_none();
        if !matches!(url.scheme(), "http" | "https") || !plain || address.0.contains([' ', ',']) {
            return Err(Flaw::BadAddress);
        }
        let link_local = match url.host() {
            Some(Host::Ipv4(ip)) => ip.is_link_local(),
            Some(Host::Ipv6(ip)) => {
                ip.is_unicast_link_local() || ip.to_ipv4().is_some_and(|ip| ip.is_link_local())
            }
            _ => false,
        };
        if link_local { Err(Flaw::LinkLocal) } else { Ok(address) }
    }

    /// For text that `parse` has accepted before.
    pub fn from_stored(text: &str) -> Self {
        Self(text.into())
    }

    pub fn url(&self, path: &str) -> String {
        let scheme = if self.0.contains("://") { "" } else { "http://" };
        format!("{scheme}{}/{path}", self.0.trim_end_matches('/'))
    }

    /// Whether both lead to one executor, though they may differ in letter case, scheme or final slash.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.url("").eq_ignore_ascii_case(&other.url(""))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct GroupDraft {
    pub name: String,
    pub title: String,
    /// Lists the executors by hand. Leave it empty to let them register themselves.
    pub addresses: Vec<AddressDraft>,
    /// Allows script jobs in this group.
    pub scripts: bool,
    /// Admits executors that bring no token at all.
    pub tokenless: bool,
    /// How many of the group's runs may be under way at once.
    pub max_concurrent: Option<u32>,

    // Read-only parts of a group are passed over, so that a reply can be edited and sent back.
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub id: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub executors: IgnoredAny,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected an address, or an object with `address` and `token`"
)]
pub enum AddressDraft {
    /// Is sent the token that it has been sent so far or, if it is new, the group's.
    Plain(String),
    WithToken {
        address: String,
        token: Option<String>,
    },
}

#[derive(Clone, PartialEq)]
pub struct GroupSpec {
    pub name: String,
    pub title: String,
    pub addresses: Vec<ListedAddress>,
    pub scripts: bool,
    pub tokenless: bool,
    pub max_concurrent: Option<u32>,
}

#[derive(Clone, PartialEq)]
pub struct ListedAddress {
    pub address: Address,
    pub token: Option<String>,
}

impl GroupDraft {
    pub fn validate(&self) -> Result<GroupSpec, Vec<FieldError>> {
        let mut faults = Faults::default();
        let spec = GroupSpec {
            name: faults.take("name", input::segment(&self.name)),
            title: faults.take("title", input::line(&self.title, 128)),
            addresses: self.listed(&mut faults),
            scripts: self.scripts,
            tokenless: self.tokenless,
            max_concurrent: self
                .max_concurrent
                .map(|max| faults.take("max_concurrent", input::number(max, 1, 1_000_000))),
        };
        faults.finish(spec)
    }

    fn listed(&self, faults: &mut Faults) -> Vec<ListedAddress> {
        if self.addresses.len() > MAX_ADDRESSES {
            faults.add("addresses", Flaw::TooMany { max: MAX_ADDRESSES });
            return Vec::new();
        }
        let mut listed: Vec<ListedAddress> = Vec::new();
        for (index, draft) in self.addresses.iter().enumerate() {
            let field = format!("addresses[{index}]");
            let (address, token) = match draft {
                AddressDraft::Plain(address) if tidy(address).is_empty() => continue,
                AddressDraft::Plain(address) => (address, None),
                AddressDraft::WithToken { address, token } => (address, filled(token)),
            };
            let token = token.map(|token| faults.take(&format!("{field}.token"), input::line(token, 255)));
            match Address::parse(address) {
                Ok(address) if listed.iter().any(|other| other.address.is_same_place(&address)) => {
                    faults.add(&field, Flaw::Repeated);
                }
                Ok(address) => listed.push(ListedAddress { address, token }),
                Err(flaw) => faults.add(&field, flaw),
            }
        }
        listed
    }
}

impl From<&Group> for GroupDraft {
    fn from(group: &Group) -> Self {
        Self {
            name: group.name.clone(),
            title: group.title.clone(),
            addresses: group
                .addresses
                .iter()
                .map(|address| AddressDraft::Plain(address.to_string()))
                .collect(),
            scripts: group.scripts,
            tokenless: group.tokenless,
            max_concurrent: group.max_concurrent,
            ..Self::default()
        }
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
            ("https://jobs.example.com/php-xxl-job", "https://jobs.example.com/php-xxl-job/run"),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((address.as_str(), address.url("run").as_str()), (text, url));
        }
    }

    #[test]
    fn addresses_that_could_reach_something_else_are_refused() {
        for text in
            ["ftp://host/", "http://user:secret@host/", "http://host/?a=", "http://host/#", "a,b", "http://"]
        {
            assert_eq!(Address::parse(text), Err(Flaw::BadAddress), "{text}");
        }
        for text in
            ["http://169.254.10.20/", "http://[fe80::1]:9999/", "http://[::ffff:169.254.0.1]/", "2851998228"]
        {
            assert_eq!(Address::parse(text), Err(Flaw::LinkLocal), "{text}");
        }
    }
}
