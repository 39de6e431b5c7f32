//! Fan-outs with each kind of task and executor.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use onbeat_executor::{Builder, Failure, Item, Run};

use crate::harness::mock::Mock;
use crate::http_jobs::server_that_may_call;
use crate::timers::echo;
use crate::*;

/// Emits as many items as its parameters say.
pub async fn emit_numbers(run: Run) -> Result<(), Failure> {
    let count: u32 = run.params_as()?;
    Ok(run
        .emit((1..=count).map(|number| Item::json(format!("n{number}"), &number)))
        .await?)
}

/// Adds up the results of the items that have succeeded.
pub async fn sum(run: Run) -> Result<String, Failure> {
    let (mut results, mut sum) = (run.results(), 0);
    while let Some(page) = results.next_page().await? {
        for result in page.iter().filter(|result| result.succeeded) {
            sum += result.message.parse::<u64>()?;
        }
    }
    Ok(sum.to_string())
}

pub fn last_message(run: &Value) -> &str {
    run["attempts"].as_array().unwrap().last().unwrap()["message"]
        .as_str()
        .unwrap()
}

#[tokio::test]
async fn only_the_failed_items_are_redone_and_then_sees_every_result_before_the_child_starts() {
    let server = Server::start().await;
    let is_broken = Arc::new(AtomicBool::new(true));
    let seen_broken = is_broken.clone();
    let sync = move |run: Run| {
        let fails = seen_broken.load(SeqCst) && run.params().ends_with("000");
        run.log(format!("at {}", run.params()));
        async move {
            if fails {
                Err("no answer".into())
            } else {
                echo(run).await
            }
        }
    };
    let handlers = |builder: Builder| {
        builder
            .handler("list", emit_numbers)
            .handler("sync", sync)
            .handler("sum", sum)
            .handler("child", echo)
    };
    let _executor = server.linked(handlers).await;
    let fan_out = json!({"task": {"handler": "sync"}, "then": {"handler": "sum"}, "tolerate": 2});
    let job = server
        .job("list", json!({"params": "3000", "fan_out": fan_out}))
        .await;
    let child = server
        .job(
            "child",
            json!({"after": ["list"], "params": "${parent.message}"}),
        )
        .await;

    let first = server.trigger(&job).await;
    let counts = server.await_run(&first, "failed").await["fan_out"].take();
    assert_eq!(
        [&counts["total"], &counts["succeeded"], &counts["failed"]],
        [3000, 2997, 3]
    );
    let items = server.items(&format!("/runs/{first}/items?limit=4")).await;
    let mut failed = Vec::from_iter(items[..3].iter().map(|item| item["key"].as_str().unwrap()));
    failed.sort_unstable();
    assert_eq!(failed, ["n1000", "n2000", "n3000"]);
    assert_eq!(items[3]["state"], "succeeded");
    let log = server.get(&format!("/runs/{first}/log?item=n2000")).await;
    assert!(log["text"].as_str().unwrap().contains("at 2000"), "{log}");

    is_broken.store(false, SeqCst);
    let rerun = server
        .call(
            "POST",
            &format!("/runs/{first}/rerun"),
            json!({"failed_only": true}),
        )
        .await;
    let rerun = server.await_run(&rerun["id"], "succeeded").await;
    assert_eq!(
        (&rerun["fan_out"]["total"], last_message(&rerun)),
        (&json!(3), "4501500")
    );
    let children = eventually("the child", async || {
        Some(server.items(&format!("/runs?job={child}")).await).filter(|runs| !runs.is_empty())
    })
    .await;
    assert_eq!(children.len(), 1);
    assert_eq!(
        last_message(&server.await_run(&children[0]["id"], "succeeded").await),
        "4501500"
    );
}

#[tokio::test]
async fn a_listening_executor_gives_a_list_that_is_longer_than_a_message_and_no_list_fails_the_run()
{
    let server = Server::start().await;
    let _executor = server
        .executor(|builder| builder.handler("list", echo).handler("sync", echo))
        .await;
    let job = server
        .job("list", json!({"fan_out": {"task": {"handler": "sync"}}}))
        .await;
    let run_with = async |params: String, state| {
        let run = server
            .call(
                "POST",
                &format!("/jobs/{job}/trigger"),
                json!({"params": params}),
            )
            .await;
        server.await_run(&run["id"], state).await
    };
    let long = Vec::from_iter((0..10).map(|digit| digit.to_string().repeat(5000)));
    assert_eq!(
        run_with(json!(long).to_string(), "succeeded").await["fan_out"]["succeeded"],
        10
    );
    assert_eq!(
        run_with("[]".into(), "succeeded").await["fan_out"]["total"],
        0
    );
    assert_eq!(
        run_with("done".into(), "failed").await["reason"]["code"],
        "no_list"
    );
}

#[tokio::test]
async fn an_http_call_gives_the_list_and_each_item_stays_text_in_its_request() {
    let list = Mock::start(|_| (200, json!(["a&b=c", "中 文"]))).await;
    let target = Mock::start(|_| (200, json!({}))).await;
    let server = server_that_may_call(&format!("{},{}", list.host(), target.host())).await;
    let call = |url: String| json!({"http": {"url": url}});
    let fan_out = json!({"task": call(format!("{}sync?district=${{shard.params}}", target.address)), "concurrency": 1});
    let job = server
        .job(
            "list",
            json!({"group": "local", "task": call(list.address.clone()), "fan_out": fan_out}),
        )
        .await;

    server
        .await_run(&server.trigger(&job).await, "succeeded")
        .await;
    let asked = Vec::from_iter(target.all().into_iter().map(|request| request.path));
    assert_eq!(
        asked,
        [
            "/sync?district=a%26b%3Dc",
            "/sync?district=%E4%B8%AD%20%E6%96%87"
        ]
    );
}

#[tokio::test]
async fn a_listening_executor_gets_no_script_that_lists_and_the_original_is_the_named_runs_script()
{
    let server = Server::for_scripts().await;
    let _executor = server.standalone(&[]).await;
    let listening = server
        .executor(|builder| builder.handler("other", echo))
        .await;
    let script = |source: &str| json!({"script": {"language": "shell", "source": source}});
    let settings = |source| json!({"group": "billing", "name": "list", "task": script("echo a >$ONBEAT_ITEMS"), "fan_out": {"task": script(source)}});
    let job = server.job("list", settings("exit 3")).await;
    let mut run = Value::Null;
    for _ in 0..2 {
        run = server.trigger(&job).await;
        assert_eq!(
            server.await_run(&run, "failed").await["fan_out"]["total"],
            1
        );
    }
    listening.shutdown().await;

    server
        .call("PUT", &format!("/jobs/{job}"), settings("exit 4"))
        .await;
    for (original, code) in [(false, 4), (true, 3)] {
        let request = json!({"failed_only": true, "original": original});
        let rerun = server
            .call("POST", &format!("/runs/{run}/rerun"), request)
            .await["id"]
            .take();
        server.await_run(&rerun, "failed").await;
        assert_eq!(
            server.items(&format!("/runs/{rerun}/items")).await[0]["message"],
            format!("Exited with code {code}")
        );
    }
}
