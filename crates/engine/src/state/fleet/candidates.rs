//! The live executors that meet a requirement, and why there may be none.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use onbeat_model::{Address, Labels, Reason};
use onbeat_records::{GroupRecord, Target};
use rustc_hash::FxHashMap;

use super::requirement::{Ability, Requirement, takes_secrets};
use crate::decide::ring::Ring;

/// The most handlers that the reason for an unknown handler lists.
const MAX_LISTED_HANDLERS: usize = 100;

/// The live executors that meet one requirement, in their group's order.
#[derive(Default)]
pub(crate) struct Candidates {
    addresses: Vec<Address>,
    ring: OnceLock<Ring>,
}

impl Candidates {
    fn find<'a>(
        requirement: Requirement,
        group: &GroupRecord,
        live: impl Iterator<Item = &'a Target>,
    ) -> Self {
        let mut found =
            Vec::from_iter(live.filter(|executor| requirement.is_met_by(group, executor)));
        if let Some(canary) = requirement.canary {
            let is_on_its_side = |executor: &&Target| {
                group.labels_of(executor).0.has_all(canary.labels) == canary.is_for_canary
            };
            if found.iter().any(is_on_its_side) {
                found.retain(is_on_its_side);
            }
        }
        Self {
            addresses: found
                .iter()
                .map(|executor| executor.address.clone())
                .collect(),
            ring: OnceLock::new(),
        }
    }

    /// The ring for consistent hashing, which is built on first use.
    pub fn ring(&self) -> &Ring {
        self.ring.get_or_init(|| Ring::new(&self.addresses))
    }
}

impl Deref for Candidates {
    type Target = [Address];

    fn deref(&self) -> &[Address] {
        &self.addresses
    }
}

/// One group's candidates for each requirement that has been asked about.
#[derive(Default)]
pub(super) struct CandidateCache(FxHashMap<Targeting, ByAbility>);

#[derive(PartialEq, Eq, Hash)]
struct Targeting {
    labels: Labels,
    canary: Option<(Labels, bool)>,
    needs_secrets: bool,
}

#[derive(Default)]
struct ByAbility {
    by_handler: FxHashMap<String, Arc<Candidates>>,
    /// The key is a script's language, or "http".
    by_task_kind: FxHashMap<String, Arc<Candidates>>,
    by_listing_language: FxHashMap<String, Arc<Candidates>>,
}

impl CandidateCache {
    pub fn get_or_find<'a>(
        &mut self,
        requirement: Requirement,
        group: &GroupRecord,
        live: impl Iterator<Item = &'a Target>,
    ) -> Arc<Candidates> {
        let Requirement {
            ability,
            labels,
            canary,
            needs_secrets,
            named,
        } = requirement;
        let find = || Arc::new(Candidates::find(requirement, group, live));
        if !named.is_empty() {
            return find();
        }
        let targeting = Targeting {
            labels: labels.clone(),
            canary: canary.map(|canary| (canary.labels.clone(), canary.is_for_canary)),
            needs_secrets,
        };
        let caches = self.0.entry(targeting).or_default();
        let (cache, key) = match ability {
            Ability::Handler(name) => (&mut caches.by_handler, name),
            Ability::Script(language) => (&mut caches.by_task_kind, language.as_str()),
            Ability::ListingScript(language) => {
                (&mut caches.by_listing_language, language.as_str())
            }
            Ability::Http => (&mut caches.by_task_kind, "http"),
        };
        match cache.get(key) {
            Some(candidates) => candidates.clone(),
            None => cache.entry(key.to_owned()).or_insert_with(find).clone(),
        }
    }
}

/// Narrows the live executors by each part of the requirement in turn, and names the part that leaves none.
pub(super) fn why_none(
    requirement: Requirement,
    group: &GroupRecord,
    mut left: Vec<&Target>,
) -> Reason {
    left.retain(|executor| requirement.is_for(executor));
    if left.is_empty() {
        return match requirement.named {
            [] => Reason::NoExecutor,
            named => Reason::NamedExecutorAway {
                executors: named.to_vec(),
            },
        };
    }
    for (name, value) in requirement.labels.iter() {
        left.retain(|executor| group.labels_of(executor).0.has(name, value));
        if left.is_empty() {
            let label = format!("{name}={value}");
            return Reason::NoExecutorWithLabel { label };
        }
    }
    left.retain(|executor| {
        let (labels, is_reserved) = group.labels_of(executor);
        !is_reserved || requirement.asks_for(labels)
    });
    let is_offered = |ability: Ability| left.iter().any(|executor| ability.is_offered_by(executor));
    let lacks_secrets = |executor: &&Target| {
        requirement.ability.is_offered_by(executor) && !takes_secrets(executor)
    };
    match requirement.ability {
        _ if left.is_empty() => Reason::AllReserved,
        _ if requirement.needs_secrets && left.iter().any(lacks_secrets) => {
            Reason::NoExecutorForSecrets
        }
        Ability::Handler(_) => Reason::UnknownHandler {
            known: handlers_of(&left),
        },
        Ability::ListingScript(language) if is_offered(Ability::Script(language)) => {
            Reason::NoExecutorForItems
        }
        Ability::Script(language) | Ability::ListingScript(language) => Reason::NoExecutorFor {
            language: Some(language),
        },
        Ability::Http => Reason::NoExecutorFor { language: None },
    }
}

fn handlers_of(executors: &[&Target]) -> Vec<String> {
    let offers = executors
        .iter()
        .filter_map(|executor| executor.offer.as_ref());
    let handlers = BTreeSet::from_iter(offers.flat_map(|offer| &offer.handlers));
    handlers
        .into_iter()
        .take(MAX_LISTED_HANDLERS)
        .cloned()
        .collect()
}
