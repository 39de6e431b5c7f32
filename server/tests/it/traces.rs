//! The W3C trace of a run: who receives it, and the spans that are exported.

use std::sync::atomic::{AtomicBool, Ordering};

use onbeat_executor::Run;

use crate::harness::http_client;
use crate::harness::mock::Mock;
use crate::harness::standalone::shell;
use crate::*;

const TRACE: &str = "0102030405060708090a0b0c0d0e0f10";
const CALLERS_SPAN: &str = "1112131415161718";

async fn trigger_in_trace(server: &Server, job: &Value, traceparent: &str) -> Value {
    let request = server.request("POST", &format!("/api/v1/jobs/{job}/trigger?wait=50s"));
    let reply = request
        .bearer_auth(API_TOKEN)
        .header("traceparent", traceparent)
        .send()
        .await
        .unwrap();
    reply.error_for_status().unwrap().json().await.unwrap()
}

#[tokio::test]
async fn every_kind_of_task_gets_the_traceparent_that_its_attempt_shows() {
    let [api, executors] = Server::TOKENS;
    let server = Server::start_with(&[api, executors, ("ONBEAT_ALLOW_LOOPBACK", "all")]).await;
    server
        .call(
            "POST",
            "/groups",
            json!({"name": "billing", "scripts": true}),
        )
        .await;
    let _scripts = server.standalone(&[]).await;
    let tell = async |run: Run| {
        run.log(run.traceparent().unwrap());
        Ok(())
    };
    let _handlers = server.linked(|builder| builder.handler("tell", tell)).await;
    let callee = Mock::agreeable().await;
    let given = format!("00-{TRACE}-{CALLERS_SPAN}-01");
    let traceparent_of = |run: &Value| {
        run["attempts"][0]["traceparent"]
            .as_str()
            .unwrap()
            .to_owned()
    };

    for job in [
        server.job("tell", json!({})).await,
        server
            .job("script", shell("echo $TRACEPARENT", json!({})))
            .await,
    ] {
        let run = trigger_in_trace(&server, &job, &given).await;
        let own = traceparent_of(&run);
        assert!(
            run["trace_id"] == TRACE && own.contains(TRACE) && own != given,
            "{run}"
        );
        assert!(server.log(&run["id"]).await.contains(&own));
    }

    let call = server
        .job(
            "call",
            json!({"group": "local", "task": {"http": {"url": callee.address}}}),
        )
        .await;
    let run = trigger_in_trace(&server, &call, "malformed").await;
    assert_eq!(
        callee.call("", 0).await.headers["traceparent"],
        traceparent_of(&run)
    );

    server
        .register(EXECUTOR_TOKEN, "sales", &callee.address)
        .await;
    let run = server
        .trigger(&server.job("work", json!({"group": "sales"})).await)
        .await;
    let sent = callee.call("/run", 0).await;
    assert_eq!(
        sent.headers["traceparent"],
        traceparent_of(&server.get(&format!("/runs/{run}")).await)
    );
}

#[tokio::test]
async fn a_run_and_its_attempts_are_exported_as_one_tree_although_the_collector_is_busy_at_first() {
    let is_busy = AtomicBool::new(true);
    let collector = Mock::start(move |_| {
        (
            if is_busy.swap(false, Ordering::Relaxed) {
                503
            } else {
                200
            },
            json!({}),
        )
    })
    .await;
    let [api, executors] = Server::TOKENS;
    let endpoint = ("ONBEAT_OTLP_ENDPOINT", &*collector.address);
    let server = Server::start_with(&[
        api,
        executors,
        endpoint,
        ("ONBEAT_OTLP_HEADERS", "Api-Key = a%20key"),
    ])
    .await;
    let second_time = async |run: Run| match run.attempt_number() {
        1 => Err("not yet".into()),
        _ => Ok(()),
    };
    let _executor = server
        .linked(|builder| builder.handler("work", second_time))
        .await;
    let job = server
        .job("work", json!({"retries": 1, "retry_delay": 0}))
        .await;
    trigger_in_trace(
        &server,
        &job,
        &format!("00-{}-{CALLERS_SPAN}-00", "f".repeat(32)),
    )
    .await;
    let run = trigger_in_trace(&server, &job, &format!("00-{TRACE}-{CALLERS_SPAN}-01")).await;

    let spans = eventually("the run's span", async || {
        let taken = collector.calls("/v1/traces").into_iter().skip(1);
        let lists =
            taken.map(|mut call| call.body["resourceSpans"][0]["scopeSpans"][0]["spans"].take());
        let spans = Vec::from_iter(lists.flat_map(|list| list.as_array().unwrap().clone()));
        spans
            .iter()
            .any(|span| span["name"] == "run billing/work")
            .then_some(spans)
    })
    .await;
    let [failed, retry, whole] = &spans[..] else {
        panic!("only the sampled run's three spans were expected: {spans:?}");
    };
    assert_eq!(
        (&whole["traceId"], &whole["parentSpanId"]),
        (&json!(TRACE), &json!(CALLERS_SPAN))
    );
    for (index, span) in [failed, retry].into_iter().enumerate() {
        assert_eq!(span["parentSpanId"], whole["spanId"]);
        assert_eq!(
            run["attempts"][index]["traceparent"],
            format!("00-{TRACE}-{}-01", span["spanId"].as_str().unwrap())
        );
    }
    assert_eq!(
        (&failed["status"]["code"], &whole["status"]),
        (&json!(2), &json!({}))
    );
    assert_eq!(collector.all()[0].headers["api-key"], "a key");
}

#[tokio::test]
async fn a_trigger_through_xxl_jobs_api_continues_its_trace() {
    let server = Server::for_scripts().await;
    let job = server.job("tell", json!({})).await;
    let trigger = http_client()
        .post(format!("{}/api/triggerJob", server.url))
        .header("XXL-JOB-ACCESS-TOKEN", API_TOKEN)
        .header("traceparent", format!("00-{TRACE}-{CALLERS_SPAN}-01"))
        .json(&json!({"id": job}));
    let reply: Value = trigger.send().await.unwrap().json().await.unwrap();
    assert_eq!(reply["code"], 200, "{reply}");
    assert_eq!(server.items("/runs").await[0]["trace_id"], TRACE);
}
