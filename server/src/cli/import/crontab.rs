//! `onbeat import crontab`: each line becomes a script job, and all of them go through one apply.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use chrono::Utc;
use onbeat_crontab::{File, JobLine, Reader, Target};
use onbeat_model::{
    AlarmDraft, Applied, ApplyOptions, Change, DefinitionKind, Definitions, Effect, ExportQuery,
    Group, GroupDefinition, InputError, Job, JobDraft, Overlap, Page, ScheduleDraft, ScriptDraft,
    ScriptLanguage, SpanDraft, Zone, name_key, parse_zone,
};
use serde_json::json;

use crate::cli::client::{Client, Connection, ErrorReply, InvalidField};
use crate::cli::{apply, input, lookup, output};
use crate::machine;
use crate::rest::definitions::MAX_DEFINITIONS;

#[derive(clap::Args)]
pub struct Crontab {
    /// Crontabs, which are imported as one; - is standard input, as after `crontab -l |`
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The group whose executor runs on the crontab's machine
    #[arg(long)]
    group: String,
    /// The zone of the lines that have no CRON_TZ, such as Asia/Shanghai [default: this machine's]
    #[arg(long, value_parser = |name: &str| parse_zone(name).map_err(|error: InputError| error.to_string()))]
    zone: Option<Zone>,
    /// Each line has a user before its command. /etc/crontab and the files in cron.d need no such flag
    #[arg(long)]
    system: bool,
    /// Takes only this user's lines of a system crontab
    #[arg(long)]
    user: Option<String>,
    /// Allows scripts in the group, and creates it if need be. It takes an administrator
    #[arg(long)]
    allow_scripts: bool,
    /// Starts the jobs. Without it new ones are stopped, so that nothing runs both here and in cron
    #[arg(long)]
    start: bool,
    /// Shows the jobs, and changes nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Crontab {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let lines = self.read_lines()?;
        let existing = self.existing_jobs(&client).await?;
        let pairing = onbeat_crontab::pair(&lines, &existing);
        let mut jobs = Vec::new();
        let mut machine_zone = None;
        for (line, target) in lines.iter().zip(pairing.targets) {
            let job = match target {
                Target::Existing(job) => job.clone(),
                Target::New(name) => self.new_job(name, line),
            };
            jobs.push(self.update_from_line(job, line, &mut machine_zone)?);
        }
        let has_stopped_jobs = jobs.iter().any(|job| job.enabled == Some(false));
        let mut groups = Vec::new();
        if self.allow_scripts {
            groups.push(GroupDefinition {
                name: self.group.clone(),
                scripts: Some(true),
                ..GroupDefinition::default()
            });
        }

        let definitions = Definitions {
            jobs,
            groups,
            ..Definitions::default()
        };
        let options = ApplyOptions {
            dry_run: self.dry_run,
            prune: false,
            discard_timers: false,
        };
        let outcome = apply::send(&client, &definitions, options).await;
        let mut applied = outcome.map_err(|error| locate_errors(error, &lines))?;
        self.start_and_stop(&client, &mut applied).await?;
        if self.connection.json {
            output::json(&applied)?;
        } else {
            apply::print_report(&applied, self.dry_run)?;
        }
        for JobDraft { group, name, .. } in pairing.orphans {
            output::notice(format_args!(
                "{group}/{name} matches none of these lines, and stays. Delete it if its line is gone."
            ));
        }
        for JobDraft { group, name, .. } in pairing.twins {
            output::notice(format_args!(
                "{group}/{name}, from another crontab, has the command of a new job. Delete it if the new job replaces it."
            ));
        }
        for JobDraft { group, name, .. } in pairing.adopted {
            output::notice(format_args!(
                "{group}/{name} came from a crontab of another name, and is taken for the same line. If that line should run twice, import both crontabs in one command."
            ));
        }
        if has_stopped_jobs && !self.start && !self.dry_run {
            output::notice(
                "To start the stopped jobs, import again with --start, and take the lines out of cron.",
            );
        }
        Ok(())
    }

    /// An apply leaves alone what was started or stopped by hand. An import declares each job's
    /// present state unless it means to change that, so it does the rest itself.
    async fn start_and_stop(&self, client: &Client, applied: &mut Applied) -> anyhow::Result<()> {
        let to_start = std::mem::take(&mut applied.left_stopped);
        let to_stop = std::mem::take(&mut applied.left_started);
        for (effect, paths) in [(Effect::Start, to_start), (Effect::Stop, to_stop)] {
            for path in paths {
                if !self.dry_run {
                    let job = lookup::find_job(client, &path).await?;
                    let call = format!("/jobs/{}/{effect}", job.id);
                    let _: Job = client.post(&call, &json!({})).await?;
                }
                if applied.changes.iter().all(|change| change.name != path) {
                    applied.unchanged = applied.unchanged.saturating_sub(1);
                }
                let is_started = effect == Effect::Start;
                let state = |enabled: bool| Some(json!({"enabled": enabled}));
                let kind = DefinitionKind::Job;
                let update = Change::new(kind, &path, state(!is_started), state(is_started));
                applied.changes.push(Change { effect, ..update });
            }
        }
        Ok(())
    }

    /// Reads every crontab, and fails with all their errors if any line has one.
    fn read_lines(&self) -> anyhow::Result<Vec<JobLine>> {
        let mut reader = Reader::new(&self.group, MAX_DEFINITIONS);
        for path in &self.files {
            let file = File {
                path,
                display_name: &input::display_name(path),
                text: &input::read(path)?,
            };
            reader.read(&file, self.system, self.user.as_deref())?;
        }
        ensure!(
            reader.errors.is_empty(),
            "{}\nNothing was changed.",
            reader.errors.join("\n")
        );
        reader.warnings.iter().for_each(output::notice);
        ensure!(!reader.lines.is_empty(), "There is no line to import.");
        Ok(reader.lines)
    }

    /// Returns the jobs of the group, and fails if the group could not take script jobs.
    async fn existing_jobs(&self, client: &Client) -> anyhow::Result<Vec<JobDraft>> {
        let groups: Page<Group> = client.get("/groups", &()).await?;
        let name = &self.group;
        match groups
            .items
            .iter()
            .find(|group| name_key(&group.name) == name_key(name))
        {
            None if self.allow_scripts => return Ok(Vec::new()),
            None => bail!(
                "This token sees no group {name:?}. An administrator can create it with --allow-scripts."
            ),
            Some(group) if !group.scripts && !self.allow_scripts => {
                bail!(
                    "The group {name:?} may not run scripts. An administrator can add --allow-scripts."
                )
            }
            Some(_) => {}
        }
        let query = ExportQuery {
            group: Some(name.clone()),
        };
        let definitions: Definitions = client.get("/export", &query).await?;
        Ok(definitions.jobs)
    }

    /// Sets the fields that only the first import sets, and that the job's owners may change afterwards.
    fn new_job(&self, name: String, line: &JobLine) -> JobDraft {
        let spread = line.spread_minutes.filter(|minutes| *minutes > 0);
        let spread = spread.map(|minutes| SpanDraft::Text(format!("{minutes}m")));
        JobDraft {
            group: self.group.clone(),
            name,
            description: line.description.clone(),
            enabled: Some(false),
            schedule: Some(ScheduleDraft {
                spread,
                ..Default::default()
            }),
            // Cron starts a command whether or not its previous run has ended.
            overlap: Overlap::Allow,
            alarm: Some(AlarmDraft {
                email: line.alarm_emails.clone(),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    /// Sets the fields that every import sets. A job keeps its zone unless one is named, so it does not matter on which
    /// machine a later import runs. `machine_zone` is filled on first use, so that its notice is printed once.
    fn update_from_line(
        &self,
        mut job: JobDraft,
        line: &JobLine,
        machine_zone: &mut Option<Zone>,
    ) -> anyhow::Result<JobDraft> {
        let schedule = job.schedule.take().unwrap_or_default();
        let current_zone = schedule
            .zone
            .as_deref()
            .and_then(|name| parse_zone(name).ok());
        let zone = match line.zone.or(self.zone).or(current_zone).or(*machine_zone) {
            Some(zone) => zone,
            None => *machine_zone.insert(this_machines_zone()?),
        };
        if line.cron.next_after(Utc::now(), zone).is_none() {
            output::notice(format_args!(
                "{}: This schedule never fires, so its job is stopped.",
                line.location
            ));
            job.enabled = Some(false);
        } else if self.start {
            job.enabled = Some(true);
        }
        job.schedule = Some(ScheduleDraft {
            cron: Some(line.cron.to_string()),
            zone: Some(zone.to_string()),
            every: None,
            delay: None,
            at: None,
            ..schedule
        });
        job.task.script = Some(ScriptDraft {
            language: ScriptLanguage::Shell,
            source: line.script.clone(),
            note: String::new(),
        });
        Ok(job)
    }
}

fn this_machines_zone() -> anyhow::Result<Zone> {
    let zone = machine::zone()
        .context("This machine's zone is unknown. Name the crontab's with --zone.")?;
    output::notice(format_args!(
        "Times are taken to be in {zone}, as on this machine. --zone names another."
    ));
    Ok(zone)
}

/// Rewrites the server's errors, whose fields are paths such as `jobs[7].alarm.email`, to name the crontab's lines.
fn locate_errors(error: anyhow::Error, lines: &[JobLine]) -> anyhow::Error {
    let Some(reply) = error
        .downcast_ref::<ErrorReply>()
        .filter(|reply| !reply.errors.is_empty())
    else {
        return error;
    };
    let locate = |field: &str| {
        let (index, field) = field.strip_prefix("jobs[")?.split_once(']')?;
        Some(
            lines.get(index.parse::<usize>().ok()?)?.location.clone()
                + &field.replacen('.', ": ", 1),
        )
    };
    let message = |InvalidField { field, detail }: &InvalidField| {
        format!("{}: {detail}\n", locate(field).as_ref().unwrap_or(field))
    };
    anyhow::anyhow!(
        "{}Nothing was changed.",
        reply.errors.iter().map(message).collect::<String>()
    )
}
