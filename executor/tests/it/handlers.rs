//! How handlers run, fail and stop in listening mode.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Context;
use onbeat_executor::{Failure, Run};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

use crate::rig::{Rig, eventually};

#[tokio::test]
async fn a_handler_gets_its_ids_shard_and_typed_parameters() {
    #[derive(serde::Deserialize)]
    struct Params {
        rows: u32,
    }
    let rig = Rig::new().await;
    let builder = rig.builder().handler("typed", |run| async move {
        let Params { rows } = run.params_as()?;
        Ok(format!(
            "{} {} {:?} {rows}",
            run.job_id(),
            run.attempt_id(),
            run.shard()
        ))
    });
    let (_executor, client) = rig.start(builder).await;

    let changes = json!({"jobId": 3, "executorParams": "{\"rows\": 5}", "broadcastIndex": 2, "broadcastTotal": 4});
    client.run_with(1 << 52, "typed", changes).await;
    assert_eq!(
        rig.admin.result(1 << 52).await,
        (200, "3 4503599627370496 (2, 4) 5".into())
    );

    client
        .run_with(2, "typed", json!({"executorParams": "{\"rows\": -1}"}))
        .await;
    let (code, message) = rig.admin.result(2).await;
    assert!(
        code == 500 && message.starts_with("invalid parameters: rows: "),
        "{message}"
    );
}

#[tokio::test]
async fn any_kind_of_error_fails_the_run_with_its_causes() {
    let rig = Rig::new().await;
    let builder = rig.builder().handler("fail", |run| async move {
        match run.attempt_id() {
            1 => drop("x".parse::<u8>()?),
            2 => drop("x".parse::<u8>().context("cannot read the count")?),
            3 => Err(Box::<dyn std::error::Error + Send + Sync>::from("boxed"))?,
            4 => return Err("plain text".into()),
            _ => {}
        }
        Ok(())
    });
    let (_executor, client) = rig.start(builder).await;
    let expected = [
        (500, "invalid digit found in string"),
        (500, "cannot read the count: invalid digit found in string"),
        (500, "boxed"),
        (500, "plain text"),
        (200, ""),
    ];
    for (id, (code, message)) in (1..).zip(expected) {
        client.run(id, "fail").await;
        assert_eq!(rig.admin.result(id).await, (code, message.into()));
    }
    assert!(client.log_text(4).await.ends_with(" Failed: plain text\n"));
}

#[tokio::test]
async fn a_panic_fails_its_run_and_no_other() {
    async fn inside(run: Run) -> Result<(), Failure> {
        panic!("attempt {} broke", run.attempt_id())
    }
    let rig = Rig::new().await;
    let before = |_| -> std::future::Ready<Result<(), Failure>> { panic!("no future") };
    let (_executor, client) = rig
        .start(
            rig.builder()
                .handler("inside", inside)
                .handler("before", before),
        )
        .await;
    for (id, handler) in (1..).zip(["inside", "before", "echo"]) {
        client.run(id, handler).await;
    }
    assert_eq!(
        rig.admin.result(1).await,
        (500, "The handler panicked: attempt 1 broke".into())
    );
    assert_eq!(
        rig.admin.result(2).await,
        (500, "The handler panicked: no future".into())
    );
    assert_eq!(rig.admin.result(3).await.0, 200);
}

#[tokio::test]
async fn a_long_message_is_cut_to_what_an_admin_keeps() {
    let rig = Rig::new().await;
    let (_executor, client) = rig.start(rig.builder()).await;
    client
        .run_with(1, "echo", json!({"executorParams": "长".repeat(15_001)}))
        .await;
    assert_eq!(rig.admin.result(1).await.1, "长".repeat(15_000));
}

#[tokio::test]
async fn a_list_is_not_cut_unless_a_proxy_would_refuse_its_callback() {
    let rig = Rig::new().await;
    let builder = rig.builder().handler("list", |run| async move {
        Ok(json!(vec![1; run.params().parse()?]).to_string())
    });
    let (_executor, client) = rig.start(builder).await;
    for (attempt, elements, length) in [(1, "200000", 400_001), (2, "300000", 15_000)] {
        client
            .run_with(attempt, "list", json!({"executorParams": elements}))
            .await;
        assert_eq!(rig.admin.result(attempt).await.1.len(), length);
    }
}

#[tokio::test]
async fn a_timeout_is_502_and_does_not_count_time_in_the_queue() {
    let rig = Rig::new().await;
    let (_executor, client) = rig.start(rig.builder()).await;
    client
        .run_with(1, "wait", json!({"executorTimeout": 2}))
        .await;
    client
        .run_with(2, "echo", json!({"executorTimeout": 1}))
        .await;
    assert_eq!(
        rig.admin.result(1).await,
        (502, "Timed out after 2 s: tidied up".into())
    );
    assert_eq!(rig.admin.result(2).await.0, 200);
}

#[tokio::test]
async fn a_job_is_busy_while_its_cancelled_handler_tidies_up() {
    let rig = Rig::new().await;
    let tidy = Arc::new(Notify::new());
    let tidied = tidy.clone();
    let builder = rig.builder().handler("slow", move |run| {
        let tidied = tidied.clone();
        async move {
            run.cancelled().await;
            run.log(format!("cancelled: {}", run.is_cancelled()));
            tidied.notified().await;
            Ok(())
        }
    });
    let (_executor, client) = rig.start(builder).await;
    client.run(1, "slow").await;
    client.kill().await;
    eventually(async || client.log_text(1).await.contains("cancelled: true")).await;
    assert!(!client.is_idle().await);

    tidy.notify_one();
    eventually(async || client.is_idle().await).await;
    assert!(
        client
            .log_text(1)
            .await
            .ends_with(" Cancelled by the server\n")
    );
    assert_eq!(
        rig.admin.result(1).await,
        (500, "Cancelled by the server".into())
    );
}

#[tokio::test]
async fn a_handler_that_ignores_a_kill_is_dropped_after_the_grace() {
    let rig = Rig::new().await;
    let held = Arc::new(());
    let weak = Arc::downgrade(&held);
    let builder = rig
        .builder()
        .cancel_grace(Duration::from_millis(20))
        .handler("ignoresCancel", move |_| {
            let held = weak.upgrade();
            async move {
                std::future::pending::<()>().await;
                drop(held);
                Ok(())
            }
        });
    let (_executor, client) = rig.start(builder).await;
    client.run(1, "ignoresCancel").await;
    eventually(async || Arc::strong_count(&held) == 2).await;
    client.kill().await;
    let (code, message) = rig.admin.result(1).await;
    assert!(code == 500 && message.contains("aborted"), "{message}");
    assert_eq!(Arc::strong_count(&held), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_handler_that_blocks_its_thread_is_reported_and_keeps_its_job_busy() {
    let rig = Rig::new().await;
    let (unblock, blocked) = mpsc::channel::<()>();
    let blocked = Mutex::new(blocked);
    let builder = rig
        .builder()
        .cancel_grace(Duration::ZERO)
        .handler("block", move |run| {
            run.log("blocking");
            let _ = tokio::task::block_in_place(|| blocked.lock().recv());
            async { Ok(()) }
        });
    let (_executor, client) = rig.start(builder).await;
    client.run(1, "block").await;
    eventually(async || client.log_text(1).await.contains("blocking")).await;
    client.kill().await;
    assert!(rig.admin.result(1).await.1.contains("blocking its thread"));
    assert!(!client.is_idle().await);

    drop(unblock);
    eventually(async || client.is_idle().await).await;
}
