//! `onbeat tags`, and the start or stop of all jobs that have a tag.

use anyhow::ensure;
use onbeat_model::{BulkRequest, Job, JobChange, JobFilter, JobId, Page, Tag};
use serde::Deserialize;
use serde_json::json;

use super::client::{Connection, ErrorReply};
use super::{output, wording};

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct BulkOutcome {
    refused: Vec<RefusedJob>,
}

#[derive(Deserialize)]
struct RefusedJob {
    job: JobId,
    problem: ErrorReply,
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let tags: Page<Tag> = self.connection.open()?.get("/tags", &()).await?;
        if self.connection.json {
            return output::json(&tags.items);
        }
        if tags.items.is_empty() {
            output::notice("No job has a tag.");
            return Ok(());
        }
        let row = |tag: Tag| [tag.name, tag.jobs.to_string()];
        output::table(["TAG", "JOBS"], tags.items.into_iter().map(row))
    }
}

/// Each job is changed or refused by itself, and the command fails if any is refused.
pub async fn switch_jobs(
    connection: &Connection,
    change: JobChange,
    tag: &str,
    group: Option<String>,
) -> anyhow::Result<()> {
    // The server takes a blank filter, such as an unset shell variable leaves, for none.
    ensure!(!tag.trim().is_empty(), "--tag is empty.");
    let has_blank_group = group.as_ref().is_some_and(|name| name.trim().is_empty());
    ensure!(!has_blank_group, "--group is empty.");
    let client = connection.open()?;
    let filter = JobFilter {
        tag: Some(tag.to_owned()),
        group: group.clone(),
        ..JobFilter::default()
    };
    let jobs: Vec<Job> = client.list("/jobs", &filter, usize::MAX).await?;
    ensure!(
        !jobs.is_empty(),
        "No job with the tag {tag:?} was found. `onbeat tags` lists the tags."
    );
    let request = BulkRequest {
        change,
        ids: Vec::new(),
        tag: filter.tag,
        group,
        discard_timers: false,
    };
    let BulkOutcome { refused } = client.post("/jobs/bulk", &request).await?;

    for RefusedJob { job: id, problem } in &refused {
        let job = jobs.iter().find(|job| job.id == *id);
        let name = job.map_or_else(|| format!("Job {id}"), |job| job.spec.path());
        output::notice(format_args!("{name}: {problem}"));
    }
    let changed = jobs.len().saturating_sub(refused.len());
    if connection.json {
        let refused = Vec::from_iter(refused.iter().map(|refused| refused.job));
        output::json(&json!({"jobs": changed, "refused": refused}))?;
    } else {
        let verb = match change {
            JobChange::Start => "Started",
            JobChange::Stop => "Stopped",
            JobChange::Delete => "Deleted",
        };
        output::print(format_args!("{verb} {}.", wording::count(changed, "job")))?;
    }
    ensure!(
        refused.is_empty(),
        "The server refused {}.",
        wording::count(refused.len(), "job")
    );
    Ok(())
}
