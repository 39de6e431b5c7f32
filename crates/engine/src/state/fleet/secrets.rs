//! A group's secrets, as its orders need them.

use onbeat_model::Reason;
use onbeat_protocol::link;
use onbeat_records::SecretRecord;
use rustc_hash::FxHashMap;

/// The key is the secret's name, which a job spells as the group does.
#[derive(Default)]
pub(crate) struct GroupSecrets(FxHashMap<String, Secret>);

struct Secret {
    value: String,
    masks: Vec<String>,
}

impl GroupSecrets {
    pub fn insert(&mut self, record: SecretRecord) {
        let masks = record.masks();
        let secret = Secret {
            value: record.value,
            masks,
        };
        self.0.insert(record.name, secret);
    }

    pub fn for_order(&self, names: &[String]) -> Result<link::Secrets, Reason> {
        let mut secrets = link::Secrets::default();
        for name in names {
            let Some(secret) = self.0.get(name) else {
                return Err(Reason::SecretMissing { name: name.clone() });
            };
            secrets.values.insert(name.clone(), secret.value.clone());
            secrets.masks.extend_from_slice(&secret.masks);
        }
        Ok(secrets)
    }
}
