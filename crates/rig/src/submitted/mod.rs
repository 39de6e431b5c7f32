//! The timers and fan-outs of a round: their jobs, their callers and handlers, and the check of what became of them.

mod attempts;
mod fan_out_check;
mod fan_outs;
mod journal;
mod timer_callers;
mod timer_calls;
mod timer_check;
mod timers;

use tokio_util::sync::CancellationToken;

pub(crate) use self::journal::Journal;
use self::timer_callers::{TimerCallers, TimerStory};
use self::timer_check::TimerEvidence;
use self::timers::TimerJob;
use crate::checker::{Verdict, check};
use crate::load::Load;
use crate::testbed::Testbed;

/// Adds the handlers that timers and fan-outs need.
pub(crate) fn with_handlers(
    builder: onbeat_executor::Builder,
    journal: &Journal,
) -> onbeat_executor::Builder {
    fan_outs::with_handlers(timers::with_handler(builder, journal), journal)
}

pub(crate) struct Submitted<'a> {
    testbed: &'a Testbed,
    timer_jobs: Vec<TimerJob>,
}

impl<'a> Submitted<'a> {
    /// Adds the jobs to the load. The fan-outs have a schedule, and so begin at once.
    pub async fn begin(testbed: &'a Testbed, load: &mut Load) -> anyhow::Result<Self> {
        let api = &testbed.site.nodes[0].api;
        load.add(api, fan_outs::definitions()).await?;
        load.add(api, timers::definitions(testbed.executors.has_xxl))
            .await?;
        Ok(Self {
            testbed,
            timer_jobs: timers::jobs(api).await?,
        })
    }

    /// Sets, moves and cancels timers until `stop`, and returns when every call has had an answer.
    pub async fn call_until(
        &self,
        seed: u64,
        stop: &CancellationToken,
    ) -> anyhow::Result<Vec<TimerStory>> {
        TimerCallers::new(self.testbed, &self.timer_jobs, seed)
            .call_until(stop)
            .await
    }

    /// Lets the timers fire, ends the load, and checks all of it.
    pub async fn end(self, load: Load, stories: &[TimerStory]) -> anyhow::Result<Verdict> {
        let api = &self.testbed.site.nodes[0].api;
        let executors = &self.testbed.executors;
        timers::await_none_pending(api, &self.timer_jobs).await?;
        let history = load.end(api).await?;
        let starts = executors.starts();
        let calls = executors.journal.calls();
        let mut verdict = check(&history, &starts);
        let timers = TimerEvidence {
            jobs: &self.timer_jobs,
            stories,
            stored: &timers::stored(api, &self.timer_jobs).await?,
            runs: &history.runs,
            calls: &calls,
            starts: &starts,
        };
        verdict.timers = timers.check_linked();
        verdict.xxl_timers = timers.check_listening();
        let items = fan_outs::stored_items(api, &history).await?;
        verdict.fan_outs = fan_out_check::check(&history, &items, &calls, &starts);
        Ok(verdict)
    }
}
