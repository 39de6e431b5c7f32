//! Sets a burst's group up with labels and secrets. Only one of its two executors has the labels, and only that one's
//! runs are counted, so a run that goes to the other is lost.

use anyhow::Context;
use onbeat_executor::{Executor, Run};
use onbeat_rig::Api;
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};

use crate::arrivals::Arrivals;
use crate::executors::{HANDLER, note};
use crate::onbeat::Onbeat;
use crate::thread::Thread;

const LABELS: [(&str, &str); 2] = [("zone", "east"), ("disk", "ssd")];
const SECRETS: [&str; 2] = ["DB_PASSWORD", "API_KEY"];
const SECRET_LENGTH: usize = 32;

/// Starts the executors, and adds to the jobs' `settings`. A run that lacks a secret fails.
pub async fn linked(
    onbeat: &Onbeat,
    group: &str,
    arrivals: &Arrivals,
    settings: &mut Value,
) -> anyhow::Result<[Executor; 2]> {
    let read_secrets = async |arrivals, run: Run| {
        for name in SECRETS {
            run.secret(name)?;
        }
        note(arrivals, run).await
    };
    let endpoint = onbeat.endpoint();
    let labelled = LABELS.iter().fold(
        endpoint.builder(group).name("labelled"),
        |builder, (name, value)| builder.label(*name, *value),
    );
    let labelled = labelled
        .handler_with(HANDLER, arrivals.clone(), read_secrets)
        .start()
        .await?;
    onbeat.await_executor(group).await?;
    let other = endpoint.link(group, &Arrivals::default()).await?;

    let id = find_group(onbeat.api(), group).await?["id"].take();
    for name in SECRETS {
        let value = Alphanumeric.sample_string(&mut rand::rng(), SECRET_LENGTH);
        let path = format!("/groups/{id}/secrets/{name}");
        onbeat
            .api()
            .call::<Value>("PUT", &path, json!({"value": value}))
            .await?;
    }
    settings["labels"] = Value::from_iter(LABELS);
    settings["secrets"] = json!(SECRETS);
    Ok([labelled, other])
}

/// Like [`linked`], without secrets, which XXL-JOB's protocol cannot carry.
pub async fn listening(
    onbeat: &Onbeat,
    group: &str,
    arrivals: &Arrivals,
    settings: &mut Value,
) -> anyhow::Result<[Thread; 2]> {
    let endpoint = onbeat.endpoint();
    let labelled = endpoint.listen(group, Some(arrivals)).await?;
    onbeat.await_executor(group).await?;
    let found = find_group(onbeat.api(), group).await?;
    settings["labels"] = Value::from_iter(LABELS);
    let request =
        json!({"executor": found["executors"][0]["address"], "labels": settings["labels"]});
    let path = format!("/groups/{}/labels", found["id"]);
    onbeat.api().call::<Value>("PUT", &path, request).await?;
    let other = endpoint.listen(group, Some(&Arrivals::default())).await?;
    Ok([labelled, other])
}

async fn find_group(api: &Api, name: &str) -> anyhow::Result<Value> {
    let groups: Vec<Value> = api.all("/groups?").await?;
    let group = groups.into_iter().find(|group| group["name"] == name);
    group.with_context(|| format!("there is no group {name}"))
}
