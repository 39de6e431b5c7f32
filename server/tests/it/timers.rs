//! Timers over REST and the link.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use onbeat_executor::{Failure, Run, Timer, TimerState};

use crate::*;

pub async fn echo(run: Run) -> Result<String, Failure> {
    Ok(run.params().to_owned())
}

async fn fired_run(server: &Server, timer: &str) -> Value {
    let run = eventually("the timer's run", async || {
        server.get(timer).await["run"].as_i64()
    })
    .await;
    server.await_run(&json!(run), "succeeded").await
}

async fn pending(server: &Server, job: &Value) -> Value {
    server.get(&format!("/jobs/{job}/timer-summary")).await["pending"].take()
}

#[tokio::test]
async fn a_timer_survives_a_crash_fires_once_on_either_kind_of_executor_and_can_then_be_set_anew() {
    let mut server = Server::for_scripts().await;
    let job = server.job("expire", json!({"params": "the job's"})).await;
    let timer = format!("/jobs/{job}/timers/订单%2F1");
    let first = json!({"at": "2020-01-01 08:00", "zone": "Asia/Shanghai", "params": "${run.id}"});
    server.call("PUT", &timer, &first).await;
    server.kill().await;
    server.restart().await;

    let linked = server
        .linked(|builder| builder.handler("expire", echo))
        .await;
    let run = fired_run(&server, &timer).await;
    assert_eq!(
        [
            &run["trigger"],
            &run["timer"],
            &run["attempts"][0]["message"]
        ],
        ["timer", "订单/1", "${run.id}"]
    );
    let (status, problem) = server.send("DELETE", &timer, "").await;
    assert_eq!((status, &problem["run"]), (409, &run["id"]));
    for repeat in [first, json!({"in": 0, "if_exists": "keep"})] {
        assert_eq!(server.call("PUT", &timer, repeat).await["run"], run["id"]);
    }

    let rerun = server
        .call("POST", &format!("/runs/{}/rerun", run["id"]), "{}")
        .await;
    assert_eq!(
        server.await_run(&rerun["id"], "succeeded").await["attempts"][0]["message"],
        "${run.id}"
    );

    linked.shutdown().await;
    let _listening = server
        .executor(|builder| builder.handler("expire", echo))
        .await;
    server.call("PUT", &timer, json!({"in": "0s"})).await;
    assert_eq!(
        fired_run(&server, &timer).await["attempts"][0]["message"],
        "the job's"
    );
    assert_eq!(server.items("/runs").await.len(), 3);
}

#[tokio::test]
async fn of_a_cancel_and_the_firing_exactly_one_wins_and_the_caller_is_told_which() {
    let server = Server::start().await;
    let _executor = server
        .linked(|builder| builder.handler("expire", echo))
        .await;
    let job = server.job("expire", json!({})).await;
    let race = async |index: u64| {
        let timer = format!("/jobs/{job}/timers/{index}");
        server.call("PUT", &timer, json!({"in": "300ms"})).await;
        tokio::time::sleep(Duration::from_millis(index * 6)).await;
        let (status, reply) = server.send("DELETE", &timer, "").await;
        assert!(matches!(status, 200 | 409), "{reply}");
        (status == 409).then(|| (json!(index.to_string()), reply["run"].clone()))
    };
    let told: HashMap<_, _> = join_all((0..80).map(race))
        .await
        .into_iter()
        .flatten()
        .collect();
    for run in told.values() {
        server.await_run(run, "succeeded").await;
    }
    let runs = server.items("/runs?limit=1000").await;
    assert_eq!(
        HashMap::from_iter(
            runs.iter()
                .map(|run| (run["timer"].clone(), run["id"].clone()))
        ),
        told
    );
    assert_eq!(
        (runs.len(), pending(&server, &job).await),
        (told.len(), json!(0))
    );
}

#[tokio::test]
async fn a_batch_with_one_bad_timer_names_it_and_stores_nothing() {
    let server = Server::for_scripts().await;
    let job = server.job("expire", json!({})).await;
    for (bad, field) in [
        (json!({"key": "k".repeat(257), "in": "1h"}), "key"),
        (json!({"key": " ", "in": "1h"}), "key"),
        (json!({"key": "..", "in": "1h"}), "key"),
        (json!({"key": "b", "in": "3700d"}), "in"),
        (json!({"key": "b", "at": "2999-01-01T00:00:00Z"}), "at"),
        (json!({"key": "b", "at": "soon"}), "at"),
    ] {
        let batch = json!({"items": [{"key": "a", "in": "1h"}, bad]});
        let (status, problem) = server
            .send("POST", &format!("/jobs/{job}/timers"), batch)
            .await;
        assert_eq!(
            (status, &problem["errors"][0]["field"]),
            (422, &json!(format!("items[1].{field}"))),
            "{problem}"
        );
    }
    assert_eq!(pending(&server, &job).await, 0);
}

#[tokio::test]
async fn a_job_with_pending_timers_becomes_no_command_and_is_deleted_only_with_consent() {
    let server = Server::for_scripts().await;
    let job = server.job("expire", json!({})).await;
    let path = format!("/jobs/{job}");
    let timers = Vec::from_iter((0..17).map(|key| json!({"key": key.to_string(), "in": "1h"})));
    server
        .call("POST", &format!("{path}/timers"), json!({"items": timers}))
        .await;

    let command = json!({"group": "billing", "name": "expire", "task": {"handler": "commandJobHandler"}, "params": "true"});
    for (method, path, body) in [
        ("PUT", &*path, command.clone()),
        ("POST", "/apply", json!({"jobs": [command]})),
        ("DELETE", &path, json!({})),
        (
            "POST",
            "/apply?prune=true",
            json!({"groups": [{"name": "billing", "scripts": true}], "jobs": [{"group": "billing", "name": "other", "task": {"handler": "other"}}]}),
        ),
    ] {
        let (status, problem) = server.send(method, path, body).await;
        assert!(
            matches!(status, 409 | 422) && problem.to_string().contains("17"),
            "{method} {path}: {problem}"
        );
    }
    assert_eq!(pending(&server, &job).await, 17);
    server
        .call("DELETE", &format!("{path}?discard_timers=true"), "")
        .await;
    assert!(server.items("/jobs").await.is_empty());
}

#[tokio::test]
async fn a_groups_own_token_reaches_its_timers_and_nothing_else_and_the_shared_token_does_not() {
    let server = Server::for_scripts().await;
    server
        .call("POST", "/groups", json!({"name": "sales"}))
        .await;
    let token = server.call("POST", "/groups/2/token", "{}").await["token"].take();
    let token = token.as_str().unwrap();
    let own = server.job("expire", json!({})).await;
    let foreign = server.job("expire", json!({"group": "sales"})).await;
    let command = server
        .job("commandJobHandler", json!({"params": "true"}))
        .await;
    let set = async |token, job: &Value| {
        let timer = json!({"in": "1h", "params": "reboot"});
        server
            .send_as(token, "PUT", &format!("/jobs/{job}/timers/a"), timer)
            .await
            .0
    };
    assert_eq!(
        [
            set(token, &own).await,
            set(token, &foreign).await,
            set(token, &command).await,
            set(EXECUTOR_TOKEN, &own).await
        ],
        [200, 404, 403, 401]
    );
    assert_eq!(
        server
            .send_as(token, "GET", &format!("/jobs/{own}"), "")
            .await
            .0,
        401
    );

    let executor = server
        .linked(|builder| builder.token(token).handler("expire", echo))
        .await;
    let timers = executor.timers("Expire");
    assert_eq!(
        timers.cancel("a").await.unwrap().state,
        TimerState::Cancelled
    );
    timers
        .set(Timer::after("b", Duration::ZERO).json(&[7]))
        .await
        .unwrap();
    assert_eq!(
        fired_run(&server, &format!("/jobs/{own}/timers/b")).await["params"],
        "[7]"
    );
    for job in ["sales/expire", "commandJobHandler"] {
        assert!(
            executor
                .timers(job)
                .set(Timer::after("c", Duration::ZERO).params("reboot"))
                .await
                .is_err(),
            "{job}"
        );
    }
}
