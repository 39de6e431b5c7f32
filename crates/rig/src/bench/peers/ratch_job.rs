//! Runs ratch-job, which sends its runs to the listening executor.

use std::path::Path;

use anyhow::ensure;
use futures_util::{StreamExt, TryStreamExt, stream};
use onbeat_rig::{Process, free_port};
use serde_json::{Value, json};

use super::{GROUP, Jobs, Running};
use crate::executors::{Endpoint, HANDLER};

pub async fn start(program: &Path, jobs: &Jobs<'_>) -> anyhow::Result<Running> {
    let folder = tempfile::tempdir()?;
    let port = free_port();
    let endpoint = Endpoint::on_loopback(port);
    let mut scheduler = Process::new([program], folder.path().join("peer.log"));
    let settings = [
        ("RATCH_HTTP_API_PORT", port.to_string()),
        (
            "RATCH_DATA_DIR",
            folder.path().join("data").display().to_string(),
        ),
        ("RATCH_XXL_DEFAULT_ACCESS_TOKEN", endpoint.token.clone()),
    ];
    scheduler
        .environment
        .extend(settings.map(|(name, value)| (name.to_owned(), value)));
    let http = reqwest::Client::builder().no_proxy().build()?;
    let create = async |group: &str, cron: &str| {
        let job = json!({
            "appName": group, "namespace": "xxl", "handleName": HANDLER,
            "scheduleType": "CRON", "cronValue": cron, "blockingStrategy": "SERIAL_EXECUTION",
        });
        let request = http.post(format!("{}/ratch/v1/job/create", endpoint.url));
        let reply: Value = request.json(&job).send().await?.json().await?;
        ensure!(reply["code"] == 200, "the peer refused a job: {reply}");
        Ok(())
    };
    // ratch-job answers before it has elected itself, so only a write shows that it is ready.
    scheduler
        .bring_up(async || create("unused", "0 0 0 1 1 *").await.is_ok())
        .await?;
    let executor = endpoint.listen(GROUP, Some(jobs.arrivals)).await?;
    let cron = jobs.cron.replace('?', "*");
    let creations = stream::iter(0..jobs.count).map(|_| create(GROUP, &cron));
    creations.buffer_unordered(32).try_collect::<()>().await?;
    Ok(Running {
        scheduler,
        _executor: executor,
        _zookeeper: None,
        _database: None,
        _folder: folder,
    })
}
