//! Many runs that are due in the same instant.

use std::sync::{Arc, Mutex};

use chrono::SubsecRound;
use onbeat_executor::Run;

use super::*;

#[tokio::test]
async fn a_burst_beyond_the_capacity_runs_once_and_never_early_and_its_short_logs_are_kept() {
    const JOBS: usize = 100;
    let server = Server::start().await;
    let starts = Arc::new(Mutex::new(Vec::new()));
    let work = async |starts: Arc<Mutex<Vec<_>>>, run: Run| {
        starts.lock().unwrap().push((run.job_id(), Utc::now()));
        run.log(format_args!("job {}", run.job_id()));
        Ok(())
    };
    let _executor = server
        .linked(|builder| {
            builder
                .capacity(4)
                .handler_with("work", starts.clone(), work)
        })
        .await;
    let group = server
        .items("/groups")
        .await
        .into_iter()
        .map(|group| group["name"].clone())
        .find(|name| name != "local");
    let due = (Utc::now() + TimeDelta::seconds(3)).trunc_subsecs(0);
    let job = |index| json!({"group": group, "name": format!("job-{index}"), "task": {"handler": "work"}, "schedule": {"at": due}});
    server
        .call(
            "POST",
            "/apply",
            json!({"jobs": Value::from_iter((0..JOBS).map(job))}),
        )
        .await;

    let runs = eventually("all runs", async || {
        let runs = server.items("/runs?state=succeeded&limit=1000").await;
        (runs.len() == JOBS).then_some(runs)
    })
    .await;
    let mut starts = starts.lock().unwrap().clone();
    assert!(starts.iter().all(|(_, at)| *at >= due), "{starts:?}");
    assert_eq!(starts.len(), JOBS);
    starts.sort();
    starts.dedup_by_key(|(job, _)| *job);
    assert_eq!(starts.len(), JOBS);
    for run in runs {
        assert!(time(&run["started_at"]) >= due);
        assert!(
            server
                .log(&run["id"])
                .await
                .ends_with(&format!(" job {}\n", run["job"]))
        );
    }
}
