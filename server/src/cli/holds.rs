//! `onbeat hold`, `onbeat holds` and `onbeat release`.

use anyhow::ensure;
use onbeat_model::{
    Backlog, CatchUp, Hold, HoldDraft, HoldId, JobBacklog, Page, ReleaseRequest, Run, Zone,
};

use super::client::Connection;
use super::{keyword, lookup, output, wording};

#[derive(clap::Args)]
pub struct Create {
    #[command(flatten)]
    scope: HoldScope,
    /// Why. Every page of the console shows it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
    /// When the hold begins [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// When the hold ends by itself [default: only when it is released]
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The zone of those two times [default: UTC]
    #[arg(long)]
    zone: Option<String>,
    /// Which held scheduled times run afterwards: none, latest or all [default: by each job's misfire]
    #[arg(long, value_name = "WHICH", value_parser = keyword::parse::<CatchUp>)]
    catch_up: Option<CatchUp>,
    #[command(flatten)]
    connection: Connection,
}

/// Holding everything takes a flag of its own, so that a forgotten argument does not do it.
#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct HoldScope {
    /// The job to hold, as group/name or by its id
    #[arg(conflicts_with_all = ["group", "tag", "all"])]
    job: Option<String>,
    /// Holds this group's jobs
    #[arg(long)]
    group: Option<String>,
    /// Holds the jobs that have this tag: those of --group, or else of all groups
    #[arg(long)]
    tag: Option<String>,
    /// Holds every job
    #[arg(long, conflicts_with_all = ["group", "tag"])]
    all: bool,
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Release {
    /// The hold's id
    hold: HoldId,
    /// Which held scheduled times still run: none, latest or all [default: as the hold says, or else by each job's misfire]
    #[arg(long, value_name = "WHICH", value_parser = keyword::parse::<CatchUp>)]
    catch_up: Option<CatchUp>,
    /// Shows what would run and what is in doubt, and leaves the hold in force
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Create {
    pub async fn run(self) -> anyhow::Result<()> {
        // A blank tag, such as an unset shell variable leaves, must not widen the hold.
        let has_blank_tag = self
            .scope
            .tag
            .as_ref()
            .is_some_and(|tag| tag.trim().is_empty());
        ensure!(!has_blank_tag, "--tag is empty.");
        let client = self.connection.open()?;
        let job = match &self.scope.job {
            Some(job) => Some(lookup::find_job(&client, job).await?.id),
            None => None,
        };
        let draft = HoldDraft {
            job,
            group: self.scope.group,
            tag: self.scope.tag,
            reason: self.reason,
            from: self.from,
            until: self.until,
            zone: self.zone,
            catch_up: self.catch_up,
        };
        let hold: Hold = client.post_once("/holds", &draft, "onbeat holds").await?;
        if self.connection.json {
            return output::json(&hold);
        }
        let from = wording::time(Some(hold.from), Zone::UTC);
        let end = match hold.until {
            Some(until) => wording::time(Some(until), Zone::UTC),
            None => format!("`onbeat release {}`", hold.id),
        };
        output::notice(format_args!(
            "Holding {} from {from} until {end}.",
            subject(&hold)
        ));
        output::print(hold.id)
    }
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let holds: Page<Hold> = self.connection.open()?.get("/holds", &()).await?;
        if self.connection.json {
            return output::json(&holds.items);
        }
        if holds.items.is_empty() {
            output::notice("No hold is in force or to come.");
            return Ok(());
        }
        output::table(
            ["HOLD", "COVERS", "STATUS", "FROM", "UNTIL", "BY", "REASON"],
            holds.items.iter().map(hold_row),
        )
    }
}

impl Release {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let request = ReleaseRequest {
            catch_up: self.catch_up,
        };
        if self.dry_run {
            let path = format!("/holds/{}/backlog", self.hold);
            let backlog: Backlog = client.get(&path, &request).await?;
            if self.connection.json {
                return output::json(&backlog);
            }
            return print_backlog(&backlog);
        }
        let path = format!("/holds/{}/release", self.hold);
        let hold: Hold = client.post_once(&path, &request, "onbeat holds").await?;
        if self.connection.json {
            return output::json(&hold);
        }
        output::print(format_args!(
            "Released hold {} on {}.",
            hold.id,
            subject(&hold)
        ))
    }
}

fn subject(hold: &Hold) -> String {
    match (&hold.group, &hold.tag) {
        (Some(_), None) => hold.subject(),
        (Some(group), Some(tag)) => format!("{group}'s jobs tagged {tag}"),
        (None, Some(tag)) => format!("all jobs tagged {tag}"),
        (None, None) => "everything".to_owned(),
    }
}

fn hold_row(hold: &Hold) -> [String; 7] {
    [
        hold.id.to_string(),
        subject(hold),
        if hold.in_force { "in force" } else { "to come" }.to_owned(),
        wording::time(Some(hold.from), Zone::UTC),
        wording::time(hold.until, Zone::UTC),
        hold.author.clone(),
        wording::message_cell(&hold.reason),
    ]
}

fn print_backlog(backlog: &Backlog) -> anyhow::Result<()> {
    output::print(format_args!(
        "A release now would catch up {}, skip {}, and start {}.",
        wording::count(backlog.caught_up, "scheduled time"),
        backlog.skipped,
        wording::count(backlog.waiting, "waiting run"),
    ))?;
    if backlog.partial {
        output::print(
            "Too many jobs have a backlog to count them all, so the true figures are higher.",
        )?;
    }
    if !backlog.jobs.is_empty() {
        output::print("")?;
        output::table(
            ["JOB", "CAUGHT UP", "SKIPPED", "WAITING", "NOTE"],
            backlog.jobs.iter().map(backlog_row),
        )?;
    }
    if !backlog.in_doubt.is_empty() {
        output::print(
            "\nThis work may have run since the backup, and no release runs it. Rerun or backfill what has not run.\n",
        )?;
        output::table(
            ["RUN", "JOB", "STATE", "SCHEDULED", "TIMES"],
            backlog.in_doubt.iter().map(in_doubt_row),
        )?;
    }
    Ok(())
}

fn backlog_row(job: &JobBacklog) -> [String; 5] {
    [
        format!("{}/{}", job.group, job.name),
        job.caught_up.to_string(),
        job.skipped.to_string(),
        job.waiting.to_string(),
        if job.still_held {
            "Another hold covers it"
        } else {
            ""
        }
        .to_owned(),
    ]
}

fn in_doubt_row(run: &Run) -> [String; 5] {
    [
        run.id.to_string(),
        format!("{}/{}", run.group, run.job_name),
        run.state.to_string(),
        wording::time(Some(run.scheduled_at), run.zone),
        run.count.to_string(),
    ]
}
