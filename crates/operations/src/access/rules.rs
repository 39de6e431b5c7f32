//! The rules that give the members of a directory's groups their roles. They are for administrators.

use std::collections::BTreeMap;

use onbeat_directory::Directory;
use onbeat_model::{
    Action, OperationError, RolePreview, RolePreviewRequest, SignInFailure, SignInRule,
    SignInRules, SignInRulesDraft, SignInSetup, Subject, Time,
};
use onbeat_records::{GrantRecord, SignInRuleRecord};
use onbeat_store::sign_in_rules::StoredRules;
use onbeat_store::{self as store, Db, Store};

use super::directory_account::{self, Confirmation, Roles, RuleIndex};
use super::settings::SignInSettings;
use super::users::resolve_grants;
use crate::caller::Caller;
use crate::edit::{Edits, check_revision};
use crate::workload::pause_for_call;
use crate::{audit, lookup};

pub struct Rules {
    pub(crate) store: Store,
    pub(crate) edits: Edits,
    pub(crate) settings: SignInSettings,
}

/// A rule that was added, changed or removed.
pub(crate) struct RuleChange {
    pub name: String,
    pub before: Option<SignInRule>,
    pub after: Option<SignInRule>,
}

impl Rules {
    pub fn setup(&self, caller: &Caller) -> Result<SignInSetup, OperationError> {
        caller.require_admin()?;
        Ok(self.settings.setup())
    }

    pub async fn get(&self, caller: &Caller) -> Result<SignInRules, OperationError> {
        caller.require_admin()?;
        view(&self.store.read().await?).await
    }

    /// Replaces all rules. Known people get their new roles at once.
    pub async fn update(
        &self,
        caller: &Caller,
        draft: &SignInRulesDraft,
    ) -> Result<SignInRules, OperationError> {
        caller.require_admin()?;
        let edit = self.edits.begin_large().await?;
        check_revision(
            draft.if_revision,
            store::sign_in_rules::get(&edit.db).await?.revision,
        )?;
        replace(&edit.db, edit.now(), caller, "rules", &draft.rules).await?;
        let rules = view(&edit.db).await?;
        edit.commit().await?;
        Ok(rules)
    }

    /// Says what someone would get if they signed in now. It changes nothing.
    pub async fn preview(
        &self,
        caller: &Caller,
        request: &RolePreviewRequest,
    ) -> Result<RolePreview, OperationError> {
        caller.require_admin()?;
        let RolePreviewRequest {
            person,
            mut directory_groups,
        } = request.validate()?;
        let mut obstacle = None;
        if !person.is_empty() {
            let found = self.look_up(&person).await?;
            directory_groups.extend(found.groups);
            obstacle = found.obstacle;
        }
        directory_groups.sort();
        directory_groups.dedup();

        let db = self.store.read().await?;
        let rules = RuleIndex::read(&db).await?;
        let Roles { admin, grants } = rules.roles_of(&directory_groups);
        let no_rule = (!admin && grants.is_empty()).then_some(SignInFailure::NoRule);
        let matched = directory_groups
            .iter()
            .filter(|group| rules.rule_for(group).is_some());
        Ok(RolePreview {
            matched: matched.cloned().collect(),
            directory_groups,
            admin,
            grants: GrantRecord::view_all(&grants, &store::groups::all(&db).await?),
            refusal: obstacle.or(no_rule),
        })
    }

    async fn look_up(&self, name: &str) -> Result<FoundPerson, OperationError> {
        let db = self.store.readers();
        let unknown = || lookup::unknown(Subject::User, name, "person");
        let Some(directory @ Directory::Ldap(client)) = self.settings.directory.as_deref() else {
            let account = store::accounts::by_name(db, name)
                .await?
                .ok_or_else(unknown)?;
            return Ok(FoundPerson {
                groups: account.directory.ok_or_else(unknown)?.groups,
                obstacle: (!account.enabled).then_some(SignInFailure::Disabled),
            });
        };
        let confirm = |person| {
            Confirmation::new(
                directory,
                person,
                self.edits.clock.now(),
                self.settings.grace,
            )
        };
        let found = pause_for_call(client.find_by_name(name)).await?;
        let confirmation = match found.and_then(|person| person.map(confirm).transpose()) {
            Ok(confirmation) => confirmation.ok_or_else(unknown)?,
            Err(error) if error.failure == SignInFailure::BadName => return Err(unknown().into()),
            Err(error) => {
                return Err(OperationError::DirectoryFailed {
                    detail: error.detail,
                });
            }
        };
        let obstacle = match confirmation.find_account(db).await? {
            Some(account) => (!account.enabled).then_some(SignInFailure::Disabled),
            None => (!confirmation.has_free_name(db).await?).then_some(SignInFailure::NameTaken),
        };
        Ok(FoundPerson {
            groups: confirmation.groups().to_vec(),
            obstacle,
        })
    }
}

struct FoundPerson {
    groups: Vec<String>,
    /// What would refuse the person's sign-in, whatever the rules give them.
    obstacle: Option<SignInFailure>,
}

pub(crate) async fn list(db: &impl Db) -> Result<Vec<SignInRule>, OperationError> {
    Ok(view(db).await?.rules)
}

/// Replaces all rules and renews the roles of known people, in a transaction that holds the edit
/// lock. `field` is where the list stands in its request.
pub(crate) async fn replace(
    db: &impl Db,
    now: Time,
    caller: &Caller,
    field: &str,
    drafts: &[SignInRule],
) -> Result<Vec<RuleChange>, OperationError> {
    caller.require_admin()?;
    let groups = store::groups::all(db).await?;
    let mut rules = Vec::new();
    for (index, rule) in SignInRule::validate_all(drafts, field)?
        .into_iter()
        .enumerate()
    {
        let SignInRule {
            directory_group,
            admin,
            grants,
        } = rule;
        let grants = resolve_grants(&groups, &grants, &format!("{field}[{index}].grants"))?;
        rules.push(SignInRuleRecord {
            directory_group,
            admin,
            grants,
        });
    }
    rules.sort_by_cached_key(|rule| SignInRule::key_of(&rule.directory_group));

    let before = view(db).await?;
    let changes = changes(
        before.rules,
        rules.iter().map(|rule| rule.view(&groups)).collect(),
    );
    if changes.is_empty() {
        return Ok(changes);
    }
    let stored = StoredRules {
        rules,
        revision: before.revision + 1,
    };
    store::sign_in_rules::save(db, &stored).await?;
    let entries = changes.iter().map(|change| {
        let action = match change.after {
            Some(_) => Action::SaveSignInRule,
            None => Action::DeleteSignInRule,
        };
        let mut entry = audit::entry(now, caller, action, &change.name);
        if let Some(rule) = &change.before {
            entry = entry.before(rule);
        }
        if let Some(rule) = &change.after {
            entry = entry.after(rule);
        }
        entry
    });
    store::audit::add_many(db, entries.collect()).await?;

    let index = RuleIndex::new(stored.rules);
    for before in store::accounts::all(db).await? {
        let mut account = before.clone();
        index.assign_roles(&mut account);
        if directory_account::differs_in_name_or_roles(&before, &account) {
            directory_account::save(db, now, caller, &before, &mut account).await?;
        }
    }
    Ok(changes)
}

async fn view(db: &impl Db) -> Result<SignInRules, OperationError> {
    let StoredRules { rules, revision } = store::sign_in_rules::get(db).await?;
    let groups = store::groups::all(db).await?;
    Ok(SignInRules {
        rules: rules.iter().map(|rule| rule.view(&groups)).collect(),
        revision,
    })
}

fn changes(before: Vec<SignInRule>, after: Vec<SignInRule>) -> Vec<RuleChange> {
    let keyed = |rule: SignInRule| (SignInRule::key_of(&rule.directory_group), rule);
    let mut former: BTreeMap<_, _> = before.into_iter().map(keyed).collect();
    let mut changes = Vec::new();
    for (key, rule) in after.into_iter().map(keyed) {
        let before = former.remove(&key);
        if before.as_ref() != Some(&rule) {
            changes.push(RuleChange {
                name: rule.directory_group.clone(),
                before,
                after: Some(rule),
            });
        }
    }
    changes.extend(former.into_values().map(|rule| RuleChange {
        name: rule.directory_group.clone(),
        before: Some(rule),
        after: None,
    }));
    changes
}
