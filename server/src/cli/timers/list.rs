//! `onbeat timers list`.

use std::num::NonZeroUsize;

use onbeat_model::{DueTimers, Job, Timer, TimerFilter, TimerPage, TimerState, TimerSummary};

use crate::cli::client::{Client, Connection, PAGE_SIZE};
use crate::cli::{keyword, lookup, output, wording};

/// The names of the entries of [`TimerSummary::due`].
const DUE: [&str; TimerSummary::HORIZONS.len() + 1] = [
    "overdue",
    "in the next minute",
    "later within an hour",
    "later within a day",
    "later within a week",
    "after that",
];

#[derive(clap::Args)]
pub struct List {
    /// As group/name, or by its id
    job: String,
    /// Only those whose key begins with this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>,
    /// pending, fired, cancelled or expired. Those that have ended go by when they ended
    #[arg(long, default_value = "pending", value_parser = keyword::parse::<TimerState>)]
    state: TimerState,
    /// The earliest time or day
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The latest
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// The zone of those two times [default: UTC]
    #[arg(long)]
    zone: Option<String>,
    /// How many at most
    #[arg(long, default_value = "20")]
    limit: NonZeroUsize,
    /// Counts the pending timers by when they fall due, and lists none
    #[arg(long, conflicts_with_all = ["prefix", "state", "from", "to", "zone", "limit"])]
    summary: bool,
    #[command(flatten)]
    connection: Connection,
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let job = lookup::find_job(&client, &self.job).await?;
        if self.summary {
            let summary = lookup::get_timer_summary(&client, &job).await?;
            if self.connection.json {
                return output::json(&summary);
            }
            return print_summary(&job, &summary);
        }
        let filter = TimerFilter {
            prefix: self.prefix,
            state: self.state,
            from: self.from,
            to: self.to,
            zone: self.zone,
            limit: None,
            cursor: None,
        };
        let timers = fetch(&client, &job, filter, self.limit.get()).await?;
        if self.connection.json {
            return output::json(&timers.items);
        }
        if timers.items.is_empty() {
            output::notice(format_args!("No {} timers were found.", self.state));
            return Ok(());
        }
        output::table(
            ["KEY", "STATE", "AT", "RUN", "PARAMS"],
            timers.items.into_iter().map(|timer| row(&job, timer)),
        )?;
        if timers.next.is_some() {
            output::notice(
                "There are more. Raise --limit, or count the pending ones with --summary.",
            );
        }
        Ok(())
    }
}

/// Joins pages into one of up to `max_items`.
async fn fetch(
    client: &Client,
    job: &Job,
    mut filter: TimerFilter,
    max_items: usize,
) -> anyhow::Result<TimerPage> {
    let path = format!("/jobs/{}/timers", job.id);
    let mut items = Vec::new();
    loop {
        filter.limit = Some(PAGE_SIZE.min(max_items - items.len()) as u32);
        let page: TimerPage = client.get(&path, &filter).await?;
        items.extend(page.items);
        if page.next.is_none() || items.len() >= max_items {
            return Ok(TimerPage {
                items,
                next: page.next,
            });
        }
        filter.cursor = page.next;
    }
}

fn row(job: &Job, timer: Timer) -> [String; 5] {
    [
        timer.key,
        timer.state.to_string(),
        wording::job_time(job, Some(timer.at)),
        timer.run.map(|run| run.to_string()).unwrap_or_default(),
        wording::message_cell(&timer.params.unwrap_or_default()),
    ]
}

fn print_summary(job: &Job, summary: &TimerSummary) -> anyhow::Result<()> {
    output::print(format_args!(
        "{} has {}.",
        job.spec.path(),
        wording::pending_timers(job, summary)
    ))?;
    if summary.pending == 0 {
        return Ok(());
    }
    let row = |(name, due): (&str, &DueTimers)| {
        let bound = if due.more { "over " } else { "" };
        [name.to_owned(), format!("{bound}{}", due.count)]
    };
    output::print("")?;
    output::table(
        ["DUE", "TIMERS"],
        DUE.into_iter().zip(&summary.due).map(row),
    )
}
