use onbeat_model::{Conflict, Flaw, Group, GroupDraft, GroupId, GroupSpec, GroupWithToken, Refusal, Subject};

use super::{Caller, Edit, Scheduler, job_rules};
use crate::record::{AuditEntry, GroupRecord, Listing};
use crate::secret;
use crate::store::{Db, groups, jobs, runs};

const TOKEN_LENGTH: usize = 32;
/// A refusal names no more than this many of the jobs that are in the way.
pub(super) const NAMED_JOBS: usize = 10;

impl Scheduler {
    /// By name.
    pub async fn list_groups(&self, _: &Caller) -> Result<Vec<Group>, Refusal> {
        let db = self.0.store.read().await?;
        let mut executors = groups::executors(&db, None).await?;
        let view = |group: &GroupRecord| {
            let own: Vec<_> =
                executors.extract_if(.., |(id, _)| *id == group.id).map(|(_, executor)| executor).collect();
            group.view(&own)
        };
        Ok(groups::all(&db).await?.iter().map(view).collect())
    }

    pub async fn get_group(&self, _: &Caller, id: GroupId) -> Result<Group, Refusal> {
        let db = self.0.store.read().await?;
        let executors: Vec<_> =
            groups::executors(&db, Some(id)).await?.into_iter().map(|(_, executor)| executor).collect();
        Ok(existing(&db, id).await?.view(&executors))
    }

    pub async fn create_group(&self, caller: &Caller, draft: &GroupDraft) -> Result<GroupWithToken, Refusal> {
        let mut group = apply(draft.validate()?, GroupId(0), secret::generate(TOKEN_LENGTH), &[]);
        let edit = self.begin_edit().await?;
        check_name(&edit.db, &group).await?;
        groups::insert(&edit.db, &mut group).await?;
        let (id, token) = (group.id, group.token.clone());
        let entry = self.audit(caller, "group.create", id).after(&group.view(&[]));
        edit.finish(entry, |engine| engine.group_changed(group)).await?;
        Ok(GroupWithToken { group: self.get_group(caller, id).await?, token })
    }

    pub async fn update_group(
        &self,
        caller: &Caller,
        id: GroupId,
        draft: &GroupDraft,
    ) -> Result<Group, Refusal> {
        let spec = draft.validate()?;
        let edit = self.begin_edit().await?;
        let old = existing(&edit.db, id).await?;
        let group = apply(spec, id, old.token.clone(), &old.listed);
        if old.is_built_in()
            && (!group.is_built_in() || !group.listed.is_empty() || group.scripts || group.tokenless)
        {
            return Err(Flaw::BuiltIn.at("name").into());
        }
        check_name(&edit.db, &group).await?;
        let entry = self.audit(caller, "group.update", id).before(&old.view(&[])).after(&group.view(&[]));
        save(edit, group, entry).await?;
        self.get_group(caller, id).await
    }

    /// The old token stops working at once, and executors that registered with it get no more runs.
    pub async fn replace_group_token(&self, caller: &Caller, id: GroupId) -> Result<GroupWithToken, Refusal> {
        let edit = self.begin_edit().await?;
        let mut group = users_own(&edit.db, id).await?;
        let token = secret::generate(TOKEN_LENGTH);
        let old = std::mem::replace(&mut group.token, token.clone());
        group
            .listed
            .iter_mut()
            .filter(|listing| listing.token == old)
            .for_each(|listing| listing.token = token.clone());
        save(edit, group, self.audit(caller, "group.replace_token", id)).await?;
        Ok(GroupWithToken { group: self.get_group(caller, id).await?, token })
    }

    pub async fn delete_group(&self, caller: &Caller, id: GroupId) -> Result<(), Refusal> {
        let edit = self.begin_edit().await?;
        let old = users_own(&edit.db, id).await?;
        let jobs = jobs::list(&edit.db, Some(id), None, 0, NAMED_JOBS as u64).await?;
        if !jobs.is_empty() {
            return Err(Conflict::InUse { jobs: jobs.iter().map(|job| job.spec.path()).collect() }.into());
        }
        if runs::any_open_in(&edit.db, id).await? {
            return Err(Conflict::RunOpen.into());
        }
        groups::delete(&edit.db, id).await?;
        let entry = self.audit(caller, "group.delete", id).before(&old.view(&[]));
        edit.finish(entry, move |engine| engine.group_deleted(id)).await
    }
}

/// The group that a list is narrowed to, if a name is given.
pub(super) async fn filter_by(db: &impl Db, name: &Option<String>) -> Result<Option<GroupId>, Refusal> {
    let Some(name) = name.as_deref().filter(|name| !name.trim().is_empty()) else { return Ok(None) };
    Ok(Some(
        groups::by_name(db, name).await?.ok_or_else(|| job_rules::unknown(Subject::Group, name, "group"))?.id,
    ))
}

fn apply(spec: GroupSpec, id: GroupId, token: String, listed_before: &[Listing]) -> GroupRecord {
    let listed = spec.addresses.into_iter().map(|listed| {
        let before = listed_before.iter().find(|listing| listing.address.is_same_place(&listed.address));
        let token = listed
            .token
            .or_else(|| before.map(|listing| listing.token.clone()))
            .unwrap_or_else(|| token.clone());
        Listing { address: listed.address, token }
    });
    let listed = listed.collect();
    let GroupSpec { name, title, scripts, tokenless, max_concurrent, .. } = spec;
    GroupRecord { id, name, title, token, listed, scripts, tokenless, max_concurrent }
}

async fn save(edit: Edit, group: GroupRecord, entry: AuditEntry) -> Result<(), Refusal> {
    groups::update(&edit.db, &group).await?;
    edit.finish(entry, |engine| engine.group_changed(group)).await
}

async fn existing(db: &impl Db, id: GroupId) -> Result<GroupRecord, Refusal> {
    groups::get(db, id).await?.ok_or(Refusal::NotFound(Subject::Group))
}

async fn users_own(db: &impl Db, id: GroupId) -> Result<GroupRecord, Refusal> {
    Some(existing(db, id).await?)
        .filter(|group| !group.is_built_in())
        .ok_or_else(|| Flaw::BuiltIn.at("id").into())
}

async fn check_name(db: &impl Db, group: &GroupRecord) -> Result<(), Refusal> {
    match groups::by_name(db, &group.name).await? {
        Some(other) if other.id != group.id => Err(Flaw::Taken.at("name").into()),
        _ => Ok(()),
    }
}
