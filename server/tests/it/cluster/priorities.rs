//! Priorities in the queue for a group's permits, which all servers share.

use std::sync::{Arc, Mutex};

use onbeat_executor::Run;
use sea_orm::{ConnectionTrait, Statement};
use tokio::sync::Semaphore;

use super::*;
use crate::harness::share_machine;

on_postgres_and_in_the_long_round!(runs_of_a_higher_priority_get_a_groups_permits_first);

async fn runs_of_a_higher_priority_get_a_groups_permits_first(server: Url) {
    let _share = share_machine().await;
    let cluster = Cluster::start(&server, 2).await;
    cluster
        .api(0)
        .post("/groups", json!({"name": "billing", "max_concurrent": 1}))
        .await
        .unwrap();
    let state = (
        Arc::new(Mutex::new(Vec::new())),
        Arc::new(Semaphore::new(0)),
    );
    let (started, gate) = state.clone();
    let work = move |run: Run| {
        let (started, gate) = state.clone();
        async move {
            started.lock().unwrap().push(run.params().to_owned());
            _ = gate.acquire().await;
            Ok(())
        }
    };
    let _executor = cluster
        .executor(0, |builder| builder.handler("work", work))
        .await;
    let jobs = cluster.job_in_each_partition(json!({})).await;

    let mut runs = Vec::new();
    let priorities = ["normal", "low", "low", "normal", "high", "low", "high"];
    for (turn, (job, priority)) in jobs.iter().step_by(9).zip(priorities).enumerate() {
        let path = format!("/jobs/{job}");
        let mut draft = cluster.api(turn).get(&path).await.unwrap();
        draft["priority"] = json!(priority);
        draft["params"] = json!(priority);
        cluster
            .api(turn)
            .call::<Value>("PUT", &path, draft)
            .await
            .unwrap();
        runs.push(cluster.trigger(turn, job).await);
        eventually("the first run", async || {
            started.lock().unwrap().first().cloned()
        })
        .await;
    }
    let db = onbeat_rig::connect(&cluster.scratch.url()).await.unwrap();
    eventually("the queue to be in order", async || {
        let queue = "SELECT priority FROM group_permit ORDER BY position";
        let rows = db
            .query_all_raw(Statement::from_string(db.get_database_backend(), queue))
            .await
            .unwrap();
        let waiting = Vec::from_iter(
            rows.iter()
                .skip(1)
                .map(|row| row.try_get_by_index::<i32>(0).unwrap()),
        );
        (waiting == [2, 2, 1, 0, 0, 0]).then_some(())
    })
    .await;
    gate.close();
    for run in &runs {
        cluster.ended(0, run).await;
    }
    assert_eq!(
        *started.lock().unwrap(),
        ["normal", "high", "high", "normal", "low", "low", "low"]
    );
}
