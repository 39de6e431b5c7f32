//! `onbeat items`: the items of a run that fans out.

use std::num::NonZeroUsize;

use onbeat_model::{Item, ItemFilter, ItemState};

use super::client::Connection;
use super::{keyword, lookup, output, wording};

#[derive(clap::Args)]
pub struct List {
    /// A run's id, or a job for its latest run
    #[arg(value_name = "RUN|JOB")]
    name: String,
    /// Only those that are failed, running, pending, cancelled or succeeded
    #[arg(long, value_parser = keyword::parse::<ItemState>)]
    state: Option<ItemState>,
    /// How many at most
    #[arg(long, default_value = "100")]
    limit: NonZeroUsize,
    #[command(flatten)]
    connection: Connection,
}

/// An item's cells in the table. The item itself is dropped as soon as it is read, since it may be large.
#[derive(serde::Deserialize)]
#[serde(from = "Item")]
struct Row([String; 6]);

impl From<Item> for Row {
    fn from(item: Item) -> Self {
        let last = item.attempts.last();
        let executor = last.and_then(|attempt| attempt.executor.as_ref());
        let took = last.map(|attempt| wording::duration(attempt.started_at, attempt.ended_at));
        Self([
            item.key,
            item.state.to_string(),
            item.attempts.len().to_string(),
            executor.map(ToString::to_string).unwrap_or_default(),
            took.unwrap_or_default(),
            wording::message_cell(&item.message),
        ])
    }
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let client = self.connection.open()?;
        let run = lookup::find_run(&client, &self.name).await?;
        let path = format!("/runs/{}/items", run.id);
        let filter = ItemFilter {
            state: self.state,
            ..ItemFilter::default()
        };
        if self.connection.json {
            let items: Vec<Item> = client.list(&path, &filter, self.limit.get()).await?;
            return output::json(&items);
        }
        let Some(progress) = &run.fan_out else {
            output::notice(format_args!(
                "Run {} has no items: it does not fan out, or has not begun to.",
                run.id
            ));
            return Ok(());
        };
        let rows: Vec<Row> = client.list(&path, &filter, self.limit.get()).await?;
        let shown = rows.len();
        if shown > 0 {
            output::table(
                ["KEY", "STATE", "ATTEMPTS", "EXECUTOR", "TOOK", "MESSAGE"],
                rows.into_iter().map(|Row(cells)| cells),
            )?;
        }
        output::notice(format_args!(
            "{shown} shown, of {}.",
            wording::item_counts(progress)
        ));
        Ok(())
    }
}
