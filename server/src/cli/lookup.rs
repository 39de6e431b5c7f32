//! Finds the group, the job or the run that an argument names.

use anyhow::{Context, bail, ensure};
use onbeat_model::{
    Group, Job, JobFilter, JobId, Page, Run, RunFilter, RunId, RunState, TimerSummary, name_key,
};

use super::client::Client;

/// How many similar jobs an error suggests.
const MAX_SUGGESTIONS: usize = 3;
/// How many of a job's newest runs are searched for one that has begun.
const RECENT_RUNS: usize = 100;

/// Returns the run's id if the argument is one. Every run's id is above every job's, which tells the two apart.
pub fn parse_run_id(argument: &str) -> Option<RunId> {
    argument
        .parse()
        .ok()
        .filter(|id: &RunId| id.0 > i64::from(i32::MAX))
}

pub async fn get_run(client: &Client, id: RunId) -> anyhow::Result<Run> {
    client.get(&format!("/runs/{id}"), &()).await
}

pub async fn get_timer_summary(client: &Client, job: &Job) -> anyhow::Result<TimerSummary> {
    client
        .get(&format!("/jobs/{}/timer-summary", job.id), &())
        .await
}

pub async fn find_group(client: &Client, name: &str) -> anyhow::Result<Group> {
    let groups: Page<Group> = client.get("/groups", &()).await?;
    let mut groups = groups.items.into_iter();
    let group = groups.find(|group| name_key(&group.name) == name_key(name));
    group.with_context(|| format!("There is no group {name:?}."))
}

/// Finds a run by its id, or the latest of a job.
pub async fn find_run(client: &Client, argument: &str) -> anyhow::Result<Run> {
    match parse_run_id(argument) {
        Some(id) => get_run(client, id).await,
        None => find_latest_run(client, argument).await,
    }
}

/// Finds a job by its id or as `group/name`.
pub async fn find_job(client: &Client, argument: &str) -> anyhow::Result<Job> {
    if let Ok(id) = argument.parse::<JobId>() {
        return client.get(&format!("/jobs/{id}"), &()).await;
    }
    let (group, name) = match argument
        .split_once('/')
        .or_else(|| argument.split_once('／'))
    {
        Some((group, name)) if !group.trim().is_empty() => (Some(group), name),
        _ => (None, argument),
    };
    let filter = JobFilter {
        group: group.map(str::to_owned),
        search: Some(name.to_owned()),
        ..JobFilter::default()
    };
    let mut similar: Vec<Job> = client.list("/jobs", &filter, usize::MAX).await?;
    let has_the_name = |job: &Job| name_key(&job.spec.name) == name_key(name);
    // The group is required: a bare name could come to mean another job, in a script that worked yesterday.
    if group.is_some()
        && let Some(index) = similar.iter().position(has_the_name)
    {
        return Ok(similar.swap_remove(index));
    }

    similar.sort_by_key(|job| !has_the_name(job));
    let suggestions: Vec<_> = similar
        .iter()
        .take(MAX_SUGGESTIONS)
        .map(|job| job.spec.path())
        .collect();
    let advice = if suggestions.is_empty() {
        "`onbeat list` shows those that you may see.".to_owned()
    } else {
        format!("Did you mean {}?", suggestions.join(" or "))
    };
    match group {
        Some(_) => bail!("There is no job {argument:?}. {advice}"),
        None => bail!("Name a job as group/name or by its id, not as {argument:?}. {advice}"),
    }
}

/// Finds the job's latest run that has begun, since queued, skipped and missed runs have no log. If none has begun,
/// the result is the latest run.
async fn find_latest_run(client: &Client, job: &str) -> anyhow::Result<Run> {
    let job = find_job(client, job).await?;
    let filter = RunFilter {
        job: Some(job.id),
        ..RunFilter::default()
    };
    let mut runs: Vec<Run> = client.list("/runs", &filter, RECENT_RUNS).await?;
    ensure!(
        !runs.is_empty(),
        "{} has no runs. `onbeat trigger` makes one.",
        job.spec.path()
    );
    let has_begun = |run: &Run| {
        !matches!(
            run.state,
            RunState::Queued | RunState::Skipped | RunState::Missed
        )
    };
    let index = runs.iter().position(has_begun).unwrap_or(0);
    Ok(runs.swap_remove(index))
}
