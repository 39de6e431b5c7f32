//! Groups of executors, and the requests that change them.

use crate::Labels;
use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::input::{self, FieldErrors};
use crate::keyword::keyword;
use crate::text::{non_blank, normalize};
use crate::{Address, FieldError, GroupId, InputError, ScriptLanguage, SpanDraft, Time, limits};

/// The executors of one service. A group's name is what XXL-JOB calls the app name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Group {
    pub id: GroupId,
    pub name: String,
    pub title: String,
    /// The addresses that were entered by hand. If there are none, executors register themselves.
    pub addresses: Vec<Address>,
    pub scripts: bool,
    pub tokenless: bool,
    pub max_concurrent: Option<u32>,
    #[serde(default)]
    pub copy_logs: bool,
    /// True only for the group `local`, whose jobs are HTTP calls that the server makes itself.
    pub built_in: bool,
    /// The time until which the previous token still works.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub old_token_until: Option<Time>,
    pub executors: Vec<Executor>,
    /// Rises with every change to the settings. Send it as `if_revision`, so as not to overwrite
    /// someone else's change.
    pub revision: i64,
}

impl Group {
    pub const LOCAL: &str = "local";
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
    /// It is not kept up to date while a link is open, which `state` shows.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub last_seen: Option<Time>,
    /// What an executor on the native link has announced. A listening executor announces nothing.
    pub offer: Option<Capabilities>,
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
    #[serde(default)]
    pub labels: Labels,
    /// The executor takes only the runs that ask for it, or for one of its labels.
    #[serde(default)]
    pub reserved: bool,
    /// A user has taken the executor out of routing.
    pub drained: bool,
    /// What ends the drain, while there is one.
    pub drained_until: Option<DrainEnd>,
    /// How many attempts the executor has now.
    pub running: u32,
}

/// What an executor on the native link can run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = Offer))]
pub struct Capabilities {
    pub version: String,
    pub handlers: BTreeSet<String>,
    pub scripts: BTreeSet<ScriptLanguage>,
    pub http: bool,
    /// How many attempts the executor runs at once.
    pub capacity: u32,
    /// Whether the executor is sent runs ahead of their time, and keeps them until then.
    #[serde(default)]
    pub queues: bool,
    /// Whether the executor emits the items of a fan-out.
    #[serde(default)]
    pub items: bool,
    /// Whether the executor takes secrets, and masks them.
    #[serde(default)]
    pub secrets: bool,
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub reserved: bool,
}

keyword! {
    pub enum ExecutorState {
        /// The executor takes runs.
        Live,
        /// The executor finishes its attempts, and takes no new ones.
        Draining,
        /// The server's calls do not get through, or the executor's link is down.
        Unreachable,
        /// The executor has signed off, or its heartbeats have stopped.
        Gone,
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"name": "billing", "title": "Billing service"}))))]
pub struct GroupDraft {
    /// The name may not contain a slash. XXL-JOB calls it the app name.
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 64)
    )]
    pub name: String,
    #[cfg_attr(feature = "openapi", schema(max_length = 128))]
    pub title: String,
    /// Lists the executors by hand. Leave it empty to let them register themselves.
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub addresses: Vec<AddressDraft>,
    /// Allows script jobs in this group.
    pub scripts: bool,
    /// Admits executors that bring no token at all.
    pub tokenless: bool,
    /// How many of the group's runs may be under way at once.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 1000000))]
    pub max_concurrent: Option<u32>,
    /// Copies every log from the listening executors to the server, and not only those of failed attempts.
    pub copy_logs: bool,
    /// Refuses the change unless the group's `revision` is still this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_revision: Option<i64>,

    // A group's read-only fields are accepted and ignored, so that a reply can be edited and sent
    // back.
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub id: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub built_in: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub old_token_until: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub executors: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub revision: IgnoredAny,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected an address, or an object with `address` and `token`"
)]
pub enum AddressDraft {
    /// An address alone. The executor is sent the same token as before or, if it is new, the
    /// group's.
    Plain(String),
    WithToken {
        address: String,
        token: Option<String>,
    },
}

/// A validated [`GroupDraft`].
#[derive(Clone, PartialEq)]
pub struct GroupSpec {
    pub name: String,
    pub title: String,
    pub addresses: Vec<ListedAddress>,
    pub scripts: bool,
    pub tokenless: bool,
    pub max_concurrent: Option<u32>,
    pub copy_logs: bool,
}

#[derive(Clone, PartialEq)]
pub struct ListedAddress {
    pub address: Address,
    pub token: Option<String>,
}

impl GroupDraft {
    pub fn validate(&self) -> Result<GroupSpec, Vec<FieldError>> {
        let Self {
            name,
            title,
            addresses,
            scripts,
            tokenless,
            max_concurrent,
            copy_logs,
            if_revision: _,
            id: _,
            built_in: _,
            old_token_until: _,
            executors: _,
            revision: _,
        } = self;
        let mut errors = FieldErrors::default();
        let spec = GroupSpec {
            name: errors.take("name", input::segment(name)),
            title: errors.take("title", input::line(title, limits::GROUP_TITLE)),
            addresses: validate_addresses(addresses, &mut errors),
            scripts: *scripts,
            tokenless: *tokenless,
            copy_logs: *copy_logs,
            max_concurrent: max_concurrent
                .map(|max| errors.take("max_concurrent", input::number(max, 1, 1_000_000))),
        };
        errors.finish(spec)
    }
}

fn validate_addresses(drafts: &[AddressDraft], errors: &mut FieldErrors) -> Vec<ListedAddress> {
    if drafts.len() > limits::ADDRESSES {
        errors.add(
            "addresses",
            InputError::TooMany {
                max: limits::ADDRESSES,
            },
        );
        return Vec::new();
    }
    let mut listed: Vec<ListedAddress> = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        let field = format!("addresses[{index}]");
        let (address, token) = match draft {
            AddressDraft::Plain(address) if normalize(address).is_empty() => continue,
            AddressDraft::Plain(address) => (address, None),
            AddressDraft::WithToken { address, token } => (address, non_blank(token)),
        };
        let token = token.map(|token| {
            errors.take(
                &format!("{field}.token"),
                input::line(token, limits::EXECUTOR_TOKEN),
            )
        });
        match Address::parse(address) {
            Ok(address)
                if listed
                    .iter()
                    .any(|other| other.address.is_same_executor(&address)) =>
            {
                errors.add(&field, InputError::Repeated);
            }
            Ok(address) => listed.push(ListedAddress { address, token }),
            Err(error) => errors.add(&field, error),
        }
    }
    listed
}

impl From<&Group> for GroupDraft {
    fn from(group: &Group) -> Self {
        let Group {
            id: _,
            name,
            title,
            addresses,
            scripts,
            tokenless,
            max_concurrent,
            copy_logs,
            built_in: _,
            old_token_until: _,
            executors: _,
            revision: _,
        } = group;
        Self {
            name: name.clone(),
            title: title.clone(),
            addresses: addresses
                .iter()
                .map(|address| AddressDraft::Plain(address.to_string()))
                .collect(),
            scripts: *scripts,
            tokenless: *tokenless,
            copy_logs: *copy_logs,
            max_concurrent: *max_concurrent,
            if_revision: None,
            id: IgnoredAny,
            built_in: IgnoredAny,
            old_token_until: IgnoredAny,
            executors: IgnoredAny,
            revision: IgnoredAny,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"overlap": "1h"}))))]
pub struct TokenRequest {
    /// How long the old token goes on working, up to 30 days. If absent, it stops at once.
    pub overlap: Option<SpanDraft>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct DrainRequest {
    /// One of the group's executors, as it is listed.
    pub executor: Address,
    /// False puts the executor back into routing.
    pub drained: bool,
    #[serde(default)]
    pub until: DrainEnd,
}

keyword! {
    /// What ends a drain. Resuming the executor always does.
    #[derive(Default)]
    pub enum DrainEnd {
        /// The executor gets work again once it has been restarted.
        #[default]
        Restart,
        /// The executor stays drained through restarts.
        Resume,
    }
}
