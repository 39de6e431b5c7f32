//! The settings that the runtime is started with.

use onbeat_operations::{ServerTokens, SignInSettings};
use onbeat_outbound::CallSettings;
use onbeat_store::Database;

use crate::alarms::AlarmSettings;
use crate::cluster::Identity;
use crate::pruner::Retention;

#[derive(Clone, Default)]
pub struct Settings {
    pub database: Database,
    pub secret_keys: onbeat_store::SecretKeys,
    pub identity: Identity,
    /// The first account's password, used only while the database has no account. Without it, one is generated.
    pub admin_password: Option<String>,
    pub tokens: ServerTokens,
    pub sign_in: SignInSettings,
    pub retention: Retention,
    /// How the built-in group and the channels make calls. Its trusted certificates apply to executors too.
    pub calls: CallSettings,
    pub alarms: AlarmSettings,
    /// Where spans go, if anywhere.
    pub otlp: Option<crate::OtlpSettings>,
}
