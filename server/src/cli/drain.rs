//! `onbeat drain`: takes an executor out of routing, and can wait until it is idle.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::bail;
use onbeat_model::{
    Address, DrainEnd, DrainRequest, Executor, ExecutorState, Group, Span, name_key,
};

use super::client::{Client, Connection};
use super::{exit_code, keyword, lookup, output, wording};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Drain {
    /// The group's name
    group: String,
    /// The executor's address. The name of an executor on the link stands for all of its processes
    executor: String,
    /// What ends the drain: the executor's restart, or only a resume
    #[arg(long, value_name = "restart|resume", default_value = "restart", value_parser = keyword::parse::<DrainEnd>)]
    until: DrainEnd,
    /// Returns only when the executor has no attempt left
    #[arg(long)]
    wait: bool,
    /// Gives up waiting after this long, such as 10m. The executor stays drained
    #[arg(long, value_name = "DURATION", requires = "wait")]
    timeout: Option<Span>,
    /// Puts the executor back into routing
    #[arg(long, conflicts_with_all = ["until", "wait"])]
    resume: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Drain {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.connection.open()?;
        let mut group = lookup::find_group(&client, &self.group).await?;
        let addresses = self.find_executors(&group)?;
        for address in &addresses {
            let request = DrainRequest {
                executor: address.clone(),
                drained: !self.resume,
                until: self.until,
            };
            group = client
                .post(&format!("/groups/{}/drain", group.id), &request)
                .await?;
            output::notice(format_args!("{address} {}.", self.effect()));
        }
        let mut code = ExitCode::SUCCESS;
        if self.wait {
            code = self
                .wait_until_idle(&client, &mut group, &addresses)
                .await?;
        }
        if self.connection.json {
            output::json(&group)?;
        }
        Ok(code)
    }

    fn effect(&self) -> &'static str {
        match self.until {
            _ if self.resume => "is back in routing",
            DrainEnd::Restart => "gets no new work until it is restarted",
            DrainEnd::Resume => "gets no new work until it is resumed, even if it is restarted",
        }
    }

    fn find_executors(&self, group: &Group) -> anyhow::Result<Vec<Address>> {
        let wanted = self.executor.trim();
        let as_address = Address::parse(wanted).ok();
        let as_link = name_key(&format!("link://{wanted}"));
        let is_meant = |executor: &&Executor| {
            let address = &executor.address;
            if !address.is_link() {
                return as_address
                    .as_ref()
                    .is_some_and(|wanted| wanted.is_same_executor(address));
            }
            // A process that has gone matters only while it has a drain to pass on.
            let matters = executor.state != ExecutorState::Gone
                || executor.drained_until == Some(DrainEnd::Resume);
            name_key(address.as_str()) == name_key(wanted)
                || (matters && name_key(address.stable_part()) == as_link)
        };
        let meant = group.executors.iter().filter(is_meant);
        let addresses: Vec<_> = meant.map(|executor| executor.address.clone()).collect();
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        let present = group
            .executors
            .iter()
            .filter(|executor| executor.state != ExecutorState::Gone);
        let present: Vec<_> = present.map(|executor| executor.address.as_str()).collect();
        if present.is_empty() {
            bail!("The group {} has no executors.", group.name);
        }
        bail!(
            "The group {} has no executor {wanted:?}. It has {}.",
            group.name,
            present.join(", ")
        )
    }

    /// Leaves `group` as it was last read.
    async fn wait_until_idle(
        &self,
        client: &Client,
        group: &mut Group,
        addresses: &[Address],
    ) -> anyhow::Result<ExitCode> {
        let timeout = self
            .timeout
            .filter(|span| *span > Span::ZERO)
            .unwrap_or(Span::MAX);
        let timeout = Duration::from_millis(timeout.millis().unsigned_abs());
        let began = Instant::now();
        let mut reported = None;
        loop {
            let drained = group
                .executors
                .iter()
                .filter(|executor| addresses.contains(&executor.address));
            let running: u64 = drained.map(|executor| u64::from(executor.running)).sum();
            if running == 0 {
                output::notice("No attempt is left.");
                return Ok(ExitCode::SUCCESS);
            }
            let attempts = wording::count(running, "attempt");
            if began.elapsed() >= timeout {
                output::notice(format_args!(
                    "Gave up waiting for {attempts}. The drain stays."
                ));
                return Ok(exit_code::STILL_OPEN.into());
            }
            if reported != Some(running) {
                output::notice(format_args!("Waiting for {attempts}."));
                reported = Some(running);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            *group = client.get(&format!("/groups/{}", group.id), &()).await?;
        }
    }
}
