//! Jobs of a group of their own, whose lateness shows how much other work disturbs the server.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chrono::Utc;
use onbeat_executor::Run;
use onbeat_rig::eventually;
use serde_json::json;

use crate::executors::HANDLER;
use crate::onbeat::Onbeat;
use crate::thread::Thread;

const GROUP: &str = "punctual";
/// The jobs are spread over the second, so that a short stall is likely to meet one.
const JOBS: usize = 20;

pub struct Bystanders {
    starts: Arc<Starts>,
    /// The executor has its own thread, so that other work in this process does not make it late.
    _executor: Thread,
}

/// What the handler has seen, in milliseconds.
#[derive(Default)]
struct Starts {
    worst_lateness: AtomicI64,
    latest_due: AtomicI64,
}

impl Bystanders {
    /// Returns when the jobs are running steadily.
    pub async fn start(onbeat: &Onbeat) -> anyhow::Result<Self> {
        let starts = Arc::<Starts>::default();
        let note = async |starts: Arc<Starts>, run: Run| {
            let due = run.scheduled_at().timestamp_millis();
            let lateness = Utc::now().timestamp_millis() - due;
            starts.worst_lateness.fetch_max(lateness, Ordering::Relaxed);
            starts.latest_due.fetch_max(due, Ordering::Relaxed);
            Ok(())
        };
        let builder = onbeat
            .endpoint()
            .builder(GROUP)
            .handler_with(HANDLER, starts.clone(), note);
        let bystanders = Self {
            starts,
            _executor: Thread::start(async move || Ok(builder.start().await?)).await?,
        };
        onbeat.load(GROUP, JOBS, true, json!({})).await?;
        bystanders.take_worst_lateness().await?;
        Ok(bystanders)
    }

    /// Waits for the start of a run that falls due over a second from now. By then, the runs that were
    /// held up have shown their lateness.
    pub async fn take_worst_lateness(&self) -> anyhow::Result<Duration> {
        let wanted = Utc::now().timestamp_millis() + 1000;
        let has_started =
            async || (self.starts.latest_due.load(Ordering::Relaxed) > wanted).then_some(());
        eventually("the other group's jobs to run", has_started).await?;
        let worst = self.starts.worst_lateness.swap(0, Ordering::Relaxed);
        Ok(Duration::from_millis(worst.unsigned_abs()))
    }
}
