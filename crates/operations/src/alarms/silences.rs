//! Silences. An operator silences their groups and jobs, and only an administrator silences
//! everything.

use onbeat_model::{
    Action, InputError, OperationError, Right, Silence, SilenceDraft, SilenceId, Subject, Time,
};
use onbeat_records::{AuditEntry, Clock, SilenceRecord};
use onbeat_store::{self as store, Db, Store};

use crate::caller::Caller;
use crate::edit::Edits;
use crate::{audit, lookup};

/// Every alarm that is sent is compared with every silence, so their number is limited.
const MAX_SILENCES: usize = 1000;

pub struct Silences {
    pub(crate) store: Store,
    pub(crate) clock: Clock,
    pub(crate) edits: Edits,
}

impl Silences {
    /// Lists the silences that are in force or still to come.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Silence>, OperationError> {
        let db = self.store.read().await?;
        let mut records = store::silences::lasting_past(&db, self.clock.now()).await?;
        records.retain(|record| {
            record
                .group
                .is_none_or(|group| caller.may(Right::View, group))
        });
        Ok(view_all(&db, &records).await?)
    }

    pub async fn create(
        &self,
        caller: &Caller,
        draft: &SilenceDraft,
    ) -> Result<Silence, OperationError> {
        let edit = self.edits.begin().await?;
        let now = edit.now();
        let (from, until, note) = draft.validate(now)?;
        let group = if let Some(job) = draft.job {
            let job = lookup::job(&edit.db, caller, Right::Operate, job).await?;
            Some(job.group)
        } else if let Some(name) = &draft.group {
            let group = lookup::group_named(&edit.db, caller, name, "group").await?;
            Some(group.id)
        } else {
            None
        };
        let mut record = SilenceRecord {
            id: SilenceId(0),
            group,
            job: draft.job,
            from,
            until,
            note,
            author: caller.name().to_owned(),
        };
        require_right_to_change(caller, &record)?;
        if store::silences::lasting_past(&edit.db, now).await?.len() >= MAX_SILENCES {
            return Err(InputError::TooMany { max: MAX_SILENCES }
                .at("silences")
                .into());
        }
        store::silences::insert(&edit.db, &mut record).await?;
        let silence = view(&edit.db, &record).await?;
        let entry = audit_entry(edit.now(), caller, Action::CreateSilence, &record, &silence);
        edit.audit(entry.after(&silence)).await?;
        edit.commit().await?;
        Ok(silence)
    }

    /// Ends a silence now. The alarms that it held back are then sent, if they are still open.
    pub async fn end(&self, caller: &Caller, id: SilenceId) -> Result<(), OperationError> {
        let edit = self.edits.begin().await?;
        let record = store::silences::lasting_past(&edit.db, edit.now())
            .await?
            .into_iter()
            .find(|silence| silence.id == id)
            .ok_or(OperationError::NotFound(Subject::Silence))?;
        require_right_to_change(caller, &record)?;
        store::silences::end(&edit.db, id, edit.now()).await?;
        store::alarms::announce_open(&edit.db).await?;
        let silence = view(&edit.db, &record).await?;
        let entry = audit_entry(edit.now(), caller, Action::EndSilence, &record, &silence);
        edit.audit(entry.before(&silence)).await?;
        edit.commit().await
    }
}

fn require_right_to_change(caller: &Caller, silence: &SilenceRecord) -> Result<(), OperationError> {
    match silence.group {
        Some(group) => caller.require(Right::Operate, group, Subject::Silence),
        None => caller.require_admin(),
    }
}

fn audit_entry(
    at: Time,
    caller: &Caller,
    action: Action,
    record: &SilenceRecord,
    silence: &Silence,
) -> AuditEntry {
    let subject = match (&silence.group, &silence.job_name) {
        (Some(group), Some(job)) => format!("{group}/{job}"),
        (Some(group), None) => group.clone(),
        (None, _) => "*".to_owned(),
    };
    AuditEntry {
        group: record.group,
        job: record.job,
        ..audit::entry(at, caller, action, &subject)
    }
}

async fn view(db: &impl Db, record: &SilenceRecord) -> store::Result<Silence> {
    Ok(view_all(db, std::slice::from_ref(record)).await?.remove(0))
}

async fn view_all(db: &impl Db, records: &[SilenceRecord]) -> store::Result<Vec<Silence>> {
    let job_of = |record: &SilenceRecord| record.job.zip(record.group);
    let group_ids = Vec::from_iter(records.iter().filter_map(|record| Some(record.group?.0)));
    let groups = store::groups::names(db, group_ids).await?;
    let jobs = store::moves::names(db, Vec::from_iter(records.iter().filter_map(job_of))).await?;
    let view = |record: &SilenceRecord| Silence {
        id: record.id,
        group: record
            .group
            .map(|group| groups.get(&group.0).cloned().unwrap_or_default()),
        job: record.job,
        job_name: job_of(record).and_then(|job| Some(jobs.get(&job)?.name.clone())),
        from: record.from,
        until: record.until,
        note: record.note.clone(),
        author: record.author.clone(),
    };
    Ok(records.iter().map(view).collect())
}
