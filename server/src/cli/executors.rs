//! `onbeat executors` and `onbeat label`.

use anyhow::anyhow;
use onbeat_model::{Executor, ExecutorState, Group, Labels, LabelsRequest, Page};
use reqwest::Method;

use super::client::Connection;
use super::{lookup, output};

#[derive(clap::Args)]
pub struct List {
    /// Only this group's
    #[arg(long)]
    group: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// Removing all labels takes a flag of its own, so that a forgotten argument does not do it.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("setting").required(true).multiple(true).args(["labels", "reserved", "clear"]))]
pub struct Label {
    /// The group's name
    group: String,
    /// The executor's address. It need not have registered yet
    executor: String,
    /// All the labels that it is to have, such as zone=sh
    #[arg(value_name = "NAME=VALUE")]
    labels: Vec<String>,
    /// It takes only the runs that ask for it, or for one of its labels
    #[arg(long)]
    reserved: bool,
    /// Removes its labels, and ends its reservation
    #[arg(long, conflicts_with_all = ["labels", "reserved"])]
    clear: bool,
    #[command(flatten)]
    connection: Connection,
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let groups = match &self.group {
            Some(name) => vec![lookup::find_group(&client, name).await?],
            None => client.get::<Page<Group>>("/groups", &()).await?.items,
        };
        if self.connection.json {
            return output::json(&groups);
        }
        let mut rows = Vec::new();
        for group in &groups {
            let executors = group.executors.iter();
            let present = executors.filter(|executor| executor.state != ExecutorState::Gone);
            rows.extend(present.map(|executor| executor_row(group, executor)));
        }
        if rows.is_empty() {
            output::notice("No executors were found.");
            return Ok(());
        }
        output::table(["GROUP", "EXECUTOR", "STATE", "RUNNING", "LABELS"], rows)
    }
}

impl Label {
    pub async fn run(self) -> anyhow::Result<()> {
        let labels = Labels::parse(&self.labels.join(" "));
        let labels = labels.map_err(|error| anyhow!("labels: {error}"))?;
        let client = self.connection.open()?;
        let group = lookup::find_group(&client, &self.group).await?;
        let request = LabelsRequest {
            executor: self.executor,
            labels: labels.clone().into(),
            reserved: self.reserved,
        };
        let path = format!("/groups/{}/labels", group.id);
        let group: Group = client.send(Method::PUT, &path, &request).await?;
        if self.connection.json {
            return output::json(&group);
        }
        let labels = if labels.is_empty() {
            "no labels".to_owned()
        } else {
            labels.to_string()
        };
        let negation = if self.reserved { "" } else { "not " };
        output::print(format_args!(
            "{} has {labels}, and is {negation}reserved.",
            request.executor.trim()
        ))
    }
}

fn executor_row(group: &Group, executor: &Executor) -> [String; 5] {
    let mut state = executor.state.to_string();
    for (applies, word) in [
        (executor.drained, "drained"),
        (executor.reserved, "reserved"),
    ] {
        if applies {
            state.extend([", ", word]);
        }
    }
    [
        group.name.clone(),
        executor.address.to_string(),
        state,
        executor.running.to_string(),
        executor.labels.to_string(),
    ]
}
