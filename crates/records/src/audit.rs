//! The entries of the audit log.

use std::net::IpAddr;

use onbeat_model::{Action, Door, GroupId, JobId, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An entry that says who did what. It is committed together with the change that it describes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub at: Time,
    pub actor: String,
    pub door: Door,
    pub origin: IpAddr,
    pub action: Action,
    pub subject: String,
    /// Whoever may see this group may see the entry. Only administrators may see an entry without a
    /// group.
    pub group: Option<GroupId>,
    pub job: Option<JobId>,
    /// These two are JSON. They are kept as text, which takes far less time and memory than a tree of values.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl AuditEntry {
    pub fn new(
        at: Time,
        actor: &str,
        door: Door,
        origin: IpAddr,
        action: Action,
        subject: &str,
    ) -> Self {
        Self {
            at,
            actor: actor.to_owned(),
            door,
            origin,
            action,
            subject: subject.to_owned(),
            group: None,
            job: None,
            before: None,
            after: None,
        }
    }

    pub fn before(self, before: &impl Serialize) -> Self {
        Self {
            before: Some(to_json(before)),
            ..self
        }
    }

    /// Adds to `after` the names of the secrets that got another value, since no entry holds the values.
    pub fn replacing_secrets(mut self, names: Vec<String>) -> Self {
        if !names.is_empty()
            && let Some(after) = &mut self.after
            && let Ok(Value::Object(mut fields)) = serde_json::from_str(after)
        {
            fields.insert("replaced_secrets".to_owned(), names.into());
            *after = to_json(&fields);
        }
        self
    }

    pub fn after(self, after: &impl Serialize) -> Self {
        Self {
            after: Some(to_json(after)),
            ..self
        }
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what is audited holds nothing that JSON cannot")
}
