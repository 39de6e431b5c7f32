//! Timers and fan-outs through any server.

use std::time::Duration;

use onbeat_executor::Timer;

use super::*;
use crate::fan_out::{emit_numbers, last_message, sum};
use crate::harness::share_machine;
use crate::timers::echo;

on_each_database!(timers_and_items_reach_the_jobs_owner_from_any_server);

async fn timers_and_items_reach_the_jobs_owner_from_any_server(server: Url) {
    let _share = share_machine().await;
    let cluster = Cluster::start(&server, 2).await;
    let token = cluster
        .api(0)
        .post("/groups", json!({"name": "billing"}))
        .await
        .unwrap()["token"]
        .take();
    let fan_out = json!({"task": {"handler": "echo"}, "then": {"handler": "sum"}});
    let jobs = cluster
        .job_in_each_partition(json!({"fan_out": fan_out}))
        .await;
    let handlers = |builder: Builder| {
        builder
            .token(token.as_str().unwrap())
            .handler("work", emit_numbers)
            .handler("echo", echo)
            .handler("sum", sum)
    };
    let executor = cluster.executor(0, handlers).await;

    for (turn, job) in jobs.iter().step_by(9).enumerate() {
        let path = format!("/jobs/{job}");
        let name = cluster.api(turn).get(&path).await.unwrap()["name"].take();
        let timers = executor.timers(name.as_str().unwrap());
        let batch = json!({"items": [{"key": "paid", "in": "1h"}]});
        cluster
            .api(turn)
            .post(&format!("{path}/timers"), batch)
            .await
            .unwrap();
        timers.cancel("paid").await.unwrap();
        timers
            .set(Timer::after("unpaid", Duration::ZERO).params("100"))
            .await
            .unwrap();

        let run = eventually("the timer's run", async || {
            cluster
                .api(turn + 1)
                .get(&format!("{path}/timers/unpaid"))
                .await
                .unwrap()["run"]
                .as_i64()
        })
        .await;
        assert_eq!(
            last_message(&cluster.ended(turn, &json!(run)).await),
            "5050"
        );
        let paid = cluster
            .api(turn + 1)
            .get(&format!("{path}/timers/paid"))
            .await
            .unwrap();
        assert_eq!(paid["state"], "cancelled");
    }
}
