//! Timers and fan-outs, from the command line and in YAML.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};

use super::*;
use crate::harness::standalone::shell;

const JOB: &str = "billing/expire";

impl Server {
    async fn timers(&self, action: &str, arguments: &[&str]) -> Outcome {
        run(
            command(&self.url, &["timers", action, JOB]).args(arguments),
            "",
        )
        .await
    }

    async fn set_timers_from(&self, lines: &str) -> Outcome {
        run(
            &mut command(&self.url, &["timers", "set", JOB, "--file", "-"]),
            lines,
        )
        .await
    }

    async fn pending_timer_count(&self) -> Value {
        self.timers("list", &["--summary", "--json"]).await.json()["pending"].clone()
    }
}

async fn server_with_job() -> Server {
    let server = Server::for_scripts().await;
    server.job("expire", shell("echo \"$1\"", json!({}))).await;
    server
}

#[tokio::test]
async fn a_timer_is_set_moved_and_cancelled_under_any_key() {
    let server = server_with_job().await;
    for key in ["order-1", "../a/b?c=d#e %2F+", "-订单 1"] {
        let timer = async |action, flags: &[&str]| {
            server
                .timers(action, &[flags, &["--json", "--", key]].concat())
                .await
                .json()
        };
        let set = timer("set", &["--in", "1h", "--params", "-x"]).await;
        assert_eq!((&set["key"], &set["params"]), (&json!(key), &json!("-x")));
        assert_eq!(timer("set", &["--in", "2h", "--keep"]).await, set);
        let day = (chrono::Utc::now() + chrono::Days::new(3)).date_naive();
        let moved = timer(
            "move",
            &["--at", &format!("{day} 08:00"), "--zone", "Asia/Shanghai"],
        )
        .await;
        assert!(
            moved["at"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{day}T00:00:00")),
            "{moved}"
        );
        assert_eq!(timer("get", &[]).await, moved);
        assert_eq!(
            server
                .timers("list", &["--prefix", key, "--json"])
                .await
                .json(),
            json!([moved])
        );
        assert_eq!(timer("cancel", &[]).await["state"], "cancelled");
    }
    let cancelled = server.timers("list", &["--state", "cancelled"]).await.ok();
    assert_eq!(cancelled.matches(" cancelled ").count(), 3, "{cancelled}");
    server.timers("get", &["absent"]).await.refused();
    server
        .timers("move", &["order-1", "--in", "1h"])
        .await
        .refused();
}

#[tokio::test]
async fn a_key_that_a_url_would_resolve_never_reaches_the_job() {
    let server = server_with_job().await;
    for key in ["..", " .. ", ".", ""] {
        assert!(
            server
                .timers("cancel", &[key])
                .await
                .refused()
                .starts_with("key: ")
        );
    }
    assert_eq!(server.items("/jobs").await.len(), 1);
}

#[tokio::test]
async fn a_change_that_comes_after_the_firing_names_the_run_and_exits_with_9() {
    let server = server_with_job().await;
    let _executor = server.standalone(&[]).await;
    server.timers("set", &["order-1", "--in", "0s"]).await.ok();
    let run = eventually("the timer's run", async || {
        let timer = server.timers("get", &["order-1", "--json"]).await.json();
        timer["run"].as_i64()
    })
    .await;
    for late in [
        server.timers("cancel", &["order-1"]).await,
        server.timers("move", &["order-1", "--in", "1h"]).await,
    ] {
        assert!(
            late.code == 9 && late.err.contains(&format!("has fired, as run {run}.")),
            "{late:?}"
        );
    }
    for arguments in [["show", &run.to_string()], ["runs", JOB]] {
        assert!(server.cli(&arguments).await.ok().contains("timer order-1"));
    }
}

#[tokio::test]
async fn a_file_of_timers_is_sent_in_batches_by_count_and_by_size() {
    let server = server_with_job().await;
    let line = |number: usize| {
        let params = "x".repeat(if number < 40 { 60_000 } else { 1 });
        json!({"key": format!("order-{number}"), "in": "2h", "params": params}).to_string()
            + "\r\n\r\n"
    };
    let file = format!("\u{feff}{}", String::from_iter((0..2500).map(line)));
    assert_eq!(
        server.set_timers_from(&file).await.ok(),
        "Set 2500 timers of billing/expire.\n"
    );
    assert_eq!(server.pending_timer_count().await, 2500);
    assert_eq!(
        server
            .timers("list", &["--limit", "3000"])
            .await
            .ok()
            .lines()
            .count(),
        2501
    );
    let first = server.timers("list", &[]).await;
    assert!(
        first.out.lines().count() == 21 && first.err.contains("There are more"),
        "{first:?}"
    );
    let summary = server.timers("list", &["--summary"]).await.ok();
    assert!(
        summary.contains("later within a day    2500\n"),
        "{summary}"
    );
    assert!(
        server
            .cli(&["show", JOB])
            .await
            .ok()
            .contains("2500 pending timers, the next at ")
    );
}

#[tokio::test]
async fn a_file_with_faults_names_their_lines_and_sets_nothing() {
    let server = server_with_job().await;
    let good = (1..=1500).map(|number| format!("{{\"key\": \"{number}\", \"in\": 60}}\n"));
    let faulty = "order-1\n{\"key\": \"7\", \"in\": 60}\n{\"key\": \"a\"}\n";
    let report = server
        .set_timers_from(&(String::from_iter(good) + faulty))
        .await
        .refused();
    for expected in [
        "<stdin>:1501: This is not a timer in JSON",
        "<stdin>:1502: key: Line 7 has this key too.",
        "<stdin>:1503: at: ",
    ] {
        assert!(report.contains(expected), "{report}");
    }
    assert_eq!(server.pending_timer_count().await, 0);
}

#[tokio::test]
async fn pruning_a_job_with_pending_timers_takes_consent() {
    let server = server_with_job().await;
    server.timers("set", &["order-1", "--in", "1h"]).await.ok();
    let file =
        "jobs: [{group: billing, name: other, task: {handler: other}}]\ngroups: [{name: billing}]";
    let refusal = server.apply(file, &["--prune"]).await.refused();
    assert!(
        refusal.contains(JOB) && refusal.contains("(1)") && refusal.contains("--discard-timers"),
        "{refusal}"
    );
    assert_eq!(server.pending_timer_count().await, 1);
    let report = server
        .apply(file, &["--prune", "--discard-timers"])
        .await
        .ok();
    assert!(report.contains("delete job billing/expire"), "{report}");
}

#[tokio::test]
async fn a_fan_out_shows_its_counts_its_items_and_each_items_log() {
    let server = Server::for_scripts().await;
    let _executor = server.standalone(&[]).await;
    let task = |source| shell(source, json!({}))["task"].clone();
    let fan_out = json!({
        "task": task(r#"echo "syncing $1"; test "$1" != "b&c=区""#),
        "then": task(r#"echo "$1""#),
        "tolerate": 1,
    });
    let list = r#"echo listing; printf 'a\nb&c=区\nd\n' > "$ONBEAT_ITEMS""#;
    server
        .job(
            "sync",
            shell(
                list,
                json!({"fan_out": fan_out, "retries": 1, "retry_delay": 0}),
            ),
        )
        .await;

    let counts = "3 items: 2 succeeded, 1 failed";
    let waited = server.cli(&["trigger", "billing/sync", "--wait"]).await;
    assert!(
        waited.err.contains(&format!("succeeded. {counts}.")),
        "{waited:?}"
    );
    let log = waited.ok();
    assert!(
        log.starts_with("listing\n{") && log.contains(r#""failed":1"#),
        "{log}"
    );

    let run = server.items("/runs").await[0]["id"].to_string();
    let shown = server.cli(&["show", &run]).await.ok();
    assert!(
        shown.contains(counts) && shown.contains("\nfirst ") && shown.contains("\nthen "),
        "{shown}"
    );
    let items = server.cli(&["items", &run]).await.ok();
    assert_eq!(items.lines().count(), 4, "{items}");
    assert!(
        items
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("b&c=区  failed     2 "),
        "{items}"
    );
    let succeeded = server
        .cli(&["items", "billing/sync", "--state", "succeeded", "--json"])
        .await
        .json();
    assert_eq!(succeeded.as_array().unwrap().len(), 2);

    assert_eq!(
        server.cli(&["logs", &run, "--item", "a"]).await.ok(),
        "syncing a\n"
    );
    let failed = server
        .cli(&["logs", &run, "--item", "b&c=区", "--follow"])
        .await;
    assert!(
        failed
            .err
            .contains("Item b&c=区 failed. Exited with code 1"),
        "{failed:?}"
    );
    assert_eq!(failed.ok().matches("syncing b&c=区\n").count(), 2);
    assert!(
        server
            .cli(&["logs", &run, "--item", "z"])
            .await
            .refused()
            .contains("has no item")
    );
}

#[tokio::test]
async fn an_open_fan_out_shows_how_far_it_has_got() {
    let server = Server::for_scripts().await;
    let _executor = server.standalone(&[]).await;
    let item = shell(r#"until [ -e "$1" ]; do sleep 0.05; done"#, json!({}));
    server
        .job(
            "sync",
            shell(
                r#"printf 'a\nb\n' > "$ONBEAT_ITEMS""#,
                json!({"fan_out": item}),
            ),
        )
        .await;
    server.touch("a");
    let mut waiting = command(&server.url, &["trigger", "billing/sync", "--wait"])
        .spawn()
        .unwrap();
    let mut notices = BufReader::new(waiting.stderr.take().unwrap()).lines();
    let counts = "2 items: 1 succeeded, 1 left";
    let seen = async { while !notices.next_line().await.unwrap().unwrap().contains(counts) {} };
    tokio::time::timeout(Duration::from_secs(60), seen)
        .await
        .unwrap();
    assert!(server.cli(&["runs"]).await.ok().contains(counts));
    server.touch("b");
    assert!(waiting.wait().await.unwrap().success());
}

const FAN_OUTS: &str = "\
jobs:
  - group: billing
    name: calls
    task:
      handler: list
    fan_out:
      task:
        http:
          url: https://a.example.com/sync
          secret_headers:
            Authorization: null
      then:
        http:
          url: https://b.example.com/done
          secret_headers:
            Authorization: null
            X-Key: null
      concurrency: 50
      tolerate: \"0.5%\"
    timer_concurrency: 8
  - group: billing
    name: plain
    task:
      handler: list
    fan_out:
      task:
        script:
          language: shell
          source: |
            echo one
            echo two
";

#[tokio::test]
async fn fan_outs_round_trip_without_defaults_and_each_task_gets_its_own_secrets() {
    let server = Server::for_scripts().await;
    let apply = async |headers: &[&str]| {
        let mut apply = command(&server.url, &["apply", "-"]);
        for header in headers {
            apply.args(["--secret", &format!("billing/calls:{header}=TOKEN")]);
        }
        run(
            apply.env("TOKEN", "Bearer 1234"),
            FAN_OUTS.replace('"', "").replace('\n', "\r\n"),
        )
        .await
    };
    assert!(
        apply(&["Authorization"])
            .await
            .refused()
            .contains("several tasks")
    );
    let lacking = apply(&["fan_out.task.Authorization", "X-Key"])
        .await
        .refused();
    assert!(
        lacking.starts_with("<stdin>:16: billing/calls: fan_out.then.http.secret_headers"),
        "{lacking}"
    );
    apply(&[
        "fan_out.task.Authorization",
        "fan_out.then.authorization",
        "X-Key",
    ])
    .await
    .ok();

    let exported = server.export().await;
    assert!(exported.starts_with(FAN_OUTS), "{exported}");
    let report = server.apply(exported, &[]).await.ok();
    assert!(report.starts_with("0 created, 0 updated"), "{report}");
}
