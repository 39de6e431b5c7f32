//! Has the company's directory asked about everyone, at the interval that the settings state.

use std::sync::Arc;
use std::time::Duration;

use onbeat_operations::DirectoryRecheck;
use tokio::time::{Instant, sleep, sleep_until};

use crate::cluster::Cluster;

/// A server looks this often whether maintenance has fallen to it, and then begins a round at once.
const TAKEOVER_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) async fn run(recheck: DirectoryRecheck, cluster: Arc<Cluster>) {
    let Some(interval) = recheck
        .interval()
        .and_then(|span| span.delta().to_std().ok())
    else {
        return;
    };
    loop {
        if cluster.does_maintenance() {
            let next_round = Instant::now() + interval;
            recheck.run_round().await;
            sleep_until(next_round).await;
        } else {
            sleep(TAKEOVER_POLL_INTERVAL).await;
        }
    }
}
