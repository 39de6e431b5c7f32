//! Secrets, labels, tags and traces on the command line.

use super::*;
use crate::harness::mock::Mock;
use crate::harness::standalone::shell;

async fn set_secret(server: &Server, arguments: &[&str], input: &str) -> Outcome {
    let mut command = command(&server.url, &["secrets", "set", "billing"]);
    run(command.args(arguments), input).await
}

#[tokio::test]
async fn a_secret_is_set_from_a_pipe_or_a_file_without_what_an_editor_adds() {
    let server = Server::for_scripts().await;
    let _executor = server.standalone(&[]).await;
    let file = server.folder.path().join("key");
    std::fs::write(&file, "\u{feff}line-1\r\nline-2\r\n").unwrap();
    set_secret(&server, &["PASSWORD"], "hunter2\r\n").await.ok();
    let from_file = ["KEY", "--file", file.to_str().unwrap()];
    set_secret(&server, &from_file, "").await.ok();

    let source = r#"echo "${#PASSWORD} ${#KEY} $PASSWORD""#;
    let settings = shell(source, json!({"secrets": ["PASSWORD", "KEY"]}));
    server.job("backup", settings).await;
    let log = server.cli(&["trigger", "billing/backup", "--wait"]).await;
    assert_eq!(log.ok(), "7 14 ***\n");
    let list = server.cli(&["secrets", "list", "billing"]).await.ok();
    let row = list.lines().find(|row| row.starts_with("PASSWORD "));
    assert!(row.unwrap().ends_with("backup"), "{list}");
    let delete = ["secrets", "delete", "billing", "PASSWORD"];
    assert!(server.cli(&delete).await.refused().contains("backup"));
}

#[tokio::test]
async fn a_value_is_never_taken_as_an_argument_and_an_unused_secret_can_be_deleted() {
    let server = Server::for_scripts().await;
    assert_eq!(set_secret(&server, &["KEY", "hunter2"], "").await.code, 2);
    let message = set_secret(&server, &["KEY=hunter2"], "").await.refused();
    assert!(message.contains("name alone") && !message.contains("hunter2"));
    assert!(
        set_secret(&server, &["KEY"], "")
            .await
            .refused()
            .starts_with("value: ")
    );

    set_secret(&server, &["KEY"], "hunter2").await.ok();
    server
        .cli(&["secrets", "delete", "billing", "KEY"])
        .await
        .ok();
    let list = server.cli(&["secrets", "list", "billing", "--json"]).await;
    assert_eq!(list.json(), json!([]));
}

#[tokio::test]
async fn a_trigger_reaches_a_reserved_executor_by_name_and_continues_the_callers_trace() {
    let server = Server::for_scripts().await;
    let _executor = server
        .standalone(&["--reserved", "--label", "Zone=SH"])
        .await;
    let executors = server.cli(&["executors", "--group=billing"]).await.ok();
    assert!(
        executors.contains("live, reserved") && executors.ends_with("zone=sh\n"),
        "{executors}"
    );
    server
        .job("trace", shell("echo $TRACEPARENT", json!({})))
        .await;

    let trace = "0af7651916cd43dd8448eb211c80319c";
    let trigger = async |traceparent: &str| {
        let arguments = [
            "trigger",
            "billing/trace",
            "--executor=worker",
            "--wait",
            "--json",
        ];
        let mut command = command(&server.url, &arguments);
        run(command.env("TRACEPARENT", traceparent), "").await
    };
    let outcome = trigger(&format!("00-{trace}-b7ad6b7169203331-01")).await;
    assert!(
        outcome.err.contains(&format!("\n00-{trace}-")),
        "{outcome:?}"
    );
    let id = outcome.json()["id"].to_string();
    let shown = server.cli(&["show", &id]).await.ok();
    assert!(
        shown.contains(&format!("\nTrace      {trace}\n")) && shown.contains("\nOnly on "),
        "{shown}"
    );
    assert_ne!(trigger("malformed").await.json()["trace_id"], trace);

    let blank = server
        .cli(&["trigger", "billing/trace", "--executor="])
        .await;
    assert!(blank.refused().starts_with("--executor is empty."));
}

#[tokio::test]
async fn an_administrator_labels_a_listening_executor_and_clears_it() {
    let server = Server::for_scripts().await;
    let executor = Mock::agreeable().await;
    let address = executor.address.as_str();
    server
        .register(crate::harness::EXECUTOR_TOKEN, "billing", address)
        .await;
    server.await_executor(address, "live").await;
    let label = async |more: &[&str]| {
        server
            .cli(&[&["label", "billing", address], more].concat())
            .await
    };

    assert_eq!(
        label(&["zone=sh", "Disk=SSD", "--reserved"]).await.ok(),
        format!("{address} has disk=ssd, zone=sh, and is reserved.\n")
    );
    assert_eq!(label(&[]).await.code, 2);
    assert!(label(&["zone"]).await.refused().starts_with("labels: "));
    let listed = server.cli(&["executors", "--group", "billing"]).await.ok();
    assert!(
        listed.contains("reserved") && listed.ends_with("disk=ssd, zone=sh\n"),
        "{listed}"
    );
    label(&["--clear"]).await.ok();
    let cleared = server.executors().await.remove(0);
    assert_eq!(
        (&cleared["labels"], &cleared["reserved"]),
        (&json!({}), &json!(false))
    );
}

#[tokio::test]
async fn jobs_are_listed_stopped_started_and_held_by_their_tag() {
    let server = Server::start().await;
    let file = "\
groups: [{name: a}, {name: b}]
jobs:
- {group: a, name: one, task: {handler: h}, tags: [nightly], priority: high, labels: {zone: sh}}
- {group: a, name: plain, task: {handler: h}}
- {group: b, name: two, task: {handler: h}, tags: [Nightly, eu]}
";
    server.apply(file, &[]).await.ok();
    assert_eq!(
        server.cli(&["tags"]).await.ok(),
        "TAG      JOBS\neu       1\nnightly  2\n"
    );
    let listed = server.cli(&["jobs", "--tag", "NIGHTLY"]).await.ok();
    assert!(
        listed.contains("high      zone=sh  nightly\n") && !listed.contains("plain"),
        "{listed}"
    );
    let untagged = server.cli(&["list", "--search", "plain"]).await.ok();
    assert!(untagged.contains("LAST RUN\n"), "{untagged}");

    assert_eq!(
        server.cli(&["stop", "--tag", "nightly"]).await.ok(),
        "Stopped 2 jobs.\n"
    );
    let start = ["start", "--tag", "nightly", "--group", "a"];
    assert_eq!(server.cli(&start).await.ok(), "Started 1 job.\n");
    for tag in ["nihgtly", ""] {
        server.cli(&["stop", "--tag", tag]).await.refused();
        server
            .cli(&["hold", "--tag", tag, "--reason", "why"])
            .await
            .refused();
    }
    let stopped = server.items("/jobs?status=stopped").await;
    assert!(stopped.len() == 1 && stopped[0]["name"] == "two");

    server
        .cli(&["hold", "--tag", "eu", "--reason", "why"])
        .await
        .ok();
    assert!(
        server
            .cli(&["holds"])
            .await
            .ok()
            .contains("all jobs tagged eu")
    );
}

#[tokio::test]
async fn setting_a_timer_of_a_stopped_job_says_that_it_will_wait() {
    let server = Server::for_scripts().await;
    server.job("later", shell("true", json!({}))).await;
    let set = ["timers", "set", "billing/later", "key", "--in", "1h"];
    assert_eq!(server.cli(&set).await.err, "");
    server.cli(&["stop", "billing/later"]).await.ok();
    let outcome = server.cli(&set).await;
    assert!(outcome.code == 0 && outcome.err.contains("is stopped, so its timers wait"));
}
