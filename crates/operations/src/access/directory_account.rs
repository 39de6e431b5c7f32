//! How the account of someone from the company's directory follows the directory and the rules.

use std::collections::{BTreeMap, HashMap};

use onbeat_directory::{Directory, DirectoryError, Person};
use onbeat_model::{
    Action, AuditEvent, GroupId, SignInRule, Span, Time, UserId, check_user_name, name_key,
};
use onbeat_records::{AccountRecord, DirectoryRecord, GrantRecord, SignInRuleRecord};
use onbeat_store::{self as store, Db};

use super::users::audited_user;
use crate::audit;
use crate::caller::Caller;

/// The rules, by the keys of their directory groups.
pub(super) struct RuleIndex(HashMap<String, SignInRuleRecord>);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Roles {
    pub admin: bool,
    pub grants: BTreeMap<GroupId, GrantRecord>,
}

impl RuleIndex {
    pub fn new(rules: Vec<SignInRuleRecord>) -> Self {
        let keyed = |rule: SignInRuleRecord| (SignInRule::key_of(&rule.directory_group), rule);
        Self(rules.into_iter().map(keyed).collect())
    }

    pub async fn read(db: &impl Db) -> store::Result<Self> {
        Ok(Self::new(store::sign_in_rules::get(db).await?.rules))
    }

    pub fn rule_for(&self, directory_group: &str) -> Option<&SignInRuleRecord> {
        self.0.get(&SignInRule::key_of(directory_group))
    }

    /// Where several rules give a role in one group, the highest counts.
    pub fn roles_of(&self, directory_groups: &[String]) -> Roles {
        let mut roles = Roles::default();
        for rule in directory_groups
            .iter()
            .filter_map(|group| self.rule_for(group))
        {
            roles.admin |= rule.admin;
            for (group, grant) in &rule.grants {
                let held = roles.grants.entry(*group).or_insert(*grant);
                held.role = held.role.max(grant.role);
                held.scripts |= grant.scripts;
            }
        }
        roles
    }

    /// Gives a directory's account the roles of its groups. A local account stays as it is.
    pub fn assign_roles(&self, account: &mut AccountRecord) {
        if let Some(directory) = &account.directory {
            let Roles { admin, grants } = self.roles_of(&directory.groups);
            account.admin = admin;
            account.grants = grants;
        }
    }
}

/// The directory's word that a person belongs to the company.
pub(super) struct Confirmation {
    name: String,
    entry: DirectoryRecord,
}

impl Confirmation {
    pub fn new(
        directory: &Directory,
        person: Person,
        now: Time,
        grace: Span,
    ) -> Result<Self, DirectoryError> {
        let Person {
            subject,
            name,
            groups,
        } = person;
        let name = check_user_name(&name).map_err(|error| {
            DirectoryError::unusable(format!("{name:?} cannot be a user's name. {error}"))
        })?;
        let entry = DirectoryRecord {
            kind: directory.kind(),
            issuer: directory.issuer().to_owned(),
            subject,
            groups,
            confirmed_at: now,
            valid_until: now.checked_add_signed(grace.delta()),
        };
        Ok(Self { name, entry })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn groups(&self) -> &[String] {
        &self.entry.groups
    }

    pub async fn find_account(&self, db: &impl Db) -> store::Result<Option<AccountRecord>> {
        store::accounts::by_subject(db, &self.entry.issuer, &self.entry.subject).await
    }

    /// Whether no account has the person's name, and the audit log uses it for nothing else.
    pub async fn has_free_name(&self, db: &impl Db) -> store::Result<bool> {
        let key = name_key(&self.name);
        let is_reserved = key == name_key(AuditEvent::SERVER_TOKEN)
            || key.ends_with(AuditEvent::GROUP_TOKEN_SUFFIX);
        Ok(!is_reserved && store::accounts::by_name(db, &self.name).await?.is_none())
    }

    pub fn new_account(&self, rules: &RuleIndex) -> AccountRecord {
        let Roles { admin, grants } = rules.roles_of(self.groups());
        AccountRecord {
            id: UserId(0),
            name: self.name.clone(),
            password_hash: String::new(),
            epoch: 0,
            enabled: true,
            admin,
            grants,
            revision: 1,
            directory: Some(self.entry.clone()),
            sealed_refresh_token: None,
            second_factor: None,
        }
    }

    /// Gives the account as it is after this confirmation. Someone who is renamed to a name that is
    /// taken keeps their old one.
    pub async fn renewed(
        &self,
        db: &impl Db,
        before: &AccountRecord,
    ) -> store::Result<AccountRecord> {
        let mut account = before.clone();
        if account.name != self.name && self.has_free_name(db).await? {
            account.name.clone_from(&self.name);
        }
        account.directory = Some(self.entry.clone());
        RuleIndex::read(db).await?.assign_roles(&mut account);
        Ok(account)
    }
}

pub(super) fn differs_in_name_or_roles(before: &AccountRecord, after: &AccountRecord) -> bool {
    before.name != after.name || before.admin != after.admin || before.grants != after.grants
}

/// Stores an account, and audits any change of its name or its roles.
pub(super) async fn save(
    db: &impl Db,
    now: Time,
    caller: &Caller,
    before: &AccountRecord,
    after: &mut AccountRecord,
) -> store::Result<()> {
    if differs_in_name_or_roles(before, after) {
        after.revision += 1;
        let groups = store::groups::all(db).await?;
        let entry = audit::entry(now, caller, Action::UpdateUser, &after.name)
            .before(&audited_user(&before.view(&groups)))
            .after(&audited_user(&after.view(&groups)));
        store::audit::add(db, entry).await?;
    }
    store::accounts::update(db, after).await
}

#[cfg(test)]
mod tests {
    use onbeat_model::Role;

    use super::*;

    fn rule(directory_group: &str, role: Role, scripts: bool) -> SignInRuleRecord {
        SignInRuleRecord {
            directory_group: directory_group.to_owned(),
            admin: false,
            grants: [(GroupId(2), GrantRecord { role, scripts })].into(),
        }
    }

    #[test]
    fn the_highest_role_counts_in_any_order() {
        let scripters = rule("scripters", Role::Editor, true);
        let rules = RuleIndex::new(vec![scripters.clone(), rule("staff", Role::Viewer, false)]);
        for groups in [["Staff", "scripters"], ["scripters", "staff"]] {
            assert_eq!(
                rules.roles_of(&groups.map(str::to_owned)).grants,
                scripters.grants
            );
        }
    }

    #[test]
    fn a_group_of_the_same_name_elsewhere_in_the_directory_gets_nothing() {
        let rules = RuleIndex::new(vec![
            rule("ops", Role::Editor, true),
            rule("cn=ops,ou=groups", Role::Editor, true),
        ]);
        assert_eq!(
            rules.roles_of(&["cn=ops,ou=clubs".to_owned()]),
            Roles::default()
        );
    }
}
