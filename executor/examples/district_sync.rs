//! Syncs 3,000 districts, of which three fail. Start this once or several times, and trigger a job of the group `geo` with:
//!
//! ```yaml
//! task: {handler: listDistricts}
//! fan_out: {task: {handler: syncDistrict}, then: {handler: summarise}, concurrency: 50, tolerate: 1%}
//! ```

use std::time::Duration;

use onbeat_executor::{Executor, Failure, Item, ItemCounts, Run};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct District {
    code: u32,
}

async fn list_districts(run: Run) -> Result<(), Failure> {
    let items = (1..=3000).map(|code| Item::json(format!("district-{code}"), &District { code }));
    Ok(run.emit(items).await?)
}

async fn sync_district(run: Run) -> Result<String, Failure> {
    let District { code } = run.params_as()?;
    tokio::time::sleep(Duration::from_millis(100)).await;
    if code % 1000 == 0 {
        return Err(format!("District {code} does not answer").into());
    }
    Ok(format!("Synced district {code}"))
}

async fn summarise(run: Run) -> Result<String, Failure> {
    let ItemCounts {
        total, succeeded, ..
    } = run.params_as()?;
    let mut results = run.results();
    while let Some(page) = results.next_page().await? {
        for result in page.iter().filter(|result| !result.succeeded) {
            run.log(format!("{} failed: {}", result.key, result.message));
        }
    }
    Ok(format!("Synced {succeeded} of {total} districts"))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let executor = Executor::builder("geo")
        .server(std::env::var("ONBEAT_SERVER").unwrap_or("http://127.0.0.1:8080".into()))
        .token(std::env::var("ONBEAT_EXECUTOR_TOKEN").unwrap_or_default())
        .handler("listDistricts", list_districts)
        .handler("syncDistrict", sync_district)
        .handler("summarise", summarise);
    executor
        .start()
        .await?
        .run_until(tokio::signal::ctrl_c())
        .await;
    Ok(())
}
