//! `onbeat show`: one job with its settings, or one run with its attempts.

use onbeat_model::{
    Attempt, Job, JobDraft, Join, Language, PairedBy, PairingDraft, PairingView, Run, TimerSummary,
};
use serde_json::json;

use super::client::{Client, Connection, ErrorReply};
use super::{defaults, lookup, output, wording, yaml};

#[derive(clap::Args)]
pub struct Show {
    /// A job as group/name or by its id, or a run's id
    #[arg(value_name = "JOB|RUN")]
    name: String,
    #[command(flatten)]
    connection: Connection,
}

impl Show {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        if let Some(id) = lookup::parse_run_id(&self.name) {
            let run = lookup::get_run(&client, id).await?;
            if self.connection.json {
                return output::json(&run);
            }
            return print_run(&run);
        }
        let job = lookup::find_job(&client, &self.name).await?;
        if self.connection.json {
            return output::json(&job);
        }
        let pairing = describe_pairing(&client, &job).await?;
        let timers = lookup::get_timer_summary(&client, &job).await?;
        print_job(&job, pairing, &timers)
    }
}

/// Says how the parents of a job with `join: all` pair. The server's refusal to say, as of parents that the caller
/// may not see, is given in its place.
async fn describe_pairing(client: &Client, job: &Job) -> anyhow::Result<Option<String>> {
    if job.spec.join != Join::All || job.spec.after.len() < 2 {
        return Ok(None);
    }
    let JobDraft {
        group,
        after,
        period,
        schedule,
        ..
    } = JobDraft::from(&job.spec);
    let zone = schedule.and_then(|schedule| schedule.zone);
    let draft = PairingDraft {
        group,
        after,
        period,
        zone,
    };
    let pairing: PairingView = match client.post("/pairings/preview", &draft).await {
        Err(error) if error.is::<ErrorReply>() => return Ok(Some(error.to_string())),
        outcome => outcome?,
    };
    Ok(Some(match (pairing.period.zip(pairing.zone), pairing.by) {
        (Some((period, zone)), _) => format!("By period: {period} ({})", zone.name()),
        (None, PairedBy::LatestEnd) => "By each parent's latest end".to_owned(),
        (None, _) => "By the run of the parents' common ancestor".to_owned(),
    }))
}

fn print_job(job: &Job, pairing: Option<String>, timers: &TimerSummary) -> anyhow::Result<()> {
    let identity = format!(
        "{} (id {}, revision {})",
        job.spec.path(),
        job.id,
        job.revision
    );
    let schedule = job
        .spec
        .schedule
        .as_ref()
        .map(|schedule| schedule.describe(Language::default()));
    let last_run = job.last_run.map(|run| {
        let ended_at = wording::job_time(job, Some(run.ended_at));
        format!("{} {} at {ended_at}", run.id, run.state)
    });
    let facts = [
        ("Job", identity),
        ("Status", wording::job_status(job)),
        ("Schedule", schedule.unwrap_or_default()),
        ("Next", wording::job_time(job, job.next_at)),
        ("Last run", last_run.unwrap_or_default()),
    ];
    let pairing = pairing.map(|pairing| ("Pairing", pairing));
    let timers = (timers.pending > 0).then(|| ("Timers", wording::pending_timers(job, timers)));
    let facts = output::labelled(facts.into_iter().chain(pairing).chain(timers));
    let settings = yaml::write(&defaults::strip_job(json!(JobDraft::from(&job.spec))))?;
    output::print(format_args!("{facts}\n\n{}", settings.trim_end()))
}

fn print_run(run: &Run) -> anyhow::Result<()> {
    let facts = [
        (
            "Run",
            format!("{} of {}/{}", run.id, run.group, run.job_name),
        ),
        ("State", run.state.to_string()),
        ("Trigger", wording::trigger(run)),
        ("Scheduled", wording::time(Some(run.scheduled_at), run.zone)),
        ("Started", wording::time(run.started_at, run.zone)),
        ("Took", wording::duration(run.started_at, run.ended_at)),
        ("Params", run.params.clone()),
        ("Message", run.message.clone()),
    ];
    let items = run
        .fan_out
        .map(|progress| ("Fan-out", wording::item_counts(&progress)));
    let further = [
        ("Only on", run.executors.join(", ")),
        ("Trace", run.trace_id.clone()),
    ];
    let further = further.into_iter().filter(|(_, fact)| !fact.is_empty());
    output::print(output::labelled(facts.into_iter().chain(items).chain(further)) + "\n")?;
    if run.awaited_until.is_some() {
        let until = wording::time(run.awaited_until, run.zone);
        output::print(format_args!(
            "Its executor is silent, and may still be at work. The job waits for it until {until}, or until you cancel the run.\n"
        ))?;
    }
    let part = if run.fan_out.is_some() {
        "TASK"
    } else {
        "SHARD"
    };
    output::table(
        [part, "ATTEMPT", "STATE", "EXECUTOR", "TOOK", "MESSAGE"],
        run.attempts.iter().map(|attempt| attempt_row(run, attempt)),
    )
}

fn attempt_row(run: &Run, attempt: &Attempt) -> [String; 6] {
    let part = match run.fan_out {
        Some(_) if attempt.then => "then".to_owned(),
        Some(_) => "first".to_owned(),
        None => attempt.shard.to_string(),
    };
    let executor = attempt.executor.as_ref().map(ToString::to_string);
    let message = match &attempt.reason {
        Some(reason) => reason.to_string(),
        None => attempt.message.clone(),
    };
    [
        part,
        attempt.number.to_string(),
        attempt.state.to_string(),
        executor.unwrap_or_default(),
        wording::duration(attempt.started_at, attempt.ended_at),
        wording::message_cell(&message),
    ]
}
