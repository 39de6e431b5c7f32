//! The endpoints under `/jobinfo` and `/jobcode`, and those of the token API.

use std::collections::BTreeSet;
use std::ops::Range;

use axum::response::Response;
use onbeat_model::{
    DeleteOptions, FieldError, InputError, JobDraft, JobId, Language, OperationError,
    PreviewRequest, TriggerRequest, naming,
};
use onbeat_operations::JobSearch;
use serde_json::Value;

use super::call::Call;
use super::paging::{MAX_ROWS, Paging};
use super::reply::{Reply, XxlError};
use super::{job_form, job_row};

pub async fn list(call: Call) -> Result<Response, XxlError> {
    let fields = &call.fields;
    let paging = Paging::of(&call)?;
    let status = fields
        .number::<i32>("triggerStatus")?
        .filter(|status| *status >= 0);
    let sought = |name| fields.filled(name).map(str::to_owned);
    let search = JobSearch {
        is_scheduled: status.map(|status| status == 1),
        description: job_form::DESCRIPTION
            .into_iter()
            .filter_map(sought)
            .collect(),
        handler: sought("executorHandler"),
        owner: sought("author"),
    };
    let (total, rows) = match status {
        // No job has another status than 0 or 1.
        Some(2..) => (0, Vec::new()),
        _ => find_rows(&call, &search, paging.positions()).await?,
    };
    Ok(paging.reply(&call, total, rows))
}

pub async fn of_group(call: Call) -> Reply {
    let (_, mut rows) = find_rows(&call, &JobSearch::default(), 0..usize::MAX).await?;
    rows.reverse();
    call.reply(rows)
}

pub async fn add(call: Call) -> Reply {
    let group = call
        .group()
        .await?
        .ok_or_else(|| InputError::Required.at("jobGroup"))?;
    let draft = job_form::new_job(&call.fields, &group, call.zone)?;
    let id = save(&call, None, draft, &call.fields.numbers("childJobId")?).await?;
    call.reply(id.to_string())
}

pub async fn update(call: Call) -> Reply {
    let job = call
        .operations
        .jobs
        .get(&call.caller, call.fields.id()?)
        .await?;
    let group = call
        .group()
        .await?
        .unwrap_or_else(|| job.spec.group.clone());
    let draft = job_form::changed_job(&call.fields, &job, &group, call.zone)?;
    // The token API has no `childJobId`, so an update through it keeps the job's children.
    let children = if call.has_token && call.fields.text("childJobId").is_none() {
        call.operations
            .jobs
            .children(&call.caller, &[job.id].into())
            .await?
            .remove(&job.id)
            .unwrap_or_default()
    } else {
        call.fields.numbers("childJobId")?
    };
    save(&call, Some(job.id), draft, &children).await?;
    call.done()
}

pub async fn remove(call: Call) -> Reply {
    let id = call.fields.id()?;
    match call
        .operations
        .jobs
        .delete(&call.caller, id, DeleteOptions::default())
        .await
    {
        Err(OperationError::NotFound(_)) if is_known_to_be_gone(&call, id).await? => {}
        outcome => outcome?,
    }
    call.done()
}

pub async fn start(call: Call) -> Reply {
    call.operations
        .jobs
        .start(&call.caller, call.fields.id()?)
        .await?;
    call.done()
}

pub async fn stop(call: Call) -> Reply {
    call.operations
        .jobs
        .stop(&call.caller, call.fields.id()?)
        .await?;
    call.done()
}

pub async fn trigger(call: Call) -> Reply {
    // XXL-JOB never falls back on the job's own parameter.
    let params = Some(
        call.fields
            .text("executorParam")
            .unwrap_or_default()
            .to_owned(),
    );
    let request = TriggerRequest {
        params,
        idempotency_key: None,
        scheduled_at: None,
        zone: None,
        executor: call.fields.filled("addressList").map(str::to_owned),
        traceparent: call.traceparent.clone(),
    };
    call.operations
        .runs
        .trigger(&call.caller, call.fields.id()?, &request)
        .await?;
    call.done()
}

pub async fn next_times(call: Call) -> Reply {
    let Some(schedule) = job_form::schedule(&call.fields, call.zone)? else {
        return call.reply(Value::Array(Vec::new()));
    };
    let request = PreviewRequest {
        cron: schedule.cron,
        every: schedule.every,
        delay: schedule.delay,
        zone: schedule.zone,
        // XXL-JOB's schedules have none of the remaining settings.
        at: None,
        start: None,
        end: None,
        spread: None,
        calendar: None,
        job: None,
        after: None,
        count: None,
        language: Language::default(),
    };
    let preview = call
        .operations
        .calendars
        .preview(&call.caller, &request)
        .await?;
    call.reply(Value::from_iter(
        preview.next.into_iter().map(|at| call.clock_time(at)),
    ))
}

pub async fn save_script(call: Call) -> Reply {
    let job = call
        .operations
        .jobs
        .get(&call.caller, call.fields.id()?)
        .await?;
    let mut draft = JobDraft {
        if_revision: Some(job.revision),
        ..(&job.spec).into()
    };
    let script = draft
        .task
        .script
        .as_mut()
        .ok_or_else(|| XxlError::at("id", "This job's task is not a script."))?;
    let text = |name| call.fields.text(name).unwrap_or_default().to_owned();
    script.source = text("glueSource");
    script.note = text("glueRemark");
    call.operations
        .jobs
        .update(&call.caller, job.id, &draft)
        .await?;
    call.done()
}

/// Returns how many jobs match, and the rows of those at `positions`.
async fn find_rows(
    call: &Call,
    search: &JobSearch,
    positions: Range<usize>,
) -> Result<(usize, Vec<Value>), XxlError> {
    let positions = positions.start..positions.end.min(positions.start + MAX_ROWS + 1);
    let group = call.group().await?;
    let (total, jobs) = call
        .operations
        .jobs
        .search(&call.caller, group.as_deref(), search, positions)
        .await?;
    if jobs.len() > MAX_ROWS {
        return Err(XxlError::new(format!(
            "A reply holds up to {MAX_ROWS} jobs. Ask for smaller pages."
        )));
    }
    Ok((total, job_row::rows(call, jobs).await?))
}

/// XXL-JOB's jobs may share a description, so a name that is taken gets a number. The number is
/// random and not counted up, since a service may add thousands of jobs with one description, and
/// many at once.
async fn save(
    call: &Call,
    id: Option<JobId>,
    mut draft: JobDraft,
    children: &BTreeSet<JobId>,
) -> Result<JobId, OperationError> {
    let jobs = &call.operations.jobs;
    let caller = &call.caller;
    let is_taken = |error: &FieldError| error.cause == InputError::Taken;
    let job = match jobs.save_with_children(caller, id, &draft, children).await {
        Err(OperationError::Invalid(errors)) if errors.iter().any(is_taken) => {
            draft.name = naming::numbered(&draft.name, rand::random());
            jobs.save_with_children(caller, id, &draft, children)
                .await?
        }
        saved => saved?,
    };
    Ok(job.id)
}

/// XXL-JOB calls the removal of an unknown job a success. For anyone but an administrator the job
/// may still exist in another group, unless they can see what is left of it.
async fn is_known_to_be_gone(call: &Call, id: JobId) -> Result<bool, OperationError> {
    Ok(call.operations.users.identity(&call.caller).await?.admin
        || call
            .operations
            .jobs
            .script_versions(&call.caller, id)
            .await
            .is_ok())
}
