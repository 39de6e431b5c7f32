//! Decides what a rerun does, and whether its caller may ask for that.

use std::collections::BTreeMap;

use onbeat_model::{
    Conflict, JobSpec, Names, OperationError, RerunRequest, Right, RunState, Step, Subject,
};
use onbeat_records::{GroupScope, JobRecord, Rerun, RunRecord, Shards};
use onbeat_store::run_lists::{self, Filter, RunStatus};
use onbeat_store::{self as store, Db};

use crate::caller::Caller;

/// How many later runs for one scheduled time are looked at.
const MAX_LATER_RUNS: u64 = 100;

pub(super) async fn plan(
    db: &impl Db,
    caller: &Caller,
    job: &JobRecord,
    earlier: &RunRecord,
    request: RerunRequest,
) -> Result<Rerun, OperationError> {
    let RerunRequest {
        failed_only,
        params,
        original,
    } = request;
    if earlier.state().is_open() {
        return Err(Conflict::RunOpen.into());
    }
    let mut last_with_items = None;
    if failed_only && earlier.facts.fan_out.is_some() {
        last_with_items = last_run_of_items(db, earlier).await?;
    }
    let named = earlier;
    let earlier = last_with_items.as_ref().unwrap_or(earlier);
    let only_failed_items = last_with_items.is_some();
    let only_shards = if failed_only && earlier.facts.fan_out.is_none() {
        Some(shards_that_still_fail(db, earlier).await?)
    } else {
        None
    };
    let ran_with = settings_of(db, job, if original { named } else { earlier }).await?;
    let ran_with = ran_with.as_ref();
    let given_before = given_params(earlier, ran_with.unwrap_or(&job.spec));

    let (spec, given_params) = if original {
        // A script's approval does not follow its job into another group.
        let ran_with = ran_with.filter(|_| earlier.group == job.group);
        (ran_with.ok_or(Conflict::OriginalUnknown)?, given_before)
    } else {
        let is_same_task = ran_with.is_some_and(|spec| spec.task.is_version_of(&job.spec.task));
        // The items were listed as parameters for the tasks of that time.
        if only_failed_items
            && !ran_with.is_some_and(|spec| {
                job.spec
                    .task_of(Step::Item)
                    .zip(spec.task_of(Step::Item))
                    .is_some_and(|(now, then)| now.is_version_of(then))
            })
        {
            return Err(Conflict::FanOutChanged.into());
        }
        if params.is_none() && given_before.is_some() && !is_same_task && !only_failed_items {
            return Err(Conflict::TaskChanged.into());
        }
        if failed_only && !has_same_shards(earlier, &job.spec) {
            return Err(Conflict::ShardsChanged.into());
        }
        (&job.spec, params.or(given_before))
    };

    if only_failed_items && earlier.group != job.group {
        return Err(Conflict::FanOutChanged.into());
    }
    let is_other_code = spec.has_new_code(Some(&job.spec))
        || (original
            && named.facts.task_version != job.task_versions.current
            && !spec.secrets.is_empty());
    let has_other_params = given_params
        .as_ref()
        .is_some_and(|params| *params != spec.params);
    if is_other_code || (spec.task.is_command() && has_other_params) {
        caller.require(Right::EditScripts, job.group, Subject::Job)?;
    }
    Ok(Rerun {
        run: earlier.id,
        only_shards,
        only_failed_items,
        is_paced: false,
        is_original: original,
        given_params,
        job_task_version: job.task_versions.current,
        original_task_version: named.facts.task_version,
        executors: match original {
            true => named.facts.executors.clone(),
            false => Names::default(),
        },
    })
}

/// Lists the job's later runs for the same scheduled time, the newest first.
pub(super) async fn later_runs(
    db: &impl Db,
    groups: GroupScope,
    run: &RunRecord,
) -> store::Result<Vec<RunStatus>> {
    let filter = Filter::of_times(groups, run.job, run.scheduled_at, run.scheduled_at);
    let mut runs = run_lists::statuses(db, &filter, MAX_LATER_RUNS).await?;
    runs.retain(|other| other.id > run.id);
    Ok(runs)
}

/// Finds the run that has the items which still fail: this one, or the last rerun of its failed items. Gives `None` if
/// no item has succeeded and the list is not whole, so that everything has to run again.
async fn last_run_of_items(
    db: &impl Db,
    run: &RunRecord,
) -> Result<Option<RunRecord>, OperationError> {
    let facts_of = |run: &RunRecord| run.facts.fan_out.as_deref().cloned().unwrap_or_default();
    let first_id = facts_of(run)
        .earlier_runs
        .first()
        .copied()
        .unwrap_or(run.id);
    let mut last = store::runs::get(db, first_id)
        .await?
        .ok_or(Conflict::EarlierItemsCleared)?;
    for later in later_runs(db, GroupScope(None), &last)
        .await?
        .into_iter()
        .rev()
    {
        let later = store::runs::get(db, later.id).await?;
        let Some(later) = later.filter(|later| later.facts.rerun_of.is_some()) else {
            continue;
        };
        if later.state().is_open() {
            return Err(Conflict::RunOpen.into());
        }
        // A rerun that has got nowhere leaves the items as they were.
        if later.has_whole_list() || facts_of(&later).succeeded > 0 {
            last = later;
        }
    }
    let facts = facts_of(&last);
    if !last.has_whole_list() {
        return if facts.succeeded + facts.succeeded_earlier == 0 {
            Ok(None)
        } else {
            Err(Conflict::ListIncomplete.into())
        };
    }
    if facts.unfinished() == 0 && last.state() == RunState::Succeeded {
        return Err(Conflict::NothingFailed.into());
    }
    super::items::require_stored(db, &facts.earlier_runs).await?;
    Ok(Some(last))
}

/// Gives the shards that did not succeed in the run, and have not succeeded in a rerun since.
async fn shards_that_still_fail(db: &impl Db, run: &RunRecord) -> Result<Vec<u32>, OperationError> {
    let mut states = BTreeMap::from_iter(
        run.latest_attempts()
            .map(|attempt| (attempt.shard, attempt.state())),
    );
    for later in later_runs(db, GroupScope(None), run)
        .await?
        .into_iter()
        .rev()
    {
        let Some(later) = store::runs::get(db, later.id)
            .await?
            .filter(|later| later.facts.rerun_of.is_some())
        else {
            continue;
        };
        if later.state().is_open() {
            return Err(Conflict::RunOpen.into());
        }
        let is_whole = !matches!(later.facts.shards, Shards::Rerun(_));
        if is_whole && later.state() == RunState::Succeeded {
            states.clear();
        } else if later.facts.shards.total() == run.facts.shards.total() {
            let succeeded = later
                .latest_attempts()
                .filter(|attempt| attempt.state() == RunState::Succeeded);
            states.extend(succeeded.map(|attempt| (attempt.shard, RunState::Succeeded)));
        }
    }
    states.retain(|_, state| *state != RunState::Succeeded);
    if states.is_empty() {
        return Err(Conflict::NothingFailed.into());
    }
    Ok(states.into_keys().collect())
}

/// The job's settings with the task that the run had, if those are on record.
async fn settings_of(
    db: &impl Db,
    job: &JobRecord,
    run: &RunRecord,
) -> store::Result<Option<JobSpec>> {
    let version = run.facts.task_version;
    let spec = if version == job.task_versions.current {
        Some(job.spec.clone())
    } else {
        let earlier = store::earlier_tasks::get(db, job.id, version).await?;
        earlier.map(|earlier| earlier.spec)
    };
    Ok(spec.filter(|spec| run.fits(spec) && !run.may_have_stale_params(spec, job.updated_at)))
}

/// An imported run, or one of format 1, does not say who gave its parameters. They were given by
/// hand if they are not its job's.
fn given_params(run: &RunRecord, ran_with: &JobSpec) -> Option<String> {
    let params = &run.facts.params;
    let is_given = run.facts.has_given_params || (run.is_by_hand() && *params != ran_with.params);
    is_given.then(|| params.clone())
}

/// Whether the number of each of the run's shards still stands for the same part of the work.
fn has_same_shards(run: &RunRecord, job: &JobSpec) -> bool {
    let is_sharded = !matches!(run.facts.shards, Shards::Undecided | Shards::Single);
    let has_shard_params =
        !job.shard_params.is_empty() || run.has(|attempt| attempt.shard_params.is_some());
    !is_sharded || !has_shard_params || job.shards == Some(run.facts.shards.total())
}
