//! The operations on groups. Only administrators change a group's settings.

use std::collections::HashMap;
use std::sync::Arc;

use onbeat_model::{
    Action, Conflict, DrainRequest, Group, GroupDraft, GroupId, GroupWithToken, InputError,
    JobFilter, LabelsRequest, OperationError, Right, Span, Subject, TokenRequest, limits,
};
use onbeat_records::{
    ChangedIds, Clock, ExecutorLabels, GroupRecord, GroupScope, OldToken, UserRequest,
};
use onbeat_store::{self as store, Db, Store};

use super::write;
use crate::caller::Caller;
use crate::edit::{Edits, check_revision};
use crate::jobs::placeholders::{self, FormerPaths};
use crate::lookup::{self, MAX_JOBS_NAMED};
use crate::runtime::Runtime;
use crate::{audit, commands};

#[derive(Clone)]
pub struct Groups {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) edits: Edits,
}

impl Groups {
    /// Lists the groups by name, with their executors.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Group>, OperationError> {
        self.view(&caller.visible_groups()).await
    }

    pub async fn get(&self, caller: &Caller, id: GroupId) -> Result<Group, OperationError> {
        caller.require(Right::View, id, Subject::Group)?;
        self.view(&GroupScope(Some(vec![id])))
            .await?
            .pop()
            .ok_or(OperationError::NotFound(Subject::Group))
    }

    pub async fn create(
        &self,
        caller: &Caller,
        draft: &GroupDraft,
    ) -> Result<GroupWithToken, OperationError> {
        caller.require_admin()?;
        let spec = draft.validate()?;
        let edit = self.edits.begin().await?;
        let (group, entry) = write::create(&edit, caller, spec).await?;
        edit.audit(entry).await?;
        edit.commit_and_sync(ChangedIds::of_group(group.id)).await?;
        Ok(GroupWithToken {
            group: self.get(caller, group.id).await?,
            token: group.token,
        })
    }

    pub async fn update(
        &self,
        caller: &Caller,
        id: GroupId,
        draft: &GroupDraft,
    ) -> Result<Group, OperationError> {
        caller.require_admin()?;
        let spec = draft.validate()?;
        // A new name is written into the placeholders of any number of jobs.
        let edit = self.edits.begin_large().await?;
        let old = find_group(&edit.db, id).await?;
        check_revision(draft.if_revision, old.revision)?;
        let mut group = GroupRecord::from_spec(spec, id, old.token.clone(), &old.listed);
        group.old_token.clone_from(&old.old_token);
        let entry = write::update(&edit, caller, &old, &mut group).await?;
        edit.audit(entry).await?;
        let mut changed = ChangedIds::of_group(id);
        if group.name != old.name {
            let former = former_paths_of_parents(&edit.db, &old, &group.name).await?;
            changed.add(placeholders::follow_renames(&edit, caller, &former).await?);
        }
        edit.commit_and_sync(changed).await?;
        self.get(caller, id).await
    }

    /// Gives the group a new token. When the overlap ends, executors that still use the old token
    /// get no more runs.
    pub async fn replace_token(
        &self,
        caller: &Caller,
        id: GroupId,
        request: &TokenRequest,
    ) -> Result<GroupWithToken, OperationError> {
        caller.require_admin()?;
        let overlap = Span::within(&request.overlap, Span::ZERO..=Span::days(30))
            .map_err(|error| error.at("overlap"))?;
        let edit = self.edits.begin().await?;
        let mut group = find_unless_built_in(&edit.db, id).await?;
        let old_token = std::mem::replace(&mut group.token, write::new_token());
        for listing in &mut group.listed {
            if listing.token == old_token {
                listing.token.clone_from(&group.token);
            }
        }
        group.old_token = overlap.map(|overlap| OldToken {
            token: old_token,
            until: edit.now() + overlap.delta(),
        });
        let entry = audit::group_entry(edit.now(), caller, Action::ReplaceGroupToken, &group);
        store::groups::update(&edit.db, &group).await?;
        let after = serde_json::json!({"overlap": overlap.unwrap_or(Span::ZERO)});
        edit.audit(entry.after(&after)).await?;
        edit.commit_and_sync(ChangedIds::of_group(id)).await?;
        Ok(GroupWithToken {
            group: self.get(caller, id).await?,
            token: group.token,
        })
    }

    /// Deletes a group that has neither jobs nor open runs.
    pub async fn delete(&self, caller: &Caller, id: GroupId) -> Result<(), OperationError> {
        caller.require_admin()?;
        let edit = self.edits.begin().await?;
        let old = find_unless_built_in(&edit.db, id).await?;
        let scope = GroupScope(Some(vec![id]));
        let any_job = JobFilter::default();
        let db = &store::Strict(&edit.db);
        let jobs = store::job_lists::list(db, &scope, &any_job, MAX_JOBS_NAMED as u64).await?;
        lookup::require_unused(&jobs)?;
        if store::runs::any_open_in(&edit.db, id).await? {
            return Err(Conflict::RunOpen.into());
        }
        store::groups::delete(&edit.db, id).await?;
        let entry = audit::group_entry(edit.now(), caller, Action::DeleteGroup, &old);
        edit.audit(entry.before(&write::settings(&old))).await?;
        edit.commit_and_sync(ChangedIds::of_group(id)).await
    }

    /// Replaces the labels of a listening executor. They stay with its address, through restarts and absences.
    pub async fn label_executor(
        &self,
        caller: &Caller,
        id: GroupId,
        request: &LabelsRequest,
    ) -> Result<Group, OperationError> {
        caller.require_admin()?;
        let (address, labels) = request.validate()?;
        // A linked executor's name would also pass for a host's.
        let executors = self.get(caller, id).await?.executors;
        let mut addresses = executors.iter().map(|executor| &executor.address);
        if addresses.any(|other| other.is_link() && other.is_called(&request.executor)) {
            return Err(InputError::AnnouncesOwnLabels.at("executor").into());
        }
        let edit = self.edits.begin().await?;
        let mut group = find_unless_built_in(&edit.db, id).await?;
        let new = ExecutorLabels {
            labels,
            is_reserved: request.reserved,
        };
        let old = group
            .executor_labels
            .remove(&address.key())
            .unwrap_or_default();
        let shown = |set: &ExecutorLabels| serde_json::json!({"executor": address, "labels": set.labels, "reserved": set.is_reserved});
        let entry = audit::group_entry(edit.now(), caller, Action::LabelExecutor, &group);
        edit.audit(entry.before(&shown(&old)).after(&shown(&new)))
            .await?;
        if new != ExecutorLabels::default() {
            group.executor_labels.insert(address.key(), new);
        }
        if group.executor_labels.len() > limits::ADDRESSES {
            let max = limits::ADDRESSES;
            return Err(InputError::TooMany { max }.at("executor").into());
        }
        store::groups::update(&edit.db, &group).await?;
        edit.commit_and_sync(ChangedIds::of_group(id)).await?;
        self.get(caller, id).await
    }

    /// Takes an executor out of routing, or puts it back. The attempts that it already has carry
    /// on.
    pub async fn drain_executor(
        &self,
        caller: &Caller,
        id: GroupId,
        request: DrainRequest,
    ) -> Result<Group, OperationError> {
        caller.require(Right::Operate, id, Subject::Group)?;
        let group = find_unless_built_in(self.store.readers(), id).await?;
        let action = if request.drained {
            Action::DrainExecutor
        } else {
            Action::ResumeExecutor
        };
        let entry = audit::group_entry(self.clock.now(), caller, action, &group).after(&request);
        let drain = UserRequest::Drain {
            group: id,
            executor: request.executor.clone(),
            until: request.drained.then_some(request.until),
        };
        commands::send(&*self.runtime, id, drain, entry).await?;
        self.runtime.share_executor(id, &request.executor).await;
        self.get(caller, id).await
    }

    async fn view(&self, scope: &GroupScope) -> Result<Vec<Group>, OperationError> {
        let db = self.store.read().await?;
        let mut loads = store::runs::loads(&db, scope).await?;
        let mut executors = HashMap::<_, Vec<_>>::new();
        for (group, executor) in store::groups::executors(&db, None).await? {
            executors.entry(group).or_default().push(executor);
        }
        let mut groups = Vec::new();
        for group in store::groups::all(&db).await? {
            if scope.includes(group.id) {
                let executors = executors.remove(&group.id).unwrap_or_default();
                let loads = loads.remove(&group.id).unwrap_or_default();
                groups.push(group.view(&executors, &loads, self.clock.now()));
            }
        }
        Ok(groups)
    }
}

async fn find_group(db: &impl Db, id: GroupId) -> Result<GroupRecord, OperationError> {
    store::groups::get(db, id)
        .await?
        .ok_or(OperationError::NotFound(Subject::Group))
}

async fn find_unless_built_in(db: &impl Db, id: GroupId) -> Result<GroupRecord, OperationError> {
    let group = find_group(db, id).await?;
    if group.is_built_in() {
        return Err(InputError::BuiltIn.at("id").into());
    }
    Ok(group)
}

/// Gives the paths that the group's jobs with children had before it was renamed to `name`.
async fn former_paths_of_parents(
    db: &impl Db,
    old: &GroupRecord,
    name: &str,
) -> store::Result<FormerPaths> {
    let edges = store::jobs::edges(db).await?;
    let parents: Vec<_> = edges.into_iter().map(|(parent, _)| parent).collect();
    let names = store::jobs::names(db, parents).await?;
    Ok(names
        .into_iter()
        .filter(|(_, (group, _))| group == name)
        .map(|(id, (_, job))| (id, format!("{}/{job}", old.name)))
        .collect())
}
