use std::net::IpAddr;

use onbeat_model::Time;
use serde_json::Value;

/// Who did what. It is committed together with the change that it describes.
#[derive(Clone, Debug)]
pub(crate) struct AuditEntry {
    pub at: Time,
    pub actor: String,
    pub origin: IpAddr,
    /// Such as `job.update`.
    pub action: &'static str,
    /// The id or name of what was acted on.
    pub subject: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl AuditEntry {
    pub fn before(self, before: &impl serde::Serialize) -> Self {
        Self { before: Some(serde_json::json!(before)), ..self }
    }

    pub fn after(self, after: &impl serde::Serialize) -> Self {
        Self { after: Some(serde_json::json!(after)), ..self }
    }
}
