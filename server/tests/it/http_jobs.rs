//! The built-in group `local`.

use crate::harness::mock::Mock;
use crate::*;

pub async fn server_that_may_call(target: &str) -> Server {
    Server::start_with(&[
        ("ONBEAT_API_TOKEN", API_TOKEN),
        ("ONBEAT_EXECUTOR_TOKEN", EXECUTOR_TOKEN),
        ("ONBEAT_ALLOW_LOOPBACK", target),
    ])
    .await
}

async fn call(server: &Server, name: &str, http: Value, mut settings: Value) -> Value {
    settings["group"] = json!("local");
    settings["task"] = json!({"http": http});
    server.trigger(&server.job(name, settings).await).await
}

#[tokio::test]
async fn a_call_carries_its_settings_and_one_key_through_its_retries_and_logs_the_reply_without_secrets()
 {
    let target = Mock::start(|call| {
        (
            409,
            json!({"echo": call.headers["authorization"].to_str().unwrap(), "原因": "已结账"}),
        )
    })
    .await;
    let server = server_that_may_call(target.host()).await;
    let mut http = json!({
        "method": "PUT", "url": format!("{}close?shard=${{shard.index}}", target.address), "body": "{\"try\": ${attempt.number}}",
        "headers": {"Authorization": "Bearer s3cret", "X-Team": "billing"},
    });

    let run = call(
        &server,
        "close",
        http.clone(),
        json!({"retries": 1, "retry_delay": 0}),
    )
    .await;
    assert!(
        server.await_run(&run, "failed").await["message"]
            .to_string()
            .contains("409")
    );
    let calls = target.calls("/close?shard=0");
    assert_eq!(
        calls.iter().map(|call| &call.body).collect::<Vec<_>>(),
        [&json!({"try": 1}), &json!({"try": 2})]
    );
    for call in calls {
        assert_eq!(
            ["idempotency-key", "authorization", "x-team"]
                .map(|name| call.headers[name].to_str().unwrap()),
            [&run.to_string(), "Bearer s3cret", "billing"]
        );
    }
    let log = server.log(&run).await;
    assert!(
        log.contains("已结账")
            && !json!([log, server.get("/jobs").await, server.get("/runs").await])
                .to_string()
                .contains("s3cret")
    );

    http["expect_status"] = json!([200, 409]);
    server
        .await_run(
            &call(&server, "tolerant", http, json!({})).await,
            "succeeded",
        )
        .await;
}

#[tokio::test]
async fn with_one_target_allowed_another_sees_nothing_directly_by_name_or_by_redirect() {
    let other = Mock::agreeable().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let allowed = listener.local_addr().unwrap().to_string();
    let redirect = axum::Router::new().fallback(axum::routing::get(
        axum::response::Redirect::temporary(&other.address),
    ));
    let _allowed = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(
        axum::serve(listener, redirect).into_future(),
    ));

    let by_name = other.address.replace("127.0.0.1", "localhost");
    for (server, urls) in [
        (Server::start().await, vec![other.address.clone()]),
        (
            server_that_may_call(&allowed).await,
            vec![other.address.clone(), by_name, format!("http://{allowed}/")],
        ),
    ] {
        for url in urls {
            let run = server
                .await_run(
                    &call(&server, &url, json!({"url": url}), json!({})).await,
                    "failed",
                )
                .await;
            assert!(run["message"].to_string().contains("loopback"), "{run}");
        }
    }
    assert!(other.calls("").is_empty());
}

#[tokio::test]
async fn a_call_that_hangs_times_out_can_be_cancelled_and_is_lost_but_not_repeated_by_a_crash() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let target = listener.local_addr().unwrap().to_string();
    let mut server = server_that_may_call(&target).await;
    let url = format!("http://{target}/");
    let mut held = Vec::new();
    let mut runs = Vec::new();
    for (name, timeout) in [("timeout", 1), ("cancel", 600), ("crash", 600)] {
        runs.push(
            call(
                &server,
                name,
                json!({"url": url, "timeout": timeout}),
                json!({}),
            )
            .await,
        );
        held.push(listener.accept().await.unwrap());
    }

    server
        .call("POST", &format!("/runs/{}/cancel", runs[1]), "")
        .await;
    server.await_run(&runs[0], "timed_out").await;
    server.await_run(&runs[1], "cancelled").await;
    server.kill().await;
    server.restart().await;

    assert_eq!(
        server.await_run(&runs[2], "lost").await["attempts"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(
        listener.into_std().unwrap().accept().unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock
    );
}

#[tokio::test]
async fn the_built_in_group_takes_no_handlers_no_executors_and_cannot_be_removed() {
    let server = Server::start().await;
    let executor = Mock::agreeable().await;
    assert_eq!(
        server
            .register(EXECUTOR_TOKEN, "Local", &executor.address)
            .await,
        500
    );
    for (method, path, body) in [
        (
            "POST",
            "/jobs",
            json!({"group": "local", "name": "a", "task": {"handler": "a"}}),
        ),
        (
            "POST",
            "/jobs",
            json!({"group": "local", "name": "a", "task": {"script": {"language": "shell", "source": "true"}}}),
        ),
        (
            "PUT",
            "/groups/1",
            json!({"name": "local", "scripts": true}),
        ),
        ("PUT", "/groups/1", json!({"name": "mine"})),
        ("POST", "/groups/1/token", json!({})),
        ("DELETE", "/groups/1", json!({})),
    ] {
        let (status, problem) = server.send(method, path, body).await;
        assert!(
            status == 422 && problem["detail"].to_string().contains("built-in"),
            "{problem}"
        );
    }
}
