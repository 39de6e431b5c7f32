//! The operations on holds.

use onbeat_records::GroupScope;
use std::collections::HashMap;

use onbeat_model::{
    Action, Backlog, Conflict, GroupId, Hold, HoldDraft, HoldId, InputError, OperationError,
    ReleaseRequest, Right, Subject, Time,
};
use onbeat_records::{AuditEntry, ChangedIds, Clock, HoldRecord, HoldScope};
use onbeat_store::{self as store, Db, Store};

use super::backlog;
use crate::caller::Caller;
use crate::edit::Edits;
use crate::{audit, lookup};

/// Every engine keeps all holds in memory, and every page of the console shows those in force.
const MAX_HOLDS: usize = 1000;

pub struct Holds {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) edits: Edits,
}

/// What a hold covers, as things are now.
struct Covered {
    /// The group, or the job's present group.
    group: Option<(GroupId, String)>,
    job_name: Option<String>,
}

impl Holds {
    /// Lists the holds that are in force or still to come, the oldest first.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Hold>, OperationError> {
        let db = self.store.read().await?;
        let now = self.clock.now();
        let mut visible = Vec::new();
        let records = store::holds::lasting_past(&db, now).await?;
        let scopes = Vec::from_iter(records.iter().map(|record| record.scope));
        for (record, covered) in records.iter().zip(Covered::by_each(&db, &scopes).await?) {
            if let Some(covered) = covered
                && covered.require(caller, Right::View).is_ok()
            {
                visible.push(covered.view(record, now));
            }
        }
        Ok(visible)
    }

    /// Once this has returned, nothing more that the hold covers is sent while it is in force.
    pub async fn create(&self, caller: &Caller, draft: &HoldDraft) -> Result<Hold, OperationError> {
        let edit = self.edits.begin().await?;
        let now = edit.now();
        let (from, until, reason) = draft.validate(now)?;
        let scope = if let Some(job) = draft.job {
            HoldScope::Job(lookup::job(&edit.db, caller, Right::Operate, job).await?.id)
        } else if let Some(name) = &draft.group {
            HoldScope::Group(
                lookup::group_named(&edit.db, caller, name, "group")
                    .await?
                    .id,
            )
        } else {
            HoldScope::Everything
        };
        let covered = Covered::by(&edit.db, scope).await?;
        let covered = covered.ok_or(OperationError::NotFound(Subject::Job))?;
        covered.require(caller, Right::Operate)?;
        let groups = GroupScope(covered.group.as_ref().map(|(group, _)| vec![*group]));
        let tag = match &draft.tag {
            Some(typed) => Some(lookup::tagged_jobs(&edit.db, &groups, typed, 1).await?.0),
            None => None,
        };
        if store::holds::lasting_past(&edit.db, now).await?.len() >= MAX_HOLDS {
            end_orphans(&edit.db, now).await?;
        }
        let mut record = HoldRecord {
            id: HoldId(0),
            scope,
            tag,
            from,
            until,
            catch_up: draft.catch_up,
            reason,
            author: caller.name().to_owned(),
            released: None,
            last_restored_run: None,
        };
        store::holds::insert(&edit.db, &mut record).await?;
        let hold = covered.view(&record, now);
        edit.audit(covered.audit_entry(now, caller, Action::CreateHold, &hold))
            .await?;
        edit.commit_and_sync(ChangedIds::of_holds()).await?;
        Ok(hold)
    }

    /// Says what a release would set going now.
    pub async fn backlog(
        &self,
        caller: &Caller,
        id: HoldId,
        request: ReleaseRequest,
    ) -> Result<Backlog, OperationError> {
        let db = self.store.read().await?;
        let now = self.clock.now();
        let (record, _) = released(&db, caller, Right::View, id, request, now).await?;
        backlog::after_release(&db, caller, record, now).await
    }

    /// Ends a hold now, or calls off one that has not begun.
    pub async fn release(
        &self,
        caller: &Caller,
        id: HoldId,
        request: ReleaseRequest,
    ) -> Result<Hold, OperationError> {
        let edit = self.edits.begin().await?;
        let now = edit.now();
        let (record, covered) =
            released(&edit.db, caller, Right::Operate, id, request, now).await?;
        store::holds::update(&edit.db, &record).await?;
        let hold = covered.view(&record, now);
        edit.audit(covered.audit_entry(now, caller, Action::ReleaseHold, &hold))
            .await?;
        edit.commit_and_sync(ChangedIds::of_holds()).await?;
        Ok(hold)
    }
}

/// Gives a hold as a release would leave it.
async fn released(
    db: &impl Db,
    caller: &Caller,
    right: Right,
    id: HoldId,
    request: ReleaseRequest,
    now: Time,
) -> Result<(HoldRecord, Covered), OperationError> {
    let not_found = || OperationError::NotFound(Subject::Hold);
    let mut record = store::holds::get(db, id).await?.ok_or_else(not_found)?;
    let covered = Covered::by(db, record.scope).await?.ok_or_else(not_found)?;
    covered.require(caller, right)?;
    if record.released.is_some() || !record.lasts_past(now) {
        return Err(Conflict::HoldOver.into());
    }
    record.released = Some((now, caller.name().to_owned()));
    record.catch_up = request.catch_up.or(record.catch_up);
    Ok((record, covered))
}

/// Makes room by ending the holds of deleted jobs and groups, which nobody can see. It fails if there is none.
async fn end_orphans(db: &impl Db, now: Time) -> Result<(), OperationError> {
    let mut has_room = false;
    for mut record in store::holds::lasting_past(db, now).await? {
        if Covered::by(db, record.scope).await?.is_none() {
            record.until = Some(now);
            store::holds::update(db, &record).await?;
            has_room = true;
        }
    }
    if has_room {
        Ok(())
    } else {
        Err(InputError::TooMany { max: MAX_HOLDS }.at("holds").into())
    }
}

impl Covered {
    /// Gives `None` if the job or the group has been deleted.
    async fn by(db: &impl Db, scope: HoldScope) -> store::Result<Option<Self>> {
        Ok(Self::by_each(db, &[scope]).await?.pop().flatten())
    }

    async fn by_each(db: &impl Db, scopes: &[HoldScope]) -> store::Result<Vec<Option<Self>>> {
        let mut group_ids = Vec::new();
        let mut job_ids = Vec::new();
        for scope in scopes {
            match scope {
                HoldScope::Everything => {}
                HoldScope::Group(id) => group_ids.push(id.0),
                HoldScope::Job(id) => job_ids.push(*id),
            }
        }
        let groups = store::groups::names(db, group_ids).await?;
        let jobs = store::jobs::get_readable(db, job_ids).await?;
        let jobs = HashMap::<_, _>::from_iter(
            jobs.iter()
                .filter(|job| !job.deleted)
                .map(|job| (job.id, job)),
        );
        let covered = |scope: &HoldScope| match scope {
            HoldScope::Everything => Some(Self {
                group: None,
                job_name: None,
            }),
            HoldScope::Group(id) => groups.get(&id.0).map(|name| Self {
                group: Some((*id, name.clone())),
                job_name: None,
            }),
            HoldScope::Job(id) => jobs.get(id).map(|job| Self {
                group: Some((job.group, job.spec.group.clone())),
                job_name: Some(job.spec.name.clone()),
            }),
        };
        Ok(scopes.iter().map(covered).collect())
    }

    /// Everyone may see a hold of everything.
    fn require(&self, caller: &Caller, right: Right) -> Result<(), OperationError> {
        match self.group {
            Some((group, _)) => caller.require(right, group, Subject::Hold),
            None if right == Right::View => Ok(()),
            None => caller.require_admin(),
        }
    }

    fn view(&self, record: &HoldRecord, now: Time) -> Hold {
        let (released_at, released_by) = record.released.clone().unzip();
        Hold {
            id: record.id,
            group: self.group.clone().map(|(_, name)| name),
            job: match record.scope {
                HoldScope::Job(job) => Some(job),
                HoldScope::Everything | HoldScope::Group(_) => None,
            },
            job_name: self.job_name.clone(),
            tag: record.tag.clone(),
            reason: record.reason.clone(),
            author: record.author.clone(),
            from: record.from,
            until: record.until,
            catch_up: record.catch_up,
            in_force: record.is_in_force(now),
            after_restore: record.last_restored_run.is_some(),
            released_at,
            released_by,
        }
    }

    fn audit_entry(&self, now: Time, caller: &Caller, action: Action, hold: &Hold) -> AuditEntry {
        AuditEntry {
            group: self.group.as_ref().map(|(group, _)| *group),
            job: hold.job,
            ..audit::entry(now, caller, action, &hold.subject()).after(hold)
        }
    }
}
