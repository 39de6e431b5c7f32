//! `onbeat runs`.

use onbeat_model::{Found, Run, RunFilter, RunState, RunTime};

use super::client::{Client, Connection};
use super::{keyword, log_search, lookup, output, wording};

#[derive(clap::Args)]
pub struct List {
    /// Only this job's, as group/name or by its id
    job: Option<String>,
    /// Only those with this text in their parameters, keys or results, printed as they are found
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only those of the jobs that have this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only this group's
    #[arg(long)]
    group: Option<String>,
    /// Only those of the jobs whose name has this part
    #[arg(long, value_name = "PART")]
    job_name: Option<String>,
    /// Only those in this state, such as running or failed
    #[arg(long, value_parser = keyword::parse::<RunState>)]
    state: Option<RunState>,
    /// Which time --from and --to bound: scheduled, the default, or ended
    #[arg(long, value_name = "TIME", value_parser = keyword::parse::<RunTime>)]
    by: Option<RunTime>,
    /// The earliest time or day, in the job's zone or else in UTC
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The latest
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// How many at most
    #[arg(long, default_value = "20")]
    limit: std::num::NonZeroUsize,
    #[command(flatten)]
    connection: Connection,
}

/// A run's cells in the table. The run itself is dropped as soon as it is read, since it may be large.
#[derive(serde::Deserialize)]
#[serde(from = "Run")]
struct Row([String; 7]);

impl From<Run> for Row {
    fn from(run: Run) -> Self {
        Self(run_row(&run))
    }
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self {
            job,
            search,
            tag,
            group,
            job_name,
            state,
            by,
            from,
            to,
            limit,
            connection,
        } = self;
        let client = connection.open()?;
        let job = match job {
            Some(job) => Some(lookup::find_job(&client, &job).await?.id),
            None => None,
        };
        let filter = RunFilter {
            job,
            search,
            tag,
            group,
            job_name,
            state,
            by,
            from,
            to,
            ..RunFilter::default()
        };
        if filter.search_text()?.is_some() {
            return print_found(&client, filter, limit.get(), connection.json).await;
        }
        if connection.json {
            let runs: Vec<Run> = client.list("/runs", &filter, limit.get()).await?;
            return output::json(&runs);
        }
        let rows: Vec<Row> = client.list("/runs", &filter, limit.get()).await?;
        if rows.is_empty() {
            output::notice("No runs were found.");
            return Ok(());
        }
        output::table(
            [
                "RUN",
                "JOB",
                "STATE",
                "SCHEDULED",
                "TOOK",
                "TRIGGER",
                "MESSAGE",
            ],
            rows.into_iter().map(|Row(cells)| cells),
        )
    }
}

/// JSON is one list, as without a search, and so comes at the end.
async fn print_found(
    client: &Client,
    filter: RunFilter,
    limit: usize,
    is_json: bool,
) -> anyhow::Result<()> {
    if !is_json {
        return log_search::runs(client, filter, limit, |run| output::print(found_line(&run)))
            .await;
    }
    let mut runs = Vec::new();
    let keep = |run| {
        runs.push(run);
        Ok(())
    };
    log_search::runs(client, filter, limit, keep).await?;
    output::json(&runs)
}

fn found_line(run: &Run) -> String {
    let [id, job, state, scheduled_at, ..] = run_row(run);
    let place = run
        .found
        .as_deref()
        .map(|Found { field, item, text }| match item {
            Some(key) => format!("{field} of item {key}: {text}"),
            None => format!("{field}: {text}"),
        });
    [id, job, state, scheduled_at, place.unwrap_or_default()].join("  ")
}

fn run_row(run: &Run) -> [String; 7] {
    let message = match &run.fan_out {
        Some(progress) if run.state.is_open() || run.message.is_empty() => {
            wording::item_counts(progress)
        }
        _ => run.message.clone(),
    };
    [
        run.id.to_string(),
        format!("{}/{}", run.group, run.job_name),
        run.state.to_string(),
        wording::time(Some(run.scheduled_at), run.zone),
        wording::duration(run.started_at, run.ended_at),
        wording::message_cell(&wording::trigger(run)),
        wording::message_cell(&message),
    ]
}
