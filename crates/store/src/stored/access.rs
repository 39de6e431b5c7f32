//! The stored forms of rights and sign-ins.

use std::collections::{BTreeMap, HashMap};

use onbeat_model::{DirectoryKind, GroupId, Role, Time};
use onbeat_records::{CodeTries, DirectoryRecord, GrantRecord, SignInRuleRecord};
use serde::{Deserialize, Serialize};
use tower_sessions::cookie::time::OffsetDateTime;

use super::form::{self, stored_as};

/// A value in the map `account.grants`, whose keys are the ids of groups.
#[derive(Serialize, Deserialize)]
#[serde(remote = "GrantRecord")]
struct StoredGrantRecord {
    role: Role,
    scripts: bool,
}
stored_as!(GrantRecord => StoredGrantRecord);

/// The column `sign_in.record`: the session's data, and its expiry.
#[derive(Serialize, Deserialize)]
pub(crate) struct SignIn(pub HashMap<String, serde_json::Value>, pub OffsetDateTime);
stored_as!(SignIn => SignIn);

/// The column `account.directory`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "DirectoryRecord")]
struct StoredDirectoryRecord {
    kind: DirectoryKind,
    issuer: String,
    subject: String,
    groups: Vec<String>,
    confirmed_at: Time,
    valid_until: Option<Time>,
}
stored_as!(DirectoryRecord => StoredDirectoryRecord);

/// The column `account.totp_tries`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "CodeTries")]
struct StoredCodeTries {
    last_step: u64,
    wrong: u32,
    last_try_at: Time,
}
stored_as!(CodeTries => StoredCodeTries);

/// An entry of the list `sign_in_rules.rules`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "SignInRuleRecord")]
struct StoredSignInRuleRecord {
    directory_group: String,
    admin: bool,
    #[serde(with = "form")]
    grants: BTreeMap<GroupId, GrantRecord>,
}
stored_as!(SignInRuleRecord => StoredSignInRuleRecord);
