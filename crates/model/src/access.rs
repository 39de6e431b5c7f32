//! Users, their rights and their tokens.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::input::{self, FieldErrors};
use crate::keyword::keyword;
use crate::{
    DirectoryStanding, FieldError, InputError, Span, SpanDraft, Time, TokenId, UserId, name_key,
};

const MAX_GRANTS: usize = 1000;

keyword! {
    /// A user's role in a group. Each role includes the rights of the roles before it.
    pub enum Role {
        /// Sees the group's jobs, runs, logs and executors.
        Viewer,
        /// Also starts, stops, triggers, cancels, reruns, backfills and drains.
        Operator,
        /// Also creates, changes and deletes jobs, and clears their history.
        Editor,
    }
}

/// The right that an action in a group requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    View,
    Operate,
    Edit,
    /// The right to decide what code or command an executor runs.
    EditScripts,
}

impl Right {
    pub fn is_given_by(self, role: Role, scripts: bool) -> bool {
        match self {
            Self::View => true,
            Self::Operate => role >= Role::Operator,
            Self::Edit => role >= Role::Editor,
            Self::EditScripts => role >= Role::Editor && scripts,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub group: String,
    pub role: Role,
    /// Lets an editor edit scripts and commands too.
    #[serde(default)]
    pub scripts: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct User {
    pub id: UserId,
    pub name: String,
    pub enabled: bool,
    /// An administrator may do everything, in every group.
    pub admin: bool,
    pub grants: Vec<Grant>,
    /// Null for a local user. Anyone else has no password, and gets their roles from the sign-in rules.
    pub directory: Option<DirectoryStanding>,
    /// Whether signing in takes a code from an authenticator app too.
    pub second_factor: bool,
    /// Rises with every change to the settings. Send it as `if_revision`, so as not to overwrite
    /// someone else's change.
    pub revision: i64,
}

/// The user whom a token stands for, and what the token may do right now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Identity {
    /// The name that the audit log shows for this token's actions.
    pub name: String,
    pub admin: bool,
    /// One grant for each group that the token may see.
    pub grants: Vec<Grant>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PasswordChange {
    #[cfg_attr(feature = "openapi", schema(format = Password))]
    pub current: String,
    #[cfg_attr(feature = "openapi", schema(format = Password, min_length = 8, max_length = 1024))]
    pub new: String,
    /// Also revokes all of the user's API tokens.
    #[serde(default)]
    pub revoke_tokens: bool,
}

impl User {
    /// Returns whether the user has `right` in `group`. This only decides which controls to show;
    /// the operations check rights themselves.
    pub fn may(&self, right: Right, group: &str) -> bool {
        self.admin
            || self
                .grants
                .iter()
                .any(|grant| grant.group == group && right.is_given_by(grant.role, grant.scripts))
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({
    "name": "deploy",
    "password": "choose a long one",
    "grants": [{"group": "billing", "role": "editor"}]
}))))]
pub struct UserDraft {
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 64)
    )]
    pub name: String,
    /// Required for a new user. For an existing one, empty keeps the password.
    #[cfg_attr(feature = "openapi", schema(format = Password, max_length = 1024))]
    pub password: String,
    /// Revokes all of the user's API tokens, which a new password alone does not.
    pub revoke_tokens: bool,
    /// True if absent.
    pub enabled: Option<bool>,
    pub admin: bool,
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub grants: Vec<Grant>,
    /// Refuses the change unless the user's `revision` is still this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_revision: Option<i64>,

    // A user's read-only fields are accepted and ignored, so that a reply can be edited and sent
    // back.
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub id: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub revision: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub directory: IgnoredAny,
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "openapi", schema(ignore, value_type = Object))]
    pub second_factor: IgnoredAny,
}

impl UserDraft {
    pub fn validate(&self, is_new: bool) -> Result<Self, Vec<FieldError>> {
        let Self {
            name,
            password,
            revoke_tokens,
            enabled,
            admin,
            grants,
            if_revision,
            id: _,
            revision: _,
            directory: _,
            second_factor: _,
        } = self;
        let mut errors = FieldErrors::default();
        let name = errors.take("name", check_user_name(name));
        if is_new || !password.is_empty() {
            errors.take("password", check_password(password));
        }
        check_grants(grants, &mut errors);
        errors.finish(Self {
            name,
            password: password.clone(),
            revoke_tokens: *revoke_tokens,
            enabled: *enabled,
            admin: *admin,
            grants: grants.clone(),
            if_revision: *if_revision,
            id: IgnoredAny,
            revision: IgnoredAny,
            directory: IgnoredAny,
            second_factor: IgnoredAny,
        })
    }
}

impl From<&User> for UserDraft {
    fn from(user: &User) -> Self {
        let User {
            id: _,
            name,
            enabled,
            admin,
            grants,
            revision: _,
            directory: _,
            second_factor: _,
        } = user;
        Self {
            name: name.clone(),
            password: String::new(),
            revoke_tokens: false,
            enabled: Some(*enabled),
            admin: *admin,
            grants: grants.clone(),
            if_revision: None,
            id: IgnoredAny,
            revision: IgnoredAny,
            directory: IgnoredAny,
            second_factor: IgnoredAny,
        }
    }
}

pub(crate) fn check_grants(grants: &[Grant], errors: &mut FieldErrors) {
    if grants.len() > MAX_GRANTS {
        errors.add("grants", InputError::TooMany { max: MAX_GRANTS });
    }
    let mut seen = std::collections::BTreeSet::new();
    for (index, grant) in grants.iter().enumerate().take(MAX_GRANTS) {
        if !seen.insert(name_key(&grant.group)) {
            errors.add(&format!("grants[{index}].group"), InputError::Repeated);
        }
        if grant.scripts && grant.role != Role::Editor {
            errors.add(
                &format!("grants[{index}].scripts"),
                InputError::needs("role: editor"),
            );
        }
    }
}

/// Gives a user's name without the spaces around it.
pub fn check_user_name(name: &str) -> Result<String, InputError> {
    input::name(name, 64)
}

pub fn check_password(password: &str) -> Result<(), InputError> {
    const MIN_LENGTH: usize = 8;
    input::text(password, 1024)?;
    if password.chars().count() < MIN_LENGTH {
        Err(InputError::TooShort { min: MIN_LENGTH })
    } else {
        Ok(())
    }
}

keyword! {
    /// How much of its owner's rights a token has. A token never has more than its owner has at the
    /// time.
    #[derive(Default)]
    pub enum Scope {
        #[default]
        Viewer,
        Operator,
        /// An editor's rights, without the right to edit scripts.
        Editor,
        /// All of the owner's rights. An administrator's are included only if the token is not
        /// limited to groups.
        Full,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub scope: Scope,
    /// The groups that the token is limited to, or null if it is not limited.
    pub groups: Option<Vec<String>>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Time,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub expires_at: Time,
}

/// The only reply that shows a token's value.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NewToken {
    #[serde(flatten)]
    pub details: Token,
    pub token: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(examples(json!({"name": "pipeline", "scope": "operator", "groups": ["billing"]}))))]
pub struct TokenDraft {
    #[cfg_attr(
        feature = "openapi",
        schema(required = true, min_length = 1, max_length = 64)
    )]
    pub name: String,
    pub scope: Scope,
    /// Limits the token to these groups, unless the list is empty.
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub groups: Vec<String>,
    /// 90 days if absent; ten years at most. A month counts as 30 days, and a year as 365.
    pub expires_in: Option<SpanDraft>,
}

impl TokenDraft {
    /// Returns the token's name and lifetime.
    pub fn validate(&self) -> Result<(String, Span), Vec<FieldError>> {
        let Self {
            name,
            scope: _,
            groups,
            expires_in,
        } = self;
        let mut errors = FieldErrors::default();
        let name = errors.take("name", input::name(name, 64));
        let expires_in = expires_in.as_ref().map(SpanDraft::with_months_as_days);
        let lifetime = Span::within(&expires_in, Span::seconds(1)..=Span::days(3650));
        let lifetime = errors
            .take("expires_in", lifetime)
            .unwrap_or(Span::days(90));
        if groups.len() > MAX_GRANTS {
            errors.add("groups", InputError::TooMany { max: MAX_GRANTS });
        }
        errors.finish((name, lifetime))
    }
}
