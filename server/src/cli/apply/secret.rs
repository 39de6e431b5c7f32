//! `--secret`: fills in a secret header, or a channel's URL or signing secret, from an environment variable.
//!
//! The command line names the variable, so that a file can never read the environment.

use anyhow::{Context, bail, ensure};
use onbeat_model::{Definitions, HttpDraft, JobDraft, Step, name_key};

/// `argument` has the form `GROUP/JOB:HEADER=VARIABLE`. The header may follow its task, as in `fan_out.task.Authorization`.
/// A name without a group is a channel's, as in `ops:url=VARIABLE`.
pub fn fill_in(definitions: &mut Definitions, argument: &str) -> anyhow::Result<()> {
    let parts = argument
        .rsplit_once('=')
        .and_then(|(target, variable)| Some((target.rsplit_once(':')?, variable)));
    let ((path, header), variable) =
        parts.context("Write --secret as in billing/ping:Authorization=PING_TOKEN or, for a channel, ops:url=OPS_URL.")?;
    // The error does not name the variable, in case the secret itself was given.
    let value = std::env::var(variable).ok().filter(|value| !value.trim().is_empty()).with_context(|| {
        let (target, _) = argument.split_once('=').unwrap_or_default();
format!("The variable that --secret names for {target} is not set. Give its name, without a $.")
    })?;
    if path.contains('/') {
        fill_in_header(definitions, path, header, value)
    } else {
        fill_in_channel(definitions, path, header, value)
    }
}

fn fill_in_channel(
    definitions: &mut Definitions,
    name: &str,
    field: &str,
    value: String,
) -> anyhow::Result<()> {
    let mut channels = definitions.channels.iter_mut();
    let channel = channels
        .find(|channel| name_key(&channel.name) == name_key(name))
        .with_context(|| {
            format!("--secret: the files have no channel {name:?}. A job is named as group/name.")
        })?;
    match name_key(field).as_str() {
        "url" => channel.url = Some(value),
        "secret" => channel.secret = Some(value),
        _ => bail!("--secret: a channel has `url` and `secret`, as in {name}:url=VARIABLE."),
    }
    Ok(())
}

fn fill_in_header(
    definitions: &mut Definitions,
    path: &str,
    header: &str,
    value: String,
) -> anyhow::Result<()> {
    let mut jobs = definitions.jobs.iter_mut();
    let job = jobs.find(|job| {
        name_key(&format!("{}/{}", job.group.trim(), job.name.trim())) == name_key(path)
    });
    let calls = job.map(http_tasks).unwrap_or_default();
    ensure!(
        !calls.is_empty(),
        "--secret: the files have no HTTP job {path:?}."
    );
    let mut slots = Vec::new();
    for (step, http) in calls {
        let wanted = header
            .strip_prefix(&format!("{}.", step.field()))
            .unwrap_or(header);
        let mut headers = http.secret_headers.iter_mut();
        slots.extend(headers.find(|(name, _)| name_key(name) == name_key(wanted)));
    }
    // The tasks may call different hosts, and none must get a secret that was meant for another.
    ensure!(
        slots.len() <= 1,
        "--secret: several tasks of {path} have {header:?}. Name one, as in {path}:task.{header}, fan_out.task.{header} or fan_out.then.{header}."
    );
    let (_, slot) = slots
        .pop()
        .with_context(|| format!("--secret: {path} has no {header:?} among its secret_headers."))?;
    *slot = Some(value);
    Ok(())
}

fn http_tasks(job: &mut JobDraft) -> Vec<(Step, &mut HttpDraft)> {
    let mut tasks = vec![(Step::First, &mut job.task)];
    if let Some(fan_out) = &mut job.fan_out {
        tasks.push((Step::Item, &mut fan_out.task));
        tasks.extend(fan_out.then.as_mut().map(|then| (Step::Then, then)));
    }
    tasks
        .into_iter()
        .filter_map(|(step, task)| Some((step, task.http.as_mut()?)))
        .collect()
}
