//! Users' accounts, their rights in groups, and their API tokens.

use std::collections::BTreeMap;

use onbeat_model::{
    DirectoryKind, DirectoryStanding, Grant, GroupId, Role, Scope, SignInRule, Time, Token,
    TokenId, User, UserId,
};

use crate::group::GroupRecord;

#[derive(Clone)]
pub struct AccountRecord {
    pub id: UserId,
    pub name: String,
    pub password_hash: String,
    /// A sign-in is valid for as long as this number stays the same.
    pub epoch: i64,
    pub enabled: bool,
    pub admin: bool,
    /// A group's id is never used again, so the grant for a deleted group needs no removal.
    pub grants: BTreeMap<GroupId, GrantRecord>,
    pub revision: i64,
    /// A local account has none. Any other has no password.
    pub directory: Option<DirectoryRecord>,
    /// The OpenID provider's refresh token, as the store's cipher has sealed it.
    pub sealed_refresh_token: Option<String>,
    pub second_factor: Option<SecondFactorRecord>,
}

/// Who an account is in the company's directory, and what that last said of them.
#[derive(Clone, Debug, PartialEq)]
pub struct DirectoryRecord {
    pub kind: DirectoryKind,
    pub issuer: String,
    pub subject: String,
    pub groups: Vec<String>,
    pub confirmed_at: Time,
    /// This is `None` once the directory has disowned the person.
    pub valid_until: Option<Time>,
}

#[derive(Clone)]
pub struct SecondFactorRecord {
    /// The seed in Base32, as the store's cipher has sealed it.
    pub sealed_seed: String,
    pub tries: CodeTries,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CodeTries {
    /// The time step of the last code that was accepted. Only a later one is accepted again.
    pub last_step: u64,
    /// How many wrong codes were tried since then.
    pub wrong: u32,
    pub last_try_at: Time,
}

#[derive(Clone, Debug)]
pub struct SignInRuleRecord {
    pub directory_group: String,
    pub admin: bool,
    pub grants: BTreeMap<GroupId, GrantRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GrantRecord {
    pub role: Role,
    pub scripts: bool,
}

#[derive(Clone, Debug)]
pub struct TokenRecord {
    pub id: TokenId,
    pub owner: UserId,
    pub name: String,
    pub scope: Scope,
    /// The groups that the token is limited to, or `None` if it has no such limit.
    pub groups: Option<Vec<GroupId>>,
    pub created_at: Time,
    pub expires_at: Time,
}

impl AccountRecord {
    pub fn administrator(name: &str, password_hash: String) -> Self {
        Self {
            id: UserId(0),
            name: name.to_owned(),
            password_hash,
            epoch: 0,
            enabled: true,
            admin: true,
            grants: BTreeMap::new(),
            revision: 1,
            directory: None,
            sealed_refresh_token: None,
            second_factor: None,
        }
    }

    /// Changes the password, which ends all of the account's sign-ins.
    pub fn set_password(&mut self, hash: String) {
        self.password_hash = hash;
        self.epoch += 1;
    }

    /// Whether the account's sign-ins and tokens work. A directory's account also needs a role, and
    /// a confirmation that has not run out.
    pub fn is_usable(&self, now: Time) -> bool {
        let is_vouched_for = |directory: &DirectoryRecord| {
            self.has_a_role() && directory.valid_until.is_some_and(|until| now < until)
        };
        self.enabled && self.directory.as_ref().is_none_or(is_vouched_for)
    }

    pub fn has_a_role(&self) -> bool {
        self.admin || !self.grants.is_empty()
    }

    pub fn view(&self, groups: &[GroupRecord]) -> User {
        User {
            id: self.id,
            name: self.name.clone(),
            enabled: self.enabled,
            admin: self.admin,
            grants: GrantRecord::view_all(&self.grants, groups),
            directory: self.directory.as_ref().map(|directory| DirectoryStanding {
                kind: directory.kind,
                groups: directory.groups.clone(),
                confirmed_at: directory.confirmed_at,
                valid_until: directory.valid_until,
            }),
            second_factor: self.second_factor.is_some(),
            revision: self.revision,
        }
    }
}

impl GrantRecord {
    /// Names the groups of `grants`, and leaves out those that have been deleted.
    pub fn view_all(grants: &BTreeMap<GroupId, Self>, groups: &[GroupRecord]) -> Vec<Grant> {
        let view = |group: &GroupRecord| {
            grants.get(&group.id).map(|grant| Grant {
                group: group.name.clone(),
                role: grant.role,
                scripts: grant.scripts,
            })
        };
        groups.iter().filter_map(view).collect()
    }
}

impl SignInRuleRecord {
    pub fn view(&self, groups: &[GroupRecord]) -> SignInRule {
        SignInRule {
            directory_group: self.directory_group.clone(),
            admin: self.admin,
            grants: GrantRecord::view_all(&self.grants, groups),
        }
    }
}

impl TokenRecord {
    pub fn view(&self, groups: &[GroupRecord]) -> Token {
        let names = |ids: &Vec<GroupId>| {
            groups
                .iter()
                .filter(|group| ids.contains(&group.id))
                .map(|group| group.name.clone())
                .collect()
        };
        Token {
            id: self.id,
            name: self.name.clone(),
            scope: self.scope,
            groups: self.groups.as_ref().map(names),
            created_at: self.created_at,
            expires_at: self.expires_at,
        }
    }
}
