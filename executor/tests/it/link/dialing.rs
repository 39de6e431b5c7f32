//! How the executor opens its link and keeps it open.

use onbeat_executor::Executor;
use onbeat_protocol::link::{FromExecutor, FromServer, Hello, Outcome, Standing, VERSION};
use serde_json::json;
use tokio::time::timeout;

use super::server::{Peer, Server, call};
use crate::constants::{GROUP, TEST_TIMEOUT, TOKEN};
use crate::warnings::warnings;

#[tokio::test]
async fn an_executor_announces_itself_and_two_of_one_name_differ() {
    let server = Server::new().await;
    let (executor, peer) = server
        .start(server.builder().name("web 1").capacity(7))
        .await;
    let expected = Hello {
        queues: true,
        items: true,
        secrets: true,
        protocol: VERSION,
        group: GROUP.into(),
        name: "web 1".into(),
        instance: peer.hello.instance.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        handlers: ["echo", "quiet", "wait"].map(String::from).into(),
        capacity: 7,
        ..Hello::default()
    };
    assert_eq!(peer.hello, expected);
    assert_eq!(
        executor.address(),
        format!("link://web 1/{}", peer.hello.instance)
    );
    let (same_name, _link) = server.start(server.builder().name("web 1")).await;
    assert_ne!(same_name.address(), executor.address());
}

#[tokio::test]
async fn each_cause_of_having_no_link_is_logged_once_and_the_executor_keeps_trying() {
    let rejected = || FromServer::Rejected {
        reason: "There is no group billing".into(),
    };
    for (status, expected) in [
        (401, "refuses the token (HTTP 401: in one line)"),
        (503, "at the moment (HTTP 503: in one line)"),
        (404, "use `.listen`"),
        (101, "rejects this executor: There is no group billing"),
    ] {
        let server = Server::new().await;
        let _executor = server.builder().start().await.unwrap();
        for _ in 0..3 {
            match status {
                101 => drop(Peer::handshake(server.connection().await, rejected()).await),
                _ => server.refuse(status, "in one line\n").await,
            }
        }
        let mut peer = server.accept_link().await;
        assert_eq!(
            peer.run(call(1, "quiet", "")).await.outcome,
            Outcome::Succeeded
        );
        let logged: Vec<_> = warnings()
            .into_iter()
            .filter(|text| text.contains(&format!("{}/", server.url)))
            .collect();
        assert!(
            matches!(&logged[..], [only] if only.contains(expected) && !only.contains(TOKEN)),
            "{logged:?}"
        );
    }
}

#[tokio::test]
async fn a_server_that_keeps_closing_the_link_is_one_warning_and_a_new_cause_another() {
    let server = Server::new().await;
    let _executor = server.builder().start().await.unwrap();
    for _ in 0..3 {
        server.accept_link().await.standing(1).await;
    }
    server.refuse(503, "The database is away").await;
    let _link = server.accept_link().await;
    let logged = warnings();
    assert!(
        matches!(&logged[..], [a, b] if a.contains("link broke") && b.contains("database is away")),
        "{logged:?}"
    );
}

#[tokio::test]
async fn servers_are_tried_in_order_and_the_instance_is_the_same_on_each() {
    let first = Server::new().await;
    let second = Server::new().await;
    let builder = Executor::builder(GROUP)
        .server(format!("{}/api/，{}", first.url, second.url))
        .token(TOKEN);
    let _executor = builder
        .handler("quiet", |_| async { Ok(()) })
        .start()
        .await
        .unwrap();
    first.refuse(503, "").await;
    let earlier = second.accept_link().await.hello;
    assert_eq!(first.accept_link().await.hello, earlier);
}

#[tokio::test]
async fn a_silent_server_is_pinged_and_then_left_while_the_attempt_runs_on() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder()).await;
    peer.start(call(1, "wait", "")).await;
    assert_eq!(
        timeout(TEST_TIMEOUT, peer.frame()).await.unwrap().unwrap(),
        [FromExecutor::Ping]
    );
    let mut next = server.accept_link().await;
    assert!(warnings()[0].contains("nothing came for 10 s"));
    assert_eq!(next.standing(1).await, Standing::Running);
}

#[tokio::test]
async fn messages_from_a_later_release_do_not_break_the_link() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder()).await;
    peer.send(json!({"type": "pause", "attempt": 1})).await;
    let mut order = json!(FromServer::Run(call(1, "quiet", "").into()));
    order["priority"] = json!(5);
    peer.send(&order).await;
    assert_eq!(peer.next().await, FromExecutor::Accepted { attempt: 1 });
    peer.finish(1).await;
    order["attempt"] = json!(2);
    order["task"] = json!({"wasm": ""});
    peer.send(&order).await;
    assert!(
        matches!(peer.next().await, FromExecutor::Refused { attempt: 2, reason, .. } if reason.contains("wasm"))
    );
}
