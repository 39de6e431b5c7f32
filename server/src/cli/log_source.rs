//! What has logs to print: a run, or one item of a fan-out.

use anyhow::{Context, anyhow};
use onbeat_model::{
    Attempt, FanOutProgress, Item, ItemFilter, ItemState, Page, Run, RunId, validate_key,
};

use super::client::Client;
use super::{lookup, wording};

pub trait LogSource {
    fn run_id(&self) -> RunId;

    fn item_key(&self) -> Option<&str>;

    fn attempts(&self) -> &[Attempt];

    fn is_open(&self) -> bool;

    fn fan_out(&self) -> Option<FanOutProgress>;

    /// Says in a sentence or two where it stands.
    fn summary(&self) -> String;

    /// Reads its present state from the server.
    async fn refresh(&mut self, client: &Client) -> anyhow::Result<()>;
}

impl LogSource for Run {
    fn run_id(&self) -> RunId {
        self.id
    }

    fn item_key(&self) -> Option<&str> {
        None
    }

    fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    fn is_open(&self) -> bool {
        self.state.is_open()
    }

    fn fan_out(&self) -> Option<FanOutProgress> {
        self.fan_out
    }

    fn summary(&self) -> String {
        wording::run_summary(self)
    }

    async fn refresh(&mut self, client: &Client) -> anyhow::Result<()> {
        *self = lookup::get_run(client, self.id).await?;
        Ok(())
    }
}

pub struct RunItem {
    run: RunId,
    item: Item,
}

impl RunItem {
    pub async fn find(client: &Client, run: RunId, key: &str) -> anyhow::Result<Self> {
        // The server would pass over a blank key, such as an unset shell variable leaves, and give any item.
        let key = validate_key(key).map_err(|error| anyhow!("--item: {error}"))?;
        let filter = ItemFilter {
            key: Some(key.clone()),
            ..ItemFilter::default()
        };
        let mut page: Page<Item> = client.get(&format!("/runs/{run}/items"), &filter).await?;
        let item = page.items.pop().with_context(|| {
            format!("Run {run} has no item {key:?}. `onbeat items {run}` lists those that it has.")
        })?;
        Ok(Self { run, item })
    }
}

impl LogSource for RunItem {
    fn run_id(&self) -> RunId {
        self.run
    }

    fn item_key(&self) -> Option<&str> {
        Some(&self.item.key)
    }

    fn attempts(&self) -> &[Attempt] {
        &self.item.attempts
    }

    fn is_open(&self) -> bool {
        matches!(self.item.state, ItemState::Pending | ItemState::Running)
    }

    fn fan_out(&self) -> Option<FanOutProgress> {
        None
    }

    fn summary(&self) -> String {
        let Item {
            key,
            state,
            message,
            ..
        } = &self.item;
        let state = match state {
            ItemState::Pending => "is pending",
            ItemState::Running => "is running",
            ItemState::Succeeded => "succeeded",
            ItemState::Failed => "failed",
            ItemState::Cancelled => "was cancelled",
        };
        format!("Item {key} {state}. {message}")
            .trim_end()
            .to_owned()
    }

    async fn refresh(&mut self, client: &Client) -> anyhow::Result<()> {
        *self = Self::find(client, self.run, &self.item.key).await?;
        Ok(())
    }
}
