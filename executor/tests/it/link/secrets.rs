//! Secrets and traces, in handlers and scripts.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use onbeat_executor::testing::TestRun;
use onbeat_executor::{Failure, Item, Run, Timer, Timers};
use onbeat_protocol::link::{FromExecutor, FromServer, Order, Outcome, Secrets};

use super::server::{Server, call};
#[cfg(unix)]
use crate::scripts::script;

pub const VALUE: &str = "hunter2-s3cr3t";
pub const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const SECRET_IN_ITEM: &str = "An item holds the value of a secret";

/// Gives the order the secret `PASSWORD`, with each of its lines as a mask.
pub fn with_secret(value: &str, order: Order) -> Order {
    let secrets = Secrets {
        values: [("PASSWORD".to_owned(), value.to_owned())].into(),
        masks: value.lines().map(str::to_owned).collect(),
    };
    Order { secrets, ..order }
}

pub fn traced(order: Order) -> Order {
    Order {
        traceparent: Some(TRACEPARENT.to_owned()),
        ..order
    }
}

/// Says its secret in the way that its parameters name.
async fn careless(run: Run) -> Result<String, Failure> {
    let secret = run.secret("PASSWORD")?;
    let (start, end) = secret.split_at(5);
    run.log(format_args!("in pieces {start}{end}"));
    tracing::info!(secret, "an event");
    match run.params() {
        "fail" => Err(format!("refused {secret}").into()),
        "panic" => panic!("broke on {secret}"),
        "long" => Ok(format!("{}{secret}", "x".repeat(14_995))),
        "wait" => {
            run.cancelled().await;
            Ok(format!("stopped at {secret}"))
        }
        _ => Ok(format!("used {secret}")),
    }
}

#[tokio::test]
async fn a_handlers_secret_is_masked_in_its_log_its_events_and_every_kind_of_result() {
    let server = Server::new().await;
    let builder = server.builder().handler("careless", careless);
    let (_executor, mut peer) = server.start(builder).await;
    let long = format!("{}***", "x".repeat(14_995));
    let cases = [
        ("", "used ***"),
        ("fail", "refused ***"),
        ("panic", "The handler panicked: broke on ***"),
        ("long", &long),
        ("wait", "Timed out after 0.001 s: stopped at ***"),
    ];
    for (attempt, (params, message)) in (1..).zip(cases) {
        let order = Order {
            timeout_ms: (params == "wait").then_some(1),
            ..with_secret(VALUE, call(attempt, "careless", params))
        };
        let finished = peer.run(order).await;
        assert_eq!(finished.message, message);
        let log = finished.log;
        assert!(log.contains(" in pieces ***\n"), "{log}");
        assert!(log.contains(" INFO an event secret=\"***\"\n"), "{log}");
        assert!(!log.contains("hunter"), "{log}");
    }
}

#[tokio::test]
async fn a_panics_secret_is_neither_in_the_diagnosis_nor_in_the_result_file() {
    let server = Server::new().await;
    let folder = tempfile::tempdir().unwrap();
    let builder = server.builder().state_dir(folder.path());
    let (_executor, mut peer) = server.start(builder.handler("careless", careless)).await;
    peer.start(with_secret(VALUE, call(1, "careless", "panic")))
        .await;
    loop {
        let message = peer.next().await;
        let sent = serde_json::to_string(&message).unwrap();
        assert!(!sent.contains("hunter"), "{sent}");
        if matches!(message, FromExecutor::Result { .. }) {
            break;
        }
    }
    let file = folder.path().join("results/billing/1.json");
    let stored = std::fs::read_to_string(file).unwrap();
    assert!(stored.contains("broke on ***") && !stored.contains("hunter"));
    peer.send(FromServer::ResultStored { attempt: 1 }).await;
}

#[tokio::test]
async fn a_secret_belongs_to_its_attempt_alone() {
    let server = Server::new().await;
    let builder = server.builder().handler("careless", careless);
    let (_executor, mut peer) = server.start(builder).await;
    peer.run(with_secret(VALUE, call(1, "careless", ""))).await;
    assert_eq!(
        peer.run(call(2, "careless", "")).await.message,
        "this run has no secret \"PASSWORD\"; add that name to the job's `secrets`"
    );
    assert_eq!(peer.run(call(3, "echo", VALUE)).await.message, VALUE);
    let changed = with_secret("a-new-value", call(4, "careless", ""));
    assert_eq!(peer.run(changed).await.message, "used ***");
}

async fn emit_secret(run: Run) -> Result<String, Failure> {
    let secret = run.secret("PASSWORD")?;
    match run.params() {
        "key" => run.emit([Item::new(secret, "")]).await?,
        "params" => run.emit([Item::json("a", &[secret])]).await?,
        _ => return Ok(format!(r#"["\u0068{}"]"#, &secret[1..])),
    }
    Ok(String::new())
}

#[tokio::test]
async fn an_item_that_holds_a_secret_is_never_sent_and_fails_the_attempt() {
    let server = Server::new().await;
    let builder = server.builder().handler("emit", emit_secret);
    let (_executor, mut peer) = server.start(builder).await;
    for (attempt, params) in (1..).zip(["key", "params", "result"]) {
        let order = with_secret(VALUE, call(attempt, "emit", params));
        let (calls, finished) = peer.run_listing(order).await;
        assert!(calls.is_empty() && finished.outcome == Outcome::Failed);
        assert!(finished.message.contains(SECRET_IN_ITEM), "{finished:?}");
    }
}

#[tokio::test]
async fn a_timer_that_holds_a_secret_is_never_sent_through_either_handle() {
    let server = Server::new().await;
    let shared = Arc::new(OnceLock::<Timers>::new());
    let set_timers = async |shared: Arc<OnceLock<Timers>>, run: Run| {
        let secret = run.secret("PASSWORD")?;
        let in_key = Timer::after(secret, Duration::ZERO);
        let in_params = Timer::after("a", Duration::ZERO).params(secret);
        let own = run.timers("later");
        let elsewhere = tokio::spawn(async move { own.set(in_key).await });
        let error = elsewhere.await?.unwrap_err();
        let through_executor = shared.get().unwrap().set_many([in_params]).await;
        assert_eq!(through_executor.unwrap_err(), error);
        Ok(error.to_string())
    };
    let builder = server.builder();
    let builder = builder.handler_with("timers", shared.clone(), set_timers);
    let (executor, mut peer) = server.start(builder).await;
    shared.set(executor.timers("later")).unwrap();
    let finished = peer.run(with_secret(VALUE, call(1, "timers", ""))).await;
    let refusal = "a timer holds the value of a secret";
    assert!(finished.message.starts_with(refusal), "{finished:?}");
}

#[tokio::test]
async fn a_test_run_has_secrets_and_a_trace_and_treats_them_as_a_real_one_does() {
    let test = TestRun::new().secret("password", VALUE).params("key");
    let test = test.traceparent(TRACEPARENT);
    assert_eq!(careless(test.run()).await.unwrap(), format!("used {VALUE}"));
    assert!(test.log().ends_with(" in pieces ***\n"));
    let failure = emit_secret(test.run()).await.unwrap_err();
    assert!(failure.to_string().starts_with(SECRET_IN_ITEM));
    assert_eq!(test.run().traceparent(), Some(TRACEPARENT));
}

#[cfg(unix)]
#[tokio::test]
async fn a_script_gets_its_secret_and_its_trace_only_as_variables() {
    let server = Server::new().await;
    let (_executor, mut peer) = server.start(server.builder().allow_scripts()).await;
    let source = r#"
        echo "${#PASSWORD} $TRACEPARENT"
        ps -o args= -p $$ | cat - "$(dirname "$0")"/* | grep -c 'hunter[2]' || true"#;
    let order = traced(with_secret(VALUE, script(1, "shell", source, "")));
    assert_eq!(peer.run(order).await.log, format!("14 {TRACEPARENT}\n0\n"));
    let other = script(2, "shell", "echo ${PASSWORD-none}", "");
    assert_eq!(peer.run(other).await.log, "none\n");
}

#[cfg(unix)]
#[tokio::test]
async fn a_secret_is_masked_when_a_script_writes_it_in_two_reads_or_over_several_lines() {
    let server = Server::new().await;
    let folder = tempfile::tempdir().unwrap();
    let go_on = folder.path().join("go-on");
    let (_executor, mut peer) = server.start(server.builder().allow_scripts()).await;
    let source = r#"
        printf 'ready\n%s' "${PASSWORD:0:5}"
        until [ -e "$1" ]; do sleep 0.01; done
        printf '%s' "${PASSWORD:5}""#;
    let order = script(1, "shell", source, go_on.to_str().unwrap());
    peer.start(with_secret("first-line\nsecond-line", order))
        .await;
    peer.log_until(1, |log| log == "ready\n").await;
    std::fs::write(go_on, "").unwrap();
    assert_eq!(peer.finish(1).await.log, "***\n***\n");
}

#[cfg(unix)]
#[tokio::test]
async fn a_secret_is_masked_in_output_that_is_read_as_gbk_whichever_way_it_was_written() {
    let server = Server::new().await;
    let builder = server.builder().allow_scripts().output_encoding("GBK");
    let (_executor, mut peer) = server.start(builder).await;
    let value = "密码是-😀-abcd";
    let python = "import os; print('<' + os.environb[b'PASSWORD'].decode() + '>')";
    let cases = [("shell", r#"echo "<$PASSWORD>""#), ("python", python)];
    for (attempt, (language, source)) in (1..).zip(cases) {
        let mut order = with_secret(value, script(attempt, language, source, ""));
        order.secrets.masks.push("abcd".into());
        assert_eq!(peer.run(order).await.log, "<***>\n", "{language}");
    }
    let source = r#"echo "$PASSWORD" > "$ONBEAT_ITEMS""#;
    let order = with_secret("密码", script(3, "shell", source, ""));
    let (calls, finished) = peer.run_listing(order).await;
    assert!(calls.is_empty() && finished.message.starts_with(SECRET_IN_ITEM));
}
