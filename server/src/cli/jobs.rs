//! `onbeat list`, `onbeat start` and `onbeat stop`.

use onbeat_model::{Cadence, Job, JobChange, JobFilter, JobStatus, Priority, name_key};
use serde_json::json;

use super::client::Connection;
use super::{keyword, lookup, output, tags, wording};

#[derive(clap::Args)]
pub struct List {
    /// Only this group's
    #[arg(long)]
    group: Option<String>,
    /// Only those with this text in their name, handler, description or owner
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those that have this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only those that are started, stopped or failing
    #[arg(long, value_parser = keyword::parse::<JobStatus>)]
    status: Option<JobStatus>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Switch {
    /// As group/name, or by its id
    #[arg(required_unless_present = "tag")]
    job: Option<String>,
    /// In place of one job, all that have this tag
    #[arg(long, conflicts_with = "job")]
    tag: Option<String>,
    /// Narrows --tag to this group
    #[arg(long, requires = "tag", conflicts_with = "job")]
    group: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self {
            group,
            search,
            tag,
            status,
            connection,
        } = self;
        let filter = JobFilter {
            group,
            search,
            tag,
            status,
            ..JobFilter::default()
        };
        let mut jobs: Vec<Job> = connection
            .open()?
            .list("/jobs", &filter, usize::MAX)
            .await?;
        jobs.sort_by_cached_key(|job| (name_key(&job.spec.group), name_key(&job.spec.name)));
        if connection.json {
            return output::json(&jobs);
        }
        if jobs.is_empty() {
            output::notice(
                "No jobs were found. Create some with `onbeat apply`, or in the console.",
            );
            return Ok(());
        }
        output::table_with_optional(
            [
                "ID", "JOB", "STATUS", "SCHEDULE", "NEXT", "LAST RUN", "PRIORITY", "LABELS", "TAGS",
            ],
            &["PRIORITY", "LABELS", "TAGS"],
            &Vec::from_iter(jobs.iter().map(job_row)),
        )
    }
}

impl Switch {
    pub async fn run(self, change: JobChange) -> anyhow::Result<()> {
        if let Some(tag) = &self.tag {
            return tags::switch_jobs(&self.connection, change, tag, self.group).await;
        }
        let client = self.connection.open()?;
        let id = lookup::find_job(&client, &self.job.unwrap_or_default())
            .await?
            .id;
        let job: Job = client
            .post(&format!("/jobs/{id}/{change}"), &json!({}))
            .await?;
        if self.connection.json {
            return output::json(&job);
        }
        let mut summary = format!("{} is {}.", job.spec.path(), wording::job_status(&job));
        if job.next_at.is_some() {
            summary += &format!(" It runs next at {}.", wording::job_time(&job, job.next_at));
        }
        output::print(summary)
    }
}

fn job_row(job: &Job) -> [String; 9] {
    let last_state = job.last_run.map(|run| run.state.to_string());
    [
        job.id.to_string(),
        job.spec.path(),
        wording::job_status(job),
        schedule_cell(job),
        wording::job_time(job, job.next_at),
        last_state.unwrap_or_default(),
        match job.spec.priority {
            Priority::Normal => String::new(),
            other => other.to_string(),
        },
        job.spec.labels.to_string(),
        job.spec.tags.join(", "),
    ]
}

/// Says what starts the job: its schedule or, if it has none, its parents.
fn schedule_cell(job: &Job) -> String {
    match (
        job.spec.schedule.as_ref().map(|schedule| &schedule.cadence),
        &job.spec.after[..],
    ) {
        (Some(Cadence::Cron(cron)), _) => cron.to_string(),
        (Some(Cadence::Every(period)), _) => format!("every {period}"),
        (Some(Cadence::Delay(pause)), _) => format!("delay {pause}"),
        (Some(Cadence::At(_)), _) => "once".to_owned(),
        (None, []) => String::new(),
        (None, [parent]) => format!("after {}", parent.job),
        (None, parents) => format!("after {} jobs", parents.len()),
    }
}
