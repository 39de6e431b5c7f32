//! Groups and their executors.

use std::collections::BTreeMap;

use onbeat_model::Labels;
use onbeat_model::{
    Address, Capabilities, DrainEnd, ExecutorState, Group, GroupId, GroupSpec, Time,
};
use serde::{Deserialize, Serialize};

use crate::attempt::LogKey;

/// A group of executors. No type that holds a token is `Debug`, so that no token can slip into a
/// log.
#[derive(Clone)]
pub struct GroupRecord {
    pub id: GroupId,
    pub name: String,
    pub title: String,
    /// The token is stored in plain text, because hand-entered executors expect the server to
    /// present it.
    pub token: String,
    pub old_token: Option<OldToken>,
    /// The executors that were entered by hand.
    pub listed: Vec<Listing>,
    pub scripts: bool,
    pub tokenless: bool,
    pub max_concurrent: Option<u32>,
    pub copy_logs: bool,
    /// What administrators have set for listening executors, by [`Address::key`].
    pub executor_labels: BTreeMap<String, ExecutorLabels>,
    pub revision: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExecutorLabels {
    pub labels: Labels,
    pub is_reserved: bool,
}

#[derive(Clone)]
pub struct OldToken {
    pub token: String,
    pub until: Time,
}

impl GroupRecord {
    /// The first revision of a group. An address that `spec` lists without a token keeps the token
    /// that it has in `listed_before`, and otherwise gets the group's.
    pub fn from_spec(
        spec: GroupSpec,
        id: GroupId,
        token: String,
        listed_before: &[Listing],
    ) -> Self {
        let listed = spec.addresses.into_iter().map(|listed| {
            let before = listed_before
                .iter()
                .find(|listing| listing.address.is_same_executor(&listed.address));
            let token = listed
                .token
                .or_else(|| before.map(|listing| listing.token.clone()))
                .unwrap_or_else(|| token.clone());
            Listing {
                address: listed.address,
                token,
            }
        });
        let listed = listed.collect();
        Self {
            id,
            name: spec.name,
            title: spec.title,
            token,
            old_token: None,
            listed,
            scripts: spec.scripts,
            tokenless: spec.tokenless,
            max_concurrent: spec.max_concurrent,
            copy_logs: spec.copy_logs,
            executor_labels: BTreeMap::new(),
            revision: 1,
        }
    }

    /// The group's token and, until that expires, its previous token.
    pub fn own_tokens(&self, now: Time) -> impl Iterator<Item = &str> {
        self.old_token
            .iter()
            .filter(move |old| old.until > now)
            .map(|old| &*old.token)
            .chain([&*self.token])
    }

    /// Whether a token admits an executor to this group. The token that all groups share is not
    /// considered.
    pub fn admits(&self, token: &str, now: Time) -> bool {
        let mut tokens = self
            .own_tokens(now)
            .chain(self.listed.iter().map(|listing| &*listing.token));
        if token.is_empty() {
            self.tokenless
        } else {
            tokens.any(|own| own == token)
        }
    }

    /// Gives the address in the spelling in which it was entered by hand, or else unchanged.
    pub fn known_as(&self, address: &Address) -> Address {
        let mut listed = self.listed.iter().map(|listing| &listing.address);
        listed
            .find(|listed| listed.is_same_executor(address))
            .unwrap_or(address)
            .clone()
    }

    /// An executor on the link announces its labels, and an administrator sets those of a listening one.
    pub fn labels_of<'a>(&'a self, executor: &'a Target) -> (&'a Labels, bool) {
        static NONE: Labels = Labels::NONE;
        if let Some(offer) = &executor.offer {
            return (&offer.labels, offer.reserved);
        }
        let all = Some(&self.executor_labels).filter(|all| !all.is_empty());
        let set = all.and_then(|all| all.get(&executor.address.key()));
        set.map_or((&NONE, false), |set| (&set.labels, set.is_reserved))
    }

    pub fn is_built_in(&self) -> bool {
        self.name == Group::LOCAL
    }
}

/// The group that an executor asks to join, and whether the executor brought the token that all
/// groups share.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Admission {
    pub group: GroupId,
    pub is_shared: bool,
}

/// A hand-entered executor, and the token to send it.
#[derive(Clone, PartialEq)]
pub struct Listing {
    pub address: Address,
    pub token: String,
}

#[derive(Clone)]
pub struct ExecutorRecord {
    pub target: Target,
    pub state: ExecutorState,
    /// Whether `target` comes from the executor's own registration, not from a listing.
    pub registered: bool,
    /// A user has taken the executor out of routing.
    pub drained: bool,
    /// Format 1 did not store this. See [`Self::drain_end`].
    pub drained_until: Option<DrainEnd>,
    pub last_seen: Option<Time>,
    /// When the executor last registered or deregistered.
    pub announced_at: Option<Time>,
    /// A recent attempt that the executor reported on.
    pub witness: Option<LogKey>,
}

/// Everything that is needed to call an executor.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub address: Address,
    pub token: String,
    /// The group's name as the executor spells it.
    pub group_name: String,
    pub dialect: Dialect,
    /// What the executor can run. Only an executor on the link says so.
    pub offer: Option<Capabilities>,
}

impl ExecutorRecord {
    /// A listening executor of which nothing but the address is known.
    pub fn gone(address: Address) -> Self {
        Self {
            target: Target::listening(address, String::new(), String::new(), Dialect::default()),
            state: ExecutorState::Gone,
            registered: false,
            drained: false,
            drained_until: None,
            last_seen: None,
            announced_at: None,
            witness: None,
        }
    }

    /// What ends the executor's drain, if it is drained. A drain of format 1 ends as it was promised to.
    pub fn drain_end(&self) -> Option<DrainEnd> {
        let of_format_1 = if self.target.address.is_link() {
            DrainEnd::Restart
        } else {
            DrainEnd::Resume
        };
        self.drained
            .then(|| self.drained_until.unwrap_or(of_format_1))
    }

    pub fn shown_state(&self) -> ExecutorState {
        if self.drained && self.state == ExecutorState::Live {
            ExecutorState::Draining
        } else {
            self.state
        }
    }
}

impl Target {
    pub fn listening(
        address: Address,
        token: String,
        group_name: String,
        dialect: Dialect,
    ) -> Self {
        Self {
            address,
            token,
            group_name,
            dialect,
            offer: None,
        }
    }
}

/// The variants of XXL-JOB's protocol. They differ in the path that starts a run, which is the only
/// difference that one request cannot cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    /// XXL-JOB 2.2 to 3.4 use `/run`.
    #[default]
    Run,
    /// XXL-JOB 3.5 and later use `/trigger`.
    Trigger,
}

/// Some groups, or all groups if it holds `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupScope(pub Option<Vec<GroupId>>);

impl GroupScope {
    pub fn includes(&self, group: GroupId) -> bool {
        self.0.as_ref().is_none_or(|groups| groups.contains(&group))
    }
}
