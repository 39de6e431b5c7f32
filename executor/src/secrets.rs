//! The secrets of one attempt.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use onbeat_protocol::link::{self, Masker};
use parking_lot::Mutex;

const RECENT_SETS: usize = 16;

/// An attempt's secrets by name, and what hides them. A clone is cheap, and having none costs no allocation.
#[derive(Clone, Default)]
pub(crate) struct Secrets {
    values: Option<Arc<BTreeMap<String, String>>>,
    pub masker: Masker,
}

impl Secrets {
    pub fn new(values: BTreeMap<String, String>, masker: Masker) -> Self {
        let values = Some(Arc::new(values));
        Self { values, masker }
    }

    /// Gives each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.values.as_deref().into_iter().flatten()
    }

    /// The server tells no two names apart by their letter case.
    pub fn get(&self, name: &str) -> Result<&str, MissingSecret> {
        let found = self.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        let value = found.map(|(_, value)| value.as_str());
        value.ok_or_else(|| MissingSecret {
            name: name.to_owned(),
        })
    }
}

/// The secrets of the latest orders. A burst brings the same ones thousands of times, and its attempts share one copy.
#[derive(Default)]
pub(crate) struct RecentSecrets(Mutex<VecDeque<(link::Secrets, Secrets)>>);

impl RecentSecrets {
    pub fn share(&self, sent: link::Secrets) -> Secrets {
        if sent == link::Secrets::default() {
            return Secrets::default();
        }
        let mut recent = self.0.lock();
        if let Some((_, secrets)) = recent.iter().find(|(known, _)| *known == sent) {
            return secrets.clone();
        }
        let secrets = Secrets::new(sent.values.clone(), Masker::new(&sent.masks));
        recent.push_front((sent, secrets.clone()));
        recent.truncate(RECENT_SETS);
        secrets
    }
}

/// The run was not given the secret that its handler has asked for.
#[derive(Debug, thiserror::Error)]
#[error("this run has no secret \"{name}\"; add that name to the job's `secrets`")]
pub struct MissingSecret {
    name: String,
}
